/* Looking through what this process has published. */
#ifndef TEST_STATS_ROWS_H
#define TEST_STATS_ROWS_H

#include "fixture.h"

struct sought {
	const char *kind;
	const char *name; /* NULL for any. */
	uint64_t parent;  /* 0 for any. */
	const char *figure;
	uint32_t flags;
};

struct found {
	unsigned int count;
	uint64_t sum; /* Of the figure. */
	/* Of the last. */
	uint64_t id;
	uint64_t time_ns;
};

#define FIND(...) rows_find((struct sought){.kind = __VA_ARGS__})

struct found rows_find(struct sought sought);

/* The name that the side's loop is published under, and its id. */
const char *name_of(const struct side *side);
uint64_t id_of(const struct side *side);

#endif
