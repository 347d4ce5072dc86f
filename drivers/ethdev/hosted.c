/* The control path of a hosted port. It asks the port what it is, and tells it nothing. */
#include "ethdev/hosted.h"

#include "base/clock.h"
#include "base/error.h"
#include "base/memory.h"
#include "base/ring.h"
#include "ethdev/ethdev.h"
#include "ethdev/frame.h"

#define DEFAULT_DEPTH 511
#define MOST_DEPTH    16383

#define USEFUL_OFFLOADS                                                                            \
	(RTE_ETH_TX_OFFLOAD_IPV4_CKSUM | RTE_ETH_TX_OFFLOAD_UDP_CKSUM |                            \
	 RTE_ETH_TX_OFFLOAD_VLAN_INSERT)

/* A port may have several devices, for several addresses. Under wf_ports_mutex. */
static unsigned int devices_on[RTE_MAX_ETHPORTS];

static void
empty(struct rte_ring *ring)
{
	void *packet;

	while (ring != NULL && rte_ring_sc_dequeue(ring, &packet) == 0)
		rte_pktmbuf_free(packet);
}

static void
describe(struct link *link, struct wharf_device_info *info)
{
	*info = wf_hosted_of(link)->description;
}

/* The program's own receive ring comes first, and may be the shorter. */
static uint32_t
window_of(const struct hosted *hosted, uint16_t id)
{
	uint16_t depth = hosted->options.depth;
	struct rte_eth_rxq_info info;
	struct rte_eth_dev_info port;

	pthread_mutex_lock(&wf_ports_mutex);
	if (rte_eth_dev_info_get(hosted->options.port, &port) == 0 && id < port.nb_rx_queues &&
	    rte_eth_rx_queue_info_get(hosted->options.port, id, &info) == 0 && info.nb_desc != 0)
		depth = RTE_MIN(depth, info.nb_desc);
	pthread_mutex_unlock(&wf_ports_mutex);
	return (depth + 1) / 2;
}

static struct wharf_hosted_queue *
first_free_queue(struct hosted *hosted)
{
	struct wharf_hosted_queue *queue = hosted->queues;

	while (queue->guest != NULL)
		queue++;
	return queue;
}

static int
open_queue(struct link *link, const struct wharf_address *address, struct queue **opened)
{
	struct hosted *hosted = wf_hosted_of(link);
	struct wharf_hosted_queue *chosen = hosted->chosen;

	if (chosen != NULL && chosen->guest != NULL)
		return wf_fail(EBUSY, "queue %td has a loop already: choose another",
			       chosen - hosted->queues);
	for (uint16_t i = 0; i < hosted->lan.station_count; i++) {
		struct guest *guest = &hosted->guests[i];
		struct wharf_hosted_queue *queue;

		if (!wf_station_is_vacant(&guest->station))
			continue;
		queue = chosen != NULL ? chosen : first_free_queue(hosted);
		guest->output = queue->output;
		guest->queue_id = queue - hosted->queues;
		guest->station.queue.window = window_of(hosted, guest->queue_id);
		wf_station_open(&guest->station, address->port);
		queue->guest = guest;
		*opened = &guest->station.queue;
		return 0;
	}
	return wf_fail(
		EBUSY,
		"the device has all of its %u loops: it takes one for each of the port's queues, up to %d",
		hosted->lan.station_count, STATIONS_MAX);
}

static void
close_queue(struct link *link, struct queue *base)
{
	struct guest *guest = wf_guest_of(base);

	wf_hosted_of(link)->queues[guest->queue_id].guest = NULL;
	guest->asleep = false;
	wf_station_close(&guest->station);
	wf_lock(&guest->station.delivery_lock);
	empty(guest->input);
	wf_unlock(&guest->station.delivery_lock);
}

static void
destroy(struct hosted *hosted)
{
	for (uint16_t i = 0; i < hosted->lan.station_count; i++) {
		wf_station_free(&hosted->guests[i].station);
		free(hosted->guests[i].input);
	}
	for (uint16_t i = 0; i < hosted->queue_count; i++) {
		empty(hosted->queues[i].output);
		free(hosted->queues[i].output);
	}
	free(hosted->guests);
	free(hosted);
}

static void
close_link(struct link *link)
{
	uint16_t id = wf_hosted_of(link)->options.port;

	destroy(wf_hosted_of(link));
	pthread_mutex_lock(&wf_ports_mutex);
	if (--devices_on[id] == 0)
		wf_port_release(id, false, false);
	pthread_mutex_unlock(&wf_ports_mutex);
}

static int
listen_to(struct link *link, link_listener *listener, void *device)
{
	wf_hosted_of(link)->listener = listener;
	wf_hosted_of(link)->device = device;
	return 0;
}

static void
count_drops(struct link *link, bool fresh, struct wharf_device_stats *stats)
{
	const struct hosted *hosted = wf_hosted_of(link);

	RTE_SET_USED(fresh);
	for (uint16_t i = 0; i < hosted->queue_count; i++) {
		stats->dropped_feed_full += hosted->queues[i].dropped_full;
		stats->dropped_feed_no_mbuf += hosted->queues[i].dropped_no_mbuf;
	}
}

static const struct link_ops link_ops = {
	.close = close_link,
	.describe = describe,
	.open_queue = open_queue,
	.close_queue = close_queue,
	.listen = listen_to,
	.count_drops = count_drops,
};

int
wf_hosted_find(struct link *link, uint16_t id, struct wharf_hosted_queue **queue)
{
	struct hosted *hosted = wf_hosted_of(link);

	if (id >= hosted->queue_count)
		return wf_fail(
			EINVAL,
			"there is no queue %u: DPDK port %u had queues 0 to %d when the device was opened",
			id, hosted->options.port, hosted->queue_count - 1);
	*queue = &hosted->queues[id];
	return 0;
}

struct wharf_device *
wf_hosted_device(const struct wharf_hosted_queue *queue)
{
	return queue->hosted->device;
}

void
wf_hosted_choose(struct link *link, struct wharf_hosted_queue *queue)
{
	wf_hosted_of(link)->chosen = queue;
}

void
wf_hosted_update(struct link *link, bool link_up)
{
	struct hosted *hosted = wf_hosted_of(link);
	union mac mac = hosted->mac;

	rte_eth_macaddr_get(hosted->options.port, &hosted->mac.address);
	wf_lan_update(&hosted->lan, hosted->mac, !link_up);
	/* Nobody looks again, as a port's monitor would: it is down until the program says not. */
	if (!link_up)
		atomic_store(&hosted->lan.seen_down_at, NEVER);
	if (link_up != ((hosted->description.flags & WHARF_DEVICE_LINK_UP) != 0)) {
		hosted->description.flags ^= WHARF_DEVICE_LINK_UP;
		hosted->listener(hosted->device,
				 link_up ? WHARF_EVENT_PORT_UP : WHARF_EVENT_PORT_DOWN);
	}
	if (mac.word != hosted->mac.word)
		hosted->listener(hosted->device, WHARF_EVENT_ADDRESS_CHANGED);
	wf_guests_wake(hosted);
}

/* One that was asked for is refused. The default is lowered. */
static int
fit_mtu(struct lan *lan, const struct wharf_hosted_options *options, uint32_t asked)
{
	/* A frame may come with its tag, even if it would not leave with it. */
	int around =
		RTE_PKTMBUF_HEADROOM + RTE_ETHER_HDR_LEN + (lan->vlan != 0 ? RTE_VLAN_HLEN : 0);
	int room = rte_pktmbuf_data_room_size(options->pool);
	int least = lan->is_v6 ? RTE_IPV6_MIN_MTU : DRIVER_MTU_MIN;
	int needed = RTE_MAX((int)asked, least);
	uint16_t port_mtu = 0;

	rte_eth_dev_get_mtu(options->port, &port_mtu);
	if (asked != 0 && (int)asked < least)
		return wf_fail(EINVAL, "mtu=%u is too small for IPv6: give at least %d", asked,
			       least);
	if (port_mtu < needed)
		return wf_fail(
			EINVAL,
			"DPDK port %u has an MTU of %u, too small for mtu=%d: raise it with rte_eth_dev_set_mtu()",
			options->port, port_mtu, needed);
	if (room < needed + around)
		return wf_fail(
			EINVAL,
			"the pool's mbufs have a data room of %d bytes, too small for mtu=%d: give them %d",
			room, needed, needed + around);
	lan->mtu = asked != 0 ? asked : RTE_MIN(port_mtu, (uint16_t)DRIVER_MTU_MAX);
	lan->mtu = RTE_MIN(lan->mtu, (uint32_t)(room - around));
	return 0;
}

static int
read_options(struct wharf_hosted_options *options)
{
	if (options->pool == NULL ||
	    options->pool->private_data_size < sizeof(struct rte_pktmbuf_pool_private))
		return wf_fail(EINVAL,
			       "a hosted device needs mbufs: set `pool` to a pool that holds them");
	if ((options->flags & ~WHARF_HOSTED_SHARED_IP) != 0)
		return wf_fail(EINVAL, "the flags, %#x, are not all WHARF_HOSTED_* flags",
			       options->flags);
	if (options->depth == 0)
		options->depth = DEFAULT_DEPTH;
	if (options->depth < DRIVER_BURST || options->depth > MOST_DEPTH)
		return wf_fail(EINVAL, "a hosted device's depth is from %d to %d, not %u",
			       DRIVER_BURST, MOST_DEPTH, options->depth);
	return 0;
}

static int
read_port(const struct wharf_hosted_options *options, struct rte_eth_dev_info *info)
{
	char number[sizeof("65535")];

	(void)snprintf(number, sizeof(number), "%u", options->port);
	if (!rte_eth_dev_is_valid_port(options->port) ||
	    rte_eth_dev_info_get(options->port, info) < 0)
		return wf_fail_no_port(number);
	if (info->nb_rx_queues == 0 && info->nb_tx_queues == 0)
		return wf_fail(EINVAL,
			       "DPDK port %s has no queues: call rte_eth_dev_configure() first",
			       number);
	if ((options->tx_offloads & USEFUL_OFFLOADS & ~info->tx_offload_capa) != 0)
		return wf_fail(
			EINVAL,
			"DPDK port %s does not have all of tx_offloads: give those that it was configured with",
			number);
	return 0;
}

static int
make_rings(struct hosted *hosted)
{
	const unsigned int flags = RING_F_SP_ENQ | RING_F_SC_DEQ;
	uint16_t guests = RTE_MIN(hosted->queue_count, (uint16_t)STATIONS_MAX);

	hosted->guests = wf_zalloc_aligned(guests * sizeof(struct guest));
	if (hosted->guests == NULL)
		return wf_fail_memory();
	for (struct guest *guest = hosted->guests; guest < hosted->guests + guests; guest++) {
		if (wf_station_init(&guest->station, &hosted->lan, &hosted->queue_ops) < 0)
			return -ENOMEM;
		guest->hosted = hosted;
		guest->input = wf_ring_create(hosted->options.depth, sizeof(void *), flags);
		if (guest->input == NULL)
			return wf_fail_memory();
	}
	for (uint16_t i = 0; i < hosted->queue_count; i++) {
		hosted->queues[i].hosted = hosted;
		hosted->queues[i].output =
			wf_ring_create(hosted->options.depth, sizeof(void *), flags);
		if (hosted->queues[i].output == NULL)
			return wf_fail_memory();
	}
	return 0;
}

static void
write_description(struct hosted *hosted, const struct rte_eth_dev_info *info)
{
	struct wharf_device_info *description = &hosted->description;
	char name[RTE_ETH_NAME_MAX_LEN] = "";

	rte_eth_dev_get_name_by_port(hosted->options.port, name);
	(void)snprintf(description->description, sizeof(description->description),
		       "%.22s (%.16s), hosted", name, info->driver_name);
	(void)snprintf(description->name, sizeof(description->name), "%.31s", name);
	description->mtu = hosted->lan.mtu;
	description->max_loops = hosted->lan.station_count;
	description->flags =
		WHARF_DEVICE_LINK_UP | (description->max_loops > 1 ? WHARF_DEVICE_MULTI_QUEUE : 0);
}

/* The caller holds wf_ports_mutex. */
static int
create(const struct wharf_hosted_options *options, struct lan *lan, uint32_t mtu,
       struct link **link)
{
	struct rte_eth_dev_info info = {0};
	struct hosted *hosted;
	uint16_t queues;
	int error = read_port(options, &info);

	if (error < 0 || (error = wf_lan_check_port(lan, info.driver_name)) < 0 ||
	    (error = fit_mtu(lan, options, mtu)) < 0)
		return error;
	queues = RTE_MAX(info.nb_rx_queues, info.nb_tx_queues);
	hosted = wf_zalloc_aligned(sizeof(*hosted) + queues * sizeof(hosted->queues[0]));
	if (hosted == NULL)
		return wf_fail_memory();
	hosted->link = (struct link){.ops = &link_ops,
				     .address = wf_ip_address(lan->ip, 0),
				     .mtu = lan->mtu,
				     .max_datagram = lan->mtu - wf_ip_overhead(lan),
				     .hosted = true};
	hosted->lan = *lan;
	hosted->queue_ops = wf_guest_ops(lan);
	hosted->options = *options;
	hosted->queue_count = queues;
	error = make_rings(hosted);
	if (error == 0 && devices_on[options->port] == 0)
		error = wf_port_claim_id(options->port);
	if (error < 0) {
		destroy(hosted);
		return error;
	}
	devices_on[options->port]++;
	write_description(hosted, &info);
	rte_eth_macaddr_get(options->port, &hosted->mac.address);
	wf_lan_update(&hosted->lan, hosted->mac, false);
	*link = &hosted->link;
	return 0;
}

static int
open_link(const struct spec *spec, struct link **link)
{
	struct wharf_hosted_options options = ((const struct hosted_spec *)spec)->options;
	struct lan lan = {0};
	uint64_t mtu = 0;
	int error;

	for (const char *const *key = wf_spec_unhosted_keys; *key != NULL; key++) {
		if (wf_spec_text(spec, *key) != NULL)
			return wf_fail(
				EINVAL,
				"the program sets up a hosted port and its memory: drop %s=", *key);
	}
	if (read_options(&options) < 0 || wf_lan_read(spec, &lan) < 0 ||
	    wf_spec_number(spec, "mtu", DRIVER_MTU_MIN, DRIVER_MTU_MAX, &mtu) < 0)
		return -EINVAL;
	lan.shared = options.flags & WHARF_HOSTED_SHARED_IP;
	lan.offloads = options.tx_offloads & USEFUL_OFFLOADS;
	if (lan.vlan == 0)
		lan.offloads &= ~RTE_ETH_TX_OFFLOAD_VLAN_INSERT;
	pthread_mutex_lock(&wf_ports_mutex);
	error = create(&options, &lan, (uint32_t)mtu, link);
	pthread_mutex_unlock(&wf_ports_mutex);
	return error;
}

const struct driver wf_hosted_driver = {.name = "ethdev", .open = open_link};
