#include "server.h"

#include <stdatomic.h>
#include <stdio.h>
#include <string.h>

#include "session.h"

#define SESSIONS_MAX	  256 /* On each loop. */
#define EVENTS_PER_CHORES 32
#define DOZE_US		  20000

struct worker {
	struct server *server;
	TAILQ_HEAD(, session) sessions;
	unsigned int session_count;
	/* Those of the sessions' trials that need this thread. */
	unsigned int trial_count;
	struct trial *trials[SESSIONS_MAX];
	struct station station;
} __rte_cache_aligned;

struct server {
	struct end end;
	struct message welcome;
	atomic_bool stopping;
	atomic_bool any_failed;
	atomic_bool visited;
	atomic_uint session_count;
	struct worker workers[LOOPS_MAX];
};

static void
dismiss(struct worker *worker, struct session *session)
{
	struct server *server = worker->server;
	bool failed = !session->parted && session->fault.status != 0;

	/* In one process the client has the same to say. */
	if (failed && settings_has(server->end.settings, SETTING_LISTEN))
		fprintf(stderr, "wharf-perf: dropped the client at %s: %s\n", session->client,
			session->fault.text);
	if (failed || session->found_errors)
		server->any_failed = true;
	TAILQ_REMOVE(&worker->sessions, session, link);
	session_close(session);
	worker->session_count--;
	server->session_count--;
}

static void
admit(struct worker *worker, const struct event *hello)
{
	struct server *server = worker->server;
	bool full = worker->session_count == SESSIONS_MAX;
	struct session *session;

	TAILQ_FOREACH(session, &worker->sessions, link)
		if (session->conversation.peer == hello->completion.peer)
			fault_set(&session->fault, EXIT_FAILURE, "another has taken its address");
	session = session_open(&worker->station, hello, full ? NULL : &server->welcome);
	if (session == NULL)
		return;
	TAILQ_INSERT_TAIL(&worker->sessions, session, link);
	worker->session_count++;
	server->session_count++;
	server->visited = true;
	if (full) {
		fault_set(&session->fault, EXIT_FAILURE,
			  "it has too many clients: try again later");
		dismiss(worker, session);
	}
}

static void
dispatch(struct worker *worker, const struct event *event)
{
	struct session *owner = NULL;
	struct session *session;
	bool raw_is_taken = false;

	TAILQ_FOREACH(session, &worker->sessions, link) {
		raw_is_taken |= session_is_raw(session);
		if (conversation_claims(&session->conversation, event))
			owner = session;
	}
	if (owner != NULL && owner->fault.status == 0)
		session_handle(owner, event, raw_is_taken);
	else if (owner == NULL && event->type == EVENT_RECEIVED &&
		 event->message.kind == MESSAGE_HELLO)
		admit(worker, event);
}

/* An lcore serves a passive trial with no help, but its result is due at once. */
static bool
needs_steps(const struct session *session)
{
	return session->trial != NULL && (!session->trial->role->passive ||
					  session->station->lcore == NULL || session->finishing);
}

static uint64_t
time_to_spare_us(const struct worker *worker)
{
	if (worker->session_count == 0)
		return WHARF_FOREVER;
	return worker->trial_count == 0 ? DOZE_US : 0;
}

static void
do_chores(struct worker *worker)
{
	uint64_t timeout_us = time_to_spare_us(worker);
	struct session *session;
	struct session *next;
	struct event event;

	trials_attend(worker->station.loop);
	TAILQ_FOREACH(session, &worker->sessions, link)
		session_do_chores(session);
	for (unsigned int i = 0; i < EVENTS_PER_CHORES; i++) {
		if (!control_next(&worker->station.control, i == 0 ? timeout_us : 0, &event))
			break;
		dispatch(worker, &event);
	}

	worker->trial_count = 0;
	for (session = TAILQ_FIRST(&worker->sessions); session != NULL; session = next) {
		next = TAILQ_NEXT(session, link);
		if (session->parted || session->fault.status != 0)
			dismiss(worker, session);
		else if (needs_steps(session))
			worker->trials[worker->trial_count++] = session->trial;
	}
}

static void
step_until_chores(struct worker *worker)
{
	bool busy;

	do {
		busy = false;
		for (unsigned int i = 0; i < worker->trial_count; i++)
			busy |= worker->trials[i]->step(worker->trials[i]);
	} while (!station_pace(&worker->station, busy));
}

static void *
work(void *argument)
{
	struct worker *worker = argument;
	struct session *session;
	struct session *next;

	while (!worker->server->stopping) {
		if (worker->trial_count != 0)
			step_until_chores(worker);
		do_chores(worker);
	}
	/* The clients hear of it from Wharf, when the loop closes. */
	for (session = TAILQ_FIRST(&worker->sessions); session != NULL; session = next) {
		next = TAILQ_NEXT(session, link);
		session->parted = true;
		dismiss(worker, session);
	}
	return NULL;
}

static int
open_workers(struct server *server, const char *listen, struct fault *fault)
{
	struct message *welcome = &server->welcome;
	const char *bracket = strrchr(listen, ']');
	const char *host_end = strchrnul(bracket != NULL ? bracket : listen, ':');
	char any_port[SETTING_TEXT_MAX + sizeof(":0")];

	snprintf(any_port, sizeof(any_port), "%.*s:0", (int)(host_end - listen), listen);
	/* Only the first loop's port is known to clients, until they are welcomed. */
	for (unsigned int i = 0; i < welcome->loops; i++) {
		struct worker *worker = &server->workers[i];

		worker->server = server;
		TAILQ_INIT(&worker->sessions);
		if (station_open(&worker->station, &server->end, i, i == 0 ? listen : any_port,
				 fault) != 0)
			return -1;
		welcome->ports[i] = wharf_endpoint_address(worker->station.control.endpoint).port;
	}
	welcome->datagram_bytes = station_datagram_bytes(&server->workers[0].station);
	for (unsigned int i = 0; i < welcome->loops; i++)
		if (station_launch(&server->workers[i].station, work, &server->workers[i], fault) !=
		    0)
			return -1;
	return 0;
}

struct server *
server_start(const struct end *end, const char *listen, struct fault *fault)
{
	struct server *server = aligned_alloc(RTE_CACHE_LINE_SIZE, sizeof(*server));

	if (server == NULL) {
		fault_set(fault, EXIT_FAILURE, "no memory for a server: free some");
		return NULL;
	}
	memset(server, 0, sizeof(*server));
	server->end = *end;
	server->welcome = (struct message){.kind = MESSAGE_WELCOME, .loops = end->settings->loops};
	if (open_workers(server, listen, fault) != 0) {
		server_stop(server);
		return NULL;
	}
	return server;
}

struct wharf_address
server_address(const struct server *server)
{
	return wharf_endpoint_address(server->workers[0].station.control.endpoint);
}

bool
server_is_deserted(const struct server *server)
{
	return server->visited && server->session_count == 0;
}

bool
server_stop(struct server *server)
{
	bool all_passed;

	if (server == NULL)
		return true;
	server->stopping = true;
	for (unsigned int i = 0; i < server->welcome.loops; i++) {
		if (server->workers[i].station.has_thread)
			wharf_cq_interrupt(server->workers[i].station.control.cq);
		station_join(&server->workers[i].station);
		station_close(&server->workers[i].station);
	}
	all_passed = !server->any_failed;
	free(server);
	return all_passed;
}
