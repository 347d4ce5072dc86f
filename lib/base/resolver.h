/* From a host's name to one of its addresses, through the C library. */
#ifndef WHARF_BASE_RESOLVER_H
#define WHARF_BASE_RESOLVER_H

#include <sys/socket.h>

#include <wharf/address.h>

/* As in the DNS, and without the final dot that a name may have. */
#define HOST_NAME_LENGTH_MAX 253

/* Why `host` must not be looked up, or NULL. */
const char *wf_host_name_fault(const char *host);

/*
 * Sets the address's `ip` to one of the name's, of that `family` unless it is AF_UNSPEC. One that
 * it has already stays. Otherwise IPv4 comes before IPv6 and lower before higher, so that all who
 * ask agree, in whatever order they are answered. It may block for many seconds.
 */
int wf_resolve(const char *name, int family, struct wharf_address *address);

#endif
