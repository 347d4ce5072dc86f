/*
 * Publishing figures.
 *
 *   layout.h     what other processes see
 *   figures.c    the names
 *   board.c      this process's boards, and sharing out their sheets
 *   sheet.c      writing one
 *   read.c       reading a board, which may be lying
 *   list.c       finding boards
 *   telemetry.c  DPDK's way to read this process's
 */
#ifndef WHARF_BASE_BOARD_BOARD_H
#define WHARF_BASE_BOARD_BOARD_H

#include <wharf/stats.h>

#include "base/board/figures.h"
#include "base/board/layout.h"

/* The least time between two editions of a loop's sheet, or an owner's. */
#define SHEET_PERIOD_NS UINT64_C(100000000)

#define BOARDS		 256
#define BOARD_SHEETS	 16
#define BOARD_PAGE_WORDS 8192
#define BOARD_PAGES_AT	 1024
#define BOARD_BYTES	 ((BOARD_PAGES_AT + BOARD_SHEETS * 2 * BOARD_PAGE_WORDS) * sizeof(uint64_t))

/* One thread at a time uses it. All zero is one that is not open, on which nothing is written. */
struct sheet {
	board_word *edition;
	board_word *pages;
	board_word *draft;
	uint32_t end;
	uint32_t place;
};

struct row {
	enum row_kind kind;
	uint64_t id;
	uint64_t parent;
	const char *name;
	const void *values[KIND_PARTS];
};

/* board.c */

/* Any thread may take one. */
uint64_t wf_row_id(void);

/* Nothing fails for want of a sheet: its object is just not published. */
void wf_sheet_open(struct sheet *sheet);
void wf_sheet_close(struct sheet *sheet);

static inline bool
wf_sheet_is_open(const struct sheet *sheet)
{
	return sheet->edition != NULL;
}

/* One of this process's, which stays until it is released. NULL if there is none there. */
const board_word *wf_board_hold(unsigned int index);
void wf_board_release(unsigned int index);

/* sheet.c */

/* Returns how many words that took. What does not fit in `most` is left out. */
uint32_t wf_board_write_text(board_word *words, uint32_t most, const char *text);

/* For a sheet that is open. They take no lock and never wait. */
void wf_sheet_begin(struct sheet *sheet);
/* A row that does not fit is left out. */
void wf_sheet_add(struct sheet *sheet, const struct row *row);
void wf_sheet_publish(struct sheet *sheet);

/* read.c */

struct audience {
	int (*each)(const struct wharf_stats_row *row, void *context);
	void *context;
};

/* Returns as wharf_stats_list() does. What makes no sense is passed over. */
int wf_board_read(const board_word *board, size_t bytes, uint32_t pid,
		  const struct audience *audience);

/* telemetry.c */

/* Only the first call does anything. */
void wf_telemetry_start(void);

#endif
