/*
 * An owner inside the test, on loopback. Commands find it at $OWNER, and the queue that the test
 * made last at $Q. Each test runs in an empty directory.
 */
#ifndef TEST_OWNER_H
#define TEST_OWNER_H

#include <unistd.h>

#include <wharf/queue_owner.h>
#include <wharf/wharf.h>

#include "bytes.h"
#include "program.h"

#define CLI_SUITE(name) TestSuite(name, .init = scratch_enter, .fini = cli_leave, .timeout = 240)

#define UNTIL(condition)                                                                           \
	for (uint64_t deadline = now_us() + PATIENCE_US; !(condition); usleep(1000))               \
	CHECK(now_us() < deadline, "never true: %s", #condition)

/* Makes the queue "q", with these fields of struct wharf_queue_options. */
#define QUEUE(...) owner_make("q", (struct wharf_queue_options){__VA_ARGS__})

/* A string literal, which may have NULs, as a pointer and a length. */
#define TEXT(literal) literal, sizeof(literal) - 1

extern struct wharf_loop *loop;
extern struct wharf_queue_owner *owner;
extern struct wharf_queue *queue;

/* `spec` is a device's string, and `listen` an address with port 0. */
void loop_start(const char *spec, const char *listen);
/* Sets $OWNER. */
void loop_publish(struct wharf_address address);

/* On a loop of its own, unless the test has started one. */
void owner_start(void);
void owner_stop(void);
/* From then on the owner answers nothing, as if its host had gone. */
void owner_fall_silent(void);

/* Starts the owner if need be, and attaches `queue`. */
void owner_make(const char *name, struct wharf_queue_options options);
void owner_attach(const char *name, const char *token);

struct wharf_queue_info state(void);

void feed(const void *bytes, size_t length);
/* Entries that are the numbers from `first` to `last`, each in seven digits. */
void feed_numbers(unsigned int first, unsigned int last);

/* The next entry must be this. It waits for one. */
void expect_entry(const void *bytes, size_t length);
void expect_numbers(unsigned int first, unsigned int last);
/* No entry is ready, claimed or arriving. */
void expect_empty(void);

void file_write(const char *path, const void *bytes, size_t length);
void expect_file(const char *path, const void *bytes, size_t length);

/* How many bytes are in a pipe. */
int unread(int pipe_end);

void expect_silence(const struct program *run);
/* One line on standard error, with these words. Returns `run`. */
struct program *expect_fault(struct program *run, const char *words);

void cli_leave(void);

#endif
