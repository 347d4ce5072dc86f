#include "producer.h"

#include <errno.h>

#include "interrupt.h"
#include "moment.h"

/* How long the owner has to say what became of cancelled entries. */
#define SETTLE_US (3 * SECOND_US)

static void
tally(struct producer *producer, const struct wharf_queue_completion *completions, int count)
{
	for (int i = 0; i < count; i++) {
		const struct wharf_queue_completion *done = &completions[i];

		producer->in_flight--;
		if (done->error == 0) {
			producer->stored++;
			producer->stored_bytes += done->length;
			continue;
		}
		producer->in_doubt += done->effect == WHARF_EFFECT_UNKNOWN;
		if (producer->failure.error == 0 ||
		    (producer->failure.error == -ENOLINK && done->error != -ECANCELED))
			producer->failure = *done;
	}
}

static int
explain(const struct producer *producer, struct fault *fault)
{
	const struct wharf_queue_completion *failure = &producer->failure;

	if (failure->error == -EAGAIN || failure->error == -ETIMEDOUT)
		return session_fail(
			producer->session, fault,
			"the queue or its owner's memory is full, and no room came in time: drain it or the owner's other queues, or raise --timeout");
	if (failure->error == 0 || failure->error == -ECANCELED)
		return interrupt_fault(fault);
	return session_fail_request(producer->session, failure, fault);
}

/* Ends what is in flight, and learns how much of it was stored after all. */
static int
give_up(struct producer *producer, struct fault *fault)
{
	struct session *session = producer->session;
	struct wharf_queue_completion completions[PRODUCER_BURST];
	const uint64_t deadline = moment_after(SETTLE_US);

	interrupt_aim_at_client(NULL);
	wharf_queue_cancel(session->queue, producer);
	while (producer->in_flight > 0) {
		const int count = wharf_queue_client_wait(session->client, completions,
							  PRODUCER_BURST, moment_until(deadline));

		if (count < 0 && count != -EINTR)
			break;
		tally(producer, completions, count);
	}
	producer->in_doubt += producer->in_flight;
	explain(producer, fault);
	session_detach(session, fault);
	return -1;
}

static void
show_progress(struct producer *producer)
{
	uint64_t moving = 0;
	uint64_t total = producer->total_bytes;

	if (!producer->progress.enabled)
		return;
	wharf_queue_progress(producer->session->queue, &moving);
	if (producer->counts_newlines)
		moving += producer->stored;
	else if (total == 0)
		total = producer->added_bytes;
	progress_show(&producer->progress, "sent", producer->stored_bytes + moving, total);
}

/* Waits until at most `most` are in flight. A failure ends those after it, but not those before. */
static int
wait_down_to(struct producer *producer, unsigned int most, struct fault *fault)
{
	struct wharf_queue_completion completions[PRODUCER_BURST];

	while (producer->in_flight > (producer->failure.error == 0 ? most : 0)) {
		const int count = session_wait(producer->session, completions, PRODUCER_BURST,
					       &(struct pollfd){.fd = -1},
					       progress_period_us(&producer->progress), fault);

		tally(producer, completions, count);
		if (count < 0 || stop_signalled())
			return give_up(producer, fault);
		show_progress(producer);
	}
	return producer->failure.error == 0 ? 0 : give_up(producer, fault);
}

static int
post_burst(struct producer *producer, struct fault *fault)
{
	if (wait_down_to(producer, SESSION_DEPTH - producer->burst_count, fault) != 0)
		return -1;
	for (unsigned int posted = 0; posted < producer->burst_count;) {
		const int count =
			wharf_queue_client_post(producer->session->client, producer->burst + posted,
						producer->burst_count - posted);

		if (count < 0) {
			session_fail_call(producer->session, count, fault);
			return give_up(producer, fault);
		}
		posted += count;
		producer->in_flight += count;
	}
	producer->burst_count = 0;
	return 0;
}

int
producer_add(struct producer *producer, void *bytes, size_t length, struct fault *fault)
{
	producer->burst[producer->burst_count++] = (struct wharf_queue_request){
		.op = WHARF_QUEUE_OP_ENQUEUE,
		.flags = WHARF_QUEUE_CHAINED,
		.queue = producer->session->queue,
		.context = producer,
		.buffer = bytes,
		.length = length,
		.entry_context = producer->context,
		.entry_context_length = producer->context_length,
		.timeout_us = producer->timeout_us,
	};
	producer->added_bytes += length;
	return producer->burst_count == PRODUCER_BURST ? post_burst(producer, fault) : 0;
}

int
producer_flush(struct producer *producer, struct fault *fault)
{
	return post_burst(producer, fault) != 0 ? -1 : wait_down_to(producer, 0, fault);
}
