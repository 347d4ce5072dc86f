/* Aids for tests of the kinds of endpoint, and of their states. */
#ifndef TEST_KINDS_H
#define TEST_KINDS_H

#include "fixture.h"

/* A peer timeout that can be waited for, and is longer than a loaded machine stalls a thread. */
#define SHORT_TIMEOUT_US (700 * MILLISECOND_US)

/* Another endpoint on the loop of `owner`: BESIDE(server, GROUP, .id = 3). It is the new side. */
#define BESIDE(owner, of_kind, ...)                                                                \
	side_beside(owner,                                                                         \
		    (struct wharf_endpoint_options){.kind = WHARF_KIND_##of_kind, __VA_ARGS__})

#define SET_STATE(side, state) OK(wharf_endpoint_set_state((side)->endpoint, WHARF_STATE_##state))

/* As EVENT(), and the event must name the side's endpoint. */
#define OWN_EVENT(side, kind) side_check_own_event(HERE, side, WHARF_EVENT_##kind)

/* Runs every side for a while, in which the side's loop must have no event. */
#define NO_EVENT(side) side_check_no_event(HERE, side)

/* Waits for the marker and the event that follow entering WHARF_STATE_ERROR. */
#define IN_ERROR(side) side_check_error(HERE, side)

/* The job fails with no effect, because of what its target is. */
#define WRONG_KIND(job) job_check_wrong_kind(HERE, job)

uint32_t side_id(const struct side *side);
/* Whether a handle on the side's loop names the endpoint of `other`. */
bool side_knows(const struct side *side, wharf_peer_t peer, const struct side *other);
/* Takes an endpoint that is in error back to ready. */
void side_revive(const struct side *side);

/* Calls a listener. The caller's jobs then go to the other end of its connection. */
void side_call(struct side *caller, const struct side *listener, const void *data, size_t length);
/* Every step of making a connection. */
void side_connect(struct side *caller, const struct side *listener, struct side *acceptor);

struct wharf_event side_check_own_event(const char *where, const struct side *side,
					enum wharf_event_kind kind);
void side_check_no_event(const char *where, const struct side *side);
void side_check_error(const char *where, struct side *side);
void job_check_wrong_kind(const char *where, const struct job *job);

#endif
