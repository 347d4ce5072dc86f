/* What holds for all the packets from CLOSE on, whose body is one word. */
#include "puppet.h"

TestSuite(words, .init = puppet_set_up_connected, .fini = lab_close);

Test(words, one_that_is_cut_or_has_a_key_is_counted_and_does_nothing)
{
	struct sim_datagram packet;
	uint64_t count = 0;

	for (enum packet_type type = PACKET_CLOSE; type < PACKET_TYPE_END; type++) {
		for (unsigned int cut = 0; cut <= 8; cut++, count++) {
			puppet.key = cut == 0;
			puppet_draft_word(&packet, type, FIRST, puppet.identity);
			packet.length -= cut;
			puppet_send(&packet);
		}
	}
	cr_assert_eq(node_stats(&lab.near).dropped_malformed, count);
	cr_assert(lab.logged == 0 && node_stats(&lab.near).channels == 1);
}

Test(words, one_may_be_longer)
{
	struct sim_datagram packet;

	puppet_draft_word(&packet, PACKET_CHECK, 0, 7);
	memset(packet.bytes + packet.length, 0xff, 100);
	packet.length += 100;
	puppet_send(&packet);
	cr_assert(lab_entry(0)->length == 28 && word_of(lab_last(&lab.near, PACKET_ECHO)) == 7);
}

Test(words, for_other_ids_only_close_and_retire_are_answered)
{
	uint32_t *ids[] = {&puppet.id, &puppet.remote_id};
	uint64_t count = 0;

	for (enum packet_type type = PACKET_CLOSE; type < PACKET_TYPE_END; type++) {
		for (size_t i = 0; i < RTE_DIM(ids) && type != PACKET_INCOMPATIBLE; i++, count++) {
			lab_forget();
			++*ids[i];
			puppet_word(type, FIRST, puppet.identity);
			--*ids[i];
			cr_assert_eq(lab.logged, type == PACKET_CLOSE || type == PACKET_RETIRE);
			cr_assert_eq(lab_count(&lab.near, PACKET_RESET), lab.logged);
		}
	}
	cr_assert_eq(node_stats(&lab.near).dropped_stray, count);
	cr_assert_eq(node_stats(&lab.near).channels, 1);
}

Test(words, the_next_type_is_foreign)
{
	puppet_end(0xdd);
	cr_assert(lab.logged == 0 && node_stats(&lab.near).dropped_foreign == 1);
}

Test(early_words, leave_a_channel_that_is_greeting_alone, .init = puppet_set_up, .fini = lab_close)
{
	const ticket *send = node_send(&lab.near, 8);

	lab_run(0);
	puppet.remote_id = le32(header_of(lab_last(&lab.near, PACKET_HELLO))->sender);
	/* The loop's record of the peer's id is 0 so far. */
	puppet.id = 0;
	for (enum packet_type type = PACKET_CLOSE; type < PACKET_TYPE_END; type++) {
		if (type != PACKET_INCOMPATIBLE && type != PACKET_REFUSE)
			puppet_word(type, FIRST, 0);
	}
	cr_assert(lab_count(&lab.near, PACKET_HELLO) == 1 &&
		  lab_count(&lab.near, PACKET_ECHO) == 0);
	puppet_accept();
	SAY(FLOW, OUTCOME(RESULT_OK, FIRST, 1));
	AWAIT(send, OK);
}
