/* A track's leases, which its two ends keep alike. */
#ifndef WHARF_CORE_OFFLOAD_LEASE_H
#define WHARF_CORE_OFFLOAD_LEASE_H

#include "core/offload/track.h"

/* It is one flow's, since the endpoint's token and state were checked for that flow alone. */
struct lease {
	struct table_link link;
	struct flow *flow;	    /* NULL while the slot is free. */
	struct wharf_remote remote; /* Of its first byte. */
	uint64_t length;
	uint32_t rights;
	uint32_t version; /* Of the slot. */
	struct window window;
	/* The lender's. */
	char *base;
	struct exposure exposure;
};

struct leases {
	struct table table;
	uint64_t gives_at; /* No sooner. */
	struct lease slots[WIRE_LEASES_MAX];
};

/* False if there is no memory. */
bool wf_leases_create(struct track *track);
/* For the borrower, whose leases have no windows to close. */
void wf_leases_free(struct track *track);
void wf_leases_forget(struct leases *leases, const struct flow *flow);

/* The flow's lease on that byte of a region. */
struct lease *wf_lease_find(const struct leases *leases, const struct flow *flow, uint64_t key,
			    uint64_t offset);

#endif
