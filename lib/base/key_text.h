/* What a key file says, apart from where it is kept. */
#ifndef WHARF_BASE_KEY_TEXT_H
#define WHARF_BASE_KEY_TEXT_H

#include <stddef.h>

#include "base/key_file.h"

#define KEY_TEXT_MAX 16384

/* Whoever has one wipes it. */
struct key_text {
	char name[160]; /* The file's, cut so that a sentence has room for its cure. */
	size_t length;
	char bytes[KEY_TEXT_MAX + 1]; /* One more, so that what is too long is seen to be. */
};

/* Makes it empty. */
void wf_key_text_init(struct key_text *text, const char *path);

/* Gives at least one key, or fails with -EBADMSG or -EPROTONOSUPPORT. */
int wf_key_text_parse(const struct key_text *text, struct key_file *file);

/* -EINVAL: the text would be too long to read again. */
int wf_key_text_append(struct key_text *text, const uint8_t key[KEY_BYTES]);

/* Takes out each copy of the key, and leaves the comments. The text has been parsed. */
void wf_key_text_remove(struct key_text *text, const uint8_t key[KEY_BYTES]);

#endif
