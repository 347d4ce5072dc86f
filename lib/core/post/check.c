#include "core/post/check.h"

#include <inttypes.h>

#include "base/error.h"
#include "core/operation/arithmetic.h"

#define FOR_ORDER                                                                                  \
	(WHARF_RELAXED | WHARF_UNORDERED | WHARF_ORDERED_COMPLETION | WHARF_FENCE |                \
	 WHARF_BARRIER | WHARF_FIRST | WHARF_DEPENDENT)
#define FOR_OUTBOUND (FOR_ORDER | WHARF_UNSIGNALLED | WHARF_HINTED | WHARF_DEFERRED)
#define FOR_PAYLOAD  (WHARF_IMMEDIATE | WHARF_SOLICITED | WHARF_INLINE | WHARF_STRIDED)
#define NOTICES	     (WHARF_NOTIFY | WHARF_NOTIFY_ADD)

static const struct operation {
	const char *name;
	uint32_t flags;
} operations[] = {
	[WHARF_OP_SEND] = {"a send", FOR_OUTBOUND | FOR_PAYLOAD | WHARF_TAGGED | WHARF_INVALIDATE},
	[WHARF_OP_RECEIVE] = {"a receive", WHARF_TAGGED | WHARF_MULTI | WHARF_CLAIM |
						   WHARF_DISCARD | WHARF_UNSIGNALLED |
						   WHARF_STRIDED},
	[WHARF_OP_WRITE] = {"a write", FOR_OUTBOUND | FOR_PAYLOAD | NOTICES | WHARF_REMOTE_STRIDED},
	[WHARF_OP_READ] = {"a read", FOR_OUTBOUND | WHARF_STRIDED | WHARF_REMOTE_STRIDED},
	[WHARF_OP_ATOMIC] = {"an atomic", FOR_OUTBOUND},
	[WHARF_OP_NOP] = {"a nop", FOR_OUTBOUND},
	[WHARF_OP_PEEK] = {"a peek", WHARF_TAGGED | WHARF_CLAIM | WHARF_DISCARD},
	[WHARF_OP_RESOLVE] = {"a resolve", WHARF_UNSIGNALLED},
};

/* By bit. */
static const char *const flag_names[] = {
	"TAGGED",	  "IMMEDIATE", "INVALIDATE", "NOTIFY",	"NOTIFY_ADD",  "SOLICITED",
	"MULTI",	  "CLAIM",     "DISCARD",    "RELAXED", "UNORDERED",   "ORDERED_COMPLETION",
	"FENCE",	  "FIRST",     "DEPENDENT",  "INLINE",	"UNSIGNALLED", "STRIDED",
	"REMOTE_STRIDED", "HINTED",    "DEFERRED",   "BARRIER",
};

_Static_assert(WHARF_BARRIER == 1u << (RTE_DIM(flag_names) - 1), "each flag has its name");

/* Of each, a request may have one. */
static const uint32_t rivals[] = {
	WHARF_RELAXED | WHARF_UNORDERED, WHARF_TAGGED | WHARF_INVALIDATE, WHARF_IMMEDIATE | NOTICES,
	WHARF_MULTI | WHARF_CLAIM,	 WHARF_MULTI | WHARF_STRIDED,
};

/* The lowest of them. */
static const char *
flag_name(uint32_t flags)
{
	return flag_names[__builtin_ctz(flags)];
}

static int
check_flags(const struct wharf_request *request)
{
	const struct operation *operation = &operations[request->op];
	uint32_t flags = request->flags;

	if (flags >> RTE_DIM(flag_names) != 0)
		return wf_fail(EINVAL, "the request's flags, %#x, are not all WHARF_* flags",
			       flags);
	if (flags & ~operation->flags)
		return wf_fail(EINVAL, "%s cannot have WHARF_%s: drop it from the flags",
			       operation->name, flag_name(flags & ~operation->flags));
	for (size_t i = 0; i < RTE_DIM(rivals); i++) {
		uint32_t both = flags & rivals[i];

		if (both & (both - 1))
			return wf_fail(EINVAL,
				       "WHARF_%s does not go with WHARF_%s: drop one of the flags",
				       flag_name(both), flag_name(both & (both - 1)));
	}
	if (request->op == WHARF_OP_WRITE &&
	    (flags & (WHARF_SOLICITED | WHARF_IMMEDIATE)) == WHARF_SOLICITED)
		return wf_fail(
			EINVAL,
			"a write with WHARF_SOLICITED has no completion to wake the peer for: add WHARF_IMMEDIATE");
	if (request->op == WHARF_OP_RECEIVE &&
	    (flags & (WHARF_DISCARD | WHARF_CLAIM)) == WHARF_DISCARD)
		return wf_fail(
			EINVAL,
			"a receive with WHARF_DISCARD needs WHARF_CLAIM: or discard with a peek");
	if (request->op == WHARF_OP_PEEK && (flags & WHARF_DISCARD) && (flags & WHARF_CLAIM))
		return wf_fail(
			EINVAL,
			"on a peek, WHARF_CLAIM does not go with WHARF_DISCARD: drop one of the flags");
	return 0;
}

/* The first field that is set, though the operation and its flags have no use for it. */
static const char *
idle_field(const struct wharf_request *request)
{
	const struct wharf_remote *remote = &request->remote;
	const struct wharf_match *match = &request->match;
	uint32_t flags = request->flags;
	uint16_t op = request->op;
	bool memory = op == WHARF_OP_WRITE || op == WHARF_OP_READ;
	bool claims = op == WHARF_OP_RECEIVE && (flags & WHARF_CLAIM);
	bool has_bytes = op <= WHARF_OP_ATOMIC && !(flags & WHARF_DISCARD);
	bool matches = op != WHARF_OP_ATOMIC && !(flags & NOTICES);
	bool tagged = (flags & WHARF_TAGGED) && !claims;

	if (request->hint != 0 && !(flags & WHARF_HINTED))
		return "hint";
	if (claims && request->peer != WHARF_PEER_ANY)
		return "peer";
	if (!has_bytes && (request->buffer != NULL || request->region != NULL))
		return request->buffer != NULL ? "buffer" : "region";
	if (request->length != 0 && (!has_bytes || (flags & WHARF_STRIDED)))
		return "length";
	if (request->piece_count != 0 && (!has_bytes || (flags & (WHARF_STRIDED | WHARF_MULTI))))
		return "piece_count";
	if (request->range_count != 0 && (!memory || (flags & WHARF_REMOTE_STRIDED)))
		return "range_count";
	if ((remote->key | remote->token | remote->offset) != 0 && !memory &&
	    op != WHARF_OP_ATOMIC && !(flags & WHARF_INVALIDATE))
		return "remote";
	if (request->value != 0 && !(flags & (WHARF_IMMEDIATE | NOTICES | WHARF_MULTI)))
		return "value";
	if (matches && !tagged && match->tag != 0)
		return "match.tag";
	if (matches && (!tagged || op == WHARF_OP_SEND) && match->ignore != 0)
		return "match.ignore";
	return matches && !claims && match->claim != 0 ? "match.claim" : NULL;
}

int
wf_check_atomic(const struct wharf_request *request, uint64_t length)
{
	const struct wharf_atomic *atomic = &request->atomic;
	unsigned int arrays = wf_atomic_arrays(atomic->op);
	size_t size;
	int error = wharf_atomic_query(atomic->op, atomic->type, &size);

	if (error < 0)
		return error;
	if (length > WHARF_ATOMIC_BYTES_MAX)
		return wf_fail(EMSGSIZE,
			       "%" PRIu64 " bytes are too many for one atomic: the most is %d",
			       length, WHARF_ATOMIC_BYTES_MAX);
	if (length == 0 || length % size != 0)
		return wf_fail(EINVAL,
			       "an atomic's length is %" PRIu64
			       ": make it one or more whole elements of %zu bytes",
			       length, size);
	if (request->remote.offset % size != 0)
		return wf_fail(EINVAL,
			       "the atomic's offset is misaligned: make it a multiple of %zu",
			       size);
	if ((atomic->operand != NULL) != (arrays >= 1))
		return wf_fail(EINVAL, "that atomic %s `operand`",
			       arrays >= 1 ? "needs an" : "takes no");
	if ((atomic->compare != NULL) != (arrays == 2))
		return wf_fail(EINVAL, "that atomic %s `compare`",
			       arrays == 2 ? "needs a" : "takes no");
	if (arrays == 0 && request->buffer == NULL)
		return wf_fail(EINVAL,
			       "an atomic read has no `buffer`: give it one for the result");
	return 0;
}

static int
check_kind(const struct wharf_endpoint *endpoint, const struct wharf_request *request)
{
	const char *name = operations[request->op].name;
	enum wharf_kind kind = endpoint->options.kind;
	uint32_t reliable = request->flags & (FOR_ORDER | WHARF_TAGGED | WHARF_INVALIDATE |
					      WHARF_CLAIM | WHARF_DISCARD);

	if (kind == WHARF_KIND_LISTENER || kind == WHARF_KIND_GROUP)
		return wf_fail(EOPNOTSUPP,
			       "a listener or a group has no queues: post on another endpoint");
	if (endpoint->depth[wf_side(request->op)] == 0)
		return wf_fail(EOPNOTSUPP,
			       kind == WHARF_KIND_RECEIVE_QUEUE ?
				       "a receive queue cannot take %s: post it on an endpoint" :
				       "the endpoint shares a receive queue: post %s on that",
			       name);
	if (kind == WHARF_KIND_CONNECTED &&
	    (request->op == WHARF_OP_RESOLVE || (request->flags & WHARF_HINTED)))
		return wf_fail(EOPNOTSUPP,
			       "a connected endpoint cannot reach a group: use a reliable one");
	if (kind != WHARF_KIND_UNRELIABLE)
		return 0;
	if (request->op > WHARF_OP_RECEIVE && request->op != WHARF_OP_RESOLVE)
		return wf_fail(EOPNOTSUPP,
			       "an unreliable endpoint cannot take %s: use a reliable one", name);
	if (reliable != 0)
		return wf_fail(EOPNOTSUPP,
			       "an unreliable endpoint cannot take WHARF_%s: use a reliable one",
			       flag_name(reliable));
	return 0;
}

static int
check_state(const struct wharf_endpoint *endpoint, enum side side)
{
	enum wharf_state state = wf_endpoint_state(endpoint);

	if (state == WHARF_STATE_ERROR && !(side == SIDE_RECEIVE && wf_endpoint_keeps(endpoint)))
		return wf_fail(EPIPE, "the endpoint is in error: reset it, and make it ready");
	if (state == WHARF_STATE_RESET && side == SIDE_SEND)
		return wf_fail(EPIPE, "the endpoint is reset: make it ready first");
	return 0;
}

int
wf_check_request(const struct wharf_endpoint *endpoint, const struct wharf_request *request)
{
	const char *idle;
	int error;

	if (request->op < WHARF_OP_SEND || request->op >= RTE_DIM(operations))
		return wf_fail(EINVAL, "the request's op is %u: set it to a WHARF_OP_* operation",
			       request->op);
	if (request->reserved != 0)
		return wf_fail_reserved();
	error = check_flags(request);
	if (error == 0)
		error = check_kind(endpoint, request);
	if (error < 0)
		return error;
	idle = idle_field(request);
	if (idle != NULL)
		return wf_fail(EINVAL, "%s with these flags has no use for `%s`: leave it zero",
			       operations[request->op].name, idle);
	if ((uintptr_t)request->word % sizeof(uint64_t) != 0)
		return wf_fail(EINVAL, "`word` is misaligned: give the address of a uint64_t");
	if ((request->flags & NOTICES) && request->notify.offset % sizeof(uint64_t) != 0)
		return wf_fail(EINVAL,
			       "the offset of `notify` is misaligned: make it a multiple of 8");
	if ((request->flags & WHARF_MULTI) &&
	    (request->length == 0 || request->value > request->length))
		return wf_fail(
			EINVAL,
			"a multi-receive would be full from the start: make `length` more than 0, and at least `value`");
	return check_state(endpoint, wf_side(request->op));
}
