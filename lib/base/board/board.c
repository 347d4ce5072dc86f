/* This process's boards, and sharing out their sheets. */
#include "base/board/board.h"

#include <errno.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/shm.h>

#include <rte_bitops.h>
#include <rte_string_fns.h>

#define EDITIONS_AT  HEAD_WORDS
#define LEGEND_AT    (EDITIONS_AT + BOARD_SHEETS)
#define LEGEND_WORDS (BOARD_PAGES_AT - LEGEND_AT)
#define ALL_TAKEN    (RTE_BIT32(BOARD_SHEETS) - 1)

/* No loop's runner ever takes it. */
static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static uint64_t instance;
static struct board {
	board_word *words;
	uint32_t taken; /* A bit for each sheet. */
	uint32_t holds; /* Those, and its readers. */
} boards[BOARDS];

uint64_t
wf_row_id(void)
{
	static _Atomic uint64_t last;

	return atomic_fetch_add_explicit(&last, 1, memory_order_relaxed) + 1;
}

/* A sandbox may refuse the segment. The figures are then for this process alone. */
static void *
map(void)
{
	int id = shmget(IPC_PRIVATE, BOARD_BYTES, BOARD_MODE | SHM_NORESERVE);
	void *memory = MAP_FAILED;

	if (id >= 0) {
		memory = shmat(id, NULL, 0);
		shmctl(id, IPC_RMID, NULL);
	}
	if (memory == MAP_FAILED)
		memory = mmap(NULL, BOARD_BYTES, PROT_READ | PROT_WRITE,
			      MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	if (memory == MAP_FAILED)
		return NULL;
	/* Or a child would keep it on show after this process has gone. */
	madvise(memory, BOARD_BYTES, MADV_DONTFORK);
	return memory;
}

static uint32_t
write_legend(board_word *words)
{
	char text[LEGEND_WORDS * sizeof(uint64_t)] = "";

	for (const struct kind_of_row *kind = wf_row_kinds; kind < wf_row_kinds + ROW_KINDS;
	     kind++) {
		rte_strlcat(text, kind->name, sizeof(text));
		for (size_t part = 0; part < KIND_PARTS && kind->parts[part] != NULL; part++) {
			for (const struct figure *each = kind->parts[part]; each->name != NULL;
			     each++) {
				rte_strlcat(text, each->is_count ? " +" : " ", sizeof(text));
				rte_strlcat(text, each->name, sizeof(text));
			}
		}
		rte_strlcat(text, "\n", sizeof(text));
	}
	return wf_board_write_text(words, LEGEND_WORDS, text);
}

static board_word *
create(void)
{
	board_word *words = map();

	if (words == NULL)
		return NULL;
	/* It is short enough for a double, which is all that some readers of JSON have. */
	while (instance == 0)
		instance = (uint64_t)arc4random() << 16 ^ arc4random();
	words[HEAD_INSTANCE] = instance;
	words[HEAD_LEGEND_AT] = LEGEND_AT;
	words[HEAD_LEGEND_WORDS] = write_legend(&words[LEGEND_AT]);
	words[HEAD_SHEETS] = BOARD_SHEETS;
	words[HEAD_EDITIONS_AT] = EDITIONS_AT;
	words[HEAD_PAGES_AT] = BOARD_PAGES_AT;
	words[HEAD_PAGE_WORDS] = BOARD_PAGE_WORDS;
	wf_board_write_text(&words[HEAD_PROGRAM], HEAD_WORDS - HEAD_PROGRAM,
			    program_invocation_short_name);
	words[HEAD_MAGIC] = BOARD_MAGIC;
	return words;
}

static void
take_sheet(struct board *board, struct sheet *sheet)
{
	size_t index = rte_bsf32(~board->taken);

	board->taken |= RTE_BIT32(index);
	board->holds++;
	*sheet = (struct sheet){
		.edition = &board->words[EDITIONS_AT + index],
		.pages = &board->words[BOARD_PAGES_AT + index * 2 * BOARD_PAGE_WORDS],
		.place = (board - boards) * BOARD_SHEETS + index,
	};
}

void
wf_sheet_open(struct sheet *sheet)
{
	struct board *board = boards;

	wf_telemetry_start();
	pthread_mutex_lock(&mutex);
	while (board < boards + BOARDS && board->taken == ALL_TAKEN)
		board++;
	if (board < boards + BOARDS && (board->words != NULL || (board->words = create()) != NULL))
		take_sheet(board, sheet);
	pthread_mutex_unlock(&mutex);
}

void
wf_sheet_close(struct sheet *sheet)
{
	unsigned int index = sheet->place / BOARD_SHEETS;

	if (!wf_sheet_is_open(sheet))
		return;
	wf_sheet_begin(sheet);
	wf_sheet_publish(sheet);
	pthread_mutex_lock(&mutex);
	boards[index].taken &= ~RTE_BIT32(sheet->place % BOARD_SHEETS);
	pthread_mutex_unlock(&mutex);
	wf_board_release(index);
	*sheet = (struct sheet){0};
}

const board_word *
wf_board_hold(unsigned int index)
{
	const board_word *words;

	pthread_mutex_lock(&mutex);
	words = boards[index].words;
	boards[index].holds += words != NULL;
	pthread_mutex_unlock(&mutex);
	return words;
}

void
wf_board_release(unsigned int index)
{
	struct board *board = &boards[index];

	pthread_mutex_lock(&mutex);
	if (--board->holds == 0) {
		/* It detaches a segment too. */
		munmap((void *)board->words, BOARD_BYTES);
		board->words = NULL;
	}
	pthread_mutex_unlock(&mutex);
}
