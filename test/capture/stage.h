/* What the tests of capturing share. */
#ifndef TEST_CAPTURE_STAGE_H
#define TEST_CAPTURE_STAGE_H

#include <stdio.h>

#include "fixture.h"
#include "recording.h"

#define CAPTURE_SUITE(name) TestSuite(name, .fini = stage_close, .timeout = 180)

#define CAPTURE(side, path, ...)                                                                   \
	wharf_device_start_capture(                                                                \
		(side)->device, path,                                                              \
		&(struct wharf_capture_options){.size = sizeof(struct wharf_capture_options),      \
						__VA_ARGS__})

#define TEXT(...)                                                                                  \
	({                                                                                         \
		char *text = zeroed(KIB);                                                          \
		snprintf(text, KIB, __VA_ARGS__);                                                  \
		text;                                                                              \
	})

static inline void
stage_close(void)
{
	fixture_stop();
	scratch_remove();
}

#endif
