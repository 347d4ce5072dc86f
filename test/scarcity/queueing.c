/* An owner, a client of it, and the first of each thing that they do. */
#include <pthread.h>
#include <stdatomic.h>
#include <string.h>
#include <unistd.h>

#include "pair.h"

#define PIECES	     6 /* More than a request describes. */
#define PIECE_BYTES  2000
#define SHORTAGE_US  500
#define MAX_FAILURES 3

/* As TRY(). A first try that seemed to fail may have worked, and the next then gives `again`. */
#define ASK(call, again)                                                                           \
	while (!is_settled(HERE, #call, (scarcity_before_call(), (call)), again))                  \
	continue

TestSuite(queueing, .timeout = 240);

static struct wharf_queue_owner *owner;
static struct wharf_queue_client *client;
static struct wharf_queue *queue;
static struct wharf_queue_completion done;

static pthread_t relenter;
static atomic_bool is_over;
static unsigned int failures;

/*
 * An owner that has no memory to say so can only drop the connection. And a shortage that lasts may
 * break the channel at each end as well, which later calls find out.
 */
static bool
is_settled(const char *where, const char *call, int result, int again)
{
	const bool dropped = result == -ECONNRESET || result == -ECONNREFUSED;

	if (result >= 0 || (result == again && failures > 0)) {
		scarcity_relent();
		return true;
	}
	if (failures == 0 && dropped)
		scarcity_excuse(where, wharf_error());
	else if (failures == 0)
		scarcity_went_well(where, call, result);
	else if (failures == MAX_FAILURES || !(dropped || result == -ENOMEM))
		check_ok(where, call, result);
	failures++;
	return false;
}

/* These calls block, and one that a shortage only delays would never return. */
static void *
relent(void *unused __rte_unused)
{
	while (!is_over) {
		usleep(SHORTAGE_US);
		scarcity_relent();
	}
	return NULL;
}

static void
start(void)
{
	pair_open("udp", NULL);
	is_over = false;
	failures = 0;
	CHECK(pthread_create(&relenter, NULL, relent, NULL) == 0, "no thread");
}

static void
finish(void)
{
	const int result = wharf_queue_client_close(client);

	CHECK(result == 0 || result == -ECONNRESET, "%s", wharf_error());
	OK(wharf_queue_owner_close(owner));
	is_over = true;
	pthread_join(relenter, NULL);
	pair_close();
}

static void
open_both(void)
{
	const struct wharf_queue_options guarded = {.size = sizeof(guarded), .token = "token"};
	const struct wharf_queue_attach_options proof = {.size = sizeof(proof), .token = "token"};
	const struct wharf_address address = wharf_endpoint_address(far.endpoint);
	char text[WHARF_ADDRESS_TEXT_MAX];

	OK(wharf_address_format(&address, text, sizeof(text)));
	ASK(wharf_queue_owner_open(far.loop, NULL, &owner), 0);
	ASK(wharf_queue_owner_create(owner, "given", NULL), 0);
	ASK(wharf_queue_client_open(near.loop, text, NULL, &client), 0);
	ASK(wharf_queue_create(client, "made", &guarded), -EEXIST);
	ASK(wharf_queue_attach(client, "made", &proof, &queue), 0);
}

static int
count_name(const char *name __rte_unused, void *count)
{
	++*(int *)count;
	return 0;
}

static void
set_up(void)
{
	uint8_t alive = 0;
	int names = 0;

	start();
	scarcity_begin();
	open_both();
	ASK(wharf_queue_list(client, count_name, &names), 0);
	ASK(wharf_queue_check_alive(&queue, 1, &alive), 0);
	CHECK(names == 2 && alive == 1, "%d names, and `alive` is %d", names, alive);
	ASK(wharf_queue_owner_fd(owner), 0);
	TRY(wharf_queue_client_fd(client));
	ASK(wharf_queue_subscribe(queue, WHARF_QUEUE_OP_NOT_FULL, WHARF_QUEUE_SUBSCRIPTION_PULL),
	    0);
	ASK(wharf_queue_client_arm(client), 0);
	finish();
}

/* A second try has the first one's ticket, if it needs one. */
static int
transact(struct wharf_queue_request *request)
{
	const int result = wharf_queue_client_transact(client, request, &done, 1);

	if (done.effect == WHARF_EFFECT_UNKNOWN)
		request->ticket = done.ticket;
	return result;
}

static struct wharf_queue_info
query(void)
{
	struct wharf_queue_info info = {.size = sizeof(info)};

	ASK(wharf_queue_query(queue, &info), 0);
	return info;
}

static void
pass(uint32_t count, size_t piece_bytes)
{
	static uint8_t source[2 * PIECES * PIECE_BYTES], target[sizeof(source)];
	struct iovec pieces[PIECES];
	struct wharf_queue_request request = {.op = WHARF_QUEUE_OP_ENQUEUE,
					      .queue = queue,
					      .pieces = pieces,
					      .piece_count = count,
					      .timeout_us = PATIENCE_US};

	bytes_fill(source, sizeof(source), piece_bytes);
	for (uint32_t i = 0; i < count; i++)
		pieces[i] = (struct iovec){source + 2 * i * piece_bytes, piece_bytes};
	ASK(transact(&request), 0);

	request.op = WHARF_QUEUE_OP_DEQUEUE;
	request.ticket = 0;
	for (uint32_t i = 0; i < count; i++)
		pieces[i].iov_base = target + 2 * i * piece_bytes;
	/* If there is no memory for the commit, the entry comes again. */
	for (int tries = 0; query().bytes > 0; tries++) {
		CHECK(tries < MAX_FAILURES, "the entry is never committed");
		memset(target, BLANK, sizeof(target));
		ASK(transact(&request), 0);
		CHECK(tries == 0 || done.flags == WHARF_QUEUE_COMPLETION_REDELIVERED,
		      "it was doubled");
		for (uint32_t i = 0; i < count; i++)
			SAME(pieces[i].iov_base, source + 2 * i * piece_bytes, piece_bytes);
	}
}

static void
pass_entries(void)
{
	struct wharf_queue_info info;

	start();
	open_both();
	scarcity_begin();
	pass(1, 100);
	pass(1, PIECES * PIECE_BYTES);
	pass(PIECES, PIECE_BYTES);
	info = query();
	CHECK(info.enqueued == 3 && info.dequeued == 3, "%lu went in, and %lu came out",
	      info.enqueued, info.dequeued);
	finish();
}

Test(queueing, owner_client_and_handle)
{
	scarcity_sweep(set_up, 20);
}

Test(queueing, small_large_and_scattered_entries)
{
	scarcity_sweep(pass_entries, 10);
}
