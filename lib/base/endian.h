/* For formats that cross a wire, which are little-endian and unaligned. */
#ifndef WHARF_BASE_ENDIAN_H
#define WHARF_BASE_ENDIAN_H

#include <rte_byteorder.h>

#define WIRE __attribute__((packed, may_alias))

/* Each goes either way. */
#define le16(x) rte_le_to_cpu_16(x)
#define le32(x) rte_le_to_cpu_32(x)
#define le64(x) rte_le_to_cpu_64(x)

#endif
