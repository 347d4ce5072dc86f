/* The calls on a hosted device that reach into the core. Its driver has the rest. */
#include <rte_lcore.h>

#include "base/error.h"
#include "base/sized.h"
#include "core/loop.h"
#include "hosting.h"

/* A closing loop's repeats are timed by its rounds, and have no timer. */
#define CLOSING_ROUND MILLISECOND

#define REQUIRE_HOSTED(device)                                                                     \
	do {                                                                                       \
		if (!(device)->link->hosted)                                                       \
			return wf_fail(EINVAL, "%s is for a device from wharf_hosted_open()",      \
				       __func__);                                                  \
	} while (0)

int
wharf_hosted_open(const char *keys, const struct wharf_hosted_options *options,
		  struct wharf_device **device)
{
	char text[SPEC_LENGTH_MAX + 2]; /* One too many, so that the parser refuses what was cut. */
	struct hosted_spec hosted;
	int error;

	WF_REQUIRE(keys);
	WF_REQUIRE(options);
	WF_REQUIRE(device);
	/* Or Wharf would start its own, and the program's could then never start. */
	if (rte_lcore_count() == 0)
		return wf_fail(EINVAL,
			       "a hosted device needs the program's EAL: call rte_eal_init()");
	(void)snprintf(text, sizeof(text), "%s,%s", wf_hosted_driver.name, keys);
	error = wf_sized_in(&hosted.options, sizeof(hosted.options), options);
	if (error == 0)
		error = wf_spec_parse(text, &hosted.spec);
	if (error != 0)
		return error;
	hosted.spec.driver = &wf_hosted_driver;
	return wf_device_open(&hosted.spec,
			      &(struct wharf_device_options){.context = hosted.options.context},
			      device);
}

int
wharf_hosted_queue_get(struct wharf_device *device, uint16_t id, struct wharf_hosted_queue **queue)
{
	WF_REQUIRE(device);
	WF_REQUIRE(queue);
	REQUIRE_HOSTED(device);
	return wf_hosted_find(device->link, id, queue);
}

int
wharf_hosted_update(struct wharf_device *device, int link_up)
{
	WF_REQUIRE(device);
	REQUIRE_HOSTED(device);
	pthread_mutex_lock(&device->mutex);
	wf_hosted_update(device->link, link_up != 0);
	pthread_mutex_unlock(&device->mutex);
	return 0;
}

int
wharf_hosted_loop_open(struct wharf_hosted_queue *queue, const struct wharf_loop_options *options,
		       struct wharf_loop **loop)
{
	struct wharf_device *device;
	int error;

	WF_REQUIRE(queue);
	WF_REQUIRE(loop);
	device = wf_hosted_device(queue);
	pthread_mutex_lock(&device->mutex);
	wf_hosted_choose(device->link, queue);
	error = wf_loop_open(device, options, loop);
	wf_hosted_choose(device->link, NULL);
	pthread_mutex_unlock(&device->mutex);
	return error;
}

int
wharf_hosted_loop_close(struct wharf_loop *loop)
{
	WF_REQUIRE_OR_DONE(loop);
	REQUIRE_HOSTED(loop->device);
	if (wf_loop_check_free(loop) < 0)
		return -EBUSY;
	if (wf_loop_try_close(loop, false))
		return 0;
	wf_error_point("the loop has more to tell its peers: feed it, drain it and call again");
	return -EAGAIN;
}

int
wharf_hosted_timeout(struct wharf_loop *loop, uint64_t *timeout_us)
{
	uint64_t deadline;
	uint64_t now;

	WF_REQUIRE(loop);
	WF_REQUIRE(timeout_us);
	REQUIRE_HOSTED(loop->device);
	wf_lock(&loop->lock);
	now = wf_loop_clock(loop);
	deadline = wf_guest_doze(loop->queue);
	deadline = RTE_MIN(deadline, loop->express.half_read ? 0 : wf_loop_deadline(loop));
	if (loop->closing)
		deadline = RTE_MIN(deadline, now + CLOSING_ROUND);
	wf_unlock(&loop->lock);
	if (deadline == NEVER)
		*timeout_us = WHARF_FOREVER;
	else
		*timeout_us = deadline <= now ? 0 : (deadline - now - 1) / MICROSECOND + 1;
	return 0;
}
