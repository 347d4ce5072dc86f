#include "core/flow/access.h"

#include "core/buffer.h"
#include "core/region.h"

/* Of one peer's range lists. It holds back its own reads long before this. */
#define LIST_BYTES_MAX (UINT64_C(1) << 30)

_Static_assert(sizeof(struct extent) == sizeof(struct wire_range), "lists are read in place");

bool
wf_access_make_list(struct circuit *circuit, struct access *access, uint32_t count)
{
	size_t size = count * sizeof(struct extent);

	*access = (struct access){.count = count};
	if (circuit->list_bytes + size <= LIST_BYTES_MAX)
		access->list = wf_store_get(&circuit->loop->store, size);
	if (access->list != NULL)
		circuit->list_bytes += size;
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
	size_t size = access->count * sizeof(struct extent);

	if (access->list != NULL) {
		wf_store_put(&circuit->loop->store, access->list, size);
		circuit->list_bytes -= size;
		access->list = NULL;
	}
}

/* The one place where a peer's words become a pointer. */
static inline enum wire_result
resolve(const struct wharf_loop *loop, const struct extent *extent, uint64_t length, uint32_t right,
	const struct grant **found)
{
	struct table_link *link = wf_table_find(&loop->grants, extent->key);
	const struct grant *grant;

	if (unlikely(link == NULL))
		return RESULT_BAD_KEY;
	grant = OWNER(link, struct grant, link);
	if (unlikely(grant->token != extent->token))
		return RESULT_BAD_TOKEN;
	if (unlikely(!(grant->rights & right)))
		return RESULT_BAD_RIGHTS;
	if (unlikely(extent->offset > grant->length || length > grant->length - extent->offset))
		return RESULT_BAD_BOUNDS;
	*found = grant;
	return RESULT_OK;
}

static inline const struct extent *
extents(const struct access *access)
{
	return likely(access->list == NULL) ? &access->one : access->list;
}

enum wire_result
wf_access_check(const struct wharf_loop *loop, const struct access *access, uint32_t right)
{
	const struct extent *extent = extents(access);
	enum wire_result result = RESULT_OK;
	const struct grant *grant;
	uint64_t start = 0;

	for (uint32_t i = 0; i < access->count && result == RESULT_OK; i++) {
		result = resolve(loop, &extent[i], extent[i].end - start, right, &grant);
		start = extent[i].end;
	}
	return result;
}

char *
wf_access_base(const struct wharf_loop *loop, const struct access *access)
{
	const struct grant *grant;

	if (access->list != NULL ||
	    resolve(loop, &access->one, access->one.end, WHARF_ACCESS_WRITE, &grant) != RESULT_OK)
		return NULL;
	return grant->base + access->one.offset;
}

static __rte_always_inline enum wire_result
move(const struct wharf_loop *loop, const struct access *access, uint64_t offset, char *bytes,
     size_t length, uint32_t right)
{
	const struct extent *first = extents(access);
	const struct extent *extent = first;

	if (unlikely(access->count > 1))
		extent += wf_search_ends(first, access->count, sizeof(*first), offset);
	for (; length > 0; extent++) {
		uint64_t start = extent == first ? 0 : extent[-1].end;
		size_t part = RTE_MIN(length, extent->end - offset);
		const struct grant *grant;
		enum wire_result result;
		char *place;

		if (part == 0)
			continue;
		result = resolve(loop, extent, extent->end - start, right, &grant);
		if (unlikely(result != RESULT_OK))
			return result;
		place = grant->base + extent->offset + (offset - start);
		if (right == WHARF_ACCESS_WRITE)
			wf_copy(place, bytes, part);
		else
			wf_copy(bytes, place, part);
		offset += part;
		bytes += part;
		length -= part;
	}
	return RESULT_OK;
}

enum wire_result
wf_access_write(const struct wharf_loop *loop, const struct access *access, uint64_t offset,
		const void *from, size_t length)
{
	return move(loop, access, offset, (char *)from, length, WHARF_ACCESS_WRITE);
}

enum wire_result
wf_access_read(const struct wharf_loop *loop, const struct access *access, uint64_t offset,
	       void *to, size_t length)
{
	return move(loop, access, offset, to, length, WHARF_ACCESS_READ);
}
