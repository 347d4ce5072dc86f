/* Groups: their members at the owner, and what a sender has resolved them to. */
#include <wharf/group.h>

#include "base/address.h"
#include "base/error.h"
#include "core/flow/outbound.h"
#include "core/operation/operation.h"

/* NOLINTNEXTLINE(misc-redundant-expression): they are defined apart, and must stay equal. */
_Static_assert(WHARF_GROUP_MAX == WIRE_MEMBERS_MAX, "any group can be sent");

/* Members are on any loops. Runners take this too, so no loop call is made under it. */
static pthread_mutex_t membership = PTHREAD_MUTEX_INITIALIZER;

static int
join(struct wharf_endpoint *group, struct wharf_endpoint *member)
{
	unsigned int count = 0;

	if (member->group != NULL)
		return wf_fail(EEXIST, "the endpoint is in a group already: remove it from that");
	LIST_EACH(link, &group->members)
		count++;
	if (count == WHARF_GROUP_MAX)
		return wf_fail(ENOSPC, "a group has at most %d members: open another",
			       WHARF_GROUP_MAX);
	member->group = group;
	wf_list_insert_before(&group->members, &member->members);
	return 0;
}

static void
part(struct wharf_endpoint *member)
{
	member->group = NULL;
	wf_list_remove(&member->members);
}

int
wharf_group_add(struct wharf_endpoint *group, struct wharf_endpoint *member)
{
	int error;

	WF_REQUIRE(group);
	WF_REQUIRE(member);
	if (group->options.kind != WHARF_KIND_GROUP)
		return wf_fail(EINVAL, "`group` is another kind: open it as WHARF_KIND_GROUP");
	if (member->options.kind > WHARF_KIND_UNRELIABLE)
		return wf_fail(
			EINVAL,
			"that kind of endpoint cannot be a member: add a reliable or unreliable one");
	if (member->loop != group->loop && !member->loop->listening)
		return wf_fail(EINVAL, "senders could not reach the member: make its loop listen");
	pthread_mutex_lock(&membership);
	error = join(group, member);
	pthread_mutex_unlock(&membership);
	return error;
}

int
wharf_group_remove(struct wharf_endpoint *group, struct wharf_endpoint *member)
{
	bool found;

	WF_REQUIRE(group);
	WF_REQUIRE(member);
	pthread_mutex_lock(&membership);
	found = member->group == group;
	if (found)
		part(member);
	pthread_mutex_unlock(&membership);
	return found ? 0 : wf_fail(ENOENT, "the endpoint is not a member of that group");
}

void
wf_group_leave(struct wharf_endpoint *endpoint)
{
	pthread_mutex_lock(&membership);
	if (endpoint->group != NULL)
		part(endpoint);
	LIST_EACH(link, &endpoint->members)
		part(OWNER(link, struct wharf_endpoint, members));
	pthread_mutex_unlock(&membership);
}

void
wf_group_member_failed(const struct wharf_endpoint *endpoint)
{
	pthread_mutex_lock(&membership);
	if (endpoint->group != NULL)
		wf_endpoint_raise(endpoint->group,
				  &(struct wharf_event){.kind = WHARF_EVENT_GROUP_ERROR});
	pthread_mutex_unlock(&membership);
}

enum wire_result
wf_group_serve(struct flow *flow, const struct ask *ask)
{
	struct wire_members *list;
	enum wire_result result = wf_flow_judge(flow);
	uint32_t count = 0;
	void *room;

	if (flow->endpoint->options.kind != WHARF_KIND_GROUP)
		return RESULT_WRONG_KIND;
	if (result == RESULT_OK)
		result = wf_source_answer(flow, ask->number, sizeof(*list), &room);
	if (result != RESULT_OK)
		return result;
	list = memset(room, 0, sizeof(*list));
	pthread_mutex_lock(&membership);
	LIST_EACH(link, &flow->endpoint->members) {
		const struct wharf_endpoint *member = OWNER(link, struct wharf_endpoint, members);
		const struct wharf_address address = wharf_endpoint_address(member);

		if (!wf_endpoint_is_up(member))
			continue;
		memcpy(list->at[count].ip, address.ip, sizeof(address.ip));
		list->at[count].port = le16(address.port);
		list->at[count++].endpoint = le32(address.endpoint);
	}
	pthread_mutex_unlock(&membership);
	list->count = le32(count);
	return RESULT_OK;
}

static void
free_members(struct wharf_loop *loop, struct members *members)
{
	for (uint32_t i = 0; members != NULL && i < members->count; i++)
		wf_peer_unuse(loop, members->at[i]);
	free(members);
}

void
wf_group_forget(struct wharf_loop *loop, struct peer *peer)
{
	struct members *members = peer->members;

	peer->members = NULL;
	free_members(loop, members);
}

static enum wharf_status
read_members(struct wharf_loop *loop, const struct wire_members *list, struct members *members)
{
	for (; members->count < le32(list->count); members->count++) {
		const struct wire_member *member = &list->at[members->count];
		struct wharf_address address = {.port = le16(member->port),
						.endpoint = le32(member->endpoint)};
		const struct peer *peer;

		memcpy(address.ip, member->ip, sizeof(address.ip));
		if (address.port == 0 || !wf_address_is_one_host(&address) ||
		    !wf_loop_reaches(loop, &address))
			return WHARF_STATUS_REMOTE_OPERATION;
		peer = wf_peer_meet(loop, &address);
		if (peer == NULL)
			return WHARF_STATUS_LOCAL_OPERATION;
		members->at[members->count] = peer->handle;
		wf_peer_use(loop, peer->handle);
	}
	return WHARF_STATUS_OK;
}

struct ending
wf_group_resolved(struct request *request)
{
	const struct wire_members *list = (const void *)request->work.buffer.base;
	struct wharf_loop *loop = request->work.endpoint->loop;
	struct peer *group = wf_peer_find(&loop->peer_slots, request->work.peer);
	uint32_t count = le32(list->count);
	enum wharf_status status;
	struct members *members;

	if (count > WIRE_MEMBERS_MAX)
		return wf_failure(WHARF_STATUS_RESPONSE_LENGTH, false);
	request->envelope.length = count;
	if (group == NULL)
		return ENDED_WELL;
	members = calloc(1, sizeof(*members) + count * sizeof(members->at[0]));
	status = members == NULL ? WHARF_STATUS_LOCAL_OPERATION : read_members(loop, list, members);
	if (status != WHARF_STATUS_OK) {
		free_members(loop, members);
		return wf_failure(status, false);
	}
	wf_group_forget(loop, group);
	group->members = members;
	wf_routes_forget(loop);
	return ENDED_WELL;
}

struct peer *
wf_group_pick(struct wharf_loop *loop, struct members *members, const struct work *work)
{
	uint32_t index = members->turn;

	if (members->count == 0)
		return NULL;
	if (wf_work_flags(work) & WHARF_HINTED)
		index = work->hint % members->count;
	else
		members->turn = (index + 1) % members->count;
	return wf_peer_find(&loop->peer_slots, members->at[index]);
}

struct listing {
	wharf_peer_t group;
	wharf_peer_t *members;
	unsigned int count;
};

static int
list_members(struct wharf_loop *loop, void *argument)
{
	const struct listing *listing = argument;
	const struct peer *group = wf_peer_find(&loop->peer_slots, listing->group);

	if (group == NULL)
		return wf_fail_no_peer(listing->group);
	if (group->members == NULL)
		return 0;
	wf_copy(listing->members, group->members->at,
		RTE_MIN(listing->count, group->members->count) * sizeof(wharf_peer_t));
	return (int)group->members->count;
}

int
wharf_group_members(struct wharf_loop *loop, wharf_peer_t group, wharf_peer_t *members,
		    unsigned int count)
{
	WF_REQUIRE(loop);
	if (count > 0)
		WF_REQUIRE(members);
	return wf_loop_call(loop, list_members, &(struct listing){group, members, count});
}
