/* The lengths at which a transfer changes its shape. */
#ifndef TEST_SIZES_H
#define TEST_SIZES_H

#include <stddef.h>
#include <stdint.h>

#define SIZES_END SIZE_MAX

/* For the client's device, ending in SIZES_END. */
const size_t *sizes(void);

#endif
