/* Each form of request: the bytes that a loop sends for it, and what it does on taking them. */
#include "puppet.h"

#define TAG   UINT64_C(0x1112131415161718)
#define VALUE UINT64_C(0x2122232425262728)

/* clang-format off */
#define THERE {.key = 0x31, .token = 0x32, .offset = 0x40}
/* clang-format on */
#define THERE_FIELDS U64(0x31), U64(0x32), U64(0x40)

TestSuite(operations, .init = puppet_set_up_connected, .fini = lab_close);

/* Operations and options are in figures here, so that a change to wire.h is seen. */
struct form {
	struct wharf_request request;
	struct frame frame;
};

static void
check_forms(struct form *forms, size_t count)
{
	for (size_t i = 0; i < count; i++) {
		const ticket *request;

		forms[i].request.peer = lab.near.peer;
		forms[i].frame.fields[0].value = FIRST + i;
		lab_forget();
		request = lab_post(lab.near.endpoint, forms[i].request);
		lab_run(0);
		cr_assert_eq(puppet_heard(FRAMES(forms[i].frame)), 1, "form %zu", i);
		SAY(FLOW, OUTCOME(RESULT_FAILED, FIRST + i, 1));
		AWAIT(request, REMOTE_OPERATION);
	}
}

#define STORY(op_, length_) .op = WHARF_OP_##op_, .buffer = (void *)lab.story, .length = (length_)

Test(operations, messages_are_sent_as_these_bytes)
{
	const uint32_t all = WHARF_TAGGED | WHARF_IMMEDIATE | WHARF_ORDERED_COMPLETION;
	struct form forms[] = {
		{{STORY(SEND, 8), .flags = WHARF_TAGGED, .match.tag = TAG},
		 REQUEST(1, 0, 0x010, 8, U64(TAG))},
		{{STORY(SEND, 8), .flags = WHARF_SOLICITED}, REQUEST(1, 0, 0x400, 8)},
		{{STORY(SEND, 8), .flags = all, .match.tag = TAG, .value = VALUE},
		 REQUEST(1, 0, 0x830, 8, U64(TAG), U64(VALUE))},
		{{STORY(SEND, 8), .flags = WHARF_INVALIDATE | WHARF_IMMEDIATE, .remote = THERE,
		  .value = VALUE},
		 REQUEST(1, 0, 0x022, 8, THERE_FIELDS, U64(VALUE))},
		{{STORY(SEND, EAGER_BYTES + 1), .flags = WHARF_TAGGED, .match.tag = TAG},
		 REQUEST(1, 0, 0x019, 0, U64(EAGER_BYTES + 1), U64(TAG))},
		{{.op = WHARF_OP_NOP}, REQUEST(5, 0, 0, 0)},
		{{.op = WHARF_OP_RESOLVE}, REQUEST(6, 0, 0, 0)},
	};

	check_forms(forms, RTE_DIM(forms));
}

Test(operations, accesses_are_sent_as_these_bytes)
{
	const struct wharf_remote_stride stride = {
		.at = THERE, .count = 2, .length = 4, .stride = 9};
	const struct wharf_range ranges[] = {{THERE, 3}, {THERE, 5}};
	const struct wharf_remote notice = {.key = 1, .token = 2, .offset = 8};
	const uint64_t words[] = {TAG, VALUE};
	struct form forms[] = {
		{{STORY(WRITE, 8), .flags = WHARF_IMMEDIATE, .remote = THERE, .value = VALUE},
		 REQUEST(2, 0, 0x022, 8, THERE_FIELDS, U64(VALUE))},
		{{STORY(WRITE, 8), .flags = WHARF_NOTIFY_ADD, .remote = THERE, .notify = notice,
		  .value = VALUE},
		 REQUEST(2, 0, 0x242, 8, THERE_FIELDS, U64(1), U64(2), U64(8), U64(VALUE))},
		{{STORY(WRITE, 8), .flags = WHARF_NOTIFY, .ranges = ranges, .range_count = 2,
		  .notify = notice, .value = VALUE},
		 REQUEST(2, 0, 0x045, 8, U64(8), U32(2), U64(1), U64(2), U64(8), U64(VALUE),
			 THERE_FIELDS, U64(3), THERE_FIELDS, U64(5))},
		{{STORY(WRITE, 8), .flags = WHARF_REMOTE_STRIDED | WHARF_IMMEDIATE,
		  .remote_stride = &stride, .value = VALUE},
		 REQUEST(2, 0, 0x0a5, 8, U64(8), U32(1), U64(VALUE), U64(4), U64(9), THERE_FIELDS,
			 U64(8))},
		{{STORY(READ, 8), .flags = WHARF_REMOTE_STRIDED, .remote_stride = &stride},
		 REQUEST(3, 0, 0x085, 0, U64(8), U32(1), U64(4), U64(9), THERE_FIELDS, U64(8))},
		{{.op = WHARF_OP_ATOMIC,
		  .length = 32,
		  .remote = THERE,
		  .atomic = {lab.story, NULL, WHARF_ATOMIC_ADD, WHARF_TYPE_FLOAT}},
		 REQUEST(4, 0, 0x103, 32, U64(32), THERE_FIELDS, U8(3), U8(11), U8(1), U8(0))},
		{{STORY(ATOMIC, 8), .remote = THERE,
		  .atomic = {&words[0], &words[1], WHARF_ATOMIC_COMPARE_SWAP, WHARF_TYPE_UINT64}},
		 REQUEST(4, 0, 0x103, 0, U64(8), THERE_FIELDS, U8(14), U8(8), U8(2), U8(1),
			 U64(TAG), U64(VALUE))},
		{{STORY(ATOMIC, 4), .remote = THERE,
		  .atomic = {NULL, NULL, WHARF_ATOMIC_READ, WHARF_TYPE_INT16}},
		 REQUEST(4, 0, 0x103, 0, U64(4), THERE_FIELDS, U8(1), U8(3), U8(0), U8(1))},
	};

	check_forms(forms, RTE_DIM(forms));
}

/* A request of no bytes, with a plausible field for each option. */
static struct frame
with_options(enum wire_op op, uint16_t options)
{
	const struct {
		uint16_t option;
		struct field fields[5];
	} layout[] = {
		{REQUEST_LENGTH, {U64(op == WIRE_OP_ATOMIC)}},
		{REQUEST_PLACE, {PLACE(0)}},
		{REQUEST_RANGES, {U32(1)}},
		{REQUEST_TAG, {U64(0)}},
		{REQUEST_IMMEDIATE, {U64(0)}},
		{REQUEST_NOTIFY, {PLACE(0), U64(0)}},
		{REQUEST_STRIDE, {U64(1), U64(1)}},
		{REQUEST_ATOMIC, {U8(WHARF_ATOMIC_READ), U8(WHARF_TYPE_UINT8), U8(0), U8(0)}},
	};
	struct frame frame = REQUEST(op, 0, options, 0);
	struct field *next = &frame.fields[3];

	for (size_t i = 0; i < RTE_DIM(layout); i++) {
		for (const struct field *field = layout[i].fields;
		     (options & layout[i].option) && field->size > 0; field++)
			*next++ = *field;
	}
	return frame;
}

/* The table of operations in docs/protocol.md. */
static bool
goes_with(enum wire_op op, uint16_t options)
{
	const uint16_t where = options & (REQUEST_LENGTH | REQUEST_PLACE | REQUEST_RANGES);
	const bool placed = (where & ~REQUEST_LENGTH) == REQUEST_PLACE ||
			    where == (REQUEST_LENGTH | REQUEST_RANGES);
	const uint16_t rest = options & ~(where | REQUEST_STRIDE);
	const uint16_t after = rest & ~(REQUEST_SOLICITED | REQUEST_ORDERED);

	switch (op) {
	case WIRE_OP_SEND:
		return !(options & (REQUEST_RANGES | REQUEST_NOTIFY | REQUEST_STRIDE |
				    REQUEST_ATOMIC | REQUEST_ADD)) &&
		       (!(options & REQUEST_OFFER) || (options & REQUEST_LENGTH)) &&
		       (!(options & REQUEST_TAG) || !(options & REQUEST_PLACE));
	case WIRE_OP_WRITE:
		return placed && (after == 0 || after == REQUEST_IMMEDIATE ||
				  (after & ~REQUEST_ADD) == REQUEST_NOTIFY);
	case WIRE_OP_READ:
		return placed && rest == 0;
	case WIRE_OP_ATOMIC:
		return options == (REQUEST_LENGTH | REQUEST_PLACE | REQUEST_ATOMIC);
	default:
		return options == (op >= WIRE_OP_TOKEN ? REQUEST_TAG : 0);
	}
}

/* Sends it in its turn. One that is taken is then given up, in case it is waiting for more. */
static bool
is_malformed(struct frame request)
{
	static uint64_t number = FIRST;
	const uint64_t before = node_stats(&lab.near).dropped_malformed;

	request.fields[0].value = number;
	lab_forget();
	SAY(FLOW, request);
	if (node_stats(&lab.near).dropped_malformed > before)
		return true;
	SAY(FLOW, RELEASE(SUBJECT_MEMORY, number++), PING);
	puppet_acknowledge();
	return false;
}

Test(operations, every_set_of_options_is_taken_or_malformed)
{
	for (enum wire_op op = WIRE_OP_SEND; op < WIRE_OP_END; op++) {
		for (uint16_t options = 0; options <= REQUEST_OPTIONS; options++) {
			const bool sound = goes_with(op, options);
			struct frame frame = with_options(op, options);

			CHECK(is_malformed(frame) != sound, "operation %d, options %#x", op,
			      options);
			if (!sound)
				continue;
			frame.cut = 1;
			CHECK(is_malformed(frame), "operation %d, options %#x, cut short", op,
			      options);
		}
	}
	/* The most payload that each may have, and a byte more. */
	for (enum wire_op op = WIRE_OP_NOP; op < WIRE_OP_END; op++) {
		for (unsigned int excess = 0; excess <= 1; excess++) {
			struct frame frame =
				with_options(op, op >= WIRE_OP_TOKEN ? REQUEST_TAG : 0);

			frame.payload =
				(op >= WIRE_OP_CALL && op <= WIRE_OP_REJECT ? 256 : 0) + excess;
			cr_assert_eq(is_malformed(frame), excess, "operation %d", op);
		}
	}
	UNTOUCHED(lab.near.memory + 8, REGION_BYTES - 8);
}

Test(operations, message_brings_its_fields_to_the_receive)
{
	const uint16_t all = REQUEST_TAG | REQUEST_IMMEDIATE | REQUEST_SOLICITED;
	uint8_t *buffer = blank(16);
	const ticket *tagged =
		POST(lab.near.endpoint, .op = WHARF_OP_RECEIVE, .flags = WHARF_TAGGED,
		     .buffer = buffer, .length = 8, .match.tag = TAG);
	const ticket *plain = node_receive(&lab.near, buffer + 8, 8);
	struct wharf_region *region;
	struct wharf_remote once;

	SAY(FLOW, REQUEST(WIRE_OP_SEND, FIRST, all, 8, U64(TAG), U64(VALUE)));
	AWAIT(tagged, OK);
	cr_assert(tagged->tag == TAG && tagged->immediate == VALUE);
	cr_assert_eq(tagged->flags, WHARF_COMPLETION_TAGGED | WHARF_COMPLETION_IMMEDIATE |
					    WHARF_COMPLETION_SOLICITED);
	SAME(buffer, lab.story, 8);

	OK(wharf_region_register(lab.near.device, lab.near.memory, 8,
				 WHARF_ACCESS_WRITE | WHARF_ACCESS_INVALIDATE, NULL, &region));
	once = wharf_region_remote(region);
	SAY(FLOW,
	    REQUEST(WIRE_OP_SEND, FIRST + 1, REQUEST_PLACE, 8, U64(once.key), U64(once.token),
		    U64(UINT64_MAX)),
	    REQUEST(WIRE_OP_WRITE, FIRST + 2, REQUEST_PLACE, 8, U64(once.key), U64(once.token),
		    U64(0)));
	AWAIT(plain, OK);
	cr_assert(plain->flags == WHARF_COMPLETION_INVALIDATED && plain->key == once.key);
	ANSWERED(FIRST + 2, RESULT_BAD_TOKEN);
	UNTOUCHED(lab.near.memory, 8);
}

Test(operations, notice_and_immediate_wait_for_the_last_byte)
{
	const uint16_t parted = REQUEST_LENGTH | REQUEST_PLACE;
	uint64_t *word = (uint64_t *)(lab.near.memory + 64);

	*word = 0;
	for (unsigned int copy = 0; copy < 2; copy++)
		SAY(FLOW,
		    REQUEST(WIRE_OP_WRITE, FIRST, parted | REQUEST_NOTIFY, 8, U64(24), PLACE(0),
			    PLACE(64), U64(VALUE)),
		    MORE(FIRST, 16, 8));
	cr_assert_eq(*word, 0);
	SAY(FLOW, MORE(FIRST, 8, 8));
	cr_assert_eq(*word, VALUE);
	for (unsigned int copy = 0; copy < 2; copy++)
		SAY(FLOW,
		    WRITE_WITH(REQUEST_NOTIFY | REQUEST_ADD, FIRST + 1, 0, 0, PLACE(64), U64(5)));
	cr_assert_eq(*word, VALUE + 5);

	/* Two pieces of 4 bytes, 10 apart. The second frame has a part of each. */
	SAY(FLOW, REQUEST(WIRE_OP_WRITE, FIRST + 2, parted | REQUEST_IMMEDIATE | REQUEST_STRIDE, 0,
			  U64(8), PLACE(100), U64(VALUE), U64(4), U64(10), U16(0x6261)));
	cr_assert_eq(lab.near.unasked[WHARF_OP_WRITTEN], 0);
	for (unsigned int copy = 0; copy < 2; copy++)
		SAY(FLOW, MORE(FIRST + 2, 2, 6));
	cr_assert_eq(lab.near.unasked[WHARF_OP_WRITTEN], 1);
	cr_assert(lab.near.last_unasked.immediate == VALUE && lab.near.last_unasked.length == 8);
	SAME(lab.near.memory + 100, "ab", 2);
	SAME(lab.near.memory + 102, lab.story, 2);
	UNTOUCHED(lab.near.memory + 104, 6);
	SAME(lab.near.memory + 110, lab.story + 2, 4);
}

Test(operations, atomic_runs_once_and_its_old_value_is_sent_again)
{
	const struct frame head =
		ATOMIC(FIRST, 0, 8, WHARF_ATOMIC_ADD, WHARF_TYPE_UINT64, 1, 1, 0, U32(5));
	const struct frame rest = FRAME(FRAME_MORE, 0, 0, U32(FIRST), U64(4), U32(0));
	const struct frame old = FRAME(FRAME_DATA, 0, 0, U64(FIRST), U64(0), U64(VALUE));
	uint64_t *word = (uint64_t *)lab.near.memory;

	*word = VALUE;
	SAY(FLOW, head, head);
	cr_assert_eq(*word, VALUE);
	SAY(FLOW, rest, head, rest);
	cr_assert_eq(puppet_heard(FRAMES(old)), 1);
	ANSWERED(FIRST, RESULT_OK);

	puppet_lose_all();
	cr_assert_eq(puppet_heard(FRAMES(old)), 1);
	ANSWERED(FIRST, RESULT_OK);

	SAY(FLOW, RELEASE(SUBJECT_MEMORY, FIRST), head, rest);
	cr_assert_eq(node_stats(&lab.near).transfers, 0);
	puppet_lose_all();
	cr_assert_eq(puppet_heard(FRAMES(old)), 0);
	cr_assert_eq(*word, VALUE + 5);
}

Test(operations, fetching_atomic_ends_with_its_data)
{
	uint64_t old[2] = {0};
	ticket adds[2] = {0};

	for (size_t i = 0; i < RTE_DIM(adds); i++)
		OK(wharf_fetch_add(lab.near.endpoint, lab.near.peer, &old[i], 1, lab.far.region,
				   &adds[i]));
	lab_run(0);
	SAY(FLOW, OUTCOME(RESULT_OK, FIRST, 2));
	cr_assert(is_pending(&adds[0]) && is_pending(&adds[1]));
	SAY(FLOW, DATA(SUBJECT_MEMORY, FIRST + 1, 0, 9), DATA(SUBJECT_MEMORY, FIRST, 0, 8));
	AWAIT(&adds[0], OK);
	SAME(&old[0], lab.story, 8);
	HEARD(RELEASE(SUBJECT_MEMORY, FIRST));
	AWAIT(&adds[1], RESPONSE_LENGTH);
	cr_assert(adds[1].effect == WHARF_EFFECT_UNKNOWN && old[1] == 0);
}

Test(operations, write_with_an_immediate_waits_for_credit)
{
	const uint64_t last = FIRST + WIRE_BASE_CREDIT;
	const struct frame starved = WRITE_WITH(REQUEST_IMMEDIATE, last, 0, 8, U64(VALUE));

	for (uint64_t number = FIRST; number <= last; number++)
		POST(lab.near.endpoint, STORY(WRITE, 8), .peer = lab.near.peer,
		     .flags = WHARF_IMMEDIATE, .remote = lab.near.region, .value = VALUE);
	lab_run(ROUND_TRIP);
	HEARD(WRITE_WITH(REQUEST_IMMEDIATE, last - 1, 0, 8, U64(VALUE)));
	cr_assert_eq(puppet_heard(FRAMES(starved)), 0);
	SAY(FLOW, OUTCOME(RESULT_OK, FIRST, 1));
	HEARD(starved);
}
