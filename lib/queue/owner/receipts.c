/*
 * A slot is used again only once its answer has been heard, so when a connection is lost, at most
 * the last request of each is in doubt. Two bytes a slot then say which of those were stored.
 */
#include "queue/owner/owner.h"

#include <stdlib.h>

#define KEPT_FOR (600 * SECOND)
#define KEPT_MAX 4096

enum letter_result
wf_receipts_fence(struct wharf_queue_owner *owner, const struct letter_call *call, uint32_t policy)
{
	TABLE_EACH_WITH_KEY(link, &owner->receipts, le64(call->identity)) {
		const struct receipts *receipts = OWNER(link, struct receipts, by_identity);

		if (receipts->session == NULL || receipts->policy != policy)
			continue;
		/* This call is late, and its client has given it up. */
		if (receipts->epoch >= le32(call->epoch))
			return QUEUE_CANCELLED;
		wf_session_end(receipts->session);
		break;
	}
	return QUEUE_OK;
}

bool
wf_receipts_open(struct session *session, const struct letter_call *call)
{
	struct receipts *receipts =
		calloc(1, sizeof(*receipts) + session->slots * sizeof(receipts->stored[0]));

	if (receipts == NULL)
		return false;
	receipts->session = session;
	receipts->epoch = le32(call->epoch);
	receipts->policy = session->policy;
	receipts->slots = session->slots;
	wf_table_insert(&session->owner->receipts, &receipts->by_identity, le64(call->identity));
	session->receipts = receipts;
	return true;
}

static void
forget(struct wharf_queue_owner *owner, struct receipts *receipts)
{
	wf_table_remove(&owner->receipts, &receipts->by_identity);
	free(receipts);
}

static void
forget_old(struct wharf_queue_owner *owner, struct alarm *alarm)
{
	LIST_EACH(link, &owner->kept_receipts) {
		struct receipts *receipts = OWNER(link, struct receipts, link);

		if (owner->kept_count <= KEPT_MAX && receipts->forget_at > owner->now) {
			wf_alarm_no_later(owner, alarm, receipts->forget_at);
			return;
		}
		wf_list_remove(link);
		owner->kept_count--;
		forget(owner, receipts);
	}
}

void
wf_receipts_close(struct session *session, bool keep)
{
	struct wharf_queue_owner *owner = session->owner;
	struct receipts *receipts = session->receipts;

	session->receipts = NULL;
	if (!keep) {
		forget(owner, receipts);
		return;
	}
	receipts->session = NULL;
	receipts->forget_at = owner->now + KEPT_FOR;
	wf_list_insert_before(&owner->kept_receipts, &receipts->link);
	owner->kept_count++;
	owner->forgetting.ring = forget_old;
	forget_old(owner, &owner->forgetting);
}

void
wf_receipts_free_all(struct wharf_queue_owner *owner)
{
	LIST_EACH(link, &owner->kept_receipts)
		free(OWNER(link, struct receipts, link));
	wf_table_free(&owner->receipts);
}

uint16_t *
wf_receipt_of(const struct session *session, const struct letter_ticket *ticket)
{
	TABLE_EACH_WITH_KEY(link, &session->owner->receipts, session->receipts->by_identity.key) {
		struct receipts *receipts = OWNER(link, struct receipts, by_identity);

		if (receipts->session == NULL && receipts->epoch == le32(ticket->epoch) &&
		    receipts->policy == session->policy && le16(ticket->slot) < receipts->slots &&
		    ticket->serial != 0)
			return &receipts->stored[le16(ticket->slot)];
	}
	return NULL;
}
