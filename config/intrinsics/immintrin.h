/*
 * DPDK's rte_vect.h includes every x86 intrinsic, though a build for processors without AVX can
 * call only those up to SSE4.2. The rest take longer to parse than most of Wharf's files do.
 */
#pragma GCC system_header

#ifdef __AVX__
#include_next <immintrin.h>
#else
#include <nmmintrin.h>
#endif
