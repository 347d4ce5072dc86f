/*
 * EAL answers a wrong argument with a hundred lines from printf(), and gives the reason only in its
 * log. Descriptor 1 is the whole program's, so it is `stdout` that is replaced, by a stream that
 * tells the threads apart. The streams are never closed, since anyone may have kept a pointer.
 */
#include <stdio.h>
#include <string.h>

#include <rte_common.h>
#include <rte_log.h>

#include "base/eal.h"

#define PREFIX "EAL: "

static _Thread_local bool is_hushed;
static FILE *real_output;
static FILE *output_stream;
static FILE *real_log;
static FILE *log_stream;
static char errors[1024];

static ssize_t
pass_others_on(void *cookie __rte_unused, const char *bytes, size_t size)
{
	return is_hushed ? size : fwrite(bytes, 1, size, real_output);
}

/* The last are the ones that stopped it. */
static ssize_t
keep_errors(void *cookie __rte_unused, const char *bytes, size_t size)
{
	size_t used = is_hushed ? strlen(errors) : 0;

	if (!is_hushed || size >= sizeof(errors))
		return size;
	if (used + size >= sizeof(errors))
		used = 0;
	memcpy(errors + used, bytes, size);
	errors[used + size] = '\0';
	return size;
}

static bool
open_stream(FILE **stream, cookie_write_function_t *write)
{
	*stream = fopencookie(NULL, "w", (cookie_io_functions_t){.write = write});
	return *stream != NULL && setvbuf(*stream, NULL, _IONBF, 0) == 0;
}

bool
wf_eal_hush(bool output, bool log)
{
	if ((output && !open_stream(&output_stream, pass_others_on)) ||
	    (log && !open_stream(&log_stream, keep_errors)))
		return false;
	is_hushed = true;
	if (output) {
		real_output = stdout;
		stdout = output_stream;
	}
	if (log) {
		real_log = rte_log_get_stream();
		rte_openlog_stream(log_stream);
	}
	return true;
}

/* The last line says which step failed, and the one before it why. */
static void
give_gist(char *reason, size_t size)
{
	const char *lines[2] = {"", ""};
	char *rest;

	for (const char *line = strtok_r(errors, "\n", &rest); line != NULL;
	     line = strtok_r(NULL, "\n", &rest)) {
		lines[0] = lines[1];
		lines[1] = line + (strncmp(line, PREFIX, strlen(PREFIX)) == 0 ? strlen(PREFIX) : 0);
	}
	(void)snprintf(reason, size, "%s%s%s", lines[0], *lines[0] != '\0' ? "; " : "", lines[1]);
}

void
wf_eal_unhush(char *reason, size_t size)
{
	is_hushed = false;
	if (output_stream != NULL && stdout == output_stream)
		stdout = real_output;
	if (log_stream != NULL) {
		rte_log_set_level(RTE_LOGTYPE_EAL, RTE_LOG_EMERG);
		rte_openlog_stream(real_log);
	}
	give_gist(reason, size);
}
