/*
 * A loop that listens on every address of its host may be known by several. A peer takes each
 * for another loop, so it must hear from the one that it called, and may call two at once.
 *
 * A caller is known by its own address. If that is taken by its channels to another of ours, it
 * becomes a second peer too: the same address, with a `reserved` that programs never see.
 */
#ifndef WHARF_CORE_CIRCUIT_ALIAS_H
#define WHARF_CORE_CIRCUIT_ALIAS_H

#include "core/circuit/circuit.h"

/* The address under which to keep the circuit for a greeting, whose way back is `route`. */
struct wharf_address wf_alias_of_caller(struct wharf_loop *loop, const struct wharf_address *caller,
					const struct route *route, uint64_t identity);

/* The address as the network knows it. */
static inline struct wharf_address
wf_alias_plain(struct wharf_address address)
{
	address.reserved = 0;
	return address;
}

/* The circuit has taken a route back. */
void wf_alias_adopt(struct circuit *circuit);
/* Has a new circuit leave from the address by which its peer knows this loop. */
void wf_alias_recall(struct circuit *circuit);
/* Before a circuit and its flows end. */
void wf_alias_remember(struct circuit *circuit);

#endif
