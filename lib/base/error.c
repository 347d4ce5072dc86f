#include "base/error.h"

#include <pthread.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include <wharf/base.h>

bool wf_forked;

static _Thread_local char formatted[512];
static _Thread_local const char *current = "no call has failed in this thread";

void
wf_error_format(const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	(void)vsnprintf(formatted, sizeof(formatted), format, arguments);
	va_end(arguments);

	/* The sentence quotes the caller's text, and must stay one harmless line. */
	for (char *c = formatted; *c != '\0'; c++) {
		if ((unsigned char)*c < ' ' || *c == '\x7f')
			*c = '?';
	}
	current = formatted;
}

void
wf_error_point(const char *sentence)
{
	current = sentence;
}

const char *
wharf_error(void)
{
	return current;
}

const char *
wharf_version(void)
{
	return WHARF_VERSION;
}

static void
mark_child(void)
{
	wf_forked = true;
}

static void
register_handler(void)
{
	pthread_atfork(NULL, NULL, mark_child);
}

void
wf_watch_fork(void)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;

	pthread_once(&once, register_handler);
}
