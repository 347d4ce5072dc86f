/* Entries' memory, and the budget for it. */
#ifndef WHARF_QUEUE_OWNER_MEMORY_H
#define WHARF_QUEUE_OWNER_MEMORY_H

#include "base/memory.h"
#include "queue/owner/owner.h"

#define ENTRY_OVERHEAD 128

_Static_assert(sizeof(struct entry) + sizeof(struct claim) + 4 * sizeof(void *) <= ENTRY_OVERHEAD,
	       "the budget covers an entry's header and its claim, with malloc's share");

/* For the bytes of an entry that did not bring them. NULL if there is no memory. */
void *wf_block_get(struct wharf_queue_owner *owner, uint64_t length);
void wf_block_put(struct wharf_queue_owner *owner, void *block, uint64_t length);
/* Frees spare blocks until they fit in what is left of the budget, or all of them. */
void wf_blocks_trim(struct wharf_queue_owner *owner);
void wf_blocks_free(struct wharf_queue_owner *owner);
/* After entries have been freed. */
void wf_memory_review(struct wharf_queue_owner *owner);

static inline uint64_t
wf_entry_cost(uint64_t length, uint16_t context_length)
{
	return ENTRY_OVERHEAD + length + context_length;
}

static inline uint8_t *
wf_entry_bytes(const struct entry *entry)
{
	uint8_t *after = (uint8_t *)entry->context + entry->context_length;
	void *block;

	if (!entry->apart)
		return after;
	memcpy(&block, after, sizeof(block));
	return block;
}

/* With room for its bytes only if they are `here`. NULL if there is no memory. */
static inline struct entry *
wf_entry_create(uint64_t length, const void *context, uint16_t context_length, const void *here)
{
	struct entry *entry =
		malloc(sizeof(*entry) + context_length + (here != NULL ? length : sizeof(void *)));

	if (entry == NULL)
		return NULL;
	*entry = (struct entry){
		.length = length, .context_length = context_length, .apart = here == NULL};
	wf_copy(entry->context, context, context_length);
	if (here != NULL)
		wf_copy(entry->context + context_length, here, length);
	return entry;
}

/* Charges it to the budget, and finds memory for its bytes. False if there is none. */
static inline bool
wf_entry_charge(struct wharf_queue_owner *owner, struct entry *entry)
{
	uint64_t cost = wf_entry_cost(entry->length, entry->context_length);

	if (entry->apart) {
		void *block = wf_block_get(owner, entry->length);

		if (block == NULL)
			return false;
		memcpy(entry->context + entry->context_length, &block, sizeof(block));
	} else {
		owner->memory.loose_bytes -= RTE_MIN(owner->memory.loose_bytes, cost);
	}
	owner->info.used_bytes += cost;
	if (owner->memory.spare_count > 0)
		wf_blocks_trim(owner);
	return true;
}

/* Of one that was charged. Another is simply freed. */
static inline void
wf_entry_free(struct wharf_queue_owner *owner, struct entry *entry)
{
	uint64_t cost = wf_entry_cost(entry->length, entry->context_length);

	owner->info.used_bytes -= cost;
	owner->memory.freed = true;
	if (entry->apart)
		wf_block_put(owner, wf_entry_bytes(entry), entry->length);
	else
		owner->memory.loose_bytes += cost;
	free(entry);
}

#endif
