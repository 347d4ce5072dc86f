/* CRC32C. */
#ifndef WHARF_TRANSPORT_CHECKSUM_H
#define WHARF_TRANSPORT_CHECKSUM_H

#include <stddef.h>
#include <stdint.h>

uint32_t wf_checksum(const void *bytes, size_t length);

/* Copies `length` bytes to follow the `head` that `bytes` has, and gives the checksum of both. */
uint32_t wf_checksum_append(void *bytes, size_t head, const void *from, size_t length);

#endif
