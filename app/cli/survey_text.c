/* A survey as tables. Names come last in a line, since they may be of any width. */
#include "survey.h"

#include <fnmatch.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "escape.h"
#include "print.h"

#define NOBODY "No Wharf process is running as this user."
#define GONE   "None of those processes has a Wharf device open now."

#define DROPS	    "dropped_*"
#define COLUMNS_MAX 9
#define LEAST_WIDTH 5
/* A blank one, its title and its columns'. */
#define HEAD_LINES 3

enum form {
	NUMBER,
	RATE,
	NANOSECONDS,
};

struct column {
	const char *title;
	const char *figures; /* A pattern. Those that match are summed. */
	enum form form;
};

struct table {
	const char *title;
	const char *kind;
	const char *name;
	/* The figure that says how many of these there are, and the kind that has it. */
	const char *total;
	const char *total_kind;
	bool by_figure; /* Each that matches has a line of its own. */
	bool hides_zeros;
	struct column columns[COLUMNS_MAX]; /* The first two decide the order. */
};

/* clang-format off */
#define TRAFFIC \
	{"OUT/s", "packets_sent", RATE}, {"IN/s", "packets_received", RATE}, \
	{"OUT B/s", "bytes_sent", RATE}, {"IN B/s", "bytes_received", RATE}, \
	{"RETX/s", "retransmits", RATE}

static const struct table tables[] = {
	{"Loops", "loop", "LOOP", "loops", "device",
	 .columns = {TRAFFIC, {"DROP/s", DROPS, RATE}}},
	{"Peers", "peer", "PEER", "channels", "loop",
	 .columns = {TRAFFIC, {"     RTT", "round_trip_ns", NANOSECONDS}}},
	{"Queues", "queue", "QUEUE", "queues", "owner",
	 .columns = {{"IN/s", "enqueued", RATE}, {"ENTRIES", "entries", NUMBER},
		     {"DEPTH", "depth", NUMBER}, {"BYTES", "bytes", NUMBER},
		     {"CLAIMED", "claimed", NUMBER}, {"WAITING", "waiting_*", NUMBER},
		     {"OUT/s", "dequeued", RATE}}},
	{"Drops", "device", "DEVICE", .by_figure = true, .hides_zeros = true,
	 .columns = {{"DROP/s", DROPS, RATE}, {"TOTAL", DROPS, NUMBER}}},
	{"Endpoints", "endpoint", "ENDPOINT", "endpoints", "loop",
	 .columns = {{"SENDS", "sends", NUMBER}, {"HELD", "held_messages", NUMBER},
		     {"RECEIVES", "receives", NUMBER}, {"SEND DEPTH", "send_depth", NUMBER},
		     {"RECEIVE DEPTH", "receive_depth", NUMBER}}},
	{"Completion queues that are not empty", "cq", "LOOP", .hides_zeros = true,
	 .columns = {{"COMPLETIONS", "completions", NUMBER}}},
};
/* clang-format on */

#define TABLES (sizeof(tables) / sizeof(tables[0]))

struct line {
	const struct item *item;
	const char *figure; /* In a table that goes by them. */
	double weight;
};

struct lines {
	struct line *at;
	size_t count;
	size_t shown;
	double total;
};

static double
sum(const struct item *item, const char *pattern, enum form form)
{
	double total = 0;

	for (uint32_t i = 0; i < item->row.figure_count; i++)
		if (fnmatch(pattern, item->row.figures[i].name, 0) == 0)
			total += form == RATE ? item->rates[i] : (double)item->row.figures[i].value;
	return total;
}

static double
cell(const struct line *line, const struct column *column)
{
	if (column->title == NULL)
		return 0;
	return sum(line->item, line->figure != NULL ? line->figure : column->figures, column->form);
}

static bool
add_line(struct lines *lines, const struct table *table, struct line line)
{
	struct line *all;

	line.weight = cell(&line, &table->columns[0]) + cell(&line, &table->columns[1]);
	if (line.weight == 0 && table->hides_zeros)
		return true;
	all = reallocarray(lines->at, lines->count + 1, sizeof(line));
	if (all == NULL)
		return false;
	all[lines->count++] = line;
	lines->at = all;
	return true;
}

static bool
add_item(struct lines *lines, const struct table *table, const struct item *item)
{
	if (table->total != NULL && strcmp(item->row.kind, table->total_kind) == 0)
		lines->total += sum(item, table->total, NUMBER);
	if (strcmp(item->row.kind, table->kind) != 0)
		return true;
	if (!table->by_figure)
		return add_line(lines, table, (struct line){.item = item});
	for (uint32_t i = 0; i < item->row.figure_count; i++) {
		const char *name = item->row.figures[i].name;

		if (fnmatch(table->columns[0].figures, name, 0) == 0 &&
		    !add_line(lines, table, (struct line){.item = item, .figure = name}))
			return false;
	}
	return true;
}

static int
heaviest_first(const void *first, const void *second)
{
	const struct line *a = first;
	const struct line *b = second;

	if (a->weight != b->weight)
		return a->weight > b->weight ? -1 : 1;
	return (a->item->index > b->item->index) - (a->item->index < b->item->index);
}

/* The tables take a line each in turn, until there are none left. */
static void
share_out(struct lines all[TABLES], size_t height)
{
	for (bool grew = true; grew;) {
		grew = false;
		for (struct lines *lines = all; lines < all + TABLES; lines++) {
			size_t cost = lines->shown == 0 ? HEAD_LINES + 1 : 1;

			if (lines->shown == lines->count || cost > height)
				continue;
			lines->shown++;
			height -= cost;
			grew = true;
		}
	}
}

/* In five characters: "0.5", "99999", "100k", "1.23M". */
static struct words
compact(double value)
{
	const char *prefix = "kMGTPE";
	struct words words;

	if (value < 99999.5) {
		snprintf(words.text, sizeof(words.text), "%.*f",
			 value < 9.95 && value != (int)value, value);
		return words;
	}
	for (value /= 1000; value >= 999.5 && prefix[1] != '\0'; prefix++)
		value /= 1000;
	snprintf(words.text, sizeof(words.text), "%.3g%c", value, *prefix);
	return words;
}

static int
width_of(const struct column *column)
{
	return strlen(column->title) > LEAST_WIDTH ? (int)strlen(column->title) : LEAST_WIDTH;
}

static struct words
format_cell(const struct line *line, const struct column *column)
{
	double value = cell(line, column);

	if (column->form == RATE ? !line->item->has_rates :
				   column->form == NANOSECONDS && value == 0)
		return (struct words){"-"};
	return column->form == NANOSECONDS ? print_span(value / 1000) : compact(value);
}

static void
print_escaped(const char *before, const char *text)
{
	char escaped[ESCAPED_NAME_MAX];

	printf("%s%s", before, escape_name(text, escaped));
}

static void
print_names(const struct line *line)
{
	const struct item *item = line->item;
	bool is_named = item->row.name[0] != '\0';

	print_escaped("  ", item->row.name);
	if (item->parent != NULL)
		print_escaped(is_named ? " on " : "", item->parent->row.name);
	if (sum(item, "shared_memory", NUMBER) != 0)
		fputs(", by shm", stdout);
	if (strcmp(item->row.kind, "peer") == 0 && sum(item, "connected", NUMBER) == 0)
		fputs(", not yet answering", stdout);
	if (line->figure != NULL)
		printf(": %s", line->figure);
}

static void
print_table(const struct table *table, const struct lines *lines, const char *line_end)
{
	double total = lines->total > lines->count ? lines->total : lines->count;
	char program[ESCAPED_NAME_MAX];

	printf("\n%s", table->title);
	if (total > lines->shown)
		printf(": %zu of %.0f", lines->shown, total);
	printf("\n%7s %-10s", "PID", "PROGRAM");
	for (const struct column *column = table->columns; column->title != NULL; column++)
		printf(" %*s", width_of(column), column->title);
	printf("  %s%s", table->name, line_end);
	for (const struct line *line = lines->at; line < lines->at + lines->shown; line++) {
		char start[sizeof("wharf-perf")];

		snprintf(start, sizeof(start), "%s", line->item->row.program);
		printf("%7u %-10s", line->item->row.pid, escape_name(start, program));
		for (const struct column *column = table->columns; column->title != NULL; column++)
			printf(" %*s", width_of(column), format_cell(line, column).text);
		print_names(line);
		fputs(line_end, stdout);
	}
}

static void
print_summary(const struct survey *survey)
{
	size_t processes = 0;

	for (size_t i = 0; i < survey->count; i++)
		processes += survey_begins_process(survey, i);
	if (processes == 0)
		puts(survey->is_of_all ? NOBODY : GONE);
	else
		printf("%zu Wharf process%s\n", processes, processes == 1 ? "" : "es");
}

int
survey_print(const struct survey *survey, unsigned int height, struct fault *fault)
{
	/* A terminal that clips a line keeps its last character, which would falsify a number. */
	const char *line_end = height != 0 ? " \n" : "\n";
	struct lines all[TABLES] = {0};
	bool is_whole = true;

	for (size_t table = 0; table < TABLES; table++)
		for (size_t i = 0; i < survey->count && is_whole; i++)
			is_whole = add_item(&all[table], &tables[table], survey->items[i]);
	if (is_whole) {
		share_out(all, height == 0 ? SIZE_MAX : height - 1);
		print_summary(survey);
	}
	for (size_t table = 0; table < TABLES; table++) {
		if (all[table].shown > 0) {
			qsort(all[table].at, all[table].count, sizeof(struct line), heaviest_first);
			print_table(&tables[table], &all[table], line_end);
		}
		free(all[table].at);
	}
	return is_whole ? 0 : fault_no_memory(fault);
}

void
survey_print_all(const struct survey *survey)
{
	print_summary(survey);
	for (size_t i = 0; i < survey->count; i++) {
		const struct item *item = survey->items[i];

		printf("\n%u", item->row.pid);
		print_escaped(" ", item->row.program);
		printf(": %s", item->row.kind);
		print_names(&(struct line){.item = item});
		putchar('\n');
		for (uint32_t at = 0; at < item->row.figure_count; at++) {
			const struct wharf_figure *figure = &item->row.figures[at];

			printf("  %-28s %16" PRIu64, figure->name, figure->value);
			if (item->has_rates && (figure->flags & WHARF_FIGURE_COUNT))
				printf("  %5s/s", compact(item->rates[at]).text);
			putchar('\n');
		}
	}
}
