/*
 * Hosts made of network namespaces. They have no names, so they vanish with the test.
 *
 *   hosts_link()    server eth0 ─────────────────────────── eth0 client
 *   hosts_route()   server eth0 ── to-server router to-client ── eth0 client
 *
 * The addresses are those set aside for benchmarks: 198.18.S.N/24 and 2001:2:0:S::N/64. The
 * subnet S is 0, but for 1 on the client's side of a router.
 */
#ifndef TEST_HOSTS_H
#define TEST_HOSTS_H

#include "check.h"

enum host {
	SERVER_HOST,
	CLIENT_HOST,
	ROUTER_HOST,
};

enum family {
	IPV4,
	IPV6,
};

/* The N of an address. An ethdev device has one that its host's kernel does not. */
#define ROUTER_NUMBER	    1
#define KERNEL_NUMBER(host) (10 + 10 * (host))
#define ETHDEV_NUMBER(host) (KERNEL_NUMBER(host) + 1)
#define ABSENT_NUMBER	    99

/* Each leaves the test on the client's host. Every frame is whole, as it would be on a wire. */
void hosts_link(void);
void hosts_route(void);
bool hosts_are_routed(void);

void host_enter(enum host host);
void host_run(enum host host, const char *format, ...) __attribute__((format(printf, 2, 3)));
/* Sets one of the host's own settings, named by its path in /proc/sys/net. */
void host_set(enum host host, const char *setting, int value);
/* Of both ends of the host's cable. */
void host_set_mtu(enum host host, unsigned int mtu);
/* Puts nftables rules, in place of any earlier ones, on what the router forwards. */
void router_filter(const char *rules);
/* Has the router send no ICMP error, until the next filter. */
void router_mute(void);
const char *router_port(enum host side);

/* An address in the host's subnet. */
const char *host_ip(enum host host, enum family family, unsigned int number);

/* A string that lasts until the test ends. */
const char *text(const char *format, ...) __attribute__((format(printf, 1, 2)));

#endif
