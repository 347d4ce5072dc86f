/*
 * A device's capture.
 *
 *   capture.c  starting and stopping one
 *   tap.c      what each loop sees
 *   spool.c    the buffer and the thread between loops and a file
 *   file.c     which file may be written
 *   pcapng.c   the format
 */
#ifndef WHARF_CORE_CAPTURE_CAPTURE_H
#define WHARF_CORE_CAPTURE_CAPTURE_H

#include <wharf/capture.h>

struct config;
struct spec;

struct capture {
	struct spool *spool; /* NULL unless the device is capturing. */
	uint32_t snap_bytes;
};

/* Checks the keys of a device's string, and touches no file. */
int wf_capture_check(const struct spec *spec);

/* Starts what they ask for, if anything. */
int wf_capture_open(struct wharf_device *device, const struct spec *spec,
		    const struct config *config);

#endif
