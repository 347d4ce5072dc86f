#include "core/flow/conceal.h"

#include <rte_common.h>

#include "core/flow/head.h"

static rte_le64_t
proof_of(struct shield *shield, rte_le64_t key, rte_le64_t token)
{
	uint64_t proof = 0;

	if (!wf_shield_prove(shield, DIRECTION_OUT, le64(key), le64(token), &proof))
		shield->spoiled = true;
	return le64(proof);
}

static void
conceal_place(struct shield *shield, struct wire_place *place)
{
	place->token = proof_of(shield, place->key, place->token);
}

static void
conceal_request(struct shield *shield, struct wire_request *request)
{
	struct extras *extras;
	struct head head = {0};

	wf_head_read(request, 0, &head);
	extras = &head.ask.extras;
	if (head.place != NULL)
		conceal_place(shield, (struct wire_place *)head.place);
	if (head.ask.op == WIRE_OP_TOKEN)
		extras->tag = proof_of(shield, ENDPOINT_KEY, extras->tag);
	else if (head.ask.options & REQUEST_NOTIFY)
		conceal_place(shield, &extras->notify.place);
	else
		return;
	wf_extras_write(extras, head.ask.options,
			(uint8_t *)head.bytes - wf_extras_size(head.ask.options));
}

void
wf_conceal_requests(struct shield *shield, uint8_t *at, const uint8_t *end)
{
	for (; at < end; at += le16(((struct wire_frame *)at)->length))
		conceal_request(shield, (struct wire_request *)at);
}

void
wf_conceal_ranges(struct shield *shield, const struct wire_range *ranges, uint64_t offset,
		  uint8_t *to, size_t length)
{
	const uint64_t size = sizeof(struct wire_range);
	uint64_t end = offset + length;

	for (uint64_t at = offset, part; at < end; at += part) {
		struct wire_range range = ranges[at / size];

		conceal_place(shield, &range.place);
		part = RTE_MIN(size - at % size, end - at);
		memcpy(to + (at - offset), (const uint8_t *)&range + at % size, part);
	}
}
