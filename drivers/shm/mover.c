/*
 * One copy: the borrower takes the bytes straight from the lender's memory, so no process ever
 * writes another's. A window is a slot in their pipe, which the borrower marks while it copies.
 */
#include "shm/shm.h"

#include <errno.h>
#include <sys/uio.h>

#include "base/address.h"
#include "base/clock.h"
#include "base/shared.h"
#include "base/thread.h"

/* The loop does nothing else while it copies. */
#define MOVE_BYTES_MAX (UINT32_C(2) << 20)
#define TURN_BYTES     (UINT32_C(1) << 20)

/* How long a lender waits for a copy to end. One that takes longer is a stopped process's. */
#define PATIENCE (10 * MILLISECOND)
/* It then lends nothing for this many times as long, so that no peer has much of its time. */
#define PENALTY 100

struct shm_rail {
	struct rail rail;
	struct shm_pipe *pipe; /* NULL until it is joined. */
	uint32_t first;
	uint32_t count;
	struct move moves[]; /* A borrower's ring of RAIL_DEPTH. */
};

static struct shm_rail *
rail_of(struct rail *rail)
{
	return container_of(rail, struct shm_rail, rail);
}

static struct rail *
open_rail(struct queue *queue, uint32_t rights, struct rail_card *ours)
{
	struct shm_rail *rail =
		malloc(sizeof(*rail) + (rights == 0 ? RAIL_DEPTH * sizeof(struct move) : 0));

	RTE_SET_USED(queue);
	if (rail == NULL)
		return NULL;
	*rail = (struct shm_rail){.rail.max_move = MOVE_BYTES_MAX};
	*ours = (struct rail_card){0};
	return &rail->rail;
}

static bool
join_rail(struct rail *rail, const struct route *route, const struct rail_card *theirs)
{
	RTE_SET_USED(theirs);
	if (!wf_pipe_is_alive(route->pipe))
		return false;
	wf_pipe_hold(route->pipe);
	rail_of(rail)->pipe = wf_shm_pipe(route->pipe);
	return true;
}

static void
close_rail(struct rail *base)
{
	struct shm_rail *rail = rail_of(base);

	if (rail->pipe != NULL)
		wf_pipe_release(&rail->pipe->pipe);
	free(rail);
}

/* The lender */

static int
open_window(struct rail *rail, const struct pin *pin, void *base, size_t length, uint32_t rights,
	    struct window **window)
{
	struct shm_pipe *pipe = rail_of(rail)->pipe;
	struct shared_place place;
	struct window_slot *slot;
	uint32_t denied;
	uint32_t index;

	RTE_SET_USED(pin);
	RTE_SET_USED(rights);
	if (!pipe->pipe.alive)
		return -EPIPE;
	denied = atomic_load_explicit(&pipe->memory->denied[pipe->side], memory_order_relaxed);
	if ((denied & REACH_MAPPING) || !wf_shared_find(base, length, &place))
		place = (struct shared_place){.file = -1, .offset = (uintptr_t)base};
	if ((place.file < 0 && (denied & REACH_READING)) || pipe->free_slots == 0 ||
	    (pipe->lends_at != 0 && wf_clock_ns() < pipe->lends_at))
		return -EBUSY;
	*window = malloc(sizeof(**window));
	if (*window == NULL)
		return -ENOBUFS;

	pipe->lends_at = 0;
	index = rte_bsf64(pipe->free_slots);
	pipe->free_slots &= ~RTE_BIT64(index);
	pipe->last_key = pipe->last_key % (KEY_IN_USE / WINDOW_SLOTS - 1) + 1;
	**window = (struct window){pipe->id, pipe->last_key * WINDOW_SLOTS + index};

	slot = &pipe->memory->slots[pipe->side][index];
	atomic_store_explicit(&slot->file, place.file, memory_order_relaxed);
	atomic_store_explicit(&slot->inode, place.inode, memory_order_relaxed);
	atomic_store_explicit(&slot->address, place.offset, memory_order_relaxed);
	atomic_store_explicit(&slot->proof, (uintptr_t)&pipe->id, memory_order_relaxed);
	atomic_store_explicit(&slot->key, (*window)->key, memory_order_release);
	return 0;
}

/* Waits for the copy that is under way, and lets no other begin. */
static void
shut_slot(struct shm_pipe *pipe, struct window_slot *slot, uint32_t key)
{
	uint32_t seen = key;
	uint64_t began;
	uint64_t now;

	if (atomic_compare_exchange_strong(&slot->key, &seen, 0))
		return;
	began = now = wf_clock_ns();
	pipe->lends_at = RTE_MAX(pipe->lends_at, began);
	for (unsigned int round = 0; seen == (key | KEY_IN_USE) &&
				     now - began + (pipe->lends_at - began) / PENALTY < PATIENCE;
	     round++) {
		wf_thread_wait(round);
		now = RTE_MAX(now, wf_clock_ns());
		seen = key;
		atomic_compare_exchange_strong(&slot->key, &seen, 0);
	}
	slot->key = 0;
	pipe->lends_at += RTE_MIN(now - began, PATIENCE) * PENALTY;
}

static void
close_window(struct rail *rail, struct window *window)
{
	struct shm_pipe *pipe = rail_of(rail)->pipe;
	uint32_t index = window->key % WINDOW_SLOTS;

	if (pipe->memory != NULL)
		shut_slot(pipe, &pipe->memory->slots[pipe->side][index], window->key);
	pipe->free_slots |= RTE_BIT64(index);
	free(window);
}

/* The borrower */

static void
post(struct rail *base, const struct move *moves, uint32_t count)
{
	struct shm_rail *rail = rail_of(base);

	for (uint32_t i = 0; i < count; i++)
		rail->moves[(rail->first + rail->count++) % RAIL_DEPTH] = moves[i];
}

/*
 * Two loops that dial at once have two pipes, and may each write to a different one. A loop that
 * dials itself has both ends of one, and lends by `ours`.
 */
static struct shm_pipe *
lending_pipe(const struct shm_pipe *ours, uint64_t id)
{
	const struct shm_hub *hub = wf_shm_hub(ours->pipe.hub);
	struct shm_pipe *found = NULL;

	TABLE_EACH_WITH_KEY(link, &hub->by_name, wf_address_hash(&ours->pipe.there, 0)) {
		struct shm_pipe *pipe = OWNER(link, struct shm_pipe, named);

		if (pipe->id == id && pipe->pipe.alive && (found == NULL || found == ours))
			found = pipe;
	}
	return found;
}

/* The proof shows that the process id has not passed to another. */
static int
copy_by_kernel(const struct shm_pipe *pipe, const struct window_slot *slot, const struct move *move)
{
	uint64_t id = 0;
	const struct iovec to[] = {{&id, sizeof(id)}, {move->local, move->length}};
	/* NOLINTBEGIN(performance-no-int-to-ptr): they are another process's. */
	const struct iovec from[] = {{(void *)(uintptr_t)slot->proof, sizeof(id)},
				     {(void *)(uintptr_t)slot->address, move->length}};
	/* NOLINTEND(performance-no-int-to-ptr) */
	ssize_t length = process_vm_readv(pipe->process, to, 2, from, 2, 0);

	if (length < 0)
		return -errno;
	if (id != pipe->id) {
		memset(move->local, 0, RTE_MAX((size_t)length, sizeof(id)) - sizeof(id));
		return -ESRCH;
	}
	return (size_t)length == sizeof(id) + move->length ? 0 : -EFAULT;
}

static int
copy_from_mapping(struct shm_pipe *pipe, const struct window_slot *slot, const struct move *move)
{
	uint64_t offset = slot->address;
	const struct mapping *mapping;
	int error = wf_mapping_find(pipe, slot->file, slot->inode, &mapping);

	if (error < 0)
		return error;
	if (offset > mapping->length || move->length > mapping->length - offset)
		return -EFAULT;
	memcpy(move->local, mapping->base + offset, move->length);
	return 0;
}

static bool
fetch(const struct shm_rail *rail, const struct move *move)
{
	struct shm_pipe *pipe = lending_pipe(rail->pipe, move->remote.address);
	uint32_t key = move->remote.key & ~KEY_IN_USE;
	struct window_slot *slot;
	bool maps;
	int error;

	if (pipe == NULL || key == 0)
		return false;
	slot = &pipe->memory->slots[!pipe->side][key % WINDOW_SLOTS];
	if (!atomic_compare_exchange_strong(&slot->key, &(uint32_t){key}, key | KEY_IN_USE))
		return false;
	maps = slot->file >= 0;
	error = maps ? copy_from_mapping(pipe, slot, move) : copy_by_kernel(pipe, slot, move);
	if (!atomic_compare_exchange_strong(&slot->key, &(uint32_t){key | KEY_IN_USE}, key)) {
		/* The lender stopped waiting, so these may be bytes that it never lent. */
		memset(move->local, 0, move->length);
		return false;
	}
	/* Any other failure is about these bytes alone. */
	if (error < 0 && error != -EFAULT && error != -ENOMEM && error != -EMFILE)
		pipe->memory->denied[!pipe->side] |= maps ? REACH_MAPPING : REACH_READING;
	return error == 0;
}

static struct tally
collect(struct rail *base)
{
	struct shm_rail *rail = rail_of(base);
	struct tally tally = {0};

	for (uint32_t bytes = 0; rail->count > 0 && bytes < TURN_BYTES; tally.done++) {
		const struct move *move = &rail->moves[rail->first % RAIL_DEPTH];

		if (!fetch(rail, move)) {
			tally.status = WHARF_STATUS_REMOTE_ACCESS;
			break;
		}
		bytes += move->length;
		rail->first++;
		rail->count--;
	}
	return tally;
}

const struct mover_ops wf_shm_mover_ops = {
	.open_rail = open_rail,
	.join_rail = join_rail,
	.close_rail = close_rail,
	.open_window = open_window,
	.close_window = close_window,
	.post = post,
	.collect = collect,
};
