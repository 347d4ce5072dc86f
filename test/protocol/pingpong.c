/*
 * A ping-pong's packet is ACK, FLOW, DONE and a whole message, and the library has a short path
 * for it. Padding means nothing, and keeps a packet off that path. So each variant of the packet
 * is played twice, with padding and without, and all that the loop does must be the same.
 *
 * The suite `light` does that with tags, immediates and inline sends. There the padded run also
 * gives each request a word, which keeps it off every short cut.
 */
#include "base/random.h"
#include "core/flow/flow.h"
#include "puppet.h"
#include "transport/packet.h"

#define SIZE	    16
#define FRAME_COUNT 4
#define WARM_UP	    3
#define TAG	    0x1234

/* What else the loop has in hand when the variant comes. */
enum setting {
	STEADY,
	NO_RECEIVE,
	TWO_IN_FLIGHT,
	READ_IN_FLIGHT,
	FRAME_PARKED,
	MESSAGE_BEGUN,
	PACKET_MISSED,
	PACKET_SEEN,
	SETTING_END,
};

struct variant {
	enum setting setting;
	struct frame frames[FRAMES_MAX + 1];
};

struct record {
	struct wharf_loop_stats stats;
	struct {
		uint64_t length;
		uint64_t verdict; /* Op, status and effect. */
		uint64_t envelope[3];
	} ends[3];
	uint8_t buffer[2 * SIZE];
	uint64_t sent_digest;
};

static bool light;

static void
be_light(void)
{
	light = true;
}

TestSuite(light, .init = be_light);

static struct variant
usual(unsigned int round)
{
	struct variant variant = {.frames = {ACK(FIRST + round, round + 1), FLOW,
					     DONE(FIRST + round, 1), MESSAGE(FIRST + round, SIZE)}};

	if (light)
		variant.frames[3] = (struct frame)REQUEST(WIRE_OP_SEND, FIRST + round,
							  REQUEST_TAG | REQUEST_IMMEDIATE, SIZE,
							  U64(TAG), U64(round));
	return variant;
}

static ticket *
post_receive(void *buffer, bool padded)
{
	if (!light)
		return node_receive(&lab.near, buffer, SIZE);
	return POST(lab.near.endpoint, .op = WHARF_OP_RECEIVE, .flags = WHARF_TAGGED,
		    .peer = lab.near.peer, .buffer = buffer, .length = SIZE,
		    .match = {.tag = TAG, .ignore = 3}, .word = padded ? zeroed(8) : NULL);
}

static ticket *
post_send(bool padded)
{
	uint8_t bytes[SIZE];
	ticket *send;

	if (!light)
		return node_send(&lab.near, SIZE);
	bytes_fill(bytes, SIZE, 0);
	send = POST(lab.near.endpoint, .op = WHARF_OP_SEND,
		    .flags = WHARF_TAGGED | WHARF_IMMEDIATE | WHARF_INLINE, .peer = lab.near.peer,
		    .buffer = bytes, .length = SIZE, .value = 7, .match.tag = TAG,
		    .word = padded ? zeroed(8) : NULL);
	/* One that is sent again must come from the copy. */
	explicit_bzero(bytes, SIZE);
	return send;
}

static void
draft_padded(struct sim_datagram *packet, const struct frame *frames, bool padded)
{
	struct frame all[FRAMES_MAX + 2] = {BARE(FRAME_PADDING, 0)};

	memcpy(all + 1, frames, sizeof(all) - sizeof(all[0]));
	puppet_draft(packet, all + !padded);
}

static void
say_padded(const struct frame *frames, bool padded)
{
	struct sim_datagram packet;

	draft_padded(&packet, frames, padded);
	puppet_send(&packet);
}

/* The loop has no time to answer by itself. */
static void
say_for_one_turn(const struct frame *frames, bool padded)
{
	struct sim_datagram packet;

	draft_padded(&packet, frames, padded);
	packet.length = wf_packet_seal(packet.bytes, packet.length);
	wf_sim_inject(lab.network, &packet);
	OK(wharf_loop_poll(lab.near.loop));
}

static void
warm_up(bool padded)
{
	puppet_set_up_connected();
	puppet.flags = PACKET_PUSH;
	for (unsigned int round = 0; round < WARM_UP; round++) {
		const ticket *receive = post_receive(blank(SIZE), padded);
		const ticket *send = post_send(padded);
		const struct wire_header *ping = header_of(lab_last(&lab.near, ANY_PACKET));
		struct variant pong = usual(round);

		pong.frames[0].fields[0].value = le32(ping->number);
		pong.frames[0].fields[3].value = le32(ping->number) - FIRST + 1;
		say_padded(pong.frames, padded);
		CHECK(!is_pending(send) && !is_pending(receive), "round %u did not end", round);
	}
}

static uint64_t
digest_log(void)
{
	uint64_t digest = 0;

	for (unsigned int i = 0; i < lab.logged; i++) {
		for (uint32_t at = 0; at < lab_entry(i)->length; at++)
			digest = wf_mix(digest + lab_entry(i)->bytes[at]);
	}
	return digest;
}

/* Fills in the packet's numbers for a round that follows the warm-up. */
static struct variant
usual_after_warm_up(void)
{
	struct variant variant = usual(WARM_UP);
	uint32_t sent;

	warm_up(false);
	sent = lab.logged;
	lab_close();
	variant.frames[0] = (struct frame)ACK(FIRST + sent, sent + 1);
	return variant;
}

static struct record
play(const struct variant *variant, bool padded)
{
	const ticket never = {0};
	const ticket *requests[] = {&never, &never, &never};
	struct record record = {0};

	warm_up(padded);
	if (variant->setting != NO_RECEIVE)
		requests[0] = post_receive(record.buffer, padded);
	requests[1] = variant->setting == READ_IN_FLIGHT ?
			      node_read(&lab.near, blank(SIZE), SIZE, lab.far.region) :
			      post_send(padded);
	if (variant->setting == TWO_IN_FLIGHT)
		requests[2] = post_send(padded);
	lab_run(0);
	if (variant->setting == FRAME_PARKED)
		SAY(FLOW, MESSAGE(FIRST + WARM_UP + 1, SIZE));
	if (variant->setting == MESSAGE_BEGUN)
		SAY(FLOW, LONG_MESSAGE(FIRST + WARM_UP, 2 * SIZE, 0));
	puppet.next_packet +=
		(variant->setting == PACKET_MISSED) - (variant->setting == PACKET_SEEN);

	say_padded(variant->frames, padded);
	record.stats = node_stats(&lab.near);
	record.stats.bytes_received -= padded ? (WARM_UP + 1) * sizeof(struct wire_frame) : 0;
	for (size_t i = 0; i < RTE_DIM(requests); i++) {
		record.ends[i].length = requests[i]->length;
		record.ends[i].verdict =
			requests[i]->op << 16 | requests[i]->status << 8 | requests[i]->effect;
		record.ends[i].envelope[0] = requests[i]->flags;
		record.ends[i].envelope[1] = requests[i]->tag;
		record.ends[i].envelope[2] = requests[i]->immediate;
	}
	/* What it sends next shows its numbers, its credit and its timers. */
	for (unsigned int i = 0; i < 2 * WIRE_BASE_CREDIT; i++)
		post_send(padded);
	lab_run(MILLISECOND);
	record.sent_digest = digest_log();
	lab_close();
	return record;
}

/* Returns whether the packet was counted as malformed. */
static bool
compare(const struct variant *variant, const char *what, unsigned int frame, int64_t how)
{
	const struct record plain = play(variant, false);
	const struct record padded = play(variant, true);
	const uint8_t untouched[SIZE] = {0};
	bool same = memcmp(&plain, &padded, sizeof(plain)) == 0;

	/* The short path has taken the message, and the packet, before it reads the rest. */
	if (padded.stats.dropped_malformed > 0)
		same = plain.stats.dropped_malformed == padded.stats.dropped_malformed &&
		       memcmp(&plain.ends[1], &padded.ends[1], sizeof(plain.ends[1])) == 0;
	cr_expect(same, "setting %d, frame %u, %s by %ld", variant->setting, frame, what, how);
	SAME(plain.buffer + SIZE, untouched, SIZE);
	return plain.stats.dropped_malformed > 0;
}

#define BOTH(name)                                                                                 \
	static void name(void);                                                                    \
	Test(pingpong, name)                                                                       \
	{                                                                                          \
		name();                                                                            \
	}                                                                                          \
	Test(light, name)                                                                          \
	{                                                                                          \
		name();                                                                            \
	}                                                                                          \
	static void name(void)

/* Or the other tests would compare the ordinary path with itself. */
BOTH(padding_chooses_the_path)
{
	for (unsigned int padded = 0; padded <= 1; padded++) {
		struct variant variant = usual_after_warm_up();

		warm_up(padded);
		post_receive(blank(SIZE), padded);
		post_send(padded);
		lab_run(0);
		say_for_one_turn(variant.frames, padded);
		cr_assert_eq(lab.near.loop->express.half_read, !padded);
		lab_close();
	}
}

BOTH(usual_packet_in_each_setting)
{
	struct variant variant = usual_after_warm_up();
	const struct record steady = play(&variant, false);
	uint8_t story[SIZE];

	cr_assert(steady.ends[0].length == SIZE && steady.ends[1].length == SIZE);
	bytes_fill(story, SIZE, 0);
	SAME(steady.buffer, story, SIZE);
	for (; variant.setting < SETTING_END; variant.setting++)
		cr_expect(!compare(&variant, "changed", 0, 0));
}

BOTH(each_field_changed)
{
	static const int64_t steps[] = {-4096, -4, -2,	   -1,	      1,	2,
					4,     8,  0x8000, INT32_MAX, 1L << 32, INT64_MAX};
	const struct variant base = usual_after_warm_up();
	unsigned int malformed = 0;

	for (unsigned int frame = 0; frame < FRAME_COUNT; frame++) {
		for (unsigned int i = 0; base.frames[frame].fields[i].size > 0; i++) {
			for (size_t step = 0; step < RTE_DIM(steps); step++) {
				struct variant variant = base;
				char what[32];

				variant.frames[frame].fields[i].value += steps[step];
				snprintf(what, sizeof(what), "field %u changed", i);
				malformed += compare(&variant, what, frame, steps[step]);
			}
		}
	}
	cr_assert_gt(malformed, 0);
}

Test(pingpong, each_frame_reshaped)
{
	const struct variant base = usual_after_warm_up();

	for (unsigned int frame = 0; frame < FRAME_COUNT; frame++) {
		for (int step = 1; step <= FRAME_TYPE_END - FRAME_PING + 1; step++) {
			struct variant variants[] = {base, base, base, base, base, base};

			variants[0].frames[frame].type = FRAME_PING + step - 1;
			variants[1].frames[frame].code += step;
			variants[2].frames[frame].payload += step;
			compare(&variants[0], "retyped", frame, step);
			compare(&variants[1], "recoded", frame, step);
			compare(&variants[2], "lengthened", frame, step);
			variants[3].frames[frame].lie = step;
			variants[4].frames[frame].lie = -step;
			cr_expect(compare(&variants[3], "overstated", frame, step) ||
				  frame < FRAME_COUNT - 1);
			compare(&variants[4], "understated", frame, step);
			variants[5].frames[frame].cut = step;
			compare(&variants[5], "cut", frame, step);
		}
	}
}

BOTH(message_cut_into_its_header_or_followed_by_more)
{
	const struct variant base = usual_after_warm_up();
	struct variant variant = base;

	for (int cut = SIZE; cut < SIZE + (light ? 28 : 12); cut++) {
		variant.frames[3].cut = cut;
		cr_expect_eq(compare(&variant, "cut", 3, cut), cut > SIZE);
	}
	variant = base;
	variant.frames[FRAME_COUNT] = (struct frame)BARE(0xff, 0);
	cr_expect(compare(&variant, "added", FRAME_COUNT, 0));
	variant.frames[FRAME_COUNT] = (struct frame)MESSAGE(FIRST + WARM_UP + 1, SIZE);
	cr_expect(!compare(&variant, "added", FRAME_COUNT, 1));
}

static bool
has_untold_plenty(const struct credit_in *credit)
{
	return credit->untold && credit->proven &&
	       credit->granted - credit->used > credit->plenty + 1;
}

/* A RELEASE spends credit, and has no outcome that could bring more. */
Test(pingpong, credit_that_waited_for_the_next_reply_comes_without_one)
{
	const struct wire_outcome *outcome;
	uint64_t number = FIRST + WARM_UP;
	const struct flow *flow;
	uint8_t buffer[SIZE];

	warm_up(false);
	flow = lab.near.endpoint->last_flow;
	for (post_send(false); !has_untold_plenty(&flow->in.credit); post_send(false)) {
		const uint32_t ping = le32(header_of(lab_last(&lab.near, ANY_PACKET))->number);
		struct variant pong = usual(number++ - FIRST);

		cr_assert_lt(number, FIRST + 10000);
		pong.frames[0] = (struct frame)ACK(ping, 2);
		lab_forget();
		post_receive(buffer, false);
		say_for_one_turn(pong.frames, false);
	}
	lab_forget();
	SAY(FLOW, RELEASE(SUBJECT_MESSAGE, number));
	outcome = frame_in(lab_last(&lab.near, PACKET_FRAMES), FRAME_OUTCOME, NULL);
	cr_assert(outcome != NULL && le32(outcome->credit) == flow->in.credit.granted);
	lab_close();
}
