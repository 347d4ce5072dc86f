/*
 * Verified traffic from the fixture's client to its server, from several threads
 * at once. They all post to one endpoint and poll one completion queue on each
 * side, and check every byte, the order, and that each message arrived once.
 */
#ifndef TEST_TRAFFIC_H
#define TEST_TRAFFIC_H

#include <stdint.h>

#define TRAFFIC_THREADS_MAX 8

/* With one receiver the whole order is checked; with more, what each of them sees of it. */
void traffic_start(unsigned int senders, unsigned int receivers);

/* Returns once this many more messages have been received. */
void traffic_await(uint64_t messages);

void traffic_stop(void);

#endif
