/* A borrower's moves, and what becomes of them. */
#include "verbs/verbs.h"

/* A move of this size takes long enough for its own completion to be worth having. */
#define SIGNALLED_LEAST 16384

static void
describe_remote(const struct move *move, struct ibv_send_wr *work)
{
	if (move->op == MOVE_READ || move->op == MOVE_WRITE) {
		work->opcode = move->op == MOVE_READ ? IBV_WR_RDMA_READ : IBV_WR_RDMA_WRITE;
		work->wr.rdma.remote_addr = move->remote.address;
		work->wr.rdma.rkey = move->remote.key;
		return;
	}
	work->opcode =
		move->op == MOVE_ADD ? IBV_WR_ATOMIC_FETCH_AND_ADD : IBV_WR_ATOMIC_CMP_AND_SWP;
	work->wr.atomic.remote_addr = move->remote.address;
	work->wr.atomic.rkey = move->remote.key;
	work->wr.atomic.compare_add = move->op == MOVE_ADD ? move->operand : move->compare;
	work->wr.atomic.swap = move->operand;
}

static struct ibv_sge
piece_of(const struct move *move)
{
	const struct verbs_pin *pin = wf_verbs_pin_of(move->pin);

	if (pin == NULL)
		return (struct ibv_sge){.addr = (uintptr_t)move->local, .length = move->length};
	return (struct ibv_sge){.addr = wf_verbs_iova(pin, move->local),
				.length = move->length,
				.lkey = pin->mr->lkey};
}

void
wf_verbs_post_moves(struct rail *base, const struct move *moves, uint32_t count)
{
	struct verbs_rail *rail = wf_verbs_rail(base);
	struct ibv_send_wr work[DRIVER_BURST];
	struct ibv_sge pieces[DRIVER_BURST];

	if (count == 0 || rail->refused || rail->status != WHARF_STATUS_OK)
		return;
	for (uint32_t i = 0; i < count; i++) {
		bool signalled = i + 1 == count || moves[i].length >= SIGNALLED_LEAST;

		pieces[i] = piece_of(&moves[i]);
		work[i] = (struct ibv_send_wr){
			.wr_id = rail->posted + i,
			.sg_list = &pieces[i],
			.num_sge = 1,
			.send_flags = (signalled ? IBV_SEND_SIGNALED : 0) |
				      (moves[i].pin == NULL ? IBV_SEND_INLINE : 0),
		};
		describe_remote(&moves[i], &work[i]);
	}
	wf_list_join(&rail->queue->busy_rails, &rail->busy_link);
	if (likely(wf_verbs_post(&rail->qp, work, count))) {
		rail->posted += count;
		return;
	}
	rail->refused = true;
	wf_verbs_ring(rail->queue);
}

static enum wharf_status
status_of(enum ibv_wc_status status)
{
	switch (status) {
	case IBV_WC_SUCCESS:
		return WHARF_STATUS_OK;
	case IBV_WC_REM_ACCESS_ERR:
		return WHARF_STATUS_REMOTE_ACCESS;
	case IBV_WC_REM_OP_ERR:
		return WHARF_STATUS_REMOTE_FAULT;
	case IBV_WC_REM_INV_REQ_ERR:
		return WHARF_STATUS_REMOTE_OPERATION;
	case IBV_WC_LOC_PROT_ERR:
		return WHARF_STATUS_LOCAL_FAULT;
	case IBV_WC_LOC_ACCESS_ERR:
		return WHARF_STATUS_LOCAL_ACCESS;
	case IBV_WC_LOC_LEN_ERR:
		return WHARF_STATUS_LOCAL_LENGTH;
	case IBV_WC_BAD_RESP_ERR:
		return WHARF_STATUS_RESPONSE_LENGTH;
	case IBV_WC_RETRY_EXC_ERR:
		return WHARF_STATUS_TIMEOUT;
	default:
		return WHARF_STATUS_ABORTED;
	}
}

/* A batch that was refused fails in its turn, once all before it are done. */
static bool
is_refusal_due(const struct verbs_rail *rail)
{
	return rail->refused && rail->done >= rail->posted;
}

/* Moves complete in order, so a completion of any kind shows that those before it are done. */
static void
take_completions(struct verbs_rail *rail)
{
	struct ibv_wc completions[DRIVER_BURST];
	unsigned int count;

	do {
		count = wf_verbs_poll(&rail->cq, completions, RTE_DIM(completions));
		for (unsigned int i = 0; i < count && rail->status == WHARF_STATUS_OK; i++) {
			rail->status = status_of(completions[i].status);
			rail->done = RTE_MAX(rail->done, completions[i].wr_id +
								 (rail->status == WHARF_STATUS_OK));
		}
	} while (count == RTE_DIM(completions) && rail->status == WHARF_STATUS_OK);
	if (rail->status == WHARF_STATUS_OK && is_refusal_due(rail))
		rail->status = WHARF_STATUS_ABORTED;
}

struct tally
wf_verbs_collect(struct rail *base)
{
	struct verbs_rail *rail = wf_verbs_rail(base);
	uint64_t before = rail->done;

	if (wf_list_empty(&rail->busy_link))
		return (struct tally){.status = rail->status};
	take_completions(rail);
	if (rail->status != WHARF_STATUS_OK || rail->done == rail->posted)
		wf_list_remove(&rail->busy_link);
	return (struct tally){.done = rail->done - before, .status = rail->status};
}

bool
wf_verbs_rail_is_ready(struct verbs_rail *rail)
{
	return is_refusal_due(rail) || wf_verbs_peek(&rail->cq);
}
