#include "core/cq.h"

#include "base/error.h"
#include "base/memory.h"
#include "base/ring.h"
#include "base/sized.h"
#include "core/notify/arming.h"
#include "core/notify/set.h"
#include "core/progress/doze.h"
#include "core/progress/output.h"

#define DEFAULT_DEPTH 4096
#define MOST_DEPTH    (1u << CQ_DEPTH_LOG2)
/* An lcore publishes at least this often within a turn. */
#define WINDOW 64

_Static_assert(sizeof(struct wharf_completion) == 64, "its size is part of the ABI");

static int
attach(struct wharf_loop *loop, void *argument)
{
	struct wharf_cq *cq = argument;

	if (!wf_timers_add(&loop->timers, &cq->moderation_timer))
		return wf_fail_memory();
	wf_list_insert_before(&loop->waitables, &cq->waitable.link);
	wf_report_join(loop, &loop->report.cqs, &cq->report);
	loop->stats.cqs++;
	loop->peers.departed_limit += cq->depth;
	return 0;
}

static int
fail_depth(uint32_t depth)
{
	return wf_fail(EINVAL, "a completion queue's depth is at most %u, not %u", MOST_DEPTH,
		       depth);
}

static struct rte_ring *
create_ring(uint32_t slots)
{
	return wf_ring_create(slots, sizeof(struct wharf_completion),
			      RING_F_SP_ENQ | RING_F_SC_DEQ);
}

int
wharf_cq_open(struct wharf_loop *loop, const struct wharf_cq_options *options, struct wharf_cq **cq)
{
	struct wharf_cq_options settings;
	struct wharf_cq *made;

	WF_REQUIRE(loop);
	WF_REQUIRE(cq);
	if (wf_sized_in(&settings, sizeof(settings), options) < 0)
		return -EINVAL;
	if (settings.reserved != 0)
		return wf_fail_reserved();
	if (settings.depth > MOST_DEPTH)
		return fail_depth(settings.depth);
	if (settings.depth == 0)
		settings.depth = DEFAULT_DEPTH;
	if (wf_moderation_check(settings.moderation_count, settings.depth) < 0)
		return -EINVAL;
	made = wf_zalloc_aligned(sizeof(*made));
	if (made == NULL)
		return wf_fail_memory();
	made->loop = loop;
	made->context = settings.context;
	made->depth = settings.depth;
	wf_arming_init(made, &settings);
	made->ring = create_ring(wf_slots_init(&made->slots, made->depth));
	if (made->ring == NULL || wf_loop_call(loop, attach, made) < 0) {
		free(made->ring);
		free(made);
		return wf_fail_memory();
	}
	*cq = made;
	return 0;
}

struct growth {
	struct wharf_cq *cq;
	uint32_t depth;
};

/* Completions keep their indices, since armings and sets go by those. */
static bool
replace_ring(struct wharf_cq *cq, uint32_t slots)
{
	struct rte_ring *ring = create_ring(slots);
	struct rte_ring *old = cq->ring;

	if (ring == NULL)
		return false;
	ring->prod.head = ring->prod.tail = old->prod.tail;
	ring->cons.head = ring->cons.tail = old->cons.tail;
	for (uint32_t i = old->cons.tail; i != old->prod.tail; i++)
		((struct wharf_completion *)(ring + 1))[i & ring->mask] =
			((const struct wharf_completion *)(old + 1))[i & old->mask];
	cq->outgrown[rte_log2_u32(old->size)] = old;
	cq->ring = ring;
	return true;
}

static int
grow(struct wharf_loop *loop, void *argument)
{
	const struct growth *growth = argument;
	struct wharf_cq *cq = growth->cq;
	uint32_t slots = growth->depth + cq->slots.spares;

	if (growth->depth <= cq->depth)
		return 0;
	wf_cqs_publish(loop);
	if (slots > rte_ring_get_capacity(cq->ring) && !replace_ring(cq, slots))
		return wf_fail_memory();
	loop->peers.departed_limit += growth->depth - cq->depth;
	cq->depth = growth->depth;
	return 0;
}

int
wharf_cq_grow(struct wharf_cq *cq, uint32_t depth)
{
	WF_REQUIRE(cq);
	if (depth > MOST_DEPTH)
		return fail_depth(depth);
	return wf_loop_call(cq->loop, grow, &(struct growth){cq, depth});
}

static int
check_unused(struct wharf_loop *loop, void *argument)
{
	const struct wharf_cq *cq = argument;

	RTE_SET_USED(loop);
	if (cq->endpoints > 0)
		return wf_fail(EBUSY,
			       "an endpoint still uses the completion queue: close that first");
	return 0;
}

static int
detach(struct wharf_loop *loop, void *argument)
{
	struct wharf_cq *cq = argument;

	wf_cqs_publish(loop);
	wf_timers_remove(&loop->timers, &cq->moderation_timer);
	wf_list_remove(&cq->waitable.link);
	wf_report_leave(loop, &cq->report);
	loop->stats.cqs--;
	loop->peers.departed_limit -= cq->depth;
	return 0;
}

int
wharf_cq_close(struct wharf_cq *cq)
{
	WF_REQUIRE_OR_DONE(cq);
	if (wf_loop_call(cq->loop, check_unused, cq) < 0)
		return -EBUSY;
	/* Until then, a set may set its timer. */
	wf_sets_forget(&cq->waitable);
	wf_loop_call(cq->loop, detach, cq);
	wf_waitable_free(&cq->waitable);
	for (size_t i = 0; i < RTE_DIM(cq->outgrown); i++)
		free(cq->outgrown[i]);
	free(cq->ring);
	free(cq);
	return 0;
}

void *
wharf_cq_context(const struct wharf_cq *cq)
{
	return cq->context;
}

void
wf_cq_publish(struct wharf_cq *cq)
{
	rte_ring_enqueue_zc_elem_finish(cq->ring, cq->next - cq->start);
	cq->start = NULL;
	cq->next = NULL;
	cq->end = NULL;
	wf_list_remove(&cq->filled_link);
	wf_waitable_changed(&cq->waitable);
}

void
wf_cq_renew(struct wharf_cq *cq)
{
	struct rte_ring_zc_data room = {0};

	if (cq->start != NULL)
		wf_cq_publish(cq);
	rte_ring_enqueue_zc_burst_elem_start(cq->ring, sizeof(*cq->next), WINDOW, &room, NULL);
	cq->start = room.ptr1;
	cq->next = cq->start;
	cq->end = cq->start + room.n1;
	wf_list_insert_before(&cq->loop->filled_cqs, &cq->filled_link);
}

/* The ring's own copy goes four bytes at a time. */
static unsigned int
dequeue(struct wharf_cq *cq, struct wharf_completion *completions, unsigned int count)
{
	struct rte_ring_zc_data filled;

	count = rte_ring_dequeue_zc_burst_elem_start(cq->ring, sizeof(*completions), count, &filled,
						     NULL);
	if (count == 0)
		return 0;
	wf_copy(completions, filled.ptr1, filled.n1 * sizeof(*completions));
	if (unlikely(count > filled.n1))
		memcpy(completions + filled.n1, filled.ptr2,
		       (count - filled.n1) * sizeof(*completions));
	rte_ring_dequeue_zc_elem_finish(cq->ring, count);
	return count;
}

static inline unsigned int
poll_inline(struct wharf_cq *cq, struct wharf_completion *completions, unsigned int count,
	    bool *worked)
{
	struct wharf_loop *loop = cq->loop;
	unsigned int taken = 0;

	if (unlikely(!wf_ring_looks_empty(cq->ring))) {
		taken = dequeue(cq, completions, count);
		/*
		 * While the caller is behind, packets wait in the port. Taking them would use up
		 * its receives, and their messages would be held and copied twice.
		 */
		if (taken == count && count > 0) {
			loop->polled = true;
			wf_output_flush(loop);
			wf_cqs_publish(loop);
			return taken;
		}
	}

	wf_loop_note_poll(loop);
	cq->next = completions + taken;
	cq->end = completions + count;
	*worked = wf_loop_work(loop);
	if (likely(cq->start == NULL)) {
		count = cq->next - completions;
		cq->next = NULL;
		cq->end = NULL;
	}
	cq->bypassed += count - taken;
	wf_cqs_publish(loop);
	return count;
}

static inline int
poll_once(struct wharf_cq *cq, struct wharf_completion *completions, unsigned int count,
	  struct rest *rest)
{
	struct wharf_loop *loop = cq->loop;
	unsigned int taken;

	/* A thread that only polls should not fight those that post for the lock. */
	if (wf_loop_lcore(loop) != NULL && wf_ring_looks_empty(cq->ring))
		return 0;
	wf_lock(&loop->lock);
	if (wf_loop_lcore(loop) == NULL) {
		taken = poll_inline(cq, completions, count, &rest->worked);
		rest->wake_at = RTE_MIN(rest->wake_at, wf_timers_earliest(&loop->timers));
	} else {
		taken = dequeue(cq, completions, count);
	}
	wf_slots_polled(cq, &cq->slots, completions, taken);
	wf_loop_unlock(loop);
	return (int)taken;
}

int
wharf_cq_poll(struct wharf_cq *cq, struct wharf_completion *completions, unsigned int count)
{
	WF_REQUIRE(cq);
	WF_REQUIRE(completions);
	return poll_once(cq, completions, count, &(struct rest){0});
}

int
wf_cq_poll(struct wharf_cq *cq, struct wharf_completion *completions, unsigned int count,
	   struct rest *rest)
{
	return poll_once(cq, completions, count, rest);
}
