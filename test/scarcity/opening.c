/* The calls that set things up. */
#include <stdio.h>
#include <unistd.h>

#include <rte_ethdev.h>

#include <wharf/dpdk.h>

#include "network.h"
#include "recording.h"
#include "scarcity.h"

/* Enough that each table has to grow. */
#define MANY 20

TestSuite(opening, .timeout = 240);

static const struct wharf_loop_options listening = {.size = sizeof(listening), .listen = ":0"};
static struct wharf_device_options device_options = {.size = sizeof(device_options)};
static const char *spec;

static void
open_device(void)
{
	struct wharf_device *device;
	struct wharf_loop *loops[2];

	scarcity_begin();
	TRY(wharf_device_open(spec, &device_options, &device));
	TRY(wharf_loop_open(device, &listening, &loops[0]));
	TRY(wharf_loop_open(device, NULL, &loops[1]));
	if (device_options.key_file != NULL)
		TRY(wharf_device_reload_keys(device, device_options.key_file, WHARF_KEYS_REVOKE));
	OK(wharf_device_close(device));
}

static void
open_ring_device(void)
{
	static char text[64];
	uint16_t ports[2];

	scarcity_begin();
	TRY(wharf_ring_pair_create(2, ports));
	snprintf(text, sizeof(text), "ethdev,port=%u,queues=2,ip=198.18.0.1/24", ports[0]);
	spec = text;
	open_device();
	OK(wharf_ring_pair_destroy(ports));
}

#define DEVICE_TESTS(name, spec_, script, least)                                                   \
	Test(opening, name)                                                                        \
	{                                                                                          \
		spec = (spec_);                                                                    \
		scarcity_sweep(script, least);                                                     \
	}                                                                                          \
	Test(opening, name##_with_a_key)                                                           \
	{                                                                                          \
		spec = (spec_);                                                                    \
		device_options.key_file = network_key_file();                                      \
		scarcity_sweep(script, (least) + 20);                                              \
	}

DEVICE_TESTS(sim_device, "sim,net=scarce", open_device, 15)
DEVICE_TESTS(udp_device, "udp,ip=127.0.0.1", open_device, 25)
DEVICE_TESTS(ring_device, NULL, open_ring_device, 40)

Test(opening, device_that_captures)
{
	char text[128];

	snprintf(text, sizeof(text), "sim,net=scarce,capture=%s", scratch_path("scarce"));
	spec = text;
	scarcity_sweep(open_device, 20);
	scratch_remove();
}

static struct wharf_hosted_options hosted = {.size = sizeof(hosted)};

static void
open_hosted_device(void)
{
	struct wharf_hosted_queue *queue;
	struct wharf_device *device;
	struct wharf_loop *loops[2];

	scarcity_begin();
	TRY(wharf_hosted_open(spec, &hosted, &device));
	OK(wharf_hosted_queue_get(device, 1, &queue));
	TRY(wharf_hosted_loop_open(queue, &listening, &loops[0]));
	TRY(wharf_loop_open(device, NULL, &loops[1]));
	OK(wharf_device_close(device));
	CHECK(rte_mempool_full(hosted.pool), "an mbuf is lost");
}

Test(opening, hosted_device)
{
	char keyed[128];
	uint16_t ports[2];

	OK(wharf_ring_pair_create(2, ports));
	OK(rte_eth_dev_configure(ports[0], 2, 2, &(struct rte_eth_conf){0}));
	hosted.port = ports[0];
	hosted.pool = rte_pktmbuf_pool_create("host", 255, 0, 0, RTE_MBUF_DEFAULT_BUF_SIZE, 0);
	spec = "ip=198.18.0.1/24";
	scarcity_sweep(open_hosted_device, 20);
	snprintf(keyed, sizeof(keyed), "%s,key=%s", spec, network_key_file());
	spec = keyed;
	scarcity_sweep(open_hosted_device, 30);
}

static bool on_lcore;

static void
open_endpoints(struct wharf_loop *loop, struct wharf_cq *cq, struct wharf_counter *counter)
{
	struct wharf_endpoint *kinds[WHARF_KIND_RECEIVE_QUEUE + 1];
	struct wharf_endpoint_options options = {.size = sizeof(options)};
	struct wharf_endpoint *member;

	for (options.kind = 0; options.kind < RTE_DIM(kinds); options.kind++)
		TRY(wharf_endpoint_open(loop, cq, &options, &kinds[options.kind]));
	options = (struct wharf_endpoint_options){.size = sizeof(options),
						  .send_depth = 4,
						  .receive_queue = kinds[WHARF_KIND_RECEIVE_QUEUE],
						  .counters[WHARF_COUNTED_SENDS] = counter};
	for (int i = 0; i < MANY; i++) {
		TRY(wharf_endpoint_open(loop, cq, &options, &member));
		TRY(wharf_group_add(kinds[WHARF_KIND_GROUP], member));
	}
}

static void
register_regions(struct wharf_device *device)
{
	static uint64_t memory;
	struct wharf_region *region;
	struct wharf_loop *late;

	for (int i = 0; i < MANY; i++) {
		TRY(wharf_region_register(device, &memory, sizeof(memory), WHARF_ACCESS_WRITE, NULL,
					  &region));
		/* Each loop has its own copy of each. */
		if (i == 2)
			TRY(wharf_loop_open(device, NULL, &late));
	}
	TRY(wharf_region_renew(region));
	OK(wharf_region_deregister(region));
}

static void
insert_peers(struct wharf_loop *loop)
{
	char text[WHARF_ADDRESS_TEXT_MAX];
	wharf_peer_t peer;

	for (int i = 0; i < 4 * MANY; i++) {
		snprintf(text, sizeof(text), "198.18.1.%d", i + 1);
		TRY(wharf_peer_insert(loop, text, NULL, &peer));
	}
	TRY(wharf_peer_set_token(loop, peer, 1));
	TRY(wharf_peer_watch(loop, peer));
	OK(wharf_peer_remove(loop, peer));
}

static void
open_set(struct wharf_loop *loop, struct wharf_cq *cq, struct wharf_counter *counter)
{
	const struct wharf_member members[] = {{.kind = WHARF_MEMBER_CQ, .cq = cq},
					       {.kind = WHARF_MEMBER_COUNTER, .counter = counter},
					       {.kind = WHARF_MEMBER_EVENTS, .loop = loop}};
	struct wharf_set *set;

	TRY(wharf_cq_fd(cq));
	TRY(wharf_counter_fd(counter));
	TRY(wharf_event_fd(loop));
	TRY(wharf_set_open(NULL, &set));
	for (size_t i = 0; i < RTE_DIM(members); i++)
		TRY(wharf_set_add(set, &members[i]));
	TRY(wharf_set_fd(set));
	TRY(wharf_set_arm(set));
	OK(wharf_set_close(set));
}

static void
open_the_rest(void)
{
	struct wharf_lcore *lcore = NULL;
	struct wharf_counter *counter;
	struct wharf_device *device;
	struct wharf_loop *loop;
	struct wharf_cq *cq;

	OK(wharf_device_open("sim,net=scarce", NULL, &device));
	OK(wharf_loop_open(device, &listening, &loop));
	scarcity_begin();
	if (on_lcore)
		TRY(wharf_lcore_start(NULL, &lcore));
	TRY(wharf_loop_move(loop, lcore));
	TRY(wharf_cq_open(loop, NULL, &cq));
	TRY(wharf_counter_open(loop, NULL, &counter));
	open_set(loop, cq, counter);
	open_endpoints(loop, cq, counter);
	register_regions(device);
	insert_peers(loop);
	OK(wharf_device_close(device));
	OK(wharf_lcore_stop(lcore, NULL));
}

Test(opening, all_that_a_loop_has)
{
	scarcity_sweep(open_the_rest, 10 * MANY);
}

Test(opening, all_that_a_loop_on_an_lcore_has)
{
	on_lcore = true;
	scarcity_sweep(open_the_rest, 10 * MANY);
}
