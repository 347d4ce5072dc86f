/*
 * wharf-perf's tagged ping-pong and stream, on another library. It has the same windows, one buffer
 * each way and transparent huge pages, and prints the same JSON for each size.
 *
 * Both ends get the same arguments. They meet in a file that both map, so nothing but the
 * messages crosses the link, and the count is the receiver's.
 */
#include "rival.h"

#include <err.h>
#include <fcntl.h>
#include <math.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <time.h>
#include <unistd.h>

#define WINDOW_BYTES	(UINT64_C(4) << 20)
#define HUGE_PAGE_BYTES (UINT64_C(2) << 20)
/* The clock is read once for so many messages, or one if they are large. */
#define CLOCK_MESSAGES 64
#define CLOCK_BYTES    (UINT64_C(256) << 10)
/* The first size also waits for a connection, and for the library's pools to grow. */
#define FIRST_WARM_UP_S 0.03

enum side {
	SERVER,
	CLIENT
};

struct meeting {
	char addresses[2][RIVAL_ADDRESS_BYTES];
	atomic_uint_fast64_t steps[2];
	atomic_uint_fast64_t total;    /* All that the client has sent, once a run is over. */
	atomic_uint_fast64_t received; /* All that the server has had. */
};

static const char usage[] =
	"usage: server|client NEW-FILE lat|bw private|shared SECONDS BYTES..., or --version";

uint64_t rival_sent;
uint64_t rival_received;

static struct meeting *meeting;
static enum side side;
static bool streams;
static void *source;
static void *target;
static size_t buffer_bytes;
static uint64_t sends;
static uint64_t receives;

static double
now(void)
{
	struct timespec time;

	clock_gettime(CLOCK_MONOTONIC, &time);
	return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

/* Waits for the other end to get as far. */
static void
meet(void)
{
	uint64_t step = ++meeting->steps[side];

	while (meeting->steps[!side] < step)
		rival_poll();
}

static uint64_t
window_of(size_t bytes)
{
	return streams ? MAX(MIN(WINDOW_BYTES / bytes, RIVAL_WINDOW_MOST), 2) : 1;
}

/* Each has room for the largest size, so those that a run leaves serve the next. */
static void
replace_receives(uint64_t window)
{
	while (receives - rival_received < 2 * window && rival_receive(target, buffer_bytes))
		receives++;
}

static void
send_one(size_t bytes, uint64_t window)
{
	while (sends - rival_sent >= window || !rival_send(source, bytes))
		rival_poll();
	sends++;
}

static void
ping(size_t bytes)
{
	send_one(bytes, 2);
	replace_receives(1);
	while (rival_received < sends)
		rival_poll();
}

static void
serve(size_t bytes)
{
	const uint64_t window = window_of(bytes);
	const uint64_t before = rival_received;

	replace_receives(window);
	meet();
	while (rival_received == before || rival_received != meeting->total) {
		rival_poll();
		if (!streams && sends < rival_received)
			send_one(bytes, 2);
		replace_receives(window);
		atomic_store_explicit(&meeting->received, rival_received, memory_order_relaxed);
	}
	meet();
}

static double
messages_per_second(size_t bytes, double seconds)
{
	const uint64_t window = window_of(bytes);
	const uint64_t batch = MAX(MIN(CLOCK_BYTES / bytes, CLOCK_MESSAGES), 1);
	const uint64_t before = sends;
	double start;
	double so_far;

	meet();
	start = now();
	do {
		for (uint64_t i = 0; i < batch; i++) {
			if (streams)
				send_one(bytes, window);
			else
				ping(bytes);
		}
	} while (now() < start + seconds || sends - before < MIN(window, 2));
	/* Nagle's algorithm can hold the last few back for 40 ms, which a long stream would hide.
	 */
	so_far = (double)(meeting->received - before);
	so_far /= now() - start;
	meeting->total = sends;
	meet();
	return fmax(so_far, (double)(sends - before) / (now() - start));
}

static void
run(size_t bytes, double warm_up_seconds, double seconds)
{
	double rate;

	if (side == SERVER) {
		if (warm_up_seconds > 0)
			serve(bytes);
		serve(bytes);
		return;
	}
	if (warm_up_seconds > 0)
		messages_per_second(bytes, warm_up_seconds);
	rate = messages_per_second(bytes, seconds);
	printf("{\"size\":%zu,\"ops_per_s\":%.3f,\"bytes_per_s\":%.0f", bytes, rate,
	       rate * (double)bytes);
	if (!streams)
		printf(",\"lat_mean_us\":%.4f", 1e6 / 2 / rate);
	puts("}");
}

static void *
make_buffer(bool shared)
{
	const size_t bytes = roundup(buffer_bytes, HUGE_PAGE_BYTES);
	void *buffer = shared ? rival_allocate(bytes) : aligned_alloc(HUGE_PAGE_BYTES, bytes);

	if (buffer == NULL)
		errx(EXIT_FAILURE, "no memory for %zu bytes: give smaller sizes", bytes);
	madvise(buffer, bytes, MADV_HUGEPAGE);
	return memset(buffer, 0x5a, bytes);
}

static struct meeting *
map_meeting(const char *path)
{
	int file = open(path, O_RDWR | O_CREAT, 0600);
	struct meeting *mapped;

	if (file < 0 || ftruncate(file, sizeof(*mapped)) != 0)
		err(EXIT_FAILURE, "%s", path);
	mapped = mmap(NULL, sizeof(*mapped), PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
	if (mapped == MAP_FAILED)
		err(EXIT_FAILURE, "%s", path);
	if (mapped->steps[side] != 0)
		errx(EXIT_FAILURE, "%s has been used: remove it first", path);
	close(file);
	return mapped;
}

/* Returns true for the second. */
static bool
choose(const char *word, const char *first, const char *second)
{
	if (strcmp(word, first) != 0 && strcmp(word, second) != 0)
		errx(2, "%s", usage);
	return strcmp(word, second) == 0;
}

static size_t
size_of(const char *word)
{
	char *end;
	long long bytes = strtoll(word, &end, 10);

	if (bytes < 1 || *end != '\0')
		errx(2, "%s", usage);
	return bytes;
}

int
main(int argc, char **argv)
{
	char **sizes = argv + 6;
	double seconds;
	bool shared;

	if (argc == 2 && strcmp(argv[1], "--version") == 0)
		return puts(rival_version()) < 0;
	seconds = argc > 6 ? strtod(argv[5], NULL) : 0;
	if (!(seconds > 0))
		errx(2, "%s", usage);
	side = choose(argv[1], "server", "client") ? CLIENT : SERVER;
	streams = choose(argv[3], "lat", "bw");
	shared = choose(argv[4], "private", "shared");
	for (char **size = sizes; *size != NULL; size++)
		buffer_bytes = MAX(buffer_bytes, size_of(*size));

	meeting = map_meeting(argv[2]);
	rival_open(meeting->addresses[side], streams);
	source = make_buffer(shared);
	target = make_buffer(shared);
	meet();
	rival_connect(meeting->addresses[!side]);
	for (char **size = sizes; *size != NULL; size++)
		run(size_of(*size), size == sizes ? FIRST_WARM_UP_S : 0, seconds);
	rival_close();
	return EXIT_SUCCESS;
}
