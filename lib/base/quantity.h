/*
 * Sizes and times, as people type them. Letter case makes no difference. The library, the
 * programs and the libfabric provider each compile this in.
 */
#ifndef WHARF_BASE_QUANTITY_H
#define WHARF_BASE_QUANTITY_H

#include <stdbool.h>
#include <stdint.h>

/* Reads digits and K, M, G or T. Returns what follows, or NULL. */
const char *wf_scan_size(const char *text, uint64_t most, uint64_t *value);

/* Seconds, unless it has a unit. It may be 0. */
bool wf_parse_time(const char *text, uint64_t *time_us);

#endif
