/*
 * Our requests under a lease. The device keeps them in order, and the peer's loop keeps frames in
 * order, but nothing orders one sort against the other. So a flow has only one sort in flight.
 *
 * A direct request has no number. It leaves the window when it starts, and waits among the flow's
 * late ones, which is where cancelling, draining and ordered completions look.
 */
#include "core/flow/outbound.h"
#include "core/offload/atomic.h"
#include "core/offload/lease.h"

/* For what is too small to pin, or cannot be. It is a few round trips' worth at 100 Gb/s. */
#define BOUNCE_BYTES (UINT32_C(256) << 10)
#define BOUNCE_STEP  (BOUNCE_BYTES / 4)
/* Even in a region, a copy of so little costs less than finding the pin and counting its users. */
#define COPY_BYTES 1024
/* Pins of their own that a track's moves may have. */
#define OWN_PINS_BYTES (2 * PIN_BYTES_MAX)

/* One move of a request. */
struct step {
	struct request *request;
	char *local; /* In the request's buffer. NULL for an atomic that does not fetch. */
	char *bounce;
	struct pin *pin;
	uint32_t length;
	uint32_t bounce_taken; /* With any that was skipped. */
	bool owns_pin;
	bool last;
};

struct directs {
	/* The one request that has more steps to come, and where those go. */
	struct request *current;
	uint64_t offset;
	struct window remote;
	uint64_t moved_at;
	bool turned_away; /* Another may be waiting to start. */

	char *bounce;
	struct pin *bounce_pin;
	uint32_t bounce_next;
	uint32_t bounce_used;
	uint64_t own_pin_bytes;

	uint32_t batch_count;
	struct move batch[DRIVER_BURST];
	/* A ring, of the track's `in_use` from `first`. */
	uint32_t first;
	struct step steps[RAIL_DEPTH];
};

static struct track *
track_of(const struct circuit *circuit)
{
	return &circuit->railway->borrowed[PURPOSE_LEASES];
}

/* The right that the device would need to carry it out. 0 if it cannot. */
static uint32_t
right_for(const struct work *work)
{
	const struct operands *operands = &work->operands;

	if (wf_work_is_special(work) &&
	    (work->doom != WHARF_STATUS_OK || work->range_count != 0 ||
	     work->buffer.pieces != NULL ||
	     (work->flags & (WHARF_IMMEDIATE | WHARF_NOTIFY | WHARF_NOTIFY_ADD))))
		return 0;
	if (work->op == WHARF_OP_WRITE || work->op == WHARF_OP_READ)
		return work->op == WHARF_OP_WRITE ? WHARF_ACCESS_WRITE : WHARF_ACCESS_READ;
	if (work->op != WHARF_OP_ATOMIC ||
	    !wf_atomic_is_move(operands->op, operands->type, work->buffer.length))
		return 0;
	return work->endpoint->loop->device->mover->has_atomics ? WHARF_ACCESS_ATOMIC : 0;
}

/* Whatever the peer would refuse goes as a frame, to be told why, and to fail alone. */
static bool
aim(const struct flow *flow, const struct work *work, struct window *remote)
{
	uint64_t length = work->buffer.length;
	const struct lease *lease;
	uint64_t offset;
	uint32_t right;

	if ((flow->out.offload & (OFFLOAD_LEASED | OFFLOAD_DOUBTFUL)) != OFFLOAD_LEASED ||
	    (right = right_for(work)) == 0 || length == 0 ||
	    (work->endpoint->options.flags & WHARF_ENDPOINT_INDIRECT))
		return false;
	lease = wf_lease_find(track_of(flow->circuit)->leases, flow, work->remote.key,
			      work->remote.offset);
	if (lease == NULL || lease->remote.token != work->remote.token || !(lease->rights & right))
		return false;
	offset = work->remote.offset - lease->remote.offset;
	*remote = (struct window){lease->window.address + offset, lease->window.key};
	return length <= lease->length - offset &&
	       (right != WHARF_ACCESS_ATOMIC || remote->address % sizeof(uint64_t) == 0);
}

static bool
has_room(const struct track *track)
{
	return track->directs->current == NULL && track->in_use < RAIL_DEPTH;
}

bool
wf_direct_allows(const struct flow *flow, const struct request *request)
{
	const struct outbound *out = &flow->out;

	if (!aim(flow, &request->work, &(struct window){0}))
		return out->direct_count == 0;
	return out->base == out->next && has_room(track_of(flow->circuit));
}

/* NULL if there is no room until earlier moves are done. */
static char *
take_bounce(struct directs *directs, struct step *step)
{
	uint32_t size = RTE_ALIGN_CEIL(step->length, RTE_CACHE_LINE_SIZE);
	uint32_t at = directs->bounce_used == 0 ? 0 : directs->bounce_next;
	uint32_t skipped = at + size > BOUNCE_BYTES ? BOUNCE_BYTES - at : 0;

	if (directs->bounce_used + skipped + size > BOUNCE_BYTES)
		return NULL;
	at = (at + skipped) % BOUNCE_BYTES;
	step->bounce_taken = skipped + size;
	directs->bounce_used += step->bounce_taken;
	directs->bounce_next = at + size;
	return directs->bounce + at;
}

/* Finds the step memory that the device can use, and may shorten it. False if it must wait. */
static bool
place(struct track *track, struct step *step, enum move_op op)
{
	struct wharf_loop *loop = wf_track_loop(track);
	struct directs *directs = track->directs;
	bool writable = op != MOVE_WRITE;

	if (op == MOVE_WRITE && step->length <= track->rail->inline_bytes)
		return true;
	if (step->length > COPY_BYTES)
		step->pin = wf_pin_find(loop, step->local, step->length, writable);
	if (step->pin == NULL && step->length >= loop->device->mover->least_bytes) {
		step->length = RTE_MIN(step->length, (uint32_t)PIN_BYTES_MAX);
		if (directs->own_pin_bytes + step->length > OWN_PINS_BYTES)
			return false;
		step->pin = wf_pin_make(loop, step->local, step->length, writable);
		step->owns_pin = step->pin != NULL;
		directs->own_pin_bytes += step->owns_pin ? step->length : 0;
	}
	if (step->pin != NULL)
		return true;
	step->length = RTE_MIN(step->length, BOUNCE_STEP);
	step->bounce = take_bounce(directs, step);
	if (step->bounce != NULL && step->local != NULL && op == MOVE_WRITE)
		wf_copy(step->bounce, step->local, step->length);
	return step->bounce != NULL;
}

static struct move
move_for(const struct work *work)
{
	if (work->op == WHARF_OP_ATOMIC)
		return wf_atomic_move(work->operands.op, work->operands.here);
	return (struct move){.op = work->op == WHARF_OP_WRITE ? MOVE_WRITE : MOVE_READ};
}

static void
post_batch(struct track *track)
{
	if (track->directs->batch_count > 0)
		wf_track_post(track, track->directs->batch, track->directs->batch_count);
	track->directs->batch_count = 0;
}

/* Makes as many of the current request's steps as there is room for. */
static void
advance(struct track *track)
{
	struct directs *directs = track->directs;

	while (directs->current != NULL && track->in_use < RAIL_DEPTH) {
		const struct buffer *buffer = &directs->current->work.buffer;
		uint64_t left = buffer->length - directs->offset;
		struct move move = move_for(&directs->current->work);
		struct step step = {
			.request = directs->current,
			.local = buffer->base == NULL ? NULL : buffer->base + directs->offset,
			.length = (uint32_t)RTE_MIN(left, (uint64_t)track->rail->max_move)};

		if (!place(track, &step, move.op))
			break;
		step.last = step.length == left;
		move.length = step.length;
		move.local = step.bounce != NULL ? step.bounce : step.local;
		move.pin = step.bounce != NULL ? directs->bounce_pin : step.pin;
		move.remote = (struct window){directs->remote.address + directs->offset,
					      directs->remote.key};
		directs->steps[(directs->first + track->in_use++) % RAIL_DEPTH] = step;
		directs->batch[directs->batch_count++] = move;
		directs->offset += step.length;
		if (step.last)
			directs->current = NULL;
		/* The device should not stand idle while the next is being pinned. */
		if (directs->batch_count == DRIVER_BURST || step.owns_pin)
			post_batch(track);
	}
	directs->turned_away |= !has_room(track);
}

bool
wf_direct_start(struct flow *flow, struct request *request)
{
	struct outbound *out = &flow->out;
	struct directs *directs;
	struct window remote;

	if (!aim(flow, &request->work, &remote))
		return false;
	wf_deque_pop(&out->window);
	wf_request_promote(request)->work.flags |= WORK_DIRECT;
	request->flow = flow;
	request->number = out->next;
	wf_request_enlist(&out->late, request);
	out->unfenced += wf_holds_fence(&request->work);
	out->direct_count++;

	directs = track_of(flow->circuit)->directs;
	directs->current = request;
	directs->offset = 0;
	directs->remote = remote;
	advance(track_of(flow->circuit));
	return true;
}

void
wf_direct_passed_over(struct flow *flow, const struct request *request)
{
	/* Its outcome will show that the peer has dropped all that was given up before it. */
	flow->out.offload &= ~OFFLOAD_DOUBTFUL;
	/* The peer withdraws them when it sees another token, or connection. */
	if (request->work.op >= OP_CONTROL && (flow->out.offload & OFFLOAD_LEASED))
		wf_leases_forget(track_of(flow->circuit)->leases, flow);
}

void
wf_direct_flush(struct circuit *circuit)
{
	if (track_of(circuit)->rail != NULL)
		post_batch(track_of(circuit));
}

static void
end(struct request *request, struct ending ending)
{
	struct flow *flow = request->flow;

	flow->out.unfenced -= wf_holds_fence(&request->work);
	flow->out.direct_count--;
	flow->circuit->channel.awaited--;
	if (flow->out.window.count > 0)
		wf_flow_wake(flow);
	wf_order_end(flow, request->number, request, ending);
}

static struct step
take_oldest(struct track *track)
{
	struct directs *directs = track->directs;
	const struct step step = directs->steps[directs->first++ % RAIL_DEPTH];

	track->in_use--;
	directs->bounce_used -= step.bounce_taken;
	directs->own_pin_bytes -= step.owns_pin ? step.length : 0;
	wf_pin_release(wf_track_loop(track)->device->link, step.pin);
	return step;
}

static void
moved(struct track *track)
{
	const struct step step = take_oldest(track);
	struct wharf_loop *loop = wf_track_loop(track);
	struct directs *directs = track->directs;

	if (step.bounce != NULL && step.local != NULL && step.request->work.op != WHARF_OP_WRITE)
		wf_copy(step.local, step.bounce, step.length);
	loop->stats.offloaded_bytes += step.length;
	loop->stats.direct_requests += step.last;
	directs->moved_at = loop->now;
	if (step.last)
		end(step.request, ENDED_WELL);
	advance(track);
	if (directs->turned_away && has_room(track)) {
		directs->turned_away = false;
		TABLE_EACH(link, &track->leases->table)
			wf_flow_wake(OWNER(link, struct lease, link)->flow);
	}
}

static void
fail(struct request *request, enum wharf_status status, bool touched)
{
	const struct work *work = &request->work;
	struct ending ending;

	/* Its packets may still be on their way, and must not land after a later request. */
	if (touched && work->op != WHARF_OP_READ)
		request->flow->out.offload |= OFFLOAD_UNSETTLED;
	if (work->doom != WHARF_STATUS_OK)
		status = work->doom;
	else if (!wf_endpoint_is_up(work->endpoint))
		status = WHARF_STATUS_FLUSHED;
	ending = wf_failure(status, touched);
	/* Rights and bounds were checked here, so it is the lease that has gone. */
	if (status == WHARF_STATUS_REMOTE_ACCESS)
		ending.cause = WHARF_CAUSE_STALE;
	end(request, ending);
}

static void
clear_flows(struct circuit *circuit, uint8_t mark)
{
	TABLE_EACH(link, &circuit->flows) {
		struct flow *flow = OWNER(link, struct flow, link);

		if (flow->out.offload & mark)
			wf_flow_wake(flow);
		flow->out.offload &= ~mark;
	}
}

static void
clear(struct track *track, enum wharf_status status)
{
	struct circuit *circuit = track->flow->circuit;
	struct directs *directs = track->directs;
	/* Silence, and the end of the channel, are the same for all of them. */
	bool shared = status == WHARF_STATUS_TIMEOUT || circuit->railway->halted;

	clear_flows(circuit, OFFLOAD_LEASED);
	while (track->in_use > 0) {
		const struct step step = take_oldest(track);

		if (step.last) {
			fail(step.request, status, true);
			status = shared ? status : WHARF_STATUS_ABORTED;
		}
	}
	if (directs->current != NULL)
		fail(directs->current, status, directs->offset > 0);
	wf_pin_release(circuit->loop->device->link, directs->bounce_pin);
	free(directs->bounce);
	free(directs);
	track->directs = NULL;
	if (track->leases != NULL)
		wf_leases_free(track);
}

static bool
prepare(struct track *track)
{
	struct directs *directs = calloc(1, sizeof(*directs));

	if (directs == NULL)
		return false;
	track->directs = directs;
	directs->bounce = aligned_alloc(RTE_CACHE_LINE_SIZE, BOUNCE_BYTES);
	if (directs->bounce != NULL)
		directs->bounce_pin =
			wf_pin_make(wf_track_loop(track), directs->bounce, BOUNCE_BYTES, true);
	if (directs->bounce_pin != NULL && wf_leases_create(track))
		return true;
	clear(track, WHARF_STATUS_ABORTED);
	return false;
}

const struct track_ops wf_direct_ops = {
	.prepare = prepare,
	.moved = moved,
	.clear = clear,
};

/* Those of a flow's requests that are waiting for the peer's device, rather than for its loop. */
static uint32_t
count_direct(const struct flow *flow)
{
	const struct outbound *out = &flow->out;

	if (out->direct_count > 0)
		return out->direct_count + out->window.count;
	if (out->window.count == 0 || out->base != wf_window_started_end(out))
		return 0;
	return aim(flow, &(*wf_window_at(&out->window, 0))->work, &(struct window){0}) ?
		       out->window.count :
		       0;
}

void
wf_direct_vouch(struct circuit *circuit)
{
	const struct directs *directs = track_of(circuit)->directs;
	uint32_t count = 0;

	if (directs == NULL || directs->moved_at <= circuit->channel.quiet_since)
		return;
	TABLE_EACH(link, &circuit->flows)
		count += count_direct(OWNER(link, struct flow, link));
	if (count == circuit->channel.awaited)
		wf_channel_heard(&circuit->channel, directs->moved_at);
}

void
wf_direct_give_up(struct circuit *circuit)
{
	wf_track_break(track_of(circuit), WHARF_STATUS_ABORTED);
}

void
wf_direct_settle(struct circuit *circuit)
{
	clear_flows(circuit, OFFLOAD_UNSETTLED);
}
