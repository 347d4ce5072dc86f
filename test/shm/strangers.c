/* Other users and other network namespaces, which get no pipe. It needs root. */
#include <sys/socket.h>
#include <unistd.h>

#include "mock.h"
#include "stage.h"

#define ROOT 0

TestSuite(strangers, .init = stage_contain, .fini = stage_stop, .timeout = 180);

static struct process *
fork_nobody(void)
{
	struct process *process = process_fork(THIS_HOST);

	process_call(process, become_nobody, NULL, 0);
	return process;
}

/* Both loops have the default device, and every address. */
static void
check_link(struct process *process, const char *address, bool is_piped)
{
	struct service service;

	client = stage_open("udp,shm=auto", NULL);
	service = service_start(process, (struct service){.spec = "udp,shm=auto"}, NULL);
	OK(wharf_peer_insert(client->loop, address, NULL, &client->peer));
	check_service(client, &service);
	cr_assert_eq(side_stats(client).channels_lossless, is_piped);
	cr_assert_eq(side_stats(client).pipes, is_piped);
}

Test(strangers, same_user_has_a_pipe_by_each_of_the_hosts_addresses)
{
	static const char *const addresses[] = {"127.0.0.1:7500", "127.0.0.9:7500", "[::1]:7500"};
	struct process *process = process_fork(THIS_HOST);

	check_link(process, SERVER_IP ":7500", true);
	for (size_t i = 0; i < RTE_DIM(addresses); i++) {
		OK(wharf_peer_insert(client->loop, addresses[i], NULL, &client->peer));
		check_echo(client, 5000);
		cr_assert_eq(side_stats(client).channels_lossless, 2 + i, "%s", addresses[i]);
	}
}

Test(strangers, another_user_is_reached_by_the_network)
{
	check_link(fork_nobody(), SERVER_IP ":7500", false);
}

Test(strangers, container_is_reached_by_the_network_though_its_port_is_in_use_here)
{
	struct process *process = process_fork(CONTAINER);

	server = stage_open("udp,shm=auto", ":7500");
	check_link(process, CLIENT_IP ":7500", false);
	cr_assert_eq(side_stats(server).packets_received, 0);
	cr_assert_eq(side_stats(server).pipes_refused, 0);
}

static void
call_in_vain(void *argument)
{
	const struct pipe_hello *hello = argument;
	struct mock *mock = mock_call(mock_dial(ROOT, hello->to), *hello);

	EVENTUALLY(mock_is_cut(mock->socket) || mock->memory->answered);
	CHECK(!mock->memory->answered, "the call was answered");
	mock_leave(mock);
}

Test(strangers, another_user_cannot_attach)
{
	struct process *process = fork_nobody();
	struct pipe_hello hello;

	server = stage_open("shm", "127.0.0.1:7500");
	hello = mock_hello(wharf_loop_address(server->loop));
	CALL(process, call_in_vain, &hello);
	cr_assert_eq(side_stats(server).pipes_refused, 1);
	mock_leave(mock_attach(server->loop));
}

Test(strangers, caller_cannot_pose_as_another_host)
{
	struct pipe_hello hello;

	server = stage_open("udp,shm=auto", SERVER_IP ":7500");
	hello = mock_hello(wharf_loop_address(server->loop));
	OK(wharf_address_parse(CLIENT_IP ":7500", &hello.from));
	call_in_vain(&hello);
	mock_leave(mock_attach(server->loop));
}

static int listener;

static void
take_roots_name(void *address)
{
	listener = mock_listen(ROOT, *(struct wharf_address *)address);
}

static void
check_nothing_came(void *unused __rte_unused)
{
	int socket = accept(listener, NULL, NULL);

	CHECK(socket >= 0, "nobody called");
	CHECK(recv(socket, &(char){0}, 1, MSG_DONTWAIT) == 0, "another user was sent a hello");
}

Test(strangers, another_user_who_has_taken_the_name_is_sent_nothing)
{
	struct process *process = fork_nobody();
	struct wharf_address address;

	server = stage_open("udp", SERVER_IP ":7500");
	client = stage_open("udp,shm=auto", NULL);
	address = wharf_loop_address(server->loop);
	CALL(process, take_roots_name, &address);
	side_aim(client, server);
	check_still_serving();
	process_call(process, check_nothing_came, NULL, 0);
}
