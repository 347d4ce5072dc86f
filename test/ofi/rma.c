/* Reading and writing a peer's memory. */
#include "posts.h"

#define DATA   UINT64_C(0x1122334455667788)
#define OFFSET 13

SUITE(rma);

static ssize_t
post(uint64_t direction, enum form form, uint8_t *bytes, size_t length, uint64_t key)
{
	const struct iovec parts[] = {{bytes, length / 3},
				      {bytes + length / 3, length - length / 3}};
	const struct fi_rma_iov range = {OFFSET, length, key};
	const fi_addr_t peer = client->peer;
	const struct fi_msg_rma message = {parts, NULL, 2, peer, &range, 1, bytes, DATA};
	const bool reads = direction == FI_READ;
	struct fid_ep *ep = client->ep;

	switch (form) {
	case PLAIN:
		return reads ? fi_read(ep, bytes, length, NULL, peer, OFFSET, key, bytes) :
			       fi_write(ep, bytes, length, NULL, peer, OFFSET, key, bytes);
	case VECTOR:
		return (reads ? fi_readv : fi_writev)(ep, parts, NULL, 2, peer, OFFSET, key, bytes);
	case MESSAGE:
		return (reads ? fi_readmsg : fi_writemsg)(ep, &message, 0);
	case WITH_DATA:
		return fi_writedata(ep, bytes, length, NULL, DATA, peer, OFFSET, key, bytes);
	case MESSAGE_WITH_DATA:
		return fi_writemsg(ep, &message, FI_REMOTE_CQ_DATA);
	case INJECT:
		return fi_inject_write(ep, bytes, length, peer, OFFSET, key);
	default:
		return fi_inject_writedata(ep, bytes, length, DATA, peer, OFFSET, key);
	}
}

static void
write_and_read_back(enum form form, size_t length)
{
	const uint8_t *original = noise(length);
	uint8_t *out = memcpy(zeroed(length), original, length);
	uint8_t *in = blank(length);
	uint8_t *memory = blank(length + 2 * OFFSET);
	const uint64_t key = side_share(server, memory, length + 2 * OFFSET, READ_WRITE);

	POST(post(FI_WRITE, form, out, length, key));
	if (form < INJECT)
		ENTRY(client->sent, out, FI_RMA | FI_WRITE);
	memset(out, 0, length);
	if (form >= WITH_DATA && form != INJECT) {
		ENTRY(server->received, NULL, FI_RMA | FI_REMOTE_WRITE | FI_REMOTE_CQ_DATA,
		      .data = DATA);
		SAME(memory + OFFSET, original, length);
	}
	POST(post(FI_READ, form % WITH_DATA, in, length, key));
	ENTRY(client->sent, in, FI_RMA | FI_READ);
	SAME(in, original, length);
	UNTOUCHED(memory, OFFSET);
	UNTOUCHED(memory + OFFSET + length, OFFSET);
}

static void
try_every_form(enum fi_ep_type type)
{
	static const size_t lengths[] = {0, 1, 4000, LARGE};
	uint8_t *spared;

	START(.type = type, .order = FI_ORDER_RAW);
	cr_assert_geq(client->info->ep_attr->max_order_raw_size, LARGE);
	spared = post_receive(server, 10);
	for (size_t i = 0; i < RTE_DIM(lengths); i++)
		for (enum form form = PLAIN; form < (lengths[i] == LARGE ? INJECT : FORMS); form++)
			write_and_read_back(form, lengths[i]);
	QUIET(server->received);
	post_send(client, 10);
	ENTRY(server->received, spared);
}

Test(rma, every_form_lands_and_takes_no_receive)
{
	try_every_form(FI_EP_RDM);
	try_every_form(FI_EP_MSG);
}

Test(rma, one_request_reaches_as_many_regions_as_the_limit)
{
	START(.caps = FI_RMA);

	const size_t count = client->info->tx_attr->rma_iov_limit;
	struct fi_rma_iov *ranges = zeroed((count + 1) * sizeof(*ranges));
	uint8_t **memories = zeroed(count * sizeof(*memories));
	uint8_t *out = noise(count * 100);
	struct iovec part = {out, count * 100};
	struct fi_msg_rma message = {&part, NULL, 1, client->peer, ranges, count, client, 0};

	cr_assert_gt(count, 1);
	for (size_t i = 0; i < count; i++) {
		memories[i] = blank(100 + i);
		ranges[i] = (struct fi_rma_iov){
			i, 100, side_share(server, memories[i], 100 + i, READ_WRITE)};
	}
	POST(fi_writemsg(client->ep, &message, FI_DELIVERY_COMPLETE));
	ENTRY(client->sent, client, FI_RMA | FI_WRITE);
	for (size_t i = 0; i < count; i++)
		SAME(memories[i] + i, out + 100 * i, 100);
	part.iov_base = blank(part.iov_len);
	POST(fi_readmsg(client->ep, &message, 0));
	ENTRY(client->sent, client, FI_RMA | FI_READ);
	SAME(part.iov_base, out, part.iov_len);
	message.rma_iov_count++;
	FAILS(fi_writemsg(client->ep, &message, 0));
}

static void
refused(uint64_t direction, size_t length, uint64_t key)
{
	uint8_t *bytes = direction == FI_READ ? blank(length) : noise(length);
	struct entry entry;

	POST(post(direction, PLAIN, bytes, length, key));
	entry = NEXT(client->sent);
	cr_assert(entry.context == bytes && entry.flags == (FI_RMA | direction));
	cr_assert(entry.error == FI_EACCES || entry.error == FI_EKEYREJECTED ||
			  entry.error == FI_ENOKEY,
		  "%s", fi_strerror(entry.error));
	if (direction == FI_READ)
		UNTOUCHED(bytes, length);
}

Test(rma, wrong_key_right_or_range_fails_that_request_alone)
{
	uint8_t *memory;
	uint64_t key;

	START();
	memory = blank(100);
	refused(FI_WRITE, 10, side_share(server, memory, 100, FI_REMOTE_READ));
	refused(FI_READ, 10, side_share(server, noise(100), 100, FI_REMOTE_WRITE));
	key = side_share(server, memory, 100, FI_SEND | FI_RECV | FI_READ | FI_WRITE);
	refused(FI_WRITE, 10, key);
	refused(FI_READ, 10, key);
	key = side_share(server, memory, 100, READ_WRITE);
	refused(FI_WRITE, 100 - OFFSET + 1, key);
	refused(FI_READ, 100 - OFFSET + 1, key);
	refused(FI_WRITE, 10, key + 1);
	refused(FI_READ, 10, key + 1);
	UNTOUCHED(memory, 100);
	exchange(client, server, 10);
	QUIET(server->received);
}

Test(rma, endpoint_that_is_no_target_is_not_written_through)
{
	uint8_t *memory;

	START(.caps = FI_MSG | FI_SEND | FI_RECV | FI_RMA | FI_READ | FI_WRITE);
	memory = blank(100);
	POST(post(FI_WRITE, PLAIN, noise(10), 10, side_share(server, memory, 100, READ_WRITE)));
	cr_assert_neq(NEXT(client->sent).error, 0);
	UNTOUCHED(memory, 100);
}

Test(rma, claimed_orders_hold_under_loss)
{
	const uint64_t order = FI_ORDER_RAW | FI_ORDER_WAW | FI_ORDER_SAW;
	uint8_t *out[10];
	uint8_t *memory;
	uint8_t *in;
	uint64_t key;

	set_parameter("DEV", LOOPBACK ",loss=10%,reorder=10%,seed=2");
	START(.order = order);
	cr_assert_geq(client->info->ep_attr->max_order_waw_size, LARGE);
	memory = blank(LARGE + OFFSET);
	in = blank(LARGE);
	key = side_share(server, memory, LARGE + OFFSET, READ_WRITE);
	for (size_t i = 0; i < RTE_DIM(out); i++) {
		out[i] = noise(LARGE);
		POST(post(FI_WRITE, PLAIN, out[i], LARGE, key));
	}
	POST(post(FI_READ, PLAIN, in, LARGE, key));
	post_send(client, 1);
	ENTRY(server->received, post_receive(server, 1));
	SAME(memory + OFFSET, out[RTE_DIM(out) - 1], LARGE);
	for (size_t i = 0; i < RTE_DIM(out) + 2; i++)
		WORKS(NEXT(client->sent).error);
	SAME(in, out[RTE_DIM(out) - 1], LARGE);
}

Test(rma, write_waits_for_a_read_and_completions_keep_their_order_if_asked)
{
	struct fi_info *hints = named_hints();
	uint8_t *original = noise(LARGE + OFFSET);
	uint8_t *memory = memcpy(zeroed(LARGE + OFFSET), original, LARGE + OFFSET);
	uint8_t *buffers[] = {blank(LARGE), noise(LARGE), noise(1)};
	uint64_t key;

	set_parameter("DEV", LOOPBACK ",loss=10%,seed=3");
	client = SIDE();
	server = SIDE();
	hints->ep_attr->type = FI_EP_RDM;
	hints->tx_attr->msg_order = FI_ORDER_WAR;
	hints->tx_attr->comp_order = FI_ORDER_STRICT;
	WORKS(fi_getinfo(VERSION, NULL, NULL, 0, hints, &hints));
	side_endpoint(client, keep_info(hints));
	side_endpoint(server, hints);
	sides_join(client, server);
	key = side_share(server, memory, LARGE + OFFSET, READ_WRITE);
	POST(post(FI_READ, PLAIN, buffers[0], LARGE, key));
	POST(post(FI_WRITE, PLAIN, buffers[1], LARGE, key));
	POST(send_with(client, buffers[2], 1, 0));
	for (size_t i = 0; i < RTE_DIM(buffers); i++)
		ENTRY(client->sent, buffers[i]);
	SAME(buffers[0], original + OFFSET, LARGE);

	/* The second is over while the first still waits for its receive. */
	buffers[0] = post_tagged_send(client, LARGE, 1);
	buffers[1] = post_tagged_send(client, 1, 2);
	ENTRY(server->received, post_tagged_receive(server, 1, 2, 0));
	QUIET(client->sent);
	post_tagged_receive(server, LARGE, 1, 0);
	ENTRY(client->sent, buffers[0]);
	ENTRY(client->sent, buffers[1]);
}
