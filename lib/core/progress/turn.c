/* One turn of a loop. */
#include <rte_ring.h>

#include "base/error.h"
#include "core/circuit.h"
#include "core/endpoint.h"
#include "core/progress/input.h"
#include "core/progress/output.h"

#define SUBMISSION_BURST 64
/* How soon, in virtual time, to try again a driver that is pushing back. */
#define RETRY_AFTER MICROSECOND

bool
wf_loop_work(struct wharf_loop *loop)
{
	bool worked;

	wf_loop_read_clock(loop);
	worked = wf_input(loop);
	if (unlikely(wf_timers_earliest(&loop->timers) <= loop->now))
		wf_circuits_expire(loop);
	if (wf_output_pending(loop))
		worked |= wf_output(loop);
	return worked;
}

bool
wf_loop_turn(struct wharf_loop *loop)
{
	bool worked = wf_loop_work(loop);

	wf_cqs_publish(loop);
	return worked;
}

bool
wf_loop_take_submissions(struct wharf_loop *loop)
{
	struct work burst[SUBMISSION_BURST];
	unsigned int count = rte_ring_sc_dequeue_burst_elem(loop->submissions, burst,
							    sizeof(burst[0]), RTE_DIM(burst), NULL);

	for (unsigned int i = 0; i < count; i++) {
		struct request *request = wf_request_take(burst[i].endpoint);

		request->work = burst[i];
		wf_request_start(request);
	}
	return count > 0;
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
	wf_unlock(&loop->lock);
	return worked;
}

int
wharf_loop_flush(struct wharf_loop *loop)
{
	WF_REQUIRE(loop);
	wf_lock(&loop->lock);
	if (wf_loop_lcore(loop) == NULL) {
		while (wf_output_flush(loop))
			;
	}
	wf_unlock(&loop->lock);
	return 0;
}
