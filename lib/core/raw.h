/* Datagrams outside the protocol. */
#ifndef WHARF_CORE_RAW_H
#define WHARF_CORE_RAW_H

#include "core/loop.h"

/* Takes out the raw datagrams that there is room for. Returns how many mbufs are left. */
uint16_t wf_raw_sift(struct wharf_loop *loop, struct rte_mbuf **mbufs, uint16_t count);

#endif
