#include "network.h"

#include <arpa/inet.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include <rte_common.h>

#include <wharf/dpdk.h>

#include "namespace.h"
#include "pci.h"
#include "vm.h"

uint16_t network_ring_ports[2];

static unsigned int queue_count; /* Zero while there is no network. */
static char memif_socket[64];
static int namespaces[2];
static char ips[2][INET_ADDRSTRLEN] = {SERVER_IP, CLIENT_IP};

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

bool
network_is_protected(void)
{
	return getenv("TEST_POLICY") != NULL;
}

static void
veth_create(bool apart)
{
	namespaces[SERVER_END] = namespace_create();
	namespaces[CLIENT_END] = apart ? namespace_create() : namespaces[SERVER_END];
	namespace_link("wharf1", namespaces[SERVER_END], "wharf0");
	namespace_enter(namespaces[SERVER_END]);
}

/* Tests run side by side, and each wants the default port. */
static void
choose_loopback_ips(void)
{
	for (uint32_t end = SERVER_END; end <= CLIENT_END; end++)
		inet_ntop(AF_INET, &(uint32_t){htonl(0x7f800000 | getpid() << 1 | end)}, ips[end],
			  sizeof(ips[end]));
}

const char *
network_key_file(void)
{
	static char path[64];
	char made[64];
	int file;

	if (path[0] != '\0')
		return path;
	/* Named by a descriptor, so that nothing is left behind however the test ends. */
	snprintf(made, sizeof(made), "/tmp/wharf-test-%d-%ju.key", getpid(), (uintmax_t)now_us());
	OK(wharf_key_file_edit(made, WHARF_KEY_FILE_CREATE));
	file = open(made, O_RDONLY);
	CHECK(file >= 0 && unlink(made) == 0, "%s: %s", made, strerror(errno));
	snprintf(path, sizeof(path), "/proc/self/fd/%d", file);
	return path;
}

void
network_create(unsigned int queues, bool apart)
{
	queue_count = network_is("vmxnet3") ? rte_align32pow2(queues) : queues;
	/* Before any fork. */
	if (network_is_protected())
		network_key_file();
	if (network_is("ring"))
		OK(wharf_ring_pair_create(queues, network_ring_ports));
	else if (network_is("memif"))
		snprintf(memif_socket, sizeof(memif_socket), "wharf-test-%d-%ju", getpid(),
			 (uintmax_t)now_us());
	else if (network_is("af_packet"))
		veth_create(apart);
	else if (network_is("udp") || network_is("shm"))
		choose_loopback_ips();
	else if (pci_is_nic(link_name()))
		pci_start(link_name());
	else if (network_is("verbs"))
		vm_claim_pair("verbs", ips);
	else
		CHECK(network_is("sim"), "TEST_LINK=%s: use one that network.h lists", link_name());
}

void
network_destroy(void)
{
	if (queue_count > 0 && network_is("ring"))
		OK(wharf_ring_pair_destroy(network_ring_ports));
	queue_count = 0;
}

static void
print_driver(FILE *spec, enum end end, const char *keys)
{
	/* Loopback's own MTU is nothing like a network's. The buffers are a stock kernel's. */
	if (network_is("udp") || network_is("shm") || network_is("verbs")) {
		if (network_is("udp"))
			fputs("udp,buffer=212992", spec);
		else if (network_is("shm"))
			fputs("shm", spec);
		else
			fprintf(spec, "verbs,name=rxe%d", end);
		if (keys == NULL || strstr(keys, "mtu=") == NULL)
			fputs(",mtu=1500", spec);
		return;
	}
	if (network_is("sim")) {
		fputs("sim", spec);
		return;
	}
	fprintf(spec, "ethdev,queues=%u,", queue_count);
	if (network_is("ring"))
		fprintf(spec, "port=%u", network_ring_ports[end]);
	else if (pci_is_nic(link_name()))
		fprintf(spec, "port=%d", end);
	else if (network_is("memif"))
		fprintf(spec, "vdev=[net_memif%d,role=%s,socket=%s]", end,
			end == SERVER_END ? "server" : "client", memif_socket);
	else
		fprintf(spec, "vdev=[net_af_packet%d,iface=wharf%d,qpairs=%u]", end, end,
			queue_count);
}

const char *
network_server(uint32_t endpoint, uint16_t port)
{
	static char text[WHARF_ADDRESS_TEXT_MAX];

	snprintf(text, sizeof(text), "%u@%s:%u", endpoint, ips[SERVER_END], port);
	return text;
}

/* e1000e negotiates for half a second, which is most of a test's shortest peer timeout. */
static void
await_link(struct wharf_device *device)
{
	struct wharf_device_info info = {.size = sizeof(info)};
	uint64_t deadline = now_us() + PATIENCE_US;

	for (;; usleep(10 * MILLISECOND_US)) {
		OK(wharf_device_query(device, &info));
		if (info.flags & WHARF_DEVICE_LINK_UP)
			return;
		CHECK(now_us() < deadline, "%s has no link", info.spec);
	}
}

int
network_open(enum end end, const char *keys, struct wharf_device **device)
{
	char text[512];
	FILE *spec = fmemopen(text, sizeof(text), "w");
	int error;

	CHECK(spec != NULL, "fmemopen: %s", strerror(errno));
	print_driver(spec, end, keys);
	fprintf(spec, ",ip=%s/24", ips[end]);
	if (keys != NULL)
		fprintf(spec, ",%s", keys);
	if (getenv("TEST_KEYS") != NULL)
		fprintf(spec, ",%s", getenv("TEST_KEYS"));
	if (end == CLIENT_END && network_is_damaged())
		fprintf(spec, ",%s", getenv("TEST_DAMAGE"));
	if (network_is_protected() && (keys == NULL || strstr(keys, "policy=") == NULL))
		fprintf(spec, ",key=%s,policy=%s", network_key_file(), getenv("TEST_POLICY"));
	fclose(spec);

	if (network_is("af_packet"))
		namespace_enter(namespaces[end]);
	error = wharf_device_open(text, NULL, device);
	if (error == 0 && pci_is_nic(link_name()))
		await_link(*device);
	return error;
}
