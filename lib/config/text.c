#include "config/text.h"

#include <ctype.h>
#include <errno.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>

#include <rte_common.h>

#define UTF8_MARK "\xef\xbb\xbf"

/* Returns how many bytes, or -errno. */
static ssize_t
read_all(const char *path, char *room, size_t size)
{
	FILE *file = fopen(path, "re");
	ssize_t length;

	if (file == NULL)
		return -errno;
	/* It may be a secret, and a buffer could not be wiped. */
	(void)setvbuf(file, NULL, _IONBF, 0);
	length = fread(room, 1, size, file);
	if (ferror(file))
		length = -errno;
	(void)fclose(file);
	return length;
}

char *
wf_text_read(const char *path, const char *kind, char *room, size_t size, struct mistake *mistake)
{
	ssize_t length = read_all(path, room, size);

	if (length < 0)
		wf_mistake(mistake, (int)-length,
			   "the %s '%.200s' was not read (%s): check its name and permissions",
			   kind, path, strerror(-length));
	else if (length >= 2 &&
		 (memcmp(room, "\xff\xfe", 2) == 0 || memcmp(room, "\xfe\xff", 2) == 0))
		wf_mistake(mistake, EINVAL, "the %s '%.200s' is UTF-16: save it as UTF-8", kind,
			   path);
	else if (memchr(room, '\0', length) != NULL)
		wf_mistake(
			mistake, EINVAL,
			"the %s '%.200s' has a NUL byte, so it is binary or UTF-16: save it as UTF-8 text",
			kind, path);
	else if ((size_t)length == size)
		wf_mistake(
			mistake, EINVAL,
			"the %s '%.200s' is too long, at %zu bytes or more: check that it is the right file",
			kind, path, size);
	else {
		room[length] = '\0';
		return strncmp(room, UTF8_MARK, strlen(UTF8_MARK)) == 0 ? room + strlen(UTF8_MARK) :
									  room;
	}
	return NULL;
}

char *
wf_text_trim(char *text)
{
	char *end = text + strlen(text);

	while (end > text && isspace((unsigned char)end[-1]))
		*--end = '\0';
	while (isspace((unsigned char)*text))
		text++;
	return text;
}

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

size_t
wf_text_safe_length(const char *text, size_t left)
{
	uint32_t code;
	size_t length = decode((const unsigned char *)text, left, &code);

	return length != 0 && is_safe(code) ? length : 0;
}

bool
wf_text_is_printable(const char *text)
{
	size_t length;

	for (size_t left = strlen(text); left > 0; left -= length, text += length) {
		length = wf_text_safe_length(text, left);
		if (length == 0)
			return false;
	}
	return true;
}
