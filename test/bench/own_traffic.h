/* A loop that sends 64-byte messages to itself, and so needs no other core. */
#ifndef BENCH_OWN_TRAFFIC_H
#define BENCH_OWN_TRAFFIC_H

#include <wharf/wharf.h>

struct own_traffic;

/* One message is then in flight. Free it once the loop has closed. */
struct own_traffic *own_traffic_open(struct wharf_loop *loop, uint32_t flags);

/* Puts a whole window in flight. */
void own_traffic_fill(struct own_traffic *traffic);

/* Returns the messages a second that arrive. */
double own_traffic_rate(struct own_traffic *traffic, double seconds);

#endif
