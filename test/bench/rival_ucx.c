/* UCX's tagged messages, for rival.c. UCX_TLS chooses the transport. */
#include <err.h>
#include <stdlib.h>
#include <string.h>

#include <ucp/api/ucp.h>

#include "rival.h"

static ucp_context_h context;
static ucp_worker_h worker;
static ucp_ep_h endpoint;

static void
must(ucs_status_t status, const char *what)
{
	if (status != UCS_OK)
		errx(EXIT_FAILURE, "UCX could not %s: %s", what, ucs_status_string(status));
}

static void
on_sent(void *request, ucs_status_t status, void *unused)
{
	(void)unused;
	must(status, "send");
	rival_sent++;
	ucp_request_free(request);
}

static void
on_received(void *request, ucs_status_t status, const ucp_tag_recv_info_t *info, void *unused)
{
	(void)info;
	(void)unused;
	must(status, "receive");
	rival_received++;
	ucp_request_free(request);
}

static ucp_request_param_t sending = {
	.op_attr_mask = UCP_OP_ATTR_FIELD_CALLBACK,
	.cb.send = on_sent,
};

static ucp_request_param_t receiving = {
	.op_attr_mask = UCP_OP_ATTR_FIELD_CALLBACK,
	.cb.recv = on_received,
};

const char *
rival_version(void)
{
	return ucp_get_version_string();
}

void
rival_open(void *address, bool streams)
{
	const ucp_params_t features = {
		.field_mask = UCP_PARAM_FIELD_FEATURES,
		.features = UCP_FEATURE_TAG,
	};
	const ucp_worker_params_t lockless = {
		.field_mask = UCP_WORKER_PARAM_FIELD_THREAD_MODE,
		.thread_mode = UCS_THREAD_MODE_SINGLE,
	};
	ucp_worker_attr_t own = {.field_mask = UCP_WORKER_ATTR_FIELD_ADDRESS};

	must(ucp_init(&features, NULL, &context), "start");
	must(ucp_worker_create(context, &lockless, &worker), "make a worker");
	must(ucp_worker_query(worker, &own), "give its address");
	if (own.address_length > RIVAL_ADDRESS_BYTES)
		errx(EXIT_FAILURE, "UCX's address is too long: name fewer transports in UCX_TLS");
	memcpy(address, own.address, own.address_length);
	ucp_worker_release_address(worker, own.address);
	/* It then chooses protocols for their bandwidth. */
	if (streams) {
		sending.op_attr_mask |= UCP_OP_ATTR_FLAG_MULTI_SEND;
		receiving.op_attr_mask |= UCP_OP_ATTR_FLAG_MULTI_SEND;
	}
}

void
rival_connect(const void *address)
{
	const ucp_ep_params_t other = {
		.field_mask = UCP_EP_PARAM_FIELD_REMOTE_ADDRESS,
		.address = address,
	};

	must(ucp_ep_create(worker, &other, &endpoint), "connect");
}

/* UCX leaves nothing behind a process, and an orderly end would mean cancelling each receive. */
void
rival_close(void)
{
}

/* The source is allocated first. */
void *
rival_allocate(size_t bytes)
{
	const ucp_mem_map_params_t wanted = {
		.field_mask = UCP_MEM_MAP_PARAM_FIELD_LENGTH | UCP_MEM_MAP_PARAM_FIELD_FLAGS,
		.length = bytes,
		.flags = UCP_MEM_MAP_ALLOCATE,
	};
	ucp_request_param_t *user = sending.memh == NULL ? &sending : &receiving;
	ucp_mem_attr_t got = {.field_mask = UCP_MEM_ATTR_FIELD_ADDRESS};

	must(ucp_mem_map(context, &wanted, &user->memh), "allocate");
	must(ucp_mem_query(user->memh, &got), "say where its memory is");
	user->op_attr_mask |= UCP_OP_ATTR_FIELD_MEMH;
	return got.address;
}

/* A request that ends at once has no callback. */
static bool
posted(ucs_status_ptr_t request, uint64_t *ended)
{
	if (UCS_PTR_IS_ERR(request))
		must(UCS_PTR_STATUS(request), "post");
	*ended += request == NULL;
	return true;
}

bool
rival_send(const void *buffer, size_t bytes)
{
	return posted(ucp_tag_send_nbx(endpoint, buffer, bytes, RIVAL_TAG, &sending), &rival_sent);
}

bool
rival_receive(void *buffer, size_t bytes)
{
	return posted(ucp_tag_recv_nbx(worker, buffer, bytes, RIVAL_TAG, UINT64_MAX, &receiving),
		      &rival_received);
}

void
rival_poll(void)
{
	ucp_worker_progress(worker);
}
