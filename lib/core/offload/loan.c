/*
 * Lending a stream's bytes. A stream has one loan at a time, and waits until the peer says how
 * much it has taken, even if the window has had to close: frames that overlapped what was fetched
 * would be dropped.
 */
#include "core/flow/encode.h"
#include "core/flow/outbound.h"
#include "core/offload/track.h"

/* From a region's pin. Any more, and a transfer would hold up those that share its rail. */
#define LOAN_BYTES_MAX (UINT64_C(16) << 20)

struct loan {
	struct list link;
	struct stream stream;
	struct leg *leg;
	uint64_t offset;
	struct tract tract; /* Empty while it waits for its turn. */
	struct exposure exposure;
	struct window sent;
	uint32_t serial;
};

static struct railway *
railway_of(const struct loan *loan)
{
	return loan->stream.flow->circuit->railway;
}

bool
wf_stream_tract(const struct stream *stream, uint64_t offset, uint32_t right, struct tract *tract)
{
	if (stream->access == NULL) {
		const struct iovec piece = wf_buffer_piece(stream->buffer, offset - stream->prefix);

		*tract = (struct tract){.base = piece.iov_base, .length = piece.iov_len};
	} else if (!wf_access_tract(stream->flow->circuit, stream->access, offset - stream->prefix,
				    right, tract)) {
		return false;
	}
	tract->length = RTE_MIN(tract->length, stream->end - offset);
	return true;
}

/* Legs grow with the stream, so one that can never be lent is seldom tried. */
static void
go_by_frames(struct leg *leg, const struct stream *stream, uint64_t offset)
{
	uint64_t least = stream->flow->circuit->mover->least_bytes;
	uint64_t end = offset + RTE_MAX(least, RTE_MIN(offset, LOAN_BYTES_MAX));

	leg->end = end + least > stream->end ? stream->end : end;
}

static bool
find_tract(const struct stream *stream, uint64_t offset, struct tract *tract)
{
	/* A write of the least size has lost its lead. */
	return wf_stream_tract(stream, offset, WHARF_ACCESS_READ, tract) &&
	       wf_may_lend(stream->flow, tract->length + LOAN_LEAD);
}

static bool
lend(struct loan *loan)
{
	const struct stream *stream = &loan->stream;
	struct railway *railway = railway_of(loan);
	struct track *track = &railway->lent[PURPOSE_LOANS];
	struct tract tract;

	if (!track->joined || !find_tract(stream, loan->offset, &tract))
		return false;
	tract.length = RTE_MIN(tract.length, LOAN_BYTES_MAX);
	loan->exposure.pin = wf_pin_find(wf_track_loop(track), tract.base, tract.length, false);
	if (loan->exposure.pin == NULL)
		tract.length = RTE_MIN(tract.length, PIN_BYTES_MAX);
	if (!wf_track_open_window(track, &loan->exposure, tract.base, tract.length,
				  WHARF_ACCESS_READ))
		return false;
	loan->tract = tract;
	loan->sent = *loan->exposure.window;
	loan->serial = track->serial;
	loan->leg->end = loan->offset + tract.length;
	wf_list_move_to_back(&railway->loans, &loan->link);
	railway->loan_count++;
	wf_flow_note(stream->flow,
		     (struct span){.kind = SPAN_LOAN,
				   .code = stream->subject,
				   .number = stream->number,
				   .offset = loan->offset},
		     true);
	return true;
}

static void
destroy(struct loan *loan)
{
	struct railway *railway = railway_of(loan);

	wf_track_close_window(&railway->lent[PURPOSE_LOANS], &loan->exposure);
	railway->loan_count -= loan->tract.length > 0;
	loan->leg->loan = NULL;
	wf_list_remove(&loan->link);
	wf_circuit_release(loan->stream.flow->circuit, loan, sizeof(*loan));
}

/* The stream goes on from `reached`. */
static void
settle(struct loan *loan, uint64_t reached)
{
	const struct stream stream = loan->stream;
	struct leg *leg = loan->leg;

	if (reached == loan->offset)
		go_by_frames(leg, &stream, reached);
	else
		leg->end = reached;
	destroy(loan);
	if (stream.subject == SUBJECT_WRITE)
		wf_outbound_resume(stream.flow, reached, reached == stream.end);
	else
		wf_source_resume(stream.flow, leg, reached);
}

static void
serve_waiting(struct railway *railway)
{
	while (railway->loan_count < WIRE_LOANS_MAX && !wf_list_empty(&railway->waiting_loans)) {
		struct loan *loan = LIST_FRONT(&railway->waiting_loans, struct loan, link);

		if (!lend(loan))
			settle(loan, loan->offset);
	}
}

static struct loan *
create(struct leg *leg, const struct stream *stream)
{
	const struct track *track;
	struct tract tract;
	struct loan *loan;

	if (!find_tract(stream, leg->end, &tract))
		return NULL;
	track = wf_track_to_lend(stream->flow, PURPOSE_LOANS);
	if (track == NULL || !track->joined || !wf_circuit_may_keep(stream->flow->circuit, 0))
		return NULL;
	loan = wf_circuit_keep(stream->flow->circuit, sizeof(*loan));
	if (loan != NULL) {
		*loan = (struct loan){.stream = *stream, .leg = leg, .offset = leg->end};
		wf_list_insert_before(&railway_of(loan)->waiting_loans, &loan->link);
	}
	return loan;
}

void
wf_leg_next(struct leg *leg, const struct stream *stream)
{
	struct loan *loan = create(leg, stream);

	leg->loan = loan;
	if (loan != NULL && railway_of(loan)->loan_count < WIRE_LOANS_MAX && !lend(loan))
		destroy(loan);
	if (leg->loan == NULL)
		go_by_frames(leg, stream, leg->end);
}

void
wf_loan_recall(struct leg *leg)
{
	struct railway *railway = railway_of(leg->loan);

	destroy(leg->loan);
	serve_waiting(railway);
}

static struct loan *
find(const struct flow *flow, uint64_t number, uint8_t subject)
{
	if (flow->circuit->railway == NULL)
		return NULL;
	LIST_EACH(link, &flow->circuit->railway->loans) {
		struct loan *loan = OWNER(link, struct loan, link);

		if (loan->stream.flow == flow && loan->stream.number == number &&
		    loan->stream.subject == subject)
			return loan;
	}
	return NULL;
}

enum verdict
wf_loan_repaid(struct flow *flow, const struct wire_repay *repay)
{
	struct loan *loan = find(flow, le64(repay->number), repay->frame.code & ~REPAY_DECLINED);
	uint64_t reached = le64(repay->offset);

	/* Any other is about an earlier loan. */
	if (loan == NULL || (repay->frame.code & REPAY_DECLINED ? reached != loan->offset :
								  reached <= loan->offset))
		return FRAME_TAKEN;
	if (reached - loan->offset > loan->tract.length)
		return FRAME_MALFORMED;
	wf_flow_loop(flow)->stats.offloaded_bytes += reached - loan->offset;
	settle(loan, reached);
	serve_waiting(flow->circuit->railway);
	return FRAME_TAKEN;
}

bool
wf_loan_write(struct composer *composer, const struct span *span)
{
	const struct loan *loan = find(span->owner, span->number, span->code);
	struct wire_loan *frame;

	if (loan == NULL || loan->offset != span->offset)
		return true;
	frame = wf_compose_note(composer, span, FRAME_LOAN, span->code, sizeof(*frame));
	if (frame == NULL)
		return false;
	frame->number = le64(span->number);
	frame->offset = le64(loan->offset);
	frame->length = le32((uint32_t)loan->tract.length);
	frame->window = (struct wire_window){le32(loan->serial), le32(loan->sent.key),
					     le64(loan->sent.address)};
	return true;
}

static void
clear(struct track *track, enum wharf_status status)
{
	RTE_SET_USED(status);
	LIST_EACH(link, &track->flow->circuit->railway->loans)
		wf_track_close_window(track, &OWNER(link, struct loan, link)->exposure);
}

/* The peer's fetch fails, so it asks for frames, and those find that the region has gone. */
static void
revoke_loans(struct track *track, uint64_t key)
{
	LIST_EACH(link, &track->flow->circuit->railway->loans) {
		struct loan *loan = OWNER(link, struct loan, link);

		if (loan->tract.in_region && loan->tract.key == key)
			wf_track_close_window(track, &loan->exposure);
	}
}

const struct track_ops wf_loan_ops = {
	.rights = WHARF_ACCESS_READ,
	.clear = clear,
	.revoke = revoke_loans,
};
