/* wharf queue put cuts its inputs into entries. */
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include <rte_common.h>

#include <wharf/request.h>

#include "input.h"
#include "print.h"
#include "producer.h"

/* Of lines that are there already, so much is read before any is sent. */
#define GULP_BYTES ((size_t)1 << 20)

struct put {
	struct session session;
	bool lines;
	bool json;
	bool quiet;
	const char *context_text;
	const char *context_path;

	const char *const *paths;
	int path_count;
	char context[WHARF_QUEUE_CONTEXT_MAX];
	uint64_t max_bytes;
	struct producer producer;
};

#define AT(field) offsetof(struct put, field)

/* clang-format off */
static const struct option_row rows[] = {
	{"lines", NULL, "Make an entry of each line, without its newline",
	 OPTION_SWITCH, .offset = AT(lines)},
	{"timeout", "T", "How long each entry waits for room. 0 does not wait (never)",
	 OPTION_TIMEOUT, .offset = AT(producer.timeout_us)},
	SESSION_WAIT_ROW,
	{"context", "TEXT", "Up to 256 bytes to keep beside each entry",
	 OPTION_TEXT, .offset = AT(context_text)},
	{"context-file", "FILE", "The same, with any bytes",
	 OPTION_PATH, .offset = AT(context_path)},
	{"json", NULL, "At the end, even of a failure, print how many were stored",
	 OPTION_SWITCH, .offset = AT(json)},
	{"quiet", NULL, "Show no progress on a terminal",
	 OPTION_SWITCH, AT(quiet), .letter = 'q'},
	{0},
};
/* clang-format on */

static int
take_context(struct put *put, const char *bytes, size_t length, struct fault *fault)
{
	if (length > sizeof(put->context))
		return fault_set(fault, EXIT_USAGE,
				 "the context is too long: give one of at most %zu bytes",
				 sizeof(put->context));
	put->producer.context = memcpy(put->context, bytes, length);
	put->producer.context_length = length;
	return 0;
}

static int
read_context(struct put *put, struct fault *fault)
{
	struct input input;
	int result = 0;

	if (input_open(&input, put->context_path, fault) != 0)
		return -1;
	while (result >= 0 && !input.ended && input.length <= sizeof(put->context))
		result = input_read(&input, sizeof(put->context) + 1, WHARF_FOREVER, fault);
	if (result >= 0)
		result = take_context(put, input.bytes, input.length, fault);
	input_close(&input);
	return result;
}

static int
check(struct session *session, struct fault *fault)
{
	static const char *const standard_input[] = {"-"};
	struct put *put = container_of(session, struct put, session);
	uint64_t size;

	put->paths = (const char *const *)session->options.operands + 1;
	put->path_count = session->options.operand_count - 1;
	if (put->path_count == 0) {
		put->paths = standard_input;
		put->path_count = 1;
	}
	if (put->context_text != NULL && put->context_path != NULL)
		return fault_set(fault, EXIT_USAGE,
				 "an entry has one context: give --context or --context-file");
	for (int i = 0; i < put->path_count; i++)
		if (input_check(put->paths[i], &size, fault) != 0)
			return -1;
	if (put->context_text != NULL)
		return take_context(put, put->context_text, strlen(put->context_text), fault);
	return put->context_path != NULL ? read_context(put, fault) : 0;
}

static int
refuse(const struct put *put, const char *path, uint64_t line, struct fault *fault)
{
	char place[40] = "";

	if (put->lines)
		snprintf(place, sizeof(place), "line %" PRIu64 " of ", line);
	return session_fail(&put->session, fault,
			    "%s%s can never fit, as the queue holds %" PRIu64
			    " bytes: split it, or create a queue with more --bytes",
			    place, input_name(path).text, put->max_bytes);
}

/* Refuses a file that is too large before any is stored. */
static int
weigh_files(struct put *put, struct fault *fault)
{
	bool all_known = true;
	uint64_t total = 0;

	for (int i = 0; i < put->path_count; i++) {
		uint64_t size;

		if (input_check(put->paths[i], &size, fault) != 0)
			return -1;
		if (size > put->max_bytes && !put->lines)
			return refuse(put, put->paths[i], 0, fault);
		all_known &= size != 0;
		total += size;
	}
	put->producer.total_bytes = all_known ? total : 0;
	return 0;
}

static int
put_whole(struct put *put, struct input *input, struct fault *fault)
{
	struct progress *progress = &put->producer.progress;

	while (!input->ended) {
		if (input_read(input, put->max_bytes + 1, progress_period_us(progress), fault) < 0)
			return -1;
		if (input->length > put->max_bytes)
			return refuse(put, input->path, 0, fault);
		progress_show(progress, "read", put->producer.stored_bytes + input->length,
			      put->producer.total_bytes);
	}
	if (producer_add(&put->producer, input->bytes, input->length, fault) != 0)
		return -1;
	return producer_flush(&put->producer, fault);
}

/* Waits for some bytes, and takes with them whatever else needs no wait. */
static int
gulp(struct input *input, struct fault *fault)
{
	const size_t most = input->length + GULP_BYTES;
	int result = input_read(input, most, WHARF_FOREVER, fault);

	while (result > 0 && input->length < most)
		result = input_read(input, most, 0, fault);
	return result < 0 ? -1 : 0;
}

/*
 * Stores each whole line, and drops it from the input. The first `searched` bytes have no newline.
 * Returns 1 if it stopped at a line that is too long.
 */
static int
store_lines(struct put *put, struct input *input, size_t searched, struct fault *fault)
{
	bool too_long = false;
	size_t start = 0;

	while (start < input->length) {
		const char *newline =
			memchr(input->bytes + searched, '\n', input->length - searched);
		const size_t end =
			newline != NULL ? (size_t)(newline - input->bytes) : input->length;

		too_long = end - start > put->max_bytes;
		if (too_long || (newline == NULL && !input->ended))
			break;
		if (producer_add(&put->producer, input->bytes + start, end - start, fault) != 0)
			return -1;
		start = searched = end + (newline != NULL);
	}
	/* Before the next read, which may be a long wait. */
	if (producer_flush(&put->producer, fault) != 0)
		return -1;
	input_drop(input, start);
	return too_long;
}

static int
put_lines(struct put *put, struct input *input, struct fault *fault)
{
	const uint64_t before = put->producer.stored;
	int result = 0;

	while (result == 0 && !input->ended) {
		const size_t searched = input->length;

		result = gulp(input, fault);
		if (result == 0)
			result = store_lines(put, input, searched, fault);
	}
	if (result > 0)
		return refuse(put, input->path, put->producer.stored - before + 1, fault);
	return result;
}

static int
put_file(struct put *put, const char *path, struct fault *fault)
{
	struct input input;
	int result;

	if (input_open(&input, path, fault) != 0)
		return -1;
	result = put->lines ? put_lines(put, &input, fault) : put_whole(put, &input, fault);
	input_close(&input);
	return result;
}

static void
add_counts(const struct producer *producer, struct fault *fault)
{
	const struct fault cause = *fault;
	const uint64_t next = producer->stored + 1;
	char doubt[96] = "";

	if (producer->in_doubt == 1)
		snprintf(doubt, sizeof(doubt), ", and entry %" PRIu64 " is in doubt", next);
	else if (producer->in_doubt > 1)
		snprintf(doubt, sizeof(doubt),
			 ", and entries %" PRIu64 " to %" PRIu64 " are in doubt", next,
			 producer->stored + producer->in_doubt);
	*fault = (struct fault){0};
	fault_set(fault, cause.status, "%.400s; %" PRIu64 " %s stored%s", cause.text,
		  producer->stored, producer->stored == 1 ? "entry was" : "entries were", doubt);
}

static int
work(struct session *session, struct fault *fault)
{
	struct put *put = container_of(session, struct put, session);
	struct producer *producer = &put->producer;
	struct wharf_queue_info info;
	int result;

	if (session_attach(session, fault) != 0 || session_query(session, &info, fault) != 0)
		return -1;
	put->max_bytes = RTE_MIN(info.max_bytes, WHARF_LENGTH_MAX);
	producer->session = session;
	producer->counts_newlines = put->lines;
	result = weigh_files(put, fault);
	progress_start(&producer->progress, !put->quiet);
	for (int i = 0; result == 0 && i < put->path_count; i++)
		result = put_file(put, put->paths[i], fault);
	progress_end(&producer->progress);
	if (result != 0)
		add_counts(producer, fault);
	return result;
}

static int
run(struct call *call, struct fault *fault)
{
	static const struct task task = {
		.usage.name = "wharf queue put",
		.usage.head =
			"Usage: wharf queue put HOST:PORT/NAME [FILE...] [options]\n"
			"\n"
			"Stores each FILE as one entry, byte for byte. With no FILE, or for -, it reads\n"
			"standard input. It waits while the queue is full. A failure leaves no gap, and\n"
			"says how many entries were stored.\n"
			"\n",
		.usage.tail =
			"\nExamples:\n"
			"  wharf queue put node7:7400/frames *.raw --context camera-2\n"
			"  tar c results | wharf queue put node7:7400/archives --timeout 30\n"
			"  tail -f app.log | wharf queue put node7:7400/logs --lines --wait never\n",
		.usage.rows = rows,
		.takes_files = true,
		.check = check,
		.work = work,
	};
	struct put put = {.producer.timeout_us = WHARF_FOREVER};
	const struct producer *producer = &put.producer;
	const int result = session_run(&put.session, &task, call, fault);

	/* It has no paths if it only answered --help. */
	if (put.json && (fault->status == 0 ? put.paths != NULL : fault->status != EXIT_USAGE))
		print_json(json_pack("{sI sI sI}", "stored", (json_int_t)producer->stored, "bytes",
				     (json_int_t)producer->stored_bytes, "in_doubt",
				     (json_int_t)producer->in_doubt),
			   fault);
	return result;
}

const struct command queue_put = {"put", "Store files, or lines, as entries", run};
