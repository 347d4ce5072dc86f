/* Posts that are not plain: whether they make sense, and copying what they point to. */
#ifndef WHARF_CORE_POST_CHECK_H
#define WHARF_CORE_POST_CHECK_H

#include "core/endpoint.h"

/* All but its peer, its lists, an atomic's own fields and the room for it. */
int wf_check_request(const struct wharf_endpoint *endpoint, const struct wharf_request *request);
/* `length` is that of all its pieces. */
int wf_check_atomic(const struct wharf_request *request, uint64_t length);

/* For one that has passed: prepare.c. It checks the lists as it copies them. */
int wf_work_prepare(struct work *work, struct wharf_endpoint *endpoint,
		    const struct wharf_request *request, wharf_peer_t peer);

static __rte_always_inline void
wf_work_fill(struct work *work, struct wharf_endpoint *endpoint,
	     const struct wharf_request *request, wharf_peer_t peer)
{
	const struct buffer buffer = {.base = request->buffer, .length = request->length};
	void *context = request->context;
	uint32_t op = request->op;

	if (op > WHARF_OP_RECEIVE)
		work->remote = request->remote;
	work->endpoint = endpoint;
	work->context = context;
	work->peer = peer;
	work->buffer = buffer;
	work->op = op;
	work->sort = SORT_PLAIN;
	work->follows = 1;
	work->range_count = 0;
}

/* And what a light request has besides. */
static __rte_always_inline void
wf_work_fill_light(struct work *work, const struct wharf_request *request)
{
	uint32_t flags = request->flags & ~WHARF_DEFERRED;
	uint64_t value = request->value;
	uint64_t tag = request->match.tag;
	uint64_t ignore = request->match.ignore;

	work->sort = SORT_LIGHT;
	work->source = SOURCE_ANY;
	work->flags = flags;
	work->hint = 0;
	work->doom = WHARF_STATUS_OK;
	work->value = value;
	work->match.tag = tag;
	work->match.ignore = ignore;
}

#endif
