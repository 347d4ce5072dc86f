/* Makes up receives and peeks. Most are meant for a message, though another may get them. */
#include "scenario.h"

/* Tags are few, so that receives compete for them, or else one send's alone. */
#define TAG_BITS   (UINT64_C(3) | UINT64_C(1) << 40)
#define TAG_UNIQUE (UINT64_C(1) << 63)

#define MAX_CATCHERS 8U

uint64_t
draw_tag(const struct request *send)
{
	if (send != NULL && chance(0.25))
		return TAG_UNIQUE | (uint64_t)(send - sim.requests) << 8;
	return wf_random(&trial.chance) & TAG_BITS;
}

static uint64_t
draw_ignore(void)
{
	if (chance(0.55))
		return 0;
	return chance(0.3) ? UINT64_MAX : wf_random(&trial.chance) & TAG_BITS;
}

/* The next message that has no receive meant for it, or NULL. */
static struct request *
next_unprovided(struct endpoint *queue)
{
	while (queue->next_to_provide < sim.request_count) {
		struct request *send = &sim.requests[queue->next_to_provide++];

		if (send->op == WHARF_OP_SEND && send->pair->target->queue == queue &&
		    send->flaw == FLAW_NONE &&
		    !(send->is_done && send->completion.effect == WHARF_EFFECT_NONE))
			return send;
	}
	return NULL;
}

static uint64_t
draw_receive_length(const struct endpoint *queue, const struct request *send)
{
	if (send == NULL)
		return chance(0.5) ? RTE_MIN(sim.plan.max_length, 64 * KIB) :
				     draw_length(queue, queue, MAX_LENGTH);
	if (chance(sim.plan.short_chance))
		return send->buffer.length - scaled(0, send->buffer.length);
	return RTE_MIN(send->buffer.length + scaled(0, 64), MAX_LENGTH);
}

void
claim_keep(struct endpoint *queue, struct request *send)
{
	send->next_claim = queue->claims;
	queue->claims = send;
}

static struct request *
draw_claimant(struct endpoint *queue)
{
	struct request *send = queue->claims, *receive;
	uint32_t flags = draw_flags(WHARF_DISCARD);
	uint64_t length = flags != 0 ? 0 : draw_receive_length(queue, send);

	queue->claims = send->next_claim;
	receive = add_request(queue, WHARF_OP_RECEIVE, length, flags | WHARF_CLAIM);
	receive->match.claim = send->claim;
	receive->meant = send;
	return receive;
}

static void
direct(struct request *receive, struct endpoint *from)
{
	receive->from = from;
	receive->port = from->node->address.port;
	receive->peer = peer_of(receive->endpoint->node, from);
}

/* With no completion to say what it holds, it must be able to match only one message. */
static struct request *
draw_unsignalled(struct endpoint *queue, struct request *send)
{
	struct request *receive = add_request(queue, WHARF_OP_RECEIVE, send->buffer.length,
					      WHARF_TAGGED | WHARF_UNSIGNALLED);

	receive->has_word = true;
	receive->match.tag = send->match.tag;
	receive->meant = send;
	direct(receive, send->endpoint);
	return receive;
}

static struct request *
draw_buffered(struct endpoint *queue, const struct request *send, uint32_t flags)
{
	uint64_t length = draw_receive_length(queue, send);
	struct request *receive;

	if (is_kind(queue, WHARF_KIND_UNRELIABLE) || !draw_flags(WHARF_MULTI))
		return add_request(queue, WHARF_OP_RECEIVE, length,
				   flags | draw_flags(WHARF_STRIDED));
	length = RTE_MIN(length + scaled(1, 64 * KIB), MAX_LENGTH);
	receive = add_request(queue, WHARF_OP_RECEIVE, length, flags | WHARF_MULTI);
	receive->value = scaled(0, length);
	return receive;
}

static struct request *
draw_peek(struct endpoint *queue, uint32_t flags)
{
	uint32_t way = draw_flags(WHARF_CLAIM);

	return add_request(queue, WHARF_OP_PEEK, 0,
			   flags | (way ? way : draw_flags(WHARF_DISCARD)));
}

/* Behind a NAT, each of a sender's channels may have another address, and so another handle. */
static bool
can_be_named(const struct endpoint *sender)
{
	return is_kind(sender, WHARF_KIND_RELIABLE) && !sender->node->is_translated;
}

struct request *
draw_receive(struct endpoint *queue, enum wharf_op op)
{
	bool is_reliable = !is_kind(queue, WHARF_KIND_UNRELIABLE);
	uint32_t next = queue->next_to_provide, flags;
	struct request *send, *receive;
	struct endpoint *from;

	if (op == WHARF_OP_RECEIVE && queue->claims != NULL && chance(0.3))
		return draw_claimant(queue);
	send = next_unprovided(queue);
	from = send != NULL && chance(0.9) ? send->endpoint :
					     ONE_OF(sim.pairs, sim.pair_count)->source;
	flags = send != NULL ? send->flags & WHARF_TAGGED :
			       draw_flags(is_reliable ? WHARF_TAGGED : 0);
	if (op == WHARF_OP_PEEK && is_reliable) {
		receive = draw_peek(queue, flags);
		queue->next_to_provide = next;
	} else if (send != NULL && (send->match.tag & TAG_UNIQUE) && can_be_named(send->endpoint) &&
		   draw_flags(WHARF_UNSIGNALLED)) {
		return draw_unsignalled(queue, send);
	} else {
		receive = draw_buffered(queue, send, flags);
	}
	if (flags != 0) {
		receive->match.ignore = draw_ignore();
		receive->match.tag = send != NULL ? send->match.tag : draw_tag(NULL);
		receive->match.tag ^= wf_random(&trial.chance) & receive->match.ignore;
	}
	if (is_reliable && !is_kind(queue, WHARF_KIND_CONNECTED) && can_be_named(from) &&
	    chance(sim.plan.directed_chance))
		direct(receive, from);
	return receive;
}

bool
is_catcher(const struct request *request)
{
	uint32_t flags = request->flags;

	return request->op == WHARF_OP_RECEIVE && request->from == NULL &&
	       (flags == 0 || (flags == WHARF_TAGGED && request->match.ignore == UINT64_MAX));
}

static void
post_catcher(struct endpoint *queue, bool is_tagged)
{
	uint64_t length = draw_receive_length(queue, next_unprovided(queue));
	struct request *receive =
		add_request(queue, WHARF_OP_RECEIVE, length, is_tagged ? WHARF_TAGGED : 0);

	receive->match.ignore = is_tagged ? UINT64_MAX : 0;
	post(receive, 1);
}

void
provide(struct endpoint *queue)
{
	uint32_t sorts = sim.plan.is_plain || is_kind(queue, WHARF_KIND_UNRELIABLE) ? 1 : 2;
	uint32_t room = RTE_MIN(queue->options.receive_depth, queue->receive_cq->depth);
	uint32_t most = RTE_MIN(room, MAX_CATCHERS) / sorts;

	while (queue->claims != NULL && !is_full(queue, true) && can_post(queue, true))
		post(draw_claimant(queue), 1);
	for (uint32_t sort = 0; sort < sorts; sort++)
		while (queue->catchers[sort] < most && !is_full(queue, true) &&
		       can_post(queue, true))
			post_catcher(queue, sort);
}
