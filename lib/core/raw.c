#include "core/raw.h"

#include <wharf/raw.h>

#include "base/error.h"
#include "base/memory.h"
#include "core/circuit/circuit.h"
#include "core/cq.h"
#include "core/pipe/pipes.h"
#include "core/progress/doze.h"
#include "core/progress/output.h"

_Static_assert(WHARF_RAW_OVERHEAD == 1 + WIRE_CHECKSUM_SIZE, "a type and a checksum");

static int
fail_protected(void)
{
	return wf_fail(
		EPERM,
		"raw datagrams cannot be signed or encrypted: use messages, or the policy plain");
}

static int
lock_inline(struct wharf_loop *loop)
{
	if (unlikely(loop->transport.least_protection != PROTECTION_NONE))
		return fail_protected();
	wf_lock(&loop->lock);
	if (likely(wf_loop_lcore(loop) == NULL)) {
		loop->raw_wanted = true;
		return 0;
	}
	wf_loop_unlock(loop);
	return wf_fail(EBUSY, "raw datagrams need an inline loop: move it off its lcore");
}

static size_t
write_datagram(uint8_t *bytes, const struct iovec *datagram, uint32_t flags)
{
	bytes[0] = flags & WHARF_RAW_CHECKSUM ? PACKET_RAW_CHECKED : PACKET_RAW;
	wf_copy(bytes + 1, datagram->iov_base, datagram->iov_len);
	return flags & WHARF_RAW_CHECKSUM ? wf_packet_seal(bytes, 1 + datagram->iov_len) :
					    1 + datagram->iov_len;
}

static int
send_locked(struct wharf_loop *loop, wharf_peer_t handle, const struct iovec *datagrams,
	    unsigned int count, uint32_t flags)
{
	const struct peer *peer = wf_peer_find(&loop->peer_slots, handle);
	const struct circuit *circuit;
	unsigned int done;

	if (peer == NULL)
		return wf_fail_no_peer(handle);
	circuit = wf_circuit_find(loop, &peer->address, CLASS_ANY);
	if (circuit == NULL || !wf_channel_has_opened(&circuit->channel))
		return wf_fail(ENOTCONN,
			       "the route to that peer is not known: send it a message first");
	if (circuit->channel.shield != NULL)
		return fail_protected();
	for (done = 0; done < count && done < DRIVER_BURST; done++) {
		size_t most = wf_channel_lone_limit(&circuit->channel) - WHARF_RAW_OVERHEAD;

		if (datagrams[done].iov_len > most)
			return wf_fail(EMSGSIZE,
				       "a raw datagram carries at most %zu bytes, not %zu", most,
				       datagrams[done].iov_len);
	}

	wf_output_transmit(loop);
	if (loop->batch_count > 0)
		return 0;
	for (done = 0; done < count && wf_output_has_room(loop); done++) {
		struct rte_mbuf *mbuf = done < DRIVER_BURST ? wf_output_allocate(loop) : NULL;

		if (mbuf == NULL)
			break;
		wf_output_add(
			loop, mbuf, &circuit->route,
			write_datagram(rte_pktmbuf_mtod(mbuf, uint8_t *), &datagrams[done], flags));
	}
	wf_output_transmit(loop);
	return (int)done;
}

int
wharf_raw_send(struct wharf_loop *loop, wharf_peer_t peer, const struct iovec *datagrams,
	       unsigned int count, uint32_t flags)
{
	int result;

	WF_REQUIRE(loop);
	WF_REQUIRE(datagrams);
	if ((flags & ~WHARF_RAW_CHECKSUM) != 0)
		return wf_fail(EINVAL, "the flags, %#x, are not all WHARF_RAW_* flags", flags);
	result = lock_inline(loop);
	if (result < 0)
		return result;
	result = send_locked(loop, peer, datagrams, count, flags);
	wf_loop_unlock(loop);
	return result;
}

uint16_t
wf_raw_sift(struct wharf_loop *loop, struct rte_mbuf **mbufs, uint16_t count)
{
	uint16_t left = 0;

	for (uint16_t i = 0; i < count; i++) {
		uint8_t type = mbufs[i]->data_len == 0 ? 0 : *rte_pktmbuf_mtod(mbufs[i], uint8_t *);

		if (type != PACKET_RAW && type != PACKET_RAW_CHECKED) {
			mbufs[left++] = mbufs[i];
		} else if (loop->raw_count < LOOP_RAW_MAX) {
			loop->raw[loop->raw_count++] = mbufs[i];
		} else {
			loop->stats.dropped_raw_full++;
			wf_received_release(loop, &mbufs[i], 1);
		}
	}
	return left;
}

static bool
read_datagram(const struct rte_mbuf *mbuf, struct iovec *datagram)
{
	const uint8_t *bytes = rte_pktmbuf_mtod(mbuf, const uint8_t *);
	size_t length = mbuf->data_len - 1;

	if (bytes[0] == PACKET_RAW_CHECKED) {
		if (length < WIRE_CHECKSUM_SIZE || !wf_packet_intact(bytes, mbuf->data_len))
			return false;
		length -= WIRE_CHECKSUM_SIZE;
	}
	datagram->iov_len = RTE_MIN(datagram->iov_len, length);
	wf_copy(datagram->iov_base, bytes + 1, datagram->iov_len);
	return true;
}

int
wharf_raw_receive(struct wharf_loop *loop, struct iovec *datagrams, unsigned int count)
{
	unsigned int done = 0;
	uint16_t used = 0;
	int error;

	WF_REQUIRE(loop);
	WF_REQUIRE(datagrams);
	error = lock_inline(loop);
	if (error < 0)
		return error;
	if (loop->raw_count == 0) {
		wf_loop_note_poll(loop);
		wf_loop_turn(loop);
	}
	while (used < loop->raw_count && used < DRIVER_BURST && done < count) {
		if (read_datagram(loop->raw[used++], &datagrams[done]))
			done++;
		else
			loop->stats.dropped_corrupt++;
	}
	if (used > 0) {
		wf_received_release(loop, loop->raw, used);
		loop->raw_count -= used;
		memmove(loop->raw, loop->raw + used, loop->raw_count * sizeof(struct rte_mbuf *));
	}
	wf_loop_unlock(loop);
	return (int)done;
}
