/* Values as people read them, and as scripts do. */
#ifndef CLI_PRINT_H
#define CLI_PRINT_H

#include <stdint.h>

#include <jansson.h>

#include "fault.h"

struct words {
	char text[32];
};

/* "512 B", "1.5 MiB". */
struct words print_bytes(uint64_t bytes);
/* "20 us", "1.5 s". */
struct words print_span(double span_us);

struct short_name {
	char text[100];
};

/* Escaped, and cut short so as to leave a fault room for its cure. */
struct short_name print_name(const char *name);

/*
 * Adds any bytes to an object: under `key` if they are UTF-8, and otherwise in hexadecimal under
 * KEY_hex. Returns the object, or frees it and returns NULL. It may be given NULL.
 */
json_t *print_add_bytes(json_t *object, const char *key, const void *bytes, size_t length);

/* Prints an object as one line, and frees it. NULL stands for one that there was no memory for. */
int print_json(json_t *object, struct fault *fault);

#endif
