/*
 * Polling, blocking and the descriptor. Letters must be read in order, so of the threads that are
 * blocked, one leads: it waits on the completion queue, and reads for all. The rest follow.
 */
#include "queue/client/client.h"

#include <rte_common.h>

#include "base/error.h"
#include "base/thread.h"
#include "queue/result.h"

#define BURST	   64
#define AWAY_AFTER MILLISECOND

static void
take_all(struct wharf_queue_client *client, const struct wharf_completion *completions, int count)
{
	client->read_at = wharf_loop_now(client->loop);
	for (int i = 0; i < count; i++)
		wf_line_take(client, &completions[i]);
}

/* Takes what has come, without waiting. Returns whether there may be more. */
static bool
pump(struct wharf_queue_client *client)
{
	struct wharf_completion completions[BURST];
	int count;

	if (client->has_leader)
		return false;
	count = wharf_cq_poll(client->cq, completions, BURST);
	take_all(client, completions, count);
	return count == BURST;
}

/* A request must not be written to a line that was lost while the program was away. */
void
wf_client_lock(struct wharf_queue_client *client)
{
	pthread_mutex_lock(&client->lock);
	if (client->line != NULL && wharf_loop_now(client->loop) > client->read_at + AWAY_AFTER) {
		while (pump(client))
			continue;
	}
}

static void
ring(const struct wharf_queue_client *client)
{
	wharf_counter_add(client->bell, (struct wharf_count){.successes = 1});
}

static void
publish(struct wharf_queue_client *client)
{
	wf_line_send(client);
	if (!client->changed)
		return;
	client->changed = false;
	if (client->has_leader)
		wharf_cq_interrupt(client->cq);
	if (client->followers > 0)
		pthread_cond_broadcast(&client->stirred);
	if (client->armed && !wf_list_empty(&client->ready)) {
		client->armed = false;
		ring(client);
	}
}

void
wf_client_unlock(struct wharf_queue_client *client)
{
	publish(client);
	pthread_mutex_unlock(&client->lock);
}

static void
lead(struct wharf_queue_client *client, uint64_t timeout_ns)
{
	struct wharf_completion completions[BURST];
	int count;

	client->has_leader = true;
	pthread_mutex_unlock(&client->lock);
	count = wharf_cq_wait(client->cq, completions, BURST,
			      timeout_ns == NEVER ? WHARF_FOREVER : timeout_ns / MICROSECOND + 1);
	pthread_mutex_lock(&client->lock);
	client->has_leader = false;
	/* If nothing else, a follower may have to lead now. */
	client->changed = true;
	take_all(client, completions, count);
}

static void
follow(struct wharf_queue_client *client, uint64_t timeout_ns)
{
	struct timespec at;

	clock_gettime(CLOCK_MONOTONIC, &at);
	at = wf_timespec(at.tv_sec * SECOND + at.tv_nsec + RTE_MIN(timeout_ns, NEVER / 4));
	client->followers++;
	pthread_cond_timedwait(&client->stirred, &client->lock, &at);
	client->followers--;
}

void
wf_client_doze(struct wharf_queue_client *client, uint64_t deadline)
{
	const struct line *line = client->line;
	uint64_t timeout_ns = NEVER;

	publish(client);
	/* That has ended what the caller is waiting for. */
	if (client->line != line)
		return;
	if (deadline != NEVER)
		timeout_ns = deadline - RTE_MIN(wharf_loop_now(client->loop), deadline);
	if (client->has_leader)
		follow(client, timeout_ns);
	else
		lead(client, timeout_ns);
}

uint64_t
wf_client_deadline(const struct wharf_queue_client *client, uint64_t timeout_us)
{
	return timeout_us == WHARF_FOREVER ?
		       NEVER :
		       wharf_loop_now(client->loop) + wf_microseconds(timeout_us);
}

bool
wf_client_is_past(const struct wharf_queue_client *client, uint64_t deadline)
{
	return deadline != NEVER && wharf_loop_now(client->loop) >= deadline;
}

/* An interrupt is for every wait that began before any of them had answered it. */
int
wf_client_answer_interrupt(struct wharf_queue_client *client)
{
	client->interrupts_answered = client->interrupts;
	return wf_queue_fail(&(struct wharf_queue_completion){.error = -EINTR});
}

int
wharf_queue_client_interrupt(struct wharf_queue_client *client)
{
	WF_REQUIRE(client);
	client->interrupts++;
	return wharf_cq_interrupt(client->cq);
}

int
wf_client_pause(struct wharf_queue_client *client, uint64_t deadline)
{
	unsigned int answered = client->interrupts_answered;

	while (!wf_client_is_past(client, deadline)) {
		if (client->interrupts != answered)
			return wf_client_answer_interrupt(client);
		wf_client_doze(client, deadline);
	}
	return 0;
}

static int
hand_over(struct wharf_queue_client *client, struct wharf_queue_completion *completions,
	  unsigned int count)
{
	unsigned int taken = 0;

	for (; taken < count && !wf_list_empty(&client->ready); taken++) {
		struct notice *notice = LIST_FRONT(&client->ready, struct notice, link);

		wf_list_remove(&notice->link);
		completions[taken] = notice->completion;
		if (notice->completion.op < WHARF_QUEUE_OP_NOT_EMPTY) {
			struct call *call = OWNER(notice, struct call, notice);

			wf_call_deliver(&completions[taken], call->flags);
			wf_call_give_back(client, call);
		}
	}
	return (int)taken;
}

int
wharf_queue_client_poll(struct wharf_queue_client *client,
			struct wharf_queue_completion *completions, unsigned int count)
{
	int taken;

	WF_REQUIRE(client);
	WF_REQUIRE(completions);
	wf_client_lock(client);
	pump(client);
	taken = hand_over(client, completions, count);
	wf_client_unlock(client);
	return taken;
}

static int
await_notice(struct wharf_queue_client *client, uint64_t timeout_us)
{
	uint64_t deadline = wf_client_deadline(client, timeout_us);
	unsigned int answered = client->interrupts_answered;

	pump(client);
	while (wf_list_empty(&client->ready)) {
		if (client->interrupts != answered)
			return wf_client_answer_interrupt(client);
		if (wf_client_is_past(client, deadline)) {
			wf_error_point(
				"nothing completed before the timeout: wait again, or for longer");
			return -ETIMEDOUT;
		}
		wf_client_doze(client, deadline);
	}
	return 0;
}

int
wharf_queue_client_wait(struct wharf_queue_client *client,
			struct wharf_queue_completion *completions, unsigned int count,
			uint64_t timeout_us)
{
	int result;

	WF_REQUIRE(client);
	WF_REQUIRE(completions);
	if (count == 0)
		return wf_fail(EINVAL, "`count` is 0: give room for a completion");
	wf_client_lock(client);
	result = await_notice(client, timeout_us);
	if (result == 0)
		result = hand_over(client, completions, count);
	wf_client_unlock(client);
	return result;
}

/* Another thread may read the letter that a sleeper is waiting for, hence the bell. */
static int
open_set(struct wharf_queue_client *client)
{
	struct wharf_set *set = NULL;
	int error;

	if (client->set != NULL)
		return 0;
	error = client->bell != NULL ? 0 : wharf_counter_open(client->loop, NULL, &client->bell);
	if (error == 0)
		error = wharf_set_open(NULL, &set);
	if (error == 0)
		error = wharf_set_add(
			set, &(struct wharf_member){.kind = WHARF_MEMBER_CQ, .cq = client->cq});
	if (error == 0)
		error = wharf_set_add(set, &(struct wharf_member){.kind = WHARF_MEMBER_COUNTER,
								  .counter = client->bell});
	if (error == 0)
		client->set = set;
	else
		wharf_set_close(set);
	return error;
}

int
wharf_queue_client_arm(struct wharf_queue_client *client)
{
	struct wharf_member members[2];
	int result;

	WF_REQUIRE(client);
	wf_client_lock(client);
	result = open_set(client);
	if (result == 0) {
		/* A counter stays ready until it has been reported. */
		wharf_set_poll(client->set, members, RTE_DIM(members));
		client->armed = wf_list_empty(&client->ready);
		if (!client->armed)
			ring(client);
		result = wharf_set_arm(client->set);
	}
	wf_client_unlock(client);
	return result;
}

int
wharf_queue_client_fd(struct wharf_queue_client *client)
{
	int result;

	WF_REQUIRE(client);
	wf_client_lock(client);
	result = open_set(client);
	if (result == 0)
		result = wharf_set_fd(client->set);
	wf_client_unlock(client);
	return result;
}
