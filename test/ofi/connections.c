/* Passive endpoints, and the life of a connection. */
#include <stdio.h>

#include "posts.h"

SUITE(connections);

static size_t
data_limit(struct fid *fid)
{
	size_t size = sizeof(size_t);
	size_t limit = 0;

	WORKS(fi_getopt(fid, FI_OPT_ENDPOINT, FI_OPT_CM_DATA_SIZE, &limit, &size));
	cr_assert(limit > 0 && limit < sizeof((struct event){0}.data));
	return limit;
}

static struct side *
another_caller(void)
{
	struct side *caller = side_beside(client);

	side_endpoint(caller, caller->info);
	return caller;
}

static void
has_peer(struct side *side, union name wanted)
{
	union name name;
	size_t length = 1;

	GIVES(fi_getpeer(side->ep, &name, &length), -FI_ETOOSMALL);
	GIVES(length, sizeof(name.v4));
	WORKS(fi_getpeer(side->ep, &name, &length));
	GIVES(name.v4.sin_addr.s_addr, wanted.v4.sin_addr.s_addr);
	GIVES(name.v4.sin_port, wanted.v4.sin_port);
}

Test(connections, data_goes_both_ways_and_is_cut_at_the_limit)
{
	struct fid_pep *listener;
	struct event event;
	union name name;
	uint8_t *data;
	uint8_t *early;
	size_t limit;

	PREPARE(.type = FI_EP_MSG);
	listener = side_listen(server);
	name = name_of(&listener->fid);
	limit = data_limit(&client->ep->fid);
	GIVES(data_limit(&listener->fid), limit);
	data = noise(limit + 2);
	WORKS(fi_connect(client->ep, &name, data, limit + 1));
	event = EVENT(server->eq, FI_CONNREQ, listener);
	GIVES(event.length, limit);
	SAME(event.data, data, limit);
	cr_assert(event.info->handle != NULL && event.info->dest_addrlen == sizeof(name.v4));
	cr_assert_str_eq(event.info->domain_attr->name, server->info->domain_attr->name);
	GIVES(event.info->caps, server->info->caps);

	side_endpoint(server, event.info);
	WORKS(fi_enable(server->ep));
	early = post_receive(server, 10);
	WORKS(fi_accept(server->ep, data + 1, limit + 1));
	GIVES(EVENT(server->eq, FI_CONNECTED, server->ep).length, 0);
	event = EVENT(client->eq, FI_CONNECTED, client->ep);
	GIVES(event.length, limit);
	SAME(event.data, data + 1, limit);
	post_send(client, 10);
	ENTRY(server->received, early);
	has_peer(server, name_of(&client->ep->fid));
	has_peer(client, name_of(&server->ep->fid));
	FAILS(fi_connect(client->ep, &name, NULL, 0));
	FAILS(fi_accept(server->ep, NULL, 0));
}

Test(connections, rejected_or_unheard_call_is_refused)
{
	struct fid_pep *listener;
	struct side *caller;
	struct event event;
	union name name;

	PREPARE(.type = FI_EP_MSG);
	listener = side_listen(server);
	name = name_of(&listener->fid);
	WORKS(fi_connect(client->ep, &name, NULL, 0));
	WORKS(fi_reject(listener, EVENT(server->eq, FI_CONNREQ, listener).info->handle, "full", 4));
	event = EVENT_ERROR(client->eq, FI_ECONNREFUSED, client->ep);
	GIVES(event.length, 4);
	SAME(event.data, "full", 4);
	FAILS(fi_send(client->ep, "", 1, NULL, ANY, NULL));

	/* An endpoint that is made for a call, and closed, answers it. */
	caller = another_caller();
	WORKS(fi_connect(caller->ep, &name, NULL, 0));
	side_endpoint(server, EVENT(server->eq, FI_CONNREQ, listener).info);
	CLOSE(server->ep);
	EVENT_ERROR(caller->eq, FI_ECONNREFUSED, caller->ep);

	caller = another_caller();
	sides_connect(caller, listener, server);
	exchange(caller, server, 10);

	CLOSE(listener);
	caller = side_open(client->options);
	side_endpoint(caller, caller->info);
	WORKS(fi_connect(caller->ep, &name, NULL, 0));
	EVENT_ERROR(caller->eq, FI_ECONNREFUSED, caller->ep);
}

Test(connections, shutdown_or_close_tells_the_peer_after_all_that_was_sent)
{
	for (int closes = 0; closes <= 1; closes++) {
		uint8_t *waiting;
		uint8_t *out[2];
		uint8_t *in[2];

		START(.type = FI_EP_MSG);
		waiting = post_receive(client, 10);
		in[0] = post_receive(server, 10);
		for (size_t i = 0; i < 2; i++) {
			out[i] = post_send(client, 10);
			ENTRY(client->sent, out[i]);
		}
		if (closes) {
			CLOSE(client->ep);
		} else {
			WORKS(fi_shutdown(client->ep, 0));
			GIVES(fi_cq_read(client->received, blank(64), 1), -FI_EAVAIL);
			FAILS(fi_send(client->ep, "", 1, NULL, ANY, NULL));
			ENTRY(client->received, waiting, .error = FI_ECANCELED);
			/* The manual promises only the peer's, but programs wait for both. */
			EVENT(client->eq, FI_SHUTDOWN, client->ep);
		}
		EVENT(server->eq, FI_SHUTDOWN, server->ep);
		/* The second had no receive, and its sender has been told that it arrived. */
		in[1] = post_receive(server, 10);
		for (size_t i = 0; i < 2; i++) {
			ENTRY(server->received, in[i], FI_MSG | FI_RECV, 10);
			SAME(in[i], out[i], 10);
		}
		if (fi_send(server->ep, "", 1, NULL, ANY, NULL) == 0)
			cr_assert_neq(NEXT(server->sent).error, 0);
		GIVES(fi_eq_read(client->eq, &(uint32_t){0}, blank(64), 64, 0), -FI_EAGAIN);
	}
}

Test(connections, outlive_a_listener_that_closes_straight_after_accepting)
{
	struct fid_pep *listener;
	union name name;

	set_parameter("DEV", LOOPBACK ",loss=20%,seed=1");
	for (size_t round = 0; round < 3; round++) {
		PREPARE(.type = FI_EP_MSG);
		listener = side_listen(server);
		name = name_of(&listener->fid);
		WORKS(fi_connect(client->ep, &name, NULL, 0));
		side_endpoint(server, EVENT(server->eq, FI_CONNREQ, listener).info);
		WORKS(fi_accept(server->ep, NULL, 0));
		CLOSE(listener);
		EVENT(server->eq, FI_CONNECTED, server->ep);
		EVENT(client->eq, FI_CONNECTED, client->ep);
		exchange(server, client, 10);
		exchange(client, server, 10);
	}
}

Test(connections, one_domain_takes_calls_from_two_listeners)
{
	struct fid_pep *listeners[2];
	struct side *callers[4];
	struct side *called[4];

	PREPARE(.type = FI_EP_MSG);
	listeners[0] = side_listen(server);
	listeners[1] = side_listen(server);
	for (size_t i = 0; i < 4; i++) {
		callers[i] = another_caller();
		called[i] = side_beside(server);
		called[i]->eq = server->eq;
		sides_connect(callers[i], listeners[i % 2], called[i]);
	}
	CLOSE(callers[0]->ep);
	EVENT(server->eq, FI_SHUTDOWN, called[0]->ep);
	for (size_t i = 1; i < 4; i++) {
		exchange(callers[i], called[i], LARGE);
		exchange(called[i], callers[i], 10);
	}
}

/* A port that was free a moment ago. */
static const char *
free_service(void)
{
	struct fid_pep *listener = side_listen(SIDE(.type = FI_EP_MSG));
	const uint16_t port = ntohs(name_of(&listener->fid).v4.sin_port);
	static char text[8];

	CLOSE(listener);
	snprintf(text, sizeof(text), "%u", port);
	return text;
}

Test(connections, listener_has_the_port_that_it_asked_for_though_its_domain_opened_first)
{
	const char *service = free_service();
	struct fid_pep *listener;
	struct fid_pep *rival;
	struct fi_info *info;
	int result;

	server = SIDE(.type = FI_EP_MSG, .node = "127.0.0.1", .service = service);
	side_share(server, blank(8), 8, READ_WRITE);
	listener = side_listen(server);
	GIVES(ntohs(name_of(&listener->fid).v4.sin_port), strtol(service, NULL, 10));

	/* The caller knows only the name, as a program would. */
	client = SIDE(.type = FI_EP_MSG);
	WORKS(fi_getinfo(VERSION, "localhost", service, 0, client->info, &info));
	side_endpoint(client, keep_info(info));
	WORKS(fi_connect(client->ep, info->dest_addr, NULL, 0));
	side_endpoint(server, EVENT(server->eq, FI_CONNREQ, listener).info);
	WORKS(fi_accept(server->ep, NULL, 0));
	EVENT(client->eq, FI_CONNECTED, client->ep);
	exchange(client, server, 10);

	/* Whichever call binds it says that the port is taken. */
	result = fi_passive_ep(server->fabric, server->info, &rival, NULL);
	if (result == 0) {
		keep(&rival->fid);
		WORKS(fi_pep_bind(rival, &server->eq->fid, 0));
		result = fi_listen(rival);
	}
	GIVES(result, -FI_EADDRINUSE);
}

Test(connections, domain_may_be_opened_from_the_call_and_a_listener_may_be_named)
{
	const uint16_t port = htons(strtol(free_service(), NULL, 10));
	const union name name = {.v4 = {AF_INET, port, {htonl(INADDR_LOOPBACK)}, {0}}};
	struct fi_cq_attr attributes = {.format = FI_CQ_FORMAT_TAGGED};
	struct fid_pep *listener;
	struct fi_info *info;

	PREPARE(.type = FI_EP_MSG);
	OPEN(listener, fi_passive_ep(server->fabric, server->info, &listener, NULL));
	WORKS(fi_setname(&listener->fid, (void *)&name, sizeof(name.v4)));
	WORKS(fi_control(&listener->fid, FI_BACKLOG, &(int){10}));
	WORKS(fi_pep_bind(listener, &server->eq->fid, 0));
	WORKS(fi_listen(listener));
	WORKS(fi_connect(client->ep, &name, NULL, 0));
	info = EVENT(server->eq, FI_CONNREQ, listener).info;
	OPEN(server->domain, fi_domain(server->fabric, info, &server->domain, NULL));
	OPEN(server->sent, fi_cq_open(server->domain, &attributes, &server->sent, NULL));
	server->received = server->sent;
	side_endpoint(server, info);
	WORKS(fi_accept(server->ep, NULL, 0));
	EVENT(server->eq, FI_CONNECTED, server->ep);
	exchange(server, client, 10);
}

Test(connections, caller_may_take_over_the_address_of_a_passive_endpoint)
{
	struct fid_pep *holder;
	struct fi_info *info;
	union name name;

	client = SIDE(.type = FI_EP_MSG);
	server = SIDE(.type = FI_EP_MSG);
	OPEN(holder, fi_passive_ep(client->fabric, client->info, &holder, NULL));
	WORKS(fi_setname(&holder->fid, client->info->src_addr, client->info->src_addrlen));
	name = name_of(&holder->fid);
	info = keep_info(fi_dupinfo(client->info));
	info->handle = &holder->fid;
	side_endpoint(client, info);
	CLOSE(holder);
	sides_join(client, server);
	has_peer(server, name);
	exchange(client, server, 10);
}

Test(connections, backlog_can_be_lowered_while_listening)
{
	struct fid_pep *listener;
	struct fi_info *first;
	struct side *second;
	union name name;

	PREPARE(.type = FI_EP_MSG);
	listener = side_listen(server);
	name = name_of(&listener->fid);
	WORKS(fi_control(&listener->fid, FI_BACKLOG, &(int){1}));
	WORKS(fi_connect(client->ep, &name, NULL, 0));
	first = EVENT(server->eq, FI_CONNREQ, listener).info;
	second = side_beside(client);
	side_endpoint(second, client->info);
	WORKS(fi_connect(second->ep, &name, NULL, 0));
	EVENTUALLY(fi_eq_read(server->eq, &(uint32_t){0}, NULL, 0, 0) == -FI_EAGAIN &&
		   fi_eq_read(second->eq, &(uint32_t){0}, NULL, 0, 0) == -FI_EAVAIL);
	EVENT_ERROR(second->eq, FI_ECONNREFUSED, second->ep);
	WORKS(fi_reject(listener, first->handle, NULL, 0));
	sides_connect(second, listener, server);
}

Test(connections, call_can_be_rejected_after_its_endpoint_has_closed)
{
	struct fid_pep *listener;
	struct fi_info *info;
	union name name;

	PREPARE(.type = FI_EP_MSG);
	listener = side_listen(server);
	name = name_of(&listener->fid);
	WORKS(fi_connect(client->ep, &name, NULL, 0));
	info = EVENT(server->eq, FI_CONNREQ, listener).info;
	side_endpoint(server, info);
	CLOSE(server->ep);
	EVENT_ERROR(client->eq, FI_ECONNREFUSED, client->ep);
	WORKS(fi_reject(listener, info->handle, NULL, 0));
}
