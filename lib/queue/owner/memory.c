/*
 * A large block that is freed is kept for a while, within the budget: frames tend to be of one
 * size, and fresh pages cost more than the transfer does.
 */
#include "queue/owner/memory.h"

#include <malloc.h>

/* Less is not worth a walk through the heap. */
#define LOOSE_LEAST (UINT64_C(4) << 20)
#define SPARE_LEAST ((size_t)64 << 10)
#define SPARE_STEP  ((size_t)4 << 10)
#define SPARE_FOR   SECOND

static size_t
block_size(uint64_t length)
{
	return length < SPARE_LEAST ? length : RTE_ALIGN_CEIL(length, SPARE_STEP);
}

static void *
take_spare(struct memory *memory, unsigned int index)
{
	struct spare spare = memory->spares[index];

	memory->spare_bytes -= spare.size;
	memory->spare_count--;
	memmove(&memory->spares[index], &memory->spares[index + 1],
		(memory->spare_count - index) * sizeof(spare));
	return spare.block;
}

/* The heap keeps what small blocks had while large ones are mapped afresh, doubling the budget. */
static void
shrink_heap(struct wharf_queue_owner *owner, struct alarm *unused)
{
	RTE_SET_USED(unused);
	if (owner->memory.loose_bytes < LOOSE_LEAST)
		return;
	malloc_trim(0);
	owner->memory.loose_bytes = 0;
}

void
wf_memory_review(struct wharf_queue_owner *owner)
{
	owner->memory.shrink.ring = shrink_heap;
	if (owner->memory.loose_bytes >= LOOSE_LEAST)
		wf_alarm_no_later(owner, &owner->memory.shrink, owner->now + SPARE_FOR);
}

static void
free_spare(struct memory *memory)
{
	memory->loose_bytes += memory->spares[0].size;
	free(take_spare(memory, 0));
}

/* The newest first, as the likeliest to be in a cache. */
void *
wf_block_get(struct wharf_queue_owner *owner, uint64_t length)
{
	struct memory *memory = &owner->memory;
	size_t size = block_size(length);

	for (unsigned int i = memory->spare_count; i > 0; i--) {
		if (memory->spares[i - 1].size == size)
			return take_spare(memory, i - 1);
	}
	if (owner->info.used_bytes + memory->loose_bytes + size > owner->info.memory_bytes)
		shrink_heap(owner, NULL);
	return malloc(size);
}

static void
trim_spares(struct memory *memory, uint64_t most_bytes)
{
	while (memory->spare_bytes > most_bytes)
		free_spare(memory);
}

void
wf_blocks_trim(struct wharf_queue_owner *owner)
{
	trim_spares(&owner->memory, owner->info.memory_bytes - owner->info.used_bytes);
}

void
wf_blocks_free(struct wharf_queue_owner *owner)
{
	trim_spares(&owner->memory, 0);
}

static void
trim_if_unused(struct wharf_queue_owner *owner, struct alarm *alarm)
{
	if (owner->now < owner->memory.spare_used_at + SPARE_FOR) {
		wf_alarm_no_later(owner, alarm, owner->memory.spare_used_at + SPARE_FOR);
		return;
	}
	wf_blocks_free(owner);
	shrink_heap(owner, NULL);
}

void
wf_block_put(struct wharf_queue_owner *owner, void *block, uint64_t length)
{
	struct memory *memory = &owner->memory;
	size_t size = block_size(length);

	if (size < SPARE_LEAST) {
		memory->loose_bytes += size;
		free(block);
		return;
	}
	if (memory->spare_count == SPARES_MAX)
		free_spare(memory);
	memory->spares[memory->spare_count++] = (struct spare){block, size};
	memory->spare_bytes += size;
	memory->spare_used_at = owner->now;
	memory->trim.ring = trim_if_unused;
	wf_alarm_no_later(owner, &memory->trim, owner->now + SPARE_FOR);
}
