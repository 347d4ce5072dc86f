#include "porter.h"

#include <stdio.h>

#include "base/address.h"
#include "core/device.h"

/* Not the puppet's, where datagrams would pile up. */
#define PORT 11

struct porter porter;

static struct link *link;
static const struct mover_ops *ops;
static struct pin *pin;
static struct route route;
static struct wharf_device *own_device;

void
porter_open(struct wharf_device *device)
{
	struct wharf_address address = device->link->address;

	link = device->link;
	ops = link->mover->ops;
	porter = (struct porter){.memory = memcpy(blank(REGION_BYTES), lab.story, REGION_BYTES)};
	address.port = PORT;
	OK(link->ops->open_queue(link, &address, &porter.queue));
	OK(ops->pin(link, porter.memory, REGION_BYTES, true, &pin));
	porter.queue->ops->route_to(porter.queue, &lab.near.address, &route);
}

static void
close_rail(struct porter_rail *end)
{
	if (end->window != NULL)
		ops->close_window(end->rail, end->window);
	if (end->rail != NULL)
		ops->close_rail(end->rail);
	*end = (struct porter_rail){.serial = end->serial};
}

void
porter_close(void)
{
	for (enum wire_purpose purpose = 0; purpose < PURPOSES; purpose++) {
		close_rail(&porter.lent[purpose]);
		close_rail(&porter.borrowed[purpose]);
	}
	ops->unpin(link, pin);
	link->ops->close_queue(link, porter.queue);
	porter.queue = NULL;
}

static void
open_rail(struct porter_rail *end, uint32_t rights, uint32_t serial)
{
	close_rail(end);
	end->rail = ops->open_rail(porter.queue, rights, &end->card);
	end->serial = serial;
	CHECK(end->rail != NULL, "the porter has no rail");
}

static void
join_rail(struct porter_rail *end, const struct wire_rail *frame)
{
	struct rail_card card;

	memcpy(&card, frame->card, sizeof(card));
	end->is_joined = ops->join_rail(end->rail, &route, &card);
	CHECK(end->is_joined, "the loop's card is of no use");
}

static void
hear_rail(const struct wire_rail *frame)
{
	struct porter_rail *lent = &porter.lent[frame->purpose];
	struct porter_rail *borrowed = &porter.borrowed[frame->purpose];
	const uint32_t serial = le32(frame->serial);

	if (frame->frame.code == RAIL_OFFER &&
	    (borrowed->rail == NULL || serial != borrowed->serial)) {
		open_rail(borrowed, 0, serial);
		join_rail(borrowed, frame);
	} else if (frame->frame.code == RAIL_JOIN && lent->rail != NULL && !lent->is_joined &&
		   serial == lent->serial) {
		join_rail(lent, frame);
		OK(ops->open_window(lent->rail, pin, porter.memory, REGION_BYTES, ALL_RIGHTS,
				    &lent->window));
		porter.windows[frame->purpose] = *lent->window;
	}
}

void
porter_overhear(const struct sim_datagram *datagram)
{
	const void *frame = NULL;

	if (porter.queue == NULL || !wf_address_equal(&datagram->from, &lab.near.address) ||
	    header_of(datagram)->protection != PROTECTION_NONE)
		return;
	while ((frame = frame_in(datagram, FRAME_RAIL, frame)) != NULL)
		hear_rail(frame);
	for (; (frame = frame_in(datagram, FRAME_LOAN, frame)) != NULL; porter.loans++)
		memcpy(&porter.loan, frame, sizeof(porter.loan));
	for (; (frame = frame_in(datagram, FRAME_LEASE, frame)) != NULL; porter.leases++)
		memcpy(&porter.lease, frame, sizeof(porter.lease));
}

static struct frame
draft(enum wire_rail_step step, enum wire_purpose purpose, const struct porter_rail *end)
{
	rte_le64_t card[2];

	memcpy(card, &end->card, sizeof(card));
	return (struct frame)FRAME(FRAME_RAIL, step, 0, U32(end->serial), U8(purpose),
				   U64(le64(card[0])), U64(le64(card[1])));
}

struct frame
porter_offer(enum wire_purpose purpose)
{
	open_rail(&porter.lent[purpose], ALL_RIGHTS, porter.lent[purpose].serial + 1);
	return draft(RAIL_OFFER, purpose, &porter.lent[purpose]);
}

struct frame
porter_join(enum wire_purpose purpose)
{
	return draft(RAIL_JOIN, purpose, &porter.borrowed[purpose]);
}

enum wharf_status
porter_move(enum wire_purpose purpose, enum move_op op, struct wire_window window, int64_t offset,
	    uint32_t length)
{
	struct porter_rail *end = &porter.borrowed[purpose];
	const struct move move = {.op = op,
				  .length = length,
				  .local = porter.memory,
				  .pin = pin,
				  .remote = {le64(window.address) + offset, le32(window.key)},
				  .operand = 1};
	struct rail *rail = end->rail;
	struct tally tally = {0};

	if (rail == NULL)
		return WHARF_STATUS_ABORTED;
	ops->post(rail, &move, 1);
	/* No loop runs meanwhile. */
	while (tally.done == 0 && tally.status == WHARF_STATUS_OK) {
		wf_sim_advance(lab.network, wf_sim_next_in_flight_ns(lab.network));
		tally = ops->collect(rail);
	}
	if (tally.status != WHARF_STATUS_OK)
		close_rail(end);
	return tally.status;
}

static bool
overhear(struct sim_datagram *datagram, void *unused __rte_unused)
{
	porter_overhear(datagram);
	return true;
}

void
porter_set_up_with(const char *keys)
{
	char spec[128];

	puppet_set_up();
	node_close(&lab.near);
	snprintf(spec, sizeof(spec), "sim,net=lab,ip=198.18.0.1,%s", keys);
	node_start(&lab.near, spec,
		   (struct wharf_loop_options){.listen = ":7400",
					       .peer_timeout_us = PEER_TIMEOUT / MICROSECOND});
	OK(wharf_peer_insert_address(lab.near.loop, &puppet.address, NULL, &lab.near.peer));
	OK(wharf_device_open("sim,net=lab,ip=198.18.0.9,offload=1K", NULL, &own_device));
	porter_open(own_device);
	lab.meddler = overhear;
	puppet_connect();
}

void
porter_set_up(void)
{
	porter_set_up_with("offload=1K");
}

void
porter_tear_down(void)
{
	porter_close();
	OK(wharf_device_close(own_device));
	lab_close();
}

void
porter_lend(enum wire_purpose purpose)
{
	SAY(FLOW, porter_offer(purpose));
	CHECK(porter.lent[purpose].is_joined, "the loop did not join the rail");
	puppet_acknowledge();
	lab_forget();
}

struct wharf_region *
porter_share(void *memory, size_t length, uint32_t access, uint32_t flags)
{
	const struct wharf_region_options options = {.size = sizeof(options), .flags = flags};
	struct wharf_region *region;

	OK(wharf_region_register(lab.near.device, memory, length, access, &options, &region));
	lab.near.region = wharf_region_remote(region);
	return region;
}

unsigned int
frames_heard(uint8_t type)
{
	unsigned int count = 0;

	for (unsigned int i = 0; i < lab.logged; i++) {
		for (const void *frame = NULL;
		     (frame = frame_in(lab_entry(i), type, frame)) != NULL;)
			count++;
	}
	return count;
}
