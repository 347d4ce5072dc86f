/*
 * Which peers a loop publishes. A circuit is offered a place whenever it is served, so an idle one
 * costs nothing. When all are taken, a few in each period go to newcomers, from the least busy. So
 * the busiest stay.
 */
#include "core/stats/report.h"

#include "core/circuit/alias.h"

#define SWAPS_PER_PERIOD (REPORT_PEERS / 4)
#define NEWCOMER	 UINT64_MAX

static bool
is_less_busy(const struct roster_entry *one, const struct roster_entry *other)
{
	if (one->busy != other->busy)
		return one->busy < other->busy;
	return one->circuit->channel.quiet_since < other->circuit->channel.quiet_since;
}

/* NULL if none can be had in this period. */
static __rte_noinline struct roster_entry *
make_place(struct roster *roster)
{
	struct roster_entry *least = roster->at;

	if (roster->count < REPORT_PEERS)
		return &roster->at[roster->count++];
	for (struct roster_entry *each = roster->at; each < roster->at + REPORT_PEERS; each++) {
		if (is_less_busy(each, least))
			least = each;
	}
	if (least->busy == NEWCOMER) {
		roster->swaps_left = 0;
		return NULL;
	}
	roster->swaps_left--;
	least->circuit->listed = false;
	return least;
}

static uint64_t
packets_of(const struct circuit *circuit)
{
	return circuit->channel.next_packet + wf_channel_expected(&circuit->channel);
}

void
wf_roster_offer(struct circuit *circuit)
{
	struct roster *roster = &circuit->loop->report.roster;
	struct roster_entry *listing = roster->swaps_left > 0 ? make_place(roster) : NULL;

	if (listing == NULL)
		return;
	*listing = (struct roster_entry){.circuit = circuit,
					 .id = wf_row_id(),
					 .packets = packets_of(circuit),
					 .busy = NEWCOMER};
	circuit->listed = true;
}

void
wf_roster_remove(struct circuit *circuit)
{
	struct roster *roster = &circuit->loop->report.roster;
	struct roster_entry *listing = roster->at;

	circuit->loop->report.stale = true;
	if (!circuit->listed)
		return;
	while (listing->circuit != circuit)
		listing++;
	*listing = roster->at[--roster->count];
}

void
wf_roster_write(struct loop_report *report)
{
	struct roster *roster = &report->roster;

	for (struct roster_entry *each = roster->at; each < roster->at + roster->count; each++) {
		uint64_t packets = packets_of(each->circuit);
		struct wharf_peer_stats stats = {0};

		if (each->name.text[0] == '\0') {
			const struct wharf_address address = wf_alias_plain(each->circuit->address);

			each->name = wf_address_text(&address);
		}
		/* A renewed channel numbers its packets afresh. */
		each->busy = packets - RTE_MIN(packets, each->packets);
		each->packets = packets;
		wf_stats_of_circuit(each->circuit, true, &stats);
		wf_sheet_add(
			&report->sheet,
			&(struct row){KIND_PEER, each->id, report->id, each->name.text, {&stats}});
	}
	roster->swaps_left = SWAPS_PER_PERIOD;
}
