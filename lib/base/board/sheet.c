/* Writing a sheet. */
#include "base/board/board.h"

#include <string.h>
#include <time.h>

#include <rte_common.h>

#include "base/clock.h"

/* A reader that sees any word of a later page then sees that the edition has moved on. */
static inline void
put(board_word *word, uint64_t value)
{
	atomic_store_explicit(word, value, memory_order_release);
}

uint32_t
wf_board_write_text(board_word *words, uint32_t most, const char *text)
{
	size_t left = strnlen(text, most * sizeof(uint64_t));
	uint32_t count = 0;

	while (left > 0) {
		size_t length = RTE_MIN(left, sizeof(uint64_t));
		uint64_t word = 0;

		memcpy(&word, text, length);
		put(&words[count++], word);
		text += length;
		left -= length;
	}
	return count;
}

static uint64_t
next_edition(const struct sheet *sheet)
{
	return atomic_load_explicit(sheet->edition, memory_order_relaxed) + 1;
}

void
wf_sheet_begin(struct sheet *sheet)
{
	sheet->draft = sheet->pages + next_edition(sheet) % 2 * BOARD_PAGE_WORDS;
	sheet->end = PAGE_ROWS;
}

void
wf_sheet_add(struct sheet *sheet, const struct row *row)
{
	const struct kind_of_row *kind = &wf_row_kinds[row->kind];
	board_word *words = sheet->draft + sheet->end;
	uint32_t room = BOARD_PAGE_WORDS - sheet->end;
	uint32_t used;

	if (room < ROW_NAME + BOARD_NAME_WORDS_MAX)
		return;
	used = wf_board_write_text(&words[ROW_NAME], BOARD_NAME_WORDS_MAX, row->name);
	put(&words[ROW_KIND], row->kind);
	put(&words[ROW_ID], row->id);
	put(&words[ROW_PARENT], row->parent);
	put(&words[ROW_NAME_WORDS], used);
	used += ROW_NAME;
	for (size_t part = 0; part < KIND_PARTS && kind->parts[part] != NULL; part++) {
		for (const struct figure *each = kind->parts[part]; each->name != NULL; each++) {
			if (used == room)
				return;
			put(&words[used++], wf_figure_read(each, row->values[part]));
		}
	}
	sheet->end += used;
}

void
wf_sheet_publish(struct sheet *sheet)
{
	struct timespec now;

	/* Wharf's own clock means nothing to a reader that has no EAL. */
	clock_gettime(CLOCK_MONOTONIC, &now);
	put(&sheet->draft[PAGE_END], sheet->end);
	put(&sheet->draft[PAGE_TIME_NS], now.tv_sec * SECOND + now.tv_nsec);
	put(sheet->edition, next_edition(sheet));
}
