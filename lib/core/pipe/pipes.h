/*
 * A loop's second driver: shared memory, for peers on this host. This is what the rest of the core
 * sees of that.
 *
 * A route that has a pipe sends everything by it. A channel that opens on a pipe is *lossless*,
 * unless either device does damage on purpose: its packets are written and read in the pipe itself,
 * with no checksum, acknowledgement or record. Any other packet is copied from or to an mbuf, and
 * meets the same code as one from the network.
 *
 *   route.c   which circuits have pipes, and the packets that are copied
 *   input.c   polling pipes, and a quiet network less often
 *   packet.c  reading one packet, which the peer may be changing
 *   output.c  writing a lossless channel's packets
 */
#ifndef WHARF_CORE_PIPE_PIPES_H
#define WHARF_CORE_PIPE_PIPES_H

#include "core/circuit/circuit.h"

/* Frames leave this much of a ring to the packets that open and end channels. */
#define PIPE_SPARE 2048

_Static_assert(RING_DATAGRAM_MAX == WIRE_LOSSLESS_DATAGRAM, "a pipe carries any packet");

/* route.c */

/* These do nothing for a loop that has no hub. The second closes that. */
int wf_pipes_start(struct wharf_loop *loop);
void wf_pipes_close(struct wharf_loop *loop);

/* Before a packet that asks who is there: gives the circuit a pipe, if it should and can. */
void wf_pipes_dial(struct circuit *circuit);

/* Copies a datagram out of a pipe. NULL if there is no memory. */
struct rte_mbuf *wf_pipe_mbuf(struct pipe *pipe, const void *bytes, size_t length);

/* Takes a finished datagram for a pipe that is alive. One that finds no room is dropped. */
void wf_pipe_add(struct wharf_loop *loop, struct pipe *pipe, struct rte_mbuf *mbuf);

/* As the queue's, for an mbuf that was received from either driver. */
void wf_received_from(struct wharf_loop *loop, const struct rte_mbuf *mbuf,
		      struct wharf_address *from, struct route *route);
void wf_received_release(struct wharf_loop *loop, struct rte_mbuf **mbufs, uint16_t count);

/* input.c */

/* Takes what the pipes have, and the network if it is due. Returns whether there was work. */
bool wf_pipes_input(struct wharf_loop *loop);

/* packet.c */

/* Takes the next record's. Returns whether the peer waits for a reply, and has been getting one. */
bool wf_pipe_take(struct wharf_loop *loop, struct pipe *pipe, size_t length);

/* output.c */

/* Sends what a lossless channel has. False if some is left. */
bool wf_pipe_serve(struct circuit *circuit);

/* Room for a packet of frames on a lossless channel, or NULL. */
static inline uint8_t *
wf_circuit_claim(const struct circuit *circuit)
{
	struct pipe *pipe = circuit->route.pipe;

	return likely(wf_pipe_is_alive(pipe) && !circuit->channel.severed) ?
		       wf_pipe_claim(pipe, WIRE_LOSSLESS_DATAGRAM + PIPE_SPARE) :
		       NULL;
}

static inline void
wf_loop_commit(struct wharf_loop *loop, struct pipe *pipe, size_t length)
{
	if (unlikely(loop->tapped))
		wf_tap_pipe_out(loop, pipe, length);
	wf_pipe_commit(pipe, length);
	loop->stats.packets_sent++;
	loop->stats.bytes_sent += length;
}

#endif
