/* A recording, as today's library reads it: by its own checks, ciphers and structs. */
#include "core/flow/head.h"
#include "core/keys.h"
#include "fields.h"
#include "scenes.h"
#include "transport/handshake.h"
#include "transport/shield.h"

/* The recorded loop's last protected channel. */
static struct {
	struct shield_common *common;
	struct shield *shield;
	struct greeting greetings[DIRECTIONS];
} sealed;

static uint32_t source;
static uint32_t destination;
static bool awaits_members;

static void
note_place(const struct wire_place *place)
{
	NUMBER("key", place->key);
	NUMBER("token", place->token);
	NUMBER("place", place->offset);
}

static void
note_extras(const struct extras *extras, uint16_t options)
{
	if (options & REQUEST_TAG)
		NUMBER("tag", extras->tag);
	if (options & REQUEST_IMMEDIATE)
		NUMBER("immediate", extras->immediate);
	if (options & REQUEST_NOTIFY) {
		NUMBER("notify.key", extras->notify.place.key);
		NUMBER("notify.token", extras->notify.place.token);
		NUMBER("notify.place", extras->notify.place.offset);
		NUMBER("notify.value", extras->notify.value);
	}
	if (options & REQUEST_STRIDE) {
		NUMBER("piece", extras->stride.piece);
		NUMBER("stride", extras->stride.stride);
	}
	if (options & REQUEST_ATOMIC) {
		NAMED("atomic.operation", extras->atomic.op);
		NAMED("atomic.type", extras->atomic.type);
		NUMBER("atomic.arrays", extras->atomic.arrays);
		NUMBER("atomic.fetch", extras->atomic.fetch);
	}
}

static void
note_request(struct reader *frame)
{
	TAKE(frame, wire_request, request);
	struct head head = {0};

	CHECK(wf_request_known(request) && wf_head_read(request, 0, &head) && wf_head_sound(&head),
	      "the library refuses a request");
	NUMBER("request", request->number);
	NUMBER("follows", request->follows);
	note_flags("options", head.ask.options);
	if (head.ask.options & REQUEST_LENGTH)
		note_number("length", head.ask.length);
	if (head.place != NULL)
		note_place(head.place);
	if (head.range_count > 0)
		note_number("ranges", head.range_count);
	note_extras(&head.ask.extras, head.ask.options);
	frame->at = head.bytes;
	for (uint32_t i = 0; i < head.range_count; i++) {
		TAKE(frame, wire_range, range);

		note_place(&range->place);
		NUMBER("range_length", range->length);
	}
	awaits_members = head.ask.op == WIRE_OP_RESOLVE;
	note_letter(head.ask.op, source, destination, frame);
	note_rest(head.ask.op == WIRE_OP_ATOMIC ? "operands" : "payload", frame);
}

static void
note_ack(struct reader *frame)
{
	TAKE(frame, wire_ack, ack);

	NUMBER("ack.largest", ack->largest);
	NUMBER("ack.delay", ack->delay_ns);
	NUMBER("ack.waited", ack->waited_us);
	NUMBER("ack.marked", ack->marked);
	while (wf_reader_left(frame) > 0) {
		TAKE(frame, wire_ack_range, range);

		NUMBER("ack.held", range->count);
		NUMBER("ack.gap", range->gap);
	}
}

static void
note_window(const struct wire_window *window)
{
	NUMBER("rail", window->rail);
	NUMBER("window.key", window->key);
	NUMBER("window.address", window->address);
}

static void
note_offload(uint8_t type, struct reader *frame)
{
	if (type == FRAME_RAIL) {
		TAKE(frame, wire_rail, rail);

		NUMBER("rail", rail->serial);
		NAMED("purpose", rail->purpose);
		BYTES("card", rail->card);
	} else if (type == FRAME_LOAN) {
		TAKE(frame, wire_loan, loan);

		NUMBER("request", loan->number);
		NUMBER("offset", loan->offset);
		NUMBER("length", loan->length);
		note_window(&loan->window);
	} else if (type == FRAME_REPAY) {
		TAKE(frame, wire_repay, repay);

		NUMBER("request", repay->number);
		NUMBER("offset", repay->offset);
	} else {
		TAKE(frame, wire_lease, lease);

		NUMBER("lease.slot", lease->slot);
		NUMBER("lease.version", lease->version);
		note_place(&lease->place);
		NUMBER("length", lease->length);
		note_window(&lease->window);
	}
}

static void
note_code(const struct wire_frame *frame)
{
	switch (frame->type) {
	case FRAME_ACK:
		note_number("ack.tide", (frame->code & ACK_TIDE) != 0);
		note_number("ack.pressed", (frame->code & ACK_PRESSED) != 0);
		note_number("ack.crowd", frame->code & ACK_CROWD);
		break;
	case FRAME_REQUEST:
	case FRAME_DATAGRAM:
		NAMED("op", frame->code);
		break;
	case FRAME_OUTCOME:
		note_named("result", frame->code & ~RESULT_PARTIAL);
		note_number("partial", (frame->code & RESULT_PARTIAL) != 0);
		break;
	case FRAME_DATA:
	case FRAME_LOAN:
		NAMED("subject", frame->code);
		break;
	case FRAME_REPAY:
		note_named("subject", frame->code & ~REPAY_DECLINED);
		note_number("declined", (frame->code & REPAY_DECLINED) != 0);
		break;
	case FRAME_RELEASE:
		NUMBER("spent", frame->code);
		break;
	case FRAME_HANG_UP:
		NAMED("hang_up", frame->code);
		break;
	case FRAME_RAIL:
		NAMED("step", frame->code);
		break;
	case FRAME_LEASE:
		note_flags("rights", frame->code);
		break;
	default:
		NUMBER(frame->type == FRAME_DONE ? "count" : "code", frame->code);
	}
}

/* Any frame's fields but a request's, an acknowledgement's or one of offload's. */
union any_frame {
	struct wire_frame frame;
	struct wire_flow flow;
	struct wire_more more;
	struct wire_outcome outcome;
	struct wire_done done;
	struct wire_pull pull;
	struct wire_data data;
	struct wire_release release;
	struct wire_credit credit;
	struct wire_hang_up hang_up;
};

static void
note_fields(const union any_frame *any, struct reader *frame)
{
	switch (any->frame.type) {
	case FRAME_PADDING:
	case FRAME_PING:
		take(frame, sizeof(any->frame));
		note_rest("padding", frame);
		break;
	case FRAME_ACK:
		note_ack(frame);
		break;
	case FRAME_FLOW:
		take(frame, sizeof(any->flow));
		note_number("source", source = le32(any->flow.source));
		note_number("destination", destination = le32(any->flow.destination));
		break;
	case FRAME_REQUEST:
	case FRAME_DATAGRAM:
		note_request(frame);
		break;
	case FRAME_MORE:
		take(frame, sizeof(any->more));
		NUMBER("request", any->more.number);
		NUMBER("offset", any->more.offset);
		note_rest("payload", frame);
		break;
	case FRAME_DATA:
		take(frame, sizeof(any->data));
		NUMBER("request", any->data.number);
		NUMBER("offset", any->data.offset);
		note_rest("payload", frame);
		break;
	case FRAME_OUTCOME:
		take(frame, sizeof(any->outcome));
		NUMBER("request", any->outcome.first);
		NUMBER("count", any->outcome.count);
		NUMBER("credit", any->outcome.credit);
		break;
	case FRAME_DONE:
		take(frame, sizeof(any->done));
		NUMBER("request", any->done.first);
		NUMBER("credit", any->done.credit);
		break;
	case FRAME_PULL:
		take(frame, sizeof(any->pull));
		NUMBER("request", any->pull.number);
		NUMBER("length", any->pull.length);
		break;
	case FRAME_RELEASE:
		take(frame, sizeof(any->release));
		NUMBER("request", any->release.number);
		break;
	case FRAME_RECALL:
	case FRAME_RETURN:
		take(frame, sizeof(any->credit));
		NUMBER(any->frame.type == FRAME_RECALL ? "credit" : "returned", any->credit.total);
		break;
	case FRAME_HANG_UP:
		take(frame, sizeof(any->hang_up));
		NUMBER("name", any->hang_up.name);
		break;
	default:
		note_offload(any->frame.type, frame);
	}
}

/* Returns a group's answer, if one begins here. */
static const struct wire_members *
note_frames(const struct packet *packet)
{
	const struct wire_members *members = NULL;

	for (const uint8_t *at = packet->body; at < packet->end;) {
		const struct wire_frame *header = wf_frame_at(at, packet->end);
		struct reader frame = {at, wf_frame_end(header)};

		NAMED("frame", header->type);
		note_code(header);
		NUMBER("size", header->length);
		note_fields((const void *)header, &frame);
		note_rest("extra", &frame);
		if (header->type == FRAME_DATA && awaits_members) {
			members = (const void *)(at + sizeof(struct wire_data));
			awaits_members = false;
		}
		at = frame.end;
	}
	return members;
}

static void
note_members(const struct wire_members *members)
{
	notes_go_private();
	note_number("members.size", sizeof(*members));
	for (uint32_t i = 0; i < le32(members->count); i++) {
		note_bytes("member.ip", members->at[i].ip + 8, 8);
		NUMBER("member.port", members->at[i].port);
		NUMBER("member.endpoint", members->at[i].endpoint);
	}
}

static void
key_channel(const struct shared_key *key)
{
	const struct greeting *ours = &sealed.greetings[DIRECTION_OUT];
	const struct greeting *theirs = &sealed.greetings[DIRECTION_IN];

	wf_shield_destroy(sealed.shield);
	sealed.shield = wf_shield_create(sealed.common, ours->nonces->own);
	memcpy(sealed.shield->nonces[DIRECTION_IN], theirs->nonces->own, WIRE_NONCE_SIZE);
	CHECK(wf_shield_key(sealed.shield, key,
			    (struct wire_binding){
				    .label = WIRE_LABEL_CHANNEL,
				    .protection = ours->protection,
				    .traffic_class = ours->traffic_class,
				    .sender = {le32(ours->channel), le64(ours->identity)},
				    .receiver = {le32(theirs->channel), le64(theirs->identity)}}),
	      "no memory");
}

static void
note_greeting(const struct packet *packet, struct greeting *greeting)
{
	struct reader body = {packet->body, packet->end};
	TAKE(&body, wire_handshake, wire);

	CHECK(wf_greeting_read(packet, greeting) != GREETING_MALFORMED, "a greeting is refused");
	NUMBER("version.least", wire->version_least);
	NUMBER("version.most", wire->version_most);
	note_number("class", greeting->traffic_class);
	note_named("asks", greeting->protection);
	NUMBER("reserved", wire->reserved);
	note_flags("features", le64(wire->features));
	note_number("identity", greeting->identity);
	BYTES("cookie", greeting->cookie);
	while (wf_reader_left(&body) > 0) {
		const struct wire_frame *parameter = wf_frame_at(body.at, body.end);

		NAMED("parameter", parameter->type);
		NUMBER("code", parameter->code);
		NUMBER("size", parameter->length);
		if (parameter->type == PARAMETER_LIMITS) {
			TAKE(&body, wire_limits, limits);

			NUMBER("limits.datagram", limits->max_datagram);
			NUMBER("limits.window", limits->window);
			NUMBER("limits.delay", limits->ack_delay_ns);
		} else {
			TAKE(&body, wire_nonces, nonces);

			BYTES("nonces.own", nonces->own);
			BYTES("nonces.echo", nonces->echo);
			NUMBER("site", nonces->site);
		}
	}
}

static void
note_word_body(const struct packet *packet)
{
	const struct wire_signed_word *body = (const void *)packet->body;
	uint8_t type = packet->header->type;

	NUMBER(type == PACKET_CHECK || type == PACKET_ECHO ? "nonce" : "identity", body->word);
	if (packet->header->protection != PROTECTION_NONE)
		NUMBER("site", body->site);
}

static void
note_signature(const struct wire_signature *signature)
{
	for (size_t i = 0; i < WIRE_SIGNERS; i++)
		NUMBER("key_id", signature->ids[i]);
	for (size_t i = 0; i < WIRE_SIGNERS; i++)
		BYTES("signature", signature->tags[i]);
}

static void
note_checksum(const struct recorded *recorded)
{
	note_number("checksum",
		    little_endian(recorded->bytes + recorded->length - WIRE_CHECKSUM_SIZE,
				  WIRE_CHECKSUM_SIZE));
}

/* Any packet but frames. */
static void
note_about_channel(const struct recorded *recorded, const struct packet *packet)
{
	const struct shared_key *key;

	if (packet->header->type <= PACKET_ACCEPT)
		note_greeting(packet,
			      &sealed.greetings[recorded->outbound ? DIRECTION_OUT : DIRECTION_IN]);
	else
		note_word_body(packet);
	if (packet->header->protection != PROTECTION_NONE)
		note_signature((const void *)packet->end);
	note_checksum(recorded);
	if (packet->header->protection == PROTECTION_NONE)
		return;
	key = wf_keyring_verify(&sealed.common->keyring, packet);
	CHECK(key != NULL, "the library finds a signature forged");
	if (packet->header->type == PACKET_ACCEPT)
		key_channel(key);
}

/* A shield opens only what comes in, so for the rest it is turned round. */
static void
turn_shield(void)
{
	struct direction_secret in = sealed.shield->secrets[DIRECTION_IN];

	wf_shield_rest(sealed.shield);
	sealed.shield->secrets[DIRECTION_IN] = sealed.shield->secrets[DIRECTION_OUT];
	sealed.shield->secrets[DIRECTION_OUT] = in;
}

static void
note_shielded(const struct recorded *recorded, const struct wire_header *header)
{
	const uint8_t *tag = recorded->bytes + recorded->length - WIRE_TAG_SIZE;
	const uint8_t *clear;
	struct packet packet;
	uint64_t proof;

	if (recorded->outbound)
		turn_shield();
	clear = wf_shield_open(sealed.shield, wf_widen(le32(header->number), WIRE_FIRST_NUMBER),
			       recorded->bytes, recorded->length);
	if (recorded->outbound)
		turn_shield();
	CHECK(clear != NULL && wf_packet_check_opened(clear, recorded->length, &packet),
	      "the library cannot open a protected packet");
	if (header->protection == PROTECTION_SIGNED)
		note_frames(&packet);
	else
		note_bytes("encrypted", header + 1, packet.end - packet.body);
	note_bytes("gcm_tag", tag, WIRE_TAG_SIZE);
	notes_go_private();
	CHECK(wf_shield_prove(sealed.shield, DIRECTION_IN, 0, SCENE_TOKEN, &proof), "no memory");
	note_number("proof_of_token", proof);
	if (header->protection == PROTECTION_ENCRYPTED)
		note_frames(&packet);
}

static void
note_raw(const struct recorded *recorded)
{
	bool is_checked = recorded->bytes[0] == PACKET_RAW_CHECKED;

	note_bytes("payload", recorded->bytes + 1,
		   recorded->length - 1 - (is_checked ? WIRE_CHECKSUM_SIZE : 0));
	CHECK(!is_checked || wf_packet_intact(recorded->bytes, recorded->length),
	      "the library finds a raw datagram corrupt");
	if (is_checked)
		note_checksum(recorded);
}

static void
note_packet(const struct recorded *recorded)
{
	const struct wire_header *header = (const void *)recorded->bytes;
	struct packet packet = {header, (const void *)(header + 1),
				recorded->bytes + recorded->length};
	const struct wire_members *members;

	NAMED("type", header->type);
	if (header->type == PACKET_RAW || header->type == PACKET_RAW_CHECKED) {
		note_raw(recorded);
		return;
	}
	note_flags("flags", header->flags);
	NUMBER("path", header->path);
	NAMED("protection", header->protection);
	if (header->type == PACKET_REFUSE)
		NAMED("reason", header->number);
	else
		NUMBER("number", header->number);
	NUMBER("receiver", header->receiver);
	NUMBER("sender", header->sender);
	if (wf_packet_is_shielded(header, recorded->length)) {
		note_shielded(recorded, header);
	} else if (recorded->piped && header->type == PACKET_FRAMES) {
		CHECK(wf_packet_check_bare(&packet, false), "a lossless packet is refused");
		note_frames(&packet);
	} else {
		CHECK(wf_packet_check(header, recorded->length, &packet) == PACKET_SOUND,
		      "the library finds a packet corrupt or malformed");
		if (header->type != PACKET_FRAMES) {
			note_about_channel(recorded, &packet);
			return;
		}
		members = note_frames(&packet);
		note_checksum(recorded);
		if (members != NULL)
			note_members(members);
	}
}

char *
library_reads(const char *path)
{
	const struct recording *recording = recording_read(path);
	struct keyring keyring;

	OK(wf_keys_read(scene_key_file(), &keyring));
	sealed.common = wf_shield_common_create(&keyring, WIRE_LOSSLESS_DATAGRAM);
	sealed.shield = NULL;
	notes_begin();
	for (uint32_t i = 0; i < recording->count; i++)
		note_packet(&recording->packets[i]);
	wf_shield_destroy(sealed.shield);
	wf_shield_common_destroy(sealed.common);
	return notes_end();
}
