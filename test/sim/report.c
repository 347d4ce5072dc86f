/* However a seed fails, this says which it was and how to replay it. */
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <unistd.h>

#include <criterion/criterion.h>
#include <sanitizer/lsan_interface.h>

#include "trial.h"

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
report_begin(uint64_t seed, const char *command)
{
	const struct sigaction action = {.sa_handler = on_fatal_signal};

	snprintf(advice, sizeof(advice),
		 "Seed %" PRIu64 " failed. Replay it, adding WHARF_SIM_TRACE=1 to see each event:\n"
		 "  WHARF_SIM_SEED=%" PRIu64 " %s\n",
		 seed, seed, command);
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
