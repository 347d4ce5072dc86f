/* Priorities. wire.c checks their DSCP. */
#include "kinds.h"

SUITE(priorities);

#define SENDERS_MAX  600
#define BULK_BYTES   (8 * KIB)
#define URGENT_BYTES (12 * KIB)

/* How many of the transfers that were waiting before the message completed after it. */
static size_t
race(struct side *urgent, struct side **bulk, size_t senders, uint8_t *source,
     struct wharf_remote remote)
{
	struct job *writes[SENDERS_MAX];
	size_t overtaken = 0;
	struct job *send;

	side_freeze(server);
	for (size_t i = 0; i < senders; i++)
		writes[i] = post_write(bulk[i], source, BULK_BYTES, remote);
	send = post_send(urgent, source, URGENT_BYTES);
	side_thaw(server);
	SUCCEEDS(send);
	for (size_t i = 0; i < senders; i++) {
		SUCCEEDS(writes[i]);
		overtaken += send->turn < writes[i]->turn;
	}
	return overtaken;
}

/* The message is longer than each transfer, so that merely taking turns would leave it last. */
Test(priorities, urgent_message_overtakes_what_others_have_waiting)
{
	uint8_t *source = noise(URGENT_BYTES);
	struct side *bulk[SENDERS_MAX];
	struct wharf_remote remote;
	struct side *urgent;
	size_t senders;

	/* With small packets, the transfers are several times what a channel has in flight. */
	START(.server.loop.flags = WHARF_LOOP_MANUAL, .client_keys = "mtu=576");
	/* A pipe has more in flight, whatever the MTU. */
	senders = side_limits(client).flags & WHARF_DEVICE_SHARES_MEMORY ? SENDERS_MAX : 100;
	remote = side_share(server, blank(BULK_BYTES), BULK_BYTES, READ_WRITE);
	urgent = BESIDE(client, RELIABLE, .priority = 9);
	for (size_t i = 0; i < senders; i++)
		bulk[i] = BESIDE(client, RELIABLE, .send_depth = 1, .receive_depth = 1);
	EXCHANGE(client, server, 8);
	EXCHANGE(urgent, server, 8);

	/* A damaged link may lose the message itself, and then it has another try. */
	for (int tries = network_is_damaged() ? 30 : 1;
	     race(urgent, bulk, senders, source, remote) < senders / 3;)
		cr_assert(--tries > 0, "it waited its turn");
}

Test(priorities, any_can_answer_a_client_that_does_not_listen)
{
	static const uint32_t pairs[][2] = {{0, 4}, {4, 0}, {2, 15}, {15, 15}};

	START(.spare_loops = 1);
	for (size_t i = 0; i < RTE_DIM(pairs); i++) {
		struct side *asker = side_open(
			client->device, (struct side_options){.endpoint.priority = pairs[i][0]});
		struct side *answerer = BESIDE(server, RELIABLE, .priority = pairs[i][1]);

		side_aim(asker, answerer);
		answerer->peer = EXCHANGE(asker, answerer, 8).peer;
		cr_assert_eq(EXCHANGE(answerer, asker, 8).peer, asker->peer);
		EXCHANGE(answerer, asker, PULLED_BYTES);
		EXCHANGE(asker, answerer, PULLED_BYTES);
		side_close(asker);
	}
}
