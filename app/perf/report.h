/* Results, and how they are printed. */
#ifndef PERF_REPORT_H
#define PERF_REPORT_H

#include <stdio.h>

#include "operations.h"

/* One size of one test, over all loops: so far, or when it has finished. */
struct result {
	struct plan plan;
	char driver[16];
	unsigned int loops;
	bool lcores;
	uint64_t count;
	uint64_t errors;
	uint64_t retransmits;
	uint64_t offloaded_bytes;
	double seconds;
	bool has_latency;
	double mean_us;
	double p50_us;
	double p99_us;
	double p999_us;
	double max_us;
};

/* Prints a row of the table, under its heading if it is the `first`; or a line of JSON. */
void report_result(const struct result *result, bool first, bool json);

/* Describes a test that is under way, with no newline. */
void report_progress(FILE *stream, const struct result *result);

#endif
