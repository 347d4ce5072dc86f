#include "rank.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

int rank, ranks, next, previous;

const int lengths[8] = {0, 1, 1500, 4096, 4097, 32768, 32769, MIB};

void
rank_start(int *argc, char ***argv)
{
	MPI_Init(argc, argv);
	MPI_Comm_rank(MPI_COMM_WORLD, &rank);
	MPI_Comm_size(MPI_COMM_WORLD, &ranks);
	EXPECT(ranks > 1);
	next = (rank + 1) % ranks;
	previous = (rank + ranks - 1) % ranks;
}

void
rank_stage(const char *format, ...)
{
	va_list arguments;

	MPI_Barrier(MPI_COMM_WORLD);
	if (rank != 0)
		return;
	va_start(arguments, format);
	vprintf(format, arguments);
	va_end(arguments);
	putchar('\n');
	fflush(stdout);
}

void
rank_fail(const char *file, int line, const char *condition)
{
	fprintf(stderr, "%s:%d: rank %d expected %s\n", file, line, rank, condition);
	MPI_Abort(MPI_COMM_WORLD, EXIT_FAILURE);
	abort();
}

static uint8_t
pattern_at(size_t place, int author, int serial)
{
	return ((uint32_t)place + 7919U * author + 104729U * serial + 1) * 2654435761U >> 24;
}

void
pattern_fill(uint8_t *bytes, size_t length, int author, int serial)
{
	for (size_t i = 0; i < length; i++)
		bytes[i] = pattern_at(i, author, serial);
}

bool
pattern_matches(const uint8_t *bytes, size_t length, int author, int serial)
{
	for (size_t i = 0; i < length; i++) {
		if (bytes[i] != pattern_at(i, author, serial))
			return false;
	}
	return true;
}
