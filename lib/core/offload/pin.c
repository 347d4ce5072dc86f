#include "core/offload/pin.h"

#include <stdlib.h>

#include "core/region.h"

/* Regions may overlap, so the nearest below an address need not be the one that has it. */
#define SEARCH_BACK 8

static int
make(struct link *link, void *base, size_t length, bool writable, struct pin **pin)
{
	int error = link->mover->ops->pin(link, base, length, writable, pin);

	if (error == 0)
		atomic_init(&(*pin)->users, 1);
	return error;
}

int
wf_region_pin(struct wharf_region *region)
{
	const struct mover *mover = region->device->mover;
	struct link *link = region->device->link;
	struct grant *grant = &region->grant;
	bool direct = region->flags & WHARF_REGION_DIRECT;
	int error;

	if (mover == NULL || grant->rare != NULL || (region->flags & WHARF_REGION_PAGEABLE) ||
	    grant->demand.protection != PROTECTION_NONE ||
	    grant->length < (direct ? 1 : mover->least_bytes))
		return 0;
	/* Whatever peers may do with it, it may be where a read or a receive here goes. */
	error = make(link, grant->base, grant->length, true, &region->pin);
	if (error < 0 && !(grant->rights & (WHARF_ACCESS_WRITE | WHARF_ACCESS_ATOMIC)))
		error = make(link, grant->base, grant->length, false, &region->pin);
	region->pin_error = error;
	grant->direct = direct;
	return direct ? error : 0;
}

/* How many pins begin at `base` or before it. */
static uint32_t
count_up_to(const struct offload *offload, const char *base)
{
	uint32_t low = 0;

	for (uint32_t high = offload->pin_count; low < high;) {
		uint32_t middle = low + (high - low) / 2;

		if (offload->pins[middle]->base <= base)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

void
wf_pins_add(struct wharf_loop *loop, const struct wharf_region *region)
{
	struct offload *offload = &loop->offload;
	struct pin **pins;
	uint32_t index;

	offload->direct_regions += region->grant.direct;
	wf_pin_failed(loop, region->pin_error);
	if (region->pin == NULL)
		return;
	/* One that cannot be found only costs each transfer a pin of its own. */
	pins = reallocarray(offload->pins, offload->pin_count + 1, sizeof(struct pin *));
	if (pins == NULL)
		return;
	offload->pins = pins;
	index = count_up_to(offload, region->pin->base);
	memmove(&pins[index + 1], &pins[index],
		(offload->pin_count++ - index) * sizeof(struct pin *));
	pins[index] = region->pin;
}

void
wf_pins_remove(struct wharf_loop *loop, const struct wharf_region *region)
{
	struct offload *offload = &loop->offload;
	struct pin **pins = offload->pins;

	offload->direct_regions -= region->grant.direct;
	if (region->pin == NULL)
		return;
	for (uint32_t i = count_up_to(offload, region->pin->base); i-- > 0;) {
		if (pins[i] == region->pin) {
			memmove(&pins[i], &pins[i + 1],
				(--offload->pin_count - i) * sizeof(struct pin *));
			return;
		}
	}
}

struct pin *
wf_pin_find(const struct wharf_loop *loop, const char *base, size_t length, bool writable)
{
	uint32_t end = count_up_to(&loop->offload, base);

	for (uint32_t i = end; i > 0 && end - i < SEARCH_BACK; i--) {
		struct pin *pin = loop->offload.pins[i - 1];

		if (base + length <= pin->base + pin->length && (pin->writable || !writable)) {
			atomic_fetch_add_explicit(&pin->users, 1, memory_order_relaxed);
			return pin;
		}
	}
	return NULL;
}

struct pin *
wf_pin_make(struct wharf_loop *loop, void *base, size_t length, bool writable)
{
	struct pin *pin;
	int error = make(loop->device->link, base, length, writable, &pin);

	wf_pin_failed(loop, error);
	return error == 0 ? pin : NULL;
}

/* A request that merely lies in a region goes on when that is deregistered. */
void
wf_pin_release(struct link *link, struct pin *pin)
{
	if (pin != NULL && atomic_fetch_sub(&pin->users, 1) == 1)
		link->mover->ops->unpin(link, pin);
}

void
wf_pin_failed(struct wharf_loop *loop, int error)
{
	if (error == -ENOMEM && loop->stats.pins_refused++ == 0)
		wf_event_raise(loop, &(struct wharf_event){.kind = WHARF_EVENT_PIN_LIMIT,
							   .context = loop->device->context});
}
