/*
 * A spool stands between loops and one capture file. Loops copy blocks into its buffer, and a
 * thread of its own writes them, so no loop waits for a disk or a reader. That thread has every
 * signal blocked, so SIGPIPE and SIGXFSZ are only errors.
 */
#ifndef WHARF_CORE_CAPTURE_SPOOL_H
#define WHARF_CORE_CAPTURE_SPOOL_H

#include "core/capture/pcapng.h"

struct spool;

/* What one loop has of a spool: an interface, in the file. */
struct spool_source {
	struct spool *spool;
	bool waits; /* For room, unless the file is a FIFO. Virtual time can afford to. */
	bool described;
	uint32_t id; /* Once it is described. */
	uint64_t seen;
	uint64_t missed;
	char name[PCAPNG_NAME_MAX];
};

/* Shares the process's spool for that file, if it has one. A limit of 0 is the usual one. */
int wf_spool_open(const char *path, uint64_t limit_bytes, struct spool **spool);
/* Its sources have left. Fails if the file lacks packets, and is done all the same. */
int wf_spool_close(struct spool *spool);

/* These are for the source's runner. */
void wf_spool_join(struct spool_source *source);
void wf_spool_add(struct spool_source *source, uint64_t time_ns, const struct sighting *sighting);
void wf_spool_leave(struct spool_source *source, uint64_t time_ns);

#endif
