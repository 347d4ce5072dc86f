/* One turn of a loop. */
#include <rte_ring.h>

#include "base/error.h"
#include "core/circuit/circuit.h"
#include "core/endpoint.h"
#include "core/flow/express.h"
#include "core/offload/offload.h"
#include "core/progress/doze.h"
#include "core/progress/fanout.h"
#include "core/progress/input.h"
#include "core/progress/output.h"

/* As many as a burst of packets can carry, or a stream's receives would fall behind it. */
#define SUBMISSION_BURST 1024
/* How soon, in virtual time, to try again a driver that is pushing back. */
#define RETRY_AFTER MICROSECOND

bool
wf_loop_work(struct wharf_loop *loop)
{
	bool worked;

	wf_express_catch_up(loop);
	wf_loop_read_clock(loop);
	worked = unlikely(!wf_list_empty(&loop->offload.busy)) && wf_offload_poll(loop);
	worked |= loop->pipes.hub != NULL ? wf_pipes_input(loop) : wf_input_network(loop);
	if (loop->pipes.holds_back) {
		loop->pipes.holds_back = false;
		if (wf_timers_earliest(&loop->timers) > loop->now &&
		    loop->pipes.hub->written == NULL)
			return true;
	}
	if (loop->express.half_read) {
		if (!wf_channel_must_send(&loop->express.flow->circuit->channel))
			return true;
		wf_express_read_rest(loop);
	}
	while (unlikely(wf_timers_earliest(&loop->timers) <= loop->now))
		loop->timers.heap[0]->expire(loop->timers.heap[0]);
	if (wf_output_pending(loop))
		worked |= wf_output(loop);
	if (wf_fanout_turn(loop))
		worked |= wf_output(loop);
	if (worked)
		loop->report.stale = true;
	if (unlikely(loop->now >= loop->report.due_at))
		wf_report_write(loop, worked);
	return worked;
}

bool
wf_loop_turn(struct wharf_loop *loop)
{
	bool worked = wf_loop_work(loop);

	wf_cqs_publish(loop);
	return worked;
}

/* Starts the first of them, and those after it that are like it. Returns how many. */
static unsigned int
start_run(const struct work *works, unsigned int most)
{
	struct run run;

	if (wf_work_is_special(works)) {
		wf_work_start(works);
		return 1;
	}
	run = wf_run_begin(works->endpoint);
	for (const struct work *work = works;
	     run.count < most && work->endpoint == works->endpoint && work->op == works->op &&
	     work->peer == works->peer && work->sort == works->sort;
	     work++)
		wf_work_copy(wf_run_add(&run), work);
	wf_run_start(&run);
	return run.count;
}

bool
wf_loop_take_submissions(struct wharf_loop *loop)
{
	struct rte_ring_zc_data filled;

	if (rte_ring_dequeue_zc_burst_elem_start(loop->submissions, sizeof(struct work),
						 SUBMISSION_BURST, &filled, NULL) == 0)
		return false;
	for (unsigned int done = 0; done < filled.n1;)
		done += start_run((const struct work *)filled.ptr1 + done, filled.n1 - done);
	rte_ring_dequeue_zc_elem_finish(loop->submissions, filled.n1);
	loop->report.stale = true;
	return true;
}

uint64_t
wf_loop_deadline(const struct wharf_loop *loop)
{
	uint64_t deadline = wf_timers_earliest(&loop->timers);

	return wf_output_pending(loop) ? RTE_MIN(deadline, loop->now + RETRY_AFTER) : deadline;
}

int
wharf_loop_poll(struct wharf_loop *loop)
{
	bool worked = false;

	WF_REQUIRE(loop);
	wf_lock(&loop->lock);
	if (wf_loop_lcore(loop) == NULL) {
		wf_loop_note_poll(loop);
		worked = wf_loop_turn(loop);
	}
	wf_loop_unlock(loop);
	return worked;
}

int
wharf_loop_flush(struct wharf_loop *loop)
{
	WF_REQUIRE(loop);
	wf_lock(&loop->lock);
	if (wf_loop_lcore(loop) == NULL) {
		wf_express_catch_up(loop);
		do
			wf_fanout_turn(loop);
		while (wf_output_flush(loop));
		wf_cqs_publish(loop);
	}
	wf_loop_unlock(loop);
	return 0;
}
