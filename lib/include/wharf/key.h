/*
 * Shared keys. Devices that have the same key file can open signed and encrypted channels to each
 * other: see `key_file` and `policy` in wharf/device.h, and docs/security.md.
 *
 * A file holds one key, or two during a change-over, which no request fails for:
 *
 *   1. WHARF_KEY_FILE_ADD, copy the file to every host, and reload it there.
 *   2. WHARF_KEY_FILE_DROP_OLD, and do the same again.
 *
 * Every later release reads a key file. Whoever reads one is trusted as a peer.
 */
#ifndef WHARF_KEY_H
#define WHARF_KEY_H

#include <wharf/base.h>

#ifdef __cplusplus
extern "C" {
#endif

enum wharf_key_file_action {
	WHARF_KEY_FILE_CREATE,	 /**< A new file with one key, which only its owner can read. */
	WHARF_KEY_FILE_ADD,	 /**< A new key, after the one that the file has. */
	WHARF_KEY_FILE_DROP_OLD, /**< Of the file's two keys, the newer alone stays. */
};

/**
 * Makes or changes a key file. If it fails, the file is as it was.
 *
 * Threads: control.
 * Errors: -EEXIST: the file is there already, or has two keys already. -EINVAL: it has no old key
 * to drop, or is a pipe. Those of wharf_device_reload_keys() for a file that is there, and the
 * system's for one that cannot be written.
 */
WHARF_API int wharf_key_file_edit(const char *path, enum wharf_key_file_action action);

/** End the channels that were opened under a key that the file no longer has. */
#define WHARF_KEYS_REVOKE (1u << 0)

/**
 * Reads a key file in place of the device's keys. Channels that are open go on, unless the flags
 * say otherwise. If it fails, the device keeps the keys that it had.
 *
 * Threads: control.
 * Errors: -EINVAL: the device was opened with no key. -EBADMSG: the file is damaged, or no key
 * file. -EACCES: it cannot be read. -EPERM: it is world-readable, or others than its owner can
 * write it. -ENOENT: it is not there. -EPROTONOSUPPORT: it is too new.
 */
WHARF_API int wharf_device_reload_keys(struct wharf_device *device, const char *path,
				       uint32_t flags);

#ifdef __cplusplus
}
#endif

#endif
