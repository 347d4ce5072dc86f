#include "trial.h"

#include <inttypes.h>
#include <stdio.h>

/* Room for requests whose completions lag behind the replies to them. */
#define SPARE_DEPTH 62
/* What an endpoint may hold for a client, and a bound on its queues' bytes for each request. */
#define HOLD_BYTES	  (UINT64_C(16) << 20)
#define BYTES_PER_REQUEST 1024

static const struct operation *
operation_of(const struct trial *trial)
{
	return operation_at(trial->plan.operation);
}

static struct buffers
lay_out_targets(const struct trial *trial)
{
	const struct plan *plan = &trial->plan;

	switch (trial->role->targets) {
	case TARGETS_PAYLOADS:
		return buffers_lay_out(trial->loop, plan->size, plan_target_slots(plan));
	case TARGETS_BATCHES:
		return buffers_lay_out(trial->loop, plan->size * plan_batch(plan),
				       plan->verify ? RTE_DIM(trial->batches) : 1);
	case TARGETS_RESULTS:
		return buffers_lay_out(trial->loop, plan->size, plan->window * EXCHANGE_PARTS);
	default:
		return buffers_lay_out(trial->loop, plan->size, 0);
	}
}

int
trial_reserve(struct trial *trial, uint64_t bytes, struct fault *fault)
{
	if (memory_reserve(bytes, trial->max_memory_bytes, fault) != 0)
		return -1;
	trial->reserved_bytes += bytes;
	return 0;
}

static int
open_buffers(struct trial *trial, struct fault *fault)
{
	const struct plan *plan = &trial->plan;
	uint64_t sources = trial->role->has_sources ? plan_source_slots(plan) : 0;
	uint64_t bytes;

	trial->sources = buffers_lay_out(trial->loop, plan->size, sources);
	trial->targets = lay_out_targets(trial);
	trial->sources.shared = trial->targets.shared = plan->shared;
	bytes = buffers_bytes(&trial->sources) + buffers_bytes(&trial->targets) + HOLD_BYTES +
		(uint64_t)trial->cq_depth * BYTES_PER_REQUEST;
	if (trial_reserve(trial, bytes, fault) != 0 || buffers_map(&trial->sources, fault) != 0 ||
	    buffers_map(&trial->targets, fault) != 0)
		return -1;

	/* This also takes the page faults before the clock starts. */
	for (uint64_t slot = 0; slot < trial->sources.slots; slot++) {
		struct pattern pattern = pattern_of(plan->seed, slot);

		pattern.head = 0; /* A checked read writes its own. */
		buffers_fill(&trial->sources, slot, pattern);
	}
	for (uint64_t slot = 0; slot < trial->targets.slots; slot++)
		buffers_fill(&trial->targets, slot, PATTERN_BLANK);
	return 0;
}

static int
check_fits_a_packet(const struct trial *trial, struct fault *fault)
{
	struct wharf_device_info info = {.size = sizeof(info)};

	wharf_device_query(trial->device, &info);
	if (operation_of(trial)->kind != WHARF_KIND_UNRELIABLE ||
	    trial->plan.size <= info.max_one_packet)
		return 0;
	return fault_set(fault, EXIT_USAGE,
			 "an unreliable message is one packet: give a --size of at most %" PRIu32
			 ", or a device with a larger mtu=",
			 info.max_one_packet);
}

static int
open_endpoints(struct trial *trial, enum side side)
{
	struct wharf_endpoint_options options = {
		.size = sizeof(options),
		.context = trial,
		.kind = operation_of(trial)->kind,
		.send_depth = trial->cq_depth / 2,
		.receive_depth = trial->cq_depth / 2,
		.hold_bytes = HOLD_BYTES,
	};
	const struct wharf_endpoint_options listener = {
		.size = sizeof(listener),
		.context = trial,
		.kind = WHARF_KIND_LISTENER,
	};

	if (trial->step == trial->role->counting_step) {
		if (wharf_counter_open(trial->loop, NULL, &trial->counter) != 0)
			return -1;
		options.counters[WHARF_COUNTED_SENDS] = trial->counter;
		options.counters[WHARF_COUNTED_WRITES] = trial->counter;
		options.counters[WHARF_COUNTED_READS] = trial->counter;
	}
	if (options.kind == WHARF_KIND_CONNECTED && side == SIDE_SERVER &&
	    wharf_endpoint_open(trial->loop, NULL, &listener, &trial->listener) != 0)
		return -1;
	return wharf_endpoint_open(trial->loop, trial->cq, &options, &trial->endpoint);
}

static int
register_buffers(struct trial *trial)
{
	struct buffers *both[] = {&trial->targets, &trial->sources};
	uint32_t access = trial->role->access;

	for (size_t i = 0; i < RTE_DIM(both); i++) {
		bool shown = access != 0 && (i == 1) == ((access & WHARF_ACCESS_READ) != 0);
		int error = 0;

		if (shown)
			error = wharf_region_register(trial->device, both[i]->base,
						      buffers_bytes(both[i]), access,
						      &trial->region_options, &trial->region);
		else if (!trial->plan.unregistered)
			error = wharf_region_register(trial->device, both[i]->base,
						      buffers_bytes(both[i]), 0, NULL,
						      &trial->local_regions[i]);
		if (error != 0)
			return -1;
	}
	return 0;
}

static int
open_queues(struct trial *trial, enum side side, struct fault *fault)
{
	struct wharf_cq_options cq = {.size = sizeof(cq), .depth = trial->cq_depth};

	trial->completions =
		aligned_alloc(RTE_CACHE_LINE_SIZE, trial->cq_depth * sizeof(*trial->completions));
	trial->exchanges = calloc(trial->plan.window, sizeof(*trial->exchanges));
	if (trial->completions == NULL || trial->exchanges == NULL)
		return fault_set(fault, EXIT_FAILURE, "no memory for the queues: lower --window");
	if (wharf_cq_open(trial->loop, &cq, &trial->cq) != 0 || open_endpoints(trial, side) != 0 ||
	    register_buffers(trial) != 0)
		return fault_from_wharf(fault);
	return 0;
}

/*
 * A token goes to the client in a message, which a signed channel does not hide. So a region is
 * never weaker than its client's channel, and its token is no use to one who lacks the key.
 */
static struct wharf_region_options
region_options_of(const struct plan *plan, const struct settings *settings)
{
	struct wharf_region_options options = {.size = sizeof(options), .policy = settings->policy};

	if (policy_protects(plan->policy))
		options.policy = RTE_MAX(settings->policy, plan->policy);
	if (plan->direct)
		options.flags = WHARF_REGION_DIRECT;
	return options;
}

struct trial *
trial_open(struct wharf_device *device, struct wharf_loop *loop, const struct plan *plan,
	   enum side side, const struct settings *settings, struct fault *fault)
{
	const struct role *role = plan_role(plan, side);
	struct trial *trial;

	if (role == NULL) {
		fault_set(fault, EXIT_FAILURE,
			  "the test is unknown or out of range: run one version at both ends");
		return NULL;
	}
	trial = aligned_alloc(RTE_CACHE_LINE_SIZE, sizeof(*trial));
	if (trial == NULL) {
		fault_set(fault, EXIT_FAILURE, "no memory for another test: free some");
		return NULL;
	}
	*trial = (struct trial){
		.step = role->step,
		.role = role,
		.device = device,
		.loop = loop,
		.plan = *plan,
		.region_options = region_options_of(plan, settings),
		.max_memory_bytes = settings_max_memory_bytes(settings),
		.limit = UINT64_MAX,
		/* A second window of receives covers the time that it takes to post them again. */
		.receives_owed = 2 * plan->window,
		.cq_depth = 2 * (2 * plan->window + SPARE_DEPTH),
	};
	/* Each part of a checked atomic is on the send queue. */
	if (role->targets == TARGETS_RESULTS)
		trial->cq_depth = 2 * (EXCHANGE_PARTS * plan->window + SPARE_DEPTH);
	if (role->targets == TARGETS_BATCHES)
		trial->receives_owed = trial->receives_owed / plan_batch(plan) + 2;
	if ((plan->flags & WHARF_UNSIGNALLED) && role->counting_step != NULL)
		trial->step = role->counting_step;
	if (check_fits_a_packet(trial, fault) != 0 || open_buffers(trial, fault) != 0 ||
	    open_queues(trial, side, fault) != 0) {
		trial_close(trial);
		return NULL;
	}
	return trial;
}

uint32_t
trial_endpoint_id(const struct trial *trial)
{
	return wharf_endpoint_address(trial->listener != NULL ? trial->listener : trial->endpoint)
		.endpoint;
}

/* The target begins as zeros too, so each compare-and-swap succeeds. */
static struct wharf_atomic
atomic_of(const struct trial *trial)
{
	const struct operation *operation = operation_of(trial);
	uint64_t element_bytes = operation->sizes->scalar ? trial->plan.size : sizeof(uint64_t);
	const void *zeros = trial->operands.zeros;

	return (struct wharf_atomic){
		.operand = zeros,
		.compare = operation->atomic == WHARF_ATOMIC_COMPARE_SWAP ? zeros : NULL,
		.op = operation->atomic,
		.type = element_bytes == 4 ? WHARF_TYPE_UINT32 :
			element_bytes == 8 ? WHARF_TYPE_UINT64 :
					     WHARF_TYPE_UINT128,
	};
}

static struct wharf_request
outgoing_of(const struct trial *trial)
{
	const struct operation *operation = operation_of(trial);
	struct wharf_request request = {
		.op = operation->op,
		.flags = operation->flags | trial->plan.flags,
		.peer = trial->peer,
	};

	if (request.op == WHARF_OP_NOP)
		return request;
	request.buffer = trial->role->has_sources ? trial->sources.base : trial->targets.base;
	request.length = trial->plan.size;
	request.remote = trial->remote;
	if (request.op == WHARF_OP_ATOMIC)
		request.atomic = atomic_of(trial);
	if (request.flags & (NOTIFY_FLAGS | WHARF_IMMEDIATE))
		request.value = 1;
	if (request.flags & NOTIFY_FLAGS) {
		request.notify = trial->remote;
		request.notify.offset += plan_target_slots(&trial->plan) * trial->sources.stride;
	}
	return request;
}

static void
prebuild(struct trial *trial)
{
	const struct plan *plan = &trial->plan;
	const struct wharf_request outgoing = outgoing_of(trial);
	const struct wharf_request incoming = {
		.op = WHARF_OP_RECEIVE,
		.flags = trial->role->targets == TARGETS_BATCHES ? WHARF_MULTI :
								   outgoing.flags & WHARF_TAGGED,
		.buffer = trial->targets.base,
		.length = trial->targets.size,
	};

	for (unsigned int i = 0; i < TRIAL_BURST; i++) {
		trial->outgoing[i] = outgoing;
		trial->incoming[i] = incoming;
	}
	trial->pieces.per_message =
		plan->size == 0 ? 1 : (plan->size - 1) / plan->datagram_bytes + 1;
	trial->pieces.whole_per_message = RTE_MAX(plan->size / plan->datagram_bytes, UINT64_C(1));
}

int
trial_connect(struct trial *trial, wharf_peer_t neighbour, uint64_t endpoint,
	      struct wharf_remote remote, struct fault *fault)
{
	struct wharf_address address;

	if (wharf_peer_query(trial->loop, neighbour, &address, NULL) != 0)
		return fault_from_wharf(fault);
	if (endpoint > UINT32_MAX || endpoint == address.endpoint)
		return fault_set(fault, EXIT_FAILURE,
				 "the test names a wrong endpoint: run one version at both ends");
	address.endpoint = endpoint;
	if (wharf_peer_insert_address(trial->loop, &address, NULL, &trial->peer) != 0)
		return fault_from_wharf(fault);
	trial->remote = remote;
	prebuild(trial);
	if (trial->role->prepare != NULL)
		trial->role->prepare(trial);
	trial->calling =
		operation_of(trial)->kind == WHARF_KIND_CONNECTED && trial->listener == NULL;
	if (trial->calling && wharf_connect(trial->endpoint, trial->peer, NULL, 0) != 0)
		return fault_from_wharf(fault);
	return fault_adopt(fault, &trial->fault);
}

static void
attend(struct trial *trial, const struct wharf_event *event)
{
	if (event->kind == WHARF_EVENT_CALL) {
		if (event->peer != trial->peer ||
		    wharf_accept(trial->endpoint, event->call, NULL, 0) != 0)
			wharf_reject(trial->listener, event->call, NULL, 0);
	} else if (event->kind == WHARF_EVENT_REJECTED) {
		fault_set(&trial->fault, EXIT_FAILURE, "the server took no connection: %s",
			  event->status == WHARF_STATUS_OK ? "run one version at both ends" :
							     wharf_event_describe(event));
	} else if (event->kind == WHARF_EVENT_CONNECTED && trial->calling) {
		/* The peer so far was the listener. */
		wharf_peer_remove(trial->loop, trial->peer);
		trial->peer = event->peer;
		trial->calling = false;
		prebuild(trial);
	}
}

/* Only a trial's endpoints have a context, and closing one takes its events with it. */
void
trials_attend(struct wharf_loop *loop)
{
	struct wharf_event event = {.size = sizeof(event)};

	while (wharf_event_poll(loop, &event) == 1) {
		if (event.kind == WHARF_EVENT_PIN_LIMIT)
			fprintf(stderr, "%s: warning: %s\n", program_name,
				wharf_event_describe(&event));
		else if (event.endpoint != NULL && event.context != NULL)
			attend(event.context, &event);
	}
}

void
trial_leave(struct trial *trial)
{
	if (trial->role->leave != NULL)
		trial->role->leave(trial);
}

/* After this, Wharf touches none of the buffers. */
static void
disconnect(struct trial *trial)
{
	trial_leave(trial);
	wharf_endpoint_close(trial->endpoint);
	wharf_endpoint_close(trial->listener);
	wharf_region_deregister(trial->region);
	trial->endpoint = NULL;
	trial->listener = NULL;
	trial->region = NULL;
}

void
trial_settle(struct trial *trial)
{
	disconnect(trial);
	/* An unreliable message may come late, after the last check. */
	if (!trial->plan.verify || operation_may_lose(operation_of(trial)))
		return;
	/* Each was wiped when it was checked, so whatever is there came twice, or unasked. */
	for (uint64_t slot = 0; slot < trial->targets.slots; slot++)
		trial->errors += !buffers_match(&trial->targets, slot, PATTERN_BLANK) ||
				 *buffers_word(&trial->targets, slot) != 0;
}

void
trial_close(struct trial *trial)
{
	if (trial == NULL)
		return;
	disconnect(trial);
	/* Or a server would keep something of every client that it has had. */
	if (trial->peer != WHARF_PEER_ANY)
		wharf_peer_remove(trial->loop, trial->peer);
	wharf_cq_close(trial->cq);
	wharf_counter_close(trial->counter);
	for (uint64_t i = 0; trial->exchanges != NULL && i < trial->plan.window; i++)
		wharf_region_deregister(trial->exchanges[i].region);
	for (size_t i = 0; i < RTE_DIM(trial->local_regions); i++)
		wharf_region_deregister(trial->local_regions[i]);
	buffers_unmap(&trial->sources);
	buffers_unmap(&trial->targets);
	memory_release(trial->reserved_bytes);
	free(trial->exchanges);
	free(trial->completions);
	free(trial);
}

void
trial_post_all(struct trial *trial, const struct wharf_request *requests, unsigned int count)
{
	for (unsigned int done = 0; done < count;) {
		int accepted = wharf_post(trial->endpoint, requests + done, count - done);

		if (accepted < 0) {
			fault_from_wharf(&trial->fault);
			return;
		}
		done += accepted;
	}
}

void
trial_fail(struct trial *trial, const char *why)
{
	fault_set(&trial->fault, EXIT_FAILURE, "a request failed: %s", why);
}
