/* Opening, closing and describing endpoints. */
#include "core/endpoint.h"

#include "base/error.h"
#include "base/sized.h"
#include "core/flow/outbound.h"
#include "core/notify/counter.h"
#include "core/operation/operation.h"

static bool
has_queues(const struct wharf_endpoint_options *options)
{
	return options->kind != WHARF_KIND_LISTENER && options->kind != WHARF_KIND_GROUP;
}

static bool
needs_cq(const struct wharf_endpoint_options *options)
{
	return has_queues(options) || (options->flags & WHARF_ENDPOINT_OWN_EVENTS);
}

static void
expire(struct timer *timer)
{
	struct wharf_endpoint *endpoint = OWNER(timer, struct wharf_endpoint, timer);
	struct wharf_loop *loop = endpoint->loop;
	uint64_t next = wf_connection_expire(endpoint);
	uint64_t next_held = wf_held_expire(&endpoint->own_queue, loop->now);

	wf_timers_set(&loop->timers, timer, RTE_MIN(next, next_held));
}

static void
destroy(struct wharf_endpoint *endpoint)
{
	wf_queue_free(&endpoint->own_queue);
	wf_table_free(&endpoint->calls);
	wf_events_free_kept(&endpoint->events);
	free(endpoint->memory);
	wf_free_secret(endpoint, sizeof(*endpoint));
}

static struct wharf_endpoint *
create(struct wharf_loop *loop, struct wharf_cq *cq, const struct wharf_endpoint_options *options)
{
	struct wharf_endpoint *endpoint = wf_zalloc_aligned(sizeof(*endpoint));
	struct wharf_endpoint *shared = options->receive_queue;

	if (endpoint == NULL)
		return NULL;
	endpoint->loop = loop;
	endpoint->options = *options;
	if (needs_cq(options))
		endpoint->cq[SIDE_SEND] = cq;
	if (has_queues(options)) {
		endpoint->cq[SIDE_RECEIVE] = options->receive_cq;
		if (options->kind != WHARF_KIND_RECEIVE_QUEUE)
			endpoint->depth[SIDE_SEND] = options->send_depth;
		if (shared == NULL)
			endpoint->depth[SIDE_RECEIVE] = options->receive_depth;
	}
	endpoint->queue = shared != NULL ? &shared->own_queue : &endpoint->own_queue;
	endpoint->id = options->id;
	endpoint->eager_bytes = options->eager_bytes;
	endpoint->suspends = options->flags & WHARF_ENDPOINT_SUSPEND_ON_ERROR;
	endpoint->state =
		options->flags & WHARF_ENDPOINT_RESET ? WHARF_STATE_RESET : WHARF_STATE_READY;
	endpoint->demand = (struct demand){.token = options->token,
					   .has_token = options->token != 0,
					   .protection = wf_policy_protection(options->policy)};
	endpoint->timer.expire = expire;
	/* So that a call to an earlier listener with this id is not taken for a new one. */
	if (options->kind == WHARF_KIND_LISTENER)
		endpoint->last_call = (uint32_t)wf_device_random(loop->device);
	wf_list_init(&endpoint->flows);
	wf_list_init(&endpoint->unhandled);
	wf_list_init(&endpoint->leftovers);
	wf_list_init(&endpoint->members);
	wf_list_init(&endpoint->events.list);
	wf_queue_init(&endpoint->own_queue, endpoint);
	wf_state_refresh(endpoint);

	/* calloc, with one to spare for aligning, so that slots never used cost no memory. */
	endpoint->memory = calloc(endpoint->depth[SIDE_SEND] + endpoint->depth[SIDE_RECEIVE] + 1,
				  sizeof(struct request));
	if (endpoint->memory == NULL) {
		destroy(endpoint);
		return NULL;
	}
	endpoint->unused = RTE_PTR_ALIGN_CEIL(endpoint->memory, RTE_CACHE_LINE_SIZE);
	return endpoint;
}

static void
use_counters(const struct wharf_endpoint_options *options, int change)
{
	for (size_t i = 0; i < RTE_DIM(options->counters); i++) {
		if (options->counters[i] != NULL)
			wf_counter_use(options->counters[i], change);
	}
}

/* What it names cannot be closed before it. */
static void
use_others(struct wharf_endpoint *endpoint, int change)
{
	const struct wharf_endpoint_options *options = &endpoint->options;

	for (enum side side = 0; side < SIDES && endpoint->cq[side] != NULL; side++)
		endpoint->cq[side]->endpoints += change;
	use_counters(options, change);
	if (options->receive_queue != NULL)
		options->receive_queue->sharers += change;
}

static const uint32_t first_ids[] = {0, WHARF_ID_HIGH + 1};

/* Reusing ids keeps the number of flows on a channel down to the most ever open at once. */
static uint32_t
lowest_free_id(struct wharf_loop *loop, bool high)
{
	while (wf_endpoint_find(loop, first_ids[high] + loop->ids_taken[high]) != NULL)
		loop->ids_taken[high]++;
	return first_ids[high] + loop->ids_taken[high];
}

static void
free_id(struct wharf_loop *loop, uint32_t id)
{
	bool high = id > WHARF_ID_HIGH;

	loop->ids_taken[high] = RTE_MIN(loop->ids_taken[high], id - first_ids[high]);
}

static int
attach(struct wharf_loop *loop, void *argument)
{
	struct wharf_endpoint *endpoint = argument;
	const struct wharf_endpoint *shared = endpoint->options.receive_queue;
	/* A receive queue is in the table only to be closed with its loop. No id reaches it. */
	uint64_t key = (uintptr_t)endpoint | RTE_BIT64(63);

	if (endpoint->options.kind != WHARF_KIND_RECEIVE_QUEUE) {
		if (endpoint->id == 0 || endpoint->id == WHARF_ID_HIGH)
			endpoint->id = endpoint->options.id =
				lowest_free_id(loop, endpoint->id != 0);
		key = endpoint->id;
	}
	if (wf_table_find(&loop->endpoints, key) != NULL)
		return wf_fail(EADDRINUSE, "endpoint id %u is in use: choose another, or 0 for any",
			       endpoint->id);
	if (shared != NULL && !wf_endpoint_is_up(shared) && wf_endpoint_is_up(endpoint))
		return wf_fail(EINVAL, "the receive_queue is not ready: make it so first");
	if (!wf_timers_add(&loop->timers, &endpoint->timer))
		return wf_fail_memory();
	wf_table_insert(&loop->endpoints, &endpoint->link, key);
	wf_report_join(loop, &loop->report.endpoints, &endpoint->report);
	loop->has_had_endpoint = true;
	use_others(endpoint, 1);
	return 0;
}

int
wharf_endpoint_open(struct wharf_loop *loop, struct wharf_cq *cq,
		    const struct wharf_endpoint_options *options, struct wharf_endpoint **endpoint)
{
	struct wharf_endpoint_options settings;
	struct wharf_endpoint *made;
	int error;

	WF_REQUIRE(loop);
	WF_REQUIRE(endpoint);
	error = wf_endpoint_read_options(&settings, options, loop, cq);
	if (error < 0)
		return error;
	if (needs_cq(&settings))
		WF_REQUIRE(cq);
	made = create(loop, cq, &settings);
	if (made == NULL)
		return wf_fail_memory();
	error = wf_loop_call(loop, attach, made);
	if (error < 0) {
		destroy(made);
		return error;
	}
	*endpoint = made;
	return 0;
}

static int
detach(struct wharf_loop *loop, void *argument)
{
	struct wharf_endpoint *endpoint = argument;

	if (endpoint->sharers > 0)
		return wf_fail(EBUSY, "an endpoint still uses the receive queue: close that first");
	if (endpoint->options.flags & WHARF_ENDPOINT_UNCOUNTED_CLOSE) {
		use_counters(&endpoint->options, -1);
		memset(endpoint->options.counters, 0, sizeof(endpoint->options.counters));
	}
	wf_group_leave(endpoint);
	wf_state_close(endpoint);
	wf_events_forget(loop, endpoint);
	wf_timers_remove(&loop->timers, &endpoint->timer);
	wf_table_remove(&loop->endpoints, &endpoint->link);
	wf_report_leave(loop, &endpoint->report);
	free_id(loop, endpoint->id);
	use_others(endpoint, -1);
	return 0;
}

int
wharf_endpoint_close(struct wharf_endpoint *endpoint)
{
	WF_REQUIRE_OR_DONE(endpoint);
	if (wf_loop_call(endpoint->loop, detach, endpoint) < 0)
		return -EBUSY;
	destroy(endpoint);
	return 0;
}

bool
wf_endpoint_counts(const struct wharf_endpoint *endpoint, enum side side)
{
	struct wharf_counter *const *counters = endpoint->options.counters;

	if (side == SIDE_RECEIVE)
		return counters[WHARF_COUNTED_RECEIVES] != NULL;
	return counters[WHARF_COUNTED_SENDS] != NULL || counters[WHARF_COUNTED_WRITES] != NULL ||
	       counters[WHARF_COUNTED_READS] != NULL;
}

void
wf_endpoint_mark(struct wharf_endpoint *endpoint, enum wharf_op op)
{
	struct request *marker = &endpoint->markers[op - WHARF_OP_SUSPENDED];

	if (endpoint->cq[SIDE_SEND] == NULL)
		return;
	/* One that is still waiting for a slot moves back, and stands for both. */
	if (marker->work.op == op)
		wf_list_remove(&marker->link);
	wf_request_make(marker, endpoint, op, WORK_UNPOSTED);
	wf_request_end(marker, ENDED_WELL);
}

bool
wf_endpoint_raise(struct wharf_endpoint *endpoint, struct wharf_event *event)
{
	event->endpoint = endpoint;
	event->context = endpoint->options.context;
	if (!(endpoint->options.flags & WHARF_ENDPOINT_OWN_EVENTS))
		return wf_event_raise(endpoint->loop, event);
	if (!wf_event_keep(endpoint->loop, &endpoint->events, event))
		return false;
	wf_endpoint_mark(endpoint, WHARF_OP_EVENT);
	return true;
}

int
wharf_endpoint_take_event(struct wharf_endpoint *endpoint, struct wharf_event *event)
{
	WF_REQUIRE(endpoint);
	WF_REQUIRE(event);
	if (!(endpoint->options.flags & WHARF_ENDPOINT_OWN_EVENTS))
		return wf_fail(
			EOPNOTSUPP,
			"the endpoint's events are its loop's: open it with WHARF_ENDPOINT_OWN_EVENTS");
	return wf_event_take_kept(endpoint->loop, &endpoint->events, event);
}

struct query {
	const struct wharf_endpoint *endpoint;
	struct wharf_endpoint_info info;
};

static int
read_info(struct wharf_loop *loop, void *argument)
{
	struct query *query = argument;
	const struct wharf_endpoint *endpoint = query->endpoint;
	const struct receive_queue *queue = endpoint->queue;

	RTE_SET_USED(loop);
	query->info = (struct wharf_endpoint_info){
		.peer = endpoint->connected_to,
		.held_bytes = queue->held_bytes,
		.held_messages = queue->held_count,
		.state = wf_endpoint_state(endpoint),
		.send_head = endpoint->posted[SIDE_SEND],
		.send_tail = endpoint->completed[SIDE_SEND],
		.receive_head = queue->owner->posted[SIDE_RECEIVE],
		.receive_tail = queue->owner->completed[SIDE_RECEIVE],
		.receives_waiting = queue->waiting,
		.watermark = queue->watermark,
		.dscp = wf_class_dscp(endpoint->options.priority),
	};
	LIST_EACH(link, &endpoint->flows)
		query->info.unsignalled +=
			wf_outbound_unsignalled(OWNER(link, struct flow, endpoint_link));
	return 0;
}

int
wharf_endpoint_query(struct wharf_endpoint *endpoint, struct wharf_endpoint_options *options,
		     struct wharf_endpoint_info *info)
{
	struct query query = {.endpoint = endpoint};

	WF_REQUIRE(endpoint);
	if (options != NULL && wf_sized_out(options, &endpoint->options, sizeof(*options)) < 0)
		return -EINVAL;
	if (info == NULL)
		return 0;
	wf_loop_call(endpoint->loop, read_info, &query);
	return wf_sized_out(info, &query.info, sizeof(*info));
}

struct watermark {
	struct receive_queue *queue;
	uint32_t count;
};

static int
arm(struct wharf_loop *loop, void *argument)
{
	const struct watermark *watermark = argument;

	RTE_SET_USED(loop);
	watermark->queue->watermark = watermark->count;
	wf_posted_check_watermark(watermark->queue);
	return 0;
}

int
wharf_endpoint_arm_watermark(struct wharf_endpoint *endpoint, uint32_t count)
{
	WF_REQUIRE(endpoint);
	if (endpoint->depth[SIDE_RECEIVE] == 0)
		return wf_fail(
			EOPNOTSUPP,
			"the endpoint has no receive queue of its own: arm the one that takes the receives");
	return wf_loop_call(endpoint->loop, arm, &(struct watermark){endpoint->queue, count});
}

struct wharf_address
wharf_endpoint_address(const struct wharf_endpoint *endpoint)
{
	struct wharf_address address = endpoint->loop->address;

	address.endpoint = endpoint->id;
	return address;
}

void *
wharf_endpoint_context(const struct wharf_endpoint *endpoint)
{
	return endpoint->options.context;
}
