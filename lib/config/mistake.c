#include "config/mistake.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

/* Of a longer path, the end is shown, so that there is room for the cure. */
#define PLACE_SHOWN 120

int
wf_mistake(struct mistake *mistake, int code, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	(void)vsnprintf(mistake->text, sizeof(mistake->text), format, arguments);
	va_end(arguments);
	mistake->error = -code;
	return -code;
}

int
wf_mistake_memory(struct mistake *mistake)
{
	return wf_mistake(mistake, ENOMEM,
			  "there is no memory left: free some, or raise the limit");
}

int
wf_mistake_place(struct mistake *mistake, const char *place, unsigned int line)
{
	const struct mistake cause = *mistake;
	size_t skipped = strlen(place) > PLACE_SHOWN ? strlen(place) - PLACE_SHOWN : 0;

	return wf_mistake(mistake, -cause.error, "%s%s%s%.0u: %s", skipped != 0 ? "..." : "",
			  place + skipped, line != 0 ? ":" : "", line, cause.text);
}
