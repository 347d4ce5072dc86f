/*
 * The connection. Records are written from the moment that it is called for, and leave once it is
 * made. Nothing that was written for one line is sent on another.
 */
#include "queue/client/client.h"

#include <stdlib.h>
#include <string.h>

#include "base/error.h"
#include "base/memory.h"
#include "queue/result.h"
#include "queue/terms.h"

static int
call_owner(struct wharf_queue_client *client, const struct line *line)
{
	const struct letter_call call = {.version = LETTER_VERSION,
					 .slots = le16(client->depth + 1),
					 .epoch = le32(client->epoch),
					 .identity = le64(client->identity)};

	return wharf_connect(line->mail.endpoint, client->door, &call, sizeof(call));
}

static void
free_line(struct line *line)
{
	wf_list_remove(&line->link);
	wf_mail_free(&line->mail);
	free(line);
}

static int
dial(struct wharf_queue_client *client)
{
	const struct wharf_endpoint_options options = {
		.id = WHARF_ID_HIGH,
		.send_depth = wf_line_letters(client),
		.policy = client->policy > WHARF_POLICY_PLAIN ? client->policy : 0};
	struct line *line = calloc(1, sizeof(*line));
	int error;

	if (line == NULL)
		return wf_fail_memory();
	error = wf_mail_open(&line->mail, client->loop, client->cq, options, options.send_depth);
	if (error < 0) {
		free(line);
		return error;
	}
	wf_list_insert_before(&client->lines, &line->link);
	client->epoch++;
	error = call_owner(client, line);
	if (error < 0) {
		wf_mail_close(&line->mail);
		free_line(line);
		return error;
	}
	client->line = line;
	return 0;
}

void
wf_line_note(struct wharf_queue_client *client, enum letter_ask kind, const struct call *call,
	     const struct wharf_queue *queue, const void *body, size_t size)
{
	void *room = wf_line_write(client, kind, 0, call, queue, size);

	if (room != NULL)
		wf_copy(room, body, size);
	else
		client->line->failed = true;
}

void
wf_line_end_claim(struct wharf_queue *queue, enum letter_ask kind, uint64_t claim)
{
	struct wharf_queue_client *client = queue->client;
	uint64_t number = claim & ((UINT64_C(1) << CLAIM_BITS) - 1);

	if (client->line == NULL || claim != wf_client_claim(client, number)) {
		queue->doubtful |= kind == ASK_COMMIT;
		return;
	}
	wf_line_note(client, kind, NULL, NULL, &(struct letter_number){le64(number)},
		     sizeof(struct letter_number));
	if (kind == ASK_COMMIT)
		queue->committed_at = client->line->failed ? UINT64_MAX : client->written;
}

/* Before the line is made there is no nonce, so prove_unsent() comes back to it. */
void
wf_line_prove(const struct wharf_queue *queue, struct letter_attach *attach)
{
	struct line *line = queue->client->line;

	if (line->connected && queue->has_secret &&
	    !wf_queue_prove(queue->secret, line->nonce, queue->name, attach->proof))
		line->failed = true;
}

static void
prove_unsent(struct wharf_queue_client *client)
{
	struct mail *mail = &client->line->mail;

	wf_mail_seal(mail);
	LIST_EACH(link, &mail->sealed) {
		struct reader records = wf_letter_records(OWNER(link, struct letter, link));
		const struct letter_request *request;
		struct reader body;

		while ((request = wf_reader_record(&records, sizeof(*request), &body)) != NULL) {
			if (request->record.kind == ASK_ATTACH ||
			    request->record.kind == ASK_REATTACH)
				wf_line_prove(client->queues[le16(request->handle)],
					      (struct letter_attach *)body.at);
		}
	}
}

int
wf_line_need(struct wharf_queue_client *client, struct wharf_queue *queue)
{
	int error = client->line == NULL ? dial(client) : 0;
	struct letter_attach *attach;
	size_t length;

	/* One that has no id is being attached for the first time. */
	if (error < 0 || queue == NULL || queue->epoch == client->epoch || queue->id == 0)
		return error;
	length = strlen(queue->name);
	attach = wf_line_write(client, ASK_REATTACH, 0, NULL, queue, sizeof(*attach) + length);
	if (attach == NULL)
		return wf_fail_memory();
	*attach = (struct letter_attach){.id = le64(queue->id)};
	memcpy(attach + 1, queue->name, length);
	wf_line_prove(queue, attach);
	queue->epoch = client->epoch;
	return 0;
}

void
wf_line_end(struct wharf_queue_client *client, struct wharf_queue_completion how)
{
	struct line *line = client->line;

	wf_mail_close(&line->mail);
	client->line = NULL;
	how.effect = line->connected ? WHARF_EFFECT_UNKNOWN : WHARF_EFFECT_NONE;
	LIST_EACH(link, &client->flying)
		wf_call_fail(client, OWNER(link, struct call, notice.link), &how);
	for (uint32_t i = 0; i < client->queue_room; i++) {
		struct wharf_queue *queue = client->queues[i];

		if (queue == NULL)
			continue;
		queue->doubtful |= queue->committed_at > client->confirmed;
		queue->committed_at = 0;
		for (enum letter_event event = 0; event < EVENTS; event++) {
			if (queue->subscribed[event])
				wf_event_post(queue, event, how);
		}
	}
	if (wf_mail_is_idle(&line->mail))
		free_line(line);
}

void
wf_line_send(struct wharf_queue_client *client)
{
	struct line *line = client->line;

	if (line != NULL && line->failed) {
		wf_line_end(client, (struct wharf_queue_completion){.error = -ENOMEM});
	} else if (line != NULL && line->connected) {
		/* If either is refused, a completion is on its way. */
		wf_mail_listen(&line->mail);
		wf_mail_send(&line->mail, line->urgent ? 0 : WHARF_DEFERRED);
		line->urgent &= wf_mail_has_unsent(&line->mail);
	}
}

static void
lose(struct wharf_queue_client *client, enum wharf_status status, enum wharf_cause cause)
{
	int error = client->line->connected ? -ECONNRESET : -ECONNREFUSED;

	if (status == WHARF_STATUS_LOCAL_OPERATION || status == WHARF_STATUS_REMOTE_OPERATION)
		error = -ENOMEM;
	else if (status == WHARF_STATUS_NOT_READY || cause == WHARF_CAUSE_LIMIT)
		error = -EUSERS;
	else if (status == WHARF_STATUS_DENIED || cause == WHARF_CAUSE_POLICY)
		error = -ENOKEY;
	else if (status == WHARF_STATUS_INCOMPATIBLE)
		error = -EPROTO;
	wf_line_end(client, (struct wharf_queue_completion){
				    .error = error, .status = status, .cause = cause});
}

static void
hear_answer(struct wharf_queue_client *client, const struct wharf_event *event)
{
	const struct letter_welcome *welcome = (const void *)event->data;
	bool accepted = event->kind == WHARF_EVENT_CONNECTED;
	int error = -EPROTO;

	if (event->data_length >= sizeof(*welcome) && accepted == (welcome->result == QUEUE_OK) &&
	    (!accepted || welcome->version == LETTER_VERSION))
		error = wf_queue_error_of(welcome->result);
	if (error < 0) {
		wf_line_end(client, (struct wharf_queue_completion){.error = error});
		return;
	}
	client->line->connected = true;
	memcpy(client->line->nonce, welcome->nonce, NONCE_SIZE);
	prove_unsent(client);
}

/* The channel that the call was on may have been left from an earlier owner. */
static bool
redial(struct wharf_queue_client *client, const struct wharf_event *event)
{
	struct line *line = client->line;

	if (event->kind != WHARF_EVENT_REJECTED || line->redialled ||
	    (event->status != WHARF_STATUS_PEER_RESTARTED &&
	     event->status != WHARF_STATUS_PEER_CLOSED))
		return false;
	line->redialled = true;
	/* In case that call was accepted after all, this one is told from it. */
	for (uint32_t i = 0; i < client->queue_room; i++) {
		if (client->queues[i] != NULL && wf_queue_is_known(client->queues[i]))
			client->queues[i]->epoch++;
	}
	client->epoch++;
	return call_owner(client, line) == 0;
}

/* One at a time, so that the end is not seen ahead of the letters before it. */
static bool
hear(struct wharf_queue_client *client)
{
	struct wharf_event event = {.size = sizeof(event)};

	if (client->line == NULL ||
	    wharf_endpoint_take_event(client->line->mail.endpoint, &event) != 1)
		return false;
	if (!client->line->connected && event.status == WHARF_STATUS_OK)
		hear_answer(client, &event);
	else if (!redial(client, &event))
		lose(client, event.status, event.cause);
	return true;
}

static void
take_mail(struct wharf_queue_client *client, const struct wharf_completion *completion)
{
	struct line *line = OWNER(wf_mail_of(completion), struct line, mail);
	struct reader records;
	enum mail_news news = wf_mail_take(&line->mail, completion, &records);

	if (line != client->line) {
		if (wf_mail_is_idle(&line->mail))
			free_line(line);
	} else if (news == MAIL_MALFORMED ||
		   (news == MAIL_LETTER && !wf_answers_read(client, records))) {
		wf_line_end(client, (struct wharf_queue_completion){.error = -EPROTO});
	} else if (news == MAIL_FAILED && !hear(client)) {
		lose(client, completion->status, completion->cause);
	}
}

void
wf_line_take(struct wharf_queue_client *client, const struct wharf_completion *completion)
{
	if (completion->op == WHARF_OP_SEND || completion->op == WHARF_OP_RECEIVE)
		take_mail(client, completion);
	else if (completion->op == WHARF_OP_EVENT || completion->op == WHARF_OP_FLUSHED)
		hear(client);
}

void
wf_lines_free(struct wharf_queue_client *client)
{
	LIST_EACH(link, &client->lines)
		free_line(OWNER(link, struct line, link));
}
