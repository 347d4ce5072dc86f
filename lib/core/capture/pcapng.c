#include "core/capture/pcapng.h"

#include <rte_ip.h>
#include <rte_udp.h>

#include "base/address.h"
#include "driver.h"

enum block_type {
	BLOCK_INTERFACE = 1,
	BLOCK_STATISTICS = 5,
	BLOCK_PACKET = 6
};

/* Each type of block numbers its own options. */
enum option_code {
	SECTION_APPLICATION = 4,
	INTERFACE_NAME = 2,
	INTERFACE_RESOLUTION = 9,
	PACKET_DIRECTION = 2,
	PACKET_QUEUE = 6,
	STATISTICS_SEEN = 4,
	STATISTICS_MISSED = 5,
};

#define BYTE_ORDER_MARK UINT32_C(0x1a2b3c4d)
#define LINK_RAW_IP	101
#define NANOSECONDS	9
#define INBOUND		1
#define OUTBOUND	2
#define QUEUE_OF_PIPES	1
#define HOPS		64

#define PUT(at, type, value) mempcpy(at, &(type){value}, sizeof(type))

/* `length` bytes have just been put. */
static uint8_t *
pad(uint8_t *at, size_t length)
{
	return mempcpy(at, "\0\0", -length % sizeof(uint32_t));
}

static uint8_t *
put_option(uint8_t *at, enum option_code code, const void *value, size_t length)
{
	at = PUT(at, uint16_t, code);
	at = PUT(at, uint16_t, length);
	return pad(mempcpy(at, value, length), length);
}

static uint8_t *
begin(uint8_t *block, uint32_t type)
{
	return (uint8_t *)PUT(block, uint32_t, type) + sizeof(uint32_t);
}

static uint8_t *
begin_timed(uint8_t *block, uint32_t type, uint32_t interface, uint64_t time_ns)
{
	uint8_t *at = PUT(begin(block, type), uint32_t, interface);

	at = PUT(at, uint32_t, time_ns >> 32);
	return PUT(at, uint32_t, time_ns);
}

/* Ends the options, and puts the block's size at both of its ends. */
static size_t
finish(uint8_t *block, uint8_t *at)
{
	uint32_t size = at - block + 2 * sizeof(uint32_t);

	memcpy(PUT(at, uint32_t, 0), &size, sizeof(size));
	memcpy(block + sizeof(uint32_t), &size, sizeof(size));
	return size;
}

size_t
wf_pcapng_section(uint8_t *block)
{
	static const char application[] = "Wharf " WHARF_VERSION;
	static const uint16_t version[] = {1, 0};
	uint8_t *at = PUT(begin(block, PCAPNG_SECTION), uint32_t, BYTE_ORDER_MARK);

	at = mempcpy(at, version, sizeof(version));
	at = PUT(at, int64_t, -1); /* The section's length is not known. */
	return finish(block, put_option(at, SECTION_APPLICATION, application, strlen(application)));
}

size_t
wf_pcapng_interface(uint8_t *block, const char *name)
{
	uint8_t *at = PUT(begin(block, BLOCK_INTERFACE), uint16_t, LINK_RAW_IP);

	at = PUT(at, uint16_t, 0);
	at = PUT(at, uint32_t, 0); /* Each packet says how much of it was kept. */
	at = put_option(at, INTERFACE_NAME, name, strnlen(name, PCAPNG_NAME_MAX));
	return finish(block, put_option(at, INTERFACE_RESOLUTION, &(uint8_t){NANOSECONDS}, 1));
}

static uint8_t *
put_ipv4(uint8_t *at, const struct wharf_address *from, const struct wharf_address *to,
	 const struct sighting *sighting)
{
	struct rte_ipv4_hdr ip = {.version_ihl = RTE_IPV4_VHL_DEF,
				  .type_of_service = sighting->congested ? ECN_CONGESTED : 0,
				  .total_length =
					  rte_cpu_to_be_16(DRIVER_IP_OVERHEAD + sighting->length),
				  .time_to_live = HOPS,
				  .next_proto_id = IPPROTO_UDP,
				  .src_addr = wf_address_v4(from),
				  .dst_addr = wf_address_v4(to)};

	ip.hdr_checksum = rte_ipv4_cksum(&ip);
	return mempcpy(at, &ip, sizeof(ip));
}

/* Here UDP must have a checksum. */
static uint8_t *
put_ipv6(uint8_t *at, const struct wharf_address *from, const struct wharf_address *to,
	 const struct sighting *sighting, struct rte_udp_hdr *udp)
{
	struct rte_ipv6_hdr ip = {
		.vtc_flow = rte_cpu_to_be_32(UINT32_C(6) << 28 |
					     (sighting->congested ? RTE_IPV6_HDR_ECN_CE : 0)),
		.payload_len = udp->dgram_len,
		.proto = IPPROTO_UDP,
		.hop_limits = HOPS};
	uint16_t sums[3];

	memcpy(ip.src_addr, from->ip, sizeof(from->ip));
	memcpy(ip.dst_addr, to->ip, sizeof(to->ip));
	sums[0] = rte_ipv6_phdr_cksum(&ip, 0);
	sums[1] = rte_raw_cksum(udp, sizeof(*udp));
	sums[2] = rte_raw_cksum(sighting->bytes, sighting->length);
	udp->dgram_cksum = ~rte_raw_cksum(sums, sizeof(sums));
	if (udp->dgram_cksum == 0)
		udp->dgram_cksum = UINT16_MAX;
	return mempcpy(at, &ip, sizeof(ip));
}

size_t
wf_pcapng_packet(uint8_t *block, uint32_t interface, uint64_t time_ns,
		 const struct sighting *sighting)
{
	const struct wharf_address *from = sighting->outbound ? &sighting->here : &sighting->there;
	const struct wharf_address *to = sighting->outbound ? &sighting->there : &sighting->here;
	struct rte_udp_hdr udp = {.src_port = rte_cpu_to_be_16(from->port),
				  .dst_port = rte_cpu_to_be_16(to->port),
				  .dgram_len = rte_cpu_to_be_16(sizeof(udp) + sighting->length)};
	bool is_v4 = wf_address_is_v4(&sighting->there);
	uint32_t headers = is_v4 ? DRIVER_IP_OVERHEAD : DRIVER_IPV6_OVERHEAD;
	uint8_t *at = begin_timed(block, BLOCK_PACKET, interface, time_ns);

	at = PUT(at, uint32_t, headers + sighting->kept);
	at = PUT(at, uint32_t, headers + sighting->length);
	at = is_v4 ? put_ipv4(at, from, to, sighting) : put_ipv6(at, from, to, sighting, &udp);
	at = mempcpy(at, &udp, sizeof(udp));
	at = pad(mempcpy(at, sighting->bytes, sighting->kept), sighting->kept);
	at = put_option(at, PACKET_DIRECTION, &(uint32_t){sighting->outbound ? OUTBOUND : INBOUND},
			sizeof(uint32_t));
	if (sighting->piped)
		at = put_option(at, PACKET_QUEUE, &(uint32_t){QUEUE_OF_PIPES}, sizeof(uint32_t));
	return finish(block, at);
}

size_t
wf_pcapng_statistics(uint8_t *block, uint32_t interface, uint64_t time_ns, uint64_t seen,
		     uint64_t missed)
{
	uint8_t *at = begin_timed(block, BLOCK_STATISTICS, interface, time_ns);

	at = put_option(at, STATISTICS_SEEN, &seen, sizeof(seen));
	return finish(block, put_option(at, STATISTICS_MISSED, &missed, sizeof(missed)));
}

size_t
wf_pcapng_size(const uint8_t *block)
{
	return ((const uint32_t *)block)[1];
}

bool
wf_pcapng_is_packet(const uint8_t *block)
{
	return ((const uint32_t *)block)[0] == BLOCK_PACKET;
}
