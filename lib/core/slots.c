#include "core/slots.h"

#include "core/endpoint.h"
#include "core/progress/lcore.h"

static bool
take_spare(struct slots *slots)
{
	uint32_t filled = atomic_load_explicit(&slots->spares_filled, memory_order_relaxed);

	if (filled - atomic_load(&slots->spares_polled) == slots->spares) {
		/* Pairs with wf_slots_sort(): it sees this, or the second look sees its poll. */
		atomic_store(&slots->crowded, true);
		if (filled - atomic_load(&slots->spares_polled) == slots->spares)
			return false;
	}
	wf_count_up(&slots->spares_filled);
	return true;
}

static int
serve_line(struct wharf_loop *loop, void *argument)
{
	struct slots *slots = argument;

	RTE_SET_USED(loop);
	LIST_EACH(link, &slots->line) {
		struct request *request = OWNER(link, struct request, link);

		if ((request->work.flags & WORK_UNPOSTED) && wf_request_is_signalled(request) &&
		    !take_spare(slots))
			return 0;
		wf_list_remove(link);
		wf_request_report(request);
	}
	if (atomic_load_explicit(&slots->crowded, memory_order_relaxed))
		atomic_store(&slots->crowded, false);
	return 0;
}

void
wf_slots_line_up(struct wharf_cq *cq, struct request *request)
{
	wf_list_move_to_back(&cq->slots.line, &request->link);
	serve_line(cq->loop, &cq->slots);
}

void
wf_slots_forget(struct wharf_cq *cq, const struct wharf_endpoint *endpoint)
{
	LIST_EACH(link, &cq->slots.line) {
		struct request *request = OWNER(link, struct request, link);

		if (request->work.endpoint != endpoint)
			continue;
		wf_list_remove(link);
		if (request->work.flags & WORK_UNPOSTED)
			wf_request_destroy(request);
		else
			wf_request_report(request);
	}
	serve_line(cq->loop, &cq->slots);
}

void
wf_slots_sort(struct wharf_cq *cq, const struct wharf_completion *completions, unsigned int count)
{
	struct slots *slots = &cq->slots;
	uint32_t spares = 0;

	for (unsigned int i = 0; i < count; i++)
		spares += completions[i].op >= WHARF_OP_WRITTEN ||
			  (completions[i].flags & WHARF_COMPLETION_MORE);
	if (spares == 0)
		return;
	slots->reserved += spares;
	atomic_fetch_add(&slots->spares_polled, spares);
	if (atomic_load(&slots->crowded))
		wf_loop_call_locked(cq->loop, serve_line, slots);
}
