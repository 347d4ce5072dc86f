/* fi_msg(3) and fi_tagged(3). */
#include "ofi/post.h"

/* NOLINTBEGIN(misc-unused-parameters): local memory needs no descriptor. */
#pragma GCC diagnostic ignored "-Wunused-parameter"

#define SEND_FLAGS (TRANSMIT_FLAGS | FI_REMOTE_CQ_DATA)
/* Programs pass FI_REMOTE_CQ_DATA to say that they expect some. */
#define RECEIVE_FLAGS (FI_COMPLETION | LEVELS | FI_MORE | FI_REMOTE_CQ_DATA)
/* And these, to say what they are doing. */
#define IDLE_FLAGS (FI_MSG | FI_TAGGED | FI_SEND | FI_RECV)

#define REQUEST(operation, ...) (&(struct wharf_request){.op = WHARF_OP_##operation, __VA_ARGS__})
#define BYTES			.buffer = (void *)buffer, .length = length
#define TAG			.flags = WHARF_TAGGED, .match.tag = tag

static ssize_t
send_list(struct fid_ep *fid, struct wharf_request *request, const struct iovec *list, size_t count,
	  fi_addr_t to, uint64_t flags, uint64_t data)
{
	if (flags & ~(SEND_FLAGS | IDLE_FLAGS))
		return refuse_flags(flags);
	return post_list(request, list, count) ?: post_transmit(fid, request, to, flags, data);
}

static ssize_t
receive_list(struct fid_ep *fid, struct wharf_request *request, const struct iovec *list,
	     size_t count, fi_addr_t from, uint64_t flags)
{
	return post_list(request, list, count) ?: post_receive(fid, request, from, flags);
}

static ssize_t
plain_send(struct fid_ep *fid, const void *buffer, size_t length, void *descriptor, fi_addr_t to,
	   void *context)
{
	return post_transmit(fid, REQUEST(SEND, BYTES, .context = context), to,
			     flags_usual(fid, TRANSMIT), 0);
}

static ssize_t
plain_send_data(struct fid_ep *fid, const void *buffer, size_t length, void *descriptor,
		uint64_t data, fi_addr_t to, void *context)
{
	return post_transmit(fid, REQUEST(SEND, BYTES, .context = context), to,
			     flags_usual(fid, TRANSMIT) | FI_REMOTE_CQ_DATA, data);
}

static ssize_t
plain_inject(struct fid_ep *fid, const void *buffer, size_t length, fi_addr_t to)
{
	return post_transmit(fid, REQUEST(SEND, BYTES), to, FI_INJECT, 0);
}

static ssize_t
plain_inject_data(struct fid_ep *fid, const void *buffer, size_t length, uint64_t data,
		  fi_addr_t to)
{
	return post_transmit(fid, REQUEST(SEND, BYTES), to, FI_INJECT | FI_REMOTE_CQ_DATA, data);
}

static ssize_t
plain_send_list(struct fid_ep *fid, const struct iovec *list, void **descriptors, size_t count,
		fi_addr_t to, void *context)
{
	return send_list(fid, REQUEST(SEND, .context = context), list, count, to,
			 flags_usual(fid, TRANSMIT), 0);
}

static ssize_t
plain_send_message(struct fid_ep *fid, const struct fi_msg *message, uint64_t flags)
{
	return send_list(fid, REQUEST(SEND, .context = message->context), message->msg_iov,
			 message->iov_count, message->addr, flags_given(fid, TRANSMIT, flags),
			 message->data);
}

static ssize_t
plain_receive(struct fid_ep *fid, void *buffer, size_t length, void *descriptor, fi_addr_t from,
	      void *context)
{
	return post_receive(fid, REQUEST(RECEIVE, BYTES, .context = context), from,
			    flags_usual(fid, RECEIVE));
}

static ssize_t
plain_receive_list(struct fid_ep *fid, const struct iovec *list, void **descriptors, size_t count,
		   fi_addr_t from, void *context)
{
	return receive_list(fid, REQUEST(RECEIVE, .context = context), list, count, from,
			    flags_usual(fid, RECEIVE));
}

static ssize_t
plain_receive_message(struct fid_ep *fid, const struct fi_msg *message, uint64_t flags)
{
	if (flags & ~(RECEIVE_FLAGS | IDLE_FLAGS | FI_MULTI_RECV))
		return refuse_flags(flags);
	return receive_list(fid, REQUEST(RECEIVE, .context = message->context), message->msg_iov,
			    message->iov_count, message->addr, flags_given(fid, RECEIVE, flags));
}

static ssize_t
tagged_send(struct fid_ep *fid, const void *buffer, size_t length, void *descriptor, fi_addr_t to,
	    uint64_t tag, void *context)
{
	return post_transmit(fid, REQUEST(SEND, BYTES, TAG, .context = context), to,
			     flags_usual(fid, TRANSMIT), 0);
}

static ssize_t
tagged_send_data(struct fid_ep *fid, const void *buffer, size_t length, void *descriptor,
		 uint64_t data, fi_addr_t to, uint64_t tag, void *context)
{
	return post_transmit(fid, REQUEST(SEND, BYTES, TAG, .context = context), to,
			     flags_usual(fid, TRANSMIT) | FI_REMOTE_CQ_DATA, data);
}

static ssize_t
tagged_inject(struct fid_ep *fid, const void *buffer, size_t length, fi_addr_t to, uint64_t tag)
{
	return post_transmit(fid, REQUEST(SEND, BYTES, TAG), to, FI_INJECT, 0);
}

static ssize_t
tagged_inject_data(struct fid_ep *fid, const void *buffer, size_t length, uint64_t data,
		   fi_addr_t to, uint64_t tag)
{
	return post_transmit(fid, REQUEST(SEND, BYTES, TAG), to, FI_INJECT | FI_REMOTE_CQ_DATA,
			     data);
}

static ssize_t
tagged_send_list(struct fid_ep *fid, const struct iovec *list, void **descriptors, size_t count,
		 fi_addr_t to, uint64_t tag, void *context)
{
	return send_list(fid, REQUEST(SEND, TAG, .context = context), list, count, to,
			 flags_usual(fid, TRANSMIT), 0);
}

static ssize_t
tagged_send_message(struct fid_ep *fid, const struct fi_msg_tagged *message, uint64_t flags)
{
	uint64_t tag = message->tag;

	return send_list(fid, REQUEST(SEND, TAG, .context = message->context), message->msg_iov,
			 message->iov_count, message->addr, flags_given(fid, TRANSMIT, flags),
			 message->data);
}

static ssize_t
tagged_receive(struct fid_ep *fid, void *buffer, size_t length, void *descriptor, fi_addr_t from,
	       uint64_t tag, uint64_t ignore, void *context)
{
	return post_receive(
		fid, REQUEST(RECEIVE, BYTES, TAG, .match.ignore = ignore, .context = context), from,
		flags_usual(fid, RECEIVE));
}

static ssize_t
tagged_receive_list(struct fid_ep *fid, const struct iovec *list, void **descriptors, size_t count,
		    fi_addr_t from, uint64_t tag, uint64_t ignore, void *context)
{
	return receive_list(fid, REQUEST(RECEIVE, TAG, .match.ignore = ignore, .context = context),
			    list, count, from, flags_usual(fid, RECEIVE));
}

/* A peek's completion leaves its claim in the program's struct fi_context, and this finds it. */
static ssize_t
tagged_receive_message(struct fid_ep *fid, const struct fi_msg_tagged *message, uint64_t flags)
{
	struct wharf_request request = {
		.op = flags & FI_PEEK ? WHARF_OP_PEEK : WHARF_OP_RECEIVE,
		.flags = WHARF_TAGGED | (flags & FI_CLAIM ? WHARF_CLAIM : 0) |
			 (flags & FI_DISCARD ? WHARF_DISCARD : 0),
		.context = message->context,
	};
	bool redeems = (flags & (FI_PEEK | FI_CLAIM)) == FI_CLAIM;

	if (flags & ~(RECEIVE_FLAGS | IDLE_FLAGS | FI_PEEK | FI_CLAIM | FI_DISCARD))
		return refuse_flags(flags);
	if ((flags & FI_CLAIM) && message->context == NULL)
		return refuse(FI_EINVAL, "FI_CLAIM needs a struct fi_context as its context");
	if (redeems)
		memcpy(&request.match.claim, message->context, sizeof(request.match.claim));
	else
		request.match =
			(struct wharf_match){.tag = message->tag, .ignore = message->ignore};
	return receive_list(fid, &request, message->msg_iov,
			    flags & (FI_PEEK | FI_DISCARD) ? 0 : message->iov_count,
			    redeems ? FI_ADDR_UNSPEC : message->addr,
			    flags_given(fid, RECEIVE, flags));
}

/* NOLINTEND(misc-unused-parameters) */

struct fi_ops_msg message_ops = {
	.size = sizeof(message_ops),
	.recv = plain_receive,
	.recvv = plain_receive_list,
	.recvmsg = plain_receive_message,
	.send = plain_send,
	.sendv = plain_send_list,
	.sendmsg = plain_send_message,
	.inject = plain_inject,
	.senddata = plain_send_data,
	.injectdata = plain_inject_data,
};

struct fi_ops_tagged tagged_ops = {
	.size = sizeof(tagged_ops),
	.recv = tagged_receive,
	.recvv = tagged_receive_list,
	.recvmsg = tagged_receive_message,
	.send = tagged_send,
	.sendv = tagged_send_list,
	.sendmsg = tagged_send_message,
	.inject = tagged_inject,
	.senddata = tagged_send_data,
	.injectdata = tagged_inject_data,
};
