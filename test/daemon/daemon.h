/* The real wharfd, in a folder of the test's own, and clients of it in the test's process. */
#ifndef TEST_DAEMON_H
#define TEST_DAEMON_H

#include <errno.h>
#include <signal.h>

#include <wharf/queue.h>
#include <wharf/wharf.h>

#include "program.h"

#define DAEMON_SUITE(name)                                                                         \
	TestSuite(name, .init = scratch_enter, .fini = daemon_leave, .timeout = 240)

/* How long to wait for what must happen. Only a test that fails waits this long. */
#define PATIENCE_US (UINT64_C(60) * 1000000)

#define GIVES(call, expected)                                                                      \
	do {                                                                                       \
		int result = (call);                                                               \
		cr_assert(result == (expected), #call " gave %d: %s", result, wharf_error());      \
	} while (0)
#define OK(call) GIVES(call, 0)

/* Neither side takes the other for dead, however slow the machine is. */
#define WHARFD "WHARF_LISTEN=:0 WHARF_PEER_TIMEOUT=never $WHARFD "

/* What the last daemon printed. */
extern char daemon_address[WHARF_ADDRESS_TEXT_MAX];

/* Waits until it is listening. */
struct program *ready(struct program *daemon);

#define SERVE(...) ready(start(WHARFD __VA_ARGS__))

/* SIGTERM, which must end it with status 0. */
struct program *stop(struct program *daemon);

struct caller {
	const char *dev; /* Or udp, on loopback. */
	const char *key;
	uint32_t policy;
	uint32_t loop_flags;
};

/* A client on a device of its own. The teardown closes it. */
struct wharf_queue_client *call_as(struct caller caller);

#define CALL(...) call_as((struct caller){__VA_ARGS__})

int try_attach(struct wharf_queue_client *client, const char *name, const char *token);
struct wharf_queue *attach(struct wharf_queue_client *client, const char *name);
struct wharf_queue *create(struct wharf_queue_client *client, const char *name);
struct wharf_queue_info query(struct wharf_queue *queue);

/* An entry must come back out as it went in. */
void expect_passage(struct wharf_queue *queue, size_t length);

/* Standard error must be one line of wharfd's, with `words` in it, and standard output empty. */
void expect_refusal(const struct program *program, const char *words);

void daemon_leave(void);

#endif
