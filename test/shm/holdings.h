/* What a process has of the kernel's, as /proc tells it. */
#ifndef TEST_SHM_HOLDINGS_H
#define TEST_SHM_HOLDINGS_H

#include <stdbool.h>
#include <sys/types.h>

/* Each counts those that have these words in their names. "" is in any. */
unsigned int count_descriptors(pid_t process, const char *words);
unsigned int count_mappings(pid_t process, const char *words);

/* As a limit on descriptors, this leaves it none to open. */
int lowest_free_descriptor(pid_t process);
/* Sets the soft limit, and returns what that was. */
unsigned long limit_descriptors(pid_t process, unsigned long limit);

/* Whether it takes no processor time at all, for a while. */
bool stays_asleep(pid_t process);

#endif
