/* What rte_vect.h asks gcc for, where it asks clang for immintrin.h: see there. */
#pragma GCC system_header

#ifdef __AVX__
#include_next <x86intrin.h>
#else
#include <nmmintrin.h>
#endif
