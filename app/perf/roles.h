/*
 * What one end of a test does.
 *
 *	roles_plain.c	     measuring, with as little else as possible
 *	roles_queue.c	     remote queues, with and without --verify
 *	roles_raw.c	     the bare driver
 *	roles_unreliable.c   messages that may be lost
 *	checked_messages.c   --verify, for messages
 *	checked_memory.c     --verify, for writes, reads, atomics and nops
 */
#ifndef PERF_ROLES_H
#define PERF_ROLES_H

#include "operations.h"

struct trial;

enum targets {
	TARGETS_NONE,
	TARGETS_PAYLOADS,
	TARGETS_BATCHES, /* For multi-receives. */
	TARGETS_RESULTS, /* One for each part of each exchange. */
};

struct role {
	/* Does what can be done now, without waiting. Returns whether there was anything. */
	bool (*step)(struct trial *trial);
	/* In place of `step` when requests are unsignalled, if that relies on their completions. */
	bool (*counting_step)(struct trial *trial);
	/* Optional, and called once, when the other end is known. */
	void (*prepare)(struct trial *trial);
	/* Optional: brings `completed` up to date, for a server whose step does not. */
	void (*recount)(struct trial *trial);
	/* Optional: undoes prepare(). It may be called again, or without that. */
	void (*leave)(struct trial *trial);
	bool has_sources;     /* Buffers that bytes leave. */
	enum targets targets; /* Buffers that bytes land in. */
	/* WHARF_ACCESS_*: the peer may reach the sources if it may read, or else the targets. */
	uint32_t access;
	/* The loop does it all, so this end sees nothing that it could count. */
	bool passive;

	/* The rest is for exchange_step(), and all but issue() is optional. */

	/* Gives the requests that make up an operation, and returns how many. */
	unsigned int (*issue)(struct trial *trial, uint64_t number, struct wharf_request *requests);
	/* Gives one more, which needs the results of those. */
	struct wharf_request (*follow)(struct trial *trial, uint64_t number);
	/* Takes a completion that is of none of them. */
	void (*take)(struct trial *trial, const struct wharf_completion *completion);
	/* Whether the peer's part is here, when no request of this end's waits for it. */
	bool (*has_come)(struct trial *trial, uint64_t number);
	/* Checks an operation, once it and all earlier ones are complete. */
	void (*retire)(struct trial *trial, uint64_t number);
	/* Which request's completion ends a lap, counting from 1. */
	unsigned int timed_part;
};

extern const struct role role_ping, role_echo, role_source, role_sink, role_multi_ping,
	role_multi_echo, role_multi_sink, role_reader, role_writable, role_written, role_readable;
extern const struct role role_producer, role_checked_producer, role_owner;
extern const struct role role_raw_ping, role_raw_echo, role_raw_source, role_raw_sink;
extern const struct role role_unreliable_ping, role_unreliable_echo, role_checked_unreliable_sink;
extern const struct role role_checked_ping, role_checked_echo, role_checked_source,
	role_checked_sink, role_checked_multi_ping, role_checked_multi_echo,
	role_checked_multi_sink, role_revoker, role_granter;
extern const struct role role_checked_writer, role_checked_writable, role_checked_written,
	role_checked_notified, role_checked_reader, role_checked_readable, role_checked_updater,
	role_checked_barrier;

#endif
