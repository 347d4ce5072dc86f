/*
 * A region is memory that peers may touch, through any endpoint of its device.
 * Local buffers need no region.
 *
 * Each access is checked for key, token, rights and bounds before it touches a
 * byte. The token is a random secret: whoever is told it has the region's
 * rights. It crosses the network in the clear.
 */
#ifndef WHARF_REGION_H
#define WHARF_REGION_H

#include <wharf/base.h>

#ifdef __cplusplus
extern "C" {
#endif

#define WHARF_ACCESS_READ  (1u << 0)
#define WHARF_ACCESS_WRITE (1u << 1)

enum wharf_memory_kind {
	WHARF_MEMORY_HOST,
};

/** A place in a region, as a peer names it. */
struct wharf_remote {
	uint64_t key;
	uint64_t token;
	uint64_t offset; /**< From the region's start. */
};

struct wharf_region_options {
	size_t size;
	void *context;
	uint32_t kind;	   /**< enum wharf_memory_kind */
	uint32_t reserved; /**< Zero. */
};

/**
 * Opens `length` bytes at `base` to peers, with the WHARF_ACCESS_* rights in
 * `access`. Regions may overlap.
 *
 * -EINVAL: the memory, the rights or an option is wrong.
 */
WHARF_API int wharf_region_register(struct wharf_device *device, void *base, size_t length,
				    uint32_t access, const struct wharf_region_options *options,
				    struct wharf_region **region);

/**
 * Removes a region. Once this returns no peer touches the memory, even in the
 * middle of a transfer, and its key and token never reach a later region. NULL is
 * allowed.
 */
WHARF_API int wharf_region_deregister(struct wharf_region *region);

/** What a peer needs to reach the region's first byte. */
WHARF_API struct wharf_remote wharf_region_remote(const struct wharf_region *region);

/** The pointer from the region's options. */
WHARF_API void *wharf_region_context(const struct wharf_region *region);

#ifdef __cplusplus
}
#endif

#endif
