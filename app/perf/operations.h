/*
 * What can be measured. An operation names a role for each end of each kind of
 * test, so adding one is a row in operations.c, and any role that is new.
 */
#ifndef PERF_OPERATIONS_H
#define PERF_OPERATIONS_H

#include <stdbool.h>

#include <wharf/request.h>

#define WINDOW_MAX 16384

struct trial;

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
	uint64_t size;
	uint64_t window;
	uint64_t datagram_bytes; /* For raw. */
	uint64_t seed;
};

/* What one end does. */
struct role {
	/* Does what can be done now, without waiting. Returns whether there was anything. */
	bool (*step)(struct trial *trial);
	bool has_sources; /* Buffers that bytes leave. */
	bool has_targets; /* Buffers that bytes land in. */
	/* WHARF_ACCESS_*: the peer may reach the sources if it may read, or else the targets. */
	uint32_t access;
	/* The loop does it all, so this end sees nothing that it could count. */
	bool passive;

	/* For checked roles: see roles_checked.c. */
	unsigned int (*issue)(struct trial *trial, uint64_t number, struct wharf_request *requests);
	void (*retire)(struct trial *trial, uint64_t number);
	enum wharf_op timed_op;
};

struct operation {
	const char *name;
	enum wharf_op op; /* What the client posts. */
	bool echoed;	  /* Its latency is half of a ping and a pong. */
	bool raw;	  /* It bypasses the protocol, so it may be lost. */
	const struct role *plain[TEST_COUNT][SIDE_COUNT];
	const struct role *checked[TEST_COUNT][SIDE_COUNT];
};

/* These return NULL past the last. */
const struct operation *operation_at(uint64_t index);
const char *operation_name(unsigned int index);
const char *test_name(unsigned int index);

/* NULL if the plan is out of range or has no meaning: it may be a stranger's. */
const struct role *plan_role(const struct plan *plan, enum side side);

/* How many buffers an end sends from, and how many it receives in. */
uint64_t plan_source_slots(const struct plan *plan);
uint64_t plan_target_slots(const struct plan *plan);

extern const struct role role_ping, role_echo, role_source, role_sink, role_reader, role_writable,
	role_readable;
extern const struct role role_checked_ping, role_checked_echo, role_checked_source,
	role_checked_sink, role_checked_writer, role_checked_writable, role_checked_reader,
	role_checked_readable;
extern const struct role role_raw_ping, role_raw_echo, role_raw_source, role_raw_sink;

#endif
