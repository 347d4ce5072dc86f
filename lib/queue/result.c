#include "queue/result.h"

#include <rte_common.h>

#include "base/error.h"
#include "queue/letter.h"

static const struct meaning {
	int error;
	const char *sentence;
} meanings[] = {
	[QUEUE_OK] = {0, "it succeeded"},
	[QUEUE_UNSUPPORTED] =
		{EPROTO,
		 "the owner and the client did not understand each other: upgrade the older"},
	[QUEUE_NO_MEMORY] =
		{ENOMEM,
		 "the owner or the client is out of memory: free some, or lower the owner's budget"},
	[QUEUE_STOPPING] = {ESHUTDOWN, "the queue's owner is stopping: try again once it is back"},
	[QUEUE_TOO_MANY_CLIENTS] =
		{EUSERS, "the owner has as many clients as it may: close some, or raise its limit"},
	[QUEUE_TOO_MANY_QUEUES] =
		{ENOSPC,
		 "the owner has as many queues as it may: destroy some, or raise its limit"},
	[QUEUE_FIXED] =
		{EPERM,
		 "the owner lets no client create or destroy a queue: change its configuration"},
	[QUEUE_EXISTS] = {EEXIST, "a queue has that name already: use it, or choose another name"},
	[QUEUE_UNKNOWN] = {ENOENT,
			   "the owner has no queue of that name: create it, or check the name"},
	[QUEUE_BAD_TOKEN] =
		{EACCES,
		 "the queue's token is wrong or missing: give the one that it was created with"},
	[QUEUE_BAD_POLICY] =
		{ENOKEY,
		 "the client's policy is weaker than the queue's: use the owner's key, and a stronger policy"},
	[QUEUE_DESTROYED] =
		{EIDRM,
		 "the queue was destroyed, or went with its owner: create it, and attach again"},
	[QUEUE_RESET] = {ESTALE,
			 "the queue was reset meanwhile: try again if that is still wanted"},
	[QUEUE_WOULD_WAIT] = {EAGAIN, "the queue is empty: try again, or give a timeout"},
	[QUEUE_TIMED_OUT] = {ETIMEDOUT,
			     "the queue stayed empty until the timeout: try again, or wait longer"},
	[QUEUE_CANCELLED] = {ECANCELED, "it was cancelled: post it again if it is still wanted"},
	[QUEUE_CHAIN_BROKEN] =
		{ENOLINK, "the request before it failed: post both again, the first unchained"},
	[QUEUE_TOO_LARGE] =
		{EMSGSIZE,
		 "the entry can never fit: split it, or raise the queue's bytes or the owner's memory"},
	[QUEUE_TOO_SHORT] =
		{ENOBUFS,
		 "the entry is longer than the buffers, and stays in the queue: give room for its length"},
	[QUEUE_FAULT] =
		{EFAULT,
		 "the owner could not reach the buffers: keep them mapped until the request completes"},
	[QUEUE_FORGOTTEN] =
		{ENODATA,
		 "the owner no longer knows whether the first try was stored: enqueue it with no ticket, which may double it"},
	/* These arise at the client. */
	[QUEUE_RESULTS] =
		{ECONNREFUSED,
		 "no owner of queues is at that address: start wharfd there, or check the address"},
	{ECONNRESET,
	 "the queue's owner has gone, or dropped the connection: the next request tries to reach it again"},
	{EINTR, "the program interrupted the wait: see why, and try again"},
	{EINVAL, "a field of the request is wrong: wharf_error() says which"},
};

int
wf_queue_error_of(unsigned int result)
{
	return -meanings[result < QUEUE_RESULTS ? result : QUEUE_UNSUPPORTED].error;
}

/* NULL where the error's own sentence says as much. */
static const char *
particular(const struct wharf_queue_completion *completion)
{
	const struct wharf_completion failure = {.status = completion->status,
						 .cause = completion->cause};
	bool silent =
		failure.status == WHARF_STATUS_TIMEOUT && failure.cause != WHARF_CAUSE_REFUSED;

	if (completion->op == WHARF_QUEUE_OP_ENQUEUE && completion->error == -EAGAIN)
		return "the queue is full: try again, or give a timeout";
	if (completion->op == WHARF_QUEUE_OP_ENQUEUE && completion->error == -ETIMEDOUT)
		return "the queue stayed full until the timeout: start a consumer, or wait longer";
	if (completion->error == -ECONNRESET && silent)
		return "the queue's owner has gone silent for the peer timeout: check it and the link, and try again";
	if (silent || failure.status == WHARF_STATUS_DENIED ||
	    failure.status == WHARF_STATUS_INCOMPATIBLE)
		return wharf_completion_describe(&failure);
	return NULL;
}

const char *
wharf_queue_completion_describe(const struct wharf_queue_completion *completion)
{
	const char *sentence = completion == NULL ? NULL : particular(completion);

	for (size_t i = 0; i < RTE_DIM(meanings) && completion != NULL && sentence == NULL; i++) {
		if (-meanings[i].error == completion->error)
			sentence = meanings[i].sentence;
	}
	return sentence != NULL ? sentence : "this is not a completion that Wharf made";
}

int
wf_queue_fail(const struct wharf_queue_completion *completion)
{
	if (completion->error != 0)
		wf_error_point(wharf_queue_completion_describe(completion));
	return completion->error;
}
