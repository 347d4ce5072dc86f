/* Which circuits have pipes, and the packets that are copied between a pipe and an mbuf. */
#include "core/pipe/pipes.h"

#include "base/address.h"
#include "base/error.h"
#include "base/memory.h"
#include "core/circuit/alias.h"
#include "core/circuit/path.h"

struct copy {
	struct rte_mbuf mbuf;
	struct pipe *pipe;
	uint8_t bytes[];
};

int
wf_pipes_start(struct wharf_loop *loop)
{
	struct pipes *pipes = &loop->pipes;

	if (pipes->hub == NULL)
		return 0;
	if (loop->device->hub.scope == HUB_ALONE)
		loop->queue->descriptor = pipes->hub->descriptor;
	pipes->scratch = aligned_alloc(RTE_CACHE_LINE_SIZE, WIRE_LOSSLESS_DATAGRAM);
	return pipes->scratch == NULL ? wf_fail_memory() : 0;
}

void
wf_pipes_close(struct wharf_loop *loop)
{
	if (loop->pipes.hub != NULL)
		wf_hub_close(loop->pipes.hub);
	/* On a plain channel it has had tokens. */
	wf_free_secret(loop->pipes.scratch, WIRE_LOSSLESS_DATAGRAM);
}

void
wf_pipes_dial(struct circuit *circuit)
{
	struct wharf_loop *loop = circuit->loop;
	const struct wharf_address to = wf_alias_plain(circuit->address);
	struct queue *queue = loop->queue;
	struct wharf_address origin = {0};
	struct pipe *pipe = NULL;
	int error;

	/* An open channel stays on its link. If that has ended, the question is who is there now.
	 */
	if (wf_channel_has_opened(&circuit->channel) &&
	    (wf_pipe_is_alive(circuit->route.pipe) ||
	     (circuit->route.pipe == NULL && !circuit->channel.lossless)))
		return;
	/* The peer has answered by this one, so it would be found again. */
	if (circuit->channel.state == CHANNEL_CONFIRMING && circuit->stamp & STAMP_PIPED &&
	    wf_pipe_is_alive(circuit->route.pipe))
		return;
	if (queue->has_every_address)
		origin = queue->ops->origin(&circuit->route);
	error = wf_hub_dial(loop->pipes.hub, &to, &origin, circuit->channel.traffic_class,
			    loop->now, &pipe);
	if (error == 0 || !wf_channel_has_opened(&circuit->channel)) {
		wf_pipe_hold(pipe);
		wf_pipe_release(circuit->route.pipe);
		circuit->route.pipe = pipe;
	}
	if (error < 0 && loop->device->hub.scope == HUB_ALONE)
		wf_path_complain(
			queue,
			&(struct complaint){.to = circuit->address,
					    .cause = error == -ECONNREFUSED ? WHARF_CAUSE_REFUSED :
						     error == -EPERM ? WHARF_CAUSE_FORBIDDEN :
								       WHARF_CAUSE_UNREACHABLE});
}

struct rte_mbuf *
wf_pipe_mbuf(struct pipe *pipe, const void *bytes, size_t length)
{
	struct copy *copy =
		aligned_alloc(alignof(struct copy), RTE_CACHE_LINE_ROUNDUP(sizeof(*copy) + length));

	if (copy == NULL)
		return NULL;
	copy->mbuf = (struct rte_mbuf){.buf_addr = memcpy(copy->bytes, bytes, length),
				       .pkt_len = length,
				       .data_len = length,
				       .buf_len = length,
				       .nb_segs = 1};
	rte_mbuf_refcnt_set(&copy->mbuf, 1);
	wf_stamp_piped(&copy->mbuf, wf_address_hash(&pipe->there, 0));
	wf_pipe_hold(pipe);
	copy->pipe = pipe;
	return &copy->mbuf;
}

static void
put(struct wharf_loop *loop, struct pipe *pipe, const struct rte_mbuf *mbuf)
{
	uint8_t *room = wf_pipe_claim(pipe, mbuf->data_len);

	if (room == NULL) {
		loop->stats.dropped_send_full++;
		return;
	}
	memcpy(room, rte_pktmbuf_mtod(mbuf, const void *), mbuf->data_len);
	wf_loop_commit(loop, pipe, mbuf->data_len);
}

void
wf_pipe_add(struct wharf_loop *loop, struct pipe *pipe, struct rte_mbuf *mbuf)
{
	unsigned int copies =
		likely(!loop->impair.active) ? 1 : wf_impair_copies(&loop->impair, mbuf);

	while (copies-- > 0)
		put(loop, pipe, mbuf);
	loop->queue->ops->release(loop->queue, &mbuf, 1);
}

/* The network's route is there too, for when the pipe has ended. */
void
wf_received_from(struct wharf_loop *loop, const struct rte_mbuf *mbuf, struct wharf_address *from,
		 struct route *route)
{
	struct queue *queue = loop->queue;
	struct wharf_address origin;
	struct pipe *pipe;

	if (!(wf_stamp_of(mbuf) & STAMP_PIPED)) {
		queue->ops->route_back(queue, mbuf, from, route);
		route->pipe = NULL;
		return;
	}
	pipe = ((const struct copy *)mbuf)->pipe;
	*from = pipe->there;
	origin = pipe->here;
	origin.port = 0;
	queue->ops->route_to(queue, from, route);
	if (queue->has_every_address)
		queue->ops->set_origin(route, &origin);
	route->pipe = pipe;
}

void
wf_received_release(struct wharf_loop *loop, struct rte_mbuf **mbufs, uint16_t count)
{
	while (count > 0) {
		uint16_t run = loop->pipes.hub == NULL ? count : 0;

		while (run < count && !(wf_stamp_of(mbufs[run]) & STAMP_PIPED))
			run++;
		if (likely(run > 0)) {
			loop->queue->ops->release(loop->queue, mbufs, run);
		} else if (rte_mbuf_refcnt_update(mbufs[run++], -1) == 0) {
			wf_pipe_release(((struct copy *)mbufs[0])->pipe);
			free(mbufs[0]);
		}
		mbufs += run;
		count -= run;
	}
}
