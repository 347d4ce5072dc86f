/* fi_rma(3). */
#include "ofi/post.h"

/* NOLINTBEGIN(misc-unused-parameters): local memory needs no descriptor. */
#pragma GCC diagnostic ignored "-Wunused-parameter"

#define REQUEST(operation, ...)                                                                    \
	(&(struct wharf_request){                                                                  \
		.op = WHARF_OP_##operation, .remote = {.key = key, .offset = at}, __VA_ARGS__})
#define BYTES .buffer = (void *)buffer, .length = length

static ssize_t
move_list(struct fid_ep *fid, struct wharf_request *request, const struct iovec *list, size_t count,
	  fi_addr_t peer)
{
	return post_list(request, list, count) ?:
		       post_transmit(fid, request, peer, flags_usual(fid, TRANSMIT), 0);
}

static ssize_t
move_message(struct fid_ep *fid, enum wharf_op op, const struct fi_msg_rma *message, uint64_t flags)
{
	struct wharf_request request = {.op = op, .context = message->context};
	const struct fi_rma_iov *remote = message->rma_iov;
	size_t count = message->rma_iov_count;
	struct wharf_range ranges[LIST_LIMIT];
	int error = post_list(&request, message->msg_iov, message->iov_count);

	if (flags & ~(TRANSMIT_FLAGS | (op == WHARF_OP_WRITE ? FI_REMOTE_CQ_DATA : 0)))
		return refuse_flags(flags);
	if (error < 0 || count > LIST_LIMIT || (count > 0 && remote == NULL))
		return error ?: post_refuse_list(count);
	for (size_t i = 0; i < count; i++)
		ranges[i] = (struct wharf_range){{.key = remote[i].key, .offset = remote[i].addr},
						 remote[i].len};
	if (count > 1) {
		request.ranges = ranges;
		request.range_count = count;
	} else if (post_length(&request) > (count == 1 ? remote->len : 0)) {
		return refuse(FI_EINVAL, "the remote range is shorter than the local buffers");
	} else if (count == 1) {
		request.remote = ranges[0].at;
	}
	return post_transmit(fid, &request, message->addr, flags_given(fid, TRANSMIT, flags),
			     message->data);
}

static ssize_t
rma_read(struct fid_ep *fid, void *buffer, size_t length, void *descriptor, fi_addr_t peer,
	 uint64_t at, uint64_t key, void *context)
{
	return post_transmit(fid, REQUEST(READ, BYTES, .context = context), peer,
			     flags_usual(fid, TRANSMIT), 0);
}

static ssize_t
rma_read_list(struct fid_ep *fid, const struct iovec *list, void **descriptors, size_t count,
	      fi_addr_t peer, uint64_t at, uint64_t key, void *context)
{
	return move_list(fid, REQUEST(READ, .context = context), list, count, peer);
}

static ssize_t
rma_read_message(struct fid_ep *fid, const struct fi_msg_rma *message, uint64_t flags)
{
	return move_message(fid, WHARF_OP_READ, message, flags);
}

static ssize_t
rma_write(struct fid_ep *fid, const void *buffer, size_t length, void *descriptor, fi_addr_t peer,
	  uint64_t at, uint64_t key, void *context)
{
	return post_transmit(fid, REQUEST(WRITE, BYTES, .context = context), peer,
			     flags_usual(fid, TRANSMIT), 0);
}

static ssize_t
rma_write_data(struct fid_ep *fid, const void *buffer, size_t length, void *descriptor,
	       uint64_t data, fi_addr_t peer, uint64_t at, uint64_t key, void *context)
{
	return post_transmit(fid, REQUEST(WRITE, BYTES, .context = context), peer,
			     flags_usual(fid, TRANSMIT) | FI_REMOTE_CQ_DATA, data);
}

static ssize_t
rma_inject(struct fid_ep *fid, const void *buffer, size_t length, fi_addr_t peer, uint64_t at,
	   uint64_t key)
{
	return post_transmit(fid, REQUEST(WRITE, BYTES), peer, FI_INJECT, 0);
}

static ssize_t
rma_inject_data(struct fid_ep *fid, const void *buffer, size_t length, uint64_t data,
		fi_addr_t peer, uint64_t at, uint64_t key)
{
	return post_transmit(fid, REQUEST(WRITE, BYTES), peer, FI_INJECT | FI_REMOTE_CQ_DATA, data);
}

static ssize_t
rma_write_list(struct fid_ep *fid, const struct iovec *list, void **descriptors, size_t count,
	       fi_addr_t peer, uint64_t at, uint64_t key, void *context)
{
	return move_list(fid, REQUEST(WRITE, .context = context), list, count, peer);
}

static ssize_t
rma_write_message(struct fid_ep *fid, const struct fi_msg_rma *message, uint64_t flags)
{
	return move_message(fid, WHARF_OP_WRITE, message, flags);
}

/* NOLINTEND(misc-unused-parameters) */

struct fi_ops_rma rma_ops = {
	.size = sizeof(rma_ops),
	.read = rma_read,
	.readv = rma_read_list,
	.readmsg = rma_read_message,
	.write = rma_write,
	.writev = rma_write_list,
	.writemsg = rma_write_message,
	.inject = rma_inject,
	.writedata = rma_write_data,
	.injectdata = rma_inject_data,
};
