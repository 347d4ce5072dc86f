/* Producers and consumers in threads, each checking what it gets. */
#include <poll.h>
#include <pthread.h>

#include "task.h"

#define PRODUCERS   4
#define CONSUMERS   4
#define EACH	    240 /* Entries from each producer. */
#define BURST	    8
#define ROOM_BYTES  (12 * KIB)
#define NO_PRODUCER UINT32_MAX

QUEUE_SUITE(threads);

/* The start of each entry. One from NO_PRODUCER tells a consumer to stop. */
struct label {
	uint32_t producer;
	uint32_t number;
};

struct worker {
	pthread_t thread;
	uint32_t index;
	struct wharf_queue_client *client;
	struct wharf_queue *queue;
	uint32_t next[PRODUCERS]; /* A consumer has seen nothing at or after these. */
	uint8_t buffers[BURST][ROOM_BYTES];
};

static atomic_uchar deliveries[PRODUCERS][EACH];

static size_t
fill(uint8_t *buffer, struct label label)
{
	const size_t length =
		label.number % 8 == 5 ? ROOM_BYTES - label.number : sizeof(label) + label.number;

	bytes_fill(buffer, length, (uint64_t)label.producer << 32 | label.number);
	memcpy(buffer, &label, sizeof(label));
	return length;
}

/* Is false for the entry that says to stop. */
static bool
consume(struct worker *worker, const uint8_t *buffer, size_t length, uint32_t flags)
{
	uint8_t expected[ROOM_BYTES];
	struct label label;

	memcpy(&label, buffer, sizeof(label));
	if (label.producer == NO_PRODUCER)
		return false;
	CHECK(label.producer < PRODUCERS && label.number < EACH, "an entry is nobody's");
	EQUAL(length, fill(expected, label));
	SAME(buffer, expected, length);
	EQUAL(flags, 0);
	CHECK(label.number >= worker->next[label.producer], "entries came out of order");
	worker->next[label.producer] = label.number + 1;
	EQUAL(deliveries[label.producer][label.number]++, 0);
	return true;
}

static void
prepare_burst(struct worker *worker, uint32_t first, struct wharf_queue_request *requests)
{
	for (uint32_t i = 0; i < BURST; i++)
		requests[i] = REQUEST(worker->queue, ENQUEUE, .buffer = worker->buffers[i], WAITING,
				      .length = fill(worker->buffers[i],
						     (struct label){worker->index, first + i}));
}

static void *
produce_singly(void *argument)
{
	struct worker *worker = argument;

	for (uint32_t i = 0; i < EACH; i++)
		OK(wharf_queue_enqueue(worker->queue, worker->buffers[0],
				       fill(worker->buffers[0], (struct label){worker->index, i}),
				       WHARF_FOREVER));
	return NULL;
}

static void *
produce_in_bursts(void *argument)
{
	struct wharf_queue_completion completions[BURST];
	struct wharf_queue_request requests[BURST];
	struct worker *worker = argument;

	for (uint32_t i = 0; i < EACH; i += BURST) {
		prepare_burst(worker, i, requests);
		OK(wharf_queue_client_transact(worker->client, requests, completions, BURST));
	}
	return NULL;
}

/* Only one thread of a client posts, so the completions are its own. */
static void *
produce_by_posting(void *argument)
{
	struct wharf_queue_completion completion;
	struct wharf_queue_request requests[BURST];
	struct worker *worker = argument;
	struct pollfd descriptor = {OK(wharf_queue_client_fd(worker->client)), POLLIN, 0};

	for (uint32_t i = 0; i < EACH; i += BURST) {
		prepare_burst(worker, i, requests);
		EQUAL(wharf_queue_client_post(worker->client, requests, BURST), BURST);
		for (int left = BURST; left > 0; left--) {
			if (i / BURST % 2 == 0)
				OK(wharf_queue_client_wait(worker->client, &completion, 1,
							   PATIENCE_US));
			else
				while (OK(wharf_queue_client_poll(worker->client, &completion,
								  1)) == 0)
					if (OK(wharf_queue_client_arm(worker->client)) == 0)
						EQUAL(poll(&descriptor, 1,
							   PATIENCE_US / MILLISECOND_US),
						      1);
			EQUAL(completion.error, 0);
		}
	}
	return NULL;
}

static void *
consume_singly(void *argument)
{
	struct worker *worker = argument;
	size_t length;

	do
		OK(wharf_queue_dequeue(worker->queue, worker->buffers[0], ROOM_BYTES, &length, NULL,
				       WHARF_FOREVER));
	while (consume(worker, worker->buffers[0], length, 0));
	return NULL;
}

/* Its timeouts race with the entries. */
static void *
consume_by_claims(void *argument)
{
	struct worker *worker = argument;
	const struct wharf_queue_request request =
		REQUEST(worker->queue, DEQUEUE, .flags = WHARF_QUEUE_CLAIM, .timeout_us = 200,
			.buffer = worker->buffers[0], .length = ROOM_BYTES);
	struct wharf_queue_completion got;

	for (bool more = true; more;) {
		if (wharf_queue_client_transact(worker->client, &request, &got, 1) == -ETIMEDOUT)
			continue;
		EQUAL(got.error, 0);
		more = consume(worker, worker->buffers[0], got.length, got.flags);
		OK(wharf_queue_commit(worker->queue, &got.claim, 1));
	}
	return NULL;
}

/* Control calls, on the same client as the others. */
static void
meddle(const char *name)
{
	struct wharf_queue *queue;

	OK(wharf_queue_create(caller, "passing", NULL));
	OK(wharf_queue_attach(caller, "passing", NULL, &queue));
	OK(wharf_queue_enqueue(queue, name, strlen(name), 0));
	OK(wharf_queue_destroy(queue));
	OK(wharf_queue_detach(queue));
	OK(wharf_queue_attach(caller, name, NULL, &queue));
	cr_assert_leq(info_of(queue).entries, info_at_owner(name).depth);
	OK(wharf_queue_detach(queue));
}

static void
run(struct wharf_queue *queue, struct wharf_queue_client *(*client_for)(uint32_t index))
{
	static void *(*const roles[PRODUCERS + CONSUMERS])(void *) = {
		produce_singly, produce_singly, produce_in_bursts, produce_by_posting,
		consume_singly, consume_singly, consume_singly,	   consume_by_claims};
	struct worker *workers = zeroed(RTE_DIM(roles) * sizeof(*workers));
	const struct label stop = {NO_PRODUCER, 0};

	for (uint32_t i = 0; i < RTE_DIM(roles); i++) {
		workers[i].index = i;
		workers[i].client = client_for(i);
		/* The first of each kind share a handle. */
		workers[i].queue = workers[i].client == caller && i % PRODUCERS < 2 ?
					   queue :
					   stage_again(workers[i].client, queue);
	}
	for (uint32_t i = 0; i < RTE_DIM(roles); i++)
		cr_assert_eq(pthread_create(&workers[i].thread, NULL, roles[i], &workers[i]), 0);
	for (int i = 0; i < 10; i++)
		meddle(handle_of(queue)->name);
	for (uint32_t i = 0; i < PRODUCERS; i++)
		pthread_join(workers[i].thread, NULL);
	for (uint32_t i = 0; i < CONSUMERS; i++)
		OK(wharf_queue_enqueue(queue, &stop, sizeof(stop), PATIENCE_US));
	for (uint32_t i = PRODUCERS; i < RTE_DIM(roles); i++)
		pthread_join(workers[i].thread, NULL);

	for (uint32_t i = 0; i < PRODUCERS * EACH; i++)
		EQUAL(deliveries[i / EACH][i % EACH], 1);
	EVENTUALLY(info_of(queue).dequeued == PRODUCERS * EACH + CONSUMERS);
	EQUAL(owner_info().used_bytes, 0);
}

static struct wharf_queue_client *
the_caller(uint32_t index __rte_unused)
{
	return caller;
}

static struct wharf_queue_client *
one_each(uint32_t index)
{
	return CLIENT(index % 3 == 0 ? server : client);
}

Test(threads, share_one_client)
{
	OPEN();
	run(QUEUE(.depth = 6), the_caller);
}

Test(threads, have_a_client_each_on_either_loop)
{
	OPEN(.owner.memory_bytes = 4 * ROOM_BYTES);
	run(QUEUE(), one_each);
}

static void *
produce_and_consume(void *argument)
{
	struct worker *worker = argument;

	for (uint32_t i = 0; i < EACH / 4; i++) {
		size_t length = fill(worker->buffers[0], (struct label){worker->index, i});

		OK(wharf_queue_enqueue(worker->queue, worker->buffers[0], length, 0));
		OK(wharf_queue_dequeue(worker->queue, worker->buffers[1], ROOM_BYTES, &length, NULL,
				       0));
		SAME(worker->buffers[1], worker->buffers[0], length);
	}
	return NULL;
}

Test(threads, outnumber_their_clients_depth_and_take_turns)
{
	struct worker *workers = zeroed(6 * sizeof(*workers));

	OPEN(.caller.depth = 2);
	for (uint32_t i = 0; i < 6; i++) {
		workers[i].index = i;
		workers[i].queue = QUEUE();
		cr_assert_eq(
			pthread_create(&workers[i].thread, NULL, produce_and_consume, &workers[i]),
			0);
	}
	for (uint32_t i = 0; i < 6; i++) {
		pthread_join(workers[i].thread, NULL);
		EQUAL(info_of(workers[i].queue).dequeued, EACH / 4);
	}
}
