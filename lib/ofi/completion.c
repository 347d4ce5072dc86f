/* From Wharf's completions and statuses to libfabric's. */
#include <stdio.h>

#include "ofi/objects.h"

int
error_of(uint32_t status, uint32_t cause)
{
	static const int by_status[] = {
		[WHARF_STATUS_TRUNCATED] = FI_ETRUNC,
		[WHARF_STATUS_REMOTE_ACCESS] = FI_EACCES,
		[WHARF_STATUS_NO_ENDPOINT] = FI_ECONNREFUSED,
		[WHARF_STATUS_UNSUPPORTED] = FI_EOPNOTSUPP,
		[WHARF_STATUS_REMOTE_OPERATION] = FI_EREMOTEIO,
		[WHARF_STATUS_LOCAL_OPERATION] = FI_ENOMEM,
		[WHARF_STATUS_TIMEOUT] = FI_ETIMEDOUT,
		[WHARF_STATUS_PEER_RESTARTED] = FI_ECONNRESET,
		[WHARF_STATUS_PEER_CLOSED] = FI_ECONNRESET,
		[WHARF_STATUS_INCOMPATIBLE] = FI_ENOPROTOOPT,
		[WHARF_STATUS_CANCELLED] = FI_ECANCELED,
		[WHARF_STATUS_FLUSHED] = FI_ECANCELED,
		[WHARF_STATUS_UNHANDLED] = FI_ECANCELED,
		[WHARF_STATUS_NOT_READY] = FI_ECONNREFUSED,
		[WHARF_STATUS_NO_MESSAGE] = FI_ENOMSG,
		[WHARF_STATUS_LOCAL_LENGTH] = FI_EMSGSIZE,
		[WHARF_STATUS_LOCAL_FAULT] = FI_EFAULT,
		[WHARF_STATUS_REMOTE_FAULT] = FI_EFAULT,
		[WHARF_STATUS_DENIED] = FI_EKEYREJECTED,
		[WHARF_STATUS_ABORTED] = FI_ECONNABORTED,
	};
	static const int by_cause[] = {
		[WHARF_CAUSE_ALIGNMENT] = FI_EINVAL,
		[WHARF_CAUSE_REFUSED] = FI_ECONNREFUSED,
		[WHARF_CAUSE_UNREACHABLE] = FI_EHOSTUNREACH,
		[WHARF_CAUSE_PORT_DOWN] = FI_ENETDOWN,
		[WHARF_CAUSE_FORBIDDEN] = FI_EHOSTUNREACH,
		[WHARF_CAUSE_MTU] = FI_EMSGSIZE,
		[WHARF_CAUSE_LIMIT] = FI_ENOBUFS,
	};

	if (cause < COUNT_OF(by_cause) && by_cause[cause] != 0)
		return by_cause[cause];
	return status < COUNT_OF(by_status) && by_status[status] != 0 ? by_status[status] : FI_EIO;
}

int
detail_of(const struct wharf_completion *completion)
{
	return completion->status | completion->cause << 8 | completion->effect << 16;
}

const char *
detail_describe(int detail, char *text, size_t size)
{
	const char *sentence = wharf_completion_describe(&(struct wharf_completion){
		.status = (uint8_t)detail, .cause = detail >> 8, .effect = detail >> 16});

	if (text == NULL || size == 0)
		return sentence;
	snprintf(text, size, "%s", sentence);
	return text;
}

void
error_data_give(uint32_t version, void *ours, size_t length, void **data, size_t *size)
{
	/* Before that, the entry had no size. */
	bool sized = version >= FI_VERSION(1, 5);

	if (sized && *size > 0 && *data != NULL) {
		*size = MIN(*size, length);
		memcpy(*data, ours, *size);
		return;
	}
	*data = length > 0 ? ours : NULL;
	if (sized)
		*size = length;
}

static inline uint64_t
flags_of(const struct wharf_completion *completion)
{
	uint64_t sort = completion->flags & WHARF_COMPLETION_TAGGED ? FI_TAGGED : FI_MSG;
	uint64_t data = completion->flags & WHARF_COMPLETION_IMMEDIATE ? FI_REMOTE_CQ_DATA : 0;

	switch (completion->op) {
	case WHARF_OP_SEND:
		return FI_SEND | sort;
	case WHARF_OP_RECEIVE:
	case WHARF_OP_PEEK:
		/* The end of a multi-receive is no message, so it has no other flag. */
		return completion->flags & WHARF_COMPLETION_LAST ? FI_MULTI_RECV :
								   FI_RECV | sort | data;
	case WHARF_OP_WRITE:
		return FI_RMA | FI_WRITE;
	case WHARF_OP_READ:
		return FI_RMA | FI_READ;
	case WHARF_OP_ATOMIC:
		return FI_ATOMIC |
		       (completion->flags & WHARF_COMPLETION_FETCHED ? FI_READ : FI_WRITE);
	case WHARF_OP_WRITTEN:
		return FI_RMA | FI_REMOTE_WRITE | FI_REMOTE_CQ_DATA;
	default:
		return 0;
	}
}

/* MPIs say little of a failed completion, or crash on it. A run of the same is told once. */
static void
tell_failure(struct cq *cq, int detail, wharf_peer_t peer)
{
	struct wharf_address address;
	char name[WHARF_ADDRESS_TEXT_MAX] = "a peer";

	if (detail == cq->told_detail)
		return;
	cq->told_detail = detail;
	if (wharf_peer_query(cq->domain->loop, peer, &address, NULL) == 0)
		wharf_address_format(&address, name, sizeof(name));
	warn("an operation with %s failed: %s", name, detail_describe(detail, NULL, 0));
}

static void
note_failure(struct cq *cq, struct cq_entry *entry, const struct wharf_completion *completion)
{
	entry->error = error_of(completion->status, completion->cause);
	entry->detail = detail_of(completion);
	if (entry->error != FI_ENOMSG && entry->error != FI_ECANCELED && entry->error != FI_ETRUNC)
		tell_failure(cq, entry->detail, completion->peer);
	if (completion->status == WHARF_STATUS_TRUNCATED) {
		entry->common.len = completion->kept;
		entry->common.buf = NULL;
		entry->lost = completion->length - completion->kept;
	}
}

static void
note_source(struct cq_entry *entry, const struct endpoint *endpoint, wharf_peer_t peer)
{
	entry->source = av_source(endpoint->av, peer);
	if (entry->source == FI_ADDR_NOTAVAIL && entry->error == 0 &&
	    (endpoint->caps & FI_SOURCE_ERR)) {
		entry->error = FI_EADDRNOTAVAIL;
		entry->guest = peer;
	}
}

void
completion_add(struct cq *cq, const struct wharf_completion *completion)
{
	struct cq_entry *entry = &cq->entries[cq->tail];
	uint64_t flags = flags_of(completion);
	const struct endpoint *endpoint;

	if (flags == 0)
		return;
	cq->tail++;
	entry->common = (struct fi_cq_tagged_entry){
		.op_context = completion->op == WHARF_OP_WRITTEN ? NULL : completion->context,
		.flags = flags,
		.len = flags == FI_MULTI_RECV ? 0 : completion->length,
		.buf = completion->flags & WHARF_COMPLETION_MORE ? completion->buffer : NULL,
		.data = completion->immediate,
		.tag = completion->tag};
	entry->source = FI_ADDR_NOTAVAIL;
	entry->error = 0;
	if (completion->status != WHARF_STATUS_OK)
		note_failure(cq, entry, completion);
	else if (completion->op == WHARF_OP_PEEK && completion->claim != 0)
		memcpy(completion->context, &completion->claim, sizeof(completion->claim));
	if (!(flags & (FI_RECV | FI_REMOTE_WRITE)))
		return;
	endpoint = domain_endpoint(cq->domain, completion->endpoint);
	if (endpoint != NULL && (endpoint->caps & FI_SOURCE) && endpoint->av != NULL)
		note_source(entry, endpoint, completion->peer);
}
