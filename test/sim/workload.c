/* Makes requests up, and posts them. */
#include <errno.h>

#include "scenario.h"

#define MAX_BATCH 16
#define MAX_LIST  300

/* The rest is for the receives that drain the run, and for the requests that end it. */
#define WORKLOAD_REQUESTS (MAX_REQUESTS / 3)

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

static uint64_t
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

static struct request *
add_request(struct endpoint *endpoint, enum wharf_op op, uint64_t length)
{
	struct request *request = &sim.requests[sim.request_count];

	CHECK(sim.request_count++ < MAX_REQUESTS, "delivery", "receives never stop completing");
	*request = (struct request){.op = op, .endpoint = endpoint, .posted_ns = now_ns()};
	buffer_create(&request->buffer, length, draw_list_length());
	if (op == WHARF_OP_RECEIVE) {
		endpoint->pending_receives++;
		endpoint->receive_cq->pending++;
	} else {
		endpoint->pending_sends++;
		endpoint->node->cq.pending++;
		sim.pending++;
	}
	return request;
}

static wharf_peer_t
peer_for(const struct pair *pair, enum flaw flaw)
{
	struct node *node = pair->source->node;
	struct known_peer *peer = &node->peers[pair->target - sim.endpoints];
	struct wharf_address address = endpoint_address(pair->target);
	wharf_peer_t handle;

	if (flaw == FLAW_ENDPOINT) {
		address.endpoint += NODE_ENDPOINTS;
		MUST(wharf_peer_insert_address(node->loop, &address, NULL, &handle));
		return handle;
	}
	/* A guest may have been dropped since. */
	if (peer->is_guest && wharf_peer_query(node->loop, peer->handle, NULL, NULL) == 0) {
		sim.coverage->guest_replies++;
	} else if (peer->is_guest || peer->handle == 0) {
		MUST(wharf_peer_insert_address(node->loop, &address, NULL, &peer->handle));
		peer->is_guest = false;
	}
	return peer->handle;
}

void
remove_peer(struct pair *pair)
{
	struct node *node = pair->source->node;
	wharf_peer_t handle;

	if (node->loop == NULL || node->removal_count == MAX_REMOVALS)
		return;
	handle = peer_for(pair, FLAW_NONE);
	trace("node %td removes peer %td", node - sim.nodes, pair->target - sim.endpoints);
	MUST(wharf_peer_remove(node->loop, handle));
	node->removals[node->removal_count++] = (struct removal){handle, pair->target};
	memset(&node->peers[pair->target - sim.endpoints], 0, sizeof(node->peers[0]));
}

static enum flaw
draw_flaw(const struct pair *pair, enum wharf_op op)
{
	enum flaw flaw;

	if (!chance(sim.plan.flaw_chance))
		return FLAW_NONE;
	flaw = op == WHARF_OP_SEND ? FLAW_ENDPOINT : between(FLAW_ENDPOINT, FLAW_COUNT - 1);
	return flaw == FLAW_STALE_KEY && pair->stale == NULL ? FLAW_KEY : flaw;
}

static struct request *
draw_request(struct pair *pair, enum wharf_op op, uint64_t most)
{
	struct request *request;

	if (op == WHARF_OP_WRITE && pair->write_count == PAIR_WRITES)
		op = WHARF_OP_READ;
	if (op != WHARF_OP_SEND)
		most = pair->region_bytes;
	request = add_request(pair->source, op, draw_length(pair->source, pair->target, most));
	request->pair = pair;
	request->flaw = draw_flaw(pair, op);
	request->peer = peer_for(pair, request->flaw);
	request->earlier_writes = pair->write_count;
	request->proved_ns = path_between(pair->source->node, pair->target->node)->proved_ns;
	sim.coverage->self_requests += pair->source->node == pair->target->node;
	if (op == WHARF_OP_SEND) {
		request->message = ONE_OF(noise, NOISE_SALTS);
		buffer_fill(&request->buffer, request->message);
		return request;
	}
	draw_ranges(request);
	if (op == WHARF_OP_WRITE) {
		request->tag = ++pair->write_count;
		pair->writes[request->tag] = request;
		write_fill(request);
	}
	return request;
}

static uint32_t
access_for(const struct request *request)
{
	return request->op == WHARF_OP_WRITE ? WHARF_ACCESS_WRITE : WHARF_ACCESS_READ;
}

/* Puts the request's flaw in one of its ranges, which must keep all of them from being touched. */
static void
spoil(const struct request *request, struct wharf_range *ranges)
{
	uint32_t index = between(0, request->range_count - 1);
	struct wharf_range *range = &ranges[index];

	switch (request->flaw) {
	case FLAW_KEY:
		range->at.key = wf_random(&sim.chance);
		break;
	case FLAW_STALE_KEY:
		range->at = request->pair->stale->remotes[ALL_ACCESS];
		break;
	case FLAW_TOKEN:
		range->at.token ^= UINT64_C(1) << between(0, 63);
		break;
	case FLAW_RIGHTS:
		range->at =
			request->ranges[index].region->remotes[ALL_ACCESS ^ access_for(request)];
		break;
	case FLAW_BOUNDS:
		range->at.offset = request->pair->region_bytes - range->length + 1;
		break;
	case FLAW_OVERFLOW:
		range->at.offset = UINT64_MAX - range->length / 2;
		break;
	default:
		break;
	}
}

/* Lists for one request, which are the caller's again as soon as it is posted. */
struct lists {
	struct iovec pieces[MAX_LIST];
	struct wharf_range ranges[MAX_LIST];
};

static struct wharf_request
express(struct request *request, struct lists *lists)
{
	const struct buffer *buffer = &request->buffer;
	struct wharf_request post = {.op = request->op, .peer = request->peer, .context = request};

	if (buffer->piece_count == 1 && !chance(sim.plan.list_chance)) {
		post.buffer = buffer->pieces[0].iov_base;
		post.length = buffer->length;
	} else {
		post.piece_count = buffer->piece_count;
		post.pieces = memcpy(lists->pieces, buffer->pieces,
				     buffer->piece_count * sizeof(*buffer->pieces));
	}
	if (request->range_count == 0)
		return post;

	for (uint32_t i = 0; i < request->range_count; i++) {
		const struct range *range = &request->ranges[i];
		uint32_t access = chance(0.8) ? ALL_ACCESS : access_for(request);

		lists->ranges[i] =
			(struct wharf_range){range->region->remotes[access], range->length};
		lists->ranges[i].at.offset = range->offset;
	}
	spoil(request, lists->ranges);
	if (request->range_count == 1 && !chance(sim.plan.list_chance)) {
		post.remote = lists->ranges[0].at;
	} else {
		post.range_count = request->range_count;
		post.ranges = lists->ranges;
	}
	return post;
}

bool
is_full(const struct endpoint *endpoint, bool for_receive)
{
	const struct cq *cq = for_receive ? endpoint->receive_cq : &endpoint->node->cq;

	return cq->pending >= cq->depth ||
	       (for_receive ? endpoint->pending_receives >= endpoint->options.receive_depth :
			      endpoint->pending_sends >= endpoint->options.send_depth);
}

/* Posts requests that were made one after another, on one endpoint. False if any was refused. */
static bool
post(struct request *requests, int count)
{
	static struct lists lists[MAX_BATCH];
	struct wharf_request posts[MAX_BATCH] = {0};
	struct endpoint *endpoint = requests->endpoint;
	int accepted;

	for (int i = 0; i < count; i++)
		posts[i] = express(&requests[i], &lists[i]);
	shortage_for(endpoint->node);
	accepted = wharf_post(endpoint->handle, posts, count);
	shortage_for(NULL);
	CHECK(accepted > 0 || accepted == -EAGAIN, "call", "wharf_post: %s", wharf_error());
	memset(lists, 0xdd, count * sizeof(*lists));

	for (int i = 0; i < count; i++) {
		if (sim.is_tracing)
			trace("%s %s", i < accepted ? "posted" : "refused", describe(&requests[i]));
		if (i >= accepted)
			abandon(&requests[i], WHARF_EFFECT_NONE);
	}
	if (accepted == count)
		return true;
	requests += RTE_MAX(accepted, 0);
	CHECK(is_full(endpoint, requests->op == WHARF_OP_RECEIVE), "room",
	      "%s was refused by queues that have room", describe(requests));
	sim.coverage->full_queues++;
	return false;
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

/* Mostly fits the next message that has no receive meant for it. */
static uint64_t
draw_receive_length(struct endpoint *endpoint)
{
	while (endpoint->next_to_provide < sim.request_count) {
		const struct request *send = &sim.requests[endpoint->next_to_provide++];

		if (send->op != WHARF_OP_SEND || send->pair->target != endpoint ||
		    send->flaw != FLAW_NONE ||
		    (send->is_done && send->completion.effect == WHARF_EFFECT_NONE))
			continue;
		if (chance(sim.plan.short_chance))
			return send->buffer.length - scaled(0, send->buffer.length);
		return RTE_MIN(send->buffer.length + scaled(0, 64), MAX_LENGTH);
	}
	return chance(0.5) ? RTE_MIN(sim.plan.max_length, 64 * KIB) :
			     draw_length(endpoint, endpoint, MAX_LENGTH);
}

/* A full queue is tried only now and then, as the request that it refuses is wasted. */
static bool
is_worth_trying(const struct endpoint *endpoint, bool for_receive)
{
	return endpoint->handle != NULL && !endpoint->node->is_stalled &&
	       sim.request_count < WORKLOAD_REQUESTS &&
	       (!is_full(endpoint, for_receive) || chance(0.1));
}

static struct request *
draw_receive(struct endpoint *endpoint)
{
	return add_request(endpoint, WHARF_OP_RECEIVE, draw_receive_length(endpoint));
}

void
post_receive(struct endpoint *endpoint)
{
	post(draw_receive(endpoint), 1);
}

/* A client is reached only over a channel that it opened, and that has not been idle since. */
static bool
is_reachable(const struct pair *pair)
{
	const struct node *source = pair->source->node, *target = pair->target->node;
	uint64_t proved_ns = path_between(source, target)->proved_ns;

	return !target->is_client || (proved_ns > RTE_MAX(source->closed_ns, target->closed_ns) &&
				      now_ns() - proved_ns < 100 * MILLISECOND);
}

/* Any request that the endpoint could post, to break up a run of one kind. */
static void
draw_stranger(struct endpoint *endpoint)
{
	struct pair *pair = ONE_OF(sim.pairs, sim.pair_count);
	enum wharf_op op = between(WHARF_OP_SEND, WHARF_OP_READ);

	if (op != WHARF_OP_RECEIVE && pair->source == endpoint && is_reachable(pair))
		draw_request(pair, op, MAX_LENGTH);
	else
		draw_receive(endpoint);
}

void
post_burst(enum wharf_op op)
{
	struct pair *pair = ONE_OF(sim.pairs, sim.pair_count);
	bool is_receive = op == WHARF_OP_RECEIVE;
	struct endpoint *endpoint = is_receive ? pair->target : pair->source;
	uint32_t left = scaled(1, sim.plan.longest_burst);

	while (left > 0 && (is_receive || is_reachable(pair)) &&
	       is_worth_trying(endpoint, is_receive)) {
		uint32_t count = scaled(1, left < MAX_BATCH ? left : MAX_BATCH);
		struct request *first = &sim.requests[sim.request_count];

		for (uint32_t i = 0; i < count; i++) {
			if (chance(sim.plan.mix_chance))
				draw_stranger(endpoint);
			else if (is_receive)
				draw_receive(endpoint);
			else
				draw_request(pair, op, MAX_LENGTH);
		}
		left = post(first, count) ? left - count : 0;
	}
}
