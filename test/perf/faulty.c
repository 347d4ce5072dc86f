/*
 * Linked between wharf-perf and Wharf, this commits the fault that $FAULT names, once
 * in each test: to the twentieth payload, atomic or nop, or to the message that starts it.
 */
#include <stdatomic.h>
#include <string.h>

#include <rte_byteorder.h>

#include "control.h"

#define VICTIM	    20
#define PAYLOAD_MIN 100 /* Anything shorter is part of the checking. */

/* The names that the linker's --wrap looks for. */
__typeof__(wharf_post) real_post __asm__("__real_wharf_post");
__typeof__(wharf_post) faulty_post __asm__("__wrap_wharf_post");
__typeof__(wharf_send) real_send __asm__("__real_wharf_send");
__typeof__(wharf_send) faulty_send __asm__("__wrap_wharf_send");
__typeof__(wharf_cq_poll) real_poll __asm__("__real_wharf_cq_poll");
__typeof__(wharf_cq_poll) faulty_poll __asm__("__wrap_wharf_cq_poll");

static atomic_uint payloads;
static _Thread_local struct wharf_request previous;
static char unasked; /* The context of a request that wharf-perf must not hear of. */

static bool
is(const char *fault)
{
	const char *chosen = getenv("FAULT");

	return chosen != NULL && strcmp(chosen, fault) == 0;
}

static void
flip(const struct wharf_request *request)
{
	if (request->op != WHARF_OP_ATOMIC) {
		((uint8_t *)request->buffer)[request->length - 1] ^= 1;
		return;
	}
	/* An `and` or an `or` would hide one bit half of the time. */
	for (uint64_t i = 0; i < request->length; i++)
		((uint8_t *)request->atomic.operand)[i] ^= UINT8_MAX;
}

/* Spoils what the request has beyond its bytes. */
static void
mislabel(struct wharf_request *request)
{
	if (request->flags & WHARF_TAGGED) {
		request->match.tag++;
	} else if (request->flags & WHARF_INVALIDATE) {
		request->flags &= ~WHARF_INVALIDATE;
		request->remote = (struct wharf_remote){0};
	} else if (request->op == WHARF_OP_ATOMIC) {
		request->atomic = (struct wharf_atomic){.op = WHARF_ATOMIC_READ,
							.type = request->atomic.type};
	} else {
		request->value++;
	}
}

static void
post_unasked(struct wharf_endpoint *endpoint, struct wharf_request request)
{
	request.context = &unasked;
	if (request.op == WHARF_OP_ATOMIC)
		request.buffer = NULL;
	real_post(endpoint, &request, 1);
}

static int
post_badly(struct wharf_endpoint *endpoint, struct wharf_request request)
{
	if (is("lose") || is("delay"))
		return 1;
	if (is("flip"))
		flip(&request);
	if (is("mislabel"))
		mislabel(&request);
	if (is("shorten"))
		request.length--;
	if (is("misplace"))
		request.remote = previous.remote;
	if (is("repeat"))
		post_unasked(endpoint, previous);
	if (is("double"))
		post_unasked(endpoint, request);
	return real_post(endpoint, &request, 1);
}

/* Tokens stay in turn, or the server could renew one before the late request had used it. */
static int
post_before_previous(struct wharf_endpoint *endpoint, struct wharf_request request)
{
	struct wharf_request late = previous;
	int result;

	if (request.flags & WHARF_INVALIDATE) {
		late.remote = request.remote;
		request.remote = previous.remote;
	}
	result = real_post(endpoint, &request, 1);
	real_post(endpoint, &late, 1);
	return result;
}

static bool
is_payload(const struct wharf_request *request)
{
	return request->op == WHARF_OP_ATOMIC || request->op == WHARF_OP_NOP ||
	       (request->op != WHARF_OP_RECEIVE && request->length >= PAYLOAD_MIN);
}

int
faulty_post(struct wharf_endpoint *endpoint, const struct wharf_request *requests,
	    unsigned int count __rte_unused)
{
	const struct wharf_request *request = &requests[0];
	unsigned int turn;
	int result;

	if (!is_payload(request))
		return real_post(endpoint, request, 1);
	turn = ++payloads;
	if (turn == VICTIM)
		result = post_badly(endpoint, *request);
	else if (turn == VICTIM + 1 && is("delay"))
		result = post_before_previous(endpoint, *request);
	else
		result = real_post(endpoint, request, 1);
	previous = *request;
	return result;
}

int
faulty_poll(struct wharf_cq *cq, struct wharf_completion *completions, unsigned int count)
{
	int taken = real_poll(cq, completions, count);
	int kept = 0;

	for (int i = 0; i < taken; i++)
		if (completions[i].context != &unasked)
			completions[kept++] = completions[i];
	return taken < 0 ? taken : kept;
}

/* The context of a control message is the message. */
int
faulty_send(struct wharf_endpoint *endpoint, wharf_peer_t peer, const void *buffer, size_t length,
	    void *context)
{
	struct message *message = context;
	const struct {
		const char *fault;
		uint64_t *field;
	} fields[] = {
		{"kind", &message->kind},	   {"operation", &message->plan.operation},
		{"test", &message->plan.test},	   {"size", &message->plan.size},
		{"window", &message->plan.window}, {"datagram", &message->plan.datagram_bytes},
		{"endpoint", &message->endpoint},  {"flags", &message->plan.flags},
		{"policy", &message->plan.policy},
	};

	if (message->kind != RTE_LE64(MESSAGE_START))
		return real_send(endpoint, peer, buffer, length, context);
	payloads = 0;
	for (size_t i = 0; i < RTE_DIM(fields); i++)
		if (is(fields[i].fault))
			*fields[i].field = UINT64_MAX;
	return real_send(endpoint, peer, buffer, length, context);
}
