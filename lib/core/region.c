#include "core/region.h"

#include <stdlib.h>

#include "base/error.h"
#include "base/random.h"
#include "base/sized.h"
#include "core/loop.h"

static int
grant(struct wharf_loop *loop, void *argument)
{
	const struct wharf_region *region = argument;
	struct grant *copy = malloc(sizeof(*copy));

	if (copy == NULL)
		return wf_fail_memory();
	*copy = region->grant;
	wf_table_insert(&loop->grants, &copy->link, region->grant.link.key);
	return 0;
}

/* Transfers look their grant up again for every packet, so this is all that revoking takes. */
static int
revoke_grant(struct wharf_loop *loop, void *argument)
{
	const struct wharf_region *region = argument;
	struct table_link *link = wf_table_find(&loop->grants, region->grant.link.key);

	if (link != NULL) {
		wf_table_remove(&loop->grants, link);
		free(OWNER(link, struct grant, link));
	}
	return 0;
}

int
wf_grants_copy(struct wharf_loop *loop)
{
	LIST_EACH(link, &loop->device->regions) {
		if (grant(loop, OWNER(link, struct wharf_region, link)) < 0)
			return -ENOMEM;
	}
	return 0;
}

void
wf_grants_free(struct wharf_loop *loop)
{
	TABLE_EACH(link, &loop->grants)
		free(OWNER(link, struct grant, link));
	wf_table_free(&loop->grants);
}

/* The caller holds the device's mutex. */
static int
on_each_loop(struct wharf_region *region, loop_action *action)
{
	LIST_EACH(link, &region->device->loops) {
		int error =
			wf_loop_call(OWNER(link, struct wharf_loop, device_link), action, region);

		if (error < 0)
			return error;
	}
	return 0;
}

static int
check(const void *base, size_t length, uint32_t access, const struct wharf_region_options *settings)
{
	if (base == NULL && length != 0)
		return wf_fail(EINVAL, "the region's base is NULL: give the address of its memory");
	if ((uintptr_t)base + length < (uintptr_t)base)
		return wf_fail(EINVAL, "the region runs past the end of memory: check its length");
	if ((access & ~(WHARF_ACCESS_READ | WHARF_ACCESS_WRITE)) != 0)
		return wf_fail(EINVAL, "the region's access, %#x, is not all WHARF_ACCESS_* rights",
			       access);
	if (settings->kind != WHARF_MEMORY_HOST)
		return wf_fail(EINVAL, "memory kind %u is unknown: use WHARF_MEMORY_HOST",
			       settings->kind);
	return settings->reserved == 0 ? 0 : wf_fail_reserved();
}

int
wharf_region_register(struct wharf_device *device, void *base, size_t length, uint32_t access,
		      const struct wharf_region_options *options, struct wharf_region **region)
{
	struct wharf_region_options settings;
	struct wharf_region *made;
	int error;

	WF_REQUIRE(device);
	WF_REQUIRE(region);
	if (wf_sized_in(&settings, sizeof(settings), options) < 0 ||
	    check(base, length, access, &settings) < 0)
		return -EINVAL;
	made = malloc(sizeof(*made));
	if (made == NULL)
		return wf_fail_memory();
	*made = (struct wharf_region){
		.device = device,
		.context = settings.context,
		.grant = {.token = wf_device_random(device),
			  .base = base,
			  .length = length,
			  .rights = access},
	};
	wf_list_init(&made->link);

	pthread_mutex_lock(&device->mutex);
	/* The generator repeats no value, so no key is used twice. */
	made->grant.link.key = wf_random(&device->key_state);
	wf_list_join(&device->regions, &made->link);
	error = on_each_loop(made, grant);
	pthread_mutex_unlock(&device->mutex);
	if (error < 0) {
		wharf_region_deregister(made);
		return error;
	}
	*region = made;
	return 0;
}

int
wharf_region_deregister(struct wharf_region *region)
{
	WF_REQUIRE_OR_DONE(region);
	pthread_mutex_lock(&region->device->mutex);
	on_each_loop(region, revoke_grant);
	wf_list_remove(&region->link);
	pthread_mutex_unlock(&region->device->mutex);
	free(region);
	return 0;
}

struct wharf_remote
wharf_region_remote(const struct wharf_region *region)
{
	return (struct wharf_remote){.key = region->grant.link.key, .token = region->grant.token};
}

void *
wharf_region_context(const struct wharf_region *region)
{
	return region->context;
}
