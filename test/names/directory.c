#include "directory.h"

#include <arpa/inet.h>
#include <arpa/nameser.h>
#include <pthread.h>
#include <sched.h>
#include <stdlib.h>
#include <sys/mount.h>
#include <unistd.h>

#include "namespace.h"

#define DEVICES_MAX 8

#define SYSTEM(call) CHECK((call) >= 0, "%s: %s", #call, strerror(errno))

atomic_bool name_server_is_silent;
atomic_uint name_server_questions;

static int hosts;
static struct wharf_device *devices[DEVICES_MAX];
static size_t device_count;

static void
fill(int file, const char *text)
{
	SYSTEM(pwrite(file, text, strlen(text), 0));
	SYSTEM(ftruncate(file, (off_t)strlen(text)));
}

/* Returns the file that now hides it. */
static int
cover(const char *path, const char *text)
{
	char own[] = "/tmp/wharf-names-XXXXXX";
	int file = mkstemp(own);

	SYSTEM(file);
	fill(file, text);
	SYSTEM(mount(own, path, NULL, MS_BIND, NULL));
	SYSTEM(unlink(own));
	return file;
}

static void *
deny_every_name(void *argument)
{
	int server_socket = *(int *)argument;

	for (;;) {
		union {
			HEADER header;
			uint8_t bytes[NS_PACKETSZ];
		} message;
		struct sockaddr_storage from;
		socklen_t from_length = sizeof(from);
		ssize_t length = recvfrom(server_socket, &message, sizeof(message), 0,
					  (struct sockaddr *)&from, &from_length);

		CHECK(length > NS_HFIXEDSZ + NS_QFIXEDSZ, "that was no question");
		name_server_questions += message.bytes[length - NS_QFIXEDSZ + 1] == ns_t_a;
		message.header.qr = message.header.ra = true;
		message.header.rcode = ns_r_nxdomain;
		if (!name_server_is_silent)
			sendto(server_socket, &message, length, 0, (struct sockaddr *)&from,
			       from_length);
	}
	return NULL;
}

static void
start_name_server(void)
{
	const struct sockaddr_in address = {.sin_family = AF_INET,
					    .sin_port = htons(NS_DEFAULTPORT),
					    .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
	static int server_socket;
	pthread_t thread;

	SYSTEM(server_socket = socket(AF_INET, SOCK_DGRAM, 0));
	SYSTEM(bind(server_socket, (const struct sockaddr *)&address, sizeof(address)));
	CHECK(pthread_create(&thread, NULL, deny_every_name, &server_socket) == 0, "no thread");
	pthread_detach(thread);
}

void
directory_start(void)
{
	close(namespace_create());
	SYSTEM(unshare(CLONE_NEWNS));
	SYSTEM(mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL));
	shell("ip link set lo up");
	/* That daemon would ask from outside the namespaces. */
	if (access("/var/run/nscd", F_OK) == 0)
		SYSTEM(mount("none", "/var/run/nscd", "tmpfs", 0, NULL));
	SYSTEM(setenv("RESOLV_MULTI", "on", true));
	hosts = cover("/etc/hosts", "");
	close(cover("/etc/nsswitch.conf", "hosts: files dns\n"));
	close(cover("/etc/resolv.conf",
		    "nameserver 127.0.0.1\nsearch .\noptions timeout:1 attempts:1\n"));
	start_name_server();
}

void
directory_stop(void)
{
	sides_close_all();
	while (device_count > 0)
		OK(wharf_device_close(devices[--device_count]));
	bytes_free_all();
}

void
directory_write(const char *lines)
{
	fill(hosts, lines);
}

struct side *
side_on(const char *device, struct side_options options)
{
	CHECK(device_count < DEVICES_MAX, "too many devices");
	OK(wharf_device_open(device, NULL, &devices[device_count]));
	return side_open(devices[device_count++], options);
}

const char *
address_of(const struct side *side, wharf_peer_t peer)
{
	static char text[WHARF_ADDRESS_TEXT_MAX];
	struct wharf_address address;

	OK(wharf_peer_query(side->loop, peer, &address, NULL));
	OK(wharf_address_format(&address, text, sizeof(text)));
	return text;
}
