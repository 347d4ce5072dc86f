#include "entry.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <time.h>

#include "escape.h"
#include "moment.h"
#include "print.h"

json_t *
entry_json(const struct wharf_queue_completion *done, const char *context)
{
	/* In microseconds, which a reader that has only doubles still keeps exactly. */
	json_t *object = json_pack("{sI sI sb}", "length", (json_int_t)done->length, "enqueued_us",
				   (json_int_t)(done->enqueued_ns / 1000), "redelivered",
				   done->flags & WHARF_QUEUE_COMPLETION_REDELIVERED);

	return print_add_bytes(object, "context", context, done->entry_context_length);
}

/* As names are escaped, though it may be longer than one, and have NULs. */
static void
print_context(const char *context, size_t length)
{
	while (length > 0) {
		char piece[WHARF_QUEUE_NAME_MAX + 1] = "";
		char escaped[ESCAPED_NAME_MAX];
		size_t taken =
			strnlen(context, length < sizeof(piece) ? length : sizeof(piece) - 1);

		memcpy(piece, context, taken);
		fputs(taken != 0 ? escape_name(piece, escaped) : "\\x00", stdout);
		taken += taken == 0;
		context += taken;
		length -= taken;
	}
}

void
entry_print(const struct wharf_queue_completion *done, const char *context)
{
	const uint64_t enqueued_us = done->enqueued_ns / 1000;
	const time_t seconds = enqueued_us / SECOND_US;
	char date[32];
	struct tm parts;

	strftime(date, sizeof(date), "%FT%T", gmtime_r(&seconds, &parts));
	printf("length       %" PRIu64 "\n", done->length);
	printf("enqueued     %s.%06" PRIu64 "Z\n", date, enqueued_us % SECOND_US);
	printf("redelivered  %s\n",
	       done->flags & WHARF_QUEUE_COMPLETION_REDELIVERED ? "yes" : "no");
	printf("context      ");
	print_context(context, done->entry_context_length);
	putchar('\n');
}
