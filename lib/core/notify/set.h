/* Sets of waitables. */
#ifndef WHARF_CORE_NOTIFY_SET_H
#define WHARF_CORE_NOTIFY_SET_H

#include "core/notify/waitable.h"

/* Takes a waitable that is closing out of its sets. The caller holds no lock. */
void wf_sets_forget(struct waitable *waitable);

#endif
