/* The key file: giving it to devices, and reading it again. */
#ifndef PERF_KEYS_H
#define PERF_KEYS_H

#include <wharf/device.h>

#include "settings.h"

/* A pipe can be read only once, so if --key names one, it then names a copy in memory. */
int keys_copy_pipe(struct settings *settings, struct fault *fault);

/* wharf_device_open(), with --key and --policy. */
int keys_open_device(const char *spec, const struct settings *settings,
		     struct wharf_device **device, struct fault *fault);

/* From now on SIGHUP asks for a reload, if there is a key file. */
void keys_reload_on_hangup(const struct settings *settings);

/* Says how it went: a bad file is no reason to stop serving. */
void keys_reload_if_asked(struct wharf_device *device, const struct settings *settings);

#endif
