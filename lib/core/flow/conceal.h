/*
 * On a protected channel no token is sent. Requests are written as for any channel, and these
 * then put a proof in each token's place, before the packet is sealed.
 */
#ifndef WHARF_CORE_FLOW_CONCEAL_H
#define WHARF_CORE_FLOW_CONCEAL_H

#include "transport/shield.h"

/* The key that an endpoint's token is proved under. */
#define ENDPOINT_KEY 0

/* For REQUEST frames that lie together, but for their streams. */
void wf_conceal_requests(struct shield *shield, uint8_t *at, const uint8_t *end);

/* Copies bytes of a list, which may begin or end within a token. */
void wf_conceal_ranges(struct shield *shield, const struct wire_range *ranges, uint64_t offset,
		       uint8_t *to, size_t length);

#endif
