/* Event queues, apart from what connections put in them. */
#include "sides.h"

SUITE(events);

Test(events, written_ones_are_read_in_order_and_a_peek_leaves_them)
{
	struct fi_eq_err_entry error = {0};
	struct fi_eq_entry entries[2];
	uint32_t kind;

	client = SIDE(.wait_obj = FI_WAIT_UNSPEC);
	GIVES(fi_eq_read(client->eq, &kind, entries, sizeof(entries), 0), -FI_EAGAIN);
	GIVES(fi_eq_read(client->eq, &kind, entries, sizeof(entries), FI_PEEK), -FI_EAGAIN);
	GIVES(fi_eq_sread(client->eq, &kind, entries, sizeof(entries), 5, 0), -FI_EAGAIN);
	for (uint64_t i = 0; i < 100; i++) {
		const struct fi_eq_entry entry = {&client->eq->fid, client, i};

		GIVES(fi_eq_write(client->eq, FI_NOTIFY, &entry, sizeof(entry), 0), sizeof(entry));
	}
	GIVES(fi_eq_readerr(client->eq, &error, 0), -FI_EAGAIN);
	/* The last few are there when it closes. */
	for (uint64_t i = 0; i < 2 * 90; i++) {
		const uint64_t flags = i % 2 == 0 ? FI_PEEK : 0;

		memset(entries, 0, sizeof(entries));
		kind = FI_SHUTDOWN;
		GIVES(i % 3 == 0 ?
			      fi_eq_sread(client->eq, &kind, entries, sizeof(entries), -1, flags) :
			      fi_eq_read(client->eq, &kind, entries, sizeof(entries), flags),
		      sizeof(*entries));
		cr_assert(kind == FI_NOTIFY && entries->context == client &&
			  entries->data == i / 2);
	}
}

Test(events, call_may_be_peeked_at_or_read_short_or_never_read)
{
	struct fi_eq_cm_entry *entry;
	struct fid_pep *listener;
	struct side *second;
	union name name;
	uint32_t kind;

	PREPARE(.type = FI_EP_MSG, .wait_obj = FI_WAIT_UNSPEC);
	listener = side_listen(server);
	name = name_of(&listener->fid);
	entry = (struct fi_eq_cm_entry *)blank(sizeof(*entry) + 8);
	WORKS(fi_connect(client->ep, &name, "greeting", 8));
	GIVES(fi_eq_sread(server->eq, &kind, entry, sizeof(*entry) + 2, -1, FI_PEEK),
	      sizeof(*entry) + 2);
	cr_assert(kind == FI_CONNREQ && entry->fid == &listener->fid);
	FAILS(fi_eq_read(server->eq, &kind, entry, 1, 0));
	GIVES(fi_eq_read(server->eq, &kind, entry, sizeof(*entry) + 5, 0), sizeof(*entry) + 5);
	SAME(entry->data, "greet", 5);
	UNTOUCHED(entry->data + 5, 3);
	keep_info(entry->info);

	second = side_beside(client);
	side_endpoint(second, second->info);
	WORKS(fi_connect(second->ep, &name, NULL, 0));
	GIVES(fi_eq_sread(server->eq, &kind, entry, sizeof(*entry), -1, FI_PEEK), sizeof(*entry));
	/* Neither call was answered, and neither caller is left waiting. */
	CLOSE(listener);
	EVENT_ERROR(client->eq, FI_ECONNREFUSED, client->ep);
	EVENT_ERROR(second->eq, FI_ECONNREFUSED, second->ep);
}

Test(events, domains_queue_serves_an_endpoint_that_has_none)
{
	client = SIDE(.type = FI_EP_MSG);
	server = SIDE(.type = FI_EP_MSG);
	WORKS(fi_domain_bind(client->domain, &client->eq->fid, 0));
	OPEN(client->ep, fi_endpoint(client->domain, client->info, &client->ep, NULL));
	WORKS(fi_ep_bind(client->ep, &client->sent->fid, FI_TRANSMIT | FI_RECV));
	sides_join(client, server);
	CLOSE(client->ep);
	GIVES(close_kept(&client->eq->fid), -FI_EBUSY);
}
