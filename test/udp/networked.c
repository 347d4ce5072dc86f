/* What needs a network of its own: two hosts on a veth pair, in namespaces. */
#include <netinet/in.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "bare.h"
#include "base/address.h"
#include "namespace.h"
#include "udp/udp.h"

BARE_SUITE(networked);

static int near;
static int far;

/* Each has two addresses of each family. The thread is left on the near one. */
static void
join_hosts(void)
{
	static const char setup[] = "ip -b - <<END\n"
				    "link set lo up\n"
				    "address add 198.18.0.%d/16 dev wire\n"
				    "address add 198.18.0.1%d/16 dev wire\n"
				    "address add 2001:db8::%d/64 dev wire nodad\n"
				    "address add 2001:db8::1%d/64 dev wire nodad preferred_lft 0\n"
				    "END";

	far = namespace_create();
	near = namespace_create();
	/* Until a link-local address has passed its test, IPv6 finds no neighbours. */
	for (int host = 2; host >= 1; host--) {
		namespace_enter(host == 1 ? near : far);
		shell("echo 0 >/proc/sys/net/ipv6/conf/default/accept_dad");
	}
	namespace_link("wire", far, "wire");
	for (int host = 2; host >= 1; host--) {
		namespace_enter(host == 1 ? near : far);
		shell(setup, host, host, host, host);
	}
}

static struct bare *
open_far(const char *spec, const char *listen)
{
	struct bare *bare;

	namespace_enter(far);
	bare = bare_open(spec, listen);
	namespace_enter(near);
	return bare;
}

static void
expect_host(struct wharf_address address, const char *host)
{
	cr_assert_arr_eq(address.ip, address_of(host).ip, sizeof(address.ip), "%s is not on %s",
			 wf_address_text(&address).text, host);
}

/* Takes a datagram, which must be from `host`, and gives the route back. */
static struct route
hear_from(const struct bare *bare, const char *host)
{
	struct rte_mbuf *packet = bare_take(bare, 100, 0);
	struct wharf_address from;
	struct route back;

	bare->queue->ops->route_back(bare->queue, packet, &from, &back);
	bare_release(bare, packet);
	expect_host(from, host);
	return back;
}

Test(networked, keys_choose_the_address_and_the_mtu)
{
	static const struct {
		const char *spec;
		const char *listen;
		const char *host;
		uint32_t mtu;
		uint32_t max_datagram;
		uint8_t families;
	} cases[] = {
		{"", ":0", "127.0.0.1", 1500, 1452, FAMILY_IPV4},
		{NULL, NULL, "127.0.0.1", 1500, 1452, FAMILY_IPV4 | FAMILY_IPV6},
		{"udp", "0.0.0.0:0", "198.18.0.1", 1500, 1452, FAMILY_IPV4},
		{"udp", "[2001:db8::11]:0", "[2001:db8::11]", 1500, 1452, FAMILY_IPV6},
		{"udp,mtu=9000", "198.18.0.11:0", "198.18.0.11", 9000, 8952, FAMILY_IPV4},
		{"udp,iface=wire", NULL, "198.18.0.1", 4000, 3972, FAMILY_IPV4},
		{"udp,iface=wire,mtu=600", "0.0.0.0:0", "198.18.0.1", 600, 572, FAMILY_IPV4},
		{"udp,iface=198.18.0.8/29", ":0", "198.18.0.11", 4000, 3972, FAMILY_IPV4},
		{"udp,iface=2001:db8::/125", ":0", "[2001:db8::1]", 4000, 3952, FAMILY_IPV6},
		{"udp,ip=198.18.0.11/16,iface=wire", ":0", "198.18.0.11", 4000, 3972, FAMILY_IPV4},
		{"udp,ip=127.1.2.3", NULL, "127.1.2.3", 9000, 8972, FAMILY_IPV4},
		{"udp,ip=::1", NULL, "[::1]", 9000, 8952, FAMILY_IPV6},
	};

	join_hosts();
	shell("ip link set wire mtu 4000");
	for (size_t i = 0; i < RTE_DIM(cases); i++) {
		struct bare *bare = bare_open(cases[i].spec, cases[i].listen);
		struct wharf_device_info info = {.size = sizeof(info)};

		OK(wharf_device_query(bare->device, &info));
		expect_host(bare->address, cases[i].host);
		cr_assert(info.mtu == cases[i].mtu && info.max_datagram == cases[i].max_datagram &&
				  bare->queue->max_datagram == info.max_datagram &&
				  bare->queue->families == cases[i].families &&
				  (info.flags & WHARF_DEVICE_LINK_UP),
			  "case %zu", i);
	}
}

static int
try_listening(const char *spec, const char *listen)
{
	struct wharf_loop_options options = {.size = sizeof(options), .listen = listen};
	struct wharf_device *device;
	struct wharf_loop *loop;
	int error = wharf_device_open(spec, NULL, &device);

	if (error != 0)
		return error;
	error = wharf_loop_open(device, &options, &loop);
	OK(wharf_device_close(device));
	return error;
}

Test(networked, each_failure_to_open_names_its_cause)
{
	static const struct {
		const char *spec;
		const char *listen;
		int code;
		const char *words;
	} cases[] = {
		{"udp,ip=198.18.0.2", NULL, EADDRNOTAVAIL, "not an address of this host"},
		{"udp,ip=198.18.0.1,iface=lo", NULL, EADDRNOTAVAIL, "not an address of lo"},
		{"udp", "198.18.0.2:0", EADDRNOTAVAIL, "not an address of this host"},
		{"udp", "[2001:db8::2]:0", EADDRNOTAVAIL, "IPv6"},
		{"udp", "224.0.0.1:0", EADDRNOTAVAIL, "group"},
		{"udp", "[fe80::1]:0", EINVAL, "iface="},
		{"udp", ":7400", EADDRINUSE, "7400 is in use"},
		{"udp", "[::]:7400", EADDRINUSE, "7400 is in use"},
		{"udp,udp_ports=7400", NULL, EADDRINUSE, "udp_ports="},
		{"udp,iface=absent", NULL, ENODEV, "no interface \"absent\""},
		{"udp,iface=10.0.0.0/8", NULL, ENODEV, "an address in 10.0.0.0/8"},
		{"udp,iface=10.0.0/8", NULL, EINVAL, "a network such as"},
		{"udp,iface=asleep", NULL, ENETDOWN, "ip link set asleep up"},
		{"udp,ip=198.19.0.1", NULL, ENETDOWN, "asleep is down"},
		{"udp,iface=blank", NULL, EADDRNOTAVAIL, "blank has no address"},
		{"udp,iface=wire,mtu=1501", NULL, EINVAL, "at most 1500"},
		{"udp,buffer=1", NULL, EINVAL, "buffer"},
		{"udp,gso=2", NULL, EINVAL, "gso"},
	};

	join_hosts();
	shell("ip link add blank up type veth peer name asleep &&"
	      "ip address add 198.19.0.1/24 dev asleep");
	bare_open("udp", ":7400");
	for (size_t i = 0; i < RTE_DIM(cases); i++)
		check_refused(HERE, cases[i].spec,
			      (check_forget(), try_listening(cases[i].spec, cases[i].listen)),
			      cases[i].code, cases[i].words);
	/* The pick begins at random. */
	for (int i = 0; i < 16; i++)
		OK(try_listening("udp,udp_ports=7400-7401", NULL));

	/* This thread alone gives up root, for a moment. */
	cr_assert_eq(syscall(SYS_setresuid, -1, 65534, -1), 0);
	REFUSED(try_listening("udp", ":80"), EACCES, "CAP_NET_BIND_SERVICE");
	OK(try_listening("udp,iface=wire", ":1024"));
	cr_assert_eq(syscall(SYS_setresuid, -1, 0, -1), 0);

	namespace_create();
	REFUSED(try_listening("udp,ip=127.0.0.1", NULL), ENETDOWN, "ip link set lo up");
}

Test(networked, a_wildcard_answers_from_the_address_that_was_called)
{
	static const char *const calls[][2] = {
		{"198.18.0.2:4", "198.18.0.1"},	      {"198.18.0.12:4", "198.18.0.1"},
		{"198.18.0.2:6", "198.18.0.1"},	      {"198.18.0.12:6", "198.18.0.1"},
		{"[2001:db8::2]:6", "[2001:db8::1]"}, {"[2001:db8::12]:6", "[2001:db8::1]"},
	};
	struct bare *servers[2];
	struct bare *caller;

	join_hosts();
	servers[0] = open_far("udp", "0.0.0.0:4");
	servers[1] = open_far("udp", "[::]:6");
	caller = bare_open("udp", NULL);
	cr_assert_not(wf_address_is_v4(&servers[1]->address));
	for (size_t i = 0; i < RTE_DIM(calls); i++) {
		struct wharf_address called = address_of(calls[i][0]);
		struct route route = bare_route(caller, called);
		struct bare *callee = servers[called.port == 6];

		bare_send(caller, &route, 100, 0);
		route = hear_from(callee, calls[i][1]);
		bare_send(callee, &route, 100, 0);
		hear_from(caller, calls[i][0]);
	}
}

static void
filter(const char *hook, const char *rules)
{
	shell("nft 'flush ruleset; table %s t { chain c { type filter hook %s priority 0; %s; }; }'",
	      strstr(hook, "device") != NULL ? "netdev" : "inet", hook, rules);
}

/* Those with DSCP 46 are marked: in IPv6 by whole bytes, as `ip6 ecn set` can have no effect. */
Test(networked, marks_go_out_and_come_back_in_stamps)
{
	static const char *const hosts[] = {"198.18.0.2", "[2001:db8::2]"};
	static const int dscps[] = {-1, 0, 46, 45};
	struct bare *from;
	struct bare *to;

	join_hosts();
	to = open_far("udp", "[::]");
	from = bare_open("udp", NULL);
	filter("postrouting",
	       "udp length 9 ip ecn != not-ect drop; udp length 9 ip6 ecn != not-ect drop;"
	       "udp length > 9 ip ecn != ect0 drop; udp length > 9 ip6 ecn != ect0 drop;"
	       "ip dscp 46 ip ecn set ce; ip6 dscp 46 @nh,0,16 set 0x6bb0");
	for (size_t i = 0; i < RTE_DIM(hosts) * RTE_DIM(dscps); i++) {
		struct route route = bare_route(from, address_of(hosts[i / RTE_DIM(dscps)]));
		int dscp = dscps[i % RTE_DIM(dscps)];
		uint16_t length = dscp < 0 ? 1 : 2;
		struct rte_mbuf *packet;

		if (dscp >= 0)
			from->queue->ops->mark(from->queue, &route, dscp);
		bare_send(from, &route, length, i);
		packet = bare_take(to, length, i);
		cr_assert_eq(wf_stamp_of(packet) & STAMP_CONGESTED, dscp == 46, "case %zu", i);
		cr_assert_eq((uint16_t)(wf_stamp_of(packet) >> 16), htons(from->address.port));
		bare_release(to, packet);
	}
}

Test(networked, each_way_to_fail_has_its_complaint_and_holds_up_nothing)
{
	static const struct {
		const char *to;
		enum wharf_cause cause;
		uint32_t limit;
	} cases[] = {
		{"198.18.0.2:1", WHARF_CAUSE_REFUSED, 1452},
		{"[2001:db8::2]:1", WHARF_CAUSE_REFUSED, 1452},
		{"198.18.0.2:2", WHARF_CAUSE_FORBIDDEN, 1452},
		{"[2001:db8::2]:2", WHARF_CAUSE_FORBIDDEN, 1452},
		{"198.18.0.2:3", WHARF_CAUSE_UNREACHABLE, 1452},
		{"[2001:db8::2]:3", WHARF_CAUSE_UNREACHABLE, 1452},
		{"198.18.0.2:4", WHARF_CAUSE_FORBIDDEN, 1452},
		{"198.19.0.1", WHARF_CAUSE_UNREACHABLE, 1452},
		{"[2001:db8:1::1]", WHARF_CAUSE_UNREACHABLE, 1452},
		{"198.18.0.12", WHARF_CAUSE_MTU, 1300 - 28},
		{"[2001:db8::12]", WHARF_CAUSE_MTU, 1300 - 48},
	};
	struct bare *from;
	struct bare *to;

	join_hosts();
	namespace_enter(far);
	filter("input", "udp dport 2 reject with icmpx admin-prohibited;"
			"udp dport 3 reject with icmpx host-unreachable");
	shell("cd /proc/sys/net && echo 0 >ipv4/icmp_ratelimit && echo 0 >ipv6/icmp/ratelimit");
	to = open_far("udp", "[::]");
	filter("output", "udp dport 4 drop");
	shell("ip route add 198.18.0.12 dev wire mtu 1300 && ip route add 2001:db8::12 dev wire mtu 1300");
	from = bare_open("udp", NULL);
	for (size_t i = 0; i < RTE_DIM(cases); i++) {
		struct wharf_address address = address_of(cases[i].to);
		struct route bad = bare_route(from, address);
		struct route good = bare_route(from, address_of("198.18.0.2"));
		struct rte_mbuf *packets[] = {bare_packet(from, &bad, 1400, 0),
					      bare_packet(from, &good, 1400, i)};
		struct complaint complaint;

		cr_assert_eq(from->queue->ops->path_limit(from->queue, &address), cases[i].limit);
		bare_transmit(from, packets, RTE_DIM(packets));
		bare_expect(to, 1400, i);
		complaint = bare_await_complaint(from);
		cr_assert_eq(complaint.cause, cases[i].cause, "%s", cases[i].to);
		cr_assert(wf_address_equal(&complaint.to, &address), "%s", cases[i].to);
		cr_assert(complaint.cause != WHARF_CAUSE_MTU ||
			  complaint.max_datagram == cases[i].limit);
		cr_assert_not(bare_is_ready(from, 0));
	}
	/* Only those that this host would not send. */
	cr_assert_arr_eq(
		from->queue->dropped,
		((uint64_t[DROP_KINDS]){
			[DROP_FORBIDDEN] = 1, [DROP_UNREACHABLE] = 2, [DROP_TOO_LARGE] = 2}),
		sizeof(from->queue->dropped));
}

/* The kernel is told to wait for them for longer than the test would. */
Test(networked, dead_neighbours_and_dropped_packets_hold_up_no_other_host)
{
	struct udp_queue *queue;
	struct route there;
	struct bare *from;
	struct bare *to;

	join_hosts();
	shell("echo 100000 >/proc/sys/net/ipv4/neigh/wire/retrans_time_ms");
	filter("egress device wire", "udp dport 9 drop");
	to = open_far("udp,iface=wire", ":7400");
	from = bare_open("udp,iface=wire,buffer=16K", ":7400");
	there = bare_route(from, to->address);
	for (uint32_t i = 0; i < 400; i++) {
		struct route dead =
			bare_route(from, wf_address_from_v4(htonl(0xc6120100 + i / 50), 1));
		struct route dropped = bare_route(from, address_of("198.18.0.2:9"));
		struct route back;

		bare_send(from, i / 100 % 2 == 0 ? &dropped : &dead, 1472, 0);
		bare_send(from, &there, 100, 0);
		back = hear_from(to, "198.18.0.1");
		bare_send(to, &back, 100, i);
		bare_expect(from, 100, i);
	}
	REFUSED(try_listening("udp,iface=wire", ":7400"), EADDRINUSE, "7400");

	/* It took a stand-in, which goes when its time is up. */
	queue = wf_udp_queue(from->queue);
	cr_assert_gt(queue->stand_in_until, 0);
	queue->stand_in_until = 0;
	shell("ip neighbour flush dev wire nud incomplete");
	bare_send(from, &there, 100, 0);
	hear_from(to, "198.18.0.1");
	cr_assert_eq(queue->sender, queue->socket);
}

Test(networked, a_full_queue_pushes_back)
{
	struct rte_mbuf *packet;
	struct route route;
	struct bare *from;

	join_hosts();
	shell("ip neighbour add 198.18.0.3 lladdr 2:0:0:0:0:3 dev wire &&"
	      "tc qdisc add dev wire root tbf rate 8bit burst 2k limit 30k");
	/* First the send buffer is full, and then the interface's queue. */
	for (int small = 1; small >= 0; small--) {
		from = bare_open(small ? "udp,iface=wire,buffer=8K" : "udp,iface=wire", NULL);
		route = bare_route(from, address_of("198.18.0.3"));
		for (int sent = 0;; sent++) {
			cr_assert_lt(sent, 30);
			packet = bare_packet(from, &route, 1472, 0);
			if (from->queue->ops->transmit(from->queue, &packet, 1) == 0)
				break;
		}
		/* But not for ever. */
		bare_transmit(from, &packet, 1);
		cr_assert_eq(from->complaint_count, 0);
		/* A stand-in takes what the buffer had no room for. */
		cr_assert_eq(from->queue->dropped[DROP_SEND_FULL], !small);
	}
}

Test(networked, the_carrier_is_reported)
{
	struct route route;
	struct bare *bare;
	struct side *side;

	join_hosts();
	bare = bare_open("udp,iface=wire", NULL);
	side = side_open(bare->device, (struct side_options){0});
	route = bare_route(bare, address_of("198.18.0.2"));
	for (int round = 0; round < 2; round++) {
		namespace_enter(round == 0 ? far : near);
		shell("ip link set wire down");
		EVENT(side, PORT_DOWN);
		cr_assert_not(side_limits(side).flags & WHARF_DEVICE_LINK_UP);
		bare_send(bare, &route, 100, 0);
		cr_assert_eq(bare_await_complaint(bare).cause, WHARF_CAUSE_PORT_DOWN);
		cr_assert_eq(bare->queue->dropped[DROP_PORT_DOWN], round + 1u);
		shell("ip link set wire up");
		EVENT(side, PORT_UP);
		cr_assert(side_limits(side).flags & WHARF_DEVICE_LINK_UP);
	}
	side_close(side);
}
