#include "scarcity.h"

#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "census.h"

#define NEVER_REFUSE UINT32_MAX

/* Wharf's own threads take things too. */
static atomic_bool begun;
static atomic_uint asked;
static atomic_uint refusals;
static const char *_Atomic first_refused;

/* These change only between runs. */
static atomic_uint doomed;
static atomic_bool lasting;

static bool has_excused;

bool
scarcity_refuses(const char *what)
{
	unsigned int number;

	if (!begun)
		return false;
	number = asked++;
	if (number < doomed || (number > doomed && !lasting))
		return false;
	if (number == doomed)
		first_refused = what;
	refusals++;
	return true;
}

void
scarcity_begin(void)
{
	begun = refusals == 0;
}

void
scarcity_relent(void)
{
	if (refusals > 0)
		begun = false;
}

void
scarcity_excuse(const char *where, const char *what)
{
	if (refusals == 0 || has_excused)
		check_fail(where, "it failed, with nothing refused: %s", what);
	has_excused = true;
	scarcity_relent();
}

void
scarcity_before_call(void)
{
	check_forget();
}

bool
scarcity_went_well(const char *where, const char *call, int result)
{
	/* By errno, the word that tells a user what has run out. */
	const char *word = result == -EMFILE ? "ulimit -n" :
			   result == -EAGAIN ? "ulimit -u" :
					       "memory";

	if (result >= 0) {
		scarcity_relent();
		return true;
	}
	scarcity_excuse(where, wharf_error());
	check_refused(where, call, result,
		      result == -EMFILE || result == -EAGAIN ? -result : ENOMEM, word);
	return false;
}

static void
say_which(int number)
{
	/* NOLINTNEXTLINE(bugprone-signal-handler): the test is ending anyway. */
	dprintf(STDERR_FILENO, "This was with number %u refused, %s%s.\n", doomed,
		refusals > 0 ? first_refused : "which was yet to come",
		lasting ? ", and those after it" : "");
	signal(number, SIG_DFL);
}

static void
run(void (*script)(void), unsigned int number)
{
	asked = 0;
	refusals = 0;
	has_excused = false;
	doomed = number;
	script();
	begun = false;
	bytes_free_all();
}

void
scarcity_sweep(void (*script)(void), unsigned int least)
{
	unsigned int runs = 0, failures = 0;
	struct census before;

	signal(SIGABRT, say_which);
	/* EAL and libcrypto start once, and keep what that takes. */
	run(script, NEVER_REFUSE);
	before = census_take();
	for (int pass = 0; pass < 2; pass++) {
		unsigned int number = 0;

		lasting = pass;
		do {
			run(script, number++);
			census_check(&before);
			failures += has_excused;
		} while (refusals > 0);
		runs += number;
	}
	cr_log_info("%u runs, in %u of which something failed", runs, failures);
	REACHED(failures, least);
}
