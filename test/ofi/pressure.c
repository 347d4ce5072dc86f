/* Full queues say to try again, and lose nothing. */
#include "posts.h"

#define DEPTH 8

SUITE(pressure);

static uint32_t numbers[2000];

Test(pressure, full_endpoint_says_to_try_again_until_a_request_ends)
{
	uint8_t *bytes;

	START(.depth = DEPTH);
	bytes = noise(LARGE);
	for (size_t i = 0; i < DEPTH; i++) {
		WORKS(fi_trecv(client->ep, blank(1), 1, NULL, ANY, i, 0, NULL));
		WORKS(fi_tsend(client->ep, bytes, LARGE, NULL, client->peer, i, NULL));
	}
	GIVES(fi_recv(client->ep, bytes, 1, NULL, ANY, NULL), -FI_EAGAIN);
	GIVES(fi_send(client->ep, bytes, LARGE, NULL, client->peer, NULL), -FI_EAGAIN);

	ENTRY(server->received, post_tagged_receive(server, LARGE, 0, 0));
	ENTRY(client->sent, NULL);
	WORKS(fi_send(client->ep, bytes, LARGE, NULL, client->peer, NULL));
	post_tagged_send(server, 1, 0);
	ENTRY(client->received, NULL);
	WORKS(fi_recv(client->ep, blank(1), 1, NULL, ANY, NULL));
}

/* Reads all that there is, which must be the next in order. It is how many have now been read. */
static size_t
drain(struct fid_cq *cq, const uint32_t *contexts, size_t count)
{
	struct fi_cq_tagged_entry entry;
	ssize_t result;

	while ((result = fi_cq_read(cq, &entry, 1)) == 1)
		cr_assert_eq(entry.op_context, &contexts[count++]);
	GIVES(result, -FI_EAGAIN);
	return count;
}

/* Each end posts until it is refused, and only then reads its queue. */
static void
flood(bool injects)
{
	const size_t total = RTE_DIM(numbers);
	uint32_t *in = zeroed(sizeof(numbers));
	size_t sends = 0;
	size_t sent = 0;
	size_t receives = 0;
	size_t received = 0;
	const uint64_t since = now_us();

	bytes_fill(numbers, sizeof(numbers), 1);
	while (received < total || (!injects && sent < total)) {
		while (sends < total &&
		       expect_posted(
			       HERE, "a send",
			       injects ? fi_inject(client->ep, &numbers[sends], 4, client->peer) :
					 fi_send(client->ep, &numbers[sends], 4, NULL, client->peer,
						 &numbers[sends])))
			sends++;
		while (receives < total && expect_posted(HERE, "a receive",
							 fi_recv(server->ep, &in[receives], 4, NULL,
								 ANY, &in[receives])))
			receives++;
		expect_patiently(HERE, "the flood to end", since);
		sent = drain(client->sent, numbers, sent);
		received = drain(server->received, in, received);
	}
	SAME(in, numbers, sizeof(numbers));
}

Test(pressure, nothing_is_lost_whichever_queue_is_the_narrowest)
{
	START(.depth = DEPTH);
	flood(false);
	flood(true);
	START(.cq_size = DEPTH);
	flood(false);
	START(.type = FI_EP_MSG, .cq_size = DEPTH, .depth = 4 * DEPTH);
	flood(false);
}

Test(pressure, writes_with_data_outnumber_the_targets_queue)
{
	uint64_t key;

	START(.cq_size = DEPTH);
	key = side_share(server, blank(8), 8, FI_REMOTE_WRITE);
	for (uint64_t i = 0; i < 200; i++)
		POST(fi_inject_writedata(client->ep, &i, 8, i, client->peer, 0, key));
	a_while();
	for (uint64_t i = 0; i < 200; i++)
		GIVES(ENTRY(server->received, NULL).data, i);
}

Test(pressure, queue_holds_as_many_unposted_completions_as_it_was_asked_to)
{
	const size_t count = 3000;
	uint64_t word = 0;
	uint64_t key;

	START(.cq_size = count);
	key = side_share(server, blank(8), 8, FI_REMOTE_WRITE);
	for (size_t i = 0; i < count; i++) {
		POST(fi_writedata(client->ep, &word, 8, NULL, i, client->peer, 0, key, NULL));
		ENTRY(client->sent, NULL);
	}
	for (size_t i = 0; i < count; i++)
		GIVES(ENTRY(server->received, NULL).data, i);
}

Test(pressure, idle_receives_of_many_endpoints_do_not_fill_their_queue)
{
	static char byte;

	START(.cq_size = 1, .depth = 1024);
	for (int i = 0; i < 6; i++) {
		struct side other = *server;

		side_endpoint(&other, server->info);
		WORKS(fi_enable(other.ep));
		for (int j = 0; j < 1000; j++)
			WORKS(fi_recv(other.ep, &byte, 1, NULL, ANY, NULL));
	}
	exchange(client, server, 10);
}

Test(pressure, datagrams_to_a_dead_peer_succeed_and_give_their_room_back)
{
	struct sockaddr_in dead = {.sin_family = AF_INET,
				   .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
	int silent = socket(AF_INET, SOCK_DGRAM, 0);
	fi_addr_t nowhere;
	uint8_t byte = 0;

	WORKS(bind(silent, (void *)&dead, sizeof(dead)));
	WORKS(getsockname(silent, (void *)&dead, &(socklen_t){sizeof(dead)}));
	START(.type = FI_EP_DGRAM);
	GIVES(fi_av_insert(client->av, &dead, 1, &nowhere, 0, NULL), 1);
	WORKS(fi_send(client->ep, &byte, 1, NULL, nowhere, &byte));
	while (fi_inject(client->ep, &byte, 1, nowhere) == 0)
		continue;
	ENTRY(client->sent, &byte);
	exchange(client, server, 10);
}
