/* Requests' slots, from the record that asks to the completion. */
#include "queue/client/client.h"

#include "base/error.h"

struct call *
wf_call_take(struct wharf_queue_client *client, bool parting)
{
	struct call *call;

	if (client->used >= client->depth + parting)
		return NULL;
	client->used++;
	if (!wf_list_empty(&client->free)) {
		call = LIST_FRONT(&client->free, struct call, notice.link);
		wf_list_remove(&call->notice.link);
	} else {
		call = &client->calls[client->untouched];
		call->slot = (uint16_t)client->untouched++;
		wf_list_init(&call->notice.link);
	}
	call->notice.completion = (struct wharf_queue_completion){0};
	call->waiter = NULL;
	call->question = NULL;
	call->flags = 0;
	call->carried = 0;
	call->moved = 0;
	call->cancelled_as = 0;
	return call;
}

int
wf_fail_no_call(void)
{
	wf_error_point(
		"the client has as many requests as it may: poll for completions, or raise its depth");
	return -EAGAIN;
}

/* The last to be freed is the next to be used, which keeps both sides' slots in the cache. */
void
wf_call_give_back(struct wharf_queue_client *client, struct call *call)
{
	wf_list_insert_before(client->free.next, &call->notice.link);
	client->used--;
	client->changed = true;
}

void *
wf_call_write(struct wharf_queue_client *client, struct call *call, uint8_t flags, size_t size)
{
	struct wharf_queue *queue = call->notice.completion.queue;
	uint16_t serial = call->serial;
	void *body;

	call->serial = serial == UINT16_MAX ? 1 : serial + 1;
	body = wf_line_write(client, call->kind, flags, call, queue, size);
	if (body == NULL) {
		call->serial = serial;
		return NULL;
	}
	call->position = client->written;
	call->flying = true;
	wf_list_insert_before(&client->flying, &call->notice.link);
	if (queue != NULL)
		queue->calls++;
	return body;
}

void
wf_notice_post(struct wharf_queue_client *client, struct notice *notice)
{
	wf_list_move_to_back(&client->ready, &notice->link);
	client->changed = true;
}

void
wf_call_deliver(struct wharf_queue_completion *completion, uint32_t flags)
{
	if (completion->op == WHARF_QUEUE_DEQUEUE && completion->error == 0 &&
	    !(flags & WHARF_QUEUE_CLAIM)) {
		wf_line_end_claim(completion->queue, ASK_COMMIT, completion->claim);
		completion->claim = 0;
	}
}

static void
finish_entry(struct wharf_queue_client *client, struct call *call)
{
	const struct wharf_queue_completion *completion = &call->notice.completion;
	struct chain *chain = wf_chain_of(completion);

	wf_buffers_free(&call->buffers);
	client->window_used -= call->carried;
	if (chain->last == call)
		*chain = (struct chain){.broken = completion->error != 0};
}

void
wf_call_finish(struct wharf_queue_client *client, struct call *call)
{
	struct wharf_queue_completion *completion = &call->notice.completion;

	if (call->flying && completion->queue != NULL)
		completion->queue->calls--;
	call->flying = false;
	wf_list_remove(&call->notice.link);
	if (call->question == NULL)
		finish_entry(client, call);
	if (call->waiter != NULL) {
		call->waiter->pending--;
		client->waited_for--;
		*call->result = *completion;
		wf_call_give_back(client, call);
	} else if (completion->queue != NULL && completion->queue->leaving) {
		wf_call_give_back(client, call);
	} else {
		wf_notice_post(client, &call->notice);
	}
}

void
wf_call_fail(struct wharf_queue_client *client, struct call *call,
	     const struct wharf_queue_completion *how)
{
	struct wharf_queue_completion *completion = &call->notice.completion;
	bool enqueue = call->kind == ASK_ENQUEUE;

	completion->error = how->error == -ECANCELED && call->cancelled_as != 0 ?
				    call->cancelled_as :
				    how->error;
	completion->status = how->status;
	completion->cause = how->cause;
	/* A retry that fails leaves the first try as unknown as it was. */
	if (enqueue && completion->ticket == 0 && how->effect == WHARF_EFFECT_UNKNOWN)
		completion->ticket =
			wf_client_ticket(client, (uint64_t)client->epoch << 32 |
							 (uint32_t)call->serial << 16 | call->slot);
	completion->effect =
		enqueue && completion->ticket != 0 ? WHARF_EFFECT_UNKNOWN : WHARF_EFFECT_NONE;
	wf_call_finish(client, call);
}

static bool
is_meant(const struct call *call, const struct waiter *waiter, const struct wharf_queue *queue,
	 const void *context)
{
	const struct wharf_queue_completion *completion = &call->notice.completion;

	return call->waiter == waiter &&
	       (waiter != NULL || (completion->queue == queue && completion->context == context));
}

/* Newest first, or one that is only waiting its turn would succeed in an earlier one's place. */
int
wf_calls_cancel(struct wharf_queue_client *client, const struct waiter *waiter,
		const struct wharf_queue *queue, const void *context)
{
	bool wanted = false;
	int count = 0;

	for (struct list *link = client->flying.previous; link != &client->flying;
	     link = link->previous) {
		struct call *call = OWNER(link, struct call, notice.link);
		bool meant = is_meant(call, waiter, queue, context);

		if (meant && call->cancelled_as == 0) {
			call->cancelled_as = waiter != NULL ? -EINTR : -ECANCELED;
			wf_line_note(client, ASK_CANCEL, call, NULL, NULL, 0);
		}
		count += meant;
		wanted |= call->cancelled_as == 0;
	}
	/* There may be nobody there to cancel them. */
	if (count > 0 && !wanted && !client->line->connected)
		wf_line_end(client, (struct wharf_queue_completion){.error = -ECANCELED});
	return count;
}
