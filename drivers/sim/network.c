/* The process's simulated networks: their names, members, clocks and cuts. */
#include <stdlib.h>

#include <rte_byteorder.h>
#include <rte_ip.h>

#include "base/clock.h"
#include "base/error.h"
#include "base/random.h"
#include "network.h"

/* From the block that is set aside for benchmarks. */
#define FIRST_IP RTE_IPV4(198u, 18, 0, 1)

/* Not 0, which a real clock never shows and a loop may take for "not yet". */
#define FIRST_VIRTUAL_NS SECOND

static pthread_mutex_t networks_lock = PTHREAD_MUTEX_INITIALIZER;
static TAILQ_HEAD(, sim_network) networks = TAILQ_HEAD_INITIALIZER(networks);

static struct sim_network *
find_network(const char *name)
{
	struct sim_network *network;

	TAILQ_FOREACH(network, &networks, in_process)
		if (strcmp(network->name, name) == 0)
			break;
	return network;
}

static int
add_network(const char *name, struct sim_network **result)
{
	struct sim_network *network = calloc(1, sizeof(*network));
	char *copy = strdup(name);

	if (network == NULL || copy == NULL) {
		free(network);
		free(copy);
		return wf_fail_memory();
	}
	network->name = copy;
	network->next_ns = NEVER;
	pthread_mutex_init(&network->lock, NULL);
	TAILQ_INIT(&network->cuts);
	TAILQ_INIT(&network->waiting);
	TAILQ_INSERT_HEAD(&networks, network, in_process);
	*result = network;
	return 0;
}

static void
drop_if_unused(struct sim_network *network)
{
	struct sim_cut *cut, *next;

	if (network->has_creator || network->links.count > 0)
		return;
	/* No queue is left, so this frees whatever is in flight. */
	wf_wire_settle(network, NEVER);
	for (cut = TAILQ_FIRST(&network->cuts); cut != NULL; cut = next) {
		next = TAILQ_NEXT(cut, in_network);
		free(cut);
	}
	TAILQ_REMOVE(&networks, network, in_process);
	wf_table_free(&network->links);
	wf_table_free(&network->queues);
	wf_table_free(&network->rails);
	pthread_mutex_destroy(&network->lock);
	free(network->name);
	free(network);
}

struct sim_link *
wf_sim_find_link(const struct sim_network *network, const struct wharf_address *address)
{
	TABLE_EACH_WITH_KEY(entry, &network->links, place_key(address, 0)) {
		struct sim_link *link = container_of(entry, struct sim_link, in_network);

		if (same_ip(&link->link.address, address))
			return link;
	}
	return NULL;
}

static struct wharf_address
free_ip(const struct sim_network *network)
{
	struct wharf_address address = {.ip = {[10] = 0xff, [11] = 0xff}};
	uint32_t next = FIRST_IP;

	do {
		rte_be32_t ip = rte_cpu_to_be_32(next++);

		memcpy(&address.ip[12], &ip, sizeof(ip));
	} while (wf_sim_find_link(network, &address) != NULL);
	return address;
}

static const struct wharf_address anyone;

static int
join(const char *name, struct sim_link *link)
{
	struct sim_network *network = find_network(name);

	if (network == NULL) {
		int error = add_network(name, &network);

		if (error < 0)
			return error;
	}
	if (same_ip(&link->link.address, &anyone))
		link->link.address = free_ip(network);
	else if (wf_sim_find_link(network, &link->link.address) != NULL)
		return wf_fail(
			EBUSY,
			"another device on net=%s has that ip: give another, or leave it out",
			name);
	link->network = network;
	network_lock(network);
	wf_table_insert(&network->links, &link->in_network, place_key(&link->link.address, 0));
	network_unlock(network);
	return 0;
}

int
wf_sim_join(const char *name, struct sim_link *link)
{
	int error;

	pthread_mutex_lock(&networks_lock);
	error = join(name, link);
	pthread_mutex_unlock(&networks_lock);
	return error;
}

void
wf_sim_leave(struct sim_link *link)
{
	pthread_mutex_lock(&networks_lock);
	network_lock(link->network);
	wf_table_remove(&link->network->links, &link->in_network);
	network_unlock(link->network);
	wf_port_clear(link);
	drop_if_unused(link->network);
	pthread_mutex_unlock(&networks_lock);
}

int
wf_sim_create(const char *name, uint64_t seed, struct sim_network **network)
{
	int error;

	pthread_mutex_lock(&networks_lock);
	if (find_network(name) != NULL)
		error = wf_fail(EEXIST, "there is a network \"%s\" already: pick another name",
				name);
	else
		error = add_network(name, network);
	if (error == 0) {
		(*network)->is_virtual = true;
		(*network)->has_creator = true;
		(*network)->virtual_ns = FIRST_VIRTUAL_NS;
		(*network)->fault_chance = wf_random(&seed);
		(*network)->loop_chance = wf_random(&seed);
	}
	pthread_mutex_unlock(&networks_lock);
	return error;
}

void
wf_sim_destroy(struct sim_network *network)
{
	pthread_mutex_lock(&networks_lock);
	network->has_creator = false;
	drop_if_unused(network);
	pthread_mutex_unlock(&networks_lock);
}

struct sim_faults *
wf_sim_faults(struct sim_network *network)
{
	return &network->faults;
}

const struct sim_stats *
wf_sim_stats(const struct sim_network *network)
{
	return &network->stats;
}

uint64_t
wf_sim_now_ns(const struct sim_network *network)
{
	return network->is_virtual ? network->virtual_ns : wf_clock_ns();
}

bool
wf_sim_advance(struct sim_network *network, uint64_t to_ns)
{
	if (to_ns == NEVER)
		return false;
	network->virtual_ns = RTE_MAX(network->virtual_ns, to_ns);
	wf_wire_settle(network, network->virtual_ns);
	return true;
}

void
wf_sim_tap(struct sim_network *network, sim_tap *tap, void *context)
{
	network->tap = tap;
	network->tap_context = context;
}

void
wf_sim_doorbell(struct sim_network *network, sim_doorbell *doorbell)
{
	network->doorbell = doorbell;
}

static struct wharf_address
pattern_of(const struct wharf_address *address)
{
	struct wharf_address pattern = address != NULL ? *address : anyone;

	pattern.endpoint = 0;
	return pattern;
}

static bool
matches(const struct wharf_address *pattern, const struct wharf_address *address)
{
	return (same_ip(pattern, &anyone) || same_ip(pattern, address)) &&
	       (pattern->port == 0 || pattern->port == address->port);
}

int
wf_sim_cut(struct sim_network *network, const struct wharf_address *from,
	   const struct wharf_address *to)
{
	struct sim_cut *cut = malloc(sizeof(*cut));

	if (cut == NULL)
		return wf_fail_memory();
	cut->from = pattern_of(from);
	cut->to = pattern_of(to);
	TAILQ_INSERT_HEAD(&network->cuts, cut, in_network);
	return 0;
}

void
wf_sim_mend(struct sim_network *network, const struct wharf_address *from,
	    const struct wharf_address *to)
{
	const struct sim_cut wanted = {.from = pattern_of(from), .to = pattern_of(to)};
	struct sim_cut *cut;

	TAILQ_FOREACH(cut, &network->cuts, in_network) {
		if (memcmp(cut, &wanted, offsetof(struct sim_cut, in_network)) == 0) {
			TAILQ_REMOVE(&network->cuts, cut, in_network);
			free(cut);
			return;
		}
	}
}

bool
wf_sim_is_cut(const struct sim_network *network, const struct wharf_address *from,
	      const struct wharf_address *to)
{
	const struct sim_cut *cut;

	TAILQ_FOREACH(cut, &network->cuts, in_network)
		if (matches(&cut->from, from) && matches(&cut->to, to))
			return true;
	return false;
}
