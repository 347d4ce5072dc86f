#include "sides.h"

#include <sched.h>
#include <stdio.h>

#include "namespace.h"

struct side *client;
struct side *server;

void
set_parameter(const char *name, const char *value)
{
	char variable[64];

	snprintf(variable, sizeof(variable), "FI_WHARF_%s", name);
	WORKS(value == NULL ? unsetenv(variable) : setenv(variable, value, 1));
}

void
sides_begin(void)
{
	/* Where that is allowed, no other test can take a port that this one has let go. */
	if (unshare(CLONE_NEWNET) == 0)
		shell("ip link set lo up");
	WORKS(unsetenv("FI_PROVIDER"));
	set_parameter("DEV", getenv("TEST_DEVICE") ?: LOOPBACK);
}

void
sides_end(void)
{
	objects_close();
	bytes_free_all();
}

struct fi_info *
named_hints(void)
{
	struct fi_info *hints = keep_info(fi_allocinfo());

	hints->fabric_attr->prov_name = strdup("wharf");
	return hints;
}

static struct fi_info *
find(const struct options *options)
{
	const uint64_t reliable = options->type == FI_EP_DGRAM ? 0 : FI_TAGGED | FI_RMA | FI_ATOMIC;
	const bool bound = options->node != NULL || options->service != NULL;
	struct fi_info *hints = named_hints();
	struct fi_info *info;

	hints->caps = options->caps != 0 ? options->caps : FI_MSG | reliable;
	hints->caps |= options->more_caps;
	hints->ep_attr->type = options->type;
	hints->ep_attr->rx_ctx_cnt = options->shares_receives ? FI_SHARED_CONTEXT : 0;
	hints->domain_attr->mr_mode = options->mr_mode;
	hints->domain_attr->data_progress = options->progress;
	hints->domain_attr->threading = options->threading;
	hints->domain_attr->av_type = options->av_type;
	hints->domain_attr->resource_mgmt = FI_RM_ENABLED;
	hints->tx_attr->size = hints->rx_attr->size = options->depth;
	hints->tx_attr->msg_order = hints->rx_attr->msg_order = options->order;
	hints->tx_attr->op_flags = options->send_flags;
	hints->rx_attr->op_flags = options->receive_flags;
	WORKS(fi_getinfo(VERSION, options->node, options->service, bound ? FI_SOURCE : 0, hints,
			 &info));
	if (options->depth != 0)
		info->tx_attr->size = info->rx_attr->size = options->depth;
	return keep_info(info);
}

static void
open_queues(struct side *side)
{
	const struct options *options = &side->options;
	struct fi_eq_attr events = {.flags = FI_WRITE, .wait_obj = options->wait_obj};
	struct fi_cq_attr completions = {
		.size = options->cq_size,
		.format = options->format != 0 ? options->format : FI_CQ_FORMAT_TAGGED,
		.wait_obj = options->wait_obj,
	};

	OPEN(side->eq, fi_eq_open(side->fabric, &events, &side->eq, NULL));
	OPEN(side->sent, fi_cq_open(side->domain, &completions, &side->sent, &side->sent));
	OPEN(side->received,
	     fi_cq_open(side->domain, &completions, &side->received, &side->received));
}

struct side *
side_open(struct options options)
{
	struct fi_av_attr addresses = {.type = options.av_type};
	struct side *side = zeroed(sizeof(*side));

	if (options.type == FI_EP_UNSPEC)
		options.type = FI_EP_RDM;
	side->options = options;
	side->info = find(&options);
	OPEN(side->fabric, fi_fabric(side->info->fabric_attr, &side->fabric, NULL));
	OPEN(side->domain, fi_domain(side->fabric, side->info, &side->domain, NULL));
	if (options.type != FI_EP_MSG)
		OPEN(side->av, fi_av_open(side->domain, &addresses, &side->av, NULL));
	if (options.shares_receives)
		OPEN(side->shared,
		     fi_srx_context(side->domain, side->info->rx_attr, &side->shared, NULL));
	open_queues(side);
	return side;
}

struct side *
side_beside(const struct side *side)
{
	struct side *other = zeroed(sizeof(*other));

	*other = *side;
	other->ep = NULL;
	open_queues(other);
	return other;
}

void
side_endpoint(struct side *side, struct fi_info *info)
{
	const uint64_t flags = side->options.cq_flags;

	OPEN(side->ep, fi_endpoint(side->domain, info, &side->ep, side));
	WORKS(fi_ep_bind(side->ep, &side->sent->fid, FI_TRANSMIT | flags));
	WORKS(fi_ep_bind(side->ep, &side->received->fid, FI_RECV | flags));
	WORKS(fi_ep_bind(side->ep, side->av != NULL ? &side->av->fid : &side->eq->fid, 0));
	if (side->shared != NULL)
		WORKS(fi_ep_bind(side->ep, &side->shared->fid, 0));
}

union name
name_of(struct fid *fid)
{
	union name name;
	size_t length = sizeof(name);

	memset(&name, 0, sizeof(name));
	WORKS(fi_getname(fid, &name, &length));
	return name;
}

fi_addr_t
side_meet(struct side *side, const struct side *other)
{
	const union name name = name_of(&other->ep->fid);
	fi_addr_t address;

	GIVES(fi_av_insert(side->av, &name, 1, &address, 0, NULL), 1);
	return address;
}

struct side *
side_stranger(const struct side *side)
{
	struct side *stranger = side_open(side->options);

	side_endpoint(stranger, stranger->info);
	WORKS(fi_enable(stranger->ep));
	stranger->peer = side_meet(stranger, side);
	return stranger;
}

struct fid_pep *
side_listen(struct side *side)
{
	struct fid_pep *listener;

	OPEN(listener, fi_passive_ep(side->fabric, side->info, &listener, NULL));
	WORKS(fi_pep_bind(listener, &side->eq->fid, 0));
	WORKS(fi_listen(listener));
	return listener;
}

void
sides_connect(struct side *caller, struct fid_pep *listener, struct side *called)
{
	const union name name = name_of(&listener->fid);

	WORKS(fi_connect(caller->ep, &name, NULL, 0));
	side_endpoint(called, EVENT(called->eq, FI_CONNREQ, listener).info);
	WORKS(fi_accept(called->ep, NULL, 0));
	EVENT(caller->eq, FI_CONNECTED, caller->ep);
	EVENT(called->eq, FI_CONNECTED, called->ep);
}

void
sides_prepare(struct options options)
{
	sides_end();
	client = side_open(options);
	server = side_open(options);
	side_endpoint(client, client->info);
	if (options.type != FI_EP_MSG)
		side_endpoint(server, server->info);
}

void
sides_join(struct side *caller, struct side *called)
{
	if (caller->options.type == FI_EP_MSG) {
		sides_connect(caller, side_listen(called), called);
		return;
	}
	WORKS(fi_enable(caller->ep));
	WORKS(fi_enable(called->ep));
	caller->peer = side_meet(caller, called);
	called->peer = side_meet(called, caller);
}

struct fid_cntr *
side_counter(struct side *side, enum fi_wait_obj wait_obj)
{
	struct fi_cntr_attr attributes = {.wait_obj = wait_obj};
	struct fid_cntr *counter;

	OPEN(counter, fi_cntr_open(side->domain, &attributes, &counter, side));
	return counter;
}

uint64_t
side_share(struct side *side, void *memory, size_t length, uint64_t access)
{
	static uint64_t key = 1000;
	struct fid_mr *region;

	OPEN(region, fi_mr_reg(side->domain, memory, length, access, 0, ++key, 0, &region, NULL));
	return fi_mr_key(region);
}
