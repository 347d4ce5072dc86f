/* wharf queue list, stat and peek. They change nothing. */
#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include <rte_common.h>

#include "config/config.h"
#include "entry.h"
#include "escape.h"
#include "print.h"
#include "session.h"

struct order {
	struct session session;
	uint64_t timeout_us;
	bool json;
};

#define AT(field) offsetof(struct order, field)

/* clang-format off */
static const struct option_row list_rows[] = {
	{"json", NULL, "Print a JSON object for each", OPTION_SWITCH, .offset = AT(json)},
	{0},
};

static const struct option_row stat_rows[] = {
	SESSION_WAIT_ROW,
	{"json", NULL, "Print one JSON object", OPTION_SWITCH, .offset = AT(json)},
	{0},
};

static const struct option_row peek_rows[] = {
	{"timeout", "T", "How long to wait for an entry, or never (0)",
	 OPTION_TIMEOUT, .offset = AT(timeout_us)},
	SESSION_WAIT_ROW,
	{"json", NULL, "Print one JSON object", OPTION_SWITCH, .offset = AT(json)},
	{0},
};

#define FIGURE(field) {#field, offsetof(struct wharf_queue_info, field)}

static const struct {
	const char *key;
	size_t offset;
} figures[] = {
	FIGURE(depth), FIGURE(max_bytes), FIGURE(expiry_us),
	FIGURE(entries), FIGURE(claimed), FIGURE(arriving), FIGURE(bytes),
	FIGURE(waiting_producers), FIGURE(waiting_consumers),
	FIGURE(enqueued), FIGURE(dequeued), FIGURE(overwritten), FIGURE(expired),
	FIGURE(discarded), FIGURE(returned), FIGURE(queued_us), FIGURE(transfer_us),
};
/* clang-format on */

static const struct order *
order_of(struct session *session)
{
	return container_of(session, struct order, session);
}

static int
print_plain_name(const char *name, void *fault __rte_unused)
{
	char escaped[ESCAPED_NAME_MAX];

	puts(escape_name(name, escaped));
	return 0;
}

static int
print_json_name(const char *name, void *fault)
{
	return print_json(print_add_bytes(json_object(), "name", name, strlen(name)), fault) != 0;
}

static int
list(struct session *session, struct fault *fault)
{
	const int result = wharf_queue_list(
		session->client, order_of(session)->json ? print_json_name : print_plain_name,
		fault);

	return result == 0 ? 0 : session_fail_call(session, result, fault);
}

static json_t *
status_json(const char *name, const struct wharf_queue_info *info)
{
	json_t *object = json_pack("{ss ss sb si}", "mode", wf_queue_mode_name(info->mode),
				   "policy", wf_policy_name(info->policy), "has_token",
				   info->has_token, "handles", info->handles);

	for (size_t i = 0; i < RTE_DIM(figures); i++) {
		uint64_t figure;

		memcpy(&figure, (const char *)info + figures[i].offset, sizeof(figure));
		json_object_set_new(object, figures[i].key,
				    json_integer(RTE_MIN(figure, (uint64_t)INT64_MAX)));
	}
	return print_add_bytes(object, "name", name, strlen(name));
}

static void
print_status(const char *name, const struct wharf_queue_info *info)
{
	char escaped[ESCAPED_NAME_MAX];

	printf("name         %s\n", escape_name(name, escaped));
	printf("entries      %" PRIu64 " of %" PRIu64 "\n", info->entries, info->depth);
	printf("claimed      %" PRIu64 "\n", info->claimed);
	printf("arriving     %" PRIu64 "\n", info->arriving);
	printf("bytes        %s of %s\n", print_bytes(info->bytes).text,
	       print_bytes(info->max_bytes).text);
	printf("mode         %s\n", wf_queue_mode_name(info->mode));
	printf("expiry       %s\n",
	       info->expiry_us != 0 ? print_span(info->expiry_us).text : "never");
	printf("access       %s, with %s token\n", wf_policy_name(info->policy),
	       info->has_token ? "a" : "no");
	printf("handles      %u\n", info->handles);
	printf("waiting      %" PRIu64 " to put, %" PRIu64 " to get\n", info->waiting_producers,
	       info->waiting_consumers);
	printf("enqueued     %" PRIu64 "\n", info->enqueued);
	printf("dequeued     %" PRIu64 "\n", info->dequeued);
	printf("overwritten  %" PRIu64 "\n", info->overwritten);
	printf("expired      %" PRIu64 "\n", info->expired);
	printf("discarded    %" PRIu64 "\n", info->discarded);
	printf("returned     %" PRIu64 "\n", info->returned);
	printf("queued       %s on average\n",
	       print_span(info->dequeued != 0 ? (double)info->queued_us / info->dequeued : 0).text);
	printf("in transfer  %s in all\n", print_span((double)info->transfer_us).text);
}

static int
status(struct session *session, struct fault *fault)
{
	struct wharf_queue_info info;

	if (session_attach(session, fault) != 0 || session_query(session, &info, fault) != 0)
		return -1;
	if (wf_queue_mode_name(info.mode) == NULL || wf_policy_name(info.policy) == NULL)
		return session_fail(session, fault,
				    "its mode or policy is unknown here: use the owner's release");
	/* This command's own is of no interest. */
	info.handles--;
	if (order_of(session)->json)
		return print_json(status_json(session->name, &info), fault);
	print_status(session->name, &info);
	return 0;
}

static int
peek(struct session *session, struct fault *fault)
{
	char context[WHARF_QUEUE_CONTEXT_MAX];
	struct wharf_queue_request request = {
		.op = WHARF_QUEUE_OP_PEEK,
		.entry_context = context,
		.timeout_us = order_of(session)->timeout_us,
	};
	struct wharf_queue_completion done = {0};
	int error;

	if (session_attach(session, fault) != 0)
		return -1;
	request.queue = session->queue;
	error = wharf_queue_client_transact(session->client, &request, &done, 1);
	if (error == -EAGAIN || error == -ETIMEDOUT)
		return session_fail(session, fault,
				    "the queue is empty: put an entry, or raise --timeout");
	if (error != 0)
		return session_fail_call(session, error, fault);
	if (order_of(session)->json)
		return print_json(entry_json(&done, context), fault);
	entry_print(&done, context);
	return 0;
}

static int
run(const struct task *task, struct call *call, struct fault *fault)
{
	struct order order = {0};

	return session_run(&order.session, task, call, fault);
}

static int
run_list(struct call *call, struct fault *fault)
{
	static const struct task task = {
		.usage.name = "wharf queue list",
		.usage.head =
			"Usage: wharf queue list HOST:PORT [options]\n"
			"\n"
			"Prints the names of an owner's queues, a line each, the oldest first. A\n"
			"backslash is doubled, and \\xNN stands for a byte that is not safe to show.\n"
			"\n",
		.usage.tail = "\nExamples:\n"
			      "  wharf queue list node7:7400\n"
			      "  wharf queue list [::1]:7400 --json | jq -r .name\n",
		.usage.rows = list_rows,
		.needs_no_name = true,
		.work = list,
	};

	return run(&task, call, fault);
}

static int
run_stat(struct call *call, struct fault *fault)
{
	static const struct task task = {
		.usage.name = "wharf queue stat",
		.usage.head =
			"Usage: wharf queue stat HOST:PORT/NAME [options]\n"
			"\n"
			"Prints a queue's bounds, what it holds, and its counts since it was created.\n"
			"\n",
		.usage.tail = "\nExamples:\n"
			      "  wharf queue stat node7:7400/jobs\n"
			      "  wharf queue stat node7:7400/jobs --json | jq .entries\n",
		.usage.rows = stat_rows,
		.work = status,
	};

	return run(&task, call, fault);
}

static int
run_peek(struct call *call, struct fault *fault)
{
	static const struct task task = {
		.usage.name = "wharf queue peek",
		.usage.head =
			"Usage: wharf queue peek HOST:PORT/NAME [options]\n"
			"\n"
			"Prints the oldest entry's length, context and time, and leaves it in the queue.\n"
			"It exits 1 if there is none.\n"
			"\n",
		.usage.tail =
			"\nExamples:\n"
			"  wharf queue peek node7:7400/frames\n"
			"  wharf queue peek node7:7400/frames --timeout 10 --json | jq .length\n",
		.usage.rows = peek_rows,
		.work = peek,
	};

	return run(&task, call, fault);
}

const struct command queue_list = {"list", "Name an owner's queues", run_list};
const struct command queue_stat = {"stat", "Print a queue's bounds and counts", run_stat};
const struct command queue_peek = {"peek", "Describe the oldest entry, and leave it", run_peek};
