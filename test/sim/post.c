/* Posts requests, and checks that a queue refuses one only when it is full or memory is short. */
#include "scenario.h"

bool
is_full(const struct endpoint *endpoint, bool for_receive)
{
	const struct cq *cq = for_receive ? endpoint->receive_cq : &endpoint->node->cq;

	return cq->pending >= cq->depth ||
	       (for_receive ? endpoint->pending_receives >= endpoint->options.receive_depth :
			      endpoint->pending_sends >= endpoint->options.send_depth);
}

bool
can_post(struct endpoint *endpoint, bool for_receive)
{
	if (!is_running(endpoint))
		return false;
	state_observe(endpoint);
	if (for_receive || endpoint->state == WHARF_STATE_ERROR)
		return endpoint->state != WHARF_STATE_ERROR;
	return endpoint->state != WHARF_STATE_RESET &&
	       (!is_kind(endpoint, WHARF_KIND_CONNECTED) ||
		endpoint->connection.stage >= STAGE_ACCEPTED);
}

static void
admit(struct request *request)
{
	struct endpoint *endpoint = request->endpoint;

	request->posted_at = next_moment();
	if (is_catcher(request))
		endpoint->catchers[request->flags == WHARF_TAGGED]++;
	if (!is_receiving(request->op))
		order_admit(request);
	if (request->op == WHARF_OP_ATOMIC)
		atomic_admit(request);
	if (request->flags & WHARF_INLINE)
		CHECK(buffer_retire(&request->buffer), "bounds", "bytes round %s were written",
		      describe(request));
	if (request->flags & WHARF_UNSIGNALLED) {
		request->next_unsignalled = endpoint->node->unsignalled;
		endpoint->node->unsignalled = request;
		endpoint->pending_wordless += !request->has_word;
	}
}

static void
take_back(struct request *request)
{
	if (request->op == WHARF_OP_RECEIVE && (request->flags & WHARF_CLAIM))
		claim_keep(request->endpoint, request->meant);
	abandon(request, WHARF_EFFECT_NONE);
}

/* Inline bytes are copied to the loop's store, which is one of the things that run short. */
static bool
lacked_memory(const struct request *request)
{
	return (request->flags & WHARF_INLINE) && request->endpoint->node->short_ns == now_ns();
}

bool
post(struct request *requests, int count)
{
	static struct lists lists[MAX_BATCH];
	struct wharf_request posts[MAX_BATCH] = {0};
	struct endpoint *endpoint = requests->endpoint;

	int accepted;

	for (int i = 0; i < count; i++)
		posts[i] = express(&requests[i], &lists[i]);
	accepted = IN_SHORTAGE(endpoint->node, wharf_post(endpoint->handle, posts, count));

	CHECK(accepted > 0 || accepted == -EAGAIN ||
		      (accepted == -ENOMEM && lacked_memory(requests)),
	      "call", "wharf_post of %s: %s", describe(requests), wharf_error());
	memset(lists, 0xdd, count * sizeof(*lists));

	for (int i = 0; i < count; i++) {
		if (trial.is_tracing)
			trace("%s %s", i < accepted ? "posted" : "refused", describe(&requests[i]));
		if (i < accepted)
			admit(&requests[i]);
		else
			take_back(&requests[i]);
	}
	if (accepted == count)
		return true;
	requests += RTE_MAX(accepted, 0);
	if (lacked_memory(requests))
		return false;
	CHECK(is_full(endpoint, is_receiving(requests->op)), "room",
	      "%s was refused by queues that have room: %s", describe(requests), wharf_error());
	sim.coverage->full_queues++;
	return false;
}
