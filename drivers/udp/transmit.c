/* From mbufs to the socket, in as few calls and as few trips through the kernel as can be. */
#include "udp/udp.h"

#include <errno.h>
#include <linux/sockios.h>
#include <netinet/udp.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "base/clock.h"

/* How long the first packet may keep all the others waiting. */
#define PATIENCE (5 * MILLISECOND)
/* For how long after that none may, so that one bad path takes a fiftieth of the time at most. */
#define IMPATIENCE (50 * PATIENCE)
/* The kernel gives up on a neighbour, and frees its packets, after three seconds. */
#define STAND_IN_FOR (4 * SECOND)
/* Perhaps only one route refuses GSO, so it is tried again. */
#define NO_GSO_FOR SECOND

/* Packets for one route, all of one length but that the last may be shorter. */
struct run {
	uint16_t count;
	alignas(struct cmsghdr)
		uint8_t control[CMSG_SPACE(sizeof(uint16_t)) + CMSG_SPACE(sizeof(int)) +
				CMSG_SPACE(sizeof(struct in6_pktinfo))];
};

struct batch {
	unsigned int count;
	unsigned int vector_count;
	struct mmsghdr messages[DRIVER_BURST_MAX];
	struct run runs[DRIVER_BURST_MAX];
	struct iovec vectors[DRIVER_BURST_MAX];
};

static inline struct udp_route *
route_of(struct rte_mbuf *packet)
{
	return &((struct slot *)packet)->route;
}

/* The lowest, so that a burst's packets are neighbours, in memory that is in the cache. */
struct rte_mbuf *
wf_udp_allocate(struct queue *base)
{
	struct udp_queue *queue = wf_udp_queue(base);
	struct rte_mbuf *packet;
	size_t index;

	if (unlikely(queue->free_slots == 0))
		return NULL;
	index = rte_bsf64(queue->free_slots);
	queue->free_slots &= ~RTE_BIT64(index);
	queue->reel.slots &= ~RTE_BIT64(index);
	packet = &queue->slots[index].mbuf;
	packet->buf_addr = queue->slot_bytes + index * packet->buf_len;
	packet->pkt_len = packet->data_len = 0;
	return packet;
}

void
wf_udp_address(struct queue *base, struct rte_mbuf *packet, const struct route *route)
{
	RTE_SET_USED(base);
	memcpy(route_of(packet), route, sizeof(struct udp_route));
}

static inline void
add_note(struct msghdr *message, int level, int type, const void *data, size_t size)
{
	struct cmsghdr *note = RTE_PTR_ADD(message->msg_control, message->msg_controllen);

	memset(note, 0, CMSG_SPACE(size));
	*note = (struct cmsghdr){
		.cmsg_len = CMSG_LEN(size), .cmsg_level = level, .cmsg_type = type};
	memcpy(CMSG_DATA(note), data, size);
	message->msg_controllen += CMSG_SPACE(size);
}

static inline void
add_route_notes(struct msghdr *message, const struct udp_route *route)
{
	bool v4 = route->to.any.sa_family == AF_INET;

	if (route->traffic_class != ECN_CAPABLE)
		add_note(message, v4 ? IPPROTO_IP : IPPROTO_IPV6, v4 ? IP_TOS : IPV6_TCLASS,
			 &(int){route->traffic_class}, sizeof(int));
	if (route->has_from && v4)
		add_note(message, IPPROTO_IP, IP_PKTINFO,
			 &(struct in_pktinfo){.ipi_spec_dst.s_addr = route->from.s6_addr32[3]},
			 sizeof(struct in_pktinfo));
	else if (route->has_from)
		add_note(message, IPPROTO_IPV6, IPV6_PKTINFO,
			 &(struct in6_pktinfo){.ipi6_addr = route->from},
			 sizeof(struct in6_pktinfo));
}

static inline uint16_t
run_length(struct rte_mbuf **packets, uint16_t most)
{
	uint16_t segment = packets[0]->data_len;
	uint16_t count = 1;

	while (count < most && packets[count - 1]->data_len == segment &&
	       packets[count]->data_len <= segment && packets[count]->data_len > 0 &&
	       (count + 1) * segment <= RUN_BYTES_MAX &&
	       wf_udp_same_route(route_of(packets[count]), route_of(packets[0])))
		count++;
	return count;
}

static inline void
add_run(struct batch *batch, struct rte_mbuf **packets, uint16_t count)
{
	struct udp_route *route = route_of(packets[0]);
	struct msghdr *message = &batch->messages[batch->count].msg_hdr;
	struct run *run = &batch->runs[batch->count++];
	struct iovec *first = &batch->vectors[batch->vector_count];
	struct iovec *last = first;

	*first = (struct iovec){packets[0]->buf_addr, packets[0]->data_len};
	for (uint16_t i = 1; i < count; i++) {
		if (packets[i]->buf_addr == RTE_PTR_ADD(last->iov_base, last->iov_len))
			last->iov_len += packets[i]->data_len;
		else
			*++last = (struct iovec){packets[i]->buf_addr, packets[i]->data_len};
	}
	run->count = count;
	*message = (struct msghdr){.msg_name = &route->to,
				   .msg_namelen = wf_socket_address_size(&route->to),
				   .msg_iov = first,
				   .msg_iovlen = last + 1 - first,
				   .msg_control = run->control};
	batch->vector_count += message->msg_iovlen;
	if (count > 1)
		add_note(message, SOL_UDP, UDP_SEGMENT, &packets[0]->data_len, sizeof(uint16_t));
	add_route_notes(message, route);
}

static inline bool
is_long(const struct msghdr *run)
{
	return run->msg_iovlen == 1 && run->msg_iov->iov_len >= LONG_RUN_BYTES;
}

/* Returns how many messages went, or -1. */
static inline int
write_socket(struct udp_queue *queue, struct batch *batch)
{
	const struct msghdr *lone = &batch->messages[0].msg_hdr;
	int socket = queue->sender;
	ssize_t length;

	if (batch->count > 1)
		return sendmmsg(socket, batch->messages, batch->count, 0);
	if (is_long(lone))
		length = wf_reel_send(&queue->reel, socket, lone,
				      container_of(lone->msg_name, struct udp_route, to));
	else if (lone->msg_controllen > 0)
		length = sendmsg(socket, lone, 0);
	else
		length = sendto(socket, lone->msg_iov->iov_base, lone->msg_iov->iov_len, 0,
				(const struct sockaddr *)lone->msg_name, lone->msg_namelen);
	return length < 0 ? -1 : 1;
}

/* One message, or several in one call. Returns how many packets went, from the front, or -errno for
 * the first. */
static inline int
send_some(struct udp_queue *queue, struct rte_mbuf **packets, uint16_t count)
{
	bool gso = likely(queue->no_gso_until == 0);
	struct batch batch;
	int messages;
	int sent = 0;

	batch.count = batch.vector_count = 0;
	for (uint16_t at = 0, length; at < count; at += length) {
		length = gso ? run_length(packets + at, count - at) : 1;
		add_run(&batch, packets + at, length);
		/* A long run goes by itself. */
		if (is_long(&batch.messages[batch.count - 1].msg_hdr)) {
			batch.count -= batch.count > 1;
			break;
		}
	}
	messages = write_socket(queue, &batch);
	if (unlikely(messages < 0))
		return -errno;
	for (int i = 0; i < messages; i++)
		sent += batch.runs[i].count;
	/* sendmmsg() has swallowed an error, which may have been the error queue's one signal. */
	if (unlikely((unsigned int)messages < batch.count))
		wf_udp_take_complaints(queue, queue->sender);
	queue->stalled_at = 0;
	return sent;
}

static void
change_sender(struct udp_queue *queue, int sender)
{
	if (queue->sender != queue->socket)
		close(queue->sender);
	queue->sender = sender;
}

/*
 * Packets that wait for a neighbour's address count against the send buffer, so a few dead hosts
 * can fill it for seconds. Nothing frees them sooner, but another socket has another buffer.
 */
static bool
find_stand_in(struct udp_queue *queue, uint64_t now)
{
	int twin = wf_udp_socket_twin(queue);

	if (twin < 0)
		return false;
	change_sender(queue, twin);
	queue->stand_in_until = now + STAND_IN_FOR;
	return true;
}

static bool
is_full(int result)
{
	return result == -EAGAIN || result == -ENOBUFS || result == -ENOMEM;
}

static bool
has_packets_queued(int socket)
{
	int bytes = 0;

	return ioctl(socket, SIOCOUTQ, &bytes) == 0 && bytes > 0;
}

/* The first packet is done with, whether `result` says that it went or not. */
static int
settle(struct udp_queue *queue, int result)
{
	if (result < 0)
		wf_udp_count_unsent(queue, -result);
	return 1;
}

/*
 * A queue that is full of our packets soon has room. But a filter that drops one host's packets
 * says ENOBUFS too, and for ever. Returns 1 if the first packet is done with, and 0 if it waits.
 */
static int
wait_or_drop(struct udp_queue *queue, struct rte_mbuf **packets, int result)
{
	uint64_t now = wf_clock_ns();

	if (result != -EAGAIN &&
	    (now < queue->impatient_until || !has_packets_queued(queue->sender)))
		return settle(queue, result);
	if (queue->stalled_at == 0)
		queue->stalled_at = now;
	if (now - queue->stalled_at < PATIENCE)
		return 0;
	if (result == -EAGAIN && find_stand_in(queue, now)) {
		result = send_some(queue, packets, 1);
		return result == -EAGAIN ? 0 : settle(queue, result);
	}
	queue->impatient_until = now + IMPATIENCE;
	return settle(queue, result);
}

/*
 * The error may be the first packet's own. Or it is the kernel's way to say that it will not
 * segment, or that the error queue has news of some other host. A second try, alone, tells which.
 * Returns as wait_or_drop() does.
 */
static __rte_noinline int
recover(struct udp_queue *queue, struct rte_mbuf **packets, int result)
{
	bool may_be_gso = result == -EIO || result == -EINVAL;

	/* EPERM is this host's firewall, whose word stands. */
	if (!is_full(result) && result != -EPERM) {
		wf_udp_take_complaints(queue, queue->sender);
		result = send_some(queue, packets, 1);
	}
	if (is_full(result))
		return wait_or_drop(queue, packets, result);
	if (result > 0 && may_be_gso && queue->no_gso_until == 0)
		queue->no_gso_until = wf_clock_ns() + NO_GSO_FOR;
	if (result < 0)
		wf_udp_explain(queue, route_of(packets[0]), -result);
	return settle(queue, result);
}

static __rte_noinline void
end_makeshifts(struct udp_queue *queue)
{
	uint64_t now = wf_clock_ns();

	if (now >= queue->no_gso_until)
		queue->no_gso_until = 0;
	if (now >= queue->stand_in_until)
		change_sender(queue, queue->socket);
}

uint16_t
wf_udp_transmit(struct queue *base, struct rte_mbuf **packets, uint16_t count)
{
	struct udp_queue *queue = wf_udp_queue(base);
	bool port_is_down = wf_udp_port_is_down(queue);
	uint16_t done = 0;

	if (unlikely(queue->no_gso_until != 0 || queue->sender != queue->socket))
		end_makeshifts(queue);
	while (done < count) {
		int sent = send_some(queue, packets + done, count - done);

		if (unlikely(sent < 0))
			sent = recover(queue, packets + done, sent);
		else if (unlikely(port_is_down))
			base->dropped[DROP_PORT_DOWN] += sent;
		if (unlikely(sent == 0))
			break;
		done += sent;
	}
	for (uint16_t i = 0; i < done; i++) {
		/* Without a carrier, the kernel takes packets and says nothing. */
		if (unlikely(port_is_down))
			wf_udp_complain(queue, route_of(packets[i]), ENETDOWN);
		queue->free_slots |= RTE_BIT64((struct slot *)packets[i] - queue->slots);
	}
	return done;
}
