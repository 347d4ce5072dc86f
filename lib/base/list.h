/* Circular intrusive lists. Unlike a TAILQ entry, a link knows whether it is on a list. */
#ifndef WHARF_BASE_LIST_H
#define WHARF_BASE_LIST_H

#include <stdbool.h>
#include <stddef.h>

struct list {
	struct list *next;
	struct list *previous;
};

#define OWNER(pointer, type, member) ((type *)((char *)(pointer)-offsetof(type, member)))

#define LIST_FRONT(head, type, member) OWNER((head)->next, type, member)

/* The body may remove `link`, and no other. */
/* NOLINTBEGIN(bugprone-macro-parentheses): `link` is a name that it declares. */
#define LIST_EACH(link, head)                                                                      \
	for (struct list *link = (head)->next, *link##_next = link->next; link != (head);          \
	     link = link##_next, link##_next = link->next)
/* NOLINTEND(bugprone-macro-parentheses) */

static inline void
wf_list_init(struct list *list)
{
	list->next = list;
	list->previous = list;
}

/* For a head: it has no members. For a link: it is on no list. */
static inline bool
wf_list_empty(const struct list *list)
{
	return list->next == list;
}

static inline void
wf_list_insert_before(struct list *place, struct list *link)
{
	link->next = place;
	link->previous = place->previous;
	place->previous->next = link;
	place->previous = link;
}

/* Appends `link`, unless it is on a list already. */
static inline void
wf_list_join(struct list *head, struct list *link)
{
	if (wf_list_empty(link))
		wf_list_insert_before(head, link);
}

/* Does nothing to a link that is on no list. */
static inline void
wf_list_remove(struct list *link)
{
	link->previous->next = link->next;
	link->next->previous = link->previous;
	wf_list_init(link);
}

/* Moves all of `other` to the back of `head`. */
static inline void
wf_list_append(struct list *head, struct list *other)
{
	while (!wf_list_empty(other)) {
		struct list *link = other->next;

		wf_list_remove(link);
		wf_list_insert_before(head, link);
	}
}

static inline void
wf_list_move_to_back(struct list *head, struct list *link)
{
	wf_list_remove(link);
	wf_list_insert_before(head, link);
}

#endif
