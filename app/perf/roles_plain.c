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

static inline void
replace_receives(struct trial *trial)
{
	trial->receives_owed -= post(trial, trial->incoming, trial->receives_owed);
}

/* The next ping goes first: the bookkeeping is done while it is on its way. */
static bool
ping(struct trial *trial)
{
	bool answered = take_messages(trial) != 0;

	if (trial->completed >= trial->posted && trial->posted < trial->limit)
		trial->posted += post(trial, trial->outgoing, 1);
	if (answered)
		trial_lap(trial);
	replace_receives(trial);
	return answered;
}

static bool
echo(struct trial *trial)
{
	bool called = take_messages(trial) != 0;

	trial->posted += post(trial, trial->outgoing, trial->completed - trial->posted);
	replace_receives(trial);
	return called;
}

/* Keeps the window full. It times one request at a time, which is each if the window is 1. */
static bool
stream(struct trial *trial)
{
	unsigned int count = trial_poll(trial);
	uint64_t first = trial->posted;

	trial->completed += count;
	trial->posted += post(trial, trial->outgoing,
			      RTE_MIN(trial->completed + trial->plan.window, trial->limit) - first);
	if (trial->completed > trial->lap_number) {
		trial_lap(trial);
		trial->lap_number = trial->posted > first ? first : UINT64_MAX;
	}
	return count != 0;
}

static bool
sink(struct trial *trial)
{
	bool fed = take_messages(trial) != 0;

	replace_receives(trial);
	return fed;
}

static bool
stand_by(struct trial *trial)
{
	return wharf_loop_poll(trial->loop) > 0;
}

const struct role role_ping = {.step = ping, .has_sources = true, .has_targets = true};
const struct role role_echo = {.step = echo, .has_sources = true, .has_targets = true};
const struct role role_source = {.step = stream, .has_sources = true};
const struct role role_sink = {.step = sink, .has_targets = true};
const struct role role_reader = {.step = stream, .has_targets = true};

const struct role role_writable = {
	.step = stand_by,
	.has_targets = true,
	.access = WHARF_ACCESS_WRITE,
	.passive = true,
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
