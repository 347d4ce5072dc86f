/*
 * A peer's access to regions, as one run of bytes. It keeps keys and tokens, not
 * pointers, and checks them again for every copy: a region may go at any time.
 */
#ifndef WHARF_CORE_FLOW_ACCESS_H
#define WHARF_CORE_FLOW_ACCESS_H

#include "core/circuit/circuit.h"

struct extent {
	uint64_t end; /* In the whole access. */
	uint64_t key;
	uint64_t token;
	uint64_t offset;
};

struct access {
	struct extent *list; /* NULL if there is only `one`. */
	uint32_t count;
	struct extent one;
	/* Unless `stride` is 0, the one extent is pieces of `piece` bytes, that far apart. */
	uint64_t piece;
	uint64_t stride;
};

static inline struct access
wf_access_at(const struct wire_place *place, uint64_t length)
{
	return (struct access){
		.count = 1,
		.one = {length, le64(place->key), le64(place->token), le64(place->offset)}};
}

/* Makes room for a list, which the caller fills with wire ranges. False if there is none. */
bool wf_access_make_list(struct circuit *circuit, struct access *access, uint32_t count);
/* Turns those into extents. False unless they add up to `length`. */
bool wf_access_read_list(struct access *access, uint64_t length);
void wf_access_free(struct circuit *circuit, struct access *access);

/* Makes an access of one extent strided, from a peer's words. False if they make no sense. */
bool wf_access_stride(struct access *access, uint64_t length, uint64_t piece, uint64_t stride);

/*
 * Checks all of it for a WHARF_ACCESS_* right, before any of it is touched. A checked
 * region's pages are left until each copy, since a long access would hold up the loop.
 */
enum wire_result wf_access_check(const struct circuit *circuit, const struct access *access,
				 uint32_t right);

/* The same for one place, which must also be whole aligned elements, on good pages. */
enum wire_result wf_access_check_aligned(const struct circuit *circuit, const struct access *access,
					 uint32_t right, size_t alignment);

/* Checks as that does, and the operation too, and then does wf_atomic_apply(). */
enum wire_result wf_access_atomic(const struct circuit *circuit, const struct access *access,
				  uint32_t right, uint32_t op, uint32_t type, const void *operands,
				  void *old);

/* Revokes a token for every loop of the device. On return none is touching the region. */
enum wire_result wf_access_invalidate(const struct circuit *circuit,
				      const struct wire_place *named);

/* The memory of a write to one ordinary place, or NULL. It is good until the end of the turn. */
char *wf_access_base(const struct circuit *circuit, const struct access *access);

/* The region that an access to one place has been admitted to. NULL for a list. */
const struct grant *wf_access_grant(const struct circuit *circuit, const struct access *access);

/* Memory that lies together, and that a device may touch until its region is revoked. */
struct tract {
	char *base;
	uint64_t length;
	bool in_region;
	uint64_t key;
};

/* The one that begins at `offset`. False if the access is refused, or is to a rare region. */
bool wf_access_tract(const struct circuit *circuit, const struct access *access, uint64_t offset,
		     uint32_t right, struct tract *tract);

/* The bytes must be within the access. A stride that fails midway adds RESULT_PARTIAL. */
enum wire_result wf_access_write(const struct circuit *circuit, const struct access *access,
				 uint64_t offset, const void *from, size_t length);
enum wire_result wf_access_read(const struct circuit *circuit, const struct access *access,
				uint64_t offset, void *to, size_t length);

#endif
