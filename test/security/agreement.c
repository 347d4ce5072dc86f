/* The library against a peer that was written from docs/protocol.md. */
#include "inert.h"
#include "outsider.h"

#define EPOCH (UINT64_C(1) << 22)

/* As lab.near must prove it to the outsider. */
#define SHOWN(remote)                                                                              \
	U64((remote).key), U64(reference_proof(&outsider.in, (remote).key, (remote).token)),       \
		U64((remote).offset)

STAGE_SUITE(agreement);

/* Each request is one packet each way, so each side's numbers go up by that many at least. */
static void
write_and_read(uint64_t *request, unsigned int times)
{
	for (unsigned int i = 0; i < times; i++, *request += 2) {
		uint64_t read = *request + 1;

		memset(lab.near.memory, BLANK, REGION_BYTES);
		TELL(FLOW, PROVED_WRITE(*request, i, 100),
		     REQUEST(WIRE_OP_READ, read, REQUEST_LENGTH | REQUEST_PLACE, 0, U64(100),
			     PROVED(lab.near.region, i)));
		RESULT(*request, OK);
		SAME(lab.near.memory + i, lab.story, 100);
		TOLD(DATA(SUBJECT_MEMORY, read, 0, 100));
		TELL(ACK(outsider.newest, 8), FLOW, RELEASE(SUBJECT_MEMORY, read));
	}
}

Test(agreement, outsider_opens_a_channel_and_both_sides_change_keys_at_each_epoch)
{
	EACH_PROTECTED(level) {
		uint64_t request = FIRST;

		outsider_enter(ROLE(level), level);
		outsider.self.traffic_class = 3;
		outsider_connect();
		for (int i = 0; i < 8; i++)
			TELL(PING);
		write_and_read(&request, 70);
		cr_assert(outsider.next > FIRST + 64 && outsider.newest > FIRST + 64);

		/* To the end of the next epoch, and then of some that are past 32 bits again. */
		for (uint64_t epoch = 1025; epoch < 3000; epoch += 400) {
			stage_title("epoch %ju", (uintmax_t)epoch);
			outsider.next = epoch * EPOCH - 14;
			node_circuit(&lab.near)->channel.next_packet = epoch * EPOCH - 14;
			for (int i = 0; i < 8; i++)
				TELL(PING);
			write_and_read(&request, 8);
			cr_assert(outsider.next > epoch * EPOCH && outsider.newest > epoch * EPOCH);
		}
		cr_assert_eq(node_dropped(&lab.near), 0);
	}
}

Test(agreement, packet_of_the_last_epoch_may_be_late_and_a_forged_one_changes_no_key)
{
	EACH_PROTECTED(level) {
		const struct sim_datagram *late;
		struct sim_datagram *stale;

		outsider_enter_connected(level);
		outsider.next = FIRST + 63;
		late = outsider_frames(FRAMES(FLOW, PROVED_WRITE(FIRST, 0, 8)));
		TELL(FLOW, PROVED_WRITE(FIRST + 1, 8, 8));
		wiretap_deliver(late);
		TELL(FLOW, PROVED_WRITE(FIRST + 2, 16, 8));
		for (size_t i = 0; i < 3; i++)
			SAME(lab.near.memory + 8 * i, lab.story, 8);

		/* The same 32 bits on the wire, and another epoch. */
		outsider.next += UINT64_C(1) << 32;
		stale = outsider_frames(FRAMES(FLOW, PROVED_WRITE(FIRST + 3, 24, 8)));
		FORGED(stale);

		/* Or each such packet would cost the next its key. */
		stale->bytes[AT_NUMBER + 3]++;
		FORGED(stale);
		cr_assert_eq(node_circuit(&lab.near)->channel.shield->keys[DIRECTION_IN].epoch,
			     (FIRST + 64) / EPOCH);
	}
}

Test(agreement, outsider_accepts_a_channel_and_is_shown_a_proof_for_each_token)
{
	const struct wharf_remote place = {.key = 11, .token = 12, .offset = 16};
	const struct wharf_remote flag = {.key = 21, .token = 22, .offset = 24};
	const struct wharf_range ranges[] = {{place, 3}, {flag, 5}};

	EACH_PROTECTED(level) {
		const ticket *write;
		const ticket *list;

		outsider_enter(ROLE(level), level);
		OK(wharf_peer_set_token(lab.near.loop, lab.near.peer, 33));
		write = POST(lab.near.endpoint, .op = WHARF_OP_WRITE, .flags = WHARF_NOTIFY,
			     .peer = lab.near.peer, .buffer = (void *)lab.story, .length = 8,
			     .remote = place, .notify = flag, .value = 44);
		list = POST(lab.near.endpoint, .op = WHARF_OP_WRITE, .peer = lab.near.peer,
			    .buffer = (void *)lab.story, .length = 8, .ranges = ranges,
			    .range_count = RTE_DIM(ranges));
		outsider_accept();
		TOLD(STEP(WIRE_OP_TOKEN, FIRST, reference_proof(&outsider.in, 0, 33), 0));
		TOLD(REQUEST(WIRE_OP_WRITE, FIRST + 1, REQUEST_PLACE | REQUEST_NOTIFY, 8,
			     SHOWN(place), SHOWN(flag), U64(44)));
		TOLD(LISTED(WIRE_OP_WRITE, FIRST + 2, 8, 2, 8, SHOWN(place), U64(3), SHOWN(flag),
			    U64(5)));
		TELL(FLOW, OUTCOME(RESULT_OK, FIRST, 3));
		WORKS(write);
		WORKS(list);

		/* A probe is as large as the RESET that it may draw. */
		wiretap_forget();
		cr_assert_geq(wiretap_intercept(&lab.near, PACKET_FRAMES)->length, 76);
		node_close(&lab.near);
		cr_assert(reference_is_signed(wiretap_last(&lab.near, PACKET_CLOSE), "A"));
		cr_assert_eq(wiretap_last(&lab.near, PACKET_CLOSE)->length, 76);
	}
}

Test(agreement, channel_has_the_key_that_the_page_says)
{
	static const struct {
		const char *near;
		const char *outsider;
		const char *chosen;
	} cases[] = {
		{"A", "AB", "A"},  {"B", "AB", "B"},  {"AB", "A", "A"},	 {"AB", "B", "B"},
		{"AB", "AB", "B"}, {"BA", "BA", "A"}, {"AB", "BA", "A"}, {"BA", "AB", "B"},
		{"AB", "BC", "B"}, {"BC", "AB", "B"}, {"CA", "AB", "A"},
	};

	for (size_t i = 0; i < RTE_DIM(cases); i++) {
		outsider_enter(ROLE(ENCRYPTED, cases[i].near), ENCRYPTED);
		stage_title("the outsider has %s", cases[i].outsider);
		outsider.keys = cases[i].outsider;
		wiretap_deliver(outsider_greeting(PACKET_HELLO));
		outsider_heed(PACKET_CHALLENGE, cases[i].near);
		wiretap_deliver(outsider_greeting(PACKET_CONFIRM));
		outsider_heed(PACKET_ACCEPT, cases[i].chosen);
		outsider.out =
			reference_secrets(cases[i].chosen[0], &outsider.self, &outsider.near);
		TELL(FLOW, PROVED_WRITE(FIRST, 0, 8));
		SAME(lab.near.memory, lab.story, 8);
	}
}
