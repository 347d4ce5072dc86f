/* SIGTERM: what is finished, for how long, and what is said to be dropped. */
#include <sys/wait.h>

#include "daemon.h"

/* Far more than one turn of a loop moves. */
static char large[32 << 20];

DAEMON_SUITE(stopping);

/* Returns a client whose entry has begun to move, and moves on only while it is polled. */
static struct wharf_queue_client *
begin_transfer(void)
{
	struct wharf_queue *watched = create(CALL(), "frames");
	struct wharf_queue_client *client = CALL(.loop_flags = WHARF_LOOP_MANUAL);
	const struct wharf_queue_request request = {
		.op = WHARF_QUEUE_OP_ENQUEUE,
		.queue = attach(client, "frames"),
		.buffer = large,
		.length = sizeof(large),
	};
	struct wharf_queue_completion done;

	GIVES(wharf_queue_client_post(client, &request, 1), 1);
	while (query(watched).arriving == 0)
		GIVES(wharf_queue_client_poll(client, &done, 1), 0);
	return client;
}

static void
begin_stopping(struct program *daemon, const char *state)
{
	kill(daemon->pid, SIGTERM);
	await(daemon, state);
}

static int
outcome(struct wharf_queue_client *client)
{
	struct wharf_queue_completion done;

	GIVES(wharf_queue_client_wait(client, &done, 1, PATIENCE_US), 1);
	return done.error;
}

/* Nothing else would acknowledge the daemon's last messages. */
static void
poll_until_exit(struct wharf_queue_client *client, const struct program *daemon)
{
	struct wharf_queue_completion done;
	siginfo_t exit = {0};

	while (waitid(P_PID, daemon->pid, &exit, WEXITED | WNOHANG | WNOWAIT) == 0 &&
	       exit.si_pid == 0)
		GIVES(wharf_queue_client_wait(client, &done, 1, 1000), -ETIMEDOUT);
}

Test(stopping, it_says_what_each_queue_loses)
{
	struct program *daemon = SERVE("");
	struct wharf_queue_client *client = CALL();
	struct wharf_queue *jobs = create(client, "jobs");
	const struct wharf_queue_request waiter = {
		.op = WHARF_QUEUE_OP_PEEK,
		.queue = create(client, "empty"),
		.timeout_us = WHARF_FOREVER,
	};

	OK(wharf_queue_enqueue(jobs, "12345", 5, 0));
	OK(wharf_queue_enqueue(jobs, "12", 2, 0));
	OK(wharf_queue_enqueue(create(client, "two\nlines\033"), "", 0, 0));
	GIVES(wharf_queue_client_post(client, &waiter, 1), 1);
	cr_assert_eq(query(waiter.queue).waiting_consumers, 1);
	EXPECT_TEXT(
		stop(daemon)->err,
		"wharfd: dropping 2 entries (0 claimed), 7 bytes and 0 unfinished transfers from queue jobs\n"
		"wharfd: dropping 1 entry (0 claimed), 0 bytes and 0 unfinished transfers from queue two\\x0alines\\x1b\n"
		"wharfd: dropping 3 entries (0 claimed), 7 bytes and 0 unfinished transfers in all\n");
	GIVES(outcome(client), -ESHUTDOWN);
}

Test(stopping, a_transfer_in_flight_finishes_and_no_other_begins)
{
	struct program *daemon = SERVE("--drain-timeout never");
	struct wharf_queue_client *client = begin_transfer();

	begin_stopping(daemon, "stopping: transfers in flight 1,");
	GIVES(try_attach(CALL(), "frames", NULL), -ESHUTDOWN);
	OK(outcome(client));
	poll_until_exit(client, daemon);
	EXPECT_TEXT(finish(daemon, 0)->err,
		    "1 entry (0 claimed), 33554432 bytes and 0 unfinished transfers in all\n");
}

Test(stopping, a_claim_can_still_be_committed)
{
	struct program *daemon = SERVE("--drain-timeout never");
	struct wharf_queue_client *client = CALL();
	const struct wharf_queue_request request = {
		.op = WHARF_QUEUE_OP_DEQUEUE,
		.flags = WHARF_QUEUE_CLAIM,
		.queue = create(client, "jobs"),
	};
	struct wharf_queue_completion done;

	OK(wharf_queue_enqueue(request.queue, "", 0, 0));
	OK(wharf_queue_client_transact(client, &request, &done, 1));
	begin_stopping(daemon, "claims 1\n");
	OK(wharf_queue_commit(request.queue, &done.claim, 1));
	EXPECT_TEXT(finish(daemon, 0)->err, "dropping 0 entries (0 claimed)");
}

Test(stopping, a_stopped_client_holds_it_only_until_the_bound)
{
	struct program *daemon = SERVE("--drain-timeout 50ms");
	struct wharf_queue_client *client = begin_transfer();

	EXPECT_TEXT(stop(daemon)->err, "--drain-timeout has passed");
	EXPECT_TEXT(
		daemon->err,
		"0 entries (0 claimed), 33554432 bytes and 1 unfinished transfer from queue frames\n");
	cr_assert_neq(outcome(client), 0);
}

Test(stopping, a_second_signal_ends_the_wait)
{
	struct program *daemon = SERVE("--drain-timeout never");

	begin_transfer();
	begin_stopping(daemon, "stopping: ");
	kill(daemon->pid, SIGINT);
	EXPECT_TEXT(finish(daemon, 0)->err, "a second signal");
	EXPECT_TEXT(daemon->err, "1 unfinished transfer in all\n");
}
