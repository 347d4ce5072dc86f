/* Control calls: getting a loop's runner to do something, whoever that is. */
#include <rte_ring.h>
#include <rte_string_fns.h>

#include "base/error.h"
#include "core/cq.h"
#include "core/flow/express.h"
#include "core/progress/doze.h"
#include "core/progress/lcore.h"

/* On the caller's stack. */
struct call {
	struct wharf_loop *loop;
	loop_action *action;
	void *argument;
	int result;
	char error[256]; /* The sentence is the lcore's, and must become the caller's. */
	atomic_bool done;
};

static int
act(struct wharf_loop *loop, loop_action *action, void *argument)
{
	int result;

	wf_express_catch_up(loop);
	result = action(loop, argument);

	wf_cqs_publish(loop);
	return result;
}

bool
wf_lcore_answer(struct wharf_lcore *lcore)
{
	struct call *call;

	if (rte_ring_sc_dequeue(lcore->control, (void **)&call) < 0)
		return false;
	/* The caller holds the loop's lock, so nobody is adding to these. */
	while (wf_loop_take_submissions(call->loop))
		;
	call->result = act(call->loop, call->action, call->argument);
	if (call->result < 0)
		rte_strscpy(call->error, wharf_error(), sizeof(call->error));
	/* Pairs with the load in wf_lcore_call(). */
	atomic_store_explicit(&call->done, true, memory_order_release);
	return true;
}

int
wf_lcore_call(struct wharf_lcore *lcore, struct wharf_loop *loop, loop_action *action,
	      void *argument)
{
	struct call call = {.loop = loop, .action = action, .argument = argument};
	unsigned int round = 0;

	wf_lock(&lcore->control_lock);
	while (rte_ring_sp_enqueue(lcore->control, &call) < 0)
		wf_thread_wait(round++);
	wf_unlock(&lcore->control_lock);
	wf_lcore_wake(lcore);
	while (!atomic_load_explicit(&call.done, memory_order_acquire))
		wf_thread_wait(round++);
	if (call.result < 0)
		wf_error_format("%s", call.error);
	return call.result;
}

int
wf_loop_call_locked(struct wharf_loop *loop, loop_action *action, void *argument)
{
	struct wharf_lcore *lcore = wf_loop_lcore(loop);

	return lcore == NULL ? act(loop, action, argument) :
			       wf_lcore_call(lcore, loop, action, argument);
}

int
wf_loop_call(struct wharf_loop *loop, loop_action *action, void *argument)
{
	int result;

	wf_lock(&loop->lock);
	result = wf_loop_call_locked(loop, action, argument);
	wf_loop_unlock(loop);
	return result;
}
