#include "puppet.h"

#include "transport/channel.h"

struct puppet puppet;

void
puppet_set_up(void)
{
	lab_open();
	puppet = (struct puppet){.identity = 0x1d,
				 .id = 0x01020304,
				 .version_least = 1,
				 .version_most = 1,
				 .next_packet = FIRST,
				 .parameters = {USUAL_LIMITS}};
	OK(wharf_address_parse("198.18.0.9:9", &puppet.address));
	OK(wharf_peer_insert_address(lab.near.loop, &puppet.address, NULL, &lab.near.peer));
}

void
puppet_set_up_connected(void)
{
	puppet_set_up();
	puppet_connect();
}

static void
put(struct sim_datagram *packet, unsigned int size, uint64_t value)
{
	for (; size > 0; size--, value >>= 8)
		packet->bytes[packet->length++] = (uint8_t)value;
}

static void
put_bytes(struct sim_datagram *packet, const void *bytes, size_t size)
{
	memcpy(packet->bytes + packet->length, bytes, size);
	packet->length += size;
}

static void
put_header(struct sim_datagram *packet, uint8_t type, uint32_t number)
{
	packet->from = puppet.address;
	packet->to = lab.near.address;
	packet->delay_ns = 0;
	packet->dscp = 0;
	packet->markable = true;
	packet->marked = puppet.marked;
	packet->length = 0;
	put(packet, 1, type);
	put(packet, 1, puppet.flags);
	put(packet, 1, 0);
	put(packet, 1, puppet.key);
	put(packet, 4, number);
	put(packet, 4, puppet.remote_id);
	put(packet, 4, puppet.id);
}

static void
put_frames(struct sim_datagram *packet, const struct frame *frames)
{
	for (const struct frame *frame = frames; frame->present; frame++) {
		uint32_t length = 4 + frame->payload - frame->cut;

		for (unsigned int i = 0; i < FIELDS_MAX; i++)
			length += frame->fields[i].size;
		put(packet, 1, frame->type);
		put(packet, 1, frame->code);
		put(packet, 2, length + frame->lie);
		for (unsigned int i = 0; i < FIELDS_MAX; i++)
			put(packet, frame->fields[i].size, frame->fields[i].value);
		put_bytes(packet, lab.story, frame->payload);
		packet->length -= frame->cut;
	}
}

void
puppet_draft_greeting(struct sim_datagram *packet, enum packet_type type)
{
	put_header(packet, type, 0);
	put(packet, 2, puppet.version_least);
	put(packet, 2, puppet.version_most);
	put(packet, 1, puppet.traffic_class);
	put(packet, 1, puppet.protection);
	put(packet, 2, 0);
	put(packet, 8, puppet.features);
	put(packet, 8, puppet.identity);
	put_bytes(packet, &puppet.cookie, 32);
	put_frames(packet, puppet.parameters);
}

void
puppet_draft(struct sim_datagram *packet, const struct frame *frames)
{
	put_header(packet, PACKET_FRAMES, puppet.next_packet++);
	put_frames(packet, frames);
}

void
puppet_draft_word(struct sim_datagram *packet, enum packet_type type, uint32_t number,
		  uint64_t word)
{
	put_header(packet, type, number);
	put(packet, 8, word);
}

void
puppet_send(struct sim_datagram *packet)
{
	packet->length = wf_packet_seal(packet->bytes, packet->length);
	wf_sim_inject(lab.network, packet);
	lab_run(CHANNEL_ACK_DELAY);
}

uint8_t
puppet_greet(enum packet_type type)
{
	const struct wire_handshake *body;
	const struct sim_datagram *answer;
	struct sim_datagram packet;

	lab_forget();
	puppet_draft_greeting(&packet, type);
	puppet_send(&packet);
	if (lab.logged == 0)
		return 0;
	answer = lab_entry(0);
	body = (const void *)(answer->bytes + sizeof(struct wire_header));
	if (answer->bytes[0] == PACKET_CHALLENGE)
		puppet.cookie = body->cookie;
	if (answer->bytes[0] == PACKET_ACCEPT)
		puppet.remote_id = le32(header_of(answer)->sender);
	return answer->bytes[0];
}

void
puppet_connect(void)
{
	puppet.next_packet = FIRST;
	puppet.remote_id = 0;
	CHECK(puppet_greet(PACKET_HELLO) == PACKET_CHALLENGE, "HELLO drew no CHALLENGE");
	CHECK(puppet_greet(PACKET_CONFIRM) == PACKET_ACCEPT, "CONFIRM drew no ACCEPT");
	lab_forget();
}

void
puppet_say(const struct frame *frames)
{
	struct sim_datagram packet;

	puppet_draft(&packet, frames);
	puppet_send(&packet);
}

void
puppet_word(enum packet_type type, uint32_t number, uint64_t word)
{
	struct sim_datagram packet;

	puppet_draft_word(&packet, type, number, word);
	puppet_send(&packet);
}

void
puppet_end(enum packet_type type)
{
	puppet_word(type, 0, puppet.identity);
}

void
puppet_accept(void)
{
	puppet.remote_id = le32(header_of(lab_last(&lab.near, PACKET_HELLO))->sender);
	puppet.next_packet = FIRST;
	puppet.id++;
	CHECK(puppet_greet(PACKET_CHALLENGE) == PACKET_CONFIRM, "CHALLENGE drew no CONFIRM");
	puppet_greet(PACKET_ACCEPT);
}

void
puppet_acknowledge(void)
{
	uint32_t newest = le32(header_of(lab_last(&lab.near, PACKET_FRAMES))->number);

	SAY(ACK(newest, newest - (uint32_t)FIRST + 1));
}

void
puppet_lose_all(void)
{
	uint32_t probe;

	lab_forget();
	lab_run(10 * MILLISECOND);
	probe = le32(header_of(lab_last(&lab.near, PACKET_FRAMES))->number);
	lab_forget();
	SAY(ACK(probe, 1));
	lab_run(MILLISECOND);
}

const void *
frame_in(const struct sim_datagram *packet, uint8_t type, const void *after)
{
	const uint8_t *end = packet->bytes + packet->length - WIRE_CHECKSUM_SIZE;
	const uint8_t *at =
		after == NULL ? packet->bytes + sizeof(struct wire_header) : wf_frame_end(after);

	while (packet->bytes[0] == PACKET_FRAMES && at < end) {
		const struct wire_frame *frame = wf_frame_at(at, end);

		CHECK(frame != NULL, "the library sent frames that do not tile their packet");
		if (frame->type == type)
			return frame;
		at = wf_frame_end(frame);
	}
	return NULL;
}

int
puppet_result(uint64_t number)
{
	int result = NO_RESULT;

	for (unsigned int i = 0; i < lab.logged; i++) {
		const struct wire_done *done = frame_in(lab_entry(i), FRAME_DONE, NULL);
		const struct wire_outcome *outcome = NULL;

		if (done != NULL && (uint32_t)number - le32(done->first) < done->frame.code)
			result = RESULT_OK;
		while ((outcome = frame_in(lab_entry(i), FRAME_OUTCOME, outcome)) != NULL) {
			if (number - le64(outcome->first) < le32(outcome->count))
				result = outcome->frame.code;
		}
	}
	return result;
}

void
puppet_check_result(const char *where, uint64_t number, int result)
{
	cr_assert_eq(puppet_result(number), result, "%s: request %d has result %d, not %d", where,
		     (int)(number - FIRST), puppet_result(number), result);
}

unsigned int
puppet_heard(const struct frame *frames)
{
	struct sim_datagram sought;
	unsigned int count = 0;

	sought.length = 0;
	put_frames(&sought, frames);
	for (unsigned int i = 0; i < lab.logged; i++)
		count += memmem(lab_entry(i)->bytes, lab_entry(i)->length, sought.bytes,
				sought.length) != NULL;
	return count;
}

bool
puppet_was_acknowledged(void)
{
	unsigned int answer = lab.logged;
	const struct wire_ack *ack;

	SAY(PING);
	CHECK(lab.logged > answer, "a PING was not answered");
	ack = frame_in(lab_entry(answer), FRAME_ACK, NULL);
	CHECK(ack != NULL && le32(ack->largest) == puppet.next_packet - 1,
	      "a PING was not acknowledged");
	return le16(ack->ranges[0].count) > 1;
}
