/* Every way to send and to receive, with and without a tag, on each type of endpoint. */
#include "posts.h"

#define TAG  UINT64_C(0xfedcba9876543210)
#define DATA UINT64_C(0x8877665544332211)

SUITE(messages);

struct buffer {
	uint8_t *bytes;
	size_t length;
	struct iovec parts[3];
};

/* The middle part is empty, and the cut is where the other end does not have one. */
static struct buffer
cut(uint8_t *bytes, size_t length, size_t at)
{
	return (struct buffer){bytes, length, {{bytes, at}, {bytes, 0}, {bytes + at, length - at}}};
}

static ssize_t
send_untagged(enum form form, const struct buffer *out)
{
	const struct fi_msg message = {out->parts, NULL, 3, client->peer, out->bytes, DATA};
	struct fid_ep *ep = client->ep;

	switch (form) {
	case PLAIN:
		return fi_send(ep, out->bytes, out->length, NULL, client->peer, out->bytes);
	case VECTOR:
		return fi_sendv(ep, out->parts, NULL, 3, client->peer, out->bytes);
	case WITH_DATA:
		return fi_senddata(ep, out->bytes, out->length, NULL, DATA, client->peer,
				   out->bytes);
	case INJECT:
		return fi_inject(ep, out->bytes, out->length, client->peer);
	case INJECT_WITH_DATA:
		return fi_injectdata(ep, out->bytes, out->length, DATA, client->peer);
	default:
		return fi_sendmsg(ep, &message, form == MESSAGE ? 0 : FI_REMOTE_CQ_DATA);
	}
}

static ssize_t
send_tagged(enum form form, const struct buffer *out)
{
	const fi_addr_t to = client->peer;
	const struct fi_msg_tagged message = {out->parts, NULL, 3, to, TAG, 0, out->bytes, DATA};
	struct fid_ep *ep = client->ep;

	switch (form) {
	case PLAIN:
		return fi_tsend(ep, out->bytes, out->length, NULL, to, TAG, out->bytes);
	case VECTOR:
		return fi_tsendv(ep, out->parts, NULL, 3, to, TAG, out->bytes);
	case WITH_DATA:
		return fi_tsenddata(ep, out->bytes, out->length, NULL, DATA, to, TAG, out->bytes);
	case INJECT:
		return fi_tinject(ep, out->bytes, out->length, to, TAG);
	case INJECT_WITH_DATA:
		return fi_tinjectdata(ep, out->bytes, out->length, DATA, to, TAG);
	default:
		return fi_tsendmsg(ep, &message, form == MESSAGE ? 0 : FI_REMOTE_CQ_DATA);
	}
}

static ssize_t
receive(enum form form, uint64_t family, const struct buffer *in)
{
	const struct fi_msg untagged = {in->parts, NULL, 3, ANY, in->bytes, 0};
	const struct fi_msg_tagged tagged = {in->parts, NULL, 3, ANY, TAG, 0, in->bytes, 0};
	struct fid_ep *ep = server->ep;

	if (form == MESSAGE)
		return family == FI_MSG ? fi_recvmsg(ep, &untagged, 0) :
					  fi_trecvmsg(ep, &tagged, 0);
	if (form == VECTOR)
		return family == FI_MSG ? fi_recvv(ep, in->parts, NULL, 3, ANY, in->bytes) :
					  fi_trecvv(ep, in->parts, NULL, 3, ANY, TAG, 0, in->bytes);
	return family == FI_MSG ? fi_recv(ep, in->bytes, in->length, NULL, ANY, in->bytes) :
				  fi_trecv(ep, in->bytes, in->length, NULL, ANY, TAG, 0, in->bytes);
}

static void
carry(uint64_t family, enum form sending, enum form receiving, size_t length)
{
	const bool has_data = sending >= WITH_DATA && sending != INJECT;
	const uint8_t *original = noise(length);
	struct buffer out = cut(memcpy(zeroed(length), original, length), length, length / 3);
	struct buffer in = cut(blank(length + 8), length + 8, length / 2);

	POST(receive(receiving, family, &in));
	POST(family == FI_MSG ? send_untagged(sending, &out) : send_tagged(sending, &out));
	/* No mode was offered, so the lists are the caller's again, as an injected buffer is. */
	memset(out.parts, 0, sizeof(out.parts));
	memset(in.parts, 0, sizeof(in.parts));
	if (sending >= INJECT)
		memset(out.bytes, 0, length);
	else
		ENTRY(client->sent, out.bytes, family | FI_SEND);
	ENTRY(server->received, in.bytes, family | FI_RECV | (has_data ? FI_REMOTE_CQ_DATA : 0),
	      length, .data = DATA, .tag = TAG);
	SAME(in.bytes, original, length);
	UNTOUCHED(in.bytes + length, 8);
}

static void
carry_every_form(enum fi_ep_type type, enum fi_progress progress)
{
	START(.type = type, .progress = progress,
	      .threading = progress == FI_PROGRESS_AUTO ? FI_THREAD_SAFE : FI_THREAD_DOMAIN);

	const size_t injected = client->info->tx_attr->inject_size;
	const size_t lengths[] = {0, 1, 999, injected,
				  RTE_MIN(client->info->ep_attr->max_msg_size, LARGE)};

	for (size_t i = 0; i < RTE_DIM(lengths); i++) {
		for (enum form form = PLAIN; form < (lengths[i] > injected ? INJECT : FORMS);
		     form++) {
			carry(FI_MSG, form, (form + i) % WITH_DATA, lengths[i]);
			if (type != FI_EP_DGRAM)
				carry(FI_TAGGED, form, (form + i) % WITH_DATA, lengths[i]);
		}
	}
	exchange(server, client, 100);
	QUIET(client->sent);
}

Test(messages, every_form_on_reliable_datagrams)
{
	carry_every_form(FI_EP_RDM, FI_PROGRESS_MANUAL);
	carry_every_form(FI_EP_RDM, FI_PROGRESS_AUTO);
}

Test(messages, every_form_on_a_connection)
{
	carry_every_form(FI_EP_MSG, FI_PROGRESS_MANUAL);
	carry_every_form(FI_EP_MSG, FI_PROGRESS_AUTO);
}

Test(messages, every_form_on_datagrams)
{
	size_t too_long;

	carry_every_form(FI_EP_DGRAM, FI_PROGRESS_MANUAL);
	too_long = client->info->ep_attr->max_msg_size + 1;
	GIVES(fi_senddata(client->ep, noise(too_long), too_long, NULL, 1, client->peer, NULL),
	      -FI_EMSGSIZE);
}

Test(messages, lists_may_be_empty_or_as_long_as_the_limit)
{
	START();

	const size_t count =
		RTE_MIN(client->info->tx_attr->iov_limit, server->info->rx_attr->iov_limit);
	struct iovec *gathered = zeroed(count * sizeof(*gathered));
	struct iovec *scattered = zeroed(count * sizeof(*scattered));

	for (size_t i = 0; i < count; i++) {
		gathered[i] = (struct iovec){noise(100 + i), 100 + i};
		scattered[i] = (struct iovec){blank(100 + i), 100 + i};
	}
	POST(fi_recvv(server->ep, scattered, NULL, count, ANY, scattered));
	POST(fi_sendv(client->ep, gathered, NULL, count, client->peer, gathered));
	ENTRY(server->received, scattered);
	for (size_t i = 0; i < count; i++)
		SAME(scattered[i].iov_base, gathered[i].iov_base, 100 + i);

	POST(fi_recvv(server->ep, NULL, NULL, 0, ANY, server));
	POST(fi_sendv(client->ep, NULL, NULL, 0, client->peer, client));
	ENTRY(server->received, server, FI_MSG | FI_RECV, 0);
}

Test(messages, reach_each_endpoint_of_a_domain_and_the_sender_itself)
{
	struct side *neighbour;

	START(.more_caps = FI_LOCAL_COMM);
	neighbour = side_beside(server);
	side_endpoint(neighbour, neighbour->info);
	WORKS(fi_enable(neighbour->ep));
	post_receive(server, 100);
	client->peer = side_meet(client, neighbour);
	exchange(client, neighbour, LARGE);
	exchange(neighbour, client, 100);
	server->peer = side_meet(server, neighbour);
	exchange(server, neighbour, 100);
	exchange(neighbour, client, LARGE);
	QUIET(server->received);

	client->peer = side_meet(client, client);
	exchange(client, client, 100);
	exchange(client, client, LARGE);
}

Test(messages, cross_ipv6)
{
	for (enum fi_ep_type type = FI_EP_MSG; type <= FI_EP_RDM; type++) {
		START(.type = type, .node = "::1");
		GIVES(name_of(&server->ep->fid).v6.sin6_family, AF_INET6);
		exchange(client, server, 1000);
		exchange(server, client, 1000);
	}
}

Test(messages, for_a_closed_endpoint_never_reach_the_next)
{
	uint8_t *out;

	START();
	exchange(client, server, 1);
	CLOSE(server->ep);
	side_endpoint(server, server->info);
	WORKS(fi_enable(server->ep));
	post_receive(server, 1);
	out = post_send(client, 1);
	ENTRY(client->sent, out, .error = FI_ECONNREFUSED);
	QUIET(server->received);
}
