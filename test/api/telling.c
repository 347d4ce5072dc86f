/* Bad arguments to the calls that wait, arm and count. */
#include <sys/resource.h>

#include "fixture.h"

SUITE(telling);

Test(telling, null_handle_is_refused_except_by_a_close)
{
	struct wharf_event event = {.size = sizeof(event)};
	struct wharf_counter *counter;
	struct wharf_member member;
	struct wharf_count count = {0};

	REFUSED(wharf_cq_arm(NULL, 0), EINVAL, "`cq`");
	REFUSED(wharf_cq_fd(NULL), EINVAL, "`cq`");
	REFUSED(wharf_cq_moderate(NULL, 0, 0), EINVAL, "`cq`");
	REFUSED(wharf_cq_query(NULL, NULL, NULL), EINVAL, "`cq`");
	REFUSED(wharf_cq_interrupt(NULL), EINVAL, "`cq`");
	REFUSED(wharf_counter_open(NULL, NULL, &counter), EINVAL, "`loop`");
	REFUSED(wharf_counter_read(NULL, &count), EINVAL, "`counter`");
	REFUSED(wharf_counter_add(NULL, count), EINVAL, "`counter`");
	REFUSED(wharf_counter_set(NULL, count), EINVAL, "`counter`");
	REFUSED(wharf_counter_wait(NULL, 0, 0, 0), EINVAL, "`counter`");
	REFUSED(wharf_counter_arm(NULL, 0, 0), EINVAL, "`counter`");
	REFUSED(wharf_counter_fd(NULL), EINVAL, "`counter`");
	REFUSED(wharf_counter_interrupt(NULL), EINVAL, "`counter`");
	REFUSED(wharf_event_poll(NULL, &event), EINVAL, "`loop`");
	REFUSED(wharf_event_wait(NULL, &event, 0), EINVAL, "`loop`");
	REFUSED(wharf_event_fd(NULL), EINVAL, "`loop`");
	REFUSED(wharf_event_interrupt(NULL), EINVAL, "`loop`");
	REFUSED(wharf_event_arm(NULL), EINVAL, "`loop`");
	REFUSED(wharf_set_open(NULL, NULL), EINVAL, "`set`");
	REFUSED(wharf_set_add(NULL, &member), EINVAL, "`set`");
	REFUSED(wharf_set_remove(NULL, &member), EINVAL, "`set`");
	REFUSED(wharf_set_poll(NULL, &member, 1), EINVAL, "`set`");
	REFUSED(wharf_set_wait(NULL, &member, 1, 0), EINVAL, "`set`");
	REFUSED(wharf_set_arm(NULL), EINVAL, "`set`");
	REFUSED(wharf_set_fd(NULL), EINVAL, "`set`");
	REFUSED(wharf_set_interrupt(NULL), EINVAL, "`set`");
	OK(wharf_counter_close(NULL));
	OK(wharf_set_close(NULL));
}

Test(telling, each_kind_of_event_has_its_own_name)
{
	for (int kind = WHARF_EVENT_PORT_UP; kind <= WHARF_EVENT_PIN_LIMIT; kind++) {
		for (int earlier = 0; earlier < kind; earlier++)
			cr_assert_str_neq(wharf_event_name(kind), wharf_event_name(earlier));
	}
	cr_assert_str_eq(wharf_event_name(WHARF_EVENT_PIN_LIMIT + 1), "unknown");
}

static void
check_members_refused(struct wharf_set *set)
{
	const struct wharf_member good = {WHARF_MEMBER_CQ, .cq = client->cq};
	const struct {
		struct wharf_member member;
		const char *words;
	} bad[] = {
		{{0, .cq = client->cq}, "kind"},
		{{WHARF_MEMBER_EVENTS + 1, .cq = client->cq}, "kind"},
		{{WHARF_MEMBER_COUNTER, .counter = NULL}, "NULL"},
		{{WHARF_MEMBER_CQ, 2, .cq = client->cq}, "WHARF_ARM_"},
		{{WHARF_MEMBER_EVENTS, WHARF_ARM_SOLICITED, .loop = client->loop}, "flags"},
		{{WHARF_MEMBER_CQ, .cq = client->cq, .reserved = 1}, "reserved"},
	};

	for (size_t i = 0; i < RTE_DIM(bad); i++) {
		REFUSED(wharf_set_add(set, &bad[i].member), EINVAL, bad[i].words);
		REFUSED(wharf_set_remove(set, &bad[i].member), EINVAL, bad[i].words);
	}
	REFUSED(wharf_set_add(set, NULL), EINVAL, "`member`");
	REFUSED(wharf_set_remove(set, &good), ENOENT, "member");
	OK(wharf_set_add(set, &good));
	REFUSED(wharf_set_add(set, &good), EEXIST, "already");
}

Test(telling, wrong_values_are_refused_with_the_reason)
{
	struct wharf_cq_options options = {.size = sizeof(options), .depth = 4};
	struct wharf_counter *counter;
	struct wharf_member member;
	struct wharf_set *set;
	struct rlimit files;
	struct wharf_cq *cq;

	START(.client.cq = options);
	options.moderation_count = 5;
	REFUSED(wharf_cq_open(client->loop, &options, &cq), EINVAL, "depth, 4");
	REFUSED(wharf_cq_moderate(client->cq, 5, 0), EINVAL, "depth, 4");
	REFUSED(wharf_cq_arm(client->cq, 2), EINVAL, "WHARF_ARM_");
	REFUSED(wharf_cq_query(client->cq, &(struct wharf_cq_options){0}, NULL), EINVAL, "size");
	REFUSED(wharf_cq_query(client->cq, NULL, &(struct wharf_cq_info){0}), EINVAL, "size");
	REFUSED(wharf_event_poll(client->loop, &(struct wharf_event){0}), EINVAL, "size");
	REFUSED(wharf_event_wait(client->loop, &(struct wharf_event){0}, 0), EINVAL, "size");
	REFUSED(wharf_event_poll(client->loop, NULL), EINVAL, "`event`");
	REFUSED(wharf_counter_open(client->loop, &(struct wharf_counter_options){0}, &counter),
		EINVAL, "size");
	REFUSED(wharf_set_open(&(struct wharf_set_options){0}, &set), EINVAL, "size");

	OK(wharf_set_open(NULL, &set));
	REFUSED(wharf_set_wait(set, &member, 0, 0), EINVAL, "`count`");
	REFUSED(wharf_set_poll(set, NULL, 1), EINVAL, "`ready`");
	check_members_refused(set);

	getrlimit(RLIMIT_NOFILE, &files);
	setrlimit(RLIMIT_NOFILE, &(struct rlimit){0, files.rlim_max});
	REFUSED(wharf_set_fd(set), EMFILE, "ulimit");
	setrlimit(RLIMIT_NOFILE, &files);
	OK(wharf_set_fd(set));
	OK(wharf_set_close(set));
}
