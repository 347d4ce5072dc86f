#include "speech.h"

#include <string.h>

#include "core/flow/flow.h"

struct WIRE greeting_body {
	struct wire_handshake handshake;
	struct wire_limits limits;
};

/* Returns the answer's body. */
static const struct wire_handshake *
greet(struct mock *mock, enum packet_type type, struct wire_cookie cookie, enum packet_type answer)
{
	struct writer *writer = &mock->writer;
	const struct greeting_body body = {
		.handshake = {.version_least = le16(WIRE_VERSION),
			      .version_most = le16(WIRE_VERSION),
			      .features = le64(type == PACKET_CONFIRM ? FEATURE_LOSSLESS : 0),
			      .identity = le64(mock->hello.id),
			      .cookie = cookie},
		.limits = {.frame = {PARAMETER_LIMITS, 0, le16(sizeof(struct wire_limits))},
			   .max_datagram = le32(1472),
			   .window = le32(64),
			   .ack_delay_ns = le32(10000)}};

	wf_writer_start(writer, mock->draft, sizeof(mock->draft), type, mock->ids);
	memcpy(wf_writer_take(writer, sizeof(body)), &body, sizeof(body));
	mock_put(mock, mock->draft, wf_writer_seal(writer));
	mock_ring(mock);
	speech_hear_packet(mock, answer);
	return (const void *)(mock->heard + sizeof(struct wire_header));
}

void
speech_greet(struct mock *mock)
{
	const struct wire_handshake *answer;

	mock->ids = (struct channel_ids){.ours = mock->ids.ours + 1};
	answer = greet(mock, PACKET_HELLO, (struct wire_cookie){0}, PACKET_CHALLENGE);
	answer = greet(mock, PACKET_CONFIRM, answer->cookie, PACKET_ACCEPT);
	CHECK(le64(answer->features) & FEATURE_LOSSLESS, "the channel is not lossless");
	mock->ids = wf_packet_ids((const void *)mock->heard);
	mock->next_packet = WIRE_FIRST_NUMBER;
	mock->next_request = WIRE_FIRST_NUMBER;
}

struct mock *
speech_open(struct wharf_loop *victim)
{
	struct mock *mock = mock_attach(victim);

	speech_greet(mock);
	return mock;
}

void
speech_begin(struct mock *mock)
{
	struct wire_header *header = wf_writer_start(&mock->writer, mock->draft,
						     sizeof(mock->draft), PACKET_FRAMES, mock->ids);

	header->flags = PACKET_PUSH;
	header->number = le32(mock->next_packet++);
	speech_add(mock, FRAME_FLOW, 0, sizeof(struct wire_flow));
}

void *
speech_add(struct mock *mock, uint8_t type, uint8_t code, size_t length)
{
	CHECK(length <= wf_writer_room(&mock->writer), "the draft is full");
	memset(mock->writer.at, 0, length);
	return wf_writer_frame(&mock->writer, type, code, length);
}

uint8_t *
speech_ask(struct mock *mock, enum wire_op op, struct wharf_remote remote, uint64_t length,
	   size_t payload)
{
	/* Without a length, the frame has all of it. */
	const size_t length_size = length == payload ? 0 : sizeof(rte_le64_t);
	const struct wire_place place = {le64(remote.key), le64(remote.token), le64(remote.offset)};
	struct wire_request *request = speech_add(
		mock, FRAME_REQUEST, op, sizeof(*request) + length_size + sizeof(place) + payload);

	request->number = le32((uint32_t)mock->next_request++);
	request->follows = le16(1);
	request->options = le16(REQUEST_PLACE | (length_size > 0 ? REQUEST_LENGTH : 0));
	return mempcpy(mempcpy(request + 1, &(rte_le64_t){le64(length)}, length_size), &place,
		       sizeof(place));
}

uint8_t *
speech_reply(struct mock *mock, uint64_t number, size_t payload)
{
	struct wire_done *done = ADD(mock, DONE, done, 1);
	struct wire_request *send =
		speech_add(mock, FRAME_REQUEST, WIRE_OP_SEND, sizeof(*send) + payload);

	done->first = le32((uint32_t)number);
	done->credit = le32((uint32_t)number + 1 + WIRE_BASE_CREDIT);
	send->number = le32((uint32_t)mock->next_request++);
	send->follows = le16(1);
	return (uint8_t *)(send + 1);
}

void
speech_keep_pace(const struct mock *mock)
{
	struct flow *flow = mock->victim->express.flow;

	if (flow != NULL)
		flow->circuit->channel.replying = true;
}

uint8_t *
speech_say(struct mock *mock)
{
	uint8_t *place = mock_put(mock, mock->draft, mock->writer.at - mock->draft);

	mock_ring(mock);
	return place;
}

void
speech_write(struct mock *mock, struct wharf_remote remote, const void *bytes, size_t length)
{
	speech_begin(mock);
	memcpy(speech_ask(mock, WIRE_OP_WRITE, remote, length, length), bytes, length);
	speech_say(mock);
}

size_t
speech_hear_packet(struct mock *mock, enum packet_type type)
{
	size_t length;

	POLL_UNTIL(mock->victim, (length = mock_take(mock)) > 0 && mock->heard[0] == type);
	return length;
}

const void *
speech_hear(struct mock *mock, enum frame_type type)
{
	for (;;) {
		const uint8_t *end = mock->heard + speech_hear_packet(mock, PACKET_FRAMES);
		const struct wire_frame *frame;

		for (const uint8_t *at = mock->heard + sizeof(struct wire_header); at < end;
		     at = wf_frame_end(frame)) {
			frame = wf_frame_at(at, end);
			CHECK(frame != NULL, "the victim's frames do not tile their packet");
			if (frame->type == type)
				return frame;
		}
	}
}
