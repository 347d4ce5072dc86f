#include "transport/intake.h"

#include <math.h>

#include "base/clock.h"
#include "transport/wire.h"

/* More than this is a thread that was preempted. */
#define LAG_MAX (100 * MICROSECOND)

static uint8_t
write_crowd(uint32_t senders)
{
	return senders == 0 ? 0 :
			      (uint8_t)RTE_MIN(lroundf(ACK_CROWD_STEPS * log2f((float)senders)),
					       (long)ACK_CROWD);
}

/* A crowd is reported as it gathers, and its going at the end of the epoch. */
void
wf_intake_meet(struct intake *intake)
{
	uint8_t crowd;

	if (++intake->senders == 1)
		return;
	crowd = write_crowd(intake->senders);
	if (crowd > (intake->code & ACK_CROWD))
		intake->code = (intake->code & ACK_PRESSED) | crowd;
}

void
wf_intake_count(struct intake *intake, uint32_t packets, bool emptied, uint32_t window)
{
	intake->behind = emptied ? 0 : RTE_MIN(intake->behind + packets, window);
	if (intake->behind > window / 2) {
		intake->pressed = true;
		intake->code |= ACK_PRESSED;
	}
	intake->packets += packets;
	if (intake->packets < RTE_MAX(window, 3 * intake->senders))
		return;
	intake->code = (intake->pressed ? ACK_PRESSED : 0) | write_crowd(intake->senders);
	intake->epoch++;
	intake->senders = 0;
	intake->packets = 0;
	intake->pressed = false;
}

/* Twice the mean, which covers most turns. */
void
wf_intake_lagged(struct intake *intake, uint64_t lag_ns)
{
	intake->lag_ns += RTE_MIN(lag_ns, LAG_MAX) / 4 - intake->lag_ns / 8;
}
