/* Keys, tokens and policies; invalidation; and memory that a request's region vouches for. */
#include <sys/mman.h>
#include <unistd.h>

#include "fixture.h"

#define ALL_RIGHTS (READ_WRITE | WHARF_ACCESS_ATOMIC | WHARF_ACCESS_INVALIDATE)

#define REGION(side, base, length, access, ...)                                                    \
	open_region(side, base, length, access,                                                    \
		    (struct wharf_region_options){.size = sizeof(struct wharf_region_options),     \
						  __VA_ARGS__})

/* A write, a read and an atomic are each taken, or each refused for that cause. */
#define OPEN(side, remote)	    check_access(HERE, side, remote, WHARF_CAUSE_NONE)
#define CLOSED(side, remote, cause) check_access(HERE, side, remote, WHARF_CAUSE_##cause)

SUITE(regions);

static struct wharf_region *
open_region(struct side *side, void *base, size_t length, uint32_t access,
	    struct wharf_region_options options)
{
	struct wharf_region *region;

	OK(wharf_region_register(side->device, base, length, access, &options, &region));
	return region;
}

static struct job *
post_swap(struct side *side, void *old, struct wharf_remote remote,
	  const struct wharf_region *region)
{
	return ASK(side, ATOMIC, .buffer = old, .length = 8, .remote = remote, .region = region,
		   .atomic = {noise(8), NULL, WHARF_ATOMIC_SWAP, WHARF_TYPE_UINT64});
}

static void
check_access(const char *where, struct side *side, struct wharf_remote remote,
	     enum wharf_cause cause)
{
	struct job *jobs[3];

	jobs[0] = post_write(side, noise(8), 8, remote);
	jobs[1] = post_read(side, blank(8), 8, remote);
	job_wait(where, jobs[1]);
	jobs[2] = post_swap(side, blank(8), remote, NULL);
	for (size_t i = 0; i < RTE_DIM(jobs); i++) {
		if (job_wait(where, jobs[i]).cause != cause)
			check_fail(where, "op %u has cause %u, not %u", jobs[i]->request.op,
				   jobs[i]->completion.cause, cause);
		if (cause == WHARF_CAUSE_NONE)
			bytes_check_same(where, jobs[i]->request.buffer, jobs[0]->request.buffer,
					 8);
	}
}

static void
check_chosen_keys(void)
{
	uint8_t *first = blank(8);
	uint8_t *second = blank(8);
	struct wharf_region *region =
		REGION(server, first, 8, ALL_RIGHTS, .flags = WHARF_REGION_KEYED, .key = 42);
	struct wharf_remote stale = wharf_region_remote(region);

	cr_assert_eq(stale.key, 42);
	OPEN(client, stale);
	OK(wharf_region_deregister(region));
	CLOSED(client, stale, KEY);
	region = REGION(server, second, 8, ALL_RIGHTS, .flags = WHARF_REGION_KEYED, .key = 42);
	CLOSED(client, stale, TOKEN);
	UNTOUCHED(second, 8);
	OPEN(client, wharf_region_remote(region));

	REGION(server, first, 8, ALL_RIGHTS, .flags = WHARF_REGION_KEYED,
	       .policy = WHARF_POLICY_NONE);
	OPEN(client, (struct wharf_remote){0});
	OPEN(client, (struct wharf_remote){.token = 7});
	CLOSED(client, (struct wharf_remote){.offset = 8}, BOUNDS);
	CLOSED(client,
	       wharf_region_remote(REGION(server, first, 8, 0, .policy = WHARF_POLICY_NONE)),
	       RIGHTS);
}

static void
check_virtual_addresses(void)
{
	uint8_t *memory = blank(PULLED_BYTES + 16);
	uint8_t *source = noise(PULLED_BYTES);
	struct wharf_remote remote = wharf_region_remote(REGION(server, memory + 8, PULLED_BYTES,
								READ_WRITE | WHARF_ACCESS_ATOMIC,
								.flags = WHARF_REGION_VIRTUAL));

	cr_assert_eq(remote.offset, (uintptr_t)memory + 8);
	OPEN(client, remote_plus(remote, PULLED_BYTES - 8));
	CLOSED(client, remote_plus(remote, PULLED_BYTES), BOUNDS);
	CLOSED(client, remote_plus(remote, -8), BOUNDS);
	CLOSED(client, remote_plus(remote, -remote.offset), BOUNDS);
	SUCCEEDS(post_write(client, source, PULLED_BYTES, remote));
	UNTOUCHED(memory, 8);
	SAME(memory + 8, source, PULLED_BYTES);
	UNTOUCHED(memory + 8 + PULLED_BYTES, 8);
}

static void
check_renewal_and_descriptor(void)
{
	struct wharf_region *region = REGION(server, blank(8), 8, READ_WRITE | WHARF_ACCESS_ATOMIC,
					     .flags = WHARF_REGION_VIRTUAL);
	struct wharf_remote stale = wharf_region_remote(region);
	char text[WHARF_DESCRIPTOR_TEXT_MAX];
	struct wharf_descriptor descriptor;

	OPEN(client, stale);
	OK(wharf_region_renew(region));
	CLOSED(client, stale, TOKEN);
	OK(wharf_region_export_text(region, text, sizeof(text)));
	OK(wharf_region_import_text(text, &descriptor));
	cr_assert_eq(descriptor.remote.key, stale.key);
	OPEN(client, descriptor.remote);
}

Test(regions, are_named_as_their_options_say)
{
	START();
	check_chosen_keys();
	check_virtual_addresses();
	check_renewal_and_descriptor();
}

Test(regions, may_be_empty_or_all_of_memory)
{
	const uint32_t flags = WHARF_REGION_PAGEABLE | WHARF_REGION_VIRTUAL;
	uint8_t *memory = blank(PULLED_BYTES);
	uint8_t *bytes = noise(PULLED_BYTES);
	struct wharf_remote remote;

	START();
	remote = wharf_region_remote(REGION(server, NULL, 0, ALL_RIGHTS));
	SUCCEEDS(post_write(client, NULL, 0, remote));
	SUCCEEDS(post_read(client, NULL, 0, remote));
	CLOSED(client, remote, BOUNDS);
	remote.key++;
	cr_assert_eq(ENDS(post_write(client, NULL, 0, remote), REMOTE_ACCESS).cause,
		     WHARF_CAUSE_KEY);

	remote = wharf_region_remote(
		REGION(server, NULL, SIZE_MAX, READ_WRITE | WHARF_ACCESS_ATOMIC, .flags = flags));
	SUCCEEDS(post_read(client, NULL, 0, remote));
	CLOSED(client, remote_plus(remote, UINT64_MAX - 7), BOUNDS);
	OPEN(client, remote_plus(remote, (uintptr_t)memory));
	SUCCEEDS(ASK(client, WRITE, .buffer = bytes, .length = PULLED_BYTES,
		     .remote = remote_plus(remote, (uintptr_t)memory),
		     .region = REGION(client, NULL, SIZE_MAX, 0, .flags = flags)));
	SAME(memory, bytes, PULLED_BYTES);

	remote = wharf_region_remote(
		REGION(server, NULL, SIZE_MAX, READ_WRITE, .flags = flags | WHARF_REGION_CHECKED));
	ENDS(post_write(client, bytes, 8, remote), REMOTE_FAULT);
}

static struct job *
post_load(size_t length, uint32_t type, struct wharf_remote remote)
{
	return ASK(client, ATOMIC, .buffer = blank(length), .length = length, .remote = remote,
		   .atomic = {.op = WHARF_ATOMIC_READ, .type = type});
}

static void
check_allowed(const struct job *job, bool allowed)
{
	cr_assert_eq(job_wait(HERE, job).cause, allowed ? WHARF_CAUSE_NONE : WHARF_CAUSE_RIGHTS);
}

Test(regions, plain_atomics_go_by_the_read_and_write_rights)
{
	const uint32_t flags = WHARF_REGION_PLAIN_ATOMICS;
	uint8_t *page = mmap(NULL, 32, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	START();
	for (uint32_t access = 0; access <= (READ_WRITE | WHARF_ACCESS_ATOMIC); access++) {
		struct wharf_remote remote =
			wharf_region_remote(REGION(server, page, 8, access, .flags = flags));
		bool reads = access & WHARF_ACCESS_READ;
		bool writes = access & WHARF_ACCESS_WRITE;

		check_allowed(post_load(8, WHARF_TYPE_UINT64, remote), reads);
		check_allowed(post_swap(client, NULL, remote, NULL), writes);
		check_allowed(post_swap(client, blank(8), remote, NULL), reads && writes);
		check_allowed(ASK(client, WRITE, .flags = WHARF_NOTIFY_ADD, .remote = remote,
				  .notify = remote),
			      writes);
	}

	/* What peers may only read can be mapped so. */
	memcpy(page, noise(32), 32);
	cr_assert_eq(mprotect(page, 32, PROT_READ), 0);
	for (uint32_t checked = 0; checked <= WHARF_REGION_CHECKED;
	     checked += WHARF_REGION_CHECKED) {
		struct wharf_region *region =
			REGION(server, page, 32, WHARF_ACCESS_READ, .flags = flags | checked);

		RECEIVES(post_load(32, WHARF_TYPE_UINT128, wharf_region_remote(region)), page, 32);
		RECEIVES(post_load(32, WHARF_TYPE_UINT32, wharf_region_remote(region)), page, 32);
	}
	cr_assert_eq(munmap(page, 32), 0);
}

static struct job *
post_invalidate(void *message, size_t length, struct wharf_remote remote)
{
	return ASK(client, SEND, .flags = WHARF_INVALIDATE, .buffer = message, .length = length,
		   .remote = remote);
}

static bool
is_revoked(const struct wharf_region *region)
{
	struct wharf_region_info info = {.size = sizeof(info)};

	OK(wharf_region_query(region, &info));
	return info.revoked;
}

/* Another endpoint of the client's, aimed at a new loop of the server's device. */
static struct side *
through_new_loop(void)
{
	struct side *side = side_beside(client, (struct wharf_endpoint_options){0});

	side_aim(side, side_open(server->device, (struct side_options){.loop.listen = ":0"}));
	return side;
}

static void
check_invalidation(struct wharf_region *region, size_t length, bool held)
{
	struct wharf_remote remote = wharf_region_remote(region);
	uint64_t held_before = side_stats(server).messages_held;
	uint8_t *message = noise(length);
	struct wharf_completion done;
	struct job *receive = NULL;
	struct job *send;

	OPEN(client, remote);
	cr_assert_not(is_revoked(region));
	if (!held)
		receive = post_receive(server, blank(length), length);
	send = post_invalidate(message, length, remote);
	if (held) {
		EVENTUALLY(side_stats(server).messages_held > held_before);
		receive = post_receive(server, blank(length), length);
	}
	done = RECEIVES(receive, message, length);
	cr_assert(done.flags == WHARF_COMPLETION_INVALIDATED && done.key == remote.key);
	cr_assert(is_revoked(region));
	SUCCEEDS(send);
	CLOSED(client, remote, TOKEN);
	CLOSED(client, remote_plus(remote, MIB), TOKEN);
}

Test(regions, invalidation_closes_every_loop_until_renewal)
{
	static const size_t lengths[] = {0, 100, 5000, PULLED_BYTES};
	struct wharf_region *region;
	struct wharf_remote stale;
	struct side *others[2];

	START(.spare_loops = 2);
	others[0] = through_new_loop();
	others[1] = NULL;
	for (size_t i = 0; i < 2 * RTE_DIM(lengths); i++) {
		bool plain = i % 3 != 2;

		region = REGION(server, blank(8), 8, ALL_RIGHTS,
				.policy = plain ? WHARF_POLICY_PLAIN : WHARF_POLICY_NONE);
		stale = wharf_region_remote(region);
		OPEN(others[0], stale);
		check_invalidation(region, lengths[i / 2], i % 2);
		if (others[1] == NULL)
			others[1] = through_new_loop();
		CLOSED(others[0], stale, TOKEN);
		CLOSED(others[1], stale, TOKEN);

		OK(wharf_region_renew(region));
		cr_assert_not(is_revoked(region));
		for (size_t j = 0; j < RTE_DIM(others); j++) {
			OPEN(others[j], wharf_region_remote(region));
			if (plain)
				CLOSED(others[j], stale, TOKEN);
		}
	}
}

Test(regions, refused_invalidation_delivers_nothing)
{
	uint8_t *memory = blank(8);
	struct wharf_remote revocable;
	struct wharf_remote lasting;
	struct wharf_region *spent;
	struct job *receive;

	START();
	revocable = side_share(server, memory, 8, ALL_RIGHTS);
	lasting = side_share(server, memory, 8, READ_WRITE | WHARF_ACCESS_ATOMIC);
	spent = REGION(server, memory, 8, ALL_RIGHTS, .flags = WHARF_REGION_VIRTUAL);
	check_invalidation(spent, 1, false);
	receive = post_receive(server, blank(PULLED_BYTES), PULLED_BYTES);
	for (size_t length = 16; length <= PULLED_BYTES; length *= 80) {
		const struct {
			struct wharf_remote remote;
			enum wharf_cause cause;
		} cases[] = {
			{{~revocable.key, revocable.token, 0}, WHARF_CAUSE_KEY},
			{{revocable.key, lasting.token, 0}, WHARF_CAUSE_TOKEN},
			{lasting, WHARF_CAUSE_RIGHTS},
			{wharf_region_remote(spent), WHARF_CAUSE_TOKEN},
		};

		for (size_t i = 0; i < RTE_DIM(cases); i++) {
			struct job *send = post_invalidate(noise(length), length, cases[i].remote);

			cr_assert_eq(ENDS(send, REMOTE_ACCESS).cause, cases[i].cause);
			cr_assert_eq(send->completion.effect, WHARF_EFFECT_NONE);
		}
	}
	OPEN(client, revocable);
	OPEN(client, lasting);
	post_send(client, zeroed(6), 6);
	cr_assert_eq(RECEIVES(receive, zeroed(6), 6).flags, 0);
}

Test(regions, invalidation_stops_another_loops_write)
{
	const size_t length = 32 * MIB;
	uint8_t *memory = blank(length);
	struct wharf_remote remote;
	struct side *other;
	struct job *receive;
	struct job *write;
	uint64_t before;

	START(.spare_loops = 1, .client.loop.flags = WHARF_LOOP_MANUAL);
	other = through_new_loop();
	remote = side_share(server, memory, length, ALL_RIGHTS);
	OPEN(client, remote);
	OPEN(other, remote);
	receive = post_receive(server, NULL, 0);
	/* The client goes no further than it is stepped, so the write cannot finish first. */
	side_freeze(client);
	before = side_stats(client).packets_sent;
	write = post_write(other, zeroed(length), length, remote);
	EVENTUALLY(OK(wharf_loop_poll(client->loop)) >= 0 &&
		   side_stats(client).packets_sent > before + 300);
	post_invalidate(NULL, 0, remote);
	EVENTUALLY(OK(wharf_loop_poll(client->loop)) >= 0 && receive->done);
	memset(memory, BLANK, length);
	side_thaw(client);

	cr_assert_eq(ENDS(write, REMOTE_ACCESS).cause, WHARF_CAUSE_TOKEN);
	UNTOUCHED(memory, length);
}

Test(regions, local_memory_must_be_in_the_region_named)
{
	static const enum wharf_op ops[] = {WHARF_OP_SEND, WHARF_OP_RECEIVE, WHARF_OP_WRITE,
					    WHARF_OP_READ};
	uint8_t *local = blank(300);
	uint8_t *memory = blank(300);
	const struct iovec pieces[] = {{local + 100, 10}, {local + 195, 10}, {local + 120, 10}};
	const struct wharf_request outside[] = {
		{.buffer = local + 99, .length = 10},
		{.buffer = local + 100, .length = 101},
		{.buffer = local + 208, .length = 1},
		{.pieces = pieces, .piece_count = RTE_DIM(pieces)},
		{.flags = WHARF_STRIDED, .stride = &(struct wharf_stride){local + 100, 3, 1, 50}},
	};
	struct wharf_region *region;
	struct wharf_remote remote;
	struct job *receive;

	START();
	server->peer = EXCHANGE(client, server, 0).peer;
	receive = post_receive(server, blank(100), 100);
	region = REGION(client, local + 100, 100, 0, .context = local);
	remote = side_share(server, memory, 300, ALL_RIGHTS);
	memset(local, 0, 300);
	for (size_t i = 0; i < RTE_DIM(ops) * RTE_DIM(outside); i++) {
		struct wharf_request request = outside[i / RTE_DIM(ops)];

		request.op = ops[i % RTE_DIM(ops)];
		request.region = region;
		if (request.op == WHARF_OP_WRITE || request.op == WHARF_OP_READ)
			request.remote = remote;
		cr_assert_eq(ENDS(post(client, request), LOCAL_ACCESS).effect, WHARF_EFFECT_NONE);
	}
	ENDS(post_swap(client, local + 196, remote, region), LOCAL_ACCESS);
	UNTOUCHED(memory, 300);
	SAME(local, zeroed(300), 300);

	SUCCEEDS(ASK(client, READ, .buffer = local + 100, .length = 100, .remote = remote,
		     .region = region));
	UNTOUCHED(local + 100, 100);
	SUCCEEDS(ASK(client, SEND, .buffer = local + 100, .length = 100, .region = region));
	RECEIVES(receive, memory, 100);
	SUCCEEDS(post_swap(client, local + 192, remote, region));
	CLOSED(server, wharf_region_remote(region), RIGHTS);
}

/* The pages of a mapped file, in this order. */
enum page {
	GOOD,
	FORBIDDEN,
	ALSO_GOOD,
	READ_ONLY,
	LAST_GOOD,
	CUT_OFF,
	PAGES
};

#define PAGE(page) ((size_t)(page) * (size_t)getpagesize())

static void
check_remote_faults(struct wharf_remote remote)
{
	static const enum page bad[] = {FORBIDDEN, CUT_OFF};
	struct wharf_remote good = remote_plus(remote, PAGE(FORBIDDEN) - 8);
	/* Its gaps are the bad pages. */
	struct wharf_remote_stride around = {remote, 3, PAGE(1), PAGE(2)};
	struct wharf_remote_stride across = {remote, 2, 1, PAGE(FORBIDDEN)};

	for (size_t i = 0; i < RTE_DIM(bad); i++) {
		struct wharf_remote page = remote_plus(remote, PAGE(bad[i]));

		ENDS(post_write(client, noise(2), 2, remote_plus(page, -1)), REMOTE_FAULT);
		ENDS(post_read(client, blank(2), 2, remote_plus(page, -1)), REMOTE_FAULT);
		ENDS(post_swap(client, blank(8), page, NULL), REMOTE_FAULT);
		ENDS(ASK(client, WRITE, .flags = WHARF_NOTIFY, .remote = good, .notify = page),
		     REMOTE_FAULT);
	}
	/* Each packet's pages are checked before it lands, and a lossless one holds all of this. */
	cr_assert_eq(ENDS(post_write(client, noise(PAGE(2)), PAGE(2), remote), REMOTE_FAULT).effect,
		     side_stats(client).channels_lossless > 0 && PAGE(2) <= 8 * KIB ?
			     WHARF_EFFECT_NONE :
			     WHARF_EFFECT_UNKNOWN);
	ENDS(post_read(client, blank(PAGE(PAGES)), PAGE(PAGES), remote), REMOTE_FAULT);
	ENDS(post_write(client, noise(1), 1, remote_plus(remote, PAGE(READ_ONLY))), REMOTE_FAULT);
	ENDS(post_swap(client, NULL, remote_plus(remote, PAGE(READ_ONLY)), NULL), REMOTE_FAULT);
	/* It is all in one packet, and its first piece lands. */
	cr_assert_eq(ENDS(ASK(client, WRITE, .flags = WHARF_REMOTE_STRIDED, .buffer = noise(2),
			      .length = 2, .remote_stride = &across),
			  REMOTE_FAULT)
			     .effect,
		     WHARF_EFFECT_UNKNOWN);
	SUCCEEDS(post_read(client, blank(PAGE(3)), PAGE(3), remote_plus(remote, PAGE(ALSO_GOOD))));
	SUCCEEDS(ASK(client, WRITE, .flags = WHARF_REMOTE_STRIDED, .buffer = noise(PAGE(3)),
		     .length = PAGE(3), .remote_stride = &around));
	OPEN(client, good);
}

static void
check_local_faults(uint8_t *map, const struct wharf_region *region, struct wharf_remote remote)
{
	for (enum page page = GOOD; page < PAGES; page++) {
		bool readable = page != FORBIDDEN && page != CUT_OFF;
		bool writable = readable && page != READ_ONLY;
		uint8_t *buffer = map + PAGE(page);

		job_check_status(HERE,
				 ASK(client, WRITE, .buffer = buffer, .length = 8, .remote = remote,
				     .region = region),
				 readable ? WHARF_STATUS_OK : WHARF_STATUS_LOCAL_FAULT);
		job_check_status(HERE,
				 ASK(client, READ, .buffer = buffer, .length = 8, .remote = remote,
				     .region = region),
				 writable ? WHARF_STATUS_OK : WHARF_STATUS_LOCAL_FAULT);
		job_check_status(HERE, post_swap(client, buffer, remote, region),
				 writable ? WHARF_STATUS_OK : WHARF_STATUS_LOCAL_FAULT);
	}
	ENDS(ASK(client, SEND, .buffer = map, .length = PAGE(1) + 1, .region = region),
	     LOCAL_FAULT);
	ENDS(ASK(client, RECEIVE, .buffer = map + PAGE(READ_ONLY), .length = 1, .region = region),
	     LOCAL_FAULT);
}

Test(regions, checked_ones_report_bad_pages)
{
	int file = memfd_create("region", MFD_CLOEXEC);
	struct wharf_region *regions[2];
	uint8_t *map;

	START();
	cr_assert(file >= 0 && ftruncate(file, PAGE(PAGES)) == 0);
	map = mmap(NULL, PAGE(PAGES), PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
	cr_assert_neq(map, MAP_FAILED);
	regions[0] = REGION(server, map, PAGE(PAGES), READ_WRITE | WHARF_ACCESS_ATOMIC,
			    .flags = WHARF_REGION_CHECKED);
	regions[1] = REGION(client, map, PAGE(PAGES), 0, .flags = WHARF_REGION_CHECKED);
	OPEN(client, remote_plus(wharf_region_remote(regions[0]), PAGE(CUT_OFF)));

	cr_assert(ftruncate(file, PAGE(CUT_OFF)) == 0 &&
		  mprotect(map + PAGE(FORBIDDEN), PAGE(1), PROT_NONE) == 0 &&
		  mprotect(map + PAGE(READ_ONLY), PAGE(1), PROT_READ) == 0);
	check_remote_faults(wharf_region_remote(regions[0]));
	check_local_faults(map, regions[1], side_share(server, blank(8), 8, ALL_RIGHTS));
	OK(wharf_region_deregister(regions[0]));
	OK(wharf_region_deregister(regions[1]));
	cr_assert(munmap(map, PAGE(PAGES)) == 0 && close(file) == 0);
}
