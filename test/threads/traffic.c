#include "traffic.h"

#include <pthread.h>
#include <unistd.h>

#include "fixture.h"

#define WINDOW	    8
#define MESSAGE_MAX (EAGER_BYTES + 100)
#define MEMORY_SIZE 2000

/* Relaxed, so that the test's own counting hides no race from ThreadSanitizer. */
#define LOAD(counter) atomic_load_explicit(&(counter), memory_order_relaxed)
#define BUMP(counter) atomic_fetch_add_explicit(&(counter), 1, memory_order_relaxed)

/* A message is this, and then the noise that it seeds. */
struct label {
	uint32_t sender;
	uint32_t number; /* From 1. */
};

struct slot {
	struct job job;
	uint8_t bytes[MESSAGE_MAX];
};

struct worker {
	pthread_t thread;
	uint32_t index;
	struct wharf_remote remote;
	struct slot slots[WINDOW];
	/* For each sender: the last number, and the sum of all, that this thread has dealt with. */
	uint32_t last[TRAFFIC_THREADS_MAX];
	uint64_t sum[TRAFFIC_THREADS_MAX];
};

struct crew {
	struct worker *workers;
	unsigned int count;
	atomic_bool stop;
};

static struct crew sending;
static struct crew receiving;
static atomic_uint_fast64_t sent;
static atomic_uint_fast64_t received;

/* Mostly short, some of several packets, a few pulled. */
static size_t
compose(uint8_t *bytes, struct label label)
{
	size_t length = label.number % 64 == 0 ? MESSAGE_MAX :
			label.number % 8 == 0  ? 4000 :
						 sizeof(label) + label.number % 200;

	bytes_fill(bytes, length, (uint64_t)label.sender << 32 | label.number);
	memcpy(bytes, &label, sizeof(label));
	return length;
}

static void
poll_once(const struct side *side, uint64_t deadline_us)
{
	if (jobs_collect(side->cq) > 0)
		return;
	CHECK(now_us() < deadline_us, "the traffic has stopped");
	usleep(20);
}

static void
start(struct job *job, struct side *side, struct wharf_request request)
{
	uint64_t deadline_us = now_us() + PATIENCE_US;
	int result;

	while ((result = job_try(job, side, request)) == -EAGAIN)
		poll_once(side, deadline_us);
	OK(result);
}

/* False if `give_up` was set first. */
static bool
finish(const struct job *job, const atomic_bool *give_up)
{
	for (uint64_t deadline_us = now_us() + PATIENCE_US; !job->done;) {
		if (give_up != NULL && *give_up)
			return false;
		poll_once(job->side, deadline_us);
	}
	SUCCEEDS(job);
	return true;
}

static void
write_and_read_back(const struct worker *self, uint64_t seed)
{
	uint8_t source[MEMORY_SIZE];
	uint8_t copy[MEMORY_SIZE];
	struct wharf_request request = {.op = WHARF_OP_WRITE,
					.buffer = source,
					.length = MEMORY_SIZE,
					.remote = self->remote};
	struct job write;
	struct job read;

	bytes_fill(source, MEMORY_SIZE, seed);
	start(&write, client, request);
	request.op = WHARF_OP_READ;
	request.buffer = copy;
	start(&read, client, request);
	finish(&write, NULL);
	finish(&read, NULL);
	SAME(copy, source, MEMORY_SIZE);
}

static void *
run_sender(void *argument)
{
	struct worker *self = argument;
	struct label label = {self->index, 0};

	while (!sending.stop) {
		for (struct slot *slot = self->slots; slot < self->slots + WINDOW; slot++) {
			self->sum[self->index] += ++label.number;
			start(&slot->job, client,
			      (struct wharf_request){.op = WHARF_OP_SEND,
						     .buffer = slot->bytes,
						     .length = compose(slot->bytes, label)});
			BUMP(sent);
		}
		write_and_read_back(self, label.number);
		for (int i = 0; i < WINDOW; i++)
			finish(&self->slots[i].job, NULL);
	}
	return NULL;
}

static void
check_message(struct worker *self, const struct slot *slot)
{
	uint8_t expected[MESSAGE_MAX];
	struct label label;
	size_t length;

	memcpy(&label, slot->bytes, sizeof(label));
	CHECK(label.sender < sending.count, "a message is from sender %u", label.sender);
	length = compose(expected, label);
	CHECK(slot->job.completion.length == length, "a message has the wrong length");
	SAME(slot->bytes, expected, length);
	CHECK(label.number > self->last[label.sender], "message %u came after %u", label.number,
	      self->last[label.sender]);
	self->last[label.sender] = label.number;
	self->sum[label.sender] += label.number;
	BUMP(received);
}

static void *
run_receiver(void *argument)
{
	struct worker *self = argument;

	for (uint64_t i = 0;; i++) {
		struct slot *slot = &self->slots[i % WINDOW];

		if (i >= WINDOW) {
			if (!finish(&slot->job, &receiving.stop))
				return NULL;
			check_message(self, slot);
		}
		start(&slot->job, server,
		      (struct wharf_request){.op = WHARF_OP_RECEIVE,
					     .buffer = slot->bytes,
					     .length = MESSAGE_MAX});
	}
}

static void
crew_start(struct crew *crew, unsigned int count, void *(*run)(void *))
{
	crew->workers = zeroed(count * sizeof(*crew->workers));
	crew->count = count;
	for (unsigned int i = 0; i < count; i++) {
		struct worker *worker = &crew->workers[i];

		worker->index = i;
		worker->remote = side_share(server, blank(MEMORY_SIZE), MEMORY_SIZE, READ_WRITE);
		cr_assert_eq(pthread_create(&worker->thread, NULL, run, worker), 0);
	}
}

static void
crew_stop(struct crew *crew)
{
	crew->stop = true;
	for (unsigned int i = 0; i < crew->count; i++)
		pthread_join(crew->workers[i].thread, NULL);
}

void
traffic_start(unsigned int senders, unsigned int receivers)
{
	crew_start(&sending, senders, run_sender);
	crew_start(&receiving, receivers, run_receiver);
}

void
traffic_await(uint64_t messages)
{
	uint64_t target = LOAD(received) + messages;

	/* A worker ends the test if the traffic stops. */
	while (LOAD(received) < target)
		usleep(100);
}

void
traffic_stop(void)
{
	crew_stop(&sending);
	EVENTUALLY(LOAD(received) == LOAD(sent));
	crew_stop(&receiving);
	for (unsigned int sender = 0; sender < sending.count; sender++) {
		uint64_t sum = 0;

		for (unsigned int i = 0; i < receiving.count; i++)
			sum += receiving.workers[i].sum[sender];
		cr_assert_eq(sum, sending.workers[sender].sum[sender]);
	}
	cr_assert_eq(side_stats(server).held_messages, 0);
}
