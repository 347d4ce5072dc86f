#include "frames.h"

#include <arpa/inet.h>
#include <netinet/icmp6.h>
#include <netinet/ip_icmp.h>
#include <string.h>

#include "bytes.h"

#define ARP_REQUEST 1
#define ARP_REPLY   2
#define SOLICITED   0x40
#define OVERRIDE    0x20

struct dialect dialect = {.tag = NO_TAG};

static const struct node nobody;
static const struct node everybody = {.mac = {0xff, 0xff, 0xff, 0xff, 0xff, 0xff}};

struct node
node_with_ip(struct node node, const char *ip)
{
	memcpy(node.address.ip, (uint8_t[16]){[10] = 0xff, 0xff}, 16);
	CHECK(inet_pton(AF_INET, ip, node.address.ip + 12) == 1 ||
		      inet_pton(AF_INET6, ip, node.address.ip) == 1,
	      "%s is no address", ip);
	return node;
}

static struct node
node_in(const char *network, uint32_t number)
{
	struct node node = {.mac = {2, 0xaa, 0, number >> 16, number >> 8, number},
			    .address.port = 7400};

	node = node_with_ip(node, network);
	for (int i = 0; i < 3; i++)
		node.address.ip[13 + i] |= node.mac[3 + i];
	return node;
}

struct node
node_near(uint32_t number)
{
	return node_in(dialect.v6 ? "2001:2::" : "198.18.0.0", number);
}

struct node
node_far(uint32_t number)
{
	return node_in(dialect.v6 ? "2001:db8::" : "192.0.2.0", number);
}

struct node
node_with_port(struct node node, uint16_t port)
{
	node.address.port = port;
	return node;
}

struct node
node_behind(struct node node, struct node router)
{
	memcpy(node.mac, router.mac, sizeof(node.mac));
	return node;
}

/* The one that questions about a node go to, or with NULL all nodes. */
static struct node
group_of(const struct node *node)
{
	struct node group = node_with_ip(nobody, node != NULL ? "ff02::1:ff00:0" : "ff02::1");

	if (node != NULL)
		memcpy(group.address.ip + 13, node->address.ip + 13, 3);
	memset(group.mac, 0x33, 2);
	memcpy(group.mac + 2, group.address.ip + 12, 4);
	return group;
}

uint16_t
ip_at(void)
{
	return ETHER_SIZE + (dialect.tag == NO_TAG ? 0 : TAG_SIZE);
}

uint16_t
payload_at(void)
{
	return ip_at() + (dialect.v6 ? 40 : 20);
}

uint16_t
get16(const struct frame *frame, unsigned int at)
{
	return frame->bytes[at] << 8 | frame->bytes[at + 1];
}

void
put16(struct frame *frame, unsigned int at, uint16_t value)
{
	frame->bytes[at] = value >> 8;
	frame->bytes[at + 1] = value;
}

static void
add(struct frame *frame, const void *bytes, size_t length)
{
	memcpy(frame->bytes + frame->length, bytes, length);
	frame->length += length;
}

#define ADD(frame, ...) add(frame, (uint8_t[]){__VA_ARGS__}, sizeof((uint8_t[]){__VA_ARGS__}))
#define TWO(value)	(uint8_t)((value) >> 8), (uint8_t)(value)

static void
add_address(struct frame *frame, struct node node)
{
	add(frame, node.address.ip + (dialect.v6 ? 0 : 12), dialect.v6 ? 16 : 4);
}

static void
add_noise(struct frame *frame, uint16_t length)
{
	bytes_fill(frame->bytes + frame->length, length, length);
	frame->length += length;
}

uint16_t
sum16(const uint8_t *bytes, unsigned int length, uint32_t start)
{
	for (unsigned int i = 0; i < length; i++)
		start += bytes[i] << (i % 2 == 0 ? 8 : 0);
	while (start > UINT16_MAX)
		start = (start & UINT16_MAX) + (start >> 16);
	return start;
}

uint16_t
pseudo_sum(const struct frame *frame, uint8_t protocol, uint16_t length)
{
	unsigned int addresses = dialect.v6 ? 32 : 8;

	return sum16(frame->bytes + payload_at() - addresses, addresses, protocol + length);
}

static void
put_checksum(struct frame *frame, unsigned int field, unsigned int at, int length, uint32_t start)
{
	if (length < 0 || at + length > frame->length)
		return;
	put16(frame, field, 0);
	put16(frame, field, ~sum16(frame->bytes + at, length, start));
}

void
seal(struct frame *frame)
{
	unsigned int at = payload_at();
	uint8_t protocol = frame->bytes[ip_at() + (dialect.v6 ? 6 : 9)];
	int length = dialect.v6 ? get16(frame, ip_at() + 4) : get16(frame, ip_at() + 2) - 20;

	if (get16(frame, ip_at() - 2) == 0x0806)
		return;
	if (!dialect.v6) {
		put_checksum(frame, ip_at() + 10, ip_at(), 20, 0);
		if (protocol == IPPROTO_ICMP)
			put_checksum(frame, at + 2, at, length, 0);
		return;
	}
	if (protocol == IPPROTO_HOPOPTS) {
		protocol = frame->bytes[at];
		at += 8;
		length -= 8;
	}
	put_checksum(frame, at + (protocol == IPPROTO_UDP ? 6 : 2), at, length,
		     pseudo_sum(frame, protocol, length));
	if (protocol == IPPROTO_UDP && get16(frame, at + 6) == 0)
		put16(frame, at + 6, UINT16_MAX);
}

static void
start(struct frame *frame, struct node from, struct node to, uint16_t type)
{
	frame->length = 0;
	add(frame, to.mac, sizeof(to.mac));
	add(frame, from.mac, sizeof(from.mac));
	if (dialect.tag != NO_TAG)
		ADD(frame, 0x81, 0x00, TWO(dialect.tag));
	ADD(frame, TWO(type));
}

static void
start_ip(struct frame *frame, struct node from, struct node to, uint8_t protocol, uint8_t hops)
{
	start(frame, from, to, dialect.v6 ? 0x86dd : 0x0800);
	if (dialect.v6)
		ADD(frame, 0x60, 0, 0, 0, TWO(0), protocol, hops);
	else
		ADD(frame, 0x45, 0, TWO(0), TWO(0), TWO(0x4000), hops, protocol, TWO(0));
	add_address(frame, from);
	add_address(frame, to);
}

static struct frame
finish_ip(struct frame *frame)
{
	if (dialect.v6)
		put16(frame, ip_at() + 4, frame->length - payload_at());
	else
		put16(frame, ip_at() + 2, frame->length - ip_at());
	seal(frame);
	return *frame;
}

/* The target's MAC address is given only if the frame goes there. */
static struct frame
arp(uint8_t operation, struct node from, struct node target, bool direct)
{
	struct frame frame;

	start(&frame, from, direct ? target : everybody, 0x0806);
	ADD(&frame, TWO(1), TWO(0x0800), 6, 4, TWO(operation));
	add(&frame, from.mac, sizeof(from.mac));
	add_address(&frame, from);
	add(&frame, direct ? target.mac : nobody.mac, sizeof(target.mac));
	add_address(&frame, target);
	add(&frame, (uint8_t[18]){0}, 18);
	return frame;
}

static struct frame
discovery(uint8_t type, uint8_t flags, struct node from, struct node to, struct node target)
{
	struct frame frame;

	start_ip(&frame, from, to, IPPROTO_ICMPV6, 255);
	ADD(&frame, type, 0, TWO(0), flags, 0, 0, 0);
	add_address(&frame, target);
	if (memcmp(from.address.ip, nobody.address.ip, sizeof(from.address.ip)) != 0) {
		ADD(&frame, type == ND_NEIGHBOR_SOLICIT ? 1 : 2, 1);
		add(&frame, from.mac, sizeof(from.mac));
	}
	return finish_ip(&frame);
}

struct frame
question(struct node from, struct node about, bool direct)
{
	if (!dialect.v6)
		return arp(ARP_REQUEST, from, about, direct);
	return discovery(ND_NEIGHBOR_SOLICIT, 0, from, direct ? about : group_of(&about), about);
}

struct frame
answer(struct node from, struct node to)
{
	if (!dialect.v6)
		return arp(ARP_REPLY, from, to, true);
	return discovery(ND_NEIGHBOR_ADVERT, SOLICITED | OVERRIDE, from, to, from);
}

struct frame
announcement(struct node from)
{
	if (!dialect.v6)
		return arp(ARP_REQUEST, from, from, false);
	return discovery(ND_NEIGHBOR_ADVERT, OVERRIDE, from, group_of(NULL), from);
}

struct frame
probe(struct node from, struct node about)
{
	return question(node_behind(nobody, from), about, false);
}

struct frame
defence(struct node from, struct node to)
{
	return dialect.v6 ? announcement(from) : answer(from, node_behind(nobody, to));
}

static struct frame
group_message(uint8_t type, struct node from, struct node to, struct node group)
{
	struct frame frame;

	start_ip(&frame, from, to, IPPROTO_HOPOPTS, 1);
	/* A router alert, and padding. */
	ADD(&frame, IPPROTO_ICMPV6, 0, 5, 2, TWO(0), 1, 0);
	ADD(&frame, type, 0, TWO(0), TWO(0), TWO(0));
	add_address(&frame, group);
	return finish_ip(&frame);
}

struct frame
group_query(struct node from)
{
	return group_message(MLD_LISTENER_QUERY, node_with_ip(from, "fe80::1"), group_of(NULL),
			     nobody);
}

struct frame
group_report(struct node from)
{
	return group_message(MLD_LISTENER_REPORT, node_behind(nobody, from), group_of(&from),
			     group_of(&from));
}

struct frame
datagram(struct node from, struct node to, uint16_t length)
{
	struct frame frame;

	start_ip(&frame, from, to, IPPROTO_UDP, 64);
	ADD(&frame, TWO(from.address.port), TWO(to.address.port), TWO(UDP_SIZE + length), TWO(0));
	add_noise(&frame, length);
	return finish_ip(&frame);
}

static void
start_icmp(struct frame *frame, struct node from, struct node to, struct icmp_kind kind)
{
	start_ip(frame, from, to, dialect.v6 ? IPPROTO_ICMPV6 : IPPROTO_ICMP, 64);
	ADD(frame, kind.type, kind.code, TWO(0), TWO(kind.detail >> 16), TWO(kind.detail));
}

static struct frame
echo(uint8_t type, struct node from, struct node to, uint16_t length)
{
	struct frame frame;

	start_icmp(&frame, from, to, (struct icmp_kind){.type = type, .detail = 0x12345678});
	add_noise(&frame, length);
	return finish_ip(&frame);
}

struct frame
ping(struct node from, struct node to, uint16_t length)
{
	return echo(dialect.v6 ? ICMP6_ECHO_REQUEST : ICMP_ECHO, from, to, length);
}

struct frame
pong(struct node from, struct node to, uint16_t length)
{
	return echo(dialect.v6 ? ICMP6_ECHO_REPLY : ICMP_ECHOREPLY, from, to, length);
}

struct frame
icmp_error(struct node from, struct node to, struct icmp_kind kind, const struct frame *cause)
{
	struct frame frame;

	start_icmp(&frame, from, to, kind);
	add(&frame, cause->bytes + ip_at(), payload_at() - ip_at() + UDP_SIZE);
	return finish_ip(&frame);
}
