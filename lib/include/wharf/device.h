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

#include <wharf/address.h>

#ifdef __cplusplus
extern "C" {
#endif

/** The least that a device, a region or an endpoint accepts. docs/security.md has more. */
enum wharf_policy {
	WHARF_POLICY_DEFAULT,
	WHARF_POLICY_NONE,  /**< A request need only name it. */
	WHARF_POLICY_PLAIN, /**< A request must have its token. */
	/** As plain, on a channel whose packets are authenticated with a shared key. */
	WHARF_POLICY_SIGNED,
	WHARF_POLICY_ENCRYPTED, /**< As signed, and they are encrypted. */
};

struct wharf_device_options {
	size_t size;
	void *context;
	/** See wharf/key.h. The device's string may give it instead, as `key=`. */
	const char *key_file;
	/**
	 * enum wharf_policy, or `policy=`: encrypted if there is a key, and otherwise plain. No
	 * channel is weaker, whichever side opens it, and each has the stronger of its two sides'
	 * policies. A device has no token, so none is the same as plain.
	 */
	uint32_t policy;
	uint32_t reserved; /**< Zero. */
};

/** It can have several loops. */
#define WHARF_DEVICE_MULTI_QUEUE (1u << 0)
/** The link is up. */
#define WHARF_DEVICE_LINK_UP (1u << 1)
/** It is between WHARF_EVENT_RESET_BEGUN and WHARF_EVENT_RESET_DONE. */
#define WHARF_DEVICE_RESETTING (1u << 2)
/** There has been a WHARF_EVENT_DEVICE_FAILED. */
#define WHARF_DEVICE_FAILED (1u << 3)
/** It has a key file. */
#define WHARF_DEVICE_HAS_KEY (1u << 4)
/** It moves large transfers by itself, and WHARF_REGION_DIRECT has an effect. */
#define WHARF_DEVICE_OFFLOADS (1u << 5)
/** Its atomics on a direct region are atomic against the CPU's too. */
#define WHARF_DEVICE_GLOBAL_ATOMICS (1u << 6)
/** It reaches this user's loops on this host by shared memory: it is "shm", or has shm=auto. */
#define WHARF_DEVICE_SHARES_MEMORY (1u << 7)
/** wharf_stats_list() shows nothing of it: it has publish=0, or is "sim". */
#define WHARF_DEVICE_UNPUBLISHED (1u << 8)

struct wharf_device_info {
	size_t size;
	char driver[16];	 /**< "udp", "ethdev", "verbs", "shm", "sim". */
	char spec[128];		 /**< The start of a string that opens it. */
	char description[64];	 /**< For people. */
	uint32_t flags;		 /**< WHARF_DEVICE_* */
	uint32_t mtu;		 /**< The largest IP packet. */
	uint32_t max_datagram;	 /**< The largest UDP payload, to any peer. */
	uint32_t max_one_packet; /**< The largest message that takes one packet. */
	uint32_t max_loops;	 /**< How many loops can be open at once. */
	uint32_t max_list;	 /**< The most pieces, or ranges, in one request. */
	uint64_t max_length;	 /**< The most bytes in one request. */
	uint32_t policy;	 /**< Plain, signed or encrypted. */
	/** Of its keys, the older first, or 0. They are no secret, and show which it has loaded. */
	uint32_t key_ids[2];
	uint32_t least_offload; /**< The fewest bytes that it moves by itself, or 0 for none. */
	/** Its own IP address, with no port. All zero if it has none, as plain "udp" has not. */
	struct wharf_address address;
	/** Its interface, its RDMA device, or its DPDK port as the string names that. Or empty. */
	char name[32];
};

/**
 * Describes device number `index` of those that can be opened: count up from 0. It starts no EAL,
 * so DPDK ports show only once one is running.
 *
 * Threads: control.
 * Errors: -ENOENT: there are not so many.
 */
WHARF_API int wharf_device_discover(unsigned int index, struct wharf_device_info *info);

/**
 * Says what opening a string would give, and starts no EAL, opens no port and reads no key file.
 * `max_one_packet` is no more than the open device's, unless that is given a key in its options, or
 * is on a DPDK port that does not exist yet, has no `mtu=`, and cannot carry 1500 bytes. Such a
 * port is taken to be up.
 *
 * Threads: control.
 * Errors: those of wharf_device_open(), for whatever it can see is wrong.
 */
WHARF_API int wharf_device_preview(const char *spec, struct wharf_device_info *info);

/**
 * Opens a device. A string that is NULL or empty means the configured one, or else
 * WHARF_DEFAULT_DEVICE. It may also fail as wharf_config_load() does: see wharf/config.h.
 *
 * Threads: control.
 * Errors: -EINVAL: the string or an option is wrong. -ENODEV: no such driver, port or interface.
 * -EADDRNOTAVAIL: the address is not this host's, or the interface has none. -ENETDOWN: the
 * interface is down. -EBUSY: the port is in use. -EMFILE: too many files are open. -ENOMEM: EAL's
 * memory is too small. -EIO: the port or EAL did not start. -ENOKEY: the policy needs a key file.
 * For what can be wrong with one, see wharf_device_reload_keys(). -EAGAIN: the process may have no
 * more threads. With a capture, those of wharf_device_start_capture().
 */
WHARF_API int wharf_device_open(const char *spec, const struct wharf_device_options *options,
				struct wharf_device **device);

/**
 * Closes a device, and the loops and regions that it still has. NULL is allowed.
 *
 * Threads: last.
 * Errors: -EBUSY: one of its loops is held, and nothing was closed.
 */
WHARF_API int wharf_device_close(struct wharf_device *device);

/**
 * Describes an open device.
 *
 * Threads: control.
 * Errors: the usual.
 */
WHARF_API int wharf_device_query(struct wharf_device *device, struct wharf_device_info *info);

/**
 * The pointer from the device's options.
 *
 * Threads: any.
 * Errors: none.
 */
WHARF_API void *wharf_device_context(const struct wharf_device *device);

#ifdef __cplusplus
}
#endif

#endif
