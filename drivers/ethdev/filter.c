/* Which frames a port receives, and on which queue. A port may lack any of these abilities. */
#include <rte_flow.h>

#include "ethdev/ethdev.h"

/* Sends datagrams for this host and that UDP port to the queue. It is only checked, or made. */
static bool
offer_rule(const struct port_queue *queue, uint16_t udp_port, struct rte_flow **made)
{
	const struct lan *lan = &queue->port->lan;
	const struct rte_flow_attr attributes = {.ingress = 1};
	const struct rte_flow_item_vlan vlan[] = {{.hdr.vlan_tci = rte_cpu_to_be_16(lan->vlan)},
						  {.hdr.vlan_tci = RTE_BE16(0x0fff)}};
	const struct rte_flow_item_ipv4 v4[] = {{.hdr.dst_addr = lan->ip.quarters[3]},
						{.hdr.dst_addr = UINT32_MAX}};
	struct rte_flow_item_ipv6 v6[2] = {0};
	const struct rte_flow_item_udp udp[] = {{.hdr.dst_port = rte_cpu_to_be_16(udp_port)},
						{.hdr.dst_port = UINT16_MAX}};
	struct rte_flow_item pattern[] = {
		{.type = RTE_FLOW_ITEM_TYPE_ETH},
		{.type = RTE_FLOW_ITEM_TYPE_VLAN, .spec = &vlan[0], .mask = &vlan[1]},
		{.type = RTE_FLOW_ITEM_TYPE_IPV4, .spec = &v4[0], .mask = &v4[1]},
		{.type = RTE_FLOW_ITEM_TYPE_UDP, .spec = &udp[0], .mask = &udp[1]},
		{.type = RTE_FLOW_ITEM_TYPE_END},
	};
	const struct rte_flow_action_queue target = {.index = queue->index};
	const struct rte_flow_action actions[] = {
		{.type = RTE_FLOW_ACTION_TYPE_QUEUE, .conf = &target},
		{.type = RTE_FLOW_ACTION_TYPE_END},
	};
	struct rte_flow_error error;

	if (lan->vlan == 0)
		pattern[1] = (struct rte_flow_item){.type = RTE_FLOW_ITEM_TYPE_VOID};
	if (lan->is_v6) {
		memcpy(&v6[0].hdr.dst_addr, &lan->ip, sizeof(lan->ip));
		memset(&v6[1].hdr.dst_addr, 0xff, sizeof(lan->ip));
		pattern[2] = (struct rte_flow_item){
			.type = RTE_FLOW_ITEM_TYPE_IPV6, .spec = &v6[0], .mask = &v6[1]};
	}
	if (made == NULL)
		return rte_flow_validate(queue->port_id, &attributes, pattern, actions, &error) ==
		       0;
	*made = rte_flow_create(queue->port_id, &attributes, pattern, actions, &error);
	return *made != NULL;
}

bool
wf_filter_steers(const struct port *port)
{
	for (uint16_t i = 0; i < port->queue_count; i++) {
		if (port->queues[i].lacks_rule)
			return false;
	}
	return port->takes_rules && !port->monitor.has_faulted;
}

void
wf_filter_steer(struct port_queue *queue, uint16_t udp_port)
{
	struct port *port = queue->port;

	if (port->takes_rules && !port->monitor.has_faulted)
		queue->lacks_rule = !offer_rule(queue, udp_port, &queue->rule);
}

void
wf_filter_unsteer(struct port_queue *queue)
{
	struct rte_flow_error error;

	if (queue->rule != NULL && !queue->port->monitor.has_faulted)
		rte_flow_destroy(queue->port_id, queue->rule, &error);
	queue->rule = NULL;
	queue->lacks_rule = false;
}

/* As few more frames as the port allows. */
static void
join_groups(struct port *port)
{
	struct rte_ether_addr groups[LAN_GROUPS];
	bool joined = true;

	wf_lan_groups(&port->lan, groups);
	for (int i = 0; i < LAN_GROUPS; i++)
		joined &= wf_interface_join(port, &groups[i]);
	if (joined || rte_eth_promiscuous_get(port->id) == 1 ||
	    rte_eth_allmulticast_get(port->id) == 1)
		return;
	if (rte_eth_dev_set_mc_addr_list(port->id, groups, LAN_GROUPS) == 0)
		port->joined_groups = true;
	else if (rte_eth_allmulticast_enable(port->id) == 0)
		port->made_allmulticast = true;
	else
		port->made_promiscuous = rte_eth_promiscuous_enable(port->id) == 0;
}

void
wf_filter_open(struct port *port)
{
	if (port->lan.vlan != 0)
		rte_eth_dev_vlan_filter(port->id, port->lan.vlan, true);
	if (port->lan.is_v6)
		join_groups(port);
	port->takes_rules =
		port->queue_count > 1 &&
		offer_rule(&port->queues[port->queue_count - 1], WHARF_DEFAULT_PORT, NULL);
}

void
wf_filter_close(struct port *port)
{
	if (port->started && port->lan.vlan != 0)
		rte_eth_dev_vlan_filter(port->id, port->lan.vlan, false);
	if (port->joined_groups)
		rte_eth_dev_set_mc_addr_list(port->id, NULL, 0);
	if (port->made_allmulticast)
		rte_eth_allmulticast_disable(port->id);
	if (port->made_promiscuous)
		rte_eth_promiscuous_disable(port->id);
}
