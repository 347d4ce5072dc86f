/* What a loop has charged its peers' hosts for, counted again from what it really keeps. */
#include "ledger.h"

#include "core/offload/track.h"

bool
ledger_is_settled(struct wharf_loop *loop)
{
	uint64_t kept[RESOURCES] = {0};
	uint64_t circuits = 0;

	TABLE_EACH(link, &loop->circuits_by_id) {
		struct circuit *circuit = OWNER(link, struct circuit, by_id);

		kept[RESOURCE_CHANNELS] += circuit->called;
		kept[RESOURCE_FLOWS] += circuit->flows.count;
		kept[RESOURCE_SPANS] += circuit->spans_charged;
		if (circuit->railway != NULL)
			kept[RESOURCE_STATE] += wf_store_cost(sizeof(struct railway));
		TABLE_EACH(each, &circuit->flows)
			kept[RESOURCE_STATE] +=
				OWNER(each, struct flow, link)->transfers.mask * sizeof(void *);
	}
	TABLE_EACH(link, &loop->ledger.accounts) {
		const struct account *account = OWNER(link, struct account, link);

		if (account->circuits == 0 || account->held_bytes + account->calls != 0)
			return false;
		circuits += account->circuits;
	}
	return circuits == loop->circuits_by_id.count &&
	       memcmp(kept, loop->ledger.used, sizeof(kept)) == 0;
}

bool
ledger_has_waiting_loan(struct wharf_loop *loop)
{
	LIST_EACH(link, &loop->offload.tracks)
	{
		const struct circuit *circuit = OWNER(link, struct track, link)->flow->circuit;

		if (!wf_list_empty(&circuit->railway->waiting_loans))
			return true;
	}
	return false;
}
