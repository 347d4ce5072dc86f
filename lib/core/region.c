#include "core/region.h"

#include <inttypes.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/error.h"
#include "base/memory.h"
#include "base/random.h"
#include "base/sized.h"
#include "core/notify/counter.h"
#include "core/offload/offload.h"
#include "core/offload/pin.h"

#define REGION_FLAGS                                                                               \
	(WHARF_REGION_KEYED | WHARF_REGION_VIRTUAL | WHARF_REGION_CHECKED | WHARF_REGION_DIRECT |  \
	 WHARF_REGION_PAGEABLE | WHARF_REGION_PLAIN_ATOMICS)

static int
grant(struct wharf_loop *loop, void *argument)
{
	const struct wharf_region *region = argument;
	struct grant *copy = malloc(sizeof(*copy));

	if (copy == NULL)
		return wf_fail_memory();
	*copy = region->grant;
	wf_table_insert(&loop->grants, &copy->link, region->grant.link.key);
	wf_pins_add(loop, region);
	return 0;
}

static void
stop_counting(struct wharf_loop *loop, struct grant *grant)
{
	if (grant->counter != NULL) {
		wf_counter_use(grant->counter, -1);
		grant->counter = NULL;
		loop->counted_grants--;
	}
}

void
wf_grants_stop_counting(struct wharf_loop *loop)
{
	TABLE_EACH(link, &loop->grants)
		stop_counting(loop, OWNER(link, struct grant, link));
}

/* Transfers look their grant up again for every packet. Only the device has to be told. */
static int
revoke_grant(struct wharf_loop *loop, void *argument)
{
	const struct wharf_region *region = argument;
	struct table_link *link = wf_table_find(&loop->grants, region->grant.link.key);

	if (link != NULL) {
		stop_counting(loop, OWNER(link, struct grant, link));
		wf_offload_revoke(loop, link->key);
		wf_pins_remove(loop, region);
		wf_table_remove(&loop->grants, link);
		wf_free_secret(OWNER(link, struct grant, link), sizeof(struct grant));
	}
	return 0;
}

int
wf_grants_copy(struct wharf_loop *loop)
{
	TABLE_EACH(link, &loop->device->regions) {
		if (grant(loop, OWNER(link, struct wharf_region, grant.link)) < 0)
			return -ENOMEM;
	}
	return 0;
}

void
wf_grants_free(struct wharf_loop *loop)
{
	TABLE_EACH(link, &loop->grants)
		wf_free_secret(OWNER(link, struct grant, link), sizeof(struct grant));
	wf_table_free(&loop->grants);
	free(loop->offload.pins);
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
check_options(const struct wharf_region_options *settings)
{
	if (settings->kind != WHARF_MEMORY_HOST)
		return wf_fail(EINVAL, "memory kind %u is unknown: use WHARF_MEMORY_HOST",
			       settings->kind);
	if ((settings->flags & ~REGION_FLAGS) != 0)
		return wf_fail(EINVAL, "the region's flags, %#x, are not all WHARF_REGION_* flags",
			       settings->flags);
	if (settings->key != 0 && !(settings->flags & WHARF_REGION_KEYED))
		return wf_fail(EINVAL, "the region's key would be ignored: add WHARF_REGION_KEYED");
	if (settings->reserved != 0)
		return wf_fail_reserved();
	/* With no bytes, only the advice itself can be refused. */
	if ((settings->flags & WHARF_REGION_CHECKED) && madvise(NULL, 0, MADV_POPULATE_READ) < 0)
		return wf_fail(EOPNOTSUPP,
			       "WHARF_REGION_CHECKED needs Linux 5.14: upgrade, or leave it out");
	return 0;
}

static int
check(const void *base, size_t length, uint32_t access, const struct wharf_region_options *settings)
{
	bool everything = length == SIZE_MAX && (settings->flags & WHARF_REGION_PAGEABLE);

	if (base == NULL && length != 0 && !everything)
		return wf_fail(EINVAL, "the region's base is NULL: give the address of its memory");
	if ((uintptr_t)base + length < (uintptr_t)base)
		return wf_fail(EINVAL, "the region runs past the end of memory: check its length");
	if ((access & ~REGION_RIGHTS) != 0)
		return wf_fail(EINVAL, "the region's access, %#x, is not all WHARF_ACCESS_* rights",
			       access);
	/* The NIC would neither ask the kernel, nor see a revocation, nor use a cipher. */
	if ((settings->flags & WHARF_REGION_DIRECT) &&
	    ((settings->flags & (WHARF_REGION_CHECKED | WHARF_REGION_PAGEABLE)) ||
	     (access & WHARF_ACCESS_INVALIDATE) || settings->policy == WHARF_POLICY_SIGNED ||
	     settings->policy == WHARF_POLICY_ENCRYPTED))
		return wf_fail(
			EINVAL,
			"a direct region cannot be pageable, checked, invalidated, signed or encrypted: drop that, or WHARF_REGION_DIRECT");
	/* Nor can it tell an atomic that only fetches from one that changes memory. */
	if ((settings->flags & WHARF_REGION_DIRECT) &&
	    (settings->flags & WHARF_REGION_PLAIN_ATOMICS))
		return wf_fail(
			EINVAL,
			"a direct region cannot have WHARF_REGION_PLAIN_ATOMICS: grant WHARF_ACCESS_ATOMIC instead");
	return check_options(settings);
}

static uint32_t
atomic_rights(uint32_t access, uint32_t flags)
{
	bool plain = flags & WHARF_REGION_PLAIN_ATOMICS;

	return (access & (plain ? WHARF_ACCESS_READ : WHARF_ACCESS_ATOMIC) ? RIGHT_ATOMIC_FETCH :
									     0) |
	       (access & (plain ? WHARF_ACCESS_WRITE : WHARF_ACCESS_ATOMIC) ? RIGHT_ATOMIC_CHANGE :
									      0);
}

static struct wharf_region *
make(struct wharf_device *device, void *base, size_t length, uint32_t access,
     const struct wharf_region_options *settings)
{
	bool rare = (access & WHARF_ACCESS_INVALIDATE) || (settings->flags & WHARF_REGION_CHECKED);
	uint32_t policy =
		settings->policy == WHARF_POLICY_DEFAULT ? WHARF_POLICY_PLAIN : settings->policy;
	struct wharf_region *region = malloc(sizeof(*region));

	if (region == NULL)
		return NULL;
	*region = (struct wharf_region){
		.device = device,
		.context = settings->context,
		.flags = settings->flags,
		.policy = policy,
		.grant = {.demand = {.token = wf_device_random(device),
				     .has_token = policy != WHARF_POLICY_NONE,
				     .protection = wf_policy_protection(policy)},
			  .base = base,
			  .first = settings->flags & WHARF_REGION_VIRTUAL ? (uintptr_t)base : 0,
			  .length = length,
			  .rare = rare ? region : NULL,
			  .rights = access | atomic_rights(access, settings->flags)},
	};
	return region;
}

static void
destroy(struct wharf_region *region)
{
	wf_pin_release(region->device->link, region->pin);
	wf_free_secret(region, sizeof(*region));
}

/* For both, the caller holds the device's mutex. */

static void
withdraw(struct wharf_region *region)
{
	on_each_loop(region, revoke_grant);
	wf_table_remove(&region->device->regions, &region->grant.link);
}

static int
publish(struct wharf_region *region, uint64_t key)
{
	struct wharf_device *device = region->device;
	int error;

	if (!(region->flags & WHARF_REGION_KEYED)) {
		/* The generator repeats no value, but a caller may have chosen its next. */
		do
			key = wf_random(&device->key_state);
		while (wf_table_find(&device->regions, key) != NULL);
	} else if (wf_table_find(&device->regions, key) != NULL) {
		return wf_fail(EEXIST,
			       "key %#" PRIx64
			       " is in use: choose another, or deregister its region",
			       key);
	}
	wf_table_insert(&device->regions, &region->grant.link, key);
	error = on_each_loop(region, grant);
	if (error < 0)
		withdraw(region);
	return error;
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
	error = wf_sized_in(&settings, sizeof(settings), options);
	if (error == 0)
		error = check(base, length, access, &settings);
	if (error == 0)
		error = wf_policy_check(device, settings.policy);
	if (error != 0)
		return error;
	made = make(device, base, length, access, &settings);
	if (made == NULL)
		return wf_fail_memory();

	error = wf_region_pin(made);
	if (error == 0) {
		pthread_mutex_lock(&device->mutex);
		error = publish(made, settings.key);
		pthread_mutex_unlock(&device->mutex);
	}
	if (error < 0) {
		destroy(made);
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
	withdraw(region);
	pthread_mutex_unlock(&region->device->mutex);
	destroy(region);
	return 0;
}

static int
renew_grant(struct wharf_loop *loop, void *argument)
{
	const struct wharf_region *region = argument;
	struct table_link *link = wf_table_find(&loop->grants, region->grant.link.key);

	if (link != NULL)
		OWNER(link, struct grant, link)->demand.token = region->grant.demand.token;
	if (region->grant.demand.has_token)
		wf_offload_revoke(loop, region->grant.link.key);
	return 0;
}

int
wharf_region_renew(struct wharf_region *region)
{
	WF_REQUIRE(region);
	pthread_mutex_lock(&region->device->mutex);
	/* wharf_region_remote() takes no lock. */
	__atomic_store_n(&region->grant.demand.token, wf_device_random(region->device),
			 __ATOMIC_RELAXED);
	on_each_loop(region, renew_grant);
	/* Last, when no loop has the revoked token any more. */
	atomic_store(&region->revoked, false);
	pthread_mutex_unlock(&region->device->mutex);
	return 0;
}

struct counting {
	uint64_t key;
	struct wharf_counter *counter;
};

static int
start_counting(struct wharf_loop *loop, void *argument)
{
	const struct counting *counting = argument;
	struct grant *grant =
		OWNER(wf_table_find(&loop->grants, counting->key), struct grant, link);

	if (grant->counter != NULL)
		return wf_fail(EEXIST,
			       "the region has a counter on that loop already: read that one");
	grant->counter = counting->counter;
	wf_counter_use(grant->counter, 1);
	loop->counted_grants++;
	return 0;
}

int
wharf_region_add_counter(struct wharf_region *region, struct wharf_counter *counter)
{
	WF_REQUIRE(region);
	WF_REQUIRE(counter);
	if (wf_counter_loop(counter)->device != region->device)
		return wf_fail(EINVAL, "the counter is another device's: open one on the region's");
	if (region->flags & WHARF_REGION_DIRECT)
		return wf_fail(EINVAL, "a NIC does not count: drop WHARF_REGION_DIRECT");
	return wf_loop_call(wf_counter_loop(counter), start_counting,
			    &(struct counting){region->grant.link.key, counter});
}

struct wharf_remote
wharf_region_remote(const struct wharf_region *region)
{
	return (struct wharf_remote){
		.key = region->grant.link.key,
		.token = __atomic_load_n(&region->grant.demand.token, __ATOMIC_RELAXED),
		.offset = region->grant.first,
	};
}

int
wharf_region_query(const struct wharf_region *region, struct wharf_region_info *info)
{
	struct wharf_region_info ours;

	WF_REQUIRE(region);
	WF_REQUIRE(info);
	ours = (struct wharf_region_info){
		.context = region->context,
		.base = region->grant.base,
		.length = region->grant.length,
		.remote = wharf_region_remote(region),
		.access = region->grant.rights & REGION_RIGHTS,
		.kind = WHARF_MEMORY_HOST,
		.flags = region->flags,
		.policy = region->policy,
		.revoked = atomic_load(&region->revoked),
	};
	return wf_sized_out(info, &ours, sizeof(ours));
}

void *
wharf_region_context(const struct wharf_region *region)
{
	return region->context;
}

bool
wf_region_faults(const struct wharf_region *region, const void *base, uint64_t length, bool write)
{
	size_t lead;

	if (!(region->flags & WHARF_REGION_CHECKED) || length == 0)
		return false;
	/* The kernel faults the pages in, and fails where a touch would have raised a signal. */
	lead = (uintptr_t)base % (size_t)getpagesize();
	return madvise(RTE_PTR_SUB(base, lead), lead + length,
		       write ? MADV_POPULATE_WRITE : MADV_POPULATE_READ) < 0;
}

enum wharf_status
wf_region_admits(const struct wharf_region *region, const void *base, uint64_t length, bool write)
{
	if (length != 0 &&
	    !wf_grant_covers(&region->grant, (uintptr_t)base - (uintptr_t)region->grant.base,
			     length))
		return WHARF_STATUS_LOCAL_ACCESS;
	return wf_region_faults(region, base, length, write) ? WHARF_STATUS_LOCAL_FAULT :
							       WHARF_STATUS_OK;
}
