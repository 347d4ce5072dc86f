#ifndef WHARF_CORE_OFFLOAD_ATOMIC_H
#define WHARF_CORE_OFFLOAD_ATOMIC_H

#include "core/loop.h"
#include "mover.h"

/* Whether an atomic of wharf/atomic.h's is one that a device has. The rest are for those. */
bool wf_atomic_is_move(uint32_t op, uint32_t type, uint64_t length);
/* All but its memory. */
struct move wf_atomic_move(uint32_t op, const uint8_t *operands);
/* On memory here, if the mover has `apply`. `old` may be NULL. */
enum wire_result wf_atomic_by_device(struct wharf_loop *loop, uint32_t op, void *memory,
				     const void *operands, void *old);

#endif
