#include "core/progress/fanout.h"

#include "base/random.h"

/* A turn's allowance, as a part of the loop's window. */
#define PART_IDLE   8
#define PART_BEHIND 64
/* A handshake brings several packets back. */
#define GREETING_COST 4

#define CAPACITY_KEPT 1024

static uint32_t *
waiting_at(const struct fanout *fanout, uint32_t index)
{
	return wf_deque_at(&fanout->waiting, index, sizeof(uint32_t));
}

bool
wf_fanout_release(struct wharf_loop *loop)
{
	uint32_t part = loop->transport.intake.behind > 0 ? PART_BEHIND : PART_IDLE;
	uint32_t allowance = RTE_MAX(loop->transport.limits.window / part, 1u);
	struct fanout *fanout = &loop->fanout;

	/* Behind a full port they would gather, and all go together. */
	if (loop->batch_count > 0)
		return false;
	allowance = RTE_MIN(allowance, (uint32_t)DRIVER_BURST);
	for (uint32_t spent = 0; spent < allowance && fanout->waiting.count > 0;) {
		struct circuit *circuit = wf_circuit_by_id(loop, *waiting_at(fanout, 0));

		wf_deque_pop(&fanout->waiting);
		if (circuit == NULL)
			continue;
		spent += circuit->channel.state == CHANNEL_GREETING ? GREETING_COST : 1;
		circuit->waking = WAKING_MAY;
		wf_circuit_touch(circuit);
	}
	if (fanout->waiting.count == 0 && fanout->waiting.capacity > CAPACITY_KEPT)
		wf_deque_free(&fanout->waiting);
	return true;
}

/* False if there is no memory. */
static bool
join(struct fanout *fanout, uint32_t id)
{
	uint32_t *last = wf_deque_push(&fanout->waiting, sizeof(*last));
	uint32_t *any;

	if (last == NULL)
		return false;
	any = waiting_at(fanout, wf_random(&fanout->random) % fanout->waiting.count);
	*last = id;
	*last = *any;
	*any = id;
	return true;
}

bool
wf_fanout_defer(struct circuit *circuit)
{
	struct wharf_loop *loop = circuit->loop;
	const struct channel *channel = &circuit->channel;
	struct fanout *fanout = &loop->fanout;

	if (circuit->waking == WAKING_MAY) {
		circuit->waking = WAKING_FREE;
		return false;
	}
	if (channel->in_flight > 0 || channel->lossless || channel->traffic_class > 0 ||
	    loop->closing)
		return false;
	if (circuit->waking == WAKING_WAITS)
		return true;
	if (!fanout->woke || !join(fanout, channel->ids.ours)) {
		fanout->woke = true;
		return false;
	}
	circuit->waking = WAKING_WAITS;
	return true;
}
