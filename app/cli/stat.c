/* wharf stat looks at this user's processes twice, a moment apart, and prints what it found. */
#include "command.h"
#include "interrupt.h"
#include "options.h"
#include "print.h"
#include "survey.h"

struct order {
	uint64_t interval_us;
	bool all;
	bool json;
};

#define AT(field) offsetof(struct order, field)

/* clang-format off */
static const struct option_row rows[] = {
	{"interval", "T", "How long to measure rates over, or 0 for none (500ms)",
	 OPTION_TIME, .offset = AT(interval_us)},
	{"all", NULL, "Print every counter",
	 OPTION_SWITCH, AT(all), .letter = 'a'},
	{"json", NULL, "Print every counter, as a JSON list of processes",
	 OPTION_SWITCH, .offset = AT(json)},
	{0},
};
/* clang-format on */

static const struct usage usage = {
	.name = "wharf stat",
	.head = "Usage: wharf stat [PID...] [options]\n"
		"\n"
		"Prints the rates, retransmissions, round trips, drops and queue depths of this\n"
		"user's Wharf processes, or for root everyone's. They do not notice it.\n"
		"\n",
	.tail = "\nExamples:\n"
		"  wharf stat\n"
		"  wharf stat --all $(pidof wharfd)\n"
		"  wharf stat --json | jq '.[].devices[].counters.retransmits'\n",
	.rows = rows,
	.has_no_settings = true,
	.takes_operands = true,
};

static int
show(struct survey *survey, const struct order *order, const struct choice *choice,
     struct fault *fault)
{
	if (survey_begin(survey, choice, fault) != 0)
		return -1;
	if (survey->count > 0 && order->interval_us > 0) {
		interrupt_poll((struct pollfd){.fd = -1}, -1, order->interval_us);
		if (survey_take(survey, choice, fault) != 0)
			return -1;
	}
	if (order->json)
		return print_json(survey_json(survey), fault);
	if (!order->all)
		return survey_print(survey, 0, fault);
	survey_print_all(survey);
	return 0;
}

static int
run(struct call *call, struct fault *fault)
{
	struct order order = {.interval_us = SURVEY_SPAN_US};
	struct survey survey = {0};
	struct options options;
	int result = options_parse(&options, &usage, &order, call->argc, call->argv, fault);

	if (result == 0)
		result = interrupt_catch(fault);
	if (result == 0)
		result = show(&survey, &order,
			      &(struct choice){options.operands, options.operand_count}, fault);
	survey_free(&survey);
	options_free(&options);
	return result;
}

const struct command command_stat = {
	.name = "stat",
	.summary = "Print the counters of this user's Wharf processes",
	.run = run,
};
