/*
 * Packets that are nearly right, with good checksums, at a loop that has every kind of endpoint
 * and is kept busy. WHARF_FUZZ_SEED chooses other packets.
 */
#include <stdlib.h>

#include "busy.h"
#include "core/flow/flow.h"

#define CHANNELS	    1500
#define PACKETS_PER_CHANNEL 200

static void
set_up(void)
{
	const char *seed = getenv("WHARF_FUZZ_SEED");

	dice = seed == NULL ? 1 : strtoull(seed, NULL, 0);
	puppet_set_up();
	busy_open();
}

static const struct channel *
channel_to_puppet(void)
{
	const struct circuit *circuit = wf_circuit_find(lab.near.loop, &puppet.address, 0);

	return circuit == NULL ? NULL : &circuit->channel;
}

/* Moves, narrows, retires or ends the channel, and leaves one open. */
static void
shake_channel(void)
{
	if (below(4) == 0)
		lab_complain(puppet.address, WHARF_CAUSE_REFUSED + below(5), below(2000));
	throw_word();
	if (channel_to_puppet() == NULL || !wf_channel_has_opened(channel_to_puppet())) {
		puppet.id++;
		puppet_connect();
	}
	busy_heed_events();
}

/* Most of a channel's packets are for one role, so that they go deep. */
static void
run_channel(enum role chief)
{
	const unsigned int hungry_from = below(PACKETS_PER_CHANNEL / 2);

	puppet.id++;
	puppet_connect();
	for (unsigned int packet = 0; packet < PACKETS_PER_CHANNEL; packet++) {
		const enum role role = below(4) != 0	 ? chief :
				       chief == ACCEPTOR ? LISTENER :
							   below(ROLES);

		if (packet % 32 == 0)
			busy_renew();
		busy_post(role, packet >= hungry_from);
		throw_packet(role);
		busy_heed_events();
		if (below(PACKETS_PER_CHANNEL) == 0)
			shake_channel();
		if (below(2 * PACKETS_PER_CHANNEL) == 0) {
			busy_close_role(role);
			throw_packet(role);
			busy_open_role(role);
		}
	}
	puppet_end(PACKET_CLOSE);
	busy_heed_events();
}

/* The packets went deep enough for the rest to mean something. */
static void
check_depth(void)
{
	const struct wharf_loop_stats stats = node_stats(&lab.near);
	const uint64_t often = CHANNELS / 10;

	for (enum wharf_op op = WHARF_OP_SEND; op <= WHARF_OP_READ; op++) {
		REACHED(reached.successes[PLAIN][op], CHANNELS);
		REACHED(reached.successes[ACCEPTOR][op], often);
		REACHED(reached.successes[CALLER][op], often);
		REACHED(reached.successes[SHARER][op], often);
	}
	REACHED(reached.successes[PLAIN][WHARF_OP_ATOMIC], often);
	REACHED(reached.successes[UNRELIABLE][WHARF_OP_RECEIVE], often);
	REACHED(reached.successes[RESOLVER][WHARF_OP_RESOLVE], often);
	for (enum wharf_event_kind kind = WHARF_EVENT_CALL; kind <= WHARF_EVENT_DISCONNECTED;
	     kind++)
		REACHED(reached.events[kind], often);
	REACHED(reached.tagged, often);
	REACHED(reached.invalidated, often);
	REACHED(lab.near.unasked[WHARF_OP_RECEIVE], often);
	REACHED(lab.near.unasked[WHARF_OP_WRITTEN], often);
	REACHED(stats.dropped_malformed, CHANNELS);
	REACHED(stats.frames_parked, CHANNELS);
	REACHED(stats.messages_held, CHANNELS);
	REACHED(stats.messages_pulled, CHANNELS);
	REACHED(stats.passed, CHANNELS);
	REACHED(stats.channels_moved, often / 10);
}

Test(fuzz, mutated_packets_leave_a_loop_sound, .init = set_up, .fini = lab_close)
{
	static const enum role chiefs[] = {PLAIN, ACCEPTOR, PLAIN,	CALLER, SHARER,
					   PLAIN, ACCEPTOR, UNRELIABLE, PLAIN,	RESOLVER};
	struct wharf_loop_stats stats;

	for (unsigned int i = 0; i < CHANNELS; i++) {
		run_channel(chiefs[i % RTE_DIM(chiefs)]);
		stats = node_stats(&lab.near);
		cr_assert(stats.channels == 0 && stats.parked_bytes == 0 && stats.transfers == 0,
			  "channel %u left something behind", i);
	}
	busy_close();
	stats = node_stats(&lab.near);
	cr_assert(stats.held_messages == 0 && stats.held_bytes == 0);
	check_depth();

	node_open_endpoint(&lab.near);
	lab_deliver(&lab.far, &lab.near);
}

/* A busy loop never retires a channel, so this one is mostly idle, and posts at the worst time. */
Test(fuzz, mutated_words_leave_an_idle_loop_sound, .init = set_up, .fini = lab_close)
{
	const unsigned int rounds = 10000;
	const ticket *write = NULL;
	struct wharf_loop_stats stats;
	uint64_t succeeded = 0;

	puppet_connect();
	for (unsigned int round = 0; round < rounds; round++) {
		const struct channel *channel = channel_to_puppet();

		if (channel->state == CHANNEL_OPEN && write == NULL && below(2) == 0)
			lab_run((channel->overdue ? SECOND : IDLE_TIMEOUT) + MILLISECOND);
		if (write == NULL && below(4) == 0)
			write = node_write(&lab.near, any_size(), lab.near.region);
		shake_channel();
		if (write != NULL && is_pending(write) && below(2) == 0) {
			const struct circuit *circuit =
				wf_circuit_find(lab.near.loop, &puppet.address, 0);

			lab_forget();
			SAY(PING);
			puppet_acknowledge();
			SAY(FLOW, OUTCOME(RESULT_OK, wf_flow_find(circuit, 0)->out.base, 1));
			puppet_acknowledge();
		}
		if (write != NULL && !is_pending(write)) {
			succeeded += write->status == WHARF_STATUS_OK;
			write = NULL;
		}
	}
	lab_run(IDLE_TIMEOUT + 2 * PEER_TIMEOUT);
	stats = node_stats(&lab.near);
	cr_assert(stats.channels == 0 && (write == NULL || !is_pending(write)));
	REACHED(succeeded, rounds / 20);
	REACHED(stats.channels_retired, rounds / 20);
	REACHED(stats.channels_moved, rounds / 200);
	REACHED(stats.dropped_malformed, rounds / 200);
	lab_deliver(&lab.far, &lab.near);
}
