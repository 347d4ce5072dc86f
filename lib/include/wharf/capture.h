/*
 * Recording a device's packets in a pcapng file, for Wireshark: see docs/capture.md. A device's
 * string can ask for the same from the start, with `capture=`, `capture_limit=` and
 * `capture_snap=`.
 *
 * The file has the payloads and tokens of plain channels, so only its owner can read it. It never
 * has a key. Traffic does not wait for it: a packet that cannot be written is counted and left out.
 */
#ifndef WHARF_CAPTURE_H
#define WHARF_CAPTURE_H

#include <wharf/base.h>

#ifdef __cplusplus
extern "C" {
#endif

struct wharf_capture_options {
	size_t size;
	/** The most that the file grows to: at least 4 KiB. 0 is 1 GiB, or no limit for a FIFO. */
	uint64_t limit_bytes;
	/** How much of each datagram is kept: from 16 to 65,535. 0 is all of it. */
	uint32_t snap_bytes;
	uint32_t reserved; /**< Zero. */
};

/**
 * Records what the device's loops send and receive from now on, in a file or a FIFO. In `path`, %p
 * is the process id and %% is %. An earlier capture there is replaced. Devices of one process may
 * share a file, which then has the first one's limit.
 *
 * Threads: control.
 * Errors: -EINVAL: `path` or an option is wrong. -EALREADY: the device is capturing. -EEXIST:
 * something that is not a capture is there. -EPERM: the file is another user's. -EBUSY: another
 * process is capturing to it. -EAGAIN: the process may have no more threads. Or as open(2).
 */
WHARF_API int wharf_device_start_capture(struct wharf_device *device, const char *path,
					 const struct wharf_capture_options *options);

/**
 * Ends the device's capture, if it has one, and writes what is left. It gives up on a FIFO that is
 * not read for a second. wharf_device_close() does the same, but does not report.
 *
 * An error means that the file lacks packets, and wharf_error() says how many. The capture has
 * ended all the same.
 *
 * Threads: control.
 * Errors: -EFBIG: the file reached its limit. -ENOBUFS: the disk or the reader did not keep up.
 * -EPIPE: the FIFO has no reader. -ENOSPC, or another of write(2)'s.
 */
WHARF_API int wharf_device_stop_capture(struct wharf_device *device);

#ifdef __cplusplus
}
#endif

#endif
