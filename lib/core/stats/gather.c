/* The exact figures, and the public calls that read them. */
#include "core/stats/report.h"

#include "base/error.h"
#include "base/sized.h"
#include "core/progress/output.h"

#define LOOP_FIGURES (wf_row_kinds[KIND_LOOP].parts[0])

static void
add_queue_drops(struct queue *queue, struct wharf_loop_stats *stats)
{
	const uint64_t *dropped = queue->dropped;

	if (queue->ops->count_drops != NULL)
		queue->ops->count_drops(queue);
	stats->dropped_overflow += dropped[DROP_OVERFLOW];
	stats->dropped_foreign += dropped[DROP_FOREIGN];
	stats->dropped_oversized += dropped[DROP_OVERSIZED];
	stats->dropped_fragment += dropped[DROP_FRAGMENT];
	stats->dropped_ip_checksum += dropped[DROP_IP_CHECKSUM];
	stats->dropped_relay_full += dropped[DROP_RELAY_FULL];
	stats->dropped_send_full += dropped[DROP_SEND_FULL];
	stats->dropped_unreachable += dropped[DROP_UNREACHABLE];
	stats->dropped_port_down += dropped[DROP_PORT_DOWN];
	stats->dropped_forbidden += dropped[DROP_FORBIDDEN];
	stats->dropped_too_large += dropped[DROP_TOO_LARGE];
	stats->dropped_no_mbuf += dropped[DROP_NO_MBUF];
	stats->dropped_no_memory += dropped[DROP_NO_MEMORY];
	stats->dropped_device_error += dropped[DROP_DEVICE_ERROR];
}

void
wf_stats_of_loop(struct wharf_loop *loop, struct wharf_loop_stats *stats)
{
	*stats = loop->stats;
	add_queue_drops(loop->queue, stats);
	stats->bytes_sent -= wf_output_unsent_payload(loop, 0);
	stats->retransmits = loop->transport.packets_lost;
	stats->slowdowns = loop->transport.slowdowns;
	stats->probes = loop->transport.probes_sent;
	stats->dropped_injected = loop->impair.lost;
	stats->events_dropped = atomic_load_explicit(&loop->events.dropped, memory_order_relaxed);
	stats->sleeps = atomic_load_explicit(&loop->sleeps, memory_order_relaxed);
	stats->channels_opened = loop->gate.serial;
	stats->channels = loop->circuits_by_id.count;
	stats->endpoints = loop->endpoints.count;
	stats->parked_bytes = loop->ledger.used[RESOURCE_PARKED];
	stats->state_bytes = loop->ledger.used[RESOURCE_STATE];
	if (loop->pipes.hub != NULL) {
		stats->pipes = loop->pipes.hub->pipe_count;
		stats->pipes_refused = loop->pipes.hub->refused;
	}
}

static int
read_loop(struct wharf_loop *loop, void *stats)
{
	wf_stats_of_loop(loop, stats);
	return 0;
}

int
wharf_loop_read_stats(struct wharf_loop *loop, struct wharf_loop_stats *stats)
{
	struct wharf_loop_stats ours;

	WF_REQUIRE(loop);
	WF_REQUIRE(stats);
	wf_loop_call(loop, read_loop, &ours);
	return wf_sized_out(stats, &ours, sizeof(ours));
}

static uint64_t *
field(struct wharf_loop_stats *stats, const struct figure *figure)
{
	return RTE_PTR_ADD(stats, figure->offset);
}

void
wf_stats_add(struct wharf_loop_stats *sums, const struct wharf_loop_stats *now,
	     const struct wharf_loop_stats *before)
{
	for (const struct figure *figure = LOOP_FIGURES; figure->name != NULL; figure++)
		*field(sums, figure) += wf_figure_read(figure, now) -
					(before != NULL ? wf_figure_read(figure, before) : 0);
}

void
wf_stats_forget_levels(struct wharf_loop_stats *stats)
{
	for (const struct figure *figure = LOOP_FIGURES; figure->name != NULL; figure++) {
		if (!figure->is_count)
			*field(stats, figure) = 0;
	}
}

void
wf_stats_of_device(struct wharf_device *device, bool fresh, struct wharf_device_stats *stats)
{
	*stats = (struct wharf_device_stats){.loops = device->report.loops};
	if (device->link->ops->count_drops != NULL)
		device->link->ops->count_drops(device->link, fresh, stats);
}

/* The caller holds the device's mutex. */
static void
sum_loops(struct wharf_device *device, struct wharf_loop_stats *sums)
{
	*sums = device->report.closed;
	LIST_EACH(link, &device->loops) {
		struct wharf_loop_stats one;

		wf_loop_call(OWNER(link, struct wharf_loop, device_link), read_loop, &one);
		wf_stats_add(sums, &one, NULL);
	}
}

int
wharf_device_read_stats(struct wharf_device *device, struct wharf_device_stats *stats,
			struct wharf_loop_stats *sums)
{
	struct wharf_device_stats own;
	struct wharf_loop_stats summed;

	WF_REQUIRE(device);
	pthread_mutex_lock(&device->mutex);
	if (stats != NULL)
		wf_stats_of_device(device, true, &own);
	if (sums != NULL)
		sum_loops(device, &summed);
	pthread_mutex_unlock(&device->mutex);
	if (stats != NULL && wf_sized_out(stats, &own, sizeof(own)) < 0)
		return -EINVAL;
	return sums != NULL ? wf_sized_out(sums, &summed, sizeof(summed)) : 0;
}

void
wf_stats_of_circuit(const struct circuit *circuit, bool latest, struct wharf_peer_stats *stats)
{
	const struct channel *channel = &circuit->channel;

	stats->packets_sent += channel->next_packet - WIRE_FIRST_NUMBER;
	stats->packets_received +=
		wf_channel_expected(channel) - WIRE_FIRST_NUMBER - channel->packets_missed;
	stats->bytes_sent += channel->bytes_sent;
	stats->bytes_received += channel->bytes_received;
	stats->retransmits += channel->packets_lost;
	stats->channels++;
	stats->in_flight += channel->in_flight;
	if (!latest)
		return;
	stats->connected = wf_channel_has_opened(channel);
	stats->priority = channel->traffic_class;
	stats->policy = WHARF_POLICY_PLAIN + channel->protection;
	stats->shared_memory = wf_pipe_is_alive(circuit->route.pipe);
	/* A lossless one has timed only its greeting. */
	stats->round_trip_ns = channel->lossless ? 0 : channel->rtt_mean;
	stats->round_trip_deviation_ns = channel->lossless ? 0 : channel->rtt_deviation;
	stats->window = channel->lossless ? 0 : channel->congestion.allowed;
	stats->max_datagram = channel->limits.max_datagram + wf_channel_overhead(channel);
	stats->unanswered_probes = channel->probes;
}

static int
read_peer(struct wharf_loop *loop, struct peer *peer, void *stats)
{
	uint64_t heard_at = 0;

	for (uint32_t traffic_class = 0; traffic_class <= WIRE_CLASS_MAX; traffic_class++) {
		const struct circuit *circuit =
			wf_circuit_find(loop, &peer->address, traffic_class);

		if (circuit == NULL)
			continue;
		heard_at = RTE_MAX(heard_at, circuit->channel.quiet_since);
		wf_stats_of_circuit(circuit, circuit->channel.quiet_since == heard_at, stats);
	}
	return 0;
}

int
wharf_peer_read_stats(struct wharf_loop *loop, wharf_peer_t peer, struct wharf_peer_stats *stats)
{
	struct wharf_peer_stats ours = {0};
	int error;

	WF_REQUIRE(loop);
	WF_REQUIRE(stats);
	error = wf_peer_call(loop, peer, read_peer, &ours);
	return error < 0 ? error : wf_sized_out(stats, &ours, sizeof(ours));
}
