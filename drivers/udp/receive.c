/* From the socket to mbufs, which point into the parcel that the kernel filled. */
#include "udp/udp.h"

#include <errno.h>
#include <netinet/udp.h>
#include <stdlib.h>
#include <time.h>

#include "base/clock.h"

/* After one this large, another in the same call would only push it out of the cache. */
#define LARGE_PARCEL_BYTES 16384

static uint64_t
nanoseconds(const struct timespec *time)
{
	return time->tv_sec * SECOND + time->tv_nsec;
}

static inline void
let_go(struct parcel *parcel)
{
	if (unlikely(--parcel->users == 0))
		free(parcel);
}

/* One that the core still points into is left to it, and replaced. NULL without memory. */
static inline struct parcel *
empty_parcel(struct udp_queue *queue, unsigned int index)
{
	struct parcel *parcel = queue->parcels[index];

	if (likely(parcel != NULL && parcel->users == 1))
		return parcel;
	if (parcel != NULL)
		parcel->users--;
	parcel = aligned_alloc(alignof(struct parcel), sizeof(*parcel));
	if (parcel != NULL)
		parcel->users = 1;
	queue->parcels[index] = parcel;
	return parcel;
}

static inline void
read_note(struct parcel *parcel, const struct cmsghdr *note)
{
	const void *data = CMSG_DATA(note);
	int level = note->cmsg_level;
	int type = note->cmsg_type;

	if (level == SOL_SOCKET && type == SCM_TIMESTAMPNS) {
		parcel->arrived_ns = nanoseconds(data);
	} else if (level == SOL_UDP && type == UDP_GRO) {
		parcel->segment = *(const int *)data;
	} else if (level == IPPROTO_IP && type == IP_TOS) {
		parcel->congested = (*(const uint8_t *)data & ECN_CONGESTED) == ECN_CONGESTED;
	} else if (level == IPPROTO_IPV6 && type == IPV6_TCLASS) {
		parcel->congested = (*(const int *)data & ECN_CONGESTED) == ECN_CONGESTED;
	} else if (level == IPPROTO_IP && type == IP_PKTINFO) {
		const struct in_pktinfo *info = data;

		memcpy(&parcel->back.from, wf_address_from_v4(info->ipi_addr.s_addr, 0).ip,
		       sizeof(parcel->back.from));
		parcel->back.has_from = true;
	} else if (level == IPPROTO_IPV6 && type == IPV6_PKTINFO) {
		parcel->back.from = ((const struct in6_pktinfo *)data)->ipi6_addr;
		parcel->back.has_from = true;
	}
}

static inline void
unwrap(struct udp_queue *queue, struct parcel *parcel, struct mmsghdr *message)
{
	struct msghdr *header = &message->msg_hdr;

	parcel->length = parcel->segment = message->msg_len;
	parcel->taken = 0;
	parcel->arrived_ns = NEVER;
	parcel->congested = false;
	parcel->back.has_from = false;
	for (struct cmsghdr *note = CMSG_FIRSTHDR(header); note != NULL;
	     note = CMSG_NXTHDR(header, note))
		read_note(parcel, note);
	if (unlikely(parcel->segment == 0 || parcel->segment > queue->queue.max_datagram ||
		     (header->msg_flags & (MSG_TRUNC | MSG_CTRUNC)))) {
		bool oversized = parcel->segment > queue->queue.max_datagram;

		/* GRO may have joined several. */
		queue->queue.dropped[oversized ? DROP_OVERSIZED : DROP_FOREIGN] +=
			oversized ? (parcel->length - 1) / parcel->segment + 1 : 1;
		queue->queue.relayed = true;
		parcel->length = 0;
	}
}

/* recvmmsg() goes on until it fails, which a lone packet should not have to wait for. */
static inline int
read_socket(int socket, struct mmsghdr *messages, unsigned int count)
{
	ssize_t length;

	if (count != 1)
		return recvmmsg(socket, messages, count, 0, NULL);
	length = recvmsg(socket, &messages->msg_hdr, 0);
	messages->msg_len = length;
	return length < 0 ? -1 : 1;
}

/* Returns whether it got any. */
static inline bool
fetch(struct udp_queue *queue)
{
	struct mmsghdr messages[PARCELS];
	struct iovec vectors[PARCELS];
	unsigned int room = 0;
	int count;

	for (; room < queue->parcels_wanted; room++) {
		struct parcel *parcel = empty_parcel(queue, room);

		if (unlikely(parcel == NULL))
			break;
		vectors[room] = (struct iovec){parcel->bytes, sizeof(parcel->bytes)};
		messages[room].msg_hdr = (struct msghdr){.msg_name = &parcel->back.to,
							 .msg_namelen = sizeof(parcel->back.to),
							 .msg_iov = &vectors[room],
							 .msg_iovlen = 1,
							 .msg_control = parcel->control,
							 .msg_controllen = sizeof(parcel->control)};
	}
	count = read_socket(queue->socket, messages, room);
	/* The kernel fails one call to say that the error queue has something. */
	if (unlikely(count < 0 && errno != EAGAIN)) {
		wf_udp_take_complaints(queue, queue->socket);
		count = read_socket(queue->socket, messages, room);
		queue->has_complaints |= count < 0 && errno != EAGAIN;
	}
	if (count <= 0) {
		if (!queue->has_complaints)
			queue->empty_at = wf_clock_ns();
		queue->parcels_wanted = 1;
		return false;
	}
	for (int i = 0; i < count; i++)
		unwrap(queue, queue->parcels[i], &messages[i]);
	queue->parcels_read = count;
	queue->parcels_done = 0;
	queue->parcels_wanted = messages[count - 1].msg_len < LARGE_PARCEL_BYTES ? PARCELS : 1;
	return true;
}

/* The calendar may have been set since. But it came after the socket was last found empty. */
static inline uint64_t
waited_ns(const struct udp_queue *queue, const struct parcel *parcel)
{
	struct timespec time;
	uint64_t now;

	clock_gettime(CLOCK_REALTIME, &time);
	now = nanoseconds(&time);
	if (unlikely(now < parcel->arrived_ns))
		return 0;
	return RTE_MIN(now - parcel->arrived_ns, wf_clock_ns() - queue->empty_at);
}

static inline struct piece *
new_piece(struct udp_queue *queue)
{
	struct piece *piece = queue->free_pieces;

	if (likely(piece != NULL)) {
		queue->free_pieces = piece->next_free;
		return piece;
	}
	piece = aligned_alloc(alignof(struct piece), sizeof(*piece));
	if (piece != NULL) {
		piece->mbuf = (struct rte_mbuf){.nb_segs = 1};
		rte_mbuf_refcnt_set(&piece->mbuf, 1);
	}
	return piece;
}

/* The same for an IPv4 sender, whichever kind of socket heard it. */
static inline uint32_t
brief_ip(const union socket_address *sender)
{
	const uint32_t *words = sender->v6.sin6_addr.s6_addr32;

	if (sender->any.sa_family == AF_INET)
		return sender->v4.sin_addr.s_addr;
	if (IN6_IS_ADDR_V4MAPPED(&sender->v6.sin6_addr))
		return words[3];
	return words[0] ^ words[1] ^ words[2] ^ words[3];
}

static inline uint16_t
cut(struct udp_queue *queue, struct parcel *parcel, struct rte_mbuf **packets, uint16_t most)
{
	uint32_t ip = brief_ip(&parcel->back.to);
	uint16_t count = 0;

	for (; count < most && parcel->taken < parcel->length; parcel->taken += parcel->segment) {
		uint16_t length = RTE_MIN(parcel->segment, parcel->length - parcel->taken);
		struct piece *piece = new_piece(queue);

		if (unlikely(piece == NULL)) {
			queue->queue.dropped[DROP_NO_MEMORY]++;
			continue;
		}
		piece->parcel = parcel;
		piece->mbuf.buf_addr = parcel->bytes + parcel->taken;
		piece->mbuf.pkt_len = piece->mbuf.data_len = piece->mbuf.buf_len = length;
		wf_stamp(&piece->mbuf, ip, parcel->back.to.v4.sin_port, parcel->congested);
		packets[count++] = &piece->mbuf;
	}
	parcel->users += count;
	return count;
}

uint16_t
wf_udp_receive(struct queue *base, struct rte_mbuf **packets, uint16_t count)
{
	struct udp_queue *queue = wf_udp_queue(base);
	uint16_t done = 0;

	if (unlikely(queue->has_complaints))
		wf_udp_take_complaints(queue, queue->socket);
	if (queue->parcels_done == queue->parcels_read && !fetch(queue))
		return 0;
	while (done < count && queue->parcels_done < queue->parcels_read) {
		struct parcel *parcel = queue->parcels[queue->parcels_done];

		if (done == 0)
			base->waited_ns = waited_ns(queue, parcel);
		done += cut(queue, parcel, packets + done, count - done);
		queue->parcels_done += parcel->taken >= parcel->length;
	}
	return done;
}

void
wf_udp_release(struct queue *base, struct rte_mbuf **packets, uint16_t count)
{
	struct udp_queue *queue = wf_udp_queue(base);

	for (uint16_t i = 0; i < count; i++) {
		uintptr_t offset = (uintptr_t)packets[i] - (uintptr_t)queue->slots;
		struct piece *piece = (struct piece *)packets[i];

		if (unlikely(offset < sizeof(queue->slots))) {
			queue->free_slots |= RTE_BIT64(offset / sizeof(struct slot));
		} else if (unlikely(rte_mbuf_refcnt_read(&piece->mbuf) > 1)) {
			rte_mbuf_refcnt_update(&piece->mbuf, -1);
		} else {
			let_go(piece->parcel);
			piece->next_free = queue->free_pieces;
			queue->free_pieces = piece;
		}
	}
}

void
wf_udp_free_received(struct udp_queue *queue)
{
	while (queue->free_pieces != NULL)
		free(new_piece(queue));
	for (unsigned int i = 0; i < PARCELS; i++)
		free(queue->parcels[i]);
}
