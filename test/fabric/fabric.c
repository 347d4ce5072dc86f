/* Builds the fabric, and runs whatever on it is due. */
#include "fabric.h"

#include <stdlib.h>

#include <rte_ip.h>

#include "base/address.h"
#include "core/loop.h"

#define FIRST_IP	 RTE_IPV4(198u, 18, 0, 1)
#define MEGABIT		 1000000
#define COMPLETION_BURST 256

struct fabric fabric;
struct handler ignored;

const struct wiring data_centre = {
	.mbps = 100000,
	.rtt_us = 10,
	.buffer = 256 * KIB,
	.ecn = 64 * KIB,
	.ring = 512,
	.mtu = 1500,
	.window = 1024,
	.send_ns = 40,
	.receive_ns = 40,
};

void
wiring_read(struct wiring usual)
{
	struct wiring *wiring = &fabric.wiring;

	wiring->mbps = option("mbps", usual.mbps, 1, MEGABIT);
	wiring->host_mbps = option("host_mbps", RTE_MAX(usual.host_mbps, wiring->mbps), 1, MEGABIT);
	wiring->rtt_us = option("rtt_us", usual.rtt_us, 0, SECOND_US);
	if (usual.buffer == 0)
		usual.buffer = RTE_MAX(wiring->mbps * wiring->rtt_us / 8, data_centre.buffer);
	wiring->buffer = option("buffer", usual.buffer, 10 * KIB, UINT32_MAX);
	wiring->ecn = option("ecn", usual.ecn, 0, UINT32_MAX);
	wiring->priorities = option("priorities", usual.priorities, 0, 1);
	wiring->ring = option("ring", usual.ring, 1, 64 * KIB);
	wiring->mtu = option("mtu", usual.mtu, DRIVER_MTU_MIN, DRIVER_MTU_MAX);
	wiring->window = option("window", usual.window, 4, SIM_QUEUE_DEFAULT);
	wiring->socket = option("socket", usual.socket, 0, UINT32_MAX);
	wiring->send_ns = option("send_ns", usual.send_ns, 0, MILLISECOND);
	wiring->receive_ns = option("receive_ns", usual.receive_ns, 0, MILLISECOND);
	wiring->trace_us = option("trace_us", 0, 0, SECOND_US);
	wiring->seed = option("seed", 1, 0, UINT32_MAX);
	wiring->loss = option_chance("loss");
}

uint64_t
now_ns(void)
{
	return wf_sim_now_ns(fabric.network);
}

struct wharf_address
address_of(uint32_t host, uint16_t port)
{
	return wf_address_from_v4(rte_cpu_to_be_32(FIRST_IP + host), port);
}

uint32_t
host_index(const struct wharf_address *address)
{
	return rte_be_to_cpu_32(wf_address_v4(address)) - FIRST_IP;
}

static void
wake_at(struct process *process, uint64_t at_ns)
{
	wf_timers_no_later(&fabric.timers, &process->timer, RTE_MAX(at_ns, process->busy_until_ns));
}

void
process_wake(struct process *process)
{
	wake_at(process, now_ns());
}

static void
ring_doorbell(struct queue *queue, const struct wharf_address *from, uint32_t length,
	      uint64_t due_ns)
{
	if (host_index(from) < fabric.host_count)
		fabric.hosts[host_index(from)].delivered_bytes += length;
	wake_at(wharf_loop_context(queue->owner), due_ns);
}

static void
host_open(uint32_t index)
{
	const struct wiring *wiring = &fabric.wiring;
	const struct sim_host cables = {
		.link_bits_per_s = wiring->host_mbps * MEGABIT,
		.ring_packets = wiring->ring,
		.port_bits_per_s = wiring->mbps * MEGABIT,
		.buffer_bytes = wiring->buffer,
		.mark_bytes = wiring->ecn,
		.has_priorities = wiring->priorities,
		.socket_bytes = wiring->socket,
	};
	struct wharf_device **device = &fabric.hosts[index].device;
	char spec[64];

	snprintf(spec, sizeof(spec), "sim,net=fabric,mtu=%" PRIu64 ",window=%" PRIu64, wiring->mtu,
		 wiring->window);
	OK(wharf_device_open(spec, NULL, device));
	OK(wf_sim_wire((*device)->link, &cables));
}

void
fabric_open(uint32_t host_count)
{
	options_finish();
	OK(wf_sim_create("fabric", fabric.wiring.seed, &fabric.network));
	wf_sim_faults(fabric.network)->delay_ns = fabric.wiring.rtt_us * MICROSECOND / 2;
	wf_sim_faults(fabric.network)->loss = fabric.wiring.loss;
	wf_sim_doorbell(fabric.network, ring_doorbell);
	wf_sim_tap(fabric.network, tally_tap, NULL);
	fabric.hosts = zeroed(host_count * sizeof(*fabric.hosts));
	for (; fabric.host_count < host_count; fabric.host_count++)
		host_open(fabric.host_count);
	if (fabric.wiring.trace_us != 0)
		trace_start();
}

static int
complete(struct process *process)
{
	struct wharf_completion completions[COMPLETION_BURST];
	int count = OK(wharf_cq_poll(process->cq, completions, COMPLETION_BURST));

	for (int i = 0; i < count; i++) {
		struct handler *handler = completions[i].context;

		CHECK(completions[i].status == WHARF_STATUS_OK || handler->may_fail,
		      "at %.6f s: %s", (double)now_ns() / SECOND,
		      wharf_completion_describe(&completions[i]));
		if (handler->completed != NULL)
			handler->completed(handler, &completions[i]);
	}
	return count;
}

static void
take_turn(struct timer *timer)
{
	struct process *process = container_of(timer, struct process, timer);
	const struct wharf_loop *loop = process->loop;
	uint64_t sent = loop->stats.packets_sent, received = loop->stats.packets_received;
	uint64_t began = rte_get_tsc_cycles();
	int completed = complete(process);
	uint64_t next_ns;

	process->cycles += rte_get_tsc_cycles() - began;
	sent = loop->stats.packets_sent - sent;
	received = loop->stats.packets_received - received;
	next_ns = now_ns() + sent * fabric.wiring.send_ns + received * fabric.wiring.receive_ns;
	process->busy_until_ns = next_ns;
	if (sent + received + completed == 0) {
		uint64_t due_ns = wf_sim_next_in_queue_ns(loop->queue);

		due_ns = RTE_MIN(due_ns, wf_loop_deadline(loop));
		next_ns = RTE_MAX(due_ns, next_ns + 1);
	}
	wf_timers_set(&fabric.timers, timer, next_ns);
}

bool
fabric_step(uint64_t limit_ns)
{
	uint64_t turn_ns = wf_timers_earliest(&fabric.timers);
	uint64_t move_ns = wf_sim_next_in_flight_ns(fabric.network);
	uint64_t next_ns = RTE_MIN(turn_ns, move_ns);

	if (next_ns > limit_ns)
		return false;
	wf_sim_advance(fabric.network, next_ns);
	if (turn_ns < move_ns)
		fabric.timers.heap[0]->expire(fabric.timers.heap[0]);
	return true;
}

void
fabric_run_for(uint64_t time_ns)
{
	uint64_t end_ns = now_ns() + time_ns;

	while (fabric_step(end_ns))
		continue;
	wf_sim_advance(fabric.network, end_ns);
}

struct process *
process_open(uint32_t host, uint16_t port, uint32_t depth)
{
	struct process *process = calloc(1, sizeof(*process));
	char listen[8];
	const struct wharf_loop_options loop = {
		.size = sizeof(loop), .context = process, .listen = port != 0 ? listen : NULL};
	const struct wharf_cq_options cq = {.size = sizeof(cq), .depth = 2 * depth};
	const struct wharf_endpoint_options endpoint = {
		.size = sizeof(endpoint), .send_depth = depth, .receive_depth = depth};

	CHECK(process != NULL, "out of memory");
	snprintf(listen, sizeof(listen), ":%u", port);
	process->timer.expire = take_turn;
	CHECK(wf_timers_add(&fabric.timers, &process->timer), "out of memory");
	OK(wharf_loop_open(fabric.hosts[host].device, &loop, &process->loop));
	OK(wharf_cq_open(process->loop, &cq, &process->cq));
	OK(wharf_endpoint_open(process->loop, process->cq, &endpoint, &process->endpoint));
	return process;
}

void
process_close(struct process *process)
{
	tally_process(process);
	OK(wharf_loop_close(process->loop));
	wf_timers_remove(&fabric.timers, &process->timer);
	free(process);
}

void
process_kill(struct process *process)
{
	struct wharf_address address = process->loop->address;

	OK(wf_sim_cut(fabric.network, &address, NULL));
	process_close(process);
	wf_sim_mend(fabric.network, &address, NULL);
}

wharf_peer_t
process_meet(struct process *process, const struct wharf_endpoint *endpoint)
{
	struct wharf_address address = wharf_endpoint_address(endpoint);
	wharf_peer_t peer;

	OK(wharf_peer_insert_address(process->loop, &address, NULL, &peer));
	return peer;
}

struct wharf_loop_stats
process_stats(const struct process *process)
{
	struct wharf_loop_stats stats = {.size = sizeof(stats)};

	OK(wharf_loop_read_stats(process->loop, &stats));
	return stats;
}

void
processes_visit(void (*visit)(const struct process *process))
{
	for (uint32_t i = 0; i < fabric.timers.count; i++)
		if (fabric.timers.heap[i]->expire == take_turn)
			visit(container_of(fabric.timers.heap[i], struct process, timer));
}

void
fabric_close(void)
{
	fabric.observe = NULL;
	while (fabric.timers.count > 0) {
		struct timer *timer = fabric.timers.heap[0];

		if (timer->expire == take_turn)
			process_kill(container_of(timer, struct process, timer));
		else
			wf_timers_remove(&fabric.timers, timer);
	}
	for (uint32_t i = 0; i < fabric.host_count; i++)
		OK(wharf_device_close(fabric.hosts[i].device));
	CHECK(wf_sim_stats(fabric.network)->leaked == 0, "mbufs have leaked");
	wf_sim_destroy(fabric.network);
	wf_timers_free(&fabric.timers);
}
