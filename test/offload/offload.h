/* What the tests of a device that moves bytes share. They run on TEST_LINK=verbs, and on sim. */
#ifndef TEST_OFFLOAD_H
#define TEST_OFFLOAD_H

#include "kinds.h"

#define LEAST	   (16 * KIB)
#define LEAST_KEYS "offload=16K"

#define EVERY_RIGHT (READ_WRITE | WHARF_ACCESS_ATOMIC)

/* As START(), on devices that move what has LEAST bytes. */
#define START_OFFLOADING(...) offload_start((struct setup){__VA_ARGS__})

#define MANUAL .server.loop.flags = WHARF_LOOP_MANUAL, .client.loop.flags = WHARF_LOOP_MANUAL

void offload_start(struct setup setup);

/* Until it has rails, a channel's transfers go in frames. This gives it one in each direction. */
void offload_warm_up(struct side *side, struct side *target);

uint64_t offloaded(const struct side *side);

struct wharf_region *direct_region(const struct side *side, void *base, size_t length,
				   uint32_t access);
/* Reads the region's first byte until that needs no CPU at the target. Returns `remote`. */
struct wharf_remote direct_lease(struct side *side, struct wharf_remote remote);

struct job *post_add(struct side *side, uint64_t *old, uint64_t addend, struct wharf_remote remote);
struct job *post_compare_swap(struct side *side, uint64_t *old, uint64_t expected, uint64_t desired,
			      struct wharf_remote remote);

#endif
