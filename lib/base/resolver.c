#include "base/resolver.h"

#include <arpa/inet.h>
#include <netdb.h>

#include "base/address.h"
#include "base/error.h"

#define LABEL_LENGTH_MAX 63
#define DIGITS		 "0123456789"
#define LETTERS		 "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"

/* The C library would read 1.2.3 as 1.2.0.3, and would ask a name server about 1.2.3.4x. */
static bool
is_meant_as_number(const char *host)
{
	size_t digits = strspn(host, DIGITS ".");
	const char *dot = strrchr(host, '.');

	return host[digits] == '\0' || (dot != NULL && dot + 1 < host + digits) ||
	       inet_aton(host, &(struct in_addr){0}) != 0;
}

const char *
wf_host_name_fault(const char *host)
{
	size_t length = strlen(host);

	if (length == 0)
		return "the host is missing";
	if (is_meant_as_number(host))
		return "an IPv4 host is four numbers from 0 to 255, with dots between them";
	if (length - (host[length - 1] == '.') > HOST_NAME_LENGTH_MAX)
		return "a host name has at most 253 characters";
	if (strspn(host, LETTERS DIGITS "-_.") != length)
		return "a host name has only letters, digits, hyphens, underscores and dots";
	for (; *host != '\0'; host += length + (host[length] == '.')) {
		length = strcspn(host, ".");
		if (length == 0 || length > LABEL_LENGTH_MAX)
			return "each part of a host name has from 1 to 63 characters";
	}
	return NULL;
}

static int
fail_lookup(const char *name, int fault)
{
	int error = errno;

	switch (fault) {
	case EAI_AGAIN:
	case EAI_FAIL:
		return wf_fail(EAGAIN,
			       "no name server gave an answer for \"%.80s\": try again, check "
			       "/etc/resolv.conf, or give the host's address",
			       name);
	case EAI_MEMORY:
		return wf_fail_memory();
	case EAI_SYSTEM:
		return wf_fail(error == 0 ? EIO : error,
			       "cannot look up \"%.80s\" (%s): give the host's address", name,
			       strerror(error));
	default:
		return wf_fail(
			ENXIO,
			"no host is known as \"%.80s\": check the spelling, or give its address",
			name);
	}
}

/* False if it is of no use: a link-local address would need a zone. */
static bool
read_answer(const struct addrinfo *answer, struct wharf_address *address)
{
	const struct sockaddr_in *v4 = (const void *)answer->ai_addr;
	const struct sockaddr_in6 *v6 = (const void *)answer->ai_addr;

	if (answer->ai_family == AF_INET)
		*address = wf_address_from_v4(v4->sin_addr.s_addr, 0);
	else if (answer->ai_family == AF_INET6 && !IN6_IS_ADDR_LINKLOCAL(&v6->sin6_addr))
		memcpy(address->ip, &v6->sin6_addr, sizeof(address->ip));
	else
		return false;
	return wf_address_is_one_host(address);
}

static bool
comes_before(const struct wharf_address *a, const struct wharf_address *b)
{
	if (wf_address_is_v4(a) != wf_address_is_v4(b))
		return wf_address_is_v4(a);
	return memcmp(a->ip, b->ip, sizeof(a->ip)) < 0;
}

static int
choose(const char *name, const struct addrinfo *answers, int family, struct wharf_address *address)
{
	struct wharf_address best = {0};
	bool usable = false;
	bool found = false;

	for (; answers != NULL; answers = answers->ai_next) {
		struct wharf_address offered = {0};

		if (!read_answer(answers, &offered))
			continue;
		usable = true;
		if (family != AF_UNSPEC && wf_address_is_v4(&offered) != (family == AF_INET))
			continue;
		if (memcmp(offered.ip, address->ip, sizeof(offered.ip)) == 0)
			return 0;
		if (!found || comes_before(&offered, &best))
			best = offered;
		found = true;
	}
	if (!usable)
		return wf_fail(
			ENXIO,
			"\"%.80s\" has only link-local addresses, or ones that are no single "
			"host's: give another address",
			name);
	if (!found)
		return wf_fail(
			EAFNOSUPPORT,
			"\"%.80s\" has no IPv%d address, and the loop reaches no other kind: "
			"give the host one, or use a device with IPv%d",
			name, family == AF_INET ? 4 : 6, family == AF_INET ? 6 : 4);
	memcpy(address->ip, best.ip, sizeof(best.ip));
	return 0;
}

int
wf_resolve(const char *name, int family, struct wharf_address *address)
{
	/* Not AI_ADDRCONFIG: the kernel knows nothing of a DPDK port's addresses. */
	const struct addrinfo hints = {.ai_family = AF_UNSPEC, .ai_socktype = SOCK_DGRAM};
	struct addrinfo *answers;
	int result = getaddrinfo(name, NULL, &hints, &answers);

	if (result != 0)
		return fail_lookup(name, result);
	result = choose(name, answers, family, address);
	freeaddrinfo(answers);
	return result;
}
