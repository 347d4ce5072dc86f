/* A host that takes all it can is refused, keeps the loop small, and leaves room for lab.far. */
#include <malloc.h>

#include "base/address.h"
#include "core/loop.h"
#include "memory_cap.h"
#include "puppet.h"

#define LIMIT(...) limit_near((struct wharf_loop_options){__VA_ARGS__})

#define READ(number) ACCESS(WIRE_OP_READ, number, 0, 8, 0)

TestSuite(limits, .init = puppet_set_up, .fini = lab_close);

static void
limit_near(struct wharf_loop_options options)
{
	struct node *near = &lab.near;

	options.size = sizeof(options);
	options.listen = ":7400";
	OK(wharf_loop_close(near->loop));
	OK(wharf_loop_open(near->device, &options, &near->loop));
	OK(wharf_cq_open(near->loop, NULL, &near->cq));
	node_open_endpoint(near);
}

static void
check_far_is_served(void)
{
	uint8_t *buffer = blank(REGION_BYTES);
	const ticket *receive = POST(lab.near.endpoint, .op = WHARF_OP_RECEIVE,
				     .flags = WHARF_TAGGED, .match.tag = 7);

	AWAIT(POST(lab.far.endpoint, .op = WHARF_OP_SEND, .peer = lab.far.peer,
		   .flags = WHARF_TAGGED, .match.tag = 7),
	      OK);
	AWAIT(receive, OK);
	AWAIT(node_write(&lab.far, REGION_BYTES, lab.near.region), OK);
	AWAIT(node_read(&lab.far, buffer, REGION_BYTES, lab.near.region), OK);
	SAME(buffer, lab.story, REGION_BYTES);
}

static void
move_to(uint8_t host, uint16_t port)
{
	puppet.address.ip[15] = host;
	puppet.address.port = port;
}

/* Returns whether it was accepted. If not, it was refused for a limit, by a smaller packet. */
static bool
try_channel(void)
{
	puppet.remote_id = 0;
	puppet.next_packet = FIRST;
	puppet.id++;
	cr_assert_eq(puppet_greet(PACKET_HELLO), PACKET_CHALLENGE);
	if (puppet_greet(PACKET_CONFIRM) == PACKET_ACCEPT)
		return true;
	cr_assert_eq(le32(header_of(lab_last(&lab.near, PACKET_REFUSE))->number), REFUSAL_LIMIT);
	cr_assert(lab.logged == 1 && lab_entry(0)->length == 28);
	return false;
}

static unsigned int
take_channels(uint8_t host)
{
	unsigned int count = 0;

	for (move_to(host, 1); try_channel(); puppet.address.port++)
		count++;
	return count;
}

/* Returns the result of a request that is alone in its packet. */
static int
ask(uint32_t source, struct frame request)
{
	lab_forget();
	SAY(BETWEEN(source, 0), request);
	lab_run(CHANNEL_ACK_DELAY);
	return puppet_result(request.fields[0].value);
}

/* Repeats a request under new numbers until it is over the limit. Returns how many were not. */
static unsigned int
take_all(struct frame request)
{
	for (unsigned int count = 0;; count++) {
		int result;

		request.fields[0].value = FIRST + count;
		result = ask(0, request);
		if (result == RESULT_OVER_LIMIT)
			return count;
		cr_assert(result == RESULT_OK && count < 20000, "request %u got %d", count, result);
	}
}

static void
check_channel_ended(void)
{
	cr_assert_eq(le32(header_of(lab_last(&lab.near, PACKET_REFUSE))->number), REFUSAL_LIMIT);
	cr_assert_eq(node_stats(&lab.near).channels, 0);
	cr_assert_eq(node_stats(&lab.near).over_limit, 1);
	cr_assert_eq(lab.near.loop->ledger.accounts.count, 0);
}

Test(limits, handshakes_that_never_finish_keep_nothing)
{
	size_t before = 0;

	for (unsigned int i = 0; i < 3000; i++) {
		/* The first few warm libcrypto and the network. */
		if (i == 100)
			before = mallinfo2().uordblks;
		move_to(10 + i % 200, 1 + i);
		cr_assert_eq(puppet_greet(PACKET_HELLO), PACKET_CHALLENGE);
		puppet.cookie.bytes[20] ^= 1;
		cr_assert_eq(puppet_greet(PACKET_CONFIRM), PACKET_CHALLENGE);
	}
	cr_assert_lt(mallinfo2().uordblks, before + 3000);
	cr_assert(node_stats(&lab.near).channels == 0 && lab.near.loop->ledger.accounts.count == 0);
	check_far_is_served();
}

Test(limits, channels_of_one_host)
{
	LIMIT(.max_host_channels = 5);
	cr_assert_eq(take_channels(9), 5);
	cr_assert(node_stats(&lab.near).channels == 5 && node_stats(&lab.near).over_limit == 1);
	check_far_is_served();

	/* One that restarts takes its own place, and one that closes makes room. */
	move_to(9, 2);
	puppet.identity++;
	cr_assert(try_channel());
	puppet_end(PACKET_CLOSE);
	move_to(9, 77);
	cr_assert(try_channel());
	move_to(9, 78);
	cr_assert_not(try_channel());
}

Test(limits, channels_in_all)
{
	const ticket *denied;
	uint64_t start;

	LIMIT(.max_channels = 16);
	cr_assert(take_channels(9) == 8 && take_channels(10) == 4 && take_channels(11) == 2);
	cr_assert(take_channels(12) == 1 && take_channels(13) == 1 && take_channels(14) == 0);

	start = lab_now();
	denied = node_send(&lab.far, 8);
	AWAIT(denied, DENIED);
	cr_assert(denied->cause == WHARF_CAUSE_LIMIT && denied->effect == WHARF_EFFECT_NONE);
	cr_assert_leq(lab_now() - start, 2 * ROUND_TRIP);

	/* The loop's own are not its peers' doing. */
	OK(wharf_peer_insert_address(lab.near.loop, &lab.far.address, NULL, &lab.near.peer));
	lab_deliver(&lab.near, &lab.far);
}

Test(limits, reads_and_atomics_that_are_never_released)
{
	const struct frame requests[] = {
		READ(0),
		ATOMIC(0, 0, 1024, WHARF_ATOMIC_READ, WHARF_TYPE_UINT8, 0, 1, 0),
		RESOLVE(0),
	};

	for (size_t i = 0; i < RTE_DIM(requests); i++) {
		bool resolves = requests[i].code == WIRE_OP_RESOLVE;
		unsigned int count;

		LIMIT(.state_bytes = 128 * KIB);
		if (resolves) {
			OK(wharf_endpoint_close(lab.near.endpoint));
			OPEN(.kind = WHARF_KIND_GROUP);
		}
		puppet_connect();
		count = take_all(requests[i]);
		cr_assert(count > 20 && node_stats(&lab.near).transfers == count);
		cr_assert_leq(node_stats(&lab.near).state_bytes, 64 * KIB);
		cr_assert_eq(node_stats(&lab.near).over_limit, 1);
		if (resolves)
			continue;
		/* What keeps nothing goes on, and each release makes room. */
		cr_assert_eq(ask(0, (struct frame)WRITE(FIRST + count + 1, 0, 8)), RESULT_OK);
		SAY(FLOW, RELEASE(SUBJECT_MEMORY, FIRST), RELEASE(SUBJECT_MEMORY, FIRST + 1));
		cr_assert_eq(ask(0, (struct frame)READ(FIRST + count + 2)), RESULT_OK);
		puppet_end(PACKET_CLOSE);
		cr_assert_eq(node_stats(&lab.near).state_bytes, 0);
	}
}

Test(limits, reads_of_one_flow)
{
	puppet_connect();
	cr_assert_eq(take_all((struct frame)READ(0)), 16384);
	cr_assert_eq(ask(1, (struct frame)READ(FIRST)), RESULT_OK);
	check_far_is_served();
}

/* With the default limits. Each list takes 32 MiB, and 64 of them would pass the cap. */
Test(limits, range_lists_under_a_cap_on_memory)
{
	unsigned int kept = 0;

	puppet_connect();
	memory_cap(600 * MIB);
	for (uint32_t source = 0; source < 64; source++) {
		int result = ask(source, (struct frame)LISTED(WIRE_OP_WRITE, FIRST, 8,
							      WIRE_RANGES_MAX, 0, RANGE(0, 8)));

		cr_assert(result == NO_RESULT || result == RESULT_OVER_LIMIT, "it got %d", result);
		kept += result == NO_RESULT;
	}
	cr_assert_eq(kept, 15);
	check_far_is_served();
}

/* Each channel brings new credit, and what it leaves behind is still its host's. */
Test(limits, messages_and_completions_that_outlive_their_channels)
{
	const struct frame requests[] = {MESSAGE(FIRST, 0),
					 WRITE_WITH(REQUEST_IMMEDIATE, FIRST, 0, 0, U64(1))};

	for (size_t i = 0; i < RTE_DIM(requests); i++) {
		struct wharf_completion completion;
		struct wharf_cq *unread;
		int result = RESULT_OK;

		LIMIT(.state_bytes = 32 * KIB);
		OK(wharf_cq_open(lab.near.loop,
				 &(struct wharf_cq_options){.size = sizeof(struct wharf_cq_options),
							    .depth = 1},
				 &unread));
		OK(wharf_endpoint_close(lab.near.endpoint));
		lab.near.endpoint = OPEN(.receive_cq = unread);
		for (unsigned int round = 0; result == RESULT_OK; round++) {
			cr_assert(round < 100 && try_channel());
			result = ask(0, requests[i]);
			puppet_end(PACKET_CLOSE);
		}
		cr_assert_eq(result, RESULT_OVER_LIMIT);
		cr_assert_leq(node_stats(&lab.near).state_bytes, 16 * KIB);
		AWAIT(node_read(&lab.far, blank(8), 8, lab.near.region), OK);

		while (node_stats(&lab.near).held_messages > 0) {
			node_receive(&lab.near, NULL, 0);
			cr_assert_eq(wharf_cq_poll(unread, &completion, 1), 1);
		}
		while (OK(wharf_cq_poll(unread, &completion, 1)) > 0)
			continue;
		lab_run(MILLISECOND);
		cr_assert_eq(lab.near.loop->ledger.accounts.count, 1);
		cr_assert_lt(node_stats(&lab.near).state_bytes, 64);
	}
}

Test(limits, held_bytes_and_calls)
{
	const struct frame call = STEP(WIRE_OP_CALL, FIRST, 1, 0);

	OK(wharf_endpoint_close(lab.near.endpoint));
	lab.near.endpoint = OPEN(.hold_bytes = 4000);
	OPEN(.id = 1, .kind = WHARF_KIND_LISTENER, .receive_depth = 4);
	puppet_connect();
	for (uint32_t source = 0; source < 3; source++) {
		cr_assert_eq(ask(source, (struct frame)MESSAGE(FIRST, 1000)),
			     source < 2 ? RESULT_OK : RESULT_DEFERRED);
		lab_forget();
		SAY(BETWEEN(source, 1), call);
		ANSWERED(FIRST, source < 2 ? RESULT_OK : RESULT_NOT_READY);
	}
	AWAIT(node_send(&lab.far, 1000), OK);
	move_to(10, 9);
	puppet_connect();
	SAY(BETWEEN(0, 1), call);
	ANSWERED(FIRST, RESULT_OK);
}

Test(limits, parked_frames)
{
	uint64_t taken[2];

	LIMIT(.park_bytes = 64 * KIB);
	for (uint8_t host = 0; host < 2; host++) {
		move_to(9 + host, 9);
		puppet_connect();
		for (unsigned int i = 1; i < 40; i++)
			SAY(FLOW, WRITE(FIRST + i, 0, 1400));
		taken[host] = node_stats(&lab.near).parked_bytes;
	}
	cr_assert(taken[0] == 32 * KIB && taken[1] == 48 * KIB);
	check_far_is_served();
}

Test(limits, flows)
{
	LIMIT(.max_flows = 20);
	puppet_connect();
	for (uint32_t source = 0; source < 10; source++)
		cr_assert_eq(ask(source, (struct frame)NOP(FIRST)), RESULT_OK);
	cr_assert_eq(ask(10, (struct frame)WRITE(FIRST, 0, 8)), NO_RESULT);
	UNTOUCHED(lab.near.memory, REGION_BYTES);
	check_channel_ended();
}

Test(limits, a_peer_that_needs_too_many_flows_is_told_so)
{
	const ticket *last = NULL;

	LIMIT(.max_flows = 1);
	for (int i = 0; i < 5; i++) {
		if (last != NULL)
			AWAIT(last, OK);
		node_open_endpoint(&lab.far);
		last = node_write(&lab.far, 8, lab.near.region);
	}
	AWAIT(last, DENIED);
	cr_assert_eq(last->cause, WHARF_CAUSE_LIMIT);
	check_far_is_served();
}

Test(limits, answers_that_are_never_acknowledged)
{
	uint64_t number = FIRST;

	/* The real size takes a million packets. */
	lab.near.loop->ledger.size[RESOURCE_SPANS] = 4096;
	puppet_connect();
	while (node_stats(&lab.near).channels == 1) {
		cr_assert_lt(number - FIRST, 4096);
		ask(0, (struct frame)NOP(number));
		number++;
	}
	cr_assert_gt(number - FIRST, 1000);
	check_channel_ended();
	check_far_is_served();
}

Test(limits, room_for_answers_is_given_back_when_it_is_short)
{
	uint64_t number = FIRST;

	lab.near.loop->ledger.size[RESOURCE_SPANS] = 4096;
	puppet_connect();
	for (; number < FIRST + 1000; number++)
		ask(0, (struct frame)NOP(number));
	cr_assert_gt(lab.near.loop->ledger.used[RESOURCE_SPANS], 1000);
	puppet_acknowledge();
	cr_assert_eq(lab.near.loop->ledger.used[RESOURCE_SPANS], 0);
}

Test(limits, many_hosts_that_take_everything_leave_each_channel_a_little)
{
	LIMIT(.state_bytes = 64 * KIB, .max_flows = 8);
	for (uint8_t host = 10; host < 40; host++) {
		move_to(host, 9);
		puppet_connect();
		take_all((struct frame)READ(0));
	}
	cr_assert_gt(node_stats(&lab.near).state_bytes, 64 * KIB);
	cr_assert_lt(node_stats(&lab.near).state_bytes, 64 * KIB + 30 * 4 * KIB);
	check_far_is_served();
}

Test(limits, requests_that_would_pass_others)
{
	LIMIT(.state_bytes = 64 * KIB);
	puppet_connect();
	for (uint32_t source = 0; source < 200; source++)
		ask(source, FOLLOWS(0, NOP(FIRST + 1)));
	cr_assert_leq(node_stats(&lab.near).state_bytes, 32 * KIB);
	cr_assert_eq(node_stats(&lab.near).passed + node_stats(&lab.near).frames_parked, 200);
}
