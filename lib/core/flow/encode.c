/* The shape and the fields of requests that are not plain. */
#include "core/flow/encode.h"

#include "core/operation/arithmetic.h"

static uint16_t
options_of(const struct work *work)
{
	uint32_t flags = work->flags;
	bool ordered = (flags & WHARF_ORDERED_COMPLETION) && wf_work_is_message(work);

	return (flags & WHARF_TAGGED ? REQUEST_TAG : 0) |
	       (flags & WHARF_IMMEDIATE ? REQUEST_IMMEDIATE : 0) |
	       (flags & WHARF_INVALIDATE ? REQUEST_PLACE : 0) |
	       (flags & WHARF_NOTIFY ? REQUEST_NOTIFY : 0) |
	       (flags & WHARF_NOTIFY_ADD ? REQUEST_NOTIFY | REQUEST_ADD : 0) |
	       (flags & WHARF_SOLICITED ? REQUEST_SOLICITED : 0) |
	       (flags & WHARF_REMOTE_STRIDED ? REQUEST_STRIDE : 0) |
	       (flags & WORK_HOPEFUL ? REQUEST_UNHELD : 0) | (ordered ? REQUEST_ORDERED : 0);
}

struct shape
wf_shape_special(const struct work *work)
{
	struct shape shape = {.header = sizeof(struct wire_request)};

	switch (work->op) {
	case WHARF_OP_SEND:
	case WHARF_OP_WRITE:
	case WHARF_OP_READ:
		shape = wf_shape_plain(work);
		break;
	case WHARF_OP_ATOMIC:
		shape.op = WIRE_OP_ATOMIC;
		shape.options = REQUEST_LENGTH | REQUEST_PLACE | REQUEST_ATOMIC;
		shape.header += sizeof(struct wire_place);
		shape.stream = work->operands.size;
		break;
	case WHARF_OP_NOP:
		shape.op = WIRE_OP_NOP;
		break;
	case WHARF_OP_RESOLVE:
		shape.op = WIRE_OP_RESOLVE;
		break;
	default:
		shape.op = work->op - OP_CONTROL;
		shape.stream = work->buffer.length;
	}
	if (work->flags & WORK_DATAGRAM) {
		shape.options = 0;
		shape.stream = work->buffer.length;
	}
	if (work->flags & WHARF_INVALIDATE)
		shape.header += sizeof(struct wire_place);
	shape.options |= options_of(work);
	shape.header += wf_extras_size(shape.options);
	return shape;
}

uint8_t *
wf_write_extras(uint8_t *to, const struct work *work, uint16_t options)
{
	struct extras extras = {.tag = le64(work->match.tag), .immediate = le64(work->value)};

	if (options & REQUEST_NOTIFY)
		extras.notify =
			(struct wire_notify){wf_wire_place(&work->notify), le64(work->value)};
	if (options & REQUEST_STRIDE)
		extras.stride = work->stride;
	if (options & REQUEST_ATOMIC)
		extras.atomic = (struct wire_atomic){.op = work->operands.op,
						     .type = work->operands.type,
						     .arrays = wf_atomic_arrays(work->operands.op),
						     .fetch = wf_work_fetches(work)};
	return wf_extras_write(&extras, options, to);
}
