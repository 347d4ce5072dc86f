#include "base/heap.h"

#include <stddef.h>

static bool
precedes(const struct heap_link *a, const struct heap_link *b)
{
	return a->key != b->key ? a->key < b->key : a->serial < b->serial;
}

/* Makes one tree of two. The root's own siblings are left for the caller to set. */
static struct heap_link *
meld(struct heap_link *a, struct heap_link *b)
{
	struct heap_link *root;
	struct heap_link *child;

	if (a == NULL || b == NULL)
		return a != NULL ? a : b;
	root = precedes(a, b) ? a : b;
	child = root == a ? b : a;
	child->previous = root;
	child->next = root->child;
	if (root->child != NULL)
		root->child->previous = child;
	root->child = child;
	return root;
}

/* In pairs from the left, and then those from the right, which is what keeps the trees shallow. */
static struct heap_link *
meld_siblings(struct heap_link *link)
{
	struct heap_link *pairs = NULL;
	struct heap_link *root = NULL;

	while (link != NULL) {
		struct heap_link *rest = link->next != NULL ? link->next->next : NULL;
		struct heap_link *pair = meld(link, link->next);

		pair->next = pairs;
		pairs = pair;
		link = rest;
	}
	while (pairs != NULL) {
		struct heap_link *rest = pairs->next;

		root = meld(root, pairs);
		pairs = rest;
	}
	return root;
}

void
wf_heap_insert(struct heap *heap, struct heap_link *link, uint64_t key)
{
	*link = (struct heap_link){.key = key, .serial = ++heap->inserted};
	heap->first = meld(heap->first, link);
}

void
wf_heap_remove(struct heap *heap, struct heap_link *link)
{
	if (!wf_heap_has(link))
		return;
	if (link == heap->first) {
		heap->first = NULL;
	} else {
		*(link->previous->child == link ? &link->previous->child : &link->previous->next) =
			link->next;
		if (link->next != NULL)
			link->next->previous = link->previous;
	}
	heap->first = meld(heap->first, meld_siblings(link->child));
	link->serial = 0;
}
