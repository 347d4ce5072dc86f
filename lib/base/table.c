#include "base/table.h"

#include <stdlib.h>

static struct table_link **
bucket(struct table *table, uint32_t index)
{
	return table->buckets == NULL ? &table->only : &table->buckets[index];
}

static void
push(struct table *table, struct table_link *link)
{
	struct table_link **head = bucket(table, wf_table_index(table, link->key));

	link->next = *head;
	*head = link;
}

/* Without memory the chains get longer, and nothing worse. */
static void
grow(struct table *table)
{
	struct table grown = {
		.seed = table->seed, .mask = table->mask * 4 + 3, .count = table->count};

	grown.buckets = calloc((size_t)grown.mask + 1, sizeof(struct table_link *));
	if (grown.buckets == NULL)
		return;
	TABLE_EACH(link, table)
		push(&grown, link);
	free(table->buckets);
	*table = grown;
}

void
wf_table_insert(struct table *table, struct table_link *link, uint64_t key)
{
	if (table->count > table->mask)
		grow(table);
	link->key = key;
	push(table, link);
	table->count++;
}

void
wf_table_remove(struct table *table, struct table_link *link)
{
	struct table_link **place = bucket(table, wf_table_index(table, link->key));

	while (*place != link)
		place = &(*place)->next;
	*place = link->next;
	table->count--;
}

struct table_link *
wf_table_after(struct table *table, const struct table_link *link)
{
	if (link != NULL && link->next != NULL)
		return link->next;
	for (uint32_t i = link == NULL ? 0 : wf_table_index(table, link->key) + 1; i <= table->mask;
	     i++) {
		if (*bucket(table, i) != NULL)
			return *bucket(table, i);
	}
	return NULL;
}

void
wf_table_free(struct table *table)
{
	free(table->buckets);
	*table = (struct table){0};
}
