#include "keys.h"

#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "check.h"

static const char *const lines[] = {
	"wharf-key-1:000102030405060708090a0b0c0d0e0f101112131415161718191a1b1c1d1e1f546aac5f\n",
	"wharf-key-1:a0a1a2a3a4a5a6a7a8a9aaabacadaeafb0b1b2b3b4b5b6b7b8b9babbbcbdbebf71662213\n",
	"wharf-key-1:404142434445464748494a4b4c4d4e4f505152535455565758595a5b5c5d5e5fb71a4c13\n",
};

static struct file {
	char text[256];
	char path[32];
} files[32];

struct key
key_named(char name)
{
	static const uint8_t first[] = {0x00, 0xa0, 0x40};
	struct key key;

	for (size_t i = 0; i < sizeof(key.bytes); i++)
		key.bytes[i] = first[name - 'A'] + i;
	return key;
}

const char *
keys_text_file(const char *text)
{
	struct file *file = files;
	int fd;

	for (; file->path[0] != '\0'; file++) {
		if (strcmp(file->text, text) == 0)
			return file->path;
		CHECK(file + 1 < files + RTE_DIM(files), "too many key files");
	}
	/* In memory, so that nothing is left behind however the test ends. */
	fd = memfd_create("keys", 0);
	CHECK(fd >= 0 && fchmod(fd, 0600) == 0 && write(fd, text, strlen(text)) >= 0,
	      "no key file: %m");
	snprintf(file->text, sizeof(file->text), "%s", text);
	snprintf(file->path, sizeof(file->path), "/proc/self/fd/%d", fd);
	return file->path;
}

const char *
keys_file(const char *names)
{
	char text[sizeof(files[0].text)];

	snprintf(text, sizeof(text), "%s%s", lines[names[0] - 'A'],
		 names[1] == '\0' ? "" : lines[names[1] - 'A']);
	return keys_text_file(text);
}
