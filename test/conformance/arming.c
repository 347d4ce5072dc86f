/* A completion queue's descriptor: arming, solicited completions and moderation. */
#include <fcntl.h>
#include <sys/epoll.h>
#include <unistd.h>

#include "descriptor.h"

SUITE(arming);

#define HOUR_US (3600 * SECOND_US)

/*
 * `letters` has a letter for each completion: plain, solicited or failed. The last one fires
 * the arming, and none before it does.
 */
static const struct arrivals {
	uint32_t flags;
	uint64_t count;
	uint64_t period_us;
	const char *letters;
} cases[] = {
	{0, 0, 0, "p"},
	{0, 1, HOUR_US, "p"},
	{0, 3, 0, "ppp"},
	{0, 3, HOUR_US, "ppp"},
	{0, 3, 0, "ps"},
	{0, 0, HOUR_US, "ppf"},
	{WHARF_ARM_SOLICITED, 0, 0, "pps"},
	{WHARF_ARM_SOLICITED, 0, 0, "pf"},
	{WHARF_ARM_SOLICITED, 2, 1, "ppps"},
};

static void
arrive(char letter)
{
	deliver(client, server, letter == 's' ? WHARF_SOLICITED : 0, letter == 'f');
}

/* Each completion comes after the arming, or with `late`, before it. */
static void
check_arrivals(const struct arrivals *arrivals, bool late)
{
	int fd = OK(wharf_cq_fd(server->cq));

	OK(wharf_cq_moderate(server->cq, arrivals->count, arrivals->period_us));
	cr_assert_eq(wharf_cq_arm(server->cq, arrivals->flags), 0);
	for (const char *letter = arrivals->letters; *letter != '\0'; letter++) {
		bool last = letter[1] == '\0';

		cr_assert_not(readable(fd), "%s fired before %s", arrivals->letters, letter);
		cr_assert_eq(cq_info(server->cq).arm_flags, arrivals->flags);
		arrive(*letter);
		if (late)
			cr_assert_eq(wharf_cq_arm(server->cq, arrivals->flags), last);
		cr_assert_eq(cq_info(server->cq).armed, !last, "%s", arrivals->letters);
	}
	cr_assert(readable(fd));
	cr_assert_eq(jobs_collect(server->cq), (int)strlen(arrivals->letters));
	cr_assert(readable(fd), "only arming clears it");
}

Test(arming, fires_for_what_was_asked_whether_that_comes_before_or_after)
{
	START();
	side_neglect(server);
	for (size_t i = 0; i < 2 * RTE_DIM(cases); i++)
		check_arrivals(&cases[i / 2], i % 2);

	/* A solicited completion that has been polled no longer counts. */
	arrive('s');
	cr_assert_eq(jobs_collect(server->cq), 1);
	arrive('p');
	cr_assert_eq(wharf_cq_arm(server->cq, WHARF_ARM_SOLICITED), 0);
	cr_assert_eq(wharf_cq_arm(server->cq, 0), 0);
	OK(wharf_cq_moderate(server->cq, 0, 0));
	cr_assert(readable(wharf_cq_fd(server->cq)));
}

Test(arming, gives_epoll_one_edge_for_each_arming)
{
	struct epoll_event event = {.events = EPOLLIN | EPOLLET};
	int epoll = epoll_create1(0);
	int fd;

	START();
	side_neglect(server);
	/* The descriptor may be asked for after the arming has fired. */
	arrive('p');
	cr_assert_eq(wharf_cq_arm(server->cq, 0), 1);
	fd = OK(wharf_cq_fd(server->cq));
	cr_assert_eq(wharf_cq_fd(server->cq), fd);
	cr_assert_eq(fcntl(fd, F_GETFD), FD_CLOEXEC);
	cr_assert_eq(epoll_ctl(epoll, EPOLL_CTL_ADD, fd, &event), 0);
	for (int round = 0; round < 3; round++) {
		cr_assert_eq(epoll_wait(epoll, &event, 1, PATIENCE_US / MILLISECOND_US), 1);
		arrive('p');
		cr_assert_eq(epoll_wait(epoll, &event, 1, 0), 0);
		cr_assert_eq(jobs_collect(server->cq), 2);

		cr_assert_eq(wharf_cq_arm(server->cq, 0), 0);
		post_receive(server, NULL, 0);
		post_send(client, NULL, 0);
	}
	fixture_stop();
	cr_assert_eq(fcntl(fd, F_GETFD), -1, "the descriptor outlived its queue");
	close(epoll);
}

Test(arming, moderation_lets_go_in_time_and_never_holds_a_wait)
{
	struct wharf_completion completion;
	uint64_t start_us;
	int fd;

	START(.server.cq = {.moderation_count = 100, .moderation_period_us = HOUR_US});
	side_neglect(server);
	fd = OK(wharf_cq_fd(server->cq));
	cr_assert_eq(wharf_cq_arm(server->cq, 0), 0);
	post_receive(server, NULL, 0);
	post_send(client, NULL, 0);
	cr_assert_eq(wharf_cq_wait(server->cq, &completion, 1, PATIENCE_US), 1);
	job_file(&completion);

	/* The period is the completion's: neither the arming's, nor that of one that was polled. */
	OK(wharf_cq_moderate(server->cq, 100, A_WHILE_US));
	sides_run_for(2 * A_WHILE_US);
	cr_assert_not(readable(fd));
	start_us = now_us();
	arrive('p');
	EVENTUALLY(readable(fd));
	cr_assert_geq(now_us() - start_us, A_WHILE_US * 9 / 10);

	start_us = now_us();
	cr_assert_eq(wharf_cq_arm(server->cq, 0), 0);
	EVENTUALLY(readable(fd));
	cr_assert_geq(now_us() - start_us, A_WHILE_US * 9 / 10);
}

Test(arming, solicited_write_wakes_and_is_never_stuck_behind_plain_ones)
{
	const uint32_t depth = 4;
	struct wharf_remote remote;
	int fd;

	START(.server.cq.depth = depth);
	side_neglect(server);
	fd = OK(wharf_cq_fd(server->cq));
	remote = side_share(server, blank(8), 8, READ_WRITE);
	cr_assert_eq(wharf_cq_arm(server->cq, WHARF_ARM_SOLICITED), 0);
	SUCCEEDS(ASK(client, WRITE, .flags = WHARF_IMMEDIATE | WHARF_SOLICITED, .remote = remote));
	EVENTUALLY(readable(fd));
	cr_assert_eq(jobs_collect(server->cq), 1);

	cr_assert_eq(wharf_cq_arm(server->cq, WHARF_ARM_SOLICITED), 0);
	for (uint32_t i = 1; i <= depth; i++) {
		SUCCEEDS(ASK(client, WRITE, .flags = WHARF_IMMEDIATE, .remote = remote));
		cr_assert_eq(cq_info(server->cq).armed, i < depth);
	}
}

Test(arming, query_gives_the_options_and_the_indices)
{
	struct wharf_cq_options options = {.size = sizeof(options)};

	START(.server.cq = {.context = &options, .depth = 7, .moderation_count = 2});
	OK(wharf_cq_query(client->cq, &options, NULL));
	cr_assert(options.depth == 4096 && options.moderation_count == 0);
	OK(wharf_cq_query(server->cq, &options, NULL));
	cr_assert(options.context == &options && options.depth == 7);
	cr_assert(options.moderation_count == 2 && options.moderation_period_us == 0);
	OK(wharf_cq_moderate(server->cq, 7, 9));
	OK(wharf_cq_query(server->cq, &options, NULL));
	cr_assert(options.moderation_count == 7 && options.moderation_period_us == 9);

	/* The client's go straight to an inline poll, and the server's wait in its queue. */
	side_neglect(server);
	side_neglect(client);
	for (uint32_t i = 1; i <= 3; i++) {
		struct job *send = post_send(client, NULL, 0);

		EVENTUALLY(jobs_collect(client->cq) >= 0 && send->done);
		cr_assert(cq_info(client->cq).head == i && cq_info(client->cq).tail == i);
		post_receive(server, NULL, 0);
	}
	cr_assert(cq_info(server->cq).head == 3 && cq_info(server->cq).tail == 0);
	cr_assert_eq(jobs_collect(server->cq), 3);
	cr_assert(cq_info(server->cq).head == 3 && cq_info(server->cq).tail == 3);
}
