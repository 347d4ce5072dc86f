/* Regions. Each loop has its own copy of each, a grant, so that checking one shares nothing. */
#ifndef WHARF_CORE_REGION_H
#define WHARF_CORE_REGION_H

#include <wharf/region.h>

#include "base/list.h"
#include "base/table.h"

struct grant {
	struct table_link link; /* Keyed by the region's key. */
	uint64_t token;
	char *base;
	uint64_t length;
	uint32_t rights;
};

struct wharf_region {
	struct wharf_device *device;
	struct list link;
	struct grant grant;
	void *context;
};

/* Gives a new loop its device's regions. The caller holds the device's mutex. */
int wf_grants_copy(struct wharf_loop *loop);
void wf_grants_free(struct wharf_loop *loop);

#endif
