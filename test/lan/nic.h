/*
 * A stand-in for a NIC, since no virtual port has all of a NIC's abilities. The linker sends the
 * driver's control calls here, and a ring port then claims what `nic` says. The work on frames is
 * done as rte_mbuf_core.h describes it, by an mbuf's flags alone. While `nic` is zero, as it is at
 * first, every call goes on to DPDK.
 */
#ifndef TEST_LAN_NIC_H
#define TEST_LAN_NIC_H

#include <rte_ethdev.h>

#include "frames.h"

#define NIC_RULES 16

struct nic_rule {
	bool in_use;
	int vlan; /* Or NO_TAG. */
	bool v6;
	uint8_t ip[16]; /* Just its first four bytes, for IPv4. */
	uint16_t udp_port;
	uint16_t queue;
};

extern struct nic {
	/* What it can do. */
	uint64_t rx_offloads;
	uint64_t tx_offloads;
	uint16_t max_mtu;
	unsigned int room_for_rules;
	bool filters_groups;
	/* It has missed so many frames, and had two, three and four times as many other faults. */
	_Atomic uint64_t faults;

	/* What it has been told. */
	uint64_t rx_enabled;
	uint64_t tx_enabled;
	uint16_t admitted_vlan;
	unsigned int cleanups;
	unsigned int group_count;
	struct rte_ether_addr groups[4];
	struct nic_rule rules[NIC_RULES];
} nic;

void nic_receive(struct rte_mbuf *packet);
/* `frame` is a copy of the mbuf's bytes, and becomes what goes on the wire. */
void nic_transmit(const struct rte_mbuf *packet, struct frame *frame);
/* The datagram as it should leave this port: with UDP's checksum, if it works those out. */
struct frame nic_checksummed(struct frame frame);
/* Where the rules send a datagram. */
uint16_t nic_queue_for(const struct frame *frame);
unsigned int nic_rule_count(void);

#endif
