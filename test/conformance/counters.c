/* What counters count, and waiting for them. */
#include "descriptor.h"
#include "kinds.h"

SUITE(counters);

#define CLASSES (WHARF_COUNTED_REMOTE_READS + 1)

static struct wharf_counter *counters[2][CLASSES]; /* By end. */
static struct wharf_count expected[2][CLASSES];

static struct wharf_count
count_of(struct wharf_counter *counter)
{
	struct wharf_count count;

	OK(wharf_counter_read(counter, &count));
	return count;
}

static bool
holds(struct wharf_counter *counter, uint64_t successes, uint64_t failures)
{
	struct wharf_count count = count_of(counter);

	return count.successes == successes && count.failures == failures;
}

static void
count_everything(struct side *side, enum end end)
{
	struct wharf_endpoint_options options = {0};

	for (int i = 0; i < CLASSES; i++) {
		OK(wharf_counter_open(side->loop, NULL, &counters[end][i]));
		options.counters[i] = counters[end][i];
	}
	side_close_endpoint(side);
	side_open_endpoint(side, options);
}

/* Every counter comes to what is expected, so one that counts what it should not is seen. */
static void
check_counts(void)
{
	for (int i = 0; i < 2 * CLASSES; i++) {
		struct wharf_count count = expected[i % 2][i / 2];

		EVENTUALLY(holds(counters[i % 2][i / 2], count.successes, count.failures));
	}
}

static void
check_one_sided(struct wharf_remote remote)
{
	const uint64_t one = 1;
	const struct wharf_atomic add = {
		.operand = &one, .op = WHARF_ATOMIC_ADD, .type = WHARF_TYPE_UINT64};
	void *buffer = zeroed(PULLED_BYTES);
	const struct {
		struct wharf_request request;
		bool fetches;
	} cases[] = {
		{{.op = WHARF_OP_WRITE, .buffer = buffer, .length = 8}, false},
		{{.op = WHARF_OP_WRITE, .buffer = buffer, .length = PULLED_BYTES}, false},
		{{.op = WHARF_OP_WRITE, .flags = WHARF_IMMEDIATE}, false},
		{{.op = WHARF_OP_ATOMIC, .length = 8, .atomic = add}, false},
		{{.op = WHARF_OP_READ, .buffer = buffer, .length = 8}, true},
		{{.op = WHARF_OP_READ, .buffer = buffer, .length = PULLED_BYTES}, true},
		{{.op = WHARF_OP_ATOMIC, .buffer = buffer, .length = 8, .atomic = add}, true},
	};

	for (size_t i = 0; i < 2 * RTE_DIM(cases); i++) {
		struct wharf_request request = cases[i / 2].request;
		bool fetches = cases[i / 2].fetches;
		struct wharf_count *here =
			&expected[CLIENT_END][fetches ? WHARF_COUNTED_READS : WHARF_COUNTED_WRITES];

		request.flags |= i % 2 ? WHARF_UNSIGNALLED : 0;
		request.remote = remote;
		post(client, request);
		here->successes++;
		expected[SERVER_END]
			[fetches ? WHARF_COUNTED_REMOTE_READS : WHARF_COUNTED_REMOTE_WRITES]
				.successes++;
		check_counts();

		request.remote.token++;
		ENDS(post(client, request), REMOTE_ACCESS);
		here->failures++;
		check_counts();
	}
}

static void
check_messages(void)
{
	struct wharf_count *sends = &expected[CLIENT_END][WHARF_COUNTED_SENDS];
	struct wharf_count *receives = &expected[SERVER_END][WHARF_COUNTED_RECEIVES];
	struct job *job;

	EXCHANGE(client, server, 8);
	EXCHANGE(client, server, PULLED_BYTES);
	ASK(server, RECEIVE, .flags = WHARF_UNSIGNALLED);
	ASK(client, SEND, .flags = WHARF_UNSIGNALLED);
	sends->successes = receives->successes = 3;
	check_counts();

	/* Neither a peek nor a nop counts, and a multi-receive counts its messages alone. */
	SUCCEEDS(post_send(client, noise(8), 8));
	SUCCEEDS(ASK(server, PEEK, .flags = 0));
	SUCCEEDS(ASK(client, NOP, .flags = 0));
	job = ASK(server, RECEIVE, .flags = WHARF_MULTI, .buffer = blank(16), .length = 16);
	SUCCEEDS(post_send(client, noise(8), 8));
	SUCCEEDS(job);
	sends->successes = receives->successes = 5;
	check_counts();

	job = post_receive(server, NULL, 0);
	OK(wharf_cancel(server->endpoint, job));
	job = post_receive(server, NULL, 0);
	SUCCEEDS(post_send(client, noise(8), 8));
	ENDS(job, TRUNCATED);
	receives->failures = 2;
	sends->successes++;
	OK(wharf_endpoint_set_state(server->endpoint, WHARF_STATE_ERROR));
	ENDS(post_send(client, NULL, 0), NO_ENDPOINT);
	sends->failures = 1;
	check_counts();
}

Test(counters, each_class_counts_its_own_successes_and_failures)
{
	START();
	count_everything(server, SERVER_END);
	count_everything(client, CLIENT_END);
	check_one_sided(side_share(server, zeroed(PULLED_BYTES), PULLED_BYTES,
				   READ_WRITE | WHARF_ACCESS_ATOMIC));
	check_messages();
}

Test(counters, wait_and_arming_go_by_the_threshold)
{
	struct wharf_counter_options options = {.size = sizeof(options), .context = &options};
	struct wharf_counter *counter;
	struct wharf_remote remote;
	struct side *counted;
	uint8_t *data = noise(8);
	uint8_t *copy = blank(8);
	int fd;

	START();
	remote = side_share(server, blank(8), 8, READ_WRITE);
	OK(wharf_counter_open(client->loop, &options, &counter));
	cr_assert_eq(wharf_counter_context(counter), &options);
	counted = side_beside(client, (struct wharf_endpoint_options){
					      .counters = {[WHARF_COUNTED_WRITES] = counter,
							   [WHARF_COUNTED_READS] = counter}});
	REFUSED(wharf_counter_close(counter), EBUSY, "endpoint");
	side_neglect(client);
	fd = OK(wharf_counter_fd(counter));

	OK(wharf_counter_wait(counter, 0, 0, 0));
	cr_assert_eq(wharf_counter_arm(counter, 2, 0), 0);
	ASK(counted, WRITE, .flags = WHARF_UNSIGNALLED, .buffer = data, .length = 8,
	    .remote = remote);
	OK(wharf_counter_wait(counter, 1, 0, PATIENCE_US));
	REFUSED(wharf_counter_wait(counter, 2, 0, MILLISECOND_US), ETIMEDOUT, "counter");
	cr_assert_not(readable(fd));
	ASK(counted, READ, .flags = WHARF_UNSIGNALLED, .buffer = copy, .length = 8,
	    .remote = remote);
	EVENTUALLY(readable(fd));
	cr_assert(holds(counter, 2, 0));
	SAME(copy, data, 8);
	cr_assert_eq(wharf_counter_arm(counter, 2, 0), 1);

	cr_assert_eq(wharf_counter_arm(counter, 3, 0), 0);
	cr_assert_not(readable(fd));
	post_write(counted, data, 8, remote_plus(remote, 1));
	REFUSED(wharf_counter_wait(counter, 3, 0, PATIENCE_US), EIO, "failed");
	EVENTUALLY(readable(fd));
	OK(wharf_counter_wait(counter, 2, 0, 0));
	REFUSED(wharf_counter_wait(counter, 3, 1, 0), ETIMEDOUT, "counter");

	cr_assert_eq(wharf_counter_arm(counter, 10, 5), 0);
	OK(wharf_counter_add(counter, (struct wharf_count){7, 4}));
	cr_assert(holds(counter, 9, 5) && !readable(fd));
	OK(wharf_counter_set(counter, (struct wharf_count){10, WHARF_COUNT_UNCHANGED}));
	cr_assert(holds(counter, 10, 5) && readable(fd));
	OK(wharf_counter_set(counter, (struct wharf_count){WHARF_COUNT_UNCHANGED, 0}));
	cr_assert(holds(counter, 10, 0));

	side_close_endpoint(counted);
	OK(wharf_counter_close(counter));
}

Test(counters, remote_read_is_counted_once_its_bytes_have_gone)
{
	const size_t length = 16 * MIB;
	uint8_t *memory = noise(length);
	uint8_t *before = memcpy(blank(length), memory, length);
	struct wharf_counter *counter;
	struct wharf_count count;
	struct side *target;
	struct job *read;

	START(.server.loop.flags = WHARF_LOOP_MANUAL, .client.loop.flags = WHARF_LOOP_MANUAL);
	OK(wharf_counter_open(server->loop, NULL, &counter));
	target = BESIDE(server, RELIABLE, .counters[WHARF_COUNTED_REMOTE_READS] = counter);
	side_aim(client, target);
	read = post_read(client, blank(length), length,
			 side_share(server, memory, length, WHARF_ACCESS_READ));
	EVENTUALLY(OK(wharf_counter_read(counter, &count)) == 0 && count.successes == 1);
	memset(memory + length - 8, 0, 8);
	RECEIVES(read, before, length);
}

Test(counters, region_counts_what_changes_it_and_no_other)
{
	static const uint64_t one = 1;
	uint64_t *word = zeroed(sizeof(*word));
	struct wharf_counter *counter;
	struct wharf_region *region;
	struct wharf_remote remote;
	struct wharf_remote other;
	struct job *burst[20];

	START();
	OK(wharf_counter_open(server->loop, NULL, &counter));
	OK(wharf_region_register(server->device, zeroed(PULLED_BYTES), PULLED_BYTES,
				 READ_WRITE | WHARF_ACCESS_ATOMIC, NULL, &region));
	OK(wharf_region_add_counter(region, counter));
	REFUSED(wharf_region_add_counter(region, counter), EEXIST, "has a counter");
	REFUSED(wharf_counter_close(counter), EBUSY, "region");
	remote = wharf_region_remote(region);
	other = side_share(server, zeroed(8), 8, READ_WRITE);

	for (size_t i = 0; i < RTE_DIM(burst); i++)
		burst[i] = post_write(client, word, 8, i % 2 ? remote : other);
	for (size_t i = 0; i < RTE_DIM(burst); i++)
		SUCCEEDS(burst[i]);
	SUCCEEDS(post_write(client, noise(PULLED_BYTES), PULLED_BYTES, remote));
	SUCCEEDS(post_read(client, word, 8, remote));
	ENDS(post_write(client, word, 8, remote_plus(remote, PULLED_BYTES)), REMOTE_ACCESS);
	SUCCEEDS(ASK(client, ATOMIC, .buffer = word, .length = 8, .remote = remote,
		     .atomic = {NULL, NULL, WHARF_ATOMIC_READ, WHARF_TYPE_UINT64}));
	SUCCEEDS(ASK(client, ATOMIC, .length = 8, .remote = remote,
		     .atomic = {&one, NULL, WHARF_ATOMIC_ADD, WHARF_TYPE_UINT64}));
	EVENTUALLY(holds(counter, RTE_DIM(burst) / 2 + 2, 0));
	OK(wharf_region_deregister(region));
	OK(wharf_counter_close(counter));
}
