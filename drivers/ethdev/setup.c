/* Fitting a device to its port, and starting that. */
#include <rte_errno.h>

#include "base/error.h"
#include "common/pool.h"
#include "common/spec.h"
#include "ethdev/ethdev.h"
#include "ethdev/frame.h"

#define DESCRIPTORS 1024
/* A burst that is being read, two to be sent, two of raw datagrams, and one for damage's copies. */
#define IN_HAND (6 * DRIVER_BURST + PORT_SPARES)
/* Every place that can keep mbufs may be full at once, and the receive ring must still be refilled.
 */
#define MBUFS(queues) (2 * DESCRIPTORS + LENT_MOST(queues) + HELD_MAX + OUTBOX_MAX + IN_HAND)

_Static_assert(POOL_STACK_MOST <= DESCRIPTORS,
	       "a driver that has emptied both rings can refill one, whatever the loop keeps");

static uint32_t
largest_mtu(const struct rte_eth_dev_info *info)
{
	uint32_t mtu = RTE_MIN((uint32_t)info->max_mtu, (uint32_t)DRIVER_MTU_MAX);

	return RTE_MIN(mtu, info->max_rx_pktlen - RTE_ETHER_HDR_LEN - RTE_ETHER_CRC_LEN);
}

uint32_t
wf_port_usual_mtu(const struct rte_eth_dev_info *info)
{
	return RTE_MIN(largest_mtu(info), (uint32_t)RTE_ETHER_MTU);
}

uint16_t
wf_port_most_queues(const struct rte_eth_dev_info *info)
{
	uint16_t most = RTE_MIN(info->max_rx_queues, info->max_tx_queues);

	/* Starting puts two descriptors for each queue in one message, and overruns the stack. */
	if (wf_port_is(info, "net_tap") || wf_port_is(info, "net_tun"))
		most = RTE_MIN(most, (uint16_t)(RTE_MP_MAX_FD_NUM / 2));
	return RTE_MIN(most, (uint16_t)PORT_QUEUES_MAX);
}

static int
check_queues(const struct port *port, const struct rte_eth_dev_info *info)
{
	uint16_t asked = port->queue_count;

	/* The kernel spreads frames over all of its sockets, whether or not they are read. */
	if (wf_port_is(info, "net_af_packet") && asked != info->max_rx_queues)
		return wf_fail(
			EINVAL,
			"af_packet port %u has qpairs=%u, which must equal queues=%u: put qpairs=%u among its arguments, or change queues=",
			port->id, info->max_rx_queues, asked, asked);
	if (asked > wf_port_most_queues(info))
		return wf_fail(EINVAL, "DPDK port %u cannot have queues=%u: give at most %u",
			       port->id, asked, wf_port_most_queues(info));
	return 0;
}

static int
fail_step(const struct port *port, const char *step, int error)
{
	struct rte_eth_dev_info info;

	if (error == -EPERM && rte_eth_dev_info_get(port->id, &info) == 0 &&
	    wf_check_privileges(info.driver_name) < 0)
		return -EPERM;
	if (error == -ENOMEM)
		return wf_fail(
			ENOMEM,
			"DPDK port %u could not %s, for want of memory: raise memory= on the first device, or EAL's -m",
			port->id, step);
	if (error == -EBUSY)
		return wf_fail(
			EBUSY,
			"DPDK port %u could not %s, as something has started it: call rte_eth_dev_stop() first, or share it with wharf_hosted_open()",
			port->id, step);
	return wf_fail(EIO, "DPDK port %u could not %s (%s): " SEE_LOG, port->id, step,
		       rte_strerror(abs(error)));
}

/* One that was asked for is refused. The default is lowered. */
static int
fit_mtu(struct port *port, const struct rte_eth_dev_info *info, uint32_t interface)
{
	uint32_t least = port->lan.is_v6 ? RTE_IPV6_MIN_MTU : DRIVER_MTU_MIN;
	uint32_t mtu = port->link.mtu;

	if (mtu != 0 && mtu < least)
		return wf_fail(EINVAL, "mtu=%u is too small for IPv6: give at least %u", mtu,
			       least);
	if (port->lan.is_v6 && largest_mtu(info) < least)
		return wf_fail(EINVAL,
			       "IPv6 needs an MTU of %u, and DPDK port %u carries %u: use IPv4",
			       least, port->id, largest_mtu(info));
	if (mtu == 0)
		mtu = RTE_MAX(RTE_MIN(wf_port_usual_mtu(info), interface), least);
	if (mtu > largest_mtu(info))
		return wf_fail(EINVAL, "DPDK port %u cannot carry mtu=%u: give at most %u",
			       port->id, mtu, largest_mtu(info));
	if (mtu > interface)
		return wf_fail(
			EINVAL,
			"%s cannot carry mtu=%u: give at most %u, or run `ip link set %s mtu %u`",
			port->interface, mtu, interface, port->interface, mtu);
	port->link.mtu = mtu;
	port->link.max_datagram = mtu - wf_ip_overhead(&port->lan);
	port->lan.mtu = mtu;
	return 0;
}

static void
choose_offloads(struct lan *lan, const struct rte_eth_dev_info *info, struct rte_eth_conf *settings)
{
	uint64_t receive = RTE_ETH_RX_OFFLOAD_UDP_CKSUM;
	uint64_t transmit = RTE_ETH_TX_OFFLOAD_UDP_CKSUM;

	if (!lan->is_v6) {
		receive |= RTE_ETH_RX_OFFLOAD_IPV4_CKSUM;
		transmit |= RTE_ETH_TX_OFFLOAD_IPV4_CKSUM;
	}
	if (lan->vlan != 0) {
		receive |= RTE_ETH_RX_OFFLOAD_VLAN_STRIP;
		transmit |= RTE_ETH_TX_OFFLOAD_VLAN_INSERT;
	}
	/* virtio's is done in software, by rte_eth_tx_prepare(), which Wharf does not call. */
	if (wf_port_is(info, "net_virtio") || wf_port_is(info, "net_virtio_user"))
		transmit &= ~RTE_ETH_TX_OFFLOAD_VLAN_INSERT;
	lan->offloads = transmit & info->tx_offload_capa;
	settings->rxmode.offloads |= receive & info->rx_offload_capa;
	/* A queue sends only what it allocated, with one reference: answers are always copies. */
	settings->txmode.offloads =
		(transmit | RTE_ETH_TX_OFFLOAD_MBUF_FAST_FREE) & info->tx_offload_capa;
}

/* With hugepages it costs nothing to assume so. */
static bool
may_use_dma(const struct rte_eth_dev_info *info)
{
	static const char *const software[] = {"net_ring",	"net_memif", "net_null",
					       "net_af_packet", "net_tap",   NULL};

	return rte_eal_has_hugepages() || !wf_spec_among(software, info->driver_name);
}

static int
set_up_queue(struct port *port, const struct rte_eth_dev_info *info, uint16_t index,
	     uint16_t receives, uint16_t transmits)
{
	struct port_queue *queue = &port->queues[index];
	uint32_t frame = port->link.mtu + RTE_ETHER_HDR_LEN + RTE_ETHER_CRC_LEN;
	/* NICs round a buffer's size down to kibibytes. */
	uint16_t room = RTE_ALIGN_CEIL(frame + 2 * RTE_VLAN_HLEN, 1024);
	int socket = rte_eth_dev_socket_id(port->id);
	int error = wf_station_init(&queue->station, &port->lan, &port->queue_ops);

	if (error < 0)
		return error;
	queue->station.queue.window = receives / 2;
	queue->port = port;
	queue->port_id = port->id;
	queue->index = index;
	/* Without hugepages, all of EAL's memory is on one socket. */
	error = wf_pool_create(
		MBUFS(port->queue_count), RTE_MAX(room, (uint16_t)RTE_MBUF_DEFAULT_DATAROOM),
		rte_eal_has_hugepages() ? socket : SOCKET_ID_ANY, may_use_dma(info), &queue->pool);
	if (error < 0)
		return error;
	error = rte_eth_rx_queue_setup(port->id, index, receives, socket, NULL, queue->pool);
	if (error == 0)
		error = rte_eth_tx_queue_setup(port->id, index, transmits, socket, NULL);
	return error < 0 ? fail_step(port, "set up a queue", error) : 0;
}

static int
configure(struct port *port, const struct rte_eth_dev_info *info, bool offloads)
{
	struct rte_eth_conf settings = {
		.rxmode.mtu = port->link.mtu,
		.intr_conf.rmv = (*info->dev_flags & RTE_ETH_DEV_INTR_RMV) != 0,
	};
	uint16_t receives = DESCRIPTORS;
	uint16_t transmits = DESCRIPTORS;
	int error;

	/* A virtual function may get no tagged frames until it names their VLAN. */
	if (port->lan.vlan != 0)
		settings.rxmode.offloads = info->rx_offload_capa & RTE_ETH_RX_OFFLOAD_VLAN_FILTER;
	if (offloads)
		choose_offloads(&port->lan, info, &settings);
	port->queue_ops = wf_port_queue_ops(&port->lan);
	error = rte_eth_dev_configure(port->id, port->queue_count, port->queue_count, &settings);
	/* Only the newer versions of that device take other numbers. */
	if (error == -EINVAL && wf_port_is(info, "net_vmxnet3") &&
	    !rte_is_power_of_2(port->queue_count))
		return wf_fail(EINVAL, "vmxnet3 port %u cannot have queues=%u: give a power of two",
			       port->id, port->queue_count);
	if (error == 0)
		error = rte_eth_dev_adjust_nb_rx_tx_desc(port->id, &receives, &transmits);
	if (error == 0)
		error = rte_eth_macaddr_get(port->id, &port->monitor.mac.address);
	if (error < 0)
		return fail_step(port, "be configured", error);
	for (uint16_t i = 0; i < port->queue_count && error == 0; i++)
		error = set_up_queue(port, info, i, receives, transmits);
	return error;
}

int
wf_port_fit(struct port *port, struct rte_eth_dev_info *info)
{
	int error = rte_eth_dev_info_get(port->id, info);

	if (error < 0)
		return fail_step(port, "describe itself", error);
	error = check_queues(port, info);
	if (error == 0)
		error = wf_lan_check_port(&port->lan, info->driver_name);
	if (error == 0)
		error = wf_interface_open(port, info);
	return error < 0 ? error : fit_mtu(port, info, wf_interface_mtu(port));
}

int
wf_port_fit_unseen(struct port *port, const char *vdev)
{
	const struct rte_eth_dev_info ample = {.max_mtu = UINT16_MAX, .max_rx_pktlen = UINT16_MAX};

	return fit_mtu(port, &ample, wf_interface_mtu_unseen(port, vdev));
}

int
wf_port_start(struct port *port, bool offloads)
{
	struct rte_eth_dev_info info;
	int error = wf_port_fit(port, &info);

	if (error == 0)
		error = configure(port, &info, offloads);
	if (error < 0)
		return error;
	error = rte_eth_dev_start(port->id);
	if (error < 0 && wf_port_is(&info, "net_memif"))
		return wf_fail(
			EIO,
			"memif port %u did not start: a client needs its server running first, on the same socket",
			port->id);
	if (error < 0)
		return fail_step(port, "start", error);
	port->started = true;
	wf_filter_open(port);
	return 0;
}
