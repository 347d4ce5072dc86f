/*
 * Whether the device's interface has a carrier. A thread sleeps on the kernel's announcements, so
 * loops pay nothing, and are told whether or not anybody runs them.
 */
#include "udp/udp.h"

#include <errno.h>
#include <linux/if.h>
#include <linux/rtnetlink.h>
#include <poll.h>
#include <sys/eventfd.h>
#include <unistd.h>

/* How every message about an interface begins. The rest is not needed, and is cut off. */
struct news {
	struct nlmsghdr header;
	struct ifinfomsg interface;
};

/* The answer looks like an announcement. */
static void
ask(const struct udp_link *link)
{
	const struct news question = {
		.header = {.nlmsg_len = sizeof(question),
			   .nlmsg_type = RTM_GETLINK,
			   .nlmsg_flags = NLM_F_REQUEST},
		.interface.ifi_index = (int)link->interface.index,
	};

	send(link->monitor.netlink, &question, sizeof(question), 0);
}

static void
take(struct udp_link *link, const struct news *news)
{
	uint16_t type = news->header.nlmsg_type;
	bool down = type == RTM_DELLINK || !(news->interface.ifi_flags & IFF_LOWER_UP);

	/* A bridge tells of its ports in the same words, under a family of its own. */
	if ((type != RTM_NEWLINK && type != RTM_DELLINK) ||
	    news->interface.ifi_family != AF_UNSPEC ||
	    news->interface.ifi_index != (int)link->interface.index)
		return;
	if (atomic_exchange(&link->down, down) != down)
		link->monitor.listener(link->monitor.context,
				       down ? WHARF_EVENT_PORT_DOWN : WHARF_EVENT_PORT_UP);
}

static void *
watch(void *argument)
{
	struct udp_link *link = argument;
	struct pollfd sources[] = {{.fd = link->monitor.stop, .events = POLLIN},
				   {.fd = link->monitor.netlink, .events = POLLIN}};
	bool missed_some = true;

	while (sources[0].revents == 0) {
		struct news news;
		ssize_t length = recv(link->monitor.netlink, &news, sizeof(news), MSG_DONTWAIT);

		if (length == sizeof(news)) {
			take(link, &news);
		} else if (length < 0 && errno == ENOBUFS) {
			missed_some = true;
		} else {
			/* Only now is there room for the answer. */
			if (missed_some)
				ask(link);
			missed_some = false;
			poll(sources, RTE_DIM(sources), -1);
		}
	}
	return NULL;
}

static int
start_thread(struct udp_link *link)
{
	struct monitor *monitor = &link->monitor;
	int error;

	monitor->stop = eventfd(0, EFD_CLOEXEC);
	if (monitor->stop < 0)
		return wf_udp_fail("watch the interface");
	error = wf_thread_start(&monitor->thread, "wharf-link", ANY_CPU, watch, link);
	if (error < 0)
		close(monitor->stop);
	return error;
}

int
wf_udp_monitor_start(struct link *base, link_listener *listener, void *context)
{
	const struct sockaddr_nl links = {.nl_family = AF_NETLINK, .nl_groups = RTMGRP_LINK};
	struct udp_link *link = container_of(base, struct udp_link, link);
	struct monitor *monitor = &link->monitor;
	int error;

	if (link->interface.index == 0)
		return 0;
	monitor->netlink = socket(AF_NETLINK, SOCK_RAW | SOCK_CLOEXEC, NETLINK_ROUTE);
	if (monitor->netlink < 0)
		return wf_udp_fail("watch the interface");
	monitor->listener = listener;
	monitor->context = context;
	if (bind(monitor->netlink, (const struct sockaddr *)&links, sizeof(links)) < 0)
		error = wf_udp_fail("watch the interface");
	else
		error = start_thread(link);
	if (error < 0) {
		monitor->listener = NULL;
		close(monitor->netlink);
	}
	return error;
}

void
wf_udp_monitor_stop(struct udp_link *link)
{
	struct monitor *monitor = &link->monitor;

	if (monitor->listener == NULL)
		return;
	eventfd_write(monitor->stop, 1);
	pthread_join(monitor->thread, NULL);
	close(monitor->stop);
	close(monitor->netlink);
}
