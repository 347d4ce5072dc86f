#include "drain.h"

#include <inttypes.h>

#include <rte_common.h>

#include "escape.h"
#include "log.h"
#include "moment.h"
#include "watch.h"

/* How long a second signal may go unnoticed. */
#define GLANCE_US UINT64_C(20000)

struct loss {
	uint64_t entries;
	uint64_t claimed; /* Of those. */
	uint64_t bytes;
	uint64_t transfers;
};

void
drain(const struct owner *owner, uint64_t timeout_us, int signals)
{
	const uint64_t start_us = moment_now();
	struct wharf_queue_owner_info info = owner_info(owner);

	wharf_queue_owner_drain(owner->queues);
	log_line(RTE_LOG_NOTICE, "stopping: transfers in flight %" PRIu64 ", claims %" PRIu64,
		 info.transfers, info.claims);
	while (owner_info(owner).unfinished != 0) {
		uint64_t spent_us = moment_now() - start_us;

		if (spent_us >= timeout_us) {
			log_line(RTE_LOG_WARNING,
				 "--drain-timeout has passed, and clients have not finished");
			return;
		}
		if (watch_stopped_again(signals)) {
			log_line(RTE_LOG_WARNING, "a second signal has ended the wait for clients");
			return;
		}
		wharf_queue_owner_serve(owner->queues, RTE_MIN(timeout_us - spent_us, GLANCE_US));
	}
}

static void
log_loss(const char *what, const char *name, const struct loss *loss)
{
	log_line(loss->entries + loss->transfers != 0 ? RTE_LOG_WARNING : RTE_LOG_NOTICE,
		 "dropping %" PRIu64 " %s (%" PRIu64 " claimed), %" PRIu64 " bytes and %" PRIu64
		 " unfinished %s %s%s",
		 loss->entries, loss->entries == 1 ? "entry" : "entries", loss->claimed,
		 loss->bytes, loss->transfers, loss->transfers == 1 ? "transfer" : "transfers",
		 what, name);
}

static int
report_queue(const char *name, const struct wharf_queue_info *info, void *context)
{
	const struct loss loss = {info->entries + info->claimed, info->claimed, info->bytes,
				  info->arriving};
	struct loss *total = context;
	char text[ESCAPED_NAME_MAX];

	if (loss.entries + loss.transfers != 0)
		log_loss("from queue ", escape_name(name, text), &loss);
	total->entries += loss.entries;
	total->claimed += loss.claimed;
	total->bytes += loss.bytes;
	return 0;
}

void
drain_report(const struct owner *owner)
{
	const struct wharf_queue_owner_info info = owner_info(owner);
	/* The owner counts those on their way out too, which a queue shows only as claimed. */
	struct loss total = {.transfers = info.transfers};

	log_line(RTE_LOG_INFO,
		 "clients: %" PRIu64 " accepted, %" PRIu64 " refused, %" PRIu64 " lost, %" PRIu64
		 " cut off; attaches denied: %" PRIu64,
		 info.clients_accepted, info.clients_refused, info.clients_lost,
		 info.clients_malformed, info.attaches_denied);
	wharf_queue_owner_list(owner->queues, report_queue, &total);
	log_loss("in all", "", &total);
}
