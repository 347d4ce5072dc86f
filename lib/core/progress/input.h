/* From the driver to the flows. */
#ifndef WHARF_CORE_PROGRESS_INPUT_H
#define WHARF_CORE_PROGRESS_INPUT_H

#include "core/loop.h"

/* Takes a burst of packets. Returns whether there were any. */
bool wf_input(struct wharf_loop *loop);

#endif
