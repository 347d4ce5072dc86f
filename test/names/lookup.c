/* What a name stands for, when a call is given one. */
#include "directory.h"

NAMES_SUITE(lookup);

#define LABEL_49 "a-label-that-is-forty-nine-characters-long-itself"
#define LONGEST	 LABEL_49 "." LABEL_49 "." LABEL_49 "." LABEL_49 "." LABEL_49 ".abc"

_Static_assert(sizeof(LONGEST) == 253 + 1, "it is as long as a name can be");

static const char known[] = "::1 localhost six.test\n"
			    "127.0.0.1 localhost four.test 4_ever " LONGEST "\n"
			    "127.0.0.9 many.test\n"
			    "127.0.0.3 many.test\n"
			    "127.0.0.5 many.test\n"
			    "0.0.0.0 blocked.test\n"
			    "fe80::1 near.test\n";

Test(lookup, everyone_picks_the_same_address)
{
	static const char *const cases[][2] = {
		{"localhost", "127.0.0.1:7400"},
		{"3@FOUR.test:9", "3@127.0.0.1:9"},
		{"4_ever", "127.0.0.1:7400"},
		{"six.test", "[::1]:7400"},
		{"many.test", "127.0.0.3:7400"},
		{"4294967295@" LONGEST ":65535", "4294967295@127.0.0.1:65535"},
	};

	directory_write(known);
	client = side_on("udp", (struct side_options){0});
	for (size_t i = 0; i < RTE_DIM(cases); i++) {
		char text[WHARF_ADDRESS_TEXT_MAX];
		struct wharf_address address;

		OK(wharf_address_parse(cases[i][0], &address));
		OK(wharf_address_format(&address, text, sizeof(text)));
		cr_assert_str_eq(text, cases[i][1]);

		OK(wharf_peer_insert(client->loop, cases[i][0], NULL, &client->peer));
		IS_AT(client, client->peer, cases[i][1]);
	}
	cr_assert_eq(name_server_questions, 0);
}

Test(lookup, listener_and_client_meet_on_each_family)
{
	static const char *const cases[][3] = {
		{"udp", "localhost:1", "127.0.0.1:1"},
		{"udp", "six.test:2", "[::1]:2"},
		{"udp,ip=::1", "localhost:3", "[::1]:3"},
	};

	directory_write(known);
	for (size_t i = 0; i < RTE_DIM(cases); i++) {
		server = side_on(cases[i][0], (struct side_options){.loop.listen = cases[i][1]});
		client = side_open(server->device, (struct side_options){0});
		OK(wharf_peer_insert(client->loop, cases[i][1], NULL, &client->peer));
		IS_AT(client, client->peer, cases[i][2]);
		EXCHANGE(client, server, 8);
	}
}

Test(lookup, each_failure_has_its_own_error)
{
	static const struct {
		const char *text;
		int code;
		const char *words;
		unsigned int questions;
	} cases[] = {
		{"127.1", EINVAL, "four numbers", 0},
		{"300.1.1.1", EINVAL, "four numbers", 0},
		{LONGEST "d", EINVAL, "253", 0},
		{"four.test:0", EINVAL, "port", 0},
		{"blocked.test", ENXIO, "no single host", 0},
		{"near.test", ENXIO, "link-local", 0},
		{"six.test", EAFNOSUPPORT, "\"six.test\" has no IPv4", 0},
		{"unknown.test.", ENXIO, "no host is known as \"unknown.test.\"", 1},
	};
	struct wharf_loop_options options = {.size = sizeof(options), .listen = "unknown.test:1"};
	wharf_peer_t peer = WHARF_PEER_ANY;
	struct wharf_loop *loop;

	directory_write(known);
	client = side_on("udp,ip=127.0.0.1", (struct side_options){0});
	for (size_t i = 0; i < RTE_DIM(cases); i++) {
		name_server_questions = 0;
		REFUSED(wharf_peer_insert(client->loop, cases[i].text, NULL, &peer), cases[i].code,
			cases[i].words);
		cr_assert_eq(name_server_questions, cases[i].questions, "%s", cases[i].text);
	}
	REFUSED(wharf_loop_open(client->device, &options, &loop), ENXIO, "unknown.test");
	name_server_is_silent = true;
	REFUSED(wharf_peer_insert(client->loop, "unknown.test.", NULL, &peer), EAGAIN,
		"no name server");
	cr_assert_eq(peer, WHARF_PEER_ANY);
}
