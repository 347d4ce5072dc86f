#include "core/flow/access.h"

#include "core/buffer.h"
#include "core/offload/atomic.h"
#include "core/operation/arithmetic.h"
#include "core/region.h"

_Static_assert(sizeof(struct extent) == sizeof(struct wire_range), "lists are read in place");

bool
wf_access_make_list(struct circuit *circuit, struct access *access, uint32_t count)
{
	*access = (struct access){.list = wf_circuit_keep(circuit, count * sizeof(struct extent)),
				  .count = count};
	return access->list != NULL;
}

bool
wf_access_read_list(struct access *access, uint64_t length)
{
	uint64_t end = 0;

	for (uint32_t i = 0; i < access->count; i++) {
		struct wire_range range;

		memcpy(&range, &access->list[i], sizeof(range));
		if (le64(range.length) > length - end)
			return false;
		end += le64(range.length);
		access->list[i] = wf_access_at(&range.place, end).one;
	}
	return end == length;
}

void
wf_access_free(struct circuit *circuit, struct access *access)
{
	if (access->list != NULL)
		wf_circuit_release(circuit, access->list, access->count * sizeof(struct extent));
	access->list = NULL;
}

bool
wf_access_stride(struct access *access, uint64_t length, uint64_t piece, uint64_t stride)
{
	if (piece == 0 || stride < piece || length % piece != 0 || access->count > 1)
		return false;
	access->piece = piece;
	access->stride = stride;
	return true;
}

/* From the first byte of an extent to its last. Only all memory is as long as one that overflows.
 */
static inline uint64_t
reach(const struct access *access, uint64_t length)
{
	uint64_t span;

	if (likely(access->stride == 0) || length == 0)
		return length;
	if (__builtin_mul_overflow((length - 1) / access->piece, access->stride, &span) ||
	    __builtin_add_overflow(span, access->piece, &span))
		return UINT64_MAX;
	return span;
}

static inline bool
is_revoked(const struct grant *grant)
{
	return unlikely(grant->rare != NULL) && atomic_load(&grant->rare->revoked);
}

struct place {
	const struct grant *grant;
	char *base;
};

/* The one place where a peer's words become a pointer. A rare grant needs enter() as well. */
static __rte_always_inline enum wire_result
resolve(const struct circuit *circuit, const struct extent *extent, uint64_t length, uint32_t right,
	struct place *place)
{
	struct table_link *link = wf_table_find(&circuit->loop->grants, extent->key);
	const struct grant *grant;
	enum wire_result result;
	uint64_t offset;

	if (unlikely(link == NULL))
		return RESULT_BAD_KEY;
	grant = OWNER(link, struct grant, link);
	result = wf_demand_judge(&grant->demand, &circuit->channel, extent->key, extent->token);
	if (unlikely(result != RESULT_OK))
		return result;
	offset = extent->offset - grant->first;
	/* A revoked token learns no more about the region than a wrong one. */
	if (unlikely((grant->rights & right) != right))
		return is_revoked(grant) ? RESULT_BAD_TOKEN : RESULT_BAD_RIGHTS;
	/* Invalidation names the whole region, whatever its offset. */
	if (right != WHARF_ACCESS_INVALIDATE && unlikely(!wf_grant_covers(grant, offset, length)))
		return is_revoked(grant) ? RESULT_BAD_TOKEN : RESULT_BAD_BOUNDS;
	*place = (struct place){
		grant, right == WHARF_ACCESS_INVALIDATE ? NULL : wf_grant_at(grant, offset)};
	return RESULT_OK;
}

static inline void
leave(const struct grant *grant)
{
	if (grant->rights & WHARF_ACCESS_INVALIDATE)
		wf_unlock(&grant->rare->lock);
}

/* On some processors an atomic load of 16 bytes is a store, so only a region's rights can say. */
static bool
may_store(const struct grant *grant, uint32_t right)
{
	return right == RIGHT_ATOMIC_FETCH ? grant->rights & RIGHT_ATOMIC_CHANGE :
					     right != WHARF_ACCESS_READ;
}

/* If this succeeds the bytes can be touched, and the token cannot be revoked, until leave(). */
static enum wire_result
enter(struct place place, size_t length, uint32_t right)
{
	const struct grant *grant = place.grant;

	if (likely(grant->rare == NULL))
		return RESULT_OK;
	/* Before the lock, since it may wait for a disk. */
	if (!is_revoked(grant) &&
	    wf_region_faults(grant->rare, place.base, length, may_store(grant, right)))
		return RESULT_FAULT;
	if (grant->rights & WHARF_ACCESS_INVALIDATE)
		wf_lock(&grant->rare->lock);
	if (!is_revoked(grant))
		return RESULT_OK;
	leave(grant);
	return RESULT_BAD_TOKEN;
}

static inline const struct extent *
extents(const struct access *access)
{
	return likely(access->list == NULL) ? &access->one : access->list;
}

enum wire_result
wf_access_check(const struct circuit *circuit, const struct access *access, uint32_t right)
{
	const struct extent *extent = extents(access);
	uint64_t start = 0;

	for (uint32_t i = 0; i < access->count; start = extent[i++].end) {
		struct place place;
		enum wire_result result = resolve(
			circuit, &extent[i], reach(access, extent[i].end - start), right, &place);

		if (unlikely(result != RESULT_OK))
			return result;
		if (is_revoked(place.grant))
			return RESULT_BAD_TOKEN;
	}
	return RESULT_OK;
}

/* As enter(), for all of an access that must be to one aligned place. */
static enum wire_result
enter_aligned(const struct circuit *circuit, const struct access *access, uint32_t right,
	      size_t alignment, struct place *place)
{
	const struct extent *extent = extents(access);
	enum wire_result result;

	if (unlikely(access->count != 1 || access->stride != 0))
		return RESULT_BAD_BOUNDS;
	result = resolve(circuit, extent, extent->end, right, place);
	if (unlikely(result != RESULT_OK))
		return result;
	/* Sizes are powers of two. */
	if (unlikely(((uintptr_t)place->base | extent->end) & (alignment - 1)))
		return is_revoked(place->grant) ? RESULT_BAD_TOKEN : RESULT_BAD_ALIGNMENT;
	return enter(*place, extent->end, right);
}

enum wire_result
wf_access_check_aligned(const struct circuit *circuit, const struct access *access, uint32_t right,
			size_t alignment)
{
	struct place place;
	enum wire_result result = enter_aligned(circuit, access, right, alignment, &place);

	if (result == RESULT_OK)
		leave(place.grant);
	return result;
}

enum wire_result
wf_access_atomic(const struct circuit *circuit, const struct access *access, uint32_t right,
		 uint32_t op, uint32_t type, const void *operands, void *old)
{
	size_t size = wf_atomic_size(op, type);
	enum wire_result result;
	struct place place;

	if (unlikely(size == 0))
		return RESULT_UNSUPPORTED;
	result = enter_aligned(circuit, access, right, size, &place);
	if (unlikely(result != RESULT_OK))
		return result;
	if (unlikely(place.grant->direct) && circuit->loop->device->mover->apply != NULL &&
	    wf_atomic_is_move(op, type, extents(access)->end))
		result = wf_atomic_by_device(circuit->loop, op, place.base, operands, old);
	else if (unlikely(size == 16) && !may_store(place.grant, right))
		wf_atomic_peek(place.base, extents(access)->end, old);
	else
		wf_atomic_apply(op, type, place.base, extents(access)->end, operands, old);
	leave(place.grant);
	return result;
}

enum wire_result
wf_access_invalidate(const struct circuit *circuit, const struct wire_place *named)
{
	struct access access = wf_access_at(named, 0);
	struct place place;
	enum wire_result result = resolve(circuit, &access.one, 0, WHARF_ACCESS_INVALIDATE, &place);

	if (result == RESULT_OK)
		result = enter(place, 0, WHARF_ACCESS_INVALIDATE);
	if (result != RESULT_OK)
		return result;
	atomic_store(&place.grant->rare->revoked, true);
	leave(place.grant);
	return RESULT_OK;
}

char *
wf_access_base(const struct circuit *circuit, const struct access *access)
{
	struct place place;

	if (access->list != NULL || access->stride != 0 ||
	    resolve(circuit, &access->one, access->one.end, WHARF_ACCESS_WRITE, &place) !=
		    RESULT_OK)
		return NULL;
	return place.grant->rare == NULL ? place.base : NULL;
}

const struct grant *
wf_access_grant(const struct circuit *circuit, const struct access *access)
{
	struct table_link *link = access->list != NULL ?
					  NULL :
					  wf_table_find(&circuit->loop->grants, access->one.key);

	return link == NULL ? NULL : OWNER(link, struct grant, link);
}

bool
wf_access_tract(const struct circuit *circuit, const struct access *access, uint64_t offset,
		uint32_t right, struct tract *tract)
{
	const struct extent *first = extents(access);
	const struct extent *extent =
		first + wf_search_ends(first, access->count, sizeof(*first), offset);
	uint64_t start = extent == first ? 0 : extent[-1].end;
	struct place place;

	if (resolve(circuit, extent, reach(access, extent->end - start), right, &place) !=
		    RESULT_OK ||
	    place.grant->rare != NULL)
		return false;
	*tract = (struct tract){place.base + (offset - start), extent->end - offset, true,
				extent->key};
	if (access->stride != 0) {
		tract->base = place.base + offset / access->piece * access->stride +
			      offset % access->piece;
		tract->length = access->piece - offset % access->piece;
	}
	return true;
}

static __rte_always_inline void
copy(char *memory, char *bytes, size_t length, uint32_t right)
{
	if (right == WHARF_ACCESS_WRITE)
		wf_copy(memory, bytes, length);
	else
		wf_copy(bytes, memory, length);
}

static __rte_noinline enum wire_result
move_rare(struct place place, char *bytes, size_t length, uint32_t right)
{
	enum wire_result result = enter(place, length, right);

	if (result == RESULT_OK) {
		copy(place.base, bytes, length, right);
		leave(place.grant);
	}
	return result;
}

/* Moves bytes that lie together, `skip` past a place that has been resolved. */
static __rte_always_inline enum wire_result
move_run(struct place place, uint64_t skip, char *bytes, size_t length, uint32_t right)
{
	/* A peer may name address 0 of a region that is all of memory. */
	place.base = RTE_PTR_ADD(place.base, skip);
	if (unlikely(place.grant->rare != NULL))
		return move_rare(place, bytes, length, right);
	copy(place.base, bytes, length, right);
	return RESULT_OK;
}

static __rte_noinline enum wire_result
move_strided(const struct circuit *circuit, const struct access *access, uint64_t offset,
	     char *bytes, size_t length, uint32_t right)
{
	const struct extent *extent = extents(access);
	uint64_t start = offset / access->piece * access->stride;
	uint64_t within = offset % access->piece;
	struct place place;
	enum wire_result result =
		resolve(circuit, extent, reach(access, extent->end), right, &place);

	if (result != RESULT_OK)
		return result;
	for (size_t done = 0, part; done < length; done += part) {
		part = RTE_MIN(length - done, access->piece - within);
		result = move_run(place, start + within, bytes + done, part, right);
		if (unlikely(result != RESULT_OK))
			return done > 0 ? result | RESULT_PARTIAL : result;
		start += access->stride;
		within = 0;
	}
	return RESULT_OK;
}

static __rte_always_inline enum wire_result
move(const struct circuit *circuit, const struct access *access, uint64_t offset, char *bytes,
     size_t length, uint32_t right)
{
	const struct extent *first = extents(access);
	const struct extent *extent = first;

	if (unlikely(access->stride != 0))
		return move_strided(circuit, access, offset, bytes, length, right);
	if (unlikely(access->count > 1))
		extent += wf_search_ends(first, access->count, sizeof(*first), offset);
	for (; length > 0; extent++) {
		uint64_t start = extent == first ? 0 : extent[-1].end;
		size_t part = RTE_MIN(length, extent->end - offset);
		enum wire_result result;
		struct place place;

		if (part == 0)
			continue;
		result = resolve(circuit, extent, extent->end - start, right, &place);
		if (likely(result == RESULT_OK))
			result = move_run(place, offset - start, bytes, part, right);
		if (unlikely(result != RESULT_OK))
			return result;
		offset += part;
		bytes += part;
		length -= part;
	}
	return RESULT_OK;
}

enum wire_result
wf_access_write(const struct circuit *circuit, const struct access *access, uint64_t offset,
		const void *from, size_t length)
{
	return move(circuit, access, offset, (char *)from, length, WHARF_ACCESS_WRITE);
}

enum wire_result
wf_access_read(const struct circuit *circuit, const struct access *access, uint64_t offset,
	       void *to, size_t length)
{
	return move(circuit, access, offset, to, length, WHARF_ACCESS_READ);
}
