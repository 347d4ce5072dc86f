/* wharf queue get claims entries, writes them, and only then commits them. */
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include <rte_common.h>

#include "claims.h"
#include "entry.h"
#include "interrupt.h"
#include "moment.h"
#include "output.h"
#include "print.h"

/* Entries that the output has not begun on by then go back, for other consumers. */
#define HOLD_US (100 * MILLISECOND_US)
/* After a signal, an entry that is begun has this long to be finished. */
#define GRACE_US (500 * MILLISECOND_US)
/* So that a signal is noticed, and progress shown, within a large entry. */
#define WRITE_BYTES_MAX ((size_t)16 << 20)

struct get {
	struct session session;
	uint64_t count; /* 0 for all that come. */
	uint64_t timeout_us;
	bool follow;
	bool lines;
	bool json;
	bool quiet;

	struct claims claims;
	/* What is to be written for each claim. With --json, they are on the heap. */
	struct iovec records[CLAIMS_MAX];
	/* So much of the first that is held has been written. */
	size_t begun;
	/* How many to claim next. It follows what the queue has, and the output takes. */
	unsigned int window;
	uint64_t written;
	struct progress progress;
};

#define AT(field) offsetof(struct get, field)

/* clang-format off */
static const struct option_row rows[] = {
	{"count", "N", "How many entries to take (1)",
	 OPTION_COUNT, AT(count), .least = 1, .letter = 'n'},
	{"follow", NULL, "Take all that come, until Ctrl-C, --count or --timeout",
	 OPTION_SWITCH, AT(follow), .letter = 'f'},
	{"lines", NULL, "End each with a newline",
	 OPTION_SWITCH, .offset = AT(lines)},
	{"timeout", "T", "How long to wait for each. 0 does not wait (never)",
	 OPTION_TIMEOUT, .offset = AT(timeout_us)},
	SESSION_WAIT_ROW,
	{"json", NULL, "Write each as a line of JSON, with its context and time",
	 OPTION_SWITCH, .offset = AT(json)},
	{"quiet", NULL, "Show no progress on a terminal",
	 OPTION_SWITCH, AT(quiet), .letter = 'q'},
	{0},
};
/* clang-format on */

/* Its base is NULL if there is no memory. */
static struct iovec
make_record(const struct get *get, const struct claim *claim)
{
	struct iovec record = {claim->bytes, claim->done.length};

	if (get->json) {
		json_t *object = print_add_bytes(entry_json(&claim->done, claim->context), "data",
						 claim->bytes, claim->done.length);

		record.iov_base = json_dumps(object, JSON_COMPACT | JSON_ENSURE_ASCII);
		json_decref(object);
		if (record.iov_base == NULL)
			return record;
		record.iov_len = strlen(record.iov_base);
	}
	if (get->json || get->lines)
		((char *)record.iov_base)[record.iov_len++] = '\n';
	return record;
}

/*
 * One write has whole records of up to PIPE_BUF bytes in all, or else part of one. A pipe takes the
 * first sort whole or not at all, so no written entry waits for its commit behind one that blocks.
 */
static ssize_t
write_some(struct get *get, struct fault *fault)
{
	const struct iovec *records = &get->records[get->claims.first];
	const unsigned int held = get->claims.count - get->claims.first;
	unsigned int count = 1;

	if (get->begun > 0 || records->iov_len > PIPE_BUF) {
		const struct iovec rest = {(char *)records->iov_base + get->begun,
					   RTE_MIN(records->iov_len - get->begun, WRITE_BYTES_MAX)};

		return output_write(&rest, 1, HOLD_US, fault);
	}
	for (size_t bytes = records->iov_len; count < held; count++) {
		bytes += records[count].iov_len;
		if (bytes > PIPE_BUF)
			break;
	}
	return output_write(records, count, HOLD_US, fault);
}

static void
commit_written(struct get *get, size_t bytes)
{
	struct claims *claims = &get->claims;
	unsigned int next = claims->first;

	get->begun += bytes;
	for (; next < claims->count && get->records[next].iov_len <= get->begun; next++) {
		get->begun -= get->records[next].iov_len;
		claims->earlier_bytes += claims->at[next].done.length;
		get->written++;
	}
	claims_commit(claims, next - claims->first);
	if (get->begun > 0 && get->written == 0)
		progress_show(&get->progress, "written", get->begun, get->records[next].iov_len);
	else
		progress_show(&get->progress, "received", claims->earlier_bytes, 0);
}

static int
write_records(struct get *get, struct fault *fault)
{
	struct claims *claims = &get->claims;
	const uint64_t held_until = moment_after(HOLD_US);
	uint64_t grace_until = WHARF_FOREVER;

	while (claims->first < claims->count) {
		const ssize_t bytes = write_some(get, fault);

		if (bytes < 0)
			return -1;
		commit_written(get, bytes);
		if (stop_signalled() || moment_until(held_until) == 0) {
			claims_release(claims, get->begun > 0);
			get->window = 1;
		}
		if (stop_signalled() && grace_until == WHARF_FOREVER)
			grace_until = moment_after(GRACE_US);
		if (get->begun > 0 && moment_until(grace_until) == 0)
			return interrupt_fault(fault);
	}
	return 0;
}

static int
write_claims(struct get *get, struct fault *fault)
{
	unsigned int made = 0;
	int result = 0;

	for (; result == 0 && made < get->claims.count; made++) {
		get->records[made] = make_record(get, &get->claims.at[made]);
		if (get->records[made].iov_base == NULL)
			result = fault_no_memory(fault);
	}
	if (result == 0) {
		/* Standard output is shared with other processes, so it must be left to block. */
		interrupt_every(HOLD_US);
		result = write_records(get, fault);
		interrupt_every(0);
	}
	while (get->json && made > 0)
		free(get->records[--made].iov_base);
	return result;
}

/* Nothing is claimed for a reader that is not keeping up. Returns 1 after a signal. */
static int
wait_for_reader(struct get *get, struct fault *fault)
{
	int ready = output_wait(0, fault);

	if (ready == 0)
		get->window = (get->window + 3) / 4;
	while (ready == 0 && !stop_signalled())
		ready = output_wait(WHARF_FOREVER, fault);
	return ready < 0 ? -1 : stop_signalled();
}

/* Returns 0 if another batch may follow. */
static int
get_batch(struct get *get, struct fault *fault)
{
	const uint64_t left = get->count != 0 ? get->count - get->written : UINT64_MAX;
	struct fault taking = {0};
	int result = wait_for_reader(get, fault);

	if (result != 0)
		return result;
	result = claims_take(&get->claims, RTE_MIN((uint64_t)get->window, left), get->timeout_us,
			     &taking);
	if (result > 0)
		return output_wait(0, fault) < 0 ? -1 : 1;
	get->window = RTE_MIN(2 * get->claims.count + 1, (unsigned int)CLAIMS_MAX);
	/* Even after a failure: if the owner has gone, these are the only copies. */
	write_claims(get, fault);
	return fault_adopt(fault, &taking);
}

static void
add_counts(const struct get *get, struct fault *fault)
{
	const struct fault cause = *fault;
	char part[96] = "";

	if (get->begun > 0)
		snprintf(part, sizeof(part), ", and %zu bytes of one that was not committed",
			 get->begun);
	*fault = (struct fault){0};
	fault_set(fault, cause.status, "%.400s; %" PRIu64 " %s written%s", cause.text, get->written,
		  get->written == 1 ? "entry was" : "entries were", part);
}

/* Text that goes down a pipe is likely to come out on the same terminal. */
static bool
wants_progress(const struct get *get)
{
	struct stat status;

	if (get->quiet || isatty(STDOUT_FILENO) || fstat(STDOUT_FILENO, &status) != 0)
		return false;
	return !(get->lines || get->json) || !S_ISFIFO(status.st_mode);
}

static int
work(struct session *session, struct fault *fault)
{
	struct get *get = container_of(session, struct get, session);
	struct fault attaching = {0};
	int result = 0;

	/* A signal is the usual end of --follow, here and below. */
	if (session_attach(session, &attaching) != 0)
		return get->follow && stop_signalled() ? 0 : fault_adopt(fault, &attaching);
	if (get->count == 0 && !get->follow)
		get->count = 1;
	get->claims.session = session;
	get->claims.progress = &get->progress;
	progress_start(&get->progress, wants_progress(get));
	while (result == 0 && (get->count == 0 || get->written < get->count))
		result = get_batch(get, fault);
	progress_end(&get->progress);
	if (result > 0 && !get->follow)
		interrupt_fault(fault);
	claims_close(&get->claims, fault);
	if (fault->status == 0)
		return 0;
	add_counts(get, fault);
	return -1;
}

static int
run(struct call *call, struct fault *fault)
{
	static const struct task task = {
		.usage.name = "wharf queue get",
		.usage.head =
			"Usage: wharf queue get HOST:PORT/NAME [options]\n"
			"\n"
			"Writes the oldest entry to standard output, byte for byte, and waits for one if\n"
			"there is none. An entry leaves the queue only when all of it has been written.\n"
			"A timeout exits 1.\n"
			"\n",
		.usage.tail = "\nExamples:\n"
			      "  wharf queue get node7:7400/frames >frame.raw\n"
			      "  wharf queue get node7:7400/jobs --lines --count 10 --timeout 5\n"
			      "  wharf queue get node7:7400/logs --lines --follow | grep ERROR\n",
		.usage.rows = rows,
		.work = work,
	};
	struct get get = {.timeout_us = WHARF_FOREVER, .window = 1};

	return session_run(&get.session, &task, call, fault);
}

const struct command queue_get = {"get", "Take entries, to standard output", run};
