/* Opening and closing a client. */
#include "queue/client/client.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/error.h"
#include "base/sized.h"
#include "queue/terms.h"

#define DEFAULT_DEPTH 1024
#define LINGER_US     5000000

static int
find_door(struct wharf_queue_client *client, const char *owner)
{
	uint32_t door = client->policy - WHARF_POLICY_PLAIN;
	char *address;
	int error;

	if (strchr(owner, '@') != NULL)
		return wf_fail(EINVAL, "an owner's address has no endpoint id: give HOST:PORT");
	if (asprintf(&address, "%u@%s", DOOR_FIRST_ID + door, owner) < 0)
		return wf_fail_memory();
	error = wharf_peer_insert(client->loop, address, NULL, &client->door);
	free(address);
	/* So that the sentence quotes what the caller gave. */
	if (error == -EINVAL)
		wharf_peer_insert(client->loop, owner, NULL, &client->door);
	if (error == 0 && door > 0)
		error = wharf_peer_set_token(client->loop, client->door, DOOR_TOKEN);
	return error;
}

static int
init(struct wharf_queue_client *client, const char *owner)
{
	/* A line that has ended keeps its slots until the next poll. */
	const struct wharf_cq_options options = {.size = sizeof(options),
						 .depth = 2 * (wf_line_letters(client) + INBOXES)};
	int error = wf_queue_random(&client->identity, sizeof(client->identity));

	if (error == 0)
		error = find_door(client, owner);
	if (error != 0)
		return error;
	client->calls = calloc(client->depth + 1, sizeof(*client->calls));
	if (client->calls == NULL)
		return wf_fail_memory();
	return wharf_cq_open(client->loop, &options, &client->cq);
}

static void
init_lock(struct wharf_queue_client *client)
{
	pthread_condattr_t attributes;

	pthread_mutex_init(&client->lock, NULL);
	pthread_condattr_init(&attributes);
	pthread_condattr_setclock(&attributes, CLOCK_MONOTONIC);
	pthread_cond_init(&client->stirred, &attributes);
	pthread_condattr_destroy(&attributes);
}

int
wharf_queue_client_open(struct wharf_loop *loop, const char *owner,
			const struct wharf_queue_client_options *options,
			struct wharf_queue_client **client)
{
	struct wharf_queue_client_options settings;
	struct wharf_queue_client *made;
	int policy;
	int error;

	WF_REQUIRE(loop);
	WF_REQUIRE(owner);
	WF_REQUIRE(client);
	if (wf_sized_in(&settings, sizeof(settings), options) < 0)
		return -EINVAL;
	if (settings.depth > CLIENT_DEPTH_MAX)
		return wf_fail(EINVAL, "a client's depth is at most %d, not %u", CLIENT_DEPTH_MAX,
			       settings.depth);
	policy = wf_queue_policy_on(loop, settings.policy);
	if (policy < 0)
		return policy;
	made = calloc(1, sizeof(*made));
	if (made == NULL)
		return wf_fail_memory();
	made->loop = loop;
	made->context = settings.context;
	made->policy = policy;
	made->depth = settings.depth != 0 ? settings.depth : DEFAULT_DEPTH;
	error = init(made, owner);
	if (error < 0) {
		free(made->calls);
		free(made);
		return error;
	}
	init_lock(made);
	wf_list_init(&made->lines);
	wf_list_init(&made->free);
	wf_list_init(&made->flying);
	wf_list_init(&made->ready);
	wharf_loop_hold(loop);
	*client = made;
	return 0;
}

int
wharf_queue_client_close(struct wharf_queue_client *client)
{
	struct wharf_loop *loop;
	bool doubtful = false;

	WF_REQUIRE_OR_DONE(client);
	loop = client->loop;
	wf_client_lock(client);
	if (client->line != NULL && client->line->connected)
		wf_question_ask(client, &(struct question){.kind = ASK_BYE},
				wf_client_deadline(client, LINGER_US));
	if (client->line != NULL)
		wf_line_end(client, (struct wharf_queue_completion){.error = -ECANCELED});
	wf_client_unlock(client);

	wharf_set_close(client->set);
	wharf_counter_close(client->bell);
	wharf_cq_close(client->cq);
	wharf_loop_flush(loop);
	wf_lines_free(client);
	for (uint32_t i = 0; i < client->queue_room; i++) {
		if (client->queues[i] != NULL)
			doubtful |= wf_client_forget(client->queues[i]);
	}
	pthread_cond_destroy(&client->stirred);
	pthread_mutex_destroy(&client->lock);
	free(client->queues);
	free(client->calls);
	free(client);
	wharf_loop_release(loop);
	return doubtful ? wf_fail_doubtful() : 0;
}

void *
wharf_queue_client_context(const struct wharf_queue_client *client)
{
	return client->context;
}
