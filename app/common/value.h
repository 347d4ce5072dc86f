/* Sizes, times and words, as people type them. Letter case makes no difference. */
#ifndef APP_VALUE_H
#define APP_VALUE_H

#include <stdbool.h>

#include "base/quantity.h"

bool value_parse_switch(const char *text, bool *on);

/* The words for enum wharf_policy and enum wharf_queue_mode. NULL past the last. */
const char *policy_name(unsigned int index);
const char *queue_mode_name(unsigned int index);

#endif
