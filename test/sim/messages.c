/*
 * The model of a plain run's sends and receives, where two messages may be alike.
 *
 * A receive's bytes are checked when it completes. Order and number are checked
 * at the end of the run, when it is known which sends failed: an empty message
 * does not say which it is.
 */
#include "scenario.h"

static uint64_t
received_bytes(const struct request *receive)
{
	return RTE_MIN(receive->completion.length, receive->buffer.length);
}

static bool
could_be(const struct request *send, const struct request *receive, const uint8_t *bytes,
	 uint64_t length)
{
	return send->op == WHARF_OP_SEND && send->flaw == FLAW_NONE && send->posted_at != 0 &&
	       send->pair->target == receive->endpoint &&
	       send->buffer.length == receive->completion.length &&
	       memcmp(send->message, bytes, length) == 0;
}

void
plain_receive_check(struct request *receive, const uint8_t *bytes, uint64_t length)
{
	const struct endpoint *sender =
		endpoint_named(receive->endpoint->node, receive->completion.peer);

	memcpy(receive->head, bytes, RTE_MIN(length, sizeof(receive->head)));

	ARRAY_EACH(send, sim.requests, sim.request_count) {
		if (send->endpoint == sender && could_be(send, receive, bytes, length)) {
			receive->pair = send->pair;
			/* If it is really a later twin of this send, that only overtakes more. */
			order_effect(send);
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
plain_messages_check(const struct pair *pair)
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
