/* Opening and closing queues, and bringing one back after an error. */
#include "verbs/verbs.h"

#include <unistd.h>

#include "base/clock.h"
#include "base/error.h"
#include "base/memory.h"
#include "base/ring.h"

#define NEWS_MAX 1023
/* How long a queue pair may take to give back its work, and to be left alone if it stays broken. */
#define FLUSH_WITHIN	 (100 * MILLISECOND)
#define MEND_AGAIN_AFTER SECOND

static const struct queue_ops queue_ops = {
	.receive = wf_verbs_receive,
	.release = wf_verbs_release,
	.allocate = wf_verbs_allocate,
	.address = wf_verbs_address,
	.transmit = wf_verbs_transmit,
	.route_to = wf_verbs_route_to,
	.route_back = wf_verbs_route_back,
	.mark = wf_verbs_mark,
	.destination = wf_verbs_destination,
	.arm = wf_verbs_arm,
};

/* From the reset state. Returns false, with errno. */
static bool
start(struct verbs_queue *queue)
{
	struct ibv_qp_attr first = {.qp_state = IBV_QPS_INIT,
				    .pkey_index = queue->link->pkey_index,
				    .port_num = queue->link->port.outlet.port,
				    .qkey = VERBS_QKEY};
	struct ibv_qp_attr last = {.qp_state = IBV_QPS_RTS};

	if (ibv_modify_qp(queue->qp.classic, &first,
			  IBV_QP_STATE | IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_QKEY) != 0 ||
	    !wf_verbs_qp_enter(&queue->qp, IBV_QPS_RTR) ||
	    ibv_modify_qp(queue->qp.classic, &last, IBV_QP_STATE | IBV_QP_SQ_PSN) != 0)
		return false;
	queue->broken = false;
	wf_verbs_refill(queue);
	return !queue->broken;
}

/* Discards completions until the last that is due, or until it is empty and the time has passed. */
static void
drain(struct verbs_cq *cq, const struct custody *custody, uint64_t deadline)
{
	struct ibv_wc completion;
	uint64_t reached = custody->done;

	for (unsigned int round = 0, taken = 0;
	     reached < custody->posted && taken <= custody->depth;) {
		if (wf_verbs_poll(cq, &completion, 1) == 1) {
			reached = completion.wr_id + 1;
			taken++;
		} else if (wf_clock_ns() < deadline) {
			wf_thread_wait(round++);
		} else {
			break;
		}
	}
}

/* The flush is awaited, since Soft-RoCE's reset does not stop one that is under way. */
static bool
reset(struct verbs_queue *queue)
{
	uint64_t deadline = wf_clock_ns() + FLUSH_WITHIN;

	if (!wf_verbs_qp_enter(&queue->qp, IBV_QPS_ERR))
		return false;
	drain(&queue->send_cq, &queue->sends, deadline);
	drain(&queue->receive_cq, &queue->receives, deadline);
	if (!wf_verbs_qp_enter(&queue->qp, IBV_QPS_RESET))
		return false;
	drain(&queue->send_cq, &queue->sends, 0);
	drain(&queue->receive_cq, &queue->receives, 0);
	queue->queue.dropped[DROP_DEVICE_ERROR] += queue->sends.posted - queue->sends.done;
	wf_verbs_custody_settle(&queue->sends, queue->sends.posted);
	wf_verbs_custody_settle(&queue->receives, queue->receives.posted);
	wf_verbs_neighbours_sweep(queue);
	return true;
}

bool
wf_verbs_mend(struct verbs_queue *queue)
{
	if (wf_clock_ns() < queue->mend_at)
		return false;
	if (reset(queue) && start(queue))
		return true;
	queue->mend_at = wf_clock_ns() + MEND_AGAIN_AFTER;
	return false;
}

static int
open_pair(struct verbs_queue *queue)
{
	const struct verbs_link *link = queue->link;
	const struct qp_shape shape = {
		.type = IBV_QPT_UD,
		.operations = IBV_QP_EX_WITH_SEND,
		.send_cq = &queue->send_cq,
		.receive_cq = &queue->receive_cq,
		.send_depth = queue->sends.depth,
		.receive_depth = queue->receives.depth,
	};

	queue->receive_cq = (struct verbs_cq){.channel = queue->channel, .receives = true};
	if (!wf_verbs_cq_open(shape.send_cq, link->context, shape.send_depth, link->classic) ||
	    !wf_verbs_cq_open(shape.receive_cq, link->context, shape.receive_depth, link->classic))
		return wf_verbs_fail("make a completion queue");
	if (!wf_verbs_qp_open(&queue->qp, link->pd, &shape, link->classic) || !start(queue))
		return wf_verbs_fail("make a queue pair");
	return 0;
}

static void
destroy(struct verbs_queue *queue)
{
	wf_verbs_qp_close(&queue->qp);
	wf_verbs_cq_close(&queue->send_cq);
	wf_verbs_cq_close(&queue->receive_cq);
	wf_verbs_buffers_close(queue);
	wf_verbs_neighbours_free(queue);
	wf_verbs_sleep_close(queue);
	close(queue->directory);
	free(queue->news);
	free(queue);
}

static int
set_up(struct verbs_queue *queue)
{
	int error = wf_verbs_sleep_open(queue);

	if (error < 0)
		return error;
	queue->news = wf_ring_create(NEWS_MAX, sizeof(struct news), RING_F_SP_ENQ | RING_F_SC_DEQ);
	if (queue->news == NULL)
		return wf_fail_memory();
	error = wf_verbs_buffers_open(queue);
	if (error == 0)
		error = open_pair(queue);
	queue->queue.window = queue->receives.depth;
	return error < 0 ? error : wf_verbs_monitor_add(queue);
}

int
wf_verbs_open_queue(struct link *link, const struct wharf_address *address, struct queue **opened)
{
	int directory = wf_verbs_directory_open(wf_verbs_link(link), address);
	struct verbs_queue *queue;
	int error;

	if (directory < 0)
		return directory;
	queue = wf_zalloc_aligned(sizeof(*queue));
	if (queue == NULL) {
		close(directory);
		return wf_fail_memory();
	}
	queue->queue = (struct queue){
		.ops = &queue_ops,
		.address = *address,
		.families = wf_address_is_v4(address) ? FAMILY_IPV4 : FAMILY_IPV6,
		.max_datagram = link->max_datagram,
	};
	queue->link = wf_verbs_link(link);
	queue->directory = directory;
	wf_list_init(&queue->busy_rails);
	wf_verbs_neighbours_init(queue);
	error = set_up(queue);
	if (error < 0)
		destroy(queue);
	else
		*opened = &queue->queue;
	return error;
}

void
wf_verbs_close_queue(struct link *link, struct queue *base)
{
	struct verbs_queue *queue = wf_verbs_queue(base);

	RTE_SET_USED(link);
	wf_verbs_monitor_remove(queue);
	wf_verbs_loopback_close(queue);
	/* Destroying the queue pair would cut off a loop's last words. */
	if (!queue->broken)
		drain(&queue->send_cq, &queue->sends, wf_clock_ns() + FLUSH_WITHIN);
	destroy(queue);
}
