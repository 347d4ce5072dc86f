#include "scene.h"

#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <unistd.h>

struct opening {
	struct scene scene;
	struct wharf_remote memory;
};

struct wharf_remote server_memory;

static char title[256];

const char *
party_ip(enum host host, enum family family, struct party party)
{
	return host_ip(host, family,
		       party.driver == UDP ? KERNEL_NUMBER(host) : ETHDEV_NUMBER(host));
}

const char *
party_spec(enum host host, enum family family, struct party party)
{
	unsigned int queues = RTE_MAX(party.loops, 1u);
	const char *spec = "udp";

	if (party.driver == ETHDEV) {
		spec = text("ethdev,vdev=[net_af_packet0,iface=eth0,qpairs=%u],queues=%u,ip=%s/%d",
			    queues, queues, party_ip(host, family, party),
			    family == IPV4 ? 24 : 64);
		if (hosts_are_routed())
			spec = text("%s,gateway=%s", spec, host_ip(host, family, ROUTER_NUMBER));
	}
	return party.keys == NULL ? spec : text("%s,%s", spec, party.keys);
}

const char *
ip_and_port(const char *ip, unsigned int port)
{
	return text(strchr(ip, ':') == NULL ? "%s:%u" : "[%s]:%u", ip, port);
}

wharf_peer_t
peer_at(const struct side *side, const char *ip, unsigned int port)
{
	wharf_peer_t peer;

	OK(wharf_peer_insert(side->loop, ip_and_port(ip, port), NULL, &peer));
	return peer;
}

static void
open_server(void *argument)
{
	struct opening *opening = argument;
	struct party party = opening->scene.server;
	enum family family = opening->scene.family;
	const char *ip = party.everywhere ? "::" : party_ip(SERVER_HOST, family, party);
	struct wharf_device *device;

	echo_stop(NULL);
	OK(wharf_device_open(party_spec(SERVER_HOST, family, party), NULL, &device));
	for (unsigned int i = RTE_MAX(party.loops, 1u); i-- > 0;) {
		party.loop.listen = ip_and_port(ip, WHARF_DEFAULT_PORT + i);
		server = side_open(device, (struct side_options){.loop = party.loop,
								 .endpoint = party.endpoint});
		echo_start(server);
	}
	opening->memory = side_share(server, zeroed(REGION_BYTES), REGION_BYTES,
				     READ_WRITE | WHARF_ACCESS_ATOMIC);
}

void
scene_open_server(struct process *process, struct scene scene)
{
	struct opening opening = {.scene = scene};

	CALL(process, open_server, &opening);
	server_memory = opening.memory;
}

/* A check that fails says where it is, and this says which case of a table it was. */
static void
print_title(int number __rte_unused)
{
	if (write(STDERR_FILENO, title, strlen(title)) < 0)
		return;
}

static void
set_title(struct scene scene)
{
	snprintf(title, sizeof(title), "    from %s to IPv%d %s\n",
		 party_spec(CLIENT_HOST, scene.family, scene.client), scene.family == IPV4 ? 4 : 6,
		 party_spec(SERVER_HOST, scene.family, scene.server));
	sigaction(SIGABRT, &(struct sigaction){.sa_handler = print_title}, NULL);
}

void
scene_open_client(struct scene scene)
{
	struct wharf_device *device;

	scene_close_client();
	set_title(scene);
	OK(wharf_device_open(party_spec(CLIENT_HOST, scene.family, scene.client), NULL, &device));
	client = side_open(device, (struct side_options){.loop = scene.client.loop});
	client->peer = peer_at(client, party_ip(SERVER_HOST, scene.family, scene.server),
			       WHARF_DEFAULT_PORT);
}

void
scene_close_client(void)
{
	if (client == NULL)
		return;
	sides_close_all();
	OK(wharf_device_close(client->device));
	client = NULL;
}

void
scene_start(struct process *process, struct scene scene)
{
	scene_close_client();
	set_title(scene);
	scene_open_server(process, scene);
	scene_open_client(scene);
}

void
scene_finish(void)
{
	scene_close_client();
	processes_finish();
	bytes_free_all();
}

void
check_echo(size_t length)
{
	uint8_t *message = noise(length);
	struct job *receive = post_receive(client, blank(length + 1), length + 1);

	SUCCEEDS(post_send(client, message, length));
	RECEIVES(receive, message, length);
}

void
check_memory(size_t length)
{
	uint8_t *source = noise(length);
	uint8_t *copy = blank(length);

	SUCCEEDS(post_write(client, source, length, server_memory));
	SUCCEEDS(post_read(client, copy, length, server_memory));
	SAME(copy, source, length);
}

/* An add that was lost, or done twice, shows in what all later ones fetch. */
static void
check_atomics(void)
{
	static const uint64_t one = 1;
	uint64_t fetched[16] = {0};
	struct job *adds[RTE_DIM(fetched)];

	SUCCEEDS(post_write(client, zeroed(sizeof(one)), sizeof(one), server_memory));
	for (size_t i = 0; i < RTE_DIM(adds); i++)
		adds[i] = ASK(client, ATOMIC, .buffer = &fetched[i], .length = sizeof(one),
			      .remote = server_memory,
			      .atomic = {&one, NULL, WHARF_ATOMIC_ADD, WHARF_TYPE_UINT64});
	for (size_t i = 0; i < RTE_DIM(adds); i++) {
		SUCCEEDS(adds[i]);
		CHECK(fetched[i] == i, "add %zu fetched %" PRIu64, i, fetched[i]);
	}
}

void
check_traffic(size_t most)
{
	for (size_t length = most; length > 0; length /= 11) {
		check_echo(length);
		check_memory(length);
	}
	check_atomics();
}

void
check_timeout(const char *where, const struct job *job, enum wharf_cause cause, const char *words)
{
	struct wharf_completion completion = job_check_status(where, job, WHARF_STATUS_TIMEOUT);
	const char *sentence = wharf_completion_describe(&completion);

	if (completion.cause != cause || strstr(sentence, words) == NULL)
		check_fail(where, "cause %u, \"%s\": not cause %u with \"%s\"", completion.cause,
			   sentence, cause, words);
}
