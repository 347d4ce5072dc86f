/*
 * Addresses of endpoints.
 *
 * The text form is [ID@]HOST[:PORT]. HOST is an IPv4 address, an IPv6 one in
 * brackets and without a zone, or a name of up to 253 characters. ID defaults
 * to 0 and PORT to 7400. The binary form is versioned and the same on every
 * machine, so it can be stored or sent.
 *
 * A call that is given a name waits for getaddrinfo(), which can take seconds. Of
 * several addresses it takes the lowest IPv4 one, or else the lowest IPv6 one, so
 * those who listen on a name and those who send to it agree.
 */
#ifndef WHARF_ADDRESS_H
#define WHARF_ADDRESS_H

#include <wharf/base.h>

#ifdef __cplusplus
extern "C" {
#endif

#define WHARF_DEFAULT_PORT 7400

/** Room for whatever wharf_address_format() writes, with its terminator. */
#define WHARF_ADDRESS_TEXT_MAX 80

/** Room for any address in binary form. */
#define WHARF_ADDRESS_PACKED_MAX 64

struct wharf_address {
	uint8_t ip[16];	   /**< IPv6, or IPv4 as ::ffff:a.b.c.d. */
	uint16_t port;	   /**< The loop's UDP port, in host order. */
	uint16_t reserved; /**< Zero. */
	uint32_t endpoint; /**< The endpoint's id on that loop. */
};

/**
 * Reads the text form. The address does not keep a name: wharf_peer_insert() does.
 *
 * Threads: control.
 * Errors: -EINVAL: it is not one. -ENXIO: no host has that name. -EAGAIN: no name server answered.
 */
WHARF_API int wharf_address_parse(const char *text, struct wharf_address *address);

/**
 * Writes the text form. Returns its length, without the terminator.
 *
 * Threads: any.
 * Errors: -ENOSPC: `size` is too small.
 */
WHARF_API int wharf_address_format(const struct wharf_address *address, char *text, size_t size);

/**
 * Writes the binary form. Returns its length.
 *
 * Threads: any.
 * Errors: -ENOSPC: `size` is too small.
 */
WHARF_API int wharf_address_pack(const struct wharf_address *address, void *bytes, size_t size);

/**
 * Reads the binary form.
 *
 * Threads: any.
 * Errors: -EINVAL: it is not one. -EPROTONOSUPPORT: it is too new.
 */
WHARF_API int wharf_address_unpack(const void *bytes, size_t size, struct wharf_address *address);

#ifdef __cplusplus
}
#endif

#endif
