/* Groups. The fixture's server is the group. */
#include "kinds.h"

#define MEMBERS 3

SUITE(groups);

static struct side *members[MEMBERS];

/* The middle one is on another loop. */
static void
start_with_members(void)
{
	START(.spare_loops = 1, .server.endpoint.kind = WHARF_KIND_GROUP);
	members[2] = BESIDE(server, RELIABLE);
	members[1] = side_open(server->device, (struct side_options){.loop.listen = ":0"});
	members[0] = BESIDE(server, RELIABLE);
	for (size_t i = 0; i < MEMBERS; i++)
		OK(wharf_group_add(server->endpoint, members[i]->endpoint));
}

static void
check_resolves_to(struct side *const *expected, size_t count)
{
	wharf_peer_t handles[WHARF_GROUP_MAX];

	cr_assert_eq(SUCCEEDS(ASK(client, RESOLVE)).length, count);
	cr_assert_eq(wharf_group_members(client->loop, client->peer, handles, WHARF_GROUP_MAX),
		     (int)count);
	for (size_t i = 0; i < count; i++)
		cr_assert(side_knows(client, handles[i], expected[i]), "member %zu is another", i);
}

#define RESOLVES_TO(...)                                                                           \
	check_resolves_to((struct side *[]){__VA_ARGS__}, RTE_DIM(((struct side *[]){__VA_ARGS__})))

static void
check_went_to(const struct job *send, struct side *member)
{
	size_t length = send->length;

	RECEIVES(post_receive(member, blank(length), length), send->request.buffer, length);
	cr_assert(side_knows(client, SUCCEEDS(send).peer, member));
}

Test(groups, requests_go_to_each_member_in_turn_or_by_hint)
{
	static const uint16_t hints[] = {2, 2, 0, 1, MEMBERS, UINT16_MAX - 1};
	wharf_peer_t two[3] = {WHARF_PEER_ANY};
	struct job *sends[4 * MEMBERS];
	uint8_t *memory = noise(8);
	uint8_t *copy = blank(8);
	size_t first = 0;

	start_with_members();
	check_resolves_to(members, MEMBERS);
	cr_assert_eq(wharf_group_members(client->loop, client->peer, two, 2), MEMBERS);
	cr_assert(two[1] != WHARF_PEER_ANY && two[2] == WHARF_PEER_ANY);

	for (size_t i = 0; i < RTE_DIM(sends); i++) {
		size_t length = i % 4 == 3 ? PULLED_BYTES : 100;

		sends[i] = post_send(client, noise(length), length);
	}
	while (first < MEMBERS && !side_knows(client, SUCCEEDS(sends[0]).peer, members[first]))
		first++;
	for (size_t i = 0; i < RTE_DIM(sends); i++)
		check_went_to(sends[i], members[(first + i) % MEMBERS]);

	for (size_t i = 0; i < RTE_DIM(hints); i++)
		check_went_to(ASK(client, SEND, .buffer = noise(8), .length = 8,
				  .flags = WHARF_HINTED, .hint = hints[i]),
			      members[hints[i] % MEMBERS]);
	cr_assert_eq(SUCCEEDS(ASK(client, READ, .buffer = copy, .length = 8, .flags = WHARF_HINTED,
				  .hint = 1, .remote = side_share(server, memory, 8, READ_WRITE)))
			     .peer,
		     two[1]);
	SAME(copy, memory, 8);
}

Test(groups, resolving_again_shows_who_has_left_or_failed)
{
	struct side *heir;

	start_with_members();
	check_resolves_to(members, MEMBERS);
	OK(wharf_group_remove(server->endpoint, members[0]->endpoint));
	check_went_to(ASK(client, SEND, .buffer = noise(8), .length = 8, .flags = WHARF_HINTED),
		      members[0]);
	RESOLVES_TO(members[1], members[2]);
	OK(wharf_group_add(server->endpoint, members[0]->endpoint));
	RESOLVES_TO(members[1], members[2], members[0]);

	SET_STATE(members[2], SUSPENDED);
	OWN_EVENT(members[2], SUSPENDED);
	SET_STATE(members[1], ERROR);
	IN_ERROR(members[1]);
	OWN_EVENT(server, GROUP_ERROR);
	ENDS(ASK(client, NOP, .flags = WHARF_HINTED), NO_ENDPOINT);
	RESOLVES_TO(members[2], members[0]);
	SET_STATE(members[1], RESET);
	RESOLVES_TO(members[2], members[0]);
	SET_STATE(members[1], READY);
	RESOLVES_TO(members[1], members[2], members[0]);

	side_close_endpoint(members[2]);
	RESOLVES_TO(members[1], members[0]);
	side_close(members[1]);
	RESOLVES_TO(members[0]);
	NO_EVENT(server);

	SET_STATE(server, ERROR);
	OWN_EVENT(server, GROUP_ERROR);
	ENDS(ASK(client, RESOLVE), NO_ENDPOINT);
	heir = BESIDE(server, GROUP);
	side_close_endpoint(server);
	OK(wharf_group_add(heir->endpoint, members[0]->endpoint));
	side_aim(client, heir);
	RESOLVES_TO(members[0]);
}

Test(groups, hold_from_no_members_to_the_most)
{
	struct side *all[WHARF_GROUP_MAX + 1];

	START(.server.endpoint.kind = WHARF_KIND_GROUP, .client_keys = "mtu=576");
	for (size_t i = 0; i < RTE_DIM(all); i++)
		all[i] = BESIDE(server, RELIABLE, .send_depth = 1, .receive_depth = 1);
	OK(wharf_group_add(server->endpoint, all[0]->endpoint));
	cr_assert_eq(wharf_group_members(client->loop, client->peer, NULL, 0), 0);
	WRONG_KIND(post_send(client, noise(8), 8));

	for (size_t i = 1; i < WHARF_GROUP_MAX; i++)
		OK(wharf_group_add(server->endpoint, all[i]->endpoint));
	REFUSED(wharf_group_add(server->endpoint, all[WHARF_GROUP_MAX]->endpoint), ENOSPC, "group");
	check_resolves_to(all, WHARF_GROUP_MAX);
	check_went_to(ASK(client, SEND, .buffer = noise(8), .length = 8, .flags = WHARF_HINTED,
			  .hint = WHARF_GROUP_MAX - 1),
		      all[WHARF_GROUP_MAX - 1]);

	for (size_t i = 0; i < WHARF_GROUP_MAX; i++)
		OK(wharf_group_remove(server->endpoint, all[i]->endpoint));
	check_resolves_to(NULL, 0);
	WRONG_KIND(post_send(client, noise(8), 8));
	cr_assert_eq(side_stats(server).held_messages, 0);

	side_aim(client, all[0]);
	WRONG_KIND(ASK(client, RESOLVE));
	EXCHANGE(client, all[0], 8);
}

Test(groups, members_may_be_unreliable)
{
	uint8_t *message = noise(8);
	struct side *sender;
	struct job *receives[2];

	START(.server.endpoint.kind = WHARF_KIND_GROUP);
	for (size_t i = 0; i < RTE_DIM(receives); i++) {
		members[i] = BESIDE(server, UNRELIABLE);
		receives[i] = post_receive(members[i], blank(8), 8);
		OK(wharf_group_add(server->endpoint, members[i]->endpoint));
	}
	/* The address table is the loop's, so any of its endpoints may resolve for the rest. */
	check_resolves_to(members, RTE_DIM(receives));
	sender = BESIDE(client, UNRELIABLE);
	EVENTUALLY(
		(SUCCEEDS(post_send(sender, message, 8)), receives[0]->done && receives[1]->done));
	RECEIVES(receives[0], message, 8);
	RECEIVES(receives[1], message, 8);
}
