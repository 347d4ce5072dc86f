/* Attaching and detaching. */
#include "queue/owner/owner.h"

#include <stdlib.h>
#include <string.h>

#include <openssl/crypto.h>

#include "base/array.h"
#include "queue/terms.h"

/* An attach that waits for its name. Of those for one name, the first alone is in the table. */
struct wish {
	struct table_link by_name;
	struct list ring;
	bool is_first;
	struct job *job;
	uint16_t index;
	struct letter_attach attach;
	char name[];
};

static enum letter_result
judge(struct session *session, const struct fifo *fifo, const struct letter_attach *attach)
{
	enum letter_result result = QUEUE_OK;
	uint8_t proof[PROOF_SIZE];

	if (fifo->info.policy > session->policy)
		result = QUEUE_BAD_POLICY;
	else if (!fifo->info.has_token)
		return QUEUE_OK;
	else if (!wf_queue_prove(fifo->secret, session->nonce, fifo->name, proof))
		return QUEUE_NO_MEMORY;
	else if (CRYPTO_memcmp(proof, attach->proof, PROOF_SIZE) != 0)
		result = QUEUE_BAD_TOKEN;
	session->owner->info.attaches_denied += result != QUEUE_OK;
	/* One guess for each round trip. */
	session->resting |= result != QUEUE_OK;
	return result;
}

static bool
make_room(struct session *session, uint16_t index)
{
	struct handle **handles = wf_array_reach(session->handles, &session->handle_room, index,
						 sizeof(struct handle *));

	if (handles == NULL)
		return false;
	session->handles = handles;
	return true;
}

/* With no queue, it is one that refuses every request. */
static enum letter_result
create(struct session *session, uint16_t index, struct fifo *fifo)
{
	struct handle *handle;

	if (!make_room(session, index))
		return QUEUE_NO_MEMORY;
	if (session->handles[index] != NULL)
		return QUEUE_UNSUPPORTED;
	handle = malloc(sizeof(*handle));
	if (handle == NULL)
		return QUEUE_NO_MEMORY;
	*handle = (struct handle){
		.session = session, .fifo = fifo, .index = index, .users = 1, .wanted_length = 1};
	for (size_t i = 0; i < SIDES; i++)
		wf_list_init(&handle->lanes[i].jobs);
	for (size_t i = 0; i < EVENTS; i++) {
		wf_list_init(&handle->subscriptions[i].link);
		handle->subscriptions[i].handle = handle;
	}
	wf_list_init(&handle->claims);
	session->handles[index] = handle;
	session->owner->info.handles++;
	if (fifo != NULL) {
		wf_list_insert_before(&fifo->handles, &handle->link);
		fifo->info.handles++;
	}
	return QUEUE_OK;
}

static void
answer_attach(struct session *session, uint16_t slot, uint16_t index, struct fifo *fifo,
	      const struct letter_attach *attach)
{
	enum letter_result result = judge(session, fifo, attach);
	struct letter_number *id;

	if (result == QUEUE_OK)
		result = create(session, index, fifo);
	id = wf_session_answer(session, slot, result, result == QUEUE_OK ? sizeof(*id) : 0);
	if (id != NULL && result == QUEUE_OK)
		id->value = le64(fifo->id);
}

/* Requests follow it with no wait, so there must be a handle to say why they fail. */
static void
reattach(struct session *session, uint16_t index, struct fifo *fifo,
	 const struct letter_attach *attach)
{
	if (fifo != NULL && fifo->id != le64(attach->id))
		fifo = NULL;
	/* It was admitted before, so only a client that is guessing is refused now. */
	if ((fifo != NULL && judge(session, fifo, attach) != QUEUE_OK) ||
	    create(session, index, fifo) != QUEUE_OK)
		session->failed = true;
}

static struct wish *
first_wish(const struct wharf_queue_owner *owner, const char *name)
{
	TABLE_EACH_WITH_KEY(link, &owner->wishes, wf_fifo_hash(owner, name)) {
		struct wish *wish = OWNER(link, struct wish, by_name);

		if (strcmp(wish->name, name) == 0)
			return wish;
	}
	return NULL;
}

static void
put_first(struct wharf_queue_owner *owner, struct wish *wish)
{
	wish->is_first = true;
	wf_table_insert(&owner->wishes, &wish->by_name, wf_fifo_hash(owner, wish->name));
}

static void
await_name(struct session *session, const struct letter_request *request,
	   const struct letter_attach *attach, const char *name)
{
	struct job *job = wf_job_create(session, NULL, request, le64(attach->timeout_us));
	struct wish *first = first_wish(session->owner, name);
	size_t size = strlen(name) + 1;
	struct wish *wish;

	if (job == NULL)
		return;
	wish = malloc(sizeof(*wish) + size);
	if (wish == NULL) {
		wf_job_fail(job, QUEUE_NO_MEMORY);
		return;
	}
	*wish = (struct wish){.job = job, .index = le16(request->handle), .attach = *attach};
	memcpy(wish->name, name, size);
	wf_list_init(&wish->ring);
	if (first != NULL)
		wf_list_insert_before(&first->ring, &wish->ring);
	else
		put_first(session->owner, wish);
	job->wish = wish;
	wf_job_start_timeout(job);
}

void
wf_handle_attach(struct session *session, const struct letter_request *request,
		 const struct letter_attach *attach, const char *name)
{
	struct fifo *fifo = wf_fifo_find(session->owner, name);

	if (request->record.kind == ASK_REATTACH)
		reattach(session, le16(request->handle), fifo, attach);
	else if (session->owner->draining)
		wf_session_answer(session, le16(request->slot), QUEUE_STOPPING, 0);
	else if (fifo != NULL)
		answer_attach(session, le16(request->slot), le16(request->handle), fifo, attach);
	else
		await_name(session, request, attach, name);
}

void
wf_wish_free(struct job *job)
{
	struct wharf_queue_owner *owner = job->session->owner;
	struct wish *wish = job->wish;

	if (wish->is_first) {
		wf_table_remove(&owner->wishes, &wish->by_name);
		if (!wf_list_empty(&wish->ring))
			put_first(owner, LIST_FRONT(&wish->ring, struct wish, ring));
	}
	wf_list_remove(&wish->ring);
	free(wish);
}

void
wf_wishes_grant(struct fifo *fifo)
{
	struct wish *wish;

	while ((wish = first_wish(fifo->owner, fifo->name)) != NULL) {
		answer_attach(wish->job->session, wish->job->slot, wish->index, fifo,
			      &wish->attach);
		wf_job_free(wish->job);
	}
}

void
wf_wishes_refuse(struct wharf_queue_owner *owner, enum letter_result result)
{
	TABLE_EACH(link, &owner->wishes) {
		struct wish *first = OWNER(link, struct wish, by_name);

		LIST_EACH(other, &first->ring)
			wf_job_fail(OWNER(other, struct wish, ring)->job, result);
		wf_job_fail(first->job, result);
	}
}

void
wf_handle_unuse(struct handle *handle)
{
	if (--handle->users > 0)
		return;
	if (handle->fifo != NULL)
		wf_fifo_lose_handle(handle->fifo, handle);
	free(handle);
}

void
wf_handle_detach(struct handle *handle)
{
	struct session *session = handle->session;

	for (size_t i = 0; i < SIDES; i++)
		wf_lane_abort(&handle->lanes[i], QUEUE_CANCELLED, true);
	for (size_t i = 0; i < EVENTS; i++)
		wf_subscription_set(&handle->subscriptions[i], WHARF_QUEUE_SUBSCRIPTION_NONE);
	wf_claims_end(handle, CLAIM_RETURNED);
	session->handles[handle->index] = NULL;
	session->owner->info.handles--;
	if (handle->fifo != NULL)
		handle->fifo->info.handles--;
	wf_handle_unuse(handle);
}

void
wf_handles_detach(struct session *session)
{
	for (uint32_t i = 0; i < session->handle_room; i++) {
		if (session->handles[i] != NULL)
			wf_handle_detach(session->handles[i]);
	}
}
