/* Rails: making their RC queue pairs, and joining them. */
#include "verbs/verbs.h"

#include <stdlib.h>

#define READ_DEPTH_MOST 16
#define MESSAGE_MOST	(UINT32_C(1) << 30)
/* A lender waits for each request of its own before it posts another. */
#define LENDER_DEPTH 1
/* 7 is without end for a receiver that is not ready, and on Soft-RoCE for a silent one too. */
#define RETRIES 6
/* 0.64 ms. Rails post no receives, but Soft-RoCE says "not ready" when it cannot send a reply. */
#define NOT_READY_TIMER 12

static void
close_rail(struct rail *base)
{
	struct verbs_rail *rail = wf_verbs_rail(base);

	wf_list_remove(&rail->busy_link);
	wf_verbs_free_spare_windows(rail);
	wf_verbs_qp_close(&rail->qp);
	wf_verbs_cq_close(&rail->cq);
	free(rail);
}

static uint64_t
operations_of(const struct verbs_link *link, bool lends)
{
	const uint64_t atomics =
		IBV_QP_EX_WITH_ATOMIC_CMP_AND_SWP | IBV_QP_EX_WITH_ATOMIC_FETCH_AND_ADD;

	if (lends && link->has_windows)
		return IBV_QP_EX_WITH_BIND_MW | IBV_QP_EX_WITH_LOCAL_INV;
	return IBV_QP_EX_WITH_RDMA_READ | IBV_QP_EX_WITH_RDMA_WRITE |
	       (link->mover.has_atomics ? atomics : 0);
}

static bool
open_pair(struct verbs_rail *rail, uint32_t rights)
{
	const struct verbs_link *link = rail->queue->link;
	const struct qp_shape shape = {
		.type = IBV_QPT_RC,
		.operations = operations_of(link, rights != 0),
		.send_cq = &rail->cq,
		.receive_cq = &rail->cq,
		.send_depth = rights != 0 ? LENDER_DEPTH : RAIL_DEPTH,
		.receive_depth = 1, /* Never used, but not every device takes 0. */
	};
	struct ibv_qp_attr first = {.qp_state = IBV_QPS_INIT,
				    .pkey_index = link->pkey_index,
				    .port_num = link->port.outlet.port,
				    .qp_access_flags = wf_verbs_access(link, rights)};

	rail->cq.channel = rights != 0 ? NULL : rail->queue->channel;
	return wf_verbs_cq_open(&rail->cq, link->context, shape.send_depth, link->classic) &&
	       wf_verbs_qp_open(&rail->qp, link->pd, &shape, link->classic) &&
	       ibv_modify_qp(rail->qp.classic, &first,
			     IBV_QP_STATE | IBV_QP_PKEY_INDEX | IBV_QP_PORT |
				     IBV_QP_ACCESS_FLAGS) == 0;
}

static struct rail *
open_rail(struct queue *queue, uint32_t rights, struct rail_card *ours)
{
	const struct verbs_port *port = &wf_verbs_queue(queue)->link->port;
	int read_depth = RTE_MIN(port->limits.max_qp_rd_atom, port->limits.max_qp_init_rd_atom);
	struct verbs_rail *rail = calloc(1, sizeof(*rail));

	if (rail == NULL)
		return NULL;
	rail->queue = wf_verbs_queue(queue);
	wf_list_init(&rail->busy_link);
	if (!open_pair(rail, rights)) {
		close_rail(&rail->rail);
		return NULL;
	}
	rail->rail.inline_bytes = rail->qp.inline_bytes;
	rail->terms = (struct terms){
		.qpn = rail->qp.classic->qp_num,
		.psn = arc4random() & NUMBER_MASK,
		.max_message = RTE_MIN(port->max_message, MESSAGE_MOST),
		.mtu = port->mtu,
		.read_depth = RTE_MIN(read_depth, READ_DEPTH_MOST),
	};
	*ours = wf_verbs_card_write(&rail->terms);
	return &rail->rail;
}

static bool
start(struct verbs_rail *rail, const struct ibv_ah_attr *path, const struct terms *agreed)
{
	struct ibv_qp_attr to_receive = {
		.qp_state = IBV_QPS_RTR,
		.ah_attr = *path,
		.path_mtu = agreed->mtu,
		.dest_qp_num = agreed->qpn,
		.rq_psn = agreed->psn,
		.max_dest_rd_atomic = agreed->read_depth,
		.min_rnr_timer = NOT_READY_TIMER,
	};
	struct ibv_qp_attr to_send = {
		.qp_state = IBV_QPS_RTS,
		.sq_psn = rail->terms.psn,
		.timeout = rail->queue->link->ack_timeout,
		.retry_cnt = RETRIES,
		.rnr_retry = RETRIES,
		.max_rd_atomic = agreed->read_depth,
	};

	return ibv_modify_qp(rail->qp.classic, &to_receive,
			     IBV_QP_STATE | IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN |
				     IBV_QP_RQ_PSN | IBV_QP_MAX_DEST_RD_ATOMIC |
				     IBV_QP_MIN_RNR_TIMER) == 0 &&
	       ibv_modify_qp(rail->qp.classic, &to_send,
			     IBV_QP_STATE | IBV_QP_SQ_PSN | IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT |
				     IBV_QP_RNR_RETRY | IBV_QP_MAX_QP_RD_ATOMIC) == 0;
}

static bool
join_rail(struct rail *base, const struct route *route, const struct rail_card *theirs)
{
	struct verbs_rail *rail = wf_verbs_rail(base);
	const struct outlet *outlet = wf_verbs_neighbours_outlet(rail->queue);
	const struct verbs_route way = wf_verbs_route(route);
	struct ibv_ah_attr path;
	struct terms agreed;
	struct place place;

	if (wf_verbs_is_down(rail->queue->link) ||
	    !wf_verbs_card_read(theirs, &rail->terms, &agreed) ||
	    !wf_verbs_neighbour_place(rail->queue, &way.to, &place))
		return false;
	/* A device that heeds ECN on a rail says so itself. */
	path = wf_verbs_aim(outlet, &place, way.traffic_class & ~ECN_MASK);
	base->max_move = agreed.max_message;
	return start(rail, &path, &agreed);
}

const struct mover_ops wf_verbs_mover_ops = {
	.pin = wf_verbs_pin,
	.unpin = wf_verbs_unpin,
	.open_rail = open_rail,
	.join_rail = join_rail,
	.close_rail = close_rail,
	.open_window = wf_verbs_open_window,
	.close_window = wf_verbs_close_window,
	.post = wf_verbs_post_moves,
	.collect = wf_verbs_collect,
};
