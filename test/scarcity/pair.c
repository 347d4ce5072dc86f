#include "pair.h"

#include <stdio.h>
#include <string.h>

#include <wharf/dpdk.h>

#include "base/clock.h"
#include "core/loop.h"
#include "network.h"
#include "sim/sim.h"

#define SHORTAGE_US 500

struct party near, far;

static struct sim_network *network;
static uint16_t ports[2];
static bool has_ports;

static void
open_party(struct party *party, const char *link, const char *policy)
{
	const struct wharf_loop_options loop = {.size = sizeof(loop), .listen = ":0"};
	const struct wharf_endpoint_options endpoint = {
		.size = sizeof(endpoint), .send_depth = 4, .receive_depth = 4, .eager_bytes = 4000};
	const int number = party == &near;
	char spec[160];
	int used;

	if (has_ports)
		used = snprintf(spec, sizeof(spec), "ethdev,port=%u,ip=198.18.0.%d/24",
				ports[number], 1 + number);
	else
		used = snprintf(spec, sizeof(spec), "%s,mtu=1500,%s", link,
				network != NULL ? "net=pair" : "ip=127.0.0.1");
	if (policy != NULL)
		snprintf(spec + used, sizeof(spec) - used, ",key=%s,policy=%s", network_key_file(),
			 policy);
	*party = (struct party){0};
	OK(wharf_device_open(spec, NULL, &party->device));
	OK(wharf_loop_open(party->device, &loop, &party->loop));
	OK(wharf_cq_open(party->loop, NULL, &party->cq));
	OK(wharf_endpoint_open(party->loop, party->cq, &endpoint, &party->endpoint));
}

void
pair_open(const char *link, const char *policy)
{
	struct wharf_address address;

	has_ports = strcmp(link, "ring") == 0;
	if (has_ports)
		OK(wharf_ring_pair_create(1, ports));
	if (strncmp(link, "sim", strlen("sim")) == 0) {
		OK(wf_sim_create("pair", 1, &network));
		wf_sim_faults(network)->delay_ns = 5 * MICROSECOND;
	}
	open_party(&far, link, policy);
	open_party(&near, link, policy);
	address = wharf_endpoint_address(far.endpoint);
	OK(wharf_peer_insert_address(near.loop, &address, NULL, &near.peer));
}

void
pair_close(void)
{
	OK(wharf_device_close(near.device));
	OK(wharf_device_close(far.device));
	if (has_ports)
		OK(wharf_ring_pair_destroy(ports));
	if (network != NULL) {
		CHECK(wf_sim_stats(network)->leaked == 0, "a loop leaked mbufs");
		wf_sim_destroy(network);
		network = NULL;
	}
}

uint64_t
pair_now_us(void)
{
	return network != NULL ? wf_sim_now_ns(network) / MICROSECOND : now_us();
}

static void
poll_party(struct party *party)
{
	struct wharf_event event = {.size = sizeof(event)};
	ticket done;

	while (OK(wharf_cq_poll(party->cq, &done, 1)) > 0) {
		/* A connection that has failed ends with a marker. */
		if (done.op == WHARF_OP_FLUSHED)
			continue;
		CHECK(((ticket *)done.context)->op == 0, "a request completed twice");
		*(ticket *)done.context = done;
	}
	while (OK(wharf_event_poll(party->loop, &event)) > 0)
		party->events[event.kind] = event;
}

void
pair_turn(uint64_t since_us)
{
	uint64_t next;

	if (pair_now_us() - since_us > SHORTAGE_US)
		scarcity_relent();
	poll_party(&near);
	poll_party(&far);
	if (network == NULL)
		return;
	next = RTE_MIN(wf_loop_deadline(near.loop), wf_loop_deadline(far.loop));
	next = RTE_MIN(next, wf_sim_next_ns(network));
	/* Not so far that a channel is retired between two requests. */
	next = RTE_MIN(next, wf_sim_now_ns(network) + MILLISECOND);
	wf_sim_advance(network, RTE_MAX(next, wf_sim_now_ns(network) + MICROSECOND));
}

struct wharf_loop_stats
party_stats(const struct party *party)
{
	struct wharf_loop_stats stats = {.size = sizeof(stats)};

	OK(wharf_loop_read_stats(party->loop, &stats));
	return stats;
}
