/*
 * An intrusive hash table on 64-bit keys, which may repeat. Unlike rte_hash it
 * grows, lives on the ordinary heap, and cannot fail to insert. All zero is empty.
 */
#ifndef WHARF_BASE_TABLE_H
#define WHARF_BASE_TABLE_H

#include <stddef.h>
#include <stdint.h>

#include "base/random.h"

struct table_link {
	struct table_link *next;
	uint64_t key;
};

struct table {
	struct table_link **buckets; /* NULL while `only` is the one bucket. */
	struct table_link *only;
	uint64_t seed; /* Set it while empty, if peers choose the keys. */
	uint32_t mask;
	uint32_t count;
};

/* NOLINTBEGIN(bugprone-macro-parentheses): `link` is a name that they declare. */
#define TABLE_EACH_WITH_KEY(link, table, sought)                                                   \
	for (struct table_link * (link) = wf_table_find(table, sought); link != NULL;              \
	     link = wf_table_match(link->next, link->key))

/* The body may remove `link` and no other, and may not insert. */
#define TABLE_EACH(link, table)                                                                    \
	for (struct table_link * (link) = wf_table_after(table, NULL), *link##_next;               \
	     link != NULL && (link##_next = wf_table_after(table, link), 1); link = link##_next)
/* NOLINTEND(bugprone-macro-parentheses) */

void wf_table_insert(struct table *table, struct table_link *link, uint64_t key);
void wf_table_remove(struct table *table, struct table_link *link);
struct table_link *wf_table_after(struct table *table, const struct table_link *link);
/* Frees the buckets. The members are the caller's. */
void wf_table_free(struct table *table);

static inline uint32_t
wf_table_index(const struct table *table, uint64_t key)
{
	return (uint32_t)wf_mix(key ^ table->seed) & table->mask;
}

static inline struct table_link *
wf_table_match(struct table_link *link, uint64_t key)
{
	while (link != NULL && link->key != key)
		link = link->next;
	return link;
}

static inline struct table_link *
wf_table_find(const struct table *table, uint64_t key)
{
	if (table->buckets == NULL)
		return wf_table_match(table->only, key);
	return wf_table_match(table->buckets[wf_table_index(table, key)], key);
}

#endif
