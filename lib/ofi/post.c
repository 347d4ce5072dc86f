/* The rare ways of a post. */
#include "ofi/post.h"

int
post_failed(const struct endpoint *endpoint, int error)
{
	switch (error) {
	case -EAGAIN:
		/* Some programs just try again. */
		wharf_loop_poll(endpoint->domain->loop);
		poll_ended(false);
		return -FI_EAGAIN;
	case -EPIPE:
		return refuse(FI_ENOTCONN, "the endpoint's connection has ended");
	case -ENOENT:
		return refuse(FI_EINVAL, "that address has been removed");
	default:
		return checked(error);
	}
}

int
post_again(struct endpoint *endpoint, enum side side, const struct wharf_request *request,
	   int error)
{
	struct cq *cq = endpoint->cq[side];

	if (error == -EAGAIN) {
		domain_lock(endpoint->domain);
		if (cq_deepen(cq->core, &cq->depth, cq->demand))
			error = wharf_post(endpoint->queue[side], request, 1);
		domain_unlock(endpoint->domain);
	}
	/* It is no fault, but it is the only clue to a program that has deadlocked so. */
	if (error == -EAGAIN && !atomic_exchange(&endpoint->told_full[side], true))
		warn("an endpoint has no room for more %s. If that stalls it, raise FI_WHARF_%s_SIZE",
		     side == TRANSMIT ? "transmits" : "receives", side == TRANSMIT ? "TX" : "RX");
	return error < 0 ? post_failed(endpoint, error) : 0;
}

ssize_t
post_elsewhere(struct endpoint *endpoint, enum side side, struct wharf_request *request)
{
	if (endpoint->options.kind == WHARF_KIND_RECEIVE_QUEUE)
		return side == RECEIVE ? shared_post(endpoint, request) :
					 refuse(FI_EOPNOTSUPP, "a receive context cannot transmit");
	if (endpoint->core == NULL)
		return refuse(FI_EOPBADSTATE, "the endpoint is not enabled: call fi_enable()");
	if (endpoint->cq[side] == NULL)
		return refuse(FI_ENOCQ, "the endpoint has no completion queue for that direction");
	return refuse(FI_EOPNOTSUPP, "the endpoint shares a receive context: post on that");
}

int
post_refuse_list(size_t count)
{
	return refuse(FI_EINVAL, "a list of %zu is missing, or is longer than the limit of %d",
		      count, LIST_LIMIT);
}

uint64_t
post_length(const struct wharf_request *request)
{
	uint64_t length = request->length;

	for (uint32_t i = 0; i < request->piece_count; i++)
		length += MIN(request->pieces[i].iov_len, WHARF_LENGTH_MAX);
	return length;
}
