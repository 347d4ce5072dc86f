#include "wiretap.h"

#include "base/address.h"

struct wiretap wiretap;

static struct hold {
	const struct node *from;
	uint8_t type;
	const struct sim_datagram *first;
} hold;

static bool
matches(const struct sim_datagram *packet, const struct node *from, uint8_t type)
{
	return wf_address_equal(&packet->from, &from->address) &&
	       (type == ANY_PACKET || packet->bytes[0] == type);
}

static void
copy(struct sim_datagram *to, const struct sim_datagram *from)
{
	memcpy(to, from, offsetof(struct sim_datagram, bytes) + from->length);
}

static bool
tap(struct sim_datagram *packet, void *context)
{
	struct captured *captured;

	if (wiretap.muted) {
		wiretap.muted_count++;
		copy(&wiretap.last_muted, packet);
		return false;
	}
	captured = zeroed(sizeof(*captured));
	copy(&captured->packet, packet);
	*(wiretap.first == NULL ? &wiretap.first : &wiretap.last->next) = captured;
	wiretap.last = captured;
	if (hold.from == NULL || !matches(packet, hold.from, hold.type))
		return wiretap.meddler == NULL || wiretap.meddler(packet, context);
	if (hold.first == NULL)
		hold.first = &captured->packet;
	return false;
}

void
wiretap_start(void)
{
	wiretap = (struct wiretap){0};
	wiretap_let_pass();
	lab.meddler = tap;
}

void
wiretap_forget(void)
{
	wiretap.first = NULL;
}

const struct sim_datagram *
wiretap_find(const struct node *from, uint8_t type)
{
	const struct sim_datagram *newest = NULL;

	EACH_CAPTURED(at) {
		if (matches(&at->packet, from, type))
			newest = &at->packet;
	}
	return newest;
}

const struct sim_datagram *
wiretap_last(const struct node *from, uint8_t type)
{
	const struct sim_datagram *newest = wiretap_find(from, type);

	CHECK(newest != NULL, "no packet of type %#x was sent", type);
	return newest;
}

bool
wiretap_shows(const void *bytes, size_t length)
{
	EACH_CAPTURED(at) {
		if (memmem(at->packet.bytes, at->packet.length, bytes, length) != NULL)
			return true;
	}
	return false;
}

void
wiretap_hold(const struct node *from, uint8_t type)
{
	if (hold.from != from || hold.type != type)
		hold = (struct hold){.from = from, .type = type};
}

const struct sim_datagram *
wiretap_intercept(const struct node *from, uint8_t type)
{
	wiretap_hold(from, type);
	for (uint64_t start = lab_now(); hold.first == NULL;) {
		CHECK(lab_now() - start < PEER_TIMEOUT, "no packet of type %#x was sent", type);
		lab_run(RTE_MAX(MICROSECOND, (lab_now() - start) / 64));
	}
	return hold.first;
}

void
wiretap_let_pass(void)
{
	hold = (struct hold){0};
}

void
wiretap_deliver(const struct sim_datagram *packet)
{
	wf_sim_inject(lab.network, packet);
	lab_run(0);
}

void
wiretap_reflect(struct sim_datagram *packet)
{
	const struct wharf_address from = packet->from;

	packet->from = packet->to;
	packet->to = from;
}
