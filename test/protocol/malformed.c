/*
 * Packets whose checksum is right and whose frames are wrong. Each meets a new loop that has a
 * request of every kind in flight, must change nothing, and must leave all of them able to finish.
 */
#include "puppet.h"

#define SIZE	100
#define OFFERED (EAGER_BYTES + 1)

/* The loop's requests, by number. */
#define ITS_WRITE FIRST
#define ITS_READ  (FIRST + 1)
#define ITS_OFFER (FIRST + 2)
#define UNSENT	  (FIRST + 3)

#define LAST_BYTE (REGION_BYTES - 1)

/* Beside the results with which a request is refused. */
enum {
	MALFORMED = -9, /* Counted, and not acknowledged. */
	NO_ROOM,	/* Counted apart, and not acknowledged. */
	IGNORED,	/* Acknowledged: it might have been a late copy. */
};

#define TRY(fate, ...) try(HERE, fate, FRAMES(__VA_ARGS__))

static struct {
	const ticket *write, *read, *offer, *receive;
	uint8_t *read_buffer, *receive_buffer;
} scene;

static void
set_scene(void)
{
	puppet_set_up_connected();
	scene.read_buffer = blank(SIZE);
	scene.receive_buffer = blank(SIZE);
	scene.receive = node_receive(&lab.near, scene.receive_buffer, SIZE);
	scene.write = node_write(&lab.near, SIZE, lab.far.region);
	scene.read = node_read(&lab.near, scene.read_buffer, SIZE, lab.far.region);
	scene.offer = node_send(&lab.near, OFFERED);
	lab_run(0);
	cr_assert_eq(lab.logged, 2);
}

TestSuite(malformed, .init = set_scene, .fini = lab_close);

static void
check_unharmed(const char *where)
{
	cr_assert(is_pending(scene.write) && is_pending(scene.read) && is_pending(scene.offer) &&
			  is_pending(scene.receive),
		  "%s: a request completed", where);
	bytes_check_blank(where, lab.near.memory, REGION_BYTES);
	bytes_check_blank(where, scene.read_buffer, SIZE);
	bytes_check_blank(where, scene.receive_buffer, SIZE);
	for (unsigned int i = 0; i < lab.logged; i++)
		cr_assert_null(frame_in(lab_entry(i), FRAME_DATA, NULL), "%s: bytes leaked", where);
}

/* The puppet gives up its first request, whatever became of it, and behaves from then on. */
static void
check_working(const char *where)
{
	SAY(FLOW, RELEASE(SUBJECT_MESSAGE, FIRST), WRITE(FIRST + 1, 0, SIZE),
	    OUTCOME(RESULT_OK, ITS_WRITE, 3), DATA(SUBJECT_MEMORY, ITS_READ, 0, SIZE));
	lab_await(where, scene.write, WHARF_STATUS_OK);
	lab_await(where, scene.read, WHARF_STATUS_OK);
	lab_await(where, scene.offer, WHARF_STATUS_OK);
	bytes_check_same(where, scene.read_buffer, lab.story, SIZE);
	bytes_check_same(where, lab.near.memory, lab.story, SIZE);
}

/* The scene is the same each time, so a region's key and token outlast it. */
static void
try(const char *where, int fate, const struct frame *frames)
{
	puppet_say(frames);
	cr_assert_eq(node_stats(&lab.near).dropped_malformed, fate == MALFORMED,
		     "%s: wrongly counted", where);
	cr_assert_eq(node_stats(&lab.near).dropped_no_room, fate == NO_ROOM, "%s: wrongly refused",
		     where);
	cr_assert_eq(puppet_was_acknowledged(), fate >= IGNORED, "%s: wrongly acknowledged", where);
	if (fate >= 0)
		cr_assert_eq(puppet_result(FIRST), fate, "%s: result %d", where,
			     puppet_result(FIRST));
	check_unharmed(where);
	check_working(where);
	lab_close();
	set_scene();
}

/* The write before the wrong frame must not land either. */
static void
try_after_a_write(struct frame frame, const char *how)
{
	char where[64];

	snprintf(where, sizeof(where), "frame %#x, %s", frame.type, how);
	try(where, MALFORMED, FRAMES(FLOW, WRITE(FIRST, 0, 8), frame));
}

Test(malformed, every_frame_cut_or_overlong_or_with_no_flow)
{
	const struct frame least[] = {
		BARE(FRAME_PING, 0),
		ACK(FIRST, 1),
		FLOW,
		MESSAGE(FIRST + 1, 0),
		MORE(FIRST + 1, 0, 0),
		OUTCOME(RESULT_OK, ITS_WRITE, 1),
		DONE(ITS_WRITE, 1),
		PULL(ITS_OFFER, 1),
		DATA(SUBJECT_MEMORY, ITS_READ, 0, 0),
		RELEASE(SUBJECT_MEMORY, FIRST),
		RECALL(FIRST_CREDIT),
		RETURN(1),
		DATAGRAM(0, 0),
		HANG_UP(0, 1),
		RAIL(RAIL_OFFER, 1, PURPOSE_LOANS),
		LOAN(SUBJECT_MEMORY, ITS_READ, 0, 1, WINDOW(1, 0, 0)),
		REPAY(SUBJECT_MESSAGE, ITS_OFFER, 1),
		LEASE(WHARF_ACCESS_READ, 0, 1, RANGE(0, 1), WINDOW(1, 0, 0)),
	};

	cr_assert_eq(RTE_DIM(least), FRAME_TYPE_END - FRAME_PING, "a frame type has no case");
	for (size_t i = 0; i < RTE_DIM(least); i++) {
		struct frame frame = least[i];
		int size = 4;

		for (unsigned int field = 0; field < FIELDS_MAX; field++)
			size += frame.fields[field].size;
		for (frame.cut = 1; frame.cut < size; frame.cut++)
			try_after_a_write(frame, "cut short");
		frame.cut = 0;
		frame.lie = 1;
		try_after_a_write(frame, "a byte past the end");
		frame.lie = UINT16_MAX - size;
		try_after_a_write(frame, "of the greatest length");
		frame.lie = -size;
		try_after_a_write(frame, "of no length");
		if (frame.type > FRAME_FLOW)
			TRY(MALFORMED, least[i], FLOW, WRITE(FIRST, 0, 8));
	}
}

Test(malformed, unknown_required_frame)
{
	try_after_a_write((struct frame)BARE(FRAME_TYPE_END, 20), "unknown");
	try_after_a_write((struct frame)BARE(0xff, 0), "unknown");
}

Test(malformed, ack)
{
	struct frame too_many = ACK(FIRST + 1, 1);

	TRY(IGNORED, ACK(FIRST + 1, 2));
	TRY(MALFORMED, ACK(FIRST, 1), ACK(FIRST + 1, 1));
	TRY(MALFORMED, ACK(FIRST + 2, 1));
	TRY(MALFORMED, ACK(FIRST + INT32_MAX, 1));
	TRY(MALFORMED, ACK(FIRST - 1, 1));
	TRY(MALFORMED, ACK(FIRST + 1, 0));
	TRY(MALFORMED, ACK(FIRST + 1, 3));
	TRY(MALFORMED, FRAME(FRAME_ACK, 0, 0, U32(FIRST + 1), U32(0), U32(0), U16(1),
			     U16(UINT16_MAX), U16(1), U16(0)));
	too_many.payload = 4 * WIRE_ACK_RANGES_MAX;
	TRY(MALFORMED, too_many);
}

Test(malformed, request)
{
	/* Fields that its options promise, and that it lacks. */
	TRY(MALFORMED, FLOW, REQUEST(WIRE_OP_SEND, FIRST, REQUEST_LENGTH, 7));
	TRY(MALFORMED, FLOW, REQUEST(WIRE_OP_WRITE, FIRST, REQUEST_PLACE, 23));
	TRY(MALFORMED, FLOW,
	    REQUEST(WIRE_OP_READ, FIRST, REQUEST_LENGTH | REQUEST_RANGES, 3, U64(8)));
	/* Options that do not go together. */
	TRY(MALFORMED, FLOW, REQUEST(WIRE_OP_WRITE, FIRST, 0, 8));
	TRY(MALFORMED, FLOW,
	    REQUEST(WIRE_OP_SEND, FIRST, REQUEST_PLACE | REQUEST_TAG, 8, PLACE(0), U64(0)));
	TRY(MALFORMED, FLOW, REQUEST(WIRE_OP_SEND, FIRST, REQUEST_OFFER, 0));
	TRY(MALFORMED, FLOW, LISTED(WIRE_OP_SEND, FIRST, 8, 1, 8, RANGE(0, 8)));
	TRY(MALFORMED, FLOW, REQUEST(WIRE_OP_WRITE, FIRST, REQUEST_RANGES, 8, U32(1), RANGE(0, 8)));
	TRY(MALFORMED, FLOW,
	    REQUEST(WIRE_OP_WRITE, FIRST, REQUEST_PLACE | REQUEST_OFFER, 0, PLACE(0)));
	/* More bytes than it may have. */
	TRY(MALFORMED, FLOW, LONG_MESSAGE(FIRST, 7, 8));
	TRY(MALFORMED, FLOW, LONG_MESSAGE(FIRST, WIRE_LENGTH_MAX + 1, 8));
	TRY(MALFORMED, FLOW, OFFER(FIRST, UINT64_MAX));
	TRY(MALFORMED, FLOW,
	    REQUEST(WIRE_OP_SEND, FIRST, REQUEST_LENGTH | REQUEST_OFFER, 1, U64(8)));
	TRY(MALFORMED, FLOW, ACCESS(WIRE_OP_WRITE, FIRST, 0, 7, 8));
	TRY(MALFORMED, FLOW, ACCESS(WIRE_OP_READ, FIRST, 0, 8, 1));
	/* Out of turn. */
	TRY(IGNORED, FLOW, WRITE(FIRST - 1, 0, 8), MESSAGE(FIRST - 2, 8));
	TRY(IGNORED, FLOW, WRITE(FIRST + WIRE_FLOW_WINDOW, 0, 8), MESSAGE(FIRST + 3, 8));
	TRY(NO_ROOM, FLOW, WRITE(FIRST + WIRE_FLOW_WINDOW + 1, 0, 8));
	TRY(NO_ROOM, FLOW, WRITE(FIRST + INT32_MAX, 0, 8));
}

Test(malformed, access)
{
	const struct wharf_remote region = lab.near.region;

	for (enum wire_op op = WIRE_OP_WRITE; op <= WIRE_OP_READ; op++) {
		uint16_t payload = op == WIRE_OP_WRITE ? 2 : 0;

		TRY(RESULT_BAD_BOUNDS, FLOW, ACCESS(op, FIRST, LAST_BYTE, 2, payload));
		TRY(RESULT_BAD_BOUNDS, FLOW, ACCESS(op, FIRST, UINT64_MAX, 2, payload));
		TRY(RESULT_BAD_BOUNDS, FLOW, ACCESS(op, FIRST, REGION_BYTES + 1, 0, 0));
		TRY(RESULT_BAD_BOUNDS, FLOW, ACCESS(op, FIRST, 0, REGION_BYTES + 1, payload));
		TRY(RESULT_BAD_BOUNDS, FLOW,
		    ACCESS(op, FIRST, -WIRE_LENGTH_MAX, WIRE_LENGTH_MAX, payload));
		TRY(RESULT_BAD_KEY, FLOW,
		    REQUEST(op, FIRST, REQUEST_LENGTH | REQUEST_PLACE, payload, U64(2),
			    U64(region.key + 1), U64(region.token), U64(0)));
		TRY(RESULT_BAD_TOKEN, FLOW,
		    REQUEST(op, FIRST, REQUEST_LENGTH | REQUEST_PLACE, payload, U64(2),
			    U64(region.key), U64(region.token + 1), U64(0)));
	}
	TRY(RESULT_NO_ENDPOINT, BETWEEN(0, UINT32_MAX), WRITE(FIRST, 0, 8));
	/* The region does not let its token be revoked, and so the message is not delivered. */
	TRY(RESULT_BAD_RIGHTS, FLOW, REQUEST(WIRE_OP_SEND, FIRST, REQUEST_PLACE, 8, PLACE(0)));
}

Test(malformed, stride_and_notice)
{
	static const struct {
		uint64_t offset, piece, stride;
	} strides[] = {
		{0, 0, 4},
		{0, 4, 0},
		{0, 4, 3},
		{0, 5, 8},
		{0, 24, 24},
		{1, 4, (REGION_BYTES - 4) / 2},
		/* In 64 bits, these come round to the beginning. */
		{0, 4, UINT64_C(1) << 63},
		{0, 6, UINT64_MAX - 2},
	};

	for (size_t i = 0; i < 2 * RTE_DIM(strides); i++) {
		const enum wire_op op = WIRE_OP_WRITE + i % 2;

		TRY(RESULT_BAD_BOUNDS, FLOW,
		    REQUEST(op, FIRST, REQUEST_LENGTH | REQUEST_PLACE | REQUEST_STRIDE,
			    op == WIRE_OP_WRITE ? 12 : 0, U64(12), PLACE(strides[i / 2].offset),
			    U64(strides[i / 2].piece), U64(strides[i / 2].stride)));
	}
	TRY(MALFORMED, FLOW,
	    REQUEST(WIRE_OP_WRITE, FIRST, REQUEST_LENGTH | REQUEST_RANGES | REQUEST_STRIDE, 8,
		    U64(8), U32(2), U64(4), U64(4), RANGE(0, 4), RANGE(8, 4)));
	/* A notice that would be refused keeps the data out too. */
	for (uint16_t options = REQUEST_NOTIFY; options <= (REQUEST_NOTIFY | REQUEST_ADD);
	     options += REQUEST_ADD) {
		TRY(RESULT_BAD_ALIGNMENT, FLOW,
		    WRITE_WITH(options, FIRST, 0, 8, PLACE(12), U64(1)));
		TRY(RESULT_BAD_BOUNDS, FLOW,
		    WRITE_WITH(options, FIRST, 0, 8, PLACE(REGION_BYTES), U64(1)));
		TRY(RESULT_BAD_TOKEN, FLOW,
		    WRITE_WITH(options, FIRST, 0, 8, U64(lab.near.region.key), U64(0), U64(8),
			       U64(1)));
	}
}

#define ADD(offset, length, arrays, payload)                                                       \
	ATOMIC(FIRST, offset, length, WHARF_ATOMIC_ADD, WHARF_TYPE_UINT64, arrays, 1, payload)

Test(malformed, atomic)
{
	TRY(MALFORMED, FLOW, ADD(0, 0, 1, 0));
	TRY(MALFORMED, FLOW, ADD(0, WIRE_ATOMIC_MAX + 8, 1, 8));
	TRY(MALFORMED, FLOW, ADD(0, UINT64_C(1) << 63, 2, 0));
	TRY(MALFORMED, FLOW, ADD(0, 8, 3, 24));
	TRY(MALFORMED, FLOW, ADD(0, 8, 1, 9));
	TRY(MALFORMED, FLOW, ADD(0, 8, 1, 4), MORE(FIRST, 4, 5));
	TRY(IGNORED, FLOW, ADD(0, 8, 1, 7));
	TRY(RESULT_UNSUPPORTED, FLOW, ADD(0, 12, 1, 12));
	TRY(RESULT_UNSUPPORTED, FLOW, ADD(0, 8, 0, 0));
	TRY(RESULT_UNSUPPORTED, FLOW, ADD(0, 8, 2, 8), MORE(FIRST, 8, 8));
	TRY(RESULT_UNSUPPORTED, FLOW,
	    ATOMIC(FIRST, 0, 8, WHARF_ATOMIC_COMPARE_SWAP, WHARF_TYPE_UINT64, 1, 1, 8));
	TRY(RESULT_UNSUPPORTED, FLOW, ATOMIC(FIRST, 0, 8, 0, WHARF_TYPE_UINT64, 1, 1, 8));
	TRY(RESULT_UNSUPPORTED, FLOW, ATOMIC(FIRST, 0, 8, 0xff, WHARF_TYPE_UINT64, 2, 1, 16));
	TRY(RESULT_UNSUPPORTED, FLOW, ATOMIC(FIRST, 0, 8, WHARF_ATOMIC_ADD, 0, 1, 1, 8));
	TRY(RESULT_UNSUPPORTED, FLOW, ATOMIC(FIRST, 0, 8, WHARF_ATOMIC_ADD, 0xff, 1, 1, 8));
	TRY(RESULT_UNSUPPORTED, FLOW,
	    ATOMIC(FIRST, 0, 8, WHARF_ATOMIC_XOR, WHARF_TYPE_DOUBLE, 1, 1, 8));
	TRY(RESULT_BAD_ALIGNMENT, FLOW, ADD(4, 8, 1, 8));
	TRY(RESULT_BAD_BOUNDS, FLOW, ADD(REGION_BYTES - 8, 16, 1, 16));
	TRY(RESULT_BAD_BOUNDS, FLOW, ADD(UINT64_MAX - 7, 16, 1, 8), MORE(FIRST, 8, 8));
}

Test(malformed, list_of_ranges)
{
	for (enum wire_op op = WIRE_OP_WRITE; op <= WIRE_OP_READ; op++) {
		uint16_t payload = op == WIRE_OP_WRITE ? 8 : 0;

		TRY(MALFORMED, FLOW, LISTED(op, FIRST, 8, 0, payload));
		TRY(MALFORMED, FLOW, LISTED(op, FIRST, 8, WIRE_RANGES_MAX + 1, 0, RANGE(0, 8)));
		/* In 32 bits, the size of this list is that of one range. */
		TRY(MALFORMED, FLOW, LISTED(op, FIRST, 8, (1 << 27) + 1, payload, RANGE(0, 8)));
		TRY(MALFORMED, FLOW, LISTED(op, FIRST, 8, 1, payload + 1, RANGE(0, 8)));
		TRY(RESULT_BAD_BOUNDS, FLOW,
		    LISTED(op, FIRST, 8, 2, payload, RANGE(0, 4), RANGE(8, 3)));
		TRY(RESULT_BAD_BOUNDS, FLOW,
		    LISTED(op, FIRST, 8, 2, payload, RANGE(0, 4), RANGE(8, 5)));
		TRY(RESULT_BAD_BOUNDS, FLOW,
		    LISTED(op, FIRST, 8, 2, payload, RANGE(0, 9), RANGE(8, UINT64_MAX)));
		TRY(RESULT_BAD_BOUNDS, FLOW,
		    LISTED(op, FIRST, 8, 2, payload, RANGE(0, 6), RANGE(LAST_BYTE, 2)));
	}
	/* Payload for a list that is not whole, and so not checked. */
	TRY(IGNORED, FLOW, LISTED(WIRE_OP_WRITE, FIRST, 8, 2, 0, RANGE(0, 4)), MORE(FIRST, 64, 4));
}

Test(malformed, more)
{
	const struct frame heads[] = {ACCESS(WIRE_OP_WRITE, FIRST, 0, SIZE, 0),
				      LONG_MESSAGE(FIRST, SIZE, 0),
				      LISTED(WIRE_OP_WRITE, FIRST, SIZE - 32, 1, 0)};

	for (size_t i = 0; i < RTE_DIM(heads); i++) {
		TRY(MALFORMED, FLOW, heads[i], MORE(FIRST, SIZE - 7, 8));
		TRY(MALFORMED, FLOW, heads[i], MORE(FIRST, SIZE + 1, 0));
		TRY(MALFORMED, FLOW, heads[i], MORE(FIRST, UINT64_MAX - 3, 8));
		/* The same number again, as something else. */
		TRY(MALFORMED, FLOW, heads[i], MESSAGE(FIRST, SIZE + 1));
		TRY(MALFORMED, FLOW, heads[i], REQUEST(WIRE_OP_END, FIRST, 0, 8));
	}
	TRY(IGNORED, FLOW, MORE(FIRST, 0, 8), MORE(FIRST - 1, 0, 8));
}

Test(malformed, parked_frame_is_checked_in_its_turn)
{
	SAY(FLOW, MORE(FIRST, SIZE - 7, 8));
	SAY(FLOW, ACCESS(WIRE_OP_WRITE, FIRST, 0, SIZE, 0));
	cr_assert_eq(node_stats(&lab.near).dropped_malformed, 1);
	cr_assert_eq(node_stats(&lab.near).parked_bytes, 0);
	check_unharmed(HERE);
	check_working(HERE);
}

Test(malformed, frames_that_never_come_due_fill_only_their_pool)
{
	for (unsigned int i = 0; i < WIRE_FLOW_WINDOW - 3; i++) {
		lab_forget();
		SAY(FLOW, MESSAGE(FIRST + 3 + i, 1400));
	}
	cr_assert(!puppet_was_acknowledged());
	cr_assert_gt(node_stats(&lab.near).dropped_no_room, 0);
	cr_assert_leq(node_stats(&lab.near).parked_bytes, 4 * MIB);
	check_unharmed(HERE);
	check_working(HERE);
}

Test(malformed, outcome)
{
	TRY(IGNORED, FLOW, OUTCOME(RESULT_OK, UNSENT, 1));
	TRY(IGNORED, FLOW, OUTCOME(RESULT_FAILED, FIRST - 9, 9));
	/* Success alone does not end a read. */
	TRY(IGNORED, FLOW, OUTCOME(RESULT_OK, ITS_READ, 1));
	TRY(MALFORMED, FLOW, OUTCOME(RESULT_OK, UNSENT + 1, 1));
	TRY(IGNORED, FLOW, DONE(FIRST - 9, 9));
	TRY(IGNORED, FLOW, DONE(ITS_READ, 1));
	TRY(MALFORMED, FLOW, DONE(UNSENT + 1, 1));
	TRY(MALFORMED, FLOW, DONE(ITS_WRITE, 5));
	TRY(MALFORMED, FLOW, OUTCOME(RESULT_OK, ITS_WRITE, 5));
	TRY(MALFORMED, FLOW, OUTCOME(RESULT_OK, ITS_WRITE, UINT32_MAX));
	TRY(MALFORMED, FLOW, OUTCOME(RESULT_OK, UINT64_MAX, 2));
	TRY(MALFORMED, FLOW,
	    OUTCOME(RESULT_OK, UNSENT - WIRE_FLOW_WINDOW - 1, WIRE_FLOW_WINDOW + 1));
	/* Another flow has none of these requests. */
	TRY(IGNORED, BETWEEN(1, 0), OUTCOME(RESULT_OK, ITS_WRITE, 1));
}

Test(malformed, only_a_message_can_be_deferred)
{
	SAY(FLOW, OUTCOME(RESULT_DEFERRED, ITS_WRITE, 2), PULL(ITS_WRITE, 8), PULL(ITS_READ, 8));
	AWAIT(scene.write, REMOTE_OPERATION);
	AWAIT(scene.read, REMOTE_OPERATION);
	cr_assert_eq(node_stats(&lab.near).transfers, 0);
}

Test(malformed, pull)
{
	TRY(IGNORED, FLOW, PULL(UNSENT, 8), PULL(UINT64_MAX, 8));
	TRY(MALFORMED, FLOW, PULL(ITS_WRITE, 8));
	TRY(MALFORMED, FLOW, PULL(ITS_READ, 8));
	TRY(MALFORMED, FLOW, PULL(ITS_OFFER, 0));
	TRY(MALFORMED, FLOW, PULL(ITS_OFFER, OFFERED + 1));
	TRY(MALFORMED, FLOW, PULL(ITS_OFFER, UINT64_MAX));
}

Test(malformed, data)
{
	TRY(IGNORED, FLOW, DATA(SUBJECT_MEMORY, UNSENT, 0, 8));
	TRY(IGNORED, FLOW, DATA(SUBJECT_MESSAGE, ITS_READ, 0, 8));
	TRY(MALFORMED, FLOW, DATA(2, ITS_READ, 0, 8));
	TRY(MALFORMED, FLOW, DATA(SUBJECT_MEMORY, ITS_WRITE, 0, 8));
	TRY(MALFORMED, FLOW, DATA(SUBJECT_MEMORY, ITS_OFFER, 0, 8));
}

Test(malformed, data_that_was_not_asked_for_fails_its_request_alone)
{
	static const struct {
		uint64_t offered; /* 0 for the read. */
		uint64_t offset;
		uint16_t size;
	} cases[] = {
		{0, 0, 0},
		{0, 0, SIZE + 1},
		{0, SIZE - 7, 8},
		{0, UINT64_MAX - 3, 8},
		/* A pull ends where the message does, or the receive. */
		{8, 1, 8},
		{2 * SIZE, SIZE - 7, 8},
		{SIZE, 0, 0},
		{SIZE, UINT64_MAX - 3, 8},
	};

	for (size_t i = 0; i < RTE_DIM(cases); i++) {
		const ticket *failed = cases[i].offered > 0 ? scene.receive : scene.read;

		if (cases[i].offered > 0) {
			SAY(FLOW, OFFER(FIRST, cases[i].offered),
			    DATA(SUBJECT_MESSAGE, FIRST, cases[i].offset, cases[i].size));
			ANSWERED(FIRST, RESULT_FAILED | RESULT_PARTIAL);
		} else {
			SAY(FLOW, DATA(SUBJECT_MEMORY, ITS_READ, cases[i].offset, cases[i].size));
			HEARD(RELEASE(SUBJECT_MEMORY, ITS_READ));
		}
		AWAIT(failed, RESPONSE_LENGTH);
		cr_assert_eq(failed->effect, WHARF_EFFECT_NONE);
		cr_assert_eq(node_stats(&lab.near).transfers, 0);
		UNTOUCHED(scene.read_buffer, SIZE);
		UNTOUCHED(scene.receive_buffer, SIZE);
		SAY(FLOW, OUTCOME(RESULT_OK, ITS_WRITE, 3));
		AWAIT(scene.write, OK);
		AWAIT(scene.offer, OK);
		lab_close();
		set_scene();
	}
}

Test(malformed, release_recall_and_return)
{
	TRY(IGNORED, FLOW, RELEASE(SUBJECT_MEMORY, 0), RELEASE(SUBJECT_MESSAGE, FIRST - 1));
	TRY(NO_ROOM, FLOW, RELEASE(SUBJECT_MEMORY, UINT64_MAX));
	TRY(IGNORED, FLOW, RELEASE(0xff, FIRST + 3));
	TRY(IGNORED, FLOW, RECALL(FIRST - 1), RECALL(FIRST + INT32_MAX));
	TRY(IGNORED, FLOW, RETURN(UINT32_MAX));
	TRY(IGNORED, FLOW, RETURN(WIRE_BASE_CREDIT));
	TRY(MALFORMED, FLOW, RETURN(WIRE_BASE_CREDIT + 1));
	TRY(MALFORMED, FLOW, RETURN(INT32_MAX));
}

Test(malformed, message_with_no_credit_is_refused)
{
	TRY(RESULT_FAILED, FLOW, RETURN(WIRE_BASE_CREDIT), MESSAGE(FIRST, 8));

	SAY(FLOW, MESSAGE(FIRST, 8), MESSAGE(FIRST + 1, 8), MESSAGE(FIRST + 2, 8),
	    MESSAGE(FIRST + 3, 8), MESSAGE(FIRST + 4, 8), WRITE(FIRST + 5, 0, 8));
	cr_assert_eq(puppet_result(FIRST + 3), RESULT_OK);
	cr_assert_eq(puppet_result(FIRST + 4), RESULT_FAILED);
	cr_assert_eq(puppet_result(FIRST + 5), RESULT_OK);
	cr_assert_eq(node_stats(&lab.near).held_messages, 3);
}
