#include "hosts.h"

#include <fcntl.h>
#include <sched.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "bytes.h"

#define TEXT_MAX 1024

static int namespaces[3];
static enum host here;
static bool routed;

static __attribute__((format(printf, 1, 0))) const char *
text_from(const char *format, va_list arguments)
{
	char *result = zeroed(TEXT_MAX);

	CHECK(vsnprintf(result, TEXT_MAX, format, arguments) < TEXT_MAX, "too long: %s", result);
	return result;
}

const char *
text(const char *format, ...)
{
	const char *result;
	va_list arguments;

	va_start(arguments, format);
	result = text_from(format, arguments);
	va_end(arguments);
	return result;
}

void
host_enter(enum host host)
{
	CHECK(setns(namespaces[host], CLONE_NEWNET) == 0, "setns: %s", strerror(errno));
	here = host;
}

void
host_run(enum host host, const char *format, ...)
{
	enum host home = here;
	const char *command;
	va_list arguments;

	va_start(arguments, format);
	command = text_from(format, arguments);
	va_end(arguments);
	host_enter(host);
	/* NOLINTNEXTLINE(cert-env33-c): every command is written in this folder. */
	CHECK(system(command) == 0, "`%s` failed", command);
	host_enter(home);
}

void
host_set(enum host host, const char *setting, int value)
{
	enum host home = here;
	FILE *file;

	host_enter(host);
	file = fopen(text("/proc/sys/net/%s", setting), "we");
	CHECK(file != NULL && fprintf(file, "%d", value) > 0 && fclose(file) == 0, "%s: %s",
	      setting, strerror(errno));
	host_enter(home);
}

const char *
host_ip(enum host host, enum family family, unsigned int number)
{
	int subnet = routed && host == CLIENT_HOST;

	return text(family == IPV4 ? "198.18.%d.%u" : "2001:2:0:%d::%u", subnet, number);
}

const char *
router_port(enum host side)
{
	return side == SERVER_HOST ? "to-server" : "to-client";
}

static void
host_create(enum host host)
{
	CHECK(unshare(CLONE_NEWNET) == 0, "a network namespace needs root: %s", strerror(errno));
	namespaces[host] = open("/proc/thread-self/ns/net", O_RDONLY | O_CLOEXEC);
	CHECK(namespaces[host] >= 0, "opening the namespace: %s", strerror(errno));
	here = host;
	/* Or an address would be of no use for its first second. */
	host_set(host, "ipv6/conf/default/accept_dad", 0);
	/* Or one case would use up the ICMP errors of the next. */
	host_set(host, "ipv4/icmp_ratemask", 0);
	host_set(host, "ipv6/icmp/ratelimit", 0);
}

/*
 * Lines for `ip`, which lay a cable to the eth0 of `far`. If its ends had the same index, the
 * kernel might take a second to notice a carrier.
 */
static const char *
cable_lines(const char *port, enum host far)
{
	return text("link add %s type veth peer name eth0 index 100 netns /proc/%d/fd/%d\n", port,
		    getpid(), namespaces[far]);
}

/* Runs `ip` on `before`, on what sets up a port in the subnet of `side`, and on `after`. */
static void
port_create(enum host host, const char *port, enum host side, const char *before, const char *after)
{
	unsigned int number = host == ROUTER_HOST ? ROUTER_NUMBER : KERNEL_NUMBER(host);

	host_run(host,
		 "echo '%slink set lo up\n link set %s up\n"
		 "address add %s/24 dev %s\n address add %s/64 dev %s nodad\n%s' | ip -batch - &&"
		 "ethtool -K %s tx off tx-udp-segmentation off >/dev/null",
		 before, port, host_ip(side, IPV4, number), port, host_ip(side, IPV6, number), port,
		 after, port);
}

void
hosts_link(void)
{
	host_create(SERVER_HOST);
	host_create(CLIENT_HOST);
	port_create(CLIENT_HOST, "eth0", CLIENT_HOST, cable_lines("eth0", SERVER_HOST), "");
	port_create(SERVER_HOST, "eth0", SERVER_HOST, "", "");
}

void
hosts_route(void)
{
	routed = true;
	host_create(ROUTER_HOST);
	host_set(ROUTER_HOST, "ipv4/ip_forward", 1);
	host_set(ROUTER_HOST, "ipv6/conf/all/forwarding", 1);
	for (enum host host = SERVER_HOST; host <= CLIENT_HOST; host++) {
		host_create(host);
		port_create(ROUTER_HOST, router_port(host), host,
			    cable_lines(router_port(host), host), "");
		port_create(host, "eth0", host, "",
			    text("route add default via %s\n route add default via %s",
				 host_ip(host, IPV4, ROUTER_NUMBER),
				 host_ip(host, IPV6, ROUTER_NUMBER)));
	}
}

bool
hosts_are_routed(void)
{
	return routed;
}

void
host_set_mtu(enum host host, unsigned int mtu)
{
	host_run(host, "ip link set eth0 mtu %u", mtu);
	host_run(ROUTER_HOST, "ip link set %s mtu %u", router_port(host), mtu);
}

void
router_filter(const char *rules)
{
	host_run(ROUTER_HOST,
		 "nft 'flush ruleset; table inet test { chain pass {"
		 "type filter hook forward priority filter; %s\n}; }'",
		 rules);
}

void
router_mute(void)
{
	host_run(ROUTER_HOST,
		 "nft 'table inet test { chain mute { type filter hook output priority filter;"
		 "icmp type destination-unreachable drop; icmpv6 type packet-too-big drop; }; }'");
}
