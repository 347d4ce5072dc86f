/*
 * A client's call blocks only in wharf_cq_wait(), so the stand-in for that runs the rest of the
 * world. Other clients go on acting meanwhile, and may block in their turn: the outer call then
 * returns late, as if its thread had been preempted.
 */
#include "../../common/wrap.h"
#include "due.h"
#include "world.h"

#define MAX_CALL_DEPTH 3

/* An interrupted call that waits this long for the owner gives its connection up. */
#define INTERRUPT_PATIENCE_NS (2 * SECOND)

/* The completion queues that have been interrupted, and not waited on since. */
static struct wharf_cq *interrupted[4 * MAX_CLIENTS];
static uint32_t interrupted_count;

static struct client *callers[MAX_CALL_DEPTH + 1];

static bool
take_interrupt(const struct wharf_cq *cq)
{
	ARRAY_EACH(each, interrupted, interrupted_count) {
		if (*each == cq) {
			*each = interrupted[--interrupted_count];
			return true;
		}
	}
	return false;
}

WRAP(int, wharf_cq_interrupt, struct wharf_cq *cq)
{
	take_interrupt(cq);
	CHECK(interrupted_count < RTE_DIM(interrupted), "set-up", "too many interrupts");
	interrupted[interrupted_count++] = cq;
	return 0;
}

WRAP(int, wharf_cq_close, struct wharf_cq *cq)
{
	take_interrupt(cq);
	return real_wharf_cq_close(cq);
}

static void
run_meanwhile(struct client *client, uint64_t until_ns)
{
	bool may_act = world.call_depth < MAX_CALL_DEPTH && world.nested_actions_left > 0 &&
		       world.actions_left > 0;

	CHECK(now_ns() - client->called_ns < PATIENCE_NS, "progress",
	      "a call of client %td never returned", client - world.clients);
	if (now_ns() >= client->interrupt_ns) {
		call_interrupt(client);
	} else if (may_act && now_ns() >= world.action_ns) {
		world.nested_actions_left--;
		act();
	} else {
		until_ns = RTE_MIN(until_ns, client->interrupt_ns);
		until_ns = RTE_MIN(until_ns, may_act ? world.action_ns : now_ns() + SECOND);
		step(until_ns);
	}
}

WRAP(int, wharf_cq_wait, struct wharf_cq *cq, struct wharf_completion *completions,
     unsigned int count, uint64_t timeout_us)
{
	uint64_t until_ns =
		timeout_us == WHARF_FOREVER ? NEVER : now_ns() + timeout_us * MICROSECOND;
	struct client *client;

	if (timeout_us == 0)
		return real_wharf_cq_wait(cq, completions, count, 0);
	CHECK(world.call_depth > 0, "call", "a call that should not wait did");
	client = callers[world.call_depth];
	/* It may have posted, and polling may run the loop for others too. */
	client->node->is_asleep = false;
	for (;;) {
		int taken;

		if (loop_due_ns(client->node->loop) <= now_ns())
			client->node->is_asleep = false;
		taken = wharf_cq_poll(cq, completions, count);
		if (taken != 0)
			return taken;
		if (take_interrupt(cq))
			return -EINTR;
		if (now_ns() >= until_ns)
			return -ETIMEDOUT;
		run_meanwhile(client, until_ns);
	}
}

void
call_begin(struct client *client)
{
	if (world.call_depth == 0)
		world.nested_actions_left = chance(0.3) ? 0 : scaled(1, 24);
	else
		world.coverage->nested_calls++;
	callers[++world.call_depth] = client;
	client->is_blocked = true;
	client->called_ns = now_ns();
}

int
call_end(struct client *client, int result)
{
	if (client->interrupts > 0 && now_ns() - client->called_ns >= INTERRUPT_PATIENCE_NS) {
		client->troubled_at = next_moment();
		world.coverage->given_up += result == -ECONNRESET &&
					    now_ns() - client->called_ns < world.plan.timeout_ns;
	}
	world.call_depth--;
	world.stirred_ns = now_ns();
	client->is_blocked = false;
	client->interrupt_ns = NEVER;
	client->node->is_asleep = false;
	digest(result);
	return result;
}

void
call_interrupt(struct client *client)
{
	client->interrupt_ns = NEVER;
	/* It has none while it closes, which cannot be interrupted. */
	if (client->api == NULL)
		return;
	trace("client %td is interrupted", client - world.clients);
	client->interrupts++;
	MUST(wharf_queue_client_interrupt(client->api));
}
