/*
 * Queue pairs and completion queues, by the extended calls where the provider has them and by the
 * classic ones where it has not. Work and completions are described in the classic structs.
 */
#ifndef WHARF_VERBS_PAIR_H
#define WHARF_VERBS_PAIR_H

#include <stdbool.h>

#include <infiniband/verbs.h>

/* Set the first two before opening it. */
struct verbs_cq {
	/*
	 * With one, the queue is always either armed or has an event waiting there, so no
	 * completion can go unseen by a sleeper. Whoever reads the event arms it again.
	 */
	struct ibv_comp_channel *channel;
	bool receives; /* Its completions have a length and a sender. */
	bool has_stash;
	bool has_fired;
	struct ibv_cq *classic;
	struct ibv_cq_ex *extended; /* The same queue, or NULL. */
	struct verbs_cq *next_fired;
	struct ibv_wc stash;
};

struct verbs_qp {
	struct ibv_qp *classic;
	struct ibv_qp_ex *extended; /* The same queue pair, or NULL. */
	uint32_t inline_bytes;
};

struct qp_shape {
	enum ibv_qp_type type;
	uint64_t operations; /* IBV_QP_EX_WITH_* */
	struct verbs_cq *send_cq;
	struct verbs_cq *receive_cq;
	uint32_t send_depth;
	uint32_t receive_depth;
};

/* These two return false, with errno. What has failed to open, or is all zeros, may be closed. */
bool wf_verbs_cq_open(struct verbs_cq *cq, struct ibv_context *context, uint32_t depth,
		      bool classic);
bool wf_verbs_qp_open(struct verbs_qp *qp, struct ibv_pd *pd, const struct qp_shape *shape,
		      bool classic);
void wf_verbs_cq_close(struct verbs_cq *cq);
void wf_verbs_qp_close(struct verbs_qp *qp);

/* A queue that cannot be read gives one failed completion, whose `wr_id` is 0. */
unsigned int wf_verbs_poll(struct verbs_cq *cq, struct ibv_wc *completions, unsigned int most);
/* Whether polling would give something. */
bool wf_verbs_peek(struct verbs_cq *cq);

/* Posts them as one batch, each with at most one piece. If it fails, some may have been posted. */
bool wf_verbs_post(struct verbs_qp *qp, struct ibv_send_wr *work, unsigned int count);

/* For the changes of state that take no attribute. */
static inline bool
wf_verbs_qp_enter(struct verbs_qp *qp, enum ibv_qp_state state)
{
	return ibv_modify_qp(qp->classic, &(struct ibv_qp_attr){.qp_state = state}, IBV_QP_STATE) ==
	       0;
}

#endif
