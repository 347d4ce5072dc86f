/*
 * An af_packet port says that it is up, with an MTU of 1500, whatever its interface is doing, and
 * cannot join a multicast group. So the kernel is asked, through a socket that receives nothing and
 * that stays in the interface's namespace whichever thread uses it.
 */
#include <netpacket/packet.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <unistd.h>

#include <rte_string_fns.h>

#include "base/error.h"
#include "ethdev/ethdev.h"

/*
 * The socket is bound to the interface, as the port's are. So it follows one that is renamed, and
 * has none once that is deleted, even if another then takes its name and number.
 */
static bool
query(const struct port *port, unsigned long what, struct ifreq *answer)
{
	struct sockaddr_ll bound = {0};
	socklen_t size = sizeof(bound);

	if (getsockname(port->interface_socket, (struct sockaddr *)&bound, &size) < 0)
		return false;
	answer->ifr_ifindex = bound.sll_ifindex;
	return ioctl(port->interface_socket, SIOCGIFNAME, answer) == 0 &&
	       ioctl(port->interface_socket, what, answer) == 0;
}

int
wf_interface_open(struct port *port, const struct rte_eth_dev_info *info)
{
	const struct sockaddr_ll at = {.sll_family = AF_PACKET, .sll_ifindex = (int)info->if_index};
	struct ifreq answer = {0};

	if (!wf_port_is(info, "net_af_packet"))
		return 0;
	port->interface_socket = socket(AF_PACKET, SOCK_RAW | SOCK_CLOEXEC, 0);
	/* The program may have given up its privileges, or left the namespace, since making it. */
	if (port->interface_socket < 0 ||
	    bind(port->interface_socket, (const struct sockaddr *)&at, sizeof(at)) < 0 ||
	    !query(port, SIOCGIFFLAGS, &answer)) {
		wf_interface_close(port);
		return 0;
	}
	rte_strscpy(port->interface, answer.ifr_name, sizeof(port->interface));
	if (!(answer.ifr_flags & IFF_UP))
		return wf_fail(ENETDOWN, "the interface %s is down: run `ip link set %s up`",
			       port->interface, port->interface);
	return 0;
}

void
wf_interface_close(struct port *port)
{
	if (port->interface_socket >= 0)
		close(port->interface_socket);
	port->interface_socket = -1;
}

uint32_t
wf_interface_mtu(const struct port *port)
{
	struct ifreq answer;

	return port->interface_socket >= 0 && query(port, SIOCGIFMTU, &answer) ?
		       (uint32_t)answer.ifr_mtu :
		       UINT32_MAX;
}

uint32_t
wf_interface_mtu_unseen(struct port *port, const char *vdev)
{
	static const char driver[] = "[net_af_packet";
	static const char key[] = ",iface=";
	const char *name = vdev == NULL ? NULL : strstr(vdev, key);
	struct ifreq answer = {0};
	int probe;
	bool known;

	if (name == NULL || strncmp(vdev, driver, strlen(driver)) != 0)
		return UINT32_MAX;
	name += strlen(key);
	(void)snprintf(port->interface, sizeof(port->interface), "%.*s", (int)strcspn(name, ",]"),
		       name);
	rte_strscpy(answer.ifr_name, port->interface, sizeof(answer.ifr_name));
	probe = socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0);
	if (probe < 0)
		return UINT32_MAX;
	known = ioctl(probe, SIOCGIFMTU, &answer) == 0;
	close(probe);
	return known ? (uint32_t)answer.ifr_mtu : UINT32_MAX;
}

bool
wf_interface_is_running(const struct port *port)
{
	struct ifreq answer;

	return port->interface_socket < 0 ||
	       (query(port, SIOCGIFFLAGS, &answer) && (answer.ifr_flags & IFF_RUNNING));
}

/* It lasts as long as the socket. */
bool
wf_interface_join(const struct port *port, const struct rte_ether_addr *group)
{
	struct packet_mreq membership = {.mr_type = PACKET_MR_MULTICAST, .mr_alen = sizeof(*group)};
	struct ifreq answer;

	if (port->interface_socket < 0 || !query(port, SIOCGIFINDEX, &answer))
		return false;
	membership.mr_ifindex = answer.ifr_ifindex;
	memcpy(membership.mr_address, group, sizeof(*group));
	return setsockopt(port->interface_socket, SOL_PACKET, PACKET_ADD_MEMBERSHIP, &membership,
			  sizeof(membership)) == 0;
}
