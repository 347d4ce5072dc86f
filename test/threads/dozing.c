/*
 * On sockets, nobody naps. So whatever these tests wait for comes only if the right thread is
 * woken. They never poll the server, and the client has no thread.
 */
#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <unistd.h>

#include "fixture.h"
#include "switches.h"

SUITE(dozing);

/* Several of the longest nap. */
#define QUIET_US (50 * MILLISECOND_US)

/* Who is asleep on the server's loop. */
enum keeper {
	BACKGROUND,
	LCORE,
	WAITER,
	SET_WAITER,
	MANUAL_WAITER,
	KEEPERS
};

/* A thread that waits for a counter that never changes, until it is interrupted. */
struct waiter {
	pthread_t thread;
	struct wharf_counter *counter;
	struct wharf_set *set;
	int result;
};

static struct waiter waiter;
static struct wharf_lcore *lcore;

static void *
wait_for_counter(void *argument)
{
	struct waiter *own = argument;
	struct wharf_member ready;

	own->result = own->set != NULL ? wharf_set_wait(own->set, &ready, 1, WHARF_FOREVER) :
					 wharf_counter_wait(own->counter, 1, 0, WHARF_FOREVER);
	return NULL;
}

static bool
stay_asleep(void)
{
	uint64_t before = switches_of_named("wharf-");

	usleep(QUIET_US);
	return before != 0 && switches_of_named("wharf-") == before;
}

static void
start_waiter(struct waiter *own, bool in_set)
{
	*own = (struct waiter){0};
	OK(wharf_counter_open(server->loop, NULL, &own->counter));
	if (in_set) {
		OK(wharf_set_open(NULL, &own->set));
		OK(wharf_set_add(own->set, &(struct wharf_member){WHARF_MEMBER_COUNTER,
								  .counter = own->counter}));
	}
	cr_assert_eq(pthread_create(&own->thread, NULL, wait_for_counter, own), 0);
	cr_assert_eq(pthread_setname_np(own->thread, "wharf-waiter"), 0);
}

static void
stop_waiter(struct waiter *own)
{
	OK(own->set != NULL ? wharf_set_interrupt(own->set) :
			      wharf_counter_interrupt(own->counter));
	EVENTUALLY(pthread_tryjoin_np(own->thread, NULL) == 0);
	cr_assert_eq(own->result, -EINTR);
	OK(wharf_set_close(own->set));
}

static void
start(enum keeper keeper, uint64_t peer_timeout_us)
{
	cr_assert(network_is("udp"), "these need TEST_LINK=udp");
	START(.client.loop.flags = WHARF_LOOP_MANUAL,
	      .server.loop = {.flags = keeper == MANUAL_WAITER ? WHARF_LOOP_MANUAL : 0,
			      .peer_timeout_us = peer_timeout_us});
	side_freeze(server);
	if (keeper == LCORE) {
		OK(wharf_lcore_start(NULL, &lcore));
		OK(wharf_loop_move(server->loop, lcore));
	} else if (keeper >= WAITER) {
		start_waiter(&waiter, keeper == SET_WAITER);
	}
	EVENTUALLY(stay_asleep());
}

static void
stop(enum keeper keeper)
{
	if (keeper == LCORE)
		OK(wharf_lcore_stop(lcore, NULL));
	else if (keeper >= WAITER)
		stop_waiter(&waiter);
	fixture_stop();
}

static void
is_served(void)
{
	SUCCEEDS(post_send(client, NULL, 0));
}

Test(dozing, nobody_wakes_until_a_packet_comes)
{
	for (enum keeper keeper = 0; keeper < KEEPERS; keeper++) {
		start(keeper, 0);
		is_served();
		EVENTUALLY(stay_asleep());
		is_served();
		stop(keeper);
	}
}

static bool
has_event(void)
{
	return poll(&(struct pollfd){OK(wharf_event_fd(server->loop)), POLLIN, 0}, 1, 0) == 1;
}

/* Nobody has this address, so only the server's own timers can end what is sent to it. */
Test(dozing, another_threads_call_brings_the_deadline_forward)
{
	for (enum keeper keeper = 0; keeper < KEEPERS; keeper++) {
		struct job *send;

		start(keeper, 2 * MILLISECOND_US);
		OK(wharf_peer_insert(server->loop, network_server(0, 9), NULL, &server->peer));
		OK(wharf_cq_arm(server->cq, 0));
		EVENTUALLY(stay_asleep());
		send = post_send(server, NULL, 0);
		cr_assert_eq(poll(&(struct pollfd){OK(wharf_cq_fd(server->cq)), POLLIN, 0}, 1,
				  PATIENCE_US / MILLISECOND_US),
			     1);
		cr_assert_eq(jobs_collect(server->cq), 1);
		ENDS(send, TIMEOUT);

		EVENTUALLY(stay_asleep());
		OK(wharf_peer_watch(server->loop, server->peer));
		EVENTUALLY(has_event());
		stop(keeper);
	}
}

static bool
is_served_without_the_background(void)
{
	uint64_t before = switches_of_named("wharf-progress");

	is_served();
	usleep(QUIET_US);
	return before != 0 && switches_of_named("wharf-progress") == before;
}

Test(dozing, waiter_runs_its_loop_and_is_relieved_when_it_goes)
{
	for (enum keeper keeper = WAITER; keeper <= SET_WAITER; keeper++) {
		start(keeper, 0);
		for (int i = 0; i < 3; i++)
			cr_assert(is_served_without_the_background());
		stop_waiter(&waiter);
		is_served();
		fixture_stop();
	}
}

Test(dozing, second_waiter_carries_on_when_the_first_goes)
{
	for (enum keeper keeper = WAITER; keeper < KEEPERS; keeper++) {
		struct waiter second;

		start(keeper, 0);
		start_waiter(&second, keeper != SET_WAITER);
		EVENTUALLY(stay_asleep());
		stop_waiter(&waiter);
		is_served();
		EVENTUALLY(stay_asleep());
		stop_waiter(&second);
		fixture_stop();
	}
}

Test(dozing, loop_moves_from_under_whoever_is_asleep_on_it)
{
	for (enum keeper keeper = 0; keeper < KEEPERS; keeper++) {
		struct wharf_lcore *other;

		start(keeper, 0);
		OK(wharf_lcore_start(NULL, &other));
		for (int round = 0; round < 4; round++) {
			OK(wharf_loop_move(server->loop, round % 2 == 0 ? other : NULL));
			if (round < 2)
				EVENTUALLY(stay_asleep());
			is_served();
		}
		OK(wharf_lcore_stop(other, NULL));
		stop(keeper);
	}
}

/* A thread that is asleep on a socket keeps it open, and so bound. */
Test(dozing, closed_loop_has_given_up_its_port)
{
	const struct wharf_loop_options options = {.size = sizeof(options), .listen = ":7401"};

	start(SET_WAITER, 0);
	for (int round = 0; round < 40; round++) {
		struct wharf_member member = {.kind = WHARF_MEMBER_EVENTS};

		OK(wharf_loop_open(server->device, &options, &member.loop));
		if (round % 2 == 0)
			OK(wharf_set_add(waiter.set, &member));
		usleep(3 * MILLISECOND_US);
		OK(wharf_loop_close(member.loop));
	}
	is_served();
	stop(SET_WAITER);
}

Test(dozing, descriptors_are_closed_on_exec_and_with_their_owners)
{
	bool was_open[256];

	/* EAL's own stay. */
	START();
	fixture_stop();
	for (int i = 0; i < (int)RTE_DIM(was_open); i++)
		was_open[i] = fcntl(i, F_GETFD) >= 0;
	for (enum keeper keeper = 0; keeper < KEEPERS; keeper++) {
		start(keeper, 0);
		for (int i = 0; i < (int)RTE_DIM(was_open); i++)
			cr_assert(was_open[i] || fcntl(i, F_GETFD) != 0, "%d would be inherited",
				  i);
		stop(keeper);
	}
	for (int i = 0; i < (int)RTE_DIM(was_open); i++)
		cr_assert(was_open[i] || fcntl(i, F_GETFD) < 0, "%d is still open", i);
}
