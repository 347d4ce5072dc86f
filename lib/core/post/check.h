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

/* As for a plain request, or if there are flags a light one. */
static __rte_always_inline void
wf_work_fill(struct work *work, struct wharf_endpoint *endpoint,
	     const struct wharf_request *request, uint16_t op, uint32_t flags, wharf_peer_t peer)
{
	work->endpoint = endpoint;
	work->context = request->context;
	work->peer = peer;
	work->buffer = (struct buffer){.base = request->buffer, .length = request->length};
	work->op = op;
	work->sort = flags == 0 ? SORT_PLAIN : SORT_LIGHT;
	work->follows = 1;
	work->range_count = 0;
	if (op > WHARF_OP_RECEIVE)
		work->remote = request->remote;
	if (flags == 0)
		return;
	work->flags = flags;
	work->hint = 0;
	work->doom = WHARF_STATUS_OK;
	work->match.tag = request->match.tag;
	if (op == WHARF_OP_RECEIVE) {
		work->match.ignore = request->match.ignore;
		work->source = SOURCE_ANY;
	} else {
		work->value = request->value;
	}
}

#endif
