#include "verbs/wire.h"

#define HOP_LIMIT	64
#define UNICAST_LID_MAX 0xbfff
/* A peer could otherwise have a transfer cut into any number of moves. */
#define MESSAGE_LEAST 4096

struct ibv_ah_attr
wf_verbs_aim(const struct outlet *from, const struct place *to, uint8_t traffic_class)
{
	struct ibv_ah_attr path = {
		.dlid = from->is_roce ? 0 : to->lid,
		.sl = from->service_level,
		.port_num = from->port,
		.is_global = from->is_roce || from->needs_grh ||
			     from->place.gid.global.subnet_prefix != to->gid.global.subnet_prefix,
	};

	if (path.is_global)
		path.grh = (struct ibv_global_route){
			.dgid = to->gid,
			.sgid_index = from->gid_index,
			.hop_limit = HOP_LIMIT,
			.traffic_class = from->is_roce ? traffic_class : traffic_class & ~ECN_MASK,
		};
	return path;
}

/* 0 and 1 are for management, and the last is for multicast. */
static bool
is_ordinary(uint32_t qpn)
{
	return qpn > 1 && qpn < NUMBER_MASK;
}

/* The kernel would wait a second for a RoCE GID that nobody has. This one has just answered. */
bool
wf_verbs_is_plausible(const struct outlet *outlet, const struct wharf_address *address,
		      const struct place *place, uint32_t qpn)
{
	if (!is_ordinary(qpn))
		return false;
	if (outlet->is_roce)
		return place->lid == 0 &&
		       memcmp(place->gid.raw, address->ip, sizeof(address->ip)) == 0;
	return place->lid != 0 && place->lid <= UNICAST_LID_MAX && place->gid.raw[0] != 0xff;
}

struct rail_card
wf_verbs_card_write(const struct terms *terms)
{
	const struct wire_card wire = {
		.version = VERBS_VERSION,
		.mtu = terms->mtu,
		.read_depth = terms->read_depth,
		.qpn = rte_cpu_to_le_32(terms->qpn),
		.psn = rte_cpu_to_le_32(terms->psn),
		.max_message = rte_cpu_to_le_32(terms->max_message),
	};
	struct rail_card card;

	memcpy(&card, &wire, sizeof(card));
	return card;
}

bool
wf_verbs_card_read(const struct rail_card *card, const struct terms *ours, struct terms *agreed)
{
	struct wire_card wire;

	memcpy(&wire, card, sizeof(wire));
	*agreed = (struct terms){
		.qpn = rte_le_to_cpu_32(wire.qpn),
		.psn = rte_le_to_cpu_32(wire.psn),
		.max_message = rte_le_to_cpu_32(wire.max_message),
	};
	if (wire.version != VERBS_VERSION || !is_ordinary(agreed->qpn) ||
	    agreed->psn > NUMBER_MASK || agreed->max_message < MESSAGE_LEAST ||
	    wire.mtu < IBV_MTU_256 || wire.mtu > IBV_MTU_4096 || wire.read_depth == 0)
		return false;
	agreed->max_message = RTE_MIN(agreed->max_message, ours->max_message);
	agreed->mtu = RTE_MIN((enum ibv_mtu)wire.mtu, ours->mtu);
	agreed->read_depth = RTE_MIN(wire.read_depth, ours->read_depth);
	return true;
}
