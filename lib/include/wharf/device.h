/*
 * A device is one driver on one network. It is opened from a string of the form
 * DRIVER[,KEY=VALUE...], such as "udp" or "ethdev,port=0,ip=198.18.0.1/24".
 * docs/drivers.md lists the drivers and their keys.
 *
 * If the program has started DPDK's EAL, Wharf uses it. If not, the first
 * device starts a private one, which needs no root and no hugepages.
 */
#ifndef WHARF_DEVICE_H
#define WHARF_DEVICE_H

#include <wharf/base.h>

#ifdef __cplusplus
extern "C" {
#endif

struct wharf_device_options {
	size_t size;
	void *context;
};

/** It can have several loops. */
#define WHARF_DEVICE_MULTI_QUEUE (1u << 0)
/** The link is up. */
#define WHARF_DEVICE_LINK_UP (1u << 1)
/** It is between WHARF_EVENT_RESET_BEGUN and WHARF_EVENT_RESET_DONE. */
#define WHARF_DEVICE_RESETTING (1u << 2)
/** There has been a WHARF_EVENT_DEVICE_FAILED. */
#define WHARF_DEVICE_FAILED (1u << 3)

struct wharf_device_info {
	size_t size;
	char driver[16];	 /**< "udp", "ethdev", "sim". */
	char spec[128];		 /**< The start of a string that opens it. */
	char description[64];	 /**< For people. */
	uint32_t flags;		 /**< WHARF_DEVICE_* */
	uint32_t mtu;		 /**< The largest IP packet. */
	uint32_t max_datagram;	 /**< The largest UDP payload, to any peer. */
	uint32_t max_one_packet; /**< The largest message that takes one packet. */
	uint32_t max_loops;	 /**< How many loops can be open at once. */
	uint32_t max_list;	 /**< The most pieces, or ranges, in one request. */
	uint64_t max_length;	 /**< The most bytes in one request. */
};

/**
 * Describes device number `index` of those that can be opened. Count up from 0
 * until -ENOENT. It starts no EAL, so DPDK ports show only once one is running.
 */
WHARF_API int wharf_device_discover(unsigned int index, struct wharf_device_info *info);

/**
 * Opens a device. A string that is NULL or empty means "udp".
 *
 * -EINVAL: the string is wrong. -ENODEV: no such driver, port or interface.
 * -EADDRNOTAVAIL: the address is not this host's, or the interface has none.
 * -ENETDOWN: the interface is down. -EBUSY: the port is in use. -EMFILE: too many
 * files are open. -ENOMEM: EAL's memory is too small. -EIO: the port or EAL did
 * not start.
 */
WHARF_API int wharf_device_open(const char *spec, const struct wharf_device_options *options,
				struct wharf_device **device);

/** Closes a device, and the loops and regions that it still has. NULL is allowed. */
WHARF_API int wharf_device_close(struct wharf_device *device);

/** Describes an open device. */
WHARF_API int wharf_device_query(struct wharf_device *device, struct wharf_device_info *info);

/** The pointer from the device's options. */
WHARF_API void *wharf_device_context(const struct wharf_device *device);

#ifdef __cplusplus
}
#endif

#endif
