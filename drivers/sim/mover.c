/* The sim driver's mover. It aborts, in any build, if its caller breaks the rules of mover.h. */
#include <stdlib.h>

#include <rte_debug.h>

#include <wharf/region.h>

#include "base/error.h"
#include "base/random.h"
#include "rail.h"

/* Both are small and odd, so that tests meet them. */
#define DEFAULT_INLINE_BYTES 44
#define MOVE_IN_LEASTS	     23

/* What malloc() aligns to. A window's address keeps no more of a pointer, so that seeds replay. */
#define ALIGNMENT 16

struct card {
	uint64_t id;
	uint64_t max_move;
};

_Static_assert(sizeof(struct card) == sizeof(struct rail_card), "it fills a card");

static struct sim_rail *
rail_of(struct rail *rail)
{
	return container_of(rail, struct sim_rail, rail);
}

static bool
refuses(struct sim_network *network, double chance)
{
	bool refused = wf_random_chance(&network->fault_chance, chance);

	network->stats.mover_refusals += refused;
	return refused;
}

/* Down to sim_pin(), these need the network's lock. */

static int
add_pin(struct sim_link *link, void *base, size_t length, bool writable, struct sim_pin **result)
{
	struct sim_pin *pin;

	RTE_VERIFY(base != NULL && length > 0);
	if (length > link->pin_limit - link->pinned_bytes ||
	    refuses(link->network, link->network->faults.no_pin))
		return wf_fail(ENOMEM, "%zu more bytes cannot be locked: raise pin_limit", length);
	pin = calloc(1, sizeof(*pin));
	if (pin == NULL)
		return wf_fail_memory();
	pin->pin.base = base;
	pin->pin.length = length;
	pin->pin.writable = writable;
	wf_table_insert(&link->pins, &pin->in_link, (uintptr_t)pin);
	link->pinned_bytes += length;
	*result = pin;
	return 0;
}

static struct sim_pin *
live_pin(const struct sim_link *link, const struct pin *pin)
{
	struct table_link *found = wf_table_find(&link->pins, (uintptr_t)pin);

	RTE_VERIFY(found != NULL);
	return container_of(found, struct sim_pin, in_link);
}

static void
remove_pin(struct sim_link *link, struct sim_pin *pin)
{
	RTE_VERIFY(pin->uses == 0);
	link->pinned_bytes -= pin->pin.length;
	wf_table_remove(&link->pins, &pin->in_link);
	free(pin);
}

static void
use_pin(struct sim_pin *pin, const void *base, size_t length, bool writes)
{
	size_t offset = (uintptr_t)base - (uintptr_t)pin->pin.base;

	RTE_VERIFY(offset <= pin->pin.length && length <= pin->pin.length - offset);
	RTE_VERIFY(pin->pin.writable || !writes);
	pin->uses++;
}

/* Lets go of the oldest moves' pins. */
static void
retire_moves(struct sim_rail *rail, uint64_t end)
{
	for (; rail->collected < end; rail->collected++) {
		const struct pin *pin = move_at(rail, rail->collected)->move.pin;

		if (pin != NULL)
			live_pin(rail->queue->link, pin)->uses--;
	}
	wf_rail_set_news(rail, false);
}

static int
add_window(struct sim_rail *rail, const struct pin *pin, struct sim_window *window)
{
	struct sim_link *link = rail->queue->link;
	bool writes = window->rights != WHARF_ACCESS_READ;
	uint32_t key;

	if (rail->status != WHARF_STATUS_OK)
		return wf_fail(EPIPE, "the rail is broken");
	if (refuses(link->network, link->network->faults.no_window))
		return wf_fail(EAGAIN, "the device has no window to spare");
	if (pin != NULL)
		window->pin = live_pin(link, pin);
	else if (add_pin(link, window->base, window->length, writes, &window->pin) < 0)
		return -ENOMEM;
	window->owns_pin = pin == NULL;
	use_pin(window->pin, window->base, window->length, writes);
	key = ++link->network->windows_opened;
	window->window =
		(struct window){((uint64_t)key << 40) + (uintptr_t)window->base % ALIGNMENT, key};
	wf_table_insert(&rail->windows, &window->in_rail, key);
	return 0;
}

static void
add_move(struct sim_rail *rail, const struct move *move)
{
	struct sim_move *kept = move_at(rail, rail->posted++);

	RTE_VERIFY(rail->posted - rail->collected <= RAIL_DEPTH);
	RTE_VERIFY(move->op <= MOVE_COMPARE_SWAP);
	RTE_VERIFY(move->length > 0 && move->length <= rail->rail.max_move);
	RTE_VERIFY(move->op < MOVE_ADD ||
		   (rail->queue->link->nic.has_atomics && move->length == sizeof(uint64_t) &&
		    move->remote.address % sizeof(uint64_t) == 0));
	kept->move = *move;
	if (move->pin != NULL) {
		use_pin(live_pin(rail->queue->link, move->pin), move->local, move->length,
			move->op != MOVE_WRITE);
		return;
	}
	RTE_VERIFY(move->op == MOVE_WRITE && move->length <= rail->rail.inline_bytes);
	kept->move.local = memcpy(kept->bytes, move->local, move->length);
}

static int
sim_pin(struct link *link, void *base, size_t length, bool writable, struct pin **result)
{
	struct sim_pin *pin;
	int error;

	network_lock(link_of(link)->network);
	error = add_pin(link_of(link), base, length, writable, &pin);
	network_unlock(link_of(link)->network);
	if (error == 0)
		*result = &pin->pin;
	return error;
}

static void
sim_unpin(struct link *link, struct pin *pin)
{
	network_lock(link_of(link)->network);
	remove_pin(link_of(link), live_pin(link_of(link), pin));
	network_unlock(link_of(link)->network);
}

static struct rail *
sim_open_rail(struct queue *base, uint32_t rights, struct rail_card *ours)
{
	struct sim_queue *queue = container_of(base, struct sim_queue, queue);
	struct sim_network *network = queue->network;
	const struct sim_nic *nic = &queue->link->nic;
	struct sim_rail *rail = NULL;

	RTE_VERIFY(queue->rails < queue->link->mover.max_rails);
	network_lock(network);
	if (!refuses(network, network->faults.no_rail))
		rail = calloc(1,
			      sizeof(*rail) + (rights == 0) * sizeof(struct sim_move[RAIL_DEPTH]));
	if (rail != NULL) {
		rail->rail.inline_bytes = nic->inline_bytes;
		rail->queue = queue;
		rail->rights = rights;
		queue->rails++;
		wf_table_insert(&network->rails, &rail->in_network, ++network->rails_opened);
		memcpy(ours, &(struct card){network->rails_opened, nic->max_move}, sizeof(*ours));
	}
	network_unlock(network);
	return rail == NULL ? NULL : &rail->rail;
}

static bool
sim_join_rail(struct rail *base, const struct route *route, const struct rail_card *theirs)
{
	struct sim_rail *rail = rail_of(base);
	struct sim_network *network = rail->queue->network;
	struct card card;
	bool joins;

	memcpy(&card, theirs, sizeof(card));
	network_lock(network);
	RTE_VERIFY(rail->other_id == 0);
	joins = card.id != 0 && card.max_move >= SIM_INLINE_MAX &&
		!refuses(network, network->faults.no_rail);
	if (joins) {
		rail->other_id = card.id;
		memcpy(&rail->other, route, sizeof(rail->other));
		base->max_move = RTE_MIN(card.max_move, (uint64_t)rail->queue->link->nic.max_move);
	}
	network_unlock(network);
	return joins;
}

static void
sim_close_rail(struct rail *base)
{
	struct sim_rail *rail = rail_of(base);
	struct sim_network *network = rail->queue->network;

	network_lock(network);
	RTE_VERIFY(rail->windows.count == 0);
	if (rail->done.offset > 0 || rail->done.move > rail->collected)
		rail->queue->link->nic_stats.cut_short_ns = wf_sim_now_ns(network);
	retire_moves(rail, rail->posted);
	wf_table_remove(&network->rails, &rail->in_network);
	network_unlock(network);
	rail->queue->rails--;
	wf_table_free(&rail->windows);
	free(rail);
}

static int
sim_open_window(struct rail *base, const struct pin *pin, void *memory, size_t length,
		uint32_t rights, struct window **result)
{
	struct sim_rail *rail = rail_of(base);
	struct sim_window *window = malloc(sizeof(*window));
	int error;

	if (window == NULL)
		return wf_fail_memory();
	*window = (struct sim_window){.base = memory, .length = length, .rights = rights};
	network_lock(rail->queue->network);
	RTE_VERIFY(rail->other_id != 0 && length > 0);
	RTE_VERIFY(rights != 0 && (rights & ~rail->rights) == 0);
	error = add_window(rail, pin, window);
	network_unlock(rail->queue->network);
	if (error < 0)
		free(window);
	else
		*result = &window->window;
	return error;
}

static void
sim_close_window(struct rail *base, struct window *closing)
{
	struct sim_window *window = container_of(closing, struct sim_window, window);
	struct sim_rail *rail = rail_of(base);

	network_lock(rail->queue->network);
	RTE_VERIFY(wf_table_find(&rail->windows, closing->key) == &window->in_rail);
	wf_table_remove(&rail->windows, &window->in_rail);
	window->pin->uses--;
	if (window->owns_pin)
		remove_pin(rail->queue->link, window->pin);
	network_unlock(rail->queue->network);
	free(window);
}

static void
sim_post(struct rail *base, const struct move *moves, uint32_t count)
{
	struct sim_rail *rail = rail_of(base);
	struct sim_network *network = rail->queue->network;

	network_lock(network);
	RTE_VERIFY(rail->other_id != 0 && rail->rights == 0 && count <= DRIVER_BURST);
	for (uint32_t i = 0; i < count; i++)
		add_move(rail, &moves[i]);
	wf_rail_send(rail, wf_sim_now_ns(network));
	network_unlock(network);
}

static struct tally
sim_collect(struct rail *base)
{
	struct sim_rail *rail = rail_of(base);
	struct sim_network *network = rail->queue->network;
	struct tally tally;

	network_lock(network);
	RTE_VERIFY(rail->rights == 0);
	wf_wire_settle(network, wf_sim_now_ns(network));
	tally = (struct tally){(uint32_t)(rail->done.move - rail->collected), rail->status};
	retire_moves(rail, rail->done.move);
	network_unlock(network);
	return tally;
}

static const struct mover_ops sim_mover_ops = {
	.pin = sim_pin,
	.unpin = sim_unpin,
	.open_rail = sim_open_rail,
	.join_rail = sim_join_rail,
	.close_rail = sim_close_rail,
	.open_window = sim_open_window,
	.close_window = sim_close_window,
	.post = sim_post,
	.collect = sim_collect,
};

void
wf_mover_fit(struct sim_link *link, uint32_t least_bytes, uint32_t max_rails, uint64_t pin_limit)
{
	link->mover = (struct mover){
		.ops = &sim_mover_ops, .least_bytes = least_bytes, .max_rails = max_rails};
	link->pin_limit = pin_limit;
	link->link.mover = &link->mover;
	wf_sim_tune(&link->link,
		    &(struct sim_nic){MOVE_IN_LEASTS * least_bytes, DEFAULT_INLINE_BYTES, true});
}

void
wf_sim_tune(struct link *link, const struct sim_nic *nic)
{
	RTE_VERIFY(nic->max_move >= SIM_INLINE_MAX && nic->inline_bytes <= SIM_INLINE_MAX);
	link_of(link)->nic = *nic;
	link_of(link)->mover.has_atomics = nic->has_atomics;
}

const struct sim_nic_stats *
wf_sim_nic_stats(struct link *link)
{
	return &link_of(link)->nic_stats;
}

bool
wf_sim_is_pinned(struct link *link, const void *base, size_t length)
{
	bool is_pinned = false;

	network_lock(link_of(link)->network);
	TABLE_EACH(entry, &link_of(link)->pins) {
		const struct pin *pin = &container_of(entry, struct sim_pin, in_link)->pin;

		is_pinned |= (uintptr_t)pin->base < (uintptr_t)base + length &&
			     (uintptr_t)base < (uintptr_t)pin->base + pin->length;
	}
	network_unlock(link_of(link)->network);
	return is_pinned;
}
