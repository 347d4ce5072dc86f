/*
 * The first channel between two loops, and the first request of each kind. A shortage may delay a
 * request or fail it, and it must then work when it is posted again.
 */
#include <string.h>
#include <sys/uio.h>

#include "pair.h"

TestSuite(talking, .timeout = 240);

/* An exchange returns whether it worked. */
#define DO(exchange)                                                                               \
	do {                                                                                       \
		if (!(exchange)) {                                                                 \
			scarcity_excuse(HERE, #exchange);                                          \
			CHECK(exchange, #exchange " failed again");                                \
		}                                                                                  \
		scarcity_relent();                                                                 \
	} while (0)

#define POST(party, done, ...) post(&(party), done, (struct wharf_request){__VA_ARGS__})

static const char *link_name;
static const char *policy;

static uint8_t story[PAIR_BYTES], landed[PAIR_BYTES];
static _Alignas(uint64_t) uint8_t memory[PAIR_BYTES];
static struct wharf_remote region;

/* False if it was refused, and so will have no completion. */
static bool
post(const struct party *party, ticket *done, struct wharf_request request)
{
	int result;

	*done = (ticket){0};
	request.context = done;
	if (request.peer == 0)
		request.peer = request.op == WHARF_OP_RECEIVE ? WHARF_PEER_ANY : party->peer;
	check_forget();
	result = wharf_post(party->endpoint, &request, 1);
	if (result != 1)
		check_refused(HERE, "wharf_post", result, ENOMEM, "memory");
	return result == 1;
}

static bool
succeeds(const ticket *done)
{
	UNTIL(done->op != 0);
	return done->status == WHARF_STATUS_OK;
}

static bool
writes(bool in_pieces)
{
	const size_t half = PAIR_BYTES / 2;
	const struct iovec pieces[] = {{story, half}, {story + half, half}};
	const struct wharf_range ranges[] = {{region, half},
					     {{region.key, region.token, half}, half}};
	ticket done;

	memset(memory, BLANK, sizeof(memory));
	if (!(in_pieces ? POST(near, &done, .op = WHARF_OP_WRITE, .pieces = pieces,
			       .piece_count = 2, .ranges = ranges, .range_count = 2) :
			  POST(near, &done, .op = WHARF_OP_WRITE, .buffer = story,
			       .length = PAIR_BYTES, .remote = region)))
		return false;
	if (succeeds(&done))
		SAME(memory, story, PAIR_BYTES);
	else if (done.effect == WHARF_EFFECT_NONE)
		UNTOUCHED(memory, PAIR_BYTES);
	return done.status == WHARF_STATUS_OK;
}

static bool
reads(void)
{
	ticket done;

	memset(landed, BLANK, sizeof(landed));
	if (!POST(near, &done, .op = WHARF_OP_READ, .buffer = landed, .length = PAIR_BYTES,
		  .remote = region) ||
	    !succeeds(&done))
		return false;
	SAME(landed, memory, PAIR_BYTES);
	return true;
}

/* It takes effect once, or else says that it may not have. */
static bool
adds(void)
{
	const uint8_t before = memory[0], one = 1;
	uint8_t old = ~before;
	ticket done;

	if (!POST(near, &done, .op = WHARF_OP_ATOMIC, .buffer = &old, .length = 1, .remote = region,
		  .atomic = {&one, NULL, WHARF_ATOMIC_ADD, WHARF_TYPE_UINT8}))
		return false;
	if (succeeds(&done))
		CHECK(old == before && memory[0] == (uint8_t)(before + 1), "it did not add once");
	else
		CHECK(memory[0] == before || done.effect == WHARF_EFFECT_UNKNOWN, "it did add");
	return done.status == WHARF_STATUS_OK;
}

/* The receive comes late, so the message is held, or its envelope is and it is then pulled. */
static bool
sends(size_t length, uint32_t flags)
{
	const struct wharf_request receive = {.op = WHARF_OP_RECEIVE,
					      .flags = flags & WHARF_TAGGED,
					      .buffer = landed,
					      .length = PAIR_BYTES};
	ticket sent, received;

	memset(landed, BLANK, sizeof(landed));
	if (!POST(near, &sent, .op = WHARF_OP_SEND, .flags = flags, .buffer = story,
		  .length = length))
		return false;
	UNTIL(sent.op != 0 || party_stats(&far).held_messages > 0);
	if (sent.op != 0 && sent.status != WHARF_STATUS_OK)
		return false;
	DO(post(&far, &received, receive));
	while (!succeeds(&received) && party_stats(&far).held_messages > 0) {
		scarcity_excuse(HERE, wharf_completion_describe(&received));
		CHECK(post(&far, &received, receive), "%s", wharf_error());
	}
	if (!succeeds(&sent) || received.status != WHARF_STATUS_OK)
		return false;
	CHECK(received.length == length, "%lu bytes came", received.length);
	SAME(landed, story, length);
	return true;
}

static struct wharf_endpoint *
open_kind(const struct party *party, enum wharf_kind kind)
{
	const struct wharf_endpoint_options options = {.size = sizeof(options), .kind = kind};
	struct wharf_endpoint *endpoint;

	TRY(wharf_endpoint_open(party->loop, party->cq, &options, &endpoint));
	return endpoint;
}

static wharf_peer_t
peer_for(const struct wharf_endpoint *endpoint)
{
	const struct wharf_address address = wharf_endpoint_address(endpoint);
	wharf_peer_t peer;

	TRY(wharf_peer_insert_address(near.loop, &address, NULL, &peer));
	return peer;
}

static bool
resolves(wharf_peer_t group)
{
	wharf_peer_t member;
	ticket done;

	if (!POST(near, &done, .op = WHARF_OP_RESOLVE, .peer = group) || !succeeds(&done))
		return false;
	CHECK(wharf_group_members(near.loop, group, &member, 1) == 1, "it has no member");
	return true;
}

static void
pause_us(uint64_t duration)
{
	for (const uint64_t since = pair_now_us(); pair_now_us() < since + duration;)
		pair_turn(since);
}

/* An event for which there is no memory is counted instead. */
static bool
hears(const struct party *party, enum wharf_event_kind kind, uint64_t dropped)
{
	UNTIL(party->events[kind].kind != 0 || near.events[WHARF_EVENT_REJECTED].kind != 0 ||
	      near.events[WHARF_EVENT_DISCONNECTED].kind != 0 ||
	      far.events[WHARF_EVENT_DISCONNECTED].kind != 0 ||
	      party_stats(&near).events_dropped + party_stats(&far).events_dropped > dropped);
	return party->events[kind].kind != 0;
}

static bool
connects(wharf_peer_t listener)
{
	const uint64_t dropped =
		party_stats(&near).events_dropped + party_stats(&far).events_dropped;
	struct wharf_endpoint *caller = open_kind(&near, WHARF_KIND_CONNECTED);
	struct wharf_endpoint *acceptor = open_kind(&far, WHARF_KIND_CONNECTED);

	/* Whatever is left of an earlier try comes first. */
	pause_us(400);
	memset(near.events, 0, sizeof(near.events));
	memset(far.events, 0, sizeof(far.events));
	TRY(wharf_connect(caller, listener, story, 10));
	if (!hears(&far, WHARF_EVENT_CALL, dropped))
		return false;
	SAME(far.events[WHARF_EVENT_CALL].data, story, 10);
	TRY(wharf_accept(acceptor, far.events[WHARF_EVENT_CALL].call, story, 20));
	if (!hears(&near, WHARF_EVENT_CONNECTED, dropped))
		return false;
	SAME(near.events[WHARF_EVENT_CONNECTED].data, story, 20);
	return hears(&far, WHARF_EVENT_CONNECTED, dropped);
}

static void
start_with(uint32_t flags)
{
	const struct wharf_region_options options = {.size = sizeof(options), .flags = flags};
	struct wharf_region *registered;

	bytes_fill(story, sizeof(story), 1);
	pair_open(link_name, policy);
	OK(wharf_region_register(far.device, memory, sizeof(memory),
				 WHARF_ACCESS_READ | WHARF_ACCESS_WRITE | WHARF_ACCESS_ATOMIC,
				 &options, &registered));
	region = wharf_region_remote(registered);
	scarcity_begin();
}

static void
write_first(void)
{
	start_with(0);
	DO(writes(false));
	pair_close();
}

/* A shortage may put the device's first transfer off, but only for a few pauses between rails. */
#define DO_UNTIL_MORE(counter, exchange)                                                           \
	for (uint64_t before = party_stats(&near).counter, tries = 0;                              \
	     party_stats(&near).counter == before; tries++) {                                      \
		CHECK(tries < 8, #exchange " never adds to " #counter);                            \
		DO(exchange);                                                                      \
		pause_us(tries == 0 ? 50 : 1000 << tries);                                         \
	}

static void
lend_first(void)
{
	start_with(0);
	DO_UNTIL_MORE(offloaded_bytes, writes(false));
	DO_UNTIL_MORE(offloaded_bytes, reads());
	DO_UNTIL_MORE(offloaded_bytes, sends(PAIR_BYTES, 0));
	pair_close();
}

static void
lease_first(void)
{
	const struct wharf_region_options direct = {.size = sizeof(direct),
						    .flags = WHARF_REGION_DIRECT};
	struct wharf_region *local;

	start_with(WHARF_REGION_DIRECT);
	DO_UNTIL_MORE(direct_requests, writes(false));
	TRY(wharf_region_register(near.device, landed, sizeof(landed), WHARF_ACCESS_WRITE, &direct,
				  &local));
	DO_UNTIL_MORE(direct_requests, reads());
	pair_close();
}

static void
try_each_request(void)
{
	struct wharf_endpoint *group;
	wharf_peer_t peer;

	start_with(0);
	DO(writes(false));
	DO(writes(true));
	DO(reads());
	DO(adds());
	DO(sends(100, WHARF_INLINE));
	DO(sends(3000, WHARF_TAGGED));
	DO(sends(PAIR_BYTES, 0));
	group = open_kind(&far, WHARF_KIND_GROUP);
	TRY(wharf_group_add(group, far.endpoint));
	peer = peer_for(group);
	DO(resolves(peer));
	peer = peer_for(open_kind(&far, WHARF_KIND_LISTENER));
	DO(connects(peer));
	pair_close();
}

#define TALK(name, link_, policy_, script, least)                                                  \
	Test(talking, name)                                                                        \
	{                                                                                          \
		link_name = (link_);                                                               \
		policy = (policy_);                                                                \
		scarcity_sweep(script, least);                                                     \
	}

TALK(each_request_plain, "sim", NULL, try_each_request, 30)
TALK(each_request_encrypted, "sim", "encrypted", try_each_request, 30)
TALK(first_loan, "sim,offload=1K", NULL, lend_first, 10)
TALK(first_lease, "sim,offload=1K", NULL, lease_first, 10)
TALK(first_write_on_udp, "udp", NULL, write_first, 1)
TALK(first_write_on_a_ring_port, "ring", NULL, write_first, 1)
