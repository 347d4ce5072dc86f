#include "trial.h"

/* Room for requests whose completions lag behind the replies to them. */
#define SPARE_DEPTH 62
/* What an endpoint may hold for a client, and a bound on its queues' bytes for each request. */
#define HOLD_BYTES	  (UINT64_C(16) << 20)
#define BYTES_PER_REQUEST 1024

static int
open_buffers(struct trial *trial, uint64_t max_memory_bytes, struct fault *fault)
{
	const struct plan *plan = &trial->plan;
	uint64_t sources = trial->role->has_sources ? plan_source_slots(plan) : 0;
	uint64_t targets = trial->role->has_targets ? plan_target_slots(plan) : 0;
	uint64_t bytes;

	trial->sources = buffers_lay_out(trial->loop, plan->size, sources);
	trial->targets = buffers_lay_out(trial->loop, plan->size, targets);
	bytes = buffers_bytes(&trial->sources) + buffers_bytes(&trial->targets) + HOLD_BYTES +
		(uint64_t)trial->cq_depth * BYTES_PER_REQUEST;
	if (memory_reserve(bytes, max_memory_bytes, fault) != 0)
		return -1;
	trial->reserved_bytes = bytes;
	if (buffers_map(&trial->sources, fault) != 0 || buffers_map(&trial->targets, fault) != 0)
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
open_queues(struct trial *trial, struct wharf_device *device, struct fault *fault)
{
	struct wharf_cq_options cq = {.size = sizeof(cq), .depth = trial->cq_depth};
	struct wharf_endpoint_options endpoint = {
		.size = sizeof(endpoint),
		.send_depth = trial->cq_depth / 2,
		.receive_depth = trial->cq_depth / 2,
		.hold_bytes = HOLD_BYTES,
	};
	uint32_t access = trial->role->access;
	struct buffers *shown = access & WHARF_ACCESS_READ ? &trial->sources : &trial->targets;

	trial->completions =
		aligned_alloc(RTE_CACHE_LINE_SIZE, trial->cq_depth * sizeof(*trial->completions));
	trial->exchanges = calloc(trial->plan.window, sizeof(*trial->exchanges));
	if (trial->completions == NULL || trial->exchanges == NULL)
		return fault_set(fault, EXIT_FAILURE, "no memory for the queues: lower --window");
	if (wharf_cq_open(trial->loop, &cq, &trial->cq) != 0 ||
	    wharf_endpoint_open(trial->loop, trial->cq, &endpoint, &trial->endpoint) != 0 ||
	    (access != 0 && wharf_region_register(device, shown->base, buffers_bytes(shown), access,
						  NULL, &trial->region) != 0))
		return fault_from_wharf(fault);
	return 0;
}

struct trial *
trial_open(struct wharf_device *device, struct wharf_loop *loop, const struct plan *plan,
	   enum side side, uint64_t max_memory_bytes, struct fault *fault)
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
		.role = role,
		.loop = loop,
		.plan = *plan,
		.limit = UINT64_MAX,
		/* A second window of receives covers the time that it takes to post them again. */
		.receives_owed = 2 * plan->window,
		.cq_depth = 2 * (2 * plan->window + SPARE_DEPTH),
	};
	if (open_buffers(trial, max_memory_bytes, fault) != 0 ||
	    open_queues(trial, device, fault) != 0) {
		trial_close(trial);
		return NULL;
	}
	return trial;
}

static void
prebuild(struct trial *trial)
{
	const struct plan *plan = &trial->plan;
	const struct wharf_request outgoing = {
		.op = operation_at(plan->operation)->op,
		.peer = trial->peer,
		.buffer = trial->role->has_sources ? trial->sources.base : trial->targets.base,
		.length = plan->size,
		.remote = trial->remote,
	};
	const struct wharf_request incoming = {
		.op = WHARF_OP_RECEIVE,
		.buffer = trial->targets.base,
		.length = plan->size,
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
	return 0;
}

/* After this, Wharf touches none of the buffers. */
static void
disconnect(struct trial *trial)
{
	wharf_endpoint_close(trial->endpoint);
	wharf_region_deregister(trial->region);
	trial->endpoint = NULL;
	trial->region = NULL;
}

void
trial_settle(struct trial *trial)
{
	disconnect(trial);
	if (!trial->plan.verify)
		return;
	/* Each was wiped when it was checked, so whatever is there came twice, or unasked. */
	for (uint64_t slot = 0; slot < trial->targets.slots; slot++)
		trial->errors += !buffers_match(&trial->targets, slot, PATTERN_BLANK);
}

void
trial_close(struct trial *trial)
{
	if (trial == NULL)
		return;
	disconnect(trial);
	wharf_cq_close(trial->cq);
	if (trial->peer != WHARF_PEER_ANY)
		wharf_peer_remove(trial->loop, trial->peer);
	buffers_unmap(&trial->sources);
	buffers_unmap(&trial->targets);
	memory_release(trial->reserved_bytes);
	free(trial->exchanges);
	free(trial->completions);
	free(trial);
}

void
trial_fail(struct trial *trial, const struct wharf_completion *failed)
{
	fault_set(&trial->fault, EXIT_FAILURE, "a request failed: %s",
		  wharf_completion_describe(failed));
}
