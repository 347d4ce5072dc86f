#include "progress.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "moment.h"
#include "print.h"

/* A transfer that is shorter, or smaller, than these shows nothing. */
#define QUIET_US    (500 * MILLISECOND_US)
#define QUIET_BYTES (UINT64_C(1) << 20)

#define PERIOD_US (200 * MILLISECOND_US)
#define RUB_OUT	  "\033[K"

void
progress_start(struct progress *progress, bool wanted)
{
	*progress = (struct progress){
		.enabled = wanted && isatty(STDERR_FILENO),
		.due = moment_after(QUIET_US),
		.verb = "",
	};
}

uint64_t
progress_period_us(const struct progress *progress)
{
	return progress->enabled ? PERIOD_US : WHARF_FOREVER;
}

static bool
in_background(void)
{
	const pid_t foreground = tcgetpgrp(STDERR_FILENO);

	return foreground > 0 && foreground != getpgrp();
}

static void
measure(struct progress *progress, const char *verb, uint64_t bytes, uint64_t now)
{
	const uint64_t span_us = now - progress->sampled;

	if (strcmp(verb, progress->verb) != 0 || bytes < progress->sample_bytes)
		progress->bytes_per_s = 0;
	else if (span_us >= QUIET_US)
		progress->bytes_per_s = (bytes - progress->sample_bytes) * SECOND_US / span_us;
	else
		return;
	progress->verb = verb;
	progress->sampled = now;
	progress->sample_bytes = bytes;
}

static void
draw(const struct progress *progress, uint64_t bytes, uint64_t total)
{
	struct winsize window = {0};
	char line[128];
	size_t used =
		snprintf(line, sizeof(line), "%s %s", progress->verb, print_bytes(bytes).text);

	if (total != 0 && total >= bytes)
		used += snprintf(line + used, sizeof(line) - used, " of %s (%" PRIu64 "%%)",
				 print_bytes(total).text, bytes * 100 / total);
	if (progress->bytes_per_s != 0)
		used += snprintf(line + used, sizeof(line) - used, ", %s/s",
				 print_bytes(progress->bytes_per_s).text);
	/* A line that wrapped could not be drawn over. */
	if (ioctl(STDERR_FILENO, TIOCGWINSZ, &window) == 0 && window.ws_col > 0 &&
	    window.ws_col <= used)
		line[window.ws_col - 1] = '\0';
	fprintf(stderr, "\r%s" RUB_OUT, line);
}

void
progress_show(struct progress *progress, const char *verb, uint64_t bytes, uint64_t total)
{
	uint64_t now;

	if (!progress->enabled)
		return;
	now = moment_now();
	measure(progress, verb, bytes, now);
	if (now < progress->due || (bytes < QUIET_BYTES && total < QUIET_BYTES))
		return;
	progress->due = now + PERIOD_US;
	if (in_background())
		return;
	draw(progress, bytes, total);
	progress->drawn = true;
}

void
progress_end(struct progress *progress)
{
	if (progress->drawn)
		fputs("\r" RUB_OUT, stderr);
	progress->drawn = false;
}
