/* fi_getinfo(): each hint is met, or there is no answer. */
#include "sides.h"

#define PRIMARY	  (FI_MSG | FI_TAGGED | FI_RMA | FI_ATOMIC | FI_DIRECTED_RECV)
#define MODIFIERS (FI_SEND | FI_RECV | FI_READ | FI_WRITE | READ_WRITE)

/* With that one hint, every answer has that value, or at least that. */
#define MET(field, value)      ASKED(field, value, info->field == (value))
#define AT_LEAST(field, value) ASKED(field, value, info->field >= (value))
#define HAS(field, bits)       ASKED(field, bits, (info->field & (bits)) == (bits))
#define ASKED(field, value, condition)                                                             \
	for (struct fi_info *info = answers(HERE, WITH(field, value)); info != NULL;               \
	     info = info->next)                                                                    \
	CHECK(condition, "%s is not met", #field)
#define UNMET(field, value) no_answer(HERE, WITH(field, value))
#define WITH(field, value)  (asked = named_hints(), asked->field = (value), asked)

SUITE(hints);

static struct fi_info *asked;

static struct fi_info *
answers(const char *where, const struct fi_info *hints)
{
	struct fi_info *info;

	expect_result(where, "fi_getinfo()", fi_getinfo(VERSION, NULL, NULL, 0, hints, &info), 0);
	return keep_info(info);
}

static void
no_answer(const char *where, const struct fi_info *hints)
{
	struct fi_info *info;

	expect_result(where, "fi_getinfo()", fi_getinfo(VERSION, NULL, NULL, 0, hints, &info),
		      -FI_ENODATA);
}

Test(hints, none_gives_each_type_with_all_that_it_can_do)
{
	unsigned int types = 0;

	for (struct fi_info *info = answers(HERE, named_hints()); info != NULL; info = info->next) {
		const uint64_t wanted = info->ep_attr->type == FI_EP_DGRAM ?
						FI_MSG | FI_SEND | FI_RECV :
						(PRIMARY & ~FI_DIRECTED_RECV) | MODIFIERS;

		types |= 1U << info->ep_attr->type;
		GIVES(info->caps & wanted, wanted);
		GIVES((info->tx_attr->caps | info->rx_attr->caps) & ~info->caps, 0);
		/* It changes what a good completion looks like. */
		GIVES(info->caps & FI_SOURCE_ERR, 0);
		GIVES(info->mode | info->tx_attr->mode | info->rx_attr->mode |
			      info->domain_attr->mode,
		      0);
		GIVES(info->domain_attr->mr_mode, 0);
		GIVES(info->domain_attr->data_progress, FI_PROGRESS_MANUAL);
		cr_assert(info->domain_attr->threading != FI_THREAD_UNSPEC &&
			  info->src_addr != NULL);
		cr_assert_str_eq(info->fabric_attr->prov_name, "wharf");
		cr_assert_str_eq(info->domain_attr->name, "lo");
		/* An answer is a hint that can be met. */
		GIVES(answers(HERE, keep_info(fi_dupinfo(info)))->caps & info->caps, info->caps);
	}
	GIVES(types, 1U << FI_EP_MSG | 1U << FI_EP_DGRAM | 1U << FI_EP_RDM);
}

Test(hints, primary_capabilities_are_those_asked_for_and_modifiers_narrow_them)
{
	static const uint64_t cases[][2] = {
		{FI_MSG, FI_SEND | FI_RECV},
		{FI_TAGGED | FI_DIRECTED_RECV, FI_SEND | FI_RECV},
		{FI_TAGGED | FI_SEND, 0},
		{FI_MSG | FI_RECV, 0},
		{FI_RMA, FI_READ | FI_WRITE | READ_WRITE},
		{FI_ATOMIC | FI_REMOTE_WRITE, 0},
		{FI_MSG | FI_RMA | FI_READ, FI_SEND | FI_RECV},
		{FI_MSG | FI_SEND | FI_ATOMIC, FI_READ | FI_WRITE | READ_WRITE},
	};
	static const uint64_t secondary[] = {FI_MULTI_RECV,
					     FI_SOURCE,
					     FI_SOURCE | FI_SOURCE_ERR,
					     FI_FENCE,
					     FI_RMA | FI_RMA_EVENT,
					     FI_LOCAL_COMM | FI_REMOTE_COMM};
	static const uint64_t absent[] = {FI_MULTICAST,	   FI_COLLECTIVE,	FI_HMEM,
					  FI_TRIGGER,	   FI_SHARED_AV,	FI_NAMED_RX_CTX,
					  FI_VARIABLE_MSG, FI_RMA | FI_RMA_PMEM};

	for (size_t i = 0; i < RTE_DIM(cases); i++) {
		const uint64_t wanted = cases[i][0] | cases[i][1];

		for (struct fi_info *info = answers(HERE, WITH(caps, cases[i][0])); info != NULL;
		     info = info->next) {
			GIVES(info->caps & (PRIMARY | MODIFIERS), wanted);
			GIVES(info->tx_attr->caps & MODIFIERS,
			      wanted & (FI_SEND | FI_READ | FI_WRITE));
			GIVES(info->rx_attr->caps & MODIFIERS, wanted & (FI_RECV | READ_WRITE));
		}
	}
	for (size_t i = 0; i < RTE_DIM(secondary); i++)
		HAS(caps, FI_MSG | secondary[i]);
	for (size_t i = 0; i < RTE_DIM(absent); i++)
		UNMET(caps, FI_MSG | absent[i]);
	ASKED(caps, FI_RMA, info->ep_attr->type != FI_EP_DGRAM);
	HAS(tx_attr->caps, FI_TAGGED | FI_SEND);
	HAS(domain_attr->caps, FI_LOCAL_COMM);
	UNMET(tx_attr->caps, FI_MSG | FI_HMEM);
	UNMET(rx_attr->caps, FI_MSG | FI_TRIGGER);
	UNMET(domain_attr->caps, FI_SHARED_AV);
}

Test(hints, choices_are_kept_or_refused)
{
	for (enum fi_ep_type type = FI_EP_MSG; type <= FI_EP_RDM; type++)
		MET(ep_attr->type, type);
	for (enum fi_threading level = FI_THREAD_SAFE; level <= FI_THREAD_ENDPOINT; level++)
		ASKED(domain_attr->threading, level,
		      info->domain_attr->threading == level ||
			      info->domain_attr->threading == FI_THREAD_SAFE);
	MET(domain_attr->data_progress, FI_PROGRESS_AUTO);
	MET(domain_attr->data_progress, FI_PROGRESS_MANUAL);
	MET(domain_attr->control_progress, FI_PROGRESS_AUTO);
	MET(domain_attr->resource_mgmt, FI_RM_ENABLED);
	MET(domain_attr->av_type, FI_AV_MAP);
	MET(domain_attr->av_type, FI_AV_TABLE);
	MET(addr_format, FI_SOCKADDR_IN);
	ASKED(addr_format, FI_SOCKADDR, info->addr_format <= FI_SOCKADDR_IN6);
	MET(ep_attr->rx_ctx_cnt, FI_SHARED_CONTEXT);
	MET(tx_attr->op_flags, FI_COMPLETION | FI_DELIVERY_COMPLETE);
	MET(tx_attr->tclass, FI_TC_LOW_LATENCY);
	MET(domain_attr->tclass, fi_tc_dscp_set(46));
	MET(rx_attr->op_flags, FI_MULTI_RECV);
	HAS(tx_attr->msg_order, FI_ORDER_SAS | FI_ORDER_RAW);
	HAS(rx_attr->msg_order, FI_ORDER_SAS);
	AT_LEAST(ep_attr->mem_tag_format, 0x30ff);
	ASKED(mode, ~UINT64_C(0), (info->mode & ~(FI_CONTEXT | FI_CONTEXT2)) == 0);
	ASKED(domain_attr->name, strdup("lo"), strcmp(info->domain_attr->name, "lo") == 0);

	UNMET(ep_attr->type, FI_EP_SOCK_STREAM);
	UNMET(ep_attr->protocol, FI_PROTO_IB_UD);
	UNMET(ep_attr->protocol_version, 999);
	UNMET(ep_attr->tx_ctx_cnt, FI_SHARED_CONTEXT);
	UNMET(ep_attr->tx_ctx_cnt, 2);
	UNMET(ep_attr->rx_ctx_cnt, 2);
	UNMET(ep_attr->auth_key_size, 8);
	UNMET(domain_attr->auth_key_size, 8);
	UNMET(domain_attr->mr_mode, FI_MR_BASIC | FI_MR_LOCAL);
	UNMET(addr_format, FI_ADDR_STR);
	UNMET(addr_format, FI_SOCKADDR_IB);
	UNMET(tx_attr->op_flags, FI_COMMIT_COMPLETE);
	UNMET(tx_attr->op_flags, FI_MULTICAST);
	UNMET(rx_attr->comp_order, FI_ORDER_DATA);
	UNMET(domain_attr->name, strdup("no-such-one"));
	UNMET(fabric_attr->name, strdup("no-such-one"));
}

/* What the provider offers unasked can be asked for, and there is an end to it. */
#define LIMIT(field)                                                                               \
	AT_LEAST(field, offered->field);                                                           \
	UNMET(field, SIZE_MAX - 1)

Test(hints, sizes_are_at_least_what_was_asked)
{
	const struct fi_info *offered = answers(HERE, WITH(ep_attr->type, FI_EP_RDM));

	LIMIT(tx_attr->inject_size);
	LIMIT(tx_attr->size);
	LIMIT(tx_attr->iov_limit);
	LIMIT(tx_attr->rma_iov_limit);
	LIMIT(rx_attr->size);
	LIMIT(rx_attr->iov_limit);
	LIMIT(domain_attr->mr_key_size);
	LIMIT(domain_attr->cq_data_size);
	LIMIT(domain_attr->mr_iov_limit);
	LIMIT(domain_attr->ep_cnt);
	LIMIT(domain_attr->max_ep_tx_ctx);
	LIMIT(domain_attr->max_ep_rx_ctx);
	LIMIT(domain_attr->max_ep_stx_ctx);
	LIMIT(domain_attr->max_err_data);
	AT_LEAST(tx_attr->size, 4 * offered->tx_attr->size);
	AT_LEAST(rx_attr->size, 4 * offered->rx_attr->size);
	AT_LEAST(ep_attr->max_msg_size, UINT64_C(1) << 32);
	AT_LEAST(ep_attr->max_order_raw_size, MIB);
	AT_LEAST(ep_attr->max_order_waw_size, MIB);
	AT_LEAST(domain_attr->cq_data_size, 8);
}

static int
mode_in_version(uint32_t version, int mr_mode)
{
	struct fi_info *info;

	WORKS(fi_getinfo(version, NULL, NULL, 0, WITH(domain_attr->mr_mode, mr_mode), &info));
	return keep_info(info)->domain_attr->mr_mode;
}

Test(hints, registration_modes_old_and_new)
{
	const int all = FI_MR_LOCAL | FI_MR_RAW | FI_MR_VIRT_ADDR | FI_MR_ALLOCATED |
			FI_MR_PROV_KEY | FI_MR_MMU_NOTIFY | FI_MR_RMA_EVENT | FI_MR_ENDPOINT;
	const int unspecified = mode_in_version(FI_VERSION(1, 4), FI_MR_UNSPEC);

	cr_assert(unspecified == FI_MR_BASIC || unspecified == FI_MR_SCALABLE);
	GIVES(mode_in_version(FI_VERSION(1, 4), FI_MR_BASIC), FI_MR_BASIC);
	GIVES(mode_in_version(FI_VERSION(1, 4), FI_MR_SCALABLE), FI_MR_SCALABLE);
	GIVES(mode_in_version(VERSION, FI_MR_BASIC), FI_MR_BASIC);
	GIVES(mode_in_version(VERSION, FI_MR_SCALABLE) & ~FI_MR_SCALABLE, 0);
	GIVES(mode_in_version(VERSION, 0), 0);
	GIVES(mode_in_version(VERSION, all), FI_MR_PROV_KEY);
	GIVES(mode_in_version(VERSION, all & ~FI_MR_PROV_KEY), 0);
}

Test(hints, may_lack_their_parts_or_name_open_objects)
{
	struct fi_fabric_attr fabric = {.prov_name = (char[]){"wharf"}};
	struct fid_pep *listener;

	cr_assert_not_null(answers(HERE, &(struct fi_info){.fabric_attr = &fabric})->tx_attr);
	server = SIDE(.type = FI_EP_MSG);
	listener = side_listen(server);
	MET(handle, &listener->fid);
	MET(domain_attr->domain, server->domain);
	MET(fabric_attr->fabric, server->fabric);
}
