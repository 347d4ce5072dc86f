/*
 * Entries' memory, and the budget for it. A large block that is freed is kept for a while, within
 * the budget: frames tend to be of one size, and fresh pages cost more than the transfer does.
 */
#include "queue/owner/owner.h"

#include "base/memory.h"

#define SPARE_LEAST ((size_t)64 << 10)
#define SPARE_STEP  ((size_t)4 << 10)
#define SPARE_FOR   SECOND

_Static_assert(sizeof(struct entry) + 2 * sizeof(size_t) <= ENTRY_OVERHEAD,
	       "the budget covers an entry's header, and malloc's");

struct entry *
wf_entry_create(uint64_t length, const void *context, uint16_t context_length, const void *here)
{
	struct entry *entry = malloc(sizeof(*entry) + context_length + (here != NULL ? length : 0));

	if (entry == NULL)
		return NULL;
	entry->length = length;
	entry->bytes = here != NULL ? entry->context + context_length : NULL;
	entry->context_length = context_length;
	entry->redelivered = false;
	entry->apart = here == NULL;
	wf_copy(entry->context, context, context_length);
	if (here != NULL)
		wf_copy(entry->bytes, here, length);
	return entry;
}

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
static void *
find_spare(struct memory *memory, size_t size)
{
	for (unsigned int i = memory->spare_count; i > 0; i--) {
		if (memory->spares[i - 1].size == size)
			return take_spare(memory, i - 1);
	}
	return NULL;
}

static void
trim_spares(struct memory *memory, uint64_t most_bytes)
{
	while (memory->spare_bytes > most_bytes)
		free(take_spare(memory, 0));
}

void
wf_memory_free(struct wharf_queue_owner *owner)
{
	trim_spares(&owner->memory, 0);
}

static void
trim_if_unused(struct wharf_queue_owner *owner, struct alarm *alarm)
{
	if (owner->now >= owner->memory.spare_used_at + SPARE_FOR)
		wf_memory_free(owner);
	else
		wf_alarm_no_later(owner, alarm, owner->memory.spare_used_at + SPARE_FOR);
}

static void
keep_spare(struct wharf_queue_owner *owner, void *block, size_t size)
{
	struct memory *memory = &owner->memory;

	if (memory->spare_count == SPARES_MAX)
		free(take_spare(memory, 0));
	memory->spares[memory->spare_count++] = (struct spare){block, size};
	memory->spare_bytes += size;
	memory->spare_used_at = owner->now;
	memory->trim.ring = trim_if_unused;
	wf_alarm_no_later(owner, &memory->trim, owner->now + SPARE_FOR);
}

bool
wf_entry_charge(struct wharf_queue_owner *owner, struct entry *entry)
{
	uint64_t used =
		owner->info.used_bytes + wf_entry_cost(entry->length, entry->context_length);

	if (entry->bytes == NULL)
		entry->bytes = find_spare(&owner->memory, block_size(entry->length));
	trim_spares(&owner->memory, owner->info.memory_bytes - used);
	if (entry->bytes == NULL)
		entry->bytes = malloc(block_size(entry->length));
	if (entry->bytes == NULL)
		return false;
	owner->info.used_bytes = used;
	return true;
}

void
wf_entry_free(struct wharf_queue_owner *owner, struct entry *entry)
{
	owner->info.used_bytes -= wf_entry_cost(entry->length, entry->context_length);
	owner->memory.freed = true;
	if (entry->length >= SPARE_LEAST)
		keep_spare(owner, entry->bytes, block_size(entry->length));
	else if (entry->apart)
		free(entry->bytes);
	free(entry);
}
