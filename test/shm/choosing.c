/* With shm=auto, a peer on this host gets a pipe if it can have one, and else the network. */
#include <sys/socket.h>
#include <unistd.h>

#include "mock.h"
#include "stage.h"

SHM_SUITE(choosing);

static void
check_link(const char *server_keys, const char *client_keys, bool is_piped)
{
	struct process *process;
	struct service service;

	stage_use_udp();
	process = stage_fork();
	fixture_open_client((struct setup){.client_keys = client_keys});
	service = service_start(process, (struct service){.keys = server_keys}, client);
	check_service(client, &service);
	cr_assert_eq(side_stats(client).channels_opened, 1);
	cr_assert_eq(side_stats(client).channels_lossless, is_piped);
	cr_assert_eq(server_stats(process).channels_lossless, is_piped);
	cr_assert_eq(server_stats(process).pipes, is_piped);
}

Test(choosing, pipe_if_both_sides_want_one)
{
	check_link("shm=auto", "shm=auto", true);
}

Test(choosing, network_if_the_server_does_not)
{
	check_link("shm=off", "shm=auto", false);
}

Test(choosing, network_if_the_client_does_not)
{
	check_link("shm=auto", NULL, false);
}

/* The server is on the network alone, and the test has what would be its name. */
static int
start_with_squatter(void)
{
	stage_use_udp();
	START(BOTH_MANUAL, .client_keys = "shm=auto");
	return mock_listen(geteuid(), wharf_loop_address(server->loop));
}

Test(choosing, network_if_the_pipe_is_never_answered)
{
	int listener = start_with_squatter();

	check_still_serving();
	cr_assert_eq(side_stats(client).channels_lossless, 0);
	cr_assert_geq(accept(listener, NULL, NULL), 0, "it never tried a pipe");
}

Test(choosing, network_if_the_pipe_is_refused_and_it_is_not_tried_again_at_once)
{
	int listener = start_with_squatter();
	struct job *receive = post_receive(server, NULL, 0);
	struct job *send = post_send(client, NULL, 0);
	int socket;

	EVENTUALLY((socket = accept(listener, NULL, NULL)) >= 0);
	close(socket);
	SUCCEEDS(send);
	SUCCEEDS(receive);
	cr_assert_eq(side_stats(client).pipes, 0);
	cr_assert_lt(accept(listener, NULL, NULL), 0);
}

Test(choosing, shm_alone_says_that_nobody_is_there)
{
	START(.client.loop.peer_timeout_us = 100 * MILLISECOND_US);
	OK(wharf_peer_insert(client->loop, network_server(0, SERVICE_PORT), NULL, &client->peer));
	cr_assert_eq(ENDS(post_send(client, NULL, 0), TIMEOUT).cause, WHARF_CAUSE_REFUSED);
}

static void
check_dialling_at_once(const char *keys)
{
	struct side *sides[2];
	struct job *jobs[4];

	START(BOTH_MANUAL, .client.loop.listen = ":0", .server_keys = keys, .client_keys = keys);
	side_aim(server, client);
	sides[0] = server;
	sides[1] = client;
	/* Neither may look at its listener before it has dialled. */
	for (size_t i = 0; i < 2; i++) {
		jobs[i] = post_send(sides[i], NULL, 0);
		OK(wharf_loop_flush(sides[i]->loop));
	}
	for (size_t i = 0; i < 2; i++)
		jobs[2 + i] = post_receive(sides[i], NULL, 0);
	for (size_t i = 0; i < RTE_DIM(jobs); i++)
		SUCCEEDS(jobs[i]);
	for (size_t i = 0; i < 4; i++) {
		const uint64_t offloaded = side_stats(server).offloaded_bytes;

		EXCHANGE(sides[i % 2], sides[!(i % 2)], LONG_BYTES);
		cr_assert(i < 2 || side_stats(server).offloaded_bytes > offloaded);
	}
	for (size_t i = 0; i < 2; i++) {
		const struct wharf_loop_stats stats = side_stats(sides[i]);

		cr_assert_eq(stats.pipes, 2, "they did not dial at once");
		cr_assert(stats.channels_opened == 1 && stats.channels_lossless == 1);
	}
}

Test(choosing, two_that_dial_at_once_have_one_channel)
{
	check_dialling_at_once(NULL);
}

Test(choosing, two_that_dial_at_once_beside_a_network_have_one_channel)
{
	stage_use_udp();
	check_dialling_at_once("shm=auto");
}
