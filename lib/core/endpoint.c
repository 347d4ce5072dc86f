#include "core/endpoint.h"

#include "base/error.h"
#include "base/sized.h"
#include "core/flow/flow.h"

#define DEFAULT_DEPTH	      1024
#define MOST_DEPTH	      (1u << 20)
#define DEFAULT_EAGER_BYTES   (32u << 10)
#define MOST_EAGER_BYTES      (16u << 20)
#define DEFAULT_HOLD_BYTES    (UINT64_C(16) << 20)
#define DEFAULT_HOLD_MESSAGES 4096

static int
settle_option(uint32_t *value, const char *name, uint32_t usual, uint32_t most)
{
	if (*value > most)
		return wf_fail(EINVAL, "an endpoint's %s is at most %u, not %u", name, most,
			       *value);
	if (*value == 0)
		*value = usual;
	return 0;
}

static int
read_options(struct wharf_endpoint_options *settings, const struct wharf_endpoint_options *options,
	     struct wharf_cq *cq)
{
	if (wf_sized_in(settings, sizeof(*settings), options) < 0 ||
	    settle_option(&settings->send_depth, "send_depth", DEFAULT_DEPTH, MOST_DEPTH) < 0 ||
	    settle_option(&settings->receive_depth, "receive_depth", DEFAULT_DEPTH, MOST_DEPTH) <
		    0 ||
	    settle_option(&settings->eager_bytes, "eager_bytes", DEFAULT_EAGER_BYTES,
			  MOST_EAGER_BYTES) < 0)
		return -EINVAL;
	if (settings->receive_cq == NULL)
		settings->receive_cq = cq;
	if (settings->hold_bytes == 0)
		settings->hold_bytes = DEFAULT_HOLD_BYTES;
	if (settings->hold_messages == 0)
		settings->hold_messages = DEFAULT_HOLD_MESSAGES;
	return 0;
}

static struct wharf_endpoint *
create(struct wharf_cq *cq, const struct wharf_endpoint_options *settings)
{
	struct wharf_endpoint *endpoint = wf_zalloc_aligned(sizeof(*endpoint));

	if (endpoint == NULL)
		return NULL;
	/* calloc, with one to spare for aligning, so that slots never used cost no memory. */
	endpoint->memory =
		calloc(settings->send_depth + settings->receive_depth + 1, sizeof(struct request));
	if (endpoint->memory == NULL) {
		free(endpoint);
		return NULL;
	}
	endpoint->loop = cq->loop;
	endpoint->cq[SIDE_SEND] = cq;
	endpoint->cq[SIDE_RECEIVE] = settings->receive_cq;
	endpoint->depth[SIDE_SEND] = settings->send_depth;
	endpoint->depth[SIDE_RECEIVE] = settings->receive_depth;
	endpoint->id = settings->id;
	endpoint->eager_bytes = settings->eager_bytes;
	endpoint->hold_limit = settings->hold_bytes;
	endpoint->context = settings->context;
	endpoint->unused = RTE_PTR_ALIGN_CEIL(endpoint->memory, RTE_CACHE_LINE_SIZE);
	endpoint->last_receive = &endpoint->first_receive;
	wf_list_init(&endpoint->held);
	wf_list_init(&endpoint->flows);
	wf_credit_pool_init(&endpoint->credit, settings->hold_messages);
	return endpoint;
}

static void
destroy(struct wharf_endpoint *endpoint)
{
	free(endpoint->memory);
	free(endpoint);
}

static int
attach(struct wharf_loop *loop, void *argument)
{
	struct wharf_endpoint *endpoint = argument;

	/* Reusing ids keeps the number of flows on a channel down to the most ever open at once. */
	if (endpoint->id == 0) {
		while (wf_table_find(&loop->endpoints, loop->lowest_free_id) != NULL)
			loop->lowest_free_id++;
		endpoint->id = loop->lowest_free_id;
	}
	if (wf_table_find(&loop->endpoints, endpoint->id) != NULL)
		return wf_fail(EADDRINUSE, "endpoint id %u is in use: choose another, or 0 for any",
			       endpoint->id);
	wf_table_insert(&loop->endpoints, &endpoint->link, endpoint->id);
	for (enum side side = 0; side < SIDES; side++)
		endpoint->cq[side]->endpoints++;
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
	WF_REQUIRE(cq);
	WF_REQUIRE(endpoint);
	if (read_options(&settings, options, cq) < 0)
		return -EINVAL;
	if (cq->loop != loop || settings.receive_cq->loop != loop)
		return wf_fail(
			EINVAL,
			"the completion queue is another loop's: open one on the endpoint's loop");
	made = create(cq, &settings);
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

	wf_table_remove(&loop->endpoints, &endpoint->link);
	loop->lowest_free_id = RTE_MIN(loop->lowest_free_id, endpoint->id);
	wf_messages_flush(endpoint);
	LIST_EACH(link, &endpoint->flows)
		wf_flow_detach(OWNER(link, struct flow, endpoint_link));
	for (enum side side = 0; side < SIDES; side++)
		endpoint->cq[side]->endpoints--;
	return 0;
}

int
wharf_endpoint_close(struct wharf_endpoint *endpoint)
{
	WF_REQUIRE_OR_DONE(endpoint);
	wf_loop_call(endpoint->loop, detach, endpoint);
	destroy(endpoint);
	return 0;
}

struct wharf_address
wharf_endpoint_address(const struct wharf_endpoint *endpoint)
{
	struct wharf_address address = endpoint->loop->queue->address;

	address.endpoint = endpoint->id;
	return address;
}

void *
wharf_endpoint_context(const struct wharf_endpoint *endpoint)
{
	return endpoint->context;
}

struct wharf_completion *
wf_request_complete(struct request *request, uint64_t length)
{
	struct reaper reaper = wf_reaper_begin(request->work.endpoint, wf_side(request->work.op));
	struct wharf_completion *completion = wf_reap(&reaper, request, request->work.peer, length);

	wf_reaper_end(&reaper);
	return completion;
}

void
wf_request_free_memory(struct request *request)
{
	free(request->work.buffer.pieces);
	if (request->work.range_count != 0)
		free(request->work.ranges);
	if (request->got != NULL)
		wf_store_put(&request->work.endpoint->loop->store, request->got,
			     sizeof(*request->got));
	request->got = NULL;
}

struct wharf_completion *
wf_request_fail(struct request *request, enum wharf_status status, bool touched)
{
	struct wharf_completion *completion = wf_request_complete(request, 0);

	completion->status = status;
	completion->effect = touched ? WHARF_EFFECT_UNKNOWN : WHARF_EFFECT_NONE;
	return completion;
}
