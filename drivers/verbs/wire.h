/*
 * What the driver itself puts on the network, and how it judges a peer's. Numbers are
 * little-endian. Reserved bytes are sent as zeros and not read. Nothing here touches a device.
 */
#ifndef WHARF_VERBS_WIRE_H
#define WHARF_VERBS_WIRE_H

#include <infiniband/verbs.h>
#include <rte_byteorder.h>

#include "mover.h"

#define VERBS_VERSION 1
/* The same for every queue. With its top bit set it would need privilege. */
#define VERBS_QKEY	0x57485246
#define DIRECTORY_MAGIC "WHRD"

/* Queue pair numbers and packet sequence numbers have 24 bits. */
#define NUMBER_MASK 0xffffff

/* Each datagram begins with this, since a queue pair knows nothing of Wharf's addresses. */
struct datagram_header {
	uint8_t version;
	uint8_t reserved[3];
	rte_le16_t to_port;
	rte_le16_t from_port;
	uint8_t from_ip[16];
};

enum directory_kind {
	DIRECTORY_QUESTION = 1,
	DIRECTORY_ANSWER,
};

/* In UDP, between two queues' addresses. A question has zeros for what it wants to know. */
struct directory_message {
	char magic[4];
	uint8_t version;
	uint8_t kind;
	rte_le16_t lid;
	rte_le32_t qpn;
	uint8_t reserved[4];
	uint64_t nonce;
	uint8_t gid[16];
};

/* What a `struct rail_card` holds. */
struct wire_card {
	uint8_t version;
	uint8_t mtu; /* enum ibv_mtu */
	uint8_t read_depth;
	uint8_t reserved;
	rte_le32_t qpn;
	rte_le32_t psn;
	rte_le32_t max_message;
};

_Static_assert(sizeof(struct datagram_header) == 24, "it has no padding");
_Static_assert(sizeof(struct directory_message) == 40, "it has no padding");
_Static_assert(sizeof(struct wire_card) == RAIL_CARD_SIZE, "it fills the core's");

/* Where a port is in the fabric. RoCE has no LIDs. */
struct place {
	union ibv_gid gid;
	uint16_t lid;
};

/* This side's port, as far as addressing goes. */
struct outlet {
	struct place place;
	uint8_t port;
	uint8_t gid_index;
	uint8_t service_level;
	bool is_roce;
	bool needs_grh;
};

/* One end of a rail. */
struct terms {
	uint32_t qpn;
	uint32_t psn;
	uint32_t max_message;
	enum ibv_mtu mtu;
	uint8_t read_depth;
};

struct ibv_ah_attr wf_verbs_aim(const struct outlet *from, const struct place *to,
				uint8_t traffic_class);

/* Whether the queue at `address` could be where it says it is. */
bool wf_verbs_is_plausible(const struct outlet *outlet, const struct wharf_address *address,
			   const struct place *place, uint32_t qpn);

struct rail_card wf_verbs_card_write(const struct terms *terms);
/* Gives the peer's numbers, with the limits that both can keep. False if the card is not sound. */
bool wf_verbs_card_read(const struct rail_card *card, const struct terms *ours,
			struct terms *agreed);

#endif
