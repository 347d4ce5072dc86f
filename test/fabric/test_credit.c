/* A sender that dies keeps its credit until the timeout. The living must not miss it. */
#include <criterion/criterion.h>

#include "fabric.h"
#include "transport/wire.h"

#define DEPTH 128
/* Enough to spend the default pool twice. */
#define ROUND_MESSAGES (SANITIZED ? 8192 : 20000)

enum {
	SERVER_HOST,
	LIVING_HOST,
	DOOMED_HOST,
	HOST_COUNT,
};

TestSuite(credit, .fini = fabric_close, .timeout = 120);

struct sender {
	struct handler sent;
	struct process *process;
	wharf_peer_t peer;
	uint64_t unposted;
	uint64_t unfinished;
};

static struct process *server;

static void
receive_next(struct handler *handler, const struct wharf_completion *completion __rte_unused)
{
	static uint64_t inbox;

	OK(wharf_receive(server->endpoint, &inbox, sizeof(inbox), handler));
}

static void
start(void)
{
	static struct handler heard = {.completed = receive_next};

	fabric.wiring = data_centre;
	fabric_open(HOST_COUNT);
	server = process_open(SERVER_HOST, PORT, 8 * DEPTH);
	for (int i = 0; i < 8 * DEPTH; i++)
		receive_next(&heard, NULL);
}

static void
send_next(struct sender *sender)
{
	static const uint64_t message;

	if (sender->unposted == 0)
		return;
	sender->unposted--;
	OK(wharf_send(sender->process->endpoint, sender->peer, &message, sizeof(message),
		      &sender->sent));
}

static void
sent(struct handler *handler, const struct wharf_completion *completion __rte_unused)
{
	struct sender *sender = container_of(handler, struct sender, sent);

	sender->unfinished--;
	send_next(sender);
}

static void
senders_open(struct sender *senders, int count, uint32_t host)
{
	for (struct sender *sender = senders; sender < senders + count; sender++) {
		*sender = (struct sender){.sent.completed = sent,
					  .process = process_open(host, 0, DEPTH)};
		sender->peer = process_meet(sender->process, server->endpoint);
	}
}

/* Returns how long they take to send so many each, all at once. */
static uint64_t
senders_run(struct sender *senders, int count, uint64_t messages)
{
	uint64_t began_ns = now_ns();

	for (struct sender *sender = senders; sender < senders + count; sender++) {
		sender->unposted = sender->unfinished = messages;
		for (int i = 0; i < DEPTH; i++)
			send_next(sender);
		process_wake(sender->process);
	}
	for (struct sender *sender = senders; sender < senders + count; sender++)
		RUN_UNTIL(sender->unfinished == 0);
	return now_ns() - began_ns;
}

static void
send_and_die(int count, uint64_t messages)
{
	struct sender *doomed = zeroed(count * sizeof(*doomed));

	senders_open(doomed, count, DOOMED_HOST);
	senders_run(doomed, count, messages);
	for (int i = 0; i < count; i++)
		process_kill(doomed[i].process);
}

static void
expect_same_rate(uint64_t before_ns, uint64_t after_ns)
{
	double rate = (double)before_ns / (double)after_ns;

	cr_expect_gt(rate, 0.9, "the rate fell to %.2f", rate);
}

/* The living come after the dead, and so start with none of the pool. */
static void
expect_no_pause(int living, int waves, int at_once, uint64_t messages)
{
	struct sender *senders = zeroed(living * sizeof(*senders));
	uint64_t began_ns, alone_ns, after_ns;

	start();
	began_ns = now_ns();
	senders_open(senders, living, LIVING_HOST);
	alone_ns = senders_run(senders, living, ROUND_MESSAGES);
	for (int i = 0; i < living; i++)
		process_close(senders[i].process);
	for (int i = 0; i < waves; i++)
		send_and_die(at_once, messages);
	senders_open(senders, living, LIVING_HOST);
	after_ns = senders_run(senders, living, ROUND_MESSAGES);
	cr_assert_lt(now_ns() - began_ns, SECOND, "the dead may have timed out");
	expect_same_rate(alone_ns, after_ns);
}

Test(credit, busy_senders_die_one_after_another)
{
	expect_no_pause(1, 4, 1, 5000);
}

Test(credit, hundreds_die_after_one_message)
{
	expect_no_pause(1, 10, 50, 1);
}

Test(credit, dozens_die_after_a_few_messages)
{
	expect_no_pause(1, 1, 40, 4);
}

/* Each of a crowd has a small share, and those that then fall quiet must not keep it small. */
Test(credit, one_that_outlasts_a_crowd_gets_its_rate_back)
{
	static struct sender senders[100];
	uint64_t alone_ns;

	start();
	senders_open(senders, RTE_DIM(senders), LIVING_HOST);
	alone_ns = senders_run(senders, 1, ROUND_MESSAGES);
	senders_run(senders, RTE_DIM(senders), 500);
	senders_run(senders, 1, ROUND_MESSAGES);
	expect_same_rate(alone_ns, senders_run(senders, 1, ROUND_MESSAGES));
}

static uint64_t recalls;

static void
count_recalls(struct sim_datagram *datagram)
{
	if (datagram->bytes[0] != PACKET_FRAMES || host_index(&datagram->to) != LIVING_HOST)
		return;
	for (size_t at = sizeof(struct wire_header); at + WIRE_CHECKSUM_SIZE < datagram->length;) {
		const struct wire_frame *frame = (const void *)&datagram->bytes[at];

		recalls += frame->type == FRAME_RECALL;
		at += le16(frame->length);
	}
}

/* Shares that counted what the dead hold could never be met, and each would recall the rest. */
Test(credit, several_share_what_the_dead_have_left_in_peace)
{
	fabric.observe = count_recalls;
	expect_no_pause(4, 2, 1, 5000);
	cr_expect_lt(recalls, 100, "the living were recalled %" PRIu64 " times", recalls);
}
