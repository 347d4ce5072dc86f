/* Memory that the device can reach: a region's for as long as that lasts, or one transfer's. */
#ifndef WHARF_CORE_OFFLOAD_PIN_H
#define WHARF_CORE_OFFLOAD_PIN_H

#include "core/loop.h"
#include "mover.h"

/* The most that is pinned at a time for one transfer: it holds the loop up, and has a limit. */
#define PIN_BYTES_MAX (UINT64_C(2) << 20)

struct wharf_region;

/* Pins a new region, if that would help. It fails only for a direct one. */
int wf_region_pin(struct wharf_region *region);

/* A loop finds pins by their addresses, for as long as their regions are registered. */
void wf_pins_add(struct wharf_loop *loop, const struct wharf_region *region);
void wf_pins_remove(struct wharf_loop *loop, const struct wharf_region *region);

/* A region's pin that has these bytes, or NULL. The caller releases it. */
struct pin *wf_pin_find(const struct wharf_loop *loop, const char *base, size_t length,
			bool writable);
/* A pin of their own, or NULL. It is never used again, since the pages may change afterwards. */
struct pin *wf_pin_make(struct wharf_loop *loop, void *base, size_t length, bool writable);
/* NULL is allowed. */
void wf_pin_release(struct link *link, struct pin *pin);

/* Tells the program, if the limit on locked memory is why pinning gave that error. */
void wf_pin_failed(struct wharf_loop *loop, int error);

#endif
