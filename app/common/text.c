#include "text.h"

#include <ctype.h>
#include <errno.h>
#include <stdio.h>
#include <string.h>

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
	setvbuf(file, NULL, _IONBF, 0);
	length = fread(room, 1, size, file);
	if (ferror(file))
		length = -errno;
	fclose(file);
	return length;
}

char *
text_read(const char *path, const char *kind, char *room, size_t size, struct fault *fault)
{
	ssize_t length = read_all(path, room, size);

	if (length < 0)
		fault_set(fault, EXIT_FAILURE,
			  "the %s '%s' was not read (%s): check its name and permissions", kind,
			  path, strerror(-length));
	else if (length >= 2 &&
		 (memcmp(room, "\xff\xfe", 2) == 0 || memcmp(room, "\xfe\xff", 2) == 0))
		fault_set(fault, EXIT_USAGE, "the %s '%s' is UTF-16: save it as UTF-8", kind, path);
	else if (memchr(room, '\0', length) != NULL)
		fault_set(
			fault, EXIT_USAGE,
			"the %s '%s' has a NUL byte, so it is binary or UTF-16: save it as UTF-8 text",
			kind, path);
	else if ((size_t)length == size)
		fault_set(
			fault, EXIT_USAGE,
			"the %s '%s' is too long, at %zu bytes or more: check that it is the right file",
			kind, path, size);
	else {
		room[length] = '\0';
		return strncmp(room, UTF8_MARK, strlen(UTF8_MARK)) == 0 ? room + strlen(UTF8_MARK) :
									  room;
	}
	return NULL;
}

char *
text_trim(char *text)
{
	char *end = text + strlen(text);

	while (end > text && isspace((unsigned char)end[-1]))
		*--end = '\0';
	while (isspace((unsigned char)*text))
		text++;
	return text;
}
