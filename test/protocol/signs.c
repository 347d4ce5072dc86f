/* What packets carry for congestion control. How a sender reacts is not the protocol's affair. */
#include "puppet.h"
#include "transport/channel.h"

/* In an ACK frame. */
#define DELAY_AT  8
#define WAITED_AT 12
#define MARKED_AT 14

TestSuite(signs, .init = puppet_set_up_connected, .fini = lab_close);

/* Sixteen bits of the newest packet's ACK. */
static unsigned int
ack_field(size_t offset)
{
	const uint8_t *ack = frame_in(lab_last(&lab.near, PACKET_FRAMES), FRAME_ACK, NULL);

	CHECK(ack != NULL, "there is no ACK");
	return ack[offset] | ack[offset + 1] << 8;
}

/* Puts a packet in the loop's queue, and lets no time pass. */
static void
enqueue(const struct frame *frames)
{
	struct sim_datagram packet;

	puppet_draft(&packet, frames);
	packet.length = wf_packet_seal(packet.bytes, packet.length);
	wf_sim_inject(lab.network, &packet);
}

Test(signs, marks_are_a_total_that_wraps)
{
	const unsigned int many = 65536 + 2;

	SAY(PING);
	cr_assert_eq(ack_field(MARKED_AT), 0);
	puppet.marked = true;
	for (unsigned int i = 1; i <= many; i++) {
		lab_forget();
		SAY(PING);
		CHECK(ack_field(MARKED_AT) == i % 65536, "mark %u was miscounted", i);
	}
	puppet.marked = false;
	SAY(PING);
	cr_assert_eq(ack_field(MARKED_AT), 2);
	cr_assert_eq(node_stats(&lab.near).congestion_marks, many);

	puppet.id++;
	puppet_connect();
	SAY(PING);
	cr_assert_eq(ack_field(MARKED_AT), 0);
}

/* The middle of a transfer has a path of its own. */
Test(signs, each_mark_in_a_burst_is_counted)
{
	static const char marks[] = "..xxxx..x.xxx...xx";
	const unsigned int count = sizeof(marks) - 1;

	SAY(FLOW, ACCESS(WIRE_OP_WRITE, FIRST, 0, 100 * (count + 1), 100));
	for (unsigned int i = 0; i < count; i++) {
		puppet.flags = i + 1 < count ? PACKET_MORE : PACKET_PUSH;
		puppet.marked = marks[i] == 'x';
		enqueue(FRAMES(FLOW, MORE(FIRST, 100 * (i + 1), 100)));
	}
	lab_run(ROUND_TRIP);
	ANSWERED(FIRST, RESULT_OK);
	cr_assert_eq(ack_field(MARKED_AT), 10);
}

Test(signs, mark_on_a_packet_for_other_ids_is_not_counted)
{
	puppet.marked = true;
	puppet.id++;
	SAY(PING);
	puppet.id--;
	puppet.marked = false;
	SAY(PING);
	cr_assert_eq(ack_field(MARKED_AT), 0);
}

Test(signs, packets_of_frames_can_be_marked)
{
	SAY(PING);
	cr_assert(lab_entry(0)->markable);
}

Test(signs, wait_in_the_host_is_told_apart_from_the_delay)
{
	static const uint64_t waits_us[][2] = {
		{0, 0}, {300, 300}, {65535, 65535}, {70000, 65535}, {0, 0}};

	for (size_t i = 0; i < RTE_DIM(waits_us); i++) {
		lab_forget();
		enqueue(FRAMES(FLOW));
		wf_sim_advance(lab.network, lab_now() + waits_us[i][0] * MICROSECOND);
		lab_run(ROUND_TRIP);
		cr_assert_eq(ack_field(WAITED_AT), waits_us[i][1]);
		cr_assert_eq(ack_field(DELAY_AT), CHANNEL_ACK_DELAY);
	}
}

Test(signs, prompt_is_acknowledged_at_once)
{
	enqueue(FRAMES(FLOW));
	lab_run(CHANNEL_ACK_DELAY - 1);
	cr_assert_eq(lab.logged, 0);
	lab_run(1);
	cr_assert_eq(lab.logged, 1);

	puppet.flags = 0x02;
	enqueue(FRAMES(FLOW));
	lab_run(0);
	cr_assert_eq(lab.logged, 2);
	cr_assert_eq(ack_field(DELAY_AT), 0);

	/* A copy gets nothing, nor does a bare acknowledgement: two could trade those for ever. */
	puppet.next_packet--;
	SAY(FLOW);
	SAY(ACK(FIRST, 1));
	lab_run(MILLISECOND);
	cr_assert_eq(lab.logged, 2);
}

Test(signs, prompt_lapses_at_a_push_whose_reply_is_expected)
{
	puppet.flags = PACKET_PUSH;
	enqueue(FRAMES(FLOW));
	lab_run(0);
	node_send(&lab.near, 8);
	lab_run(0);
	lab_forget();

	puppet.flags = PACKET_PROMPT;
	enqueue(FRAMES(FLOW));
	puppet.flags = PACKET_PUSH;
	enqueue(FRAMES(FLOW));
	lab_run(CHANNEL_ACK_DELAY - 1);
	cr_assert_eq(lab.logged, 0);
	lab_run(1);
	cr_assert_eq(lab.logged, 1);
}

Test(signs, promise_of_more_delays_an_acknowledgement_but_not_for_ever)
{
	puppet.flags = 0x04;
	SAY(FLOW);
	SAY(FLOW);
	lab_run(MILLISECOND - 2 * CHANNEL_ACK_DELAY - 1);
	cr_assert_eq(lab.logged, 0);
	lab_run(1);
	cr_assert_eq(lab.logged, 1);

	SAY(FLOW);
	puppet.flags = 0;
	SAY(FLOW);
	cr_assert_eq(lab.logged, 2);

	/* A gap is told of at once. */
	puppet.flags = 0x04;
	puppet.next_packet++;
	SAY(FLOW);
	cr_assert_eq(lab.logged, 3);
}

Test(signs, any_values_leave_a_channel_working)
{
	static const uint16_t values[] = {0, 1, INT16_MAX, INT16_MAX + 1, UINT16_MAX};

	for (unsigned int code = 0; code <= UINT8_MAX; code++) {
		const ticket *write;
		uint32_t newest;

		lab_forget();
		write = node_write(&lab.near, 8, lab.near.region);
		for (int i = 0; i < 1000 && !puppet_heard(FRAMES(WRITE(FIRST + code, 0, 8))); i++)
			lab_run(PEER_TIMEOUT / 2000);
		HEARD(WRITE(FIRST + code, 0, 8));
		newest = le32(header_of(lab_last(&lab.near, PACKET_FRAMES))->number);
		SAY(ACK_WITH(code, newest, newest - (uint32_t)FIRST + 1, values[code % 5],
			     values[code / 5 % 5]),
		    FLOW, OUTCOME(RESULT_OK, FIRST + code, 1));
		AWAIT(write, OK);
	}
	cr_assert_eq(node_stats(&lab.near).dropped_malformed, 0);
}

static unsigned int flagged[5];

static bool
count_flags(struct sim_datagram *datagram, void *context __rte_unused)
{
	const uint8_t flags = header_of(datagram)->flags;

	CHECK(flags <= 0x04 && flags != 0x03, "a packet has the flags %#x", flags);
	CHECK(flags == 0 || frame_in(datagram, FRAME_FLOW, NULL) != NULL,
	      "a packet that is never acknowledged has flags");
	flagged[flags]++;
	return true;
}

Test(prompt, push_and_more_are_each_sent_alone, .init = lab_open, .fini = lab_close)
{
	const ticket *last = NULL;

	lab.meddler = count_flags;
	wf_sim_faults(lab.network)->mark = 1;
	for (int i = 0; i < 100; i++)
		last = node_write(&lab.near, REGION_BYTES, lab.far.region);
	AWAIT(last, OK);
	cr_assert(flagged[PACKET_PROMPT] > 0 && flagged[PACKET_PUSH] > 0 &&
		  flagged[PACKET_MORE] > 0);
}
