#include "offload.h"

void
offload_start(struct setup setup)
{
	setup.server_keys = setup.server_keys != NULL ? setup.server_keys : LEAST_KEYS;
	setup.client_keys = setup.client_keys != NULL ? setup.client_keys : LEAST_KEYS;
	fixture_start(setup);
}

uint64_t
offloaded(const struct side *side)
{
	return side_stats(side).offloaded_bytes;
}

void
offload_warm_up(struct side *side, struct side *target)
{
	struct wharf_remote remote = side_share(target, blank(LEAST), LEAST, READ_WRITE);
	uint8_t *buffer = noise(LEAST);
	uint64_t before = offloaded(side);

	EVENTUALLY((SUCCEEDS(post_write(side, buffer, LEAST, remote)), offloaded(side) > before));
	before = offloaded(side);
	EVENTUALLY((SUCCEEDS(post_read(side, buffer, LEAST, remote)), offloaded(side) > before));
	EVENTUALLY(side_stats(target).transfers == 0);
}

struct wharf_region *
direct_region(const struct side *side, void *base, size_t length, uint32_t access)
{
	const struct wharf_region_options options = {.size = sizeof(options),
						     .flags = WHARF_REGION_DIRECT};
	struct wharf_region *region;

	OK(wharf_region_register(side->device, base, length, access, &options, &region));
	return region;
}

struct wharf_remote
direct_lease(struct side *side, struct wharf_remote remote)
{
	uint64_t before = side_stats(side).direct_requests;
	uint8_t *byte = blank(1);

	EVENTUALLY((SUCCEEDS(post_read(side, byte, 1, remote)),
		    side_stats(side).direct_requests > before));
	return remote;
}

struct job *
post_add(struct side *side, uint64_t *old, uint64_t addend, struct wharf_remote remote)
{
	return ASK(side, ATOMIC, .buffer = old, .length = sizeof(*old), .remote = remote,
		   .atomic = {&addend, NULL, WHARF_ATOMIC_ADD, WHARF_TYPE_UINT64});
}

struct job *
post_compare_swap(struct side *side, uint64_t *old, uint64_t expected, uint64_t desired,
		  struct wharf_remote remote)
{
	return ASK(side, ATOMIC, .buffer = old, .length = sizeof(*old), .remote = remote,
		   .atomic = {&desired, &expected, WHARF_ATOMIC_COMPARE_SWAP, WHARF_TYPE_UINT64});
}
