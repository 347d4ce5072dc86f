/* What the core may ask of a port that the program drives. drivers/ethdev is behind this. */
#ifndef WHARF_HOSTING_H
#define WHARF_HOSTING_H

#include <wharf/dpdk.h>

#include "common/spec.h"
#include "driver.h"

/* The only spec that wf_hosted_driver can open. No device string names that driver. */
struct hosted_spec {
	struct spec spec;
	struct wharf_hosted_options options;
};

extern const struct driver wf_hosted_driver;

int wf_hosted_find(struct link *link, uint16_t id, struct wharf_hosted_queue **queue);
struct wharf_device *wf_hosted_device(const struct wharf_hosted_queue *queue);

/* Control calls. The next loop to open takes the chosen queue, or with NULL any that is free. */
void wf_hosted_choose(struct link *link, struct wharf_hosted_queue *queue);
void wf_hosted_update(struct link *link, bool link_up);

/* For its runner: when it next needs a poll or a drain. Whatever comes sooner calls `wake`. */
uint64_t wf_guest_doze(struct queue *queue);

#endif
