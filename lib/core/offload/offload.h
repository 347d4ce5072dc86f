/*
 * Having the device move the bytes, where it can. This is what the rest of the core sees of that.
 *
 * A *loan* replaces frames in the middle of a transfer. Whoever has the bytes opens a window on
 * them, for reading and for that transfer alone. The other side fetches them when it would have
 * taken the frames, after the same checks. If anything goes wrong the frames are sent after all,
 * so no request fails for the device's sake.
 *
 * A *lease* is a lasting window on a direct region. Requests under it are never frames, and so
 * take turns with those that are.
 *
 *   pin.c     memory that the device can reach
 *   track.c   opening and closing rails, and polling them
 *   loan.c    lending a stream's bytes, and fetch.c, taking them
 *   lease.c   giving leases, and keeping those that were given
 *   direct.c  our requests under a lease
 *   atomic.c  the atomics that a device has
 */
#ifndef WHARF_CORE_OFFLOAD_OFFLOAD_H
#define WHARF_CORE_OFFLOAD_OFFLOAD_H

#include "core/flow/flow.h"
#include "mover.h"

/* A write's first frame has only so much payload, if the rest may be lent. */
#define LOAN_LEAD 64

/* A transfer's bytes, at either end. */
struct stream {
	struct flow *flow;
	uint64_t number;
	enum wire_subject subject;
	uint64_t prefix; /* What comes before the payload. */
	uint64_t end;
	/* The payload is in one of these. */
	const struct buffer *buffer;
	const struct access *access;
};

/* track.c */

/* RAIL, REPAY or LEASE. */
enum verdict wf_offload_frame(struct flow *flow, const struct wire_frame *frame);
/* Writes any of this folder's spans, unless it has lapsed. False if there is no room. */
bool wf_offload_write(struct composer *composer, const struct span *span);
/* Takes what the device has finished. Returns whether there was any. */
bool wf_offload_poll(struct wharf_loop *loop);
/* On return the device is touching nothing under that region's key, and no peer can make it. */
void wf_offload_revoke(struct wharf_loop *loop, uint64_t key);

/* These three are for a circuit that has a railway. */

/* Closes its rails, before its flows end. Direct requests fail with `status`. */
void wf_railway_halt(struct circuit *circuit, enum wharf_status status);
void wf_railway_free(struct circuit *circuit);
/* Whether it has lately had direct requests, of which the peer sees nothing. */
bool wf_railway_is_used(const struct circuit *circuit);

/* loan.c */

static inline bool
wf_may_lend(const struct flow *flow, uint64_t length)
{
	return flow->circuit->mover != NULL && length >= flow->circuit->mover->least_bytes;
}

/*
 * For a stream that has come to the end of its leg, and has more. It either gets another leg of
 * frames, or a loan, and must then wait for wf_source_resume() or wf_outbound_resume().
 */
void wf_leg_next(struct leg *leg, const struct stream *stream);
/* The stream is ending. On return the peer cannot reach its bytes. */
void wf_loan_recall(struct leg *leg);

/* fetch.c */

/* `got` is what the stream has, and names it from now on. Loans below `*fresh` are copies. */
enum verdict wf_fetch(const struct stream *stream, struct ranges *got, uint64_t *fresh,
		      const struct wire_loan *loan);
void wf_fetch_stop(struct circuit *circuit, const struct ranges *got);

/* A stream is ending. On return the device writes nothing more for it. */
static inline void
wf_fetch_forget(struct circuit *circuit, const struct ranges *got)
{
	if (unlikely(circuit->railway != NULL))
		wf_fetch_stop(circuit, got);
}

/* lease.c */

void wf_lease_give(struct flow *flow, const struct access *access);
/* Takes back all that the flow's peer has been given. */
void wf_leases_withdraw(struct flow *flow);

/* For an access that has passed its checks. */
static inline void
wf_lease_consider(struct flow *flow, const struct access *access)
{
	if (unlikely(wf_flow_loop(flow)->offload.direct_regions > 0))
		wf_lease_give(flow, access);
}

/* direct.c. The first three are for a flow whose `out.offload` is not 0, and its next request. */

/* Whether it may start now, whichever way it is to go. */
bool wf_direct_allows(const struct flow *flow, const struct request *request);
/* Takes it out of the window and starts it, if a lease covers it. */
bool wf_direct_start(struct flow *flow, struct request *request);
/* It has started, as a frame. */
void wf_direct_passed_over(struct flow *flow, const struct request *request);
/* Hands the device what has been started. */
void wf_direct_flush(struct circuit *circuit);
/* Counts what the peer's device has done as hearing the peer, if nothing needs its loop. */
void wf_direct_vouch(struct circuit *circuit);
/* Fails all of a circuit's direct requests: with their `doom`, if they have been given one. */
void wf_direct_give_up(struct circuit *circuit);

#endif
