#include "core/capture/spool.h"

#include <inttypes.h>
#include <poll.h>
#include <unistd.h>

#include <rte_string_fns.h>

#include "base/clock.h"
#include "base/error.h"
#include "base/list.h"
#include "base/thread.h"
#include "core/capture/file.h"

#define USUAL_LIMIT (UINT64_C(1) << 30)
/* Loops fill one buffer while the other is written. */
#define BUFFER_BYTES ((size_t)4 << 20)
/* The writer looks again after this, so that a busy loop never has to wake it. */
#define NAP MILLISECOND
/* A FIFO is tried so often, and once the spool is closing, so many times. */
#define RETRY_MS 10
#define RETRIES	 100
/* At exit, for each of the writer's last two rounds. */
#define FILE_PATIENCE (5 * SECOND)
#define FIFO_PATIENCE (SECOND / 2)

struct spool {
	/* Under `spools_mutex`. */
	struct list link;
	unsigned int users;

	struct capture_file file;
	pthread_t writer;
	struct event_count work;
	struct event_count progress;
	atomic_bool closing;
	_Atomic uint64_t written; /* Or given up. */
	char path[200];		  /* For messages. */
	uint8_t *buffers;

	struct lock lock; /* For the rest. */
	uint8_t *filling;
	size_t used;
	size_t promised; /* To the sources' statistics, in the buffer and in the file. */
	uint64_t taken;
	uint64_t limit;
	uint32_t sources;
	bool asleep;
	int ended; /* Why it takes no more packets, or 0. */
	uint64_t seen;
	uint64_t missed;
};

static pthread_mutex_t spools_mutex = PTHREAD_MUTEX_INITIALIZER;
static struct list spools = {&spools, &spools};

/* The writer's side. */

/* Returns how many bytes were written. If that is not all, it sets `*error`. */
static size_t
write_patiently(struct spool *spool, const uint8_t *bytes, size_t length, int *error)
{
	struct pollfd file = {.fd = spool->file.descriptor, .events = POLLOUT};
	unsigned int retries = 0;
	size_t done = 0;

	while (done < length) {
		ssize_t part = write(file.fd, bytes + done, length - done);
		bool is_full = part < 0 && errno == EAGAIN;
		bool awaits_reader = part < 0 && errno == EPIPE && spool->written + done == 0;

		if (part >= 0) {
			done += part;
			retries = 0;
		} else if ((is_full || awaits_reader) && (!spool->closing || ++retries < RETRIES)) {
			poll(&file, is_full, RETRY_MS);
		} else {
			*error = is_full ? ENOBUFS : errno;
			break;
		}
	}
	return done;
}

/* Only `done` of the bytes were written. The file is cut after its last whole block. */
static void
give_up(struct spool *spool, const uint8_t *bytes, size_t length, size_t done, int error)
{
	uint64_t missed = 0;
	size_t whole = 0;

	for (size_t at = 0; at < length; at += wf_pcapng_size(bytes + at)) {
		if (at + wf_pcapng_size(bytes + at) <= done)
			whole += wf_pcapng_size(bytes + at);
		else
			missed += wf_pcapng_is_packet(bytes + at);
	}
	/* If this fails too, as on a FIFO, a reader stops at the same place. */
	if (whole < done)
		(void)!ftruncate(spool->file.descriptor, (off_t)(spool->written + whole));
	wf_lock(&spool->lock);
	spool->ended = error;
	spool->missed += missed;
	wf_unlock(&spool->lock);
}

/* Returns how many bytes have come. With none, it is for the next that come to wake the writer. */
static size_t
swap_buffers(struct spool *spool, const uint8_t **full)
{
	size_t length;

	wf_lock(&spool->lock);
	*full = spool->filling;
	length = spool->used;
	spool->filling = spool->buffers + (*full == spool->buffers ? BUFFER_BYTES : 0);
	spool->used = 0;
	spool->asleep = length == 0;
	wf_unlock(&spool->lock);
	return length;
}

static void *
run_writer(void *argument)
{
	struct spool *spool = argument;
	int error = 0;

	for (;;) {
		unsigned int seen = wf_event_count_read(&spool->work);
		bool is_last = spool->closing;
		const uint8_t *bytes;
		size_t length = swap_buffers(spool, &bytes);
		size_t done = error != 0 || length == 0 ?
				      0 :
				      write_patiently(spool, bytes, length, &error);

		if (done < length)
			give_up(spool, bytes, length, done, error);
		spool->written += length;
		wf_event_count_advance(&spool->progress);
		if (is_last)
			return NULL;
		if (length < BUFFER_BYTES / 4)
			wf_event_count_await(&spool->work, seen, length == 0 ? NEVER : NAP);
	}
}

/* The loops' side. */

static void
take(struct spool *spool, size_t size)
{
	spool->used += size;
	spool->taken += size;
}

static void
unlock_and_wake(struct spool *spool)
{
	bool wakes = spool->asleep && spool->used > 0;

	spool->asleep &= !wakes;
	wf_unlock(&spool->lock);
	if (wakes)
		wf_event_count_advance(&spool->work);
}

/* Until all that has been taken so far is written. The lock is held before, and after. */
static void
await_writer(struct spool *spool)
{
	uint64_t taken = spool->taken;

	if (wf_capture_file_is_fifo(&spool->file))
		return;
	unlock_and_wake(spool);
	for (unsigned int seen = wf_event_count_read(&spool->progress); spool->written < taken;
	     seen = wf_event_count_read(&spool->progress))
		wf_event_count_await(&spool->progress, seen, NEVER);
	wf_lock(&spool->lock);
}

/* A file that has met its limit takes no smaller packet either, so that it has no gaps. */
static bool
has_room(const struct spool_source *source, size_t size)
{
	struct spool *spool = source->spool;

	if (source->waits && spool->used + spool->promised + size > BUFFER_BYTES)
		await_writer(spool);
	if (spool->ended == 0 && spool->taken + spool->promised + size > spool->limit)
		spool->ended = EFBIG;
	return spool->ended == 0 && spool->used + spool->promised + size <= BUFFER_BYTES;
}

static bool
describe(struct spool_source *source)
{
	struct spool *spool = source->spool;

	if (!source->described && has_room(source, (size_t)2 * PCAPNG_BLOCK_MAX)) {
		take(spool, wf_pcapng_interface(spool->filling + spool->used, source->name));
		spool->promised += PCAPNG_BLOCK_MAX;
		source->id = spool->sources++;
		source->described = true;
	}
	return source->described;
}

void
wf_spool_join(struct spool_source *source)
{
	wf_lock(&source->spool->lock);
	describe(source);
	unlock_and_wake(source->spool);
}

void
wf_spool_add(struct spool_source *source, uint64_t time_ns, const struct sighting *sighting)
{
	struct spool *spool = source->spool;
	bool fits;

	wf_lock(&spool->lock);
	fits = describe(source) && has_room(source, PCAPNG_BLOCK_MAX + sighting->kept);
	if (fits)
		take(spool,
		     wf_pcapng_packet(spool->filling + spool->used, source->id, time_ns, sighting));
	source->seen++;
	source->missed += !fits;
	spool->seen++;
	spool->missed += !fits;
	unlock_and_wake(spool);
}

void
wf_spool_leave(struct spool_source *source, uint64_t time_ns)
{
	struct spool *spool = source->spool;

	if (!source->described)
		return;
	wf_lock(&spool->lock);
	spool->promised -= PCAPNG_BLOCK_MAX;
	take(spool, wf_pcapng_statistics(spool->filling + spool->used, source->id, time_ns,
					 source->seen, source->missed));
	unlock_and_wake(spool);
}

/* Opening and closing. */

static void
stop_writer(struct spool *spool)
{
	spool->closing = true;
	wf_event_count_advance(&spool->work);
	pthread_join(spool->writer, NULL);
}

static void
destroy(struct spool *spool)
{
	/* They have had plain tokens. Only what was used is wiped, so that no more is touched. */
	for (size_t at = 0; spool->buffers != NULL && at <= BUFFER_BYTES; at += BUFFER_BYTES)
		explicit_bzero(spool->buffers + at, RTE_MIN(spool->taken, (uint64_t)BUFFER_BYTES));
	free(spool->buffers);
	free(spool);
}

/* The file comes last, so that one which was there is still whole if this fails. */
static int
start(struct spool *spool, const char *path, uint64_t limit_bytes)
{
	int error;

	spool->filling = spool->buffers = malloc(2 * BUFFER_BYTES);
	if (spool->buffers == NULL)
		return wf_fail_memory();
	error = wf_thread_start(&spool->writer, "wharf-capture", ANY_CPU, run_writer, spool);
	if (error < 0)
		return error;
	error = wf_capture_file_open(path, &spool->file);
	if (error < 0) {
		stop_writer(spool);
		return error;
	}
	rte_strlcpy(spool->path, path, sizeof(spool->path));
	if (limit_bytes == 0)
		limit_bytes = wf_capture_file_is_fifo(&spool->file) ? UINT64_MAX : USUAL_LIMIT;
	wf_lock(&spool->lock);
	spool->limit = limit_bytes;
	take(spool, wf_pcapng_section(spool->filling));
	unlock_and_wake(spool);
	return 0;
}

static int
find_or_create(const char *path, uint64_t limit_bytes, struct spool **spool)
{
	struct stat status;
	bool exists = stat(path, &status) == 0;
	int error;

	LIST_EACH(link, &spools) {
		*spool = OWNER(link, struct spool, link);
		if (exists && wf_capture_file_is(&(*spool)->file, &status))
			return 0;
	}
	*spool = calloc(1, sizeof(**spool));
	if (*spool == NULL)
		return wf_fail_memory();
	error = start(*spool, path, limit_bytes);
	if (error < 0) {
		destroy(*spool);
		return error;
	}
	wf_list_init(&(*spool)->link);
	wf_list_join(&spools, &(*spool)->link);
	return 0;
}

int
wf_spool_open(const char *path, uint64_t limit_bytes, struct spool **spool)
{
	struct spool *found;
	int error;

	pthread_mutex_lock(&spools_mutex);
	error = find_or_create(path, limit_bytes, &found);
	if (error == 0) {
		found->users++;
		*spool = found;
	}
	pthread_mutex_unlock(&spools_mutex);
	return error;
}

static const char *
cure_for(int error)
{
	switch (error) {
	case ENOBUFS:
		return "it did not keep up: keep less of each, with capture_snap=";
	case EFBIG:
		return "it reached its limit: raise capture_limit= or `ulimit -f`, or set capture_snap=";
	case EPIPE:
		return "it had no reader: start one, and leave it running";
	case ENOSPC:
	case EDQUOT:
		return "the disk is full: make room, or set capture_snap=";
	default:
		return strerror(error);
	}
}

static int
report(const struct spool *spool)
{
	int error = spool->ended != 0 ? spool->ended : ENOBUFS;

	if (spool->missed == 0)
		return 0;
	return wf_fail(error, "the capture %s lacks %" PRIu64 " of %" PRIu64 " packets, since %s",
		       spool->path, spool->missed, spool->seen, cure_for(error));
}

int
wf_spool_close(struct spool *spool)
{
	int error;

	pthread_mutex_lock(&spools_mutex);
	if (--spool->users > 0) {
		wf_lock(&spool->lock);
		await_writer(spool);
		error = report(spool);
		wf_unlock(&spool->lock);
	} else {
		stop_writer(spool);
		error = report(spool);
		wf_capture_file_close(&spool->file);
		wf_list_remove(&spool->link);
		destroy(spool);
	}
	pthread_mutex_unlock(&spools_mutex);
	return error;
}

/* The round that is under way may have begun before the last packet came, so it takes two. */
static void
see_out(struct spool *spool)
{
	uint64_t patience = wf_capture_file_is_fifo(&spool->file) ? FIFO_PATIENCE : FILE_PATIENCE;

	for (int round = 0; round < 2; round++) {
		unsigned int seen = wf_event_count_read(&spool->progress);

		wf_event_count_advance(&spool->work);
		wf_event_count_await(&spool->progress, seen, patience);
	}
}

/*
 * A program that meets an error may exit with its device open, and its last packets are then the
 * ones that matter. It may do so from a signal handler, so this waits for no lock.
 */
__attribute__((destructor)) static void
see_all_out(void)
{
	if (wf_forked || pthread_mutex_trylock(&spools_mutex) != 0)
		return;
	LIST_EACH(link, &spools)
		see_out(OWNER(link, struct spool, link));
	pthread_mutex_unlock(&spools_mutex);
}
