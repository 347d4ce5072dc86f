#include "outsider.h"

struct outsider outsider;

void
outsider_renew(void)
{
	outsider.self.id++;
	bytes_fill(outsider.self.nonce, sizeof(outsider.self.nonce), outsider.self.id);
	memset(outsider.self.echo, 0, sizeof(outsider.self.echo));
	outsider.next = outsider.newest = 0xffffffc0;
	puppet.id = outsider.self.id;
	puppet.remote_id = 0;
}

void
outsider_enter(struct role near, enum level level)
{
	stage_open(near, near);
	outsider = (struct outsider){
		.keys = "A",
		.self = {.id = 0x01020304, .identity = 0x1d, .protection = level, .site = 0x517e}};
	puppet = (struct puppet){.identity = outsider.self.identity,
				 .version_least = 1,
				 .version_most = 1,
				 .parameters = {USUAL_LIMITS}};
	outsider_renew();
	OK(wharf_address_parse("198.18.0.9:9", &puppet.address));
	lab.near.peer = node_peer(&lab.near, puppet.address);
}

void
outsider_enter_connected(enum level level)
{
	outsider_enter(ROLE(level), level);
	outsider_connect();
}

struct sim_datagram *
outsider_greeting(enum packet_type type)
{
	const struct party *self = &outsider.self;
	struct sim_datagram *packet = zeroed(sizeof(*packet));
	uint8_t *at;

	puppet.protection = self->protection;
	puppet.traffic_class = self->traffic_class;
	puppet_draft_greeting(packet, type);
	if (self->protection == PLAIN) {
		reference_add_checksum(packet);
		return packet;
	}
	at = number_put(number_put(packet->bytes + packet->length, 2, 0x81), 2, 44);
	if (type != PACKET_CHALLENGE)
		memcpy(at, self->nonce, 16);
	memcpy(at + 16, self->echo, 16);
	number_put(at + 32, 8, self->site);
	packet->length += 44;
	reference_sign(packet, outsider.keys);
	return packet;
}

struct sim_datagram *
outsider_word(enum packet_type type, uint32_t number, uint64_t word, uint64_t site)
{
	struct sim_datagram *packet = zeroed(sizeof(*packet));

	puppet_draft_word(packet, type, number, word);
	number_put(packet->bytes + packet->length, 8, site);
	packet->length += 8;
	reference_sign(packet, outsider.keys);
	return packet;
}

struct sim_datagram *
outsider_frames(const struct frame *frames)
{
	struct sim_datagram *packet = zeroed(sizeof(*packet));

	puppet_draft(packet, frames);
	reference_seal(&outsider.out, outsider.next++, packet);
	return packet;
}

void
outsider_heed(enum packet_type type, const char *keys)
{
	const struct sim_datagram *greeting = wiretap_last(&lab.near, type);

	CHECK(reference_is_signed(greeting, keys), "it is not signed by %s", keys);
	outsider.near = reference_party(greeting);
	puppet.remote_id = outsider.near.id;
	memcpy(&puppet.cookie, greeting->bytes + AT_COOKIE, 32);
	if (type == PACKET_CHALLENGE || type == PACKET_ACCEPT)
		SAME(outsider.near.echo, outsider.self.nonce, 16);
	else
		memcpy(outsider.self.echo, outsider.near.nonce, 16);
}

static void
derive(void)
{
	outsider.out = reference_secrets('A', &outsider.self, &outsider.near);
	outsider.in = reference_secrets('A', &outsider.near, &outsider.self);
}

void
outsider_connect(void)
{
	static const uint8_t zeros[16];

	wiretap_forget();
	wiretap_deliver(outsider_greeting(PACKET_HELLO));
	outsider_heed(PACKET_CHALLENGE, "A");
	SAME(outsider.near.nonce, zeros, sizeof(zeros));
	wiretap_deliver(outsider_greeting(PACKET_CONFIRM));
	outsider_heed(PACKET_ACCEPT, "A");
	CHECK(outsider.near.protection == outsider.self.protection, "it has another level");
	derive();
}

void
outsider_accept(void)
{
	lab_run(ONE_WAY);
	outsider_heed(PACKET_HELLO, "A");
	bytes_fill(&puppet.cookie, 32, 1);
	wiretap_deliver(outsider_greeting(PACKET_CHALLENGE));
	SAME(wiretap_last(&lab.near, PACKET_CONFIRM)->bytes + AT_COOKIE, &puppet.cookie, 32);
	outsider_heed(PACKET_CONFIRM, "A");
	derive();
	wiretap_deliver(outsider_greeting(PACKET_ACCEPT));
}

void
outsider_tell(const struct frame *frames)
{
	wiretap_forget();
	wiretap_deliver(outsider_frames(frames));
	lab_run(ONE_WAY);
}

/* False if it is of another type. */
static bool
open_frames(const struct sim_datagram *packet, struct sim_datagram *clear)
{
	uint64_t number = reference_number(packet, outsider.newest);

	if (packet->bytes[0] != PACKET_FRAMES)
		return false;
	*clear = *packet;
	CHECK(reference_open(&outsider.in, number, clear), "packet %#jx is not authentic",
	      (uintmax_t)number);
	outsider.newest = RTE_MAX(outsider.newest, number);
	return true;
}

bool
outsider_was_told(const struct frame *frames)
{
	struct sim_datagram sought;
	struct sim_datagram clear;
	bool found = false;

	puppet_draft(&sought, frames);
	EACH_CAPTURED(at) {
		found |= open_frames(&at->packet, &clear) &&
			 memmem(clear.bytes, clear.length, sought.bytes + AT_BODY,
				sought.length - AT_BODY) != NULL;
	}
	return found;
}

int
outsider_result(uint64_t number)
{
	struct sim_datagram clear;
	int result = NO_RESULT;

	EACH_CAPTURED(at) {
		const uint8_t *frame = NULL;

		if (!open_frames(&at->packet, &clear))
			continue;
		while ((frame = frame_in(&clear, FRAME_OUTCOME, frame)) != NULL) {
			if (number - number_at(frame + 4, 8) < number_at(frame + 12, 4))
				result = frame[1];
		}
	}
	return result;
}
