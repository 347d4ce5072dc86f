/* Makes up requests for send queues, and bursts of all kinds. */
#include "scenario.h"

/* The rest is for the receives that drain the run, and for the requests that end it. */
#define WORKLOAD_REQUESTS (MAX_REQUESTS / 3)

#define ORDER_FLAGS                                                                                \
	(WHARF_RELAXED | WHARF_UNORDERED | WHARF_ORDERED_COMPLETION | WHARF_FENCE | WHARF_FIRST |  \
	 WHARF_DEPENDENT | WHARF_BARRIER)

static uint64_t
near(uint64_t boundary, uint64_t spread)
{
	return between(boundary > spread ? boundary - spread : 0, boundary + spread);
}

static uint64_t
any_length(const struct endpoint *source, const struct endpoint *target)
{
	uint64_t packet = RTE_MIN(source->node->host->info.max_one_packet,
				  target->node->host->info.max_one_packet);
	uint64_t least = source->node->host->least_offload;

	if (least != 0 && chance(0.5))
		return chance(0.1) ? near(least, 70) : scaled(least, 8 * least);
	switch (between(0, 9)) {
	case 0:
		return between(0, 2);
	case 1:
		return near(packet, 2);
	case 2:
		return near(packet * between(1, 4), 64);
	case 3:
		return near(source->options.eager_bytes, 2);
	case 4:
		return between(0, sim.plan.max_length);
	case 5:
	case 6:
		return scaled(0, 256);
	default:
		return scaled(0, sim.plan.max_length);
	}
}

uint64_t
draw_length(const struct endpoint *source, const struct endpoint *target, uint64_t most)
{
	uint64_t length = any_length(source, target);

	most = RTE_MIN(most, sim.posted_bytes < sim.plan.byte_budget ? sim.plan.max_length : 256);
	length = length <= most ? length : scaled(0, most);
	sim.posted_bytes += length;
	return length;
}

static uint32_t
draw_list_length(void)
{
	return chance(sim.plan.list_chance) ? scaled(1, MAX_LIST) : 1;
}

static uint32_t
draw_divisor(uint64_t length)
{
	uint32_t count = scaled(1, MAX_LIST);

	while (length % count != 0)
		count--;
	return count;
}

/* Ranges in any order, over both regions. Those of one request do not overlap. */
static void
draw_ranges(struct request *request)
{
	const struct pair *pair = request->pair;
	uint64_t left = request->buffer.length, slack = pair->region_bytes - left, offset = 0;
	uint32_t count = draw_list_length();

	request->ranges = allocate(count, sizeof(*request->ranges));
	request->range_count = count;
	for (uint32_t i = 0; i < count; i++) {
		struct range *range = ONE_OF(request->ranges, i + 1);
		/* Often at the very start or the very end, where requests meet. */
		uint64_t gap = chance(0.1) ? slack : scaled(0, slack / (count - i));

		request->ranges[i] = *range;
		range->region = *ONE_OF(pair->regions, PAIR_REGIONS);
		range->offset = offset + gap;
		range->length = next_part(left, count - i);
		offset = range->offset + range->length;
		left -= range->length;
		slack -= gap;
	}
}

static void
draw_strided_ranges(struct request *request)
{
	uint64_t slack = request->pair->region_bytes - request->buffer.length;
	uint32_t count = draw_divisor(request->buffer.length);
	uint64_t gap = request->buffer.length == 0 ? 0 : scaled(0, slack / count);
	struct range range = {.length = request->buffer.length / count};

	range.region = *ONE_OF(request->pair->regions, PAIR_REGIONS);
	slack -= gap * (count - 1);
	range.offset = chance(0.2) ? slack : between(0, slack);
	request->ranges = allocate(count, sizeof(*request->ranges));
	request->range_count = count;
	for (uint32_t i = 0; i < count; i++, range.offset += range.length + gap)
		request->ranges[i] = range;
}

uint32_t
draw_flags(uint32_t flags)
{
	uint32_t drawn = 0;

	for (; flags != 0; flags &= flags - 1)
		if (chance(sim.plan.flag_chances[rte_bsf32(flags)]))
			drawn |= 1U << rte_bsf32(flags);
	return drawn;
}

struct request *
add_request(struct endpoint *endpoint, enum wharf_op op, uint64_t length, uint32_t flags)
{
	struct request *request = &sim.requests[sim.request_count];
	bool takes_list = op <= WHARF_OP_ATOMIC && !(flags & WHARF_MULTI);

	CHECK(sim.request_count++ < MAX_REQUESTS, "delivery", "receives never stop completing");
	*request = (struct request){
		.op = op, .flags = flags, .endpoint = endpoint, .posted_ns = now_ns()};
	request->has_word = chance(sim.plan.word_chance);
	if (flags & WHARF_STRIDED)
		buffer_create_strided(&request->buffer, length, draw_divisor(length));
	else
		buffer_create(&request->buffer, length, takes_list ? draw_list_length() : 1);
	offload_adopt(request);
	if (is_receiving(op)) {
		endpoint->pending_receives++;
		endpoint->receive_cq->pending++;
	} else {
		endpoint->pending_sends++;
		endpoint->node->cq.pending++;
		sim.pending++;
	}
	return request;
}

static uint32_t
without(uint32_t flags, uint32_t loser, bool condition)
{
	return condition ? flags & ~loser : flags;
}

/* Flags that go with the operation, and with each other. */
static uint32_t
draw_request_flags(const struct endpoint *source, enum wharf_op op, uint64_t length)
{
	static const uint32_t payload =
		WHARF_IMMEDIATE | WHARF_SOLICITED | WHARF_INLINE | WHARF_STRIDED;
	static const uint32_t own[WHARF_OP_NOP + 1] = {
		[WHARF_OP_SEND] = payload | WHARF_TAGGED | WHARF_INVALIDATE,
		[WHARF_OP_WRITE] = payload | WHARF_NOTIFY | WHARF_NOTIFY_ADD | WHARF_REMOTE_STRIDED,
		[WHARF_OP_READ] = WHARF_STRIDED | WHARF_REMOTE_STRIDED,
	};
	bool is_unreliable = is_kind(source, WHARF_KIND_UNRELIABLE);
	uint32_t flags = draw_flags(WHARF_UNSIGNALLED | WHARF_DEFERRED |
				    (is_unreliable ? payload : own[op] | ORDER_FLAGS));

	flags = without(flags, WHARF_INVALIDATE, sim.plan.has_no_revokers);
	flags = without(flags, WHARF_TAGGED, flags & WHARF_INVALIDATE);
	flags = without(flags, WHARF_NOTIFY, flags & WHARF_NOTIFY_ADD);
	flags = without(flags, WHARF_IMMEDIATE, flags & (WHARF_NOTIFY | WHARF_NOTIFY_ADD));
	flags = without(flags, WHARF_RELAXED, flags & WHARF_UNORDERED);
	flags = without(flags, WHARF_SOLICITED, op == WHARF_OP_WRITE && !(flags & WHARF_IMMEDIATE));
	flags = without(flags, WHARF_DEPENDENT, source->first == NULL);
	return without(flags, WHARF_INLINE, length > WHARF_INLINE_MAX);
}

static bool
can_have(const struct request *request, enum flaw flaw)
{
	bool has_place = request->op != WHARF_OP_SEND && request->op != WHARF_OP_NOP;

	switch (flaw) {
	case FLAW_ENDPOINT:
	case FLAW_KIND:
		return is_kind(request->endpoint, WHARF_KIND_RELIABLE);
	case FLAW_LOCAL_REGION:
		return request->buffer.length != 0;
	case FLAW_STALE_KEY:
		return has_place && request->pair->stale != NULL;
	case FLAW_BOUNDS:
		return has_place;
	case FLAW_OVERFLOW:
		return has_place && !(request->flags & WHARF_REMOTE_STRIDED);
	default:
		return has_place || (request->flags & WHARF_INVALIDATE);
	}
}

static enum flaw
draw_flaw(const struct request *request)
{
	enum flaw flaw;

	if (!chance(sim.plan.flaw_chance))
		return FLAW_NONE;
	flaw = between(FLAW_ENDPOINT, sim.plan.is_plain ? FLAW_OVERFLOW : FLAW_LOCAL_REGION);
	if (can_have(request, flaw))
		return flaw;
	return can_have(request, FLAW_ENDPOINT) ? FLAW_ENDPOINT : FLAW_NONE;
}

static void
draw_message(struct request *send)
{
	struct pair *pair = send->pair;
	struct wharf_completion envelope;

	send->message = ONE_OF(noise, NOISE_SALTS);
	buffer_fill(&send->buffer, send->message);
	if (send->flags & WHARF_TAGGED)
		send->match.tag = draw_tag(send);
	if (send->flags & WHARF_INVALIDATE) {
		send->grant = grant_of(pair, *ONE_OF(pair->regions, PAIR_REGIONS));
		send->grant->has_revoker = true;
	}
	envelope = envelope_of(send);
	if (!sim.plan.is_plain &&
	    send_described(pair->source, pair->target->queue, &envelope) != send) {
		send->flags |= WHARF_IMMEDIATE;
		send->value = wf_random(&trial.chance);
	}
}

static void
draw_access(struct request *request)
{
	struct pair *pair = request->pair;

	if (request->flags & WHARF_REMOTE_STRIDED)
		draw_strided_ranges(request);
	else
		draw_ranges(request);
	if (draw_flags(WHARF_INVALIDATE))
		request->grant = grant_of(pair, request->ranges[0].region);
	if (request->op == WHARF_OP_WRITE) {
		request->tag = ++pair->write_count;
		pair->writes[request->tag] = request;
		write_fill(request);
	}
}

static enum wharf_op
possible_op(const struct pair *pair, enum wharf_op op)
{
	if (is_kind(pair->source, WHARF_KIND_UNRELIABLE))
		return WHARF_OP_SEND;
	if ((op == WHARF_OP_WRITE && pair->write_count == PAIR_WRITES) ||
	    (op == WHARF_OP_ATOMIC && !atomic_has_room(pair->target->node->host)))
		return WHARF_OP_READ;
	return op;
}

static struct request *
draw_request(struct pair *pair, enum wharf_op op, uint64_t most)
{
	struct endpoint *source = pair->source, *target = pair->target;
	struct atomic atomic = {0};
	struct request *request;
	uint64_t length = 0;

	op = possible_op(pair, op);
	if (is_kind(source, WHARF_KIND_UNRELIABLE))
		most = RTE_MIN(most, source->node->host->info.max_one_packet - sizeof(uint64_t));
	if (op == WHARF_OP_ATOMIC) {
		atomic = atomic_draw(target->node->host);
		length = atomic.op == WHARF_ATOMIC_ADD && chance(0.5) ? 0 : atomic.length;
	} else if (op != WHARF_OP_NOP) {
		length = draw_length(source, target,
				     op == WHARF_OP_SEND ? most : pair->region_bytes);
	}
	request = add_request(source, op, length, draw_request_flags(source, op, length));
	request->pair = pair;
	request->atomic = atomic;
	request->port = source->node->address.port;
	request->session = source->connection.session;
	request->earlier_writes = pair->write_count;
	request->proved_ns =
		path_between(source->node, target->node)->proved_ns[source->options.priority];
	if (request->flags & (WHARF_IMMEDIATE | WHARF_NOTIFY | WHARF_NOTIFY_ADD))
		request->value = wf_random(&trial.chance);
	request->flaw = draw_flaw(request);
	peer_aim(request);
	sim.coverage->self_requests += source->node == target->node;
	if (op == WHARF_OP_SEND)
		draw_message(request);
	else if (op == WHARF_OP_WRITE || op == WHARF_OP_READ)
		draw_access(request);
	return request;
}

void
post_one(struct pair *pair, enum wharf_op op)
{
	post(draw_request(pair, op, MAX_LENGTH), 1);
}

void
post_empty_message(struct pair *pair)
{
	post(draw_request(pair, WHARF_OP_SEND, 0), 1);
}

/* A full queue is tried only now and then, as the request that it refuses is wasted. */
static bool
is_worth_trying(struct endpoint *endpoint, bool for_receive)
{
	return can_post(endpoint, for_receive) && sim.request_count < WORKLOAD_REQUESTS &&
	       (!is_full(endpoint, for_receive) || chance(0.1));
}

/* A client is reached only over a channel that it opened, and that has not been idle since. */
static bool
is_reachable(const struct pair *pair)
{
	const struct node *source = pair->source->node, *target = pair->target->node;
	uint64_t proved_ns = 0;

	if (!target->is_client || is_kind(pair->source, WHARF_KIND_CONNECTED))
		return true;
	/* Nobody is told its new port. */
	if (target->has_moved && !peer_is_known(source, pair->target))
		return false;
	ARRAY_EACH(each_ns, path_between(source, target)->proved_ns, WHARF_PRIORITY_MAX + 1)
		proved_ns = RTE_MAX(proved_ns, *each_ns);
	return proved_ns > RTE_MAX(source->closed_ns, target->closed_ns) &&
	       now_ns() - proved_ns < 100 * MILLISECOND;
}

/* Any request that the endpoint could post, to break up a run of one kind. False if none. */
static bool
draw_stranger(struct endpoint *endpoint)
{
	struct pair *pair = ONE_OF(sim.pairs, sim.pair_count);
	enum wharf_op op =
		between(WHARF_OP_SEND, sim.plan.is_plain ? WHARF_OP_READ : WHARF_OP_PEEK);

	if (!is_receiving(op) && pair->source == endpoint && is_reachable(pair) &&
	    can_post(endpoint, false))
		return draw_request(pair, op, MAX_LENGTH);
	return endpoint->queue == endpoint && endpoint->state != WHARF_STATE_RESET &&
	       draw_receive(endpoint, op == WHARF_OP_PEEK ? op : WHARF_OP_RECEIVE);
}

void
post_burst(struct pair *pair, enum wharf_op op)
{
	bool is_receive = is_receiving(op);
	struct endpoint *endpoint = is_receive ? pair->target->queue : pair->source;
	uint32_t left = scaled(1, op == WHARF_OP_PEEK ? 3 : sim.plan.longest_burst);

	if (op == WHARF_OP_PEEK && endpoint->state == WHARF_STATE_RESET)
		return;
	while (left > 0 && (is_receive || is_reachable(pair)) &&
	       is_worth_trying(endpoint, is_receive)) {
		uint32_t count = scaled(1, left < MAX_BATCH ? left : MAX_BATCH);
		struct request *first = &sim.requests[sim.request_count];

		for (uint32_t i = 0; i < count; i++) {
			if (chance(sim.plan.mix_chance) && draw_stranger(endpoint))
				continue;
			if (is_receive)
				draw_receive(endpoint, op);
			else
				draw_request(pair, op, MAX_LENGTH);
		}
		left = post(first, count) ? left - count : 0;
	}
}
