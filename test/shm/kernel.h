/* The kernel's copying between processes: watching it, and having it refused. */
#ifndef TEST_SHM_KERNEL_H
#define TEST_SHM_KERNEL_H

#include <stdatomic.h>

/* Calls of process_vm_readv() by this process. */
extern atomic_uint kernel_copies;
/* If this is set, the process stops itself as the next begins. */
extern atomic_bool kernel_stops_copier;

/* As a container's seccomp filter does. Call it before there are threads. */
void kernel_forbid_copying(void *unused);
/* Closes this process to all but root, as one that has changed its user is. */
void kernel_hide_process(void *unused);

#endif
