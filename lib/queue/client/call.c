/* Requests' slots, from the record that asks to the completion. */
#include "queue/client/client.h"

#include "base/error.h"

int
wf_fail_no_call(void)
{
	wf_error_point(
		"the client has as many requests as it may: poll for completions, or raise its depth");
	return -EAGAIN;
}

void
wf_notice_post(struct wharf_queue_client *client, struct notice *notice)
{
	wf_list_move_to_back(&client->ready, &notice->link);
	client->changed = true;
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
