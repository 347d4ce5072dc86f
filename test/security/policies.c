/* The policies of regions and endpoints, against a channel of each level. */
#include <wharf/atomic.h>
#include <wharf/raw.h>

#include "core/endpoint.h"
#include "inert.h"
#include "outsider.h"

#define TOKEN  UINT64_C(0x70ce270ce270ce27)
#define LENGTH 64

STAGE_SUITE(policies);

/* lab.near's device takes anything, and lab.far has opened a channel to it. */
static void
open_mixed(enum level channel)
{
	stage_open(ROLE(PLAIN), ROLE(channel));
	lab_deliver(&lab.far, &lab.near);
	lab_run(MILLISECOND);
	wiretap_forget();
}

static enum wharf_cause
verdict(enum level channel, uint32_t policy, bool has_token)
{
	if (policy > level_policy(channel))
		return WHARF_CAUSE_POLICY;
	return has_token || policy == WHARF_POLICY_NONE ? WHARF_CAUSE_NONE : WHARF_CAUSE_TOKEN;
}

static void
check_verdict(const char *where, const ticket *request, enum wharf_cause cause)
{
	stage_check_end(where, request,
			cause == WHARF_CAUSE_NONE ? WHARF_STATUS_OK : WHARF_STATUS_REMOTE_ACCESS,
			cause);
	if (cause != WHARF_CAUSE_NONE && request->effect != WHARF_EFFECT_NONE)
		check_fail(where, "it may have had an effect");
}

/* Every way to name a region. Those that name two have lab.near's own as the other. */
static void
try_region(struct wharf_remote remote, const uint8_t *memory, enum wharf_cause cause)
{
	static const uint64_t one = 1;
	uint8_t *copy = blank(LENGTH);
	void *story = (void *)lab.story;
	const struct wharf_range ranges[] = {{lab.near.region, 8}, {remote, 8}};
	const struct wharf_request requests[] = {
		{.op = WHARF_OP_WRITE, .buffer = story, .length = LENGTH, .remote = remote},
		{.op = WHARF_OP_READ, .buffer = copy, .length = LENGTH, .remote = remote},
		{.op = WHARF_OP_WRITE,
		 .buffer = story,
		 .length = 16,
		 .ranges = ranges,
		 .range_count = 2},
		{.op = WHARF_OP_WRITE,
		 .flags = WHARF_NOTIFY,
		 .buffer = story,
		 .length = 8,
		 .remote = lab.near.region,
		 .notify = remote},
		{.op = WHARF_OP_ATOMIC,
		 .length = 8,
		 .remote = remote,
		 .atomic = {&one, NULL, WHARF_ATOMIC_ADD, WHARF_TYPE_UINT64}},
		{.op = WHARF_OP_SEND, .flags = WHARF_INVALIDATE, .remote = remote},
	};
	uint64_t denied = node_stats(&lab.near).requests_denied;

	memset(lab.near.memory, BLANK, REGION_BYTES);
	for (size_t i = 0; i < RTE_DIM(requests); i++) {
		struct wharf_request request = requests[i];

		request.peer = lab.far.peer;
		check_verdict(HERE, lab_post(lab.far.endpoint, request), cause);
		denied += cause != WHARF_CAUSE_NONE;
		COUNTED(&lab.near, requests_denied, denied);
	}
	if (cause == WHARF_CAUSE_NONE) {
		SAME(copy, lab.story, LENGTH);
		return;
	}
	UNTOUCHED(memory, LENGTH);
	UNTOUCHED(copy, LENGTH);
	UNTOUCHED(lab.near.memory, REGION_BYTES);
}

Test(policies, region_needs_its_level_and_then_its_token)
{
	EACH_LEVEL(channel) {
		for (uint32_t policy = WHARF_POLICY_NONE; policy <= WHARF_POLICY_ENCRYPTED;
		     policy++) {
			open_mixed(channel);
			for (int has_token = 0; has_token < 2; has_token++) {
				uint8_t *memory = blank(LENGTH);
				struct wharf_remote remote = wharf_region_remote(
					node_share(&lab.near, memory, LENGTH, policy));

				stage_title("policy %u, token %d", policy, has_token);
				remote.token ^= !has_token;
				try_region(remote, memory, verdict(channel, policy, has_token));
			}
		}
	}
}

static struct wharf_endpoint *
open_guarded(enum wharf_kind kind, uint32_t policy, struct wharf_endpoint *queue)
{
	return OPEN(.kind = kind, .policy = policy, .receive_queue = queue,
		    .token = policy == WHARF_POLICY_NONE ? 0 : TOKEN);
}

/* Gives lab.far a new endpoint, aimed at `target`. */
static void
aim_at(const struct wharf_endpoint *target, enum wharf_kind kind, bool has_token)
{
	lab.far.endpoint = node_open(&lab.far, (struct wharf_endpoint_options){.kind = kind});
	lab.far.peer = node_peer(&lab.far, wharf_endpoint_address(target));
	OK(wharf_peer_set_token(lab.far.loop, lab.far.peer, TOKEN ^ !has_token));
}

static void
try_message(enum wharf_kind kind, struct wharf_endpoint *queue, enum wharf_cause cause)
{
	uint8_t *buffer = blank(LENGTH);
	const ticket *receive =
		POST(queue, .op = WHARF_OP_RECEIVE, .buffer = buffer, .length = LENGTH);

	/* A datagram's sender is never told. */
	check_verdict(HERE, node_send(&lab.far, LENGTH),
		      kind == WHARF_KIND_UNRELIABLE ? WHARF_CAUSE_NONE : cause);
	lab_run(MILLISECOND);
	CHECK(is_pending(receive) == (cause != WHARF_CAUSE_NONE), "the receive disagrees");
	if (cause == WHARF_CAUSE_NONE)
		SAME(buffer, lab.story, LENGTH);
	else
		UNTOUCHED(buffer, LENGTH);
}

static struct wharf_event
next_event(const struct node *node)
{
	struct wharf_event event = {.size = sizeof(event)};

	lab_run(10 * MILLISECOND);
	OK(wharf_event_poll(node->loop, &event));
	return event;
}

static void
try_call(enum wharf_cause cause)
{
	struct wharf_event event;

	OK(wharf_connect(lab.far.endpoint, lab.far.peer, NULL, 0));
	CHECK(next_event(&lab.near).kind == (cause == WHARF_CAUSE_NONE ? WHARF_EVENT_CALL : 0),
	      "the listener disagrees");
	event = next_event(&lab.far);
	CHECK(event.kind == (cause == WHARF_CAUSE_NONE ? 0 : WHARF_EVENT_REJECTED) &&
		      event.cause == cause,
	      "the caller has \"%s\", with cause %u", wharf_event_name(event.kind), event.cause);
}

static void
try_endpoints(uint32_t policy, bool has_token, enum wharf_cause cause)
{
	struct wharf_endpoint *queue = OPEN(.kind = WHARF_KIND_RECEIVE_QUEUE);
	uint64_t denied = node_stats(&lab.near).requests_denied;

	for (enum wharf_kind kind = WHARF_KIND_RELIABLE; kind <= WHARF_KIND_UNRELIABLE; kind++) {
		struct wharf_endpoint *target = open_guarded(kind, policy, NULL);

		aim_at(target, kind, has_token);
		try_message(kind, target, cause);
	}
	/* A neighbour with no policy must not open the shared queue to this one's senders. */
	open_guarded(WHARF_KIND_RELIABLE, WHARF_POLICY_NONE, queue);
	aim_at(open_guarded(WHARF_KIND_RELIABLE, policy, queue), WHARF_KIND_RELIABLE, has_token);
	try_message(WHARF_KIND_RELIABLE, queue, cause);

	memset(lab.near.memory, BLANK, LENGTH);
	check_verdict(HERE, node_write(&lab.far, LENGTH, lab.near.region), cause);
	if (cause != WHARF_CAUSE_NONE)
		UNTOUCHED(lab.near.memory, LENGTH);

	aim_at(open_guarded(WHARF_KIND_GROUP, policy, NULL), WHARF_KIND_RELIABLE, has_token);
	check_verdict(HERE, POST(lab.far.endpoint, .op = WHARF_OP_RESOLVE, .peer = lab.far.peer),
		      cause);

	aim_at(open_guarded(WHARF_KIND_LISTENER, policy, NULL), WHARF_KIND_CONNECTED, has_token);
	try_call(cause);
	COUNTED(&lab.near, requests_denied, denied + (cause == WHARF_CAUSE_NONE ? 0 : 6));
}

Test(policies, each_kind_of_endpoint_needs_its_level_and_then_its_token)
{
	EACH_LEVEL(channel) {
		for (uint32_t policy = WHARF_POLICY_NONE; policy <= WHARF_POLICY_ENCRYPTED;
		     policy++) {
			open_mixed(channel);
			for (int has_token = 0; has_token < 2; has_token++) {
				stage_title("policy %u, token %d", policy, has_token);
				try_endpoints(policy, has_token,
					      verdict(channel, policy, has_token));
			}
		}
	}
}

/* Several at once, since those after the first may take a shorter way. */
static void
check_sends(struct wharf_endpoint *endpoint, wharf_peer_t peer, bool may_leave)
{
	const ticket *sends[3];

	wiretap_forget();
	for (size_t i = 0; i < RTE_DIM(sends); i++)
		sends[i] = POST(endpoint, .op = WHARF_OP_SEND, .peer = peer,
				.buffer = (void *)lab.story, .length = LENGTH);
	for (size_t i = 0; i < RTE_DIM(sends); i++) {
		if (may_leave) {
			WORKS(sends[i]);
			continue;
		}
		FAILS(sends[i], DENIED, POLICY);
		CHECK(sends[i]->effect == WHARF_EFFECT_NONE, "it may have had an effect");
	}
	lab_run(MILLISECOND);
	CHECK(may_leave || !wiretap_shows(lab.story, 8), "its bytes left");
}

static void
try_leaving(enum level channel, enum level level)
{
	for (enum wharf_kind kind = WHARF_KIND_RELIABLE; kind <= WHARF_KIND_UNRELIABLE; kind++) {
		const struct wharf_endpoint_options sink = {.kind = kind};
		struct wharf_endpoint *endpoint = open_guarded(kind, level_policy(level), NULL);
		wharf_peer_t peer =
			node_peer(&lab.near, wharf_endpoint_address(node_open(&lab.far, sink)));

		check_sends(endpoint, peer, channel >= level);
		check_sends(endpoint, peer, channel >= level);
	}
}

static void
try_calling(enum level channel, enum level level)
{
	const struct wharf_endpoint_options listener = {.kind = WHARF_KIND_LISTENER};
	struct wharf_event event;

	wiretap_forget();
	OK(wharf_connect(
		OPEN(.kind = WHARF_KIND_CONNECTED, .policy = level_policy(level)),
		node_peer(&lab.near, wharf_endpoint_address(node_open(&lab.far, listener))),
		lab.story, LENGTH));
	CHECK(next_event(&lab.far).kind == (channel >= level ? WHARF_EVENT_CALL : 0),
	      "the listener disagrees");
	if (channel >= level)
		return;
	event = EVENT(REJECTED, DENIED);
	cr_assert_eq(event.cause, WHARF_CAUSE_POLICY);
	cr_assert(!wiretap_shows(lab.story, 8));
}

Test(policies, nothing_leaves_an_endpoint_on_a_weaker_channel)
{
	EACH_PROTECTED(level) {
		EACH_LEVEL(channel) {
			open_mixed(channel);
			stage_title("the endpoint's level is %d", level);
			try_leaving(channel, level);
			try_calling(channel, level);
		}
		/* With no channel yet, it opens one that will do. */
		stage_pair(PLAIN);
		try_leaving(level, level);
		cr_assert_eq(node_circuit(&lab.near)->channel.protection, level);
	}
}

/* It may get a stronger channel, or fail, but what it posts must not go in the clear. */
Test(policies, nothing_leaves_on_a_plain_channel_that_was_opening)
{
	for (uint64_t delay = 0; delay <= 2 * ROUND_TRIP; delay += ONE_WAY / 2) {
		for (int near_opens = 0; near_opens < 2; near_opens++) {
			const ticket *send;

			stage_pair(PLAIN);
			stage_title("after %ju ns, near opens %d", (uintmax_t)delay, near_opens);
			node_send(near_opens ? &lab.near : &lab.far, 0);
			lab_run(delay);
			lab.near.endpoint = OPEN(.policy = WHARF_POLICY_ENCRYPTED);
			send = node_send(&lab.near, LENGTH);
			lab_run(10 * MILLISECOND);
			CHECK(!is_pending(send), "it is stuck");
			if (node_circuit(&lab.near)->channel.protection == ENCRYPTED)
				WORKS(send);
			else
				FAILS(send, DENIED, POLICY);
			CHECK(!wiretap_shows(lab.story, 8), "its bytes left");
		}
	}
}

/* The acceptor has no policy, and answers in a class of its own. */
static struct wharf_endpoint *
accept_in_class_1(enum level level)
{
	const struct wharf_endpoint_options caller = {.kind = WHARF_KIND_CONNECTED,
						      .policy = level_policy(level)};
	struct wharf_endpoint *acceptor = OPEN(.kind = WHARF_KIND_CONNECTED, .priority = 1);
	struct wharf_endpoint *listener =
		open_guarded(WHARF_KIND_LISTENER, level_policy(level), NULL);
	wharf_peer_t peer = node_peer(&lab.far, wharf_endpoint_address(listener));

	OK(wharf_peer_set_token(lab.far.loop, peer, TOKEN));
	OK(wharf_connect(node_open(&lab.far, caller), peer, NULL, 0));
	OK(wharf_accept(acceptor, next_event(&lab.near).call, lab.story, LENGTH));
	return acceptor;
}

Test(policies, connection_has_its_listeners_policy)
{
	EACH_PROTECTED(level) {
		struct wharf_endpoint *acceptor;

		stage_pair(PLAIN);
		acceptor = accept_in_class_1(level);
		cr_assert_eq(next_event(&lab.near).kind, WHARF_EVENT_CONNECTED);
		check_sends(acceptor, WHARF_PEER_ANY, true);
		COUNTED(&lab.near, channels_signed, level == SIGNED ? 2 : 0);
		COUNTED(&lab.near, channels_encrypted, level == ENCRYPTED ? 2 : 0);

		stage_pair(PLAIN);
		lab.near.endpoint = OPEN(.priority = 1);
		WORKS(node_send(&lab.near, 0));
		accept_in_class_1(level);
		lab_run(10 * MILLISECOND);
		cr_assert_eq(EVENT(DISCONNECTED, DENIED).cause, WHARF_CAUSE_POLICY);
		cr_assert(!wiretap_shows(lab.story, 8));
	}
}

enum insister {
	LISTENER,
	LISTENERS_DEVICE,
	CALLERS_HANDLE,
	INSISTERS
};

/* lab.far calls lab.near, and lab.third accepts. Returns what that gives. */
static int
hand_over(enum insister insister, struct role third, bool has_plain_channel)
{
	const struct wharf_endpoint_options connected = {.kind = WHARF_KIND_CONNECTED};
	struct wharf_endpoint *listener;
	wharf_peer_t peer;

	stage_open(ROLE(insister == LISTENERS_DEVICE ? ENCRYPTED : PLAIN), ROLE(PLAIN));
	stage_title("insister %d", insister);
	stage_start(&lab.third, third);
	lab.third.peer = node_peer(&lab.third, lab.far.address);
	if (has_plain_channel)
		WORKS(node_send(&lab.third, 0));
	listener = open_guarded(WHARF_KIND_LISTENER,
				insister == LISTENER ? WHARF_POLICY_ENCRYPTED : WHARF_POLICY_PLAIN,
				NULL);
	peer = node_peer(&lab.far, wharf_endpoint_address(listener));
	OK(wharf_peer_set_token(lab.far.loop, peer, TOKEN));
	if (insister != LISTENERS_DEVICE)
		OK(wharf_peer_set_policy(lab.far.loop, peer, WHARF_POLICY_ENCRYPTED));
	OK(wharf_connect(node_open(&lab.far, connected), peer, NULL, 0));
	return wharf_accept_from(node_open(&lab.third, connected), listener,
				 next_event(&lab.near).call, lab.story, LENGTH);
}

Test(policies, call_that_is_handed_over_keeps_its_protection)
{
	for (enum insister insister = 0; insister < INSISTERS; insister++) {
		OK(hand_over(insister, ROLE(PLAIN), false));
		cr_assert_eq(next_event(&lab.far).kind, WHARF_EVENT_CONNECTED);
		COUNTED(&lab.third, channels_encrypted, 1);
		cr_assert(!wiretap_shows(lab.story, 8));

		OK(hand_over(insister, ROLE(PLAIN), true));
		cr_assert_eq(next_event(&lab.third).kind, WHARF_EVENT_DISCONNECTED);
		cr_assert_neq(next_event(&lab.far).kind, WHARF_EVENT_CONNECTED);
		/* The acceptor cannot know what the caller alone insists on. */
		if (insister == CALLERS_HANDLE)
			continue;
		cr_assert(!wiretap_shows(lab.story, 8));
		REFUSED(hand_over(insister, ROLE(PLAIN, .keys = NO_KEY), false), ENOKEY, "key");
	}
}

/* A signed channel shows a connection's name. With no policy, that is enough to end it. */
Test(policies, stranger_that_knows_its_name_cannot_answer_or_end_a_call)
{
	const struct wharf_endpoint_options listener = {.kind = WHARF_KIND_LISTENER};

	for (int i = 0; i < 2 * (ENCRYPTED + 1); i++) {
		enum level level = i / 2;
		struct wharf_endpoint *caller;
		uint64_t name;

		outsider_enter(ROLE(PLAIN), PLAIN);
		stage_title("case %d", i);
		caller = OPEN(.kind = WHARF_KIND_CONNECTED, .id = 5,
			      .policy = level == PLAIN ? WHARF_POLICY_NONE : level_policy(level));
		OK(wharf_connect(
			caller,
			node_peer(&lab.near, wharf_endpoint_address(node_open(&lab.far, listener))),
			NULL, 0));
		cr_assert_eq(next_event(&lab.far).kind, WHARF_EVENT_CALL);
		name = caller->connection.name;
		puppet_connect();
		if (i % 2) {
			SAY(BETWEEN(0, 5), HANG_UP(0, name));
		} else {
			SAY(BETWEEN(0, 5), STEP(WIRE_OP_ACCEPT, FIRST, name, 0));
			ANSWERED(FIRST, level == PLAIN ? RESULT_OK : RESULT_BAD_POLICY);
		}
		cr_assert_eq(next_event(&lab.near).kind != 0, level == PLAIN);
	}
}

Test(policies, raw_datagrams_are_refused)
{
	struct iovec datagram = {(char[8]){0}, 8};

	EACH_PROTECTED(level) {
		struct sim_datagram raw = {.length = 9, .bytes = {PACKET_RAW}};

		open_mixed(level);
		REFUSED(wharf_raw_send(lab.far.loop, lab.far.peer, &datagram, 1, 0), EPERM, "raw");
		REFUSED(wharf_raw_receive(lab.far.loop, &datagram, 1), EPERM, "raw");
		REFUSED(wharf_raw_send(lab.near.loop, lab.near.peer, &datagram, 1, 0), EPERM,
			"raw");
		lab_run(MILLISECOND);
		cr_assert_null(wiretap.first);
		raw.from = lab.near.address;
		raw.to = lab.far.address;
		DROPPED(&raw, dropped_foreign, NO_ANSWER);
	}
}
