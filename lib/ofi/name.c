/*
 * A name is a socket address: the host and the UDP port of a loop. An endpoint's id, unless it is
 * 0, goes in the bytes that the address has to spare.
 */
#include <arpa/inet.h>
#include <netdb.h>
#include <stdio.h>

#include "ofi/provider.h"

#define V4_AT 12

/* Programs leave sin_zero as they found it, so an id there counts only after this. */
static const char id_mark[4] = {'w', 'h', 'r', 'f'};

static const struct in6_addr *
ip_of(const struct wharf_address *address)
{
	return (const struct in6_addr *)address->ip;
}

int
address_family(const struct wharf_address *address)
{
	return IN6_IS_ADDR_V4MAPPED(ip_of(address)) ? AF_INET : AF_INET6;
}

bool
address_is_wild(const struct wharf_address *address)
{
	return address_family(address) == AF_INET ? ip_of(address)->s6_addr32[3] == INADDR_ANY :
						    IN6_IS_ADDR_UNSPECIFIED(ip_of(address));
}

bool
address_is_loopback(const struct wharf_address *address)
{
	return address_family(address) == AF_INET ? address->ip[V4_AT] == IN_LOOPBACKNET :
						    IN6_IS_ADDR_LOOPBACK(ip_of(address));
}

bool
address_same_host(const struct wharf_address *a, const struct wharf_address *b)
{
	return IN6_ARE_ADDR_EQUAL(ip_of(a), ip_of(b));
}

bool
name_read(const void *bytes, size_t length, struct wharf_address *address)
{
	union name name = {0};
	uint32_t id = 0;

	if (bytes == NULL || length < sizeof(name.v4))
		return false;
	memcpy(&name, bytes, sizeof(name.v4));
	*address = (struct wharf_address){.port = ntohs(name.v4.sin_port)};
	if (name.any.sa_family == AF_INET) {
		memset(&address->ip[V4_AT - 2], 0xff, 2);
		memcpy(&address->ip[V4_AT], &name.v4.sin_addr, sizeof(name.v4.sin_addr));
		if (memcmp(name.v4.sin_zero, id_mark, sizeof(id_mark)) == 0)
			memcpy(&id, name.v4.sin_zero + sizeof(id_mark), sizeof(id));
	} else if (name.any.sa_family == AF_INET6 && length >= sizeof(name.v6)) {
		memcpy(&name, bytes, sizeof(name.v6));
		memcpy(address->ip, &name.v6.sin6_addr, sizeof(address->ip));
		id = name.v6.sin6_flowinfo;
	} else {
		return false;
	}
	address->endpoint = ntohl(id);
	return true;
}

size_t
name_write(const struct wharf_address *address, union name *name)
{
	uint32_t id = htonl(address->endpoint);

	memset(name, 0, sizeof(*name));
	name->any.sa_family = address_family(address);
	name->v4.sin_port = htons(address->port);
	if (name->any.sa_family == AF_INET6) {
		name->v6.sin6_addr = *ip_of(address);
		name->v6.sin6_flowinfo = id;
		return sizeof(name->v6);
	}
	memcpy(&name->v4.sin_addr, &address->ip[V4_AT], sizeof(name->v4.sin_addr));
	if (id != 0)
		memcpy(mempcpy(name->v4.sin_zero, id_mark, sizeof(id_mark)), &id, sizeof(id));
	return sizeof(name->v4);
}

int
name_give(const struct wharf_address *address, void *bytes, size_t *length)
{
	size_t room = bytes == NULL ? 0 : *length;
	union name name;

	*length = name_write(address, &name);
	if (room > 0)
		memcpy(bytes, &name, MIN(room, *length));
	return room < *length ? -FI_ETOOSMALL : 0;
}

int
name_assign(const struct wharf_address *address, void **bytes, size_t *length)
{
	union name *name = malloc(sizeof(*name));

	if (name == NULL)
		return -FI_ENOMEM;
	free(*bytes);
	*bytes = name;
	*length = name_write(address, name);
	return 0;
}

int
name_format(const struct wharf_address *address, char *text, size_t size)
{
	struct wharf_address loop = *address;
	char place[WHARF_ADDRESS_TEXT_MAX];
	char id[sizeof("/4294967295")] = "";

	loop.endpoint = 0;
	wharf_address_format(&loop, place, sizeof(place));
	if (address->endpoint != 0)
		snprintf(id, sizeof(id), "/%u", address->endpoint);
	return snprintf(text, size, "fi_sockaddr_in%s://%s%s",
			address_family(address) == AF_INET ? "" : "6", place, id);
}

/* fi_sockaddr...://HOST:PORT[/ID] */
static bool
parse(const char *text, struct wharf_address *address)
{
	const char *place = strstr(text, "://") + strlen("://");
	int length = (int)strcspn(place, "/");
	char native[NI_MAXHOST];

	snprintf(native, sizeof(native), "%s@%.*s", place[length] == '/' ? place + length + 1 : "0",
		 length, place);
	return strncmp(text, "fi_sockaddr", strlen("fi_sockaddr")) == 0 &&
	       checked(wharf_address_parse(native, address)) == 0;
}

bool
name_resolve(const char *node, const char *service, uint64_t flags, int family,
	     struct wharf_address *address)
{
	const struct addrinfo hints = {.ai_family = family,
				       .ai_flags = (flags & FI_SOURCE ? AI_PASSIVE : 0) |
						   (flags & FI_NUMERICHOST ? AI_NUMERICHOST : 0)};
	struct addrinfo *found;
	bool usable;

	if (node != NULL && strstr(node, "://") != NULL)
		return service == NULL && parse(node, address) && address_family(address) == family;
	/* getaddrinfo() would take a larger number modulo 65536. */
	if ((service != NULL && strtoul(service, NULL, 10) > UINT16_MAX) ||
	    getaddrinfo(node, service, &hints, &found) != 0)
		return false;
	usable = name_read(found->ai_addr, found->ai_addrlen, address);
	freeaddrinfo(found);
	return usable;
}
