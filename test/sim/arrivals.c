/*
 * What each completion on the receiving side holds. Outside a plain run no two messages of a pair
 * have the same envelope, so even a peek says which one it found.
 */
#include "scenario.h"

struct wharf_completion
envelope_of(const struct request *send)
{
	struct wharf_completion envelope = {.length = send->buffer.length,
					    .endpoint = send->pair->target->options.id};

	if (send->flags & WHARF_TAGGED) {
		envelope.flags |= WHARF_COMPLETION_TAGGED;
		envelope.tag = send->match.tag;
	}
	if (send->flags & WHARF_INVALIDATE) {
		envelope.flags |= WHARF_COMPLETION_INVALIDATED;
		envelope.key = send->grant->remote.key;
	}
	if (send->flags & WHARF_IMMEDIATE) {
		envelope.flags |= WHARF_COMPLETION_IMMEDIATE;
		envelope.immediate = send->value;
	}
	if (send->flags & WHARF_SOLICITED)
		envelope.flags |= WHARF_COMPLETION_SOLICITED;
	return envelope;
}

static bool
is_described(const struct request *send, const struct wharf_completion *completion)
{
	struct wharf_completion envelope = envelope_of(send);

	return envelope.length == completion->length && envelope.endpoint == completion->endpoint &&
	       envelope.flags == (completion->flags & ~WHARF_COMPLETION_MORE) &&
	       envelope.tag == completion->tag && envelope.immediate == completion->immediate;
}

struct request *
send_described(const struct endpoint *source, const struct endpoint *queue,
	       const struct wharf_completion *completion)
{
	ARRAY_EACH(send, sim.requests, sim.request_count)
		if (send->op == WHARF_OP_SEND && send->endpoint == source &&
		    send->pair->target->queue == queue && is_described(send, completion))
			return send;
	return NULL;
}

/* The message that a completion of this receive or peek describes. */
static struct request *
identify(struct request *receive)
{
	const struct wharf_completion *completion = &receive->completion;
	const struct endpoint *queue = receive->endpoint;
	struct request *send =
		send_described(endpoint_named(queue->node, completion->peer), queue, completion);

	CHECK(send != NULL && send->posted_at != 0 && send->flaw == FLAW_NONE, "contents",
	      "%s has a message of %" PRIu64 ", with flags %#x and tag %#" PRIx64
	      ", that was never sent",
	      describe(receive), completion->length, completion->flags, completion->tag);
	if (trial.is_tracing)
		trace("%s has %s", describe(receive), describe(send));
	CHECK(receive->meant != NULL ? send == receive->meant : matches(receive, send), "matching",
	      "%s does not match %s", describe(receive), describe(send));
	CHECK(send->session == send->pair->target->connection.session ||
		      queue != send->pair->target,
	      "connection", "%s came by way of a later connection", describe(send));
	order_effect(send);
	if (send->flags & WHARF_INVALIDATE)
		grant_end(send->pair, send->grant);
	if (receive->op == WHARF_OP_RECEIVE && (receive->flags & WHARF_CLAIM))
		return send;
	if (receive->op == WHARF_OP_RECEIVE || (receive->flags & (WHARF_CLAIM | WHARF_DISCARD))) {
		CHECK(send->taker == NULL, "exactly once", "%s has %s, which %s took",
		      describe(receive), describe(send), describe(send->taker));
		send->taker = receive;
	}
	receive->waited_until = RTE_MAX(receive->waited_until, send->posted_at);
	return send;
}

static void
deliver(struct request *request)
{
	CHECK(request->delivered_at == 0, "exactly once", "%s was delivered again",
	      describe(request));
	request->delivered_at = next_moment();
	if (request->landed_at == 0)
		request->landed_at = request->delivered_at;
	outcome_check(request);
}

static void
check_bytes(struct request *receive, const uint8_t *bytes, uint64_t length)
{
	struct request *send = identify(receive);

	CHECK(memcmp(send->message, bytes, length) == 0, "contents", "%s does not hold %s",
	      describe(receive), describe(send));
	deliver(send);
}

/* How many bytes of the message the buffer has. */
static uint64_t
kept_bytes(const struct request *receive)
{
	const struct wharf_completion *completion = &receive->completion;

	CHECK((completion->status == WHARF_STATUS_TRUNCATED) ==
		      (completion->length > receive->buffer.length),
	      "completion", "%s had a message of %" PRIu64, describe(receive), completion->length);
	CHECK(completion->status == WHARF_STATUS_OK || completion->kept == receive->buffer.length,
	      "completion", "%s says that it kept %" PRIu64, describe(receive), completion->kept);
	return RTE_MIN(completion->length, receive->buffer.length);
}

void
receive_check(struct request *receive)
{
	uint64_t length = receive->flags & WHARF_DISCARD ? 0 : kept_bytes(receive);

	CHECK(buffer_is_blank(&receive->buffer, length), "bounds",
	      "%s was written past its message", describe(receive));
	if (sim.plan.is_plain)
		plain_receive_check(receive, buffer_gather(&receive->buffer), length);
	else
		check_bytes(receive, buffer_gather(&receive->buffer), length);
}

/* The bytes are blanked once they are checked, so any that land again, or elsewhere, show. */
static void
check_multi_message(struct request *receive)
{
	uint8_t *base = receive->buffer.pieces[0].iov_base;
	uint8_t *bytes =
		receive->completion.status == WHARF_STATUS_OK ? receive->completion.buffer : base;
	uint64_t length = kept_bytes(receive), left = base + receive->buffer.length - bytes;

	CHECK(bytes >= base && left <= receive->buffer.length && length <= left, "bounds",
	      "%s has a message outside it", describe(receive));
	CHECK(bytes == base || left >= RTE_MAX(receive->value, UINT64_C(1)), "multi-receive",
	      "%s took a message with only %" PRIu64 " left", describe(receive), left);
	check_bytes(receive, bytes, length);
	buffer_blank(bytes, length);
	receive->used_bytes += length;
}

static bool
could_overflow(const struct request *receive, uint64_t left)
{
	ARRAY_EACH(send, sim.requests, sim.request_count)
		if (send->op == WHARF_OP_SEND && send->taker != receive && matches(receive, send) &&
		    send->buffer.length > left)
			return true;
	return false;
}

void
multi_check(struct request *receive)
{
	uint64_t used = receive->completion.length, left = receive->buffer.length - used;

	if (receive->completion.flags & WHARF_COMPLETION_MORE) {
		check_multi_message(receive);
		return;
	}
	CHECK(used <= receive->buffer.length && (receive->has_holes ? used >= receive->used_bytes :
								      used == receive->used_bytes),
	      "multi-receive", "%s used %" PRIu64 " for messages of %" PRIu64, describe(receive),
	      used, receive->used_bytes);
	CHECK(buffer_is_blank(&receive->buffer, receive->has_holes ? used : 0), "bounds",
	      "%s was written outside its messages", describe(receive));
	CHECK(left == 0 || left < receive->value || could_overflow(receive, left), "multi-receive",
	      "%s ended with %" PRIu64 " left", describe(receive), left);
}

void
peek_check(struct request *peek)
{
	struct request *send = identify(peek);

	if (peek->flags & WHARF_DISCARD) {
		deliver(send);
	} else if (peek->flags & WHARF_CLAIM) {
		send->claim = peek->completion.claim;
		claim_keep(peek->endpoint, send);
	} else {
		peek->found = send;
	}
}

void
written_check(struct endpoint *endpoint, const struct wharf_completion *completion)
{
	const struct endpoint *source = endpoint_named(endpoint->node, completion->peer);

	ARRAY_EACH(write, sim.requests, sim.request_count) {
		if (write->op != WHARF_OP_WRITE || write->endpoint != source ||
		    write->pair->target != endpoint || !(write->flags & WHARF_IMMEDIATE) ||
		    !is_described(write, completion))
			continue;
		if (trial.is_tracing)
			trace("%s is announced", describe(write));
		order_effect(write);
		CHECK(write_is_whole(write), "notification",
		      "the immediate of %s came before its data", describe(write));
		deliver(write);
		return;
	}
	violation("contents", "endpoint %td has an immediate that no write carried",
		  endpoint - sim.endpoints);
}
