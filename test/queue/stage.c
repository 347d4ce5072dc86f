#include "stage.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

#define MAX_CLIENTS 32

struct wharf_queue_owner *owner;
struct wharf_queue_client *caller;

static struct wharf_queue_client *clients[MAX_CLIENTS + 1];
static unsigned int client_count;

static pthread_t serving_thread;
static bool is_serving;

void
stage_use_clean_link(void)
{
	unsetenv("TEST_DAMAGE");
}

void
stage_open(struct scene scene)
{
	if (scene.setup.server.loop.peer_timeout_us == 0)
		scene.setup.server.loop.peer_timeout_us = PATIENCE_US;
	if (scene.setup.client.loop.peer_timeout_us == 0)
		scene.setup.client.loop.peer_timeout_us = PATIENCE_US;
	fixture_start(scene.setup);
	owner_open(scene.owner);
	scene.caller.size = sizeof(scene.caller);
	caller = stage_client(client, &scene.caller);
}

static void
check_saw_nothing(const struct side *side)
{
	struct wharf_event event;

	if (side == NULL || side->loop == NULL)
		return;
	jobs_collect(side->cq);
	CHECK(side->unasked.count == side->unasked_seen, "the program got a completion");
	CHECK(!side_take_event(side, false, &event), "the program got the event \"%s\"",
	      wharf_event_name(event.kind));
}

void
stage_close(void)
{
	while (client_count > 0)
		stage_close_client(clients[client_count - 1]);
	if (owner != NULL) {
		EVENTUALLY(owner_info().clients == 0 && owner_info().unfinished == 0);
		EQUAL(owner_info().handles, 0);
		EQUAL(owner_info().requests, 0);
		EQUAL(owner_info().transfers, 0);
		EQUAL(owner_info().claims, 0);
		owner_close();
	}
	check_saw_nothing(server);
	check_saw_nothing(client);
	fixture_stop();
}

static void *
serve(void *unused __rte_unused)
{
	int result;

	while ((result = wharf_queue_owner_serve(owner, WHARF_FOREVER)) >= 0 || result == -EBUSY)
		continue;
	CHECK(result == -EINTR, "serving gave %d: %s", result, wharf_error());
	return NULL;
}

static void
start_serving(void)
{
	is_serving = true;
	CHECK(pthread_create(&serving_thread, NULL, serve, NULL) == 0, "no thread");
}

static void
stop_serving(void)
{
	if (!is_serving)
		return;
	OK(wharf_queue_owner_interrupt(owner));
	pthread_join(serving_thread, NULL);
	is_serving = false;
}

void
owner_open(struct wharf_queue_owner_options options)
{
	options.size = sizeof(options);
	OK(wharf_queue_owner_open(server->loop, &options, &owner));
	if (options.flags & WHARF_QUEUE_OWNER_MANUAL)
		start_serving();
}

void
owner_close(void)
{
	stop_serving();
	OK(wharf_queue_owner_close(owner));
	owner = NULL;
}

const char *
owner_address(void)
{
	return strchr(network_server(0, WHARF_DEFAULT_PORT), '@') + 1;
}

struct wharf_queue_owner_info
owner_info(void)
{
	struct wharf_queue_owner_info info = {.size = sizeof(info)};

	OK(wharf_queue_owner_query(owner, &info));
	return info;
}

void
owner_pause(void)
{
	stop_serving();
	side_freeze(server);
	if (client != NULL)
		side_freeze(client);
}

void
owner_resume_alone(void)
{
	side_thaw(server);
	start_serving();
}

void
owner_resume(void)
{
	if (client != NULL)
		side_thaw(client);
	owner_resume_alone();
}

void
owner_step(void)
{
	OK(wharf_queue_owner_serve(owner, 0));
	OK(wharf_loop_flush(server->loop));
}

struct wharf_queue_client *
stage_client(const struct side *side, const struct wharf_queue_client_options *options)
{
	CHECK(client_count < MAX_CLIENTS, "too many clients");
	OK(wharf_queue_client_open(side->loop, owner_address(), options, &clients[client_count]));
	return clients[client_count++];
}

void
stage_close_client(struct wharf_queue_client *closing)
{
	unsigned int at = 0;

	while (clients[at] != closing)
		at++;
	clients[at] = clients[--client_count];
	clients[client_count] = NULL;
	OK(wharf_queue_client_close(closing));
}

struct wharf_queue_client *
stage_client_at(unsigned int index)
{
	return clients[index];
}

struct wharf_queue *
stage_queue(const struct wharf_queue_options *options)
{
	static unsigned int count;
	const size_t size = sizeof("queue 4294967295");
	char *name = zeroed(size);

	snprintf(name, size, "queue %u", ++count);
	OK(wharf_queue_create(caller, name, options));
	return stage_attach(caller, name);
}

struct wharf_queue *
stage_attach(struct wharf_queue_client *through, const char *name)
{
	struct handle *handle = zeroed(sizeof(*handle));
	struct wharf_queue *queue;

	handle->client = through;
	handle->name = name;
	OK(wharf_queue_attach(through, name, SIZED(attach_options, .context = handle), &queue));
	return queue;
}

struct wharf_queue *
stage_again(struct wharf_queue_client *through, struct wharf_queue *queue)
{
	return stage_attach(through, handle_of(queue)->name);
}

struct handle *
handle_of(const struct wharf_queue *queue)
{
	return wharf_queue_context(queue);
}

struct wharf_queue_info
info_of(struct wharf_queue *queue)
{
	struct wharf_queue_info info = {.size = sizeof(info)};

	OK(wharf_queue_query(queue, &info));
	return info;
}

struct search {
	const char *name;
	struct wharf_queue_info info;
};

static int
match(const char *name, const struct wharf_queue_info *info, void *context)
{
	struct search *search = context;

	search->info = *info;
	return strcmp(name, search->name) == 0;
}

struct wharf_queue_info
info_at_owner(const char *name)
{
	struct search search = {.name = name};

	CHECK(OK(wharf_queue_owner_list(owner, match, &search)) == 1, "there is no \"%s\"", name);
	return search.info;
}

void
stage_check_equal(const char *where, const char *what, int64_t actual, int64_t expected)
{
	if (actual != expected)
		check_fail(where, "%s is %jd, not %jd", what, (intmax_t)actual, (intmax_t)expected);
}
