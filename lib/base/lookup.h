/*
 * wf_resolve() for a thread that must not block. Threads of the process's take lookups in turn,
 * and exist only while there are some. Nobody waits for one, since a name server can take minutes.
 */
#ifndef WHARF_BASE_LOOKUP_H
#define WHARF_BASE_LOOKUP_H

#include "base/address.h"

struct lookup;

/* NULL if there is no memory, or no thread. */
struct lookup *wf_lookup_start(const char *name, int family, const struct wharf_address *address);
/* NULL until it has finished. If it failed, the address is the one that it started with. */
const struct wharf_address *wf_lookup_answer(const struct lookup *lookup);
/* At any time. NULL is allowed. */
void wf_lookup_drop(struct lookup *lookup);

#endif
