/* The driver's name, in a build without rdma-core. */
#include "base/error.h"
#include "common/spec.h"
#include "verbs/keys.h"

static bool
discover(unsigned int index, struct wharf_device_info *info)
{
	RTE_SET_USED(index);
	RTE_SET_USED(info);
	return false;
}

static int
foresee(const struct spec *spec, struct wharf_device_info *info)
{
	RTE_SET_USED(info);
	return wf_fail(ENODEV,
		       "this Wharf was built without rdma-core: install libibverbs-dev and build "
		       "with -Dverbs=enabled, or use another driver (%s)",
		       wf_spec_drivers(spec->driver).text);
}

static int
open_link(const struct spec *spec, struct link **opened)
{
	RTE_SET_USED(opened);
	return foresee(spec, NULL);
}

const struct driver wf_verbs_driver = {
	.name = "verbs",
	.keys = (const char *const[]){VERBS_KEYS, NULL},
	.hub_scope = HUB_OF_PORT,
	.discover = discover,
	.foresee = foresee,
	.open = open_link,
};
