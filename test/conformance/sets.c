/* Sets of completion queues, counters and loops' events, and the events' own descriptor. */
#include "descriptor.h"

SUITE(sets);

static struct wharf_set *set;

/* Members are known by a letter, which is their context. */
static struct wharf_member
add(const char *letter, struct wharf_member member)
{
	member.context = (void *)letter;
	OK(wharf_set_add(set, &member));
	return member;
}

/* The letters of up to `count` members that are ready. */
static const char *
poll_some(unsigned int count)
{
	static char letters[9];
	struct wharf_member ready[8];
	int found = OK(wharf_set_poll(set, ready, count));

	memset(letters, 0, sizeof(letters));
	for (int i = 0; i < found; i++)
		letters[i] = *(const char *)ready[i].context;
	return letters;
}

#define READY(letters) cr_assert_str_eq(poll_some(8), letters)

/* A memif link comes up after its loops are open. Asking about it raises that event now. */
static void
discard_port_events(void)
{
	struct wharf_event event = {.size = sizeof(event)};

	for (int i = 0; i < 2; i++) {
		const struct side *side = i == 0 ? server : client;

		EVENTUALLY(side_limits(side).flags & WHARF_DEVICE_LINK_UP);
		while (OK(wharf_event_poll(side->loop, &event)) > 0)
			continue;
	}
}

/* No receive is posted, so the queue is below any watermark. */
static void
raise_event(const struct side *side)
{
	OK(wharf_endpoint_arm_watermark(side->endpoint, 1));
}

Test(sets, say_which_members_are_ready_across_loops)
{
	struct wharf_set_options options = {.size = sizeof(options), .context = &options};
	struct wharf_counter *counter;
	struct wharf_member queue;
	struct wharf_member ready;

	START();
	discard_port_events();
	side_neglect(server);
	OK(wharf_set_open(&options, &set));
	cr_assert_eq(wharf_set_context(set), &options);
	OK(wharf_counter_open(client->loop, NULL, &counter));
	queue = add("q", (struct wharf_member){WHARF_MEMBER_CQ, .cq = server->cq});
	add("c", (struct wharf_member){WHARF_MEMBER_COUNTER, .counter = counter});
	add("e", (struct wharf_member){WHARF_MEMBER_EVENTS, .loop = client->loop});
	REFUSED(wharf_set_wait(set, &ready, 1, MILLISECOND_US), ETIMEDOUT, "member");

	post_receive(server, NULL, 0);
	post_send(client, NULL, 0);
	cr_assert_eq(wharf_set_wait(set, &ready, 1, PATIENCE_US), 1);
	SAME(&ready, &queue, sizeof(ready));
	READY("q");

	/* A counter is ready once for a change, and the others while they have something. */
	OK(wharf_counter_add(counter, (struct wharf_count){.failures = 1}));
	raise_event(client);
	READY("ceq");
	READY("eq");
	for (int i = 0; i < 4; i++)
		cr_assert_str_eq(poll_some(1), i % 2 ? "q" : "e");
	cr_assert_eq(jobs_collect(server->cq), 1);
	EVENT(client, WATERMARK);
	READY("");

	deliver(client, server, 0, 0);
	OK(wharf_set_remove(set, &queue));
	READY("");
	OK(wharf_set_add(set, &queue));
	READY("q");

	OK(wharf_counter_add(counter, (struct wharf_count){.successes = 1}));
	OK(wharf_counter_close(counter));
	READY("q");
	raise_event(client);
	fixture_stop();
	READY("");
	OK(wharf_set_close(set));
}

Test(sets, have_one_descriptor_and_respect_flags_and_moderation)
{
	struct wharf_set *other;
	struct wharf_member ready;
	int fd;

	START(.server.cq.moderation_count = 2);
	discard_port_events();
	side_neglect(server);
	OK(wharf_set_open(NULL, &set));
	OK(wharf_set_open(NULL, &other));
	add("q", (struct wharf_member){WHARF_MEMBER_CQ, .cq = server->cq});
	OK(wharf_set_add(other, &(struct wharf_member){WHARF_MEMBER_CQ, WHARF_ARM_SOLICITED,
						       .cq = server->cq}));
	fd = OK(wharf_set_fd(set));

	for (int round = 0; round < 2; round++) {
		cr_assert_eq(wharf_set_arm(set), 0);
		deliver(client, server, 0, 0);
		cr_assert_not(readable(fd));
		deliver(client, server, 0, 0);
		cr_assert(readable(fd));
		cr_assert_eq(wharf_set_arm(set), 1);
		cr_assert(readable(fd));
		cr_assert_eq(wharf_set_poll(other, &ready, 1), 0);
		/* The set is never polled, as is usual after fi_trywait(). */
		cr_assert_eq(jobs_collect(server->cq), 2);
	}
	cr_assert_not(readable(wharf_cq_fd(server->cq)));

	cr_assert_eq(wharf_set_arm(set), 0);
	raise_event(client);
	add("e", (struct wharf_member){WHARF_MEMBER_EVENTS, .loop = client->loop});
	cr_assert(readable(fd));
	OK(wharf_set_close(set));

	deliver(client, server, WHARF_SOLICITED, 0);
	cr_assert_eq(wharf_set_poll(other, &ready, 1), 1);
	OK(wharf_set_close(other));
}

Test(sets, event_descriptor_is_readable_while_there_is_an_event)
{
	struct wharf_event event = {.size = sizeof(event)};
	struct side *other;
	int fd;

	START();
	discard_port_events();
	other = side_beside(server, (struct wharf_endpoint_options){0});
	REFUSED(wharf_event_wait(server->loop, &event, MILLISECOND_US), ETIMEDOUT, "event");
	raise_event(other);
	fd = OK(wharf_event_fd(server->loop));
	raise_event(server);
	for (int i = 0; i < 2; i++) {
		cr_assert(readable(fd));
		cr_assert_eq(wharf_event_wait(server->loop, &event, WHARF_FOREVER), 1);
		cr_assert_eq(event.kind, WHARF_EVENT_WATERMARK);
		cr_assert_eq(event.context, i == 0 ? other : server);
	}
	cr_assert_not(readable(fd));

	raise_event(other);
	cr_assert(readable(fd));
	side_close_endpoint(other);
	cr_assert_not(readable(fd));
	cr_assert_eq(wharf_event_poll(server->loop, &event), 0);
}
