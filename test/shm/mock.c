#include "mock.h"

#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "base/address.h"

/* Below any that a test listens on, or a loop picks. */
#define FIRST_PORT 1000
#define PORTS	   6000

int
mock_file(size_t size, int seals)
{
	int file = memfd_create("mock", MFD_CLOEXEC | MFD_ALLOW_SEALING);

	CHECK(file >= 0 && ftruncate(file, (off_t)size) == 0 &&
		      fcntl(file, F_ADD_SEALS, seals) == 0,
	      "making a file: %s", strerror(errno));
	return file;
}

static int
open_named(uid_t user, struct wharf_address address, typeof(bind) *use)
{
	struct sockaddr_un name = {.sun_family = AF_UNIX};
	int length = snprintf(name.sun_path + 1, sizeof(name.sun_path) - 1, "wharf/%u/%s", user,
			      wf_address_text(&address).text);
	int made = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
	int error;

	CHECK(made >= 0, "socket: %s", strerror(errno));
	if (use(made, (struct sockaddr *)&name,
		offsetof(struct sockaddr_un, sun_path) + 1 + length) == 0)
		return made;
	error = errno;
	close(made);
	return -error;
}

int
mock_listen(uid_t user, struct wharf_address address)
{
	int listener = open_named(user, address, bind);

	CHECK(listener >= 0 && listen(listener, SOMAXCONN) == 0, "%s is taken",
	      wf_address_text(&address).text);
	return listener;
}

int
mock_dial(uid_t user, struct wharf_address address)
{
	return open_named(user, address, connect);
}

struct pipe_hello
mock_hello(struct wharf_address to)
{
	static uint64_t count;
	struct pipe_hello hello = {.version = SHM_VERSION, .id = ++count, .from = to, .to = to};

	hello.from.port = FIRST_PORT + count % PORTS;
	return hello;
}

void
mock_send(int socket, const void *bytes, size_t length, const int *files, size_t count)
{
	union {
		struct cmsghdr header;
		uint8_t bytes[CMSG_SPACE(FILES_MAX * sizeof(int))];
	} enclosure = {0};
	const struct msghdr message = {.msg_iov = &(struct iovec){(void *)bytes, length},
				       .msg_iovlen = 1,
				       .msg_control = &enclosure,
				       .msg_controllen =
					       count > 0 ? CMSG_SPACE(count * sizeof(int)) : 0};

	enclosure.header.cmsg_len = CMSG_LEN(count * sizeof(int));
	enclosure.header.cmsg_level = SOL_SOCKET;
	enclosure.header.cmsg_type = SCM_RIGHTS;
	memcpy(CMSG_DATA(&enclosure.header), files, count * sizeof(int));
	CHECK(sendmsg(socket, &message, MSG_NOSIGNAL) == (ssize_t)length || errno == EPIPE,
	      "sendmsg: %s", strerror(errno));
}

bool
mock_is_cut(int socket)
{
	return poll(&(struct pollfd){.fd = socket, .events = POLLRDHUP}, 1, 0) == 1;
}

struct mock *
mock_call(int socket, struct pipe_hello hello)
{
	struct mock *mock = calloc(1, sizeof(*mock));
	int file = mock_file(sizeof(struct pipe_memory), SOUND_SEALS);
	struct pipe_memory *memory =
		mmap(NULL, sizeof(*memory), PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);

	CHECK(mock != NULL && memory != MAP_FAILED, "no memory");
	CHECK(socket >= 0, "dialling: %s", strerror(-socket));
	mock->socket = socket;
	mock->hello = hello;
	mock->memory = memory;
	mock->out = (struct ring_writer){.bytes = memory->rings[0],
					 .lap_end = RING_SHORT_LAP,
					 .signals = &memory->signals[0]};
	mock->in = (struct ring_reader){.bytes = memory->rings[1], .signals = &memory->signals[1]};
	mock_send(mock->socket, &hello, sizeof(hello), &file, 1);
	close(file);
	return mock;
}

struct mock *
mock_attach(struct wharf_loop *victim)
{
	const struct wharf_address address = wharf_loop_address(victim);
	struct mock *mock = mock_call(mock_dial(geteuid(), address), mock_hello(address));

	mock->victim = victim;
	POLL_UNTIL(victim, mock->memory->answered);
	return mock;
}

void
mock_leave(struct mock *mock)
{
	close(mock->socket);
	munmap(mock->memory, sizeof(*mock->memory));
	free(mock);
}

uint8_t *
mock_put(struct mock *mock, const void *bytes, size_t length)
{
	uint8_t *room;

	POLL_UNTIL(mock->victim, (room = wf_ring_claim(&mock->out, length)) != NULL);
	memcpy(room, bytes, length);
	wf_ring_commit(&mock->out, length);
	return room;
}

void
mock_ring(struct mock *mock)
{
	if (atomic_exchange(&mock->out.signals->asleep, false))
		send(mock->socket, "", 1, MSG_NOSIGNAL);
}

size_t
mock_take(struct mock *mock)
{
	uint32_t word = wf_ring_peek(&mock->in);
	size_t length = wf_record_length(word);

	if (word == 0)
		return 0;
	CHECK(length <= RING_DATAGRAM_MAX, "the victim wrote a record of %zu bytes", length);
	memcpy(mock->heard, wf_ring_datagram(&mock->in), length);
	wf_ring_consume(&mock->in, word);
	return length;
}
