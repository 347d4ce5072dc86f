/* A completion queue as a waitable: arming it, moderating it and waiting for it. */
#ifndef WHARF_CORE_NOTIFY_ARMING_H
#define WHARF_CORE_NOTIFY_ARMING_H

#include "core/cq.h"

void wf_arming_init(struct wharf_cq *cq, const struct wharf_cq_options *settings);

int wf_moderation_check(uint64_t count, uint32_t depth);

/* Turns WHARF_ARM_* flags into a condition, or refuses them. */
int wf_arming_read(uint32_t flags, struct condition *condition);

#endif
