#include "client.h"

#include <inttypes.h>
#include <string.h>
#include <time.h>

#include "lane.h"
#include "stop.h"

#define PROGRESS_NS 250000000
/* Unless told otherwise, a stream keeps about this much in flight. */
#define WINDOW_BYTES (UINT64_C(4) << 20)
#define WINDOW_MOST  UINT64_C(1024)
/* A second operation hides the gap between two, which matters less than memory past this size. */
#define OVERLAP_SIZE_MAX (UINT64_C(256) << 20)

struct client {
	const struct end *end;
	const struct observer *observer;
	unsigned int lane_count;
	struct course course;
	struct histogram latency;
	struct lane lanes[];
};

static uint64_t
usual_window(uint64_t size)
{
	if (size > WINDOW_BYTES / 2)
		return size > OVERLAP_SIZE_MAX ? 1 : 2;
	return size <= WINDOW_BYTES / WINDOW_MOST ? WINDOW_MOST : WINDOW_BYTES / size;
}

static struct result
blank_result(const struct client *client)
{
	struct wharf_device_info info = {.size = sizeof(info)};
	struct result result = {
		.plan = client->course.plan,
		.loops = client->lane_count,
		.lcores = client->end->cores->lcores,
	};

	if (client->course.welcomed)
		result.plan.policy = client->course.policy;
	wharf_device_query(client->end->device, &info);
	memcpy(result.driver, info.driver, sizeof(result.driver));
	/* That is what shm=auto chose. */
	if (station_stats(&client->lanes[0].station).pipes > 0)
		strcpy(result.driver, "shm");
	return result;
}

static uint64_t
own_retransmits(const struct client *client)
{
	uint64_t sum = 0;

	for (unsigned int i = 0; i < client->lane_count; i++)
		sum += station_stats(&client->lanes[i].station).retransmits;
	return sum;
}

static void
show_progress(const struct client *client, uint64_t retransmits_before)
{
	struct result result = blank_result(client);
	uint64_t start = client->lanes[0].live_start;

	if (start == 0)
		return;
	for (unsigned int i = 0; i < client->lane_count; i++)
		result.count += client->lanes[i].live_count;
	result.seconds = ticks_to_seconds((double)(rte_rdtsc() - start));
	result.retransmits = own_retransmits(client) - retransmits_before;
	client->observer->progress(&result, client->observer->context);
}

/* Returns whether there was news in time. */
static bool
await_news(sem_t *news)
{
	struct timespec until;

	clock_gettime(CLOCK_REALTIME, &until);
	until.tv_sec += (until.tv_nsec + PROGRESS_NS) / NS_PER_S;
	until.tv_nsec = (until.tv_nsec + PROGRESS_NS) % NS_PER_S;
	return sem_timedwait(news, &until) == 0;
}

/* Returns false if a lane has failed. */
static bool
run_size(struct client *client, uint64_t size)
{
	const struct settings *settings = client->end->settings;
	struct course *course = &client->course;
	uint64_t retransmits_before = own_retransmits(client);
	unsigned int trials;

	course->plan = settings_plan(settings, size);
	if (course->plan.window == 0)
		course->plan.window = usual_window(size);
	trials = ++course->announced * client->lane_count;
	while (course->finished < trials && !course->over) {
		if (client->observer->progress == NULL)
			sem_wait(&course->news);
		else if (!await_news(&course->news))
			show_progress(client, retransmits_before);
	}
	return course->finished == trials;
}

static void
add_latency(struct result *result, const struct histogram *latency)
{
	const struct plan *plan = &result->plan;
	bool halved = operation_at(plan->operation)->echoed && plan->test == TEST_LATENCY;
	double us_per_tick = ticks_to_seconds(halved ? 0.5e6 : 1e6);

	result->has_latency = true;
	result->mean_us = us_per_tick * (double)latency->sum / (double)latency->count;
	result->p50_us = us_per_tick * histogram_quantile(latency, 0.5);
	result->p99_us = us_per_tick * histogram_quantile(latency, 0.99);
	result->p999_us = us_per_tick * histogram_quantile(latency, 0.999);
	result->max_us = us_per_tick * histogram_quantile(latency, 1);
}

static struct result
add_up(struct client *client)
{
	struct result result = blank_result(client);
	uint64_t started_at = NEVER;
	uint64_t ended_at = 0;

	memset(&client->latency, 0, sizeof(client->latency));
	for (unsigned int i = 0; i < client->lane_count; i++) {
		const struct tally *tally = &client->lanes[i].tally;

		started_at = RTE_MIN(started_at, tally->started_at);
		ended_at = RTE_MAX(ended_at, tally->ended_at);
		result.count += tally->count;
		result.errors += tally->errors;
		result.retransmits += tally->retransmits;
		result.offloaded_bytes += tally->offloaded_bytes;
		histogram_merge(&client->latency, &tally->latency);
	}
	result.seconds = ticks_to_seconds((double)(ended_at - started_at));
	if (client->latency.count != 0)
		add_latency(&result, &client->latency);
	return result;
}

/* Returns the errors that were found. */
static uint64_t
sweep(struct client *client)
{
	uint64_t size = settings_size(client->end->settings, SIZE_LEAST);
	uint64_t most = settings_size(client->end->settings, SIZE_MOST);
	uint64_t errors = 0;

	if (client->end->settings->warm_up_us != 0) {
		client->course.warming_up = true;
		if (!run_size(client, size))
			return 0;
		errors += add_up(client).errors;
		client->course.warming_up = false;
	}
	while (run_size(client, size)) {
		struct result result = add_up(client);

		errors += result.errors;
		client->observer->finished(&result, client->observer->context);
		if (size == most || stop_requested())
			break;
		size = size == 0 ? 1 : RTE_MIN(2 * size, most);
	}
	return errors;
}

static int
start_lanes(struct client *client, struct fault *fault)
{
	for (unsigned int i = 0; i < client->lane_count; i++) {
		struct lane *lane = &client->lanes[i];

		lane->course = &client->course;
		if (station_open(&lane->station, client->end, i, NULL, fault) != 0 ||
		    station_launch(&lane->station, lane_run, lane, fault) != 0)
			return -1;
	}
	return 0;
}

int
client_run(const struct end *end, const struct wharf_address *server,
	   const struct observer *observer, struct fault *fault)
{
	size_t bytes = sizeof(struct client) + end->settings->loops * sizeof(struct lane);
	struct client *client = aligned_alloc(RTE_CACHE_LINE_SIZE, bytes);
	uint64_t errors = 0;

	if (client == NULL)
		return fault_set(fault, EXIT_FAILURE, "no memory for a client: free some");
	memset(client, 0, bytes);
	client->end = end;
	client->observer = observer;
	client->lane_count = end->settings->loops;
	client->course.server = *server;
	sem_init(&client->course.news, 0, 0);

	if (start_lanes(client, fault) == 0)
		errors = sweep(client);

	client->course.over = true;
	for (unsigned int i = 0; i < client->lane_count; i++) {
		station_join(&client->lanes[i].station);
		station_close(&client->lanes[i].station);
		fault_adopt(fault, &client->lanes[i].fault);
	}
	sem_destroy(&client->course.news);
	free(client);
	if (errors != 0)
		fault_set(fault, EXIT_FAILURE,
			  "%" PRIu64
			  " errors: what arrived is not what was sent, once and in order; "
			  "report it with this command",
			  errors);
	return fault->status == 0 ? 0 : -1;
}
