#include "rows.h"

#include <unistd.h>

#include "base/address.h"

struct search {
	struct sought sought;
	struct found found;
};

static int
consider(const struct wharf_stats_row *row, void *context)
{
	struct search *search = context;
	const struct sought *sought = &search->sought;
	uint32_t i = 0;

	if (row->pid != (uint32_t)getpid() || strcmp(row->kind, sought->kind) != 0 ||
	    (sought->name != NULL && strcmp(row->name, sought->name) != 0) ||
	    (sought->parent != 0 && row->parent != sought->parent))
		return 0;
	search->found.count++;
	search->found.id = row->id;
	search->found.time_ns = row->time_ns;
	if (sought->figure == NULL)
		return 0;
	while (i < row->figure_count && strcmp(row->figures[i].name, sought->figure) != 0)
		i++;
	CHECK(i < row->figure_count, "a %s has no %s", row->kind, sought->figure);
	search->found.sum += row->figures[i].value;
	return 0;
}

struct found
rows_find(struct sought sought)
{
	struct search search = {.sought = sought};

	OK(wharf_stats_list(sought.flags, consider, &search));
	return search.found;
}

const char *
name_of(const struct side *side)
{
	const struct wharf_address address = wharf_loop_address(side->loop);
	struct address_text *text = (void *)blank(sizeof(*text));

	*text = wf_address_text(&address);
	return text->text;
}

uint64_t
id_of(const struct side *side)
{
	struct found found = FIND("loop", name_of(side));

	CHECK(found.count == 1, "%u loops are published at %s", found.count, name_of(side));
	return found.id;
}
