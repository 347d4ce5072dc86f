/* A queue's UDP socket, on which peers ask where its queue pair is, and it asks them. */
#include "verbs/verbs.h"

#include <netinet/in.h>
#include <stdalign.h>
#include <unistd.h>

#include <linux/errqueue.h>
#include <netinet/ip_icmp.h>

#include "base/error.h"

/* Questions for hosts that are gone stay in the send buffer for seconds. */
#define BUFFER_BYTES (1 << 20)
/* A send fails once for each ICMP error that an earlier one has drawn. */
#define SEND_TRIES 3

static int
fail_open(const struct wharf_address *address)
{
	switch (errno) {
	case EADDRINUSE:
		return wf_fail(EADDRINUSE,
			       "UDP port %u is in use at %s: stop what has it (`ss -ulpn` shows), "
			       "or choose another, or 0 for any",
			       address->port, wf_verbs_ip_text(address).text);
	case EACCES:
		return wf_fail(EACCES,
			       "UDP port %u needs privilege: choose one from 1024 up, or give the "
			       "program CAP_NET_BIND_SERVICE",
			       address->port);
	case EADDRNOTAVAIL:
		return wf_fail(
			EADDRNOTAVAIL,
			"%s is not an address of this host: give one that `ip address` lists",
			wf_verbs_ip_text(address).text);
	default:
		return wf_verbs_fail("open a socket");
	}
}

static bool
set(int socket, int level, int name, int value)
{
	return setsockopt(socket, level, name, &value, sizeof(value)) == 0;
}

int
wf_verbs_directory_open(const struct verbs_link *link, const struct wharf_address *address)
{
	union socket_address name = wf_socket_address(address, link->port.interface);
	int made = socket(name.any.sa_family, SOCK_DGRAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
	bool v4 = wf_address_is_v4(address);
	int error;

	if (made < 0)
		return fail_open(address);
	if (set(made, v4 ? IPPROTO_IP : IPPROTO_IPV6, v4 ? IP_RECVERR : IPV6_RECVERR, 1) &&
	    set(made, SOL_SOCKET, SO_RCVBUF, BUFFER_BYTES) &&
	    set(made, SOL_SOCKET, SO_SNDBUF, BUFFER_BYTES) &&
	    bind(made, &name.any, sizeof(name)) == 0)
		return made;
	error = fail_open(address);
	close(made);
	return error;
}

static enum wharf_cause
cause_of(const struct verbs_queue *queue, int error)
{
	switch (error) {
	case ECONNREFUSED:
		return WHARF_CAUSE_REFUSED;
	case EACCES:
	case EPERM:
		return WHARF_CAUSE_FORBIDDEN;
	case ENETDOWN:
	case ENETUNREACH:
	case EHOSTDOWN:
	case EHOSTUNREACH:
	case EINVAL: /* A black hole. */
		return wf_verbs_is_down(queue->link) ? WHARF_CAUSE_PORT_DOWN :
						       WHARF_CAUSE_UNREACHABLE;
	default:
		return WHARF_CAUSE_NONE;
	}
}

static struct directory_message
message_of(enum directory_kind kind, uint64_t nonce)
{
	struct directory_message message = {.version = VERBS_VERSION, .kind = kind, .nonce = nonce};

	memcpy(message.magic, DIRECTORY_MAGIC, sizeof(message.magic));
	return message;
}

/* Returns an errno. */
static int
say(const struct verbs_queue *queue, const struct wharf_address *to,
    const struct directory_message *message)
{
	union socket_address name = wf_socket_address(to, queue->link->port.interface);

	for (int i = 0; i < SEND_TRIES; i++) {
		if (sendto(queue->directory, message, sizeof(*message), 0, &name.any,
			   sizeof(name)) >= 0)
			return 0;
	}
	return errno;
}

void
wf_verbs_directory_ask(struct verbs_queue *queue, const struct wharf_address *whom, uint64_t nonce)
{
	const struct directory_message question = message_of(DIRECTORY_QUESTION, nonce);
	const struct complaint complaint = {.to = *whom,
					    .cause = cause_of(queue, say(queue, whom, &question))};

	if (complaint.cause != WHARF_CAUSE_NONE)
		queue->queue.complain(&queue->queue, &complaint);
}

static void
answer(const struct verbs_queue *queue, const struct wharf_address *asker, uint64_t nonce)
{
	struct directory_message message = message_of(DIRECTORY_ANSWER, nonce);
	const struct place *place = &queue->link->outlet.place;

	message.lid = rte_cpu_to_le_16(place->lid);
	message.qpn = rte_cpu_to_le_32(queue->qp.classic->qp_num);
	memcpy(message.gid, place->gid.raw, sizeof(message.gid));
	say(queue, asker, &message);
}

/* What does not fit is lost, as it might have been on its way. */
static void
pass_on(struct verbs_queue *queue, struct news *news)
{
	if (rte_ring_sp_enqueue_elem(queue->news, news, sizeof(*news)) == 0)
		wf_verbs_ring(queue);
}

/* These two return false if there was nothing to take. */
static bool
take_message(struct verbs_queue *queue)
{
	struct directory_message message;
	union socket_address name = {0};
	struct news news = {0};
	ssize_t length = recvfrom(queue->directory, &message, sizeof(message), MSG_TRUNC, &name.any,
				  &(socklen_t){sizeof(name)});

	if (length != sizeof(message) || message.version != VERBS_VERSION ||
	    memcmp(message.magic, DIRECTORY_MAGIC, sizeof(message.magic)) != 0)
		return length >= 0;
	news.address = wf_socket_address_read(&name.any);
	if (message.kind == DIRECTORY_QUESTION) {
		answer(queue, &news.address, message.nonce);
	} else if (message.kind == DIRECTORY_ANSWER) {
		news.qpn = rte_le_to_cpu_32(message.qpn);
		news.nonce = message.nonce;
		news.place.lid = rte_le_to_cpu_16(message.lid);
		memcpy(news.place.gid.raw, message.gid, sizeof(message.gid));
		pass_on(queue, &news);
	}
	return true;
}

/* IPv4 gives a prohibition the errno of any other unreachable host. */
static int
errno_of(const struct sock_extended_err *report)
{
	if (report->ee_origin == SO_EE_ORIGIN_ICMP && report->ee_type == ICMP_DEST_UNREACH &&
	    (report->ee_code == ICMP_NET_ANO || report->ee_code == ICMP_HOST_ANO ||
	     report->ee_code == ICMP_PKT_FILTERED))
		return EACCES;
	return (int)report->ee_errno;
}

static bool
take_error(struct verbs_queue *queue)
{
	alignas(struct cmsghdr) uint8_t control[256];
	union socket_address name = {0};
	struct msghdr message = {.msg_name = &name,
				 .msg_namelen = sizeof(name),
				 .msg_control = control,
				 .msg_controllen = sizeof(control)};
	const struct cmsghdr *note;
	struct news news = {0};

	if (recvmsg(queue->directory, &message, MSG_ERRQUEUE) < 0)
		return false;
	/* The socket has asked for no other kind of note. */
	note = CMSG_FIRSTHDR(&message);
	if (note != NULL)
		news.cause = cause_of(queue, errno_of((const void *)CMSG_DATA(note)));
	news.address = wf_socket_address_read(&name.any);
	if (news.cause != WHARF_CAUSE_NONE)
		pass_on(queue, &news);
	return true;
}

void
wf_verbs_directory_serve(struct verbs_queue *queue)
{
	for (int i = 0; i < DRIVER_BURST && take_error(queue); i++)
		continue;
	for (int i = 0; i < DRIVER_BURST && take_message(queue); i++)
		continue;
}
