/*
 * Shared receive contexts. In Wharf a shared queue's receives complete on a queue of its own. In
 * libfabric each goes to the queue and counter of the endpoint that its message was sent to, and
 * that endpoint's binding says whether it has an entry at all. So they are passed on from here.
 */
#include "ofi/post.h"

struct shared {
	struct endpoint context;
	struct wharf_cq *cq;
	uint32_t cq_depth;   /* It starts small: see cq_deepen(). */
	struct list sharers; /* The one that had the last message is at the back. */
	struct list receipts;
	struct list link;
};

/* It stands for the program's context in Wharf. */
struct receipt {
	void *context;
	bool wanted; /* It had FI_COMPLETION. */
	struct list link;
};

static struct wharf_member
member_of(const struct shared *shared)
{
	return (struct wharf_member){WHARF_MEMBER_CQ, .cq = shared->cq};
}

static int
start(struct shared *shared)
{
	struct endpoint *context = &shared->context;
	struct domain *domain = context->domain;
	const struct wharf_cq_options options = {.size = sizeof(options),
						 .depth = shared->cq_depth};
	int error = domain_start(domain, &domain->address);

	if (error == 0 && shared->cq == NULL)
		error = checked(wharf_cq_open(domain->loop, &options, &shared->cq));
	if (error == 0 && context->core == NULL)
		error = checked(wharf_endpoint_open(domain->loop, shared->cq, &context->options,
						    &context->core));
	return error;
}

/* What no message has ended, such as a cancelled receive, goes where the last one did. */
static struct endpoint *
target_of(struct shared *shared, const struct wharf_completion *completion)
{
	struct endpoint *endpoint = domain_endpoint(shared->context.domain, completion->endpoint);

	if (endpoint != NULL && endpoint->shared == shared && !wf_list_empty(&endpoint->sharer) &&
	    !(completion->flags & WHARF_COMPLETION_LAST))
		wf_list_move_to_back(&shared->sharers, &endpoint->sharer);
	return OWNER(shared->sharers.previous, struct endpoint, sharer);
}

static void
pass_on(struct endpoint *endpoint, struct wharf_completion completion)
{
	const struct counter *counter = endpoint->counters[WHARF_COUNTED_RECEIVES];
	const struct receipt *receipt = completion.context;
	struct cq *cq = endpoint->cq[RECEIVE];
	bool last = completion.flags & WHARF_COMPLETION_LAST;
	bool failed = completion.status != WHARF_STATUS_OK;

	completion.context = receipt->context;
	if ((receipt->wanted || endpoint->forced_flags[RECEIVE] || last || failed) &&
	    cq_reserve(cq, 1)) {
		completion_add(cq, &completion);
		bell_ring(&cq->bell);
	}
	if (counter != NULL && completion.op == WHARF_OP_RECEIVE && !last)
		wharf_counter_add(counter->core, (struct wharf_count){!failed, failed});
}

static void
drain(struct shared *shared)
{
	struct wharf_completion burst[BURST];

	for (int count = BURST; count == BURST && shared->cq != NULL;) {
		count = wharf_cq_poll(shared->cq, burst, BURST);
		for (int i = 0; i < count; i++) {
			struct receipt *receipt = burst[i].context;

			if (burst[i].op >= WHARF_OP_WRITTEN)
				continue;
			/* With no endpoint, there is no queue to report on. */
			if (!wf_list_empty(&shared->sharers))
				pass_on(target_of(shared, &burst[i]), burst[i]);
			if (!(burst[i].flags & WHARF_COMPLETION_MORE)) {
				wf_list_remove(&receipt->link);
				free(receipt);
			}
		}
	}
}

void
shared_drain(struct domain *domain)
{
	LIST_EACH(link, &domain->shared)
		drain(OWNER(link, struct shared, link));
}

int
shared_join(struct endpoint *endpoint, struct wharf_endpoint_options *options)
{
	struct shared *shared = endpoint->shared;
	struct endpoint *context = &shared->context;
	struct counter *counter = endpoint->counters[WHARF_COUNTED_RECEIVES];
	int error = start(shared);

	if (context->av != NULL && endpoint->av != NULL && context->av != endpoint->av)
		return refuse(FI_EINVAL,
			      "endpoints that share receives must share an address vector");
	/* These stay until the context closes. Any read or wait empties its queue. */
	error = error ?: bell_watch(&endpoint->cq[RECEIVE]->bell, member_of(shared));
	if (error == 0 && counter != NULL)
		error = bell_watch(&counter->bell, member_of(shared));
	if (error < 0)
		return error;
	if (endpoint->av != NULL && context->av == NULL) {
		context->av = endpoint->av;
		context->caps = endpoint->caps;
	}
	wf_list_move_to_back(&shared->sharers, &endpoint->sharer);
	options->receive_queue = context->core;
	options->counters[WHARF_COUNTED_RECEIVES] = NULL;
	options->receive_depth = 0;
	options->hold_bytes = 0;
	options->hold_messages = 0;
	return 0;
}

void
shared_leave(struct endpoint *endpoint)
{
	struct shared *shared = endpoint->shared;
	struct endpoint *context = &shared->context;
	bool has_av = false;

	drain(shared);
	wf_list_remove(&endpoint->sharer);
	for (struct list *link = shared->sharers.next; link != &shared->sharers && !has_av;
	     link = link->next)
		has_av = OWNER(link, struct endpoint, sharer)->av != NULL;
	if (!has_av)
		context->av = NULL;
	context->users--;
}

ssize_t
shared_post(struct endpoint *context, struct wharf_request *request)
{
	struct shared *shared = context->shared;
	struct receipt *receipt = malloc(sizeof(*receipt));
	int error;
	int result = 0;

	if (receipt == NULL)
		return -FI_ENOMEM;
	receipt->context = request->context;
	receipt->wanted = !(request->flags & WHARF_UNSIGNALLED);
	request->context = receipt;
	request->flags &= ~WHARF_UNSIGNALLED;
	/* libfabric's own tests post this for empty messages. Any other is then truncated. */
	if (request->buffer == NULL && request->piece_count == 0)
		request->length = 0;
	domain_lock(context->domain);
	error = start(shared);
	if (error == 0)
		result = wharf_post(context->core, request, 1);
	if (result == -EAGAIN &&
	    cq_deepen(shared->cq, &shared->cq_depth, context->options.receive_depth))
		result = wharf_post(context->core, request, 1);
	if (result > 0)
		wf_list_insert_before(&shared->receipts, &receipt->link);
	else
		free(receipt);
	/* Those that have no entry keep their slots until then. */
	if (result == -EAGAIN)
		drain(shared);
	domain_unlock(context->domain);
	return result < 0 ? post_failed(context, result) : error;
}

void
shared_cancel(struct shared *shared, const void *context)
{
	domain_lock(shared->context.domain);
	LIST_EACH(link, &shared->receipts) {
		struct receipt *receipt = OWNER(link, struct receipt, link);

		if (receipt->context == context && wharf_cancel(shared->context.core, receipt) == 0)
			break;
	}
	domain_unlock(shared->context.domain);
}

static int
shared_close(struct fid *fid)
{
	struct shared *shared = OBJECT(shared, fid);
	struct domain *domain = shared->context.domain;

	if (shared->context.users > 0)
		return refuse_busy("receive context");
	domain_lock(domain);
	wf_list_remove(&shared->link);
	domain_unlock(domain);
	wharf_endpoint_close(shared->context.core);
	wharf_cq_close(shared->cq);
	LIST_EACH(link, &shared->receipts)
		free(OWNER(link, struct receipt, link));
	domain->shared_count--;
	domain->users--;
	free(shared);
	return 0;
}

int
shared_open(struct fid_domain *fid, struct fi_rx_attr *attr, struct fid_ep **opened, void *context)
{
	static struct fi_ops fid_ops =
		FID_OPS(.close = shared_close, .control = facade_control, ABSENT(fi_ops, bind));
	struct domain *domain = OBJECT(domain, fid);
	struct shared *shared = calloc(1, sizeof(*shared));

	if (shared == NULL)
		return -FI_ENOMEM;
	endpoint_init(&shared->context, domain, attr ?: &(struct fi_rx_attr){0},
		      (struct fid){FI_CLASS_SRX_CTX, context, &fid_ops});
	shared->context.options.kind = WHARF_KIND_RECEIVE_QUEUE;
	shared->context.caps = attr != NULL ? attr->caps & FI_DIRECTED_RECV : 0;
	shared->context.shared = shared;
	shared->cq_depth = MIN(shared->context.options.receive_depth, USUAL_DEPTH);
	wf_list_init(&shared->sharers);
	wf_list_init(&shared->receipts);
	domain->shared_count++;
	domain_lock(domain);
	wf_list_insert_before(&domain->shared, &shared->link);
	domain_unlock(domain);
	*opened = &shared->context.facade.fid;
	return 0;
}
