/*
 * How two loops come to share memory. A hub listens on an abstract Unix socket that is named for
 * its user and its address. Such names belong to a network namespace, just as addresses do.
 */
#include "shm/shm.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/error.h"
#include "base/shared.h"
#include "base/sleeper.h"
#include "common/socket_address.h"

/* After this, greetings go by the network until the other side has taken the pipe. */
#define ANSWER_WITHIN (250 * MILLISECOND)

#define ACCEPTS_AT_ONCE 64

struct name {
	struct sockaddr_un address;
	socklen_t size;
};

/* Room for a second descriptor comes with the padding, so one may come. */
union enclosure {
	struct cmsghdr header;
	uint8_t bytes[CMSG_SPACE(sizeof(int))];
};

static struct name
name_of(const struct wharf_address *address)
{
	struct name name = {.address.sun_family = AF_UNIX};
	int length = snprintf(name.address.sun_path + 1, sizeof(name.address.sun_path) - 1,
			      "wharf/%u/%s", geteuid(), wf_address_text(address).text);

	name.size = offsetof(struct sockaddr_un, sun_path) + 1 + length;
	return name;
}

static struct wharf_address
wildcard(bool v6, uint16_t port)
{
	return v6 ? (struct wharf_address){.port = port} : wf_address_from_v4(INADDR_ANY, port);
}

static int
open_socket(void)
{
	return socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
}

int
wf_hub_listen(const struct shm_hub *hub)
{
	const struct wharf_address address =
		hub->has_every_address ? wildcard(hub->families & FAMILY_IPV6, hub->address.port) :
					 hub->address;
	const struct name name = name_of(&address);
	int listener = open_socket();
	int error;

	if (listener >= 0 &&
	    bind(listener, (const struct sockaddr *)&name.address, name.size) == 0 &&
	    listen(listener, SOMAXCONN) == 0)
		return listener;
	error = errno;
	if (listener >= 0)
		close(listener);
	if (error == EADDRINUSE)
		return wf_fail(EADDRINUSE,
			       "%s is in use on shared memory: choose another port, or 0 for any",
			       wf_address_text(&address).text);
	if (error == EMFILE || error == ENFILE || error == ENOMEM)
		return wf_fail_descriptor(error);
	return wf_fail(error, "shm needs a Unix socket (%s): allow AF_UNIX, or use plain udp",
		       strerror(error));
}

/*
 * Whether an address is this host's: the kernel would then send to it from that same one, or from
 * loopback's, which `source` gets. Connecting a UDP socket only asks for the route.
 */
static bool
is_here(const struct wharf_address *address, struct wharf_address *source)
{
	union socket_address name = wf_socket_address(address, 0);
	socklen_t size = sizeof(name);
	bool routed;
	int probe;

	if (wf_address_is_loopback(address)) {
		*source = wf_address_is_v4(address) ?
				  wf_address_from_v4(htonl(INADDR_LOOPBACK), 0) :
				  *address;
		return true;
	}
	probe = socket(name.any.sa_family, SOCK_DGRAM | SOCK_CLOEXEC, 0);
	if (probe < 0)
		return false;
	routed = connect(probe, &name.any, size) == 0 && getsockname(probe, &name.any, &size) == 0;
	*source = wf_socket_address_read(&name.any);
	close(probe);
	return routed && memcmp(source->ip, address->ip, sizeof(address->ip)) == 0;
}

static int
connect_to(const struct wharf_address *address)
{
	const struct name name = name_of(address);
	int socket = open_socket();
	int error;

	if (socket < 0)
		return -errno;
	if (connect(socket, (const struct sockaddr *)&name.address, name.size) == 0)
		return socket;
	error = errno;
	close(socket);
	return -error;
}

/* As a datagram finds its socket: by the whole address, and then by the port alone. */
static int
reach(const struct shm_hub *hub, const struct wharf_address *to)
{
	int socket = connect_to(to);

	if (hub->scope == HUB_OF_PORT)
		return socket;
	for (int v6 = !wf_address_is_v4(to); v6 <= 1 && socket == -ECONNREFUSED; v6++) {
		const struct wharf_address any = wildcard(v6, to->port);

		socket = connect_to(&any);
	}
	return socket;
}

static int
say_hello(struct shm_pipe *pipe, struct pipe_hello *hello)
{
	union enclosure enclosure = {.header = {CMSG_LEN(sizeof(int)), SOL_SOCKET, SCM_RIGHTS}};
	const struct msghdr message = {.msg_iov = &(struct iovec){hello, sizeof(*hello)},
				       .msg_iovlen = 1,
				       .msg_control = &enclosure,
				       .msg_controllen = sizeof(enclosure)};
	int file = wf_shared_create("wharf-pipe", sizeof(struct pipe_memory));
	int error;

	if (file < 0)
		return file;
	arc4random_buf(&hello->id, sizeof(hello->id));
	memcpy(CMSG_DATA(&enclosure.header), &file, sizeof(file));
	error = wf_pipe_attach(pipe, file, hello, 0);
	/* One that has been turned away already is heard of as any other. */
	if (error == 0 && sendmsg(pipe->socket, &message, MSG_NOSIGNAL) < 0 && errno != EPIPE)
		error = -errno;
	close(file);
	return error;
}

/* One that was made before. -EAGAIN if it is not to be used, and -ENOENT if there is none. */
static int
recall(struct shm_hub *hub, const struct pipe_hello *hello, uint64_t now, struct pipe **found)
{
	int error = -ENOENT;

	TABLE_EACH_WITH_KEY(link, &hub->by_name, wf_address_hash(&hello->to, 0)) {
		struct shm_pipe *pipe = OWNER(link, struct shm_pipe, named);

		if (pipe->traffic_class != hello->traffic_class ||
		    !wf_address_equal(&pipe->pipe.there, &hello->to) ||
		    !wf_address_equal(&pipe->pipe.here, &hello->from))
			continue;
		if (pipe->pipe.alive && (pipe->memory->answered || hub->scope == HUB_ALONE ||
					 now - pipe->made_at < ANSWER_WITHIN)) {
			*found = &pipe->pipe;
			return 0;
		}
		if (pipe->pipe.alive || pipe->memory == NULL)
			error = -EAGAIN;
	}
	return error;
}

int
wf_hub_dial(struct hub *base, const struct wharf_address *to, const struct wharf_address *origin,
	    uint8_t traffic_class, uint64_t now, struct pipe **pipe)
{
	struct shm_hub *hub = wf_shm_hub(base);
	struct pipe_hello hello = {
		.version = SHM_VERSION, .traffic_class = traffic_class, .from = *to, .to = *to};
	struct shm_pipe *made;
	int error;

	if (hub->scope == HUB_OF_HOST && !is_here(to, &hello.from))
		return -ECONNREFUSED;
	if (!hub->has_every_address)
		hello.from = hub->address;
	else if (wf_address_is_one_host(origin))
		hello.from = *origin;
	hello.from.port = hub->address.port;

	error = recall(hub, &hello, now, pipe);
	if (error != -ENOENT)
		return error;
	error = reach(hub, to);
	if (error >= 0)
		error = wf_pipe_create(hub, error, now, &made);
	if (error < 0)
		return error;
	error = say_hello(made, &hello);
	if (error < 0)
		wf_pipe_cut(&made->pipe);
	else
		*pipe = &made->pipe;
	return error;
}

void
wf_hub_accept(struct shm_hub *hub, uint64_t now)
{
	for (int i = 0; i < ACCEPTS_AT_ONCE; i++) {
		int socket = accept4(hub->listener, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);
		struct shm_pipe *pipe;

		if (socket < 0) {
			hub->hub.has_callers = errno != EAGAIN;
			return;
		}
		if (wf_pipe_create(hub, socket, now, &pipe) == 0 && !wf_pipe_greet(pipe))
			wf_pipe_cut(&pipe->pipe);
	}
	/* This makes another edge, for the rest. */
	epoll_ctl(hub->hub.descriptor, EPOLL_CTL_MOD, hub->listener,
		  &(struct epoll_event){.events = EPOLLIN | EPOLLET});
}

/* A caller may not pose as another host, nor say that it called one. */
static bool
is_plausible(const struct shm_hub *hub, const struct wharf_address *address)
{
	return address->endpoint == 0 && address->reserved == 0 && address->port != 0 &&
	       wf_address_is_one_host(address) &&
	       (hub->families & (wf_address_is_v4(address) ? FAMILY_IPV4 : FAMILY_IPV6)) &&
	       (hub->scope != HUB_OF_HOST || is_here(address, &(struct wharf_address){0}));
}

static bool
is_sound(const struct shm_hub *hub, const struct pipe_hello *hello)
{
	return hello->version == SHM_VERSION && is_plausible(hub, &hello->from) &&
	       (hub->has_every_address ?
			hello->to.port == hub->address.port && is_plausible(hub, &hello->to) :
			wf_address_equal(&hello->to, &hub->address));
}

bool
wf_pipe_greet(struct shm_pipe *pipe)
{
	union enclosure enclosure = {0};
	struct pipe_hello hello;
	struct msghdr message = {.msg_iov = &(struct iovec){&hello, sizeof(hello)},
				 .msg_iovlen = 1,
				 .msg_control = &enclosure,
				 .msg_controllen = sizeof(enclosure)};
	ssize_t length = recvmsg(pipe->socket, &message, MSG_CMSG_CLOEXEC);
	int files[(sizeof(enclosure) - CMSG_LEN(0)) / sizeof(int)];
	size_t count = 0;
	bool sound;

	if (length < 0)
		return errno == EAGAIN;
	if (enclosure.header.cmsg_type == SCM_RIGHTS)
		count = (enclosure.header.cmsg_len - CMSG_LEN(0)) / sizeof(int);
	memcpy(files, CMSG_DATA(&enclosure.header), sizeof(files));
	sound = length == sizeof(hello) && count == 1 &&
		is_sound(wf_shm_hub(pipe->pipe.hub), &hello) &&
		wf_pipe_attach(pipe, files[0], &hello, 1) == 0;
	while (count > 0)
		close(files[--count]);
	if (sound)
		pipe->memory->answered = true;
	return sound;
}
