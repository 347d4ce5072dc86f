/* Address vectors. Nothing is sent to the made-up addresses here. */
#include <arpa/inet.h>
#include <stdio.h>

#include "posts.h"

SUITE(vectors);

static struct sockaddr_in
made_up(const char *host, uint16_t port)
{
	return (struct sockaddr_in){
		.sin_family = AF_INET, .sin_port = htons(port), .sin_addr = {inet_addr(host)}};
}

static void
holds(struct fid_av *av, fi_addr_t address, struct sockaddr_in wanted)
{
	union name name;
	size_t length = sizeof(name);

	WORKS(fi_av_lookup(av, address, &name, &length));
	GIVES(length, sizeof(wanted));
	SAME(&name, &wanted, length);
}

Test(vectors, table_gives_the_lowest_free_index_and_grows)
{
	struct sockaddr_in names[3000];
	fi_addr_t addresses[] = {2000, 1, 7};
	size_t length = sizeof(*names);

	client = SIDE(.av_type = FI_AV_TABLE);
	for (size_t i = 0; i < RTE_DIM(names); i++)
		names[i] = made_up("127.0.0.2", 1 + i);
	GIVES(fi_av_insert(client->av, names, 0, NULL, 0, NULL), 0);
	GIVES(fi_av_insert(client->av, names, 2, NULL, FI_MORE, NULL), 2);
	GIVES(fi_av_insert(client->av, names + 2, RTE_DIM(names) - 2, NULL, 0, NULL),
	      RTE_DIM(names) - 2);
	for (size_t i = 0; i < RTE_DIM(names); i++)
		holds(client->av, i, names[i]);

	WORKS(fi_av_remove(client->av, addresses, 3, 0));
	FAILS(fi_av_lookup(client->av, 7, names, &length));
	FAILS(fi_av_lookup(client->av, RTE_DIM(names), names, &length));
	FAILS(fi_av_remove(client->av, addresses, 1, 0));
	for (size_t i = 0; i < 3; i++)
		names[i] = made_up("127.0.0.3", 1 + i);
	GIVES(fi_av_insert(client->av, names, 3, addresses, 0, NULL), 3);
	cr_assert(addresses[0] == 1 && addresses[1] == 7 && addresses[2] == 2000);
	holds(client->av, 7, names[1]);
}

Test(vectors, removed_address_can_be_put_back_and_its_place_reused)
{
	for (enum fi_av_type type = FI_AV_MAP; type <= FI_AV_TABLE; type++) {
		struct side *other;

		START(.av_type = type, .more_caps = FI_SOURCE);
		other = side_stranger(client);
		exchange(client, server, 10);
		WORKS(fi_av_remove(client->av, &client->peer, 1, 0));
		FAILS(fi_send(client->ep, "", 1, NULL, client->peer, NULL));
		client->peer = side_meet(client, other);
		exchange(client, other, 10);
		GIVES(exchange(server, client, 10).source, FI_ADDR_NOTAVAIL);
		client->peer = side_meet(client, server);
		exchange(client, server, 10);
		GIVES(exchange(server, client, 10).source, client->peer);
	}
}

Test(vectors, two_of_one_domain_hold_an_address_independently)
{
	const struct sockaddr_in filler = made_up("127.0.0.2", 1);
	struct fi_av_attr attributes = {.type = FI_AV_UNSPEC};
	struct side *neighbour;

	START(.more_caps = FI_SOURCE | FI_DIRECTED_RECV);
	neighbour = side_beside(server);
	OPEN(neighbour->av, fi_av_open(server->domain, &attributes, &neighbour->av, NULL));
	cr_assert_neq(attributes.type, FI_AV_UNSPEC);
	side_endpoint(neighbour, neighbour->info);
	WORKS(fi_enable(neighbour->ep));
	GIVES(fi_av_insert(neighbour->av, &filler, 1, &neighbour->peer, 0, NULL), 1);
	neighbour->peer = side_meet(neighbour, client);
	GIVES(exchange(client, server, 10).source, server->peer);
	client->peer = side_meet(client, neighbour);
	GIVES(exchange(client, neighbour, 10).source, neighbour->peer);

	WORKS(fi_av_remove(server->av, &server->peer, 1, 0));
	exchange(neighbour, client, 10);
	server->peer = side_meet(server, client);
	CLOSE(server->ep);
	CLOSE(server->av);
	exchange(neighbour, client, 10);
	GIVES(exchange(client, neighbour, 10).source, neighbour->peer);
}

Test(vectors, take_names_and_give_them_back_as_text)
{
	const struct sockaddr_in name = made_up("127.0.0.9", 7471);
	fi_addr_t addresses[4];
	char text[64];
	size_t length = 4;
	uint8_t *room;

	START();
	snprintf(text, sizeof(text), "%u", ntohs(name_of(&server->ep->fid).v4.sin_port));
	WORKS(fi_av_remove(client->av, &client->peer, 1, 0));
	GIVES(fi_av_insertsvc(client->av, "localhost", text, &client->peer, 0, NULL), 1);
	exchange(client, server, 10);
	GIVES(fi_av_insertsvc(client->av, "fi_sockaddr_in://127.0.0.9:7471", NULL, addresses, 0,
			      NULL),
	      1);
	holds(client->av, addresses[0], name);
	GIVES(fi_av_insertsym(client->av, "127.0.1.255", 2, "5000", 2, addresses, 0, NULL), 4);
	for (size_t i = 0; i < 4; i++)
		holds(client->av, addresses[i],
		      made_up(i < 2 ? "127.0.1.255" : "127.0.2.0", 5000 + i % 2));

	room = blank(8);
	WORKS(fi_av_lookup(client->av, addresses[0], room, &length));
	GIVES(length, sizeof(name));
	UNTOUCHED(room + 4, 4);
	length = sizeof(text);
	cr_assert_eq(fi_av_straddr(client->av, &name, text, &length), text);
	cr_assert(strstr(text, "127.0.0.9:7471") != NULL && length == strlen(text) + 1, "%s", text);
	length = 4;
	fi_av_straddr(client->av, &name, (char *)room, &length);
	cr_assert(length == strlen(text) + 1 && strlen((char *)room) == 3);
	UNTOUCHED(room + 4, 4);
}

Test(vectors, text_of_a_domains_second_endpoint_leads_back_to_it)
{
	struct side *neighbour;
	union name name;
	char text[64];
	size_t length = sizeof(text);

	START();
	neighbour = side_beside(server);
	side_endpoint(neighbour, neighbour->info);
	WORKS(fi_enable(neighbour->ep));
	name = name_of(&neighbour->ep->fid);
	fi_av_straddr(client->av, &name, text, &length);
	GIVES(fi_av_insertsvc(client->av, text, NULL, &client->peer, 0, NULL), 1);
	exchange(client, neighbour, 10);
}

Test(vectors, bad_address_fails_alone_and_is_reported_as_asked)
{
	struct sockaddr_in names[] = {
		made_up("127.0.0.2", 1), {.sin_family = AF_UNIX}, made_up("127.0.0.2", 3)};
	struct fi_av_attr attributes = {.type = FI_AV_TABLE, .flags = FI_EVENT};
	struct fi_eq_err_entry error = {0};
	int statuses[] = {-1, 0, -1};
	struct fi_eq_entry entry;
	fi_addr_t addresses[3];
	struct fid_av *av;
	uint32_t kind;

	client = SIDE(.wait_obj = FI_WAIT_UNSPEC);
	GIVES(fi_av_insert(client->av, names, 3, addresses, FI_SYNC_ERR, statuses), 2);
	cr_assert(statuses[0] == 0 && statuses[1] != 0 && statuses[2] == 0);
	GIVES(addresses[1], FI_ADDR_NOTAVAIL);
	holds(client->av, addresses[2], names[2]);

	OPEN(av, fi_av_open(client->domain, &attributes, &av, NULL));
	GIVES(fi_av_insert(av, names, 3, addresses, 0, names), -FI_ENOEQ);
	WORKS(fi_av_bind(av, &client->eq->fid, 0));
	GIVES(close_kept(&client->eq->fid), -FI_EBUSY);
	WORKS(fi_av_insert(av, names, 3, addresses, 0, names));
	GIVES(fi_eq_sread(client->eq, &kind, &entry, sizeof(entry), -1, 0), -FI_EAVAIL);
	GIVES(fi_eq_readerr(client->eq, &error, 0), sizeof(error));
	cr_assert(error.fid == &av->fid && error.context == names && error.data == 1 &&
		  error.err > 0);
	GIVES(fi_eq_sread(client->eq, &kind, &entry, sizeof(entry), -1, 0), sizeof(entry));
	cr_assert(kind == FI_AV_COMPLETE && entry.fid == &av->fid && entry.context == names);
	GIVES(entry.data, 2);
	GIVES(addresses[1], FI_ADDR_NOTAVAIL);
	holds(av, addresses[2], names[2]);
}
