#include "histogram.h"

void
histogram_merge(struct histogram *into, const struct histogram *from)
{
	into->count += from->count;
	into->sum += from->sum;
	for (unsigned int i = 0; i < HISTOGRAM_BUCKETS; i++)
		into->buckets[i] += from->buckets[i];
}

static double
middle_of(unsigned int bucket)
{
	unsigned int row = bucket >> HISTOGRAM_BITS;
	unsigned int shift = row == 0 ? 0 : row - 1;
	uint64_t least = (uint64_t)(bucket - (shift << HISTOGRAM_BITS)) << shift;

	return (double)least + (double)((UINT64_C(1) << shift) - 1) / 2;
}

double
histogram_quantile(const struct histogram *histogram, double fraction)
{
	unsigned int bucket = 0;
	uint64_t seen = histogram->buckets[0];

	while ((double)seen < fraction * (double)histogram->count)
		seen += histogram->buckets[++bucket];
	return middle_of(bucket);
}
