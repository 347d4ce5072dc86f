/* A client's connection, from its call to the last of its completions. */
#include "queue/owner/owner.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "queue/terms.h"

/* Sessions' endpoints have ids from here, and below the doors'. */
#define FIRST_ID UINT32_C(0xc0000000)
#define ID_MASK	 UINT32_C(0x1fffffff)

#define HOLD_BYTES   (UINT64_C(1) << 20)
#define HOLD_LETTERS 1024

/* A client that calls again gets the same id, so that their channel gains no flows. */
static int
open_mail(struct session *session, wharf_peer_t peer)
{
	struct wharf_queue_owner *owner = session->owner;
	struct wharf_endpoint_options options = {.send_depth = SESSION_LETTERS + SESSION_CHUNKS,
						 .hold_bytes = HOLD_BYTES,
						 .hold_messages = HOLD_LETTERS};
	int error;

	do {
		options.id = FIRST_ID | ((uint32_t)wf_mix(peer++) & ID_MASK);
		error = wf_mail_open(&session->mail, owner->loop, owner->cq, options,
				     SESSION_LETTERS);
	} while (error == -EADDRINUSE);
	if (error == 0)
		wf_table_insert(&owner->sessions_by_id, &session->by_id, options.id);
	return error;
}

static struct session *
create(struct wharf_queue_owner *owner, const struct letter_call *call, uint32_t policy,
       wharf_peer_t peer)
{
	struct session *session =
		calloc(1, sizeof(*session) + le16(call->slots) * sizeof(struct job *));

	if (session == NULL)
		return NULL;
	session->owner = owner;
	session->policy = policy;
	session->slots = le16(call->slots);
	session->claims.seed = owner->seed;
	wf_list_init(&session->moves);
	wf_list_init(&session->marked_link);
	if (wf_queue_random(session->nonce, NONCE_SIZE) < 0 || !wf_receipts_open(session, call)) {
		free(session);
		return NULL;
	}
	if (open_mail(session, peer) < 0) {
		wf_receipts_close(session, false);
		free(session);
		return NULL;
	}
	wf_list_insert_before(&owner->sessions, &session->link);
	owner->info.clients++;
	wf_session_mark(session);
	return session;
}

static void
end(struct session *session, bool lost)
{
	struct wharf_queue_owner *owner = session->owner;

	wf_mail_close(&session->mail);
	wf_table_remove(&owner->sessions_by_id, &session->by_id);
	wf_handles_detach(session);
	/* Attaches, and those that had failed with chunks in flight. */
	for (uint16_t slot = 0; slot < session->slots; slot++) {
		if (session->jobs[slot] != NULL)
			wf_job_free(session->jobs[slot]);
	}
	wf_receipts_close(session, lost);
	owner->info.clients--;
	owner->info.clients_lost += lost;
	wf_session_mark(session);
}

void
wf_session_end(struct session *session)
{
	if (session->mail.endpoint != NULL)
		end(session, !session->said_bye);
}

static enum letter_result
admit(struct wharf_queue_owner *owner, uint32_t policy, const struct wharf_event *event)
{
	const struct letter_call *call = (const void *)event->data;
	struct letter_welcome welcome = {.version = LETTER_VERSION};
	enum letter_result result;
	struct session *session;

	if (event->data_length < sizeof(*call) || call->version < LETTER_VERSION ||
	    call->slots == 0 || le16(call->slots) > CLIENT_SLOTS_MAX)
		return QUEUE_UNSUPPORTED;
	result = wf_receipts_fence(owner, call, policy);
	if (result != QUEUE_OK)
		return result;
	if (owner->draining)
		return QUEUE_STOPPING;
	if (owner->info.clients == owner->options.max_clients)
		return QUEUE_TOO_MANY_CLIENTS;
	session = create(owner, call, policy, event->peer);
	if (session == NULL)
		return QUEUE_NO_MEMORY;
	memcpy(welcome.nonce, session->nonce, NONCE_SIZE);
	if (wharf_accept(session->mail.endpoint, event->call, &welcome, sizeof(welcome)) < 0) {
		end(session, false);
		return QUEUE_NO_MEMORY;
	}
	owner->info.clients_accepted++;
	return QUEUE_OK;
}

void
wf_sessions_admit(struct wharf_queue_owner *owner, unsigned int door)
{
	uint32_t policy = RTE_MAX(WHARF_POLICY_PLAIN + door, owner->device_policy);
	struct wharf_event event = {.size = sizeof(event)};

	while (wharf_endpoint_take_event(owner->doors[door], &event) == 1) {
		struct letter_welcome refusal = {.version = LETTER_VERSION};

		refusal.result = admit(owner, policy, &event);
		if (refusal.result == QUEUE_OK)
			continue;
		owner->info.clients_refused++;
		wharf_reject(owner->doors[door], event.call, &refusal, sizeof(refusal));
	}
}

void
wf_session_hear(struct wharf_queue_owner *owner, uint32_t id)
{
	struct table_link *link = wf_table_find(&owner->sessions_by_id, id);
	struct session *session = link == NULL ? NULL : OWNER(link, struct session, by_id);
	struct wharf_event event = {.size = sizeof(event)};

	/* One for each marker, so that the end is not seen ahead of the letters before it. */
	if (session != NULL && wharf_endpoint_take_event(session->mail.endpoint, &event) == 1 &&
	    event.kind != WHARF_EVENT_CONNECTED)
		wf_session_end(session);
}

static void
cut_off(struct session *session)
{
	session->owner->info.clients_malformed++;
	wf_session_end(session);
}

/* Returns whether it read any. */
static bool
read_letters(struct session *session)
{
	bool any = false;

	while (session->mail.endpoint != NULL && session->unread.count > 0 &&
	       wf_session_may_ask(session)) {
		struct reader *records = wf_deque_at(&session->unread, 0, sizeof(*records));

		any = true;
		if (!wf_requests_read(session, records))
			cut_off(session);
		else if (wf_reader_left(records) == 0)
			wf_deque_pop(&session->unread);
	}
	return any;
}

static void
take_letter(struct session *session, struct reader records)
{
	struct reader *place = wf_deque_push(&session->unread, sizeof(*place));

	session->failed |= place == NULL;
	if (place != NULL)
		*place = records;
	read_letters(session);
}

void
wf_session_take(const struct wharf_completion *completion)
{
	struct session *session = OWNER(wf_mail_of(completion), struct session, mail);
	struct reader records;
	enum mail_news news = wf_mail_take(&session->mail, completion, &records);

	wf_session_mark(session);
	if (news == MAIL_LETTER)
		take_letter(session, records);
	else if (news == MAIL_MALFORMED)
		cut_off(session);
	else if (news == MAIL_FAILED)
		wf_session_end(session);
}

void
wf_session_free(struct session *session)
{
	wf_list_remove(&session->link);
	wf_list_remove(&session->marked_link);
	wf_mail_free(&session->mail);
	wf_table_free(&session->claims);
	wf_deque_free(&session->unread);
	free(session->handles);
	free(session);
}

/* Answers go first, so that they do not wait behind the bytes of later entries. */
static bool
post(struct session *session)
{
	struct mail *mail = &session->mail;

	if (!wf_mail_send(mail, WHARF_DEFERRED))
		return false;
	wf_moves_post(session);
	return !session->failed && wf_mail_send(mail, WHARF_DEFERRED) &&
	       (session->unread.count > 0 || wf_mail_listen(mail));
}

void
wf_session_attend(struct session *session)
{
	struct mail *mail = &session->mail;

	/* It stays marked, and sends once the queues have been settled. */
	if (read_letters(session))
		return;
	if (mail->endpoint != NULL && (session->failed || !post(session)))
		wf_session_end(session);
	wf_list_remove(&session->marked_link);
	if (mail->endpoint == NULL && wf_mail_is_idle(mail) && session->chunk_count == 0)
		wf_session_free(session);
}
