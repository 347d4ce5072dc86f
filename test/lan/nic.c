#include "nic.h"

#include <rte_flow.h>

#include "check.h"

/* With `ld --wrap=name`, calls to `name` come to wrapped_name(), and real_name() is DPDK's. */
#define WRAPPED(type, name, ...)                                                                   \
	type real_##name(__VA_ARGS__) __asm__("__real_" #name);                                    \
	type wrapped_##name(__VA_ARGS__) __asm__("__wrap_" #name);                                 \
	type wrapped_##name(__VA_ARGS__)

struct nic nic;

WRAPPED(int, rte_eth_dev_info_get, uint16_t port, struct rte_eth_dev_info *info)
{
	int error = real_rte_eth_dev_info_get(port, info);

	info->rx_offload_capa |= nic.rx_offloads;
	info->tx_offload_capa |= nic.tx_offloads;
	if (nic.max_mtu != 0)
		info->max_mtu = nic.max_mtu;
	return error;
}

WRAPPED(int, rte_eth_dev_configure, uint16_t port, uint16_t receivers, uint16_t transmitters,
	const struct rte_eth_conf *settings)
{
	struct rte_eth_conf rest = *settings;

	nic.rx_enabled = settings->rxmode.offloads & nic.rx_offloads;
	nic.tx_enabled = settings->txmode.offloads & nic.tx_offloads;
	rest.rxmode.offloads &= ~nic.rx_offloads;
	rest.txmode.offloads &= ~nic.tx_offloads;
	return real_rte_eth_dev_configure(port, receivers, transmitters, &rest);
}

WRAPPED(int, rte_eth_dev_vlan_filter, uint16_t port, uint16_t vlan, int on)
{
	if (!(nic.rx_enabled & RTE_ETH_RX_OFFLOAD_VLAN_FILTER))
		return real_rte_eth_dev_vlan_filter(port, vlan, on);
	nic.admitted_vlan = on ? vlan : 0;
	return 0;
}

WRAPPED(int, rte_eth_promiscuous_get, uint16_t port)
{
	return nic.filters_groups ? 0 : real_rte_eth_promiscuous_get(port);
}

WRAPPED(int, rte_eth_allmulticast_get, uint16_t port)
{
	return nic.filters_groups ? 0 : real_rte_eth_allmulticast_get(port);
}

WRAPPED(int, rte_eth_dev_set_mc_addr_list, uint16_t port, struct rte_ether_addr *groups,
	uint32_t count)
{
	if (!nic.filters_groups || count > RTE_DIM(nic.groups))
		return real_rte_eth_dev_set_mc_addr_list(port, groups, count);
	for (nic.group_count = 0; nic.group_count < count; nic.group_count++)
		nic.groups[nic.group_count] = groups[nic.group_count];
	return 0;
}

WRAPPED(int, rte_eth_stats_get, uint16_t port, struct rte_eth_stats *stats)
{
	int error = real_rte_eth_stats_get(port, stats);
	uint64_t faults = nic.faults;

	stats->imissed = faults;
	stats->ierrors = 2 * faults;
	stats->oerrors = 3 * faults;
	stats->rx_nombuf = 4 * faults;
	return error;
}

WRAPPED(int, rte_eth_tx_done_cleanup, uint16_t port, uint16_t queue, uint32_t count)
{
	nic.cleanups++;
	return real_rte_eth_tx_done_cleanup(port, queue, count);
}

/* Copies a field, which must be all that the item matches. */
static void
read_field(const struct rte_flow_item *item, size_t item_size, size_t at, size_t size, void *field)
{
	for (size_t i = 0; i < item_size; i++)
		CHECK(((const uint8_t *)item->mask)[i] == (i >= at && i < at + size ? 0xff : 0),
		      "byte %zu of a mask is wrong", i);
	memcpy(field, (const uint8_t *)item->spec + at, size);
}

#define READ_FIELD(item, type, member, field)                                                      \
	read_field(item, sizeof(struct type), offsetof(struct type, member),                       \
		   sizeof(((struct type *)NULL)->member), field)

static struct nic_rule
read_rule(const struct rte_flow_attr *attributes, const struct rte_flow_item *item,
	  const struct rte_flow_action *actions)
{
	struct nic_rule rule = {.in_use = true, .vlan = NO_TAG};

	CHECK(attributes->ingress && item->type == RTE_FLOW_ITEM_TYPE_ETH &&
		      actions[0].type == RTE_FLOW_ACTION_TYPE_QUEUE &&
		      actions[1].type == RTE_FLOW_ACTION_TYPE_END,
	      "the rule does not steer frames that arrive");
	rule.queue = ((const struct rte_flow_action_queue *)actions->conf)->index;
	for (; item->type != RTE_FLOW_ITEM_TYPE_END; item++) {
		rule.v6 |= item->type == RTE_FLOW_ITEM_TYPE_IPV6;
		if (item->type == RTE_FLOW_ITEM_TYPE_VLAN)
			rule.vlan = rte_be_to_cpu_16(
				((const struct rte_flow_item_vlan *)item->spec)->hdr.vlan_tci &
				((const struct rte_flow_item_vlan *)item->mask)->hdr.vlan_tci);
		else if (item->type == RTE_FLOW_ITEM_TYPE_IPV4)
			READ_FIELD(item, rte_ipv4_hdr, dst_addr, rule.ip);
		else if (item->type == RTE_FLOW_ITEM_TYPE_IPV6)
			READ_FIELD(item, rte_ipv6_hdr, dst_addr, rule.ip);
		else if (item->type == RTE_FLOW_ITEM_TYPE_UDP)
			READ_FIELD(item, rte_udp_hdr, dst_port, &rule.udp_port);
	}
	rule.udp_port = rte_be_to_cpu_16(rule.udp_port);
	return rule;
}

WRAPPED(int, rte_flow_validate, uint16_t port, const struct rte_flow_attr *attributes,
	const struct rte_flow_item *pattern, const struct rte_flow_action *actions,
	struct rte_flow_error *error)
{
	if (nic.room_for_rules == 0)
		return real_rte_flow_validate(port, attributes, pattern, actions, error);
	read_rule(attributes, pattern, actions);
	return 0;
}

WRAPPED(struct rte_flow *, rte_flow_create, uint16_t port, const struct rte_flow_attr *attributes,
	const struct rte_flow_item *pattern, const struct rte_flow_action *actions,
	struct rte_flow_error *error)
{
	if (nic.room_for_rules == 0)
		return real_rte_flow_create(port, attributes, pattern, actions, error);
	for (struct nic_rule *rule = nic.rules; rule < nic.rules + nic.room_for_rules; rule++) {
		if (!rule->in_use) {
			*rule = read_rule(attributes, pattern, actions);
			return (struct rte_flow *)rule;
		}
	}
	return NULL;
}

WRAPPED(int, rte_flow_destroy, uint16_t port, struct rte_flow *flow, struct rte_flow_error *error)
{
	struct nic_rule *rule = (struct nic_rule *)flow;

	if (nic.room_for_rules == 0)
		return real_rte_flow_destroy(port, flow, error);
	CHECK(rule->in_use, "a rule was destroyed twice");
	rule->in_use = false;
	return 0;
}

unsigned int
nic_rule_count(void)
{
	unsigned int count = 0;

	for (int i = 0; i < NIC_RULES; i++)
		count += nic.rules[i].in_use;
	return count;
}

uint16_t
nic_queue_for(const struct frame *frame)
{
	size_t size = dialect.v6 ? 16 : 4;

	for (const struct nic_rule *rule = nic.rules; rule < nic.rules + NIC_RULES; rule++) {
		if (rule->in_use && rule->vlan == dialect.tag && rule->v6 == dialect.v6 &&
		    memcmp(rule->ip, frame->bytes + payload_at() - size, size) == 0 &&
		    rule->udp_port == get16(frame, payload_at() + 2))
			return rule->queue;
	}
	return 0;
}

void
nic_receive(struct rte_mbuf *packet)
{
	if (nic.rx_enabled & RTE_ETH_RX_OFFLOAD_VLAN_STRIP)
		rte_vlan_strip(packet);
}

static void
finish_udp(struct frame *frame, unsigned int at)
{
	uint16_t checksum = ~sum16(frame->bytes + at, frame->length - at, 0);

	put16(frame, at + 6, checksum != 0 ? checksum : UINT16_MAX);
}

static bool
is_asked(uint64_t flags, uint64_t offload)
{
	CHECK(flags == 0 || (nic.tx_enabled & offload), "%s was not enabled",
	      rte_eth_dev_tx_offload_name(offload));
	return flags != 0;
}

void
nic_transmit(const struct rte_mbuf *packet, struct frame *frame)
{
	uint64_t flags = packet->ol_flags;
	uint64_t family = flags & (RTE_MBUF_F_TX_IPV4 | RTE_MBUF_F_TX_IPV6);
	uint8_t *type = frame->bytes + ETHER_SIZE - 2;

	if (flags & (RTE_MBUF_F_TX_IP_CKSUM | RTE_MBUF_F_TX_L4_MASK))
		CHECK(family == (dialect.v6 ? RTE_MBUF_F_TX_IPV6 : RTE_MBUF_F_TX_IPV4),
		      "the port was not told the family");
	if (is_asked(flags & RTE_MBUF_F_TX_IP_CKSUM, RTE_ETH_TX_OFFLOAD_IPV4_CKSUM))
		put16(frame, packet->l2_len + 10,
		      ~sum16(frame->bytes + packet->l2_len, packet->l3_len, 0));
	if (is_asked(flags & RTE_MBUF_F_TX_L4_MASK, RTE_ETH_TX_OFFLOAD_UDP_CKSUM))
		finish_udp(frame, packet->l2_len + packet->l3_len);
	if (is_asked(flags & RTE_MBUF_F_TX_VLAN, RTE_ETH_TX_OFFLOAD_VLAN_INSERT)) {
		memmove(type + TAG_SIZE, type, frame->length - (ETHER_SIZE - 2));
		frame->length += TAG_SIZE;
		put16(frame, ETHER_SIZE - 2, RTE_ETHER_TYPE_VLAN);
		put16(frame, ETHER_SIZE, packet->vlan_tci);
	}
}

struct frame
nic_checksummed(struct frame frame)
{
	if (nic.tx_enabled & RTE_ETH_TX_OFFLOAD_UDP_CKSUM) {
		put16(&frame, payload_at() + 6,
		      pseudo_sum(&frame, IPPROTO_UDP, frame.length - payload_at()));
		finish_udp(&frame, payload_at());
	}
	return frame;
}
