/* Addresses in the kernel's form. */
#ifndef WHARF_SOCKET_ADDRESS_H
#define WHARF_SOCKET_ADDRESS_H

#include <netinet/in.h>

#include "base/address.h"

union socket_address {
	struct sockaddr any;
	struct sockaddr_in v4;
	struct sockaddr_in6 v6;
};

/* An IPv6 socket takes IPv4's form too. The interface is for a link-local address. */
static inline union socket_address
wf_socket_address(const struct wharf_address *address, unsigned int interface)
{
	union socket_address name = {.v6 = {.sin6_port = htons(address->port)}};

	if (wf_address_is_v4(address)) {
		name.v4.sin_family = AF_INET;
		name.v4.sin_addr.s_addr = wf_address_v4(address);
		return name;
	}
	name.v6.sin6_family = AF_INET6;
	memcpy(&name.v6.sin6_addr, address->ip, sizeof(address->ip));
	if (IN6_IS_ADDR_LINKLOCAL(&name.v6.sin6_addr))
		name.v6.sin6_scope_id = interface;
	return name;
}

/* All zeros for a family that is not IP's. */
static inline struct wharf_address
wf_socket_address_read(const struct sockaddr *name)
{
	const struct sockaddr_in *v4 = (const void *)name;
	const struct sockaddr_in6 *v6 = (const void *)name;
	struct wharf_address address = {0};

	if (name->sa_family == AF_INET)
		return wf_address_from_v4(v4->sin_addr.s_addr, ntohs(v4->sin_port));
	if (name->sa_family == AF_INET6) {
		memcpy(address.ip, &v6->sin6_addr, sizeof(address.ip));
		address.port = ntohs(v6->sin6_port);
	}
	return address;
}

#endif
