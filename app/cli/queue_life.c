/* wharf queue create, set, reset and rm. They are silent when they succeed. */
#include <errno.h>
#include <string.h>

#include <rte_common.h>

#include "config/config.h"
#include "print.h"
#include "session.h"

#define MODE_AS_IT_IS UINT64_MAX

struct order {
	struct session session;
	uint64_t depth;
	uint64_t bytes;
	uint64_t expiry_us; /* 0 if it was not given. */
	uint64_t mode;
	bool overwrite;
	bool if_needed; /* --if-not-exists, or --if-exists */
	bool json;
};

#define AT(field) offsetof(struct order, field)

/* clang-format off */
static const struct option_row create_rows[] = {
	{"depth", "N", "The most entries (1024)",
	 OPTION_COUNT, AT(depth), .least = 1},
	{"bytes", "SIZE", "The most bytes in them (half of the owner's memory)",
	 OPTION_SIZE, AT(bytes), .least = 1},
	{"overwrite", NULL, "When it is full, drop the oldest entry",
	 OPTION_SWITCH, .offset = AT(overwrite)},
	{"expiry", "T", "Drop an entry that is this old (never)",
	 OPTION_TIMEOUT, AT(expiry_us), .least = 1},
	{"if-not-exists", NULL, "If the name is in use, leave that queue as it is, and succeed",
	 OPTION_SWITCH, .offset = AT(if_needed)},
	{"json", NULL, "Print whether it was created",
	 OPTION_SWITCH, .offset = AT(json)},
	{0},
};

static const struct option_row set_rows[] = {
	{"mode", "MODE", "What happens when it is full",
	 OPTION_CHOICE, AT(mode), .choice = wf_queue_mode_name},
	{"expiry", "T", "Drop an entry that is this old, or never",
	 OPTION_TIMEOUT, AT(expiry_us), .least = 1},
	{0},
};

static const struct option_row rm_rows[] = {
	{"if-exists", NULL, "If there is no such queue, succeed",
	 OPTION_SWITCH, .offset = AT(if_needed)},
	{0},
};
/* clang-format on */

static const struct order *
order_of(struct session *session)
{
	return container_of(session, struct order, session);
}

/* The library's "never" is 0. */
static uint64_t
expiry_of(const struct order *order)
{
	return order->expiry_us == WHARF_FOREVER ? 0 : order->expiry_us;
}

static int
create(struct session *session, struct fault *fault)
{
	const struct order *order = order_of(session);
	struct wharf_device_info device = {.size = sizeof(device)};
	struct wharf_queue_options options = {
		.size = sizeof(options),
		.depth = order->depth,
		.max_bytes = order->bytes,
		.expiry_us = expiry_of(order),
		.token = session->token.text,
		.mode = order->overwrite ? WHARF_QUEUE_MODE_OVERWRITE : WHARF_QUEUE_MODE_WAIT,
	};
	int error;

	/* The device's policy has taken in --key, --policy and --dev. */
	if (wharf_device_query(session->device, &device) != 0)
		return fault_from_wharf(fault);
	options.policy = device.policy;
	error = wharf_queue_create(session->client, session->name, &options);
	if (error != 0 && !(error == -EEXIST && order->if_needed))
		return session_fail_call(session, error, fault);
	if (!order->json)
		return 0;
	return print_json(print_add_bytes(json_pack("{sb}", "created", error == 0), "name",
					  session->name, strlen(session->name)),
			  fault);
}

static int
check_set(struct session *session, struct fault *fault)
{
	const struct order *order = order_of(session);

	if (order->mode == MODE_AS_IT_IS && order->expiry_us == 0)
		return fault_set(fault, EXIT_USAGE,
				 "there is nothing to set: give --mode, --expiry or both");
	return 0;
}

static int
set(struct session *session, struct fault *fault)
{
	const struct order *order = order_of(session);
	struct wharf_queue_info info;
	int error;

	if (session_attach(session, fault) != 0 || session_query(session, &info, fault) != 0)
		return -1;
	error = wharf_queue_set_mode(session->queue,
				     order->mode == MODE_AS_IT_IS ? info.mode : order->mode,
				     order->expiry_us == 0 ? info.expiry_us : expiry_of(order));
	return error == 0 ? 0 : session_fail_call(session, error, fault);
}

static int
reset(struct session *session, struct fault *fault)
{
	int error = session_try_attach(session);

	if (error == 0)
		error = wharf_queue_reset(session->queue);
	return error == 0 ? 0 : session_fail_call(session, error, fault);
}

static int
destroy(struct session *session, struct fault *fault)
{
	int error = session_try_attach(session);

	if (error == 0)
		error = wharf_queue_destroy(session->queue);
	if ((error == -ENOENT || error == -EIDRM) && order_of(session)->if_needed)
		return 0;
	return error == 0 ? 0 : session_fail_call(session, error, fault);
}

static int
run(const struct task *task, struct call *call, struct fault *fault)
{
	struct order order = {.mode = MODE_AS_IT_IS};

	return session_run(&order.session, task, call, fault);
}

static int
run_create(struct call *call, struct fault *fault)
{
	static const struct task task = {
		.usage.name = "wharf queue create",
		.usage.head =
			"Usage: wharf queue create HOST:PORT/NAME [options]\n"
			"\n"
			"Makes an empty queue. Whoever uses it then needs the token of --token-file, and\n"
			"at least the policy that this command has.\n"
			"\n",
		.usage.tail =
			"\nExamples:\n"
			"  wharf queue create node7:7400/jobs --depth 100 --if-not-exists\n"
			"  wharf queue create node7:7400/frames --bytes 1G --overwrite --expiry 2s\n",
		.usage.rows = create_rows,
		.work = create,
	};

	return run(&task, call, fault);
}

static int
run_set(struct call *call, struct fault *fault)
{
	static const struct task task = {
		.usage.name = "wharf queue set",
		.usage.head =
			"Usage: wharf queue set HOST:PORT/NAME [--mode MODE] [--expiry T] [options]\n"
			"\n"
			"Changes what is given, for the entries and the producers that are there too.\n"
			"\n",
		.usage.tail =
			"\nExamples:\n"
			"  wharf queue set node7:7400/frames --mode overwrite --expiry 500ms\n"
			"  wharf queue set node7:7400/frames --expiry never\n",
		.usage.rows = set_rows,
		.check = check_set,
		.work = set,
	};

	return run(&task, call, fault);
}

static int
run_reset(struct call *call, struct fault *fault)
{
	static const struct task task = {
		.usage.name = "wharf queue reset",
		.usage.head =
			"Usage: wharf queue reset HOST:PORT/NAME [options]\n"
			"\n"
			"Drops every entry, and keeps the queue. A put or a get that is waiting fails.\n"
			"\n",
		.usage.tail = "\nExamples:\n"
			      "  wharf queue reset node7:7400/jobs\n",
		.work = reset,
	};

	return run(&task, call, fault);
}

static int
run_rm(struct call *call, struct fault *fault)
{
	static const struct task task = {
		.usage.name = "wharf queue rm",
		.usage.head =
			"Usage: wharf queue rm HOST:PORT/NAME [options]\n"
			"\n"
			"Destroys a queue, with its entries. A put or a get that is waiting fails.\n"
			"\n",
		.usage.tail = "\nExamples:\n"
			      "  wharf queue rm node7:7400/jobs --if-exists\n",
		.usage.rows = rm_rows,
		.work = destroy,
	};

	return run(&task, call, fault);
}

const struct command queue_create = {"create", "Make a queue", run_create};
const struct command queue_set = {"set", "Change its mode or its expiry", run_set};
const struct command queue_reset = {"reset", "Drop all of its entries", run_reset};
const struct command queue_rm = {"rm", "Destroy it", run_rm};
