/* Counting completions. */
#include "posts.h"

SUITE(counters);

static const uint64_t classes[] = {FI_SEND, FI_WRITE,	     FI_READ,
				   FI_RECV, FI_REMOTE_WRITE, FI_REMOTE_READ};
#define FIRST_AT_THE_SERVER 3

static struct fid_cntr *counters[RTE_DIM(classes)];

static void
start_counting(uint64_t cq_flags, enum fi_progress progress)
{
	PREPARE(.more_caps = FI_RMA_EVENT, .cq_flags = cq_flags, .progress = progress);
	for (size_t i = 0; i < RTE_DIM(classes); i++) {
		struct side *side = i < FIRST_AT_THE_SERVER ? client : server;

		counters[i] = side_counter(side, FI_WAIT_UNSPEC);
		WORKS(fi_ep_bind(side->ep, &counters[i]->fid, classes[i]));
	}
	sides_join(client, server);
}

static void
count_one_of_each(void)
{
	static const uint64_t wanted[RTE_DIM(classes)] = {3, 4, 5, 3, 4, 5};
	const uint64_t key = side_share(server, zeroed(LARGE), LARGE, READ_WRITE);
	const fi_addr_t peer = client->peer;
	struct fid_ep *ep = client->ep;
	uint8_t *out = noise(LARGE);

	post_receive(server, LARGE);
	post_receive(server, 1);
	post_tagged_receive(server, 1, 0, 0);
	post_send(client, LARGE);
	post_tagged_send(client, 1, 0);
	POST(fi_inject(ep, out, 1, peer));

	POST(fi_write(ep, out, LARGE, NULL, peer, 0, key, NULL));
	POST(fi_inject_writedata(ep, out, 1, 9, peer, 0, key));
	POST(fi_atomic(ep, out, 4, NULL, peer, 0, key, FI_UINT8, FI_SUM, NULL));
	POST(fi_inject_atomic(ep, out, 1, peer, 0, key, FI_UINT8, FI_SUM));

	POST(fi_read(ep, blank(LARGE), LARGE, NULL, peer, 0, key, NULL));
	POST(fi_read(ep, blank(1), 1, NULL, peer, 0, key, NULL));
	POST(fi_fetch_atomic(ep, out, 1, NULL, blank(1), NULL, peer, 0, key, FI_UINT8, FI_SUM,
			     NULL));
	POST(fi_fetch_atomic(ep, NULL, 1, NULL, blank(1), NULL, peer, 0, key, FI_UINT8,
			     FI_ATOMIC_READ, NULL));
	POST(fi_compare_atomic(ep, out, 1, NULL, out, NULL, blank(1), NULL, peer, 0, key, FI_UINT8,
			       FI_CSWAP, NULL));

	for (size_t i = 0; i < RTE_DIM(classes); i++)
		WORKS(fi_cntr_wait(counters[i], wanted[i], PATIENCE_US / MILLISECOND_US));
	a_while();
	for (size_t i = 0; i < RTE_DIM(classes); i++) {
		GIVES(fi_cntr_read(counters[i]), wanted[i]);
		GIVES(fi_cntr_readerr(counters[i]), 0);
	}
}

Test(counters, each_class_counts_its_own_with_entries_or_without)
{
	start_counting(0, FI_PROGRESS_MANUAL);
	count_one_of_each();
	start_counting(FI_SELECTIVE_COMPLETION, FI_PROGRESS_AUTO);
	count_one_of_each();
	QUIET(client->sent);
}

Test(counters, failure_counts_apart)
{
	struct fid_cntr *writes;
	struct fid_cntr *receives;

	start_counting(FI_SELECTIVE_COMPLETION, FI_PROGRESS_MANUAL);
	writes = counters[1];
	receives = counters[FIRST_AT_THE_SERVER];
	POST(fi_write(client->ep, "", 1, NULL, client->peer, 0, 404, NULL));
	cr_assert_neq(NEXT(client->sent).error, 0);
	COUNTS(writes, 0, 1);

	post_receive(server, 1);
	post_send(client, 2);
	GIVES(NEXT(server->received).error, FI_ETRUNC);
	COUNTS(receives, 0, 1);
	GIVES(fi_cntr_wait(receives, 1, 5), -FI_ETIMEDOUT);
	GIVES(fi_cntr_readerr(receives), 1);
}

Test(counters, program_sets_and_adds_and_several_classes_share_one)
{
	struct fid_cntr *counter;

	PREPARE();
	counter = side_counter(client, FI_WAIT_YIELD);
	WORKS(fi_cntr_set(counter, UINT64_C(1) << 40));
	WORKS(fi_cntr_add(counter, 2));
	WORKS(fi_cntr_seterr(counter, 5));
	WORKS(fi_cntr_adderr(counter, 2));
	WORKS(fi_ep_bind(client->ep, &counter->fid, FI_SEND | FI_RECV));
	FAILS(fi_ep_bind(client->ep, &side_counter(client, FI_WAIT_NONE)->fid, FI_SEND));
	sides_join(client, server);
	exchange(client, server, 1);
	exchange(server, client, 1);
	COUNTS(counter, (UINT64_C(1) << 40) + 4, 7);
	WORKS(fi_cntr_wait(counter, (UINT64_C(1) << 40) + 4, 0));
	WORKS(fi_cntr_set(counter, 0));
	GIVES(fi_cntr_wait(counter, 1, 0), -FI_ETIMEDOUT);
	GIVES(fi_cntr_readerr(counter), 7);
}

Test(counters, region_counts_what_changes_it)
{
	struct fid_cntr *counter;
	struct fid_mr *region;
	uint8_t *memory;
	uint64_t other;

	START(.more_caps = FI_RMA_EVENT);
	memory = blank(8);
	counter = side_counter(server, FI_WAIT_NONE);
	other = side_share(server, blank(8), 8, READ_WRITE);
	OPEN(region,
	     fi_mr_reg(server->domain, memory, 8, READ_WRITE, 0, 1, FI_RMA_EVENT, &region, NULL));
	WORKS(fi_mr_bind(region, &counter->fid, FI_REMOTE_WRITE));
	WORKS(fi_mr_enable(region));
	POST(fi_write(client->ep, "a", 1, NULL, client->peer, 0, 1, NULL));
	POST(fi_atomic(client->ep, "b", 1, NULL, client->peer, 1, 1, FI_UINT8, FI_ATOMIC_WRITE,
		       NULL));
	POST(fi_write(client->ep, "c", 1, NULL, client->peer, 0, other, NULL));
	POST(fi_read(client->ep, blank(1), 1, NULL, client->peer, 0, 1, NULL));
	for (size_t i = 0; i < 4; i++)
		ENTRY(client->sent, NULL);
	a_while();
	COUNTS(counter, 2, 0);
	SAME(memory, "ab", 2);
	GIVES(close_kept(&counter->fid), -FI_EBUSY);
}
