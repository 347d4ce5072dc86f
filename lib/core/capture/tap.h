/* A loop's part in a capture. It sees datagrams where they enter and leave the core. */
#ifndef WHARF_CORE_CAPTURE_TAP_H
#define WHARF_CORE_CAPTURE_TAP_H

#include "core/capture/spool.h"
#include "hub.h"

struct tap {
	struct spool_source source;
	uint32_t snap_bytes;
	/* The last answer of the queue's source_for(), which is slow. */
	struct wharf_address asked;
	struct wharf_address answer;
};

/* These are for the runner. The first joins the device's capture, if it has one. */
void wf_tap_open(struct wharf_loop *loop);
void wf_tap_close(struct wharf_loop *loop);

/* And these only for a loop that is `tapped`. */
__rte_cold void wf_tap_received(struct wharf_loop *loop, struct rte_mbuf *const *mbufs,
				uint16_t count);
__rte_cold void wf_tap_sent(struct wharf_loop *loop, const struct rte_mbuf *mbuf,
			    const struct route *route);
/* The record that is next to be read, and the one that is about to be committed. */
__rte_cold void wf_tap_pipe_in(struct wharf_loop *loop, const struct pipe *pipe, size_t length);
__rte_cold void wf_tap_pipe_out(struct wharf_loop *loop, const struct pipe *pipe, size_t length);

#endif
