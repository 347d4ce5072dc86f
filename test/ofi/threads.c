/* Progress without calls, and many threads at once. */
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>

#include "posts.h"

#define WORKERS 3
#define EACH	400

SUITE(threads);

Test(threads, automatic_progress_needs_no_call_at_the_target)
{
	struct fi_cq_tagged_entry entry;
	uint8_t *memory;
	uint8_t *copy;
	uint8_t *in;
	uint8_t *out;

	START(.progress = FI_PROGRESS_AUTO, .wait_obj = FI_WAIT_UNSPEC);
	GIVES(server->info->domain_attr->data_progress, FI_PROGRESS_AUTO);
	memory = noise(LARGE);
	copy = blank(LARGE);
	in = post_receive(server, LARGE);
	out = noise(LARGE);
	WORKS(fi_read(client->ep, copy, LARGE, NULL, client->peer, 0,
		      side_share(server, memory, LARGE, FI_REMOTE_READ), NULL));
	WORKS(send_with(client, out, LARGE, FI_DELIVERY_COMPLETE));
	for (size_t i = 0; i < 2; i++)
		GIVES(fi_cq_sread(client->sent, &entry, 1, NULL, -1), 1);
	SAME(copy, memory, LARGE);
	ENTRY(server->received, in);
	SAME(in, out, LARGE);
}

struct letter {
	uint64_t out;
	uint64_t in;
	atomic_int completions;
};

static struct letter letters[WORKERS * EACH];
static atomic_size_t next_letter;
static atomic_size_t completed;

/* Any thread may read the completion of what any other posted. */
static void
reap(void)
{
	struct fid_cq *const queues[] = {client->sent, server->received};

	for (size_t q = 0; q < RTE_DIM(queues); q++) {
		struct fi_cq_tagged_entry entries[4];
		fi_addr_t sources[RTE_DIM(entries)];
		const ssize_t count = fi_cq_readfrom(queues[q], entries, RTE_DIM(entries), sources);

		CHECK(count > 0 || count == -FI_EAGAIN, "fi_cq_readfrom() gave %zd", count);
		for (ssize_t i = 0; i < count; i++) {
			struct letter *letter = entries[i].op_context;

			if (queues[q] == server->received) {
				GIVES(letter->in, ~entries[i].tag);
				GIVES(sources[i], server->peer);
			}
			letter->completions++;
			completed++;
		}
	}
	sched_yield();
}

static void *
post_and_read(void *unused)
{
	for (size_t i = 0; i < EACH; i++) {
		const uint64_t tag = next_letter++;
		struct letter *letter = &letters[tag];

		letter->out = ~tag;
		while (!expect_posted(
			HERE, "fi_trecv()",
			fi_trecv(server->ep, &letter->in, 8, NULL, server->peer, tag, 0, letter)))
			reap();
		while (!expect_posted(
			HERE, "fi_tsend()",
			fi_tsend(client->ep, &letter->out, 8, NULL, client->peer, tag, letter)))
			reap();
		reap();
	}
	while (completed < 2 * RTE_DIM(letters))
		reap();
	return unused;
}

/* Makes the vector grow, and adds to the queues that the others are reading. */
static void
meddle(struct side *side, uint16_t round)
{
	struct sockaddr_in names[64];
	fi_addr_t addresses[RTE_DIM(names)];
	struct side visitor = *side;
	struct fid_mr *region;

	for (size_t i = 0; i < RTE_DIM(names); i++)
		names[i] = (struct sockaddr_in){
			AF_INET, htons(1 + i), {htonl(INADDR_LOOPBACK + 1 + round)}, {0}};
	GIVES(fi_av_insert(side->av, names, RTE_DIM(names), addresses, 0, NULL), RTE_DIM(names));
	side_endpoint(&visitor, side->info);
	WORKS(fi_enable(visitor.ep));
	WORKS(fi_recv(visitor.ep, names, 1, NULL, ANY, NULL));
	OPEN(region, fi_mr_reg(side->domain, names, 1, READ_WRITE, 0, 1, 0, &region, NULL));
	WORKS(fi_av_remove(side->av, addresses, RTE_DIM(names) / 2, 0));
	CLOSE(region);
	CLOSE(visitor.ep);
}

static void
work_together(enum fi_progress progress)
{
	pthread_t workers[WORKERS];

	START(.threading = FI_THREAD_SAFE, .progress = progress, .depth = 16,
	      .more_caps = FI_SOURCE | FI_DIRECTED_RECV);
	for (size_t i = 0; i < WORKERS; i++)
		WORKS(pthread_create(&workers[i], NULL, post_and_read, NULL));
	for (uint16_t round = 0; round < 200 && (round < 10 || completed < 2 * RTE_DIM(letters));
	     round++) {
		meddle(round % 2 ? client : server, round);
		sched_yield();
	}
	for (size_t i = 0; i < WORKERS; i++)
		WORKS(pthread_join(workers[i], NULL));
	for (size_t i = 0; i < RTE_DIM(letters); i++)
		GIVES(letters[i].completions, 2);
}

Test(threads, post_and_read_while_another_opens_and_closes)
{
	work_together(FI_PROGRESS_MANUAL);
}

Test(threads, post_and_read_while_another_opens_and_closes_with_automatic_progress)
{
	work_together(FI_PROGRESS_AUTO);
}

static void *
sleep_for_one(void *cq)
{
	struct fi_cq_tagged_entry entry;
	ssize_t result;

	while ((result = fi_cq_sread(cq, &entry, 1, NULL, -1)) == -FI_EAGAIN)
		continue;
	GIVES(result, 1);
	return NULL;
}

Test(threads, sleepers_on_one_queue_each_get_an_entry_and_hold_nobody_up)
{
	pthread_t sleepers[WORKERS];

	START(.threading = FI_THREAD_SAFE, .wait_obj = FI_WAIT_UNSPEC);
	for (size_t i = 0; i < WORKERS; i++)
		WORKS(pthread_create(&sleepers[i], NULL, sleep_for_one, server->received));
	a_while();
	exchange(server, client, 10);
	for (size_t i = 0; i < WORKERS; i++) {
		post_receive(server, 1);
		post_send(client, 1);
	}
	for (size_t i = 0; i < WORKERS; i++)
		WORKS(pthread_join(sleepers[i], NULL));
}

static void *
insert_and_remove(void *first_port)
{
	for (int i = 0; i < EACH; i++) {
		const struct sockaddr_in name = {.sin_family = AF_INET,
						 .sin_port = htons((uintptr_t)first_port + i % 50),
						 .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
		fi_addr_t address;

		GIVES(fi_av_insert(server->av, &name, 1, &address, 0, NULL), 1);
		WORKS(fi_av_remove(server->av, &address, 1, 0));
	}
	return NULL;
}

Test(threads, control_calls_are_safe_whatever_the_model)
{
	pthread_t other;

	START(.threading = FI_THREAD_DOMAIN);
	WORKS(pthread_create(&other, NULL, insert_and_remove, (void *)100));
	insert_and_remove((void *)200);
	WORKS(pthread_join(other, NULL));
}
