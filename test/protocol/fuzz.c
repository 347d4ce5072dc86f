/*
 * Packets that are nearly right, with good checksums, at a loop that has every kind of endpoint
 * and is kept busy. Each buffer is a block of its own that is freed on completion, which lets
 * AddressSanitizer see a stray or late access. WHARF_FUZZ_SEED chooses other packets.
 */
#include <stdlib.h>

#include "core/flow/flow.h"
#include "seeds.h"

#define CHANNELS	    1500
#define PACKETS_PER_CHANNEL 200

static struct wharf_endpoint *endpoints[ROLES];
static struct wharf_endpoint *shared_queue;
static struct wharf_region *revocable_region;
static wharf_peer_t group;

static struct slot {
	ticket request;
	uint8_t *buffer;
} slots[ROLES][SLOTS];

/* How deep the packets went. */
static struct {
	uint64_t successes[ROLES][WHARF_OP_RESOLVE + 1];
	uint64_t events[WHARF_EVENT_DISCONNECTED + 1];
	uint64_t tagged, invalidated;
} reached;

static void
open_role(enum role role)
{
	struct wharf_endpoint_options options[ROLES] = {
		[LISTENER] = {.kind = WHARF_KIND_LISTENER, .receive_depth = 2},
		[ACCEPTOR] = {.kind = WHARF_KIND_CONNECTED, .receive_queue = shared_queue},
		[CALLER] = {.kind = WHARF_KIND_CONNECTED,
			    .flags = WHARF_ENDPOINT_RETRY,
			    .retry_delay_us = 100,
			    .retry_limit = 1},
		[GROUP] = {.kind = WHARF_KIND_GROUP},
		[UNRELIABLE] = {.kind = WHARF_KIND_UNRELIABLE},
		[SHARER] = {.receive_queue = shared_queue,
			    .policy = WHARF_POLICY_PLAIN,
			    .token = TOKEN},
	};

	options[role].id = role;
	endpoints[role] = node_open(&lab.near, options[role]);
	if (role == GROUP)
		OK(wharf_group_add(endpoints[GROUP], endpoints[PLAIN]));
}

static void
set_up(void)
{
	const char *seed = getenv("WHARF_FUZZ_SEED");

	dice = seed == NULL ? 1 : strtoull(seed, NULL, 0);
	puppet_set_up();
	OK(wharf_peer_insert(lab.near.loop, "1@198.18.0.9:9", NULL, &group));
	OK(wharf_region_register(lab.near.device, lab.near.memory, 8, WHARF_ACCESS_INVALIDATE, NULL,
				 &revocable_region));
	shared_queue = OPEN(.kind = WHARF_KIND_RECEIVE_QUEUE, .hold_bytes = PAYLOAD_MAX,
			    .hold_messages = 4);
	endpoints[PLAIN] = lab.near.endpoint;
	for (enum role role = PLAIN + 1; role < ROLES; role++)
		open_role(role);
}

static void
reap(enum role role, struct slot *slot)
{
	if (slot->buffer == NULL || is_pending(&slot->request))
		return;
	if (slot->request.status == WHARF_STATUS_OK) {
		reached.successes[role][slot->request.op]++;
		reached.tagged += (slot->request.flags & WHARF_COMPLETION_TAGGED) != 0;
		reached.invalidated += (slot->request.flags & WHARF_COMPLETION_INVALIDATED) != 0;
	}
	free(slot->buffer);
	*slot = (struct slot){0};
}

/* Half of all requests stay plain, since those have paths of their own. */
static void
add_flags(struct wharf_request *request)
{
	static const uint32_t orders[] = {WHARF_RELAXED, WHARF_UNORDERED, WHARF_ORDERED_COMPLETION,
					  WHARF_FENCE,	 WHARF_FIRST,	  WHARF_DEPENDENT};

	if (request->op != WHARF_OP_RECEIVE) {
		request->flags = orders[below(RTE_DIM(orders))];
		if (request->op == WHARF_OP_WRITE && below(2) == 0)
			request->flags |= WHARF_IMMEDIATE;
		return;
	}
	if (request->length > 0 && below(2) == 0)
		request->flags = WHARF_MULTI;
	if (below(2) == 0) {
		request->flags |= WHARF_TAGGED;
		request->match.tag = below(TAGS);
		request->match.ignore = below(TAGS);
		request->peer = below(2) == 0 ? WHARF_PEER_ANY : lab.near.peer;
	}
}

static void
refill(enum role role, struct slot *slot, enum wharf_op op)
{
	const bool receive = op == WHARF_OP_RECEIVE;
	const size_t length = op == WHARF_OP_ATOMIC ? 32 :
			      below(8) == 0	    ? EAGER_BYTES + below(2) :
						      any_size();
	struct wharf_request request = {.op = op,
					.context = &slot->request,
					.peer = receive ? WHARF_PEER_ANY : lab.near.peer};
	struct iovec pieces[2];
	int result;

	slot->buffer = calloc(1, length + (length == 0));
	CHECK(slot->buffer != NULL, "no memory");
	if (op == WHARF_OP_RESOLVE) {
		request.peer = group;
	} else if (op != WHARF_OP_ATOMIC && below(4) == 0) {
		pieces[0] = (struct iovec){slot->buffer + length / 2, length - length / 2};
		pieces[1] = (struct iovec){slot->buffer, length / 2};
		request.pieces = pieces;
		request.piece_count = 2;
	} else {
		request.buffer = slot->buffer;
		request.length = length;
	}
	if (op == WHARF_OP_ATOMIC)
		request.atomic =
			(struct wharf_atomic){lab.story, NULL, WHARF_ATOMIC_ADD, WHARF_TYPE_UINT32};
	if (role != UNRELIABLE && role != RESOLVER && below(2) == 0)
		add_flags(&request);
	if (role == ACCEPTOR || role == CALLER)
		request.peer = WHARF_PEER_ANY;
	result = wharf_post(receive && (role == SHARER || role == ACCEPTOR) ? shared_queue :
									      endpoints[role],
			    &request, 1);
	if (result == 1)
		return;
	CHECK(result == -ENOTCONN || (result == -EMSGSIZE && role == UNRELIABLE), "%s",
	      wharf_error());
	free(slot->buffer);
	slot->buffer = NULL;
}

/* Without receives, messages are held. */
static void
keep_busy(enum role role, bool hungry)
{
	for (unsigned int i = 0; i < SLOTS && role != LISTENER && role != GROUP; i++) {
		struct slot *slot = &slots[role][i];
		enum wharf_op op = WHARF_OP_SEND + i % (role == UNRELIABLE ? 2 : 4);

		if (op == WHARF_OP_READ && below(3) == 0)
			op = WHARF_OP_ATOMIC;
		reap(role, slot);
		if (slot->buffer == NULL && (op != WHARF_OP_RECEIVE || hungry))
			refill(role, slot, role == RESOLVER ? WHARF_OP_RESOLVE : op);
	}
	/* One that waits for a rare tag would keep its slot for long. */
	if (below(16) == 0)
		wharf_cancel(role == SHARER || role == ACCEPTOR ? shared_queue : endpoints[role],
			     &slots[role][below(SLOTS)].request);
}

/* A call is accepted, rejected or left to wait. */
static void
heed_events(void)
{
	struct wharf_event event = {.size = sizeof(event)};

	while (OK(wharf_event_poll(lab.near.loop, &event)) > 0) {
		reached.events[event.kind]++;
		if (event.kind == WHARF_EVENT_ENDPOINT_ERROR) {
			OK(wharf_endpoint_set_state(event.endpoint, WHARF_STATE_RESET));
			OK(wharf_endpoint_set_state(event.endpoint, WHARF_STATE_READY));
		} else if (event.kind == WHARF_EVENT_CALL &&
			   wharf_accept(endpoints[ACCEPTOR], event.call, NULL, 0) < 0 &&
			   below(8) != 0) {
			OK(wharf_reject(event.endpoint, event.call, event.data, event.data_length));
		}
	}
}

static const struct channel *
channel_to_puppet(void)
{
	const struct circuit *circuit = wf_circuit_find(lab.near.loop, &puppet.address, 0);

	return circuit == NULL ? NULL : &circuit->channel;
}

/* Moves, narrows, retires or ends the channel, and leaves one open. */
static void
shake_channel(void)
{
	if (below(4) == 0)
		lab_complain(puppet.address, WHARF_CAUSE_REFUSED + below(5), below(2000));
	throw_word();
	if (channel_to_puppet() == NULL || !wf_channel_has_opened(channel_to_puppet())) {
		puppet.id++;
		puppet_connect();
	}
	heed_events();
}

/* Most of a channel's packets are for one role, so that they go deep. */
static void
run_channel(enum role chief)
{
	const unsigned int hungry_from = below(PACKETS_PER_CHANNEL / 2);

	puppet.id++;
	puppet_connect();
	for (unsigned int packet = 0; packet < PACKETS_PER_CHANNEL; packet++) {
		const enum role role = below(4) != 0	 ? chief :
				       chief == ACCEPTOR ? LISTENER :
							   below(ROLES);

		if (packet % 32 == 0) {
			OK(wharf_region_renew(revocable_region));
			revocable = wharf_region_remote(revocable_region);
		}
		if (role == CALLER)
			wharf_connect(endpoints[CALLER], lab.near.peer, NULL, 0);
		keep_busy(role, packet >= hungry_from);
		throw_packet(role);
		heed_events();
		if (below(PACKETS_PER_CHANNEL) == 0)
			shake_channel();
		if (below(2 * PACKETS_PER_CHANNEL) == 0) {
			OK(wharf_endpoint_close(endpoints[role]));
			throw_packet(role);
			open_role(role);
		}
	}
	puppet_end(PACKET_CLOSE);
	heed_events();
}

#define REACHED(count, least) CHECK((count) > (least), #count " is only %lu", (uint64_t)(count))

/* The packets went deep enough for the rest to mean something. */
static void
check_depth(void)
{
	const struct wharf_loop_stats stats = node_stats(&lab.near);
	const uint64_t often = CHANNELS / 10;

	for (enum wharf_op op = WHARF_OP_SEND; op <= WHARF_OP_READ; op++) {
		REACHED(reached.successes[PLAIN][op], CHANNELS);
		REACHED(reached.successes[ACCEPTOR][op], often);
		REACHED(reached.successes[CALLER][op], often);
		REACHED(reached.successes[SHARER][op], often);
	}
	REACHED(reached.successes[PLAIN][WHARF_OP_ATOMIC], often);
	REACHED(reached.successes[UNRELIABLE][WHARF_OP_RECEIVE], often);
	REACHED(reached.successes[RESOLVER][WHARF_OP_RESOLVE], often);
	for (enum wharf_event_kind kind = WHARF_EVENT_CALL; kind <= WHARF_EVENT_DISCONNECTED;
	     kind++)
		REACHED(reached.events[kind], often);
	REACHED(reached.tagged, often);
	REACHED(reached.invalidated, often);
	REACHED(lab.near.unasked[WHARF_OP_RECEIVE], often);
	REACHED(lab.near.unasked[WHARF_OP_WRITTEN], often);
	REACHED(stats.dropped_malformed, CHANNELS);
	REACHED(stats.frames_parked, CHANNELS);
	REACHED(stats.messages_held, CHANNELS);
	REACHED(stats.messages_pulled, CHANNELS);
	REACHED(stats.passed, CHANNELS);
	REACHED(stats.channels_moved, often / 10);
}

Test(fuzz, mutated_packets_leave_a_loop_sound, .init = set_up, .fini = lab_close)
{
	static const enum role chiefs[] = {PLAIN, ACCEPTOR, PLAIN,	CALLER, SHARER,
					   PLAIN, ACCEPTOR, UNRELIABLE, PLAIN,	RESOLVER};
	struct wharf_loop_stats stats;

	for (unsigned int i = 0; i < CHANNELS; i++) {
		run_channel(chiefs[i % RTE_DIM(chiefs)]);
		stats = node_stats(&lab.near);
		cr_assert(stats.channels == 0 && stats.parked_bytes == 0 && stats.transfers == 0,
			  "channel %u left something behind", i);
	}
	for (enum role role = PLAIN; role < ROLES; role++)
		OK(wharf_endpoint_close(endpoints[role]));
	OK(wharf_endpoint_close(shared_queue));
	lab_run(0);
	for (unsigned int i = 0; i < ROLES * SLOTS; i++) {
		reap(i / SLOTS, &slots[i / SLOTS][i % SLOTS]);
		cr_assert_null(slots[i / SLOTS][i % SLOTS].buffer, "a request never completed");
	}
	stats = node_stats(&lab.near);
	cr_assert(stats.held_messages == 0 && stats.held_bytes == 0);
	check_depth();

	node_open_endpoint(&lab.near);
	lab_deliver(&lab.far, &lab.near);
}

/* A busy loop never retires a channel, so this one is mostly idle, and posts at the worst time. */
Test(fuzz, mutated_words_leave_an_idle_loop_sound, .init = set_up, .fini = lab_close)
{
	const unsigned int rounds = 10000;
	const ticket *write = NULL;
	struct wharf_loop_stats stats;
	uint64_t succeeded = 0;

	puppet_connect();
	for (unsigned int round = 0; round < rounds; round++) {
		const struct channel *channel = channel_to_puppet();

		if (channel->state == CHANNEL_OPEN && write == NULL && below(2) == 0)
			lab_run((channel->overdue ? SECOND : IDLE_TIMEOUT) + MILLISECOND);
		if (write == NULL && below(4) == 0)
			write = node_write(&lab.near, any_size(), lab.near.region);
		shake_channel();
		if (write != NULL && is_pending(write) && below(2) == 0) {
			const struct circuit *circuit =
				wf_circuit_find(lab.near.loop, &puppet.address, 0);

			lab_forget();
			SAY(PING);
			puppet_acknowledge();
			SAY(FLOW, OUTCOME(RESULT_OK, wf_flow_find(circuit, 0)->out.base, 1));
			puppet_acknowledge();
		}
		if (write != NULL && !is_pending(write)) {
			succeeded += write->status == WHARF_STATUS_OK;
			write = NULL;
		}
	}
	lab_run(IDLE_TIMEOUT + 2 * PEER_TIMEOUT);
	stats = node_stats(&lab.near);
	cr_assert(stats.channels == 0 && (write == NULL || !is_pending(write)));
	REACHED(succeeded, rounds / 20);
	REACHED(stats.channels_retired, rounds / 20);
	REACHED(stats.channels_moved, rounds / 200);
	REACHED(stats.dropped_malformed, rounds / 200);
	lab_deliver(&lab.far, &lab.near);
}
