#include "ofi/objects.h"

#define MOST_DEPTH (UINT32_C(1) << 22)

struct reading {
	struct cq *cq;
	void *entries;
	size_t count;
	fi_addr_t *sources;
	unsigned int signals;
};

/*
 * In Wharf each post takes a slot. Programs size a queue for the completions they expect, which is
 * too few, or for all that could be posted, which would keep its ring out of the cache.
 * So it starts small, whatever they ask for. Wharf holds those that have no post of their own.
 */
bool
cq_deepen(struct wharf_cq *core, uint32_t *depth, uint64_t demand)
{
	uint32_t deeper = MIN(MIN(2 * (uint64_t)*depth, demand), MOST_DEPTH);

	if (deeper <= *depth || wharf_cq_grow(core, deeper) < 0)
		return false;
	*depth = deeper;
	return true;
}

bool
cq_reserve(struct cq *cq, uint32_t count)
{
	uint32_t used = cq->tail - cq->head;
	struct cq_entry *entries;

	if (cq->room - cq->tail >= count)
		return true;
	if (cq->room < 2 * (used + count)) {
		entries = reallocarray(cq->entries, 2 * (size_t)(used + count), sizeof(*entries));
		if (entries == NULL)
			return false;
		cq->entries = entries;
		cq->room = 2 * (used + count);
	}
	memmove(cq->entries, &cq->entries[cq->head], used * sizeof(*entries));
	cq->head = 0;
	cq->tail = used;
	return true;
}

/* A connection has ended, and what it never started is still waiting to be told so. */
static void
add_unhandled(struct cq *cq, uint32_t id)
{
	const struct endpoint *endpoint = domain_endpoint(cq->domain, id);
	struct wharf_completion unhandled;

	/* The rest of the burst keeps its room. */
	while (endpoint != NULL && endpoint->core != NULL && cq_reserve(cq, 1 + BURST) &&
	       wharf_endpoint_flush(endpoint->core, &unhandled, 1) == 1)
		completion_add(cq, &unhandled);
}

static bool
is_discarded(const struct wharf_completion *completion, const struct endpoint *closed)
{
	return closed != NULL && completion->endpoint == closed->options.id &&
	       (completion->status == WHARF_STATUS_FLUSHED ||
		completion->status == WHARF_STATUS_UNHANDLED);
}

/* Runs a turn of the loop. Returns how many completions Wharf had. */
static inline int
take_burst(struct cq *cq, const struct endpoint *closed)
{
	struct wharf_completion burst[BURST];
	int count;

	if (cq->core == NULL)
		return 0;
	if (!cq_reserve(cq, BURST))
		return -FI_ENOMEM;
	count = wharf_cq_poll(cq->core, burst, BURST);
	for (int i = 0; i < count; i++) {
		if (burst[i].op == WHARF_OP_FLUSHED)
			add_unhandled(cq, burst[i].endpoint);
		else if (!is_discarded(&burst[i], closed))
			completion_add(cq, &burst[i]);
	}
	return count;
}

void
cq_drain(struct cq *cq, const struct endpoint *closed)
{
	while (take_burst(cq, closed) == BURST)
		continue;
	if (cq->head != cq->tail)
		bell_ring(&cq->bell);
}

/* 0 if there is an entry. */
static inline int
fill(struct cq *cq)
{
	int count;

	if (cq->head != cq->tail)
		return 0;
	cq->head = cq->tail = 0;
	if (!wf_list_empty(&cq->domain->shared))
		shared_drain(cq->domain);
	do
		count = take_burst(cq, NULL);
	while (count == BURST && cq->tail == 0);
	return cq->tail > 0 ? 0 : count < 0 ? count : -FI_EAGAIN;
}

/* Each has a size that the compiler knows. */
static inline void
copy_entry(void *to, const struct fi_cq_tagged_entry *from, size_t size)
{
	if (size == sizeof(struct fi_cq_tagged_entry))
		memcpy(to, from, sizeof(struct fi_cq_tagged_entry));
	else if (size == sizeof(struct fi_cq_entry))
		memcpy(to, from, sizeof(struct fi_cq_entry));
	else if (size == sizeof(struct fi_cq_msg_entry))
		memcpy(to, from, sizeof(struct fi_cq_msg_entry));
	else
		memcpy(to, from, sizeof(struct fi_cq_data_entry));
}

static inline ssize_t
take(struct cq *cq, void *entries, size_t count, fi_addr_t *sources)
{
	size_t taken = 0;
	int error;

	domain_lock(cq->domain);
	error = fill(cq);
	if (error == 0 && cq->entries[cq->head].error != 0)
		error = -FI_EAVAIL;
	for (; taken < count && cq->head != cq->tail && cq->entries[cq->head].error == 0; taken++) {
		const struct cq_entry *entry = &cq->entries[cq->head++];

		copy_entry((char *)entries + taken * cq->entry_size, &entry->common,
			   cq->entry_size);
		if (sources != NULL)
			sources[taken] = entry->source;
	}
	/* Another thread may be asleep, and Wharf's queue no longer shows these. */
	if (cq->head != cq->tail)
		bell_ring(&cq->bell);
	domain_unlock(cq->domain);
	return error < 0 ? error : (ssize_t)taken;
}

static ssize_t
read_from(struct fid_cq *fid, void *entries, size_t count, fi_addr_t *sources)
{
	struct cq *cq = OBJECT(cq, fid);
	ssize_t result = take(cq, entries, count, sources);

	/* A read of nothing is for progress, which an unread entry must not stop. */
	if (count == 0 && result != -FI_EAGAIN)
		wharf_loop_poll(cq->domain->loop);
	poll_ended(count > 0 && result != -FI_EAGAIN);
	return result;
}

static ssize_t
read_entries(struct fid_cq *fid, void *entries, size_t count)
{
	return read_from(fid, entries, count, NULL);
}

static void
give_error(struct cq *cq, const struct cq_entry *entry, struct fi_cq_err_entry *error)
{
	struct wharf_address guest;
	size_t length = 0;

	if (entry->error == FI_EADDRNOTAVAIL &&
	    wharf_peer_query(cq->domain->loop, entry->guest, &guest, NULL) == 0)
		length = name_write(&guest, &cq->error_data);
	/* Not all of it, since its size depends on the program's version. */
	memcpy(error, &entry->common, sizeof(entry->common));
	error->olen = entry->error == FI_ETRUNC ? entry->lost : 0;
	error->err = entry->error;
	error->prov_errno = entry->error == FI_EADDRNOTAVAIL ? 0 : entry->detail;
	error_data_give(cq->domain->fabric->fid.api_version, &cq->error_data, length,
			&error->err_data, &error->err_data_size);
}

static ssize_t
read_error(struct fid_cq *fid, struct fi_cq_err_entry *error, uint64_t flags)
{
	struct cq *cq = OBJECT(cq, fid);
	bool failed;

	(void)flags;
	domain_lock(cq->domain);
	failed = fill(cq) == 0 && cq->entries[cq->head].error != 0;
	if (failed)
		give_error(cq, &cq->entries[cq->head++], error);
	if (cq->head != cq->tail)
		bell_ring(&cq->bell);
	domain_unlock(cq->domain);
	return failed ? 1 : -FI_EAGAIN;
}

static ssize_t
attempt(void *argument)
{
	const struct reading *reading = argument;
	struct cq *cq = reading->cq;
	ssize_t result = take(cq, reading->entries, reading->count, reading->sources);

	if (result != -FI_EAGAIN || cq->signals == reading->signals)
		return result;
	cq->signals_answered = cq->signals;
	return -FI_EINTR;
}

static ssize_t
wait_from(struct fid_cq *fid, void *entries, size_t count, fi_addr_t *sources,
	  const void *condition, int timeout_ms)
{
	struct cq *cq = OBJECT(cq, fid);
	/* A signal is for every wait that began before any of them had answered it. */
	struct reading reading = {cq, entries, count, sources, cq->signals_answered};
	ssize_t result = bell_wait(&cq->bell, timeout_ms, attempt, &reading);

	(void)condition;
	return result == -FI_EINTR ? -FI_EAGAIN : result;
}

static ssize_t
wait_entries(struct fid_cq *fid, void *entries, size_t count, const void *condition, int timeout_ms)
{
	return wait_from(fid, entries, count, NULL, condition, timeout_ms);
}

static int
signal_waiters(struct fid_cq *fid)
{
	struct cq *cq = OBJECT(cq, fid);
	int error = bell_check_blocking(&cq->bell);

	cq->signals++;
	bell_ring(&cq->bell);
	return error;
}

static const char *
describe(struct fid_cq *fid, int detail, const void *data, char *text, size_t size)
{
	(void)fid;
	(void)data;
	return detail_describe(detail, text, size);
}

static bool
has_news(struct bell *bell)
{
	struct cq *cq = OWNER(bell, struct cq, bell);

	return take(cq, NULL, 0, NULL) != -FI_EAGAIN;
}

static int
cq_control(struct fid *fid, int command, void *argument)
{
	const struct bell *bell = &OBJECT(cq, fid)->bell;

	return bell_control(bell->kind, bell->descriptor, command, argument);
}

static int
cq_close(struct fid *fid)
{
	struct cq *cq = OBJECT(cq, fid);
	struct domain *domain = cq->domain;

	if (cq->users > 0)
		return refuse_busy("completion queue");
	domain_lock(domain);
	wf_list_remove(&cq->link);
	domain_unlock(domain);
	poll_sets_forget(domain, fid);
	bell_close(&cq->bell);
	wharf_cq_close(cq->core);
	domain->users--;
	free(cq->entries);
	free(cq);
	return 0;
}

int
cq_start(struct cq *cq)
{
	const struct wharf_cq_options options = {.size = sizeof(options), .depth = cq->depth};
	int error = cq->core != NULL ?
			    0 :
			    checked(wharf_cq_open(cq->domain->loop, &options, &cq->core));

	return error ?:
		       bell_watch(&cq->bell,
				  (struct wharf_member){WHARF_MEMBER_CQ, .cq = cq->core});
}

static struct fi_ops fid_ops =
	FID_OPS(.close = cq_close, .control = cq_control, ABSENT(fi_ops, bind));

static struct fi_ops_cq cq_ops = {
	.size = sizeof(cq_ops),
	.read = read_entries,
	.readfrom = read_from,
	.readerr = read_error,
	.sread = wait_entries,
	.sreadfrom = wait_from,
	.signal = signal_waiters,
	.strerror = describe,
};

int
cq_open(struct fid_domain *fid, struct fi_cq_attr *attr, struct fid_cq **opened, void *context)
{
	static const size_t sizes[] = {
		[FI_CQ_FORMAT_UNSPEC] = sizeof(struct fi_cq_entry),
		[FI_CQ_FORMAT_CONTEXT] = sizeof(struct fi_cq_entry),
		[FI_CQ_FORMAT_MSG] = sizeof(struct fi_cq_msg_entry),
		[FI_CQ_FORMAT_DATA] = sizeof(struct fi_cq_data_entry),
		[FI_CQ_FORMAT_TAGGED] = sizeof(struct fi_cq_tagged_entry),
	};
	struct domain *domain = OBJECT(domain, fid);
	struct cq *cq;
	int error;

	if (attr == NULL || attr->format >= COUNT_OF(sizes) || attr->size > MOST_DEPTH)
		return refuse(FI_EINVAL, "a completion queue needs a format, and a size up to %u",
			      MOST_DEPTH);
	if (attr->flags & ~FI_AFFINITY)
		return refuse_flags(attr->flags);
	cq = calloc(1, sizeof(*cq));
	if (cq == NULL)
		return -FI_ENOMEM;
	cq->fid = (struct fid_cq){{FI_CLASS_CQ, context, &fid_ops}, &cq_ops};
	cq->domain = domain;
	cq->entry_size = sizes[attr->format];
	cq->depth = USUAL_DEPTH;
	error = bell_open(&cq->bell, attr->wait_obj, attr->wait_set, has_news);
	if (error < 0) {
		free(cq);
		return error;
	}
	domain->users++;
	domain_lock(domain);
	wf_list_insert_before(&domain->cqs, &cq->link);
	error = domain->loop != NULL ? cq_start(cq) : 0;
	domain_unlock(domain);
	if (error < 0)
		cq_close(&cq->fid.fid);
	else
		*opened = &cq->fid;
	return error;
}
