/* The checks of Wharf's own calls, apart so that the rest can be linked without it. */
#include "check.h"

#include <stdio.h>
#include <string.h>

#include <wharf/wharf.h>

static _Thread_local char stale_sentence[256];

int
check_ok(const char *where, const char *call, int result)
{
	if (result < 0)
		check_fail(where, "%s gave -%s: %s", call, strerrorname_np(-result), wharf_error());
	return result;
}

/* Leaves a known sentence behind, so that a call which sets none cannot pass on an older one. */
void
check_forget(void)
{
	struct wharf_address address;

	wharf_address_parse("stale@sentence", &address);
	snprintf(stale_sentence, sizeof(stale_sentence), "%s", wharf_error());
}

void
check_refused(const char *where, const char *call, int result, int code, const char *words)
{
	const char *sentence = wharf_error();

	if (result != -code)
		check_fail(where, "%s gave %d, not -%s: %s", call, result, strerrorname_np(code),
			   result < 0 ? sentence : "it succeeded");
	/* After a fork every call has the same sentence. */
	if (code != ECHILD && strcmp(sentence, stale_sentence) == 0)
		check_fail(where, "%s failed without saying why", call);
	if (strcasestr(sentence, words) == NULL || strchr(sentence, '\n') != NULL)
		check_fail(where, "%s said \"%s\", not one line with \"%s\"", call, sentence,
			   words);
}
