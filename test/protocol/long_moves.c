/* Transfers between two real loops that outgrow a loan, a pin, and the buffer that is copied to. */
#include <stdio.h>

#include "core/device.h"
#include "porter.h"

#define LONG_BYTES (17 * KIB * KIB + 3)
#define WARM_BYTES (16 * KIB) /* Enough for each side to ask for a rail. */

static uint8_t *memory, *source, *landed;
static struct wharf_remote remote;

static void
start_node(struct node *node, const char *pin_limit)
{
	char spec[64];

	snprintf(spec, sizeof(spec), "sim,net=lab,mtu=9000,offload=1K,pin_limit=%s", pin_limit);
	node_start(node, spec, (struct wharf_loop_options){.listen = ":7400"});
	wf_sim_tune(node->device->link, &(struct sim_nic){.max_move = UINT32_MAX});
}

static const ticket *
post_write(size_t length)
{
	return POST(lab.near.endpoint, .op = WHARF_OP_WRITE, .peer = lab.near.peer,
		    .buffer = source, .length = length, .remote = remote);
}

/* The far loop has the region. */
static void
start(const char *near_pin_limit, uint32_t flags)
{
	const struct wharf_region_options options = {.size = sizeof(options), .flags = flags};
	struct wharf_region *region;

	lab_open_empty();
	start_node(&lab.near, near_pin_limit);
	start_node(&lab.far, "1G");
	OK(wharf_peer_insert_address(lab.near.loop, &lab.far.address, NULL, &lab.near.peer));
	memory = blank(LONG_BYTES);
	landed = blank(LONG_BYTES);
	source = noise(LONG_BYTES);
	OK(wharf_region_register(lab.far.device, memory, LONG_BYTES, ALL_RIGHTS, &options,
				 &region));
	remote = wharf_region_remote(region);
	AWAIT(post_write(WARM_BYTES), OK);
	AWAIT(node_read(&lab.near, landed, WARM_BYTES, remote), OK);
	lab_run(MOVE_TIME);
}

static void
write_and_read(void)
{
	const uint64_t before = node_stats(&lab.near).offloaded_bytes;

	AWAIT(post_write(LONG_BYTES), OK);
	SAME(memory, source, LONG_BYTES);
	AWAIT(node_read(&lab.near, landed, LONG_BYTES, remote), OK);
	SAME(landed, source, LONG_BYTES);
	cr_assert_geq(node_stats(&lab.near).offloaded_bytes - before, 2 * LONG_BYTES - KIB);
	cr_assert(!wf_sim_is_pinned(lab.near.device->link, source, LONG_BYTES) &&
		  !wf_sim_is_pinned(lab.near.device->link, landed, LONG_BYTES));
}

TestSuite(long_moves, .fini = lab_close);

Test(long_moves, are_lent_with_a_little_pinned_at_a_time)
{
	start("3M", 0);
	write_and_read();
	cr_assert_eq(node_stats(&lab.near).pins_refused, 0);
}

Test(long_moves, go_direct_with_a_little_pinned_at_a_time)
{
	start("5M", WHARF_REGION_DIRECT);
	lab.far.stopped = true;
	write_and_read();
	cr_assert_eq(node_stats(&lab.near).pins_refused, 0);
}

Test(long_moves, go_direct_by_copying_if_they_cannot_be_pinned)
{
	start("300K", WHARF_REGION_DIRECT);
	lab.far.stopped = true;
	write_and_read();
	EVENT(PIN_LIMIT, OK);
	NO_EVENT();
}
