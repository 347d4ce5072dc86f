/* fi_getinfo()'s node and service, and the names that endpoints then have. */
#include <netdb.h>
#include <stdio.h>

#include "posts.h"

SUITE(addresses);

static struct fi_info *
resolve(const char *node, const char *service, uint64_t flags, const struct fi_info *hints)
{
	struct fi_info *info;

	WORKS(fi_getinfo(VERSION, node, service, flags, hints, &info));
	return keep_info(info);
}

static void
is(const void *address, size_t length, const char *node, const char *service)
{
	char host[64];
	char port[8];

	cr_assert_not_null(address);
	WORKS(getnameinfo(address, length, host, sizeof(host), port, sizeof(port),
			  NI_NUMERICHOST | NI_NUMERICSERV));
	cr_assert_str_eq(host, node);
	cr_assert_str_eq(port, service);
}

Test(addresses, node_and_service_name_the_peer_or_with_the_flag_the_source)
{
	struct fi_info *hints = named_hints();
	struct fi_info *info = resolve("127.0.0.1", "7000", FI_NUMERICHOST, hints);

	GIVES(info->addr_format, FI_SOCKADDR_IN);
	is(info->dest_addr, info->dest_addrlen, "127.0.0.1", "7000");
	is(info->src_addr, info->src_addrlen, "127.0.0.1", "0");
	info = resolve("fi_sockaddr_in://127.0.0.1:7001", NULL, 0, hints);
	is(info->dest_addr, info->dest_addrlen, "127.0.0.1", "7001");
	info = resolve("::1", "7002", 0, hints);
	GIVES(info->addr_format, FI_SOCKADDR_IN6);
	is(info->dest_addr, info->dest_addrlen, "::1", "7002");
	is(info->src_addr, info->src_addrlen, "::1", "0");
	info = resolve("fi_sockaddr_in6://[::1]:7003", NULL, FI_SOURCE, hints);
	is(info->src_addr, info->src_addrlen, "::1", "7003");

	hints->addr_format = FI_SOCKADDR_IN;
	info = resolve("localhost", "7004", FI_SOURCE, hints);
	is(info->src_addr, info->src_addrlen, "127.0.0.1", "7004");
	cr_assert(info->dest_addr == NULL && info->dest_addrlen == 0);
	info = resolve(NULL, "7005", FI_SOURCE, hints);
	GIVES(ntohs(((struct sockaddr_in *)info->src_addr)->sin_port), 7005);

	GIVES(fi_getinfo(VERSION, "::1", "7000", 0, hints, &info), -FI_ENODATA);
	GIVES(fi_getinfo(VERSION, "localhost", "7000", FI_NUMERICHOST, hints, &info), -FI_ENODATA);
	GIVES(fi_getinfo(VERSION, "127.0.0.1", "no-such-service", 0, hints, &info), -FI_ENODATA);
	GIVES(fi_getinfo(VERSION, "192.0.2.1", NULL, FI_SOURCE, hints, &info), -FI_ENODATA);
}

Test(addresses, those_in_hints_count_unless_node_and_service_replace_them)
{
	struct fi_info *hints = resolve("127.0.0.1", "7000", FI_SOURCE, named_hints());
	struct fi_info *info = resolve("127.0.0.1", "7001", 0, hints);

	is(info->src_addr, info->src_addrlen, "127.0.0.1", "7000");
	is(info->dest_addr, info->dest_addrlen, "127.0.0.1", "7001");
	hints = info;
	info = resolve(NULL, NULL, 0, hints);
	is(info->src_addr, info->src_addrlen, "127.0.0.1", "7000");
	is(info->dest_addr, info->dest_addrlen, "127.0.0.1", "7001");
	info = resolve("127.0.0.1", "7002", FI_SOURCE, hints);
	is(info->src_addr, info->src_addrlen, "127.0.0.1", "7002");
	is(info->dest_addr, info->dest_addrlen, "127.0.0.1", "7001");
	info = resolve("127.0.0.1", "7003", 0, hints);
	is(info->dest_addr, info->dest_addrlen, "127.0.0.1", "7003");
	hints->src_addrlen = 2;
	FAILS(fi_getinfo(VERSION, NULL, NULL, 0, hints, &info));
}

Test(addresses, endpoint_takes_the_port_that_it_is_given)
{
	union name name;
	char service[8];

	/* It is free once these have closed. */
	START();
	name = name_of(&server->ep->fid);
	snprintf(service, sizeof(service), "%u", ntohs(name.v4.sin_port));
	for (int renames = 0; renames <= 1; renames++) {
		union name found;

		sides_end();
		server = SIDE(.node = "127.0.0.1", .service = renames ? NULL : service);
		client = SIDE();
		side_endpoint(server, server->info);
		side_endpoint(client, client->info);
		if (renames)
			WORKS(fi_setname(&server->ep->fid, &name, sizeof(name.v4)));
		sides_join(server, client);
		found = name_of(&server->ep->fid);
		SAME(&found, &name, sizeof(name.v4));
		exchange(client, server, 10);
	}
	name.v4.sin_port ^= 1;
	FAILS(fi_setname(&server->ep->fid, &name, sizeof(name.v4)));
}
