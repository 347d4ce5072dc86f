/* wharf ping. */
#include <netinet/in.h>
#include <signal.h>

#include "owner.h"

CLI_SUITE(ping);

static void
expect_answers(struct program *run, size_t count)
{
	cr_assert_eq(rows(run), count);
	for (size_t i = 0; i < count; i++) {
		cr_assert_str_eq(string(run, i, "address"), getenv("OWNER"));
		cr_assert(number(run, i, "sequence") == i + 1);
		cr_assert_gt(number(run, i, "round_trip_us"), 0);
	}
}

static bool
answers_by_shared_memory(const char *options)
{
	struct program *run = RUN(0, "$WHARF ping $OWNER --json %s", options);
	json_t *shared;

	expect_answers(run, 1);
	shared = json_object_get(json_array_get(run->rows, 0), "shared_memory");
	cr_assert(json_is_boolean(shared));
	return json_is_true(shared);
}

/* A socket that answers nothing, at $OWNER. */
static int
hold_port(void)
{
	struct sockaddr_in name = {.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
	const int holder = socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0);
	socklen_t size = sizeof(name);
	char text[32];

	cr_assert(bind(holder, (struct sockaddr *)&name, size) == 0);
	cr_assert(getsockname(holder, (struct sockaddr *)&name, &size) == 0);
	snprintf(text, sizeof(text), "127.0.0.1:%u", ntohs(name.sin_port));
	setenv("OWNER", text, 1);
	return holder;
}

Test(ping, an_owner_answers_as_often_as_it_is_asked)
{
	struct program *run;

	owner_start();
	/* It is on plain udp. */
	cr_assert_not(answers_by_shared_memory(""));
	expect_answers(RUN(0, "$WHARF ping --count 3 $OWNER --interval 0 --json"), 3);
	expect_silence(RUN(0, "$WHARF ping -q $OWNER"));
	run = start("$WHARF ping $OWNER --count 1M --interval 10ms");
	await(run, "s\n127.0.0.1:");
	kill(run->pid, SIGINT);
	EXPECT_TEXT(finish(run, 0)->out, " answered in ");
	EXPECT_TEXT(run->out, " answers: least ");
}

Test(ping, any_endpoint_or_none_is_an_answer)
{
	static const struct wharf_endpoint_options kinds[] = {
		{.size = sizeof(kinds[0])},
		{.size = sizeof(kinds[0]), .policy = WHARF_POLICY_PLAIN},
		{.size = sizeof(kinds[0]), .kind = WHARF_KIND_UNRELIABLE},
		{.size = sizeof(kinds[0]), .id = 7},
	};
	struct wharf_endpoint *endpoint;
	struct wharf_cq *cq;

	loop_start("udp", ":0");
	OK(wharf_cq_open(loop, NULL, &cq));
	for (size_t i = 0; i < RTE_DIM(kinds); i++) {
		struct wharf_lcore *lcore;

		OK(wharf_lcore_start(NULL, &lcore));
		OK(wharf_endpoint_open(loop, cq, &kinds[i], &endpoint));
		OK(wharf_loop_move(loop, lcore));
		loop_publish(wharf_endpoint_address(endpoint));
		expect_answers(RUN(0, "$WHARF ping $OWNER --json"), 1);
		OK(wharf_loop_move(loop, NULL));
		OK(wharf_endpoint_close(endpoint));
		OK(wharf_lcore_stop(lcore, NULL));
	}
}

Test(ping, shares_memory_unless_told_not_to)
{
	loop_start("udp,ip=127.0.0.1,shm=auto", ":0");
	owner_start();
	EXPECT_TEXT(RUN(0, "$WHARF ping $OWNER")->out, ", by shared memory\n");
	cr_assert(answers_by_shared_memory("--dev shm"));
	cr_assert_not(answers_by_shared_memory("--dev udp"));
}

Test(ping, a_denied_channel_is_no_answer)
{
	RUN(0, "$WHARF keygen key");
	RUN(0, "$WHARF keygen other");
	loop_start("udp,ip=127.0.0.1,key=key", ":0");
	owner_start();
	expect_fault(RUN(1, "$WHARF ping $OWNER"), "the same key file");
	expect_fault(RUN(1, "$WHARF ping $OWNER --key other"), "the same key file");
	expect_answers(RUN(0, "$WHARF ping $OWNER --key key --json"), 1);
}

Test(ping, waits_for_a_server_that_starts_later)
{
	const int holder = hold_port();
	struct program *waiting = start("$WHARF ping $OWNER --timeout never --json");
	struct program *server;
	char byte;

	cr_assert(recv(holder, &byte, 1, 0) == 1);
	close(holder);
	server = start("$PERF --listen $OWNER");
	expect_answers(finish(waiting, 0), 1);
	kill(server->pid, SIGTERM);
	cr_assert_str_empty(finish(server, 0)->err);
}

Test(ping, silence_a_signal_and_a_closed_port_each_exit_1)
{
	const int holder = hold_port();
	struct program *run = start("$WHARF ping $OWNER --timeout never");
	char byte;

	cr_assert(recv(holder, &byte, 1, 0) == 1);
	kill(run->pid, SIGTERM);
	expect_fault(finish(run, 1), "a signal");
	expect_fault(RUN(1, "$WHARF ping $OWNER --timeout 50ms"), "silent");
	close(holder);
	run = expect_fault(RUN(1, "$WHARF ping $OWNER --timeout 100ms --json"), "nothing listens");
	cr_assert_str_empty(run->out);
}
