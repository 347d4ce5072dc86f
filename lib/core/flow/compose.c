#include "core/flow/encode.h"
#include "core/flow/outbound.h"
#include "core/offload/offload.h"

/* No note is larger. */
#define NOTE_SIZE sizeof(struct wire_outcome)

static void
write_total(struct composer *composer, const struct flow *flow, enum frame_type type,
	    uint32_t total)
{
	struct wire_credit *credit = wf_compose_frame(composer, flow, type, 0, sizeof(*credit));

	credit->total = le32(total);
}

/* Credit is always the latest, even in a note that is being sent again. */
static bool
write_note(struct composer *composer, const struct span *note)
{
	const struct flow *flow = note->owner;
	struct span sent = *note;

	if (wf_compose_room(composer, flow) < NOTE_SIZE)
		return false;
	if (likely(note->kind == SPAN_OUTCOME)) {
		struct wire_outcome *outcome = wf_compose_frame(composer, flow, FRAME_OUTCOME,
								note->code, sizeof(*outcome));

		outcome->first = le64(note->number);
		outcome->count = le32(note->length);
		outcome->credit = le32(flow->in.credit.granted);
	} else if (note->kind == SPAN_PULL) {
		struct wire_pull *pull =
			wf_compose_frame(composer, flow, FRAME_PULL, 0, sizeof(*pull));

		pull->number = le64(note->number);
		pull->length = le64(note->offset);
	} else if (note->kind == SPAN_RELEASE) {
		struct wire_release *release = wf_compose_frame(composer, flow, FRAME_RELEASE,
								note->code, sizeof(*release));

		release->number = le64(note->number);
		sent.length = 1;
	} else if (note->kind == SPAN_HANG_UP) {
		struct wire_hang_up *hang_up = wf_compose_frame(composer, flow, FRAME_HANG_UP,
								note->code, sizeof(*hang_up));

		hang_up->name = le64(note->number);
	} else if (note->kind == SPAN_RECALL) {
		write_total(composer, flow, FRAME_RECALL, flow->in.credit.granted);
	} else {
		write_total(composer, flow, FRAME_RETURN, flow->out.credit.returned);
	}
	wf_compose_record(composer, sent);
	return true;
}

static bool
write_span(struct composer *composer, struct span *span)
{
	switch (span->kind) {
	case SPAN_RUN:
		return wf_outbound_repeat_run(composer, span);
	case SPAN_PART:
		return wf_outbound_repeat_part(composer, span);
	case SPAN_DATA:
		return wf_source_repeat(composer, span);
	case SPAN_DATAGRAM:
		return true;
	case SPAN_LOAN:
	case SPAN_RAIL:
	case SPAN_REPAY:
	case SPAN_LEASE:
		return wf_offload_write(composer, span);
	default:
		return write_note(composer, span);
	}
}

bool
wf_compose_backlog(struct composer *composer, bool open)
{
	struct channel *channel = composer->channel;

	while (channel->backlog.count > 0) {
		/* A copy, because writing a span can add to the backlog and so move it. */
		struct span span = *wf_channel_backlog(channel);

		if (!open && span.kind < SPAN_LIGHT)
			return false;
		composer->born = span.born;
		if (!write_span(composer, &span)) {
			*wf_channel_backlog(channel) = span;
			return false;
		}
		/* If it is being refused, so would be the earlier frames that it is waiting for. */
		if (unlikely(span.kind == SPAN_RELEASE && span.length > 0))
			open = false;
		wf_deque_pop(&channel->backlog);
	}
	composer->born = (uint32_t)channel->next_packet;
	return open;
}

void
wf_flows_report(struct circuit *circuit)
{
	while (!wf_list_empty(&circuit->reporting)) {
		struct flow *flow = LIST_FRONT(&circuit->reporting, struct flow, reporting_link);

		wf_list_remove(&flow->reporting_link);
		wf_inbound_report(flow, wf_credit_grant(flow) || flow->in.credit.untold);
		flow->in.credit.untold = false;
	}
}

/* Flows that turn out to be blocked leave the list here, and whatever unblocks them wakes them. */
bool
wf_flows_sendable(struct circuit *circuit)
{
	while (!wf_list_empty(&circuit->sending)) {
		struct flow *flow = LIST_FRONT(&circuit->sending, struct flow, sending_link);

		if (!wf_list_empty(&flow->sources) || wf_outbound_sendable(flow))
			return true;
		wf_list_remove(&flow->sending_link);
	}
	return false;
}

/* Flows take turns by the packet, and so do a flow's own requests and the data asked of it. */
void
wf_flows_compose(struct circuit *circuit, struct composer *composer)
{
	while (wf_flows_sendable(circuit)) {
		struct flow *flow = LIST_FRONT(&circuit->sending, struct flow, sending_link);

		if (likely(wf_list_empty(&flow->sources))) {
			wf_outbound_compose(flow, composer);
		} else {
			flow->sources_first = !flow->sources_first;
			if (flow->sources_first)
				wf_sources_compose(flow, composer);
			wf_outbound_compose(flow, composer);
			wf_sources_compose(flow, composer);
		}
		if (!wf_list_empty(&flow->sources) || wf_outbound_sendable(flow)) {
			wf_list_move_to_back(&circuit->sending, &flow->sending_link);
			return;
		}
		wf_list_remove(&flow->sending_link);
	}
}
