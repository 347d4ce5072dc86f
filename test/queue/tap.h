/* Stands between the queues and the API that they are built on. meson.build lists the calls. */
#ifndef TEST_QUEUE_TAP_H
#define TEST_QUEUE_TAP_H

#include <stdatomic.h>

#include "network.h"

extern struct tap {
	/* By the end whose loop they were posted on. */
	atomic_uint messages[2];
	atomic_uint transfers[2]; /* Reads and writes. */

	atomic_uint regions;
	atomic_uint regions_open;

	/* New regions are closed to peers. */
	atomic_bool withholds_rights;
	/* The next message from that end is cut to its first byte. */
	atomic_bool cuts[2];
} tap;

/*
 * Stops the clock for the clients on a loop, before they have made any request. Otherwise a call
 * that comes a millisecond after the last also polls, which sends whatever was waiting.
 */
void tap_stop_clock(const struct wharf_loop *loop);

#endif
