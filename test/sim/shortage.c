/* Fails some of a loop's allocations. The linker sends the library's calls here. */
#include "base/deque.h"
#include "base/store.h"
#include "scenario.h"

#define WRAP(type, name, ...)                                                                      \
	type real_##name(__VA_ARGS__) __asm__("__real_" #name);                                    \
	type failing_##name(__VA_ARGS__) __asm__("__wrap_" #name);                                 \
	type failing_##name(__VA_ARGS__)

/* EAL has threads of its own, which allocate too. */
static _Thread_local struct node *victim;

void
shortage_for(struct node *node)
{
	victim = node;
}

int
shortage_end(int result)
{
	victim = NULL;
	return result;
}

static bool
runs_short(void)
{
	if (victim == NULL || !chance(sim.plan.shortage_chance))
		return false;
	trace("node %td runs out of memory", victim - sim.nodes);
	victim->short_ns = now_ns();
	sim.is_disturbed = true;
	return true;
}

WRAP(void *, calloc, size_t count, size_t size)
{
	return runs_short() ? NULL : real_calloc(count, size);
}

WRAP(void *, wf_store_get, struct store *store, size_t size)
{
	return runs_short() ? NULL : real_wf_store_get(store, size);
}

WRAP(bool, wf_deque_grow, struct deque *deque, size_t size)
{
	return !runs_short() && real_wf_deque_grow(deque, size);
}
