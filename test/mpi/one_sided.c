/*
 * one_sided [created] [allocated] [dynamic]
 * Each one-sided operation, on each of those kinds of window, between fences and under locks.
 */
#include <stdlib.h>
#include <string.h>

#include "rank.h"

#define WORLD	MPI_COMM_WORLD
#define SUMS	1000
#define TICKETS 10
#define GUARD	0xa5

/* The place of a member in a rank's window. */
#define AT(target, member) (bases[target] + (MPI_Aint)offsetof(struct memory, member))

enum kind {
	CREATED,
	ALLOCATED,
	DYNAMIC,
};

struct memory {
	int64_t tickets;
	int64_t wide_owner;
	int32_t narrow_owner;
	double sums[SUMS];
	uint8_t bytes[MIB + 1];
};

static const char *const kind_names[] = {"created", "allocated", "dynamic"};

static MPI_Win window;
static struct memory *memory;
static MPI_Aint *bases;
static bool locking;
static uint8_t buffer[MIB + 1];

static void
window_open(enum kind kind)
{
	MPI_Aint base = 0;

	if (kind == ALLOCATED)
		MPI_Win_allocate(sizeof(*memory), 1, MPI_INFO_NULL, WORLD, &memory, &window);
	else
		memory = malloc(sizeof(*memory));
	bases = calloc(ranks, sizeof(*bases));
	EXPECT(memory != NULL && bases != NULL);
	if (kind == CREATED)
		MPI_Win_create(memory, sizeof(*memory), 1, MPI_INFO_NULL, WORLD, &window);
	if (kind == DYNAMIC) {
		MPI_Win_create_dynamic(MPI_INFO_NULL, WORLD, &window);
		MPI_Win_attach(window, memory, sizeof(*memory));
		MPI_Get_address(memory, &base);
	}
	MPI_Allgather(&base, 1, MPI_AINT, bases, 1, MPI_AINT, WORLD);
	/* A rank may touch its own memory only in an epoch, so one is open between the tests'. */
	if (locking)
		MPI_Win_lock(MPI_LOCK_EXCLUSIVE, rank, 0, window);
	else
		MPI_Win_fence(0, window);
}

static void
window_close(enum kind kind)
{
	if (locking)
		MPI_Win_unlock(rank, window);
	else
		MPI_Win_fence(MPI_MODE_NOSUCCEED, window);
	if (kind == DYNAMIC)
		MPI_Win_detach(window, memory);
	MPI_Win_free(&window);
	if (kind != ALLOCATED)
		free(memory);
	free(bases);
}

static void
change_epoch(int leaving, int lock, int entering)
{
	if (!locking) {
		MPI_Win_fence(0, window);
		return;
	}
	MPI_Win_unlock(leaving, window);
	MPI_Barrier(WORLD);
	MPI_Win_lock(lock, entering, 0, window);
}

/* All ranks call these two together. Between them, each may reach its target. */
static void
access_begin(int lock, int target)
{
	change_epoch(rank, lock, target);
}

static void
access_end(int target)
{
	change_epoch(target, MPI_LOCK_EXCLUSIVE, rank);
}

static int64_t
sum_over_ranks(int64_t value)
{
	MPI_Allreduce(MPI_IN_PLACE, &value, 1, MPI_INT64_T, MPI_SUM, WORLD);
	return value;
}

static void
put_lands_and_writes_no_further(int length)
{
	memset(memory->bytes, GUARD, length + 1);
	pattern_fill(buffer, length, rank, length);
	access_begin(MPI_LOCK_EXCLUSIVE, next);
	MPI_Put(buffer, length, MPI_BYTE, next, AT(next, bytes), length, MPI_BYTE, window);
	access_end(next);
	EXPECT(pattern_matches(memory->bytes, length, previous, length));
	EXPECT(memory->bytes[length] == GUARD);
}

static void
get_lands_and_writes_no_further(int length)
{
	memset(buffer, GUARD, length + 1);
	pattern_fill(memory->bytes, length, rank, length + 1);
	access_begin(MPI_LOCK_SHARED, next);
	MPI_Get(buffer, length, MPI_BYTE, next, AT(next, bytes), length, MPI_BYTE, window);
	access_end(next);
	EXPECT(pattern_matches(buffer, length, next, length + 1));
	EXPECT(buffer[length] == GUARD);
}

/* In these three, all ranks race at one. */
static void
accumulate_counts_each_rank_once(int target)
{
	const int rank_sum = ranks * (ranks + 1) / 2;
	double terms[SUMS];

	for (int i = 0; i < SUMS; i++) {
		memory->sums[i] = 0.5;
		terms[i] = (rank + 1) * i;
	}
	access_begin(MPI_LOCK_SHARED, target);
	MPI_Accumulate(terms, SUMS, MPI_DOUBLE, target, AT(target, sums), SUMS, MPI_DOUBLE, MPI_SUM,
		       window);
	access_end(target);
	for (int i = 0; i < SUMS; i++)
		EXPECT(memory->sums[i] == (rank == target ? 0.5 + rank_sum * i : 0.5));
}

static void
fetch_and_add_gives_each_ticket_once(int target)
{
	const int64_t first = UINT32_MAX - 1; /* The count carries into the upper half. */
	const int64_t all = (int64_t)ranks * TICKETS;
	const int64_t one = 1;
	int64_t tickets[TICKETS];

	memory->tickets = first;
	access_begin(MPI_LOCK_SHARED, target);
	for (int i = 0; i < TICKETS; i++)
		MPI_Fetch_and_op(&one, &tickets[i], MPI_INT64_T, target, AT(target, tickets),
				 MPI_SUM, window);
	access_end(target);
	EXPECT(memory->tickets == (rank == target ? first + all : first));

	memset(buffer, 0, all);
	for (int i = 0; i < TICKETS; i++) {
		EXPECT(tickets[i] >= first && tickets[i] < first + all);
		buffer[tickets[i] - first]++;
	}
	MPI_Allreduce(MPI_IN_PLACE, buffer, all, MPI_UINT8_T, MPI_SUM, WORLD);
	for (int i = 0; i < all; i++)
		EXPECT(buffer[i] == 1);
}

/* `seen` is what this rank's swap fetched, and `kept` is what its own window has. */
static void
expect_one_winner(int target, int64_t seen, int64_t kept)
{
	const int64_t winner = sum_over_ranks(seen == -1 ? rank : 0);

	EXPECT(sum_over_ranks(seen == -1) == 1);
	EXPECT(seen == (rank == winner ? -1 : winner));
	EXPECT(kept == (rank == target ? winner : -1));
}

static void
compare_and_swap_has_one_winner(int target)
{
	const int64_t wide[] = {rank, -1};
	const int32_t narrow[] = {rank, -1};
	int64_t wide_seen;
	int32_t narrow_seen;

	memory->wide_owner = -1;
	memory->narrow_owner = -1;
	access_begin(MPI_LOCK_SHARED, target);
	MPI_Compare_and_swap(&wide[0], &wide[1], &wide_seen, MPI_INT64_T, target,
			     AT(target, wide_owner), window);
	MPI_Compare_and_swap(&narrow[0], &narrow[1], &narrow_seen, MPI_INT32_T, target,
			     AT(target, narrow_owner), window);
	access_end(target);
	expect_one_winner(target, wide_seen, memory->wide_owner);
	expect_one_winner(target, narrow_seen, memory->narrow_owner);
}

static void
try_window(enum kind kind)
{
	rank_stage("%s window, %s", kind_names[kind], locking ? "locks" : "fences");
	window_open(kind);
	for (size_t i = 0; i < COUNT(lengths); i++) {
		put_lands_and_writes_no_further(lengths[i]);
		get_lands_and_writes_no_further(lengths[i]);
	}
	accumulate_counts_each_rank_once(0);
	fetch_and_add_gives_each_ticket_once(1);
	compare_and_swap_has_one_winner(ranks - 1);
	window_close(kind);
}

static enum kind
kind_named(const char *name)
{
	enum kind kind = CREATED;

	while (strcmp(name, kind_names[kind]) != 0)
		EXPECT(kind++ < DYNAMIC);
	return kind;
}

int
main(int argc, char **argv)
{
	rank_start(&argc, &argv);
	EXPECT(argc > 1);
	for (int i = 1; i < argc; i++) {
		enum kind kind = kind_named(argv[i]);

		locking = false;
		try_window(kind);
		locking = true;
		try_window(kind);
	}
	rank_stage("passed");
	return MPI_Finalize();
}
