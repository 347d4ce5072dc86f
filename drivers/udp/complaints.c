/* Why datagrams did not arrive: the socket's error queue, and sends that failed. */
#include "udp/udp.h"

#include <errno.h>
#include <linux/errqueue.h>
#include <netinet/ip_icmp.h>

static enum wharf_cause
cause_of(const struct udp_queue *queue, int error)
{
	switch (error) {
	case ECONNREFUSED:
	case ENOPROTOOPT:
		return WHARF_CAUSE_REFUSED;
	case EACCES:
	case EPERM:
		return WHARF_CAUSE_FORBIDDEN;
	case ENETDOWN:
	case ENODEV:
	case EADDRNOTAVAIL:
		return WHARF_CAUSE_PORT_DOWN;
	case ENETUNREACH:
	case EHOSTUNREACH:
	case EHOSTDOWN:
	case ENONET:
	case EINVAL: /* A black hole, or another host from a loopback address. */
		return wf_udp_port_is_down(queue) ? WHARF_CAUSE_PORT_DOWN : WHARF_CAUSE_UNREACHABLE;
	default:
		return WHARF_CAUSE_NONE;
	}
}

static enum drop
drop_of(const struct udp_queue *queue, int error)
{
	switch (cause_of(queue, error)) {
	case WHARF_CAUSE_FORBIDDEN:
		return DROP_FORBIDDEN;
	case WHARF_CAUSE_PORT_DOWN:
		return DROP_PORT_DOWN;
	case WHARF_CAUSE_NONE:
		break;
	default:
		return DROP_UNREACHABLE;
	}
	if (error == EAGAIN || error == ENOBUFS)
		return DROP_SEND_FULL;
	if (error == ENOMEM)
		return DROP_NO_MEMORY;
	return error == EMSGSIZE ? DROP_TOO_LARGE : DROP_DEVICE_ERROR;
}

void
wf_udp_count_unsent(struct udp_queue *queue, int error)
{
	queue->queue.dropped[drop_of(queue, error)]++;
}

static void
lodge(struct udp_queue *queue, const struct complaint *complaint)
{
	if (complaint->cause != WHARF_CAUSE_NONE && complaint->to.port != 0)
		queue->queue.complain(&queue->queue, complaint);
}

void
wf_udp_complain(struct udp_queue *queue, const struct udp_route *route, int error)
{
	lodge(queue, &(struct complaint){.to = wf_socket_address_read(&route->to.any),
					 .cause = cause_of(queue, error)});
}

/* IPv4 gives these the errno of any other unreachable host. */
static bool
is_prohibition(const struct sock_extended_err *report)
{
	return report->ee_origin == SO_EE_ORIGIN_ICMP && report->ee_type == ICMP_DEST_UNREACH &&
	       (report->ee_code == ICMP_NET_ANO || report->ee_code == ICMP_HOST_ANO ||
		report->ee_code == ICMP_PKT_FILTERED);
}

/* IPv4 leaves the port out of this host's own reports, so `port` is that of the failed send. */
static void
take_report(struct udp_queue *queue, const union socket_address *to, uint16_t port,
	    const struct sock_extended_err *report)
{
	struct complaint complaint = {.to = wf_socket_address_read(&to->any)};

	if (report->ee_origin == SO_EE_ORIGIN_LOCAL && complaint.to.port == 0)
		complaint.to.port = port;
	if (report->ee_errno == EMSGSIZE) {
		complaint.cause = WHARF_CAUSE_MTU;
		complaint.max_datagram = RTE_MAX(report->ee_info, (uint32_t)DRIVER_MTU_MIN) -
					 wf_udp_overhead(&complaint.to);
	} else {
		complaint.cause =
			cause_of(queue, is_prohibition(report) ? EACCES : report->ee_errno);
	}
	lodge(queue, &complaint);
}

static bool
take_one(struct udp_queue *queue, int socket, uint16_t port)
{
	alignas(struct cmsghdr) uint8_t control[512];
	union socket_address to;
	struct msghdr message = {.msg_name = &to,
				 .msg_namelen = sizeof(to),
				 .msg_control = control,
				 .msg_controllen = sizeof(control)};

	if (recvmsg(socket, &message, MSG_ERRQUEUE) < 0)
		return false;
	for (struct cmsghdr *note = CMSG_FIRSTHDR(&message);
	     note != NULL && message.msg_namelen > 0; note = CMSG_NXTHDR(&message, note)) {
		if ((note->cmsg_level == IPPROTO_IP && note->cmsg_type == IP_RECVERR) ||
		    (note->cmsg_level == IPPROTO_IPV6 && note->cmsg_type == IPV6_RECVERR))
			take_report(queue, &to, port, (const void *)CMSG_DATA(note));
	}
	return true;
}

/* Returns whether there were any. */
static bool
take_some(struct udp_queue *queue, int socket, uint16_t port)
{
	unsigned int count = 0;

	while (count < DRIVER_BURST && take_one(queue, socket, port))
		count++;
	/* What is left keeps the descriptor ready, and no failed call need point to it again. */
	if (socket == queue->socket)
		queue->has_complaints = count == DRIVER_BURST;
	return count > 0;
}

void
wf_udp_take_complaints(struct udp_queue *queue, int socket)
{
	take_some(queue, socket, 0);
}

void
wf_udp_explain(struct udp_queue *queue, const struct udp_route *route, int error)
{
	if (!take_some(queue, queue->sender, ntohs(route->to.v4.sin_port)))
		wf_udp_complain(queue, route, error);
}
