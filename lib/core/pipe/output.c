/* Writing a lossless channel's packets. Its ring's room is all the window that it has. */
#include "core/pipe/pipes.h"

#include "core/flow/flow.h"
#include "core/progress/output.h"

/* Before other channels, and the input, have their turn. */
#define TURN_BYTES 65536

/*
 * The pipe has ended, and with it the channel. Only a probe can tell how: by silence, or by a RESET
 * from whoever has the address now.
 */
static __rte_noinline bool
serve_severed(struct circuit *circuit)
{
	struct wharf_loop *loop = circuit->loop;
	struct channel *channel = &circuit->channel;

	wf_channel_sever(channel, loop->now);
	if (!channel->probe_due)
		return true;
	wf_pipes_dial(circuit);
	return wf_output_ping(circuit);
}

/* What has a tag or a checksum is made where the peer cannot change it meanwhile. */
static __rte_noinline size_t
write_in_private(struct circuit *circuit, uint8_t *room, bool new_frames)
{
	struct channel *channel = &circuit->channel;
	uint8_t *scratch = circuit->loop->pipes.scratch;
	size_t length = channel->accept_due ?
				wf_channel_greet(channel, circuit->loop->now, scratch) :
				wf_output_compose(circuit, scratch, new_frames);

	channel->accept_due = false;
	memcpy(room, scratch, length);
	return length;
}

bool
wf_pipe_serve(struct circuit *circuit)
{
	struct wharf_loop *loop = circuit->loop;
	struct channel *channel = &circuit->channel;

	if (unlikely(channel->severed || !wf_pipe_is_alive(circuit->route.pipe)))
		return serve_severed(circuit);
	for (uint64_t bytes = 0; likely(!channel->broken);) {
		bool new_frames = wf_flows_sendable(circuit) && likely(!loop->closing);
		uint8_t *room;
		size_t length;

		if (!new_frames && !channel->ack_owed && !channel->accept_due &&
		    !wf_channel_must_send(channel))
			break;
		room = bytes < TURN_BYTES ? wf_circuit_claim(circuit) : NULL;
		if (room == NULL)
			return false;
		length = likely(channel->shield == NULL && !channel->accept_due) ?
				 wf_output_compose(circuit, room, new_frames) :
				 write_in_private(circuit, room, new_frames);
		if (likely(length > 0))
			wf_loop_commit(loop, circuit->route.pipe, length);
		bytes += length;
	}
	return true;
}
