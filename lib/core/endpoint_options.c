/* Whether an endpoint's options make sense together, and their defaults. */
#include "base/error.h"
#include "base/sized.h"
#include "core/endpoint.h"
#include "core/notify/counter.h"

#define DEFAULT_DEPTH	       1024
#define MOST_DEPTH	       (1u << 20)
#define DEFAULT_EAGER_BYTES    (32u << 10)
#define MOST_EAGER_BYTES       (16u << 20)
#define DEFAULT_HOLD_BYTES     (UINT64_C(32) << 20)
#define DEFAULT_HOLD_MESSAGES  4096
#define DEFAULT_RETRY_DELAY_US 1000

#define ENDPOINT_FLAGS                                                                             \
	(WHARF_ENDPOINT_SUSPEND_ON_ERROR | WHARF_ENDPOINT_RETRY | WHARF_ENDPOINT_RESET |           \
	 WHARF_ENDPOINT_INDIRECT | WHARF_ENDPOINT_OWN_EVENTS | WHARF_ENDPOINT_IMPATIENT |          \
	 WHARF_ENDPOINT_DRAIN | WHARF_ENDPOINT_NO_REMOTE_READ | WHARF_ENDPOINT_NO_REMOTE_WRITE |   \
	 WHARF_ENDPOINT_UNCOUNTED_CLOSE | WHARF_ENDPOINT_SOCKETLIKE)

static int
check_counters(const struct wharf_endpoint_options *options, const struct wharf_loop *loop)
{
	for (size_t i = 0; i < RTE_DIM(options->counters); i++) {
		if (options->counters[i] == NULL)
			continue;
		if (i > WHARF_COUNTED_REMOTE_READS)
			return wf_fail(EINVAL, "counters[%zu] counts nothing: leave it NULL", i);
		if (wf_counter_loop(options->counters[i]) != loop)
			return wf_fail(
				EINVAL,
				"a counter is another loop's: open one on the endpoint's loop");
	}
	return 0;
}

static int
check_sharing(const struct wharf_endpoint_options *options, const struct wharf_loop *loop)
{
	const struct wharf_endpoint *shared = options->receive_queue;

	if (shared == NULL)
		return 0;
	if (shared->options.kind != WHARF_KIND_RECEIVE_QUEUE || shared->loop != loop)
		return wf_fail(
			EINVAL,
			"receive_queue is another kind, or another loop's: open a WHARF_KIND_RECEIVE_QUEUE on the endpoint's loop");
	if (options->kind > WHARF_KIND_CONNECTED)
		return wf_fail(EINVAL,
			       "this kind of endpoint cannot share a receive_queue: leave it NULL");
	if (options->counters[WHARF_COUNTED_RECEIVES] != NULL ||
	    (options->flags & WHARF_ENDPOINT_RETRY))
		return wf_fail(
			EINVAL,
			"a shared receive_queue has its own retries and counter: set them on the queue");
	return 0;
}

static int
check_choices(const struct wharf_endpoint_options *options)
{
	if (options->kind > WHARF_KIND_RECEIVE_QUEUE)
		return wf_fail(EINVAL, "there is no kind %u: give a WHARF_KIND_* one",
			       options->kind);
	if (options->flags & ~ENDPOINT_FLAGS)
		return wf_fail(EINVAL,
			       "the endpoint's flags, %#x, are not all WHARF_ENDPOINT_* flags",
			       options->flags);
	if (!(options->flags & WHARF_ENDPOINT_RETRY) &&
	    (options->retry_delay_us | options->retry_limit) != 0)
		return wf_fail(
			EINVAL,
			"retry_delay_us and retry_limit need WHARF_ENDPOINT_RETRY: add it to the flags");
	if ((options->flags & WHARF_ENDPOINT_RETRY) && options->kind == WHARF_KIND_UNRELIABLE)
		return wf_fail(EINVAL,
			       "an unreliable endpoint cannot retry: drop WHARF_ENDPOINT_RETRY");
	/* Its members' loops raise them, and only its own could fill its completion queue. */
	if ((options->flags & WHARF_ENDPOINT_OWN_EVENTS) && options->kind == WHARF_KIND_GROUP)
		return wf_fail(EINVAL,
			       "a group's events are its loop's: drop WHARF_ENDPOINT_OWN_EVENTS");
	if ((options->flags & WHARF_ENDPOINT_IMPATIENT) && options->kind != WHARF_KIND_CONNECTED)
		return wf_fail(
			EINVAL,
			"only a connected endpoint can be impatient: drop WHARF_ENDPOINT_IMPATIENT");
	if ((options->flags & WHARF_ENDPOINT_SOCKETLIKE) && options->kind != WHARF_KIND_UNRELIABLE)
		return wf_fail(
			EINVAL,
			"only an unreliable endpoint needs WHARF_ENDPOINT_SOCKETLIKE: drop it");
	if ((options->flags & WHARF_ENDPOINT_DRAIN) && options->kind != WHARF_KIND_CONNECTED)
		return wf_fail(EINVAL,
			       "only a connected endpoint can drain: drop WHARF_ENDPOINT_DRAIN");
	if (options->kind == WHARF_KIND_RECEIVE_QUEUE && options->id != 0)
		return wf_fail(EINVAL, "a receive queue has no address: leave its id 0");
	return 0;
}

static bool
has_token(const struct wharf_endpoint_options *options)
{
	return options->policy >= WHARF_POLICY_PLAIN && options->kind != WHARF_KIND_CONNECTED;
}

static int
check_policy(const struct wharf_endpoint_options *options, const struct wharf_loop *loop)
{
	if (options->kind == WHARF_KIND_RECEIVE_QUEUE && options->policy >= WHARF_POLICY_PLAIN)
		return wf_fail(
			EINVAL,
			"a receive queue has no policy: set it on those that share the queue");
	if (options->kind == WHARF_KIND_CONNECTED &&
	    (options->policy == WHARF_POLICY_PLAIN || options->token != 0))
		return wf_fail(
			EINVAL,
			"a connected endpoint has no token: set that policy on the listener");
	if (!has_token(options) && options->token != 0)
		return wf_fail(EINVAL,
			       "the token would not be checked: set policy to WHARF_POLICY_PLAIN");
	return wf_policy_check(loop->device, options->policy);
}

static int
settle(uint32_t *value, const char *name, uint32_t usual, uint32_t most)
{
	if (*value > most)
		return wf_fail(EINVAL, "an endpoint's %s is at most %u, not %u", name, most,
			       *value);
	if (*value == 0)
		*value = usual;
	return 0;
}

static int
fill_defaults(struct wharf_endpoint_options *options, const struct wharf_loop *loop,
	      struct wharf_cq *cq)
{
	if (settle(&options->send_depth, "send_depth", DEFAULT_DEPTH, MOST_DEPTH) < 0 ||
	    settle(&options->receive_depth, "receive_depth", DEFAULT_DEPTH, MOST_DEPTH) < 0 ||
	    settle(&options->eager_bytes, "eager_bytes", DEFAULT_EAGER_BYTES, MOST_EAGER_BYTES) <
		    0 ||
	    settle(&options->priority, "priority", 0, WHARF_PRIORITY_MAX) < 0)
		return -EINVAL;
	if (options->receive_cq == NULL)
		options->receive_cq = cq;
	if (options->hold_bytes == 0)
		options->hold_bytes = DEFAULT_HOLD_BYTES;
	if (options->hold_messages == 0)
		options->hold_messages = DEFAULT_HOLD_MESSAGES;
	if (options->retry_delay_us == 0 && (options->flags & WHARF_ENDPOINT_RETRY))
		options->retry_delay_us = DEFAULT_RETRY_DELAY_US;
	if (options->policy == WHARF_POLICY_DEFAULT)
		options->policy = WHARF_POLICY_NONE;
	/* Not 0, which is what a flow has before any token is presented. */
	while (has_token(options) && options->token == 0)
		options->token = wf_device_random(loop->device);
	if (cq != NULL && (cq->loop != loop || options->receive_cq->loop != loop))
		return wf_fail(
			EINVAL,
			"the completion queue is another loop's: open one on the endpoint's loop");
	return 0;
}

int
wf_endpoint_read_options(struct wharf_endpoint_options *settings,
			 const struct wharf_endpoint_options *options,
			 const struct wharf_loop *loop, struct wharf_cq *cq)
{
	int error;

	if (wf_sized_in(settings, sizeof(*settings), options) < 0 || check_choices(settings) < 0 ||
	    check_sharing(settings, loop) < 0 || check_counters(settings, loop) < 0)
		return -EINVAL;
	error = check_policy(settings, loop);
	return error < 0 ? error : fill_defaults(settings, loop, cq);
}
