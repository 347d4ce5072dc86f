/* Frames that a test makes, from the client's address, and feeds by hand. */
#ifndef TEST_FRAMES_H
#define TEST_FRAMES_H

#include "host.h"

/* An address is of either family, and decides the frame's. */
struct rte_mbuf *frame_ip(const char *to, uint8_t protocol, const void *payload, uint16_t length);
struct rte_mbuf *frame_udp(const char *to, uint16_t port);
struct rte_mbuf *frame_ping(const char *to);
/* ARP's request, or a neighbour solicitation. */
struct rte_mbuf *frame_question(const char *about);
/* "Port unreachable", of a datagram from that address and port to the client's default port. */
struct rte_mbuf *frame_refusal(const char *to, uint16_t port);
struct rte_mbuf *frame_tagged(struct rte_mbuf *packet, uint16_t vlan);

/* The same bytes, in a chain whose first segment has `first` of them. It frees `packet`. */
struct rte_mbuf *frame_chained(struct rte_mbuf *packet, uint16_t first);

/* Feeds the server one frame. If that comes back it must be as it was, and is freed. */
bool frame_is_taken(struct rte_mbuf *packet);
/* Polls the server, and throws away what it sends. Returns how many frames that was. */
unsigned int frames_sent_by_server(void);

#endif
