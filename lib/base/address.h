/* Addresses inside the library. */
#ifndef WHARF_BASE_ADDRESS_H
#define WHARF_BASE_ADDRESS_H

#include <stdbool.h>
#include <string.h>

#include <wharf/address.h>

#include "base/random.h"
#include "base/resolver.h"

/* Where the IPv4 address is in ::ffff:a.b.c.d. */
#define ADDRESS_V4_AT 12

static inline struct wharf_address
wf_address_from_v4(uint32_t network_order, uint16_t port)
{
	struct wharf_address address = {.ip = {[10] = 0xff, [11] = 0xff}, .port = port};

	memcpy(&address.ip[ADDRESS_V4_AT], &network_order, sizeof(network_order));
	return address;
}

/* In network order. */
static inline uint32_t
wf_address_v4(const struct wharf_address *address)
{
	uint32_t ip;

	memcpy(&ip, &address->ip[ADDRESS_V4_AT], sizeof(ip));
	return ip;
}

static inline bool
wf_address_is_v4(const struct wharf_address *address)
{
	return memcmp(address->ip, wf_address_from_v4(0, 0).ip, ADDRESS_V4_AT) == 0;
}

static inline bool
wf_address_equal(const struct wharf_address *a, const struct wharf_address *b)
{
	return memcmp(a, b, sizeof(*a)) == 0;
}

/* Peers choose their addresses, so `seed` keeps them from choosing their buckets. */
static inline uint64_t
wf_address_hash(const struct wharf_address *address, uint64_t seed)
{
	uint64_t words[3];

	memcpy(words, address, sizeof(words));
	return wf_mix(wf_mix(wf_mix(seed ^ words[0]) ^ words[1]) ^ words[2]);
}

/* The same, of its IP address alone. */
static inline uint64_t
wf_address_host_hash(const struct wharf_address *address, uint64_t seed)
{
	struct wharf_address host = {0};

	memcpy(host.ip, address->ip, sizeof(host.ip));
	return wf_address_hash(&host, seed);
}

bool wf_address_is_loopback(const struct wharf_address *address);
bool wf_address_is_wildcard(const struct wharf_address *address);

/* Not the unspecified address, a broadcast or a multicast. */
bool wf_address_is_one_host(const struct wharf_address *address);

/* What the text form says. If it has a name, the address's `ip` is yet to be looked up. */
struct named_address {
	struct wharf_address address;
	char name[HOST_NAME_LENGTH_MAX + sizeof(".")];
};

/* Looks nothing up. An empty host means `host`, unless that is NULL. */
int wf_address_read(const char *text, const struct wharf_address *host,
		    struct named_address *named);

/* The same, and looks a name up. If `host` is among the name's addresses, that is the one. */
int wf_address_parse(const char *text, const struct wharf_address *host,
		     struct wharf_address *address);

struct address_text {
	char text[WHARF_ADDRESS_TEXT_MAX];
};

/* For messages: wf_address_text(&address).text. */
struct address_text wf_address_text(const struct wharf_address *address);

#endif
