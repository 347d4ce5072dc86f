/*
 * The puppet's device. It joins the rails that lab.near offers or answers, lends its own memory,
 * and tries whatever key it is told to. It says nothing: a test sends the frames that it drafts.
 */
#ifndef TEST_PORTER_H
#define TEST_PORTER_H

#include "mover.h"
#include "puppet.h"

#define ALL_RIGHTS (WHARF_ACCESS_READ | WHARF_ACCESS_WRITE | WHARF_ACCESS_ATOMIC)

/* Long enough for any move on a rail that works. */
#define MOVE_TIME MILLISECOND

/* A frame's window, on the porter's memory from that offset. */
#define LENT(purpose, offset)                                                                      \
	WINDOW(porter.lent[purpose].serial, porter.windows[purpose].key,                           \
	       porter.windows[purpose].address + (offset))

struct porter_rail {
	struct rail *rail;
	struct rail_card card;
	uint32_t serial;
	bool is_joined;
	struct window *window; /* A lender's. */
};

extern struct porter {
	struct queue *queue;
	uint8_t *memory; /* REGION_BYTES, at first the story. It lends them all. */
	struct porter_rail lent[PURPOSES], borrowed[PURPOSES];
	struct window windows[PURPOSES];
	/* The newest that lab.near has sent in the clear, and how many. */
	struct wire_loan loan;
	struct wire_lease lease;
	unsigned int loans, leases;
} porter;

/* On a device that has a mover, and the puppet's IP address. */
void porter_open(struct wharf_device *device);
void porter_close(void);
/* For the tap. */
void porter_overhear(const struct sim_datagram *datagram);

/* Opens the next rail to lend on, and drafts its OFFER. */
struct frame porter_offer(enum wire_purpose purpose);
/* Drafts the JOIN of the newest rail that lab.near has offered. */
struct frame porter_join(enum wire_purpose purpose);
/*
 * Moves bytes between the start of its memory and a window of lab.near's, if it has the rail. A
 * failure closes that.
 */
enum wharf_status porter_move(enum wire_purpose purpose, enum move_op op, struct wire_window window,
			      int64_t offset, uint32_t length);

/* Opens the lab, with a channel to the puppet, a porter, and these keys for lab.near's device. */
void porter_set_up_with(const char *keys);
/* The same, with a mover. */
void porter_set_up(void);
void porter_tear_down(void);
/* Offers a rail, which lab.near must join. */
void porter_lend(enum wire_purpose purpose);
/* Registers memory of lab.near's, which frames name from now on. */
struct wharf_region *porter_share(void *memory, size_t length, uint32_t access, uint32_t flags);
/* How many frames of that type are in the log. */
unsigned int frames_heard(uint8_t type);

#endif
