/* Memory that lasts until the test ends. Only the test's own thread may ask for it. */
#ifndef TEST_BYTES_H
#define TEST_BYTES_H

#include <stddef.h>

#include "check.h"

#define BLANK 0xee

#define SAME(actual, expected, length) bytes_check_same(HERE, actual, expected, length)
#define UNTOUCHED(actual, length)      bytes_check_blank(HERE, actual, length)

void *zeroed(size_t length);
/* Filled with BLANK. */
uint8_t *blank(size_t length);
/* Unlike any other buffer, and unlike any other part of itself. */
uint8_t *noise(size_t length);
void bytes_free_all(void);

/* The noise that belongs to `seed`. Any thread may call this. */
void bytes_fill(void *bytes, size_t length, uint64_t seed);

void bytes_check_same(const char *where, const void *actual, const void *expected, size_t length);
void bytes_check_blank(const char *where, const void *actual, size_t length);

#endif
