/* Creating, attaching, listing, resetting and destroying, and a queue's status. */
#include <stdio.h>

#include "blocked.h"
#include "task.h"

QUEUE_SUITE(life);

static char *
name_of(size_t length, unsigned int number)
{
	char *name = memset(zeroed(length + 1), '.', length);

	name[snprintf(name, length, "%u", number)] = '-';
	return name;
}

Test(life, names_are_any_bytes_and_each_mistake_has_its_error)
{
	const char *names[] = {"a", "A", "ab", " \n\x1b\xff/%s", name_of(WHARF_QUEUE_NAME_MAX, 1)};
	const char *too_long = name_of(WHARF_QUEUE_NAME_MAX + 1, 1);
	struct wharf_queue *queue;

	OPEN();
	for (size_t i = 0; i < RTE_DIM(names); i++) {
		REFUSED(wharf_queue_attach(caller, names[i], NULL, &queue), ENOENT, "no queue");
		OK(wharf_queue_create(caller, names[i], NULL));
		REFUSED(wharf_queue_create(caller, names[i], NULL), EEXIST, "name");
		REFUSED(wharf_queue_owner_create(owner, names[i], NULL), EEXIST, "name");
		PUT(stage_attach(caller, names[i]), i);
	}
	for (size_t i = 0; i < RTE_DIM(names); i++)
		GETS(stage_attach(caller, names[i]), i);
	REFUSED(wharf_queue_create(caller, too_long, NULL), ENAMETOOLONG, "255");
	REFUSED(wharf_queue_owner_create(owner, too_long, NULL), ENAMETOOLONG, "255");
	REFUSED(wharf_queue_attach(caller, too_long, NULL, &queue), ENAMETOOLONG, "255");
	REFUSED(wharf_queue_create(caller, "", NULL), EINVAL, "name");
	REFUSED(wharf_queue_owner_create(owner, "", NULL), EINVAL, "name");
	REFUSED(wharf_queue_attach(caller, "", NULL, &queue), EINVAL, "name");
	EQUAL(owner_info().queues, RTE_DIM(names));
}

Test(life, attach_waits_for_the_name_and_for_the_owner)
{
	struct blocked *first, *second, *other;
	struct wharf_queue *queue;
	uint64_t since;

	OPEN();
	since = now_us();
	REFUSED(wharf_queue_attach(caller, "late", SIZED(attach_options, .timeout_us = A_WHILE_US),
				   &queue),
		ENOENT, "no queue");
	cr_assert_geq(now_us() - since, A_WHILE_US);
	first = blocked_attach(caller, "late");
	second = blocked_attach(CLIENT(client), "late");
	other = blocked_attach(caller, "later");
	EVENTUALLY(owner_info().requests == 3);
	OK(wharf_queue_create(caller, "late", NULL));
	RETURNS(first, 0);
	RETURNS(second, 0);
	EQUAL(info_of(first->queue).handles, 2);
	cr_assert_not(other->returned);
	OK(wharf_queue_owner_create(owner, "later", NULL));
	RETURNS(other, 0);

	owner_close();
	first = blocked_attach(CLIENT(client), "late");
	sides_run_for(A_WHILE_US);
	cr_assert_not(first->returned);
	owner_open((struct wharf_queue_owner_options){0});
	OK(wharf_queue_owner_create(owner, "late", NULL));
	RETURNS(first, 0);
}

Test(life, reset_and_destroy_wake_waiters_with_their_own_errors)
{
	OPEN();
	for (int destroys = 0; destroys < 2; destroys++) {
		int (*end)(struct wharf_queue *) =
			destroys ? wharf_queue_destroy : wharf_queue_reset;
		const int code = destroys ? EIDRM : ESTALE;
		struct wharf_queue *queue = QUEUE(.depth = 1);
		struct wharf_queue *other = stage_again(CLIENT(client), queue);
		struct blocked *blocked;
		struct task *tasks[4];

		PUT(queue, 1);
		CLAIMS(other, 1);
		tasks[0] = POST_PUT(other, 2, WAITING);
		tasks[1] = POST(other, ENQUEUE, .buffer = noise(LARGE_BYTES), .length = LARGE_BYTES,
				WAITING);
		tasks[2] = POST_GET(queue, WAITING);
		tasks[3] = POST(other, PEEK, WAITING);
		blocked = blocked_get(other);
		UNTIL(owner_info().requests == 5);
		OK(end(queue));
		for (size_t i = 0; i < RTE_DIM(tasks); i++)
			EQUAL(FAILS(tasks[i], code).effect, WHARF_EFFECT_NONE);
		RETURNS(blocked, code);
		EQUAL(owner_info().used_bytes, 0);
		EQUAL(owner_info().claims, 0);
		if (!destroys) {
			PUT(other, 3);
			GETS(queue, 3);
		}
	}
}

Test(life, handle_never_reaches_a_later_queue_of_the_same_name)
{
	struct wharf_queue *old, *new;
	uint64_t claim;

	OPEN();
	old = QUEUE();
	PUT(old, 1);
	claim = CLAIMS(old, 1);
	OK(wharf_queue_destroy(old));
	REFUSED(wharf_queue_attach(caller, handle_of(old)->name, NULL, &new), ENOENT, "no queue");
	OK(wharf_queue_create(caller, handle_of(old)->name, NULL));
	new = stage_again(caller, old);
	PUT(new, 2);
	CLAIMS(new, 2);
	PUT(new, 3);

	FAILS(POST_PUT(old, 4), EIDRM);
	FAILS(POST_GET(old, WAITING), EIDRM);
	FAILS(POST(old, PEEK), EIDRM);
	REFUSED(wharf_queue_query(old, SIZED(info)), EIDRM, "destroyed");
	REFUSED(wharf_queue_reset(old), EIDRM, "destroyed");
	REFUSED(wharf_queue_destroy(old), EIDRM, "destroyed");
	REFUSED(wharf_queue_set_mode(old, WHARF_QUEUE_MODE_WAIT, 1), EIDRM, "destroyed");
	REFUSED(wharf_queue_subscribe(old, WHARF_QUEUE_OP_NOT_EMPTY, WHARF_QUEUE_SUBSCRIPTION_PULL),
		EIDRM, "destroyed");
	OK(wharf_queue_commit(old, &claim, 1));
	OK(wharf_queue_detach(old));
	EQUAL(info_of(new).claimed, 1);
	GETS(new, 3);
	IS_EMPTY(new);
}

Test(life, one_call_says_which_of_many_handles_are_alive)
{
	struct wharf_queue *queues[50], *strangers[2];
	uint8_t *alive = blank(RTE_DIM(queues) + 1);

	OPEN(.caller.depth = 8);
	for (size_t i = 0; i < RTE_DIM(queues); i++)
		queues[i] = i < 5 ? QUEUE() : stage_again(caller, queues[i % 5]);
	EQUAL(wharf_queue_check_alive(queues, 0, alive), 0);
	EQUAL(wharf_queue_check_alive(queues, RTE_DIM(queues), alive), 50);
	strangers[0] = queues[0];
	strangers[1] = stage_again(CLIENT(client), queues[1]);
	REFUSED(wharf_queue_check_alive(strangers, 2, alive), EINVAL, "client");
	OK(wharf_queue_destroy(strangers[1]));
	OK(wharf_queue_destroy(queues[4]));
	OK(wharf_queue_create(caller, handle_of(queues[4])->name, NULL));
	EQUAL(wharf_queue_check_alive(queues, RTE_DIM(queues), alive), 30);
	for (size_t i = 0; i < RTE_DIM(queues); i++)
		EQUAL(alive[i], i % 5 != 1 && i % 5 != 4);
	UNTOUCHED(alive + RTE_DIM(queues), 1);
}

#define NAMES 3000

struct walk {
	unsigned int seen;
	unsigned int stop_at;
	bool destroys;
};

static int
visit(const char *name, void *context)
{
	struct walk *walk = context;

	cr_assert_str_eq(name, name_of(WHARF_QUEUE_NAME_MAX - walk->seen % 9, NAMES - walk->seen));
	/* Whichever of them the listing has got to, it must go on from there. */
	if (walk->destroys) {
		struct wharf_queue *queue = stage_attach(caller, name);

		OK(wharf_queue_destroy(queue));
		OK(wharf_queue_detach(queue));
	}
	return ++walk->seen == walk->stop_at ? 42 : 0;
}

static int
visit_at_owner(const char *name, const struct wharf_queue_info *info, void *context)
{
	EQUAL(info->depth, ((struct walk *)context)->seen + 1);
	return visit(name, context);
}

Test(life, thousands_of_long_names_are_listed_oldest_first)
{
	struct walk walk = {0};

	OPEN();
	EQUAL(wharf_queue_list(caller, visit, &walk), 0);
	EQUAL(walk.seen, 0);
	for (unsigned int i = 0; i < NAMES; i++)
		OK(wharf_queue_owner_create(owner, name_of(WHARF_QUEUE_NAME_MAX - i % 9, NAMES - i),
					    SIZED(options, .depth = i + 1)));
	EQUAL(wharf_queue_list(caller, visit, &walk), 0);
	EQUAL(walk.seen, NAMES);
	walk = (struct walk){0};
	EQUAL(wharf_queue_owner_list(owner, visit_at_owner, &walk), 0);
	EQUAL(walk.seen, NAMES);
	walk = (struct walk){.stop_at = 7};
	EQUAL(wharf_queue_owner_list(owner, visit_at_owner, &walk), 42);
	EQUAL(walk.seen, 7);
	walk = (struct walk){.stop_at = 80, .destroys = true};
	EQUAL(wharf_queue_list(caller, visit, &walk), 42);
	EQUAL(owner_info().queues, NAMES - 80);
}

Test(life, status_has_the_options_and_counts_each_way_out)
{
	uint8_t *large = noise(LARGE_BYTES);
	struct wharf_queue_info info, at_owner;
	struct wharf_queue *queue;
	uint64_t claim, since;

	OPEN();
	info = info_of(QUEUE());
	cr_assert(info.depth == 1024 && info.max_bytes == 2048 * MIB && info.expiry_us == 0);
	cr_assert(info.mode == WHARF_QUEUE_MODE_WAIT && info.has_token == 0 && info.handles == 1);

	queue = QUEUE(.depth = 3, .max_bytes = MIB, .expiry_us = 10 * PATIENCE_US,
		      .mode = WHARF_QUEUE_MODE_OVERWRITE);
	since = now_us();
	for (int i = 1; i <= 4; i++)
		PUT(queue, i);
	sides_run_for(A_WHILE_US);
	claim = CLAIMS(queue, 2);
	OK(wharf_queue_release(queue, &claim, 1));
	GETS(queue, 2);
	info = info_of(queue);
	cr_assert(info.queued_us >= A_WHILE_US && info.queued_us <= now_us() + 1 - since);
	EQUAL(info.transfer_us, 0);
	CLAIMS(queue, 3);
	OK(wharf_queue_reset(queue));

	DONE(POST(queue, ENQUEUE, .buffer = large, .length = LARGE_BYTES));
	info = info_of(queue);
	cr_assert(info.transfer_us > 0 && info.transfer_us <= now_us() + 1 - since);
	DONE(POST(queue, DEQUEUE, .buffer = large, .length = LARGE_BYTES,
		  .flags = WHARF_QUEUE_CLAIM));
	cr_assert_gt(info_of(queue).transfer_us, info.transfer_us);
	PUT(queue, 5);
	PUT(queue, 6);

	info = info_of(queue);
	cr_assert(info.depth == 3 && info.max_bytes == MIB && info.expiry_us == 10 * PATIENCE_US);
	cr_assert(info.entries == 2 && info.claimed == 1 && info.arriving == 0);
	EQUAL(info.bytes, LARGE_BYTES + 16);
	cr_assert(info.enqueued == 7 && info.dequeued == 1 && info.overwritten == 1);
	cr_assert(info.expired == 0 && info.discarded == 2 && info.returned == 1);
	at_owner = info_at_owner(handle_of(queue)->name);
	SAME(&at_owner, &info, sizeof(info));
}
