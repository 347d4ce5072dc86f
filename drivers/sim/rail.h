/* What the mover's files share: mover.c opens and closes things, and piece.c carries moves. */
#ifndef WHARF_SIM_RAIL_H
#define WHARF_SIM_RAIL_H

#include "network.h"

#define SIM_INLINE_MAX 64

struct sim_pin {
	struct pin pin;
	struct table_link in_link; /* By its own address, so that a stale pointer is found out. */
	uint32_t uses;		   /* Windows and moves. */
};

struct sim_window {
	struct window window;
	struct table_link in_rail; /* By key. */
	struct sim_pin *pin;
	bool owns_pin;
	char *base;
	size_t length;
	uint32_t rights;
};

struct sim_move {
	struct move move;
	uint8_t bytes[SIM_INLINE_MAX]; /* Of an inline write. */
};

/* A place in a rail's moves. */
struct cursor {
	uint64_t move;
	uint64_t piece; /* Counts from the rail's first. */
	uint32_t offset;
};

/* One end. All of it is under the network's lock. */
struct sim_rail {
	struct rail rail;
	struct sim_queue *queue;
	struct table_link in_network; /* By id. */
	uint64_t other_id;	      /* 0 until it is joined. */
	struct wharf_address other;
	uint64_t last_due_ns; /* What it sends stays in order. */
	enum wharf_status status;
	uint32_t rights;

	/* A lender's. */
	struct table windows;
	uint64_t next_piece;

	/* A borrower's. */
	uint64_t posted;
	struct cursor sent;
	struct cursor done;
	uint64_t collected;
	bool has_news;
	struct sim_move moves[]; /* A ring of RAIL_DEPTH. */
};

static inline struct sim_move *
move_at(struct sim_rail *rail, uint64_t number)
{
	return &rail->moves[number % RAIL_DEPTH];
}

/* These need the network's lock. */

/* Sends as many pieces of a borrower's moves as may be in flight. */
void wf_rail_send(struct sim_rail *rail, uint64_t now_ns);
/* Whether `collect` has something to say, which makes its loop due. */
void wf_rail_set_news(struct sim_rail *rail, bool has_news);

#endif
