/* What someone on the path sees. The plain level shows that each search can find its mark. */
#include <wharf/atomic.h>

#include "audit.h"
#include "base/address.h"

#define RANGES 40
/* Of a token. However it is split between two packets, but in halves, one end is this long. */
#define END_BYTES 5

#define MARKS_MAX 32

static struct marks {
	unsigned int count;
	uint64_t tokens[MARKS_MAX];
} marks;

STAGE_SUITE(captures);

/* A region for one use, so that the plain capture must show each use. */
static struct wharf_remote
new_remote(void)
{
	struct wharf_remote remote =
		wharf_region_remote(node_share(&lab.far, lab.far.memory, REGION_BYTES, 0));

	marks.tokens[marks.count++] = remote.token;
	return remote;
}

static void
check_tokens(bool shown)
{
	for (unsigned int i = 0; i < marks.count; i++) {
		uint8_t bytes[8];

		number_put(bytes, 8, marks.tokens[i]);
		CHECK(wiretap_shows(bytes, END_BYTES) == shown &&
			      wiretap_shows(bytes + 8 - END_BYTES, END_BYTES) == shown,
		      "token %u is %s", i, shown ? "not found" : "in the capture");
	}
}

static void
check_capture(enum level level)
{
	check_tokens(level == PLAIN);
	for (size_t at = 0; at < 256; at += 64)
		CHECK(wiretap_shows(lab.story + at, 8) == (level != ENCRYPTED), "payload at %zu",
		      at);
	if (level == PLAIN)
		return;
	/* Nor does anyone who has the key learn a token. */
	audit_capture();
	check_tokens(false);
	CHECK(wiretap_shows(lab.story, 64), "the audit did not decrypt it");
}

static struct wharf_range *
new_ranges(void)
{
	struct wharf_range *ranges = zeroed(RANGES * sizeof(*ranges));
	const struct wharf_remote remote = new_remote();

	for (size_t i = 0; i < RANGES; i++) {
		ranges[i] = (struct wharf_range){remote, 8};
		ranges[i].at.offset = 8 * i;
	}
	return ranges;
}

static void
use_every_token(void)
{
	static const uint64_t one = 1;
	void *story = (void *)lab.story;
	void *copy = blank(REGION_BYTES);
	const struct wharf_remote_stride stride = {new_remote(), 4, 8, 16};
	const struct wharf_request requests[] = {
		{.op = WHARF_OP_WRITE, .buffer = story, .length = 8, .remote = new_remote()},
		{.op = WHARF_OP_WRITE,
		 .buffer = story,
		 .length = REGION_BYTES,
		 .remote = new_remote()},
		{.op = WHARF_OP_READ,
		 .buffer = copy,
		 .length = REGION_BYTES,
		 .remote = new_remote()},
		{.op = WHARF_OP_WRITE,
		 .flags = WHARF_IMMEDIATE,
		 .buffer = story,
		 .length = 8,
		 .remote = new_remote()},
		{.op = WHARF_OP_WRITE,
		 .flags = WHARF_NOTIFY,
		 .buffer = story,
		 .length = 8,
		 .remote = new_remote(),
		 .notify = new_remote()},
		{.op = WHARF_OP_WRITE,
		 .flags = WHARF_NOTIFY_ADD,
		 .buffer = story,
		 .length = 8 * RANGES,
		 .ranges = new_ranges(),
		 .range_count = RANGES,
		 .notify = new_remote()},
		{.op = WHARF_OP_READ,
		 .buffer = copy,
		 .length = 8 * RANGES,
		 .ranges = new_ranges(),
		 .range_count = RANGES},
		{.op = WHARF_OP_WRITE,
		 .buffer = story,
		 .length = 8,
		 .ranges = new_ranges(),
		 .range_count = 1},
		{.op = WHARF_OP_WRITE,
		 .flags = WHARF_REMOTE_STRIDED,
		 .buffer = story,
		 .length = 32,
		 .remote_stride = &stride},
		{.op = WHARF_OP_ATOMIC,
		 .buffer = copy,
		 .length = 8,
		 .remote = new_remote(),
		 .atomic = {&one, NULL, WHARF_ATOMIC_ADD, WHARF_TYPE_UINT64}},
		{.op = WHARF_OP_SEND,
		 .flags = WHARF_INVALIDATE,
		 .buffer = story,
		 .length = 300,
		 .remote = new_remote()},
	};
	const struct wharf_remote streamed = new_remote();
	const ticket *writes[20];

	for (size_t i = 0; i < RTE_DIM(requests); i++) {
		struct wharf_request request = requests[i];

		request.peer = lab.near.peer;
		WORKS(lab_post(lab.near.endpoint, request));
	}
	/* Small writes that share a packet are written by a short cut. */
	for (size_t i = 0; i < RTE_DIM(writes); i++)
		writes[i] = node_write(&lab.near, 16, streamed);
	for (size_t i = 0; i < RTE_DIM(writes); i++)
		WORKS(writes[i]);
}

static void
aim_at_guarded_endpoint(void)
{
	const struct wharf_endpoint_options options = {.policy = WHARF_POLICY_PLAIN,
						       .token = 0x9a3c5e71d2b4f608};

	lab.far.endpoint = node_open(&lab.far, options);
	lab.near.peer = node_peer(&lab.near, wharf_endpoint_address(lab.far.endpoint));
	OK(wharf_peer_set_token(lab.near.loop, lab.near.peer, options.token));
	marks.tokens[marks.count++] = options.token;
}

Test(captures, show_no_token_when_signed_and_no_payload_when_encrypted)
{
	EACH_LEVEL(level) {
		/* With so much loss, many frames are written more than once. */
		for (int lossy = 0; lossy < 2; lossy++) {
			stage_pair(level);
			marks.count = 0;
			wf_sim_faults(lab.network)->loss = 0.4 * lossy;
			aim_at_guarded_endpoint();
			use_every_token();
			cr_assert_eq(node_stats(&lab.near).retransmits > 0, lossy);
			check_capture(level);
		}
	}
}

static uint32_t
largest_from(const struct node *node, const struct captured *at)
{
	uint32_t largest = 0;

	for (; at != NULL; at = at->next) {
		if (wf_address_equal(&at->packet.from, &node->address))
			largest = RTE_MAX(largest, at->packet.length);
	}
	return largest;
}

Test(captures, list_is_concealed_wherever_it_is_split_and_packets_narrow_to_the_byte)
{
	EACH_LEVEL(level) {
		const struct wharf_range *ranges;

		stage_pair(level);
		marks.count = 0;
		ranges = new_ranges();
		lab_deliver(&lab.near, &lab.far);
		for (uint32_t size = WIRE_DATAGRAM_MIN + 32; size >= WIRE_DATAGRAM_MIN; size--) {
			const struct captured *start = wiretap.last;

			stage_title("%u bytes", size);
			memset(lab.far.memory, BLANK, REGION_BYTES);
			lab_complain(lab.far.address, WHARF_CAUSE_MTU, size);
			WORKS(POST(lab.near.endpoint, .op = WHARF_OP_WRITE, .peer = lab.near.peer,
				   .buffer = (void *)lab.story, .length = 8 * RANGES,
				   .ranges = ranges, .range_count = RANGES));
			SAME(lab.far.memory, lab.story, 8 * RANGES);
			WORKS(node_write(&lab.near, REGION_BYTES, ranges[0].at));
			CHECK(largest_from(&lab.near, start->next) == size, "the size is wrong");
		}
		lab_complain(lab.far.address, WHARF_CAUSE_MTU, 100);
		WORKS(node_write(&lab.near, REGION_BYTES, ranges[0].at));
		check_capture(level);
	}
}

static void
send_largest_datagram(const struct wharf_device_info *info)
{
	const struct wharf_endpoint_options options = {.kind = WHARF_KIND_UNRELIABLE};
	const ticket *receive;

	lab.near.endpoint = node_open(&lab.near, options);
	lab.far.endpoint = node_open(&lab.far, options);
	lab.near.peer = node_peer(&lab.near, wharf_endpoint_address(lab.far.endpoint));
	receive = node_receive(&lab.far, lab.far.memory, REGION_BYTES);
	WORKS(node_send(&lab.near, info->max_one_packet));
	WORKS(receive);
	cr_assert_eq(receive->length, info->max_one_packet);
}

Test(captures, tag_fits_in_the_lesser_mtu)
{
	static const unsigned int mtus[][2] = {
		{1500, 1500}, {576, 1500}, {1500, 576}, {4000, 4001}};

	EACH_PROTECTED(level) {
		for (size_t i = 0; i < RTE_DIM(mtus); i++) {
			struct wharf_device_info info = {.size = sizeof(info)};

			stage_open(ROLE(level, .mtu = mtus[i][0]), ROLE(level, .mtu = mtus[i][1]));
			OK(wharf_device_query(mtus[i][0] <= mtus[i][1] ? lab.near.device :
									 lab.far.device,
					      &info));
			stage_converse();
			send_largest_datagram(&info);
			cr_assert_eq(largest_from(&lab.near, wiretap.first), info.max_datagram);
			cr_assert_eq(largest_from(&lab.far, wiretap.first), info.max_datagram);
		}
	}
}

static bool
drop_large(struct sim_datagram *packet, void *context __rte_unused)
{
	return packet->length <= 1000;
}

/* Large packets vanish until there have been trials, and then the path says why. */
static void
meet_narrow_path(void)
{
	const ticket *write;

	wiretap.meddler = drop_large;
	write = node_write(&lab.near, REGION_BYTES, lab.far.region);
	while (node_circuit(&lab.near)->channel.narrows.trial == 0) {
		CHECK(is_pending(write), "there was no trial");
		lab_run(ROUND_TRIP);
	}
	lab_complain(lab.far.address, WHARF_CAUSE_MTU, 1000);
	WORKS(write);
	wiretap.meddler = NULL;
}

static void
live_one_life(void)
{
	for (int i = 0; i < 3; i++)
		stage_converse();
	meet_narrow_path();
	/* A rest frees the keys, which are then made again. */
	lab_run(SECOND + SECOND / 2);
	stage_converse();
	/* To the end of a later epoch. */
	node_circuit(&lab.near)->channel.next_packet = (UINT64_C(1025) << 22) - 4;
	stage_converse();
	lab_run(5 * SECOND);
	COUNTED(&lab.near, channels, 0);
	stage_converse();
}

Test(captures, no_nonce_comes_twice_through_loss_trials_rests_retirement_and_restarts)
{
	EACH_PROTECTED(level) {
		const struct role role = ROLE(level, .idle_us = 2 * SECOND_US);

		stage_open(role, role);
		wf_sim_faults(lab.network)->loss = 0.1;
		wf_sim_faults(lab.network)->duplicate = 0.05;
		wf_sim_faults(lab.network)->no_mbuf = 0.05;
		wf_sim_faults(lab.network)->transmit_full = 0.05;
		for (int life = 0; life < 4; life++) {
			struct node *dying = life % 2 ? &lab.near : &lab.far;

			live_one_life();
			cr_assert(node_stats(dying).probes > 0 &&
				  node_stats(dying).retransmits > 0);
			COUNTED(dying, dropped_forged, 0);
			stage_kill(dying);
			stage_start(dying, role);
			FAILS(node_send(life % 2 ? &lab.far : &lab.near, 8), PEER_RESTARTED, NONE);
		}
		cr_assert_eq(audit_capture(), 4 * 2 * 2);
	}
}
