/*
 * Freeing idle channels. One side asks, and sends nothing new until it knows the answer. What is
 * posted meanwhile has never left, so it can go on the channel that takes this one's place.
 */
#ifndef WHARF_CORE_CIRCUIT_RETIRE_H
#define WHARF_CORE_CIRCUIT_RETIRE_H

#include "core/circuit/circuit.h"

/* Frees the buffers that the circuit is not using. */
void wf_retire_trim(struct circuit *circuit);
/* It has been idle for the idle timeout. */
void wf_retire_ask(struct circuit *circuit);
/* Whether to grant the peer's RETIRE. If not, it is told. */
bool wf_retire_consider(struct circuit *circuit, const struct wire_header *header);
/* The channel is over, by agreement. Returns the circuit if it is greeting again, or NULL. */
struct circuit *wf_retire(struct circuit *circuit);

#endif
