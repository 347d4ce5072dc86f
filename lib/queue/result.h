/* From an owner's results to errors and sentences. */
#ifndef WHARF_QUEUE_RESULT_H
#define WHARF_QUEUE_RESULT_H

#include <wharf/queue.h>

/* 0, or -errno. One that this release does not know is -EPROTO. */
int wf_queue_error_of(unsigned int result);

/* Returns the completion's error, and if it has one, records its sentence for wharf_error(). */
int wf_queue_fail(const struct wharf_queue_completion *completion);

#endif
