/* Writing the sheets of loops and devices. */
#include "core/stats/report.h"

#include <stdio.h>

#include <rte_ring.h>
#include <rte_string_fns.h>

#include "core/endpoint.h"

/* A turn that had work may have completions to give, so it leaves the writing to a later one. */
#define DEFERRAL (SHEET_PERIOD_NS / 16)

/* The caller holds the report's lock. */
static void
write_device(struct wharf_device *device)
{
	struct device_report *report = &device->report;
	struct wharf_device_stats own;

	if (!wf_sheet_is_open(&report->sheet))
		return;
	wf_stats_of_device(device, false, &own);
	wf_sheet_begin(&report->sheet);
	wf_sheet_add(
		&report->sheet,
		&(struct row){KIND_DEVICE, report->id, 0, report->name, {&own, &report->sums}});
	wf_sheet_publish(&report->sheet);
}

void
wf_report_open_device(struct wharf_device *device)
{
	struct device_report *report = &device->report;
	struct wharf_device_info info = {0};

	if (!device->publishes)
		return;
	device->link->ops->describe(device->link, &info);
	rte_strscpy(report->name, info.spec, sizeof(report->name));
	report->id = wf_row_id();
	wf_sheet_open(&report->sheet);
	write_device(device);
}

void
wf_report_close_device(struct wharf_device *device)
{
	wf_sheet_close(&device->report.sheet);
}

/* The caller holds the lock of the device's report. */
static void
tell_device(struct wharf_loop *loop, const struct wharf_loop_stats *stats)
{
	wf_stats_add(&loop->device->report.sums, stats, &loop->report.added);
	loop->report.added = *stats;
	write_device(loop->device);
}

/* Callers write these plainly, since posting is the fast path. Any recent value will do. */
__attribute__((no_sanitize("thread"), noinline)) static uint32_t
glimpse(const volatile uint32_t *index)
{
	return *index;
}

static uint32_t
distance(uint32_t tail, uint32_t head)
{
	return RTE_MAX((int32_t)(head - tail), 0);
}

static uint32_t
outstanding(const struct wharf_endpoint *endpoint, enum side side)
{
	return distance(endpoint->completed[side], glimpse(&endpoint->posted[side]));
}

static void
add_endpoint(struct loop_report *report, struct list *link)
{
	const struct wharf_endpoint *endpoint = OWNER(link, struct wharf_endpoint, report.link);
	const struct endpoint_figures figures = {
		.state = wf_endpoint_state(endpoint),
		.sends = outstanding(endpoint, SIDE_SEND),
		.send_depth = endpoint->depth[SIDE_SEND],
		.receives = outstanding(endpoint, SIDE_RECEIVE),
		.receive_depth = endpoint->depth[SIDE_RECEIVE],
		.held_messages = endpoint->own_queue.held_count,
		.held_bytes = endpoint->own_queue.held_bytes,
	};
	char name[sizeof("4294967295")] = "shared";

	if (endpoint->options.kind != WHARF_KIND_RECEIVE_QUEUE)
		(void)snprintf(name, sizeof(name), "%u", endpoint->id);
	wf_sheet_add(
		&report->sheet,
		&(struct row){KIND_ENDPOINT, endpoint->report.id, report->id, name, {&figures}});
}

static void
add_cq(struct loop_report *report, struct list *link)
{
	const struct wharf_cq *cq = OWNER(link, struct wharf_cq, report.link);
	const struct rte_ring *ring = cq->ring;
	const struct cq_figures figures = {
		.completions = distance(glimpse(&ring->cons.tail), glimpse(&ring->prod.tail)),
		.depth = cq->depth,
	};

	report->has_completions |= figures.completions > 0;
	wf_sheet_add(&report->sheet,
		     &(struct row){KIND_CQ, cq->report.id, report->id, "", {&figures}});
}

static void
add_oldest(struct loop_report *report, struct list *list, unsigned int most,
	   void (*add)(struct loop_report *report, struct list *link))
{
	for (struct list *link = list->next; link != list && most-- > 0; link = link->next)
		add(report, link);
}

static void
write_loop(struct wharf_loop *loop, struct wharf_loop_stats *stats)
{
	struct loop_report *report = &loop->report;

	wf_stats_of_loop(loop, stats);
	wf_sheet_begin(&report->sheet);
	wf_sheet_add(&report->sheet, &(struct row){KIND_LOOP,
						   report->id,
						   loop->device->report.id,
						   report->name.text,
						   {stats}});
	wf_roster_write(report);
	report->has_completions = false;
	add_oldest(report, &report->endpoints, REPORT_ENDPOINTS, add_endpoint);
	add_oldest(report, &report->cqs, REPORT_CQS, add_cq);
	wf_sheet_publish(&report->sheet);
}

void
wf_report_write(struct wharf_loop *loop, bool worked)
{
	struct loop_report *report = &loop->report;
	struct lock *lock = &loop->device->report.lock;
	struct wharf_loop_stats stats;

	report->deferred = worked && !report->deferred;
	report->due_at = loop->now + (report->deferred ? DEFERRAL : SHEET_PERIOD_NS);
	if (report->deferred)
		return;
	write_loop(loop, &stats);
	if (report->stale)
		report->changed_at = loop->now;
	report->recheck_at =
		report->has_completions ? report->due_at + (loop->now - report->changed_at) : NEVER;
	/* This turn's completions are still to be published. */
	report->stale = worked;
	if (wf_lock_try(lock)) {
		tell_device(loop, &stats);
		wf_unlock(lock);
	} else {
		report->stale = true;
	}
}

static void
count_loop(struct wharf_loop *loop, const struct wharf_loop_stats *stats, int change)
{
	struct device_report *report = &loop->device->report;

	wf_lock(&report->lock);
	report->loops += change;
	tell_device(loop, stats);
	wf_unlock(&report->lock);
}

void
wf_report_open_loop(struct wharf_loop *loop)
{
	struct loop_report *report = &loop->report;
	struct wharf_loop_stats stats = {0};

	wf_list_init(&report->endpoints);
	wf_list_init(&report->cqs);
	report->due_at = NEVER;
	report->recheck_at = NEVER;
	if (wf_sheet_is_open(&loop->device->report.sheet))
		wf_sheet_open(&report->sheet);
	if (wf_sheet_is_open(&report->sheet)) {
		report->due_at = wf_loop_clock(loop) + SHEET_PERIOD_NS;
		report->id = wf_row_id();
		report->name = wf_address_text(&loop->address);
		write_loop(loop, &stats);
	}
	count_loop(loop, &stats, 1);
}

void
wf_report_close_loop(struct wharf_loop *loop)
{
	struct wharf_loop_stats stats;

	wf_sheet_close(&loop->report.sheet);
	wf_stats_of_loop(loop, &stats);
	wf_stats_forget_levels(&stats);
	wf_stats_add(&loop->device->report.closed, &stats, NULL);
	count_loop(loop, &stats, -1);
}

void
wf_report_join(struct wharf_loop *loop, struct list *list, struct report_link *link)
{
	link->id = wf_row_id();
	wf_list_insert_before(list, &link->link);
	loop->report.stale = true;
}

void
wf_report_leave(struct wharf_loop *loop, struct report_link *link)
{
	wf_list_remove(&link->link);
	loop->report.stale = true;
}
