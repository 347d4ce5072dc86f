/*
 * The atomics that a device can do. It may not be atomic against the CPU, so on a direct region it
 * does all of them, even those that came as frames.
 */
#include "core/offload/atomic.h"

#include <wharf/atomic.h>

#include "core/offload/pin.h"

bool
wf_atomic_is_move(uint32_t op, uint32_t type, uint64_t length)
{
	return length == sizeof(uint64_t) &&
	       (type == WHARF_TYPE_UINT64 || type == WHARF_TYPE_INT64) &&
	       (op == WHARF_ATOMIC_ADD || op == WHARF_ATOMIC_COMPARE_SWAP);
}

struct move
wf_atomic_move(uint32_t op, const uint8_t *operands)
{
	struct move move = {.op = op == WHARF_ATOMIC_ADD ? MOVE_ADD : MOVE_COMPARE_SWAP,
			    .length = sizeof(uint64_t)};

	memcpy(&move.operand, operands, sizeof(move.operand));
	if (move.op == MOVE_COMPARE_SWAP)
		memcpy(&move.compare, operands + sizeof(move.operand), sizeof(move.compare));
	return move;
}

enum wire_result
wf_atomic_by_device(struct wharf_loop *loop, uint32_t op, void *memory, const void *operands,
		    void *old)
{
	struct move move = wf_atomic_move(op, operands);
	struct pin *pin = wf_pin_find(loop, memory, move.length, true);
	enum wharf_effect effect;
	uint64_t fetched;

	move.local = memory;
	move.pin = pin;
	effect = loop->device->mover->apply(loop->queue, &move, &fetched);
	wf_pin_release(loop->device->link, pin);
	if (effect != WHARF_EFFECT_DONE)
		return RESULT_FAILED | (effect == WHARF_EFFECT_UNKNOWN ? RESULT_PARTIAL : 0);
	if (old != NULL)
		memcpy(old, &fetched, sizeof(fetched));
	loop->stats.offloaded_bytes += move.length;
	return RESULT_OK;
}
