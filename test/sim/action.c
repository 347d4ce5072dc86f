/* Draws the next thing to happen, by the plan's weights, and does it. */
#include "scenario.h"

static enum action
draw_action(void)
{
	const uint32_t *weights = sim.plan.weights;
	enum action action = 0;
	uint64_t ticket = 0;

	ARRAY_EACH(weight, weights, ACTION_COUNT)
		ticket += *weight;
	for (ticket = between(0, ticket - 1); ticket >= weights[action]; action++)
		ticket -= weights[action];
	return action;
}

void
act(void)
{
	static void (*const on_pair[ACTION_COUNT])(struct pair *) = {
		[ACTION_CANCEL_PEER] = cancel_peer,
		[ACTION_WATCH] = change_watch,
		[ACTION_CHANGE_TOKEN] = change_token,
		[ACTION_RENEW] = grant_renew,
		[ACTION_USE_GROUP] = group_use,
		[ACTION_REMOVE_PEER] = remove_peer,
		[ACTION_FORGE_COMPLAINT] = forge_complaint,
	};
	enum action action = draw_action();
	struct pair *pair = ONE_OF(sim.pairs, sim.pair_count);
	struct endpoint *endpoint = chance(0.5) ? pair->source : pair->target;

	sim.is_disturbed |= action > ACTION_FLUSH;
	switch (action) {
	case ACTION_FLUSH:
		if (is_running(endpoint))
			MUST(wharf_loop_flush(endpoint->node->loop));
		break;
	case ACTION_CANCEL:
		cancel_any();
		break;
	case ACTION_SUSPEND:
		state_disturb(pair->source, WHARF_STATE_SUSPENDED);
		break;
	case ACTION_BREAK:
		state_disturb(chance(0.3) ? endpoint->queue : endpoint, WHARF_STATE_ERROR);
		break;
	case ACTION_WATERMARK:
		arm_watermark(pair->target->queue);
		break;
	case ACTION_REBIND:
		rebind(endpoint->node);
		break;
	case ACTION_SHUT_DOWN:
		connection_shut_down(endpoint);
		break;
	default:
		if (action <= ACTION_PEEK)
			post_burst(pair, WHARF_OP_SEND + (action - ACTION_SEND));
		else if (on_pair[action] != NULL)
			on_pair[action](pair);
		else
			mishap_strike(action);
		break;
	}
}

void
tend(double probability)
{
	ARRAY_EACH(endpoint, sim.endpoints, sim.plan.is_plain ? 0 : sim.endpoint_count)
		if (is_running(endpoint) && chance(probability))
			state_tend(endpoint);
}
