/* Counters, as the runner sees them. */
#ifndef WHARF_CORE_NOTIFY_COUNTER_H
#define WHARF_CORE_NOTIFY_COUNTER_H

#include <stdbool.h>

#include <wharf/counter.h>

struct wharf_loop *wf_counter_loop(const struct wharf_counter *counter);

/* An endpoint or a grant begins to use it (1), or ceases to (-1). */
void wf_counter_use(struct wharf_counter *counter, int change);

/* One request has ended. It shows when the loop's completions are next published. */
void wf_counter_count(struct wharf_counter *counter, bool success);

void wf_counters_publish(struct wharf_loop *loop);

struct waitable *wf_counter_waitable(struct wharf_counter *counter);

#endif
