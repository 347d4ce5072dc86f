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

/** The least that a region or an endpoint accepts. */
enum wharf_policy {
	WHARF_POLICY_DEFAULT,
	WHARF_POLICY_NONE,  /**< A request need only name it. */
	WHARF_POLICY_PLAIN, /**< A request must have its token. */
};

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

/**
 * Gives the region a new random token. Once this returns, no access under the old one
 * happens. It is how a region whose token a peer has revoked is opened again.
 */
WHARF_API int wharf_region_renew(struct wharf_region *region);

/** What a peer needs to reach the region's first byte. */
WHARF_API struct wharf_remote wharf_region_remote(const struct wharf_region *region);

/** The pointer from the region's options. */
WHARF_API void *wharf_region_context(const struct wharf_region *region);

#ifdef __cplusplus
}
#endif

#endif
