/*
 * What a program leaves to Wharf, an operator can choose: the device, the key, the policy, EAL's
 * arguments, and loops' timeouts and limits. WHARF_* variables give them, and so does the file that
 * WHARF_CONFIG names. A device's string, or an option that is not zero, beats a variable, which
 * beats the file. docs/configuration.md has the settings.
 *
 * They are read once, by the first call that needs them: one that opens or previews a device,
 * starts EAL, or is here. If they are wrong, every such call fails. Most programs need nothing from
 * here.
 */
#ifndef WHARF_CONFIG_H
#define WHARF_CONFIG_H

#include <wharf/base.h>

#ifdef __cplusplus
extern "C" {
#endif

/** The device, if neither the program nor its configuration names one. */
#define WHARF_DEFAULT_DEVICE "udp,shm=auto"

/**
 * Reads the variables now, and this file in place of WHARF_CONFIG's, unless `path` is NULL. If it
 * fails, it may be called again.
 *
 * Threads: control.
 * Errors: -EBUSY: the settings have been read, or are ignored. -EINVAL: a variable or a line is
 * wrong. -EPERM: a variable is set, and the program is setuid or has file capabilities. Or as
 * open(2).
 */
WHARF_API int wharf_config_load(const char *path);

/**
 * Has Wharf read no variable and no file in this process, so that it does only as the program says.
 *
 * Threads: control.
 * Errors: -EBUSY: the settings have been read.
 */
WHARF_API int wharf_config_ignore(void);

/**
 * Gives the text of a key of [wharf], such as "key" or "peer-timeout", or NULL if neither a
 * variable nor the file sets it. A path is ready to open. The text lasts as long as the process.
 *
 * Threads: control.
 * Errors: -EINVAL: there is no such key. Or as wharf_config_load(), but never -EBUSY.
 */
WHARF_API int wharf_config_get(const char *key, const char **value);

#ifdef __cplusplus
}
#endif

#endif
