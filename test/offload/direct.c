/* Direct regions. A frozen side runs nothing, so whatever completes then had no help from it. */
#include "offload.h"

#define REGION_BYTES (3 * MIB)

SUITE(direct);

static uint8_t *memory;
static struct wharf_region *region;
static struct wharf_remote remote;

static void
start(struct setup setup)
{
	setup.server.loop.flags = WHARF_LOOP_MANUAL;
	offload_start(setup);
	memory = zeroed(REGION_BYTES);
	region = direct_region(server, memory, REGION_BYTES, EVERY_RIGHT);
	remote = direct_lease(client, wharf_region_remote(region));
}

static void
check_write_and_read(uint8_t *source, uint8_t *copy, size_t length)
{
	struct job *write;

	bytes_fill(source, length, length);
	memset(copy, BLANK, length + 1);
	write = post_write(client, source, length, remote_plus(remote, 3));
	SUCCEEDS(post_read(client, copy, length, remote_plus(remote, 3)));
	SUCCEEDS(write);
	SAME(memory + 3, source, length);
	cr_assert(memory[2] == 0 && memory[3 + length] == 0);
	SAME(copy, source, length);
	UNTOUCHED(copy + length, 1);
}

Test(direct, writes_reads_and_atomics_need_no_cpu_at_the_target)
{
	/* Inline, copied, and pinned: in one move, and in several. */
	static const size_t lengths[] = {1, 200, 1025, LEAST - 1, LEAST, 2 * MIB + 9};
	uint8_t *local = blank(2 * REGION_BYTES);
	uint64_t *word = zeroed(sizeof(*word));
	struct wharf_loop_stats before;
	uint64_t bytes = 0;

	start((struct setup){0});
	side_freeze(server);
	before = side_stats(client);
	for (int registered = 0; registered < 2; registered++) {
		memset(memory, 0, REGION_BYTES);
		for (size_t i = 0; i < RTE_DIM(lengths); bytes += 2 * lengths[i++])
			check_write_and_read(local, local + REGION_BYTES, lengths[i]);
		side_share(client, local, 2 * REGION_BYTES, 0);
	}

	memset(memory, 0, sizeof(*word));
	SUCCEEDS(post_add(client, NULL, 40, remote));
	SUCCEEDS(post_add(client, word, 2, remote));
	cr_assert_eq(*word, 40);
	SUCCEEDS(post_compare_swap(client, word, 41, 7, remote));
	cr_assert(*word == 42 && *(uint64_t *)memory == 42);
	SUCCEEDS(post_compare_swap(client, word, 42, UINT64_MAX - 1, remote));
	cr_assert(*word == 42 && *(uint64_t *)memory == UINT64_MAX - 1);
	cr_assert_eq(side_stats(client).direct_requests - before.direct_requests,
		     4 * RTE_DIM(lengths) + 4);
	cr_assert_eq(offloaded(client) - before.offloaded_bytes, bytes + 4 * sizeof(*word));
	side_thaw(server);
}

Test(direct, requests_are_split_at_the_size_of_the_devices_messages)
{
	const size_t length = 9 * MIB;
	uint8_t *source = noise(length);
	uint8_t *target = blank(length);
	struct wharf_remote far;

	start((struct setup){0});
	side_share(client, source, length, 0);
	far = direct_lease(client,
			   wharf_region_remote(direct_region(server, target, length, READ_WRITE)));
	side_freeze(server);
	SUCCEEDS(post_write(client, source, length, far));
	SAME(target, source, length);
	side_thaw(server);
}

Test(direct, many_in_flight_from_two_endpoints_each_count_once)
{
	struct job *jobs[600];
	uint64_t *olds = zeroed(RTE_DIM(jobs) * sizeof(*olds));
	bool *seen = zeroed(RTE_DIM(jobs));
	uint8_t *copies = blank(RTE_DIM(jobs) * 3000);
	struct side *sides[2];

	start((struct setup){0});
	sides[0] = client;
	sides[1] = BESIDE(client, RELIABLE);
	direct_lease(sides[1], remote);
	bytes_fill(memory + 8, RTE_DIM(jobs) * 3000, 1);
	side_freeze(server);
	/* The reads go round the buffer that small requests are copied through. */
	for (size_t i = 0; i < RTE_DIM(jobs); i++) {
		post_read(sides[i % 2], copies + i * 3000, 3000, remote_plus(remote, 8 + i * 3000));
		jobs[i] = post_add(sides[i % 2], &olds[i], 1, remote);
	}
	for (size_t i = 0; i < RTE_DIM(jobs); i++) {
		SUCCEEDS(jobs[i]);
		cr_assert(olds[i] < RTE_DIM(jobs) && !seen[olds[i]]);
		cr_assert(i < 2 || olds[i] > olds[i - 2]);
		seen[olds[i]] = true;
	}
	SAME(copies, memory + 8, RTE_DIM(jobs) * 3000);
	side_thaw(server);
}

Test(direct, is_only_for_regions_that_ask_and_peers_that_have_the_token)
{
	uint8_t *plain = blank(LEAST);
	struct wharf_remote ordinary;
	struct wharf_remote forged;
	struct job *jobs[2];

	START_OFFLOADING(MANUAL);
	ordinary = side_share(server, plain, LEAST, EVERY_RIGHT);
	forged = wharf_region_remote(direct_region(server, plain, LEAST, EVERY_RIGHT));
	forged.token++;
	for (int i = 0; i < 3; i++) {
		SUCCEEDS(post_read(client, blank(8), 8, ordinary));
		ENDS(post_read(client, blank(8), 8, forged), REMOTE_ACCESS);
	}
	cr_assert_eq(side_stats(server).rails_opened, 0);

	/* Nor does a lease on the same memory open it to them. */
	direct_lease(client, (struct wharf_remote){forged.key, forged.token - 1, 0});
	side_freeze(server);
	jobs[0] = post_write(client, zeroed(8), 8, forged);
	jobs[1] = post_write(client, zeroed(8), 8, ordinary);
	sides_run_for(A_WHILE_US);
	UNTOUCHED(plain, 8);
	side_thaw(server);
	cr_assert_eq(ENDS(jobs[0], REMOTE_ACCESS).cause, WHARF_CAUSE_TOKEN);
	SUCCEEDS(jobs[1]);
}

Test(direct, what_the_region_would_refuse_fails_alone_and_says_why)
{
	uint8_t *kept = blank(64);
	struct wharf_remote readable;
	struct wharf_remote skewed;
	struct job *jobs[6];

	start((struct setup){0});
	readable = direct_lease(
		client, wharf_region_remote(direct_region(server, kept, 64, WHARF_ACCESS_READ)));
	skewed = direct_lease(
		client, wharf_region_remote(direct_region(server, kept + 1, 32, EVERY_RIGHT)));
	jobs[0] = post_write(client, zeroed(8), 8, readable);
	jobs[1] = post_add(client, NULL, 1, readable);
	jobs[2] = post_read(client, blank(8), 8, remote_plus(readable, 57));
	jobs[3] = post_read(client, blank(8), 8, remote_plus(readable, -1));
	jobs[4] = post_add(client, NULL, 1, skewed);
	jobs[5] = post_read(client, zeroed(8), 8, remote_plus(readable, 56));
	cr_assert_eq(ENDS(jobs[0], REMOTE_ACCESS).cause, WHARF_CAUSE_RIGHTS);
	cr_assert_eq(ENDS(jobs[1], REMOTE_ACCESS).cause, WHARF_CAUSE_RIGHTS);
	cr_assert_eq(ENDS(jobs[2], REMOTE_ACCESS).cause, WHARF_CAUSE_BOUNDS);
	cr_assert_eq(ENDS(jobs[3], REMOTE_ACCESS).cause, WHARF_CAUSE_BOUNDS);
	cr_assert_eq(ENDS(jobs[4], REMOTE_ACCESS).cause, WHARF_CAUSE_ALIGNMENT);
	SUCCEEDS(jobs[5]);
	UNTOUCHED(kept, 64);
	cr_assert_eq(side_stats(client).rails_broken, 0);
}

Test(direct, keeps_its_order_with_what_the_loop_handles)
{
	const size_t length = 256 * KIB;
	uint8_t *first = noise(length);
	uint8_t *second = noise(length);
	uint8_t *copy = blank(length);
	uint64_t *word = zeroed(sizeof(*word));
	struct job *receive;
	struct job *last;

	start((struct setup){0});
	/* A direct request waits for a frame, though the device could pass it. */
	side_freeze(server);
	ASK(client, WRITE, .flags = WHARF_IMMEDIATE, .buffer = first, .length = 8,
	    .remote = remote);
	last = post_write(client, second, 8, remote);
	sides_run_for(A_WHILE_US);
	cr_assert_not(last->done);
	side_thaw(server);
	SUCCEEDS(last);
	UNASKED(server, WRITTEN);
	SAME(memory, second, 8);

	/* And a frame waits for a direct request, though it is far shorter. */
	for (int round = 0; round < 4; round++) {
		uint8_t *source = round % 2 ? second : first;

		receive = post_receive(server, NULL, 0);
		post_write(client, source, length, remote);
		post_send(client, NULL, 0);
		SUCCEEDS(receive);
		SAME(memory, source, length);
	}

	/* A swap is the CPU's. */
	ASK(client, ATOMIC, .length = 8, .remote = remote,
	    .atomic = {&(uint64_t){5}, NULL, WHARF_ATOMIC_SWAP, WHARF_TYPE_UINT64});
	SUCCEEDS(post_add(client, word, 1, remote));
	cr_assert_eq(*word, 5);

	SUCCEEDS(post_write(client, first, length, remote));
	last = post_read(client, copy, length, remote);
	SUCCEEDS(ASK(client, WRITE, .flags = WHARF_FENCE, .buffer = second, .length = 8,
		     .remote = remote_plus(remote, length - 8)));
	cr_assert(last->done);
	SAME(copy, first, length);
}

Test(direct, never_passes_a_frame_that_was_given_up)
{
	uint8_t *wanted = noise(8);
	struct job *victim;
	struct job *later;

	start((struct setup){0});
	side_freeze(server);
	victim = ASK(client, WRITE, .flags = WHARF_NOTIFY, .buffer = noise(8), .length = 8,
		     .remote = remote, .notify = remote_plus(remote, 8));
	OK(wharf_loop_flush(client->loop));
	sides_run_for(A_WHILE_US);
	OK(wharf_cancel(client->endpoint, victim));
	later = post_write(client, wanted, 8, remote);
	sides_run_for(A_WHILE_US);
	side_thaw(server);
	SUCCEEDS(later);
	SUCCEEDS(ASK(client, NOP));
	SAME(memory, wanted, 8);
	direct_lease(client, remote);
}

Test(direct, stale_key_fails_those_in_flight_with_it_and_no_others)
{
	uint8_t *elsewhere = blank(8);
	struct wharf_remote other;
	struct side *urgent;
	struct job *jobs[3];

	start((struct setup){0});
	other = direct_lease(client,
			     wharf_region_remote(direct_region(server, elsewhere, 8, EVERY_RIGHT)));
	/* Another priority is another channel, with queue pairs of its own. */
	urgent = BESIDE(client, RELIABLE, .priority = 1);
	direct_lease(urgent, other);
	for (int renews = 1; renews >= 0; renews--) {
		const struct wharf_request stale = {
			.op = WHARF_OP_WRITE, .buffer = noise(8), .length = 8, .remote = remote};

		/* Frozen, the server cannot tell the client. */
		side_freeze(server);
		OK(renews ? wharf_region_renew(region) : wharf_region_deregister(region));
		jobs[0] = post(client, stale);
		jobs[1] = post_read(client, blank(8), 8, other);
		cr_assert_eq(ENDS(jobs[0], REMOTE_ACCESS).cause, WHARF_CAUSE_STALE);
		jobs[2] = post_write(urgent, noise(8), 8, other);
		SUCCEEDS(jobs[2]);
		SAME(elsewhere, jobs[2]->request.buffer, 8);
		side_thaw(server);
		/* It is aborted if it had left by the time that the first failed. */
		if (job_wait(HERE, jobs[1]).status != WHARF_STATUS_OK)
			ENDS(jobs[1], ABORTED);

		cr_assert_eq(ENDS(post(client, stale), REMOTE_ACCESS).cause,
			     renews ? WHARF_CAUSE_TOKEN : WHARF_CAUSE_KEY);
		SAME(memory, zeroed(8), 8);
		direct_lease(client, other);
		if (renews)
			remote = direct_lease(client, wharf_region_remote(region));
	}
	cr_assert_eq(side_stats(client).rails_broken, 2);
}

Test(direct, peer_that_has_been_told_breaks_nothing)
{
	start((struct setup){0});
	OK(wharf_region_renew(region));
	SUCCEEDS(ASK(client, NOP));
	sides_run_for(A_WHILE_US);
	SUCCEEDS(ASK(client, NOP));
	cr_assert_eq(ENDS(post_write(client, noise(8), 8, remote), REMOTE_ACCESS).cause,
		     WHARF_CAUSE_TOKEN);

	remote = direct_lease(client, wharf_region_remote(region));
	side_close_endpoint(server);
	ENDS(ASK(client, NOP), NO_ENDPOINT);
	sides_run_for(A_WHILE_US);
	ENDS(ASK(client, NOP), NO_ENDPOINT);
	ENDS(post_write(client, noise(8), 8, remote), NO_ENDPOINT);
	SAME(memory, zeroed(8), 8);
	cr_assert_eq(side_stats(client).rails_broken, 0);
}

Test(direct, cancelled_request_gives_its_buffer_back_and_never_lands_late)
{
	uint8_t *local = blank(REGION_BYTES);
	uint8_t *wanted = noise(REGION_BYTES);

	start((struct setup){.client.loop.flags = WHARF_LOOP_MANUAL});
	for (int writes = 0; writes < 2; writes++) {
		struct job *victim;
		struct job *behind;

		direct_lease(client, remote);
		side_freeze(client);
		victim = (writes ? post_write : post_read)(client, local, REGION_BYTES / 2, remote);
		behind = post_read(client, blank(8), 8, remote);
		OK(wharf_loop_flush(client->loop));
		OK(wharf_cancel(client->endpoint, victim));
		memset(local, 1, REGION_BYTES);
		side_thaw(client);
		SUCCEEDS(post_write(client, wanted, REGION_BYTES / 2, remote));

		cr_assert_eq(ENDS(victim, CANCELLED).effect, WHARF_EFFECT_UNKNOWN);
		ENDS(behind, ABORTED);
		sides_run_for(A_WHILE_US);
		SAME(memory, wanted, REGION_BYTES / 2);
		SAME(local, memset(blank(REGION_BYTES), 1, REGION_BYTES), REGION_BYTES);
	}
}

Test(direct, closing_the_endpoint_flushes_them)
{
	struct job *jobs[3];

	start((struct setup){.client.loop.flags = WHARF_LOOP_MANUAL});
	side_freeze(client);
	for (size_t i = 0; i < RTE_DIM(jobs); i++)
		jobs[i] = post_read(client, blank(MIB), MIB, remote);
	OK(wharf_loop_flush(client->loop));
	side_close_endpoint(client);
	side_thaw(client);
	for (size_t i = 0; i < RTE_DIM(jobs); i++) {
		ENDS(jobs[i], FLUSHED);
		memset(jobs[i]->request.buffer, BLANK, MIB);
	}
	sides_run_for(A_WHILE_US);
	for (size_t i = 0; i < RTE_DIM(jobs); i++)
		UNTOUCHED(jobs[i]->request.buffer, MIB);
}

Test(direct, traffic_is_neither_silence_nor_idleness)
{
	uint64_t before;

	start((struct setup){.client.loop.peer_timeout_us = SHORT_TIMEOUT_US,
			     .server.loop.idle_timeout_us = SHORT_TIMEOUT_US / 4});
	for (int frozen = 0; frozen < 2; frozen++) {
		if (frozen)
			side_freeze(server);
		before = now_us();
		while (now_us() - before < 3 * SHORT_TIMEOUT_US / 2) {
			SUCCEEDS(post_add(client, NULL, 1, remote));
			sides_run_for(MILLISECOND_US);
		}
	}
	cr_assert_eq(side_stats(client).channels_opened, 1);
	side_thaw(server);
	/* Once it stops, the channel goes, and the rail with it. */
	EVENTUALLY(side_stats(client).rails + side_stats(server).rails == 0);
	direct_lease(client, remote);
}

/* Or they would not be atomic against those that are direct. The simulated device's are. */
Test(direct, adds_and_compare_swaps_that_come_as_frames_are_the_devices_too)
{
	uint64_t *old = zeroed(sizeof(*old));
	uint64_t *word;

	START_OFFLOADING(.client_keys = network_is("sim") ? "" : "offload=0");
	word = zeroed(LEAST);
	remote = wharf_region_remote(direct_region(server, word, LEAST, EVERY_RIGHT));
	remote.offset += 8;
	SUCCEEDS(post_add(client, NULL, 40, remote));
	SUCCEEDS(ASK(client, WRITE, .flags = WHARF_NOTIFY_ADD, .remote = remote, .notify = remote,
		     .value = 2));
	SUCCEEDS(post_compare_swap(client, old, 41, 1, remote));
	cr_assert_eq(*old, 42);
	SUCCEEDS(post_compare_swap(client, old, 42, 7, remote));
	cr_assert(*old == 42 && word[0] == 0 && word[1] == 7 && word[2] == 0);
	cr_assert_eq(offloaded(server), network_is("sim") ? 0 : 4 * sizeof(*word));
}

Test(direct, needs_no_window_and_does_not_hide_a_loop_that_has_stopped)
{
	uint8_t *message = noise(LEAST);
	struct side *other;
	struct job *send;

	start((struct setup){.client.loop.peer_timeout_us = 2 * SHORT_TIMEOUT_US});
	other = BESIDE(client, RELIABLE, .send_depth = 1024);
	side_freeze(server);
	for (int i = 0; i < 1000; i++)
		send = post_write(other, message, 1000, remote_plus(remote, 8));
	sides_run_for(A_WHILE_US);
	SUCCEEDS(post_add(client, NULL, 1, remote));
	cr_assert_not(send->done);

	/* The last add may be in flight when the channel ends, or may find no new one. */
	EVENTUALLY((job_wait(HERE, post_add(client, NULL, 1, remote)), send->done));
	ENDS(send, TIMEOUT);
	side_thaw(server);
}

Test(direct, endpoint_may_decline_it)
{
	struct side *wary;

	start((struct setup){0});
	wary = BESIDE(client, RELIABLE, .flags = WHARF_ENDPOINT_INDIRECT);
	for (int i = 0; i < 20; i++)
		SUCCEEDS(post_add(wary, NULL, 1, remote));
	cr_assert_eq(side_stats(client).direct_requests, 1);
}

Test(direct, is_not_given_where_a_counter_would_miss_it)
{
	struct wharf_counter *counter;
	struct wharf_count count;
	struct side *counting;

	start((struct setup){0});
	OK(wharf_counter_open(server->loop, NULL, &counter));
	counting = BESIDE(server, RELIABLE, .counters[WHARF_COUNTED_REMOTE_WRITES] = counter);
	side_aim(client, counting);
	for (int i = 0; i < 10; i++)
		SUCCEEDS(post_write(client, noise(8), 8, remote));
	EVENTUALLY(OK(wharf_counter_read(counter, &count)) >= 0 && count.successes == 10);
}
