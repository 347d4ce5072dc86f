/* Authentic packets, changed in every bit, cut at every length, and made longer. */
#include "inert.h"
#include "outsider.h"

#define GROWTH 20
/* A part of a long transfer. */
#define PART 8

STAGE_SUITE(tampering);

/* False once there are no more. A checksum is mended, unless it is what was changed. */
static bool
mutate(const struct sim_datagram *original, uint32_t index, struct sim_datagram *mutant)
{
	uint32_t checksum = original->bytes[0] == PACKET_FRAMES ? 0 : 4;
	uint32_t covered = original->length - checksum;
	uint32_t bits = 8 * original->length;

	memcpy(mutant, original, offsetof(struct sim_datagram, bytes) + original->length);
	mutant->length = covered;
	if (index < bits) {
		stage_title("type %#x, byte %u, bit %u", original->bytes[0], index / 8, index % 8);
		mutant->bytes[index / 8] ^= 1 << index % 8;
		if (index / 8 >= covered) {
			mutant->length += checksum;
			return true;
		}
	} else if (index - bits < covered + GROWTH) {
		mutant->length = index - bits + (index - bits >= covered);
		stage_title("type %#x, %u bytes of %u", original->bytes[0], mutant->length,
			    covered);
		memset(mutant->bytes + covered, 0, GROWTH);
	} else {
		return false;
	}
	if (checksum != 0)
		reference_add_checksum(mutant);
	return true;
}

static void
check_mutants(const struct sim_datagram *original)
{
	struct sim_datagram mutant;

	for (uint32_t i = 0; mutate(original, i, &mutant); i++) {
		struct reaction reaction = INERT(&mutant);

		CHECK(reaction.dropped == 1, "it was counted %ju times",
		      (uintmax_t)reaction.dropped);
		CHECK(reaction.answer == NO_ANSWER || reaction.answer == PACKET_RESET ||
			      reaction.answer == PACKET_REFUSE ||
			      reaction.answer == PACKET_INCOMPATIBLE,
		      "it was answered with type %#x", reaction.answer);
	}
	stage_title("type %#x, unchanged", original->bytes[0]);
}

/* The packet itself must then be taken, so it was only the changes that were refused. */
static void
tamper_with_next(const struct node *from, uint8_t type)
{
	const struct node *to = from == &lab.near ? &lab.far : &lab.near;
	const struct sim_datagram *packet = wiretap_intercept(from, type);
	uint64_t dropped;

	check_mutants(packet);
	wiretap_let_pass();
	dropped = node_dropped(to);
	wiretap_deliver(packet);
	CHECK(node_dropped(to) == dropped, "it was dropped");
}

Test(tampering, changed_greetings_and_frames_do_nothing)
{
	EACH_PROTECTED(level) {
		const ticket *request;
		uint8_t *buffer;

		stage_pair(level);
		wiretap_hold(&lab.near, PACKET_HELLO);
		request = node_write(&lab.near, 40, lab.far.region);
		tamper_with_next(&lab.near, PACKET_HELLO);
		tamper_with_next(&lab.near, PACKET_CONFIRM);
		tamper_with_next(&lab.near, PACKET_FRAMES);
		WORKS(request);
		SAME(lab.far.memory, lab.story, 40);

		stage_pair(level);
		buffer = blank(40);
		memcpy(lab.far.memory, lab.story, 40);
		request = node_read(&lab.near, buffer, 40, lab.far.region);
		tamper_with_next(&lab.far, PACKET_CHALLENGE);
		tamper_with_next(&lab.far, PACKET_ACCEPT);
		tamper_with_next(&lab.far, PACKET_FRAMES);
		WORKS(request);
		SAME(buffer, lab.story, 40);
		stage_converse();

		/* A probe, to a channel that has freed its keys. */
		lab_run(2 * SECOND);
		OK(wharf_peer_watch(lab.near.loop, lab.near.peer));
		tamper_with_next(&lab.near, PACKET_FRAMES);
		stage_converse();
		COUNTED(&lab.near, channels_opened, 1);
	}
}

/* Has the outsider move, and returns the nonce that it is then sent. */
static uint64_t
draw_check(void)
{
	const struct sim_datagram *check;

	puppet.address.port++;
	TELL(PADDED_PING);
	check = wiretap_last(&lab.near, PACKET_CHECK);
	CHECK(reference_is_signed(check, "A"), "it is not signed");
	return number_at(check->bytes + AT_BODY, 8);
}

/* The same word, as a plain channel has it. */
static void
check_unsigned(const struct sim_datagram *word)
{
	struct sim_datagram plain = *word;

	plain.bytes[AT_PROTECTION] = 0;
	plain.length = AT_BODY + 8;
	reference_add_checksum(&plain);
	FORGED(&plain);
}

static void
check_word(enum packet_type type, uint32_t number)
{
	uint64_t word = type == PACKET_ECHO ? draw_check() : outsider.self.identity;
	const struct sim_datagram *packet = outsider_word(type, number, word, 0);

	check_mutants(packet);
	check_unsigned(packet);
	outsider.keys = "C";
	FORGED(outsider_word(type, number, word, 0));

	wiretap_deliver(packet);
	COUNTED(&lab.near, channels,
		type == PACKET_CHECK || type == PACKET_ECHO || type == PACKET_INCOMPATIBLE);
	COUNTED(&lab.near, channels_moved, type == PACKET_ECHO);
	COUNTED(&lab.near, channels_retired, type == PACKET_RETIRE);
	if (type == PACKET_CHECK)
		cr_assert(reference_is_signed(wiretap_last(&lab.near, PACKET_ECHO), "A"));
}

Test(tampering, changed_or_unsigned_words_do_nothing)
{
	static const uint32_t numbers[PACKET_TYPE_END] = {
		[PACKET_RETIRE] = FIRST, [PACKET_REFUSE] = REFUSAL_LIMIT};

	EACH_PROTECTED(level) {
		for (enum packet_type type = PACKET_CLOSE; type < PACKET_TYPE_END; type++) {
			/* The channel is what asks for a signature, and not the device. */
			outsider_enter(ROLE(PLAIN), level);
			outsider_connect();
			check_word(type, numbers[type]);
		}
	}
}

static struct sim_datagram *
plain_frames(const struct frame *frames, uint8_t protection)
{
	struct sim_datagram *packet = zeroed(sizeof(*packet));

	puppet.next_packet = (uint32_t)outsider.next;
	puppet_draft(packet, frames);
	packet->bytes[AT_PROTECTION] = protection;
	reference_add_checksum(packet);
	return packet;
}

Test(tampering, frames_without_the_channels_protection_do_nothing)
{
	EACH_PROTECTED(level) {
		const ticket *receive;
		uint8_t *buffer;

		outsider_enter(ROLE(PLAIN), level);
		outsider_connect();
		EACH_LEVEL(claimed) {
			FORGED(plain_frames(FRAMES(FLOW, WRITE(FIRST, 0, 8)), claimed));
			FORGED(plain_frames(FRAMES(FLOW, PROVED_WRITE(FIRST, 0, 8)), claimed));
		}
		/* The right keys, used as at the other level. */
		outsider.out.protection = SIGNED + ENCRYPTED - level;
		FORGED(outsider_frames(FRAMES(FLOW, PROVED_WRITE(FIRST, 0, 8))));
		outsider.out.protection = level;
		outsider.next--;

		/* A steady ping-pong, whose replies a plain channel takes by a short cut. */
		buffer = blank(8);
		for (uint64_t i = FIRST; i < FIRST + 4; i++) {
			const ticket *send;

			memset(buffer, BLANK, 8);
			receive = node_receive(&lab.near, buffer, 8);
			lab_run(0);
			wiretap_forget();
			send = node_send(&lab.near, 8);
			lab_run(0);
			TOLD(MESSAGE(i, 8));
			FORGED(plain_frames(FRAMES(ACK(outsider.newest, 1), FLOW,
						   OUTCOME(RESULT_OK, i, 1), MESSAGE(i, 8)),
					    PLAIN));
			UNTOUCHED(buffer, 8);
			cr_assert(is_pending(send) && is_pending(receive));
			wiretap_deliver(
				outsider_frames(FRAMES(ACK(outsider.newest, 1), FLOW,
						       OUTCOME(RESULT_OK, i, 1), MESSAGE(i, 8))));
			cr_assert(!is_pending(send) && !is_pending(receive));
		}
	}
}

static struct sim_datagram *
part_at(uint8_t type, uint64_t offset)
{
	return outsider_frames(type == FRAME_MORE ?
				       FRAMES(FLOW, MORE(FIRST, offset, PART)) :
				       FRAMES(FLOW, DATA(SUBJECT_MEMORY, FIRST, offset, PART)));
}

/* Each changed part arrives in one burst with the authentic part before it. */
static void
tamper_with_stream(uint8_t type, uint8_t *memory, size_t length)
{
	const struct channel *channel = &node_circuit(&lab.near)->channel;
	const struct sim_datagram *before;
	struct sim_datagram mutant;
	uint64_t offset = PART;

	puppet.flags = PACKET_MORE;
	before = part_at(type, 0);
	for (uint32_t i = 0;; i++, offset += PART) {
		const struct sim_datagram *part = part_at(type, offset);
		uint64_t dropped = node_dropped(&lab.near);
		bool more = mutate(part, i, &mutant);

		wf_sim_inject(lab.network, before);
		wiretap_deliver(more ? &mutant : part);
		if (!more)
			break;
		SAME(memory + offset - PART, lab.story, PART);
		UNTOUCHED(memory + offset, length - offset);
		CHECK(node_dropped(&lab.near) == dropped + 1, "it was not counted");
		CHECK(wf_channel_expected(channel) == outsider.next - 1, "it is held");
		before = part;
	}
	SAME(memory + offset, lab.story, PART);
}

Test(tampering, changed_part_of_a_long_transfer_does_nothing)
{
	const size_t length = 8 * KIB;

	EACH_PROTECTED(level) {
		struct wharf_remote remote;
		uint8_t *memory;

		outsider_enter_connected(level);
		memory = blank(length);
		remote = wharf_region_remote(node_share(&lab.near, memory, length, 0));
		TELL(FLOW, REQUEST(WIRE_OP_WRITE, FIRST, REQUEST_LENGTH | REQUEST_PLACE, 0,
				   U64(length), PROVED(remote, 0)));
		tamper_with_stream(FRAME_MORE, memory, length);

		outsider_enter_connected(level);
		memory = blank(length);
		node_read(&lab.near, memory, length, remote);
		lab_run(0);
		tamper_with_stream(FRAME_DATA, memory, length);
	}
}
