#include "keys.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "spec.h"

/* More than any key file, so that the library refuses what is cut here. */
#define COPY_BYTES_MAX (1 << 20)

static atomic_bool reload_asked;

/* Within the kernel, which leaves no buffer to wipe. */
static bool
drain(int from, int to)
{
	ssize_t count = 1;

	for (size_t room = COPY_BYTES_MAX; room != 0 && count > 0; room -= count)
		count = splice(from, NULL, to, NULL, room, 0);
	return count >= 0;
}

int
keys_copy_pipe(struct settings *settings, struct fault *fault)
{
	const char *path = settings_text(settings, SETTING_KEY);
	struct stat status;
	char name[32];
	int from;
	int to;

	/* The library says what is wrong with any other. */
	if (path == NULL || stat(path, &status) != 0 || !S_ISFIFO(status.st_mode) ||
	    (status.st_mode & (S_IROTH | S_IWOTH | S_IWGRP)) != 0)
		return 0;
	from = open(path, O_RDONLY | O_CLOEXEC);
	if (from < 0)
		return 0;
	to = memfd_create("key", MFD_CLOEXEC);
	if (to < 0 || fchmod(to, S_IRUSR) != 0 || !drain(from, to))
		fault_set(fault, EXIT_FAILURE, "the pipe '%s' was not read (%s): give --key a file",
			  path, strerror(errno));
	close(from);
	snprintf(name, sizeof(name), "/dev/fd/%d", to);
	return fault->status != 0 ? -1 : settings_set(settings, SETTING_KEY, name, fault);
}

int
keys_open_device(const char *spec, const struct settings *settings, struct wharf_device **device,
		 struct fault *fault)
{
	const struct wharf_device_options options = {
		.size = sizeof(options),
		.key_file = settings_text(settings, SETTING_KEY),
		.policy = settings->policy,
	};
	int error = wharf_device_open(spec, &options, device);

	if (error == 0)
		return 0;
	if (error == -ENOKEY)
		return fault_set(fault, EXIT_USAGE,
				 "a signed or encrypted policy needs a key: "
				 "add --key FILE, which `wharf keygen FILE` makes");
	return fault_from_input(fault, error);
}

/* From --key, or else from --dev. */
static bool
find_file(const struct settings *settings, char path[SETTING_TEXT_MAX])
{
	if (!settings_has(settings, SETTING_KEY))
		return spec_value(settings->texts[SETTING_DEV], "key", path, SETTING_TEXT_MAX);
	memcpy(path, settings->texts[SETTING_KEY], SETTING_TEXT_MAX);
	return true;
}

static void
note_hangup(int number)
{
	(void)number;
	reload_asked = true;
}

void
keys_reload_on_hangup(const struct settings *settings)
{
	const struct sigaction action = {.sa_handler = note_hangup, .sa_flags = SA_RESTART};
	char path[SETTING_TEXT_MAX];

	if (find_file(settings, path))
		sigaction(SIGHUP, &action, NULL);
}

void
keys_reload_if_asked(struct wharf_device *device, const struct settings *settings)
{
	char path[SETTING_TEXT_MAX];

	if (!atomic_exchange(&reload_asked, false) || !find_file(settings, path))
		return;
	if (wharf_device_reload_keys(device, path, 0) != 0)
		fprintf(stderr, "wharf-perf: the old keys stay: %s\n", wharf_error());
	else
		fprintf(settings->json ? stderr : stdout, "reloaded the keys from %s\n", path);
	fflush(stdout);
}
