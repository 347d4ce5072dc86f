/*
 * The model of sends and receives.
 *
 * A receive's bytes are checked when it completes. Order and number are checked
 * at the end of the run, when it is known which sends failed: an empty message
 * does not say which it is.
 */
#include <inttypes.h>

#include "scenario.h"

static struct endpoint *
endpoint_at(const struct wharf_address *address)
{
	ARRAY_EACH(node, sim.nodes, sim.node_count) {
		/* A client's port changes, but it is its host's only one outside the listeners'. */
		bool has_port = node->is_client ? address->port >= FIRST_PORT + MAX_NODES :
						  address->port == node->address.port;

		if (has_port && memcmp(address->ip, node->address.ip, sizeof(address->ip)) == 0 &&
		    address->endpoint < node->endpoint_count)
			return &node->endpoints[address->endpoint];
	}
	return NULL;
}

/* A completion's handle is the one to reply with, unless the sender has moved since. */
static void
remember_guest(struct node *node, const struct endpoint *sender, wharf_peer_t handle, uint16_t port)
{
	struct known_peer *peer = &node->peers[sender - sim.endpoints];

	if (port != sender->node->address.port || (peer->handle != 0 && !peer->is_guest))
		return;
	peer->handle = handle;
	peer->is_guest = true;
}

struct endpoint *
sender_of(const struct request *receive)
{
	struct node *node = receive->endpoint->node;
	wharf_peer_t handle = receive->completion.peer;
	struct wharf_address address;
	struct endpoint *sender = NULL;

	ARRAY_EACH(removal, node->removals, node->removal_count)
		if (removal->handle == handle)
			return removal->endpoint;
	if (wharf_peer_query(node->loop, handle, &address, NULL) == 0)
		sender = endpoint_at(&address);
	CHECK(sender != NULL, "sender", "%s names nobody", describe(receive));
	remember_guest(node, sender, handle, address.port);
	return sender;
}

static uint64_t
received_bytes(const struct request *receive)
{
	return RTE_MIN(receive->completion.length, receive->buffer.length);
}

static bool
could_be(const struct request *send, const struct request *receive, const uint8_t *bytes,
	 uint64_t length)
{
	return send->op == WHARF_OP_SEND && send->flaw == FLAW_NONE &&
	       send->pair->target == receive->endpoint &&
	       send->buffer.length == receive->completion.length &&
	       memcmp(send->message, bytes, length) == 0;
}

void
receive_check(struct request *receive)
{
	const struct endpoint *sender = sender_of(receive);
	uint64_t length = received_bytes(receive);
	const uint8_t *bytes;

	CHECK((receive->completion.status == WHARF_STATUS_TRUNCATED) ==
		      (receive->completion.length > length),
	      "completion", "%s had a message of %" PRIu64, describe(receive),
	      receive->completion.length);
	CHECK(buffer_is_blank(&receive->buffer, length), "bounds",
	      "%s was written past its message", describe(receive));
	bytes = buffer_gather(&receive->buffer);
	memcpy(receive->head, bytes, RTE_MIN(length, sizeof(receive->head)));

	ARRAY_EACH(send, sim.requests, sim.request_count) {
		if (send->endpoint == sender && could_be(send, receive, bytes, length)) {
			receive->pair = send->pair;
			/* If it is really a later twin of this send, that only overtakes more. */
			memory_overtake(send);
			return;
		}
	}
	violation("contents", "%s holds a message of %" PRIu64 " that was never sent",
		  describe(receive), receive->completion.length);
}

static bool
was_received_by(const struct request *send, const struct request *receive)
{
	return send->completion.effect != WHARF_EFFECT_NONE &&
	       could_be(send, receive, receive->head,
			RTE_MIN(received_bytes(receive), sizeof(receive->head)));
}

/* A message that was held goes with its endpoint. */
static bool
may_be_missing(const struct request *send)
{
	return send->completion.status != WHARF_STATUS_OK ||
	       send->pair->target->closed_ns >= send->posted_ns;
}

/*
 * The receives, in the order posted, must be the sends, in the order posted, less
 * some that may be missing. `explained[n]` is whether the sends so far can
 * account for exactly the first n receives.
 */
void
messages_check(const struct pair *pair)
{
	static const struct request *receives[MAX_REQUESTS];
	bool explained[MAX_REQUESTS + 1] = {true};
	size_t count = 0, most = 0;

	ARRAY_EACH(receive, sim.requests, sim.request_count)
		if (receive->op == WHARF_OP_RECEIVE && receive->pair == pair)
			receives[count++] = receive;

	ARRAY_EACH(send, sim.requests, sim.request_count) {
		if (send->op != WHARF_OP_SEND || send->pair != pair)
			continue;
		most = RTE_MIN(most + 1, count);
		for (size_t n = most + 1; n-- > 0;)
			explained[n] = (explained[n] && may_be_missing(send)) ||
				       (n > 0 && explained[n - 1] &&
					was_received_by(send, receives[n - 1]));
		while (most > 0 && !explained[most])
			most--;
		CHECK(explained[most], "delivery", "%s was not received in its turn",
		      describe(send));
	}
	CHECK(most == count, "delivery",
	      "%s holds a message that is repeated, out of turn, or was said to have no effect",
	      describe(receives[most]));
}
