#include "config/fields.h"

#include <ctype.h>
#include <stdio.h>
#include <string.h>

#include "config/text.h"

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
wf_fields_has(const char *spec, const char *key)
{
	return find(spec, key) != NULL;
}

bool
wf_fields_value(const char *spec, const char *key, char *value, size_t size)
{
	const char *start = find(spec, key);

	if (start == NULL || *start++ != '=')
		return false;
	snprintf(value, size, "%.*s", (int)(end_of_field(start) - start), start);
	return true;
}

/* Moves `text` back to `out`, and returns its end there. */
static char *
move_back(char *out, char *text, bool lowers)
{
	for (text = wf_text_trim(text); *text != '\0'; text++)
		*out++ = lowers ? tolower((unsigned char)*text) : *text;
	return out;
}

void
wf_fields_tidy(char *spec)
{
	char *out = spec;

	for (char *field = spec, *next; field != NULL; field = next) {
		char *end = field + (end_of_field(field) - field);
		char *name = out;
		char *value = field;

		next = *end != '\0' ? end + 1 : NULL;
		*end = '\0';
		out = move_back(out, strsep(&value, "="), true);
		if (value != NULL) {
			*out++ = '=';
			/* Other values are numbers, or the names of interfaces and files. */
			out = move_back(out, value, strncmp(name, "shm=", strlen("shm=")) == 0);
		}
		*out++ = next != NULL ? ',' : '\0';
	}
}
