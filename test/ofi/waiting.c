/* Blocking, on one object or on many, in each mode of progress. */
#include <poll.h>
#include <pthread.h>
#include <stdatomic.h>
#include <unistd.h>

#include "posts.h"

#define PATIENCE_MS ((int)(PATIENCE_US / MILLISECOND_US))

SUITE(waiting);

static pthread_t helper;
static void (*deed)(void);
static struct fid_cntr *counter;
static atomic_bool is_awake;

static void *
pause_and_do(void *unused)
{
	usleep(5 * MILLISECOND_US);
	deed();
	return unused;
}

/* Does it in another thread, when this one has most likely gone to sleep. */
static void
soon(void (*what)(void))
{
	deed = what;
	is_awake = false;
	WORKS(pthread_create(&helper, NULL, pause_and_do, NULL));
}

static void
done(void)
{
	is_awake = true;
	WORKS(pthread_join(helper, NULL));
}

static void
inject(void)
{
	WORKS(fi_inject(client->ep, "ab", 2, client->peer));
}

static void
write_an_event(void)
{
	GIVES(fi_eq_write(server->eq, FI_NOTIFY, &(struct fi_eq_entry){0},
			  sizeof(struct fi_eq_entry), 0),
	      sizeof(struct fi_eq_entry));
}

static void
add_one(void)
{
	WORKS(fi_cntr_add(counter, 1));
}

/* These two need not reach a thread that has not yet begun to wait. */
static void
signal_the_queue(void)
{
	for (; !is_awake; usleep(MILLISECOND_US))
		WORKS(fi_cq_signal(server->received));
}

static void
add_errors(void)
{
	for (; !is_awake; usleep(MILLISECOND_US))
		WORKS(fi_cntr_adderr(counter, 1));
}

static void
block_on_each(enum fi_wait_obj wait_obj, enum fi_progress progress)
{
	struct fi_cq_tagged_entry entries[2];
	fi_addr_t sources[2];
	uint64_t since;

	START(.wait_obj = wait_obj, .progress = progress, .threading = FI_THREAD_SAFE,
	      .more_caps = FI_SOURCE);
	counter = side_counter(server, wait_obj);
	since = now_us();
	GIVES(fi_cq_sread(server->received, entries, 2, NULL, 5), -FI_EAGAIN);
	cr_assert_geq(now_us() - since, 4 * MILLISECOND_US);

	post_receive(server, 2);
	soon(inject);
	GIVES(fi_cq_sreadfrom(server->received, entries, 2, sources, NULL, -1), 1);
	cr_assert(entries[0].len == 2 && sources[0] == server->peer);
	done();
	post_receive(server, 1);
	soon(inject);
	GIVES(fi_cq_sread(server->received, entries, 2, NULL, -1), -FI_EAVAIL);
	GIVES(NEXT(server->received).error, FI_ETRUNC);
	done();
	soon(signal_the_queue);
	GIVES(fi_cq_sread(server->received, entries, 2, NULL, -1), -FI_EAGAIN);
	done();
	soon(write_an_event);
	GIVES(fi_eq_sread(server->eq, &(uint32_t){0}, entries, sizeof(entries), -1, 0),
	      sizeof(struct fi_eq_entry));
	done();
	soon(add_one);
	WORKS(fi_cntr_wait(counter, 1, -1));
	done();
	soon(add_errors);
	GIVES(fi_cntr_wait(counter, 2, -1), -FI_EAVAIL);
	done();
}

Test(waiting, blocking_calls_end_for_an_entry_an_error_a_signal_or_the_time)
{
	block_on_each(FI_WAIT_UNSPEC, FI_PROGRESS_MANUAL);
	block_on_each(FI_WAIT_UNSPEC, FI_PROGRESS_AUTO);
	block_on_each(FI_WAIT_FD, FI_PROGRESS_MANUAL);
	block_on_each(FI_WAIT_YIELD, FI_PROGRESS_MANUAL);
}

/* As fi_poll(3) has it: try, and then sleep until `what` makes the descriptor ready. */
static void
sleep_until(struct fid *fid, void (*what)(void))
{
	struct pollfd watched = {.events = POLLIN};
	enum fi_wait_obj wait_obj;

	WORKS(fi_control(fid, FI_GETWAITOBJ, &wait_obj));
	GIVES(wait_obj, FI_WAIT_FD);
	WORKS(fi_control(fid, FI_GETWAIT, &watched.fd));
	/* A descriptor that is always ready would pass the rest. */
	EVENTUALLY(fi_trywait(server->fabric, &fid, 1) == 0 && poll(&watched, 1, 0) == 0);
	soon(what);
	do
		GIVES(poll(&watched, 1, PATIENCE_MS), 1);
	while (fi_trywait(server->fabric, &fid, 1) == 0);
	done();
}

static void
start_counting_receives(enum fi_wait_obj wait_obj, struct fid_wait *set)
{
	struct fi_cntr_attr attributes = {.wait_obj = wait_obj, .wait_set = set};

	side_endpoint(client, client->info);
	side_endpoint(server, server->info);
	OPEN(counter, fi_cntr_open(server->domain, &attributes, &counter, &counter));
	WORKS(fi_ep_bind(server->ep, &counter->fid, FI_RECV));
	sides_join(client, server);
}

static void
open_sides(enum fi_progress progress, enum fi_wait_obj wait_obj)
{
	sides_end();
	client = SIDE(.threading = FI_THREAD_SAFE);
	server = SIDE(.threading = FI_THREAD_SAFE, .progress = progress, .wait_obj = wait_obj);
}

static void
read_the_event(void)
{
	struct fi_eq_entry entry;

	GIVES(fi_eq_read(server->eq, &(uint32_t){0}, &entry, sizeof(entry), 0), sizeof(entry));
}

Test(waiting, descriptors_become_ready_once_a_try_has_succeeded)
{
	for (enum fi_progress progress = FI_PROGRESS_AUTO; progress <= FI_PROGRESS_MANUAL;
	     progress++) {
		open_sides(progress, FI_WAIT_FD);
		start_counting_receives(FI_WAIT_FD, NULL);
		for (uint64_t round = 1; round <= 2; round++) {
			struct fid *both[] = {&server->sent->fid, &server->received->fid};

			post_receive(server, 2);
			sleep_until(&server->received->fid, inject);
			COUNTS(counter, 2 * round - 1, 0);
			GIVES(fi_trywait(server->fabric, both, 2), -FI_EAGAIN);
			WORKS(NEXT(server->received).error);
			post_receive(server, 2);
			sleep_until(&counter->fid, inject);
			WORKS(NEXT(server->received).error);
			COUNTS(counter, 2 * round, 0);
			sleep_until(&server->eq->fid, write_an_event);
			read_the_event();
		}
	}
}

static union name listening;

static void
call(void)
{
	WORKS(fi_connect(client->ep, &listening, NULL, 0));
}

static void
hang_up(void)
{
	WORKS(fi_shutdown(client->ep, 0));
}

Test(waiting, event_queues_descriptor_wakes_for_a_call_and_for_its_end)
{
	struct fid_pep *listener;

	PREPARE(.type = FI_EP_MSG, .wait_obj = FI_WAIT_FD, .threading = FI_THREAD_SAFE);
	listener = side_listen(server);
	listening = name_of(&listener->fid);
	sleep_until(&server->eq->fid, call);
	side_endpoint(server, EVENT(server->eq, FI_CONNREQ, listener).info);
	WORKS(fi_accept(server->ep, NULL, 0));
	EVENT(server->eq, FI_CONNECTED, server->ep);
	EVENT(client->eq, FI_CONNECTED, client->ep);
	sleep_until(&server->eq->fid, hang_up);
	EVENT(server->eq, FI_SHUTDOWN, server->ep);
}

static void
wait_until(struct fid_wait *set, void (*what)(void))
{
	EVENTUALLY(fi_wait(set, 0) == -FI_ETIMEDOUT);
	soon(what);
	WORKS(fi_wait(set, PATIENCE_MS));
	done();
}

Test(waiting, wait_set_wakes_for_any_of_its_members)
{
	struct fi_cq_attr completions = {.format = FI_CQ_FORMAT_TAGGED, .wait_obj = FI_WAIT_SET};
	struct fi_eq_attr events = {.flags = FI_WRITE, .wait_obj = FI_WAIT_SET};
	struct fid_wait *set;

	for (enum fi_progress progress = FI_PROGRESS_AUTO; progress <= FI_PROGRESS_MANUAL;
	     progress++) {
		open_sides(progress, FI_WAIT_NONE);
		OPEN(set,
		     fi_wait_open(server->fabric, &(struct fi_wait_attr){FI_WAIT_FD, 0}, &set));
		completions.wait_set = events.wait_set = set;
		OPEN(server->received,
		     fi_cq_open(server->domain, &completions, &server->received, NULL));
		OPEN(server->eq, fi_eq_open(server->fabric, &events, &server->eq, NULL));
		start_counting_receives(FI_WAIT_SET, set);

		post_receive(server, 2);
		wait_until(set, inject);
		WORKS(NEXT(server->received).error);
		COUNTS(counter, 1, 0);
		wait_until(set, add_one);
		COUNTS(counter, 2, 0);
		wait_until(set, write_an_event);
		read_the_event();
		post_receive(server, 2);
		sleep_until(&set->fid, inject);
		WORKS(NEXT(server->received).error);
		GIVES(close_kept(&set->fid), -FI_EBUSY);
	}
}

/* A bit for each context that fi_poll() gives: 1 for the queue's and 2 for the counter's. */
static unsigned int
polled(struct fid_poll *set)
{
	void *contexts[3];
	const int count = fi_poll(set, contexts, RTE_DIM(contexts));
	unsigned int bits = 0;

	cr_assert(count >= 0 && count <= 2);
	for (int i = 0; i < count; i++) {
		cr_assert(contexts[i] == &server->received || contexts[i] == &counter);
		bits |= contexts[i] == &counter ? 2 : 1;
	}
	return bits;
}

Test(waiting, poll_set_names_those_that_have_something)
{
	struct fid_poll *set;
	unsigned int seen = 0;

	open_sides(FI_PROGRESS_MANUAL, FI_WAIT_NONE);
	start_counting_receives(FI_WAIT_NONE, NULL);
	OPEN(set, fi_poll_open(server->domain, &(struct fi_poll_attr){0}, &set));
	WORKS(fi_poll_add(set, &server->sent->fid, 0));
	WORKS(fi_poll_add(set, &server->received->fid, 0));
	WORKS(fi_poll_add(set, &counter->fid, 0));
	FAILS(fi_poll_add(set, &server->av->fid, 0));
	GIVES(polled(set), 0);
	post_receive(server, 2);
	inject();
	EVENTUALLY((seen |= polled(set)) == 3);
	/* A queue is named until it is empty, and a counter once for each change. */
	GIVES(polled(set), 1);
	WORKS(NEXT(server->received).error);
	GIVES(polled(set), 0);
	post_receive(server, 1);
	inject();
	seen = 0;
	EVENTUALLY((seen |= polled(set)) == 3);

	GIVES(close_kept(&set->fid), -FI_EBUSY);
	WORKS(fi_poll_del(set, &server->received->fid, 0));
	GIVES(polled(set), 0);
	WORKS(fi_poll_del(set, &server->sent->fid, 0));
	WORKS(fi_poll_del(set, &counter->fid, 0));
}
