/* Each thing that is wrong with a host or its network has an error of its own, with the cure. */
#include "scene.h"

#define CLOSED_PORT    7001
#define FORBIDDEN_PORT 7002
#define SILENT_PORT    7003
#define BLOCKED_PORT   7004

HOSTS_SUITE(errors);

/* Opens a listening loop on a new device, and closes both. It is the first error. */
static int
try_listening(const char *spec, const char *address)
{
	struct wharf_loop_options options = {.size = sizeof(options), .listen = address};
	struct wharf_device *device;
	struct wharf_loop *loop;
	int error = wharf_device_open(spec, NULL, &device);

	if (error < 0)
		return error;
	error = wharf_loop_open(device, &options, &loop);
	OK(wharf_device_close(device));
	return error;
}

Test(errors, of_opening)
{
	const char *ethdev;
	struct process *process;

	hosts_link();
	process = process_fork(SERVER_HOST);
	scene_open_server(process, (struct scene){0});
	host_enter(SERVER_HOST);
	ethdev = party_spec(SERVER_HOST, IPV4, (struct party){.driver = ETHDEV});

	REFUSED(try_listening("udp", "198.18.0.10:7400"), EADDRINUSE, "7400");
	REFUSED(try_listening(ethdev, "198.18.0.99:7401"), EADDRNOTAVAIL, "198.18.0.99");
	REFUSED(try_listening("udp", "198.18.0.99:7401"), EADDRNOTAVAIL, "198.18.0.99");
	OK(try_listening("udp", "198.18.0.10:80"));
	OK(try_listening(ethdev, ":7401"));

	host_run(SERVER_HOST, "ip link set eth0 down");
	REFUSED(try_listening("udp,iface=eth0", ":7401"), ENETDOWN, "ip link set eth0 up");
	REFUSED(try_listening(ethdev, ":7401"), ENETDOWN, "ip link set eth0 up");
	host_run(SERVER_HOST, "ip link set eth0 up");

	process_kill(process);
	become_nobody(NULL);
	REFUSED(try_listening("udp", "198.18.0.10:80"), EACCES, "CAP_NET_BIND_SERVICE");
	REFUSED(try_listening(ethdev, ":7401"), EPERM, "CAP_NET_RAW");
}

Test(errors, of_peers_that_could_never_be_reached)
{
	struct wharf_device *device;
	wharf_peer_t peer;

	hosts_link();
	host_run(CLIENT_HOST, "ip link set lo up");
	OK(wharf_device_open("udp", NULL, &device));
	client = side_open(device, (struct side_options){.loop.listen = ":0"});
	REFUSED(wharf_peer_insert(client->loop, "198.18.0.10", NULL, &peer), ENETUNREACH, "iface=");
	REFUSED(wharf_peer_insert(client->loop, "[::1]", NULL, &peer), EAFNOSUPPORT, "ip=");
	OK(wharf_peer_insert(client->loop, "198.18.0.20", NULL, &peer));
	OK(wharf_peer_insert(client->loop, "127.0.1.1", NULL, &peer));

	client = side_open(device, (struct side_options){0});
	REFUSED(wharf_peer_insert(client->loop, "[fe80::1]", NULL, &peer), ENETUNREACH, "ip=fe80");
	OK(wharf_peer_insert(client->loop, "198.18.9.1", NULL, &peer));
}

static struct job *
send_to(const char *ip, unsigned int port)
{
	return ASK(client, SEND, .peer = peer_at(client, ip, port));
}

/* They all wait out the one timeout together, and no cause may stray to another's request. */
static void
check_each_silence(enum driver_kind driver, enum family family)
{
	struct job *refused, *forbidden, *silent, *absent, *absent_here, *unrouted;
	struct process *process;
	const char *ip;

	hosts_route();
	router_filter(
		"udp dport " RTE_STR(FORBIDDEN_PORT) " reject with icmpx admin-prohibited;"
						     "udp dport " RTE_STR(SILENT_PORT) " drop");
	/* A kernel takes three seconds to give up on a neighbour, and ethdev one. */
	for (int version = 4; version <= 6; version += 2) {
		host_set(ROUTER_HOST, text("ipv%d/neigh/to-server/retrans_time_ms", version), 30);
		host_set(CLIENT_HOST, text("ipv%d/neigh/eth0/retrans_time_ms", version), 30);
	}
	process = process_fork(SERVER_HOST);
	SCENE(process, .family = family,
	      .client = {.driver = driver,
			 .keys = driver == ETHDEV ? "refresh_ms=400" : NULL,
			 .loop.peer_timeout_us = SHORT_TIMEOUT_US});
	check_echo(8);

	ip = host_ip(SERVER_HOST, family, KERNEL_NUMBER(SERVER_HOST));
	refused = send_to(ip, CLOSED_PORT);
	forbidden = send_to(ip, FORBIDDEN_PORT);
	silent = send_to(ip, SILENT_PORT);
	absent = send_to(host_ip(SERVER_HOST, family, ABSENT_NUMBER), WHARF_DEFAULT_PORT);
	absent_here = send_to(host_ip(CLIENT_HOST, family, ABSENT_NUMBER), WHARF_DEFAULT_PORT);
	unrouted = send_to(family == IPV4 ? "198.18.9.1" : "2001:2:0:9::1", WHARF_DEFAULT_PORT);
	check_traffic(PULLED_BYTES);

	TIMES_OUT(refused, REFUSED, "nothing listens");
	TIMES_OUT(forbidden, FORBIDDEN, "firewall");
	TIMES_OUT(silent, NONE, "silent");
	TIMES_OUT(absent, UNREACHABLE, "unreachable");
	TIMES_OUT(absent_here, UNREACHABLE, "unreachable");
	TIMES_OUT(unrouted, UNREACHABLE, "unreachable");
	check_echo(8);
}

Test(errors, of_the_network_on_udp)
{
	check_each_silence(UDP, IPV4);
}

Test(errors, of_the_network_on_udp_over_ipv6)
{
	check_each_silence(UDP, IPV6);
}

Test(errors, of_the_network_on_ethdev)
{
	check_each_silence(ETHDEV, IPV4);
}

Test(errors, of_the_network_on_ethdev_over_ipv6)
{
	check_each_silence(ETHDEV, IPV6);
}

static void
check_port_down(struct party party)
{
	struct process *process;

	party.loop.peer_timeout_us = SHORT_TIMEOUT_US;
	hosts_link();
	process = process_fork(SERVER_HOST);
	SCENE(process, .client = party);
	check_traffic(KIB);
	host_run(CLIENT_HOST, "ip link set eth0 down");
	TIMES_OUT(post_write(client, noise(8), 8, server_memory), PORT_DOWN, "down");
	host_run(CLIENT_HOST, "ip link set eth0 up");
	/* Until then the kernel drops an ARP packet, and asks again only after the peer timeout. */
	for (enum host host = SERVER_HOST; host <= CLIENT_HOST; host++)
		host_run(host, "until ip link show eth0 | grep -q 'state UP'; do sleep 0.01; done");
	check_memory(PULLED_BYTES);
}

Test(errors, port_that_is_down_on_udp)
{
	check_port_down((struct party){.driver = UDP, .keys = "iface=eth0"});
}

Test(errors, port_that_is_down_on_ethdev)
{
	check_port_down((struct party){.driver = ETHDEV});
}

static void
open_fussy_endpoints(void *unused __rte_unused)
{
	BESIDE(server, RELIABLE, .id = 1, .policy = WHARF_POLICY_PLAIN);
	BESIDE(server, RELIABLE, .id = 2, .flags = WHARF_ENDPOINT_RETRY);
	BESIDE(server, UNRELIABLE, .id = 3);
}

/* With the tests above, and those of peers that restart or close, this is every way. */
Test(errors, each_way_that_a_send_fails_has_its_own_sentence)
{
	static const struct {
		const char *address;
		enum wharf_status status;
		enum wharf_cause cause;
	} ways[] = {
		{"1@198.18.0.10", WHARF_STATUS_REMOTE_ACCESS, WHARF_CAUSE_TOKEN},
		{"2@198.18.0.10", WHARF_STATUS_NOT_READY, WHARF_CAUSE_NONE},
		{"3@198.18.0.10", WHARF_STATUS_NO_ENDPOINT, WHARF_CAUSE_KIND},
		{"4@198.18.0.10", WHARF_STATUS_NO_ENDPOINT, WHARF_CAUSE_NONE},
		{"198.18.0.10:" RTE_STR(CLOSED_PORT), WHARF_STATUS_TIMEOUT, WHARF_CAUSE_REFUSED},
		/* This host's own firewall, and its own want of a route. */
		{"198.18.0.10:" RTE_STR(BLOCKED_PORT), WHARF_STATUS_TIMEOUT, WHARF_CAUSE_FORBIDDEN},
		{"198.18.9.1", WHARF_STATUS_TIMEOUT, WHARF_CAUSE_UNREACHABLE},
	};
	const char *sentences[RTE_DIM(ways)];
	struct job *jobs[RTE_DIM(ways)];
	struct process *process;
	wharf_peer_t peer;

	hosts_link();
	host_run(CLIENT_HOST,
		 "nft 'table inet test { chain out { type filter hook output priority filter;"
		 "udp dport %d drop; }; }'",
		 BLOCKED_PORT);
	process = process_fork(SERVER_HOST);
	SCENE(process,
	      .client = {.keys = "ip=198.18.0.20", .loop.peer_timeout_us = SHORT_TIMEOUT_US});
	process_call(process, open_fussy_endpoints, NULL, 0);

	for (size_t i = 0; i < RTE_DIM(ways); i++) {
		OK(wharf_peer_insert(client->loop, ways[i].address, NULL, &peer));
		jobs[i] = ASK(client, SEND, .peer = peer);
	}
	for (size_t i = 0; i < RTE_DIM(ways); i++) {
		struct wharf_completion end =
			job_check_status(ways[i].address, jobs[i], ways[i].status);

		sentences[i] = wharf_completion_describe(&end);
		CHECK(end.cause == ways[i].cause && end.effect == WHARF_EFFECT_NONE,
		      "%s: \"%s\", with effect %u", ways[i].address, sentences[i], end.effect);
		for (size_t j = 0; j < i; j++)
			CHECK(strcmp(sentences[i], sentences[j]) != 0, "twice: %s", sentences[i]);
	}

	REFUSED(wharf_peer_insert(client->loop, "[2001:2::10]", NULL, &peer), EAFNOSUPPORT, "IPv6");
	REFUSED(wharf_send(client->endpoint, client->peer, "", WHARF_LENGTH_MAX + 1, NULL),
		EMSGSIZE, "bytes");
	OK(wharf_peer_remove(client->loop, peer));
	REFUSED(wharf_send(client->endpoint, peer, NULL, 0, NULL), ENOENT, "peer");
	check_echo(8);
}
