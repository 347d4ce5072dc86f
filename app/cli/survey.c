#include "survey.h"

#include <signal.h>
#include <stdlib.h>
#include <string.h>

#include "moment.h"

/* Figures that are older than this have not changed since, or they would have been published. */
#define SETTLED_NS UINT64_C(250000000)
/* A process may be lying about its parents. */
#define DEPTH_MAX 8

struct taking {
	struct survey *survey;
	const struct choice *choice;
};

static int
check_choice(const struct choice *choice, struct fault *fault)
{
	for (int i = 0; i < choice->count; i++) {
		const char *pid = choice->pids[i];

		if (pid[strspn(pid, "0123456789")] != '\0' || strtoul(pid, NULL, 10) == 0)
			return fault_set(
				fault, EXIT_USAGE,
				"'%.64s' is not a PID: give processes by number, or none for all",
				pid);
	}
	return 0;
}

static bool
is_chosen(const struct choice *choice, uint32_t pid)
{
	for (int i = 0; i < choice->count; i++)
		if (strtoul(choice->pids[i], NULL, 10) == pid)
			return true;
	return choice->count == 0;
}

static const char *
keep_text(char **room, const char *text)
{
	const char *kept = *room;

	*room = stpcpy(*room, text) + 1;
	return kept;
}

/* One block holds all that the row points to. */
static struct item *
copy_row(const struct wharf_stats_row *row)
{
	size_t size = strlen(row->kind) + strlen(row->name) + strlen(row->program) + 3;
	struct wharf_figure *figures;
	struct item *item;
	char *text;

	for (uint32_t i = 0; i < row->figure_count; i++)
		size += sizeof(*figures) + sizeof(double) + strlen(row->figures[i].name) + 1;
	item = calloc(1, sizeof(*item) + size);
	if (item == NULL)
		return NULL;
	figures = (struct wharf_figure *)(item + 1);
	item->rates = (double *)(figures + row->figure_count);
	text = (char *)(item->rates + row->figure_count);
	item->row = *row;
	item->row.kind = keep_text(&text, row->kind);
	item->row.name = keep_text(&text, row->name);
	item->row.program = keep_text(&text, row->program);
	item->row.figures = figures;
	for (uint32_t i = 0; i < row->figure_count; i++) {
		figures[i] = row->figures[i];
		figures[i].name = keep_text(&text, figures[i].name);
	}
	return item;
}

/* Returns 1 if there is no memory. */
static int
take_row(const struct wharf_stats_row *row, void *context)
{
	const struct taking *taking = context;
	struct survey *survey = taking->survey;

	if (!is_chosen(taking->choice, row->pid))
		return 0;
	if (survey->count == survey->room) {
		size_t room = 2 * survey->room + 64;
		struct item **items = reallocarray(survey->items, room, sizeof(struct item *));

		if (items == NULL)
			return 1;
		survey->items = items;
		survey->room = room;
	}
	survey->items[survey->count] = copy_row(row);
	if (survey->items[survey->count] == NULL)
		return 1;
	survey->count++;
	return 0;
}

static int
order_of(uint64_t a, uint64_t b)
{
	return (a > b) - (a < b);
}

static int
compare(const void *first, const void *second)
{
	const struct wharf_stats_row *a = &(*(const struct item *const *)first)->row;
	const struct wharf_stats_row *b = &(*(const struct item *const *)second)->row;

	if (a->pid != b->pid)
		return order_of(a->pid, b->pid);
	return a->instance != b->instance ? order_of(a->instance, b->instance) :
					    order_of(a->id, b->id);
}

/* The one that has that id, in the same process as `item`. Or NULL. */
static const struct item *
find(const struct survey *survey, const struct item *item, uint64_t id)
{
	const struct item *sought = &(struct item){
		.row = {.pid = item->row.pid, .instance = item->row.instance, .id = id}};
	struct item **found;

	if (survey->count == 0)
		return NULL;
	found = bsearch(&sought, survey->items, survey->count, sizeof(struct item *), compare);
	return found != NULL ? *found : NULL;
}

/* The latest moment at which its figures are known to have held. */
static uint64_t
held_at(const struct survey *survey, const struct item *item)
{
	return item->row.time_ns + SETTLED_NS < survey->time_ns ? survey->time_ns :
								  item->row.time_ns;
}

static void
find_rates(const struct survey *survey, struct item *item, const struct survey *before)
{
	const struct item *old = find(before, item, item->row.id);
	uint64_t span_ns;

	item->has_rates = old != NULL && old->row.figure_count == item->row.figure_count;
	if (!item->has_rates)
		return;
	span_ns = held_at(survey, item) > held_at(before, old) ?
			  held_at(survey, item) - held_at(before, old) :
			  survey->time_ns - before->time_ns + 1;
	for (uint32_t i = 0; i < item->row.figure_count; i++) {
		uint64_t value = item->row.figures[i].value;

		if (value > old->row.figures[i].value)
			item->rates[i] = (value - old->row.figures[i].value) * 1e9 / span_ns;
	}
}

int
survey_take(struct survey *survey, const struct choice *choice, struct fault *fault)
{
	struct survey before = *survey;
	int result;

	*survey = (struct survey){.is_of_all = choice->count == 0};
	result = wharf_stats_list(WHARF_STATS_EVERY_PROCESS, take_row,
				  &(struct taking){survey, choice});
	survey->time_ns = moment_now_ns();
	if (survey->count > 0)
		qsort(survey->items, survey->count, sizeof(struct item *), compare);
	for (size_t i = 0; i < survey->count; i++) {
		struct item *item = survey->items[i];
		const struct item *parent = find(survey, item, item->row.parent);

		item->index = i;
		if (parent != NULL && parent->depth < DEPTH_MAX) {
			item->parent = parent;
			item->depth = parent->depth + 1;
		}
		find_rates(survey, item, &before);
	}
	survey_free(&before);
	if (result != 0)
		return result < 0 ? fault_from_wharf(fault) : fault_no_memory(fault);
	return 0;
}

int
survey_begin(struct survey *survey, const struct choice *choice, struct fault *fault)
{
	/* A reader such as head may leave. Nothing is lost by that, and there is nothing to close.
	 */
	signal(SIGPIPE, SIG_DFL);
	if (check_choice(choice, fault) != 0 || survey_take(survey, choice, fault) != 0)
		return -1;
	if (survey->count > 0 || survey->is_of_all)
		return 0;
	return fault_set(fault, EXIT_FAILURE,
			 "process %.20s%s publishes no counters to this user: "
			 "give no PID, to see those that do",
			 choice->pids[0], choice->count > 1 ? ", like the others," : "");
}

void
survey_free(struct survey *survey)
{
	for (size_t i = 0; i < survey->count; i++)
		free(survey->items[i]);
	free(survey->items);
}

bool
survey_begins_process(const struct survey *survey, size_t index)
{
	const struct wharf_stats_row *row = &survey->items[index]->row;
	const struct wharf_stats_row *last = index > 0 ? &survey->items[index - 1]->row : NULL;

	/* All those of other PID namespaces have 0. */
	return last == NULL || last->pid != row->pid ||
	       (row->pid == 0 && last->instance != row->instance);
}

uint64_t
survey_age_us(const struct survey *survey, const struct item *item)
{
	return survey->time_ns > item->row.time_ns ? (survey->time_ns - item->row.time_ns) / 1000 :
						     0;
}
