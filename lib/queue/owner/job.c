/*
 * Requests that cannot be answered at once. A job waits, moves its bytes, and succeeds when it is
 * first in its lane. So a handle's entries keep their order, and hold up nobody else's.
 */
#include "queue/owner/memory.h"

static struct lane *
lane_of(const struct job *job)
{
	return &job->handle->lanes[wf_job_side(job)];
}

static struct job *
job_at(const struct lane *lane, const struct list *link)
{
	return link == &lane->jobs ? NULL : OWNER(link, struct job, lane_link);
}

static uint64_t *
waiter_count(const struct job *job)
{
	struct wharf_queue_info *info = &job->handle->fifo->info;

	return wf_job_side(job) == PRODUCING ? &info->waiting_producers : &info->waiting_consumers;
}

static bool
carries_bytes(const struct job *job)
{
	return job->kind == ASK_ENQUEUE && job->move == NULL;
}

/* One that it will be able to overwrite, so the queue is not full in any sense that it knows of. */
static bool
awaits_own_entry(const struct job *job)
{
	return job->kind == ASK_ENQUEUE &&
	       job->handle->fifo->info.mode == WHARF_QUEUE_MODE_OVERWRITE &&
	       LIST_FRONT(&lane_of(job)->jobs, struct job, lane_link)->state == JOB_MOVING;
}

static void
time_out(struct wharf_queue_owner *owner, struct alarm *alarm)
{
	struct job *job = OWNER(alarm, struct job, timeout);

	if (awaits_own_entry(job)) {
		wf_alarm_no_later(owner, alarm, owner->now + MILLISECOND);
		return;
	}
	if (job->kind == ASK_ENQUEUE) {
		job->handle->wanted_length = job->length;
		job->handle->wanted_context = job->entry->context_length;
	}
	if (job->kind == ASK_ATTACH)
		wf_job_fail(job, QUEUE_UNKNOWN);
	else
		wf_job_fail(job, job->timeout_us == 0 ? QUEUE_WOULD_WAIT : QUEUE_TIMED_OUT);
}

struct job *
wf_job_create(struct session *session, struct handle *handle, const struct letter_request *request,
	      uint64_t timeout_us)
{
	struct job *job = wf_store_get(&session->owner->store, sizeof(*job));

	if (job == NULL) {
		wf_session_answer(session, le16(request->slot), QUEUE_NO_MEMORY, 0);
		return NULL;
	}
	*job = (struct job){.session = session,
			    .handle = handle,
			    .timeout.ring = time_out,
			    .timeout_us = timeout_us,
			    .slot = le16(request->slot),
			    .serial = le16(request->serial),
			    .kind = request->record.kind,
			    .flags = request->record.flags};
	wf_list_init(&job->lane_link);
	wf_list_init(&job->waiting_link);
	session->jobs[job->slot] = job;
	session->owner->info.requests++;
	if (handle != NULL)
		handle->users++;
	return job;
}

/* Of an entry that it has not passed on. */
static void
let_go(struct job *job)
{
	struct fifo *fifo = job->handle->fifo;

	if (!job->has_room)
		free(job->entry);
	else if (job->kind == ASK_ENQUEUE)
		wf_fifo_abandon(fifo, job->entry);
	else
		wf_fifo_unclaim(fifo, job->claim,
				job->resets == fifo->resets ? CLAIM_RETURNED : CLAIM_DISCARDED);
}

void
wf_job_free(struct job *job)
{
	struct session *session = job->session;

	if (job->handle != NULL && job->entry != NULL)
		let_go(job);
	if (carries_bytes(job))
		session->window_used -= job->length;
	if (job->move != NULL)
		wf_move_free(job->move);
	if (job->wish != NULL)
		wf_wish_free(job);
	if (job->handle != NULL)
		wf_handle_unuse(job->handle);
	wf_heap_remove(&session->owner->alarms, &job->timeout.link);
	session->jobs[job->slot] = NULL;
	session->owner->info.requests--;
	wf_store_put(&session->owner->store, job, sizeof(*job));
}

static void
answer(struct job *job, enum letter_result result, uint8_t flags)
{
	wf_session_tell(job->session, TELL_ANSWER, job->slot, result, flags, 0);
	wf_job_free(job);
}

/* One of 0 rings at the end of this round, so it sees all that came with it. */
void
wf_job_start_timeout(struct job *job)
{
	struct wharf_queue_owner *owner = job->session->owner;

	if (job->timeout_us != WHARF_FOREVER)
		wf_alarm_no_later(owner, &job->timeout,
				  owner->now + wf_microseconds(job->timeout_us));
}

static void
stop_waiting(struct job *job)
{
	struct job *next = job_at(lane_of(job), job->lane_link.next);

	wf_list_remove(&job->waiting_link);
	--*waiter_count(job);
	wf_heap_remove(&job->session->owner->alarms, &job->timeout.link);
	wf_fifo_mark(job->handle->fifo);
	if (next != NULL && next->state == JOB_WAITING)
		wf_job_start_timeout(next);
}

/* It alone. */
static void
doom(struct job *job, enum letter_result result)
{
	if (!wf_list_empty(&job->waiting_link))
		stop_waiting(job);
	wf_list_remove(&job->lane_link);
	job->result = result;
	job->state = JOB_FAILED;
	if (job->move == NULL || wf_move_stop(job->move))
		answer(job, result, 0);
}

/* `next` followed one that has failed. */
static void
break_chain(struct lane *lane, struct job *next)
{
	while (next != NULL && (next->flags & ASK_CHAINED)) {
		struct job *job = next;

		next = job_at(lane, job->lane_link.next);
		doom(job, QUEUE_CHAIN_BROKEN);
	}
	lane->broken |= next == NULL;
}

static void
tell_entry(const struct job *job, const struct entry *entry, bool redelivered,
	   enum letter_result result, uint64_t claim)
{
	size_t small = claim != 0 && entry->length <= WHARF_QUEUE_SMALL_MAX ? entry->length : 0;
	struct letter_entry *body = wf_session_tell(job->session, TELL_ANSWER, job->slot, result,
						    redelivered ? TELL_REDELIVERED : 0,
						    sizeof(*body) + entry->context_length + small);

	if (body == NULL)
		return;
	*body = (struct letter_entry){.claim = le64(claim),
				      .length = le64(entry->length),
				      .enqueued_ns = le64(entry->enqueued_ns),
				      .context_length = le16(entry->context_length)};
	wf_copy(body + 1, entry->context, entry->context_length);
	wf_copy((uint8_t *)(body + 1) + entry->context_length, wf_entry_bytes(entry), small);
}

static bool
was_stored(const struct job *job, const uint16_t *receipt)
{
	return receipt != NULL && *receipt == le16(job->ticket.serial);
}

/* False, with nothing done, if it is a retry that can no longer be told from a double. */
static bool
succeed(struct job *job)
{
	bool retry = job->flags & ASK_RETRY;
	uint16_t *receipt = retry ? wf_receipt_of(job->session, &job->ticket) :
				    &job->session->receipts->stored[job->slot];

	if (receipt == NULL)
		return false;
	wf_list_remove(&job->lane_link);
	if (job->kind == ASK_DEQUEUE) {
		tell_entry(job, job->entry, job->claim->redelivered, QUEUE_OK,
			   wf_claim_grant(job->handle, job->claim));
		job->entry = NULL;
		wf_job_free(job);
	} else if (retry && was_stored(job, receipt)) {
		answer(job, QUEUE_OK, TELL_DUPLICATE);
	} else {
		*receipt = retry ? le16(job->ticket.serial) : job->serial;
		wf_fifo_store(job->handle->fifo, job->entry);
		job->entry = NULL;
		answer(job, QUEUE_OK, 0);
	}
	return true;
}

static void
fail_with_chain(struct lane *lane, struct job *job, enum letter_result result)
{
	struct job *next = job_at(lane, job->lane_link.next);

	doom(job, result);
	break_chain(lane, next);
}

static void
advance(struct lane *lane)
{
	struct job *job;

	while ((job = job_at(lane, lane->jobs.next)) != NULL && job->state == JOB_DONE) {
		if (!succeed(job))
			fail_with_chain(lane, job, QUEUE_FORGOTTEN);
	}
}

void
wf_job_fail(struct job *job, enum letter_result result)
{
	struct lane *lane;

	if (job->state == JOB_FAILED)
		return;
	if (job->handle == NULL) {
		answer(job, result, 0);
		return;
	}
	lane = lane_of(job);
	fail_with_chain(lane, job, result);
	advance(lane);
}

void
wf_lane_abort(struct lane *lane, enum letter_result result, bool all)
{
	LIST_EACH(link, &lane->jobs) {
		struct job *job = OWNER(link, struct job, lane_link);

		if (all || job->state == JOB_WAITING) {
			doom(job, result);
			lane->broken = true;
		}
	}
}

void
wf_job_describe(struct job *job, const struct entry *entry, bool redelivered)
{
	struct lane *lane = lane_of(job);
	struct job *next = job_at(lane, job->lane_link.next);
	bool peek = job->kind == ASK_PEEK;

	tell_entry(job, entry, redelivered, peek ? QUEUE_OK : QUEUE_TOO_SHORT, 0);
	stop_waiting(job);
	wf_list_remove(&job->lane_link);
	wf_job_free(job);
	if (!peek)
		break_chain(lane, next);
}

void
wf_job_proceed(struct job *job)
{
	bool moves = job->kind == ASK_ENQUEUE ? job->move != NULL :
						job->entry->length > WHARF_QUEUE_SMALL_MAX;

	stop_waiting(job);
	job->has_room = true;
	job->state = moves ? JOB_MOVING : JOB_DONE;
	if (moves)
		wf_move_start(job->move);
	else
		advance(lane_of(job));
}

void
wf_job_moved(struct job *job)
{
	if (job->state == JOB_FAILED) {
		answer(job, job->result, 0);
	} else {
		job->state = JOB_DONE;
		advance(lane_of(job));
	}
}

static enum letter_result
judge(const struct job *job, const uint16_t *receipt)
{
	const struct wharf_queue_owner *owner = job->session->owner;
	const struct fifo *fifo = job->handle->fifo;

	if (wf_handle_is_dead(job->handle))
		return QUEUE_DESTROYED;
	if (owner->draining)
		return QUEUE_STOPPING;
	if ((job->flags & ASK_CHAINED) && lane_of(job)->broken)
		return QUEUE_CHAIN_BROKEN;
	if (job->kind != ASK_ENQUEUE)
		return QUEUE_OK;
	if ((job->flags & ASK_RETRY) && receipt == NULL)
		return QUEUE_FORGOTTEN;
	if (job->entry == NULL)
		return QUEUE_NO_MEMORY;
	if (job->length > fifo->info.max_bytes ||
	    wf_entry_cost(job->length, job->entry->context_length) > owner->info.memory_bytes)
		return QUEUE_TOO_LARGE;
	return QUEUE_OK;
}

static void
join(struct lane *lane, struct job *job)
{
	bool held_back = (job->flags & ASK_CHAINED) && !wf_list_empty(&lane->jobs) &&
			 OWNER(lane->jobs.previous, struct job, lane_link)->state == JOB_WAITING;
	struct session *session = job->session;
	struct handle *handle = job->handle;
	enum side side = wf_job_side(job);
	uint16_t slot = job->slot;

	wf_list_insert_before(&lane->jobs, &job->lane_link);
	wf_list_insert_before(&handle->fifo->waiting[side], &job->waiting_link);
	++*waiter_count(job);
	wf_fifo_serve(handle->fifo, side);
	job = session->jobs[slot];
	if (job == NULL || job->state != JOB_WAITING)
		return;
	wf_subscription_arm(
		&handle->subscriptions[side == PRODUCING ? EVENT_NOT_FULL : EVENT_NOT_EMPTY],
		WHARF_QUEUE_SUBSCRIPTION_PULL);
	if (!held_back)
		wf_job_start_timeout(job);
}

void
wf_job_begin(struct job *job)
{
	const uint16_t *receipt =
		job->flags & ASK_RETRY ? wf_receipt_of(job->session, &job->ticket) : NULL;
	bool stored = was_stored(job, receipt);
	enum letter_result result = stored ? QUEUE_OK : judge(job, receipt);
	struct lane *lane = lane_of(job);

	/* A link that had no need to run does not mend a chain. */
	lane->broken = result != QUEUE_OK || (lane->broken && (job->flags & ASK_CHAINED));
	if (stored || result != QUEUE_OK)
		answer(job, result, stored ? TELL_DUPLICATE : 0);
	else
		join(lane, job);
}
