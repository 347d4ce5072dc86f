/* A queue's life, and the directory of them. */
#include "queue/owner/memory.h"

#include <rte_jhash.h>

#define DEFAULT_DEPTH 1024
/* The most queues that one page of the list looks at. */
#define PAGE_SEARCH 4096

uint64_t
wf_fifo_hash(const struct wharf_queue_owner *owner, const char *name)
{
	/* The hash reads whole words. */
	uint32_t words[(WHARF_QUEUE_NAME_MAX + 1) / sizeof(uint32_t)] = {0};
	size_t length = strlen(name);

	memcpy(words, name, length + 1);
	return rte_jhash(words, (uint32_t)length, (uint32_t)owner->seed);
}

struct fifo *
wf_fifo_find(const struct wharf_queue_owner *owner, const char *name)
{
	TABLE_EACH_WITH_KEY(link, &owner->fifos_by_name, wf_fifo_hash(owner, name)) {
		struct fifo *fifo = OWNER(link, struct fifo, by_name);

		if (strcmp(fifo->name, name) == 0)
			return fifo;
	}
	return NULL;
}

/* The place of the first queue whose id is above that. */
static size_t
place_after(const struct wharf_queue_owner *owner, uint64_t id)
{
	size_t low = 0;

	for (size_t high = owner->info.queues; low < high;) {
		size_t middle = (low + high) / 2;

		if (owner->fifos[middle]->id <= id)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

static bool
make_room(struct wharf_queue_owner *owner)
{
	size_t room = 2 * owner->fifo_room + 8;
	struct fifo **fifos;

	if (owner->info.queues < owner->fifo_room)
		return true;
	fifos = reallocarray(owner->fifos, room, sizeof(struct fifo *));
	if (fifos == NULL)
		return false;
	owner->fifos = fifos;
	owner->fifo_room = room;
	return true;
}

static void
expire(struct wharf_queue_owner *owner, struct alarm *alarm)
{
	RTE_SET_USED(owner);
	wf_fifo_mark(OWNER(alarm, struct fifo, expiry));
}

static void
apply_terms(struct fifo *fifo, const struct letter_terms *terms)
{
	uint64_t memory = fifo->owner->info.memory_bytes;
	uint64_t bytes = terms->bytes != 0 ? le64(terms->bytes) : memory / 2;
	uint32_t least = fifo->owner->device_policy;

	if (least == WHARF_POLICY_PLAIN && !terms->has_secret)
		least = WHARF_POLICY_NONE;

	fifo->info = (struct wharf_queue_info){
		.size = sizeof(fifo->info),
		.depth = terms->depth != 0 ? le64(terms->depth) : DEFAULT_DEPTH,
		.max_bytes = RTE_MIN(bytes, memory - ENTRY_OVERHEAD),
		.policy = RTE_MAX((uint32_t)terms->policy, least),
		.has_token = terms->has_secret != 0,
	};
	memcpy(fifo->secret, terms->secret, SECRET_SIZE);
	wf_fifo_set_mode(fifo, &terms->mode);
}

enum letter_result
wf_fifo_create(struct wharf_queue_owner *owner, const char *name, const struct letter_terms *terms)
{
	size_t size = strlen(name) + 1;
	struct fifo *fifo;

	if (owner->draining)
		return QUEUE_STOPPING;
	if (wf_fifo_find(owner, name) != NULL)
		return QUEUE_EXISTS;
	if (owner->info.queues == owner->options.max_queues)
		return QUEUE_TOO_MANY_QUEUES;
	fifo = make_room(owner) ? calloc(1, sizeof(*fifo) + size) : NULL;
	if (fifo == NULL)
		return QUEUE_NO_MEMORY;
	fifo->owner = owner;
	fifo->id = ++owner->last_id;
	fifo->expiry.ring = expire;
	memcpy(fifo->name, name, size);
	for (size_t i = 0; i < SIDES; i++)
		wf_list_init(&fifo->waiting[i]);
	for (size_t i = 0; i < EVENTS; i++)
		wf_list_init(&fifo->armed[i]);
	fifo->fresh_end = &fifo->fresh;
	wf_list_init(&fifo->handles);
	wf_list_init(&fifo->marked_link);
	wf_list_init(&fifo->starved_link);
	wf_list_insert_before(&owner->report.fifos, &fifo->report_link);
	fifo->report_id = wf_row_id();
	apply_terms(fifo, terms);

	wf_table_insert(&owner->fifos_by_name, &fifo->by_name, wf_fifo_hash(owner, name));
	owner->fifos[owner->info.queues++] = fifo;
	wf_wishes_grant(fifo);
	return QUEUE_OK;
}

void
wf_fifo_set_mode(struct fifo *fifo, const struct letter_mode *mode)
{
	fifo->info.mode = mode->mode;
	fifo->info.expiry_us = le64(mode->expiry_us);
	wf_fifo_mark(fifo);
}

void
wf_fifo_reset(struct fifo *fifo, enum letter_result result)
{
	fifo->resets++;
	LIST_EACH(link, &fifo->handles) {
		struct handle *handle = OWNER(link, struct handle, link);

		for (size_t side = 0; side < SIDES; side++)
			wf_lane_abort(&handle->lanes[side], result, true);
		wf_claims_end(handle, CLAIM_DISCARDED);
	}
	wf_fifo_clear(fifo);
}

static void
free_if_unused(struct fifo *fifo)
{
	if (!fifo->destroyed || !wf_list_empty(&fifo->handles))
		return;
	wf_heap_remove(&fifo->owner->alarms, &fifo->expiry.link);
	wf_list_remove(&fifo->marked_link);
	wf_list_remove(&fifo->starved_link);
	wf_free_secret(fifo, sizeof(*fifo));
}

void
wf_fifo_destroy(struct fifo *fifo)
{
	struct wharf_queue_owner *owner = fifo->owner;
	size_t next = place_after(owner, fifo->id);

	wf_fifo_reset(fifo, QUEUE_DESTROYED);
	LIST_EACH(link, &fifo->handles)
		wf_subscriptions_end(OWNER(link, struct handle, link), QUEUE_DESTROYED);
	memmove(&owner->fifos[next - 1], &owner->fifos[next],
		(owner->info.queues - next) * sizeof(struct fifo *));
	owner->info.queues--;
	wf_table_remove(&owner->fifos_by_name, &fifo->by_name);
	wf_list_remove(&fifo->report_link);
	fifo->destroyed = true;
	free_if_unused(fifo);
}

void
wf_fifo_lose_handle(struct fifo *fifo, struct handle *handle)
{
	wf_list_remove(&handle->link);
	free_if_unused(fifo);
}

void
wf_fifo_drain(struct fifo *fifo)
{
	LIST_EACH(link, &fifo->handles) {
		struct handle *handle = OWNER(link, struct handle, link);

		for (size_t side = 0; side < SIDES; side++)
			wf_lane_abort(&handle->lanes[side], QUEUE_STOPPING, false);
		wf_subscriptions_end(handle, QUEUE_STOPPING);
	}
}

void
wf_fifos_list(struct session *session, uint16_t slot, uint64_t after)
{
	const struct wharf_queue_owner *owner = session->owner;
	size_t place = place_after(owner, after);
	size_t end = RTE_MIN(place + PAGE_SEARCH, owner->info.queues);
	struct letter_page page;
	size_t used = 0;
	void *body;

	for (; place < end; place++) {
		const struct fifo *fifo = owner->fifos[place];
		size_t size = fifo->info.policy > session->policy ? 0 : strlen(fifo->name) + 1;

		if (size > sizeof(page.names) - used)
			break;
		memcpy(page.names + used, fifo->name, size);
		used += size;
	}
	page.next.value = place < owner->info.queues ? le64(owner->fifos[place - 1]->id) : 0;
	body = wf_session_answer(session, slot, QUEUE_OK, sizeof(page.next) + used);
	if (body != NULL)
		memcpy(body, &page, sizeof(page.next) + used);
}
