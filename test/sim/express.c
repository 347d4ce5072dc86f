/* Puts a request of the model's as the API takes it, in any of the forms that it can have. */
#include "scenario.h"

#define NOTIFIES (WHARF_NOTIFY | WHARF_NOTIFY_ADD)

/* The flaw that any place can have. `last` is the last offset at which the access would fit. */
static void
spoil(const struct request *request, struct wharf_remote *at, uint64_t last, uint64_t length)
{
	switch (request->flaw) {
	case FLAW_KEY:
		at->key = wf_random(&trial.chance);
		break;
	case FLAW_STALE_KEY:
		*at = request->pair->stale->remotes[ALL_ACCESS];
		break;
	case FLAW_TOKEN:
		at->token ^= UINT64_C(1) << between(0, 63);
		break;
	case FLAW_BOUNDS:
		at->offset = last + 1;
		break;
	case FLAW_OVERFLOW:
		at->offset = UINT64_MAX - length / 2;
		break;
	default:
		break;
	}
}

/* A place in the target's cells. A wrong offset is still aligned, or the post would refuse it. */
static struct wharf_remote
cell_at(const struct request *request, uint64_t offset, bool is_spoilt)
{
	struct wharf_remote at = cells_remote(request->pair->target->node->host,
					      !is_spoilt || request->flaw != FLAW_RIGHTS);

	at.offset = offset;
	if (is_spoilt && request->flaw == FLAW_OVERFLOW)
		at.offset = RTE_ALIGN_FLOOR(UINT64_MAX, 16);
	else if (is_spoilt)
		spoil(request, &at, MIB - 1, 0);
	return at;
}

static uint32_t
access_for(const struct request *request)
{
	return request->op == WHARF_OP_WRITE ? WHARF_ACCESS_WRITE : WHARF_ACCESS_READ;
}

static struct wharf_remote
place_of(const struct request *request, const struct range *range)
{
	struct wharf_remote at =
		range->region->remotes[chance(0.8) ? ALL_ACCESS : access_for(request)];

	if (request->grant != NULL && request->grant->region == range->region)
		at = request->grant->remote;
	at.offset = range->offset;
	return at;
}

/* One flawed part must keep all the others from being touched. */
static void
spoil_part(const struct request *request, const struct range *range, struct wharf_remote *at,
	   uint64_t extent)
{
	if (request->flaw == FLAW_RIGHTS)
		*at = range->region->remotes[ALL_ACCESS ^ access_for(request)];
	spoil(request, at, request->pair->region_bytes - extent, extent);
}

static void
express_remote_stride(const struct request *request, struct wharf_remote_stride *stride,
		      bool is_spoilt)
{
	const struct range *first = request->ranges, *last = first + request->range_count - 1;

	stride->at = place_of(request, first);
	stride->count = request->range_count;
	stride->length = first->length;
	stride->stride = first == last ? first->length : first[1].offset - first->offset;
	if (is_spoilt)
		spoil_part(request, first, &stride->at,
			   last->offset + last->length - first->offset);
}

static void
express_remote(const struct request *request, struct wharf_request *post, struct lists *lists)
{
	bool spoils_note = (request->flags & NOTIFIES) && chance(0.5);
	uint32_t spoilt = between(0, request->range_count - 1);

	if (request->flags & NOTIFIES)
		post->notify = cell_at(request, note_offset(request), spoils_note);
	if (request->flags & WHARF_REMOTE_STRIDED) {
		express_remote_stride(request, &lists->remote_stride, !spoils_note);
		post->remote_stride = &lists->remote_stride;
		return;
	}
	for (uint32_t i = 0; i < request->range_count; i++) {
		const struct range *range = &request->ranges[i];

		lists->ranges[i] = (struct wharf_range){place_of(request, range), range->length};
		if (i == spoilt && !spoils_note)
			spoil_part(request, range, &lists->ranges[i].at, range->length);
	}
	if (request->range_count == 1 && !chance(sim.plan.list_chance)) {
		post->remote = lists->ranges[0].at;
	} else {
		post->range_count = request->range_count;
		post->ranges = lists->ranges;
	}
}

static void
express_local(const struct request *request, struct wharf_request *post, struct lists *lists)
{
	const struct buffer *buffer = &request->buffer;

	if (request->flags & WHARF_STRIDED) {
		lists->stride = buffer_stride(buffer);
		post->stride = &lists->stride;
	} else if (buffer->piece_count == 1 &&
		   ((request->flags & WHARF_MULTI) || !chance(sim.plan.list_chance))) {
		post->buffer = buffer->pieces[0].iov_base;
		post->length = buffer->length;
	} else {
		post->piece_count = buffer->piece_count;
		post->pieces = memcpy(lists->pieces, buffer->pieces,
				      buffer->piece_count * sizeof(*buffer->pieces));
	}
}

struct wharf_request
express(struct request *request, struct lists *lists)
{
	struct wharf_request post = {
		.op = request->op,
		.hint = request->hint,
		.flags = request->flags,
		.peer = request->group != 0 ? request->group : request->peer,
		.context = request,
		.value = request->value,
		.match = request->match,
		.word = request->has_word ? &request->word : NULL,
	};

	if (is_kind(request->endpoint, WHARF_KIND_CONNECTED) && chance(0.7))
		post.peer = WHARF_PEER_ANY;
	if (request->flaw == FLAW_LOCAL_REGION)
		post.region = cells_region(request->endpoint->node->host);
	if (request->op == WHARF_OP_ATOMIC) {
		post.remote = cell_at(request, atomic_express(request, &post, lists), true);
		if (request->buffer.length != 0) {
			post.length = 0;
			express_local(request, &post, lists);
		}
	} else if (request->op <= WHARF_OP_READ && !(request->flags & WHARF_DISCARD)) {
		express_local(request, &post, lists);
	}
	if (request->range_count != 0)
		express_remote(request, &post, lists);
	if (request->flags & WHARF_INVALIDATE) {
		post.remote = request->grant->remote;
		if (request->flaw == FLAW_RIGHTS)
			post.remote = request->grant->region->remotes[ALL_ACCESS];
		spoil(request, &post.remote, 0, 0);
	}
	return post;
}
