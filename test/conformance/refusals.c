/* Accesses that a region refuses, and regions that go away. */
#include "kinds.h"

#define LONG_TRANSFER (32 * MIB)

SUITE(refusals);

static void
check_refusal(enum wharf_op op, struct wharf_remote remote, size_t length, enum wharf_cause cause)
{
	uint8_t *local = op == WHARF_OP_READ ? blank(length) : noise(length);
	struct wharf_completion completion =
		ENDS(post(client,
			  (struct wharf_request){
				  .op = op, .buffer = local, .length = length, .remote = remote}),
		     REMOTE_ACCESS);

	cr_assert_eq(completion.cause, cause, "op %d of %zu bytes: cause %d, not %d", op, length,
		     completion.cause, cause);
	cr_assert_eq(completion.effect, WHARF_EFFECT_NONE);
	if (op == WHARF_OP_READ)
		UNTOUCHED(local, length);
}

static void
check_both_refused(struct wharf_remote remote, size_t length, enum wharf_cause cause)
{
	check_refusal(WHARF_OP_WRITE, remote, length, cause);
	check_refusal(WHARF_OP_READ, remote, length, cause);
}

Test(refusals, each_has_its_own_cause_and_touches_nothing)
{
	static const size_t lengths[] = {0, 16, PULLED_BYTES};
	size_t size = 2 * PULLED_BYTES;
	uint8_t *before = noise(size);
	uint8_t *memory = memcpy(blank(size), before, size);
	struct wharf_remote open;

	START();
	open = side_share(server, memory, size, READ_WRITE);
	for (size_t i = 0; i < RTE_DIM(lengths); i++) {
		size_t length = lengths[i];

		check_both_refused((struct wharf_remote){~open.key, open.token, 0}, length,
				   WHARF_CAUSE_KEY);
		check_both_refused((struct wharf_remote){open.key, open.token ^ 1, 0}, length,
				   WHARF_CAUSE_TOKEN);
		check_both_refused((struct wharf_remote){open.key, 0, 0}, length,
				   WHARF_CAUSE_TOKEN);
		check_both_refused(side_share(server, memory, size, 0), length, WHARF_CAUSE_RIGHTS);
		check_refusal(WHARF_OP_WRITE, side_share(server, memory, size, WHARF_ACCESS_READ),
			      length, WHARF_CAUSE_RIGHTS);
		check_refusal(WHARF_OP_READ, side_share(server, memory, size, WHARF_ACCESS_WRITE),
			      length, WHARF_CAUSE_RIGHTS);
		check_both_refused(remote_plus(open, size - length + 1), length,
				   WHARF_CAUSE_BOUNDS);
		/* The end of each of these wraps round to within the region. */
		check_both_refused(remote_plus(open, UINT64_MAX), length, WHARF_CAUSE_BOUNDS);
		check_both_refused(remote_plus(open, UINT64_MAX - length / 2), length,
				   WHARF_CAUSE_BOUNDS);
		check_both_refused(remote_plus(open, UINT64_C(1) << 32), length,
				   WHARF_CAUSE_BOUNDS);
	}
	SAME(memory, before, size);
	SUCCEEDS(post_write(client, NULL, 0, remote_plus(open, size)));
}

Test(refusals, failed_request_fails_alone)
{
	uint8_t *memory = blank(50 * KIB);
	uint8_t *source = noise(50 * KIB);
	struct wharf_remote remote;
	struct job *writes[50];

	START();
	remote = side_share(server, memory, 50 * KIB, READ_WRITE);
	for (size_t i = 0; i < RTE_DIM(writes); i++)
		writes[i] = post_write(client, source + i * KIB, KIB,
				       remote_plus(remote, i % 3 == 0 ? MIB : i * KIB));
	for (size_t i = 0; i < RTE_DIM(writes); i++) {
		if (i % 3 == 0) {
			ENDS(writes[i], REMOTE_ACCESS);
			UNTOUCHED(memory + i * KIB, KIB);
		} else {
			SUCCEEDS(writes[i]);
			SAME(memory + i * KIB, source + i * KIB, KIB);
		}
	}
}

Test(refusals, stale_key_never_reaches_a_later_region)
{
	uint8_t *memory = blank(16);
	struct wharf_region *region;
	struct wharf_remote stale;

	START();
	OK(wharf_region_register(server->device, memory, 16, READ_WRITE, NULL, &region));
	stale = wharf_region_remote(region);
	SUCCEEDS(post_read(client, blank(16), 16, stale));
	OK(wharf_region_deregister(region));
	check_both_refused(stale, 16, WHARF_CAUSE_KEY);

	for (int i = 0; i < 100; i++)
		cr_assert_neq(side_share(server, memory, 16, READ_WRITE).token, stale.token);
	check_both_refused(stale, 16, WHARF_CAUSE_KEY);
	UNTOUCHED(memory, 16);
}

/* Starts a long transfer and deregisters its region part of the way through. */
static void
deregister_under(enum wharf_op op, void *local, void *memory)
{
	struct wharf_region *region;
	struct job *job;

	START(.client.loop.flags = WHARF_LOOP_MANUAL);
	OK(wharf_region_register(server->device, memory, LONG_TRANSFER, READ_WRITE, NULL, &region));
	/* The client goes no further than it is stepped, so the transfer cannot finish. */
	side_freeze(client);
	job = post(client, (struct wharf_request){.op = op,
						  .buffer = local,
						  .length = LONG_TRANSFER,
						  .remote = wharf_region_remote(region)});
	EVENTUALLY(OK(wharf_loop_poll(client->loop)) >= 0 &&
		   (side_stats(op == WHARF_OP_READ ? client : server).packets_received > 200 ||
		    side_stats(client).offloaded_bytes > 0));
	OK(wharf_region_deregister(region));
	memset(memory, BLANK, LONG_TRANSFER);
	side_thaw(client);

	cr_assert_eq(ENDS(job, REMOTE_ACCESS).cause, WHARF_CAUSE_KEY);
	cr_assert_eq(job->completion.effect, WHARF_EFFECT_UNKNOWN);
	EXCHANGE(client, server, 10);
	EVENTUALLY(side_stats(server).transfers + side_stats(client).transfers == 0);
}

Test(refusals, deregistering_stops_a_write_under_way)
{
	uint8_t *memory = zeroed(LONG_TRANSFER);

	deregister_under(WHARF_OP_WRITE, zeroed(LONG_TRANSFER), memory);
	UNTOUCHED(memory, LONG_TRANSFER);
}

Test(refusals, deregistering_stops_a_read_under_way)
{
	uint8_t *copy = zeroed(LONG_TRANSFER);

	deregister_under(WHARF_OP_READ, copy, zeroed(LONG_TRANSFER));
	cr_assert_null(memchr(copy, BLANK, LONG_TRANSFER));
}

static void
check_barred(struct job *job, bool barred)
{
	struct wharf_completion completion = job_wait(HERE, job);

	CHECK(completion.cause == (barred ? WHARF_CAUSE_RIGHTS : WHARF_CAUSE_NONE) &&
		      (completion.status == WHARF_STATUS_OK) != barred,
	      "op %u: %s", completion.op, wharf_completion_describe(&completion));
}

Test(refusals, endpoint_bars_reads_or_writes_whatever_the_region_grants)
{
	static const uint64_t one = 1;
	const struct wharf_atomic add = {&one, NULL, WHARF_ATOMIC_ADD, WHARF_TYPE_UINT64};
	uint8_t *buffer = zeroed(PULLED_BYTES);
	struct wharf_remote remote;

	START();
	remote = side_share(server, zeroed(PULLED_BYTES), PULLED_BYTES,
			    READ_WRITE | WHARF_ACCESS_ATOMIC);
	for (int reads = 0; reads < 2; reads++) {
		struct side *target = BESIDE(server, RELIABLE,
					     .flags = reads ? WHARF_ENDPOINT_NO_REMOTE_READ :
							      WHARF_ENDPOINT_NO_REMOTE_WRITE);

		side_aim(client, target);
		/* Small ones twice, since a flow that has been admitted has short cuts. */
		for (int i = 0; i < 3; i++) {
			check_barred(post_read(client, buffer, i < 2 ? 8 : PULLED_BYTES, remote),
				     reads);
			check_barred(post_write(client, buffer, i < 2 ? 8 : PULLED_BYTES, remote),
				     !reads);
		}
		check_barred(ASK(client, ATOMIC, .length = 8, .remote = remote, .atomic = add),
			     !reads);
		check_barred(ASK(client, ATOMIC, .buffer = buffer, .length = 8, .remote = remote,
				 .atomic = add),
			     true);
		check_barred(ASK(client, WRITE, .flags = WHARF_IMMEDIATE), false);
		UNASKED(target, WRITTEN);
	}
}
