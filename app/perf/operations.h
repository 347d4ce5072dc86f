/*
 * What can be measured. An operation names a role for each end of each kind of
 * test, so adding one is a row in operations.c, and any role that is new.
 */
#ifndef PERF_OPERATIONS_H
#define PERF_OPERATIONS_H

#include <stdbool.h>

#include <wharf/wharf.h>

#include "config/config.h"
#include "fault.h"

#define WINDOW_MAX 16384
/* The greatest depth of a queue's client. */
#define QUEUE_WINDOW_MAX 4096

struct role;

enum side {
	SIDE_CLIENT,
	SIDE_SERVER,
	SIDE_COUNT
};
enum test {
	TEST_LATENCY,
	TEST_STREAM,
	TEST_COUNT
};

/* One test at one size. The client sends it to the server, so its fields are wire-sized. */
struct plan {
	uint64_t operation;
	uint64_t test;
	uint64_t verify;
	uint64_t checksum;
	uint64_t direct;
	uint64_t unregistered;
	uint64_t shared;
	uint64_t flags; /* Of --flags, as a request has them. */
	uint64_t size;
	uint64_t window;
	uint64_t datagram_bytes; /* For raw. */
	uint64_t seed;
	uint64_t policy; /* What the channel has: plain, signed or encrypted. */
};

struct cast {
	const struct role *plain[TEST_COUNT][SIDE_COUNT];
	const struct role *checked[TEST_COUNT][SIDE_COUNT];
};

struct sizes {
	uint64_t usual;
	uint64_t least;
	uint64_t most;
	uint64_t multiple;
	bool scalar;	   /* One integer, so a power of two. */
	const char *words; /* All that, for an error. */
};

struct operation {
	const char *name;
	const struct cast *cast;
	const struct sizes *sizes;
	/* What the client posts, and on what. */
	enum wharf_op op;
	uint32_t flags;
	enum wharf_atomic_op atomic;
	enum wharf_kind kind;
	uint32_t optional_flags; /* Those that --flags may add. */
	bool echoed;		 /* Its latency is half of a ping and a pong. */
	bool raw;		 /* It bypasses the protocol. */
};

struct flag {
	const char *name;
	uint32_t bit;
};

/* These return NULL past the last. */
const struct operation *operation_at(uint64_t index);
const char *operation_name(unsigned int index);
const char *test_name(unsigned int index);
const struct flag *flag_at(unsigned int index);

static inline bool
operation_may_lose(const struct operation *operation)
{
	return operation->raw || operation->kind == WHARF_KIND_UNRELIABLE;
}

static inline bool
policy_protects(uint64_t policy)
{
	return policy >= WHARF_POLICY_SIGNED;
}

/* Refuses a size, a window or flags that the plan's operation, which must exist, cannot have. */
int plan_check(const struct plan *plan, struct fault *fault);

/* NULL if the plan is out of range or has no meaning: it may be a stranger's. */
const struct role *plan_role(const struct plan *plan, enum side side);

/* How many buffers an end sends from, and how many it receives in. */
uint64_t plan_source_slots(const struct plan *plan);
uint64_t plan_target_slots(const struct plan *plan);

/* How many messages fill one multi-receive. */
uint64_t plan_batch(const struct plan *plan);

#endif
