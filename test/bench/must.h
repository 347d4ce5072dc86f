/* A benchmark ends at the first thing that fails. */
#ifndef BENCH_MUST_H
#define BENCH_MUST_H

#include <err.h>
#include <stdlib.h>

#include <wharf/wharf.h>

static inline int
must(int result)
{
	if (result < 0)
		errx(EXIT_FAILURE, "%s", wharf_error());
	return result;
}

#endif
