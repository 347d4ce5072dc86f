/* A log-linear histogram: 128 buckets to each power of two, so within 0.4% of any value. */
#ifndef PERF_HISTOGRAM_H
#define PERF_HISTOGRAM_H

#include <stdint.h>

#define HISTOGRAM_BITS	  7
#define HISTOGRAM_BUCKETS ((64 - HISTOGRAM_BITS + 1) << HISTOGRAM_BITS)

struct histogram {
	uint64_t count;
	uint64_t sum;
	uint64_t buckets[HISTOGRAM_BUCKETS];
};

static inline void
histogram_add(struct histogram *histogram, uint64_t value)
{
	unsigned int shift = 63 - HISTOGRAM_BITS - __builtin_clzll(value | 1u << HISTOGRAM_BITS);

	histogram->buckets[(shift << HISTOGRAM_BITS) + (value >> shift)]++;
	histogram->count++;
	histogram->sum += value;
}

void histogram_merge(struct histogram *into, const struct histogram *from);

/* The least value that `fraction` of them are at or below. There must be some. */
double histogram_quantile(const struct histogram *histogram, double fraction);

#endif
