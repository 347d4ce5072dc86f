/*
 * Sending a stream without the kernel's copy, and the clearing of fresh pages that comes with it.
 *
 * splice() lends the kernel our pages, and nothing says when it has done with them. So a stream's
 * packets are written along a reel that is far longer than what is in flight. One that is still in
 * some queue when the reel comes round has been given up for lost, and is then damaged or replaced
 * by a later one. That must not show a peer another's bytes, so pages only ever serve one route.
 *
 * MSG_ZEROCOPY does say when, but the kernel copies after all for a veth or loopback.
 */
#include "udp/udp.h"

#include <fcntl.h>
#include <netinet/udp.h>
#include <sys/mman.h>
#include <unistd.h>

#define PAGE_BYTES (UINT32_C(4) << 10)
#define REEL_BYTES (UINT32_C(4) << 20)
/* The other half allows for the gaps between bursts, and for a burst that is not yet counted. */
#define IN_FLIGHT_BYTES_MAX (REEL_BYTES / 2)
/* So that a new reel's page faults cost little beside the stream that earned it. */
#define PRICE_BYTES (UINT64_C(4) * REEL_BYTES)
/* A pipe's usual size is one page too small for a run that does not start on a page. */
#define PIPE_BYTES (2 * (UINT16_MAX + 1))

static void
close_pipe(struct reel *reel)
{
	if (reel->is_open) {
		close(reel->pipe[0]);
		close(reel->pipe[1]);
	}
	reel->is_open = false;
}

/* The kernel keeps the pages that it still needs. That is why they are not from the heap. */
void
wf_reel_free(struct reel *reel)
{
	close_pipe(reel);
	if (reel->bytes != NULL)
		munmap(reel->bytes, REEL_BYTES);
}

/* If anything is refused, the stream is copied as before, and may earn another try. */
static __rte_noinline void
give_to_rival(struct reel *reel)
{
	void *mapping;

	wf_reel_free(reel);
	*reel = (struct reel){.route = reel->rival};
	mapping =
		mmap(NULL, REEL_BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	if (mapping == MAP_FAILED)
		return;
	madvise(mapping, REEL_BYTES, MADV_HUGEPAGE);
	reel->bytes = mapping;
	reel->is_open = pipe2(reel->pipe, O_CLOEXEC | O_NONBLOCK) == 0;
	if (reel->is_open && fcntl(reel->pipe[1], F_SETPIPE_SZ, PIPE_BYTES) < 0)
		close_pipe(reel);
}

/* Between bursts. Bytes that were copied, and not lent, are written over while they are warm. */
static inline void
wind(struct reel *reel, const struct route *route, uint32_t room)
{
	if (unlikely(reel->rival_bytes >= PRICE_BYTES) && wf_udp_same_route(route, &reel->rival))
		give_to_rival(reel);
	reel->filled = RTE_ALIGN_CEIL(reel->lent, PAGE_BYTES);
	if (reel->filled + DRIVER_BURST_MAX * room > REEL_BYTES)
		reel->filled = reel->lent = 0;
}

struct rte_mbuf *
wf_reel_allocate(struct queue *base, const struct route *route, uint32_t in_flight)
{
	struct udp_queue *queue = wf_udp_queue(base);
	struct rte_mbuf *packet = wf_udp_allocate(base);
	struct reel *reel = &queue->reel;
	uint32_t room = base->max_datagram;

	if ((reel->slots & ~queue->free_slots) == 0)
		wind(reel, route, room);
	if (unlikely(packet == NULL) || !reel->is_open || !wf_udp_same_route(route, &reel->route) ||
	    (uint64_t)in_flight * room > IN_FLIGHT_BYTES_MAX || reel->filled + room > REEL_BYTES)
		return packet;
	packet->buf_addr = reel->bytes + reel->filled;
	reel->filled += room;
	reel->slots |= RTE_BIT64((struct slot *)packet - queue->slots);
	return packet;
}

/* Adds the bytes to the datagram that the socket has begun, and sends it. */
static bool
lend(struct reel *reel, int socket, const struct iovec *bytes)
{
	uint32_t end = RTE_PTR_DIFF(bytes->iov_base, reel->bytes) + bytes->iov_len;
	ssize_t length = (ssize_t)bytes->iov_len;

	reel->lent = RTE_MAX(reel->lent, end);
	if (likely(vmsplice(reel->pipe[1], bytes, 1, SPLICE_F_NONBLOCK) == length &&
		   splice(reel->pipe[0], NULL, socket, NULL, length, SPLICE_F_NONBLOCK) == length))
		return true;
	/* A part may have been added, and nothing must follow it. */
	setsockopt(socket, SOL_UDP, UDP_CORK, &(int){0}, sizeof(int));
	close_pipe(reel);
	return false;
}

ssize_t
wf_reel_send(struct reel *reel, int socket, const struct msghdr *run, const struct udp_route *route)
{
	const struct iovec *bytes = run->msg_iov;

	if (reel->is_open && wf_udp_same_route(route, &reel->route)) {
		/* splice() takes no address, so an empty start gives it. */
		struct msghdr start = *run;

		reel->rival_bytes = 0;
		if (RTE_PTR_DIFF(bytes->iov_base, reel->bytes) >= REEL_BYTES)
			return sendmsg(socket, run, 0);
		start.msg_iovlen = 0;
		if (unlikely(sendmsg(socket, &start, MSG_MORE) < 0))
			return -1;
		/* After a failure, the ordinary call tells whether the packets were at fault. */
		return likely(lend(reel, socket, bytes)) ? (ssize_t)bytes->iov_len :
							   sendmsg(socket, run, 0);
	}
	if (!wf_udp_same_route(route, &reel->rival)) {
		reel->rival = *route;
		reel->rival_bytes = 0;
	}
	reel->rival_bytes += bytes->iov_len;
	return sendmsg(socket, run, 0);
}
