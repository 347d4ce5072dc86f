#include "session.h"

#include <stdio.h>

/* What the client sent is here by the time that it says FINISH, but for the last copy. */
#define STRAGGLER_S	      2.0
#define STRAGGLER_BYTES_PER_S 1e8

static void
say(struct session *session, const struct message *message)
{
	control_say(&session->station->control, &session->conversation, message, &session->fault);
}

struct session *
session_open(struct station *station, const struct event *hello, const struct message *welcome)
{
	struct session *session = calloc(1, sizeof(*session));
	struct wharf_address address;

	if (session == NULL)
		return NULL;
	session->station = station;
	session->conversation.peer = hello->completion.peer;
	session->conversation.id = hello->message.conversation;
	if (wharf_peer_query(station->loop, hello->completion.peer, &address, NULL) == 0)
		wharf_address_format(&address, session->client, sizeof(session->client));
	if (welcome != NULL)
		say(session, welcome);
	return session;
}

bool
session_is_raw(const struct session *session)
{
	return session->trial != NULL && operation_at(session->trial->plan.operation)->raw;
}

static void
end_trial(struct session *session)
{
	struct station *station = session->station;

	if (session_is_raw(session) && station->lcore != NULL)
		wharf_loop_move(station->loop, station->lcore);
	trial_close(session->trial);
	session->trial = NULL;
	session->finishing = false;
}

static int
open_trial(struct session *session, const struct message *start, bool raw_is_taken)
{
	struct station *station = session->station;
	const struct operation *operation = operation_at(start->plan.operation);
	struct fault *fault = &session->fault;

	if (start->plan.datagram_bytes > station_datagram_bytes(station))
		return fault_set(fault, EXIT_FAILURE,
				 "the test's datagrams are too long: run one version at both ends");
	/* Raw datagrams do not say whose they are. */
	if (operation != NULL && operation->raw && raw_is_taken)
		return fault_set(
			fault, EXIT_FAILURE,
			"a loop runs one raw test at a time: wait, or give it more --loops");
	session->trial = trial_open(station->end->device, station->loop, &start->plan, SIDE_SERVER,
				    station->end->settings, fault);
	if (session->trial == NULL)
		return -1;
	if (session_is_raw(session) && station->lcore != NULL &&
	    wharf_loop_move(station->loop, NULL) != 0)
		return fault_from_wharf(fault);
	return trial_connect(session->trial, session->conversation.peer, start->endpoint,
			     (struct wharf_remote){0}, fault);
}

static void
start(struct session *session, const struct message *message, bool raw_is_taken)
{
	struct message ready = {.kind = MESSAGE_READY};
	struct trial *trial;

	if (open_trial(session, message, raw_is_taken) != 0)
		return;
	trial = session->trial;
	trial->step(trial); /* Posts its receives. */
	session->retransmits_before = station_stats(session->station).retransmits;
	ready.endpoint = trial_endpoint_id(trial);
	if (trial->region != NULL)
		ready.remote = wharf_region_remote(trial->region);
	say(session, &ready);
}

static void
finish(struct session *session, const struct message *message)
{
	double copy_s = (double)session->trial->plan.size / STRAGGLER_BYTES_PER_S;

	session->finishing = true;
	session->claimed = message->count;
	session->give_up_at = ticks_after(rte_rdtsc(), STRAGGLER_S + copy_s);
}

void
session_handle(struct session *session, const struct event *event, bool raw_is_taken)
{
	uint64_t kind = event->message.kind;

	if (event->type == EVENT_UNDELIVERABLE)
		fault_set(&session->fault, EXIT_FAILURE, "it is gone: %s",
			  wharf_completion_describe(&event->completion));
	else if (event->type == EVENT_DELIVERED || kind == MESSAGE_BEAT)
		return;
	else if (kind == MESSAGE_GOODBYE)
		session->parted = true;
	else if (kind == MESSAGE_START && session->trial == NULL)
		start(session, &event->message, raw_is_taken);
	else if (kind == MESSAGE_FINISH && session->trial != NULL && !session->finishing)
		finish(session, &event->message);
	else
		fault_set(&session->fault, EXIT_FAILURE,
			  "a message came out of turn: run one version at both ends");
}

static void
report_when_whole(struct session *session)
{
	struct trial *trial = session->trial;
	bool owes_count =
		!trial->role->passive && !operation_may_lose(operation_at(trial->plan.operation));
	struct message result = {.kind = MESSAGE_RESULT};

	if (trial->role->recount != NULL)
		trial->role->recount(trial);
	if (owes_count && trial->completed < session->claimed && rte_rdtsc() < session->give_up_at)
		return;
	trial_settle(trial);
	if (owes_count)
		trial->errors += RTE_MAX(trial->completed, session->claimed) -
				 RTE_MIN(trial->completed, session->claimed);
	session->found_errors |= trial->errors != 0;
	result.count = trial->completed;
	result.errors = trial->errors;
	result.retransmits =
		station_stats(session->station).retransmits - session->retransmits_before;
	end_trial(session);
	say(session, &result);
}

void
session_do_chores(struct session *session)
{
	if (session->trial != NULL && fault_adopt(&session->fault, &session->trial->fault) != 0)
		return;
	if (session->trial != NULL && session->finishing)
		report_when_whole(session);
	control_beat(&session->station->control, &session->conversation, &session->fault);
}

void
session_close(struct session *session)
{
	struct message refused = {.kind = MESSAGE_REFUSED};

	if (!session->parted) {
		snprintf(refused.reason, sizeof(refused.reason), "%.255s", session->fault.text);
		say(session, &refused);
	}
	end_trial(session);
	free(session);
}
