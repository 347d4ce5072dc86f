#include "core/flow/head.h"

#include <stddef.h>

#include <rte_common.h>

#define FIELD(option, name)                                                                        \
	{                                                                                          \
		option, offsetof(struct extras, name), RTE_SIZEOF_FIELD(struct extras, name)       \
	}

/* In their order on the wire. */
static const struct {
	uint16_t option;
	uint8_t offset;
	uint8_t size;
} fields[] = {
	FIELD(REQUEST_TAG, tag),       FIELD(REQUEST_IMMEDIATE, immediate),
	FIELD(REQUEST_NOTIFY, notify), FIELD(REQUEST_STRIDE, stride),
	FIELD(REQUEST_ATOMIC, atomic),
};

size_t
wf_extras_size(uint16_t options)
{
	size_t size = 0;

	for (size_t i = 0; i < RTE_DIM(fields); i++)
		size += options & fields[i].option ? fields[i].size : 0;
	return size;
}

void
wf_extras_read(struct extras *extras, uint16_t options, const uint8_t *from)
{
#pragma GCC unroll 8
	for (size_t i = 0; i < RTE_DIM(fields); i++) {
		if (options & fields[i].option) {
			memcpy((char *)extras + fields[i].offset, from, fields[i].size);
			from += fields[i].size;
		}
	}
}

uint8_t *
wf_extras_write(const struct extras *extras, uint16_t options, uint8_t *to)
{
#pragma GCC unroll 8
	for (size_t i = 0; i < RTE_DIM(fields); i++) {
		if (options & fields[i].option) {
			memcpy(to, (const char *)extras + fields[i].offset, fields[i].size);
			to += fields[i].size;
		}
	}
	return to;
}

#define FOR_RECEIVER (REQUEST_IMMEDIATE | REQUEST_SOLICITED | REQUEST_ORDERED)
#define FOR_MEMORY   (REQUEST_LENGTH | REQUEST_PLACE | REQUEST_RANGES | REQUEST_STRIDE)

static const struct form {
	uint16_t needed;
	uint16_t allowed;
	uint64_t most_length;
} forms[WIRE_OP_END] = {
	[WIRE_OP_SEND] = {0,
			  REQUEST_LENGTH | REQUEST_PLACE | REQUEST_OFFER | REQUEST_UNHELD |
				  REQUEST_TAG | FOR_RECEIVER,
			  WIRE_LENGTH_MAX},
	[WIRE_OP_WRITE] = {0, FOR_MEMORY | FOR_RECEIVER | REQUEST_NOTIFY | REQUEST_ADD,
			   WIRE_LENGTH_MAX},
	[WIRE_OP_READ] = {0, FOR_MEMORY, WIRE_LENGTH_MAX},
	[WIRE_OP_ATOMIC] = {REQUEST_LENGTH | REQUEST_PLACE | REQUEST_ATOMIC, 0, WIRE_ATOMIC_MAX},
	[WIRE_OP_TOKEN] = {REQUEST_TAG, 0, 0},
	[WIRE_OP_CALL] = {REQUEST_TAG, 0, WIRE_STEP_MAX},
	[WIRE_OP_ACCEPT] = {REQUEST_TAG, 0, WIRE_STEP_MAX},
	[WIRE_OP_REJECT] = {REQUEST_TAG, 0, WIRE_STEP_MAX},
	[WIRE_OP_READY] = {REQUEST_TAG, 0, 0},
};

static inline bool
has(uint16_t options, uint16_t wanted)
{
	return (options & wanted) == wanted;
}

static inline bool
memory_sound(const struct head *head)
{
	uint16_t options = head->ask.options;

	if (has(options, REQUEST_NOTIFY | REQUEST_IMMEDIATE) ||
	    (options & (REQUEST_NOTIFY | REQUEST_ADD)) == REQUEST_ADD)
		return false;
	if (!(options & REQUEST_RANGES))
		return options & REQUEST_PLACE;
	return (options & (REQUEST_LENGTH | REQUEST_PLACE)) == REQUEST_LENGTH &&
	       head->range_count > 0 &&
	       head->range_count <= (options & REQUEST_STRIDE ? 1 : WIRE_RANGES_MAX);
}

bool
wf_head_sound(const struct head *head)
{
	const struct ask *ask = &head->ask;
	const struct form *form = &forms[ask->op];
	uint16_t options = ask->options;

	if ((options & ~form->allowed) != form->needed || ask->length > form->most_length ||
	    head->size > wf_head_prefix(head) + wf_ask_payload(ask))
		return false;
	switch (ask->op) {
	case WIRE_OP_WRITE:
	case WIRE_OP_READ:
		return memory_sound(head);
	case WIRE_OP_SEND:
		return (options & (REQUEST_OFFER | REQUEST_LENGTH)) != REQUEST_OFFER &&
		       !has(options, REQUEST_PLACE | REQUEST_TAG);
	case WIRE_OP_ATOMIC:
		return ask->length > 0 && ask->extras.atomic.arrays <= WIRE_ATOMIC_ARRAYS_MAX;
	default:
		return true;
	}
}
