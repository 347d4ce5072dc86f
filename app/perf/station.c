#include "station.h"

#include <string.h>

#include <wharf/raw.h>

#define CHORES_S	0.001
#define TURNS_PER_CLOCK 256
/* Even a thread with a core of its own may be keeping another process's from the CPU. */
#define IDLE_TURNS_ALONE   4096
#define IDLE_TURNS_CROWDED 2
/* As long, when each turn is a system call. */
#define IDLE_TURNS_SOCKET 256

static unsigned int
cpu_of(const struct station *station, bool for_lcore)
{
	const struct cores *cores = station->end->cores;

	return cores_cpu(cores, station->end->side,
			 cores->lcores ? 2 * station->index + for_lcore : station->index);
}

static int
start_lcore(struct station *station, struct fault *fault)
{
	struct wharf_lcore_options options = {.size = sizeof(options)};

	if (station->end->cores->pinned) {
		options.flags = WHARF_LCORE_PIN;
		options.core = cpu_of(station, true);
	}
	if (wharf_lcore_start(&options, &station->lcore) != 0 ||
	    wharf_loop_move(station->loop, station->lcore) != 0)
		return fault_from_wharf(fault);
	return 0;
}

static void
set_pace(struct station *station)
{
	struct wharf_device_info info = {.size = sizeof(info)};

	wharf_device_query(station->end->device, &info);
	/* One turn can have such a device move a whole window. */
	station->turns_most = info.flags & WHARF_DEVICE_OFFLOADS ? 1 : TURNS_PER_CLOCK;
	station->idle_turns_most =
		strcmp(info.driver, "udp") == 0 ? IDLE_TURNS_SOCKET : IDLE_TURNS_ALONE;
	if (station->end->cores->crowded)
		station->idle_turns_most = IDLE_TURNS_CROWDED;
}

int
station_open(struct station *station, const struct end *end, unsigned int index, const char *listen,
	     struct fault *fault)
{
	struct wharf_loop_options options = {
		.size = sizeof(options),
		.context = &station->owner,
		.listen = listen,
		.peer_timeout_us = end->settings->peer_timeout_us,
		.flags = WHARF_LOOP_MANUAL,
	};
	int error;

	wf_config_fill_loop(end->settings->config, &options);
	error = wharf_loop_open(end->device, &options, &station->loop);
	station->end = end;
	station->index = index;
	set_pace(station);
	if (error != 0)
		return fault_from_input(fault, error);
	if (control_open(&station->control, station->loop, fault) != 0)
		return -1;
	return end->cores->lcores ? start_lcore(station, fault) : 0;
}

int
station_launch(struct station *station, void *(*run)(void *), void *argument, struct fault *fault)
{
	pthread_attr_t attributes;
	int error;

	pthread_attr_init(&attributes);
	if (station->end->cores->pinned) {
		cpu_set_t cpu;

		CPU_ZERO(&cpu);
		CPU_SET(cpu_of(station, false), &cpu);
		pthread_attr_setaffinity_np(&attributes, sizeof(cpu), &cpu);
	}
	error = pthread_create(&station->thread, &attributes, run, argument);
	pthread_attr_destroy(&attributes);
	if (error != 0)
		return fault_set(fault, EXIT_FAILURE, "a thread did not start (%s): lower --loops",
				 strerror(error));
	station->has_thread = true;
	return 0;
}

void
station_join(struct station *station)
{
	if (station->has_thread)
		pthread_join(station->thread, NULL);
	station->has_thread = false;
}

void
station_close(struct station *station)
{
	wharf_lcore_stop(station->lcore, NULL);
	control_close(&station->control);
	wharf_loop_close(station->loop);
}

struct wharf_loop_stats
station_stats(const struct station *station)
{
	struct wharf_loop_stats stats = {.size = sizeof(stats)};

	wharf_loop_read_stats(station->loop, &stats);
	return stats;
}

uint64_t
station_datagram_bytes(const struct station *station)
{
	struct wharf_device_info info = {.size = sizeof(info)};

	wharf_device_query(station->end->device, &info);
	return info.max_datagram - WHARF_RAW_OVERHEAD;
}

bool
station_look_up(struct station *station)
{
	uint64_t now;

	if (station->idle_turns >= station->idle_turns_most) {
		station->idle_turns = 0;
		sched_yield();
	}
	station->turns = 0;
	now = rte_rdtsc();
	if (now < station->chores_at)
		return false;
	station->chores_at = ticks_after(now, CHORES_S);
	return true;
}
