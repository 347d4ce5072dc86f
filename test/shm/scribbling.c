/*
 * A peer that changes a packet while it is being read. A signal does it, since that comes between
 * any two of the reader's instructions however few cores are free.
 */
#include <signal.h>
#include <sys/time.h>

#include "base/random.h"
#include "speech.h"
#include "stage.h"

#define REGION_BYTES (32 * KIB)
#define LONGEST	     1500
#define SCRIBBLES    4000

SHM_SUITE(scribbling);

/* Each is to the second byte of a field, which lies so far before the payload. */
static const struct lie {
	size_t before;
	uint8_t flip;
} lies[] = {
	/* The offset goes past the region. */
	{sizeof(rte_le64_t) - 1, 0x80},
	/* The frame goes past the packet, and what it would write is still in the region. */
	{sizeof(struct wire_place) + sizeof(struct wire_request) - 3, 0x10},
};

static uint8_t *_Atomic target;
static _Atomic uint8_t flip;
static atomic_uint scribbles;
static atomic_bool is_armed;

static void
scribble(int number __rte_unused)
{
	uint8_t *byte = target;

	if (byte != NULL) {
		*byte ^= flip;
		scribbles++;
	}
	is_armed = false;
}

static void
write_and_scribble(struct mock *mock, struct wharf_remote remote, uint64_t *chance)
{
	static const size_t lengths[] = {8, 500, LONGEST};
	const size_t length = lengths[wf_random(chance) % RTE_DIM(lengths)];
	const struct lie *lie = &lies[wf_random(chance) % RTE_DIM(lies)];
	const struct itimerval soon = {.it_value.tv_usec = 20 + wf_random(chance) % 16};
	bool ended = false;
	size_t payload;

	speech_begin(mock);
	payload = speech_ask(mock, WIRE_OP_WRITE, remote, length, length) - mock->draft;
	if (!atomic_exchange(&is_armed, true))
		setitimer(ITIMER_REAL, &soon, NULL);
	flip = lie->flip;
	target = speech_say(mock) + payload - lie->before;
	OK(wharf_loop_poll(server->loop));
	target = NULL;
	while (mock_take(mock) > 0)
		ended |= mock->heard[0] == PACKET_RESET;
	if (ended)
		speech_greet(mock);
}

Test(scribbling, write_goes_only_where_it_was_checked_to)
{
	uint8_t *memory = blank(2 * REGION_BYTES);
	struct wharf_remote remote;
	uint64_t chance = 1;
	struct mock *mock;

	START(BOTH_MANUAL);
	server->is_lied_to = true;
	remote = side_share(server, memory, REGION_BYTES, READ_WRITE);
	mock = speech_open(server->loop);
	sigaction(SIGALRM, &(struct sigaction){.sa_handler = scribble, .sa_flags = SA_RESTART},
		  NULL);
	while (scribbles < SCRIBBLES)
		write_and_scribble(mock, remote, &chance);
	mock_leave(mock);

	/* Some were changed before they were read, and some were not. */
	REACHED(side_stats(server).requests_denied, 0);
	REACHED(side_stats(server).dropped_malformed, 0);
	SAME(memory, zeroed(LONGEST), LONGEST);
	UNTOUCHED(memory + LONGEST, 2 * REGION_BYTES - LONGEST);
	check_still_serving();
}
