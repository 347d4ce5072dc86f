#include "base/sized.h"

#include <string.h>

#include <rte_common.h>

#include "base/error.h"

/* No struct will be this big, so a larger size is an uninitialised one. */
#define SIZE_LIMIT 4096

static int
read_size(const void *theirs, size_t *size)
{
	memcpy(size, theirs, sizeof(*size));
	if (*size < sizeof(*size) || *size > SIZE_LIMIT || *size % sizeof(*size) != 0)
		return wf_fail(EINVAL, "a struct's `size` is %zu: set it to sizeof the struct",
			       *size);
	return 0;
}

int
wf_sized_in(void *ours, size_t size, const void *theirs)
{
	size_t their_size;

	memset(ours, 0, size);
	if (theirs == NULL)
		return 0;
	if (read_size(theirs, &their_size) < 0)
		return -EINVAL;
	for (size_t i = size; i < their_size; i++) {
		if (((const char *)theirs)[i] != 0)
			return wf_fail(
				EINVAL,
				"the options set a field past the size that Wharf %s knows: zero it, or upgrade",
				WHARF_VERSION);
	}
	memcpy(ours, theirs, RTE_MIN(size, their_size));
	return 0;
}

int
wf_sized_out(void *theirs, const void *ours, size_t size)
{
	const size_t skip = sizeof(size_t);
	size_t their_size;

	if (read_size(theirs, &their_size) < 0)
		return -EINVAL;
	memset((char *)theirs + skip, 0, their_size - skip);
	memcpy((char *)theirs + skip, (const char *)ours + skip, RTE_MIN(size, their_size) - skip);
	return 0;
}
