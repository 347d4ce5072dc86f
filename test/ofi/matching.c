/* Which receive a message meets: tags, sources, and looking before receiving. */
#include "posts.h"

#define TAGGED_RECEIVE (FI_TAGGED | FI_RECV)

SUITE(matching);

Test(matching, oldest_receive_whose_unignored_bits_agree_is_taken)
{
	const uint64_t top = UINT64_C(1) << 63;
	uint8_t *untagged;
	uint8_t *in[3];
	uint8_t *out[3];

	START();
	untagged = post_receive(server, 10);
	in[0] = post_tagged_receive(server, 10, top | 0x12, 0);
	in[1] = post_tagged_receive(server, 10, 0x1f, 0x0f);
	in[2] = post_tagged_receive(server, 10, 0x12, 0);
	for (size_t i = 1; i <= 3; i++) {
		const uint64_t tag = i == 3 ? top | 0x12 : 0x12;

		post_tagged_send(client, i, tag);
		ENTRY(server->received, in[i % 3], TAGGED_RECEIVE, i, .tag = tag);
	}

	/* Those that come first wait in order, and none is taken for an untagged one. */
	for (size_t i = 0; i < 3; i++)
		out[i] = post_tagged_send(client, i == 1 ? LARGE : 10, i == 0 ? 0 : 0x20 + i);
	QUIET(server->received);
	for (size_t i = 1; i <= 3; i++) {
		const size_t length = i == 1 ? LARGE : 10;
		uint8_t *late = post_tagged_receive(server, LARGE, i == 3 ? 0 : 0x20, 0x0f);

		ENTRY(server->received, late, TAGGED_RECEIVE, length);
		SAME(late, out[i % 3], length);
	}
	UNTOUCHED(untagged, 10);
}

Test(matching, directed_receive_takes_only_its_source)
{
	uint8_t in[3][10];
	struct side *other;
	fi_addr_t address;

	START(.more_caps = FI_DIRECTED_RECV);
	other = side_stranger(server);
	/* This comes before the server knows its sender. */
	ENTRY(other->sent, post_tagged_send(other, 3, 1));
	address = side_meet(server, other);
	POST(fi_recv(server->ep, in[0], 10, NULL, address, in[0]));
	POST(fi_trecv(server->ep, in[1], 10, NULL, server->peer, 1, 0, in[1]));
	exchange(client, server, 5);
	POST(fi_trecv(server->ep, in[2], 10, NULL, address, 1, 0, in[2]));
	ENTRY(server->received, in[2], TAGGED_RECEIVE, 3);
	post_send(other, 1);
	ENTRY(server->received, in[0], FI_MSG | FI_RECV, 1);
	post_tagged_send(client, 2, 1);
	ENTRY(server->received, in[1], TAGGED_RECEIVE, 2);

	/* Without the capability the source is ignored, even if it is no address. */
	START();
	POST(fi_recv(server->ep, in[0], 10, NULL, side_meet(server, server), in[0]));
	POST(fi_trecv(server->ep, in[1], 10, NULL, 12345, 1, 0, in[1]));
	post_send(client, 1);
	ENTRY(server->received, in[0]);
	post_tagged_send(client, 1, 1);
	ENTRY(server->received, in[1]);
}

Test(matching, source_is_reported_while_it_is_in_the_vector)
{
	for (enum fi_ep_type type = FI_EP_DGRAM; type <= FI_EP_RDM; type++) {
		struct side *other;
		fi_addr_t address;

		START(.type = type, .more_caps = FI_SOURCE);
		other = side_stranger(server);
		GIVES(exchange(client, server, 10).source, server->peer);
		GIVES(exchange(other, server, 10).source, FI_ADDR_NOTAVAIL);
		address = side_meet(server, other);
		GIVES(exchange(other, server, 10).source, address);
		WORKS(fi_av_remove(server->av, &address, 1, 0));
		GIVES(exchange(other, server, 10).source, FI_ADDR_NOTAVAIL);
	}
}

static void
learn_a_source(void *room, size_t size)
{
	struct fi_cq_err_entry error = {.err_data = room, .err_data_size = size};
	struct side *other = side_stranger(server);
	const union name name = name_of(&other->ep->fid);
	uint8_t *in = post_receive(server, 20);
	uint8_t *out = post_send(other, 10);
	struct fi_cq_tagged_entry entry;

	EVENTUALLY(fi_cq_readfrom(server->received, &entry, 1, &server->peer) == -FI_EAVAIL);
	GIVES(fi_cq_readerr(server->received, &error, 0), 1);
	GIVES(error.err, FI_EADDRNOTAVAIL);
	cr_assert(error.op_context == in && error.len == 10 && error.flags == (FI_MSG | FI_RECV));
	cr_assert(room == NULL ||
		  (error.err_data == room && error.err_data_size == sizeof(name.v4)));
	SAME(in, out, 10);
	SAME(error.err_data, &name, sizeof(name.v4));
	GIVES(fi_av_insert(server->av, error.err_data, 1, &server->peer, 0, NULL), 1);
	ENTRY(other->sent, out);
	exchange(server, other, 10);
	GIVES(exchange(other, server, 10).source, server->peer);
}

Test(matching, unknown_source_is_an_error_that_has_its_address)
{
	for (enum fi_ep_type type = FI_EP_DGRAM; type <= FI_EP_RDM; type++) {
		START(.type = type, .more_caps = FI_SOURCE | FI_SOURCE_ERR);
		learn_a_source(NULL, 0);
		learn_a_source(blank(64), 64);
	}
}

static void *
look(uint64_t flags, uint64_t tag, struct fi_context *context, void *bytes, size_t length)
{
	const struct iovec part = {bytes, length};
	const struct fi_msg_tagged message = {&part, NULL, bytes != NULL, ANY, tag, 0, context, 0};

	POST(fi_trecvmsg(server->ep, &message, flags));
	return context;
}

static void
await_tag(uint64_t tag)
{
	struct fi_context context;

	EVENTUALLY((look(FI_PEEK, tag, &context, NULL, 0), NEXT(server->received).error == 0));
}

static void
peek_and_claim(size_t length)
{
	const uint64_t flags = TAGGED_RECEIVE | FI_REMOTE_CQ_DATA;
	struct fi_context contexts[2];
	uint8_t *out[3];
	uint8_t *in;

	ENTRY(server->received, look(FI_PEEK, 7, contexts, NULL, 0), .error = FI_ENOMSG);
	ENTRY(server->received, look(FI_PEEK | FI_CLAIM, 7, contexts, NULL, 0), .error = FI_ENOMSG);
	for (size_t i = 0; i < 3; i++) {
		out[i] = noise(length + i);
		POST(fi_tsenddata(client->ep, out[i], length + i, NULL, i, client->peer,
				  i < 2 ? 7 : 8, out[i]));
	}
	await_tag(8);
	GIVES(ENTRY(server->received, look(FI_PEEK, 7, contexts, NULL, 0), flags, length, .tag = 7)
		      .source,
	      server->peer);
	for (size_t i = 0; i < 2; i++)
		ENTRY(server->received, look(FI_PEEK | FI_CLAIM, 7, &contexts[i], NULL, 0), flags,
		      length + i, .data = i, .tag = 7);

	in = post_tagged_receive(server, length + 2, 0, ~UINT64_C(0));
	ENTRY(server->received, in, flags, length + 2, .data = 2, .tag = 8);
	for (size_t i = 2; i-- > 0;) {
		ENTRY(server->received, look(FI_CLAIM, 7, &contexts[i], in, length + 2), flags,
		      length + i, .data = i, .tag = 7);
		SAME(in, out[i], length + i);
	}
	for (size_t i = 0; i < 3; i++)
		WORKS(NEXT(client->sent).error);
}

static void
discard(size_t length)
{
	struct fi_context context;
	uint8_t *in = blank(length);

	post_tagged_send(client, length, 1);
	post_tagged_send(client, length, 2);
	await_tag(2);
	ENTRY(server->received, look(FI_PEEK | FI_DISCARD, 1, &context, in, length), TAGGED_RECEIVE,
	      length, .tag = 1);
	ENTRY(server->received, look(FI_PEEK | FI_CLAIM, 2, &context, NULL, 0));
	ENTRY(server->received, look(FI_CLAIM | FI_DISCARD, 2, &context, in, length));
	for (uint64_t tag = 1; tag <= 2; tag++) {
		ENTRY(server->received, look(FI_PEEK, tag, &context, NULL, 0), .error = FI_ENOMSG);
		WORKS(NEXT(client->sent).error);
	}
	UNTOUCHED(in, length);
}

Test(matching, peek_describes_and_claim_sets_aside_and_discard_drops)
{
	START(.more_caps = FI_SOURCE);
	peek_and_claim(100);
	peek_and_claim(LARGE);
	discard(100);
	discard(LARGE);
	START(.type = FI_EP_MSG);
	discard(100);
}

Test(matching, peek_heeds_the_source_and_a_claim_may_be_cut_short)
{
	struct fi_context context;
	struct fi_msg_tagged message = {.tag = 1, .context = &context};
	uint8_t *out;
	uint8_t *in;

	START(.more_caps = FI_DIRECTED_RECV);
	out = post_tagged_send(client, 100, 1);
	await_tag(1);
	message.addr = side_meet(server, server);
	POST(fi_trecvmsg(server->ep, &message, FI_PEEK));
	ENTRY(server->received, &context, .error = FI_ENOMSG);
	message.addr = server->peer;
	POST(fi_trecvmsg(server->ep, &message, FI_PEEK | FI_CLAIM));
	ENTRY(server->received, &context, TAGGED_RECEIVE, 100);
	in = blank(60);
	ENTRY(server->received, look(FI_CLAIM, 1, &context, in, 60), TAGGED_RECEIVE, 60,
	      .overflow = 40, .error = FI_ETRUNC);
	SAME(in, out, 60);
}
