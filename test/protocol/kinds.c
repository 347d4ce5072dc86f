/* Endpoints that are not plain: groups, unreliable ones, and those with a token or few slots. */
#include "puppet.h"

#define OTHER	 1 /* The id of the endpoint under test. */
#define TO_OTHER BETWEEN(0, OTHER)

#define DEPTH 4
#define POOL  8
#define FLOOD 100

TestSuite(kinds, .init = puppet_set_up_connected, .fini = lab_close);

Test(kinds, token_holds_for_the_requests_after_it)
{
	OPEN(.id = OTHER, .policy = WHARF_POLICY_PLAIN, .token = 77);
	SAY(TO_OTHER, WRITE(FIRST, 8, 8), STEP(WIRE_OP_TOKEN, FIRST + 1, 77, 0),
	    WRITE(FIRST + 2, 0, 8), STEP(WIRE_OP_TOKEN, FIRST + 3, 78, 0), WRITE(FIRST + 4, 8, 8));
	for (unsigned int i = 0; i <= 4; i++)
		ANSWERED(FIRST + i, i % 4 == 0 ? RESULT_BAD_TOKEN : RESULT_OK);
	SAME(lab.near.memory, lab.story, 8);
	UNTOUCHED(lab.near.memory + 8, 8);
}

Test(kinds, group_answers_with_these_bytes)
{
	struct wharf_endpoint *group = OPEN(.id = OTHER, .kind = WHARF_KIND_GROUP);
	static const char golden[MEMBERS_SIZE] =
		"\2\0\0\0" /* The count. Zeros follow the last. */
		"\0\0\0\0\0\0\0\0\0\0\xff\xff\xc6\x12\x00\x01\xe8\x1c\5\0\0\0"
		"\0\0\0\0\0\0\0\0\0\0\xff\xff\xc6\x12\x00\x02\xe8\x1c\0\0\0\0";
	size_t got = 0;

	OK(wharf_group_add(group, OPEN(.id = 5)));
	OK(wharf_group_add(group, lab.far.endpoint));
	SAY(TO_OTHER, RESOLVE(FIRST));
	for (unsigned int i = 0; i < lab.logged; i++) {
		const struct wire_data *data = frame_in(lab_entry(i), FRAME_DATA, NULL);
		size_t size;

		if (data == NULL)
			continue;
		size = le16(data->frame.length) - sizeof(*data);
		cr_assert(le64(data->offset) == got && size <= sizeof(golden) - got);
		SAME(data + 1, golden + got, size);
		got += size;
	}
	cr_assert_eq(got, sizeof(golden));

	SAY(TO_OTHER, MESSAGE(FIRST + 1, 8), FLOW, RESOLVE(FIRST));
	ANSWERED(FIRST + 1, RESULT_WRONG_KIND);
	ANSWERED(FIRST, RESULT_WRONG_KIND);
}

Test(kinds, wrong_list_of_members_leaves_the_last_in_place)
{
	static const struct {
		enum wharf_status status;
		uint32_t count;
		struct field member[5];
	} cases[] = {
		{WHARF_STATUS_OK, 2, {MEMBER(198, 18, 0, 2, 7400, 0)}},
		{WHARF_STATUS_RESPONSE_LENGTH, 65, {MEMBER(198, 18, 0, 2, 7400, 0)}},
		{WHARF_STATUS_RESPONSE_LENGTH, UINT32_MAX, {MEMBER(198, 18, 0, 2, 7400, 0)}},
		{WHARF_STATUS_REMOTE_OPERATION, 2, {MEMBER(198, 18, 0, 2, 0, 0)}},
		{WHARF_STATUS_REMOTE_OPERATION, 2, {MEMBER(0, 0, 0, 0, 7400, 0)}},
		{WHARF_STATUS_REMOTE_OPERATION, 2, {MEMBER(224, 0, 0, 1, 7400, 0)}},
		{WHARF_STATUS_REMOTE_OPERATION, 2, {MEMBER(255, 255, 255, 255, 7400, 0)}},
		/* 2001:db8::1, which this loop cannot reach. */
		{WHARF_STATUS_REMOTE_OPERATION,
		 2,
		 {U64(0xb80d0120), U32(0), U32(1 << 24), U16(7400), U32(0)}},
	};
	const uint16_t begun = 4 + 2 * MEMBER_SIZE;
	struct wharf_address address;
	wharf_peer_t members[2];

	for (size_t i = 0; i < RTE_DIM(cases); i++) {
		const ticket *resolve =
			POST(lab.near.endpoint, .op = WHARF_OP_RESOLVE, .peer = lab.near.peer);
		struct frame list = FRAME(FRAME_DATA, 0, 0, U64(FIRST + i), U64(0),
					  U32(cases[i].count), MEMBER(198, 18, 0, 9, 9, 5 + i));

		memcpy(&list.fields[8], cases[i].member, sizeof(cases[i].member));
		lab_run(0);
		SAY(FLOW, list);
		cr_assert(is_pending(resolve));
		SAY(FLOW, DATA(SUBJECT_MEMORY, FIRST + i, begun, MEMBERS_SIZE - begun));
		lab_await(HERE, resolve, cases[i].status);
		HEARD(RELEASE(SUBJECT_MEMORY, FIRST + i));
		cr_assert_eq(wharf_group_members(lab.near.loop, lab.near.peer, members, 2), 2);
		OK(wharf_peer_query(lab.near.loop, members[0], &address, NULL));
		cr_assert(address.port == 9 && address.endpoint == 5, "case %zu", i);
	}
	OK(wharf_peer_query(lab.near.loop, members[1], &address, NULL));
	SAME(address.ip, lab.far.address.ip, sizeof(address.ip));
}

Test(kinds, datagram_has_these_bytes_and_is_never_sent_again)
{
	struct wharf_endpoint *endpoint = OPEN(.id = OTHER, .kind = WHARF_KIND_UNRELIABLE);
	const struct frame datagram = FRAME(0x8b, 1, 8, U32(FIRST), U16(1), U16(0x420), U64(77));

	AWAIT(POST(endpoint, .op = WHARF_OP_SEND, .flags = WHARF_IMMEDIATE | WHARF_SOLICITED,
		   .peer = lab.near.peer, .buffer = (void *)lab.story, .length = 8, .value = 77),
	      OK);
	HEARD(BETWEEN(OTHER, 0), datagram);
	puppet_lose_all();
	cr_assert_eq(node_stats(&lab.near).retransmits, 1);
	cr_assert_eq(puppet_heard(FRAMES(datagram)), 0);
}

Test(kinds, datagram_is_taken_once_or_dropped)
{
	struct wharf_endpoint *endpoint = OPEN(.id = OTHER, .kind = WHARF_KIND_UNRELIABLE);
	const ticket *reliable = node_receive(&lab.near, blank(8), 8);
	uint8_t *buffer = blank(8);
	const ticket *first;
	const ticket *second;

	SAY(TO_OTHER, DATAGRAM(0, 1));
	first = POST(endpoint, .op = WHARF_OP_RECEIVE, .buffer = buffer, .length = 8);
	second = POST(endpoint, .op = WHARF_OP_RECEIVE, .buffer = blank(8), .length = 8);
	SAY(FLOW, DATAGRAM(0, 2), TO_OTHER, DATAGRAM(REQUEST_TAG, 3, U64(0)),
	    DATAGRAM(REQUEST_LENGTH, 4, U64(99)),
	    FRAME(FRAME_DATAGRAM, WIRE_OP_END, 5, U32(0), U16(1), U16(0)), MESSAGE(FIRST, 6));
	ANSWERED(FIRST, RESULT_WRONG_KIND);
	cr_assert_eq(node_stats(&lab.near).dropped_unreceived, 5);
	SAY(TO_OTHER, DATAGRAM(REQUEST_IMMEDIATE, 7));
	cr_assert_eq(node_stats(&lab.near).dropped_malformed, 1);

	SAY(TO_OTHER, DATAGRAM(REQUEST_IMMEDIATE, 8, U64(77)));
	AWAIT(first, OK);
	cr_assert(first->length == 8 && first->immediate == 77);
	SAME(buffer, lab.story, 8);
	puppet.next_packet--;
	SAY(TO_OTHER, DATAGRAM(REQUEST_IMMEDIATE, 8, U64(77)));
	cr_assert(is_pending(second) && is_pending(reliable));

	/* A packet that goes unacknowledged is not remembered, so a copy is read again. */
	for (unsigned int copy = 0; copy < 2; copy++) {
		SAY(TO_OTHER, DATAGRAM(0, 8), FLOW, NOP(FIRST + 2 * WIRE_FLOW_WINDOW));
		puppet.next_packet--;
		if (copy == 0)
			first = POST(endpoint, .op = WHARF_OP_RECEIVE, .buffer = buffer,
				     .length = 8);
	}
	cr_assert(is_pending(first), "a datagram was delivered twice");
}

/* Opens an endpoint with a multi-receive, whose receives complete where nobody polls. */
static struct wharf_cq *
open_unpolled(enum wharf_kind kind)
{
	const struct wharf_cq_options options = {.size = sizeof(options), .depth = DEPTH};
	struct wharf_cq *cq;

	OK(wharf_cq_open(lab.near.loop, &options, &cq));
	POST(OPEN(.id = OTHER, .kind = kind, .receive_cq = cq, .hold_messages = POOL),
	     .op = WHARF_OP_RECEIVE, .flags = WHARF_MULTI, .buffer = blank(KIB), .length = KIB);
	return cq;
}

/* Returns how many there were. Their immediates must count up from `first`. */
static unsigned int
drain(struct wharf_cq *cq, uint64_t first)
{
	struct wharf_completion completion;
	unsigned int count = 0;

	for (; OK(wharf_cq_poll(cq, &completion, 1)) > 0; count++)
		cr_assert(completion.status == WHARF_STATUS_OK &&
			  completion.immediate == first + count);
	lab_run(ROUND_TRIP);
	return count;
}

Test(kinds, credit_bounds_completions_that_have_no_slot)
{
	const unsigned int most = DEPTH + POOL + WIRE_BASE_CREDIT;
	struct wharf_cq *cq = open_unpolled(WHARF_KIND_RELIABLE);

	/* Messages, and then writes, which also shows that the credit has come back. */
	for (uint64_t first = FIRST; first <= FIRST + FLOOD; first += FLOOD) {
		for (unsigned int i = 0; i < FLOOD; i++) {
			lab_forget();
			if (first == FIRST)
				SAY(TO_OTHER, REQUEST(WIRE_OP_SEND, first + i, REQUEST_IMMEDIATE, 1,
						      U64(first + i)));
			else
				SAY(TO_OTHER,
				    WRITE_WITH(REQUEST_IMMEDIATE, first + i, i, 1, U64(first + i)));
			ANSWERED(first + i, i < most ? RESULT_OK : RESULT_FAILED);
			puppet_acknowledge();
		}
		cr_assert_eq(drain(cq, first), most);
	}
	SAME(lab.near.memory + most - 1, lab.story, 1);
	UNTOUCHED(lab.near.memory + most, FLOOD - most);
}

Test(kinds, datagrams_do_not_line_up_for_slots)
{
	struct wharf_cq *cq = open_unpolled(WHARF_KIND_UNRELIABLE);

	for (unsigned int i = 0; i < FLOOD; i++)
		SAY(TO_OTHER, DATAGRAM(REQUEST_IMMEDIATE, 1, U64(i)));
	cr_assert_eq(drain(cq, 0), DEPTH + 1);
	cr_assert_eq(node_stats(&lab.near).dropped_unreceived, FLOOD - DEPTH - 1);
}

Test(datagram_tokens, one_that_a_token_overtakes_is_not_admitted_by_it,
     .init = puppet_set_up_connected, .fini = lab_close)
{
	struct wharf_endpoint *guarded = OPEN(.id = 1, .kind = WHARF_KIND_UNRELIABLE,
					      .policy = WHARF_POLICY_PLAIN, .token = 7);
	const ticket *receive =
		POST(guarded, .op = WHARF_OP_RECEIVE, .buffer = blank(8), .length = 8);
	struct frame datagram = DATAGRAM(0, 8);

	SAY(BETWEEN(0, 1), STEP(WIRE_OP_TOKEN, FIRST, 7, 0));
	datagram.fields[0].value = FIRST;
	SAY(BETWEEN(0, 1), datagram);
	cr_assert(is_pending(receive) && node_stats(&lab.near).dropped_unreceived == 1);
	datagram.fields[0].value = FIRST + 1;
	SAY(BETWEEN(0, 1), datagram);
	AWAIT(receive, OK);
}
