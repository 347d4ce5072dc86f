#include "job.h"

#include <unistd.h>

#include "devices.h"
#include "keys.h"
#include "server.h"
#include "stop.h"

#define WATCH_US 50000

static int
measure_on(const struct devices *devices, const struct settings *settings,
	   const struct observer *observer, struct fault *fault)
{
	const struct cores cores = cores_plan(settings);
	const struct end near = {settings, &cores, devices->at[SIDE_CLIENT], SIDE_CLIENT};
	const struct end far = {settings, &cores, devices->at[SIDE_SERVER], SIDE_SERVER};
	struct server *server = NULL;
	struct wharf_address address = devices->server;
	int result;

	if (!settings_has(settings, SETTING_CONNECT)) {
		server = server_start(&far, ":0", fault);
		if (server == NULL)
			return -1;
		address = server_address(server);
	}
	result = client_run(&near, &address, observer, fault);
	server_stop(server);
	return result;
}

int
job_measure(const struct settings *settings, const struct observer *observer, struct fault *fault)
{
	struct devices devices;
	int result = devices_open(&devices, settings, fault);

	if (result == 0)
		result = measure_on(&devices, settings, observer, fault);
	devices_close(&devices);
	return result;
}

static int
serve_on(struct wharf_device *device, const struct settings *settings, struct fault *fault)
{
	const struct cores cores = cores_plan(settings);
	const struct end end = {settings, &cores, device, SIDE_SERVER};
	struct server *server = server_start(&end, settings_text(settings, SETTING_LISTEN), fault);
	char text[WHARF_ADDRESS_TEXT_MAX];
	struct wharf_address address;

	if (server == NULL)
		return -1;
	keys_reload_on_hangup(settings);
	address = server_address(server);
	wharf_address_format(&address, text, sizeof(text));
	fprintf(settings->json ? stderr : stdout, "listening on %s\n", text);
	fflush(stdout);

	while (!stop_signalled() && !(settings->once && server_is_deserted(server))) {
		keys_reload_if_asked(device, settings);
		usleep(WATCH_US);
	}
	if (!server_stop(server) && settings->once)
		return fault_set(fault, EXIT_FAILURE,
				 "the client's test failed: see what it printed");
	return 0;
}

int
job_serve(const struct settings *settings, struct fault *fault)
{
	struct devices devices;
	int result = devices_open(&devices, settings, fault);

	if (result == 0)
		result = serve_on(devices.at[SIDE_SERVER], settings, fault);
	devices_close(&devices);
	return result;
}
