/* Whether a device's loops have hubs, and of what sort. */
#include "shm/shm.h"

#include "base/error.h"
#include "common/spec.h"

#define LEAST_OFFLOAD (UINT64_C(1) << 10)
#define MOST_OFFLOAD  (UINT64_C(1) << 20)

static int
read_scope(const struct spec *spec, enum hub_scope *scope)
{
	const struct driver *driver = spec->driver;
	const char *choice = wf_spec_text(spec, "shm");
	bool wanted = choice != NULL && strcmp(choice, "auto") == 0;

	if (choice != NULL && !wanted && strcmp(choice, "off") != 0)
		return wf_fail(EINVAL, "shm=%.40s is wrong: give auto or off", choice);
	if (wanted && driver->hub_scope == HUB_NONE)
		return wf_fail(EINVAL, "a simulated or hosted device has no shm=auto: drop it");
	if (choice != NULL && !wanted && driver->hub_scope == HUB_ALONE)
		return wf_fail(EINVAL,
			       "shm=off leaves the shm driver nothing: drop it, or use udp");
	*scope = wanted || driver->hub_scope == HUB_ALONE ? driver->hub_scope : HUB_NONE;
	return 0;
}

int
wf_hub_read(const struct spec *spec, struct hub_options *options)
{
	uint64_t least = HUB_USUAL_OFFLOAD;

	*options = (struct hub_options){0};
	if (read_scope(spec, &options->scope) < 0)
		return -EINVAL;
	if (options->scope == HUB_NONE) {
		if (wf_spec_text(spec, "offload") == NULL ||
		    wf_spec_among(spec->driver->keys, "offload"))
			return 0;
		return wf_fail(EINVAL, "the %s driver has no offload= of its own: add shm=auto",
			       spec->driver->name);
	}
	if (wf_spec_number(spec, "offload", 0, MOST_OFFLOAD, &least) < 0)
		return -EINVAL;
	if (least != 0 && least < LEAST_OFFLOAD)
		return wf_fail(EINVAL,
			       "offload=%.40s is too small: give at least 1K, or 0 for none",
			       wf_spec_text(spec, "offload"));
	options->least_offload = least;
	return 0;
}
