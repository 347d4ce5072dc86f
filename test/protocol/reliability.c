/* How many packets things take, and what loss, delay and silence do. */
#include "puppet.h"

#include "core/loop.h"

/* With a round trip measured and credit granted both ways, and nothing left in flight. */
static void
set_up_warm(void)
{
	lab_open();
	for (unsigned int i = 0; i < 10; i++) {
		lab_deliver(&lab.near, &lab.far);
		lab_deliver(&lab.far, &lab.near);
	}
	lab_run(MILLISECOND);
	lab_forget();
}

TestSuite(reliability, .init = set_up_warm, .fini = lab_close);

static unsigned int
frames_logged(uint8_t type)
{
	unsigned int count = 0;

	for (unsigned int i = 0; i < lab.logged; i++) {
		const void *frame = NULL;

		while ((frame = frame_in(lab_entry(i), type, frame)) != NULL)
			count++;
	}
	return count;
}

Test(first_packet, may_lose_its_acknowledgement, .init = lab_open, .fini = lab_close)
{
	uint64_t start = lab_now();

	lab_lose(&lab.far, PACKET_FRAMES, 0);
	AWAIT(node_send(&lab.near, 8), OK);
	/* The outcome was lost with it, and the target has measured no round trip yet. */
	cr_assert_lt(lab_now() - start, 2 * MILLISECOND);
	lab_run(2 * PEER_TIMEOUT);
	cr_assert_eq(node_stats(&lab.far).held_messages, 1);
	cr_assert_eq(frames_logged(FRAME_REQUEST), 1);
	cr_assert_eq(node_stats(&lab.far).channels_failed, 0);
}

Test(first_packet, may_be_lost, .init = lab_open, .fini = lab_close)
{
	uint64_t start = lab_now();

	lab_lose(&lab.near, PACKET_FRAMES, 0);
	lab_deliver(&lab.near, &lab.far);
	cr_assert_lt(lab_now() - start, 10 * ROUND_TRIP);
	cr_assert_eq(frames_logged(FRAME_REQUEST), 2);
}

static void
play_ping_pong_of(size_t size, unsigned int rounds)
{
	for (unsigned int i = 0; i < 2 * rounds; i++) {
		const ticket *receive =
			node_receive(i % 2 ? &lab.near : &lab.far, blank(size), size);

		node_send(i % 2 ? &lab.far : &lab.near, size);
		AWAIT(receive, OK);
	}
}

static void
play_ping_pong(unsigned int rounds)
{
	play_ping_pong_of(8, rounds);
}

/* Long enough to take packet numbers, request numbers and credit across their wrap. */
Test(reliability, ping_pong_is_one_packet_each_way)
{
	uint64_t start;

	play_ping_pong(3);
	lab_forget();
	start = lab_now();
	play_ping_pong(200);
	cr_assert_eq(lab_count(&lab.near, ANY_PACKET), 200);
	cr_assert_eq(lab_count(&lab.far, ANY_PACKET), 200);
	cr_assert_eq(lab_now() - start, 200 * ROUND_TRIP);
	cr_assert_eq(frames_logged(FRAME_DONE), 400);
}

Test(reliability, reply_that_fills_its_packet_goes_before_what_is_owed)
{
	size_t size = wf_message_room(lab.near.loop->queue->max_datagram, false);

	play_ping_pong_of(size, 3);
	lab_forget();
	play_ping_pong_of(size, 10);
	cr_assert_eq(lab.logged, 40);
	for (unsigned int i = 0; i < lab.logged; i++)
		cr_assert_not_null(
			frame_in(lab_entry(i), i % 2 ? FRAME_OUTCOME : FRAME_REQUEST, NULL));
}

static uint16_t (*transmit_at_once)(struct queue *, struct rte_mbuf **, uint16_t);

/* As a system call may, it takes longer than an acknowledgement waits for a reply. */
static uint16_t
transmit_slowly(struct queue *queue, struct rte_mbuf **packets, uint16_t count)
{
	uint16_t sent = transmit_at_once(queue, packets, count);

	wf_sim_advance(lab.network, lab_now() + CHANNEL_ACK_DELAY + MICROSECOND);
	return sent;
}

Test(reliability, ping_pong_is_one_packet_each_way_when_sending_is_slow)
{
	static struct queue_ops slow;

	slow = *lab.far.loop->queue->ops;
	transmit_at_once = slow.transmit;
	slow.transmit = transmit_slowly;
	lab.far.loop->queue->ops = &slow;
	play_ping_pong(3);
	lab_forget();
	play_ping_pong(20);
	cr_assert_eq(lab_count(&lab.near, ANY_PACKET), 20);
	cr_assert_eq(lab_count(&lab.far, ANY_PACKET), 20);
}

Test(reliability, message_with_no_reply_draws_one_packet)
{
	for (unsigned int i = 1; i <= 3; i++) {
		lab_deliver(&lab.near, &lab.far);
		lab_run(MILLISECOND);
		cr_assert_eq(lab_count(&lab.far, ANY_PACKET), i);
	}
}

Test(reliability, idle_channel_is_silent)
{
	lab_run(10 * PEER_TIMEOUT);
	cr_assert_eq(lab.logged, 0);
	cr_assert_eq(node_stats(&lab.near).channels, 1);
}

Test(reliability, first_post_leaves_at_once_and_the_rest_share_packets)
{
	const ticket *last = node_send(&lab.near, 8);

	cr_assert_eq(frames_logged(FRAME_REQUEST), 1);
	for (unsigned int i = 0; i < 200; i++)
		last = node_send(&lab.near, 8);
	OK(wharf_loop_flush(lab.near.loop));
	cr_assert_eq(frames_logged(FRAME_REQUEST), 201);
	/* 72 frames of 20 bytes fit in each. */
	cr_assert_eq(lab.logged, 1 + 3);
	AWAIT(last, OK);
}

/* Loses one of a write's three packets. Returns how long the write took. */
static uint64_t
write_losing(unsigned int packet)
{
	uint64_t start = lab_now();

	lab_lose(&lab.near, PACKET_FRAMES, packet);
	AWAIT(node_write(&lab.near, REGION_BYTES, lab.far.region), OK);
	SAME(lab.far.memory, lab.story, REGION_BYTES);
	cr_assert_eq(node_stats(&lab.near).retransmits, 1);
	return lab_now() - start;
}

Test(reliability, lost_head_is_mended_with_no_probe)
{
	cr_assert_leq(write_losing(0), 3 * ROUND_TRIP);
	cr_assert_eq(frames_logged(FRAME_PING), 0);
}

Test(reliability, lost_tail_is_mended_in_a_few_round_trips)
{
	cr_assert_leq(write_losing(2), 6 * ROUND_TRIP);
	cr_assert_eq(frames_logged(FRAME_PING), 1);
}

Test(reliability, slow_peer_draws_probes_and_no_retransmission)
{
	const ticket *write = node_write(&lab.near, REGION_BYTES, lab.far.region);

	lab.far.stopped = true;
	lab_run(20 * MILLISECOND);
	lab.far.stopped = false;
	AWAIT(write, OK);
	/* The interval doubles from about 100 microseconds. */
	cr_assert(frames_logged(FRAME_PING) >= 6 && frames_logged(FRAME_PING) <= 8, "%u probes",
		  frames_logged(FRAME_PING));
	cr_assert_eq(frames_logged(FRAME_REQUEST) + frames_logged(FRAME_MORE), 3);
	cr_assert_eq(node_stats(&lab.near).retransmits, 0);
}

Test(reliability, mild_reordering_draws_no_retransmission)
{
	wf_sim_faults(lab.network)->reorder = 0.3;
	/* A packet and its acknowledgement can both be late: by a fifth of a round trip in all. */
	wf_sim_faults(lab.network)->reorder_ns = ROUND_TRIP / 10;
	for (unsigned int i = 0; i < 1000; i++)
		AWAIT(node_write(&lab.near, REGION_BYTES, lab.far.region), OK);
	cr_assert_gt(node_stats(&lab.far).frames_parked, 0);
	cr_assert_eq(node_stats(&lab.near).retransmits, 0);
}

static void
set_up_rough(void)
{
	lab_open();
	*wf_sim_faults(lab.network) = (struct sim_faults){.delay_ns = ONE_WAY,
							  .loss = 0.1,
							  .duplicate = 0.1,
							  .reorder = 0.5,
							  .reorder_ns = 2 * ROUND_TRIP};
}

TestSuite(rough_path, .init = set_up_rough, .fini = lab_close);

/* Each channel's packets, requests and credit wrap after 64. */
Test(rough_path, messages_cross_the_wrap_in_order_and_once)
{
	enum {
		COUNT = 128,
		SIZE = 1000
	};

	for (uint32_t priority = 0; priority <= WIRE_CLASS_MAX; priority++) {
		struct wharf_endpoint *sender = OPEN(.priority = priority);
		uint8_t *buffers = blank(COUNT * SIZE);
		const ticket *receives[COUNT];

		for (size_t i = 0; i < COUNT; i++) {
			receives[i] = node_receive(&lab.far, buffers + i * SIZE, SIZE);
			POST(sender, .op = WHARF_OP_SEND, .peer = lab.near.peer,
			     .buffer = (void *)(lab.story + i), .length = SIZE);
		}
		for (size_t i = 0; i < COUNT; i++) {
			AWAIT(receives[i], OK);
			SAME(buffers + i * SIZE, lab.story + i, SIZE);
		}
		lab_run(PEER_TIMEOUT);
	}
	cr_assert_gt(node_stats(&lab.far).frames_parked, COUNT);
	cr_assert_eq(node_stats(&lab.far).held_messages, 0);
}

Test(rough_path, fenced_nop_ends_after_every_fetched_value_has_landed)
{
	static const uint8_t one = 1;
	enum {
		BATCH = 25
	};

	lab.far.memory[0] = 0;
	for (unsigned int count = 0; count < 100 * BATCH; count += BATCH) {
		uint8_t *old = blank(BATCH);

		for (size_t i = 0; i < BATCH; i++)
			POST(lab.near.endpoint, .op = WHARF_OP_ATOMIC, .peer = lab.near.peer,
			     .buffer = old + i, .length = 1, .remote = lab.far.region,
			     .atomic = {&one, NULL, WHARF_ATOMIC_ADD, WHARF_TYPE_UINT8});
		AWAIT(POST(lab.near.endpoint, .op = WHARF_OP_NOP, .flags = WHARF_FENCE,
			   .peer = lab.near.peer),
		      OK);
		for (unsigned int i = 0; i < BATCH; i++)
			CHECK(old[i] == (uint8_t)(count + i), "value %u has not landed", count + i);
	}
	cr_assert_gt(node_stats(&lab.far).retransmits, 0);
}

static bool
delay_heads(struct sim_datagram *datagram, void *context __rte_unused)
{
	if (frame_in(datagram, FRAME_REQUEST, NULL) != NULL)
		datagram->delay_ns = ROUND_TRIP;
	return true;
}

Test(reliability, allowance_grows_to_fit_worse_reordering)
{
	uint64_t mistakes = 0;

	lab.meddler = delay_heads;
	for (unsigned int i = 0; i < 40; i++) {
		if (i == 20)
			mistakes = node_stats(&lab.near).retransmits;
		AWAIT(node_write(&lab.near, REGION_BYTES, lab.far.region), OK);
		lab_run(MILLISECOND);
	}
	cr_assert_gt(mistakes, 0);
	cr_assert_eq(node_stats(&lab.near).retransmits, mistakes);
}

TestSuite(silence, .init = puppet_set_up_connected, .fini = lab_close);

Test(silence, ends_the_channel_at_the_timeout)
{
	uint64_t start = lab_now();

	AWAIT(node_send(&lab.near, 8), TIMEOUT);
	cr_assert_eq(lab_now() - start, PEER_TIMEOUT);
	cr_assert_geq(frames_logged(FRAME_PING), 32);
	cr_assert_eq(frames_logged(FRAME_REQUEST), 1);
}

Test(silence, does_not_count_while_this_side_is_stopped)
{
	const ticket *send = node_send(&lab.near, 8);

	lab_run(PEER_TIMEOUT / 2);
	lab.near.stopped = true;
	lab_run(10 * PEER_TIMEOUT);
	lab.near.stopped = false;
	lab_run(PEER_TIMEOUT * 4 / 10);
	cr_assert(is_pending(send));
	lab_run(PEER_TIMEOUT * 2 / 10);
	cr_assert_eq(send->status, WHARF_STATUS_TIMEOUT);
}

Test(silence, is_broken_by_keep_alives_while_an_outcome_is_awaited)
{
	const ticket *send = node_send(&lab.near, 8);

	SAY(ACK(FIRST, 1));
	for (unsigned int i = 1; i <= 12; i++) {
		lab_run(PEER_TIMEOUT / 4);
		cr_assert_eq(frames_logged(FRAME_PING), i);
		SAY(ACK(FIRST + i, i + 1));
	}
	cr_assert(is_pending(send), "an acknowledgement is not an outcome");
	SAY(FLOW, OUTCOME(RESULT_OK, FIRST, 1));
	AWAIT(send, OK);
}

static uint8_t refused_type;

static bool
refuse_type(struct sim_datagram *datagram, void *context __rte_unused)
{
	return frame_in(datagram, refused_type, NULL) == NULL;
}

/* A receiver may have no room for it until the earlier request is done. */
Test(reliability, release_that_is_refused_does_not_hold_an_earlier_request_back)
{
	ticket *earlier, *given_up;

	lab.meddler = refuse_type;
	refused_type = FRAME_FLOW;
	earlier = node_write(&lab.near, 100, lab.far.region);
	given_up = node_write(&lab.near, 100, lab.far.region);
	lab_run(MICROSECOND);
	OK(wharf_cancel(lab.near.endpoint, given_up));
	lab_run(MICROSECOND);
	refused_type = FRAME_RELEASE;
	lab_run(100 * ROUND_TRIP);
	cr_assert(!is_pending(earlier) && earlier->status == WHARF_STATUS_OK);
}

Test(reliability, bytes_are_counted_as_they_leave_and_come)
{
	uint64_t bytes = node_stats(&lab.near).bytes_sent + node_stats(&lab.far).bytes_sent;
	struct wharf_loop_stats near;
	struct wharf_loop_stats far;

	lab_forget();
	AWAIT(node_write(&lab.near, REGION_BYTES, lab.far.region), OK);
	lab_run(10 * MILLISECOND);
	for (unsigned int i = 0; i < lab.logged; i++)
		bytes += lab_entry(i)->length;
	near = node_stats(&lab.near);
	far = node_stats(&lab.far);
	cr_assert_eq(near.bytes_sent + far.bytes_sent, bytes);
	cr_assert_eq(far.bytes_received, near.bytes_sent);
	cr_assert_eq(near.bytes_received, far.bytes_sent);
}

/* Whether the message has to be pulled. */
static bool
is_pulled(size_t length, bool expected)
{
	const uint64_t before = node_stats(&lab.far).messages_pulled;
	uint8_t *buffer = blank(length);
	uint8_t *message = noise(length);
	const ticket *receive = expected ? node_receive(&lab.far, buffer, length) : NULL;
	const ticket *send = POST(lab.near.endpoint, .op = WHARF_OP_SEND, .peer = lab.near.peer,
				  .buffer = message, .length = length);

	lab_run(10 * MILLISECOND);
	cr_assert_eq(is_pending(send), !expected);
	cr_assert_eq(node_stats(&lab.far).held_bytes, 0);
	AWAIT(expected ? receive : node_receive(&lab.far, buffer, length), OK);
	AWAIT(send, OK);
	SAME(buffer, message, length);
	return node_stats(&lab.far).messages_pulled > before;
}

Test(reliability, long_message_waits_for_no_pull_while_receives_are_posted_in_time)
{
	const size_t most = 8 * (size_t)EAGER_BYTES;

	cr_assert(is_pulled(most, true));
	cr_assert_not(is_pulled(EAGER_BYTES + 1, true));
	cr_assert_not(is_pulled(most, true));
	cr_assert(is_pulled(most + 1, true));

	/* Behind one that is being pulled, another waits its turn. */
	for (size_t length = most + 1; length >= most; length--) {
		node_receive(&lab.far, blank(length), length);
		POST(lab.near.endpoint, .op = WHARF_OP_SEND, .peer = lab.near.peer,
		     .buffer = blank(length), .length = length);
	}
	lab_run(10 * MILLISECOND);
	cr_assert_eq(node_stats(&lab.far).messages_pulled, 4);

	/* One that is not expected after all still stays with its sender, and so does the next. */
	lab_forget();
	cr_assert(is_pulled(most, false));
	cr_assert_gt(frames_logged(FRAME_MORE), 0);
	lab_forget();
	cr_assert(is_pulled(most, false));
	cr_assert_eq(frames_logged(FRAME_MORE), 0);
}
