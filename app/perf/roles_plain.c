/*
 * The roles that measure. They do as little as they can: every request is
 * prebuilt and uses the same buffer, and the clock is read once for each lap.
 */
#include <errno.h>

#include "trial.h"

/* Posts up to `wanted` copies of a prebuilt request, and returns how many were accepted. */
static inline uint64_t
post(struct trial *trial, const struct wharf_request *burst, uint64_t wanted)
{
	uint64_t left = wanted;

	while (left != 0) {
		int accepted =
			wharf_post(trial->endpoint, burst, RTE_MIN(left, (uint64_t)TRIAL_BURST));

		if (unlikely(accepted < 0)) {
			if (accepted != -EAGAIN)
				fault_from_wharf(&trial->fault);
			break;
		}
		left -= accepted;
	}
	return wanted - left;
}

/* Polls, and counts the messages that came. */
static inline unsigned int
take_messages(struct trial *trial)
{
	unsigned int count = trial_poll(trial);
	unsigned int messages = 0;

	for (unsigned int i = 0; i < count; i++)
		messages += trial->completions[i].op == WHARF_OP_RECEIVE;
	trial->completed += messages;
	trial->receives_owed += messages;
	return messages;
}

/* The same, for multi-receives, each of which completes after its messages. */
static inline unsigned int
take_batches(struct trial *trial)
{
	unsigned int count = trial_poll(trial);
	unsigned int messages = 0;

	for (unsigned int i = 0; i < count; i++) {
		if (trial->completions[i].flags & WHARF_COMPLETION_MORE)
			messages++;
		else
			trial->receives_owed += trial->completions[i].op == WHARF_OP_RECEIVE;
	}
	trial->completed += messages;
	return messages;
}

static inline void
replace_receives(struct trial *trial)
{
	trial->receives_owed -= post(trial, trial->incoming, trial->receives_owed);
}

/* The next ping goes first: the bookkeeping is done while it is on its way. */
static __rte_always_inline bool
ping_after(struct trial *trial, unsigned int pongs)
{
	if (trial->completed >= trial->posted && trial->posted < trial->limit)
		trial->posted += post(trial, trial->outgoing, 1);
	if (pongs != 0)
		trial_lap(trial);
	replace_receives(trial);
	return pongs != 0;
}

static __rte_always_inline bool
echo_after(struct trial *trial, unsigned int pings)
{
	trial->posted += post(trial, trial->outgoing, trial->completed - trial->posted);
	replace_receives(trial);
	return pings != 0;
}

static __rte_always_inline bool
sink_after(struct trial *trial, unsigned int messages)
{
	replace_receives(trial);
	return messages != 0;
}

/* Keeps the window full. */
static __rte_always_inline bool
stream_after(struct trial *trial, uint64_t ended)
{
	uint64_t first = trial->posted;

	trial->completed += ended;
	trial->posted += post(trial, trial->outgoing, trial_room(trial));
	trial_sample(trial, first);
	return ended != 0;
}

/* How many unsignalled requests have ended since the last call. Only failures complete. */
static inline uint64_t
take_count(struct trial *trial)
{
	struct wharf_count count = {.successes = trial->completed};

	if (unlikely(wharf_counter_read(trial->counter, &count) < 0))
		fault_from_wharf(&trial->fault);
	if (unlikely(count.failures != 0))
		trial_poll(trial);
	return count.successes - trial->completed;
}

/* Each step is compiled for one way of hearing from Wharf, and pays for no other. */
#define DEFINE_STEP(name, act, take)                                                               \
	static bool name(struct trial *trial)                                                      \
	{                                                                                          \
		return act(trial, take(trial));                                                    \
	}

DEFINE_STEP(ping, ping_after, take_messages)
DEFINE_STEP(echo, echo_after, take_messages)
DEFINE_STEP(sink, sink_after, take_messages)
DEFINE_STEP(multi_ping, ping_after, take_batches)
DEFINE_STEP(multi_echo, echo_after, take_batches)
DEFINE_STEP(multi_sink, sink_after, take_batches)
DEFINE_STEP(stream, stream_after, trial_poll)
DEFINE_STEP(counted_stream, stream_after, take_count)

static bool
count_immediates(struct trial *trial)
{
	unsigned int count = trial_poll(trial);

	trial->completed += count;
	return count != 0;
}

static bool
stand_by(struct trial *trial)
{
	return wharf_loop_poll(trial->loop) > 0;
}

#define STREAMS .step = stream, .counting_step = counted_stream

const struct role role_ping = {.step = ping, .has_sources = true, .targets = TARGETS_PAYLOADS};
const struct role role_echo = {.step = echo, .has_sources = true, .targets = TARGETS_PAYLOADS};
const struct role role_sink = {.step = sink, .targets = TARGETS_PAYLOADS};
const struct role role_source = {STREAMS, .has_sources = true};
const struct role role_reader = {STREAMS, .targets = TARGETS_PAYLOADS};

const struct role role_multi_ping = {
	.step = multi_ping,
	.has_sources = true,
	.targets = TARGETS_BATCHES,
};

const struct role role_multi_echo = {
	.step = multi_echo,
	.has_sources = true,
	.targets = TARGETS_BATCHES,
};

const struct role role_multi_sink = {.step = multi_sink, .targets = TARGETS_BATCHES};

const struct role role_writable = {
	.step = stand_by,
	.targets = TARGETS_PAYLOADS,
	.access = WHARF_ACCESS_WRITE | WHARF_ACCESS_ATOMIC,
	.passive = true,
};

const struct role role_written = {
	.step = count_immediates,
	.targets = TARGETS_PAYLOADS,
	.access = WHARF_ACCESS_WRITE,
};

const struct role role_readable = {
	.step = stand_by,
	.has_sources = true,
	.access = WHARF_ACCESS_READ,
	.passive = true,
};

/* A checked read is checked by the reader, who also writes. */
const struct role role_checked_readable = {
	.step = stand_by,
	.has_sources = true,
	.access = WHARF_ACCESS_READ | WHARF_ACCESS_WRITE,
	.passive = true,
};
