/*
 * DPDK's rte_vect.h includes every x86 intrinsic, though a build for processors without AVX can
 * call only those up to SSE4.2. The rest take longer to parse than most of Wharf's files do.
 */
#pragma GCC system_header

/* A file that chooses its instructions at run time asks for them all. */
#if defined(__AVX__) || defined(WHARF_ALL_INTRINSICS)
#include_next <immintrin.h>
#else
#include <nmmintrin.h>
#endif
