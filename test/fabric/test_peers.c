/* Peers that are many, idle, busy with something else, or dead. */
#include <criterion/criterion.h>

#include "core/loop.h"
#include "fabric.h"

#define MINUTE (60 * SECOND)

TestSuite(peers, .fini = fabric_close, .timeout = 120);

Test(peers, ten_thousand_clients_some_killed_leave_the_server_the_same_size)
{
	char waves[][16] = {"waves=200", "waves=80"}, at_once[] = "at_once=50";

	options_take(2, (char *[]){waves[SANITIZED], at_once});
	cr_assert(clients());
}

/* With no rounds, it takes no real time into account. */
Test(peers, idle_one_costs_at_most_2_kib)
{
	char peers[] = "peers=5000", rounds[] = "rounds=0";

	options_take(2, (char *[]){peers, rounds});
	cr_assert(idle());
}

Test(peers, all_to_all_through_stock_sockets_sends_little_again)
{
	char hosts[] = "hosts=16", processes[][16] = {"processes=16", "processes=4"};

	options_take(2, (char *[]){hosts, processes[SANITIZED]});
	cr_assert(all_to_all());
}

/* What the progress thread does for a loop in real time. It takes no completions. */
static void
stand_in(struct timer *timer)
{
	struct wharf_loop *loop = container_of(timer, struct process, timer)->loop;
	uint64_t due_ns;

	OK(wharf_loop_poll(loop));
	due_ns = RTE_MIN(wf_loop_deadline(loop), wf_sim_next_in_queue_ns(loop->queue));
	wf_timers_set(&fabric.timers, timer, RTE_MAX(due_ns, now_ns() + 1));
}

static unsigned int completions;

static void
count(struct handler *handler __rte_unused, const struct wharf_completion *completion __rte_unused)
{
	completions++;
}

static struct handler counted = {.completed = count};
static struct process *waiter, *absent;
static const uint8_t *message;

/* The message is too long to be held, so each side has to know that the other lives. */
static void
leave_a_send_waiting(void)
{
	fabric.wiring = data_centre;
	fabric_open(2);
	waiter = process_open(0, PORT, 4);
	absent = process_open(1, PORT, 4);
	message = noise(MIB);
	OK(wharf_send(waiter->endpoint, process_meet(waiter, absent->endpoint), message, MIB,
		      &counted));
	process_wake(waiter);
	fabric_run_for(MILLISECOND);
}

static void
receive_it_at_last(void)
{
	uint8_t *inbox = blank(MIB);

	cr_assert_eq(completions, 0);
	OK(wharf_receive(absent->endpoint, inbox, MIB, &counted));
	process_wake(absent);
	RUN_UNTIL(completions == 2);
	cr_expect_arr_eq(inbox, message, MIB);
	cr_expect_eq(process_stats(waiter).channels_failed + process_stats(absent).channels_failed,
		     0);
}

Test(peers, one_that_does_not_poll_for_ten_minutes_is_not_declared_dead)
{
	void (*own_turn)(struct timer * timer);

	leave_a_send_waiting();
	own_turn = absent->timer.expire;
	absent->timer.expire = stand_in;
	fabric_run_for(10 * MINUTE);
	absent->timer.expire = own_turn;
	receive_it_at_last();
}

/* As under a debugger. Its own timeout is the usual 5 s, and must not count the stop. */
Test(peers, one_that_is_stopped_for_minutes_outlives_a_longer_timeout)
{
	leave_a_send_waiting();
	waiter->loop->transport.timeout_ns = 5 * MINUTE;
	absent->busy_until_ns = now_ns() + 4 * MINUTE;
	wf_timers_set(&fabric.timers, &absent->timer, absent->busy_until_ns);
	/* Or it would wake to find the probes that were sent meanwhile. */
	OK(wf_sim_cut(fabric.network, &waiter->loop->address, NULL));
	fabric_run_for(4 * MINUTE + SECOND);
	wf_sim_mend(fabric.network, &waiter->loop->address, NULL);
	receive_it_at_last();
}
