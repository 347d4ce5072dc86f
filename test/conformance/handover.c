/* Calls that are accepted on another loop than their listener's. */
#include <pthread.h>

#include "kinds.h"

#define START_LISTENING(...)                                                                       \
	START(.spare_loops = 1, .server.endpoint.kind = WHARF_KIND_LISTENER,                       \
	      .client.endpoint.kind = WHARF_KIND_CONNECTED, __VA_ARGS__)

SUITE(handover);

static struct side *
open_loop(enum wharf_kind kind)
{
	return side_open(server->device,
			 (struct side_options){.loop.listen = ":7401", .endpoint.kind = kind});
}

Test(handover, connection_outlives_the_listeners_loop)
{
	uint8_t *data = noise(WHARF_EVENT_DATA_MAX);
	struct wharf_event event;
	struct side *acceptor;
	struct job *send;

	START_LISTENING(.client.loop.listen = ":7402",
			.client.endpoint.flags = WHARF_ENDPOINT_IMPATIENT);
	acceptor = open_loop(WHARF_KIND_CONNECTED);
	side_call(client, server, NULL, 0);
	OK(wharf_accept_from(acceptor->endpoint, server->endpoint, OWN_EVENT(server, CALL).call,
			     data, WHARF_EVENT_DATA_MAX));
	send = post_send(acceptor, noise(100), 100);
	side_close(server);

	event = OWN_EVENT(client, CONNECTED);
	cr_assert_eq(event.data_length, WHARF_EVENT_DATA_MAX);
	SAME(event.data, data, WHARF_EVENT_DATA_MAX);
	cr_assert(side_knows(client, event.peer, acceptor));
	cr_assert(side_knows(acceptor, OWN_EVENT(acceptor, CONNECTED).peer, client));
	RECEIVES(post_receive(client, blank(100), 100), send->request.buffer, 100);
	EXCHANGE(client, acceptor, PULLED_BYTES);
	OK(wharf_shutdown(acceptor->endpoint));
	cr_assert(side_knows(client, OWN_EVENT(client, DISCONNECTED).peer, acceptor));
}

Test(handover, refusal_leaves_the_call_waiting)
{
	struct side *elsewhere;
	struct side *beside;
	uint64_t call;

	START_LISTENING();
	elsewhere = open_loop(WHARF_KIND_CONNECTED);
	beside = BESIDE(server, CONNECTED);
	side_call(client, server, NULL, 0);
	call = OWN_EVENT(server, CALL).call;
	REFUSED(wharf_accept_from(elsewhere->endpoint, server->endpoint, call, NULL, 0),
		EHOSTUNREACH, "`listen`");
	REFUSED(wharf_accept_from(elsewhere->endpoint, beside->endpoint, call, NULL, 0), EOPNOTSUPP,
		"listener");
	REFUSED(wharf_accept_from(BESIDE(elsewhere, RELIABLE)->endpoint, server->endpoint, call,
				  NULL, 0),
		EOPNOTSUPP, "WHARF_KIND_CONNECTED");
	REFUSED(wharf_accept_from(elsewhere->endpoint, server->endpoint, call, blank(KIB), KIB),
		EMSGSIZE, "256");
	REFUSED(wharf_accept_from(beside->endpoint, BESIDE(server, LISTENER)->endpoint, call, NULL,
				  0),
		ENOENT, "another listener's");
	OK(wharf_accept_from(beside->endpoint, server->endpoint, call, NULL, 0));
	OWN_EVENT(client, CONNECTED);
	REFUSED(wharf_accept_from(elsewhere->endpoint, server->endpoint, call, NULL, 0), ENOENT,
		"answered");
}

enum {
	CALLS = 16
};

/* Tries for every call of both listeners, each of which the other thread tries for too. */
struct rival {
	struct side *listeners[2];
	uint64_t (*calls)[CALLS];
	struct side *acceptors[2][CALLS];
	int first;
	unsigned int won;
};

static void *
take_calls(void *argument)
{
	struct rival *rival = argument;

	for (int i = 0; i < 2 * CALLS; i++) {
		int which = (rival->first + i) % 2;
		int result = wharf_accept_from(rival->acceptors[which][i / 2]->endpoint,
					       rival->listeners[which]->endpoint,
					       rival->calls[which][i / 2], NULL, 0);

		CHECK(result == 0 || result == -ENOENT, "%s", wharf_error());
		rival->won += result == 0;
	}
	return NULL;
}

Test(handover, two_threads_cross_and_each_call_is_accepted_once)
{
	struct side *listeners[2];
	uint64_t calls[2][CALLS];
	struct rival rivals[2];
	pthread_t thread;

	START_LISTENING(.client.loop.listen = ":7402");
	listeners[0] = server;
	listeners[1] = open_loop(WHARF_KIND_LISTENER);
	for (int i = 0; i < 2; i++)
		rivals[i] = (struct rival){
			.listeners = {listeners[0], listeners[1]}, .calls = calls, .first = i};
	for (int i = 0; i < 2 * CALLS; i++) {
		side_call(BESIDE(client, CONNECTED), listeners[i % 2], NULL, 0);
		calls[i % 2][i / 2] = EVENT(listeners[i % 2], CALL).call;
		for (int j = 0; j < 2; j++)
			rivals[j].acceptors[i % 2][i / 2] = BESIDE(listeners[!(i % 2)], CONNECTED);
	}
	cr_assert_eq(pthread_create(&thread, NULL, take_calls, &rivals[1]), 0);
	take_calls(&rivals[0]);
	pthread_join(thread, NULL);
	cr_assert_eq(rivals[0].won + rivals[1].won, 2 * CALLS);
	for (int i = 0; i < 2 * CALLS; i++) {
		EVENT(client, CONNECTED);
		EVENT(listeners[i % 2], CONNECTED);
	}
}
