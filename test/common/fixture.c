#include "fixture.h"

struct side *server;
struct side *client;

static struct wharf_device *devices[2];

void
fixture_open_server(struct setup setup)
{
	if (setup.server.loop.listen == NULL)
		setup.server.loop.listen = ":" RTE_STR(WHARF_DEFAULT_PORT);
	OK(network_open(SERVER_END, setup.server_keys, &devices[SERVER_END]));
	server = side_open(devices[SERVER_END], setup.server);
}

void
fixture_open_client(struct setup setup)
{
	OK(network_open(CLIENT_END, setup.client_keys, &devices[CLIENT_END]));
	client = side_open(devices[CLIENT_END], setup.client);
}

void
fixture_start(struct setup setup)
{
	network_create(1 + setup.spare_loops, false);
	fixture_open_server(setup);
	fixture_open_client(setup);
	side_aim(client, server);
}

void
fixture_stop(void)
{
	sides_close_all();
	OK(wharf_device_close(devices[CLIENT_END]));
	OK(wharf_device_close(devices[SERVER_END]));
	memset(devices, 0, sizeof(devices));
	network_destroy();
	bytes_free_all();
}
