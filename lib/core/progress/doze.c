#include "core/progress/doze.h"

#include "core/progress/output.h"

void
wf_doze_begin(struct wharf_loop *loop, struct sleeper *sleeper, struct rest *rest)
{
	if (loop->dozer != sleeper)
		wf_doze_end(loop);
	loop->dozer = NULL;
	loop->polled = true;
	if (wf_loop_turn(loop)) {
		rest->worked = true;
		return;
	}
	wf_idle_watch(loop, sleeper, rest);
	loop->dozer = sleeper;
	loop->dozes_until = wf_loop_wake_at(loop);
	loop->received_at_dozing = loop->stats.packets_received;
}

void
wf_doze_end(struct wharf_loop *loop)
{
	if (loop->dozer != NULL)
		wf_sleeper_wake(loop->dozer);
	loop->dozer = NULL;
}

void
wf_doze_review(struct wharf_loop *loop)
{
	/* A driver that has given out packets may hold more, which its descriptor does not show. */
	if (wf_loop_wake_at(loop) < loop->dozes_until || wf_output_pending(loop) ||
	    loop->stats.packets_received != loop->received_at_dozing || loop->express.half_read ||
	    !wf_list_empty(&loop->offload.busy) ||
	    (loop->pipes.hub != NULL && !loop->pipes.hub->armed))
		wf_doze_end(loop);
}
