#include "kinds.h"

uint32_t
side_id(const struct side *side)
{
	return wharf_endpoint_address(side->endpoint).endpoint;
}

bool
side_knows(const struct side *side, wharf_peer_t peer, const struct side *other)
{
	struct wharf_address expected = wharf_endpoint_address(other->endpoint);
	struct wharf_address address;

	OK(wharf_peer_query(side->loop, peer, &address, NULL));
	return memcmp(&address, &expected, sizeof(address)) == 0;
}

void
side_revive(const struct side *side)
{
	SET_STATE(side, RESET);
	SET_STATE(side, READY);
}

void
side_call(struct side *caller, const struct side *listener, const void *data, size_t length)
{
	side_aim(caller, listener);
	OK(wharf_connect(caller->endpoint, caller->peer, data, length));
	caller->peer = WHARF_PEER_ANY;
}

void
side_connect(struct side *caller, const struct side *listener, struct side *acceptor)
{
	side_call(caller, listener, NULL, 0);
	OK(wharf_accept(acceptor->endpoint, OWN_EVENT(listener, CALL).call, NULL, 0));
	acceptor->peer = WHARF_PEER_ANY;
	OWN_EVENT(caller, CONNECTED);
	OWN_EVENT(acceptor, CONNECTED);
}

struct wharf_event
side_check_own_event(const char *where, const struct side *side, enum wharf_event_kind kind)
{
	struct wharf_event event = side_check_event(where, side, kind);

	if (event.endpoint != side->endpoint ||
	    event.context != wharf_endpoint_context(side->endpoint))
		check_fail(where, "\"%s\" is another endpoint's", wharf_event_name(kind));
	return event;
}

void
side_check_no_event(const char *where, const struct side *side)
{
	struct wharf_event event;

	sides_run_for(A_WHILE_US);
	if (side_take_event(side, false, &event))
		check_fail(where, "\"%s\" came", wharf_event_name(event.kind));
}

void
side_check_error(const char *where, struct side *side)
{
	job_check_unasked(where, side, WHARF_OP_FLUSHED);
	side_check_own_event(where, side, WHARF_EVENT_ENDPOINT_ERROR);
	if (side_info(side).state != WHARF_STATE_ERROR)
		check_fail(where, "the endpoint is in state %u", side_info(side).state);
}

void
job_check_wrong_kind(const char *where, const struct job *job)
{
	struct wharf_completion completion = job_check_status(where, job, WHARF_STATUS_NO_ENDPOINT);

	if (completion.cause != WHARF_CAUSE_KIND || completion.effect != WHARF_EFFECT_NONE)
		check_fail(where, "it has cause %u and effect %u", completion.cause,
			   completion.effect);
}
