#include "busy.h"

#include <stdlib.h>

#include <isa-l/crc.h>

static struct wharf_endpoint *endpoints[ROLES];
static struct wharf_endpoint *shared_queue;
static struct wharf_region *revocable_region;
static wharf_peer_t group;

static struct slot {
	ticket request;
	uint8_t *buffer;
	size_t length;
} slots[ROLES][SLOTS];

struct reached reached;

void
busy_open_role(enum role role)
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

void
busy_close_role(enum role role)
{
	OK(wharf_endpoint_close(endpoints[role]));
}

void
busy_open(void)
{
	OK(wharf_peer_insert(lab.near.loop, "1@198.18.0.9:9", NULL, &group));
	OK(wharf_region_register(lab.near.device, lab.near.memory, 8, WHARF_ACCESS_INVALIDATE, NULL,
				 &revocable_region));
	shared_queue = OPEN(.kind = WHARF_KIND_RECEIVE_QUEUE, .hold_bytes = PAYLOAD_MAX,
			    .hold_messages = 4);
	endpoints[PLAIN] = lab.near.endpoint;
	for (enum role role = PLAIN + 1; role < ROLES; role++)
		busy_open_role(role);
	revocable = wharf_region_remote(revocable_region);
}

void
busy_renew(void)
{
	OK(wharf_region_renew(revocable_region));
	revocable = wharf_region_remote(revocable_region);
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
	slot->length = length;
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

void
busy_post(enum role role, bool hungry)
{
	if (role == CALLER)
		wharf_connect(endpoints[CALLER], lab.near.peer, NULL, 0);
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

void
busy_ask(enum wharf_op op, size_t length)
{
	for (struct slot *slot = slots[PLAIN]; slot < slots[PLAIN] + SLOTS; slot++) {
		struct wharf_request request = {.op = op,
						.context = &slot->request,
						.peer = op == WHARF_OP_RECEIVE ? WHARF_PEER_ANY :
										 lab.near.peer,
						.length = length};

		reap(PLAIN, slot);
		if (slot->buffer != NULL)
			continue;
		slot->length = length;
		request.buffer = slot->buffer = calloc(1, length + (length == 0));
		CHECK(slot->buffer != NULL, "no memory");
		OK(wharf_post(endpoints[PLAIN], &request, 1));
		return;
	}
}

bool
busy_heed_events(void)
{
	struct wharf_event event = {.size = sizeof(event)};
	bool any = false;

	for (; OK(wharf_event_poll(lab.near.loop, &event)) > 0; any = true) {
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
	return any;
}

uint32_t
busy_digest(void)
{
	uint32_t digest = 0;

	for (unsigned int i = 0; i < ROLES * SLOTS; i++) {
		struct slot *slot = &slots[i / SLOTS][i % SLOTS];

		if (slot->buffer == NULL)
			continue;
		digest = crc32_iscsi((uint8_t *)&slot->request, sizeof(slot->request), digest);
		digest = crc32_iscsi(slot->buffer, slot->length, digest);
	}
	return digest;
}

void
busy_close(void)
{
	for (enum role role = PLAIN; role < ROLES; role++)
		busy_close_role(role);
	OK(wharf_endpoint_close(shared_queue));
	lab_run(0);
	for (unsigned int i = 0; i < ROLES * SLOTS; i++) {
		reap(i / SLOTS, &slots[i / SLOTS][i % SLOTS]);
		CHECK(slots[i / SLOTS][i % SLOTS].buffer == NULL, "a request never completed");
	}
}
