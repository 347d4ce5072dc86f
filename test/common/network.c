#include "network.h"

#include <fcntl.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include <wharf/dpdk.h>

uint16_t network_ring_ports[2];

static unsigned int queue_count; /* Zero while there is no network. */
static char memif_socket[64];
static int namespaces[2];

static const char *
link_name(void)
{
	const char *name = getenv("TEST_LINK");

	return name != NULL ? name : "ring";
}

bool
network_is(const char *link)
{
	return strcmp(link_name(), link) == 0;
}

bool
network_is_damaged(void)
{
	return getenv("TEST_DAMAGE") != NULL;
}

static void
shell(const char *command)
{
	/* NOLINTNEXTLINE(cert-env33-c): every command is written in this file. */
	CHECK(system(command) == 0, "`%s` failed", command);
}

/* It has no name, so it goes when this process does, and its interfaces with it. */
static int
namespace_create(void)
{
	int descriptor;

	CHECK(unshare(CLONE_NEWNET) == 0, "unshare: %s", strerror(errno));
	descriptor = open("/proc/thread-self/ns/net", O_RDONLY | O_CLOEXEC);
	CHECK(descriptor >= 0, "opening the namespace: %s", strerror(errno));
	return descriptor;
}

static void
namespace_enter(enum end end)
{
	CHECK(setns(namespaces[end], CLONE_NEWNET) == 0, "setns: %s", strerror(errno));
}

static void
veth_create(bool apart)
{
	char command[128];

	namespaces[SERVER_END] = namespace_create();
	namespaces[CLIENT_END] = apart ? namespace_create() : namespaces[SERVER_END];
	snprintf(command, sizeof(command),
		 "ip link add wharf1 up type veth peer name wharf0 netns /proc/%d/fd/%d", getpid(),
		 namespaces[SERVER_END]);
	shell(command);
	namespace_enter(SERVER_END);
	shell("ip link set wharf0 up");
}

void
network_create(unsigned int queues, bool apart)
{
	queue_count = queues;
	if (network_is("ring"))
		OK(wharf_ring_pair_create(queues, network_ring_ports));
	else if (network_is("memif"))
		snprintf(memif_socket, sizeof(memif_socket), "wharf-test-%d-%ju", getpid(),
			 (uintmax_t)now_us());
	else if (network_is("af_packet"))
		veth_create(apart);
	else
		CHECK(network_is("sim"), "TEST_LINK=%s: use ring, memif, af_packet or sim",
		      link_name());
}

void
network_destroy(void)
{
	if (queue_count > 0 && network_is("ring"))
		OK(wharf_ring_pair_destroy(network_ring_ports));
	queue_count = 0;
}

static void
print_driver(FILE *spec, enum end end)
{
	if (network_is("sim")) {
		fputs("sim", spec);
		return;
	}
	fprintf(spec, "ethdev,queues=%u,", queue_count);
	if (network_is("ring"))
		fprintf(spec, "port=%u", network_ring_ports[end]);
	else if (network_is("memif"))
		fprintf(spec, "vdev=[net_memif%d,role=%s,socket=%s]", end,
			end == SERVER_END ? "server" : "client", memif_socket);
	else
		fprintf(spec, "vdev=[net_af_packet%d,iface=wharf%d,qpairs=%u]", end, end,
			queue_count);
}

int
network_open(enum end end, const char *keys, struct wharf_device **device)
{
	char text[512];
	FILE *spec = fmemopen(text, sizeof(text), "w");

	CHECK(spec != NULL, "fmemopen: %s", strerror(errno));
	print_driver(spec, end);
	fprintf(spec, ",ip=%s/24", end == SERVER_END ? SERVER_IP : CLIENT_IP);
	if (keys != NULL)
		fprintf(spec, ",%s", keys);
	if (end == CLIENT_END && network_is_damaged())
		fprintf(spec, ",%s", getenv("TEST_DAMAGE"));
	fclose(spec);

	if (network_is("af_packet"))
		namespace_enter(end);
	return wharf_device_open(text, NULL, device);
}
