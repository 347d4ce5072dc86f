/* A peer's atomics. The old values stay in a source until the peer has them, so none runs twice. */
#include "core/offload/offload.h"
#include "core/operation/arithmetic.h"
#include "core/operation/operation.h"
#include "core/region.h"

static uint32_t
rights_for(const struct wire_atomic *atomic)
{
	if (atomic->op == WHARF_ATOMIC_READ)
		return RIGHT_ATOMIC_FETCH;
	return RIGHT_ATOMIC_CHANGE | (atomic->fetch ? RIGHT_ATOMIC_FETCH : 0);
}

enum wire_result
wf_atomic_serve(struct flow *flow, const struct ask *ask, const struct access *access,
		const void *operands)
{
	const struct wire_atomic *atomic = &ask->extras.atomic;
	size_t size = wf_atomic_size(atomic->op, atomic->type);
	uint32_t rights = rights_for(atomic);
	enum wire_result result;
	void *old = NULL;

	if (size == 0 || ask->length % size != 0 || atomic->arrays != wf_atomic_arrays(atomic->op))
		return RESULT_UNSUPPORTED;
	if (wf_memory_is_barred(flow, rights & RIGHT_ATOMIC_FETCH, rights & RIGHT_ATOMIC_CHANGE))
		return RESULT_BAD_RIGHTS;
	if (atomic->fetch) {
		result = wf_source_answer(flow, ask->number, ask->length, &old);
		if (result != RESULT_OK)
			return result;
	}
	result = wf_access_atomic(flow->circuit, access, rights, atomic->op, atomic->type, operands,
				  old);
	if (result != RESULT_OK) {
		wf_source_end(flow, ask->number, SUBJECT_MEMORY);
		return result;
	}
	wf_memory_count(flow,
			atomic->fetch ? WHARF_COUNTED_REMOTE_READS : WHARF_COUNTED_REMOTE_WRITES);
	if (rights & RIGHT_ATOMIC_CHANGE)
		wf_memory_count_change(flow, access);
	wf_lease_consider(flow, access);
	return RESULT_OK;
}
