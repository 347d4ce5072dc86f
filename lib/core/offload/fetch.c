/* Taking bytes that the peer has lent. Each loan is answered once, and any may be declined. */
#include "core/offload/track.h"

struct fetch {
	struct stream stream;
	struct ranges *got;
	uint64_t offset;
	struct tract tract;
	struct pin *pin;
};

/* A ring, of the track's `in_use` from `first`. */
struct fetches {
	uint32_t first;
	struct fetch at[WIRE_LOANS_MAX];
};

static struct fetch *
fetch_at(const struct track *track, uint32_t index)
{
	return &track->fetches->at[(track->fetches->first + index) % WIRE_LOANS_MAX];
}

static void
repay(const struct stream *stream, uint64_t offset, uint64_t taken)
{
	wf_flow_note(stream->flow,
		     (struct span){.kind = SPAN_REPAY,
				   .code = stream->subject | (taken == 0 ? REPAY_DECLINED : 0),
				   .number = stream->number,
				   .offset = offset + taken},
		     true);
}

/* It may shorten the tract. */
static struct pin *
pin_tract(struct wharf_loop *loop, struct tract *tract)
{
	struct pin *pin = wf_pin_find(loop, tract->base, tract->length, true);

	if (pin != NULL)
		return pin;
	tract->length = RTE_MIN(tract->length, PIN_BYTES_MAX);
	return wf_pin_make(loop, tract->base, tract->length, true);
}

/* It takes as much of the loan as lies together here, and the peer lends the rest again. */
static bool
start(struct track *track, const struct stream *stream, struct ranges *got,
      const struct wire_loan *loan)
{
	struct fetch fetch = {.stream = *stream, .got = got, .offset = le64(loan->offset)};
	const struct mover *mover = stream->flow->circuit->mover;
	struct tract *tract = &fetch.tract;
	uint64_t length = le32(loan->length);

	if (track->in_use == WIRE_LOANS_MAX ||
	    !wf_stream_tract(stream, fetch.offset, WHARF_ACCESS_WRITE, tract) ||
	    tract->length < RTE_MIN(length, mover->least_bytes - LOAN_LEAD))
		return false;
	length = RTE_MIN(length, (uint64_t)track->rail->max_move);
	tract->length = RTE_MIN(tract->length, length);
	if (mover->ops->pin != NULL && (fetch.pin = pin_tract(wf_track_loop(track), tract)) == NULL)
		return false;
	*fetch_at(track, track->in_use++) = fetch;
	wf_track_post(
		track,
		&(struct move){.op = MOVE_READ,
			       .length = (uint32_t)tract->length,
			       .local = tract->base,
			       .pin = fetch.pin,
			       .remote = {le64(loan->window.address), le32(loan->window.key)}},
		1);
	return true;
}

enum verdict
wf_fetch(const struct stream *stream, struct ranges *got, uint64_t *fresh,
	 const struct wire_loan *loan)
{
	struct track *track =
		wf_track_borrowed(stream->flow->circuit, PURPOSE_LOANS, le32(loan->window.rail));
	uint64_t offset = le64(loan->offset);

	if (offset < stream->prefix || offset >= stream->end || loan->length == 0 ||
	    le32(loan->length) > stream->end - offset)
		return FRAME_MALFORMED;
	if (offset < *fresh)
		return FRAME_TAKEN;
	*fresh = offset + 1;
	if (track == NULL || !start(track, stream, got, loan))
		repay(stream, offset, 0);
	return FRAME_TAKEN;
}

static struct fetch
take_oldest(struct track *track)
{
	const struct fetch fetch = *fetch_at(track, 0);

	track->fetches->first++;
	track->in_use--;
	wf_pin_release(wf_track_loop(track)->device->link, fetch.pin);
	return fetch;
}

static void
moved(struct track *track)
{
	const struct fetch fetch = take_oldest(track);
	const struct stream *stream = &fetch.stream;

	if (wf_ranges_add(fetch.got, fetch.offset, fetch.offset + fetch.tract.length) ==
	    RANGES_FULL) {
		repay(stream, fetch.offset, 0);
		return;
	}
	wf_track_loop(track)->stats.offloaded_bytes += fetch.tract.length;
	repay(stream, fetch.offset, fetch.tract.length);
	if (wf_ranges_prefix(fetch.got) < stream->end)
		return;
	if (stream->subject == SUBJECT_WRITE)
		wf_inbound_fetched(stream->flow, OWNER(fetch.got, struct arrival, got));
	else
		wf_sink_fetched(stream->flow, stream->number, stream->subject);
}

void
wf_fetch_stop(struct circuit *circuit, const struct ranges *got)
{
	struct track *track = &circuit->railway->borrowed[PURPOSE_LOANS];

	for (uint32_t i = 0; i < track->in_use; i++) {
		if (fetch_at(track, i)->got == got)
			wf_track_break(track, WHARF_STATUS_ABORTED);
	}
}

static void
revoke_fetches(struct track *track, uint64_t key)
{
	for (uint32_t i = 0; i < track->in_use; i++) {
		if (fetch_at(track, i)->tract.in_region && fetch_at(track, i)->tract.key == key)
			wf_track_break(track, WHARF_STATUS_ABORTED);
	}
}

static bool
prepare(struct track *track)
{
	track->fetches = calloc(1, sizeof(*track->fetches));
	return track->fetches != NULL;
}

static void
clear(struct track *track, enum wharf_status status)
{
	RTE_SET_USED(status);
	while (track->in_use > 0) {
		const struct fetch fetch = take_oldest(track);

		repay(&fetch.stream, fetch.offset, 0);
	}
	free(track->fetches);
	track->fetches = NULL;
}

const struct track_ops wf_fetch_ops = {
	.prepare = prepare,
	.moved = moved,
	.clear = clear,
	.revoke = revoke_fetches,
};
