/* Datagrams outside the protocol. */
#ifndef WHARF_CORE_RAW_H
#define WHARF_CORE_RAW_H

#include "core/loop.h"

/* Takes the mbuf for wharf_raw_receive(), if it is a raw datagram and there is room. */
static inline bool
wf_raw_keep(struct wharf_loop *loop, struct rte_mbuf *mbuf)
{
	const uint8_t *bytes = rte_pktmbuf_mtod(mbuf, const uint8_t *);

	if (!loop->raw_wanted || mbuf->data_len == 0 ||
	    (bytes[0] != PACKET_RAW && bytes[0] != PACKET_RAW_CHECKED) ||
	    loop->raw_count == LOOP_RAW_MAX)
		return false;
	loop->raw[loop->raw_count++] = mbuf;
	return true;
}

#endif
