/* The text and binary forms of an address. */
#include "base/address.h"

#include <arpa/inet.h>
#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>

#include <rte_byteorder.h>

#include "base/error.h"

#define PACKED_MAGIC   'W'
#define PACKED_VERSION 1

struct packed_address {
	uint8_t magic;
	uint8_t version;
	rte_le16_t port;
	rte_le32_t endpoint;
	uint8_t ip[16];
};

_Static_assert(sizeof(struct wharf_address) == 24, "addresses are compared as bytes");

static bool
parse_number(const char *text, uint64_t most, uint64_t *value)
{
	char *end;

	*value = strtoull(text, &end, 10);
	return isdigit((unsigned char)*text) && *end == '\0' && *value <= most;
}

/* Cuts HOST[:PORT] in two, in place. Returns the fault, or NULL. */
static const char *
split(char **host, char **port)
{
	char *end;

	if (**host != '[') {
		*port = strchr(*host, ':');
		if (*port == NULL)
			return NULL;
		*(*port)++ = '\0';
		return strchr(*port, ':') == NULL ? NULL : "an IPv6 host goes in brackets";
	}
	end = strchr(*host, ']');
	if (end == NULL || (end[1] != '\0' && end[1] != ':'))
		return "an IPv6 host goes in brackets, with only :PORT after them";
	*port = end[1] == ':' ? end + 2 : NULL;
	end[1] = '\0';
	return NULL;
}

/* Returns the fault, or NULL. */
static const char *
parse_host(char *host, struct named_address *named)
{
	const char *fault;
	uint32_t v4;

	if (host[0] == '[') {
		host[strlen(host) - 1] = '\0';
		if (strchr(host, '%') != NULL)
			return "a host cannot have a zone: give an address that is not link-local";
		return inet_pton(AF_INET6, host + 1, named->address.ip) == 1 ?
			       NULL :
			       "only an IPv6 host goes in brackets, and that is not one";
	}
	if (inet_pton(AF_INET, host, &v4) == 1) {
		named->address = wf_address_from_v4(v4, 0);
		return NULL;
	}
	fault = wf_host_name_fault(host);
	if (fault == NULL)
		memcpy(named->name, host, strlen(host) + 1);
	return fault;
}

/* Returns the fault, or NULL. */
static const char *
parse(char *text, struct named_address *named, bool needs_host)
{
	char *at = strchr(text, '@');
	char *host = at == NULL ? text : at + 1;
	char *port_text;
	uint64_t port = WHARF_DEFAULT_PORT;
	uint64_t id = 0;
	const char *fault;

	if (at != NULL) {
		*at = '\0';
		if (!parse_number(text, UINT32_MAX, &id))
			return "the endpoint ID must be a number from 0 to 4294967295";
	}
	fault = split(&host, &port_text);
	if (fault != NULL)
		return fault;
	if (port_text != NULL && !parse_number(port_text, UINT16_MAX, &port))
		return "the port must be a number from 0 to 65535";
	fault = *host != '\0' || needs_host ? parse_host(host, named) : NULL;
	named->address.port = (uint16_t)port;
	named->address.endpoint = (uint32_t)id;
	return fault;
}

int
wf_address_read(const char *text, const struct wharf_address *host, struct named_address *named)
{
	char copy[sizeof(named->name) + WHARF_ADDRESS_TEXT_MAX];
	const char *fault = "it is too long";

	*named = (struct named_address){0};
	if (host != NULL)
		named->address = *host;
	if (memccpy(copy, text, '\0', sizeof(copy)) != NULL)
		fault = parse(copy, named, host == NULL);
	if (fault != NULL)
		return wf_fail(EINVAL, "\"%.80s\" is not an address, [ID@]HOST[:PORT]: %s", text,
			       fault);
	return 0;
}

int
wf_address_parse(const char *text, const struct wharf_address *host, struct wharf_address *address)
{
	struct named_address named;
	int error = wf_address_read(text, host, &named);

	if (error == 0 && named.name[0] != '\0')
		error = wf_resolve(named.name, AF_UNSPEC, &named.address);
	if (error == 0)
		*address = named.address;
	return error;
}

int
wharf_address_parse(const char *text, struct wharf_address *address)
{
	WF_REQUIRE(text);
	WF_REQUIRE(address);
	return wf_address_parse(text, NULL, address);
}

bool
wf_address_is_loopback(const struct wharf_address *address)
{
	return wf_address_is_v4(address) ?
		       address->ip[ADDRESS_V4_AT] == IN_LOOPBACKNET :
		       memcmp(address->ip, &in6addr_loopback, sizeof(address->ip)) == 0;
}

bool
wf_address_is_wildcard(const struct wharf_address *address)
{
	return wf_address_is_v4(address) ?
		       wf_address_v4(address) == INADDR_ANY :
		       memcmp(address->ip, &in6addr_any, sizeof(address->ip)) == 0;
}

bool
wf_address_is_one_host(const struct wharf_address *address)
{
	uint32_t v4 = ntohl(wf_address_v4(address));

	if (wf_address_is_v4(address))
		return v4 != INADDR_ANY && v4 != INADDR_BROADCAST && !IN_MULTICAST(v4);
	return address->ip[0] != 0xff && !wf_address_is_wildcard(address);
}

struct address_text
wf_address_text(const struct wharf_address *address)
{
	struct address_text result;
	char host[INET6_ADDRSTRLEN];
	char id[sizeof("4294967295@")] = "";
	bool v4 = wf_address_is_v4(address);

	inet_ntop(v4 ? AF_INET : AF_INET6, &address->ip[v4 ? ADDRESS_V4_AT : 0], host,
		  sizeof(host));
	if (address->endpoint != 0)
		(void)snprintf(id, sizeof(id), "%u@", address->endpoint);
	(void)snprintf(result.text, sizeof(result.text), v4 ? "%s%s:%u" : "%s[%s]:%u", id, host,
		       address->port);
	return result;
}

static int
give(const void *form, size_t length, void *to, size_t size)
{
	if (size < length)
		return wf_fail(ENOSPC, "the address needs %zu bytes, and the buffer has %zu",
			       length, size);
	memcpy(to, form, length);
	return (int)length;
}

int
wharf_address_format(const struct wharf_address *address, char *text, size_t size)
{
	struct address_text form;
	int length;

	WF_REQUIRE(address);
	WF_REQUIRE(text);
	form = wf_address_text(address);
	length = give(form.text, strlen(form.text) + 1, text, size);
	return length < 0 ? length : length - 1;
}

int
wharf_address_pack(const struct wharf_address *address, void *bytes, size_t size)
{
	struct packed_address form = {.magic = PACKED_MAGIC, .version = PACKED_VERSION};

	WF_REQUIRE(address);
	WF_REQUIRE(bytes);
	form.port = rte_cpu_to_le_16(address->port);
	form.endpoint = rte_cpu_to_le_32(address->endpoint);
	memcpy(form.ip, address->ip, sizeof(form.ip));
	return give(&form, sizeof(form), bytes, size);
}

int
wharf_address_unpack(const void *bytes, size_t size, struct wharf_address *address)
{
	struct packed_address form = {0};

	WF_REQUIRE(bytes);
	WF_REQUIRE(address);
	memcpy(&form, bytes, RTE_MIN(size, sizeof(form)));
	if (form.magic == PACKED_MAGIC && form.version > PACKED_VERSION)
		return wf_fail(EPROTONOSUPPORT, "the packed address has version %u: upgrade Wharf",
			       form.version);
	if (form.magic != PACKED_MAGIC || form.version != PACKED_VERSION || size < sizeof(form))
		return wf_fail(EINVAL,
			       "these %zu bytes are not a whole address from wharf_address_pack()",
			       size);
	*address = (struct wharf_address){.port = rte_le_to_cpu_16(form.port),
					  .endpoint = rte_le_to_cpu_32(form.endpoint)};
	memcpy(address->ip, form.ip, sizeof(form.ip));
	return 0;
}
