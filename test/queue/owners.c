/* An owner's limits, flags and end, and its place among the other things on a loop. */
#include <poll.h>

#include "blocked.h"
#include "task.h"

QUEUE_SUITE(owners);

Test(owners, limits_on_queues_and_clients_give_way_as_others_go)
{
	struct wharf_queue_client *second, *third;
	struct wharf_queue *queue;

	OPEN(.owner.max_queues = 2, .owner.max_clients = 2);
	queue = QUEUE();
	second = CLIENT(client);
	third = CLIENT(client);
	OK(wharf_queue_create(second, "second", NULL));
	REFUSED(wharf_queue_create(second, "third", NULL), ENOSPC, "queues");
	REFUSED(wharf_queue_owner_create(owner, "third", NULL), ENOSPC, "queues");
	OK(wharf_queue_destroy(queue));
	REFUSED(wharf_queue_create(third, "third", NULL), EUSERS, "clients");
	stage_close_client(second);
	EVENTUALLY(owner_info().clients == 1);
	OK(wharf_queue_create(third, "third", NULL));
	EQUAL(owner_info().clients_accepted, 3);
	EQUAL(owner_info().clients_refused, 1);
	EQUAL(owner_info().clients_lost, 0);
}

Test(owners, fixed_one_lets_clients_neither_create_nor_destroy)
{
	struct wharf_queue *queue;
	struct task *waiting;

	OPEN(.owner.flags = WHARF_QUEUE_OWNER_FIXED);
	REFUSED(wharf_queue_create(caller, "given", NULL), EPERM, "create");
	OK(wharf_queue_owner_create(owner, "given", NULL));
	queue = stage_attach(caller, "given");
	PUT(queue, 1);
	REFUSED(wharf_queue_destroy(queue), EPERM, "destroy");
	GETS(queue, 1);
	OK(wharf_queue_reset(queue));
	waiting = POST_GET(queue, WAITING);
	STILL_WAITS(waiting);
	OK(wharf_queue_owner_destroy(owner, "given"));
	FAILS(waiting, EIDRM);
	REFUSED(wharf_queue_owner_destroy(owner, "given"), ENOENT, "no queue");
	REFUSED(wharf_queue_owner_serve(owner, 0), EINVAL, "thread");
}

static uint64_t
timeout_of_owner(void)
{
	uint64_t timeout_us;

	OK(wharf_queue_owner_timeout(owner, &timeout_us));
	return timeout_us;
}

Test(owners, manual_one_works_only_when_served_and_says_when_that_must_be)
{
	struct wharf_queue *queue;
	struct task *task;
	uint64_t since;

	OPEN(.owner.flags = WHARF_QUEUE_OWNER_MANUAL);
	queue = QUEUE();
	/* The test's other thread is in there whenever it has nothing to do. */
	EVENTUALLY(wharf_queue_owner_serve(owner, 0) == -EBUSY);
	owner_pause();
	task = POST_PUT(queue, 1);
	for (since = now_us(); now_us() - since < A_WHILE_US;)
		tasks_collect();
	EQUAL(owner_info().used_bytes, 0);
	EQUAL(wharf_queue_owner_serve(owner, PATIENCE_US), 1);
	STEP_UNTIL(task->done && owner_info().unfinished == 0);
	DONE(task);

	/* A program may sleep by itself. */
	STEP_UNTIL(OK(wharf_queue_owner_arm(owner)) == 0);
	task = POST(queue, PEEK);
	EQUAL(poll(&(struct pollfd){OK(wharf_queue_owner_fd(owner)), POLLIN, 0}, 1,
		   PATIENCE_US / MILLISECOND_US),
	      1);
	STEP_UNTIL(task->done && owner_info().unfinished == 0);
	STEP_UNTIL(timeout_of_owner() == WHARF_FOREVER);

	EQUAL(wharf_queue_owner_serve(owner, 0), 0);
	since = now_us();
	EQUAL(wharf_queue_owner_serve(owner, A_WHILE_US), 0);
	cr_assert_geq(now_us() - since, A_WHILE_US);
	OK(wharf_queue_owner_interrupt(owner));
	REFUSED(wharf_queue_owner_serve(owner, WHARF_FOREVER), EINTR, "interrupt");

	POST_GET(queue);
	task = POST_GET(queue, .timeout_us = 2 * PATIENCE_US);
	STEP_UNTIL(info_at_owner(handle_of(queue)->name).waiting_consumers == 1 &&
		   timeout_of_owner() > PATIENCE_US);
	cr_assert_leq(timeout_of_owner(), 2 * PATIENCE_US);
	owner_resume();
	STILL_WAITS(task);
}

Test(owners, draining_one_refuses_what_is_new_and_takes_commits)
{
	struct wharf_queue *queue, *never;
	struct blocked *attaching;
	struct task *put, *get;
	uint64_t claim;

	OPEN();
	queue = QUEUE(.depth = 1);
	PUT(queue, 1);
	claim = CLAIMS(queue, 1);
	put = POST_PUT(queue, 2, WAITING);
	get = POST_GET(queue, WAITING);
	attaching = blocked_attach(caller, "later");
	UNTIL(owner_info().requests == 3);
	OK(wharf_queue_owner_drain(owner));
	OK(wharf_queue_owner_drain(owner));
	EQUAL(FAILS(put, ESHUTDOWN).effect, WHARF_EFFECT_NONE);
	FAILS(get, ESHUTDOWN);

	FAILS(POST_PUT(queue, 3, WAITING), ESHUTDOWN);
	REFUSED(wharf_queue_create(caller, "new", NULL), ESHUTDOWN, "stopping");
	REFUSED(wharf_queue_subscribe(queue, WHARF_QUEUE_OP_NOT_FULL,
				      WHARF_QUEUE_SUBSCRIPTION_PULL),
		ESHUTDOWN, "stopping");
	REFUSED(wharf_queue_attach(CLIENT(client), handle_of(queue)->name, NULL, &never), ESHUTDOWN,
		"stopping");

	UNTIL(owner_info().unfinished == 1);
	OK(wharf_queue_commit(queue, &claim, 1));
	UNTIL(owner_info().unfinished == 0);
	EQUAL(info_of(queue).dequeued, 1);

	/* One that waits for a name goes on to wait for the next owner. */
	owner_close();
	owner_open((struct wharf_queue_owner_options){0});
	OK(wharf_queue_owner_create(owner, "later", NULL));
	RETURNS(attaching, 0);
}

Test(owners, closed_one_tells_its_clients_and_its_successor_is_another)
{
	struct wharf_queue *old, *new;
	struct blocked *blocked;
	struct task *task;
	uint8_t alive;

	OPEN();
	old = QUEUE();
	task = POST_GET(old, WAITING);
	blocked = blocked_get(old);
	UNTIL(owner_info().requests == 2);
	owner_close();
	FAILS(task, ECONNRESET);
	RETURNS(blocked, ECONNRESET);

	/* There is a loop at the address, and nothing else. */
	REFUSED(wharf_queue_create(CLIENT(client), "name", NULL), ECONNREFUSED, "owner");
	EQUAL(FAILS(POST_PUT(old, 1, WAITING), ECONNREFUSED).effect, WHARF_EFFECT_NONE);

	owner_open((struct wharf_queue_owner_options){0});
	OK(wharf_queue_create(caller, handle_of(old)->name, NULL));
	new = stage_again(caller, old);
	FAILS(POST_PUT(old, 2), EIDRM);
	EQUAL(wharf_queue_check_alive(&old, 1, &alive), 0);
	IS_EMPTY(new);
}

Test(owners, program_uses_its_own_queues_from_the_same_loop)
{
	uint8_t *source = noise(CHUNK_BYTES + 1);
	struct wharf_queue *remote, *local;

	OPEN();
	remote = QUEUE();
	local = stage_again(CLIENT(server), remote);
	for (size_t length = 1; length <= CHUNK_BYTES; length *= 128) {
		struct wharf_queue *ways[][2] = {{local, local}, {local, remote}, {remote, local}};

		for (size_t i = 0; i < RTE_DIM(ways); i++) {
			uint8_t *target = blank(length + 1);
			size_t got;

			OK(wharf_queue_enqueue(ways[i][0], source, length + 1, 0));
			OK(wharf_queue_dequeue(ways[i][1], target, length + 1, &got, NULL, 0));
			SAME(target, source, length + 1);
		}
	}
}

Test(owners, program_keeps_its_own_endpoints_peers_and_events)
{
	struct side *listener, *acceptor, *dialler;
	struct wharf_queue *queue;
	struct task *waiting;

	OPEN();
	queue = QUEUE();
	waiting = POST_GET(queue, WAITING);
	EXCHANGE(client, server, 100);
	listener = BESIDE(server, LISTENER);
	acceptor = BESIDE(server, CONNECTED);
	dialler = BESIDE(client, CONNECTED);
	side_connect(dialler, listener, acceptor);
	PUT(stage_again(CLIENT(client), queue), 1);
	GOT(waiting, 1);
	EXCHANGE(dialler, acceptor, PULLED_BYTES);

	stage_close_client(caller);
	owner_close();
	NO_EVENT(server);
	NO_EVENT(client);
	EXCHANGE(client, server, 100);
	EXCHANGE(acceptor, dialler, 100);
}

Test(owners, loop_and_device_refuse_to_close_before_them)
{
	struct wharf_queue_owner *second;
	struct wharf_queue *queue;

	OPEN();
	REFUSED(wharf_loop_close(client->loop), EBUSY, "client");
	REFUSED(wharf_device_close(client->device), EBUSY, "client");
	REFUSED(wharf_loop_close(server->loop), EBUSY, "owner");
	REFUSED(wharf_device_close(server->device), EBUSY, "owner");
	REFUSED(wharf_queue_owner_open(server->loop, NULL, &second), EADDRINUSE, "owner");

	/* A call that fails changes nothing, and opening a client sends nothing. */
	EQUAL(side_stats(client).packets_sent, 0);
	queue = QUEUE();
	PUT(queue, 1);
	GETS(queue, 1);
	EXCHANGE(client, server, 100);
}
