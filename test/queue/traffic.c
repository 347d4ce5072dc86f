/* What a call costs on the wire. These count messages and packets, and time nothing. */
#include "blocked.h"
#include "tap.h"
#include "task.h"

QUEUE_SUITE(traffic);

Test(traffic, blocking_call_for_a_small_entry_is_one_round_trip)
{
	uint8_t *bytes = noise(WHARF_QUEUE_SMALL_MAX), *room = blank(LARGE_BYTES);
	struct wharf_queue *queue;

	OPEN();
	queue = QUEUE();
	for (size_t size = 1; size <= WHARF_QUEUE_SMALL_MAX; size *= 2) {
		const unsigned int asked = tap.messages[CLIENT_END];
		const unsigned int answered = tap.messages[SERVER_END];
		size_t length;

		OK(wharf_queue_enqueue(queue, bytes, size, WHARF_FOREVER));
		EQUAL(tap.messages[CLIENT_END] - asked, 1);
		EQUAL(tap.messages[SERVER_END] - answered, 1);
		OK(wharf_queue_dequeue(queue, room, LARGE_BYTES, &length, NULL, WHARF_FOREVER));
		/* The commit has no answer. */
		EVENTUALLY(owner_info().claims == 0);
		EQUAL(tap.messages[CLIENT_END] - asked, 3);
		EQUAL(tap.messages[SERVER_END] - answered, 2);
	}
	EQUAL(tap.transfers[CLIENT_END] + tap.transfers[SERVER_END], 0);
	EQUAL(side_stats(client).messages_pulled + side_stats(server).messages_pulled, 0);
}

/* Less those that only a pause of this process has caused. */
static uint64_t
packets_from(const struct side *side)
{
	const struct wharf_loop_stats stats = side_stats(side);

	return stats.packets_sent - stats.probes - stats.retransmits;
}

/* The owner hears no more than the client has sent by now. */
static void
await_at_owner(const char *name, uint64_t enqueued, uint64_t dequeued)
{
	EVENTUALLY((owner_step(), info_at_owner(name).enqueued == enqueued &&
					  info_at_owner(name).dequeued == dequeued));
}

Test(traffic, bursts_share_a_packet_and_commits_share_the_next_requests)
{
	struct wharf_queue_completion completions[8];
	struct wharf_queue_request requests[8];
	uint64_t number = 1, claims[8], before;
	struct wharf_queue *queue;
	size_t length;

	stage_use_clean_link();
	OPEN(BY_HAND);
	tap_stop_clock(client->loop);
	queue = QUEUE();
	for (int i = 0; i < 8; i++)
		requests[i] = REQUEST(queue, ENQUEUE, .buffer = &number, .length = 8);
	owner_pause();
	STEP_UNTIL(owner_info().unfinished == 0);
	before = packets_from(client);
	EQUAL(wharf_queue_client_post(caller, requests, 8), 8);
	OK(wharf_loop_flush(client->loop));
	EQUAL(packets_from(client) - before, 1);
	await_at_owner(handle_of(queue)->name, 8, 0);
	owner_resume();
	for (int count = 0; count < 8;)
		count += OK(wharf_queue_client_wait(caller, completions, 8, PATIENCE_US));

	for (int i = 0; i < 7; i++)
		claims[i] = CLAIMS(queue, 1);
	side_freeze(client);
	OK(wharf_queue_dequeue(queue, &number, 8, &length, NULL, 0));
	owner_pause();
	before = packets_from(client);
	for (int i = 0; i < 7; i++)
		OK(wharf_queue_commit(queue, &claims[i], 1));
	EQUAL(packets_from(client) - before, 0);
	EQUAL(info_at_owner(handle_of(queue)->name).dequeued, 0);
	POST_PUT(queue, 2);
	OK(wharf_loop_flush(client->loop));
	EQUAL(packets_from(client) - before, 1);
	await_at_owner(handle_of(queue)->name, 9, 8);
	owner_resume();
}

Test(traffic, those_who_wait_send_nothing)
{
	struct wharf_queue *full, *empty;
	struct blocked *producer, *consumer;
	unsigned int messages;
	uint64_t packets, since;

	stage_use_clean_link();
	OPEN();
	full = QUEUE(.depth = 1);
	empty = QUEUE();
	PUT(full, 1);
	OK(wharf_queue_subscribe(full, WHARF_QUEUE_OP_NOT_FULL, WHARF_QUEUE_SUBSCRIPTION_PULL));
	producer = blocked_put(full, 2);
	consumer = blocked_get(empty);
	EVENTUALLY(owner_info().requests == 2 && owner_info().unfinished == 2);

	since = now_us();
	messages = tap.messages[CLIENT_END] + tap.messages[SERVER_END];
	packets = packets_from(client) + packets_from(server);
	sides_run_for(5 * A_WHILE_US);
	EQUAL(tap.messages[CLIENT_END] + tap.messages[SERVER_END], messages);
	/* The last acknowledgements, and each side's keep-alive, once a second, with its own. */
	packets = packets_from(client) + packets_from(server) - packets;
	cr_assert_leq(packets, 4 * (1 + (now_us() - since) / SECOND_US));

	GETS(full, 1);
	RETURNS(producer, 0);
	PUT(empty, 3);
	RETURNS(consumer, 0);
}
