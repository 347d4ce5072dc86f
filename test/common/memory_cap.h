#ifndef TEST_MEMORY_CAP_H
#define TEST_MEMORY_CAP_H

#include <stddef.h>

/* From now on, this process can take only so much more. A sanitizer's own needs make it void. */
void memory_cap(size_t more_bytes);

#endif
