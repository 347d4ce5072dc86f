/* Each kind of waiter sleeps undisturbed, and never misses a wake-up. */
#include <poll.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdlib.h>
#include <unistd.h>

#include "fixture.h"
#include "switches.h"

SUITE(waking);

#define WAITERS 3
#define ROUNDS	100
/* Twice as long as a waiter stays awake, so that some are caught as they go to sleep. */
#define DELAY_MAX_US 200

enum subject {
	QUEUE,
	COUNTER,
	SET,
	EVENTS,
	SUBJECTS
};

struct waiter {
	pthread_t thread;
	enum subject subject;
	bool by_descriptor;
	uint64_t threshold;
	sem_t go;
	atomic_int id;
	atomic_uint rounds;
};

static struct wharf_counter *counter;
static struct wharf_set *set;

static void
start(void)
{
	START();
	OK(wharf_counter_open(server->loop, NULL, &counter));
	OK(wharf_set_open(NULL, &set));
	OK(wharf_set_add(set, &(struct wharf_member){WHARF_MEMBER_CQ, .cq = server->cq}));
	side_close_endpoint(server);
	side_open_endpoint(server, (struct wharf_endpoint_options){
					   .counters[WHARF_COUNTED_RECEIVES] = counter});
	/* Its completions are the waiters' alone. */
	server->frozen = true;
}

/* Takes one of whatever it waits for. */
static int
take(const struct waiter *waiter, uint64_t timeout_us)
{
	struct wharf_event event = {.size = sizeof(event)};
	struct wharf_completion completion;
	struct wharf_member member;
	int result;

	switch (waiter->subject) {
	case QUEUE:
		return wharf_cq_wait(server->cq, &completion, 1, timeout_us);
	case COUNTER:
		return wharf_counter_wait(counter, waiter->threshold, 0, timeout_us);
	case SET:
		do
			result = wharf_set_wait(set, &member, 1, timeout_us);
		while (result > 0 && wharf_cq_poll(member.cq, &completion, 1) == 0);
		return result;
	default:
		return wharf_event_wait(server->loop, &event, timeout_us);
	}
}

static void
sleep_on_descriptor(const struct waiter *waiter)
{
	struct pollfd descriptor = {.events = POLLIN};

	/* What the arming returns is ignored: the descriptor alone must be enough. */
	switch (waiter->subject) {
	case QUEUE:
		OK(wharf_cq_arm(server->cq, 0));
		descriptor.fd = OK(wharf_cq_fd(server->cq));
		break;
	case COUNTER:
		OK(wharf_counter_arm(counter, waiter->threshold, 0));
		descriptor.fd = OK(wharf_counter_fd(counter));
		break;
	case SET:
		OK(wharf_set_arm(set));
		descriptor.fd = OK(wharf_set_fd(set));
		break;
	default:
		OK(wharf_event_arm(server->loop));
		descriptor.fd = OK(wharf_event_fd(server->loop));
	}
	CHECK(poll(&descriptor, 1, -1) == 1, "poll: %s", strerror(errno));
}

/* It takes one in each round and then stays away, so it cannot make up for another's loss. */
static void *
take_one_each_round(void *argument)
{
	struct waiter *waiter = argument;

	for (; waiter->rounds < ROUNDS; waiter->rounds++) {
		int result;

		sem_wait(&waiter->go);
		while ((result = take(waiter, waiter->by_descriptor ? 0 : WHARF_FOREVER)) ==
		       -ETIMEDOUT)
			sleep_on_descriptor(waiter);
		OK(result);
	}
	return NULL;
}

static void
give(enum subject subject)
{
	uint64_t at_us = now_us() + arc4random_uniform(DELAY_MAX_US);

	while (now_us() < at_us)
		continue;
	if (subject == EVENTS) {
		OK(wharf_endpoint_arm_watermark(server->endpoint, 1));
		return;
	}
	post_send(client, NULL, 0);
	OK(wharf_loop_flush(client->loop));
}

static void
stress(enum subject subject, bool by_descriptor)
{
	const struct wharf_request receive = {.op = WHARF_OP_RECEIVE,
					      .flags = subject == COUNTER ? WHARF_UNSIGNALLED : 0};
	struct waiter waiters[WAITERS];

	OK(wharf_counter_set(counter, (struct wharf_count){0}));
	for (int i = 0; i < WAITERS; i++) {
		waiters[i] = (struct waiter){.subject = subject, .by_descriptor = by_descriptor};
		sem_init(&waiters[i].go, 0, 0);
		cr_assert_eq(
			pthread_create(&waiters[i].thread, NULL, take_one_each_round, &waiters[i]),
			0);
	}
	for (uint64_t round = 0; round < ROUNDS; round++) {
		for (int i = 0; i < WAITERS; i++) {
			/* A descriptor has one threshold. Blocked threads each have their own. */
			waiters[i].threshold = round * WAITERS + (by_descriptor ? WAITERS : i + 1);
			if (subject != EVENTS)
				OK(wharf_post(server->endpoint, &receive, 1));
			sem_post(&waiters[i].go);
		}
		for (int i = 0; i < WAITERS; i++)
			give(subject);
		for (int i = 0; i < WAITERS; i++)
			EVENTUALLY(waiters[i].rounds > round);
	}
	for (int i = 0; i < WAITERS; i++)
		pthread_join(waiters[i].thread, NULL);
}

Test(waking, no_wake_up_is_lost)
{
	start();
	for (int i = 0; i < 2 * SUBJECTS; i++)
		stress(i / 2, i % 2);
	OK(wharf_set_close(set));
}

static void *
wait_until_interrupted(void *argument)
{
	struct waiter *waiter = argument;

	waiter->id = gettid();
	REFUSED(take(waiter, WHARF_FOREVER), EINTR, "interrupted");
	return NULL;
}

/* How often the threads have left a CPU, or 0 unless all are asleep. */
static uint64_t
switches_of_sleepers(const struct waiter *waiters, size_t count)
{
	uint64_t switches = 0;

	for (size_t i = 0; i < count; i++) {
		uint64_t own = switches_of_sleeper(waiters[i].id);

		if (own == 0)
			return 0;
		switches += own;
	}
	return switches;
}

/* Their loop serves writes meanwhile, which are nothing to them. */
static bool
sleep_through_traffic(const struct waiter *waiters, size_t count, struct wharf_remote remote)
{
	uint64_t before = switches_of_sleepers(waiters, count);

	for (int i = 0; i < 5; i++) {
		SUCCEEDS(post_write(client, NULL, 0, remote));
		usleep(A_WHILE_US);
	}
	return before != 0 && switches_of_sleepers(waiters, count) == before;
}

static void
interrupt_all(void)
{
	OK(wharf_cq_interrupt(server->cq));
	OK(wharf_counter_interrupt(counter));
	OK(wharf_set_interrupt(set));
	OK(wharf_event_interrupt(server->loop));
}

Test(waking, blocked_waiters_never_run_until_they_are_interrupted)
{
	struct waiter waiters[2 * SUBJECTS];
	struct wharf_remote remote;

	start();
	remote = side_share(server, blank(8), 8, READ_WRITE);
	for (size_t i = 0; i < RTE_DIM(waiters); i++) {
		waiters[i] = (struct waiter){.subject = i % SUBJECTS, .threshold = 1};
		cr_assert_eq(pthread_create(&waiters[i].thread, NULL, wait_until_interrupted,
					    &waiters[i]),
			     0);
		EVENTUALLY(waiters[i].id != 0);
	}
	/* They take a moment to settle. */
	EVENTUALLY(sleep_through_traffic(waiters, RTE_DIM(waiters), remote));
	cr_assert(sleep_through_traffic(waiters, RTE_DIM(waiters), remote));
	interrupt_all();
	for (size_t i = 0; i < RTE_DIM(waiters); i++)
		EVENTUALLY(pthread_tryjoin_np(waiters[i].thread, NULL) == 0);

	/* An interrupt that finds nobody is kept for one wait. */
	for (size_t i = 0; i < SUBJECTS; i++)
		cr_assert_eq(take(&waiters[i], 0), -ETIMEDOUT);
	interrupt_all();
	for (size_t i = 0; i < RTE_DIM(waiters); i++)
		cr_assert_eq(take(&waiters[i], 0), i < SUBJECTS ? -EINTR : -ETIMEDOUT);
	OK(wharf_set_close(set));
}

static void *
add_and_close_counters(void *stop)
{
	while (!*(atomic_bool *)stop) {
		struct wharf_member member = {.kind = WHARF_MEMBER_COUNTER};

		OK(wharf_counter_open(client->loop, NULL, &member.counter));
		OK(wharf_set_add(set, &member));
		OK(wharf_counter_add(member.counter, (struct wharf_count){.successes = 1}));
		usleep(100);
		OK(wharf_counter_close(member.counter));
	}
	return NULL;
}

Test(waking, members_come_and_go_under_a_waiter)
{
	struct wharf_member ready;
	atomic_bool stop = false;
	pthread_t thread;

	start();
	cr_assert_eq(pthread_create(&thread, NULL, add_and_close_counters, &stop), 0);
	for (int round = 0; round < ROUNDS; round++) {
		cr_assert_eq(wharf_set_wait(set, &ready, 1, PATIENCE_US), 1);
		cr_assert_eq(ready.kind, WHARF_MEMBER_COUNTER);
	}
	stop = true;
	pthread_join(thread, NULL);
	OK(wharf_set_close(set));
}
