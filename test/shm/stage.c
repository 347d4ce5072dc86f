#include "stage.h"

#include <stdio.h>
#include <stdlib.h>

#include "namespace.h"

#define BLOCKS_MAX  64
#define DEVICES_MAX 4

static int container = -1;
static void *blocks[BLOCKS_MAX];
static unsigned int block_count;
static struct wharf_device *devices[DEVICES_MAX];
static unsigned int device_count;

void
stage_prepare(void)
{
	setenv("TEST_LINK", "shm", true);
}

void
stage_use_udp(void)
{
	setenv("TEST_LINK", "udp", true);
}

void
stage_stop(void)
{
	sides_close_all();
	processes_finish();
	while (device_count > 0)
		OK(wharf_device_close(devices[--device_count]));
	fixture_stop();
	while (block_count > 0)
		OK(wharf_memory_free(blocks[--block_count]));
}

/* For process_fork(). */
void
host_enter(enum host host)
{
	if (host == CONTAINER)
		namespace_enter(container);
}

struct process *
stage_fork(void)
{
	/* So that the child has the test's addresses. */
	network_create(1, true);
	return process_fork(THIS_HOST);
}

void
stage_contain(void)
{
	int own;

	container = namespace_create();
	own = namespace_create();
	namespace_link("outside", container, "inside");
	namespace_enter(container);
	shell("ip link set lo up && ip address add " CLIENT_IP "/24 dev inside");
	namespace_enter(own);
	shell("ip link set lo up && ip address add " SERVER_IP "/24 dev outside");
}

struct side *
stage_open(const char *spec, const char *listen)
{
	CHECK(device_count < DEVICES_MAX, "too many devices");
	OK(wharf_device_open(spec, NULL, &devices[device_count]));
	return side_open(devices[device_count++], (struct side_options){.loop.listen = listen});
}

struct side *
stage_another_client(void)
{
	struct side *side =
		side_open(client->device, (struct side_options){.loop.flags = WHARF_LOOP_MANUAL});
	struct wharf_address address;

	OK(wharf_peer_query(client->loop, client->peer, &address, NULL));
	OK(wharf_peer_insert_address(side->loop, &address, NULL, &side->peer));
	return side;
}

uint8_t *
stage_memory(size_t length, bool allocates)
{
	uint8_t *bytes = noise(length);

	if (!allocates)
		return bytes;
	CHECK(block_count < BLOCKS_MAX, "too many blocks");
	OK(wharf_memory_allocate(length, &blocks[block_count]));
	return memcpy(blocks[block_count++], bytes, length);
}

static void
serve(void *argument)
{
	struct service *service = argument;

	if (service->spec != NULL)
		server = stage_open(service->spec, "[::]:" RTE_STR(SERVICE_PORT));
	else
		fixture_open_server(
			(struct setup){.server_keys = service->keys,
				       .server.loop.listen = ":" RTE_STR(SERVICE_PORT)});
	service->address = wharf_endpoint_address(server->endpoint);
	service->remote = side_share(server, stage_memory(SERVICE_BYTES, service->allocates),
				     SERVICE_BYTES, READ_WRITE);
	echo_start(server);
}

struct service
service_start(struct process *process, struct service service, struct side *side)
{
	CALL(process, serve, &service);
	if (side != NULL)
		service_aim(side, &service);
	return service;
}

void
service_aim(struct side *side, const struct service *service)
{
	OK(wharf_peer_insert_address(side->loop, &service->address, NULL, &side->peer));
}

void
check_echo(struct side *side, size_t length)
{
	uint8_t *message = noise(length);
	struct job *echo = post_receive(side, blank(length), length);

	SUCCEEDS(post_send(side, message, length));
	RECEIVES(echo, message, length);
}

void
check_service(struct side *side, const struct service *service)
{
	static const size_t lengths[] = {1, 5000, LONG_BYTES};

	for (size_t i = 0; i < RTE_DIM(lengths); i++) {
		uint8_t *source = noise(lengths[i]);
		uint8_t *copy = blank(lengths[i]);

		check_echo(side, lengths[i]);
		SUCCEEDS(post_write(side, source, lengths[i], service->remote));
		SUCCEEDS(post_read(side, copy, lengths[i], service->remote));
		SAME(copy, source, lengths[i]);
	}
}

void
check_still_serving(void)
{
	EXCHANGE(client, server, 100);
	EXCHANGE(client, server, PULLED_BYTES);
}
