/* Every request that is not for an entry. Each waits for its answer. */
#include "queue/client/client.h"

#include "base/array.h"
#include "base/error.h"
#include "base/memory.h"
#include "base/sized.h"
#include "queue/result.h"
#include "queue/terms.h"

/* Between calls to an owner that an attach is waiting for. */
#define REDIAL_AFTER (50 * MILLISECOND)

static int
start(struct wharf_queue_client *client, struct call *call, void *questions, unsigned int index)
{
	struct question *question = (struct question *)questions + index;
	size_t length = question->name != NULL ? strlen(question->name) : 0;
	int error = wf_line_need(client, question->queue);
	uint8_t *body;

	if (error < 0)
		return error;
	call->question = question;
	call->kind = question->kind;
	call->notice.completion.queue = question->queue;
	body = wf_call_write(client, call, 0, question->size + length);
	if (body == NULL)
		return wf_fail_memory();
	wf_copy(body, question->body, question->size);
	wf_copy(body + question->size, question->name, length);
	if (question->kind == ASK_ATTACH)
		wf_line_prove(question->queue, (struct letter_attach *)body);
	return 0;
}

int
wf_question_ask(struct wharf_queue_client *client, struct question *question, uint64_t deadline)
{
	struct wharf_queue_completion completion = {0};

	return wf_errand_run(client, &(struct errand){.start = start,
						      .subjects = question,
						      .completions = &completion,
						      .count = 1,
						      .parting = question->kind == ASK_DETACH ||
								 question->kind == ASK_BYE,
						      .deadline = deadline});
}

static int
ask(struct wharf_queue_client *client, struct question *question)
{
	int error;

	wf_client_lock(client);
	error = wf_question_ask(client, question, NEVER);
	wf_client_unlock(client);
	return error;
}

int
wharf_queue_create(struct wharf_queue_client *client, const char *name,
		   const struct wharf_queue_options *options)
{
	struct letter_terms terms;
	int error;

	WF_REQUIRE(client);
	WF_REQUIRE(name);
	error = wf_queue_name_check(name);
	if (error >= 0)
		error = wf_queue_terms_read(&terms, options);
	/* The owner would refuse it too, but by then the token would have left. */
	if (error >= 0 && terms.policy > client->policy)
		error = wf_queue_fail(&(struct wharf_queue_completion){.error = -ENOKEY});
	if (error >= 0)
		error = ask(client, &(struct question){.kind = ASK_CREATE,
						       .body = &terms,
						       .size = sizeof(terms),
						       .name = name});
	explicit_bzero(&terms, sizeof(terms));
	return error;
}

static int
read_names(const char *at, const char *end, int (*each)(const char *name, void *context),
	   void *context)
{
	int result = 0;

	while (at < end && result == 0) {
		size_t length = strnlen(at, end - at);

		if (at + length == end || length == 0 || length > WHARF_QUEUE_NAME_MAX)
			return wf_queue_fail(&(struct wharf_queue_completion){.error = -EPROTO});
		result = each(at, context);
		at += length + 1;
	}
	return result;
}

int
wharf_queue_list(struct wharf_queue_client *client, int (*each)(const char *name, void *context),
		 void *context)
{
	struct letter_page page = {0};
	int result;

	WF_REQUIRE(client);
	WF_REQUIRE(each);
	do {
		const struct letter_number after = page.next;
		struct question question = {.kind = ASK_LIST,
					    .body = &after,
					    .size = sizeof(after),
					    .reply = &page,
					    .least = sizeof(page.next),
					    .room = sizeof(page)};

		result = ask(client, &question);
		if (result == 0)
			result = read_names(page.names, (char *)&page + question.room, each,
					    context);
	} while (result == 0 && page.next.value != 0);
	return result;
}

static int
find_index(struct wharf_queue_client *client)
{
	struct wharf_queue **queues;

	while (client->first_gap < client->queue_room && client->queues[client->first_gap] != NULL)
		client->first_gap++;
	if (client->first_gap >= CLIENT_HANDLES_MAX)
		return wf_fail(EMFILE, "the client has %d handles: detach some, or open another",
			       CLIENT_HANDLES_MAX);
	queues = wf_array_reach(client->queues, &client->queue_room, client->first_gap,
				sizeof(struct wharf_queue *));
	if (queues == NULL)
		return wf_fail_memory();
	client->queues = queues;
	return (int)client->first_gap;
}

bool
wf_client_forget(struct wharf_queue *queue)
{
	struct wharf_queue_client *client = queue->client;
	bool doubtful = queue->doubtful;

	client->queues[queue->index] = NULL;
	client->first_gap = RTE_MIN(client->first_gap, (uint32_t)queue->index);
	wf_free_secret(queue, sizeof(*queue));
	return doubtful;
}

int
wf_fail_doubtful(void)
{
	return wf_fail(
		ECONNRESET,
		"the connection to the owner was lost with a commit on its way: that entry may come again");
}

static bool
owner_may_start(int error)
{
	return error == -ECONNREFUSED || error == -ECONNRESET || error == -ESHUTDOWN;
}

static int
attach(struct wharf_queue_client *client, struct wharf_queue *queue, uint64_t timeout_us)
{
	uint64_t deadline = wf_client_deadline(client, timeout_us);

	for (;;) {
		const struct letter_attach body = {.timeout_us = le64(timeout_us)};
		int error =
			wf_question_ask(client,
					&(struct question){.kind = ASK_ATTACH,
							   .queue = queue,
							   .body = &body,
							   .size = sizeof(body),
							   .name = queue->name,
							   .least = sizeof(struct letter_number)},
					NEVER);
		uint64_t again_at = wharf_loop_now(client->loop) + REDIAL_AFTER;

		if (!owner_may_start(error) || again_at >= deadline)
			return error;
		if (wf_client_pause(client, again_at) < 0)
			return -EINTR;
		if (deadline != NEVER)
			timeout_us = (deadline - again_at) / MICROSECOND;
	}
}

static int
enrol(struct wharf_queue_client *client, struct wharf_queue *queue, uint64_t timeout_us)
{
	int result = find_index(client);

	if (result < 0) {
		wf_free_secret(queue, sizeof(*queue));
		return result;
	}
	queue->index = (uint16_t)result;
	client->queues[queue->index] = queue;
	result = attach(client, queue, timeout_us);
	if (result < 0)
		wf_client_forget(queue);
	return result;
}

int
wharf_queue_attach(struct wharf_queue_client *client, const char *name,
		   const struct wharf_queue_attach_options *options, struct wharf_queue **queue)
{
	struct wharf_queue_attach_options settings;
	struct wharf_queue *made;
	int length;
	int error;

	WF_REQUIRE(client);
	WF_REQUIRE(name);
	WF_REQUIRE(queue);
	length = wf_queue_name_check(name);
	error = length < 0 ? length : wf_sized_in(&settings, sizeof(settings), options);
	if (error < 0)
		return error;
	made = calloc(1, sizeof(*made) + length + 1);
	if (made == NULL)
		return wf_fail_memory();
	made->client = client;
	made->context = settings.context;
	made->has_secret = settings.token != NULL;
	memcpy(made->name, name, length + 1);
	for (size_t i = 0; i < EVENTS; i++)
		wf_list_init(&made->events[i].link);
	error = made->has_secret ? wf_queue_secret_of(settings.token, made->secret) : 0;
	if (error < 0) {
		free(made);
		return error;
	}
	wf_client_lock(client);
	error = enrol(client, made, settings.timeout_us);
	wf_client_unlock(client);
	if (error == 0)
		*queue = made;
	return error;
}

/* Those of a dequeue are not committed, so their entries return with the rest. */
static void
drop_notices(struct wharf_queue_client *client, const struct wharf_queue *queue)
{
	LIST_EACH(link, &client->ready) {
		struct notice *notice = OWNER(link, struct notice, link);

		if (notice->completion.queue != queue)
			continue;
		wf_list_remove(link);
		if (notice->completion.op < WHARF_QUEUE_OP_NOT_EMPTY)
			wf_call_give_back(client, OWNER(notice, struct call, notice));
	}
}

int
wharf_queue_detach(struct wharf_queue *queue)
{
	struct wharf_queue_client *client;
	bool doubtful;

	WF_REQUIRE_OR_DONE(queue);
	client = queue->client;
	wf_client_lock(client);
	queue->leaving = true;
	drop_notices(client, queue);
	/* If the owner cannot be told, only the end of the line frees what it keeps. */
	if (wf_queue_is_known(queue) &&
	    wf_question_ask(client, &(struct question){.kind = ASK_DETACH, .queue = queue}, NEVER) <
		    0 &&
	    wf_queue_is_known(queue))
		wf_line_end(client, (struct wharf_queue_completion){.error = -ENOMEM});
	while (queue->calls > 0)
		wf_client_doze(client, NEVER);
	doubtful = wf_client_forget(queue);
	wf_client_unlock(client);
	return doubtful ? wf_fail_doubtful() : 0;
}

int
wharf_queue_reset(struct wharf_queue *queue)
{
	WF_REQUIRE(queue);
	return ask(queue->client, &(struct question){.kind = ASK_RESET, .queue = queue});
}

int
wharf_queue_destroy(struct wharf_queue *queue)
{
	WF_REQUIRE(queue);
	return ask(queue->client, &(struct question){.kind = ASK_DESTROY, .queue = queue});
}

int
wharf_queue_set_mode(struct wharf_queue *queue, enum wharf_queue_mode mode, uint64_t expiry_us)
{
	struct letter_mode body;

	WF_REQUIRE(queue);
	if (wf_queue_mode_read(&body, mode, expiry_us) < 0)
		return -EINVAL;
	return ask(queue->client, &(struct question){.kind = ASK_SET_MODE,
						     .queue = queue,
						     .body = &body,
						     .size = sizeof(body)});
}

int
wharf_queue_query(struct wharf_queue *queue, struct wharf_queue_info *info)
{
	struct wharf_queue_info ours;
	struct letter_info packed;
	int error;

	WF_REQUIRE(queue);
	WF_REQUIRE(info);
	error = ask(queue->client, &(struct question){.kind = ASK_QUERY,
						      .queue = queue,
						      .reply = &packed,
						      .least = sizeof(packed),
						      .room = sizeof(packed)});
	if (error < 0)
		return error;
	wf_queue_info_unpack(&packed, &ours);
	return wf_sized_out(info, &ours, sizeof(ours));
}

static int
probe(struct wharf_queue *const *queues, struct errand *errand, uint8_t *alive)
{
	struct wharf_queue_client *client = queues[0]->client;
	struct question *questions = errand->subjects;
	int count = 0;

	for (unsigned int i = 0; i < errand->count; i++)
		questions[i] = (struct question){.kind = ASK_PROBE, .queue = queues[i]};
	wf_client_lock(client);
	wf_errand_run(client, errand);
	wf_client_unlock(client);
	for (unsigned int i = 0; i < errand->count; i++) {
		const struct wharf_queue_completion *completion = &errand->completions[i];

		if (completion->error == -EAGAIN)
			return wf_fail_no_call();
		if (completion->error != 0 && completion->error != -EIDRM)
			return wf_queue_fail(completion);
		alive[i] = completion->error == 0;
		count += alive[i];
	}
	return count;
}

int
wharf_queue_check_alive(struct wharf_queue *const *queues, unsigned int count, uint8_t *alive)
{
	struct errand errand = {.start = start, .count = count, .deadline = NEVER};
	int result;

	WF_REQUIRE(queues);
	WF_REQUIRE(alive);
	if (count == 0)
		return 0;
	for (unsigned int i = 0; i < count; i++) {
		if (queues[i] == NULL || queues[i]->client != queues[0]->client)
			return wf_fail(
				EINVAL,
				"handle %u is NULL, or another client's: ask about one client's at a time",
				i);
	}
	errand.subjects = calloc(count, sizeof(struct question));
	errand.completions = calloc(count, sizeof(*errand.completions));
	result = errand.subjects == NULL || errand.completions == NULL ?
			 wf_fail_memory() :
			 probe(queues, &errand, alive);
	free(errand.subjects);
	free(errand.completions);
	return result;
}

static int
read_event(enum wharf_queue_op event, struct letter_subscribe *body)
{
	if (event != WHARF_QUEUE_OP_NOT_EMPTY && event != WHARF_QUEUE_OP_NOT_FULL)
		return wf_fail(
			EINVAL,
			"%d is no event: give WHARF_QUEUE_OP_NOT_EMPTY or WHARF_QUEUE_OP_NOT_FULL",
			event);
	body->event = (uint8_t)(event - WHARF_QUEUE_OP_NOT_EMPTY);
	return 0;
}

int
wharf_queue_subscribe(struct wharf_queue *queue, enum wharf_queue_op event,
		      enum wharf_queue_subscription subscription)
{
	struct letter_subscribe body = {.subscription = (uint8_t)subscription};

	WF_REQUIRE(queue);
	if (read_event(event, &body) < 0)
		return -EINVAL;
	if ((unsigned int)subscription > WHARF_QUEUE_SUBSCRIPTION_PUSH)
		return wf_fail(
			EINVAL,
			"%d is no subscription: give WHARF_QUEUE_SUBSCRIPTION_PULL, WHARF_QUEUE_SUBSCRIPTION_PUSH or WHARF_QUEUE_SUBSCRIPTION_NONE",
			subscription);
	return ask(queue->client, &(struct question){.kind = ASK_SUBSCRIBE,
						     .queue = queue,
						     .body = &body,
						     .size = sizeof(body)});
}

int
wharf_queue_finish_event(struct wharf_queue *queue, enum wharf_queue_op event)
{
	struct letter_subscribe body = {0};

	WF_REQUIRE(queue);
	if (read_event(event, &body) < 0)
		return -EINVAL;
	wf_client_lock(queue->client);
	if (queue->subscribed[body.event])
		wf_line_note(queue->client, ASK_FINISH, NULL, queue, &body, sizeof(body));
	wf_client_unlock(queue->client);
	return 0;
}

void *
wharf_queue_context(const struct wharf_queue *queue)
{
	return queue->context;
}
