/* Looking into a device string, with no knowledge of drivers. */
#ifndef WHARF_CONFIG_FIELDS_H
#define WHARF_CONFIG_FIELDS_H

#include <stdbool.h>
#include <stddef.h>

/* The driver's name reads as a key with no value. */
bool wf_fields_has(const char *spec, const char *key);

/* False if the key is not there with a value. */
bool wf_fields_value(const char *spec, const char *key, char *value, size_t size);

/* Drops the blanks around its commas and equals signs, and puts its names and words in lower case.
 */
void wf_fields_tidy(char *spec);

#endif
