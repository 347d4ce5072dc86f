/* Looking into a device string, as the library reads one. */
#ifndef APP_SPEC_H
#define APP_SPEC_H

#include <stdbool.h>
#include <stddef.h>

/* The driver's name reads as a key with no value. */
bool spec_has(const char *spec, const char *key);

/* False if the key is not there with a value. */
bool spec_value(const char *spec, const char *key, char *value, size_t size);

#endif
