/* One loop of either end: its lcore if it has one, and the thread that drives it. */
#ifndef PERF_STATION_H
#define PERF_STATION_H

#include <pthread.h>

#include "control.h"
#include "cores.h"
#include "ticks.h"

/* What all of an end's stations have in common. */
struct end {
	const struct settings *settings;
	const struct cores *cores;
	struct wharf_device *device;
	enum side side;
};

struct station {
	const struct end *end;
	unsigned int index;
	struct wharf_loop *loop;
	struct wharf_lcore *lcore;
	/* While it serves a test of a queue. The loop's context points here. */
	struct wharf_queue_owner *owner;
	pthread_t thread;
	bool has_thread;
	unsigned int turns;
	unsigned int turns_most; /* Between readings of the clock. */
	unsigned int idle_turns;
	unsigned int idle_turns_most;
	uint64_t chores_at;
	struct control control;
};

/* `listen` is NULL for a client. Call station_close() afterwards, even if it fails. */
int station_open(struct station *station, const struct end *end, unsigned int index,
		 const char *listen, struct fault *fault);
int station_launch(struct station *station, void *(*run)(void *), void *argument,
		   struct fault *fault);
void station_join(struct station *station);
void station_close(struct station *station);

struct wharf_loop_stats station_stats(const struct station *station);

/* The most that one raw datagram carries. */
uint64_t station_datagram_bytes(const struct station *station);

bool station_look_up(struct station *station);

/*
 * Call it after each turn of a test. It gives the core away if there has been
 * nothing to do for long, and returns true about once a millisecond, for chores.
 */
static inline bool
station_pace(struct station *station, bool busy)
{
	station->idle_turns = busy ? 0 : station->idle_turns + 1;
	if (++station->turns < station->turns_most &&
	    station->idle_turns < station->idle_turns_most)
		return false;
	return station_look_up(station);
}

#endif
