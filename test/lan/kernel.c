/* Real ports, with the kernel at the other end of the cable, in namespaces of the test's own. */
#include <linux/capability.h>
#include <linux/if_ether.h>
#include <linux/if_packet.h>
#include <net/if.h>
#include <stdalign.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <rte_ethdev.h>

#include "fixture.h"
#include "frames.h"
#include "namespace.h"

static const char *const ours[] = {"198.18.0.2", "2001:2::2"};
static const char *const kernels[] = {"198.18.0.1", "2001:2::1"};

static struct wharf_device *devices[2];

static void
close_devices(void)
{
	sides_close_all();
	for (int i = 1; i >= 0; i--)
		OK(wharf_device_close(devices[i]));
	memset(devices, 0, sizeof(devices));
	bytes_free_all();
}

TestSuite(kernel, .fini = close_devices, .timeout = 180);

static struct side *
listen_on(struct wharf_device *device)
{
	return side_open(device, (struct side_options){.loop.listen = ":0"});
}

static void
open_ethdev(int index, const char *vdev, const char *ip, const char *keys)
{
	char spec[256];

	snprintf(spec, sizeof(spec), "ethdev,vdev=[%s],ip=%s%s", vdev, ip, keys);
	OK(wharf_device_open(spec, NULL, &devices[index]));
}

#define OPEN_REFUSED(keys, code, words)                                                            \
	REFUSED(wharf_device_open("ethdev,ip=198.18.0.2/24," keys, NULL, &devices[0]), code, words)

static void
address_kernel(const char *interface)
{
	shell("echo 'link set lo up\n address add %s/24 dev %s\n address add %s/64 dev %s nodad' |"
	      "ip -batch -",
	      kernels[0], interface, kernels[1], interface);
}

/* Each waits for its answer, for which the library's own thread runs the loop. */
static void
check_ping(int family)
{
	shell("for size in 0 57 %d; do ping -n -c 1 -w 40 -M do -s $size %s |"
	      "awk '/bytes from/ { n++ } /wrong|BAD|DUP|trunc/ { n = 2 } END { exit n != 1 }' ||"
	      "exit; done",
	      family ? 1452 : 1472, ours[family]);
}

static void
check_no_checksum_errors(void)
{
	shell("nstat -asz | awk '/CsumErrors|InHdrErrors/ { n++; bad += $2 }"
	      "END { exit bad > 0 || n == 0 }'");
}

Test(kernel, ping_is_answered_on_af_packet_and_the_carrier_is_followed)
{
	int far = namespace_create();
	int near = namespace_create();

	namespace_link("near", far, "far");
	namespace_enter(far);
	address_kernel("far");
	for (int family = 0; family < 2; family++, close_devices()) {
		struct side *side;

		namespace_enter(near);
		open_ethdev(0, "net_af_packet0,iface=near", ours[family], "");
		side = listen_on(devices[0]);
		namespace_enter(far);
		EVENTUALLY(side_limits(side).flags & WHARF_DEVICE_LINK_UP);
		check_ping(family);
		if (family == 1)
			continue;
		shell("ip link set far down");
		EVENTUALLY(!(side_limits(side).flags & WHARF_DEVICE_LINK_UP));
		shell("ip link set far up && ip address add %s/64 dev far nodad", kernels[1]);
		EVENTUALLY(side_limits(side).flags & WHARF_DEVICE_LINK_UP);
		check_ping(family);
	}
	check_no_checksum_errors();
}

static bool
has_offloads(const char *name, uint64_t receive, uint64_t transmit)
{
	struct rte_eth_conf settings;
	uint16_t port;

	OK(rte_eth_dev_get_port_by_name(name, &port));
	OK(rte_eth_dev_conf_get(port, &settings));
	return (settings.rxmode.offloads & receive) == receive &&
	       (settings.txmode.offloads & transmit) == transmit;
}

/* tap works out checksums, which the kernel checks, and the kernel spreads flows over its queues.
 */
Test(kernel, tap_with_checksum_offloads_and_several_loops_talks_to_sockets)
{
	for (int family = 0; family < 2; family++, close_devices()) {
		struct side *servers[3];
		struct wharf_device_info info = {.size = sizeof(info)};
		char spec[64];

		close(namespace_create());
		open_ethdev(0, "net_tap0,iface=tap0", ours[family], ",queues=4");
		cr_assert(has_offloads("net_tap0", RTE_ETH_RX_OFFLOAD_UDP_CKSUM,
				       RTE_ETH_TX_OFFLOAD_UDP_CKSUM));
		/* It passes the rule as valid. Whether it can then install one is up to the kernel.
		 */
		OK(wharf_device_query(devices[0], &info));
		cr_assert_not_null(strstr(info.description, "steered by rte_flow"));
		address_kernel("tap0");
		snprintf(spec, sizeof(spec), "udp,ip=%s", kernels[family]);
		OK(wharf_device_open(spec, NULL, &devices[1]));
		for (size_t i = 0; i < RTE_DIM(servers); i++)
			servers[i] = listen_on(devices[0]);
		check_ping(family);
		for (size_t i = 0; i < 2 * RTE_DIM(servers); i++) {
			struct side *caller = listen_on(devices[1]);

			server = servers[i % RTE_DIM(servers)];
			side_aim(caller, server);
			side_aim(server, caller);
			EXCHANGE(caller, server, PULLED_BYTES);
			EXCHANGE(server, caller, PULLED_BYTES + 1);
			cr_assert_eq(side_stats(server).dropped_corrupt, 0);
		}
		check_no_checksum_errors();
	}
}

/* The kernel takes the tag off each frame that arrives, and says what it was. */
static int
tag_of_next_datagram(int tap)
{
	struct frame frame;
	alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof(struct tpacket_auxdata))];
	struct iovec piece = {frame.bytes, sizeof(frame.bytes)};
	struct tpacket_auxdata findings;
	struct msghdr message;

	do {
		message = (struct msghdr){.msg_iov = &piece,
					  .msg_iovlen = 1,
					  .msg_control = control,
					  .msg_controllen = sizeof(control)};
		cr_assert_gt(recvmsg(tap, &message, MSG_DONTWAIT), 0);
	} while (get16(&frame, 12) != ETH_P_IP || frame.bytes[ETHER_SIZE + 9] != IPPROTO_UDP);
	memcpy(&findings, CMSG_DATA((struct cmsghdr *)control), sizeof(findings));
	return findings.tp_status & TP_STATUS_VLAN_VALID ? findings.tp_vlan_tci : NO_TAG;
}

Test(kernel, af_packet_that_handles_tags_talks_to_one_that_leaves_them_to_wharf)
{
	struct sockaddr_ll at = {.sll_family = AF_PACKET, .sll_protocol = RTE_BE16(ETH_P_ALL)};
	int tap;

	namespace_link("near", namespace_create(), "far");
	tap = socket(AF_PACKET, SOCK_RAW, 0);
	at.sll_ifindex = (int)if_nametoindex("far");
	OK(setsockopt(tap, SOL_PACKET, PACKET_AUXDATA, &(int){1}, sizeof(int)));
	OK(bind(tap, (struct sockaddr *)&at, sizeof(at)));
	open_ethdev(0, "net_af_packet0,iface=near", ours[0], ",vlan=300");
	open_ethdev(1, "net_af_packet1,iface=far", kernels[0], ",vlan=300,offloads=0");
	cr_assert(has_offloads("net_af_packet0", RTE_ETH_RX_OFFLOAD_VLAN_STRIP,
			       RTE_ETH_TX_OFFLOAD_VLAN_INSERT));
	cr_assert(!has_offloads("net_af_packet1", 0, RTE_ETH_TX_OFFLOAD_VLAN_INSERT));
	client = listen_on(devices[0]);
	server = listen_on(devices[1]);
	side_aim(client, server);
	side_aim(server, client);
	EXCHANGE(client, server, PULLED_BYTES);
	EXCHANGE(server, client, PULLED_BYTES);
	cr_assert_eq(tag_of_next_datagram(tap), 300);
	close(tap);
}

Test(kernel, queues_that_would_crash_tap_or_deafen_af_packet_are_refused)
{
	struct wharf_device_info info = {.size = sizeof(info)};

	namespace_link("near", namespace_create(), "far");
	OPEN_REFUSED("vdev=[net_tap0,iface=tap0],queues=5", EINVAL, "give at most 4");
	OPEN_REFUSED("vdev=[net_tun0,iface=tun0],queues=5", EINVAL, "give at most 4");
	OPEN_REFUSED("vdev=[net_af_packet0,iface=near],queues=2", EINVAL, "put qpairs=2");
	OPEN_REFUSED("vdev=[net_af_packet0,iface=near,qpairs=2]", EINVAL, "put qpairs=1");
	open_ethdev(0, "net_af_packet0,iface=near,qpairs=2", ours[0], ",queues=2");
	OK(wharf_device_query(devices[0], &info));
	cr_assert_str_eq(info.spec, "ethdev,port=0,queues=2");
}

/* This thread has that capability, and no other. */
static void
keep_only(int capability)
{
	struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
	struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3];

	cr_assert_eq(syscall(SYS_capget, &header, sets), 0);
	sets[0].effective = CAP_TO_MASK(capability);
	sets[1].effective = 0;
	cr_assert_eq(syscall(SYS_capset, &header, sets), 0);
}

Test(kernel, each_mistake_in_making_a_port_has_its_own_cure)
{
	namespace_link("near", namespace_create(), "far");
	OPEN_REFUSED("vdev=net_af_packet0,iface=near", EINVAL, "vdev=[net_af_packet0,iface=near]");
	OPEN_REFUSED("vdev=net_af_packet0", EINVAL, "[net_af_packet0,iface=NAME]");
	OPEN_REFUSED("vdev=[net_af_packet0,qpairs=1]", EINVAL, "iface=NAME");
	OPEN_REFUSED("vdev=[net_af_packet0,ifce=near]", EINVAL, "no argument \"ifce\"");
	OPEN_REFUSED("vdev=[net_af_packet0,iface=near,mtu=1400]", EINVAL, "outside the brackets");
	OPEN_REFUSED("vdev=[net_af_packet0,iface=absent]", ENODEV, "no interface absent");
	OPEN_REFUSED("vdev=[net_tap0,iface=near]", EEXIST, "there is a near already");

	keep_only(CAP_NET_RAW);
	OPEN_REFUSED("vdev=[net_af_packet0,iface=near]", EPERM, "CAP_NET_RAW and CAP_NET_ADMIN");
	OPEN_REFUSED("vdev=[net_tap0,iface=tap0]", EPERM, "needs CAP_NET_ADMIN");
	keep_only(CAP_NET_ADMIN);
	OPEN_REFUSED("vdev=[net_af_packet0,iface=near]", EPERM, "CAP_NET_RAW and CAP_NET_ADMIN");
}

Test(kernel, failure_that_only_the_driver_can_explain_says_how_to_see_its_log)
{
	int log = memfd_create("log", 0);
	int error = dup(STDERR_FILENO);
	char text[16384] = "";

	namespace_link("near", namespace_create(), "far");
	cr_assert(setenv("WHARF_EAL_LOG", "1", true) == 0 && dup2(log, STDERR_FILENO) >= 0);
	wharf_device_open("ethdev,ip=198.18.0.2,vdev=[net_af_packet0,iface=near,qpairs=0]", NULL,
			  &devices[0]);
	dup2(error, STDERR_FILENO);
	cr_assert_not_null(strstr(wharf_error(), "WHARF_EAL_LOG=1"), "%s", wharf_error());
	cr_assert_null(strstr(wharf_error(), "socket file"));
	cr_assert_gt(pread(log, text, sizeof(text) - 1, 0), 0);
	cr_assert_not_null(strstr(text, "qpairs"), "%s", text);
}

Test(kernel, loopback_address_is_refused_on_a_port_that_reaches_other_stacks)
{
	static const char *const cases[][2] = {
		{"ip=127.0.0.1,gateway=198.18.0.1", "ip= is a loopback"},
		{"ip=127.9.9.9/8", "ip= is a loopback"},
		{"ip=::1", "ip= is a loopback"},
		{"ip=198.18.0.2,gateway=127.0.0.1", "gateway= is a loopback"},
	};
	char spec[128];

	namespace_link("near", namespace_create(), "far");
	for (size_t i = 0; i < RTE_DIM(cases); i++) {
		snprintf(spec, sizeof(spec), "ethdev,vdev=[net_af_packet0,iface=near],%s",
			 cases[i][0]);
		REFUSED(wharf_device_open(spec, NULL, &devices[0]), EINVAL, cases[i][1]);
	}
}

Test(kernel, af_packet_follows_a_renamed_interface_and_stays_down_once_that_is_deleted)
{
	unsigned int index;
	struct side *side;

	namespace_link("near", namespace_create(), "far");
	index = if_nametoindex("near");
	open_ethdev(0, "net_af_packet0,iface=near", ours[0], "");
	side = listen_on(devices[0]);
	shell("ip link set near down && ip link set near name moved up");
	EVENTUALLY(side_limits(side).flags & WHARF_DEVICE_LINK_UP);

	shell("ip link delete moved && ip link add near index %u up type veth peer name far &&"
	      "ip link set far up",
	      index);
	/* The kernel reports a carrier late. */
	shell("timeout 40 sh -c 'until ip link show near | grep -q \"state UP\"; do sleep 0.01; done'");
	cr_assert_not(side_limits(side).flags & WHARF_DEVICE_LINK_UP);

	close_devices();
	open_ethdev(0, "net_af_packet0,iface=near", ours[0], "");
	cr_assert(side_limits(listen_on(devices[0])).flags & WHARF_DEVICE_LINK_UP);
}

Test(kernel, port_that_is_not_made_yet_is_described_with_its_interfaces_mtu)
{
	const char *spec = "ethdev,ip=198.18.0.2/24,vdev=[net_af_packet0,iface=narrow]";
	struct wharf_device_info said = {.size = sizeof(said)};
	struct wharf_device_info opened = {.size = sizeof(opened)};

	namespace_link("narrow", namespace_create(), "other");
	shell("ip link set narrow mtu 1000");
	OK(wharf_device_preview(spec, &said));
	OK(wharf_device_open(spec, NULL, &devices[0]));
	OK(wharf_device_query(devices[0], &opened));
	cr_assert_eq(said.mtu, 1000);
	cr_assert_eq(said.max_one_packet, opened.max_one_packet);
}
