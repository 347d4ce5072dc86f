/* Operation flags, given with a call or as an endpoint's default. */
#include "posts.h"

#define LOSSY LOOPBACK ",loss=10%,reorder=10%,seed=1"

SUITE(flags);

Test(flags, inject_frees_the_buffer_at_once_and_has_a_limit)
{
	uint8_t *original;
	uint8_t *out;
	uint8_t *in;
	size_t most;

	START(.send_flags = FI_INJECT);
	most = client->info->tx_attr->inject_size;
	original = noise(most);
	out = zeroed(most + 1);
	/* The first is sent only after a handshake, so it cannot have left during the call. */
	for (size_t i = 0; i < 2; i++) {
		memcpy(out, original, most);
		POST(i == 0 ? fi_send(client->ep, out, most, NULL, client->peer, out) :
			      send_with(client, out, most, FI_INJECT));
		memset(out, 0, most);
		in = post_receive(server, most);
		ENTRY(server->received, in);
		ENTRY(client->sent, out, FI_MSG | FI_SEND);
		SAME(in, original, most);
	}
	FAILS(fi_inject(client->ep, out, most + 1, client->peer));
	FAILS(fi_tinject(client->ep, out, most + 1, client->peer, 0));
	FAILS(fi_inject_write(client->ep, out, most + 1, client->peer, 0, 0));
	FAILS(send_with(client, out, most + 1, FI_INJECT));
	/* A call's flags replace the default. */
	POST(send_with(client, out, most + 1, 0));
}

Test(flags, injected_messages_arrive_though_their_sender_closes_at_once)
{
	static const enum fi_ep_type types[] = {FI_EP_RDM, FI_EP_MSG};
	uint32_t *in[40];

	set_parameter("DEV", LOSSY);
	for (size_t t = 0; t < RTE_DIM(types); t++) {
		START(.type = types[t]);
		for (uint32_t i = 0; i < RTE_DIM(in); i++)
			in[i] = (uint32_t *)post_receive(server, sizeof(i));
		for (uint32_t i = 0; i < RTE_DIM(in); i++)
			POST(fi_inject(client->ep, &i, sizeof(i), client->peer));
		CLOSE(client->ep);
		CLOSE(client->sent);
		CLOSE(client->received);
		if (client->av != NULL)
			CLOSE(client->av);
		CLOSE(client->domain);
		for (uint32_t i = 0; i < RTE_DIM(in); i++)
			WORKS(NEXT(server->received).error);
		for (uint32_t i = 0; i < RTE_DIM(in); i++)
			GIVES(*in[i], i);
	}
}

Test(flags, selective_completion_reports_what_asks_and_what_fails)
{
	uint8_t *bytes;
	uint8_t *first;
	uint64_t key;

	START(.cq_flags = FI_SELECTIVE_COMPLETION);
	bytes = noise(10);
	key = side_share(server, blank(10), 10, READ_WRITE);
	first = post_receive(server, 10);
	post_tagged_receive(server, 10, 1, 0);
	post_tagged_send(client, 10, 1);
	POST(send_with(client, bytes, 10, 0));
	POST(fi_write(client->ep, noise(10), 10, NULL, client->peer, 0, key, NULL));
	POST(fi_read(client->ep, blank(10), 10, NULL, client->peer, 0, key, NULL));
	POST(fi_atomic(client->ep, bytes, 1, NULL, client->peer, 0, key, FI_UINT8, FI_SUM, NULL));
	POST(send_with(client, noise(1), 1, FI_COMPLETION));
	POST(receive_with(server, blank(1), 1, FI_COMPLETION));
	GIVES(NEXT(client->sent).flags, FI_MSG | FI_SEND);
	GIVES(NEXT(server->received).length, 1);
	QUIET(client->sent);
	QUIET(server->received);
	SAME(first, bytes, 10);

	post_receive(server, 1);
	post_send(client, 2);
	GIVES(NEXT(server->received).error, FI_ETRUNC);
	POST(fi_inject_write(client->ep, bytes, 10, client->peer, 0, key + 1));
	cr_assert(NEXT(client->sent).error != 0);
}

static uint64_t
default_flags(struct fid_ep *ep, uint64_t direction)
{
	uint64_t flags = direction;

	WORKS(fi_control(&ep->fid, FI_GETOPSFLAG, &flags));
	return flags & ~(FI_TRANSMIT | FI_RECV);
}

Test(flags, defaults_come_from_hints_and_can_be_changed)
{
	uint64_t flags = FI_TRANSMIT;

	START(.cq_flags = FI_SELECTIVE_COMPLETION,
	      .send_flags = FI_COMPLETION | FI_DELIVERY_COMPLETE, .receive_flags = FI_COMPLETION);
	GIVES(default_flags(client->ep, FI_TRANSMIT), FI_COMPLETION | FI_DELIVERY_COMPLETE);
	GIVES(default_flags(client->ep, FI_RECV), FI_COMPLETION);
	exchange(client, server, 10);
	POST(send_with(client, noise(1), 1, 0));
	POST(fi_inject(client->ep, "", 1, client->peer));
	WORKS(fi_control(&client->ep->fid, FI_SETOPSFLAG, &flags));
	GIVES(default_flags(client->ep, FI_TRANSMIT), 0);
	post_send(client, 1);
	for (size_t i = 0; i < 3; i++)
		ENTRY(server->received, post_receive(server, 1));
	QUIET(client->sent);

	flags = FI_TRANSMIT | FI_RECV;
	FAILS(fi_control(&client->ep->fid, FI_SETOPSFLAG, &flags));
	flags = 0;
	FAILS(fi_control(&client->ep->fid, FI_GETOPSFLAG, &flags));
}

Test(flags, alias_differs_only_in_its_defaults)
{
	struct side alias;

	START(.cq_flags = FI_SELECTIVE_COMPLETION, .receive_flags = FI_COMPLETION,
	      .more_caps = FI_SOURCE);
	alias = *client;
	FAILS(fi_ep_alias(client->ep, &alias.ep, FI_TRANSMIT | FI_RECV));
	OPEN(alias.ep, fi_ep_alias(client->ep, &alias.ep, FI_TRANSMIT | FI_COMPLETION));
	GIVES(default_flags(alias.ep, FI_RECV), FI_COMPLETION);
	GIVES(exchange(&alias, server, 10).source, server->peer);
	post_send(server, 10);
	ENTRY(client->received, post_receive(&alias, 10));
	post_send(client, 10);
	ENTRY(server->received, post_receive(server, 10));
	QUIET(client->sent);
	GIVES(close_kept(&client->ep->fid), -FI_EBUSY);
}

Test(flags, each_level_completes_and_delivery_means_that_the_bytes_are_there)
{
	static const uint64_t levels[] = {FI_INJECT_COMPLETE, FI_TRANSMIT_COMPLETE,
					  FI_DELIVERY_COMPLETE};

	set_parameter("DEV", LOSSY);
	START();
	for (size_t i = 0; i < 2 * RTE_DIM(levels); i++) {
		const size_t length = i % 2 ? LARGE : 9000;
		const uint8_t *original = noise(length);
		uint8_t *out = memcpy(zeroed(length), original, length);
		uint8_t *in = post_receive(server, length);

		POST(send_with(client, out, length, levels[i / 2]));
		ENTRY(client->sent, out);
		memset(out, 0, length);
		if (levels[i / 2] == FI_DELIVERY_COMPLETE)
			SAME(in, original, length);
		ENTRY(server->received, in);
		SAME(in, original, length);
	}
	FAILS(send_with(client, noise(1), 1, FI_MATCH_COMPLETE));
	FAILS(send_with(client, noise(1), 1, FI_COMMIT_COMPLETE));
}

Test(flags, batch_keeps_its_order_under_loss)
{
	uint8_t *out[60];
	uint8_t *in[RTE_DIM(out)];

	set_parameter("DEV", LOSSY);
	START(.order = FI_ORDER_SAS);
	for (size_t i = 0; i < RTE_DIM(out); i++) {
		const uint64_t more = i + 1 < RTE_DIM(out) ? FI_MORE : 0;
		const size_t length = i % 20 == 0 ? LARGE : 100 * i;

		in[i] = blank(length);
		out[i] = noise(length);
		POST(receive_with(server, in[i], length, more));
		POST(send_with(client, out[i], length, more));
	}
	for (size_t i = 0; i < RTE_DIM(out); i++)
		WORKS(NEXT(server->received).error);
	for (size_t i = 0; i < RTE_DIM(out); i++) {
		const struct entry entry = NEXT(client->sent);

		WORKS(entry.error);
		cr_assert(entry.context == out[i] ||
			  !(client->info->tx_attr->comp_order & FI_ORDER_STRICT));
		SAME(in[i], out[i], i % 20 == 0 ? LARGE : 100 * i);
	}
}

Test(flags, fence_waits_for_all_that_went_before)
{
	set_parameter("DEV", LOSSY);
	START(.more_caps = FI_FENCE);
	for (size_t round = 0; round < 3; round++) {
		uint8_t *memory = noise(3 * LARGE);
		uint8_t *copy = blank(3 * LARGE);
		const uint64_t key = side_share(server, memory, 3 * LARGE, READ_WRITE);

		POST(fi_read(client->ep, copy, 3 * LARGE, NULL, client->peer, 0, key, copy));
		POST(send_with(client, memory, 1, FI_FENCE));
		ENTRY(server->received, post_receive(server, 1));
		SAME(copy, memory, 3 * LARGE);
		ENTRY(client->sent, copy);
		ENTRY(client->sent, memory);
	}
}
