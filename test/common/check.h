/*
 * Assertions that hold anywhere. Criterion's own do not count in a teardown, a
 * second thread or a child process; these say what went wrong and abort.
 */
#ifndef TEST_CHECK_H
#define TEST_CHECK_H

#include <errno.h>
#include <stdbool.h>
#include <stdint.h>

#include <rte_common.h>

#define KIB ((size_t)1024)
#define MIB (1024 * KIB)

#define MILLISECOND_US UINT64_C(1000)
#define SECOND_US      (1000 * MILLISECOND_US)

/* How long to wait for what must happen. Only a test that fails waits this long. */
#define PATIENCE_US (40 * SECOND_US)

#define HERE __FILE__ ":" RTE_STR(__LINE__)

#define CHECK(condition, ...) ((condition) ? (void)0 : check_fail(HERE, __VA_ARGS__))

/* Random input has gone deep enough, often enough, for the other checks to mean something. */
#define REACHED(count, least) CHECK((count) > (least), #count " is only %lu", (uint64_t)(count))

/* A Wharf call that must succeed. It is the call's result. */
#define OK(call) check_ok(HERE, #call, (call))

/* A Wharf call that must return -code, with a new sentence that contains `words`. */
#define REFUSED(call, code, words) check_refused(HERE, #call, (check_forget(), (call)), code, words)

_Noreturn void check_fail(const char *where, const char *format, ...)
	__attribute__((format(printf, 2, 3)));
int check_ok(const char *where, const char *call, int result);
void check_forget(void);
void check_refused(const char *where, const char *call, int result, int code, const char *words);

uint64_t now_us(void);

#endif
