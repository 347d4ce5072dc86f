/*
 * A region is memory that peers may touch, through any endpoint of its device.
 * Local buffers need no region, but a request may name one to have them checked.
 *
 * Each access is checked for key, token, rights and bounds before it touches a
 * byte. The token is a random secret: whoever is told it has the region's
 * rights. On a plain channel it crosses the network in the clear. On a signed or
 * encrypted one it is proved, and never sent.
 *
 * A device with WHARF_DEVICE_OFFLOADS locks the pages of a large region, and uses that for local
 * buffers in it too. So deregister a region before its pages are unmapped, dropped or replaced.
 * One that is pageable or checked, or can be invalidated, is not locked.
 */
#ifndef WHARF_REGION_H
#define WHARF_REGION_H

#include <wharf/device.h>

#ifdef __cplusplus
extern "C" {
#endif

#define WHARF_ACCESS_READ   (1u << 0)
#define WHARF_ACCESS_WRITE  (1u << 1)
#define WHARF_ACCESS_ATOMIC (1u << 2)
/** A peer's send may revoke the token. Loops take turns at such a region's memory. */
#define WHARF_ACCESS_INVALIDATE (1u << 3)

/** Use the options' `key`, rather than a random one. */
#define WHARF_REGION_KEYED (1u << 0)
/** Peers address it by its virtual addresses, rather than by offsets from its start. */
#define WHARF_REGION_VIRTUAL (1u << 1)
/**
 * Ask the kernel before each access whether the pages can be touched, as those of a mapped file
 * that has been cut short cannot. If not, the request fails with a memory fault.
 */
#define WHARF_REGION_CHECKED (1u << 2)
/**
 * On a device with WHARF_DEVICE_OFFLOADS, a peer whose request has been admitted gets the NIC's
 * key. Its later writes, reads, and 8-byte adds and compare-and-swaps then need no CPU here. That
 * gives up two things. Those atomics are atomic only against each other, unless the device has
 * WHARF_DEVICE_GLOBAL_ATOMICS. And one that fails, is cancelled or is flushed fails the others
 * that its loop has in flight to that peer. docs/verbs.md has the rest.
 */
#define WHARF_REGION_DIRECT (1u << 3)
/**
 * Never lock all of it, only what a transfer is using: for a mapped file, or a sparse mapping. It
 * may be the whole address space, with a NULL base and a length of SIZE_MAX. Unless that is also
 * checked, a peer that has the token can kill the process by naming an address that is not mapped.
 */
#define WHARF_REGION_PAGEABLE (1u << 4)
/**
 * Atomics go by the read and write rights, and not by WHARF_ACCESS_ATOMIC: one that fetches needs
 * WHARF_ACCESS_READ, and one that can change memory WHARF_ACCESS_WRITE. Not for a direct region.
 */
#define WHARF_REGION_PLAIN_ATOMICS (1u << 5)

enum wharf_memory_kind {
	WHARF_MEMORY_HOST,
};

/** A place in a region, as a peer names it. */
struct wharf_remote {
	uint64_t key;
	uint64_t token;
	uint64_t offset; /**< From the region's start, or its virtual address. */
};

struct wharf_region_options {
	size_t size;
	void *context;
	uint32_t kind;	/**< enum wharf_memory_kind */
	uint32_t flags; /**< WHARF_REGION_* */
	uint64_t key;
	uint32_t policy;   /**< enum wharf_policy: plain. */
	uint32_t reserved; /**< Zero. */
};

struct wharf_region_info {
	size_t size;
	void *context;
	void *base;
	uint64_t length;
	struct wharf_remote remote; /**< Of its first byte. */
	uint32_t access;
	uint32_t kind;
	uint32_t flags;
	uint32_t policy;  /**< Never WHARF_POLICY_DEFAULT. */
	uint32_t revoked; /**< 1 from a peer's invalidation until wharf_region_renew(). */
	uint32_t reserved;
};

/** What a peer learns from a region's descriptor. */
struct wharf_descriptor {
	struct wharf_remote remote; /**< Of its first byte. */
	uint64_t length;
	uint32_t access;
	uint32_t policy;
	uint64_t reserved[3]; /**< Zero. */
};

/** Room for any descriptor in binary form. */
#define WHARF_DESCRIPTOR_PACKED_MAX 64

/** Room for any descriptor as text, with its terminator. */
#define WHARF_DESCRIPTOR_TEXT_MAX 144

/**
 * Opens `length` bytes at `base` to peers, with the WHARF_ACCESS_* rights in `access`. With none it
 * is local-only: requests here may name it, and peers are refused. Regions may overlap, or be
 * empty. An access of no bytes needs a key, a token and a right as any does, and an offset from the
 * region's first byte to just past its last.
 *
 * Threads: control.
 * Errors: -EINVAL: the memory, the rights or an option is wrong. -EEXIST: another region of the
 * device has the chosen key. -EOPNOTSUPP: the kernel is too old for WHARF_REGION_CHECKED. -ENOKEY:
 * the policy needs a device that has a key file. -ENOMEM, -EFAULT: a direct region cannot be
 * locked.
 */
WHARF_API int wharf_region_register(struct wharf_device *device, void *base, size_t length,
				    uint32_t access, const struct wharf_region_options *options,
				    struct wharf_region **region);

/**
 * Removes a region. Once this returns no peer touches the memory, even in the middle of a transfer,
 * and its key and token never reach a later region, unless that one chooses the same key and has
 * WHARF_POLICY_NONE. NULL is allowed.
 *
 * Threads: last.
 * Errors: the usual.
 */
WHARF_API int wharf_region_deregister(struct wharf_region *region);

/**
 * Gives the region a new random token. Once this returns, no access under the old one happens,
 * unless the policy is none. It also opens a region that a peer has invalidated.
 *
 * Threads: control.
 * Errors: the usual.
 */
WHARF_API int wharf_region_renew(struct wharf_region *region);

/**
 * Has a counter count each write, and each atomic but WHARF_ATOMIC_READ, that peers complete on the
 * region through the counter's loop. A write to several regions counts for its first. The counter
 * cannot be closed before the region is deregistered.
 *
 * Threads: control.
 * Errors: -EINVAL: the counter is of another device, or the region is direct. -EEXIST: the region
 * has a counter on that loop.
 */
WHARF_API int wharf_region_add_counter(struct wharf_region *region, struct wharf_counter *counter);

/**
 * What a peer needs to reach the region's first byte.
 *
 * Threads: any.
 * Errors: none.
 */
WHARF_API struct wharf_remote wharf_region_remote(const struct wharf_region *region);

/**
 * Reads back every attribute.
 *
 * Threads: any.
 * Errors: the usual.
 */
WHARF_API int wharf_region_query(const struct wharf_region *region, struct wharf_region_info *info);

/**
 * The pointer from the region's options.
 *
 * Threads: any.
 * Errors: none.
 */
WHARF_API void *wharf_region_context(const struct wharf_region *region);

/*
 * A descriptor is all that a peer needs to use a region, token included, so keep it as secret.
 * It is the same on every machine, and every later release reads it. Importing sends nothing.
 */

/**
 * Writes the region's descriptor in binary form. Returns its length.
 *
 * Threads: any.
 * Errors: -ENOSPC: `size` is too small.
 */
WHARF_API int wharf_region_export(const struct wharf_region *region, void *bytes, size_t size);

/**
 * Writes the region's descriptor as text, in one word. Returns its length, without the terminator.
 *
 * Threads: any.
 * Errors: -ENOSPC: `size` is too small.
 */
WHARF_API int wharf_region_export_text(const struct wharf_region *region, char *text, size_t size);

/**
 * Reads a descriptor in binary form, from the start of `size` bytes.
 *
 * Threads: any.
 * Errors: -EINVAL: it is not one, or is cut short or damaged. -EPROTONOSUPPORT: it is too new.
 */
WHARF_API int wharf_region_import(const void *bytes, size_t size,
				  struct wharf_descriptor *descriptor);

/**
 * Reads a descriptor as text, in either letter case. Blanks and line ends are ignored.
 *
 * Threads: any.
 * Errors: those of wharf_region_import().
 */
WHARF_API int wharf_region_import_text(const char *text, struct wharf_descriptor *descriptor);

#ifdef __cplusplus
}
#endif

#endif
