/* Regions. Each loop has its own copy of each, a grant, so that checking one shares nothing. */
#ifndef WHARF_CORE_REGION_H
#define WHARF_CORE_REGION_H

#include <wharf/cq.h>
#include <wharf/region.h>

#include "base/table.h"
#include "base/thread.h"
#include "core/policy.h"

#define REGION_RIGHTS                                                                              \
	(WHARF_ACCESS_READ | WHARF_ACCESS_WRITE | WHARF_ACCESS_ATOMIC | WHARF_ACCESS_INVALIDATE)

/* Beside those, in a grant: what an atomic may do. They follow from the rights and the flags. */
#define RIGHT_ATOMIC_FETCH  (1u << 30)
#define RIGHT_ATOMIC_CHANGE (1u << 31)

struct grant {
	struct table_link link; /* Keyed by the region's key. */
	struct demand demand;
	char *base;
	uint64_t first; /* The offset by which peers name `base`. */
	uint64_t length;
	/* Set if the region is checked or can be invalidated, so that this copy is not enough. */
	struct wharf_region *rare;
	struct wharf_counter *counter; /* Only ever in a loop's copy. */
	uint32_t rights;
	bool direct; /* Peers are given leases on it. */
};

struct wharf_region {
	struct wharf_device *device;
	struct grant grant; /* What the loops copy. Only its token ever changes. */
	void *context;
	uint32_t flags;
	uint32_t policy;
	struct pin *pin; /* NULL unless the device can reach it. */
	int pin_error;

	/* With WHARF_ACCESS_INVALIDATE, a loop holds it to touch the memory, and to revoke. */
	struct lock lock;
	atomic_bool revoked;
};

/* `offset` is from `base`. One that was before it has wrapped, and is past the end. */
static inline bool
wf_grant_covers(const struct grant *grant, uint64_t offset, uint64_t length)
{
	return offset <= grant->length && length <= grant->length - offset;
}

/* Through an integer, since a region that is the whole address space has a NULL base. */
static inline char *
wf_grant_at(const struct grant *grant, uint64_t offset)
{
	return (char *)((uintptr_t)grant->base + offset); /* NOLINT(performance-no-int-to-ptr) */
}

/* Gives a new loop its device's regions. The caller holds the device's mutex. */
int wf_grants_copy(struct wharf_loop *loop);
/* So that its counters can be closed. */
void wf_grants_stop_counting(struct wharf_loop *loop);
void wf_grants_free(struct wharf_loop *loop);

/* Whether the region is checked, and the kernel says that these bytes cannot be touched. */
bool wf_region_faults(const struct wharf_region *region, const void *base, uint64_t length,
		      bool write);

/* For a request's local memory, on any thread: OK, LOCAL_ACCESS or LOCAL_FAULT. */
enum wharf_status wf_region_admits(const struct wharf_region *region, const void *base,
				   uint64_t length, bool write);

#endif
