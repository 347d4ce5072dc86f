#include "stage.h"

#include <stdio.h>

#include "base/address.h"
#include "core/device.h"

#define READ_ONLY_BYTES 256

struct stage stage;

static uint8_t *read_only_bytes;

static void
keep(struct sim_datagram *copy, const struct sim_datagram *datagram)
{
	memcpy(copy, datagram, offsetof(struct sim_datagram, bytes) + datagram->length);
}

static bool
overhear(struct sim_datagram *datagram, void *unused __rte_unused)
{
	const uint8_t type = datagram->bytes[0];

	if (wf_address_equal(&datagram->from, &lab.near.address)) {
		keep(&stage.heard[stage.heard_count++ % STAGE_HEARD], datagram);
		if (type >= PACKET_HELLO && type <= PACKET_ACCEPT)
			keep(&stage.greeting, datagram);
	} else if (type == PACKET_HELLO) {
		keep(&stage.hello, datagram);
	}
	porter_overhear(datagram);
	return !lab.far.stopped;
}

static void
open_node(struct node *node, const char *ip, const char *keys, struct wharf_loop_options options)
{
	const struct wharf_cq_options cq = {.size = sizeof(cq), .depth = 1024};
	char spec[160];

	options.size = sizeof(options);
	options.peer_timeout_us = PEER_TIMEOUT / MICROSECOND;
	snprintf(spec, sizeof(spec), "sim,net=stage,ip=%s,%s", ip, keys);
	OK(wharf_device_open(spec, NULL, &node->device));
	OK(wharf_loop_open(node->device, &options, &node->loop));
	OK(wharf_cq_open(node->loop, &cq, &node->cq));
	node->endpoint = node_open(
		node, (struct wharf_endpoint_options){.send_depth = SLOTS, .receive_depth = SLOTS});
	node->address = wharf_endpoint_address(node->endpoint);
}

static void
open_nodes(bool is_protected, bool admits_plain, uint8_t settings)
{
	const bool encrypts = settings & STAGE_ENCRYPTS;
	struct wharf_loop_options near = {.listen = ":7400"};
	char keys[80], near_keys[80];
	int used = snprintf(keys, sizeof(keys), "mtu=%d%s", settings & STAGE_NARROW ? 576 : 1500,
			    settings & STAGE_OFFLOADS ? ",offload=1K" : "");

	if (is_protected || encrypts)
		snprintf(keys + used, sizeof(keys) - used, ",key=%s,policy=%s",
			 settings & STAGE_TWO_KEYS ? "two" : "one",
			 is_protected ? (encrypts ? "encrypted" : "signed") : "plain");
	if (settings & STAGE_CRAMPED) {
		near.park_bytes = 2 * KIB;
		near.state_bytes = 16 * KIB;
		near.max_channels = 4;
	}
	snprintf(near_keys, sizeof(near_keys), "%s", keys);
	if (is_protected && admits_plain)
		snprintf(near_keys + used, sizeof(near_keys) - used, ",key=%s,policy=plain",
			 settings & STAGE_TWO_KEYS ? "two" : "one");
	open_node(&lab.near, "198.18.0.1", near_keys, near);
	/* Where seeds.c expects its puppet. */
	open_node(&lab.far, "198.18.0.9", keys, (struct wharf_loop_options){.listen = ":9"});
	OK(wharf_peer_insert_address(lab.near.loop, &lab.far.address, NULL, &lab.near.peer));
	OK(wharf_peer_insert_address(lab.far.loop, &lab.near.address, NULL, &lab.far.peer));
}

static struct wharf_remote
share(uint8_t **memory, size_t length, uint32_t access)
{
	const struct wharf_region_options options = {.size = sizeof(options),
						     .flags = WHARF_REGION_DIRECT};
	const bool is_direct = lab.near.device->mover != NULL;
	struct wharf_region *region;

	*memory = blank(length + 2 * (size_t)REGION_BYTES) + REGION_BYTES;
	OK(wharf_region_register(lab.near.device, *memory, length, access,
				 is_direct ? &options : NULL, &region));
	return wharf_region_remote(region);
}

void
stage_open(bool is_protected, bool admits_plain, uint8_t settings)
{
	static uint8_t story[REGION_BYTES];

	bytes_fill(story, sizeof(story), 0);
	lab = (struct lab){.story = story};
	stage.heard_count = 0;
	OK(wf_sim_create("stage", 1, &lab.network));
	wf_sim_tap(lab.network, overhear, NULL);
	wf_sim_faults(lab.network)->delay_ns = ONE_WAY;
	open_nodes(is_protected, admits_plain, settings);
	lab.near.region = share(&lab.near.memory, REGION_BYTES,
				WHARF_ACCESS_READ | WHARF_ACCESS_WRITE | WHARF_ACCESS_ATOMIC);
	stage.read_only = share(&read_only_bytes, READ_ONLY_BYTES, WHARF_ACCESS_READ);
	busy_open();
	porter = (struct porter){0};
	if (settings & STAGE_OFFLOADS)
		porter_open(lab.far.device);

	OK(wharf_peer_watch(lab.far.loop, lab.far.peer));
	lab_run(4 * ROUND_TRIP);
	lab.far.stopped = true;
	CHECK(stage_circuit(0) != NULL && wf_channel_has_opened(&stage_circuit(0)->channel) &&
		      (stage_circuit(0)->channel.shield != NULL) == is_protected,
	      "the channel did not open as it should");
}

void
stage_close(void)
{
	struct wharf_loop_stats stats;

	busy_close();
	/* Whatever has been said, silence ends every channel. */
	lab_run(2 * (IDLE_TIMEOUT + PEER_TIMEOUT));
	stats = node_stats(&lab.near);
	CHECK(stats.channels == 0 || lab.near.loop->raw_wanted, "a channel outlives its peer");
	CHECK(stats.parked_bytes == 0 && stats.transfers == 0 && stats.held_bytes == 0 &&
		      (stats.channels > 0 || stats.state_bytes == 0),
	      "the loop has kept something");
	CHECK(stats.rails == 0 || stats.channels > 0, "a rail outlives its channel");
	if (porter.queue != NULL)
		porter_close();

	OK(wharf_device_close(lab.near.device));
	OK(wharf_device_close(lab.far.device));
	UNTOUCHED(lab.near.memory - REGION_BYTES, REGION_BYTES);
	UNTOUCHED(lab.near.memory + REGION_BYTES, REGION_BYTES);
	UNTOUCHED(read_only_bytes - REGION_BYTES, READ_ONLY_BYTES + 2 * (size_t)REGION_BYTES);
	CHECK(wf_sim_stats(lab.network)->leaked == 0, "a loop leaked mbufs");
	wf_sim_destroy(lab.network);
	bytes_free_all();
}

struct circuit *
stage_circuit(uint8_t traffic_class)
{
	return wf_circuit_find(lab.near.loop, &lab.far.address, traffic_class);
}
