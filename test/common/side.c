#include "side.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "bytes.h"
#include "job.h"
#include "network.h"

/* Idle turns after which a waiting test gives its core to the others. */
#define SPIN_TURNS 64

static struct side *sides; /* The newest first. */

static bool
wants_lcore(void)
{
	const char *progress = getenv("TEST_PROGRESS");

	if (progress == NULL || strcmp(progress, "inline") == 0)
		return false;
	CHECK(strcmp(progress, "lcore") == 0, "TEST_PROGRESS=%s: use inline or lcore", progress);
	return true;
}

static struct side *
side_add(struct wharf_device *device)
{
	struct side *side = zeroed(sizeof(*side));

	side->device = device;
	side->next = sides;
	sides = side;
	return side;
}

struct side *
side_open(struct wharf_device *device, struct side_options options)
{
	struct side *side = side_add(device);

	options.loop.size = sizeof(options.loop);
	options.cq.size = sizeof(options.cq);
	OK(wharf_loop_open(device, &options.loop, &side->loop));
	if (wants_lcore()) {
		OK(wharf_lcore_start(NULL, &side->lcore));
		OK(wharf_loop_move(side->loop, side->lcore));
	}
	OK(wharf_cq_open(side->loop, &options.cq, &side->cq));
	side_open_endpoint(side, options.endpoint);
	return side;
}

struct side *
side_beside(const struct side *owner, struct wharf_endpoint_options options)
{
	struct side *side = side_add(owner->device);

	side->borrowed = true;
	side->loop = owner->loop;
	side->cq = owner->cq;
	side->peer = owner->peer;
	side_open_endpoint(side, options);
	return side;
}

void
side_close(struct side *side)
{
	struct wharf_loop_stats stats = side_stats(side);

	CHECK(stats.dropped_malformed == 0 || side->is_lied_to,
	      "Wharf found one of its own packets malformed");
	OK(wharf_loop_close(side->loop));
	OK(wharf_lcore_stop(side->lcore, NULL));
	for (struct side *other = sides; other != side; other = other->next)
		if (other->loop == side->loop)
			other->loop = NULL;
	side->loop = NULL;
}

void
side_open_endpoint(struct side *side, struct wharf_endpoint_options options)
{
	options.size = sizeof(options);
	if (options.context == NULL)
		options.context = side;
	OK(wharf_endpoint_open(side->loop, side->cq, &options, &side->endpoint));
}

void
side_close_endpoint(struct side *side)
{
	OK(wharf_endpoint_close(side->endpoint));
	side->endpoint = NULL;
	while (jobs_collect(side->cq) > 0)
		continue;
	CHECK(side->pending == 0, "%u requests have no completion", side->pending);
}

void
side_aim(struct side *side, const struct side *target)
{
	struct wharf_address address = wharf_endpoint_address(target->endpoint);

	OK(wharf_peer_insert_address(side->loop, &address, NULL, &side->peer));
}

void
side_freeze(struct side *side)
{
	OK(wharf_loop_move(side->loop, NULL));
	side->frozen = true;
}

void
side_thaw(struct side *side)
{
	OK(wharf_loop_move(side->loop, side->lcore));
	side->frozen = false;
}

struct wharf_loop_stats
side_stats(const struct side *side)
{
	struct wharf_loop_stats stats = {.size = sizeof(stats)};

	OK(wharf_loop_read_stats(side->loop, &stats));
	return stats;
}

struct wharf_endpoint_info
side_info(const struct side *side)
{
	struct wharf_endpoint_info info = {.size = sizeof(info)};

	OK(wharf_endpoint_query(side->endpoint, NULL, &info));
	return info;
}

bool
side_take_event(const struct side *side, bool of_device, struct wharf_event *event)
{
	*event = (struct wharf_event){.size = sizeof(*event)};
	while (OK(wharf_event_poll(side->loop, event)) == 1)
		if (of_device || event->kind > WHARF_EVENT_RESET_DONE)
			return true;
	return false;
}

struct wharf_event
side_check_event(const char *where, const struct side *side, enum wharf_event_kind kind)
{
	uint64_t deadline = now_us() + PATIENCE_US;
	struct wharf_event event;

	for (; !side_take_event(side, kind <= WHARF_EVENT_RESET_DONE, &event); sides_turn())
		if (now_us() > deadline)
			check_fail(where, "\"%s\" never came", wharf_event_name(kind));
	if (event.kind != kind)
		check_fail(where, "\"%s\" came, not \"%s\"", wharf_event_name(event.kind),
			   wharf_event_name(kind));
	return event;
}

struct wharf_device_info
side_limits(const struct side *side)
{
	struct wharf_device_info info = {.size = sizeof(info)};

	OK(wharf_device_query(side->device, &info));
	return info;
}

struct wharf_remote
side_share(const struct side *side, void *base, size_t length, uint32_t access)
{
	struct wharf_region *region;

	OK(wharf_region_register(side->device, base, length, access, NULL, &region));
	return wharf_region_remote(region);
}

void
sides_turn(void)
{
	static unsigned int idle_turns;

	idle_turns++;
	for (struct side *side = sides; side != NULL; side = side->next) {
		if (side->loop == NULL || side->borrowed || side->frozen)
			continue;
		if (OK(wharf_loop_poll(side->loop)) + jobs_collect(side->cq) > 0)
			idle_turns = 0;
	}
	if (idle_turns > SPIN_TURNS)
		usleep(20);
}

void
sides_run_for(uint64_t time_us)
{
	for (uint64_t end = now_us() + time_us; now_us() < end;)
		sides_turn();
}

void
sides_close_all(void)
{
	for (; sides != NULL; sides = sides->next) {
		if (sides->loop == NULL)
			continue;
		side_close_endpoint(sides);
		if (!sides->borrowed)
			side_close(sides);
	}
}
