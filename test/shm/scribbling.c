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
#define GUARD_BYTES  (64 * KIB)
#define SCRIBBLES    4000

SHM_SUITE(scribbling);

static uint8_t *_Atomic target;
static atomic_uint scribbles;
static atomic_bool is_armed;

/* In the second byte of a length or an offset, this adds more than the region has. */
static void
scribble(int number __rte_unused)
{
	uint8_t *byte = target;

	if (byte != NULL) {
		*byte ^= 0x80;
		scribbles++;
	}
	is_armed = false;
}

static void
write_and_scribble(struct mock *mock, struct wharf_remote remote, size_t length, uint64_t dice)
{
	/* The offset, the length, and the frame's own length. */
	static const size_t before_payload[] = {7, 31, 41};
	size_t payload;
	bool ended = false;

	speech_begin(mock);
	payload = speech_ask(mock, WIRE_OP_WRITE, remote_plus(remote, REGION_BYTES - length),
			     length, length) -
		  mock->draft;
	if (!atomic_exchange(&is_armed, true))
		setitimer(ITIMER_REAL, &(struct itimerval){.it_value.tv_usec = 20 + dice % 16},
			  NULL);
	target = speech_say(mock) + payload - before_payload[dice % RTE_DIM(before_payload)];
	OK(wharf_loop_poll(server->loop));
	target = NULL;
	while (mock_take(mock) > 0)
		ended |= mock->heard[0] == PACKET_RESET;
	if (ended)
		speech_greet(mock);
}

Test(scribbling, write_stays_within_its_region)
{
	static const size_t lengths[] = {8, 500, 1500};
	uint8_t *memory = blank(REGION_BYTES + 2 * GUARD_BYTES) + GUARD_BYTES;
	struct wharf_remote remote;
	uint64_t chance = 1;
	struct mock *mock;

	START(BOTH_MANUAL);
	server->is_lied_to = true;
	remote = side_share(server, memory, REGION_BYTES, READ_WRITE);
	mock = speech_open(server->loop);
	sigaction(SIGALRM, &(struct sigaction){.sa_handler = scribble, .sa_flags = SA_RESTART},
		  NULL);
	while (scribbles < SCRIBBLES) {
		const size_t length = lengths[wf_random(&chance) % RTE_DIM(lengths)];

		write_and_scribble(mock, remote, length, wf_random(&chance));
	}
	mock_leave(mock);

	/* Some were changed before they were read, and some were not. */
	REACHED(side_stats(server).requests_denied, 0);
	REACHED(side_stats(server).dropped_malformed, 0);
	SAME(memory + REGION_BYTES - 1500, zeroed(1500), 1500);
	UNTOUCHED(memory - GUARD_BYTES, GUARD_BYTES + REGION_BYTES - 1500);
	UNTOUCHED(memory + REGION_BYTES, GUARD_BYTES);
	check_still_serving();
}
