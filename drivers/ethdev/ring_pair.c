/* Two ring ports, wired to each other: a network for programs that have none. */
#include <rte_eth_ring.h>

#include <wharf/dpdk.h>

#include "base/error.h"
#include "base/ring.h"
#include "common/pool.h"
#include "ethdev/ethdev.h"

#define RING_SLOTS 1023

struct pair {
	uint16_t ports[2];
	/* Port 0 receives from rings[0] and sends to rings[1]. */
	struct rte_ring *rings[2][PORT_QUEUES_MAX];
};

/* By its first port. */
static struct pair *pairs[RTE_MAX_ETHPORTS];

static void
empty_rings(struct rte_ring *const rings[PORT_QUEUES_MAX])
{
	void *packet;

	for (unsigned int i = 0; i < PORT_QUEUES_MAX && rings[i] != NULL; i++) {
		while (rte_ring_sc_dequeue(rings[i], &packet) == 0)
			rte_pktmbuf_free(packet);
	}
}

static void
free_pair(struct pair *pair)
{
	for (unsigned int side = 0; side < 2; side++) {
		empty_rings(pair->rings[side]);
		for (unsigned int i = 0; i < PORT_QUEUES_MAX; i++)
			free(pair->rings[side][i]);
	}
	free(pair);
}

void
wf_ring_pair_discard(uint16_t id)
{
	for (unsigned int i = 0; i < 2 * RTE_MAX_ETHPORTS; i++) {
		const struct pair *pair = pairs[i / 2];
		unsigned int far = i % 2;
		struct rte_eth_link link;

		if (pair != NULL && pair->ports[!far] == id &&
		    !wf_port_is_claimed(pair->ports[far]) &&
		    rte_eth_link_get_nowait(pair->ports[far], &link) == 0 &&
		    link.link_status == RTE_ETH_LINK_DOWN)
			empty_rings(pair->rings[far]);
	}
}

/* DPDK gives the same error whatever it lacked. */
static int
fail_port(void)
{
	if (rte_eth_dev_count_total() < RTE_MAX_ETHPORTS)
		return wf_fail(ENOMEM, "DPDK has no memory for a ring port: give EAL more");
	return wf_fail(ENOSPC, "DPDK could not make a ring port: close some of its %d ports",
		       RTE_MAX_ETHPORTS);
}

static int
make_ports(struct pair *pair, unsigned int queues)
{
	static unsigned int made;

	for (unsigned int i = 0; i < 2 * queues; i++) {
		struct rte_ring **ring = &pair->rings[i % 2][i / 2];

		*ring = wf_ring_create(RING_SLOTS, sizeof(void *), RING_F_SP_ENQ | RING_F_SC_DEQ);
		if (*ring == NULL)
			return wf_fail_memory();
	}
	for (unsigned int side = 0; side < 2; side++) {
		char name[24];
		int port;

		(void)snprintf(name, sizeof(name), "wharf%u", made++);
		port = rte_eth_from_rings(name, pair->rings[side], queues, pair->rings[!side],
					  queues, 0);
		if (port < 0) {
			int error = fail_port();

			if (side == 1)
				wf_port_release(pair->ports[0], false, true);
			return error;
		}
		pair->ports[side] = (uint16_t)port;
	}
	return 0;
}

int
wharf_ring_pair_create(unsigned int queues, uint16_t ports[2])
{
	struct pair *pair;
	int error;

	WF_REQUIRE(ports);
	if (queues < 1 || queues > PORT_QUEUES_MAX)
		return wf_fail(EINVAL, "a ring pair has 1 to %d queues, not %u", PORT_QUEUES_MAX,
			       queues);
	error = wharf_eal_start(NULL);
	if (error < 0)
		return error;
	pair = calloc(1, sizeof(*pair));
	if (pair == NULL)
		return wf_fail_memory();

	pthread_mutex_lock(&wf_ports_mutex);
	error = make_ports(pair, queues);
	if (error < 0) {
		free_pair(pair);
	} else {
		memcpy(ports, pair->ports, sizeof(pair->ports));
		pairs[ports[0]] = pair;
	}
	pthread_mutex_unlock(&wf_ports_mutex);
	return error;
}

static int
destroy(const uint16_t ports[2])
{
	struct pair *pair = ports[0] < RTE_MAX_ETHPORTS ? pairs[ports[0]] : NULL;

	if (pair == NULL || pair->ports[1] != ports[1])
		return wf_fail(ENOENT,
			       "ports %u and %u are not a pair from wharf_ring_pair_create()",
			       ports[0], ports[1]);
	if (wf_port_claim_id(ports[0]) < 0)
		return -EBUSY;
	if (wf_port_claim_id(ports[1]) < 0) {
		wf_port_release(ports[0], false, false);
		return -EBUSY;
	}
	wf_port_release(ports[0], false, true);
	wf_port_release(ports[1], false, true);
	pairs[ports[0]] = NULL;
	free_pair(pair);
	wf_pool_sweep();
	return 0;
}

int
wharf_ring_pair_destroy(const uint16_t ports[2])
{
	int error;

	WF_REQUIRE(ports);
	pthread_mutex_lock(&wf_ports_mutex);
	error = destroy(ports);
	pthread_mutex_unlock(&wf_ports_mutex);
	return error;
}
