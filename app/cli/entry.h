/* What is known of an entry besides its bytes, from the completion of a dequeue or a peek. */
#ifndef CLI_ENTRY_H
#define CLI_ENTRY_H

#include <jansson.h>

#include <wharf/queue.h>

/* NULL if there is no memory. */
json_t *entry_json(const struct wharf_queue_completion *done, const char *context);

void entry_print(const struct wharf_queue_completion *done, const char *context);

#endif
