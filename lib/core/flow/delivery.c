/*
 * The order of completions at the receiver. Only a pull can end after a later request, so a
 * flow lists its pulls, with the ordered completions that wait behind them.
 */
#include "core/operation/operation.h"

void
wf_delivery_refund(struct request *request)
{
	if ((request->work.flags & WORK_UNPOSTED) && !wf_list_empty(&request->second_link)) {
		wf_list_remove(&request->second_link);
		request->flow->in.credit.held--;
		wf_flow_owe_report(request->flow);
	}
}

void
wf_deliveries_orphan(struct flow *flow)
{
	LIST_EACH(link, &flow->in.charged)
		wf_delivery_refund(OWNER(link, struct request, second_link));
}

static void
release(struct request *request)
{
	struct request *parent = request->parent;

	wf_list_remove(&request->link);
	wf_request_end(request, request->ending);
	if (parent != NULL)
		wf_multi_slice_ended(parent);
}

void
wf_delivery_end(struct request *request, struct ending ending)
{
	struct flow *flow = request->flow;
	struct list *open;

	request->ending = ending;
	request->ended = true;
	if (flow == NULL) {
		release(request);
		return;
	}
	/* Until it has a slot it counts as a held message, so credit bounds those that wait. */
	if (request->work.flags & WORK_UNPOSTED) {
		wf_list_insert_before(&flow->in.charged, &request->second_link);
		flow->in.credit.held++;
		/* Credit ends with the flow, and its host could come back for more. */
		request->account = flow->circuit->account;
		wf_account_charge(request->account, RESOURCE_STATE,
				  wf_store_cost(sizeof(*request)));
	}
	open = &flow->in.open;
	if (!request->envelope.ordered)
		release(request);
	else if (wf_list_empty(&request->link))
		wf_request_enlist(open, request);
	while (!wf_list_empty(open) && LIST_FRONT(open, struct request, link)->ended)
		release(LIST_FRONT(open, struct request, link));
}
