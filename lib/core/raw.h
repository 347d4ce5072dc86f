/* Datagrams outside the protocol. */
#ifndef WHARF_CORE_RAW_H
#define WHARF_CORE_RAW_H

#include "core/loop.h"

/* Keeps the raw datagrams that there is room for, and closes up the rest. Returns how many are
 * left. */
uint16_t wf_raw_sift(struct wharf_loop *loop, struct rte_mbuf **mbufs, uint16_t count);

#endif
