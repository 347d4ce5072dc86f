#include "job.h"

#include <signal.h>
#include <stdatomic.h>
#include <unistd.h>

#include "devices.h"
#include "keys.h"
#include "server.h"
#include "stop.h"

#define WATCH_US 50000

static atomic_bool reload_asked;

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

static void
note_hangup(int number)
{
	(void)number;
	reload_asked = true;
}

/* A bad file is no reason to stop serving. */
static void
reload_keys(struct wharf_device *device, const char *path, const struct settings *settings)
{
	if (wharf_device_reload_keys(device, path, 0) != 0)
		fprintf(stderr, "wharf-perf: the old keys stay: %s\n", wharf_error());
	else
		fprintf(settings->json ? stderr : stdout, "reloaded the keys from %s\n", path);
	fflush(stdout);
}

static int
serve_on(struct wharf_device *device, const struct settings *settings, struct fault *fault)
{
	const struct cores cores = cores_plan(settings);
	const struct end end = {settings, &cores, device, SIDE_SERVER};
	struct server *server = server_start(&end, settings_text(settings, SETTING_LISTEN), fault);
	char text[WHARF_ADDRESS_TEXT_MAX];
	struct wharf_address address;
	char room[PATH_MAX];
	const char *keys = keys_find_file(settings_text(settings, SETTING_KEY),
					  settings_text(settings, SETTING_DEV), room);
	const struct sigaction hangup = {.sa_handler = note_hangup, .sa_flags = SA_RESTART};

	if (server == NULL)
		return -1;
	if (keys != NULL)
		sigaction(SIGHUP, &hangup, NULL);
	address = server_address(server);
	wharf_address_format(&address, text, sizeof(text));
	fprintf(settings->json ? stderr : stdout, "listening on %s\n", text);
	fflush(stdout);

	while (!stop_signalled() && !(settings->once && server_is_deserted(server))) {
		if (atomic_exchange(&reload_asked, false))
			reload_keys(device, keys, settings);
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
