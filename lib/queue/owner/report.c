/* What an owner publishes: itself, and the queues that have changed most lately. */
#include "queue/owner/owner.h"

#define REPORT_QUEUES 128

void
wf_owner_report_open(struct wharf_queue_owner *owner)
{
	struct wharf_device_info device = {.size = sizeof(device)};
	struct owner_report *report = &owner->report;

	wharf_device_query(wharf_loop_device(owner->loop), &device);
	report->id = wf_row_id();
	report->name = wf_address_text(&owner->info.address);
	if (!(device.flags & WHARF_DEVICE_UNPUBLISHED))
		wf_sheet_open(&report->sheet);
	if (wf_sheet_is_open(&report->sheet))
		wf_owner_report_write(owner);
}

bool
wf_owner_report_soon(struct wharf_queue_owner *owner)
{
	struct owner_report *report = &owner->report;

	if (report->due_at != NEVER || !wf_sheet_is_open(&report->sheet))
		return false;
	report->due_at = owner->now + SHEET_PERIOD_NS;
	return true;
}

void
wf_owner_report_write(struct wharf_queue_owner *owner)
{
	struct owner_report *report = &owner->report;
	struct list *link = report->fifos.previous;

	wf_sheet_begin(&report->sheet);
	wf_sheet_add(&report->sheet,
		     &(struct row){KIND_OWNER, report->id, 0, report->name.text, {&owner->info}});
	for (int i = 0; i < REPORT_QUEUES && link != &report->fifos; i++, link = link->previous) {
		const struct fifo *fifo = OWNER(link, struct fifo, report_link);

		wf_sheet_add(&report->sheet, &(struct row){KIND_QUEUE,
							   fifo->report_id,
							   report->id,
							   fifo->name,
							   {&fifo->info}});
	}
	wf_sheet_publish(&report->sheet);
	report->due_at = NEVER;
}
