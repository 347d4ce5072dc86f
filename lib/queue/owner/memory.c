/*
 * A large block that is freed is kept for a while, within the budget: frames tend to be of one
 * size, and fresh pages cost more than the transfer does.
 */
#include "queue/owner/memory.h"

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
	return malloc(size);
}

static void
trim_spares(struct memory *memory, uint64_t most_bytes)
{
	while (memory->spare_bytes > most_bytes)
		free(take_spare(memory, 0));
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
	if (owner->now >= owner->memory.spare_used_at + SPARE_FOR)
		wf_blocks_free(owner);
	else
		wf_alarm_no_later(owner, alarm, owner->memory.spare_used_at + SPARE_FOR);
}

void
wf_block_put(struct wharf_queue_owner *owner, void *block, uint64_t length)
{
	struct memory *memory = &owner->memory;
	size_t size = block_size(length);

	if (size < SPARE_LEAST) {
		free(block);
		return;
	}
	if (memory->spare_count == SPARES_MAX)
		free(take_spare(memory, 0));
	memory->spares[memory->spare_count++] = (struct spare){block, size};
	memory->spare_bytes += size;
	memory->spare_used_at = owner->now;
	memory->trim.ring = trim_if_unused;
	wf_alarm_no_later(owner, &memory->trim, owner->now + SPARE_FOR);
}
