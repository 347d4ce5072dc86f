/*
 * A peer that changes a packet while it is being read. A signal does it, since that comes between
 * any two of the reader's instructions however few cores are free.
 */
#include <signal.h>
#include <sys/time.h>

#include "base/random.h"
#include "core/loop.h"
#include "speech.h"
#include "stage.h"

#define REGION_BYTES (32 * KIB)
#define LONGEST	     1500
#define SCRIBBLES    3000

SHM_SUITE(scribbling);

/* It is to the second byte of a field, which lies so far before the payload. */
struct lie {
	size_t before;
	uint8_t flip;
};

#define FRAME_LENGTH_BEFORE (sizeof(struct wire_request) - offsetof(struct wire_frame, length) - 1)

static uint64_t chance = 1;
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

static struct mock *
start(void)
{
	START(BOTH_MANUAL);
	server->is_lied_to = true;
	sigaction(SIGALRM, &(struct sigaction){.sa_handler = scribble, .sa_flags = SA_RESTART},
		  NULL);
	return speech_open(server->loop);
}

static size_t
choose_length(void)
{
	static const size_t lengths[] = {8, 500, LONGEST};

	return lengths[wf_random(&chance) % RTE_DIM(lengths)];
}

/* Sends the draft, and gives the server one turn. `payload` is in the draft. */
static void
say_and_scribble(struct mock *mock, const uint8_t *payload, struct lie lie)
{
	const struct itimerval soon = {.it_value.tv_usec = 20 + wf_random(&chance) % 16};

	if (!atomic_exchange(&is_armed, true))
		setitimer(ITIMER_REAL, &soon, NULL);
	flip = lie.flip;
	target = speech_say(mock) + (payload - mock->draft) - lie.before;
	OK(wharf_loop_poll(server->loop));
	target = NULL;
}

/* Opens another channel if the server has ended the last. Returns whether it had. */
static bool
recover(struct mock *mock)
{
	bool ended = false;

	while (mock_take(mock) > 0)
		ended |= mock->heard[0] == PACKET_RESET;
	if (ended)
		speech_greet(mock);
	return ended;
}

Test(scribbling, write_goes_only_where_it_was_checked_to)
{
	/* The offset goes past the region. The frame goes past the packet, but not the region. */
	static const struct lie lies[] = {
		{sizeof(rte_le64_t) - 1, 0x80},
		{sizeof(struct wire_place) + FRAME_LENGTH_BEFORE, 0x10},
	};
	uint8_t *memory = blank(2 * REGION_BYTES);
	struct mock *mock = start();
	struct wharf_remote remote = side_share(server, memory, REGION_BYTES, READ_WRITE);

	while (scribbles < SCRIBBLES) {
		const size_t length = choose_length();

		speech_begin(mock);
		say_and_scribble(mock, speech_ask(mock, WIRE_OP_WRITE, remote, length, length),
				 lies[wf_random(&chance) % RTE_DIM(lies)]);
		recover(mock);
	}
	mock_leave(mock);

	/* Some were changed before they were read, and some were not. */
	REACHED(side_stats(server).requests_denied, 0);
	REACHED(side_stats(server).dropped_malformed, 0);
	SAME(memory, zeroed(LONGEST), LONGEST);
	UNTOUCHED(memory + LONGEST, 2 * REGION_BYTES - LONGEST);
	check_still_serving();
}

/* The express path has a parser of its own. */
Test(scribbling, reply_is_no_longer_than_it_was_checked_to_be)
{
	const struct wharf_request inbox = {
		.op = WHARF_OP_RECEIVE, .buffer = blank(REGION_BYTES), .length = REGION_BYTES};
	struct job *receive = zeroed(sizeof(*receive));
	struct job *ping = zeroed(sizeof(*ping));
	struct mock *mock = start();
	uint64_t express = 0;

	OK(wharf_peer_insert_address(server->loop, &mock->hello.from, NULL, &server->peer));
	OK(job_try(receive, server, inbox));
	while (scribbles < SCRIBBLES) {
		const size_t length = choose_length();

		OK(job_try(ping, server, (struct wharf_request){.op = WHARF_OP_SEND}));
		OK(wharf_loop_flush(server->loop));
		speech_keep_pace(mock);
		speech_begin(mock);
		say_and_scribble(mock, speech_reply(mock, mock->next_request, length),
				 (struct lie){FRAME_LENGTH_BEFORE, 0x10});
		express += server->loop->express.half_read;
		POLL_UNTIL(server->loop, jobs_collect(server->cq) >= 0 && ping->done);
		if (recover(mock))
			continue;
		CHECK(SUCCEEDS(receive).length == length, "the message grew");
		OK(job_try(receive, server, inbox));
	}
	mock_leave(mock);
	REACHED(express, 100);
	REACHED(side_stats(server).dropped_malformed, 0);
	UNTOUCHED((uint8_t *)inbox.buffer + LONGEST, REGION_BYTES - LONGEST);
}
