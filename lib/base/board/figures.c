#include "base/board/figures.h"

#include <rte_common.h>

#include <wharf/queue_owner.h>
#include <wharf/stats.h>

/* clang-format off */
#define FIGURE(field, counts) \
	{#field, offsetof(SOURCE, field), sizeof(((SOURCE *)0)->field) == sizeof(uint32_t), counts}
#define COUNT(field) FIGURE(field, true)
#define NOW(field)   FIGURE(field, false)

/* The table's end stands for the struct's `size`. */
#define HAS_ALL(table) \
	_Static_assert(RTE_DIM(table) * sizeof(uint64_t) == sizeof(SOURCE), "a figure has no name")

#define SOURCE struct wharf_device_stats
static const struct figure device[] = {
	COUNT(dropped_port_missed), COUNT(dropped_port_receive_error),
	COUNT(dropped_port_send_error), COUNT(port_mbuf_failures), COUNT(dropped_feed_full),
	COUNT(dropped_feed_no_mbuf), NOW(loops),
	{0},
};
HAS_ALL(device);
#undef SOURCE

#define SOURCE struct wharf_loop_stats
static const struct figure loop[] = {
	COUNT(packets_sent), COUNT(packets_received), COUNT(bytes_sent), COUNT(bytes_received),
	COUNT(retransmits), COUNT(probes), COUNT(congestion_marks), COUNT(slowdowns),
	COUNT(send_stalls), COUNT(mbuf_stalls), COUNT(credit_stalls), COUNT(dropped_overflow),
	COUNT(dropped_foreign), COUNT(dropped_oversized), COUNT(dropped_fragment),
	COUNT(dropped_ip_checksum), COUNT(dropped_relay_full), COUNT(dropped_corrupt),
	COUNT(dropped_malformed), COUNT(dropped_stray), COUNT(dropped_forged),
	COUNT(dropped_duplicate), COUNT(dropped_no_room), COUNT(dropped_unreceived),
	COUNT(dropped_raw_full), COUNT(dropped_send_full), COUNT(dropped_unreachable),
	COUNT(dropped_port_down), COUNT(dropped_forbidden), COUNT(dropped_too_large),
	COUNT(dropped_no_mbuf), COUNT(dropped_no_memory), COUNT(dropped_device_error),
	COUNT(dropped_injected), COUNT(requests_denied), COUNT(over_limit), COUNT(frames_parked),
	COUNT(passed), COUNT(messages_held), COUNT(messages_pulled), COUNT(channels_opened),
	COUNT(channels_signed), COUNT(channels_encrypted), COUNT(channels_lossless),
	COUNT(channels_denied), COUNT(channels_failed), COUNT(channels_retired),
	COUNT(channels_moved), COUNT(pipes_refused), COUNT(offloaded_bytes), COUNT(direct_requests),
	COUNT(rails_opened), COUNT(rails_broken), COUNT(pins_refused), COUNT(events_dropped),
	COUNT(sleeps), NOW(channels), NOW(pipes), NOW(rails), NOW(endpoints), NOW(cqs),
	NOW(transfers), NOW(held_messages), NOW(held_bytes), NOW(parked_bytes), NOW(state_bytes),
	{0},
};
HAS_ALL(loop);
#undef SOURCE

#define SOURCE struct wharf_peer_stats
static const struct figure peer[] = {
	COUNT(packets_sent), COUNT(packets_received), COUNT(bytes_sent), COUNT(bytes_received),
	COUNT(retransmits), NOW(channels), NOW(in_flight), NOW(connected), NOW(priority),
	NOW(policy), NOW(shared_memory), NOW(round_trip_ns), NOW(round_trip_deviation_ns),
	NOW(window), NOW(max_datagram), NOW(unanswered_probes),
	{0},
};
HAS_ALL(peer);
#undef SOURCE

#define SOURCE struct endpoint_figures
static const struct figure endpoint[] = {
	NOW(state), NOW(sends), NOW(send_depth), NOW(receives), NOW(receive_depth),
	NOW(held_messages), NOW(held_bytes),
	{0},
};
#undef SOURCE

#define SOURCE struct cq_figures
static const struct figure cq[] = {
	NOW(completions), NOW(depth),
	{0},
};
#undef SOURCE

#define SOURCE struct wharf_queue_owner_info
static const struct figure owner[] = {
	COUNT(clients_accepted), COUNT(clients_refused), COUNT(clients_lost),
	COUNT(clients_malformed), COUNT(attaches_denied), NOW(queues), NOW(clients), NOW(handles),
	NOW(requests), NOW(transfers), NOW(claims), NOW(used_bytes), NOW(memory_bytes),
	{0},
};
#undef SOURCE

#define SOURCE struct wharf_queue_info
static const struct figure queue[] = {
	COUNT(enqueued), COUNT(dequeued), COUNT(overwritten), COUNT(expired), COUNT(discarded),
	COUNT(returned), COUNT(queued_us), COUNT(transfer_us), NOW(entries), NOW(claimed),
	NOW(arriving), NOW(depth), NOW(bytes), NOW(max_bytes), NOW(waiting_producers),
	NOW(waiting_consumers), NOW(handles),
	{0},
};
#undef SOURCE

const struct kind_of_row wf_row_kinds[ROW_KINDS] = {
	[KIND_DEVICE] = {"device", {device, loop}},
	[KIND_LOOP] = {"loop", {loop}},
	[KIND_PEER] = {"peer", {peer}},
	[KIND_ENDPOINT] = {"endpoint", {endpoint}},
	[KIND_CQ] = {"cq", {cq}},
	[KIND_OWNER] = {"owner", {owner}},
	[KIND_QUEUE] = {"queue", {queue}},
};
/* clang-format on */
