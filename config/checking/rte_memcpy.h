/*
 * For the linter and the sanitizers, which understand memcpy(). DPDK's own is half of all the code
 * that its headers bring in, and Wharf never calls it.
 */
#pragma GCC system_header

#include <string.h>

#define rte_memcpy memcpy
