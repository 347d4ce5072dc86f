/* Producers, consumers and owners in processes of their own, which are stopped or killed. */
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

#include "child.h"
#include "task.h"

#define NAME	   "frames"
#define SOME_BYTES (3 * MIB)
/* An owner's step posts up to four chunks, which then move unaided. Two steps must not end it. */
#define ENTRY_BYTES (12 * CHUNK_BYTES)

QUEUE_SUITE(processes);

static uint8_t *
entry(void)
{
	uint8_t *bytes = zeroed(ENTRY_BYTES);

	bytes_fill(bytes, ENTRY_BYTES, 1);
	return bytes;
}

static void
open_owner(struct scene scene)
{
	fixture_open_server(scene.setup);
	owner_open(scene.owner);
	OK(wharf_queue_owner_create(owner, NAME, SIZED(options, .max_bytes = ENTRY_BYTES)));
}

static void
open_caller(uint64_t peer_timeout_us, uint32_t flags)
{
	fixture_open_client((struct setup){
		.client.loop = {.peer_timeout_us = peer_timeout_us, .flags = flags}});
	caller = CLIENT(client);
}

/* A child's roles. Each ends by being killed. */

static void
own(int socket)
{
	open_owner((struct scene){0});
	say_ready(socket);
}

static void
produce(int socket)
{
	uint8_t *bytes = entry();

	say_ready(socket);
	open_caller(0, 0);
	OK(wharf_queue_enqueue(stage_attach(caller, NAME), bytes, ENTRY_BYTES, 0));
}

static void
consume(int socket)
{
	size_t length;

	say_ready(socket);
	open_caller(0, 0);
	OK(wharf_queue_dequeue(stage_attach(caller, NAME), zeroed(ENTRY_BYTES), ENTRY_BYTES,
			       &length, NULL, 0));
}

/* Only the host's word can tell it that a client is dead. */
static struct wharf_queue *
own_here(void)
{
	open_owner((struct scene){BY_HAND, .setup.server.loop.peer_timeout_us = WHARF_FOREVER});
	return stage_attach(CLIENT(server), NAME);
}

/* So that a test can tell that an entry has begun, and is not over. */
static uint64_t
bytes_at(const struct side *side)
{
	const struct wharf_loop_stats stats = side_stats(side);

	return stats.bytes_sent + stats.bytes_received + stats.offloaded_bytes;
}

/* Serves the child until a good part of its entry has moved, and then stops it. */
static void
stop_in_mid_transfer(struct child child)
{
	const uint64_t before = bytes_at(server);

	owner_pause();
	child_start(child);
	STEP_UNTIL(owner_info().transfers == 1 && bytes_at(server) > before + SOME_BYTES);
	child_signal(child, SIGSTOP);
	owner_resume();
	sides_run_for(A_WHILE_US);
	EQUAL(owner_info().transfers, 1);
}

Test(processes, killed_producer_leaves_no_half_entry_and_its_room_is_given_back)
{
	struct task *consumer, *producer;
	struct wharf_queue *queue;
	struct child child;

	network_create(1, true);
	child = child_fork(produce);
	queue = own_here();
	consumer = POST_GET(queue, WAITING);
	stop_in_mid_transfer(child);
	producer = POST_PUT(queue, 1, WAITING);
	STILL_WAITS(producer);
	STILL_WAITS(consumer);
	EQUAL(info_of(queue).arriving, 1);

	child_signal(child, SIGKILL);
	DONE(producer);
	GOT(consumer, 1);
	UNTIL(owner_info().clients_lost == 1);
	EQUAL(info_of(queue).enqueued, 1);
	EQUAL(info_of(queue).handles, 1);
	EQUAL(owner_info().used_bytes, 0);
}

Test(processes, killed_consumers_entry_is_delivered_again_whole_and_flagged)
{
	uint8_t *source, *target;
	struct wharf_queue *queue;
	struct child child;
	struct task *heir;

	network_create(1, true);
	child = child_fork(consume);
	queue = own_here();
	source = entry();
	target = blank(ENTRY_BYTES);
	OK(wharf_queue_enqueue(queue, source, ENTRY_BYTES, 0));
	stop_in_mid_transfer(child);
	heir = POST(queue, DEQUEUE, .buffer = target, .length = ENTRY_BYTES, WAITING);
	STILL_WAITS(heir);
	EQUAL(info_of(queue).claimed, 1);

	child_signal(child, SIGKILL);
	EQUAL(DONE(heir).flags, WHARF_QUEUE_COMPLETION_REDELIVERED);
	SAME(target, source, ENTRY_BYTES);
	EQUAL(info_of(queue).returned, 1);
	EQUAL(owner_info().used_bytes, 0);
}

/* The peer timeout is infinite, so each failure here is on the host's word. */
static void
kill_owner_during(enum wharf_queue_op op)
{
	struct child first, second;
	struct wharf_queue *queue;
	struct task *task;
	uint64_t before;
	uint8_t *bytes;

	network_create(1, true);
	first = child_fork(own);
	second = child_fork(own);
	child_start(first);
	open_caller(WHARF_FOREVER, WHARF_LOOP_MANUAL);
	queue = stage_attach(caller, NAME);
	bytes = entry();
	if (op == WHARF_QUEUE_OP_DEQUEUE)
		OK(wharf_queue_enqueue(queue, bytes, ENTRY_BYTES, 0));
	task = task_post((struct wharf_queue_request){
		.op = op, .queue = queue, .buffer = bytes, .length = ENTRY_BYTES});
	before = bytes_at(client);
	UNTIL(bytes_at(client) > before + SOME_BYTES);
	child_signal(first, SIGSTOP);
	sides_run_for(A_WHILE_US);
	tasks_collect();
	cr_assert_not(task->done);

	child_signal(first, SIGKILL);
	EQUAL(FAILS(task, ECONNRESET).cause, WHARF_CAUSE_REFUSED);
	EQUAL(task->completion.effect,
	      op == WHARF_QUEUE_OP_ENQUEUE ? WHARF_EFFECT_UNKNOWN : WHARF_EFFECT_NONE);
	EQUAL(FAILS(POST_PUT(queue, 1, WAITING), ECONNREFUSED).effect, WHARF_EFFECT_NONE);

	child_start(second);
	FAILS(POST_PUT(queue, 2), EIDRM);
	IS_EMPTY(stage_again(caller, queue));
	stage_close_client(caller);
	child_signal(second, SIGKILL);
}

Test(processes, owner_killed_during_an_enqueue_is_told_from_its_successor)
{
	kill_owner_during(WHARF_QUEUE_OP_ENQUEUE);
}

Test(processes, owner_killed_during_a_dequeue_is_told_from_its_successor)
{
	kill_owner_during(WHARF_QUEUE_OP_DEQUEUE);
}

Test(processes, absent_owner_is_reported_or_waited_for_and_an_idle_client_learns_of_its_death)
{
	struct wharf_queue *queue;
	struct child child;
	struct task *idle;

	network_create(1, true);
	child = child_fork(own);
	open_caller(WHARF_FOREVER, 0);
	REFUSED(wharf_queue_attach(caller, NAME, NULL, &queue), ECONNREFUSED, "owner");
	say_ready(child.socket);
	OK(wharf_queue_attach(caller, NAME, SIZED(attach_options, WAITING), &queue));
	idle = POST_GET(stage_attach(caller, NAME), WAITING);
	STILL_WAITS(idle);
	child_signal(child, SIGKILL);
	EQUAL(FAILS(idle, ECONNRESET).cause, WHARF_CAUSE_REFUSED);
}

Test(processes, interrupt_gives_a_stopped_owner_up_and_closing_says_that_a_commit_is_in_doubt)
{
	struct wharf_queue_client *doubtful;
	struct wharf_queue *queue;
	struct child child;
	uint64_t number = 1;
	size_t length;

	network_create(1, true);
	child = child_fork(own);
	child_start(child);
	open_caller(WHARF_FOREVER, 0);
	OK(wharf_queue_client_open(client->loop, owner_address(), NULL, &doubtful));
	OK(wharf_queue_attach(doubtful, NAME, NULL, &queue));
	OK(wharf_queue_enqueue(queue, &number, sizeof(number), 0));
	OK(wharf_queue_dequeue(queue, &number, sizeof(number), &length, NULL, 0));
	child_signal(child, SIGSTOP);
	OK(wharf_queue_client_interrupt(doubtful));
	REFUSED(wharf_queue_dequeue(queue, &number, sizeof(number), &length, NULL, WHARF_FOREVER),
		ECONNRESET, "owner");
	REFUSED(wharf_queue_client_close(doubtful), ECONNRESET, "commit");
	child_signal(child, SIGKILL);
}

Test(processes, retry_after_the_owner_was_stopped_is_not_doubled)
{
	struct wharf_queue_completion lost;
	struct wharf_queue *queue;
	struct child child;

	network_create(1, true);
	child = child_fork(own);
	child_start(child);
	open_caller(SHORT_TIMEOUT_US, 0);
	queue = stage_attach(caller, NAME);
	child_signal(child, SIGSTOP);
	lost = FAILS(POST_PUT(queue, 1), ECONNRESET);
	EQUAL(lost.effect, WHARF_EFFECT_UNKNOWN);

	/* The first try is in its socket. */
	cr_assert_eq(kill(child.pid, SIGCONT), 0);
	EQUAL(DONE(POST_PUT(queue, 1, .ticket = lost.ticket)).flags,
	      WHARF_QUEUE_COMPLETION_DUPLICATE);
	GETS(queue, 1);
	IS_EMPTY(queue);
	stage_close_client(caller);
	child_signal(child, SIGKILL);
}
