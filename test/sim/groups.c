/* The model of a run's one group: who is in it, and which member a request goes to. */
#include "scenario.h"

/* The members as the node last resolved them. None if any of their handles has been removed. */
static int
members_at(struct node *node, wharf_peer_t members[WHARF_GROUP_MAX])
{
	int count =
		wharf_group_members(node->loop, peer_of(node, sim.group), members, WHARF_GROUP_MAX);

	MUST(count);
	ARRAY_EACH(member, members, count)
		if (was_removed(node, *member))
			return 0;
	return count;
}

void
group_aim(struct request *request)
{
	struct node *node = request->endpoint->node;
	wharf_peer_t members[WHARF_GROUP_MAX];
	int count = sim.group == NULL ? 0 : members_at(node, members);

	for (int i = 0; i < count; i++) {
		if (members[i] != request->peer)
			continue;
		request->flags |= WHARF_HINTED;
		request->hint = i + count * between(0, 100);
		request->group = peer_of(node, sim.group);
	}
}

static void
set_membership(struct endpoint *endpoint, bool is_member)
{
	if (endpoint->is_member != is_member)
		endpoint->membership_ns = now_ns();
	endpoint->is_member = is_member;
}

void
group_leave(struct endpoint *closed)
{
	ARRAY_EACH(endpoint, sim.endpoints, sim.endpoint_count)
		if (endpoint == closed || closed == sim.group)
			set_membership(endpoint, false);
}

static void
change_membership(struct endpoint *endpoint)
{
	bool joins = !endpoint->is_member;

	if (sim.group->handle == NULL || endpoint->handle == NULL || endpoint->node->is_client ||
	    !is_kind(endpoint, WHARF_KIND_RELIABLE) || (!joins && chance(0.7)))
		return;
	trace("endpoint %td %s the group", endpoint - sim.endpoints, joins ? "joins" : "leaves");
	MUST((joins ? wharf_group_add : wharf_group_remove)(sim.group->handle, endpoint->handle));
	set_membership(endpoint, joins);
}

static struct request *
add_to_group(struct pair *pair, enum wharf_op op)
{
	struct request *request = add_request(pair->source, op, 0, 0);

	request->pair = pair;
	request->group = peer_of(pair->source->node, sim.group);
	return request;
}

/* One at a time, so that the members which the node has are those that it fetched. */
static void
resolve(struct pair *pair)
{
	struct node *node = pair->source->node;

	if (node->resolve != NULL && !node->resolve->is_done)
		return;
	node->resolve = add_to_group(pair, WHARF_OP_RESOLVE);
	node->resolve->peer = node->resolve->group;
	post(node->resolve, 1);
}

/* As many requests as there are members, so that each should get one. */
static void
post_round(struct pair *pair)
{
	struct request *first = &sim.requests[sim.request_count];
	wharf_peer_t members[WHARF_GROUP_MAX];
	int count = members_at(pair->source->node, members);

	for (int i = 0; i < count; i++)
		add_to_group(pair, WHARF_OP_NOP)->round = first;
	if (count > 0)
		post(first, count);
}

void
group_use(struct pair *pair)
{
	struct pair *to_group;

	if (sim.group == NULL || !is_kind(pair->source, WHARF_KIND_RELIABLE))
		return;
	/* The same for all of an endpoint's pairs. */
	for (to_group = sim.group_pairs; to_group->source != NULL; to_group++)
		if (to_group->source == pair->source)
			break;
	to_group->source = pair->source;
	to_group->target = sim.group;
	if (chance(0.3))
		for (uint64_t left = between(1, 4); left > 0; left--)
			change_membership(ONE_OF(sim.pairs, sim.pair_count)->target);
	else if (can_post(pair->source, false))
		(chance(0.5) ? resolve : post_round)(to_group);
}

void
resolve_check(const struct request *resolve)
{
	struct node *node = resolve->endpoint->node;
	wharf_peer_t members[WHARF_GROUP_MAX];
	bool is_listed[MAX_ENDPOINTS] = {false};
	int count = members_at(node, members);

	if (count == 0 && node->removal_count != 0)
		return;
	CHECK(resolve->completion.length == (uint64_t)count, "group", "%s miscounts its members",
	      describe(resolve));
	ARRAY_EACH(member, members, count)
		is_listed[endpoint_named(node, *member) - sim.endpoints] = true;
	ARRAY_EACH(endpoint, sim.endpoints, sim.endpoint_count) {
		uint64_t changed_ns = RTE_MAX(endpoint->closed_ns, endpoint->opened_ns);

		CHECK(RTE_MAX(changed_ns, endpoint->membership_ns) >= resolve->posted_ns ||
			      is_listed[endpoint - sim.endpoints] ==
				      (endpoint->is_member && is_up(endpoint)),
		      "group", "%s is wrong about endpoint %td", describe(resolve),
		      endpoint - sim.endpoints);
	}
}

void
round_check(const struct request *request)
{
	const struct request *other = request->round;

	for (; other < sim.requests + sim.request_count && other->round == request->round;
	     other++) {
		if (other == request || other->done_at == 0)
			continue;
		CHECK(other->completion.peer != request->completion.peer, "group",
		      "%s and %s went to one member", describe(other), describe(request));
		sim.coverage->group_rounds++;
	}
}
