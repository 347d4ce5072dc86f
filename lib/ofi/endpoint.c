/* Opening and closing endpoints, their aliases, and their options. */
#include <unistd.h>

#include <rdma/fi_collective.h>

#include "ofi/post.h"

#define USUAL_LEAST_MULTI 64
#define LINGER_MS	  2000
#define LINGER_STEP_US	  50

static int
flags_side(uint64_t flags)
{
	if (!(flags & FI_TRANSMIT) == !(flags & FI_RECV))
		return refuse(FI_EINVAL, "the flags need one of FI_TRANSMIT and FI_RECV");
	return flags & FI_TRANSMIT ? TRANSMIT : RECEIVE;
}

static int
set_flags(struct facade *facade, uint64_t flags)
{
	int side = flags_side(flags);

	flags &= ~(FI_TRANSMIT | FI_RECV);
	if (side < 0)
		return side;
	if (flags & ~default_flags[side])
		return refuse_flags(flags);
	facade->op_flags[side] = flags;
	return 0;
}

static int
alias_close(struct fid *fid)
{
	endpoint_of(fid)->users--;
	free(fid);
	return 0;
}

static int
alias_open(const struct facade *facade, const struct fi_alias *wish)
{
	static struct fi_ops fid_ops =
		FID_OPS(.close = alias_close, .control = facade_control, ABSENT(fi_ops, bind));
	struct facade *alias = malloc(sizeof(*alias));
	int error;

	if (alias == NULL)
		return -FI_ENOMEM;
	*alias = *facade;
	alias->fid.fid.ops = &fid_ops;
	error = set_flags(alias, wish->flags);
	if (error < 0) {
		free(alias);
		return error;
	}
	alias->endpoint->users++;
	*wish->fid = &alias->fid.fid;
	return 0;
}

int
facade_control(struct fid *fid, int command, void *argument)
{
	struct facade *facade = OBJECT(facade, fid);
	uint64_t *flags = argument;
	int side;

	switch (command) {
	case FI_ENABLE:
		return fid->fclass == FI_CLASS_EP ? endpoint_enable(facade->endpoint) : 0;
	case FI_ALIAS:
		return alias_open(facade, argument);
	case FI_SETOPSFLAG:
		return set_flags(facade, *flags);
	case FI_GETOPSFLAG:
		side = flags_side(*flags);
		if (side >= 0)
			*flags = facade->op_flags[side];
		return MIN(side, 0);
	default:
		return -FI_ENOSYS;
	}
}

static ssize_t
cancel(struct fid *fid, void *context)
{
	struct endpoint *endpoint = endpoint_of(fid);

	/* One that has ended already has its completion, so that is no error. */
	if (context == NULL || (endpoint->core != NULL && fid->fclass == FI_CLASS_EP &&
				wharf_cancel(endpoint->core, context) == 0))
		return 0;
	if (endpoint->shared != NULL)
		shared_cancel(endpoint->shared, context);
	return 0;
}

int
option_give(size_t value, void *bytes, size_t *length)
{
	size_t room = *length;

	*length = sizeof(value);
	if (room < sizeof(value))
		return -FI_ETOOSMALL;
	memcpy(bytes, &value, sizeof(value));
	return 0;
}

static int
get_option(struct fid *fid, int level, int name, void *bytes, size_t *length)
{
	const struct endpoint *endpoint = endpoint_of(fid);

	if (level == FI_OPT_ENDPOINT && name == FI_OPT_MIN_MULTI_RECV)
		return option_give(endpoint->least_multi, bytes, length);
	if (level == FI_OPT_ENDPOINT && name == FI_OPT_CM_DATA_SIZE)
		return option_give(WHARF_EVENT_DATA_MAX, bytes, length);
	return -FI_ENOPROTOOPT;
}

static int
set_option(struct fid *fid, int level, int name, const void *bytes, size_t length)
{
	if (level != FI_OPT_ENDPOINT || name != FI_OPT_MIN_MULTI_RECV)
		return -FI_ENOPROTOOPT;
	if (length != sizeof(size_t))
		return refuse(FI_EINVAL, "FI_OPT_MIN_MULTI_RECV is a size_t");
	memcpy(&endpoint_of(fid)->least_multi, bytes, length);
	return 0;
}

static struct fi_ops_ep endpoint_ops = {
	.size = sizeof(endpoint_ops),
	.cancel = cancel,
	.getopt = get_option,
	.setopt = set_option,
	ABSENT(fi_ops_ep, tx_ctx),
	ABSENT(fi_ops_ep, rx_ctx),
	ABSENT(fi_ops_ep, rx_size_left),
	ABSENT(fi_ops_ep, tx_size_left),
};

static struct fi_ops_collective collective_ops = {
	.size = sizeof(collective_ops),
	ABSENT(fi_ops_collective, barrier),
	ABSENT(fi_ops_collective, broadcast),
	ABSENT(fi_ops_collective, alltoall),
	ABSENT(fi_ops_collective, allreduce),
	ABSENT(fi_ops_collective, allgather),
	ABSENT(fi_ops_collective, reduce_scatter),
	ABSENT(fi_ops_collective, reduce),
	ABSENT(fi_ops_collective, scatter),
	ABSENT(fi_ops_collective, gather),
	ABSENT(fi_ops_collective, msg),
};

void
endpoint_linger(struct endpoint *endpoint)
{
	struct wharf_endpoint_info info = {.size = sizeof(info)};
	uint64_t deadline = deadline_in(LINGER_MS);

	while (endpoint->core != NULL && wharf_endpoint_query(endpoint->core, NULL, &info) == 0 &&
	       info.state == WHARF_STATE_READY && info.unsignalled > 0 &&
	       time_left_us(deadline) > 0) {
		if (wharf_loop_poll(endpoint->domain->loop) == 0)
			usleep(LINGER_STEP_US);
	}
}

static int
endpoint_close(struct fid *fid)
{
	struct endpoint *endpoint = endpoint_of(fid);

	if (endpoint->users > 0)
		return refuse(FI_EBUSY, "the endpoint has an alias: close that first");
	endpoint_linger(endpoint);
	endpoint_dismantle(endpoint);
	endpoint->domain->users--;
	free(endpoint);
	return 0;
}

void
endpoint_init(struct endpoint *endpoint, struct domain *domain, const struct fi_rx_attr *attr,
	      struct fid fid)
{
	const struct settings *settings = &domain->settings;

	endpoint->facade = (struct facade){
		.fid = {fid, &endpoint_ops, &connection_ops, &message_ops, &rma_ops, &tagged_ops,
			&atomic_ops, &collective_ops},
		.endpoint = endpoint,
		.op_flags[RECEIVE] = attr->op_flags & default_flags[RECEIVE],
	};
	endpoint->least_multi = USUAL_LEAST_MULTI;
	endpoint->domain = domain;
	endpoint->options = (struct wharf_endpoint_options){
		.size = sizeof(endpoint->options),
		.context = endpoint,
		.receive_depth = MIN(attr->size ?: USUAL_DEPTH, DEPTH_MAX),
		.hold_bytes = settings->hold_bytes,
		.hold_messages = settings->credits,
	};
	wf_list_init(&endpoint->sharer);
	domain->users++;
}

static void
configure(struct endpoint *endpoint, const struct fi_info *info, int priority)
{
	const struct settings *settings = &endpoint->domain->settings;
	struct wharf_endpoint_options *options = &endpoint->options;
	const struct fi_tx_attr *attr = info->tx_attr;

	endpoint->facade.op_flags[TRANSMIT] = attr->op_flags & default_flags[TRANSMIT];
	endpoint->caps = caps_with_modifiers(info->caps);
	endpoint->inject_size = MAX(attr->inject_size, settings->inline_bytes);
	endpoint->needs_shared = info->ep_attr->rx_ctx_cnt == FI_SHARED_CONTEXT;
	options->send_depth = MIN(attr->size ?: USUAL_DEPTH, DEPTH_MAX);
	options->eager_bytes = settings->eager_bytes;
	options->priority = priority;
	options->flags = WHARF_ENDPOINT_UNCOUNTED_CLOSE;
	if (info->ep_attr->type == FI_EP_DGRAM) {
		options->kind = WHARF_KIND_UNRELIABLE;
		options->flags |= WHARF_ENDPOINT_SOCKETLIKE;
		return;
	}
	endpoint->order = attr->comp_order != 0 ? WHARF_ORDERED_COMPLETION : 0;
	endpoint->write_order =
		endpoint->order | (attr->msg_order & FENCED_ORDER ? WHARF_FENCE : 0);
	options->flags |= (endpoint->caps & FI_REMOTE_READ ? 0 : WHARF_ENDPOINT_NO_REMOTE_READ) |
			  (endpoint->caps & FI_REMOTE_WRITE ? 0 : WHARF_ENDPOINT_NO_REMOTE_WRITE);
	if (info->ep_attr->type == FI_EP_MSG) {
		options->kind = WHARF_KIND_CONNECTED;
		options->flags |= WHARF_ENDPOINT_IMPATIENT | WHARF_ENDPOINT_DRAIN;
	}
}

int
endpoint_open(struct fid_domain *fid, struct fi_info *info, struct fid_ep **opened, void *context)
{
	static struct fi_ops fid_ops =
		FID_OPS(.close = endpoint_close, .bind = endpoint_bind, .control = facade_control);
	struct domain *domain = OBJECT(domain, fid);
	struct endpoint *endpoint;
	int error = info_check(info);
	int priority;

	if (error < 0)
		return error;
	priority = offer_priority(info->tx_attr->tclass ?: domain->traffic_class);
	if (info->ep_attr->type < FI_EP_MSG || info->ep_attr->type > FI_EP_RDM || priority < 0)
		return refuse(FI_EINVAL, "there is no such type of endpoint, or traffic class");
	if (!caps_are_known(info->caps))
		return refuse(FI_EINVAL, "a capability is not offered: keep to fi_getinfo()'s");
	endpoint = calloc(1, sizeof(*endpoint));
	if (endpoint == NULL)
		return -FI_ENOMEM;
	endpoint_init(endpoint, domain, info->rx_attr,
		      (struct fid){FI_CLASS_EP, context, &fid_ops});
	configure(endpoint, info, priority);
	if (info->src_addr != NULL)
		error = endpoint_wish(endpoint, info->src_addr, info->src_addrlen);
	if (error == 0 && info->handle != NULL)
		error = connection_inherit(endpoint, info->handle);
	if (error < 0)
		endpoint_close(&endpoint->facade.fid.fid);
	else
		*opened = &endpoint->facade.fid;
	return error;
}
