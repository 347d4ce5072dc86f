/*
 * Many intrusive queues in one table, each named by a source and a tag. Only the first
 * of each is in the table, so finding it costs the same however long the others are.
 */
#ifndef WHARF_BASE_LINES_H
#define WHARF_BASE_LINES_H

#include "base/list.h"
#include "base/table.h"

struct line_link {
	struct table_link link; /* Points to itself unless this is the first. */
	struct list ring;
	uint64_t source;
};

/* Sources must be hashes that peers cannot predict, since the key is source ^ tag. */
static inline struct line_link *
wf_line_first(const struct table *lines, uint64_t source, uint64_t tag)
{
	TABLE_EACH_WITH_KEY(link, lines, source ^ tag) {
		if (OWNER(link, struct line_link, link)->source == source)
			return OWNER(link, struct line_link, link);
	}
	return NULL;
}

static inline void
wf_line_join(struct table *lines, struct line_link *member, uint64_t source, uint64_t tag)
{
	struct line_link *first = wf_line_first(lines, source, tag);

	member->source = source;
	if (first == NULL) {
		wf_list_init(&member->ring);
		wf_table_insert(lines, &member->link, source ^ tag);
	} else {
		wf_list_insert_before(&first->ring, &member->ring);
		member->link.next = &member->link;
	}
}

static inline void
wf_line_leave(struct table *lines, struct line_link *member)
{
	if (member->link.next != &member->link) {
		wf_table_remove(lines, &member->link);
		if (!wf_list_empty(&member->ring))
			wf_table_insert(lines,
					&LIST_FRONT(&member->ring, struct line_link, ring)->link,
					member->link.key);
	}
	wf_list_remove(&member->ring);
}

#endif
