/* Reading a client's records. Nothing in them is trusted. Each reader is false if it is malformed.
 */
#include "queue/owner/memory.h"

#include "queue/terms.h"

struct ask {
	struct session *session;
	const struct letter_request *request;
	struct handle *handle;
	struct reader body;
	uint16_t slot;
};

static bool
answer(const struct ask *ask, enum letter_result result)
{
	wf_session_answer(ask->session, ask->slot, result, 0);
	return true;
}

/* All that is left of the body. */
static bool
read_name(struct ask *ask, char name[WHARF_QUEUE_NAME_MAX + 1])
{
	size_t length = wf_reader_left(&ask->body);

	if (length == 0 || length > WHARF_QUEUE_NAME_MAX)
		return false;
	memcpy(name, ask->body.at, length);
	name[length] = '\0';
	return strlen(name) == length;
}

struct transfer {
	const struct letter_transfer *head;
	const struct letter_ticket *ticket;
	const struct letter_place *places;
	const void *context;
	const void *bytes;
};

static bool
read_transfer(struct ask *ask, struct transfer *transfer)
{
	const struct letter_transfer *head = wf_reader_take(&ask->body, sizeof(*head));
	const struct letter_record *record = &ask->request->record;
	bool enqueue = record->kind == ASK_ENQUEUE;
	uint64_t length;

	if (head == NULL ||
	    (record->flags & ~(ASK_CHAINED | ASK_LISTED | (enqueue ? ASK_RETRY : 0))))
		return false;
	length = le64(head->length);
	if (head->places > PLACES_MAX || ((record->flags & ASK_LISTED) && head->places != 1) ||
	    le16(head->context_length) > (enqueue ? WHARF_QUEUE_CONTEXT_MAX : 0) ||
	    length > (head->places == 0 ? WHARF_QUEUE_SMALL_MAX : WHARF_LENGTH_MAX) ||
	    (head->places != 0 && length == 0))
		return false;
	transfer->head = head;
	transfer->ticket = wf_reader_take(
		&ask->body, record->flags & ASK_RETRY ? sizeof(*transfer->ticket) : 0);
	transfer->places = wf_reader_take(&ask->body, head->places * sizeof(*transfer->places));
	transfer->context = wf_reader_take(&ask->body, le16(head->context_length));
	transfer->bytes = enqueue && head->places == 0 ? ask->body.at : NULL;
	if (transfer->ticket == NULL || transfer->places == NULL || transfer->context == NULL)
		return false;
	if (transfer->bytes == NULL)
		return wf_reader_left(&ask->body) == 0;
	return wf_reader_left(&ask->body) == length &&
	       ask->session->window_used + length <= CLIENT_WINDOW;
}

/* Most enqueues are small, have room and follow nothing that is unfinished, and so need no job. */
static bool
store_at_once(const struct ask *ask, const struct transfer *transfer)
{
	struct lane *lane = &ask->handle->lanes[PRODUCING];
	uint8_t flags = ask->request->record.flags;

	if (transfer->bytes == NULL || (flags & ASK_RETRY) || lane->broken ||
	    !wf_list_empty(&lane->jobs) || wf_handle_is_dead(ask->handle) ||
	    ask->session->owner->draining ||
	    !wf_fifo_put(ask->handle, transfer->context, le16(transfer->head->context_length),
			 transfer->bytes, le64(transfer->head->length)))
		return false;
	ask->session->receipts->stored[ask->slot] = le16(ask->request->serial);
	return answer(ask, QUEUE_OK);
}

static bool
ask_transfer(struct ask *ask)
{
	enum side side = ask->request->record.kind == ASK_ENQUEUE ? PRODUCING : CONSUMING;
	struct transfer transfer;
	struct job *job;

	if (!read_transfer(ask, &transfer))
		return false;
	if (store_at_once(ask, &transfer))
		return true;
	job = wf_job_create(ask->session, ask->handle, ask->request,
			    le64(transfer.head->timeout_us));
	if (job != NULL && transfer.head->places != 0) {
		job->move = wf_move_create(job, transfer.places, transfer.head->places);
		if (job->move == NULL) {
			answer(ask, QUEUE_NO_MEMORY);
			wf_job_free(job);
			job = NULL;
		}
	}
	if (job == NULL) {
		ask->handle->lanes[side].broken = true;
		return true;
	}
	job->length = le64(transfer.head->length);
	if (job->flags & ASK_RETRY)
		job->ticket = *transfer.ticket;
	if (transfer.bytes != NULL)
		ask->session->window_used += job->length;
	if (side == PRODUCING)
		job->entry = wf_entry_create(job->length, transfer.context,
					     le16(transfer.head->context_length), transfer.bytes);
	wf_job_begin(job);
	return true;
}

static bool
is_fixed(const struct ask *ask)
{
	return ask->session->owner->options.flags & WHARF_QUEUE_OWNER_FIXED;
}

static bool
ask_create(struct ask *ask)
{
	const struct letter_terms *terms = wf_reader_take(&ask->body, sizeof(*terms));
	struct wharf_queue_owner *owner = ask->session->owner;
	char name[WHARF_QUEUE_NAME_MAX + 1];

	if (terms == NULL || !read_name(ask, name))
		return false;
	if (terms->mode.mode > WHARF_QUEUE_MODE_OVERWRITE || terms->policy > WHARF_POLICY_ENCRYPTED)
		return answer(ask, QUEUE_UNSUPPORTED);
	if (terms->policy > ask->session->policy)
		return answer(ask, QUEUE_BAD_POLICY);
	/* A script that makes sure of its queue works with a fixed owner too. */
	if (is_fixed(ask) && wf_fifo_find(owner, name) == NULL)
		return answer(ask, QUEUE_FIXED);
	return answer(ask, wf_fifo_create(owner, name, terms));
}

static bool
ask_list(struct ask *ask)
{
	const struct letter_number *after = wf_reader_take(&ask->body, sizeof(*after));

	ask->session->resting = true;
	if (after != NULL)
		wf_fifos_list(ask->session, ask->slot, le64(after->value));
	return after != NULL;
}

static bool
ask_attach(struct ask *ask)
{
	const struct letter_attach *attach = wf_reader_take(&ask->body, sizeof(*attach));
	char name[WHARF_QUEUE_NAME_MAX + 1];

	if (attach == NULL || !read_name(ask, name) || ask->handle != NULL ||
	    le16(ask->request->handle) >= CLIENT_HANDLES_MAX)
		return false;
	wf_handle_attach(ask->session, ask->request, attach, name);
	return true;
}

static bool
ask_detach(struct ask *ask)
{
	wf_handle_detach(ask->handle);
	return answer(ask, QUEUE_OK);
}

static bool
ask_reset(struct ask *ask)
{
	ask->session->resting = true;
	wf_fifo_reset(ask->handle->fifo, QUEUE_RESET);
	return answer(ask, QUEUE_OK);
}

static bool
ask_destroy(struct ask *ask)
{
	if (is_fixed(ask))
		return answer(ask, QUEUE_FIXED);
	wf_fifo_destroy(ask->handle->fifo);
	return answer(ask, QUEUE_OK);
}

static bool
ask_set_mode(struct ask *ask)
{
	const struct letter_mode *mode = wf_reader_take(&ask->body, sizeof(*mode));

	if (mode == NULL)
		return false;
	if (mode->mode > WHARF_QUEUE_MODE_OVERWRITE)
		return answer(ask, QUEUE_UNSUPPORTED);
	wf_fifo_set_mode(ask->handle->fifo, mode);
	return answer(ask, QUEUE_OK);
}

static bool
ask_query(struct ask *ask)
{
	struct letter_info *info;

	wf_fifo_serve_all(ask->handle->fifo);
	info = wf_session_answer(ask->session, ask->slot, QUEUE_OK, sizeof(*info));
	if (info != NULL)
		wf_queue_info_pack(&ask->handle->fifo->info, info);
	return true;
}

static bool
ask_probe(struct ask *ask)
{
	return answer(ask, QUEUE_OK);
}

static bool
ask_subscribe(struct ask *ask)
{
	const struct letter_subscribe *wish = wf_reader_take(&ask->body, sizeof(*wish));

	if (wish == NULL)
		return false;
	if (wish->event >= EVENTS || wish->subscription > WHARF_QUEUE_SUBSCRIPTION_PUSH)
		return answer(ask, QUEUE_UNSUPPORTED);
	if (ask->session->owner->draining)
		return answer(ask, QUEUE_STOPPING);
	wf_subscription_set(&ask->handle->subscriptions[wish->event], wish->subscription);
	return answer(ask, QUEUE_OK);
}

static bool
ask_bye(struct ask *ask)
{
	ask->session->said_bye = true;
	wf_handles_detach(ask->session);
	return answer(ask, QUEUE_OK);
}

static bool
note_claim(struct ask *ask)
{
	const struct letter_number *claim = wf_reader_take(&ask->body, sizeof(*claim));
	struct table_link *link;

	if (claim == NULL)
		return false;
	link = wf_table_find(&ask->session->claims, le64(claim->value));
	if (link != NULL)
		wf_claim_end(OWNER(link, struct claim, by_number),
			     ask->request->record.kind == ASK_COMMIT ? CLAIM_COMMITTED :
								       CLAIM_RETURNED);
	return true;
}

static bool
note_cancel(struct ask *ask)
{
	struct job *job = ask->slot < ask->session->slots ? ask->session->jobs[ask->slot] : NULL;

	if (job != NULL)
		wf_job_fail(job, QUEUE_CANCELLED);
	return true;
}

static bool
note_finish(struct ask *ask)
{
	const struct letter_subscribe *wish = wf_reader_take(&ask->body, sizeof(*wish));

	if (wish == NULL || wish->event >= EVENTS)
		return false;
	wf_subscription_arm(&ask->handle->subscriptions[wish->event],
			    WHARF_QUEUE_SUBSCRIPTION_PUSH);
	return true;
}

static const struct kind {
	bool (*read)(struct ask *ask);
	enum {
		NEEDS_NOTHING,
		NEEDS_HANDLE,
		NEEDS_QUEUE
	} needs;
} kinds[UINT8_MAX + 1] = {
	[ASK_ENQUEUE] = {ask_transfer, NEEDS_HANDLE},
	[ASK_DEQUEUE] = {ask_transfer, NEEDS_HANDLE},
	[ASK_PEEK] = {ask_transfer, NEEDS_HANDLE},
	[ASK_CREATE] = {ask_create, NEEDS_NOTHING},
	[ASK_LIST] = {ask_list, NEEDS_NOTHING},
	[ASK_ATTACH] = {ask_attach, NEEDS_NOTHING},
	[ASK_DETACH] = {ask_detach, NEEDS_HANDLE},
	[ASK_RESET] = {ask_reset, NEEDS_QUEUE},
	[ASK_DESTROY] = {ask_destroy, NEEDS_QUEUE},
	[ASK_SET_MODE] = {ask_set_mode, NEEDS_QUEUE},
	[ASK_QUERY] = {ask_query, NEEDS_QUEUE},
	[ASK_PROBE] = {ask_probe, NEEDS_QUEUE},
	[ASK_SUBSCRIBE] = {ask_subscribe, NEEDS_QUEUE},
	[ASK_BYE] = {ask_bye, NEEDS_NOTHING},
	[ASK_COMMIT] = {note_claim, NEEDS_NOTHING},
	[ASK_RELEASE] = {note_claim, NEEDS_NOTHING},
	[ASK_CANCEL] = {note_cancel, NEEDS_NOTHING},
	[ASK_FINISH] = {note_finish, NEEDS_HANDLE},
	[ASK_REATTACH] = {ask_attach, NEEDS_NOTHING},
};

static bool
carry_out(struct ask *ask)
{
	const struct kind *kind = &kinds[ask->request->record.kind];
	bool is_note = ask->request->record.kind >= ASK_FIRST_NOTE;
	uint16_t index = le16(ask->request->handle);
	struct session *session = ask->session;

	ask->slot = le16(ask->request->slot);
	ask->handle = index < session->handle_room ? session->handles[index] : NULL;
	if (!is_note) {
		if (ask->slot >= session->slots || session->jobs[ask->slot] != NULL)
			return false;
		session->receipts->stored[ask->slot] = 0;
	}
	/* It may be from a later release. */
	if (kind->read == NULL)
		return is_note || answer(ask, QUEUE_UNSUPPORTED);
	if (kind->needs != NEEDS_NOTHING && ask->handle == NULL)
		return false;
	if (kind->needs == NEEDS_QUEUE && wf_handle_is_dead(ask->handle))
		return answer(ask, QUEUE_DESTROYED);
	return kind->read(ask);
}

bool
wf_requests_read(struct session *session, struct reader *records)
{
	struct ask ask = {.session = session};

	while (wf_reader_left(records) > 0 && wf_session_may_ask(session)) {
		/* It has no handles now, so notes that name one would seem malformed. */
		if (session->said_bye) {
			records->at = records->end;
			break;
		}
		session->resting = false;
		ask.request = wf_reader_record(records, sizeof(*ask.request), &ask.body);
		if (ask.request == NULL || !carry_out(&ask))
			return false;
	}
	return true;
}
