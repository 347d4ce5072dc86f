/* wharf top shows what wharf stat does, again and again. */
#include "command.h"
#include "interrupt.h"
#include "moment.h"
#include "options.h"
#include "print.h"
#include "screen.h"
#include "survey.h"

struct order {
	uint64_t interval_us;
	uint64_t count;
	bool json;
};

#define AT(field) offsetof(struct order, field)

/* clang-format off */
static const struct option_row rows[] = {
	{"interval", "T", "Between two views (1)",
	 OPTION_TIME, AT(interval_us), .least = MILLISECOND_US},
	{"count", "N", "Stop after so many",
	 OPTION_COUNT, AT(count), .least = 1, .letter = 'n'},
	{"json", NULL, "Print each as a line of `wharf stat --json`",
	 OPTION_SWITCH, .offset = AT(json)},
	{0},
};
/* clang-format on */

static const struct usage usage = {
	.name = "wharf top",
	.head = "Usage: wharf top [PID...] [options]\n"
		"\n"
		"Shows what `wharf stat` does, live, with the busiest first. q or Ctrl-C ends it.\n"
		"To a file or a pipe, it prints one whole view after another.\n"
		"\n",
	.tail = "\nExamples:\n"
		"  wharf top\n"
		"  wharf top --interval 10 --json >> counters.log\n",
	.rows = rows,
	.has_no_settings = true,
	.takes_operands = true,
};

struct top {
	struct order order;
	struct choice choice;
	struct survey survey;
	bool on_screen;
	uint64_t views;
};

static int
draw(const struct top *top, struct fault *fault)
{
	int result;

	if (top->order.json) {
		result = print_json(survey_json(&top->survey), fault);
	} else if (top->on_screen) {
		result = survey_print(&top->survey, screen_begin(), fault);
		screen_end();
	} else {
		if (top->views > 1)
			putchar('\n');
		result = survey_print(&top->survey, 0, fault);
	}
	/* main() says so. */
	return result != 0 ? result : fflush(stdout);
}

static int
follow(struct top *top, struct fault *fault)
{
	const uint64_t interval_us = top->order.interval_us;
	uint64_t next_us =
		moment_after(interval_us < SURVEY_SPAN_US ? interval_us : SURVEY_SPAN_US);

	while (top->views < top->order.count) {
		enum screen_news news = screen_wait(next_us);

		if (news == SCREEN_QUIT)
			break;
		if (news == SCREEN_TIME_IS_UP) {
			next_us = moment_after(interval_us);
			top->views++;
			if (survey_take(&top->survey, &top->choice, fault) != 0)
				return -1;
		}
		if (draw(top, fault) != 0)
			return -1;
	}
	return 0;
}

static int
show(struct top *top, struct fault *fault)
{
	int result;

	if (interrupt_catch(fault) != 0 || survey_begin(&top->survey, &top->choice, fault) != 0)
		return -1;
	if (top->survey.count == 0)
		return draw(top, fault);
	top->on_screen = !top->order.json && screen_open();
	result = follow(top, fault);
	screen_close();
	return result;
}

static int
run(struct call *call, struct fault *fault)
{
	struct top top = {.order = {.interval_us = SECOND_US, .count = UINT64_MAX}};
	struct options options;
	int result = options_parse(&options, &usage, &top.order, call->argc, call->argv, fault);

	top.choice = (struct choice){options.operands, options.operand_count};
	if (result == 0)
		result = show(&top, fault);
	survey_free(&top.survey);
	options_free(&options);
	return result;
}

const struct command command_top = {
	.name = "top",
	.summary = "Watch this user's Wharf processes",
	.run = run,
};
