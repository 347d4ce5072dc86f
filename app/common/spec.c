#include "spec.h"

#include <stdio.h>
#include <string.h>

/* The commas between brackets divide nothing. */
static const char *
end_of_field(const char *field)
{
	field += strcspn(field, ",[");
	return *field == '[' ? strchrnul(strchrnul(field, ']'), ',') : field;
}

/* Returns what follows the key's name, or NULL. */
static const char *
find(const char *spec, const char *key)
{
	size_t length = strlen(key);

	for (const char *field = spec;; field++) {
		if (strcspn(field, ",=") == length && strncmp(field, key, length) == 0)
			return field + length;
		field = end_of_field(field);
		if (*field == '\0')
			return NULL;
	}
}

bool
spec_has(const char *spec, const char *key)
{
	return find(spec, key) != NULL;
}

bool
spec_value(const char *spec, const char *key, char *value, size_t size)
{
	const char *start = find(spec, key);

	if (start == NULL || *start++ != '=')
		return false;
	snprintf(value, size, "%.*s", (int)(end_of_field(start) - start), start);
	return true;
}
