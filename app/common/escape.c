#include "escape.h"

#include <stdio.h>
#include <string.h>

#include "config/text.h"

const char *
escape_name(const char *name, char text[ESCAPED_NAME_MAX])
{
	const char *next = name;
	const char *end = next + strnlen(name, WHARF_QUEUE_NAME_MAX);
	char *out = text;

	while (next < end) {
		size_t length = wf_text_safe_length(next, end - next);

		/* The rest of an unsafe character is then no UTF-8, and follows the same way. */
		if (length == 0) {
			out += snprintf(out, sizeof("\\xff"), "\\x%02x", (unsigned char)*next++);
			continue;
		}
		if (*next == '\\')
			*out++ = '\\';
		out = mempcpy(out, next, length);
		next += length;
	}
	*out = '\0';
	return text;
}
