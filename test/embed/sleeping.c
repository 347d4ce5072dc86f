/* A program that sleeps for as long as Wharf lets it. */
#include <unistd.h>

#include "base/clock.h"
#include "core/device.h"
#include "ethdev/hosted.h"
#include "frames.h"

HOST_SUITE(sleeping);

static unsigned int wakes[2][HOST_QUEUES];

static void
note_wake(void *host, uint16_t queue)
{
	wakes[(struct host *)host - hosts][queue]++;
}

#define WAKING .options = {{.wake = note_wake}, {.wake = note_wake}}

Test(sleeping, timeout_is_zero_only_while_there_is_work)
{
	HOSTS(.keys = "refresh_ms=20");
	cr_assert_eq(timeout_of(server), 0, "it has an address to announce");
	EVENTUALLY(timeout_of(server) == WHARF_FOREVER);

	cr_assert(frame_is_taken(frame_ping(SERVER_IP)));
	cr_assert_eq(timeout_of(server), 0, "it has a frame to read");
	OK(poll_only(server->loop));
	cr_assert_eq(timeout_of(server), 0, "it has a frame to be drained");
	cr_assert_gt(host_transmit(server_host), 0);
	EVENTUALLY(timeout_of(server) == WHARF_FOREVER);
}

Test(sleeping, frame_on_another_queue_wakes_its_loop_once)
{
	struct side *second;

	HOSTS(.queues = 3,
	      .options[SERVER_END] = {.flags = WHARF_HOSTED_SHARED_IP, .wake = note_wake});
	second = side_open(server->device, (struct side_options){.loop.listen = ":7401"});
	cr_assert(frame_is_taken(frame_udp(SERVER_IP, 7401)));
	OK(poll_only(second->loop));
	cr_assert_eq(wakes[SERVER_END][1], 0, "it had not asked");

	frames_sent_by_server();
	cr_assert_eq(timeout_of(server), WHARF_FOREVER);
	cr_assert_eq(timeout_of(second), WHARF_FOREVER);
	cr_assert_not(frame_is_taken(frame_udp(SERVER_IP, 7402)));
	cr_assert_eq(wakes[SERVER_END][1], 0, "that was not its frame");
	for (int i = 0; i < 3; i++)
		cr_assert(frame_is_taken(frame_udp(SERVER_IP, 7401)));
	cr_assert_eq(wakes[SERVER_END][1], 1);
	cr_assert_eq(wakes[SERVER_END][0], 0);

	/* A poll ends the sleep too. */
	OK(poll_only(second->loop));
	cr_assert_eq(timeout_of(second), WHARF_FOREVER);
	OK(poll_only(second->loop));
	cr_assert(frame_is_taken(frame_udp(SERVER_IP, 7401)));
	cr_assert_eq(wakes[SERVER_END][1], 1);
}

Test(sleeping, datagram_from_another_loop_wakes_it)
{
	struct side *second;

	HOSTS(.queues = 2,
	      .options[SERVER_END] = {.flags = WHARF_HOSTED_SHARED_IP, .wake = note_wake});
	second = side_open(server->device, (struct side_options){0});
	side_aim(second, server);
	cr_assert_eq(timeout_of(server), WHARF_FOREVER);
	post_send(second, noise(8), 8);
	OK(poll_only(second->loop));
	cr_assert_eq(wakes[SERVER_END][0], 1);
	cr_assert_eq(timeout_of(server), 0);
}

Test(sleeping, link_that_comes_up_wakes_a_loop_to_announce_itself)
{
	HOSTS(WAKING);
	OK(wharf_hosted_update(server->device, false));
	cr_assert_eq(frames_sent_by_server(), 0);
	cr_assert_eq(timeout_of(server), WHARF_FOREVER);
	OK(wharf_hosted_update(server->device, true));
	cr_assert_eq(wakes[SERVER_END][0], 1);
	cr_assert_eq(frames_sent_by_server(), 1);
}

struct sleeper {
	struct side *side;
	unsigned int *wakes;
	uint64_t until;
};

/* Runs its loop if it is due or has been woken, and at no other time. */
static void
run_if_due(struct sleeper *sleeper)
{
	uint64_t timeout_us;

	if (*sleeper->wakes == 0 && now_us() < sleeper->until)
		return;
	*sleeper->wakes = 0;
	OK(poll_only(sleeper->side->loop));
	while (jobs_collect(sleeper->side->cq) > 0)
		continue;
	host_transmit(server_host);
	host_transmit(client_host);
	timeout_us = timeout_of(sleeper->side);
	sleeper->until = timeout_us == WHARF_FOREVER ? UINT64_MAX : now_us() + timeout_us;
}

/* The sleepers have just been posted to. */
static void
sleep_until_done(struct sleeper *sleepers, unsigned int count, const struct job *job)
{
	uint64_t deadline = now_us() + PATIENCE_US;

	for (unsigned int i = 0; i < count; i++)
		sleepers[i].until = 0;
	while (!job->done) {
		cr_assert_lt(now_us(), deadline, "everybody is asleep");
		for (unsigned int i = 0; i < count; i++)
			run_if_due(&sleepers[i]);
		if (host_receive(server_host) + host_receive(client_host) == 0)
			usleep(20);
	}
}

static struct rte_mbuf *
lose_some(struct rte_mbuf *packet)
{
	static unsigned int count;

	/* The first few are those that only a timer repeats: ARP's, and the handshake's. */
	if (count++ < 4 || count % 7 == 0)
		rte_pktmbuf_trim(packet, packet->data_len);
	return packet;
}

Test(sleeping, timeouts_and_wakes_are_enough_to_carry_traffic_with_loss)
{
	uint8_t *message = noise(PULLED_BYTES);
	struct sleeper sleepers[4];

	HOSTS(.queues = 2, WAKING, .keys = "refresh_ms=100");
	sleepers[0] = (struct sleeper){server, &wakes[SERVER_END][0], 0};
	sleepers[1] = (struct sleeper){client, &wakes[CLIENT_END][0], 0};
	for (int end = 0; end < 2; end++) {
		struct side *second = side_open(hosts[end].device, (struct side_options){0});

		sleepers[2 + end] = (struct sleeper){second, &wakes[end][1], 0};
		side_aim(second, server);
		hosts[end].disguise = lose_some;
	}
	/* From a peer's first loop, the server's own second, and the peer's second. */
	for (int i = 1; i < 4; i++) {
		struct job *receive = post_receive(server, blank(PULLED_BYTES), PULLED_BYTES);
		struct job *send = post_send(sleepers[i].side, message, PULLED_BYTES);

		sleep_until_done(sleepers, RTE_DIM(sleepers), send);
		sleep_until_done(sleepers, RTE_DIM(sleepers), receive);
		SUCCEEDS(send);
		RECEIVES(receive, message, PULLED_BYTES);
	}
	cr_assert_gt(side_stats(client).retransmits, 0);
}

static uint64_t now_ns = SECOND;

static uint64_t
read_clock(void)
{
	return now_ns;
}

Test(sleeping, program_that_sleeps_without_asking_delays_nothing_past_its_next_poll)
{
	unsigned int announcements = 0;

	HOSTS();
	wf_hosted_of(server->device->link)->lan.now_ns = read_clock;
	for (int i = 0; i < 4; i++)
		announcements += frames_sent_by_server();
	cr_assert_eq(announcements, 1);
	now_ns += SECOND;
	cr_assert_eq(frames_sent_by_server(), 1);
}
