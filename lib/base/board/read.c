/* Reading a board. Its writer may change it at any time, so only copies are looked into. */
#include "base/board/board.h"

#include <stdlib.h>
#include <string.h>

#include "base/error.h"

/* An honest writer leaves a page alone for far longer than a copy takes. */
#define TRIES 8

#define WORD_LETTERS	"abcdefghijklmnopqrstuvwxyz0123456789_"
#define WORD_LENGTH_MAX 63

/* Each copy has a word to spare, which ends a text that fills it. */
struct reading {
	uint64_t head[HEAD_WORDS + 1];
	uint64_t legend[BOARD_LEGEND_WORDS_MAX + 1];
	uint64_t name[BOARD_NAME_WORDS_MAX + 1];
	uint64_t page[BOARD_PAGE_WORDS_MAX];
	uint32_t pid;
	uint32_t kind_count;
	uint32_t figure_count;
	struct kind {
		const char *name;
		struct wharf_figure *figures;
		uint32_t count;
	} kinds[BOARD_KINDS_MAX];
	struct wharf_figure figures[BOARD_FIGURES_MAX];
};

static void
copy(uint64_t *to, const board_word *from, uint64_t count)
{
	for (uint64_t i = 0; i < count; i++)
		to[i] = atomic_load_explicit(&from[i], memory_order_acquire);
}

static bool
is_within(uint64_t at, uint64_t count, uint64_t words)
{
	return at <= words && count <= words - at;
}

static bool
is_sound(const uint64_t *head, uint64_t words)
{
	return head[HEAD_MAGIC] == BOARD_MAGIC && head[HEAD_SHEETS] <= BOARD_SHEETS_MAX &&
	       head[HEAD_LEGEND_WORDS] <= BOARD_LEGEND_WORDS_MAX &&
	       head[HEAD_PAGE_WORDS] >= PAGE_ROWS &&
	       head[HEAD_PAGE_WORDS] <= BOARD_PAGE_WORDS_MAX &&
	       is_within(head[HEAD_LEGEND_AT], head[HEAD_LEGEND_WORDS], words) &&
	       is_within(head[HEAD_EDITIONS_AT], head[HEAD_SHEETS], words) &&
	       is_within(head[HEAD_PAGES_AT], head[HEAD_SHEETS] * 2 * head[HEAD_PAGE_WORDS], words);
}

static bool
is_word(const char *text)
{
	size_t length = strspn(text, WORD_LETTERS);

	return length > 0 && length <= WORD_LENGTH_MAX && text[length] == '\0';
}

static bool
read_kind(struct reading *reading, char *line, struct kind *kind)
{
	*kind = (struct kind){strsep(&line, " "), &reading->figures[reading->figure_count], 0};
	for (; line != NULL; kind->count++) {
		const char *name = strsep(&line, " ");
		bool is_count = *name == '+';

		if (reading->figure_count == BOARD_FIGURES_MAX || !is_word(name + is_count))
			return false;
		reading->figures[reading->figure_count++] = (struct wharf_figure){
			.name = name + is_count, .flags = is_count ? WHARF_FIGURE_COUNT : 0};
	}
	return is_word(kind->name);
}

static bool
read_legend(struct reading *reading, const board_word *board)
{
	char *rest = (char *)reading->legend;

	copy(reading->legend, &board[reading->head[HEAD_LEGEND_AT]],
	     reading->head[HEAD_LEGEND_WORDS]);
	while (rest != NULL && *rest != '\0') {
		if (reading->kind_count == BOARD_KINDS_MAX ||
		    !read_kind(reading, strsep(&rest, "\n"),
			       &reading->kinds[reading->kind_count++]))
			return false;
	}
	return true;
}

/* Returns where its rows end, which is 0 if there is no whole page to be had. */
static uint64_t
copy_page(struct reading *reading, const board_word *board, uint64_t sheet)
{
	const board_word *current = &board[reading->head[HEAD_EDITIONS_AT] + sheet];
	uint64_t words = reading->head[HEAD_PAGE_WORDS];

	for (int tries = 0; tries < TRIES && *current != 0; tries++) {
		uint64_t edition = *current;
		const board_word *page =
			&board[reading->head[HEAD_PAGES_AT] + (sheet * 2 + edition % 2) * words];
		uint64_t end = page[PAGE_END];

		if (end > words)
			return 0;
		copy(reading->page, page, end);
		if (*current == edition)
			return end;
	}
	return 0;
}

/* Returns its length, or 0 if there is none in the `left` words. */
static uint64_t
read_row(struct reading *reading, const uint64_t *words, uint64_t left, struct wharf_stats_row *row)
{
	const struct kind *kind;
	uint64_t values_at;

	if (left < ROW_NAME || words[ROW_KIND] >= reading->kind_count ||
	    words[ROW_NAME_WORDS] > BOARD_NAME_WORDS_MAX || words[ROW_ID] <= words[ROW_PARENT])
		return 0;
	kind = &reading->kinds[words[ROW_KIND]];
	values_at = ROW_NAME + words[ROW_NAME_WORDS];
	if (!is_within(values_at, kind->count, left))
		return 0;
	memcpy(reading->name, &words[ROW_NAME], words[ROW_NAME_WORDS] * sizeof(uint64_t));
	reading->name[words[ROW_NAME_WORDS]] = 0;
	for (uint32_t i = 0; i < kind->count; i++)
		kind->figures[i].value = words[values_at + i];
	*row = (struct wharf_stats_row){
		.size = sizeof(*row),
		.kind = kind->name,
		.name = (const char *)reading->name,
		.program = (const char *)&reading->head[HEAD_PROGRAM],
		.instance = reading->head[HEAD_INSTANCE],
		.id = words[ROW_ID],
		.parent = words[ROW_PARENT],
		.time_ns = reading->page[PAGE_TIME_NS],
		.figures = kind->figures,
		.figure_count = kind->count,
		.pid = reading->pid,
	};
	return values_at + kind->count;
}

static int
read_sheet(struct reading *reading, const board_word *board, uint64_t sheet,
	   const struct audience *audience)
{
	uint64_t end = copy_page(reading, board, sheet);
	int result = 0;

	for (uint64_t at = PAGE_ROWS, length; at < end && result == 0; at += length) {
		struct wharf_stats_row row;

		length = read_row(reading, &reading->page[at], end - at, &row);
		if (length == 0)
			break;
		result = audience->each(&row, audience->context);
	}
	return result;
}

int
wf_board_read(const board_word *board, size_t bytes, uint32_t pid, const struct audience *audience)
{
	uint64_t words = bytes / sizeof(uint64_t);
	struct reading *reading;
	int result = 0;

	if (words < HEAD_WORDS)
		return 0;
	reading = calloc(1, sizeof(*reading));
	if (reading == NULL)
		return wf_fail_memory();
	reading->pid = pid;
	copy(reading->head, board, HEAD_WORDS);
	if (is_sound(reading->head, words) && read_legend(reading, board)) {
		for (uint64_t sheet = 0; sheet < reading->head[HEAD_SHEETS] && result == 0; sheet++)
			result = read_sheet(reading, board, sheet, audience);
	}
	free(reading);
	return result;
}
