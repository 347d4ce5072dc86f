/*
 * Packets that are nearly right, with good checksums, at a loop that is kept busy. The puppet
 * follows the loop's numbers, so that its frames reach live requests. Each buffer is a block of
 * its own that is freed on completion, which lets AddressSanitizer see a stray or late access.
 */
#include <stdlib.h>

#include "base/random.h"
#include "puppet.h"

#define CHANNELS	    1500
#define PACKETS_PER_CHANNEL 200
#define SLOTS		    12
#define PAYLOAD_MAX	    128

static const uint16_t sizes[] = {0, 1, 32, 64, 64, PAYLOAD_MAX};

static uint64_t chance = 1;
static uint64_t successes[WHARF_OP_READ + 1];

static struct slot {
	ticket request;
	uint8_t *buffer;
} slots[SLOTS];

/* The newest numbers that the loop has shown. */
static struct heard {
	uint64_t packet;
	uint64_t request; /* Of its own. */
	uint64_t next;	  /* Of the puppet's. */
	uint64_t read;
} heard;

static uint64_t
below(uint64_t limit)
{
	return wf_random(&chance) % limit;
}

static uint16_t
any_size(void)
{
	return sizes[below(RTE_DIM(sizes))];
}

static bool
overhear(struct sim_datagram *packet, void *context __rte_unused)
{
	const struct wire_request *request = NULL;
	const struct wire_outcome *outcome = NULL;

	if (packet->bytes[0] == PACKET_FRAMES)
		heard.packet = wf_widen(le32(header_of(packet)->number), FIRST);
	while ((request = frame_in(packet, FRAME_REQUEST, request)) != NULL) {
		heard.request = RTE_MAX(heard.request, wf_widen(le32(request->number), FIRST));
		if (request->frame.code == WIRE_OP_READ)
			heard.read = wf_widen(le32(request->number), FIRST);
	}
	while ((outcome = frame_in(packet, FRAME_OUTCOME, outcome)) != NULL)
		heard.next = RTE_MAX(heard.next, le64(outcome->first) + le32(outcome->count));
	return false;
}

static void
reap(struct slot *slot)
{
	if (slot->buffer == NULL || is_pending(&slot->request))
		return;
	successes[slot->request.op] += slot->request.status == WHARF_STATUS_OK;
	free(slot->buffer);
	*slot = (struct slot){0};
}

static void
refill(struct slot *slot, enum wharf_op op)
{
	struct wharf_request request = {.op = op, .context = &slot->request};
	struct iovec pieces[2];
	size_t length;

	if (slot->buffer != NULL)
		return;
	length = below(8) == 0 ? EAGER_BYTES + below(2) : any_size();
	slot->buffer = calloc(1, length + (length == 0));
	CHECK(slot->buffer != NULL, "no memory");
	request.peer = op == WHARF_OP_RECEIVE ? WHARF_PEER_ANY : lab.near.peer;
	if (below(4) == 0) {
		pieces[0] = (struct iovec){slot->buffer + length / 2, length - length / 2};
		pieces[1] = (struct iovec){slot->buffer, length / 2};
		request.pieces = pieces;
		request.piece_count = 2;
	} else {
		request.buffer = slot->buffer;
		request.length = length;
	}
	OK(wharf_post(lab.near.endpoint, &request, 1));
}

static struct frame
any_request(uint64_t number)
{
	const enum wire_op op = WIRE_OP_WRITE + below(2);
	const uint16_t size = any_size();
	const uint16_t part = below(2) * size;
	const uint16_t written = op == WIRE_OP_WRITE ? part : 0;
	const uint64_t offset = below(2) * (REGION_BYTES - size);

	switch (below(6)) {
	case 0:
		return (struct frame)MESSAGE(number, size);
	case 1:
		return (struct frame)LONG_MESSAGE(number, size, part / 2);
	case 2:
		return (struct frame)OFFER(number, size);
	case 3:
		return (struct frame)WRITE(number, offset, size);
	case 4:
		return (struct frame)ACCESS(op, number, offset, size, written / 2);
	default:
		return (struct frame)LISTED(op, number, size, 2, written, RANGE(0, size / 2),
					    RANGE(offset + size / 2, size - size / 2));
	}
}

static struct frame
any_frame(void)
{
	const uint64_t its = heard.request - below(SLOTS);
	const uint64_t ours = heard.next + below(3) / 2 + below(8) / 7;
	const uint64_t recent = heard.next + 1 - below(5);
	const uint64_t offset = below(2) * 32 * below(4);
	const uint16_t size = any_size();
	const uint8_t bit = below(2);

	switch (below(14)) {
	case 0:
		return (struct frame)ACK(heard.packet, 1 + offset);
	case 1:
	case 2:
		return (struct frame)MORE(ours, offset, size);
	case 3:
		return (struct frame)OUTCOME(bit, its, 1 + size % 3);
	case 4:
		return (struct frame)PULL(its, size);
	case 5:
		return (struct frame)DATA(SUBJECT_MEMORY, bit ? its : heard.read, offset, size);
	case 6:
		return (struct frame)DATA(SUBJECT_MESSAGE, recent, offset, size);
	case 7:
		return (struct frame)RELEASE(bit, recent);
	case 8:
		return bit ? (struct frame)RECALL(its + size) : (struct frame)RETURN(size);
	case 9:
		return bit ? (struct frame)PING : (struct frame)FLOW;
	default:
		return any_request(ours);
	}
}

static uint64_t
mutated(uint64_t value)
{
	switch (below(5)) {
	case 0:
		return value + below(9) - 4;
	case 1:
		return value ^ UINT64_C(1) << below(64);
	case 2:
		return -below(PAYLOAD_MAX);
	case 3:
		return (UINT64_C(1) << below(64)) - 1;
	default:
		return below(REGION_BYTES + 2);
	}
}

static void
mutate(struct frame *frame)
{
	unsigned int count = 1;
	struct field *field;

	while (frame->fields[count].size > 0)
		count++;
	field = &frame->fields[below(count)];
	switch (below(12)) {
	case 0:
		frame->type = FRAME_PING - 1 + below(FRAME_TYPE_END - FRAME_PING + 2);
		break;
	case 1:
		frame->code = mutated(frame->code);
		break;
	case 2:
		frame->payload = below(PAYLOAD_MAX);
		break;
	case 3:
		frame->cut = below(5);
		break;
	case 4:
		frame->lie = (int16_t)mutated(0);
		break;
	default:
		field->value = mutated(field->value);
	}
}

static void
throw_packet(void)
{
	struct frame frames[FRAMES_MAX + 1] = {ACK(heard.packet, 1), FLOW};
	unsigned int count = 2;

	if (below(4) == 0) {
		const uint64_t its = heard.request - below(SLOTS);
		const uint16_t size = any_size();

		frames[count++] = (struct frame)OUTCOME(RESULT_OK, its, 1);
		frames[count++] = (struct frame)MESSAGE(heard.next, size);
	} else {
		for (unsigned int end = count + 1 + below(4); count < end; count++)
			frames[count] = any_frame();
	}
	for (uint64_t left = below(3); left > 0; left--)
		mutate(&frames[below(count)]);
	puppet.flags = below(2);
	if (below(50) == 0)
		puppet.next_packet += below(7) - 3;
	puppet_say(frames + (below(3) == 0));
}

static void
run_channel(void)
{
	/* Without receives, messages are held. */
	const unsigned int hungry_from = below(PACKETS_PER_CHANNEL / 2);

	puppet.id++;
	puppet_connect();
	heard = (struct heard){FIRST, FIRST, FIRST, FIRST};
	for (unsigned int packet = 0; packet < PACKETS_PER_CHANNEL; packet++) {
		for (unsigned int i = 0; i < SLOTS; i++) {
			enum wharf_op op = WHARF_OP_SEND + i % 4;

			reap(&slots[i]);
			if (op != WHARF_OP_RECEIVE || packet >= hungry_from)
				refill(&slots[i], op);
		}
		throw_packet();
		if (below(2 * PACKETS_PER_CHANNEL) == 0) {
			OK(wharf_endpoint_close(lab.near.endpoint));
			throw_packet();
			node_open_endpoint(&lab.near);
		}
	}
	puppet_end(PACKET_CLOSE);
}

Test(fuzz, mutated_packets_leave_a_loop_sound, .init = puppet_set_up, .fini = lab_close)
{
	struct wharf_loop_stats stats;

	lab.meddler = overhear;
	for (unsigned int i = 0; i < CHANNELS; i++) {
		run_channel();
		stats = node_stats(&lab.near);
		cr_assert(stats.channels == 0 && stats.parked_bytes == 0 && stats.transfers == 0,
			  "channel %u left something behind", i);
	}
	OK(wharf_endpoint_close(lab.near.endpoint));
	lab_run(0);
	for (unsigned int i = 0; i < SLOTS; i++) {
		reap(&slots[i]);
		cr_assert_null(slots[i].buffer, "a request never completed");
	}
	stats = node_stats(&lab.near);
	cr_assert(stats.held_messages == 0 && stats.held_bytes == 0);

	/* The packets went deep enough for all that to mean something. */
	for (enum wharf_op op = WHARF_OP_SEND; op <= WHARF_OP_READ; op++)
		cr_assert_gt(successes[op], CHANNELS, "operation %d: %lu", op, successes[op]);
	cr_assert(stats.dropped_malformed > CHANNELS && stats.frames_parked > CHANNELS &&
		  stats.messages_held > CHANNELS && stats.messages_pulled > CHANNELS);

	lab.meddler = NULL;
	node_open_endpoint(&lab.near);
	lab_deliver(&lab.far, &lab.near);
}
