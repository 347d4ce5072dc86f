/* What needs no device: keys, and the judgements that Soft-RoCE never calls for. */
#include <stdio.h>

#include "fixture.h"
#include "verbs/verbs.h"

SUITE(logic);

static const struct outlet infiniband = {
	.place = {.gid.raw = {0xfe, 0x80, [15] = 1}, .lid = 3},
	.port = 2,
	.gid_index = 1,
	.service_level = 5,
};
static const struct outlet roce = {.port = 1, .gid_index = 3, .is_roce = true};
static const struct place in_the_subnet = {.gid.raw = {0xfe, 0x80, [15] = 2}, .lid = 9};

static const struct terms ours = {
	.qpn = 17, .psn = 5, .max_message = 1 << 30, .mtu = IBV_MTU_2048, .read_depth = 16};

Test(logic, wrong_values_are_refused_before_any_device_is_sought)
{
	static const char *const wrong[] = {
		"port=0",     "gid=256",    "sl=16",	    "mtu=575",	     "buffers=32",
		"buffers=96", "rails=0",    "offload=1023", "ack_timeout=0", "neighbours=3",
		"classic=2",  "windows=no", "ip=224.0.0.1", "pkey=65536",
	};
	struct wharf_device *device;
	char spec[64];

	for (size_t i = 0; i < RTE_DIM(wrong); i++) {
		snprintf(spec, sizeof(spec), "verbs,%s", wrong[i]);
		REFUSED(wharf_device_open(spec, NULL, &device), EINVAL, wrong[i]);
	}
	REFUSED(wharf_device_open("verbs,queues=2", NULL, &device), EINVAL, "are name, port, ");
	cr_assert_null(strstr(wharf_error(), "hosted"));
}

Test(logic, a_missing_device_is_told_with_what_there_is)
{
	int count = 0;
	struct ibv_device **devices = ibv_get_device_list(&count);
	struct wharf_device *device;

	if (count > 0) {
		REFUSED(wharf_device_open("verbs,name=absent", NULL, &device), ENODEV,
			ibv_get_device_name(devices[0]));
	} else {
		REFUSED(wharf_device_open("verbs", NULL, &device), ENODEV, "no RDMA device");
		REFUSED(wharf_device_open("verbs,name=absent", NULL, &device), ENODEV,
			"(udp, ethdev, sim, shm)");
	}
	if (devices != NULL)
		ibv_free_device_list(devices);
}

Test(logic, infiniband_goes_by_lid_with_a_grh_only_where_it_must)
{
	struct ibv_ah_attr path = wf_verbs_aim(&infiniband, &in_the_subnet, 0x2a);
	struct outlet virtual_function = infiniband;
	struct place beyond = in_the_subnet;

	cr_assert(path.dlid == 9 && path.sl == 5 && path.port_num == 2 && !path.is_global);
	beyond.gid.raw[7] = 1;
	path = wf_verbs_aim(&infiniband, &beyond, 0x2a);
	cr_assert(path.is_global && path.dlid == 9 && path.grh.sgid_index == 1);
	cr_assert(path.grh.hop_limit > 1 && path.grh.traffic_class == 0x28);
	SAME(path.grh.dgid.raw, beyond.gid.raw, sizeof(beyond.gid));
	virtual_function.needs_grh = true;
	cr_assert(wf_verbs_aim(&virtual_function, &in_the_subnet, 0).is_global);
}

Test(logic, an_answer_must_suit_the_fabric)
{
	const struct wharf_address peer = wf_address_from_v4(rte_cpu_to_be_32(0xc6120002), 7400);
	struct place place = in_the_subnet;

	cr_assert(wf_verbs_is_plausible(&infiniband, &peer, &place, 2));
	cr_assert_not(wf_verbs_is_plausible(&infiniband, &peer, &place, 1));
	cr_assert_not(wf_verbs_is_plausible(&infiniband, &peer, &place, 0xffffff));
	place.lid = 0xc000;
	cr_assert_not(wf_verbs_is_plausible(&infiniband, &peer, &place, 2));
	place = (struct place){.gid.raw = {0xff}, .lid = 9};
	cr_assert_not(wf_verbs_is_plausible(&infiniband, &peer, &place, 2));

	place.lid = 0;
	cr_assert_not(wf_verbs_is_plausible(&roce, &peer, &place, 2));
	memcpy(place.gid.raw, peer.ip, sizeof(peer.ip));
	cr_assert(wf_verbs_is_plausible(&roce, &peer, &place, 2));
	cr_assert_not(wf_verbs_is_plausible(&infiniband, &peer, &place, 2));
}

static bool
accepts(struct terms theirs, struct terms *agreed)
{
	struct rail_card card = wf_verbs_card_write(&theirs);

	return wf_verbs_card_read(&card, &ours, agreed);
}

Test(logic, cards_agree_on_the_lesser_limits)
{
	struct terms agreed;

	cr_assert(accepts((struct terms){0x123456, 0xffffff, UINT32_MAX, IBV_MTU_4096, 255},
			  &agreed));
	cr_assert(agreed.qpn == 0x123456 && agreed.psn == 0xffffff);
	cr_assert(agreed.max_message == 1 << 30 && agreed.mtu == IBV_MTU_2048);
	cr_assert_eq(agreed.read_depth, 16);
	cr_assert(accepts((struct terms){2, 0, 4096, IBV_MTU_256, 1}, &agreed));
	cr_assert(agreed.max_message == 4096 && agreed.mtu == IBV_MTU_256);
	cr_assert_eq(agreed.read_depth, 1);
}

/* As docs/verbs.md has them. Every release must speak these. */
Test(logic, formats_are_frozen)
{
	const struct datagram_header header = {VERBS_VERSION, .to_port = RTE_LE16(0x0102),
					       .from_port = RTE_LE16(0x0304), .from_ip = {5}};
	const struct directory_message answer = {
		DIRECTORY_MAGIC,    VERBS_VERSION,	 DIRECTORY_ANSWER, .lid = RTE_LE16(3),
		.qpn = RTE_LE32(4), .nonce = UINT64_MAX, .gid = {5}};
	const struct rail_card card = wf_verbs_card_write(&ours);

	SAME(&header, "\1\0\0\0\2\1\4\3\5", 9);
	SAME(&answer, "WHRD\1\2\3\0\4\0\0\0\0\0\0\0\xff\xff\xff\xff\xff\xff\xff\xff\5", 25);
	SAME(&card, "\1\4\x10\0\x11\0\0\0\5\0\0\0\0\0\0\x40", 16);
	cr_assert(VERBS_QKEY == 0x57485246 && DIRECTORY_QUESTION == 1);
}

Test(logic, unsound_cards_are_refused)
{
	static const struct terms unsound[] = {
		{1, 0, 4096, IBV_MTU_256, 1},	      {0xffffff, 0, 4096, IBV_MTU_256, 1},
		{0x1000002, 0, 4096, IBV_MTU_256, 1}, {2, 0x1000000, 4096, IBV_MTU_256, 1},
		{2, 0, 4095, IBV_MTU_256, 1},	      {2, 0, 4096, 0, 1},
		{2, 0, 4096, IBV_MTU_4096 + 1, 1},    {2, 0, 4096, IBV_MTU_256, 0},
	};
	struct rail_card card = wf_verbs_card_write(&ours);
	struct terms agreed;

	for (size_t i = 0; i < RTE_DIM(unsound); i++)
		cr_assert_not(accepts(unsound[i], &agreed), "card %zu", i);
	cr_assert(wf_verbs_card_read(&card, &ours, &agreed));
	card.bytes[offsetof(struct wire_card, version)]++;
	cr_assert_not(wf_verbs_card_read(&card, &ours, &agreed));
}
