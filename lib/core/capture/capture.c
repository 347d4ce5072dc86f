#include "core/capture/capture.h"

#include <inttypes.h>

#include "base/error.h"
#include "base/sized.h"
#include "common/spec.h"
#include "core/capture/file.h"
#include "core/loop.h"
#include "core/settings.h"

#define LEAST_LIMIT 4096
#define LEAST_SNAP  16 /* A packet's header. */
#define MOST_SNAP   UINT16_MAX

static int
read_keys(const struct spec *spec, struct wharf_capture_options *options)
{
	uint64_t snap = 0;

	*options = (struct wharf_capture_options){.size = sizeof(*options)};
	if (wf_spec_number(spec, "capture_limit", LEAST_LIMIT, INT64_MAX, &options->limit_bytes) <
		    0 ||
	    wf_spec_number(spec, "capture_snap", LEAST_SNAP, MOST_SNAP, &snap) < 0)
		return -EINVAL;
	options->snap_bytes = snap;
	return 0;
}

int
wf_capture_check(const struct spec *spec)
{
	const char *pattern = wf_spec_text(spec, "capture");
	struct wharf_capture_options options;
	struct capture_path path;
	int error = read_keys(spec, &options);

	return error < 0 || pattern == NULL ? error : wf_capture_path(pattern, &path);
}

int
wf_capture_open(struct wharf_device *device, const struct spec *spec, const struct config *config)
{
	const char *pattern = wf_spec_text(spec, "capture");
	struct wharf_capture_options options;
	int error = read_keys(spec, &options);

	if (error < 0 || (pattern == NULL && config->capture == NULL))
		return error;
	options.limit_bytes = options.limit_bytes ?: config->capture_limit_bytes;
	options.snap_bytes = options.snap_bytes ?: config->capture_snap_bytes;
	if (pattern != NULL)
		return wharf_device_start_capture(device, pattern, &options);
	return wf_settings_blame(config, CONFIG_CAPTURE,
				 wharf_device_start_capture(device, config->capture, &options));
}

static int
read_options(struct wharf_capture_options *settings, const struct wharf_capture_options *options)
{
	if (wf_sized_in(settings, sizeof(*settings), options) < 0)
		return -EINVAL;
	if (settings->reserved != 0)
		return wf_fail_reserved();
	if (settings->limit_bytes != 0 && settings->limit_bytes < LEAST_LIMIT)
		return wf_fail(EINVAL, "limit_bytes is %" PRIu64 ": make it at least %d, or 0",
			       settings->limit_bytes, LEAST_LIMIT);
	if (settings->snap_bytes == 0)
		settings->snap_bytes = MOST_SNAP;
	if (settings->snap_bytes < LEAST_SNAP || settings->snap_bytes > MOST_SNAP)
		return wf_fail(EINVAL, "snap_bytes is %u: make it from %d to %d, or 0 for all",
			       settings->snap_bytes, LEAST_SNAP, MOST_SNAP);
	return 0;
}

static int
follow_device(struct wharf_loop *loop, void *argument __rte_unused)
{
	wf_tap_close(loop);
	wf_tap_open(loop);
	return 0;
}

/* The caller holds the device's mutex. */
static void
set_capture(struct wharf_device *device, struct capture capture)
{
	device->capture = capture;
	LIST_EACH(link, &device->loops)
		wf_loop_call(OWNER(link, struct wharf_loop, device_link), follow_device, NULL);
}

int
wharf_device_start_capture(struct wharf_device *device, const char *path,
			   const struct wharf_capture_options *options)
{
	struct wharf_capture_options settings;
	struct capture_path filled;
	struct spool *spool = NULL;
	int error;

	WF_REQUIRE(device);
	WF_REQUIRE(path);
	error = read_options(&settings, options);
	if (error == 0)
		error = wf_capture_path(path, &filled);
	if (error < 0)
		return error;
	pthread_mutex_lock(&device->mutex);
	error = device->capture.spool != NULL ?
			wf_fail(EALREADY, "the device is capturing already: stop that first") :
			wf_spool_open(filled.text, settings.limit_bytes, &spool);
	if (error == 0)
		set_capture(device, (struct capture){spool, settings.snap_bytes});
	pthread_mutex_unlock(&device->mutex);
	return error;
}

int
wharf_device_stop_capture(struct wharf_device *device)
{
	struct spool *spool;

	WF_REQUIRE(device);
	pthread_mutex_lock(&device->mutex);
	spool = device->capture.spool;
	if (spool != NULL)
		set_capture(device, (struct capture){0});
	pthread_mutex_unlock(&device->mutex);
	return spool == NULL ? 0 : wf_spool_close(spool);
}
