#include "ofi/post.h"

/* The top bit says that it is the provider's own. */
#define PROTOCOL	 UINT32_C(0x80776866)
#define PROTOCOL_VERSION 1
/* For what only memory limits. */
#define PLENTY (UINT32_C(1) << 20)
/* Every bit can be masked by itself. */
#define ANY_TAGS UINT64_C(0xaaaaaaaaaaaaaaaa)

#define MESSAGES      (FI_MSG | FI_TAGGED)
#define MEMORY	      (FI_RMA | FI_ATOMIC)
#define MESSAGE_WAYS  (FI_SEND | FI_RECV)
#define REMOTE_WAYS   (FI_REMOTE_READ | FI_REMOTE_WRITE)
#define MEMORY_WAYS   (FI_READ | FI_WRITE | REMOTE_WAYS)
#define REACH	      (FI_LOCAL_COMM | FI_REMOTE_COMM)
#define SOURCES	      (FI_DIRECTED_RECV | FI_SOURCE | FI_SOURCE_ERR)
#define TRANSMIT_CAPS (MESSAGES | MEMORY | FI_SEND | FI_READ | FI_WRITE | FI_FENCE)
#define RECEIVE_CAPS                                                                               \
	(MESSAGES | MEMORY | FI_RECV | REMOTE_WAYS | SOURCES | FI_MULTI_RECV | FI_RMA_EVENT)

#define FREE_ORDER                                                                                 \
	(FI_ORDER_RAR | FI_ORDER_RAW | FI_ORDER_RAS | FI_ORDER_WAW | FI_ORDER_WAS | FI_ORDER_SAR | \
	 FI_ORDER_SAW | FI_ORDER_SAS | FI_ORDER_RMA_RAR | FI_ORDER_RMA_RAW | FI_ORDER_RMA_WAW |    \
	 FI_ORDER_ATOMIC_RAR | FI_ORDER_ATOMIC_RAW | FI_ORDER_ATOMIC_WAR | FI_ORDER_ATOMIC_WAW)

int
offer_priority(uint32_t traffic_class)
{
	int dscp = fi_tc_dscp_get(traffic_class);

	switch (traffic_class) {
	case FI_TC_UNSPEC:
	case FI_TC_DSCP:
	case FI_TC_BEST_EFFORT:
	case FI_TC_BULK_DATA:
	case FI_TC_SCAVENGER:
		return 0;
	case FI_TC_LOW_LATENCY:
		return 8;
	case FI_TC_DEDICATED_ACCESS:
		return 12;
	case FI_TC_NETWORK_CTRL:
		return WHARF_PRIORITY_MAX;
	default:
		return dscp > 16 && dscp <= 16 + 2 * WHARF_PRIORITY_MAX && dscp % 2 == 0 ?
			       (dscp - 16) / 2 :
			       -1;
	}
}

static uint64_t
possible_caps(const struct question *question, const struct device *device, enum fi_ep_type type)
{
	uint64_t caps = FI_MSG | MESSAGE_WAYS | FI_MULTI_RECV | REACH;

	if (type != FI_EP_DGRAM)
		caps |= FI_TAGGED | MEMORY | MEMORY_WAYS | FI_RMA_EVENT | FI_FENCE;
	if (type != FI_EP_MSG)
		caps |= SOURCES;
	/* An atomic has one remote range. */
	if (question->hints->tx_attr->rma_iov_limit > 1)
		caps &= ~FI_ATOMIC;
	/* MPI asks for it even on one host, so loopback has it when there is nothing better. */
	if (address_is_loopback(&device->info.address) && !question->first)
		caps &= ~FI_REMOTE_COMM;
	return caps;
}

bool
caps_are_known(uint64_t caps)
{
	return (caps & ~TRANSMIT_CAPS & ~RECEIVE_CAPS & ~REACH) == 0;
}

uint64_t
caps_with_modifiers(uint64_t caps)
{
	if ((caps & MESSAGES) && !(caps & MESSAGE_WAYS))
		caps |= MESSAGE_WAYS;
	if ((caps & MEMORY) && !(caps & MEMORY_WAYS))
		caps |= MEMORY_WAYS;
	return caps;
}

static bool
offer_caps(struct fi_info *info, const struct question *question, uint64_t possible)
{
	const struct fi_info *hints = question->hints;
	uint64_t sides = hints->tx_attr->caps | hints->rx_attr->caps;
	uint64_t caps = caps_with_modifiers(hints->caps);

	if (((caps | sides) & ~possible) || (hints->domain_attr->caps & ~(possible & REACH)) ||
	    ((caps & MEMORY_WAYS) && !(caps & MEMORY)) ||
	    ((caps & FI_RMA_EVENT) && !(caps & REMOTE_WAYS)) ||
	    ((caps & FI_SOURCE_ERR) && !(caps & FI_SOURCE)))
		return false;
	if (caps == 0)
		caps = possible & ~FI_SOURCE_ERR;
	/*
	 * Open MPI deals its ranks out over every device that has all the first one's capabilities,
	 * whatever networks they are on. So the first alone has these unasked.
	 */
	if (question->first)
		caps |= possible & (FI_MULTI_RECV | FI_FENCE);
	caps |= (possible & REACH) | (sides & (FI_MULTI_RECV | FI_FENCE));
	info->caps = caps;
	info->tx_attr->caps =
		(caps_with_modifiers(hints->tx_attr->caps) ?: caps) & caps & TRANSMIT_CAPS;
	info->rx_attr->caps =
		(caps_with_modifiers(hints->rx_attr->caps) ?: caps) & caps & RECEIVE_CAPS;
	info->domain_attr->caps = caps & REACH;
	return (sides & ~caps) == 0;
}

static bool
offer_endpoint(struct fi_info *info, const struct fi_ep_attr *hints, const struct device *device,
	       enum fi_ep_type type)
{
	struct fi_ep_attr *attr = info->ep_attr;
	size_t ordered = type == FI_EP_DGRAM ? 0 : WHARF_LENGTH_MAX;

	attr->type = type;
	attr->protocol = PROTOCOL;
	attr->protocol_version = PROTOCOL_VERSION;
	/* With room for remote CQ data. */
	attr->max_msg_size = ordered ?: device->info.max_one_packet - sizeof(uint64_t);
	attr->max_order_raw_size = ordered;
	attr->max_order_war_size = ordered;
	attr->max_order_waw_size = ordered;
	attr->mem_tag_format = hints->mem_tag_format ?: (info->caps & FI_TAGGED ? ANY_TAGS : 0);
	attr->tx_ctx_cnt = 1;
	attr->rx_ctx_cnt = hints->rx_ctx_cnt == FI_SHARED_CONTEXT ? FI_SHARED_CONTEXT : 1;
	return (hints->type == FI_EP_UNSPEC || hints->type == type) &&
	       (hints->protocol == FI_PROTO_UNSPEC || hints->protocol == PROTOCOL) &&
	       hints->protocol_version <= PROTOCOL_VERSION &&
	       hints->max_msg_size <= attr->max_msg_size && hints->max_order_raw_size <= ordered &&
	       hints->max_order_war_size <= ordered && hints->max_order_waw_size <= ordered &&
	       hints->tx_ctx_cnt <= 1 && hints->rx_ctx_cnt <= attr->rx_ctx_cnt &&
	       hints->auth_key_size == 0;
}

static bool
offer_order(struct fi_info *info, const struct fi_info *hints)
{
	uint64_t wanted = hints->tx_attr->msg_order | hints->rx_attr->msg_order;
	bool reliable = info->ep_attr->type != FI_EP_DGRAM;
	uint64_t order = reliable ? FREE_ORDER | (wanted & FENCED_ORDER) : 0;

	info->tx_attr->msg_order = order;
	info->rx_attr->msg_order = order;
	if (reliable && hints->tx_attr->comp_order != 0)
		info->tx_attr->comp_order = STRICT_ORDER;
	return (wanted & ~order) == 0 &&
	       (hints->tx_attr->comp_order & ~info->tx_attr->comp_order) == 0 &&
	       hints->rx_attr->comp_order == 0;
}

static bool
offer_transmit(struct fi_info *info, const struct fi_tx_attr *hints,
	       const struct settings *settings)
{
	struct fi_tx_attr *attr = info->tx_attr;
	enum fi_ep_type type = info->ep_attr->type;
	size_t usual = settings->send_depth ?: (type == FI_EP_RDM ? 65536 : USUAL_DEPTH);

	attr->op_flags = hints->op_flags;
	attr->inject_size = MIN(settings->inline_bytes, info->ep_attr->max_msg_size);
	attr->size = MAX(usual, hints->size);
	attr->iov_limit = LIST_LIMIT;
	if (type != FI_EP_DGRAM)
		attr->rma_iov_limit = info->caps & FI_ATOMIC ? 1 : LIST_LIMIT;
	attr->tclass = hints->tclass;
	return (hints->op_flags & ~default_flags[TRANSMIT]) == 0 &&
	       !(type == FI_EP_DGRAM && (hints->op_flags & FI_DELIVERY_COMPLETE)) &&
	       hints->inject_size <= attr->inject_size && hints->size <= DEPTH_MAX &&
	       hints->iov_limit <= LIST_LIMIT && hints->rma_iov_limit <= attr->rma_iov_limit &&
	       offer_priority(hints->tclass) >= 0;
}

static bool
offer_receive(struct fi_info *info, const struct fi_rx_attr *hints, const struct settings *settings)
{
	struct fi_rx_attr *attr = info->rx_attr;
	enum fi_ep_type type = info->ep_attr->type;
	size_t usual = settings->receive_depth ?: (type == FI_EP_RDM ? 262144 : USUAL_DEPTH);

	attr->op_flags = hints->op_flags;
	attr->total_buffered_recv = type == FI_EP_DGRAM ? 0 : settings->hold_bytes;
	attr->size = MAX(usual, hints->size);
	attr->iov_limit = LIST_LIMIT;
	return (hints->op_flags & ~default_flags[RECEIVE]) == 0 && hints->size <= DEPTH_MAX &&
	       hints->iov_limit <= LIST_LIMIT;
}

/* -1 if the hint makes no sense. */
static int
mr_mode_for(int allowed, uint32_t version, const struct device *device)
{
	if (allowed == MR_BASIC || allowed == MR_SCALABLE)
		return allowed;
	if (version < FI_VERSION(1, 5))
		return allowed == 0 ? MR_SCALABLE : -1;
	if (allowed & (MR_BASIC | MR_SCALABLE))
		return -1;
	/* A key is all that guards a region, and Wharf's are random. A NIC is faster on locked
	 * pages. */
	return allowed &
	       (FI_MR_PROV_KEY | (strcmp(device->info.driver, "verbs") == 0 ? FI_MR_ALLOCATED : 0));
}

/* What follows `tclass` from 2.0 on, and is asked for by no flag. */
static bool
wants_groups(const struct question *question)
{
	const struct {
		size_t max_ep_auth_key;
		uint32_t max_group_id;
	} *later = (const void *)(&question->hints->domain_attr->tclass + 2);

	return question->version >= FI_VERSION(2, 0) && question->has_domain_hints &&
	       later->max_group_id != 0;
}

static bool
offer_domain(struct fi_domain_attr *attr, const struct question *question,
	     const struct device *device)
{
	const struct fi_domain_attr *hints = question->hints->domain_attr;

	attr->threading = hints->threading ?: FI_THREAD_SAFE;
	attr->control_progress = hints->control_progress ?: FI_PROGRESS_AUTO;
	attr->data_progress = hints->data_progress ?: FI_PROGRESS_MANUAL;
	attr->resource_mgmt = hints->resource_mgmt ?: FI_RM_ENABLED;
	attr->av_type = hints->av_type;
	attr->mr_mode = mr_mode_for(hints->mr_mode, question->version, device);
	attr->mr_key_size = attr->cq_data_size = sizeof(uint64_t);
	attr->cq_cnt = attr->ep_cnt = attr->tx_ctx_cnt = attr->rx_ctx_cnt = PLENTY;
	attr->max_ep_srx_ctx = attr->cntr_cnt = attr->mr_cnt = PLENTY;
	attr->max_ep_tx_ctx = attr->max_ep_rx_ctx = attr->mr_iov_limit = 1;
	attr->max_err_data = WHARF_EVENT_DATA_MAX;
	attr->tclass = hints->tclass;
	return attr->threading <= FI_THREAD_ENDPOINT && attr->resource_mgmt <= FI_RM_ENABLED &&
	       attr->av_type <= FI_AV_TABLE && attr->mr_mode >= 0 &&
	       MAX(hints->mr_key_size, hints->cq_data_size) <= sizeof(uint64_t) &&
	       MAX(hints->cq_cnt, hints->ep_cnt) <= PLENTY &&
	       MAX(hints->tx_ctx_cnt, hints->rx_ctx_cnt) <= PLENTY &&
	       MAX(hints->cntr_cnt, hints->mr_cnt) <= PLENTY && hints->max_ep_srx_ctx <= PLENTY &&
	       MAX(hints->max_ep_tx_ctx, hints->max_ep_rx_ctx) <= 1 && hints->mr_iov_limit <= 1 &&
	       hints->max_ep_stx_ctx == 0 && !wants_groups(question) && hints->auth_key_size == 0 &&
	       hints->max_err_data <= attr->max_err_data && offer_priority(hints->tclass) >= 0;
}

bool
offer_make(struct fi_info *info, const struct question *question, const struct device *device,
	   enum fi_ep_type type)
{
	const struct fi_info *hints = question->hints;

	return hints->fabric_attr->prov_version <= provider.version &&
	       offer_caps(info, question, possible_caps(question, device, type)) &&
	       offer_endpoint(info, hints->ep_attr, device, type) && offer_order(info, hints) &&
	       offer_transmit(info, hints->tx_attr, question->settings) &&
	       offer_receive(info, hints->rx_attr, question->settings) &&
	       offer_domain(info->domain_attr, question, device);
}
