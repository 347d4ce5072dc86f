/* Draws the requests' sizes, flags and timeouts. */
#include "world.h"

/* The end of a run needs two dequeues for each entry, and a few requests for each queue. */
#define SPARE_REQUESTS (2 * MAX_ENTRIES + 1024)
#define SPARE_ENTRIES  64

/* Once a run has used its budget of bytes. */
#define MODEST_LENGTH 200

uint32_t
room_to_post(const struct client *client)
{
	if (client->posted >= client->depth ||
	    world.request_count + MAX_BURST + SPARE_REQUESTS > MAX_REQUESTS ||
	    world.entry_count + MAX_BURST + SPARE_ENTRIES > MAX_ENTRIES)
		return 0;
	return RTE_MIN(client->depth - client->posted, (uint32_t)MAX_BURST);
}

uint64_t
draw_timeout_us(void)
{
	if (chance(0.4))
		return WHARF_FOREVER;
	return chance(0.4) ? 0 : scaled(1, 4000000);
}

struct cutting
draw_cutting(enum side side)
{
	struct cutting cutting = {0};

	if (!chance(world.plan.list_chance))
		return cutting;
	cutting.pieces =
		chance(0.12) ? between(FETCH_PIECES - 2, 2 * FETCH_PIECES + 80) : scaled(1, 24);
	cutting.layout = between(0, side == PRODUCING ? LAYOUT_OVERLAPPING : LAYOUT_ADJOINING);
	return cutting;
}

static uint64_t
draw_length(void)
{
	uint64_t most = world.plan.max_length;

	if (world.buffer_bytes > world.plan.byte_budget || chance(0.3))
		return chance(0.1) ? 0 : scaled(1, MODEST_LENGTH);
	if (most > CHUNK_BYTES && chance(0.6))
		return chance(0.3) ? between(CHUNK_BYTES - 1, CHUNK_BYTES + 1) :
				     between(CHUNK_BYTES, most);
	if (chance(0.15))
		return between(WHARF_QUEUE_SMALL_MAX - 1, WHARF_QUEUE_SMALL_MAX + 1);
	return chance(0.5) ? between(0, RTE_MIN(most, 128 * KIB)) : scaled(1, most);
}

/* Enough for whatever the queue may hold, as far as the budget goes. */
static uint64_t
draw_size(struct handle *handle)
{
	uint64_t size = handle->needed;

	handle->needed = 0;
	if (size != 0)
		return size;
	if (chance(world.plan.short_chance))
		return draw_length();
	if (world.buffer_bytes > 3 * world.plan.byte_budget)
		return 2 * MODEST_LENGTH;
	size = chance(0.5) ? 2 * WHARF_QUEUE_SMALL_MAX : 0;
	ARRAY_EACH(entry, world.entries, world.entry_count)
		if (entry->handle->queue == handle->queue && entry->fate != FATE_ABSENT &&
		    !entry->is_committed)
			size = RTE_MAX(size, entry->length);
	return size;
}

struct request *
draw_request(struct handle *handle, enum side side)
{
	struct cutting cutting = draw_cutting(side);
	struct request *request;

	if (side == PRODUCING) {
		request = make_enqueue(handle, draw_length(), cutting);
	} else if (chance(world.plan.peek_chance)) {
		request = make_peek(handle);
	} else {
		request = make_dequeue(handle, draw_size(handle), cutting);
		request->flags = chance(world.plan.claim_chance) ? WHARF_QUEUE_CLAIM : 0;
	}
	if (handle->reacts == SIDES && chance(world.plan.chain_chance))
		request->flags |= WHARF_QUEUE_CHAINED;
	if (handle->reacts == SIDES)
		request->timeout_us = draw_timeout_us();
	return request;
}
