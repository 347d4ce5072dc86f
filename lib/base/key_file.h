/* Key files, which docs/security.md describes. */
#ifndef WHARF_BASE_KEY_FILE_H
#define WHARF_BASE_KEY_FILE_H

#include <stdint.h>

#define KEY_BYTES     32
#define KEY_FILE_KEYS 2

/* Whoever has one wipes it. */
struct key_file {
	unsigned int count;
	uint8_t keys[KEY_FILE_KEYS][KEY_BYTES]; /* The older first. No two are the same. */
};

/* Gives at least one key, or fails as wharf_device_reload_keys() says and leaves none. */
int wf_key_file_read(const char *path, struct key_file *file);

struct key_text;

/* Its two steps, for one who changes the file. The first returns a descriptor. Wipe `text` too. */
int wf_key_file_open(const char *path, struct key_text *text);
int wf_key_file_load(int fd, const char *path, struct key_text *text, struct key_file *file);

#endif
