#include "escape.h"

#include <stdio.h>
#include <string.h>

#include <rte_common.h>

/* Returns the character's length, or 0 if it is none. mbrtowc() would depend on the locale. */
static size_t
decode(const unsigned char *bytes, size_t left, uint32_t *code)
{
	static const uint32_t least[] = {[2] = 0x80, [3] = 0x800, [4] = 0x10000};
	size_t length = 0;

	while ((bytes[0] & 0x80 >> length) != 0)
		length++;
	*code = bytes[0] & 0xff >> length;
	if (length == 0)
		return 1;
	if (length == 1 || length > 4 || length > left)
		return 0;
	for (size_t i = 1; i < length; i++) {
		if ((bytes[i] & 0xc0) != 0x80)
			return 0;
		*code = *code << 6 | (bytes[i] & 0x3f);
	}
	return *code >= least[length] && *code <= 0x10ffff ? length : 0;
}

static bool
is_safe(uint32_t code)
{
	static const uint32_t unsafe[][2] = {
		{0x00, 0x1f},	  {0x7f, 0x9f}, {0x061c, 0x061c}, /* The Arabic letter mark. */
		{0x200b, 0x200b},				  /* A space with no width. */
		{0x200e, 0x200f},				  /* Marks of direction. */
		{0x2028, 0x202e}, /* Separators of lines, embeddings and overrides. */
		{0x2066, 0x2069}, /* Isolates. */
		{0xd800, 0xdfff}, /* Surrogates. */
		{0xfeff, 0xfeff}, /* The byte order mark. */
	};

	for (size_t i = 0; i < RTE_DIM(unsafe); i++)
		if (code >= unsafe[i][0] && code <= unsafe[i][1])
			return false;
	return true;
}

const char *
escape_name(const char *name, char text[ESCAPED_NAME_MAX])
{
	const unsigned char *next = (const unsigned char *)name;
	const unsigned char *end = next + strnlen(name, WHARF_QUEUE_NAME_MAX);
	char *out = text;

	while (next < end) {
		uint32_t code;
		size_t length = decode(next, end - next, &code);

		/* The rest of an unsafe character is then no UTF-8, and follows the same way. */
		if (length == 0 || !is_safe(code)) {
			out += snprintf(out, sizeof("\\xff"), "\\x%02x", *next++);
			continue;
		}
		if (code == '\\')
			*out++ = '\\';
		out = mempcpy(out, next, length);
		next += length;
	}
	*out = '\0';
	return text;
}

bool
escape_is_printable(const char *text)
{
	size_t length;
	uint32_t code;

	for (size_t left = strlen(text); left > 0; left -= length, text += length) {
		length = decode((const unsigned char *)text, left, &code);
		if (length == 0 || !is_safe(code))
			return false;
	}
	return true;
}
