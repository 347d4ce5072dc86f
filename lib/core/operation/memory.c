/* A peer's writes and reads, and what a write brings about once its bytes are in place. */
#include <wharf/atomic.h>

#include "core/notify/counter.h"
#include "core/offload/offload.h"
#include "core/operation/operation.h"
#include "core/region.h"

void
wf_memory_count(const struct flow *flow, enum wharf_counted counted)
{
	if (unlikely(flow->in.overseen) && flow->endpoint->options.counters[counted] != NULL)
		wf_counter_count(flow->endpoint->options.counters[counted], true);
}

void
wf_memory_count_change(const struct flow *flow, const struct access *access)
{
	const struct wharf_loop *loop = wf_flow_loop(flow);
	const struct table_link *link;

	if (likely(loop->counted_grants == 0) || access->count == 0)
		return;
	link = wf_table_find(&loop->grants, (access->list ?: &access->one)->key);
	if (link != NULL && OWNER(link, struct grant, link)->counter != NULL)
		wf_counter_count(OWNER(link, struct grant, link)->counter, true);
}

bool
wf_memory_is_barred(const struct flow *flow, bool reads, bool changes)
{
	return unlikely(flow->in.overseen) &&
	       (flow->endpoint->options.flags & ((reads ? WHARF_ENDPOINT_NO_REMOTE_READ : 0) |
						 (changes ? WHARF_ENDPOINT_NO_REMOTE_WRITE : 0)));
}

static struct access
notice_of(const struct ask *ask)
{
	return wf_access_at(&ask->extras.notify.place, sizeof(uint64_t));
}

static uint32_t
notice_right(const struct ask *ask)
{
	return ask->options & REQUEST_ADD ? RIGHT_ATOMIC_CHANGE : WHARF_ACCESS_WRITE;
}

enum wire_result
wf_memory_admit(struct flow *flow, const struct ask *ask, struct access *access)
{
	const struct circuit *circuit = flow->circuit;
	const struct wire_stride *stride = &ask->extras.stride;
	bool read = ask->op == WIRE_OP_READ;
	enum wire_result result;

	if (wf_memory_is_barred(flow, read, !read))
		return RESULT_BAD_RIGHTS;
	if ((ask->options & REQUEST_STRIDE) &&
	    !wf_access_stride(access, ask->length, le64(stride->piece), le64(stride->stride)))
		return RESULT_BAD_BOUNDS;
	result = wf_access_check(circuit, access, read ? WHARF_ACCESS_READ : WHARF_ACCESS_WRITE);
	if (result == RESULT_OK)
		wf_lease_consider(flow, access);
	if (result == RESULT_OK && (ask->options & REQUEST_NOTIFY)) {
		const struct access notice = notice_of(ask);

		return wf_access_check_aligned(circuit, &notice, notice_right(ask),
					       sizeof(uint64_t));
	}
	if (result == RESULT_OK && read && ask->length > 0)
		result = wf_source_serve(flow, ask->number, access, ask->length);
	else if (result == RESULT_OK && read)
		wf_memory_count(flow, WHARF_COUNTED_REMOTE_READS);
	return result;
}

/* The atomic is what orders it after the data, for a thread that loads it with acquire. */
static enum wire_result
notify(const struct flow *flow, const struct ask *ask)
{
	const struct access notice = notice_of(ask);
	uint64_t value = le64(ask->extras.notify.value);

	return wf_access_atomic(flow->circuit, &notice, notice_right(ask),
				ask->options & REQUEST_ADD ? WHARF_ATOMIC_ADD : WHARF_ATOMIC_SWAP,
				WHARF_TYPE_UINT64, &value, NULL);
}

static enum wire_result
announce(struct flow *flow, const struct ask *ask)
{
	const struct origin origin = {flow, ask->number, wf_flow_peer(flow)};
	const struct envelope envelope = wf_envelope_of(flow, ask);
	struct request *written;

	/* Its connection has ended since it began, or its token has changed. */
	if (!flow->in.admitted)
		return RESULT_NO_ENDPOINT;
	written = wf_request_create(flow->endpoint, WHARF_OP_WRITTEN, WORK_UNPOSTED);
	if (written == NULL)
		return RESULT_FAILED;
	wf_receive_meet(written, &origin, &envelope);
	wf_delivery_end(written, ENDED_WELL);
	return RESULT_OK;
}

enum wire_result
wf_memory_written(struct flow *flow, const struct ask *ask, const struct access *access)
{
	enum wire_result result = RESULT_OK;

	if (ask->options & REQUEST_NOTIFY)
		result = notify(flow, ask);
	else if (ask->options & REQUEST_IMMEDIATE)
		result = announce(flow, ask);
	if (result != RESULT_OK)
		return result | RESULT_PARTIAL;
	wf_memory_count(flow, WHARF_COUNTED_REMOTE_WRITES);
	wf_memory_count_change(flow, access);
	return RESULT_OK;
}

enum wire_result
wf_memory_at_once(struct flow *flow, const struct head *head)
{
	const struct ask *ask = &head->ask;
	struct access access = wf_access_at(head->place, ask->length);
	enum wire_result result;

	/* A doorbell: an immediate, and no memory at all. */
	if ((ask->options & REQUEST_IMMEDIATE) && (ask->length | access.one.key) == 0)
		return wf_memory_written(flow, ask, &(struct access){0});
	result = wf_memory_admit(flow, ask, &access);
	if (result != RESULT_OK || ask->op == WIRE_OP_READ)
		return result;
	result = wf_access_write(flow->circuit, &access, 0, head->bytes, head->size);
	if (likely(result == RESULT_OK))
		return wf_memory_written(flow, ask, &access);
	/* A stride is copied piece by piece, and a later one can fault or lose its token. */
	return ask->options & REQUEST_STRIDE ? result | RESULT_PARTIAL : result;
}

/* One that fails has touched nothing, and is left for wf_inbound_frame() to report. */
const uint8_t *
wf_writes_stream(struct flow *flow, const uint8_t *at, const uint8_t *end)
{
	const size_t header = sizeof(struct wire_request) + sizeof(struct wire_place);
	const struct circuit *circuit = flow->circuit;
	uint32_t most = wf_inbound_run_room(&flow->in);
	uint32_t number = (uint32_t)flow->in.next;
	uint32_t count;

	for (count = 0;
	     count < most && wf_request_is(at, end, number + count, WIRE_OP_WRITE, REQUEST_PLACE);
	     count++) {
		const struct wire_request *request = (const void *)at;
		size_t size = le16(request->frame.length);
		struct access access;

		if (unlikely(size <= header))
			break;
		access = wf_access_at((const void *)(request + 1), size - header);
		if (unlikely(wf_access_write(circuit, &access, 0, at + header, size - header) !=
			     RESULT_OK))
			break;
		wf_lease_consider(flow, &access);
		at += size;
	}
	if (count > 0) {
		flow->in.next += count;
		wf_flow_owe_report(flow);
	}
	return at;
}

/* The same for reads. */
const uint8_t *
wf_reads_stream(struct flow *flow, const uint8_t *at, const uint8_t *end)
{
	const struct WIRE {
		struct wire_request request;
		rte_le64_t length;
		struct wire_place place;
	} *read = (const void *)at;
	uint32_t most = wf_inbound_run_room(&flow->in);
	uint32_t count;

	for (count = 0;
	     count < most && wf_request_is((const uint8_t *)read, end, (uint32_t)flow->in.next,
					   WIRE_OP_READ, REQUEST_LENGTH | REQUEST_PLACE);
	     count++, read++, flow->in.next++) {
		struct access access;

		if (unlikely(le16(read->request.frame.length) != sizeof(*read) ||
			     le64(read->length) - 1 >= WIRE_LENGTH_MAX))
			break;
		access = wf_access_at(&read->place, le64(read->length));
		if (unlikely(wf_access_check(flow->circuit, &access, WHARF_ACCESS_READ) !=
				     RESULT_OK ||
			     wf_source_serve(flow, flow->in.next, &access, access.one.end) !=
				     RESULT_OK))
			break;
		wf_lease_consider(flow, &access);
	}
	if (count > 0)
		wf_flow_owe_report(flow);
	return (const uint8_t *)read;
}
