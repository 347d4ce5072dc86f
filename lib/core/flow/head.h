/* Reading a REQUEST frame, whose every field is the peer's to choose. */
#ifndef WHARF_CORE_FLOW_HEAD_H
#define WHARF_CORE_FLOW_HEAD_H

#include <stdbool.h>
#include <string.h>

#include <rte_branch_prediction.h>

#include "transport/wire.h"

/* The fields that plain requests do not have. Each is set only if its option is. */
struct extras {
	rte_le64_t tag;
	rte_le64_t immediate;
	struct wire_notify notify;
	struct wire_stride stride;
	struct wire_atomic atomic;
};

/* What a request asks, which is kept for as long as its bytes are coming. */
struct ask {
	uint64_t number;
	uint64_t length; /* Of the payload, or of what it reads or changes. */
	uint8_t op;
	uint16_t options;
	struct extras extras;
};

struct head {
	const struct wire_place *place;
	const uint8_t *bytes; /* The start of its stream. */
	size_t size;
	uint32_t range_count;
	struct ask ask;
};

size_t wf_extras_size(uint16_t options);
void wf_extras_read(struct extras *extras, uint16_t options, const uint8_t *from);
/* Returns where they end. */
uint8_t *wf_extras_write(const struct extras *extras, uint16_t options, uint8_t *to);

/* Whether the options are ones that go with the operation, and the sizes agree. */
bool wf_head_sound(const struct head *head);

/* Whether the frame at `at` is request `number`, with this operation and just these options. */
static inline bool
wf_request_is(const uint8_t *at, const uint8_t *end, uint32_t number, enum wire_op op,
	      uint16_t options)
{
	const struct wire_request *request = (const void *)at;

	return at < end && request->frame.type == FRAME_REQUEST && request->frame.code == op &&
	       le16(request->options) == options && le32(request->number) == number;
}

/* The options that a light send can have. */
#define LIGHT_OPTIONS (REQUEST_TAG | REQUEST_IMMEDIATE)

static inline bool
wf_request_known(const struct wire_request *request)
{
	return request->frame.code >= WIRE_OP_SEND && request->frame.code < WIRE_OP_END &&
	       (le16(request->options) & ~REQUEST_OPTIONS) == 0;
}

/* What comes before the payload: a list of ranges, or an atomic's operands. */
static inline uint64_t
wf_head_prefix(const struct head *head)
{
	/* NOLINTNEXTLINE(clang-analyzer-core.Undefined*): a sound atomic has that extra. */
	return head->ask.op == WIRE_OP_ATOMIC ? head->ask.length * head->ask.extras.atomic.arrays :
						head->range_count * sizeof(struct wire_range);
}

static inline uint64_t
wf_ask_payload(const struct ask *ask)
{
	return ask->op == WIRE_OP_READ || ask->op == WIRE_OP_ATOMIC ||
			       (ask->options & REQUEST_OFFER) ?
		       0 :
		       ask->length;
}

static inline const void *
wf_head_take(struct head *head, size_t size)
{
	const void *field = head->bytes;

	head->bytes += size;
	head->size -= size;
	return field;
}

/* False if the frame is too short for its fields. */
static inline bool
wf_head_read(const struct wire_request *request, uint64_t number, struct head *head)
{
	uint16_t options = le16(request->options);
	size_t extras = unlikely(options & REQUEST_EXTRAS) ? wf_extras_size(options) : 0;
	size_t fields = (options & REQUEST_LENGTH ? sizeof(rte_le64_t) : 0) +
			(options & REQUEST_PLACE ? sizeof(struct wire_place) : 0) +
			(options & REQUEST_RANGES ? sizeof(rte_le32_t) : 0) + extras;
	struct ask *ask = &head->ask;

	head->place = NULL;
	head->bytes = (const uint8_t *)(request + 1);
	head->size = le16(request->frame.length) - sizeof(*request);
	head->range_count = 0;
	if (unlikely(head->size < fields))
		return false;
	ask->number = number;
	ask->length = head->size - fields;
	ask->op = request->frame.code;
	ask->options = options;
	if (options & REQUEST_LENGTH) {
		memcpy(&ask->length, wf_head_take(head, sizeof(ask->length)), sizeof(ask->length));
		ask->length = le64(ask->length);
	}
	if (options & REQUEST_PLACE)
		head->place = wf_head_take(head, sizeof(*head->place));
	if (options & REQUEST_RANGES) {
		memcpy(&head->range_count, wf_head_take(head, sizeof(head->range_count)),
		       sizeof(head->range_count));
		head->range_count = le32(head->range_count);
	}
	if (unlikely(options & REQUEST_EXTRAS))
		wf_extras_read(&ask->extras, options, wf_head_take(head, extras));
	return true;
}

#endif
