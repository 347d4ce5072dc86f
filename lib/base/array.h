/* Arrays that are indexed by a handle, and so grow to hold any index. */
#ifndef WHARF_BASE_ARRAY_H
#define WHARF_BASE_ARRAY_H

#include <stdint.h>
#include <stdlib.h>
#include <string.h>

/*
 * Returns the array, perhaps moved, with `*room` above `index` and every new element zero. With no
 * memory it returns NULL, and changes nothing.
 */
static inline void *
wf_array_reach(void *array, uint32_t *room, uint32_t index, size_t size)
{
	size_t wanted = 1;
	char *grown;

	if (index < *room)
		return array;
	while (wanted <= index)
		wanted *= 2;
	grown = wanted > UINT32_MAX ? NULL : reallocarray(array, wanted, size);
	if (grown == NULL)
		return NULL;
	memset(grown + *room * size, 0, (wanted - *room) * size);
	*room = wanted;
	return grown;
}

#endif
