/* Receive contexts that endpoints share. */
#include "posts.h"

SUITE(shared);

struct member {
	struct side *side;
	struct side *sender;
	struct fid_cntr *counter;
};

static struct member
add_member(void)
{
	struct member member = {side_beside(server), side_beside(client),
				side_counter(server, FI_WAIT_UNSPEC)};
	struct fid_pep *listener;
	union name name;

	side_endpoint(member.sender, client->info);
	if (server->options.type != FI_EP_MSG) {
		side_endpoint(member.side, server->info);
		WORKS(fi_ep_bind(member.side->ep, &member.counter->fid, FI_RECV));
		sides_join(member.sender, member.side);
		return member;
	}
	listener = side_listen(member.side);
	name = name_of(&listener->fid);
	WORKS(fi_connect(member.sender->ep, &name, NULL, 0));
	side_endpoint(member.side, EVENT(member.side->eq, FI_CONNREQ, listener).info);
	WORKS(fi_ep_bind(member.side->ep, &member.counter->fid, FI_RECV));
	WORKS(fi_accept(member.side->ep, NULL, 0));
	EVENT(member.sender->eq, FI_CONNECTED, member.sender->ep);
	return member;
}

static void
share_between_two(enum fi_ep_type type)
{
	const size_t length = type == FI_EP_DGRAM ? 100 : LARGE;
	struct member members[2];
	uint8_t *in[3];
	uint8_t *out;

	sides_end();
	client = SIDE(.type = type);
	server = SIDE(.type = type, .shares_receives = true);
	/* Before it has any endpoint. */
	for (size_t i = 0; i < RTE_DIM(in); i++)
		in[i] = post_receive(server, length);
	members[0] = add_member();
	members[1] = add_member();
	for (size_t i = 0; i < RTE_DIM(in); i++) {
		out = post_send(members[i % 2].sender, length - i);
		WORKS(fi_cntr_wait(members[i % 2].counter, 1 + i / 2, -1));
		ENTRY(members[i % 2].side->received, in[i], FI_MSG | FI_RECV, length - i);
		SAME(in[i], out, length - i);
	}
	in[0] = post_receive(server, 1);
	post_send(members[1].sender, 2);
	ENTRY(members[1].side->received, in[0], .overflow = 1, .error = FI_ETRUNC);
	COUNTS(members[0].counter, 2, 0);
	COUNTS(members[1].counter, 1, 1);

	/* Receives stay with the context when one of its endpoints goes. */
	in[0] = post_receive(server, 10);
	CLOSE(members[0].side->ep);
	GIVES(close_kept(&server->shared->fid), -FI_EBUSY);
	post_send(members[1].sender, 10);
	ENTRY(members[1].side->received, in[0]);
	QUIET(members[0].side->received);
	post_receive(server, 10);
}

Test(shared, receive_completes_on_the_queue_and_counter_of_the_endpoint_that_took_it)
{
	for (enum fi_ep_type type = FI_EP_MSG; type <= FI_EP_RDM; type++)
		share_between_two(type);
}

Test(shared, early_message_waits_and_a_receive_can_be_cancelled)
{
	struct member members[2];
	uint8_t *in;

	client = SIDE();
	server = SIDE(.shares_receives = true, .more_caps = FI_SOURCE);
	members[0] = add_member();
	in = post_receive(server, 10);
	WORKS(fi_cancel(&server->shared->fid, in));
	ENTRY(members[0].side->received, in, .error = FI_ECANCELED);
	members[1] = add_member();
	ENTRY(members[1].sender->sent, post_tagged_send(members[1].sender, 10, 5));
	GIVES(ENTRY(members[1].side->received, post_tagged_receive(server, 10, 5, 0)).source,
	      members[1].side->peer);
	FAILS(fi_send(server->shared, "", 1, NULL, members[0].side->peer, NULL));
}

Test(shared, one_buffer_takes_the_messages_of_several_endpoints)
{
	const size_t minimum = 100;
	struct member members[2];
	struct side context;
	uint8_t *buffer = blank(250);

	client = SIDE();
	server = SIDE(.shares_receives = true, .more_caps = FI_MULTI_RECV);
	context = (struct side){.ep = server->shared};
	WORKS(fi_setopt(&context.ep->fid, FI_OPT_ENDPOINT, FI_OPT_MIN_MULTI_RECV, &minimum,
			sizeof(minimum)));
	members[0] = add_member();
	members[1] = add_member();
	POST(receive_with(&context, buffer, 250, FI_MULTI_RECV));
	for (size_t i = 0; i < 2; i++) {
		const uint8_t *out = post_send(members[i].sender, 96);
		const struct entry entry = ENTRY(members[i].side->received, buffer);

		SAME(entry.buffer, out, 96);
		if (i == 1 && !(entry.flags & FI_MULTI_RECV))
			ENTRY(members[i].side->received, buffer, FI_MULTI_RECV);
	}
}

Test(shared, source_is_never_ignored_and_a_context_with_no_endpoint_wakes_nobody)
{
	uint8_t *in = blank(1);

	PREPARE(.shares_receives = true, .more_caps = FI_DIRECTED_RECV, .wait_obj = FI_WAIT_FD);
	GIVES(fi_recv(server->shared, in, 1, NULL, 0, in), -FI_EOPBADSTATE);
	sides_join(client, server);
	WORKS(fi_recv(server->shared, in, 1, NULL, server->peer, in));
	CLOSE(server->ep);
	WORKS(fi_cancel(&server->shared->fid, in));
	WORKS(fi_trywait(server->fabric, &(struct fid *){&server->received->fid}, 1));
}

Test(shared, context_takes_as_many_receives_as_its_size_and_no_more)
{
	const size_t size = 2500;
	struct member member;
	uint8_t *in;

	set_parameter("RX_SIZE", "2500");
	client = SIDE();
	server = SIDE(.shares_receives = true);
	member = add_member();
	in = noise(size);
	for (size_t i = 0; i <= size; i++)
		GIVES(fi_trecv(server->shared, in + i % size, 1, NULL, ANY, i, 0, in + i),
		      i < size ? 0 : -FI_EAGAIN);
	post_tagged_send(member.sender, 1, size - 1);
	ENTRY(member.side->received, in + size - 1);
}
