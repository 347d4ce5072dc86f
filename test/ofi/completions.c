/* The formats of completion queues, and their error entries. */
#include "posts.h"

SUITE(completions);

Test(completions, each_format_has_its_fields_and_its_size)
{
	static const size_t sizes[] = {
		[FI_CQ_FORMAT_CONTEXT] = sizeof(struct fi_cq_entry),
		[FI_CQ_FORMAT_MSG] = sizeof(struct fi_cq_msg_entry),
		[FI_CQ_FORMAT_DATA] = sizeof(struct fi_cq_data_entry),
		[FI_CQ_FORMAT_TAGGED] = sizeof(struct fi_cq_tagged_entry),
	};

	for (enum fi_cq_format format = FI_CQ_FORMAT_CONTEXT; format < RTE_DIM(sizes); format++) {
		struct fi_cq_tagged_entry wanted[3];
		const size_t size = sizes[format];
		uint8_t *entries;
		size_t count = 0;

		START(.format = format);
		entries = blank(4 * size);
		for (size_t i = 0; i < 3; i++) {
			wanted[i] = (struct fi_cq_tagged_entry){
				post_tagged_receive(server, 100, 0, ~UINT64_C(0)),
				FI_TAGGED | FI_RECV | FI_REMOTE_CQ_DATA,
				10 + i,
				NULL,
				20 + i,
				30 + i};
			POST(fi_tinjectdata(client->ep, noise(100), 10 + i, 20 + i, client->peer,
					    30 + i));
		}
		a_while();
		while (count < 3) {
			ssize_t result;

			EVENTUALLY((result = fi_cq_read(server->received, entries + count * size,
							2)) != -FI_EAGAIN);
			cr_assert(result == 1 || result == 2);
			count += result;
		}
		for (size_t i = 0; i < 3; i++) {
			struct fi_cq_tagged_entry got = wanted[i];

			memcpy(&got, entries + i * size, size);
			/* Only a multi-receive gives this a meaning. */
			got.buf = NULL;
			SAME(&got, &wanted[i], sizeof(got));
		}
		UNTOUCHED(entries + 3 * size, size);
	}
}

static void
truncate_one(uint64_t family, size_t length, size_t room)
{
	uint8_t *in = blank(room + 8);
	uint8_t *out = noise(length);

	if (family == FI_TAGGED) {
		POST(fi_trecv(server->ep, in, room, NULL, ANY, 0, 0xff, in));
		POST(fi_tsenddata(client->ep, out, length, NULL, 99, client->peer, 7, out));
	} else {
		POST(fi_recv(server->ep, in, room, NULL, ANY, in));
		POST(fi_senddata(client->ep, out, length, NULL, 99, client->peer, out));
	}
	ENTRY(server->received, in, family | FI_RECV | FI_REMOTE_CQ_DATA, room, .data = 99,
	      .tag = 7, .overflow = length - room, .error = FI_ETRUNC);
	SAME(in, out, room);
	UNTOUCHED(in + room, 8);
	cr_assert_eq(NEXT(client->sent).context, out);
	exchange(client, server, 10);
}

Test(completions, truncation_says_what_came_and_what_did_not)
{
	for (enum fi_ep_type type = FI_EP_MSG; type <= FI_EP_RDM; type++) {
		START(.type = type);
		truncate_one(FI_MSG, 100, 99);
		truncate_one(FI_MSG, 100, 0);
		if (type != FI_EP_DGRAM)
			truncate_one(FI_TAGGED, LARGE, 5000);
	}
}

Test(completions, cancel_ends_one_receive_with_that_context)
{
	uint8_t *untagged;
	uint8_t *tagged;
	uint8_t *spared;

	START();
	untagged = post_receive(server, 10);
	spared = post_receive(server, 10);
	tagged = post_tagged_receive(server, 10, 5, 0);
	WORKS(fi_cancel(&server->ep->fid, tagged));
	ENTRY(server->received, tagged, FI_TAGGED | FI_RECV, .error = FI_ECANCELED);
	WORKS(fi_cancel(&server->ep->fid, untagged));
	ENTRY(server->received, untagged, FI_MSG | FI_RECV, .error = FI_ECANCELED);
	post_send(client, 10);
	ENTRY(server->received, spared);
	UNTOUCHED(untagged, 10);

	/* Too late, which leaves no entry. */
	fi_cancel(&server->ep->fid, spared);
	QUIET(server->received);

	POST(fi_recv(server->ep, untagged, 10, NULL, ANY, server));
	POST(fi_recv(server->ep, tagged, 10, NULL, ANY, server));
	WORKS(fi_cancel(&server->ep->fid, server));
	ENTRY(server->received, server, .error = FI_ECANCELED);
	QUIET(server->received);
}

Test(completions, error_keeps_its_place_among_good_entries)
{
	struct fi_cq_tagged_entry entries[8];
	struct fi_cq_err_entry error = {0};
	struct fid_cntr *counter;
	uint8_t *in[5];

	PREPARE();
	counter = side_counter(server, FI_WAIT_NONE);
	WORKS(fi_ep_bind(server->ep, &counter->fid, FI_RECV));
	sides_join(client, server);
	GIVES(fi_cq_readerr(server->received, &error, 0), -FI_EAGAIN);
	for (size_t i = 0; i < RTE_DIM(in); i++) {
		in[i] = post_receive(server, 10);
		post_send(client, i == 2 || i == 3 ? 11 : 10);
	}
	EVENTUALLY(fi_cntr_read(counter) == 3);

	GIVES(fi_cq_read(server->received, entries, RTE_DIM(entries)), 2);
	cr_assert(entries[0].op_context == in[0] && entries[1].op_context == in[1]);
	for (size_t i = 2; i <= 3; i++) {
		GIVES(fi_cq_read(server->received, entries, RTE_DIM(entries)), -FI_EAVAIL);
		ENTRY(server->received, in[i], .overflow = 1, .error = FI_ETRUNC);
	}
	GIVES(fi_cq_readerr(server->received, &error, 0), -FI_EAGAIN);
	ENTRY(server->received, in[4]);
}

static struct fi_cq_err_entry
write_with_a_bad_key(void *room, size_t size)
{
	struct fi_cq_err_entry error = {.err_data = room, .err_data_size = size};
	struct fi_cq_tagged_entry entry;

	POST(fi_write(client->ep, noise(8), 8, NULL, client->peer, 0, 404, client));
	EVENTUALLY(fi_cq_read(client->sent, &entry, 1) == -FI_EAVAIL);
	GIVES(fi_cq_readerr(client->sent, &error, 0), 1);
	cr_assert(error.op_context == client && error.flags == (FI_RMA | FI_WRITE));
	return error;
}

Test(completions, error_has_data_and_words)
{
	struct fi_cq_err_entry error;
	char words[256] = "";
	const char *text;
	uint8_t *room;
	size_t most;

	START();
	most = client->info->domain_attr->max_err_data;
	error = write_with_a_bad_key(NULL, 0);
	text = fi_cq_strerror(client->sent, error.prov_errno, error.err_data, words, sizeof(words));
	cr_assert(strstr(words, "key") != NULL && strcmp(text, words) == 0, "%s", words);
	cr_assert_str_eq(fi_cq_strerror(client->sent, error.prov_errno, error.err_data, NULL, 0),
			 words);
	room = blank(16);
	fi_cq_strerror(client->sent, error.prov_errno, error.err_data, (char *)room, 8);
	cr_assert(strlen((char *)room) == 7 && strncmp((char *)room, words, 7) == 0);
	UNTOUCHED(room + 8, 8);

	/* The caller's buffer is used, and is not overrun however short it is. */
	for (size_t size = 1; size <= most + 1; size += RTE_MAX(most, (size_t)1)) {
		room = blank(size);
		error = write_with_a_bad_key(room, size);
		cr_assert(error.err_data == room && error.err_data_size <= RTE_MIN(size, most));
		UNTOUCHED(room + error.err_data_size, size - error.err_data_size);
		cr_assert_not_null(fi_cq_strerror(client->sent, error.prov_errno, room, NULL, 0));
	}
}

Test(completions, closing_an_endpoint_drops_its_requests_silently)
{
	struct fid_cntr *counter;

	PREPARE();
	counter = side_counter(client, FI_WAIT_NONE);
	WORKS(fi_ep_bind(client->ep, &counter->fid, FI_SEND | FI_RECV));
	sides_join(client, server);
	post_receive(client, 10);
	post_tagged_receive(client, 10, 1, 0);
	post_send(client, LARGE);
	CLOSE(client->ep);
	QUIET(client->received);
	QUIET(client->sent);
	COUNTS(counter, 0, 0);
}

Test(completions, send_that_waits_for_a_receive_ends_once_if_cancelled_or_its_peer_goes)
{
	uint8_t *out;

	START();
	exchange(client, server, 1);
	out = post_tagged_send(client, LARGE, 1);
	a_while();
	WORKS(fi_cancel(&client->ep->fid, out));
	CLOSE(server->ep);
	cr_assert(NEXT(client->sent).error != 0);
	post_send(client, 10);
	cr_assert_neq(NEXT(client->sent).error, 0);
	QUIET(client->sent);

	/* Its successor has another name, or the same, and is reached by it. */
	side_endpoint(server, server->info);
	WORKS(fi_enable(server->ep));
	WORKS(fi_av_remove(client->av, &client->peer, 1, 0));
	client->peer = side_meet(client, server);
	exchange(client, server, LARGE);
}

Test(completions, one_queue_serves_both_directions_of_two_endpoints)
{
	struct side *neighbour;
	unsigned int seen = 0;
	void *contexts[2];

	client = SIDE();
	client->received = client->sent;
	neighbour = side_beside(client);
	neighbour->received = neighbour->sent = client->sent;
	side_endpoint(client, client->info);
	side_endpoint(neighbour, client->info);
	sides_join(client, neighbour);
	contexts[0] = post_receive(neighbour, 10);
	contexts[1] = post_send(client, 10);
	for (size_t i = 0; i < 2; i++) {
		const struct entry entry = NEXT(client->sent);
		const bool is_send = entry.flags == (FI_MSG | FI_SEND);

		cr_assert_eq(entry.context, contexts[is_send]);
		seen |= 1U << is_send;
	}
	cr_assert_eq(seen, 3);
}
