/* Which interface is used, in network namespaces. */
#include <arpa/inet.h>
#include <stdio.h>

#include "namespace.h"
#include "posts.h"

#define FIRST(text, start) cr_assert_eq(strncmp(text, start, strlen(start)), 0)

static int far;
static int near;

/* The default route is on the interface that the kernel lists last. */
static void
make_hosts(void)
{
	sides_begin();
	set_parameter("DEV", NULL);
	far = namespace_create();
	near = namespace_create();
	namespace_link("side", far, "side");
	namespace_link("main", far, "main");
	shell("ip link set lo up && ip address add 10.1.0.1/24 dev side && "
	      "ip address add 10.2.0.1/24 dev main && ip route add default via 10.2.0.2 && "
	      "ip link add off type veth && ip address add 10.3.0.1/24 dev off");
	namespace_enter(far);
	shell("ip address add 10.1.0.2/24 dev side && ip address add 10.2.0.2/24 dev main");
	namespace_enter(near);
}

TestSuite(interfaces, .init = make_hosts, .fini = sides_end, .timeout = 180);

/* The domains of the answers for one type of endpoint, each with its address. */
static const char *
listed(const char *node, uint64_t flags)
{
	struct fi_info *hints = named_hints();
	struct fi_info *info;
	static char text[256];

	hints->ep_attr->type = FI_EP_RDM;
	hints->addr_format = FI_SOCKADDR_IN;
	WORKS(fi_getinfo(VERSION, node, NULL, flags, hints, &info));
	text[0] = '\0';
	for (keep_info(info); info != NULL; info = info->next)
		snprintf(text + strlen(text), sizeof(text) - strlen(text), "%s=%s ",
			 info->domain_attr->name,
			 inet_ntoa(((struct sockaddr_in *)info->src_addr)->sin_addr));
	return text;
}

Test(interfaces, default_routes_is_first_and_loopback_last_unless_a_node_decides)
{
	cr_assert_str_eq(listed(NULL, 0), "main=10.2.0.1 side=10.1.0.1 lo=127.0.0.1 ");
	cr_assert_str_eq(listed("10.1.0.1", FI_SOURCE), "side=10.1.0.1 ");
	FIRST(listed("10.1.0.2", 0), "side=10.1.0.1 ");
	FIRST(listed("10.9.9.9", 0), "main=10.2.0.1 ");
	FIRST(listed("127.0.0.1", 0), "lo=127.0.0.1 ");
	shell("ip route replace default via 10.1.0.2");
	cr_assert_str_eq(listed(NULL, 0), "side=10.1.0.1 main=10.2.0.1 lo=127.0.0.1 ");
	set_parameter("DEV", "udp,iface=main");
	cr_assert_str_eq(listed(NULL, 0), "main=10.2.0.1 ");
	set_parameter("DEV", NULL);
	shell("ip link set main down && ip link set side down");
	cr_assert_str_eq(listed(NULL, 0), "lo=127.0.0.1 ");
}

Test(interfaces, hosts_talk_with_nothing_configured)
{
	for (enum fi_ep_type type = FI_EP_MSG; type <= FI_EP_RDM; type++) {
		struct fid_pep *listener = NULL;

		namespace_enter(far);
		server = SIDE(.type = type, .node = "10.2.0.2");
		/* A domain's socket is in the namespace of the thread that first needs it. */
		side_endpoint(server, server->info);
		WORKS(fi_enable(server->ep));
		if (type == FI_EP_MSG)
			listener = side_listen(server);
		namespace_enter(near);
		client = SIDE(.type = type);
		side_endpoint(client, client->info);
		if (listener != NULL)
			sides_connect(client, listener, server);
		else
			sides_join(client, server);
		GIVES(name_of(&client->ep->fid).v4.sin_addr.s_addr, inet_addr("10.2.0.1"));
		exchange(client, server, RTE_MIN(client->info->ep_attr->max_msg_size, LARGE));
		exchange(server, client, 10);
	}
}
