/* Connections that are lost, and made again. */
#include "tap.h"
#include "task.h"

QUEUE_SUITE(losing);

Test(losing, silent_client_is_freed_and_its_handle_outlives_that)
{
	struct wharf_queue *far, *near;
	struct task *waiting;
	uint64_t stale;

	OPEN(.setup.server.loop.peer_timeout_us = SHORT_TIMEOUT_US,
	     .setup.client.loop.flags = WHARF_LOOP_MANUAL);
	OK(wharf_queue_create(caller, "name", SIZED(options, .token = "token")));
	for (int i = 0; i < 2; i++) {
		struct handle *handle = zeroed(sizeof(*handle));

		handle->client = i == 0 ? caller : CLIENT(server);
		OK(wharf_queue_attach(handle->client, "name",
				      SIZED(attach_options, .context = handle, .token = "token"),
				      i == 0 ? &far : &near));
	}
	PUT(far, 1);
	stale = CLAIMS(far, 1);
	waiting = POST_GET(far, WAITING);
	OK(wharf_queue_subscribe(far, WHARF_QUEUE_OP_NOT_EMPTY, WHARF_QUEUE_SUBSCRIPTION_PULL));
	side_freeze(client);
	EVENTUALLY(owner_info().clients_lost == 1);
	cr_assert(owner_info().clients == 1 && owner_info().handles == 1);
	cr_assert(owner_info().requests == 0 && owner_info().claims == 0);
	side_thaw(client);
	cr_assert_neq(FAILS(waiting, ECONNRESET).status, WHARF_STATUS_OK);
	HEARS(far, NOT_EMPTY, ECONNRESET);

	/* The token is proved again. The claim is over, and the subscription too. */
	EQUAL(GOT(POST_GET(far, .flags = WHARF_QUEUE_CLAIM), 1).flags,
	      WHARF_QUEUE_COMPLETION_REDELIVERED);
	OK(wharf_queue_commit(far, &stale, 1));
	EQUAL(info_of(far).claimed, 1);
	PUT(near, 2);
	HEARS_NOTHING(far);
	GETS(far, 2);
	REFUSED(wharf_queue_detach(far), ECONNRESET, "commit");
}

static struct task *
retry(const struct task *task)
{
	struct wharf_queue_request request = task->request;

	EQUAL(FAILS(task, ECONNRESET).effect, WHARF_EFFECT_UNKNOWN);
	request.ticket = task->completion.ticket;
	request.timeout_us = WHARF_FOREVER;
	return task_post(request);
}

Test(losing, retry_by_ticket_stores_an_entry_once_whatever_became_of_the_first_try)
{
	struct task *stored, *unstored, *again[2];
	struct wharf_queue *queue, *committed;
	uint64_t claim;

	stage_use_clean_link();
	OPEN(BY_HAND, .setup.client.loop.peer_timeout_us = SHORT_TIMEOUT_US);
	queue = QUEUE(.depth = 1);
	committed = QUEUE();
	PUT(committed, 1);
	claim = CLAIMS(committed, 1);

	/* The owner hears both, and has room for one, but only when the client has given up. */
	owner_pause();
	stored = POST_PUT(queue, 1);
	unstored = POST_PUT(queue, 2, WAITING);
	OK(wharf_queue_commit(committed, &claim, 1));
	REFUSED(wharf_queue_detach(committed), ECONNRESET, "commit");
	EQUAL(FAILS(stored, ECONNRESET).status, WHARF_STATUS_TIMEOUT);
	owner_resume();
	EVENTUALLY(info_at_owner(handle_of(queue)->name).enqueued == 1);

	/* Only the client that was given a ticket is known by it. */
	FAILS(POST_PUT(stage_again(CLIENT(client), queue), 1, .ticket = stored->completion.ticket),
	      ENODATA);
	again[0] = retry(stored);
	again[1] = retry(unstored);
	EQUAL(DONE(again[0]).flags, WHARF_QUEUE_COMPLETION_DUPLICATE);
	GETS(queue, 1);
	EQUAL(DONE(again[1]).flags, 0);
	GETS(queue, 2);
	IS_EMPTY(queue);
	EQUAL(info_of(queue).enqueued, 2);
}

Test(losing, side_that_is_not_understood_is_cut_off_alone)
{
	struct wharf_queue *queue, *other;
	struct task *waiting;

	OPEN();
	queue = QUEUE();
	other = stage_again(CLIENT(client), queue);
	waiting = POST_GET(other, WAITING);
	STILL_WAITS(waiting);
	for (int end = SERVER_END; end <= CLIENT_END; end++) {
		tap.cuts[end] = true;
		FAILS(POST(queue, PEEK), end == SERVER_END ? EPROTO : ECONNRESET);
		FAILS(POST(queue, PEEK), EAGAIN);
		EQUAL(owner_info().clients_malformed, end == CLIENT_END);
	}
	PUT(queue, 1);
	GOT(waiting, 1);
}
