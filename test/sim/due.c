/* Apart from the rest, since the core's types have the same names as the model's. */
#include "due.h"

#include "core/loop.h"
#include "sim/sim.h"

uint64_t
loop_due_ns(const struct wharf_loop *loop)
{
	return RTE_MIN(wf_loop_deadline(loop), wf_sim_next_in_queue_ns(loop->queue));
}
