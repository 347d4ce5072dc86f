/* However a seed fails, this says which it was and how to replay it. */
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <unistd.h>

#include <criterion/criterion.h>
#include <sanitizer/lsan_interface.h>

#include "scenario.h"

/* NULL without a sanitizer. */
#pragma weak __lsan_do_recoverable_leak_check
#pragma weak __sanitizer_set_death_callback

/* Real time. A seed takes well under a second, unless a call never returns. */
#define HANG_S 120

static const int fatal_signals[] = {SIGABRT, SIGALRM, SIGBUS, SIGFPE, SIGILL, SIGSEGV};
static struct sigaction former_actions[NSIG];
static char advice[1024];

static void
advise(void)
{
	if (write(STDERR_FILENO, advice, strlen(advice)) >= 0)
		advice[0] = '\0';
}

static void
on_fatal_signal(int number)
{
	advise();
	sigaction(number, &former_actions[number], NULL);
	/* A bad access happens again on return, where a sanitizer can describe it. */
	if (number != SIGSEGV)
		raise(number);
}

void
report_begin(uint64_t seed)
{
	const struct sigaction action = {.sa_handler = on_fatal_signal};

	snprintf(advice, sizeof(advice),
		 "Seed %" PRIu64 " failed. Replay it, adding WHARF_SIM_TRACE=1 to see each event:\n"
		 "  WHARF_SIM_SEED=%" PRIu64 " %s --filter seeds/hold_to_the_model\n",
		 seed, seed, SIM_PROGRAM);
	ARRAY_EACH(number, fatal_signals, RTE_DIM(fatal_signals))
		sigaction(*number, &action, &former_actions[*number]);
	if (__sanitizer_set_death_callback != NULL)
		__sanitizer_set_death_callback(advise);
	alarm(HANG_S);
}

void
report_end(void)
{
	CHECK(__lsan_do_recoverable_leak_check == NULL || __lsan_do_recoverable_leak_check() == 0,
	      "bounded memory", "the heap leaked");
	alarm(0);
	ARRAY_EACH(number, fatal_signals, RTE_DIM(fatal_signals))
		sigaction(*number, &former_actions[*number], NULL);
	advice[0] = '\0';
}

void
violation(const char *check, const char *format, ...)
{
	char text[2048];
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(text, sizeof(text), format, arguments);
	va_end(arguments);
	advise();
	cr_assert_fail("%s: %s", check, text);
	abort();
}

const char *const flag_names[REQUEST_FLAGS] = {
	"tagged",	  "immediate", "invalidate", "notify",	"notify add",  "solicited",
	"multi",	  "claim",     "discard",    "relaxed", "unordered",   "ordered completion",
	"fence",	  "first",     "dependent",  "inline",	"unsignalled", "strided",
	"remote strided", "hinted",
};

const char *
describe(const struct request *request)
{
	static const char *const ops[] = {"",	    "send", "receive", "write",	 "read",
					  "atomic", "nop",  "peek",    "resolve"};
	static const char *const effects[] = {"done", "no effect", "effect unknown"};
	static const char *const flaws[FLAW_COUNT] = {
		"",
		", wrong endpoint",
		", wrong key",
		", stale key",
		", wrong token",
		", wrong rights",
		", out of bounds",
		", overflowing",
		", wrong kind",
		", wrong local region",
		", wrong endpoint token",
	};
	static char texts[4][400];
	static unsigned int turn;
	char *text = texts[turn++ % RTE_DIM(texts)];
	const struct wharf_completion *completion = &request->completion;
	FILE *stream = fmemopen(text, sizeof(texts[0]), "w");

	cr_assert_not_null(stream);
	fprintf(stream, "%s %td (%" PRIu64 " B, endpoint %td", ops[request->op],
		request - sim.requests, request->buffer.length, request->endpoint - sim.endpoints);
	if (!is_receiving(request->op))
		fprintf(stream, " to %td%s", request->pair->target - sim.endpoints,
			flaws[request->flaw]);
	for (size_t bit = 0; bit < REQUEST_FLAGS; bit++)
		if (request->flags >> bit & 1)
			fprintf(stream, ", %s", flag_names[bit]);
	if (request->flags & WHARF_TAGGED)
		fprintf(stream, ", tag %#" PRIx64 " less %#" PRIx64, request->match.tag,
			request->match.ignore);
	if (request->from != NULL)
		fprintf(stream, ", from %td", request->from - sim.endpoints);
	if (request->is_done || request->done_at != 0)
		fprintf(stream, ": %s, %s", wharf_status_name(completion->status),
			effects[completion->effect % RTE_DIM(effects)]);
	if (completion->cause != WHARF_CAUSE_NONE)
		fprintf(stream, ", cause %u", completion->cause);
	fputc(')', stream);
	fclose(stream);
	return text;
}
