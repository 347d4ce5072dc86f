#include "base/lookup.h"

#include <stdlib.h>

#include "base/list.h"
#include "base/thread.h"

/* More than one, so that a name whose server is silent does not hold up the rest. */
#define THREADS_MAX 4

struct lookup {
	struct list link; /* While it waits for a thread. */
	bool dropped;
	atomic_bool finished;
	int family;
	struct wharf_address address;
	char name[];
};

static struct {
	pthread_mutex_t mutex; /* Never held across a lookup. */
	struct list waiting;
	unsigned int threads;
} lookups = {
	.mutex = PTHREAD_MUTEX_INITIALIZER,
	.waiting = {&lookups.waiting, &lookups.waiting},
};

static void *
serve(void *unused)
{
	(void)unused;
	pthread_mutex_lock(&lookups.mutex);
	while (!wf_list_empty(&lookups.waiting)) {
		struct lookup *lookup = LIST_FRONT(&lookups.waiting, struct lookup, link);

		wf_list_remove(&lookup->link);
		pthread_mutex_unlock(&lookups.mutex);
		(void)wf_resolve(lookup->name, lookup->family, &lookup->address);
		pthread_mutex_lock(&lookups.mutex);
		if (lookup->dropped)
			free(lookup);
		else
			atomic_store(&lookup->finished, true);
	}
	lookups.threads--;
	pthread_mutex_unlock(&lookups.mutex);
	return NULL;
}

struct lookup *
wf_lookup_start(const char *name, int family, const struct wharf_address *address)
{
	size_t name_size = strlen(name) + 1;
	struct lookup *lookup = calloc(1, sizeof(*lookup) + name_size);
	pthread_t thread;

	if (lookup == NULL)
		return NULL;
	lookup->family = family;
	lookup->address = *address;
	memcpy(lookup->name, name, name_size);

	pthread_mutex_lock(&lookups.mutex);
	if (lookups.threads < THREADS_MAX &&
	    wf_thread_start(&thread, "wharf-lookup", ANY_CPU, serve, NULL) == 0) {
		pthread_detach(thread);
		lookups.threads++;
	}
	if (lookups.threads > 0) {
		wf_list_insert_before(&lookups.waiting, &lookup->link);
	} else {
		free(lookup);
		lookup = NULL;
	}
	pthread_mutex_unlock(&lookups.mutex);
	return lookup;
}

const struct wharf_address *
wf_lookup_answer(const struct lookup *lookup)
{
	return atomic_load(&lookup->finished) ? &lookup->address : NULL;
}

void
wf_lookup_drop(struct lookup *lookup)
{
	if (lookup == NULL)
		return;
	pthread_mutex_lock(&lookups.mutex);
	lookup->dropped = true;
	if (lookup->finished || !wf_list_empty(&lookup->link)) {
		wf_list_remove(&lookup->link);
		free(lookup);
	}
	pthread_mutex_unlock(&lookups.mutex);
}
