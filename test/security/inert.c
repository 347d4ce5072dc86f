#include "inert.h"

#include "base/address.h"

#define CIRCUITS_MAX 4

struct state {
	uint8_t memory[REGION_BYTES];
	uint8_t circuits[CIRCUITS_MAX][sizeof(struct circuit)];
	uint64_t counts[6];
};

static const struct node *
receiver_of(const struct sim_datagram *packet)
{
	if (wf_address_equal(&packet->to, &lab.near.address))
		return &lab.near;
	return wf_address_equal(&packet->to, &lab.far.address) ? &lab.far : &lab.third;
}

static void
read_state(const struct node *node, struct state *state)
{
	const struct wharf_loop_stats stats = node_stats(node);
	unsigned int count = 0;

	*state = (struct state){.counts = {stats.channels, stats.channels_opened,
					   stats.held_messages, stats.parked_bytes, stats.transfers,
					   stats.requests_denied}};
	memcpy(state->memory, node->memory, REGION_BYTES);
	CHECK(stats.channels <= CIRCUITS_MAX, "too many channels");
	TABLE_EACH(link, &node->loop->circuits_by_id)
		memcpy(state->circuits[count++], OWNER(link, struct circuit, by_id),
		       sizeof(struct circuit));
}

uint64_t
node_dropped(const struct node *node)
{
	const struct wharf_loop_stats stats = node_stats(node);

	return stats.dropped_foreign + stats.dropped_corrupt + stats.dropped_malformed +
	       stats.dropped_stray + stats.dropped_forged + stats.dropped_duplicate;
}

struct reaction
inert_check(const char *where, const struct sim_datagram *packet)
{
	const struct node *node = receiver_of(packet);
	struct state before;
	struct state after;
	uint64_t received;
	uint64_t dropped;

	lab_run(0);
	read_state(node, &before);
	dropped = node_dropped(node);
	received = node_stats(node).packets_received;
	wiretap.muted = true;
	wiretap.muted_count = 0;
	wiretap_deliver(packet);
	wiretap.muted = false;

	stage_check_count(where, "packets_received", node_stats(node).packets_received,
			  received + 1);
	read_state(node, &after);
	bytes_check_same(where, &after, &before, sizeof(before));
	if (wiretap.muted_count == 0)
		return (struct reaction){node_dropped(node) - dropped, NO_ANSWER};
	if (wiretap.muted_count > 1 || wiretap.last_muted.length > packet->length)
		check_fail(where, "it was answered with more than it sent");
	if (wiretap.last_muted.bytes[0] == PACKET_FRAMES)
		check_fail(where, "it was answered on the channel");
	return (struct reaction){node_dropped(node) - dropped, wiretap.last_muted.bytes[0]};
}

static uint64_t
read_counter(const struct node *node, size_t counter)
{
	const struct wharf_loop_stats stats = node_stats(node);
	uint64_t count;

	memcpy(&count, (const char *)&stats + counter, sizeof(count));
	return count;
}

void
inert_check_dropped(const char *where, const struct sim_datagram *packet, size_t counter,
		    uint8_t answer)
{
	const struct node *node = receiver_of(packet);
	uint64_t before;

	lab_run(0);
	before = read_counter(node, counter);
	stage_check_count(where, "the answer's type", inert_check(where, packet).answer, answer);
	stage_check_count(where, "the counter's rise", read_counter(node, counter) - before, 1);
}
