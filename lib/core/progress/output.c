#include "core/progress/output.h"

#include "core/flow/outbound.h"
#include "core/progress/fanout.h"

/* A turn with fewer packets is over too soon to be worth timing. */
#define BUSY_TURN 4

bool
wf_output_transmit(struct wharf_loop *loop)
{
	bool piped = loop->pipes.hub != NULL && wf_hub_flush(loop->pipes.hub);
	uint16_t offered = RTE_MIN(loop->batch_count, loop->burst);
	uint16_t sent;

	if (piped)
		loop->batch_bytes = PIPE_BATCH_BYTES;
	if (offered == 0)
		return piped;
	loop->batch_bytes = NETWORK_BATCH_BYTES;
	loop->pipes.network_used_at = loop->now;
	sent = loop->queue->ops->transmit(loop->queue, loop->batch, offered);
	loop->stats.packets_sent += sent;
	loop->handled += sent;
	loop->batch_count -= sent;
	if (unlikely(loop->batch_count > 0)) {
		loop->stats.send_stalls += sent < offered;
		memmove(loop->batch, loop->batch + sent,
			loop->batch_count * sizeof(struct rte_mbuf *));
	}
	return piped || sent > 0;
}

uint64_t
wf_output_unsent_payload(const struct wharf_loop *loop, uint16_t from)
{
	uint64_t bytes = 0;

	for (uint16_t i = from; i < loop->batch_count; i++)
		bytes += loop->batch[i]->hash.usr;
	return bytes;
}

void
wf_output_intercept(struct wharf_loop *loop, struct rte_mbuf *mbuf, const struct route *route)
{
	uint16_t before = loop->batch_count;

	if (loop->tapped)
		wf_tap_sent(loop, mbuf, route);
	if (!loop->impair.active) {
		wf_output_join(loop, mbuf, route, mbuf->data_len);
		return;
	}
	loop->batch_count +=
		wf_impair_out(&loop->impair, loop->queue, mbuf, route, &loop->batch[before]);
	loop->stats.bytes_sent += wf_output_unsent_payload(loop, before);
}

bool
wf_output_greeting(struct circuit *circuit)
{
	struct wharf_loop *loop = circuit->loop;
	struct channel *channel = &circuit->channel;
	struct rte_mbuf *mbuf;

	if (channel->lossless && channel->state == CHANNEL_OPEN) {
		channel->accept_due = !channel->severed;
		wf_circuit_touch(circuit);
		return true;
	}
	mbuf = wf_output_allocate(loop);
	if (mbuf == NULL)
		return false;
	if (loop->pipes.hub != NULL)
		wf_pipes_dial(circuit);
	channel->offers_lossless = wf_pipe_is_alive(circuit->route.pipe) && !loop->impair.active;
	wf_output_add(loop, mbuf, &circuit->route,
		      wf_channel_greet(channel, loop->now, rte_pktmbuf_mtod(mbuf, void *)));
	return true;
}

bool
wf_output_ping(struct circuit *circuit)
{
	struct wharf_loop *loop = circuit->loop;
	struct channel *channel = &circuit->channel;
	struct rte_mbuf *mbuf = wf_output_allocate(loop);
	struct writer writer;

	if (mbuf == NULL)
		return false;
	wf_channel_begin(channel, &writer, rte_pktmbuf_mtod(mbuf, void *), loop->now);
	wf_output_add_on(circuit, mbuf, wf_channel_seal(channel, &writer, 0));
	wf_channel_finish(channel, 1);
	return true;
}

void
wf_output_word(struct wharf_loop *loop, const struct route *route, const struct word *word)
{
	struct rte_mbuf *mbuf = wf_output_allocate(loop);

	if (mbuf != NULL)
		wf_output_add(
			loop, mbuf, route,
			wf_word_write(&loop->transport, word, rte_pktmbuf_mtod(mbuf, void *)));
	else
		wf_output_count_unsent(loop);
}

void
wf_output_count_unsent(struct wharf_loop *loop)
{
	if (wf_output_has_room(loop))
		loop->stats.dropped_no_mbuf++;
	else
		loop->stats.dropped_send_full++;
}

static inline bool
has_new_frames(struct circuit *circuit)
{
	return wf_channel_has_window(&circuit->channel) && wf_flows_sendable(circuit) &&
	       likely(!circuit->loop->closing);
}

/* Acknowledgement first, then what is owed or was lost, then new frames. */
size_t
wf_output_compose(struct circuit *circuit, void *bytes, bool new_frames)
{
	struct wharf_loop *loop = circuit->loop;
	struct channel *channel = &circuit->channel;
	struct composer composer = {.channel = channel, .now = loop->now};
	bool open = wf_channel_has_window(channel);
	bool was_pushed = channel->pushed;
	uint8_t flags = 0;
	size_t length;

	/* First, since a report asks for a packet, and this is that packet. */
	wf_flows_report(circuit);
	wf_channel_begin(channel, &composer.writer, bytes, loop->now);
	if (wf_compose_backlog(&composer, open) && new_frames)
		wf_flows_compose(circuit, &composer);

	/* A lazy note can turn out to have nothing to say. */
	if (unlikely(composer.writer.at == composer.writer.start + sizeof(struct wire_header))) {
		channel->backlog_urgent = channel->backlog.count != 0;
		return 0;
	}
	if (composer.has_work)
		flags = channel->backlog.count == 0 && !wf_flows_sendable(circuit) ?
				PACKET_PUSH :
				wf_channel_prompt(channel, 0, loop->now);
	length = wf_channel_seal(channel, &composer.writer, flags);
	if (flags == PACKET_PUSH)
		wf_channel_reply(channel, loop->now);
	else if (channel->lossless && was_pushed && !composer.has_work)
		channel->replying = false;
	wf_channel_finish(channel, 1);
	channel->bytes_sent += length;
	return length;
}

static inline void
write_packet(struct circuit *circuit, struct rte_mbuf *mbuf, bool new_frames)
{
	struct wharf_loop *loop = circuit->loop;
	size_t length = wf_output_compose(circuit, rte_pktmbuf_mtod(mbuf, void *), new_frames);

	if (likely(length > 0))
		wf_output_add(loop, mbuf, &circuit->route, length);
	else
		loop->queue->ops->release(loop->queue, &mbuf, 1);
}

/* Returns false if the circuit has more to send than there was room for. */
static inline bool
serve(struct circuit *circuit)
{
	struct wharf_loop *loop = circuit->loop;
	struct channel *channel = &circuit->channel;

	if (unlikely(channel->state != CHANNEL_OPEN)) {
		LIST_EACH(link, &circuit->sending)
			wf_outbound_drop_doomed(OWNER(link, struct flow, sending_link));
		return !channel->probe_due ||
		       (wf_output_has_room(loop) && wf_output_greeting(circuit));
	}
	if (channel->lossless)
		return wf_pipe_serve(circuit);
	if (unlikely(circuit->route.pipe != NULL) && channel->probe_due)
		wf_pipes_dial(circuit);
	if (unlikely(circuit->railway != NULL))
		wf_outbound_start_direct(circuit);
	for (;;) {
		bool new_frames = has_new_frames(circuit);
		struct rte_mbuf *mbuf;

		if ((!new_frames && !wf_channel_must_send(channel)) || unlikely(channel->broken)) {
			if (channel->backlog_urgent || !wf_list_empty(&circuit->sending))
				wf_channel_blocked(channel);
			return true;
		}
		if (new_frames && wf_bulk_send(circuit))
			continue;
		mbuf = wf_output_has_room(loop) ? wf_output_allocate_for(circuit) : NULL;
		if (mbuf == NULL) {
			loop->stats.mbuf_stalls += wf_output_has_room(loop);
			return false;
		}
		if (unlikely(channel->narrows.trial_due))
			wf_output_add_on(
				circuit, mbuf,
				wf_narrows_try(channel, rte_pktmbuf_mtod(mbuf, void *), loop->now));
		else
			write_packet(circuit, mbuf, new_frames);
	}
}

bool
wf_output(struct wharf_loop *loop)
{
	bool sent = unlikely(loop->batch_count > 0) && wf_output_transmit(loop);
	struct channel *pushed = NULL;
	struct list unfinished;

	wf_list_init(&unfinished);
	loop->unsent_bytes = 0;
	while (!wf_list_empty(&loop->ready)) {
		struct circuit *circuit = LIST_FRONT(&loop->ready, struct circuit, ready_link);
		bool finished;

		if (wf_fanout_defers(circuit)) {
			wf_list_remove(&circuit->ready_link);
			continue;
		}
		if (unlikely(circuit->channel.pushed && !circuit->channel.replying))
			pushed = &circuit->channel;
		if (unlikely(!circuit->listed))
			wf_roster_offer(circuit);
		finished = serve(circuit);
		wf_timers_no_later(&loop->timers, &circuit->timer,
				   wf_channel_deadline(&circuit->channel, loop->now));
		wf_list_remove(&circuit->ready_link);
		/* Behind all the rest, whatever its class, so that no channel starves. */
		if (!finished) {
			wf_list_join(&unfinished, &circuit->ready_link);
			/* A pipe that is full holds up no other. */
			if (!circuit->channel.lossless)
				break;
		}
	}
	wf_list_append(&loop->ready, &unfinished);
	sent |= wf_output_transmit(loop);
	/* Sending the acknowledgement must not be what makes a reply too late to carry one. */
	if (unlikely(pushed != NULL))
		pushed->pushed_at = wf_loop_clock(loop);
	if (loop->handled >= BUSY_TURN)
		wf_intake_lagged(&loop->transport.intake, wf_loop_clock(loop) - loop->now);
	loop->handled = 0;
	return sent;
}
