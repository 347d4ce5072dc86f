/* fi_atomic(3). Every call is made into a struct fi_msg_atomic and two more lists. */
#include "ofi/post.h"

/* NOLINTBEGIN(misc-unused-parameters): local memory needs no descriptor. */
#pragma GCC diagnostic ignored "-Wunused-parameter"

/* A call's sort is 0, FI_FETCH_ATOMIC or FI_COMPARE_ATOMIC. */
#define PLAIN 0

struct elements {
	const struct fi_ioc *list;
	size_t count;
};

#define NONE	    ((struct elements){0})
#define ONE(buffer) ((struct elements){&(struct fi_ioc){(void *)(buffer), count}, 1})
#define MESSAGE(elements, user_context)                                                            \
	(&(struct fi_msg_atomic){.msg_iov = (elements).list,                                       \
				 .iov_count = (elements).count,                                    \
				 .addr = peer,                                                     \
				 .rma_iov = &(struct fi_rma_ioc){at, SIZE_MAX, key},               \
				 .rma_iov_count = 1,                                               \
				 .datatype = type,                                                 \
				 .op = op,                                                         \
				 .context = (user_context)})

/* Returns the most elements. */
static int
translate(enum fi_datatype type, enum fi_op op, uint64_t sort, struct wharf_atomic *atomic,
	  size_t *size)
{
	static const uint8_t types[] = {
		[FI_INT8] = WHARF_TYPE_INT8,
		[FI_UINT8] = WHARF_TYPE_UINT8,
		[FI_INT16] = WHARF_TYPE_INT16,
		[FI_UINT16] = WHARF_TYPE_UINT16,
		[FI_INT32] = WHARF_TYPE_INT32,
		[FI_UINT32] = WHARF_TYPE_UINT32,
		[FI_INT64] = WHARF_TYPE_INT64,
		[FI_UINT64] = WHARF_TYPE_UINT64,
		[FI_INT128] = WHARF_TYPE_INT128,
		[FI_UINT128] = WHARF_TYPE_UINT128,
		[FI_FLOAT] = WHARF_TYPE_FLOAT,
		[FI_DOUBLE] = WHARF_TYPE_DOUBLE,
		[FI_FLOAT_COMPLEX] = WHARF_TYPE_FLOAT_COMPLEX,
		[FI_DOUBLE_COMPLEX] = WHARF_TYPE_DOUBLE_COMPLEX,
	};
	static const uint8_t ops[] = {
		[FI_MIN] = WHARF_ATOMIC_MIN,
		[FI_MAX] = WHARF_ATOMIC_MAX,
		[FI_SUM] = WHARF_ATOMIC_ADD,
		[FI_PROD] = WHARF_ATOMIC_MULTIPLY,
		[FI_LOR] = WHARF_ATOMIC_LOGICAL_OR,
		[FI_LAND] = WHARF_ATOMIC_LOGICAL_AND,
		[FI_BOR] = WHARF_ATOMIC_OR,
		[FI_BAND] = WHARF_ATOMIC_AND,
		[FI_LXOR] = WHARF_ATOMIC_LOGICAL_XOR,
		[FI_BXOR] = WHARF_ATOMIC_XOR,
		[FI_ATOMIC_READ] = WHARF_ATOMIC_READ,
		[FI_ATOMIC_WRITE] = WHARF_ATOMIC_SWAP,
		[FI_CSWAP] = WHARF_ATOMIC_COMPARE_SWAP,
		[FI_CSWAP_NE] = WHARF_ATOMIC_SWAP_IF_NE,
		[FI_CSWAP_LE] = WHARF_ATOMIC_SWAP_IF_LE,
		[FI_CSWAP_LT] = WHARF_ATOMIC_SWAP_IF_LT,
		[FI_CSWAP_GE] = WHARF_ATOMIC_SWAP_IF_GE,
		[FI_CSWAP_GT] = WHARF_ATOMIC_SWAP_IF_GT,
		[FI_MSWAP] = WHARF_ATOMIC_MASKED_SWAP,
	};

	if (type >= COUNT_OF(types) || op >= COUNT_OF(ops) ||
	    (op >= FI_CSWAP) != (sort == FI_COMPARE_ATOMIC) ||
	    (op == FI_ATOMIC_READ && sort == PLAIN))
		return -FI_EOPNOTSUPP;
	*atomic = (struct wharf_atomic){.op = ops[op], .type = types[type]};
	return wharf_atomic_query(atomic->op, atomic->type, size);
}

int
atomic_query(struct fid_domain *domain, enum fi_datatype type, enum fi_op op,
	     struct fi_atomic_attr *attr, uint64_t flags)
{
	size_t size = 0;
	int most;

	if (flags != PLAIN && flags != FI_FETCH_ATOMIC && flags != FI_COMPARE_ATOMIC)
		return flags & FI_TAGGED ? -FI_EOPNOTSUPP : refuse_flags(flags);
	most = translate(type, op, flags, &(struct wharf_atomic){0}, &size);
	if (most > 0 && attr != NULL)
		*attr = (struct fi_atomic_attr){.count = most, .size = size};
	return MIN(most, 0);
}

/* SIZE_MAX if it is not a list. */
static size_t
total(struct elements elements)
{
	size_t sum = 0;

	if (elements.count > LIST_LIMIT || (elements.count > 0 && elements.list == NULL))
		return SIZE_MAX;
	for (size_t i = 0; i < elements.count; i++)
		sum += MIN(elements.list[i].count, WHARF_LENGTH_MAX);
	return sum;
}

static const void *
gather(struct elements elements, size_t size, char *room)
{
	char *end = room;

	if (elements.count == 1)
		return elements.list->addr;
	for (size_t i = 0; i < elements.count; i++) {
		if (elements.list[i].count > 0)
			end = mempcpy(end, elements.list[i].addr, elements.list[i].count * size);
	}
	return room;
}

static ssize_t
post(struct fid_ep *fid, const struct fi_msg_atomic *message, struct elements compares,
     struct elements results, uint64_t sort, uint64_t flags)
{
	struct wharf_request request = {.op = WHARF_OP_ATOMIC, .context = message->context};
	const struct elements operands = {message->msg_iov, message->iov_count};
	size_t count = total(message->op == FI_ATOMIC_READ ? results : operands);
	char rooms[2][WHARF_ATOMIC_BYTES_MAX];
	struct iovec pieces[LIST_LIMIT];
	size_t size = 0;
	int most = translate(message->datatype, message->op, sort, &request.atomic, &size);

	if (flags & ~TRANSMIT_FLAGS)
		return refuse_flags(flags);
	if (most < 0)
		return refuse(FI_EOPNOTSUPP, "that call has no such atomic: see fi_query_atomic()");
	if (count == SIZE_MAX || message->rma_iov_count != 1 || message->rma_iov == NULL ||
	    message->rma_iov->count < count || (sort != PLAIN && total(results) != count) ||
	    (sort == FI_COMPARE_ATOMIC && total(compares) != count))
		return refuse(FI_EINVAL,
			      "an atomic needs one remote range, and lists of equal totals");
	if (count > (size_t)most)
		return refuse(FI_EMSGSIZE, "an atomic has at most %d of those elements", most);
	request.remote.key = message->rma_iov->key;
	request.remote.offset = message->rma_iov->addr;
	if (message->op != FI_ATOMIC_READ)
		request.atomic.operand = gather(operands, size, rooms[0]);
	if (sort == FI_COMPARE_ATOMIC)
		request.atomic.compare = gather(compares, size, rooms[1]);
	for (size_t i = 0; i < results.count; i++)
		pieces[i] = (struct iovec){results.list[i].addr, results.list[i].count * size};
	if (results.count == 1 && pieces[0].iov_base == NULL)
		return refuse(FI_EINVAL, "the atomic has no buffer for its result");
	if (results.count > 0)
		post_list(&request, pieces, results.count);
	else
		request.length = count * size;
	return post_transmit(fid, &request, message->addr, flags, 0);
}

static ssize_t
plain_list(struct fid_ep *fid, const struct fi_ioc *list, void **descriptors, size_t count,
	   fi_addr_t peer, uint64_t at, uint64_t key, enum fi_datatype type, enum fi_op op,
	   void *context)
{
	return post(fid, MESSAGE(((struct elements){list, count}), context), NONE, NONE, PLAIN,
		    flags_usual(fid, TRANSMIT));
}

static ssize_t
plain_buffer(struct fid_ep *fid, const void *buffer, size_t count, void *descriptor, fi_addr_t peer,
	     uint64_t at, uint64_t key, enum fi_datatype type, enum fi_op op, void *context)
{
	return plain_list(fid, ONE(buffer).list, NULL, 1, peer, at, key, type, op, context);
}

static ssize_t
plain_inject(struct fid_ep *fid, const void *buffer, size_t count, fi_addr_t peer, uint64_t at,
	     uint64_t key, enum fi_datatype type, enum fi_op op)
{
	return post(fid, MESSAGE(ONE(buffer), NULL), NONE, NONE, PLAIN, FI_INJECT);
}

static ssize_t
plain_message(struct fid_ep *fid, const struct fi_msg_atomic *message, uint64_t flags)
{
	return post(fid, message, NONE, NONE, PLAIN, flags_given(fid, TRANSMIT, flags));
}

static ssize_t
fetch_list(struct fid_ep *fid, const struct fi_ioc *list, void **descriptors, size_t count,
	   struct fi_ioc *results, void **result_descriptors, size_t result_count, fi_addr_t peer,
	   uint64_t at, uint64_t key, enum fi_datatype type, enum fi_op op, void *context)
{
	return post(fid, MESSAGE(((struct elements){list, count}), context), NONE,
		    (struct elements){results, result_count}, FI_FETCH_ATOMIC,
		    flags_usual(fid, TRANSMIT));
}

static ssize_t
fetch_buffer(struct fid_ep *fid, const void *buffer, size_t count, void *descriptor, void *result,
	     void *result_descriptor, fi_addr_t peer, uint64_t at, uint64_t key,
	     enum fi_datatype type, enum fi_op op, void *context)
{
	return post(fid, MESSAGE(ONE(buffer), context), NONE, ONE(result), FI_FETCH_ATOMIC,
		    flags_usual(fid, TRANSMIT));
}

static ssize_t
fetch_message(struct fid_ep *fid, const struct fi_msg_atomic *message, struct fi_ioc *results,
	      void **result_descriptors, size_t result_count, uint64_t flags)
{
	return post(fid, message, NONE, (struct elements){results, result_count}, FI_FETCH_ATOMIC,
		    flags_given(fid, TRANSMIT, flags));
}

static ssize_t
compare_list(struct fid_ep *fid, const struct fi_ioc *list, void **descriptors, size_t count,
	     const struct fi_ioc *compares, void **compare_descriptors, size_t compare_count,
	     struct fi_ioc *results, void **result_descriptors, size_t result_count, fi_addr_t peer,
	     uint64_t at, uint64_t key, enum fi_datatype type, enum fi_op op, void *context)
{
	return post(fid, MESSAGE(((struct elements){list, count}), context),
		    (struct elements){compares, compare_count},
		    (struct elements){results, result_count}, FI_COMPARE_ATOMIC,
		    flags_usual(fid, TRANSMIT));
}

static ssize_t
compare_buffer(struct fid_ep *fid, const void *buffer, size_t count, void *descriptor,
	       const void *compare, void *compare_descriptor, void *result, void *result_descriptor,
	       fi_addr_t peer, uint64_t at, uint64_t key, enum fi_datatype type, enum fi_op op,
	       void *context)
{
	return post(fid, MESSAGE(ONE(buffer), context), ONE(compare), ONE(result),
		    FI_COMPARE_ATOMIC, flags_usual(fid, TRANSMIT));
}

static ssize_t
compare_message(struct fid_ep *fid, const struct fi_msg_atomic *message,
		const struct fi_ioc *compares, void **compare_descriptors, size_t compare_count,
		struct fi_ioc *results, void **result_descriptors, size_t result_count,
		uint64_t flags)
{
	return post(fid, message, (struct elements){compares, compare_count},
		    (struct elements){results, result_count}, FI_COMPARE_ATOMIC,
		    flags_given(fid, TRANSMIT, flags));
}

static int
is_valid(struct fid_ep *fid, enum fi_datatype type, enum fi_op op, size_t *count, uint64_t sort)
{
	struct fi_atomic_attr attr = {0};
	int error = endpoint_of(fid)->options.kind == WHARF_KIND_UNRELIABLE ?
			    -FI_EOPNOTSUPP :
			    atomic_query(NULL, type, op, &attr, sort);

	if (error == 0 && count != NULL)
		*count = attr.count;
	return error;
}

static int
plain_valid(struct fid_ep *fid, enum fi_datatype type, enum fi_op op, size_t *count)
{
	return is_valid(fid, type, op, count, PLAIN);
}

static int
fetch_valid(struct fid_ep *fid, enum fi_datatype type, enum fi_op op, size_t *count)
{
	return is_valid(fid, type, op, count, FI_FETCH_ATOMIC);
}

static int
compare_valid(struct fid_ep *fid, enum fi_datatype type, enum fi_op op, size_t *count)
{
	return is_valid(fid, type, op, count, FI_COMPARE_ATOMIC);
}

/* NOLINTEND(misc-unused-parameters) */

struct fi_ops_atomic atomic_ops = {
	.size = sizeof(atomic_ops),
	.write = plain_buffer,
	.writev = plain_list,
	.writemsg = plain_message,
	.inject = plain_inject,
	.readwrite = fetch_buffer,
	.readwritev = fetch_list,
	.readwritemsg = fetch_message,
	.compwrite = compare_buffer,
	.compwritev = compare_list,
	.compwritemsg = compare_message,
	.writevalid = plain_valid,
	.readwritevalid = fetch_valid,
	.compwritevalid = compare_valid,
};
