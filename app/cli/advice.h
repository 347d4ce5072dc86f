/* What would make a host faster. */
#ifndef CLI_ADVICE_H
#define CLI_ADVICE_H

#include <wharf/device.h>

#include "host.h"

#define ADVICE_MAX (8 + 2 * HOST_INTERFACES_MAX)

struct tip {
	const char *topic;
	char finding[160];
	char cure[160];
};

struct advice {
	struct tip tips[ADVICE_MAX];
	unsigned int count;
};

/* Leaves out what would help none of these devices. */
void advice_give(struct advice *advice, const struct host *host,
		 const struct wharf_device_info *devices, unsigned int device_count);

#endif
