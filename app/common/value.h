/* Sizes, times and words, as people type them. Letter case makes no difference. */
#ifndef APP_VALUE_H
#define APP_VALUE_H

#include <stdbool.h>
#include <stdint.h>

/* Reads digits and K, M, G or T. Returns what follows, or NULL. */
const char *value_scan_size(const char *text, uint64_t most, uint64_t *value);

/* Seconds, unless it has a unit. It may be 0. */
bool value_parse_time(const char *text, uint64_t *time_us);

bool value_parse_switch(const char *text, bool *on);

/* The words for enum wharf_policy and enum wharf_queue_mode. NULL past the last. */
const char *policy_name(unsigned int index);
const char *queue_mode_name(unsigned int index);

#endif
