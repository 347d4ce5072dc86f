/* The owner of the queues, and what it stands on. It serves nobody until it is made to. */
#ifndef DAEMON_OWNER_H
#define DAEMON_OWNER_H

#include <wharf/queue_owner.h>

#include "settings.h"

struct owner {
	struct wharf_device *device;
	struct wharf_loop *loop;
	struct wharf_queue_owner *queues;
};

/* With the file's queues. Close it even if this fails. */
int owner_open(struct owner *owner, const struct settings *settings, struct fault *fault);

/* The same on the simulator, so that the library judges the settings and no port is touched. */
int owner_rehearse(const struct settings *settings, struct fault *fault);

struct wharf_queue_owner_info owner_info(const struct owner *owner);

void owner_close(struct owner *owner);

#endif
