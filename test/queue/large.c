/* Limits that take too long to reach in every combination. */
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "task.h"

#define ENTRY_BYTES (1024 * MIB + 1)
#define STAMP_BYTES (MIB / 2 + 8)
#define MAX_HANDLES 16384
#define PIECES	    100000

QUEUE_SUITE(large);

static uint8_t *
map_entry(void)
{
	uint8_t *bytes =
		mmap(NULL, ENTRY_BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	cr_assert_neq(bytes, MAP_FAILED);
	return bytes;
}

Test(large, entry_of_more_than_a_gibibyte_arrives_whole)
{
	uint8_t *source = map_entry(), *target = map_entry();
	struct wharf_queue *queue;
	size_t length;

	/* Several in each chunk. The pages between them are zeros, which cost nothing. */
	for (size_t at = 0; at < ENTRY_BYTES - sizeof(at); at += STAMP_BYTES)
		memcpy(source + at, &at, sizeof(at));
	source[ENTRY_BYTES - 1] = 1;
	madvise(target, ENTRY_BYTES, MADV_HUGEPAGE);
	memset(target, BLANK, ENTRY_BYTES);

	OPEN();
	queue = QUEUE();
	OK(wharf_queue_enqueue(queue, source, ENTRY_BYTES, 0));
	OK(wharf_queue_dequeue(queue, target, ENTRY_BYTES, &length, NULL, 0));
	EQUAL(length, ENTRY_BYTES);
	SAME(target, source, ENTRY_BYTES);
}

static uint64_t
resident_bytes(void)
{
	FILE *file = fopen("/proc/self/statm", "r");
	char line[128];

	cr_assert(file != NULL && fgets(line, sizeof(line), file) != NULL);
	fclose(file);
	return strtoull(strchr(line, ' '), NULL, 10) * getpagesize();
}

Test(large, memory_that_small_entries_had_goes_back_to_the_system)
{
	const size_t budget = 64 * MIB;
	uint8_t *bytes = noise(budget - MIB);
	struct wharf_queue *queue;
	uint64_t before;

	OPEN(.owner.memory_bytes = budget);
	queue = QUEUE(.depth = budget, .max_bytes = budget);
	OK(wharf_queue_enqueue(queue, bytes, MIB, 0));
	before = resident_bytes();
	for (int idle = 0; idle < 2; idle++) {
		OK(wharf_queue_reset(queue));
		while (wharf_queue_enqueue(queue, bytes, 4000, 0) == 0)
			continue;
		cr_assert_gt(resident_bytes(), before + budget * 3 / 4);
		/* Something that lasts, so that the heap cannot simply be cut short. */
		QUEUE();
		OK(wharf_queue_reset(queue));
		if (!idle)
			OK(wharf_queue_enqueue(queue, bytes, budget - MIB, 0));
		cr_assert_lt(resident_bytes(), before + budget * 5 / 4);
	}
	EVENTUALLY(resident_bytes() < before + budget / 4);
}

/* Each takes a region. */
Test(large, a_hundred_thousand_buffers_that_are_apart_make_one_entry)
{
	struct iovec *pieces = zeroed(PIECES * sizeof(*pieces));
	uint8_t *memory[] = {noise(PIECES * 16), blank(PIECES * 16)};
	struct wharf_queue *queue;

	OPEN();
	queue = QUEUE();
	for (int way = 0; way < 2; way++) {
		for (size_t i = 0; i < PIECES; i++)
			pieces[i] = (struct iovec){memory[way] + 16 * i, 1 + i % 15};
		DONE(task_post((struct wharf_queue_request){.op = WHARF_QUEUE_OP_ENQUEUE + way,
							    .queue = queue,
							    .pieces = pieces,
							    .piece_count = PIECES}));
	}
	for (size_t i = 0; i < PIECES; i++) {
		SAME(memory[1] + 16 * i, memory[0] + 16 * i, 1 + i % 15);
		UNTOUCHED(memory[1] + 16 * i + 1 + i % 15, 15 - i % 15);
	}
}

Test(large, client_has_so_many_handles_and_no_more)
{
	struct wharf_queue **queues = zeroed(MAX_HANDLES * sizeof(void *));
	struct wharf_queue *extra;

	OPEN(.caller.depth = 4096);
	OK(wharf_queue_create(caller, "name", NULL));
	for (int i = 0; i < MAX_HANDLES; i++)
		OK(wharf_queue_attach(caller, "name", NULL, &queues[i]));
	REFUSED(wharf_queue_attach(caller, "name", NULL, &extra), EMFILE, "handles");
	EQUAL(wharf_queue_check_alive(queues, MAX_HANDLES, blank(MAX_HANDLES)), MAX_HANDLES);
	OK(wharf_queue_detach(queues[100]));
	OK(wharf_queue_attach(caller, "name", NULL, &extra));
	EQUAL(info_of(extra).handles, MAX_HANDLES);
}
