/*
 * A board is memory in which one process publishes its figures, for itself and others to read.
 * Releases read each other's, so this layout is fixed. All that may vary is written in the board.
 *
 * It is a System V segment that is already marked for removal, so it goes with its process however
 * that ends. Unlike a descriptor in /proc, it can be read when setcap has given the process
 * privileges; and unlike a socket, from any network namespace and with no thread to answer.
 *
 * A board has sheets, and a sheet has one writer and two pages. The writer fills the page that is
 * not current, and then raises the sheet's edition. So it never waits, and wherever it is stopped,
 * there is a whole page to read.
 */
#ifndef WHARF_BASE_BOARD_LAYOUT_H
#define WHARF_BASE_BOARD_LAYOUT_H

#include <stdatomic.h>
#include <stdint.h>

/* "wharfst1" */
#define BOARD_MAGIC UINT64_C(0x3174736672616877)
/* For its owner alone. The bit for executing means nothing, but that few other segments have it. */
#define BOARD_MODE 0700

/* What a reader takes. A writer must keep within them. */
#define BOARD_SHEETS_MAX       64
#define BOARD_PAGE_WORDS_MAX   32768
#define BOARD_LEGEND_WORDS_MAX 4096
#define BOARD_KINDS_MAX	       64
#define BOARD_FIGURES_MAX      2048 /* Of all kinds together. */
#define BOARD_NAME_WORDS_MAX   32

typedef _Atomic uint64_t board_word;

/* The first words. Places and lengths are in words too, and a text is padded with zeros. */
enum board_head {
	HEAD_MAGIC, /* It is written last. */
	HEAD_INSTANCE,
	/* A line for each kind: its name, then its figures', with a + before each count. */
	HEAD_LEGEND_AT,
	HEAD_LEGEND_WORDS,
	HEAD_SHEETS,
	HEAD_EDITIONS_AT, /* A word for each sheet. 0 if it has never been written. */
	HEAD_PAGES_AT,	  /* Two for each sheet. The edition's lowest bit says which is current. */
	HEAD_PAGE_WORDS,
	HEAD_PROGRAM,
	HEAD_WORDS = HEAD_PROGRAM + 4,
};

enum board_page {
	PAGE_END, /* Of its rows. */
	PAGE_TIME_NS,
	PAGE_ROWS,
};

/* The name follows, and then a word for each of its kind's figures. */
enum board_row {
	ROW_KIND, /* Its line in the legend, from 0. */
	ROW_ID,
	ROW_PARENT,
	ROW_NAME_WORDS,
	ROW_NAME,
};

#endif
