/* A server's dealings with one loop of one client, none of whose words are trusted. */
#ifndef PERF_SESSION_H
#define PERF_SESSION_H

#include <sys/queue.h>

#include "station.h"
#include "trial.h"

struct session {
	TAILQ_ENTRY(session) link;
	struct station *station;
	struct conversation conversation;
	char client[WHARF_ADDRESS_TEXT_MAX];
	struct trial *trial; /* NULL between tests. */
	uint64_t retransmits_before;
	/* After FINISH: what the client says that it sent, and how long to wait for all of it. */
	bool finishing;
	uint64_t claimed;
	uint64_t give_up_at;
	bool found_errors;
	/* It is over once either of these is set. */
	bool parted;
	struct fault fault;
};

/* Answers a HELLO with `welcome`, unless that is NULL. Returns NULL if there is no memory. */
struct session *session_open(struct station *station, const struct event *hello,
			     const struct message *welcome);

/* `raw_is_taken` if another session of the loop is running a raw test. */
void session_handle(struct session *session, const struct event *event, bool raw_is_taken);

/* Call it often, and after stepping the trial. */
void session_do_chores(struct session *session);

bool session_is_raw(const struct session *session);

/* Tells the client of the fault, if there is one. */
void session_close(struct session *session);

#endif
