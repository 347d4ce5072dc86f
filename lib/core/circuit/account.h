/*
 * What peers make a loop keep, by host. A host may have half of what the others leave, so one
 * that takes all it can still leaves as much again. Each channel may have a little whatever is
 * left, so that many such hosts cannot stop a peer that needs no more than that.
 */
#ifndef WHARF_CORE_CIRCUIT_ACCOUNT_H
#define WHARF_CORE_CIRCUIT_ACCOUNT_H

#include <stdbool.h>

#include <rte_branch_prediction.h>
#include <rte_common.h>

#include <wharf/loop.h>

#include "base/table.h"

enum resource {
	RESOURCE_CHANNELS, /* That peers have opened. */
	RESOURCE_FLOWS,
	RESOURCE_STATE,	 /* Bytes, for requests that are not over. */
	RESOURCE_PARKED, /* Bytes. */
	RESOURCE_SPANS,	 /* Room for frames that wait to be sent or acknowledged. */
	RESOURCES,
};

struct ledger {
	uint64_t size[RESOURCES];
	uint64_t used[RESOURCES];
	uint32_t host_channels;
	struct table accounts;
};

/* It outlives its host's circuits for as long as anything that came on them is kept. */
struct account {
	struct table_link link;
	struct ledger *ledger;
	uint64_t used[RESOURCES];
	/* These two are of all the loop's endpoints, each of which has its own size. */
	uint64_t held_bytes;
	uint32_t calls;
	uint32_t circuits;
};

void wf_ledger_init(struct ledger *ledger, const struct wharf_loop_options *settings,
		    uint64_t seed);

/* For a new circuit. NULL if there is no memory. */
struct account *wf_account_open(struct ledger *ledger, const struct wharf_address *address);
void wf_account_close(struct account *account);
void wf_account_review(struct account *account);

/* Whether a host may open another channel. */
bool wf_ledger_admits(const struct ledger *ledger, const struct wharf_address *address, bool spare);

/* Whether one that has `own`, of the `used` that all have, may have `more`. */
static inline bool
wf_is_within_share(uint64_t size, uint64_t used, uint64_t own, uint64_t more)
{
	uint64_t others;
	uint64_t left;

	if (likely(used + more <= size / 2))
		return true;
	others = used - RTE_MIN(own, used);
	left = size - RTE_MIN(others, size);
	return used - others + more <= left - left / 2;
}

/* `account` is NULL for a host that has none. With `spare`, half of the whole is kept for others.
 */
static inline bool
wf_ledger_affords(const struct ledger *ledger, const struct account *account,
		  enum resource resource, uint64_t more, bool spare)
{
	uint64_t size = ledger->size[resource];

	return wf_is_within_share(spare ? size - size / 2 : size, ledger->used[resource],
				  account == NULL ? 0 : account->used[resource], more);
}

static inline void
wf_account_charge(struct account *account, enum resource resource, uint64_t amount)
{
	account->used[resource] += amount;
	account->ledger->used[resource] += amount;
}

/* It may free the account, if that has no circuit. */
static inline void
wf_account_refund(struct account *account, enum resource resource, uint64_t amount)
{
	account->used[resource] -= amount;
	account->ledger->used[resource] -= amount;
	if (unlikely(account->circuits == 0))
		wf_account_review(account);
}

#endif
