/* Three fixed keys, named A, B and C. A string of names is a key file, the older first. */
#ifndef TEST_KEYS_H
#define TEST_KEYS_H

#include <stdint.h>

struct key {
	uint8_t bytes[32];
};

struct key key_named(char name);

/* The path of a file with that text. It lasts as long as this process and its children. */
const char *keys_text_file(const char *text);
const char *keys_file(const char *names);

#endif
