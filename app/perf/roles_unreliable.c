/*
 * Unreliable messages, any of which may be lost or passed. So each has its number in its first
 * word, and what --verify asks is that those which come are whole, and come once.
 */
#include <endian.h>

#include "exchange.h"

static void
post_receive(struct trial *trial, uint8_t *slot)
{
	struct wharf_request request = trial->incoming[0];

	request.buffer = request.context = slot;
	trial_post_all(trial, &request, 1);
}

/* Without --verify there is one slot, and in a ping-pong that is enough. */
static void
post_receives(struct trial *trial)
{
	for (uint64_t i = 0; i < 2 * trial->plan.window; i++)
		post_receive(trial, buffers_slot(&trial->targets, i));
}

static void
check(struct trial *trial, const struct wharf_completion *completion, uint64_t number)
{
	uint64_t slot =
		((uint8_t *)completion->context - trial->targets.base) / trial->targets.stride;
	uint64_t *seen = &trial->seen[number % RTE_DIM(trial->seen)];

	trial->errors +=
		*seen > number || completion->length != trial->plan.size ||
		completion->peer != trial->peer ||
		!buffers_match(&trial->targets, slot, pattern_of(trial->plan.seed, number));
	*seen = number + 1;
	buffers_fill(&trial->targets, slot, PATTERN_BLANK);
}

/* Returns how many messages came. `arrived` is one more than the highest number so far. */
static unsigned int
take_messages(struct trial *trial)
{
	unsigned int count = trial_poll(trial);
	unsigned int messages = 0;

	for (unsigned int i = 0; i < count; i++) {
		const struct wharf_completion *completion = &trial->completions[i];
		uint64_t number;

		if (completion->op != WHARF_OP_RECEIVE) {
			trial->parts_ended++;
			continue;
		}
		number = le64toh(*(uint64_t *)completion->context) - trial->plan.seed;
		if (trial->plan.verify)
			check(trial, completion, number);
		trial->arrived = RTE_MAX(trial->arrived, number + 1);
		post_receive(trial, completion->context);
		messages++;
	}
	return messages;
}

/* Does nothing while the last one still has the buffer. */
static void
send_numbered(struct trial *trial, uint64_t number)
{
	struct wharf_request request;

	if (trial->parts_ended < trial->parts_sent)
		return;
	request = exchange_payload(trial, number);
	*(uint64_t *)request.buffer = htole64(pattern_of(trial->plan.seed, number).head);
	trial_post_all(trial, &request, 1);
	trial->parts_sent++;
	trial->posted = number + 1;
}

/* A lost ping counts towards --count, or a link that loses enough would never finish. */
static bool
ping(struct trial *trial)
{
	bool busy = take_messages(trial) != 0;
	bool waiting = trial->completed < trial->posted;
	bool answered = waiting && trial->arrived >= trial->posted;

	if (answered) {
		trial->completed = trial->posted;
	} else if (waiting && patience_is_over(&trial->patience)) {
		trial->completed = trial->posted;
		trial->lap_start = rte_rdtsc();
	}
	if (trial->completed == trial->posted && trial->posted < trial->limit) {
		send_numbered(trial, trial->posted);
		trial->patience.quiet_turns = 0;
	}
	if (answered)
		trial_lap(trial);
	return busy;
}

static bool
sink(struct trial *trial)
{
	unsigned int messages = take_messages(trial);

	trial->completed += messages;
	return messages != 0;
}

/* Answers only the latest ping, since its sender has given the others up. */
static bool
echo(struct trial *trial)
{
	bool busy = sink(trial);

	if (trial->posted < trial->arrived)
		send_numbered(trial, trial->arrived - 1);
	return busy;
}

#define RECEIVES .prepare = post_receives, .targets = TARGETS_PAYLOADS

const struct role role_unreliable_ping = {.step = ping, RECEIVES, .has_sources = true};
const struct role role_unreliable_echo = {.step = echo, RECEIVES, .has_sources = true};
const struct role role_checked_unreliable_sink = {.step = sink, RECEIVES};
