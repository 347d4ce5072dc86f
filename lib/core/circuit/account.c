#include "core/circuit/account.h"

#include <stdlib.h>

#include "base/address.h"
#include "base/list.h"

#define DEFAULT_PARK_BYTES    (UINT64_C(8) << 20)
#define DEFAULT_STATE_BYTES   (UINT64_C(1) << 30)
#define DEFAULT_CHANNELS      (1u << 17)
#define DEFAULT_HOST_CHANNELS (1u << 12)
#define DEFAULT_FLOWS	      (1u << 20)
/* A full window of the smallest frames is an eighth of one host's share. */
#define SPANS (UINT64_C(1) << 22)

static uint64_t
or_else(uint64_t chosen, uint64_t usual)
{
	return chosen != 0 ? chosen : usual;
}

void
wf_ledger_init(struct ledger *ledger, const struct wharf_loop_options *settings, uint64_t seed)
{
	*ledger = (struct ledger){
		.size = {[RESOURCE_CHANNELS] = or_else(settings->max_channels, DEFAULT_CHANNELS),
			 [RESOURCE_FLOWS] = or_else(settings->max_flows, DEFAULT_FLOWS),
			 [RESOURCE_STATE] = or_else(settings->state_bytes, DEFAULT_STATE_BYTES),
			 [RESOURCE_PARKED] = or_else(settings->park_bytes, DEFAULT_PARK_BYTES),
			 [RESOURCE_SPANS] = SPANS},
		.host_channels = or_else(settings->max_host_channels, DEFAULT_HOST_CHANNELS),
		.accounts.seed = seed};
}

/* Two hosts that had the same, by a chance of 2^-64, would only share their limits. */
static uint64_t
key_of(const struct ledger *ledger, const struct wharf_address *address)
{
	return wf_address_host_hash(address, ledger->accounts.seed);
}

static struct account *
find(const struct ledger *ledger, const struct wharf_address *address)
{
	struct table_link *link = wf_table_find(&ledger->accounts, key_of(ledger, address));

	return link == NULL ? NULL : OWNER(link, struct account, link);
}

struct account *
wf_account_open(struct ledger *ledger, const struct wharf_address *address)
{
	struct account *account = find(ledger, address);

	if (account == NULL) {
		account = calloc(1, sizeof(*account));
		if (account == NULL)
			return NULL;
		account->ledger = ledger;
		wf_table_insert(&ledger->accounts, &account->link, key_of(ledger, address));
	}
	account->circuits++;
	return account;
}

void
wf_account_review(struct account *account)
{
	if (account->circuits == 0 && account->used[RESOURCE_STATE] == 0) {
		wf_table_remove(&account->ledger->accounts, &account->link);
		free(account);
	}
}

void
wf_account_close(struct account *account)
{
	account->circuits--;
	wf_account_review(account);
}

bool
wf_ledger_admits(const struct ledger *ledger, const struct wharf_address *address, bool spare)
{
	const struct account *account = find(ledger, address);

	return (account == NULL || account->used[RESOURCE_CHANNELS] < ledger->host_channels) &&
	       wf_ledger_affords(ledger, account, RESOURCE_CHANNELS, 1, spare);
}
