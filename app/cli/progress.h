/* One line on standard error, redrawn while a long transfer goes on, if that is a terminal. */
#ifndef CLI_PROGRESS_H
#define CLI_PROGRESS_H

#include <stdbool.h>
#include <stdint.h>

struct progress {
	bool enabled;
	bool drawn;
	uint64_t due; /* When it may next be drawn. */
	/* The sample that the rate is measured from. */
	const char *verb;
	uint64_t sampled;
	uint64_t sample_bytes;
	uint64_t bytes_per_s;
};

void progress_start(struct progress *progress, bool wanted);

/* The longest that a caller should wait between two progress_show(). */
uint64_t progress_period_us(const struct progress *progress);

/* `verb` is a literal, such as "sent". `total` is 0 if it is not known. */
void progress_show(struct progress *progress, const char *verb, uint64_t bytes, uint64_t total);

/* Rubs the line out. */
void progress_end(struct progress *progress);

#endif
