/* Opens, runs and closes the loops and the owner. */
#include <arpa/inet.h>
#include <stdio.h>

#include "../../common/wrap.h"
#include "due.h"
#include "world.h"

/* Rounds in which no datagram is sent. More than this is a loop, or an owner, that spins. */
#define MAX_BARREN_ROUNDS 100000

/* Far more than a run needs. It turns a storm into a failure in seconds. */
#define MAX_DATAGRAMS 3000000

/* Identities and the seeds of tables are the seed's too, so that a run replays. */
WRAP(int, wf_queue_random, void *bytes, size_t size)
{
	for (size_t i = 0; i < size; i++)
		((uint8_t *)bytes)[i] = (uint8_t)wf_random(&trial.chance);
	return 0;
}

void
node_open(struct node *node)
{
	const struct wharf_loop_options options = {
		.size = sizeof(options),
		.listen = node == world.nodes ? ":" RTE_STR(OWNER_PORT) : NULL,
		.peer_timeout_us = world.plan.timeout_ns / MICROSECOND,
	};

	trace("node %td opens", node - world.nodes);
	MUST(wharf_loop_open(node->device, &options, &node->loop));
	node->is_asleep = false;
}

void
node_close(struct node *node)
{
	struct wharf_loop_stats stats = {.size = sizeof(stats)};

	trace("node %td closes", node - world.nodes);
	MUST(wharf_loop_read_stats(node->loop, &stats));
	world.coverage->offloaded_bytes += stats.offloaded_bytes;
	world.coverage->channels_signed += stats.channels_signed;
	world.coverage->channels_encrypted += stats.channels_encrypted;
	world.coverage->retransmits += stats.retransmits;
	MUST(wharf_loop_close(node->loop));
	node->loop = NULL;
}

void
owner_open(void)
{
	const struct wharf_queue_owner_options options = {.size = sizeof(options),
							  .memory_bytes = world.plan.memory_bytes,
							  .flags = WHARF_QUEUE_OWNER_MANUAL};

	trace("the owner opens");
	MUST(wharf_queue_owner_open(world.nodes->loop, &options, &world.owner.api));
	world.nodes->is_asleep = false;
	census_take();
}

void
owner_close(void)
{
	trace("the owner closes");
	MUST(wharf_queue_owner_close(world.owner.api));
	world.owner = (struct owner){.has_stopped = true};
	world.nodes->is_asleep = false;
	ARRAY_EACH(name, world.names, world.name_count) {
		if (name->queue != NULL)
			name->vacated_at = name->queue->died_at = next_moment();
		name->queue = NULL;
	}
}

static void
device_open(struct node *node)
{
	const struct wharf_device_options options = {
		.size = sizeof(options),
		.key_file = world.plan.has_key ? key_file() : NULL,
		.policy = node->policy,
	};
	char ip[INET_ADDRSTRLEN], mover[32] = "", spec[160];

	snprintf(ip, sizeof(ip), "198.18.0.%u", (uint8_t)(1 + (node - world.nodes)));
	MUST(wharf_address_parse(ip, &node->host));
	node->host.port = 0;
	if (node->least_offload != 0)
		snprintf(mover, sizeof(mover), ",offload=%u", node->least_offload);
	/* So few ports that a client often comes back on the one that it had. */
	snprintf(spec, sizeof(spec), TRIAL_DEVICE ",ip=%s,mtu=%u,window=%u,udp_ports=50000-50001%s",
		 ip, node->mtu, node->window, mover);
	trace("node %td: %s, policy %u", node - world.nodes, spec, node->policy);
	MUST(wharf_device_open(spec, &options, &node->device));
}

void
cluster_open(void)
{
	mishaps_begin();
	ARRAY_EACH(node, world.nodes, world.node_count) {
		device_open(node);
		node_open(node);
	}
	owner_open();
}

void
cluster_close(void)
{
	owner_close();
	ARRAY_EACH(node, world.nodes, world.node_count) {
		node_close(node);
		MUST(wharf_device_close(node->device));
	}
}

static bool
owner_serve(void)
{
	int work;

	if (world.owner.api == NULL || now_ns() < world.owner.naps_until_ns)
		return false;
	work = wharf_queue_owner_serve(world.owner.api, 0);
	MUST(work);
	census_take();
	return work > 0;
}

/* True if there may be more to do at once. */
static bool
node_poll(struct node *node)
{
	/* Whoever runs the loop may leave completions for those that have had their turn. */
	bool is_busy = loop_due_ns(node->loop) <= now_ns();
	uint64_t received = wf_sim_stats(trial.network)->received;
	int work = wharf_loop_poll(node->loop);

	MUST(work);
	if (node == world.nodes)
		is_busy |= owner_serve();
	ARRAY_EACH(client, world.clients, world.client_count)
		if (client->node == node && is_free(client) && now_ns() >= client->naps_until_ns)
			is_busy |= client_poll(client);
	return is_busy || work > 0 || wf_sim_stats(trial.network)->received != received;
}

static uint64_t
owner_due_ns(void)
{
	uint64_t timeout_us;

	if (world.owner.api == NULL)
		return NEVER;
	if (world.owner.naps_until_ns != 0)
		return world.owner.naps_until_ns;
	MUST(wharf_queue_owner_timeout(world.owner.api, &timeout_us));
	return timeout_us == WHARF_FOREVER ? NEVER : now_ns() + timeout_us * MICROSECOND;
}

/* It sleeps until then, so that others' traffic does not hide a wake-up that was forgotten. */
static uint64_t
node_due_ns(const struct node *node)
{
	uint64_t due_ns;

	if (node->loop == NULL)
		return NEVER;
	if (!node->is_asleep)
		return now_ns();
	due_ns = loop_due_ns(node->loop);
	if (node == world.nodes)
		due_ns = RTE_MIN(due_ns, owner_due_ns());
	return due_ns;
}

/* Returns when the nap will be over, if it is not. */
static uint64_t
end_nap(uint64_t *until_ns, struct node *node)
{
	if (*until_ns != 0 && *until_ns <= now_ns()) {
		*until_ns = 0;
		node->is_asleep = false;
	}
	return *until_ns != 0 ? *until_ns : NEVER;
}

/* Returns when they next need it. */
static uint64_t
cluster_poll(void)
{
	uint32_t first = between(0, world.node_count - 1);
	uint64_t next_ns = end_nap(&world.owner.naps_until_ns, world.nodes);

	ARRAY_EACH(client, world.clients, world.client_count)
		next_ns = RTE_MIN(next_ns, end_nap(&client->naps_until_ns, client->node));
	for (uint32_t i = 0; i < world.node_count; i++) {
		struct node *node = &world.nodes[(first + i) % world.node_count];

		if (node_due_ns(node) <= now_ns())
			node->is_asleep = !node_poll(node);
	}
	/* Only now, since a later loop may have sent to an earlier one. */
	ARRAY_EACH(node, world.nodes, world.node_count)
		next_ns = RTE_MIN(next_ns, node_due_ns(node));
	return next_ns;
}

void
step(uint64_t limit_ns)
{
	const struct sim_stats *stats = wf_sim_stats(trial.network);
	uint64_t sent = stats->sent, pieces = stats->pieces;
	uint64_t next_ns = cluster_poll();

	next_ns = RTE_MIN(next_ns, mishaps_end(now_ns()));
	world.barren_rounds = stats->sent == sent ? world.barren_rounds + 1 : 0;
	CHECK(world.barren_rounds < MAX_BARREN_ROUNDS, "progress",
	      "something is busy and sends nothing");
	CHECK(sent < MAX_DATAGRAMS, "progress", "the loops never stop sending");
	next_ns = RTE_MIN(next_ns, wf_sim_next_in_flight_ns(trial.network));
	next_ns = RTE_MIN(next_ns, limit_ns);
	wf_sim_advance(trial.network, RTE_MAX(next_ns, now_ns() + world.plan.turn_ns));
	if (stats->pieces != pieces) {
		world.stirred_ns = now_ns();
		world.barren_rounds = 0;
	}
}

void
pass(uint64_t duration_ns)
{
	uint64_t until_ns = now_ns() + duration_ns;

	while (now_ns() < until_ns)
		step(until_ns);
}
