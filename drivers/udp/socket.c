/* Making sockets, and saying why one could not be made. */
#include "udp/udp.h"

#include <linux/filter.h>
#include <netinet/udp.h>
#include <unistd.h>

#include "base/error.h"

struct option {
	int level;
	int name;
	int value;
};

/* An IPv6 socket needs these as well, for the IPv4 that it carries. */
static const struct option v4_options[] = {
	{IPPROTO_IP, IP_MTU_DISCOVER, IP_PMTUDISC_DO},
	{IPPROTO_IP, IP_RECVERR, 1},
	{IPPROTO_IP, IP_RECVTOS, 1},
	/* What nearly every packet has, so that those need no control message. */
	{IPPROTO_IP, IP_TOS, ECN_CAPABLE},
	{SOL_SOCKET, SO_TIMESTAMPNS, 1},
};

static const struct option v6_options[] = {
	{IPPROTO_IPV6, IPV6_V6ONLY, 0},	    {IPPROTO_IPV6, IPV6_MTU_DISCOVER, IPV6_PMTUDISC_DO},
	{IPPROTO_IPV6, IPV6_DONTFRAG, 1},   {IPPROTO_IPV6, IPV6_RECVERR, 1},
	{IPPROTO_IPV6, IPV6_RECVTCLASS, 1}, {IPPROTO_IPV6, IPV6_TCLASS, ECN_CAPABLE},
};

int
wf_udp_fail(const char *doing)
{
	int error = errno;
	const char *cure = "check what this process is allowed to do";

	if (error == EMFILE || error == ENFILE)
		cure = "close some, or raise `ulimit -n`";
	else if (error == ENOMEM || error == ENOBUFS)
		cure = "free some memory";
	return wf_fail(error, "the udp driver could not %s (%s): %s", doing, strerror(error), cure);
}

static bool
set(int socket, int level, int name, int value)
{
	return setsockopt(socket, level, name, &value, sizeof(value)) == 0;
}

static bool
set_all(int socket, const struct option *options, size_t count)
{
	while (count > 0 && set(socket, options->level, options->name, options->value)) {
		options++;
		count--;
	}
	return count == 0;
}

static bool
set_up(int socket, const struct udp_link *link, const struct wharf_address *address)
{
	bool v4 = wf_address_is_v4(address);

	/* A kernel without it gives datagrams one at a time. */
	set(socket, SOL_UDP, UDP_GRO, 1);
	return set_all(socket, v4_options, RTE_DIM(v4_options)) &&
	       (v4 || set_all(socket, v6_options, RTE_DIM(v6_options))) &&
	       set(socket, SOL_SOCKET, SO_RCVBUF, link->buffer_bytes) &&
	       set(socket, SOL_SOCKET, SO_SNDBUF, link->buffer_bytes) &&
	       set(socket, v4 ? IPPROTO_IP : IPPROTO_IPV6, v4 ? IP_PKTINFO : IPV6_RECVPKTINFO,
		   !wf_address_is_one_host(address));
}

/* Returns -1, with errno. */
static int
open_bound(const struct udp_link *link, const struct wharf_address *address, bool shares_port)
{
	union socket_address name = wf_socket_address(address, link->interface.index);
	int made = socket(name.any.sa_family, SOCK_DGRAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
	int error;

	if (made < 0 ||
	    (set_up(made, link, address) && set(made, SOL_SOCKET, SO_REUSEPORT, shares_port) &&
	     bind(made, &name.any, wf_socket_address_size(&name)) == 0))
		return made;
	error = errno;
	close(made);
	errno = error;
	return -1;
}

static int
fail_open(const struct wharf_address *address, int error)
{
	struct address_text name = wf_address_text(address);

	switch (error) {
	case EADDRINUSE:
		return wf_fail(error,
			       "UDP port %u is in use at %s: stop what has it (`ss -ulpn` shows), "
			       "or choose another, or 0 for any",
			       address->port, name.text);
	case EACCES:
		return wf_fail(error,
			       "UDP port %u needs privilege: choose one from 1024 up, or give the "
			       "program CAP_NET_BIND_SERVICE",
			       address->port);
	case EAFNOSUPPORT:
		return wf_fail(error, "this host has no IPv6, which %s needs: use IPv4", name.text);
	case EADDRNOTAVAIL:
		return wf_fail(
			error,
			"%s is not an address of this host%s: give one that `ip address` lists",
			name.text,
			wf_address_is_v4(address) ? "" : ", or is tentative, or IPv6 is off");
	case EINVAL:
		return wf_fail(error,
			       "%s cannot be bound: a link-local address needs iface=", name.text);
	default:
		errno = error;
		return wf_udp_fail("open a socket");
	}
}

int
wf_udp_socket_open(const struct udp_link *link, const struct wharf_address *address)
{
	int made = open_bound(link, address, false);

	return made >= 0 ? made : fail_open(address, errno);
}

/* The same for all, on a kernel that does not say. */
static uint64_t
namespace_of(int socket)
{
	uint64_t cookie = 0;

	getsockopt(socket, SOL_SOCKET, SO_NETNS_COOKIE, &cookie, &(socklen_t){sizeof(cookie)});
	return cookie;
}

int
wf_udp_socket_twin(const struct udp_queue *queue)
{
	/* Of the sockets that share a port, a datagram goes to the one that this names. */
	struct sock_filter the_first = BPF_STMT(BPF_RET | BPF_K, 0);
	const struct sock_fprog program = {.len = 1, .filter = &the_first};
	int twin;

	/* The port is shared for this moment alone, so nobody else can join. */
	set(queue->socket, SOL_SOCKET, SO_REUSEPORT, true);
	twin = open_bound(queue->link, &queue->bound, true);
	set(queue->socket, SOL_SOCKET, SO_REUSEPORT, false);
	if (twin < 0 || (namespace_of(twin) == namespace_of(queue->socket) &&
			 setsockopt(twin, SOL_SOCKET, SO_ATTACH_REUSEPORT_CBPF, &program,
				    sizeof(program)) == 0))
		return twin;
	close(twin);
	return -1;
}
