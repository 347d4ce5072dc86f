/* A lender opens a track when it first needs one. Until that has joined, frames carry everything.
 */
#include "core/offload/track.h"

#include "core/flow/encode.h"

/* Between a rail and the next, since they are dear. It doubles while they do not work. */
#define REOPEN_AFTER	 MILLISECOND
#define REOPEN_DOUBLINGS 15
/* A track that has not been used for this long may lose its place to another. */
#define IDLE_AFTER SECOND

_Static_assert(sizeof(struct rail_card) == RTE_SIZEOF_FIELD(struct wire_rail, card),
	       "a card fills its field");

static bool
lends(const struct track *track)
{
	return track->ops->rights != 0;
}

static void
init(struct track *track, const struct track_ops *ops, struct flow *flow, uint8_t purpose)
{
	*track = (struct track){.ops = ops, .flow = flow, .purpose = purpose};
	wf_list_init(&track->link);
	wf_list_init(&track->busy_link);
}

/* NULL if the circuit can have no track for that. */
static struct railway *
railway_of(struct flow *flow, enum wire_purpose purpose)
{
	struct circuit *circuit = flow->circuit;
	struct railway *railway = circuit->railway;

	if (circuit->mover == NULL ||
	    (purpose == PURPOSE_LEASES && circuit->mover->ops->pin == NULL))
		return NULL;
	if (railway != NULL)
		return railway->halted ? NULL : railway;
	railway = wf_circuit_keep(circuit, sizeof(*railway));
	if (railway == NULL)
		return NULL;
	*railway = (struct railway){0};
	init(&railway->lent[PURPOSE_LOANS], &wf_loan_ops, flow, PURPOSE_LOANS);
	init(&railway->lent[PURPOSE_LEASES], &wf_lease_ops, flow, PURPOSE_LEASES);
	init(&railway->borrowed[PURPOSE_LOANS], &wf_fetch_ops, flow, PURPOSE_LOANS);
	init(&railway->borrowed[PURPOSE_LEASES], &wf_direct_ops, flow, PURPOSE_LEASES);
	wf_list_init(&railway->loans);
	wf_list_init(&railway->waiting_loans);
	circuit->railway = railway;
	return railway;
}

static void
say(struct flow *flow, enum wire_rail_step step, uint8_t purpose, uint32_t serial)
{
	wf_flow_note(
		flow,
		(struct span){.kind = SPAN_RAIL, .code = step, .length = purpose, .number = serial},
		true);
}

static void
use(struct track *track)
{
	struct wharf_loop *loop = wf_track_loop(track);

	track->used_at = loop->now;
	wf_list_move_to_back(&loop->offload.tracks, &track->link);
}

/* A pipe's rails cost the device nothing, and have no limit. */
static bool
is_on_device(const struct track *track)
{
	return track->flow->circuit->mover == wf_track_loop(track)->device->mover;
}

static void
shut(struct track *track, enum wharf_status status)
{
	struct wharf_loop *loop = wf_track_loop(track);

	if (track->rail == NULL)
		return;
	if (lends(track))
		track->ops->clear(track, status);
	wf_track_mover(track)->close_rail(track->rail);
	track->rail = NULL;
	track->joined = false;
	wf_list_remove(&track->link);
	wf_list_remove(&track->busy_link);
	loop->stats.rails--;
	loop->offload.device_rails -= is_on_device(track);
	if (lends(track)) {
		track->failures =
			track->proven ? 0 : RTE_MIN(track->failures + 1, REOPEN_DOUBLINGS);
		track->opens_at = loop->now + (REOPEN_AFTER << track->failures);
	} else {
		track->ops->clear(track, status);
	}
}

static void
quit(struct track *track, enum wharf_status status)
{
	shut(track, status);
	say(track->flow,
	    lends(track)  ? RAIL_CLOSED :
	    track->proven ? RAIL_QUIT :
			    RAIL_USELESS,
	    track->purpose, track->serial);
}

void
wf_track_break(struct track *track, enum wharf_status status)
{
	wf_track_loop(track)->stats.rails_broken++;
	/* Only silence is a reason to think that the next would fare no better. */
	track->proven |= !lends(track) && status != WHARF_STATUS_TIMEOUT;
	quit(track, status);
}

static bool
make_room(struct wharf_loop *loop, const struct mover *mover)
{
	if (loop->offload.device_rails < mover->max_rails)
		return true;
	LIST_EACH(link, &loop->offload.tracks) {
		struct track *track = OWNER(link, struct track, link);

		if (track->used_at + IDLE_AFTER > loop->now)
			break;
		if (track->in_use == 0 && is_on_device(track)) {
			track->proven = true;
			quit(track, WHARF_STATUS_ABORTED);
			return true;
		}
	}
	return false;
}

static bool
open_rail(struct track *track)
{
	struct wharf_loop *loop = wf_track_loop(track);

	if (loop->now < track->opens_at)
		return false;
	track->opens_at = loop->now + REOPEN_AFTER;
	track->proven = false;
	if (!make_room(loop, track->flow->circuit->mover) ||
	    (track->ops->prepare != NULL && !track->ops->prepare(track)))
		return false;
	track->rail =
		wf_track_mover(track)->open_rail(loop->queue, track->ops->rights, &track->card);
	if (track->rail == NULL) {
		track->ops->clear(track, WHARF_STATUS_ABORTED);
		return false;
	}
	loop->stats.rails_opened++;
	loop->stats.rails++;
	loop->offload.device_rails += is_on_device(track);
	use(track);
	return true;
}

static bool
join(struct track *track, const struct wire_rail *frame)
{
	struct rail_card theirs;

	memcpy(&theirs, frame->card, sizeof(theirs));
	track->joined = wf_track_mover(track)->join_rail(track->rail, &track->flow->circuit->route,
							 &theirs);
	return track->joined;
}

struct track *
wf_track_to_lend(struct flow *flow, enum wire_purpose purpose)
{
	struct railway *railway = railway_of(flow, purpose);
	struct track *track;

	if (railway == NULL)
		return NULL;
	track = &railway->lent[purpose];
	if (track->rail == NULL && open_rail(track))
		say(flow, RAIL_OFFER, purpose, ++track->serial);
	return track->rail != NULL ? track : NULL;
}

struct track *
wf_track_borrowed(const struct circuit *circuit, enum wire_purpose purpose, uint32_t serial)
{
	struct track *track =
		circuit->railway == NULL ? NULL : &circuit->railway->borrowed[purpose];

	return track != NULL && track->rail != NULL && track->serial == serial ? track : NULL;
}

/* OFFER and CLOSED both show that the lender has closed every earlier rail. */
static void
hear_lender(struct track *track, const struct wire_rail *frame)
{
	int32_t ahead = wf_ahead(le32(frame->serial), track->serial);
	bool offered = frame->frame.code == RAIL_OFFER;

	if (ahead < (offered ? 1 : 0))
		return;
	shut(track, WHARF_STATUS_ABORTED);
	track->serial = le32(frame->serial);
	if (track->purpose == PURPOSE_LEASES)
		wf_direct_settle(track->flow->circuit);
	if (!offered)
		return;
	track->proven = false;
	if (open_rail(track) && join(track, frame))
		say(track->flow, RAIL_JOIN, track->purpose, track->serial);
	else
		quit(track, WHARF_STATUS_ABORTED);
}

static void
hear_borrower(struct track *track, const struct wire_rail *frame)
{
	bool current = track->rail != NULL && le32(frame->serial) == track->serial;

	if (frame->frame.code != RAIL_JOIN) {
		if (current) {
			track->proven = frame->frame.code == RAIL_QUIT;
			shut(track, WHARF_STATUS_ABORTED);
		}
		say(track->flow, RAIL_CLOSED, track->purpose, le32(frame->serial));
	} else if (current && !track->joined) {
		if (!join(track, frame))
			quit(track, WHARF_STATUS_ABORTED);
		else if (track->ops->joined != NULL)
			track->ops->joined(track);
	}
}

static enum verdict
take_rail(struct flow *flow, const struct wire_rail *frame)
{
	enum wire_rail_step step = frame->frame.code;
	struct railway *railway;

	if (step >= RAIL_STEPS || frame->purpose >= PURPOSES)
		return FRAME_MALFORMED;
	railway = railway_of(flow, frame->purpose);
	if (railway == NULL) {
		if (step == RAIL_OFFER)
			say(flow, RAIL_USELESS, frame->purpose, le32(frame->serial));
	} else if (step == RAIL_OFFER || step == RAIL_CLOSED) {
		hear_lender(&railway->borrowed[frame->purpose], frame);
	} else {
		hear_borrower(&railway->lent[frame->purpose], frame);
	}
	return FRAME_TAKEN;
}

enum verdict
wf_offload_frame(struct flow *flow, const struct wire_frame *frame)
{
	if (frame->type == FRAME_REPAY)
		return wf_loan_repaid(flow, (const void *)frame);
	if (frame->type == FRAME_LEASE)
		return wf_lease_take(flow, (const void *)frame);
	return take_rail(flow, (const void *)frame);
}

static bool
write_rail(struct composer *composer, const struct span *span)
{
	const struct flow *flow = span->owner;
	const struct railway *railway = flow->circuit->railway;
	struct rail_card card = {0};
	struct wire_rail *frame;

	if (span->code == RAIL_OFFER || span->code == RAIL_JOIN) {
		const struct track *track = &(
			span->code == RAIL_OFFER ? railway->lent : railway->borrowed)[span->length];

		if (track->rail == NULL || track->serial != span->number)
			return true;
		card = track->card;
	}
	frame = wf_compose_note(composer, span, FRAME_RAIL, span->code, sizeof(*frame));
	if (frame == NULL)
		return false;
	frame->serial = le32((uint32_t)span->number);
	frame->purpose = (uint8_t)span->length;
	memcpy(frame->card, &card, sizeof(card));
	return true;
}

bool
wf_offload_write(struct composer *composer, const struct span *span)
{
	struct wire_repay *repay;

	if (span->kind == SPAN_RAIL)
		return write_rail(composer, span);
	if (span->kind == SPAN_LOAN)
		return wf_loan_write(composer, span);
	if (span->kind == SPAN_LEASE)
		return wf_lease_write(composer, span);
	repay = wf_compose_note(composer, span, FRAME_REPAY, span->code, sizeof(*repay));
	if (repay == NULL)
		return false;
	repay->number = le64(span->number);
	repay->offset = le64(span->offset);
	return true;
}

bool
wf_track_open_window(struct track *track, struct exposure *exposure, void *base, size_t length,
		     uint32_t rights)
{
	struct wharf_loop *loop = wf_track_loop(track);
	int error = wf_track_mover(track)->open_window(track->rail, exposure->pin, base, length,
						       rights, &exposure->window);

	if (error == 0) {
		track->in_use++;
		use(track);
		return true;
	}
	wf_pin_release(loop->device->link, exposure->pin);
	*exposure = (struct exposure){0};
	wf_pin_failed(loop, error);
	if (error == -EPIPE)
		wf_track_break(track, WHARF_STATUS_ABORTED);
	return false;
}

void
wf_track_close_window(struct track *track, struct exposure *exposure)
{
	if (exposure->window == NULL)
		return;
	wf_track_mover(track)->close_window(track->rail, exposure->window);
	wf_pin_release(wf_track_loop(track)->device->link, exposure->pin);
	*exposure = (struct exposure){0};
	track->in_use--;
}

void
wf_track_post(struct track *track, const struct move *moves, uint32_t count)
{
	wf_track_mover(track)->post(track->rail, moves, count);
	wf_list_join(&wf_track_loop(track)->offload.busy, &track->busy_link);
}

static bool
collect(struct track *track)
{
	const struct tally tally = wf_track_mover(track)->collect(track->rail);

	if (tally.done == 0 && tally.status == WHARF_STATUS_OK)
		return false;
	track->proven |= tally.done > 0;
	use(track);
	/* What follows from one move may close the rail. Only a frame can open another. */
	for (uint32_t i = 0; i < tally.done && track->rail != NULL; i++)
		track->ops->moved(track);
	if (track->rail != NULL && tally.status != WHARF_STATUS_OK)
		wf_track_break(track, tally.status);
	else if (track->in_use == 0)
		wf_list_remove(&track->busy_link);
	else if (track->purpose == PURPOSE_LEASES)
		wf_direct_flush(track->flow->circuit);
	wf_circuit_touch(track->flow->circuit);
	return true;
}

bool
wf_offload_poll(struct wharf_loop *loop)
{
	struct list unpolled;
	bool worked = false;

	wf_list_init(&unpolled);
	wf_list_append(&unpolled, &loop->offload.busy);
	while (!wf_list_empty(&unpolled)) {
		struct track *track = LIST_FRONT(&unpolled, struct track, busy_link);

		wf_list_move_to_back(&loop->offload.busy, &track->busy_link);
		worked |= collect(track);
	}
	return worked;
}

void
wf_offload_revoke(struct wharf_loop *loop, uint64_t key)
{
	LIST_EACH(link, &loop->offload.tracks) {
		struct track *track = OWNER(link, struct track, link);

		if (track->ops->revoke != NULL)
			track->ops->revoke(track, key);
	}
}

void
wf_railway_halt(struct circuit *circuit, enum wharf_status status)
{
	struct railway *railway = circuit->railway;

	railway->halted = true;
	for (enum wire_purpose purpose = 0; purpose < PURPOSES; purpose++) {
		shut(&railway->lent[purpose], status);
		shut(&railway->borrowed[purpose], status);
	}
}

void
wf_railway_free(struct circuit *circuit)
{
	wf_circuit_release(circuit, circuit->railway, sizeof(struct railway));
	circuit->railway = NULL;
}

bool
wf_railway_is_used(const struct circuit *circuit)
{
	const struct track *track = &circuit->railway->borrowed[PURPOSE_LEASES];

	return track->rail != NULL && track->used_at + IDLE_AFTER > circuit->loop->now;
}
