/* Damage done on purpose to a loop's packets, both ways, whatever its driver. */
#ifndef WHARF_CORE_IMPAIR_H
#define WHARF_CORE_IMPAIR_H

#include "driver.h"

/* The chance of each, for each packet. */
struct damage {
	double loss;
	double duplication;
	double reordering;
	double corruption;
	uint64_t seed;
};

struct impair {
	bool active;
	uint64_t lost;
	struct damage damage;
	/* A reordered packet waits here for the next one to pass it. */
	struct rte_mbuf *late_in;
	struct rte_mbuf *late_out;
};

/* One packet can turn into this many: itself, its copy, and one that it passed. */
#define IMPAIR_GROWTH 3

int wf_damage_read(const struct spec *spec, struct damage *damage);

void wf_impair_init(struct impair *impair, const struct damage *damage, uint64_t salt);

/* Perhaps flips one of its bits. Returns how many of it there are to be: 0, 1 or 2. */
unsigned int wf_impair_copies(struct impair *impair, struct rte_mbuf *packet);

/* Each takes the packet, puts what becomes of it in `result`, and returns how many that is. */
unsigned int wf_impair_in(struct impair *impair, struct rte_mbuf *packet, unsigned int copies,
			  struct rte_mbuf **result);
unsigned int wf_impair_out(struct impair *impair, struct queue *queue, struct rte_mbuf *packet,
			   const struct route *route, struct rte_mbuf **result);

#endif
