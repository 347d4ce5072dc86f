/* wharf ping sends NOPs, which any loop that listens answers without its program's help. */
#include <errno.h>
#include <inttypes.h>
#include <stdio.h>

#include <wharf/wharf.h>

#include "command.h"
#include "device.h"
#include "interrupt.h"
#include "moment.h"
#include "options.h"
#include "print.h"

#define TIMEOUT_US  (5 * SECOND_US)
#define INTERVAL_US (200 * MILLISECOND_US)

/* The loop's own timeout knows the cause, so it is given time to come first. */
#define VERDICT_US (500 * MILLISECOND_US)

struct order {
	uint64_t count;
	uint64_t interval_us;
	uint64_t timeout_us;
	bool json;
	bool quiet;
};

#define AT(field) offsetof(struct order, field)

/* clang-format off */
static const struct option_row rows[] = {
	{"count", "N", "How many answers to time (1)",
	 OPTION_COUNT, AT(count), .least = 1, .letter = 'c'},
	{"interval", "T", "Between them (200ms)",
	 OPTION_TIME, .offset = AT(interval_us)},
	{"timeout", "T", "How long to wait for each, or never (--peer-timeout)",
	 OPTION_TIMEOUT, AT(timeout_us), .least = 1},
	{"json", NULL, "Print a JSON object for each",
	 OPTION_SWITCH, .offset = AT(json)},
	{"quiet", NULL, "Print nothing but an error",
	 OPTION_SWITCH, AT(quiet), .letter = 'q'},
	{0},
};
/* clang-format on */

static const struct usage usage = {
	.name = "wharf ping",
	.head = "Usage: wharf ping HOST:PORT [options]\n"
		"\n"
		"Waits for any Wharf process that listens there to answer, and prints the round\n"
		"trip. It exits 1 if none does in time, or if it will not take this side's key.\n"
		"\n",
	.tail = "\nExamples:\n"
		"  wharf ping node7:7400 --count 5\n"
		"  wharf ping [::1]:7400 --key cluster.key --json\n"
		"  wharfd --listen 127.0.0.1:7400 & wharf ping -q 127.0.0.1:7400 --timeout 30\n",
	.rows = rows,
	.takes_operands = true,
};

struct probe {
	struct order order;
	const char *address;
	struct wharf_device *device;
	struct wharf_loop *loop;
	struct wharf_cq *cq;
	struct wharf_endpoint *endpoint;
	wharf_peer_t peer;
	uint64_t answers;
	double least_us;
	double most_us;
	double total_us;
};

/* A refusal by the endpoint comes from a loop that is running, and has accepted the channel. */
static bool
is_answer(const struct wharf_completion *done)
{
	return done->status == WHARF_STATUS_OK || done->status == WHARF_STATUS_NO_ENDPOINT ||
	       done->status == WHARF_STATUS_REMOTE_ACCESS;
}

static int
fail(const struct probe *probe, const char *sentence, struct fault *fault)
{
	return fault_set(fault, EXIT_FAILURE, "%s: %s", probe->address, sentence);
}

static int
exchange(struct probe *probe, double *trip_us, struct fault *fault)
{
	const struct wharf_request nop = {.op = WHARF_OP_NOP, .peer = probe->peer};
	const uint64_t timeout_us = probe->order.timeout_us;
	const uint64_t deadline =
		moment_after(timeout_us == WHARF_FOREVER ? timeout_us : timeout_us + VERDICT_US);
	struct wharf_completion done;

	/* A process that is on its way out may be making way for the one that is awaited. */
	do {
		const uint64_t start_ns = moment_now_ns();
		int result = wharf_post(probe->endpoint, &nop, 1);

		if (result >= 0)
			result = wharf_cq_wait(probe->cq, &done, 1, moment_until(deadline));
		*trip_us = (moment_now_ns() - start_ns) / 1e3;
		if (result == -EINTR)
			return interrupt_fault(fault);
		if (result == -ETIMEDOUT)
			return fail(probe, "no answer came in time: start it, or check the address",
				    fault);
		if (result < 0)
			return fail(probe, wharf_error(), fault);
	} while (done.status == WHARF_STATUS_PEER_CLOSED ||
		 done.status == WHARF_STATUS_PEER_RESTARTED);
	return is_answer(&done) ? 0 : fail(probe, wharf_completion_describe(&done), fault);
}

/* The loop has no other peer. */
static bool
shares_memory(const struct probe *probe)
{
	struct wharf_loop_stats stats = {.size = sizeof(stats)};

	return wharf_loop_read_stats(probe->loop, &stats) == 0 && stats.pipes > 0;
}

static int
report(struct probe *probe, double trip_us, struct fault *fault)
{
	const bool shared = shares_memory(probe);

	if (probe->answers++ == 0 || trip_us < probe->least_us)
		probe->least_us = trip_us;
	if (trip_us > probe->most_us)
		probe->most_us = trip_us;
	probe->total_us += trip_us;
	if (probe->order.quiet)
		return 0;
	if (!probe->order.json)
		printf("%s answered in %s%s\n", probe->address, print_span(trip_us).text,
		       shared ? ", by shared memory" : "");
	else if (print_json(json_pack("{ss sI sf sb}", "address", probe->address, "sequence",
				      (json_int_t)probe->answers, "round_trip_us", trip_us,
				      "shared_memory", shared),
			    fault) != 0)
		return -1;
	/* main() says so. */
	return fflush(stdout);
}

static int
measure(struct probe *probe, struct fault *fault)
{
	double trip_us;

	/* Not timed: it waits for the peer, and opens the channel. */
	if (exchange(probe, &trip_us, fault) != 0)
		return -1;
	while (exchange(probe, &trip_us, fault) == 0 && report(probe, trip_us, fault) == 0 &&
	       probe->answers < probe->order.count) {
		interrupt_poll((struct pollfd){.fd = -1}, -1, probe->order.interval_us);
		if (stop_signalled())
			break;
	}
	/* As with ping(8), Ctrl-C is a way to have had enough. */
	if (stop_signalled() && probe->answers > 0)
		*fault = (struct fault){0};
	if (probe->answers > 1 && !probe->order.json && !probe->order.quiet)
		printf("%" PRIu64 " answers: least %s, mean %s, most %s\n", probe->answers,
		       print_span(probe->least_us).text,
		       print_span(probe->total_us / probe->answers).text,
		       print_span(probe->most_us).text);
	return fault->status == 0 ? 0 : -1;
}

static int
call_peer(struct probe *probe, const struct config *config, struct fault *fault)
{
	struct wharf_loop_options options = {
		.size = sizeof(options),
		.peer_timeout_us = probe->order.timeout_us,
	};
	int error;

	wf_config_fill_loop(config, &options);
	if (wharf_loop_open(probe->device, &options, &probe->loop) != 0 ||
	    wharf_cq_open(probe->loop, NULL, &probe->cq) != 0 ||
	    wharf_endpoint_open(probe->loop, probe->cq, NULL, &probe->endpoint) != 0)
		return fault_from_wharf(fault);
	error = wharf_peer_insert(probe->loop, probe->address, NULL, &probe->peer);
	if (error != 0)
		return fault_from_input(fault, error);
	interrupt_aim_at_cq(probe->cq);
	error = measure(probe, fault);
	interrupt_aim_at_cq(NULL);
	return error;
}

static int
ping(struct call *call, const struct options *options, struct probe *probe, struct fault *fault)
{
	int result;

	if (options->operand_count != 1)
		return fault_set(fault, EXIT_USAGE,
				 "ping takes one HOST:PORT: see wharf ping --help");
	probe->address = options->operands[0];
	if (probe->order.timeout_us == 0)
		probe->order.timeout_us = options->config.peer_timeout_us != 0 ?
						  options->config.peer_timeout_us :
						  TIMEOUT_US;
	if (interrupt_catch(fault) != 0 || command_start_eal(call, &options->config, fault) != 0 ||
	    options_open_caller(options, probe->address, &probe->device, fault) != 0)
		return -1;
	result = call_peer(probe, &options->config, fault);
	wharf_loop_close(probe->loop);
	device_close(probe->device);
	return result;
}

static int
run(struct call *call, struct fault *fault)
{
	struct probe probe = {.order = {.count = 1, .interval_us = INTERVAL_US}};
	struct options options;
	int result = options_parse(&options, &usage, &probe.order, call->argc, call->argv, fault);

	if (result == 0)
		result = ping(call, &options, &probe, fault);
	options_free(&options);
	return result;
}

const struct command command_ping = {
	.name = "ping",
	.summary = "Wait for a Wharf process to answer, and time it",
	.run = run,
};
