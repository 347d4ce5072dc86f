/* Addresses, as text and as bytes. */
#include "fixture.h"

SUITE(address);

static const struct {
	const char *text;
	const char *canonical;
	uint32_t endpoint;
	uint16_t port;
} examples[] = {
	{"198.18.0.1", "198.18.0.1:7400", 0, 7400},
	{"0@198.18.0.1:1", "198.18.0.1:1", 0, 1},
	{"7@127.0.0.1", "7@127.0.0.1:7400", 7, 7400},
	{"[::1]", "[::1]:7400", 0, 7400},
	{"3@[2001:DB8:0::1]:80", "3@[2001:db8::1]:80", 3, 80},
	{"[::ffff:198.18.0.1]:9", "198.18.0.1:9", 0, 9},
	{"4294967295@[2001:db8:ffff:ffff:ffff:ffff:ffff:ffff]:65535",
	 "4294967295@[2001:db8:ffff:ffff:ffff:ffff:ffff:ffff]:65535", UINT32_MAX, 65535},
};

Test(address, text_and_bytes_go_round)
{
	for (size_t i = 0; i < RTE_DIM(examples); i++) {
		uint8_t packed[WHARF_ADDRESS_PACKED_MAX];
		char text[WHARF_ADDRESS_TEXT_MAX];
		struct wharf_address address;
		struct wharf_address again;
		int length;

		OK(wharf_address_parse(examples[i].text, &address));
		cr_assert(address.endpoint == examples[i].endpoint &&
			  address.port == examples[i].port);
		length = OK(wharf_address_format(&address, text, sizeof(text)));
		cr_assert_str_eq(text, examples[i].canonical);
		cr_assert_eq((size_t)length, strlen(text));
		OK(wharf_address_parse(text, &again));
		SAME(&again, &address, sizeof(address));

		length = OK(wharf_address_pack(&address, packed, sizeof(packed)));
		memset(&again, BLANK, sizeof(again));
		OK(wharf_address_unpack(packed, length, &again));
		SAME(&again, &address, sizeof(address));
	}
}

Test(address, ipv4_is_held_as_mapped_ipv6)
{
	static const uint8_t mapped[16] = {[10] = 0xff, 0xff, 198, 18, 0, 1};
	struct wharf_address address;

	OK(wharf_address_parse("198.18.0.1", &address));
	SAME(address.ip, mapped, sizeof(mapped));
}

Test(address, wrong_text_is_refused_by_its_part)
{
	static const char *const cases[][2] = {
		{"", "host is missing"},
		{":7400", "host is missing"},
		{"5@", "host is missing"},
		{"198.18.0", "four numbers"},
		{"198.18.0.256", "four numbers"},
		{"198.18.0.1.", "four numbers"},
		{"198.18.0.1x", "four numbers"},
		{"198.18.00.1", "four numbers"},
		{"7400", "four numbers"},
		{"0xc6120001", "four numbers"},
		{" 198.18.0.1", "only letters"},
		{"http://wharf", "port must"},
		{"wharf/0", "only letters"},
		{"wharf..test", "each part"},
		{".wharf", "each part"},
		{"[wharf]", "only an IPv6"},
		{"[fe80::1%lo]", "zone"},
		{"2001:db8::1", "bracket"},
		{"[2001:db8::1", "bracket"},
		{"[2001:db8::g]", "host"},
		{"[::1]7400", "port"},
		{"198.18.0.1:", "port"},
		{"198.18.0.1:65536", "port"},
		{"198.18.0.1:-1", "port"},
		{"198.18.0.1:80x", "port"},
		{"@198.18.0.1", "id"},
		{"x@198.18.0.1", "id"},
		{"-1@198.18.0.1", "id"},
		{"4294967296@198.18.0.1", "id"},
	};
	struct wharf_address *address = (void *)blank(sizeof(*address));
	char *endless = memset(zeroed(5000), '1', 4999);

	for (size_t i = 0; i < RTE_DIM(cases); i++)
		REFUSED(wharf_address_parse(cases[i][0], address), EINVAL, cases[i][1]);
	REFUSED(wharf_address_parse(endless, address), EINVAL, "too long");
	memset(endless, 'a', 254);
	endless[254] = '\0';
	REFUSED(wharf_address_parse(endless, address), EINVAL, "253");
	endless[64] = '\0';
	REFUSED(wharf_address_parse(endless, address), EINVAL, "63");
	UNTOUCHED(address, sizeof(*address));
}

Test(address, short_room_is_refused_and_left_alone)
{
	size_t length = strlen("198.18.0.1:7400");
	uint8_t *room = blank(WHARF_ADDRESS_TEXT_MAX);
	uint8_t packed[WHARF_ADDRESS_PACKED_MAX];
	struct wharf_address address;

	OK(wharf_address_parse("198.18.0.1", &address));
	REFUSED(wharf_address_format(&address, (char *)room, length), ENOSPC, "bytes");
	REFUSED(wharf_address_pack(&address, room,
				   OK(wharf_address_pack(&address, packed, sizeof(packed))) - 1),
		ENOSPC, "bytes");
	UNTOUCHED(room, WHARF_ADDRESS_TEXT_MAX);
	OK(wharf_address_format(&address, (char *)room, length + 1));
}

/* Programs store these, and send them to other releases: never edit it. */
Test(address, version_1_is_packed_as_it_is_frozen)
{
	static const uint8_t frozen[24] =
		"W\1\xe8\x1c\4\3\2\0\x20\1\x0d\xb8\0\0\0\0\0\0\0\0\0\0\5\6";
	uint8_t packed[WHARF_ADDRESS_PACKED_MAX];
	struct wharf_address address;
	struct wharf_address read;

	OK(wharf_address_parse("131844@[2001:db8::506]:7400", &address));
	cr_assert_eq(wharf_address_pack(&address, packed, sizeof(packed)), sizeof(frozen));
	SAME(packed, frozen, sizeof(frozen));
	OK(wharf_address_unpack(frozen, sizeof(frozen), &read));
	SAME(&read, &address, sizeof(address));
}

Test(address, wrong_bytes_are_refused)
{
	uint8_t packed[WHARF_ADDRESS_PACKED_MAX];
	struct wharf_address address;
	int length;

	OK(wharf_address_parse("198.18.0.1", &address));
	length = OK(wharf_address_pack(&address, packed, sizeof(packed)));
	memset(&address, BLANK, sizeof(address));
	for (int cut = 0; cut < length; cut++)
		REFUSED(wharf_address_unpack(memcpy(blank(cut), packed, cut), cut, &address),
			EINVAL, "address");
	REFUSED(wharf_address_unpack(zeroed(length), length, &address), EINVAL, "address");
	packed[1]++; /* The version, which follows a magic byte. */
	REFUSED(wharf_address_unpack(packed, length, &address), EPROTONOSUPPORT, "version");
	UNTOUCHED(&address, sizeof(address));
}

Test(address, table_refuses_what_no_endpoint_has)
{
	static const char *const impossible[] = {"no sense", "198.18.0.1:0", "0.0.0.0", "224.0.0.1",
						 "255.255.255.255"};
	wharf_peer_t peer = WHARF_PEER_ANY;
	struct wharf_address address;

	START();
	for (size_t i = 0; i < RTE_DIM(impossible); i++)
		REFUSED(wharf_peer_insert(client->loop, impossible[i], NULL, &peer), EINVAL, "");
	REFUSED(wharf_peer_insert(client->loop, "[2001:db8::1]", NULL, &peer), EAFNOSUPPORT, "IPv");
	address = wharf_endpoint_address(server->endpoint);
	address.reserved = 1;
	REFUSED(wharf_peer_insert_address(client->loop, &address, NULL, &peer), EINVAL, "reserved");
	cr_assert_eq(peer, WHARF_PEER_ANY);
	REFUSED(wharf_peer_remove(client->loop, WHARF_PEER_ANY), ENOENT, "peer");
	REFUSED(wharf_peer_query(client->loop, UINT64_MAX, NULL, NULL), ENOENT, "peer");
}
