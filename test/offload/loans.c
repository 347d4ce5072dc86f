/* Transfers on ordinary regions: the device moves them, and they mean what they always do. */
#include <stdio.h>
#include <sys/mman.h>

#include "offload.h"

/* More than any device here moves at once. */
#define LONG_BYTES (9 * MIB)

/* The job succeeds, and each side counts at least so many more bytes as the device's. */
#define MOVED(job, least) check_moved(HERE, (mark(), job), least)

SUITE(loans);

static uint64_t marks[2];

static void
mark(void)
{
	EVENTUALLY(side_stats(server).transfers + side_stats(client).transfers == 0);
	marks[SERVER_END] = offloaded(server);
	marks[CLIENT_END] = offloaded(client);
}

static uint64_t
check_moved(const char *where, const struct job *job, uint64_t least)
{
	uint64_t moved;

	job_check_status(where, job, WHARF_STATUS_OK);
	moved = RTE_MAX(offloaded(server) - marks[SERVER_END],
			offloaded(client) - marks[CLIENT_END]);
	cr_assert(moved >= least && moved <= job->length, "%s: %lu bytes of %lu were moved", where,
		  moved, job->length);
	return moved;
}

static void
check_each_kind(size_t length)
{
	uint8_t *source = noise(length);
	uint8_t *memory = blank(length + 2);
	uint8_t *copy = blank(length + 2);
	struct wharf_remote remote = side_share(server, memory + 1, length, READ_WRITE);
	struct job *receive;

	MOVED(post_write(client, source, length, remote), length - 64);
	SAME(memory + 1, source, length);
	MOVED(post_read(client, copy + 1, length, remote), length);
	SAME(copy + 1, source, length);
	cr_assert(memory[0] == BLANK && memory[length + 1] == BLANK && copy[0] == BLANK &&
		  copy[length + 1] == BLANK);
	if (length <= EAGER_BYTES || length >= LONG_BYTES)
		return;
	receive = post_receive(server, blank(length), length);
	MOVED(post_send(client, source, length), length);
	RECEIVES(receive, source, length);
}

Test(loans, carry_writes_reads_and_pulls_but_nothing_small)
{
	struct wharf_remote remote;

	START_OFFLOADING();
	cr_assert(side_limits(client).flags & WHARF_DEVICE_OFFLOADS);
	cr_assert_eq(side_limits(client).least_offload, LEAST);
	remote = side_share(server, blank(LEAST), LEAST, READ_WRITE);
	SUCCEEDS(post_write(client, noise(LEAST - 1), LEAST - 1, remote));
	SUCCEEDS(post_read(client, blank(LEAST - 1), LEAST - 1, remote));
	cr_assert_eq(side_stats(client).rails_opened + side_stats(server).rails_opened, 0);

	offload_warm_up(client, server);
	check_each_kind(LEAST);
	check_each_kind(PULLED_BYTES + 1);
	check_each_kind(2 * MIB + LEAST + 5);
	cr_assert_eq(side_stats(client).rails_opened, 2);
	cr_assert_eq(side_stats(client).direct_requests, 0);
}

Test(loans, are_split_at_the_size_of_the_devices_messages)
{
	uint8_t *source = noise(LONG_BYTES);
	uint8_t *memory = blank(LONG_BYTES);

	START_OFFLOADING();
	offload_warm_up(client, server);
	side_share(client, source, LONG_BYTES, 0);
	MOVED(post_write(client, source, LONG_BYTES,
			 side_share(server, memory, LONG_BYTES, READ_WRITE)),
	      LONG_BYTES - 64);
	SAME(memory, source, LONG_BYTES);
}

Test(loans, follow_lists_strides_and_truncation)
{
	const size_t piece = 4 * LEAST;
	uint8_t *source = noise(3 * piece);
	uint8_t *memory = blank(6 * piece);
	uint8_t *copy = blank(3 * piece);
	const struct iovec pieces[] = {
		{source, 10}, {source + 10, 2 * piece - 10}, {source + 2 * piece, piece}};
	struct wharf_range ranges[2];
	struct wharf_remote_stride stride;
	struct job *receive;

	START_OFFLOADING();
	offload_warm_up(client, server);
	stride = (struct wharf_remote_stride){side_share(server, memory, 6 * piece, READ_WRITE), 3,
					      piece, 2 * piece};
	MOVED(ASK(client, WRITE, .flags = WHARF_REMOTE_STRIDED, .pieces = pieces,
		  .piece_count = RTE_DIM(pieces), .remote_stride = &stride),
	      3 * piece - 64);
	for (size_t i = 0; i < 3; i++) {
		SAME(memory + 2 * i * piece, source + i * piece, piece);
		UNTOUCHED(memory + (2 * i + 1) * piece, piece);
	}

	ranges[0] = (struct wharf_range){remote_plus(stride.at, 4 * piece), piece};
	ranges[1] = (struct wharf_range){stride.at, piece};
	MOVED(ASK(client, READ, .buffer = copy, .length = 2 * piece, .ranges = ranges,
		  .range_count = 2),
	      2 * piece);
	SAME(copy, source + 2 * piece, piece);
	SAME(copy + piece, source, piece);

	/* A short header goes in frames, with a little of what follows it. */
	memset(copy, BLANK, 3 * piece);
	receive = post_receive(server, copy, 2 * piece);
	MOVED(ASK(client, SEND, .pieces = pieces, .piece_count = RTE_DIM(pieces)), piece);
	cr_assert_eq(ENDS(receive, TRUNCATED).length, 3 * piece);
	SAME(copy, source, 2 * piece);
	UNTOUCHED(copy + 2 * piece, piece);
}

Test(loans, wait_their_turn_when_there_are_many)
{
	struct job *reads[100];
	const size_t length = RTE_DIM(reads) * LEAST;
	uint8_t *memory = noise(length);
	uint8_t *copy = blank(length);
	struct wharf_remote remote;
	uint64_t before;

	START_OFFLOADING();
	offload_warm_up(client, server);
	remote = side_share(server, memory, length, WHARF_ACCESS_READ);
	before = offloaded(client);
	for (size_t i = 0; i < RTE_DIM(reads); i++)
		reads[i] =
			post_read(client, copy + i * LEAST, LEAST, remote_plus(remote, i * LEAST));
	for (size_t i = 0; i < RTE_DIM(reads); i++)
		SUCCEEDS(reads[i]);
	SAME(copy, memory, length);
	cr_assert_eq(offloaded(client) - before, length);
}

static uint8_t *
map_afresh(void *at, size_t length, uint64_t seed)
{
	uint8_t *map = mmap(at, length, PROT_READ | PROT_WRITE,
			    MAP_PRIVATE | MAP_ANONYMOUS | (at != NULL ? MAP_FIXED : 0), -1, 0);

	cr_assert_neq(map, MAP_FAILED);
	bytes_fill(map, length, seed);
	return map;
}

Test(loans, move_the_pages_that_are_mapped_now)
{
	const size_t length = 8 * LEAST;
	uint8_t *memory = blank(length);
	uint8_t *local = map_afresh(NULL, length, 0);
	struct wharf_region *region;
	struct wharf_remote remote;

	START_OFFLOADING();
	offload_warm_up(client, server);
	remote = side_share(server, memory, length, READ_WRITE);
	for (uint64_t round = 1; round <= 4; round++) {
		region = NULL;
		map_afresh(local, length, round);
		if (round % 2 == 0)
			OK(wharf_region_register(client->device, local, length, 0, NULL, &region));
		MOVED(post_write(client, local, length, remote), length - 64);
		SAME(memory, local, length);
		OK(wharf_region_deregister(region));

		map_afresh(local, length, 0);
		MOVED(post_read(client, local, length, remote), length);
		SAME(local, memory, length);
	}
	cr_assert_eq(munmap(local, length), 0);
}

Test(loans, move_a_pageable_regions_pages_as_they_are_now)
{
	const struct wharf_region_options pageable = {.size = sizeof(pageable),
						      .flags = WHARF_REGION_PAGEABLE};
	const size_t length = 4 * LEAST;
	uint8_t *memory = map_afresh(NULL, length, 1);
	uint8_t *local = noise(length);
	struct wharf_region *region;

	START_OFFLOADING();
	offload_warm_up(client, server);
	OK(wharf_region_register(server->device, memory, length, READ_WRITE, &pageable, &region));
	map_afresh(memory, length, 2);
	MOVED(post_write(client, local, length, wharf_region_remote(region)), length - 64);
	SAME(memory, local, length);
	map_afresh(memory, length, 3);
	MOVED(post_read(client, local, length, wharf_region_remote(region)), length);
	SAME(local, memory, length);
	OK(wharf_region_deregister(region));
	cr_assert_eq(munmap(memory, length), 0);
}

Test(loans, are_not_taken_for_what_is_refused_checked_or_revocable)
{
	const struct wharf_region_options checked = {.size = sizeof(checked),
						     .flags = WHARF_REGION_CHECKED};
	uint8_t *source = noise(PULLED_BYTES);
	uint8_t *memory = blank(PULLED_BYTES);
	struct wharf_remote remotes[2];
	struct wharf_region *region;

	START_OFFLOADING();
	offload_warm_up(client, server);
	remotes[0] = side_share(server, memory, PULLED_BYTES, WHARF_ACCESS_READ);
	mark();
	cr_assert_eq(
		ENDS(post_write(client, source, PULLED_BYTES, remotes[0]), REMOTE_ACCESS).effect,
		WHARF_EFFECT_NONE);
	remotes[0].token++;
	ENDS(post_read(client, source, PULLED_BYTES, remotes[0]), REMOTE_ACCESS);
	UNTOUCHED(memory, PULLED_BYTES);
	cr_assert_eq(offloaded(server), marks[SERVER_END]);

	OK(wharf_region_register(server->device, memory, PULLED_BYTES, READ_WRITE, &checked,
				 &region));
	remotes[0] = wharf_region_remote(region);
	remotes[1] = side_share(server, memory, PULLED_BYTES, READ_WRITE | WHARF_ACCESS_INVALIDATE);
	for (size_t i = 0; i < RTE_DIM(remotes); i++) {
		uint8_t *copy = blank(PULLED_BYTES);

		source = noise(PULLED_BYTES);
		cr_assert_eq(MOVED(post_write(client, source, PULLED_BYTES, remotes[i]), 0), 0);
		cr_assert_eq(MOVED(post_read(client, copy, PULLED_BYTES, remotes[i]), 0), 0);
		SAME(copy, source, PULLED_BYTES);
	}
}

/* Before the transfer is posted, or lcores could finish it while this thread waits for a CPU. */
static void
freeze(void)
{
	side_freeze(server);
	side_freeze(client);
}

/* Steps both frozen loops until the device is in the middle of a transfer. */
static void
step_to_the_middle(const struct side *fetcher)
{
	const struct side *lender = fetcher == server ? client : server;
	uint64_t before = offloaded(lender);

	EVENTUALLY(OK(wharf_loop_poll(fetcher->loop)) >= 0 &&
		   OK(wharf_loop_poll(lender->loop)) >= 0 && offloaded(lender) > before);
	/* The second loan has left by now, and is taken when it comes. */
	before = side_stats(fetcher).packets_received;
	for (uint64_t end = now_us() + A_WHILE_US;
	     side_stats(fetcher).packets_received == before && now_us() < end;)
		OK(wharf_loop_poll(fetcher->loop));
}

static void
thaw(void)
{
	side_thaw(server);
	side_thaw(client);
}

Test(loans, stop_when_the_region_goes_or_is_renewed)
{
	uint8_t *memory = blank(LONG_BYTES);
	uint8_t *local = blank(LONG_BYTES);

	START_OFFLOADING(MANUAL);
	for (int round = 0; round < 4; round++) {
		bool writes = round % 2 == 0;
		bool renews = round >= 2;
		struct wharf_region *region;
		struct job *job;

		offload_warm_up(client, server);
		memset(local, 0, LONG_BYTES);
		memset(memory, 0, LONG_BYTES);
		OK(wharf_region_register(server->device, memory, LONG_BYTES, READ_WRITE, NULL,
					 &region));
		freeze();
		job = (writes ? post_write : post_read)(client, local, LONG_BYTES,
							wharf_region_remote(region));
		step_to_the_middle(writes ? server : client);
		OK(renews ? wharf_region_renew(region) : wharf_region_deregister(region));
		/* From the end, so as to be ahead of a device that had not stopped. */
		for (size_t end = LONG_BYTES; end > 0; end -= LEAST)
			memset(memory + end - LEAST, BLANK, LEAST);
		thaw();

		cr_assert_eq(ENDS(job, REMOTE_ACCESS).cause,
			     renews ? WHARF_CAUSE_TOKEN : WHARF_CAUSE_KEY);
		UNTOUCHED(memory, LONG_BYTES);
		cr_assert_null(memchr(local, BLANK, LONG_BYTES));
		OK(wharf_region_deregister(renews ? region : NULL));
	}
}

Test(loans, give_a_cancelled_buffer_back_and_spare_the_rest)
{
	uint8_t *memory = zeroed(LONG_BYTES);
	uint8_t *local = zeroed(LONG_BYTES);
	uint8_t *other = noise(MIB);
	struct wharf_remote remote;
	struct wharf_remote other_remote;
	struct side *neighbour;

	START_OFFLOADING(MANUAL);
	neighbour = BESIDE(client, RELIABLE);
	remote = side_share(server, memory, LONG_BYTES, READ_WRITE);
	other_remote = side_share(server, other, MIB, READ_WRITE);
	for (int writes = 0; writes < 2; writes++) {
		uint8_t *beside = noise(MIB);
		struct job *victim;
		struct job *spared;

		offload_warm_up(client, server);
		memset(local, 0, LONG_BYTES);
		freeze();
		victim = (writes ? post_write : post_read)(client, local, LONG_BYTES, remote);
		spared = (writes ? post_write : post_read)(neighbour, beside, MIB, other_remote);
		step_to_the_middle(writes ? server : client);
		OK(wharf_cancel(client->endpoint, victim));
		memset(local, BLANK, LONG_BYTES);
		thaw();

		cr_assert_eq(ENDS(victim, CANCELLED).effect, WHARF_EFFECT_UNKNOWN);
		SUCCEEDS(spared);
		SAME(beside, other, MIB);
		SUCCEEDS(ASK(client, NOP));
		UNTOUCHED(local, LONG_BYTES);
		cr_assert_null(memchr(memory, BLANK, LONG_BYTES));
	}
}

Test(loans, outlive_a_local_region_that_they_did_not_name)
{
	uint8_t *source = noise(LONG_BYTES);
	uint8_t *memory = blank(LONG_BYTES);
	struct wharf_region *region;
	struct job *write;

	START_OFFLOADING(MANUAL);
	offload_warm_up(client, server);
	OK(wharf_region_register(client->device, source, LONG_BYTES, 0, NULL, &region));
	freeze();
	write = post_write(client, source, LONG_BYTES,
			   side_share(server, memory, LONG_BYTES, READ_WRITE));
	step_to_the_middle(server);
	OK(wharf_region_deregister(region));
	thaw();
	SUCCEEDS(write);
	SAME(memory, source, LONG_BYTES);
	cr_assert_eq(side_stats(server).rails_broken, 0);
}

Test(loans, have_no_more_rails_than_the_device_says)
{
	struct side *urgent;
	uint8_t *source = noise(PULLED_BYTES);
	struct wharf_remote remote;

	START_OFFLOADING(.client_keys = LEAST_KEYS ",rails=2");
	offload_warm_up(client, server);
	urgent = BESIDE(client, RELIABLE, .priority = 3);
	remote = side_share(server, blank(PULLED_BYTES), PULLED_BYTES, READ_WRITE);
	SUCCEEDS(post_write(urgent, source, PULLED_BYTES, remote));
	cr_assert_eq(side_stats(client).rails, 2);

	/* The two that have fallen idle make way. */
	offload_warm_up(urgent, server);
	cr_assert_eq(side_stats(client).rails, 2);
	cr_assert_eq(side_stats(client).rails_opened, 4);
	EVENTUALLY(side_stats(server).rails == 2);
	SUCCEEDS(post_write(client, source, PULLED_BYTES, remote));
}

Test(loans, are_never_made_on_a_protected_channel)
{
	uint8_t *source = noise(MIB);
	uint8_t *copy = blank(MIB);
	struct wharf_remote remote;
	char keys[128];

	/* Both devices allow plain channels, so it is the channel that decides. */
	snprintf(keys, sizeof(keys), LEAST_KEYS ",key=%s,policy=plain", network_key_file());
	START_OFFLOADING(.server_keys = keys, .client_keys = keys,
			 .client.endpoint.policy = WHARF_POLICY_SIGNED);
	cr_assert(side_limits(client).flags & WHARF_DEVICE_OFFLOADS);
	remote = wharf_region_remote(direct_region(server, blank(MIB), MIB, EVERY_RIGHT));
	for (int round = 0; round < 2; round++) {
		SUCCEEDS(post_write(client, source, MIB, remote));
		SUCCEEDS(post_read(client, copy, MIB, remote));
	}
	SAME(copy, source, MIB);
	cr_assert_eq(side_stats(client).channels_signed, 1);
	cr_assert_eq(side_stats(client).rails_opened + side_stats(server).rails_opened, 0);
}

Test(loans, give_way_to_frames_if_one_side_has_none)
{
	uint8_t *source = noise(MIB);
	uint8_t *copy = blank(MIB);
	struct wharf_remote remote;

	START_OFFLOADING(.client_keys = network_is("sim") ? "" : "offload=0");
	cr_assert_not(side_limits(client).flags & WHARF_DEVICE_OFFLOADS);
	remote = wharf_region_remote(direct_region(server, blank(MIB), MIB, EVERY_RIGHT));
	SUCCEEDS(post_write(client, source, MIB, remote));
	SUCCEEDS(post_read(client, copy, MIB, remote));
	SAME(copy, source, MIB);
	EVENTUALLY(side_stats(server).rails == 0);
	cr_assert_eq(offloaded(server) + offloaded(client), 0);
}
