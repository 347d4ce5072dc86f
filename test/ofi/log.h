/* What the provider writes in libfabric's log. */
#ifndef TEST_OFI_LOG_H
#define TEST_OFI_LOG_H

#include <rdma/fabric.h>
#include <rdma/providers/fi_log.h>

/* From now on its lines are kept, at this level and above. Those from before are forgotten. */
void log_listen(enum fi_log_level level);
/* Where `words` first are in them, or NULL. */
const char *log_find(const char *words);

#endif
