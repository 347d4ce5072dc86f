/* Puts a request in words, for traces and failures. */
#include <stdio.h>

#include <criterion/criterion.h>

#include "scenario.h"

const char *const flag_names[REQUEST_FLAGS] = {
	"tagged",	  "immediate", "invalidate", "notify",	"notify add",  "solicited",
	"multi",	  "claim",     "discard",    "relaxed", "unordered",   "ordered completion",
	"fence",	  "first",     "dependent",  "inline",	"unsignalled", "strided",
	"remote strided", "hinted",    "deferred",   "barrier",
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
