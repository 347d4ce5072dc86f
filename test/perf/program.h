/*
 * Runs a command as a user would. It is a line of shell, in which $WHARF, $PERF, $FAULTY_PERF
 * and $FAULTY_QUEUE_PERF are the programs, and $BUILD and $SOURCE the two trees.
 */
#ifndef TEST_PROGRAM_H
#define TEST_PROGRAM_H

#include <sys/types.h>

#include <criterion/criterion.h>
#include <jansson.h>

#define SUITE(name) TestSuite(name, .fini = programs_forget, .timeout = 240)

#define EXPECT_TEXT(text, part) cr_assert(strstr(text, part) != NULL, "no '%s' in:\n%s", part, text)

struct program {
	char command[1024];
	pid_t pid;
	int input;
	int files[2];
	/* As much as has been written. */
	char out[32768];
	char err[32768];
	json_t *rows;
};

__attribute__((format(printf, 1, 2))) struct program *start(const char *format, ...);

void type(struct program *program, const char *text);

/* Waits until it has printed `text`, on either stream. */
void await(struct program *program, const char *text);

/* Ends its input, and waits for it to exit with `status`: or to die, if that is 128 + a signal. */
struct program *finish(struct program *program, int status);

#define RUN(status, ...) finish(start(__VA_ARGS__), status)

/* Standard error must be one line of wharf-perf's, with `words` in it. */
void expect_error(const struct program *program, const char *words);
void expect_error_from(const struct program *program, const char *prefix, const char *words);

/* Standard output must be nothing but JSON objects, a line each. Returns how many. */
size_t rows(struct program *program);
double number(struct program *program, size_t row, const char *key);
const char *string(struct program *program, size_t row, const char *key);

/* Every row must have this count and no errors. Returns the sum of their retransmissions. */
double expect_counts(struct program *program, size_t row_count, double count);

void write_bytes(const char *path, const void *bytes, size_t length);
void write_text(const char *path, const char *text);

void programs_forget(void);

/* A suite's set-up and teardown, for tests that run in an empty directory of their own. */
void scratch_enter(void);
void scratch_leave(void);

#endif
