#include "verbs/pair.h"

#include <rte_branch_prediction.h>
#include <rte_common.h>

/* No call says how much a device can take inline. The first fills a 256-byte entry of mlx5's. */
static const uint32_t inline_sizes[] = {188, 60, 0};

bool
wf_verbs_cq_open(struct verbs_cq *cq, struct ibv_context *context, uint32_t depth, bool classic)
{
	struct ibv_cq_init_attr_ex wanted = {
		.cqe = depth,
		.cq_context = cq,
		.channel = cq->channel,
		.comp_mask = IBV_CQ_INIT_ATTR_MASK_FLAGS,
		.flags = IBV_CREATE_CQ_ATTR_SINGLE_THREADED,
	};

	if (cq->receives)
		wanted.wc_flags =
			IBV_WC_EX_WITH_BYTE_LEN | IBV_WC_EX_WITH_SRC_QP | IBV_WC_EX_WITH_SLID;
	cq->extended = classic ? NULL : ibv_create_cq_ex(context, &wanted);
	cq->classic = cq->extended != NULL ? ibv_cq_ex_to_cq(cq->extended) :
					     ibv_create_cq(context, (int)depth, cq, cq->channel, 0);
	if (cq->classic == NULL)
		return false;
	errno = cq->channel != NULL ? ibv_req_notify_cq(cq->classic, 0) : 0;
	return errno == 0;
}

void
wf_verbs_cq_close(struct verbs_cq *cq)
{
	if (cq->classic != NULL)
		ibv_destroy_cq(cq->classic);
}

static bool
create(struct verbs_qp *qp, struct ibv_pd *pd, const struct qp_shape *shape, bool classic)
{
	/* Were all signalled, mlx5 would copy small replies to their IOVA, as if it were mapped. */
	struct ibv_qp_init_attr_ex wanted = {
		.sq_sig_all = 0,
		.qp_type = shape->type,
		.send_cq = shape->send_cq->classic,
		.recv_cq = shape->receive_cq->classic,
		.cap = {.max_send_wr = shape->send_depth,
			.max_recv_wr = shape->receive_depth,
			.max_send_sge = 1,
			.max_recv_sge = 1,
			.max_inline_data = qp->inline_bytes},
		.comp_mask = IBV_QP_INIT_ATTR_PD | (classic ? 0 : IBV_QP_INIT_ATTR_SEND_OPS_FLAGS),
		.pd = pd,
		.send_ops_flags = shape->operations,
	};

	/* Given only a protection domain, this is ibv_create_qp(). */
	qp->classic = ibv_create_qp_ex(pd->context, &wanted);
	qp->extended = qp->classic == NULL || classic ? NULL : ibv_qp_to_qp_ex(qp->classic);
	return qp->classic != NULL;
}

bool
wf_verbs_qp_open(struct verbs_qp *qp, struct ibv_pd *pd, const struct qp_shape *shape, bool classic)
{
	for (size_t i = 0; i < RTE_DIM(inline_sizes); i++) {
		qp->inline_bytes = inline_sizes[i];
		if ((!classic && create(qp, pd, shape, false)) || create(qp, pd, shape, true))
			return true;
	}
	return false;
}

void
wf_verbs_qp_close(struct verbs_qp *qp)
{
	if (qp->classic != NULL)
		ibv_destroy_qp(qp->classic);
}

/*
 * Each completion is a batch of its own. When ibv_next_poll() finds nothing, Soft-RoCE's provider
 * ends the batch itself, and the ibv_end_poll() that all others need then corrupts its queue.
 */
static inline int
poll_extended(const struct verbs_cq *cq, struct ibv_wc *completions, int most)
{
	struct ibv_cq_ex *extended = cq->extended;

	for (int count = 0; count < most; count++) {
		struct ibv_wc *completion = &completions[count];
		int error = ibv_start_poll(extended, &(struct ibv_poll_cq_attr){0});

		if (error != 0)
			return error == ENOENT || count > 0 ? count : -1;
		completion->wr_id = extended->wr_id;
		completion->status = extended->status;
		if (cq->receives && likely(completion->status == IBV_WC_SUCCESS)) {
			completion->byte_len = ibv_wc_read_byte_len(extended);
			completion->src_qp = ibv_wc_read_src_qp(extended);
			completion->slid = ibv_wc_read_slid(extended);
		}
		ibv_end_poll(extended);
	}
	return most;
}

unsigned int
wf_verbs_poll(struct verbs_cq *cq, struct ibv_wc *completions, unsigned int most)
{
	int stashed = unlikely(cq->has_stash) && most > 0;
	int count = (int)most - stashed;

	if (stashed) {
		*completions++ = cq->stash;
		cq->has_stash = false;
	}
	count = cq->extended != NULL ? poll_extended(cq, completions, count) :
				       ibv_poll_cq(cq->classic, count, completions);
	if (unlikely(count < 0)) {
		*completions = (struct ibv_wc){.status = IBV_WC_GENERAL_ERR};
		count = 1;
	}
	return stashed + count;
}

bool
wf_verbs_peek(struct verbs_cq *cq)
{
	if (!cq->has_stash)
		cq->has_stash = wf_verbs_poll(cq, &cq->stash, 1) > 0;
	return cq->has_stash;
}

static inline void
build(struct ibv_qp_ex *qp, const struct ibv_send_wr *work)
{
	const struct ibv_sge *piece = work->sg_list;

	qp->wr_id = work->wr_id;
	/* With IBV_SEND_INLINE, which Soft-RoCE needs here too and others ignore. */
	qp->wr_flags = work->send_flags;
	switch (work->opcode) {
	case IBV_WR_RDMA_READ:
		ibv_wr_rdma_read(qp, work->wr.rdma.rkey, work->wr.rdma.remote_addr);
		break;
	case IBV_WR_RDMA_WRITE:
		ibv_wr_rdma_write(qp, work->wr.rdma.rkey, work->wr.rdma.remote_addr);
		break;
	case IBV_WR_ATOMIC_FETCH_AND_ADD:
		ibv_wr_atomic_fetch_add(qp, work->wr.atomic.rkey, work->wr.atomic.remote_addr,
					work->wr.atomic.compare_add);
		break;
	case IBV_WR_ATOMIC_CMP_AND_SWP:
		ibv_wr_atomic_cmp_swp(qp, work->wr.atomic.rkey, work->wr.atomic.remote_addr,
				      work->wr.atomic.compare_add, work->wr.atomic.swap);
		break;
	case IBV_WR_BIND_MW:
		ibv_wr_bind_mw(qp, work->bind_mw.mw, work->bind_mw.rkey, &work->bind_mw.bind_info);
		return;
	case IBV_WR_LOCAL_INV:
		ibv_wr_local_inv(qp, work->invalidate_rkey);
		return;
	default:
		ibv_wr_send(qp);
		ibv_wr_set_ud_addr(qp, work->wr.ud.ah, work->wr.ud.remote_qpn,
				   work->wr.ud.remote_qkey);
	}
	if (work->send_flags & IBV_SEND_INLINE)
		/* NOLINTNEXTLINE(performance-no-int-to-ptr): verbs keeps the pointer so. */
		ibv_wr_set_inline_data(qp, (void *)(uintptr_t)piece->addr, piece->length);
	else
		ibv_wr_set_sge(qp, piece->lkey, piece->addr, piece->length);
}

bool
wf_verbs_post(struct verbs_qp *qp, struct ibv_send_wr *work, unsigned int count)
{
	struct ibv_send_wr *refused;

	if (qp->extended != NULL) {
		ibv_wr_start(qp->extended);
		for (unsigned int i = 0; i < count; i++)
			build(qp->extended, &work[i]);
		return ibv_wr_complete(qp->extended) == 0;
	}
	for (unsigned int i = 0; i < count; i++)
		work[i].next = i + 1 < count ? &work[i + 1] : NULL;
	return ibv_post_send(qp->classic, work, &refused) == 0;
}
