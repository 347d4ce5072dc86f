/*
 * The blocks of a pcapng file. Each function writes one, and returns its size.
 *
 * DPDK 22.11's rte_pcapng cannot serve: its interfaces are the ethdev ports, its packets are
 * Ethernet frames in mbufs from a pool, and its times are the TSC's. Most of Wharf's drivers have
 * none of those.
 */
#ifndef WHARF_CORE_CAPTURE_PCAPNG_H
#define WHARF_CORE_CAPTURE_PCAPNG_H

#include <stdbool.h>

#include <wharf/address.h>

/* How a file begins, in either byte order. */
#define PCAPNG_SECTION UINT32_C(0x0a0d0d0a)

#define PCAPNG_NAME_MAX 96
/* No block is larger, but for the datagram that it holds. */
#define PCAPNG_BLOCK_MAX 192

/* A datagram that a loop has sent or received. */
struct sighting {
	const void *bytes;
	uint32_t length;
	uint32_t kept; /* Of those. */
	struct wharf_address here;
	struct wharf_address there;
	bool outbound;
	bool piped;
	bool congested;
};

size_t wf_pcapng_section(uint8_t *block);
size_t wf_pcapng_interface(uint8_t *block, const char *name);
/* It is given IP and UDP headers, which most drivers never see. */
size_t wf_pcapng_packet(uint8_t *block, uint32_t interface, uint64_t time_ns,
			const struct sighting *sighting);
size_t wf_pcapng_statistics(uint8_t *block, uint32_t interface, uint64_t time_ns, uint64_t seen,
			    uint64_t missed);

/* Of a block that one of those wrote. */
size_t wf_pcapng_size(const uint8_t *block);
bool wf_pcapng_is_packet(const uint8_t *block);

#endif
