/*
 * What rival.c needs of a library that Wharf is compared with: tagged messages to one other
 * process. A call that fails ends the program.
 */
#ifndef BENCH_RIVAL_H
#define BENCH_RIVAL_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define RIVAL_ADDRESS_BYTES 4096
#define RIVAL_WINDOW_MOST   1024
#define RIVAL_TAG	    1

/* The library's file adds to these as operations end. */
extern uint64_t rival_sent;
extern uint64_t rival_received;

/* Of the library that was loaded, which may be newer than its headers. */
const char *rival_version(void);

/* The environment chooses the transport and its settings. */
void rival_open(void *address, bool streams);
void rival_connect(const void *address);
void rival_close(void);

/* Memory from the library's own allocator. */
void *rival_allocate(size_t bytes);

/* These two return false if the library has no room now. */
bool rival_send(const void *buffer, size_t bytes);
bool rival_receive(void *buffer, size_t bytes);
void rival_poll(void);

#endif
