/*
 * What befalls real devices, in the test VM: a peer that is stopped or killed, a link that loses
 * packets or goes down, and a limit on locked memory. They change the link, so run one at a time.
 */
#include <signal.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <unistd.h>

#include "child.h"
#include "namespace.h"
#include "offload.h"
#include "vm.h"

#define REGION_BYTES (4 * MIB)

static const char *mend;

static void
tidy_up(void)
{
	if (mend != NULL)
		shell("%s", mend);
	fixture_stop();
}

TestSuite(mishaps, .init = vm_prepare, .fini = tidy_up, .timeout = 180);

struct remotes {
	struct wharf_remote ordinary;
	struct wharf_remote direct;
};

/* Two ways into the same memory. */
static struct remotes
share(void)
{
	uint8_t *memory = zeroed(REGION_BYTES);

	return (struct remotes){
		side_share(server, memory, REGION_BYTES, EVERY_RIGHT),
		wharf_region_remote(direct_region(server, memory, REGION_BYTES, EVERY_RIGHT))};
}

static struct remotes
start_with_rails(void)
{
	struct remotes remotes;

	START_OFFLOADING();
	remotes = share();
	offload_warm_up(client, server);
	direct_lease(client, remotes.direct);
	return remotes;
}

static void
check_round_trip(struct wharf_remote to, struct wharf_remote from, size_t length)
{
	uint8_t *source = noise(length);
	uint8_t *copy = blank(length);
	struct job *write = post_write(client, source, length, to);

	SUCCEEDS(post_read(client, copy, length, from));
	SUCCEEDS(write);
	SAME(copy, source, length);
}

static void
be_server(int socket)
{
	struct remotes remotes;

	fixture_open_server((struct setup){.server_keys = LEAST_KEYS});
	remotes = share();
	say_ready(socket);
	CHECK(write(socket, &remotes, sizeof(remotes)) > 0, "the test has gone");
}

/* A server in a process of its own, which only waits. Call it before using Wharf. */
static struct child
fork_server(uint64_t timeout_us, struct remotes *remotes)
{
	struct child child;

	network_create(1, true);
	child = child_fork(be_server);
	child_start(child);
	fixture_open_client((struct setup){.client_keys = LEAST_KEYS,
					   .client.loop.peer_timeout_us = timeout_us});
	cr_assert_eq(read(child.socket, remotes, sizeof(*remotes)), sizeof(*remotes));
	OK(wharf_peer_insert(client->loop, network_server(0, WHARF_DEFAULT_PORT), NULL,
			     &client->peer));
	direct_lease(client, remotes->direct);
	return child;
}

Test(mishaps, stopped_target_serves_direct_requests_and_no_others)
{
	uint64_t *old = zeroed(sizeof(*old));
	struct remotes remotes;
	struct child child = fork_server(0, &remotes);
	struct job *waiting;

	child_signal(child, SIGSTOP);
	SUCCEEDS(post_add(client, old, 5, remotes.direct));
	SUCCEEDS(post_compare_swap(client, old, 5, 9, remotes.direct));
	cr_assert_eq(*old, 5);
	check_round_trip(remote_plus(remotes.direct, 8), remote_plus(remotes.direct, 8), MIB);

	waiting = post_add(client, old, 0, remotes.ordinary);
	sides_run_for(5 * A_WHILE_US);
	cr_assert_not(waiting->done);
	cr_assert_eq(kill(child.pid, SIGCONT), 0);
	SUCCEEDS(waiting);
	cr_assert_eq(*old, 9);
	child_signal(child, SIGKILL);
}

Test(mishaps, killed_peer_fails_each_request_once)
{
	struct remotes remotes;
	struct child child = fork_server(2 * SECOND_US, &remotes);
	struct side *other = BESIDE(client, RELIABLE);
	struct job *jobs[4];
	uint64_t before;

	/* It dies with a loan out in each direction. */
	before = offloaded(client);
	EVENTUALLY((check_round_trip(remotes.ordinary, remotes.ordinary, LEAST),
		    side_stats(client).rails == 3 && offloaded(client) > before));
	jobs[0] = post_read(other, blank(REGION_BYTES), REGION_BYTES, remotes.ordinary);
	jobs[1] = post_write(other, noise(REGION_BYTES), REGION_BYTES, remotes.ordinary);
	child_signal(child, SIGKILL);
	jobs[2] = post_write(client, noise(MIB), MIB, remotes.direct);
	jobs[3] = post_add(client, NULL, 1, remotes.direct);
	for (size_t i = 1; i < RTE_DIM(jobs); i++)
		cr_assert_eq(ENDS(jobs[i], TIMEOUT).effect, WHARF_EFFECT_UNKNOWN);
	/* The device may have fetched it all by itself. */
	if (job_wait(HERE, jobs[0]).status != WHARF_STATUS_OK)
		ENDS(jobs[0], TIMEOUT);
	EVENTUALLY(side_stats(client).rails == 0);
}

Test(mishaps, loss_on_the_link_costs_no_request)
{
	uint64_t *old = zeroed(sizeof(*old));
	struct remotes remotes;
	uint64_t before;

	remotes = start_with_rails();
	mend = "tc qdisc del dev veth0 root && tc qdisc del dev veth1 root";
	shell("tc qdisc add dev veth0 root netem loss 2%% && "
	      "tc qdisc add dev veth1 root netem loss 2%%");
	before = offloaded(client);
	for (uint64_t round = 0; round < 60; round++) {
		struct wharf_remote ways[] = {remote_plus(remotes.direct, 8),
					      remote_plus(remotes.ordinary, 8)};

		check_round_trip(ways[round % 2], ways[round / 2 % 2], 2 * LEAST);
		SUCCEEDS(post_add(client, old, 1, remotes.direct));
		cr_assert_eq(*old, round);
	}
	cr_assert_gt(offloaded(client) - before, 60 * 3 * LEAST);
	shell("tc -s qdisc show dev veth0 | grep -q 'dropped [1-9]'");
}

Test(mishaps, link_flap_fails_only_what_is_direct_and_rails_are_rebuilt)
{
	uint8_t *source = noise(MIB);
	uint8_t *copy = blank(MIB);
	struct remotes remotes;
	struct side *other;
	struct job *jobs[3];

	START_OFFLOADING(.client.loop.peer_timeout_us = 30 * SECOND_US,
			 .server.loop.peer_timeout_us = 30 * SECOND_US);
	remotes = share();
	other = BESIDE(client, RELIABLE);
	offload_warm_up(other, server);
	direct_lease(client, remotes.direct);

	mend = "ip link set veth0 up";
	shell("ip link set veth0 down");
	EVENT(server, PORT_DOWN);
	cr_assert_not(side_limits(server).flags & WHARF_DEVICE_LINK_UP);
	jobs[0] = post_write(client, noise(8), 8, remote_plus(remotes.direct, 2 * MIB));
	jobs[1] = post_write(other, source, MIB, remotes.ordinary);
	cr_assert_eq(ENDS(jobs[0], TIMEOUT).effect, WHARF_EFFECT_UNKNOWN);
	jobs[2] = post_write(client, source, 8, remote_plus(remotes.direct, 2 * MIB));
	shell("ip link set veth0 up");
	EVENT(server, PORT_UP);

	SUCCEEDS(jobs[1]);
	SUCCEEDS(jobs[2]);
	direct_lease(client, remotes.direct);
	SUCCEEDS(post_read(client, copy, MIB, remotes.direct));
	SAME(copy, source, MIB);
	offload_warm_up(other, server);
	cr_assert_eq(side_stats(client).channels_failed, 0);
}

Test(mishaps, low_limit_on_locked_memory_is_reported_and_bytes_are_copied)
{
	const struct wharf_region_options direct = {.size = sizeof(direct),
						    .flags = WHARF_REGION_DIRECT};
	struct wharf_region *region;
	struct wharf_event event;
	struct remotes remotes;
	uint64_t before;

	remotes = start_with_rails();
	cr_assert_eq(setrlimit(RLIMIT_MEMLOCK, &(struct rlimit){64 * KIB, RLIM_INFINITY}), 0);

	before = offloaded(client);
	check_round_trip(remotes.ordinary, remotes.ordinary, MIB);
	cr_assert_eq(offloaded(client), before);
	event = EVENT(client, PIN_LIMIT);
	cr_assert_not_null(strstr(wharf_event_describe(&event), "ulimit -l"));
	check_round_trip(remotes.direct, remotes.direct, MIB);
	cr_assert_eq(offloaded(client), before + 2 * MIB);
	NO_EVENT(client);

	remotes.ordinary = side_share(server, blank(MIB), MIB, READ_WRITE);
	EVENT(server, PIN_LIMIT);
	check_round_trip(remotes.ordinary, remotes.ordinary, MIB);
	REFUSED(wharf_region_register(server->device, blank(MIB), MIB, READ_WRITE, &direct,
				      &region),
		ENOMEM, "ulimit -l");
}
