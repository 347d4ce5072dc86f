/*
 * Clang would parse a thousand intrinsics in every file, and clang-tidy would then walk them. These
 * are all that DPDK's headers use once rte_memcpy() is gone, and clang has them built in.
 */
#pragma GCC system_header

#ifdef WHARF_ALL_INTRINSICS
#include_next <emmintrin.h>
#else
#include <stdlib.h> /* As the real one does. */

void _mm_lfence(void);
void _mm_mfence(void);
void _mm_pause(void);
void _mm_sfence(void);
#endif
