/*
 * Frames, written from the RFCs byte by byte and with none of the driver's code, so that a test can
 * compare what the driver sends with them. All are of the family and on the VLAN in `dialect`.
 */
#ifndef TEST_LAN_FRAMES_H
#define TEST_LAN_FRAMES_H

#include <stdbool.h>
#include <stdint.h>

#include <wharf/address.h>

#define ETHER_SIZE 14
#define TAG_SIZE   4
#define UDP_SIZE   8
#define NO_TAG	   (-1)

extern struct dialect {
	bool v6;
	int tag; /* The whole 16 bits, or NO_TAG. */
} dialect;

struct frame {
	uint16_t length;
	uint8_t bytes[9100];
};

struct node {
	uint8_t mac[6];
	struct wharf_address address;
};

/* In the subnet, which is 198.18.0.0/15 or 2001:2::/64, or else outside it. Its port is 7400. */
struct node node_near(uint32_t number);
struct node node_far(uint32_t number);
struct node node_with_port(struct node node, uint16_t port);
struct node node_with_ip(struct node node, const char *ip);
/* `node`, as its frames look when `router` carries them. */
struct node node_behind(struct node node, struct node router);

/* Where things are in a frame. */
uint16_t ip_at(void);
uint16_t payload_at(void);
uint16_t get16(const struct frame *frame, unsigned int at);
void put16(struct frame *frame, unsigned int at, uint16_t value);
/* The Internet checksum's sum, in host order. */
uint16_t sum16(const uint8_t *bytes, unsigned int length, uint32_t start);
/* Of the addresses, the protocol and the length. */
uint16_t pseudo_sum(const struct frame *frame, uint8_t protocol, uint16_t length);
/* Makes the checksums right again, as far as the lengths allow. UDP over IPv4 gets none. */
void seal(struct frame *frame);

/* ARP or neighbour discovery. A question goes to all who might know, unless it is `direct`. */
struct frame question(struct node from, struct node about, bool direct);
struct frame answer(struct node from, struct node to);
struct frame announcement(struct node from);
/* Whether anyone has the address of `about`, from one who has none yet. And the reply. */
struct frame probe(struct node from, struct node about);
struct frame defence(struct node from, struct node to);
/* MLD, about the group that questions for a node go to. */
struct frame group_query(struct node from);
struct frame group_report(struct node from);

/* Each has `length` bytes of the noise that belongs to that length. */
struct frame datagram(struct node from, struct node to, uint16_t length);
struct frame ping(struct node from, struct node to, uint16_t length);
struct frame pong(struct node from, struct node to, uint16_t length);

struct icmp_kind {
	uint8_t type;
	uint8_t code;
	uint32_t detail;
};

/* It quotes the IP and UDP headers of `cause`, and no more. */
struct frame icmp_error(struct node from, struct node to, struct icmp_kind kind,
			const struct frame *cause);

#endif
