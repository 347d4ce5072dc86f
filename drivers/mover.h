/*
 * What a driver offers if its device can move bytes by itself, as an RDMA NIC does. The core
 * decides what may move and when, and tells the peer in frames. The driver knows no request.
 *
 * A rail joins two loops, beside their datagrams. Its lender opens windows on its own memory,
 * and its borrower moves bytes through them, to or from memory that it has pinned.
 *
 *   lender                          borrower
 *   open_rail()    -- its card ->   open_rail(), join_rail()
 *   join_rail()    <- its card --
 *   open_window()  -- the key  ->   post(), and collect() until the moves are done
 *
 * Any thread may pin and unpin, at any time. The other calls are fast-path calls of the rail's
 * queue, though they may enter the kernel. None of them waits for the peer.
 */
#ifndef WHARF_MOVER_H
#define WHARF_MOVER_H

#include <stdatomic.h>

#include "driver.h"

/* The most moves that a rail has posted and not seen done. */
#define RAIL_DEPTH 128

#define RAIL_CARD_SIZE 16

/* A driver embeds each of the next three in its own. */

/* Memory that the device can reach. Its pages stay the same until it is unpinned. */
struct pin {
	char *base;
	size_t length;
	bool writable;
	atomic_uint users; /* The core's. */
};

struct rail {
	/* A write of at most this many bytes needs no pin, and has been read when `post` returns.
	 */
	uint32_t inline_bytes;
	uint32_t max_move; /* Bytes. It is known once the rail is joined. */
};

/* How the borrower names the lender's memory. */
struct window {
	uint64_t address; /* Of its first byte, and aligned as that is. */
	uint32_t key;
};

/* One end of a rail, in the driver's own words. It crosses the network, so a peer's is untrusted.
 */
struct rail_card {
	uint8_t bytes[RAIL_CARD_SIZE];
};

enum move_op {
	MOVE_READ,
	MOVE_WRITE,
	/* On 8 aligned bytes. The old value goes to `local`. */
	MOVE_ADD,
	MOVE_COMPARE_SWAP,
};

/* Moves take effect in the order posted, but a read may see a later write. */
struct move {
	enum move_op op;
	uint32_t length; /* Never 0. */
	void *local;
	const struct pin *pin; /* Of `local`. NULL for an inline write. */
	struct window remote;
	uint64_t operand;
	uint64_t compare;
};

/* What has become of a rail's oldest moves, since the last time of asking. */
struct tally {
	uint32_t done;
	/* Unless this is OK, the next move failed so, and the rail is of no more use. */
	enum wharf_status status;
};

struct mover_ops {
	/*
	 * -ENOMEM is a limit on locked memory. Any other error is about these pages. A mover that
	 * needs no pins has neither of these, and its moves are all reads.
	 */
	int (*pin)(struct link *link, void *base, size_t length, bool writable, struct pin **pin);
	/* No window is open on it, and no move that uses it is under way. */
	void (*unpin)(struct link *link, struct pin *pin);

	/* A lender's has the WHARF_ACCESS_* `rights` that its windows may have, and a borrower's 0.
	 */
	struct rail *(*open_rail)(struct queue *queue, uint32_t rights, struct rail_card *ours);
	/* The other end is wherever `route` leads: a card cannot aim a rail at a third party. */
	bool (*join_rail)(struct rail *rail, const struct route *route,
			  const struct rail_card *theirs);
	/* Its windows have been closed. On return, the device touches nothing for it. */
	void (*close_rail)(struct rail *rail);

	/*
	 * Opens just these bytes, with just these rights, to a joined rail's borrower. With no
	 * `pin` they are pinned while it is open. It fails as `pin` does, or with -EPIPE if the
	 * rail is broken.
	 */
	int (*open_window)(struct rail *rail, const struct pin *pin, void *base, size_t length,
			   uint32_t rights, struct window **window);
	/* On return the key opens nothing, even in the middle of a move, which then fails. */
	void (*close_window)(struct rail *rail, struct window *window);

	/* At most DRIVER_BURST, on a joined rail. If it cannot, `collect` will say why. */
	void (*post)(struct rail *rail, const struct move *moves, uint32_t count);
	/* Every move is done, or fails, in a bounded time. A queue's descriptor shows it. */
	struct tally (*collect)(struct rail *rail);
};

struct mover {
	const struct mover_ops *ops;
	uint32_t least_bytes; /* Fewer are not worth a window, or a pin of their own. */
	uint32_t max_rails;   /* For each queue. */
	bool has_atomics;
	/*
	 * Does an atomic on `local`, which may have no pin, as the device would for a peer, and
	 * waits for it. NULL if the CPU's own are atomic against the device's.
	 */
	enum wharf_effect (*apply)(struct queue *queue, const struct move *move, uint64_t *old);
};

#endif
