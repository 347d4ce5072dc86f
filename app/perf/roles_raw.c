/*
 * The bare driver: datagrams, any of which may be lost.
 *
 * A message is split into pieces that fill a datagram each. In a ping-pong the
 * first byte of each piece names its round, so that the remains of a round that
 * was given up are not taken for the next.
 */
#include <wharf/raw.h>

#include "trial.h"

#define RAW_BURST UINT64_C(32)

/* Sends a burst towards a total of `messages`. Returns whether the driver took any. */
static inline bool
send_pieces(struct trial *trial, uint64_t messages)
{
	const struct plan *plan = &trial->plan;
	struct pieces *pieces = &trial->pieces;
	struct iovec burst[RAW_BURST];
	uint64_t message = pieces->messages_sent;
	uint64_t piece = pieces->next_out;
	int count = 0;
	int taken;

	for (; count < (int)RAW_BURST && message < messages; count++) {
		uint64_t offset = piece * plan->datagram_bytes;

		burst[count].iov_base = trial->sources.base + offset;
		burst[count].iov_len = RTE_MIN(plan->datagram_bytes, plan->size - offset);
		if (++piece == pieces->per_message) {
			piece = 0;
			message++;
		}
	}
	if (count == 0)
		return false;
	taken = wharf_raw_send(trial->loop, trial->peer, burst, count,
			       plan->checksum ? WHARF_RAW_CHECKSUM : 0);
	if (unlikely(taken <= 0)) {
		if (taken < 0)
			fault_from_wharf(&trial->fault);
		return false;
	}
	if (taken < count) {
		message = pieces->messages_sent + (pieces->next_out + taken) / pieces->per_message;
		piece = (pieces->next_out + taken) % pieces->per_message;
	}
	pieces->messages_sent = message;
	pieces->next_out = piece;
	return true;
}

/* Any piece may come next, so each goes where a whole one would fit. */
static inline unsigned int
receive_pieces(struct trial *trial, struct iovec *burst, unsigned int most)
{
	const struct plan *plan = &trial->plan;
	struct pieces *pieces = &trial->pieces;
	uint64_t place = pieces->next_in;
	int count;

	for (unsigned int i = 0; i < most; i++) {
		burst[i].iov_base = trial->targets.base + place * plan->datagram_bytes;
		burst[i].iov_len = RTE_MIN(plan->datagram_bytes, plan->size);
		if (++place == pieces->whole_per_message)
			place = 0;
	}
	count = wharf_raw_receive(trial->loop, burst, most);
	if (unlikely(count < 0)) {
		fault_from_wharf(&trial->fault);
		return 0;
	}
	if (count != 0 && pieces->whole_per_message > 1)
		pieces->next_in = (pieces->next_in + count) % pieces->whole_per_message;
	return count;
}

/* No two of these share a place, so each one's round can be read. */
static inline unsigned int
receive_rounds(struct trial *trial, struct iovec *burst)
{
	return receive_pieces(trial, burst, RTE_MIN(trial->pieces.whole_per_message, RAW_BURST));
}

static inline uint8_t
round_of(const struct iovec *piece, uint8_t if_empty)
{
	return piece->iov_len != 0 ? *(const uint8_t *)piece->iov_base : if_empty;
}

static inline void
begin_round(struct trial *trial, uint8_t round)
{
	trial->pieces.round = round;
	trial->pieces.gathered = 0;
	for (uint64_t piece = 0; piece < trial->pieces.per_message; piece++)
		trial->sources.base[piece * trial->plan.datagram_bytes] = round;
}

/* A lost ping counts towards --count, or a link that loses enough would never finish. */
static bool
ping(struct trial *trial)
{
	struct pieces *pieces = &trial->pieces;
	struct iovec burst[RAW_BURST];
	unsigned int count = receive_rounds(trial, burst);
	bool answered;
	bool busy;

	for (unsigned int i = 0; i < count; i++)
		pieces->gathered += round_of(&burst[i], pieces->round) == pieces->round;
	answered = trial->posted > trial->completed && pieces->gathered >= pieces->per_message;
	if (answered) {
		trial->completed = trial->posted;
	} else if (pieces->messages_sent == trial->posted && patience_is_over(&trial->patience)) {
		trial->completed = trial->posted;
		trial->lap_start = rte_rdtsc();
	}
	if (trial->completed == trial->posted && trial->posted < trial->limit)
		begin_round(trial, ++trial->posted);
	busy = send_pieces(trial, trial->posted) || count != 0;
	if (busy)
		trial->patience.quiet_turns = 0;
	if (answered)
		trial_lap(trial);
	return busy;
}

static bool
echo(struct trial *trial)
{
	struct pieces *pieces = &trial->pieces;
	struct iovec burst[RAW_BURST];
	unsigned int count = receive_rounds(trial, burst);

	for (unsigned int i = 0; i < count; i++) {
		uint8_t round = round_of(&burst[i], pieces->round + 1);

		if (round != pieces->round)
			begin_round(trial, round);
		trial->completed += ++pieces->gathered == pieces->per_message;
	}
	return send_pieces(trial, trial->completed) || count != 0;
}

static bool
source(struct trial *trial)
{
	bool busy = send_pieces(trial, trial->limit);

	trial->completed = trial->posted = trial->pieces.messages_sent;
	return busy;
}

/* Counts a message for each message's worth of pieces. */
static bool
sink(struct trial *trial)
{
	struct pieces *pieces = &trial->pieces;
	struct iovec burst[RAW_BURST];
	unsigned int count = receive_pieces(trial, burst, RAW_BURST);

	pieces->gathered += count;
	if (pieces->gathered >= pieces->per_message) {
		trial->completed += pieces->gathered / pieces->per_message;
		pieces->gathered %= pieces->per_message;
	}
	return count != 0;
}

const struct role role_raw_ping = {.step = ping, .has_sources = true, .targets = TARGETS_PAYLOADS};
const struct role role_raw_echo = {.step = echo, .has_sources = true, .targets = TARGETS_PAYLOADS};
const struct role role_raw_source = {.step = source, .has_sources = true};
const struct role role_raw_sink = {.step = sink, .targets = TARGETS_PAYLOADS};
