/*
 * A track is a rail as the core sees it. A circuit has up to four: one for loans and one for
 * leases, in each direction. The only way to stop a move is to close its rail, so keeping them
 * apart lets a transfer be cancelled without failing a direct request.
 */
#ifndef WHARF_CORE_OFFLOAD_TRACK_H
#define WHARF_CORE_OFFLOAD_TRACK_H

#include "core/offload/offload.h"
#include "core/offload/pin.h"

struct track;

/* What each of the four does with its rail. */
struct track_ops {
	uint32_t rights; /* A lender's. */
	/* Makes its state, before it has a rail. False if it cannot. Optional. */
	bool (*prepare)(struct track *track);
	/* For a lender, once windows can be opened. Optional. */
	void (*joined)(struct track *track);
	/* For a borrower: its oldest move is done. */
	void (*moved)(struct track *track);
	/*
	 * A lender closes its windows. A borrower's rail has gone by now, and it ends its moves:
	 * the first for that reason.
	 */
	void (*clear)(struct track *track, enum wharf_status status);
	void (*revoke)(struct track *track, uint64_t key);
};

struct track {
	const struct track_ops *ops;
	struct flow *flow; /* Any of the circuit's, for its frames. */
	struct rail *rail; /* NULL while it is closed. */
	struct list link;  /* Among the loop's that are open, least lately used first. */
	struct list busy_link;
	uint64_t used_at;
	uint64_t opens_at; /* No sooner. */
	uint32_t serial;
	uint32_t in_use; /* A lender's windows, or a borrower's moves. */
	uint8_t purpose; /* enum wire_purpose */
	uint8_t failures;
	bool joined;
	bool proven; /* The peer's device has answered on it. */
	struct rail_card card;
	struct leases *leases;
	union {
		struct fetches *fetches;
		struct directs *directs;
	};
};

struct railway {
	struct track lent[PURPOSES];
	struct track borrowed[PURPOSES];
	/* They outlast their rail, until the peer says what it has taken. */
	struct list loans;
	struct list waiting_loans;
	uint32_t loan_count;
	bool halted;
};

extern const struct track_ops wf_loan_ops, wf_fetch_ops, wf_lease_ops, wf_direct_ops;

static inline struct wharf_loop *
wf_track_loop(const struct track *track)
{
	return wf_flow_loop(track->flow);
}

static inline const struct mover_ops *
wf_track_mover(const struct track *track)
{
	return track->flow->circuit->mover->ops;
}

/* The circuit's track for lending, which may be yet to join. NULL if it cannot have one now. */
struct track *wf_track_to_lend(struct flow *flow, enum wire_purpose purpose);
/* The one that the peer lends on, if it is open and has that serial. */
struct track *wf_track_borrowed(const struct circuit *circuit, enum wire_purpose purpose,
				uint32_t serial);
/* Closes it before its time, and tells the peer. */
void wf_track_break(struct track *track, enum wharf_status status);
/* Moves that have been counted in `in_use`. */
void wf_track_post(struct track *track, const struct move *moves, uint32_t count);

/* A window, and the region's pin if it is on one. */
struct exposure {
	struct window *window;
	struct pin *pin;
};

/* Takes over `exposure->pin`, which may be NULL. If it fails, the track may have broken. */
bool wf_track_open_window(struct track *track, struct exposure *exposure, void *base, size_t length,
			  uint32_t rights);
/* Does nothing to one that is closed. */
void wf_track_close_window(struct track *track, struct exposure *exposure);

/* The payload from `offset` on, as far as it lies together. False if a device may not touch it. */
bool wf_stream_tract(const struct stream *stream, uint64_t offset, uint32_t right,
		     struct tract *tract);

/* The rest of wf_offload_frame() and wf_offload_write(). */
enum verdict wf_loan_repaid(struct flow *flow, const struct wire_repay *repay);
bool wf_loan_write(struct composer *composer, const struct span *span);
enum verdict wf_lease_take(struct flow *flow, const struct wire_lease *frame);
bool wf_lease_write(struct composer *composer, const struct span *span);
/* The peer's end of our rail for leases has gone, so nothing more can land through it. */
void wf_direct_settle(struct circuit *circuit);

#endif
