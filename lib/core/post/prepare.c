/* Copying what a request points to, so that all but its buffers are the caller's again. */
#include <inttypes.h>

#include "base/error.h"
#include "core/operation/arithmetic.h"
#include "core/post/check.h"
#include "core/region.h"

static int
fail_unequal(const struct work *work)
{
	return wf_fail(EINVAL,
		       "the remote lengths do not add up to the %" PRIu64
		       " local bytes: make both sides equal",
		       work->buffer.length);
}

/* In the form in which they are sent. */
static int
copy_ranges(struct work *work, const struct wharf_range *ranges, uint32_t count)
{
	uint64_t total = 0;

	if (count > WHARF_LIST_MAX)
		return wf_fail(E2BIG, "%u ranges are too many for one request: the most is %u",
			       count, WHARF_LIST_MAX);
	if (ranges == NULL)
		return wf_fail(EINVAL, "`ranges` is NULL, but `range_count` is %u", count);
	for (uint32_t i = 0; i < count; i++)
		total += RTE_MIN(ranges[i].length, WHARF_LENGTH_MAX + 1);
	if (total != work->buffer.length)
		return fail_unequal(work);
	work->ranges = malloc(count * sizeof(work->ranges[0]));
	if (work->ranges == NULL)
		return wf_fail_memory();
	work->range_count = count;
	for (uint32_t i = 0; i < count; i++)
		work->ranges[i] =
			(struct wire_range){wf_wire_place(&ranges[i].at), le64(ranges[i].length)};
	return 0;
}

static int
copy_remote_stride(struct work *work, const struct wharf_remote_stride *stride)
{
	struct wharf_range range;
	int error;

	if (stride == NULL)
		return wf_fail(EINVAL,
			       "`remote_stride` is NULL, but the flags say that there is one");
	range.at = stride->at;
	error = wf_stride_check(stride->at.offset, stride->count, stride->length, stride->stride,
				&range.length);
	if (error == 0)
		error = copy_ranges(work, &range, 1);
	work->stride = (struct wire_stride){le64(stride->length), le64(stride->stride)};
	if (range.length == 0)
		work->flags &= ~WHARF_REMOTE_STRIDED;
	return error;
}

static int
take_buffer(struct work *work, const struct wharf_request *request)
{
	if (request->flags & WHARF_STRIDED)
		return wf_buffer_from_stride(&work->buffer, request->stride);
	if (request->op == WHARF_OP_ATOMIC && request->buffer == NULL && request->piece_count == 0)
		return 0;
	if (request->piece_count == 0)
		return wf_buffer_check(request->buffer, request->length);
	if (request->length != 0)
		return wf_fail(EINVAL,
			       "the request has both pieces and a length: leave `length` zero");
	return wf_buffer_from_list(&work->buffer, request->pieces, request->piece_count);
}

static enum wharf_status
check_region(const struct work *work, const struct wharf_region *region)
{
	bool write = work->op != WHARF_OP_SEND && work->op != WHARF_OP_WRITE;
	enum wharf_status status = WHARF_STATUS_OK;
	uint64_t offset = 0;

	if (work->buffer.base == NULL && work->buffer.pieces == NULL)
		return WHARF_STATUS_OK;
	while (offset < work->buffer.length && status == WHARF_STATUS_OK) {
		struct iovec piece = wf_buffer_piece(&work->buffer, offset);

		status = wf_region_admits(region, piece.iov_base, piece.iov_len, write);
		offset += piece.iov_len;
	}
	return status;
}

/* Gives the work a buffer of its own, with the bytes of the one that it had if `keep`. */
static int
own_buffer(struct work *work, size_t length, bool keep)
{
	struct wharf_loop *loop = work->endpoint->loop;
	/* The store is the runner's. */
	bool stored = keep && wf_loop_lcore(loop) == NULL;
	char *bytes = stored ? wf_store_get(&loop->store, length) : malloc(length + 1);

	if (bytes == NULL)
		return wf_fail_memory();
	if (keep)
		wf_buffer_read(&work->buffer, 0, bytes, length);
	free(work->buffer.pieces);
	work->buffer = (struct buffer){.base = bytes, .length = length};
	work->flags |= stored ? WORK_STORED : WORK_OWNS_BUFFER;
	return 0;
}

static int
copy_operands(struct work *work, const struct wharf_atomic *atomic)
{
	size_t length = work->buffer.length;
	size_t size = length * wf_atomic_arrays(atomic->op);
	struct operands *operands = &work->operands;
	uint8_t *bytes = operands->here;

	if (size > sizeof(operands->here)) {
		bytes = malloc(size);
		if (bytes == NULL)
			return wf_fail_memory();
		operands->elsewhere = bytes;
	}
	operands->size = size;
	operands->op = atomic->op;
	operands->type = atomic->type;
	if (atomic->operand != NULL)
		memcpy(bytes, atomic->operand, length);
	if (atomic->compare != NULL)
		memcpy(bytes + length, atomic->compare, length);
	return 0;
}

static int
check_length(const struct work *work)
{
	const struct transport *transport = &work->endpoint->loop->transport;
	uint64_t most =
		wf_message_room(transport->limits.max_datagram, transport->shields != NULL) -
		(work->flags & WHARF_IMMEDIATE ? sizeof(work->value) : 0);

	if ((work->flags & WORK_DATAGRAM) && work->buffer.length > most)
		return wf_fail(
			EMSGSIZE,
			"%" PRIu64
			" bytes are too many for an unreliable message: the most is %" PRIu64,
			work->buffer.length, most);
	if ((work->flags & WHARF_INLINE) && work->buffer.length > WHARF_INLINE_MAX)
		return wf_fail(EMSGSIZE,
			       "%" PRIu64
			       " bytes are too many for an inline request: the most is %d",
			       work->buffer.length, WHARF_INLINE_MAX);
	return 0;
}

static int
copy(struct work *work, const struct wharf_request *request)
{
	int error = take_buffer(work, request);

	if (error == 0)
		error = request->op == WHARF_OP_ATOMIC ?
				wf_check_atomic(request, work->buffer.length) :
				check_length(work);
	if (error == 0 && request->range_count != 0)
		error = copy_ranges(work, request->ranges, request->range_count);
	if (error == 0 && (request->flags & WHARF_REMOTE_STRIDED))
		error = copy_remote_stride(work, request->remote_stride);
	if (error != 0)
		return error;
	if (request->region != NULL)
		work->doom = check_region(work, request->region);
	if ((request->flags & WHARF_INLINE) && work->doom == WHARF_STATUS_OK)
		return own_buffer(work, work->buffer.length, true);
	if (request->op == WHARF_OP_RESOLVE)
		return own_buffer(work, sizeof(struct wire_members), false);
	return request->op == WHARF_OP_ATOMIC ? copy_operands(work, &request->atomic) : 0;
}

static enum sort
sort_of(const struct work *work)
{
	enum side side = wf_side(work->op);

	if ((work->doom | work->range_count) != 0 || work->word != NULL ||
	    work->buffer.pieces != NULL || work->op > WHARF_OP_READ ||
	    wf_endpoint_counts(work->endpoint, side))
		return SORT_SPECIAL;
	if (work->flags == 0)
		return side == SIDE_RECEIVE && work->peer != WHARF_PEER_ANY ? SORT_SPECIAL :
									      SORT_PLAIN;
	if (work->op == WHARF_OP_SEND)
		return work->flags & ~(LIGHT_SEND_FLAGS | WORK_STORED | WORK_OWNS_BUFFER) ?
			       SORT_SPECIAL :
			       SORT_LIGHT;
	return work->op == WHARF_OP_RECEIVE && work->flags == LIGHT_RECEIVE_FLAGS ? SORT_LIGHT :
										    SORT_SPECIAL;
}

int
wf_work_prepare(struct work *work, struct wharf_endpoint *endpoint,
		const struct wharf_request *request, wharf_peer_t peer)
{
	int error;

	wf_work_fill(work, endpoint, request, request->op, 0, peer);
	work->remote = request->remote;
	work->flags = request->flags & ~WHARF_DEFERRED;
	work->hint = request->hint;
	work->doom = WHARF_STATUS_OK;
	work->value = request->value;
	work->match = request->match;
	work->word = request->word;
	if (request->op == WHARF_OP_ATOMIC)
		work->match = (struct wharf_match){0};
	if (endpoint->options.kind == WHARF_KIND_UNRELIABLE && request->op == WHARF_OP_SEND)
		work->flags |= WORK_DATAGRAM;
	error = copy(work, request);
	if (error != 0) {
		wf_work_free(work);
		return error;
	}
	work->sort = sort_of(work);
	return 0;
}
