/* Every call of the mover's, with windows and without, by the extended calls and the classic. */
#include <sys/mman.h>

#include "driver_rig.h"

RIG_SUITE(mover);

#define ALL_RIGHTS (WHARF_ACCESS_READ | WHARF_ACCESS_WRITE | WHARF_ACCESS_ATOMIC)
#define PAGE	   (4 * KIB)

/* Each test's body is run in each of these ways. */
#define EACH_WAY(name)                                                                             \
	static void name##_body(void);                                                             \
	Test(mover, name)                                                                          \
	{                                                                                          \
		run_each_way(name##_body);                                                         \
	}                                                                                          \
	static void name##_body(void)

struct rails {
	struct rail *lent;
	struct rail *borrowed;
};

static const struct mover_ops *ops;
static struct bare *lender;
static struct bare *borrower;
static bool has_windows;

static void
open_ends(const char *keys)
{
	lender = rig_open(NEAR ",buffers=64", keys);
	borrower = rig_open(FAR ",buffers=64", keys);
	ops = lender->device->link->mover->ops;
	has_windows = strstr(keys, "windows=0") == NULL;
}

static void
run_each_way(void (*body)(void))
{
	static const char *const ways[] = {"", "classic=1", "windows=0"};

	for (size_t i = 0; i < RTE_DIM(ways); i++) {
		open_ends(ways[i]);
		body();
	}
}

static struct rails
join(uint32_t rights)
{
	struct route to_lender = rig_route(borrower, lender->address);
	struct route to_borrower = rig_route(lender, borrower->address);
	struct rail_card cards[2];
	struct rails rails = {ops->open_rail(lender->queue, rights, &cards[0]),
			      ops->open_rail(borrower->queue, 0, &cards[1])};

	cr_assert(rails.lent != NULL && rails.borrowed != NULL);
	cr_assert(ops->join_rail(rails.borrowed, &to_lender, &cards[0]));
	cr_assert(ops->join_rail(rails.lent, &to_borrower, &cards[1]));
	return rails;
}

static void
part(struct rails rails)
{
	ops->close_rail(rails.lent);
	ops->close_rail(rails.borrowed);
}

static struct pin *
pin(const struct bare *bare, void *base, size_t length, bool writable)
{
	struct pin *made;

	OK(ops->pin(bare->device->link, base, length, writable, &made));
	return made;
}

static void
unpin(const struct bare *bare, struct pin *pinned)
{
	ops->unpin(bare->device->link, pinned);
}

static struct window *
lend(struct rails rails, const struct pin *pinned, void *base, size_t length, uint32_t rights)
{
	struct window *window;

	OK(ops->open_window(rails.lent, pinned, base, length, rights, &window));
	return window;
}

static struct move
move_of(enum move_op op, const struct pin *local, const struct window *window, int64_t offset,
	uint32_t length)
{
	return (struct move){.op = op,
			     .length = length,
			     .local = local->base,
			     .pin = local,
			     .remote = {window->address + offset, window->key}};
}

/* It sleeps as a loop does, so a wake-up that is lost fails the test. */
static struct tally
finish(struct rails rails, uint32_t count)
{
	struct tally total = {0};

	for (;;) {
		struct tally more = ops->collect(rails.borrowed);

		total.done += more.done;
		total.status = more.status;
		if (total.done >= count || total.status != WHARF_STATUS_OK)
			return total;
		if (borrower->queue->ops->arm(borrower->queue))
			cr_assert(bare_is_ready(borrower, PATIENCE_US / MILLISECOND_US));
	}
}

static enum wharf_status
outcome(struct rails rails, struct move move)
{
	struct tally tally;

	ops->post(rails.borrowed, &move, 1);
	tally = finish(rails, 1);
	cr_assert_eq(tally.done, tally.status == WHARF_STATUS_OK);
	return tally.status;
}

#define MOVES(rails, move, expected) cr_assert_eq(outcome(rails, move), WHARF_STATUS_##expected)

EACH_WAY(bytes_move_both_ways_through_any_kind_of_window)
{
	const size_t length = 70001;
	uint8_t *memory = blank(length + 6);
	uint8_t *source = noise(length);
	uint8_t *sink = blank(length);
	struct pin *whole = pin(lender, memory, length + 6, true);
	struct pin *exact = pin(lender, memory + 3, length, true);
	const struct pin *const kinds[] = {NULL, whole, exact};
	struct pin *from = pin(borrower, source, length, false);
	struct pin *to = pin(borrower, sink, length, true);
	struct rails rails = join(ALL_RIGHTS);

	cr_assert_eq(rails.borrowed->max_move, 8 * MIB);
	for (size_t i = 0; i < RTE_DIM(kinds); i++) {
		struct window *window = lend(rails, kinds[i], memory + 3, length, ALL_RIGHTS);

		cr_assert_neq(window->address, (uintptr_t)memory + 3);
		cr_assert_eq(window->address % PAGE, ((uintptr_t)memory + 3) % PAGE);
		bytes_fill(source, length, i);
		MOVES(rails, move_of(MOVE_WRITE, from, window, 0, length), OK);
		MOVES(rails, move_of(MOVE_READ, to, window, 0, length), OK);
		SAME(memory + 3, source, length);
		SAME(sink, source, length);
		ops->close_window(rails.lent, window);
	}
	UNTOUCHED(memory, 3);
	UNTOUCHED(memory + 3 + length, 3);
	part(rails);
	unpin(lender, whole);
	unpin(lender, exact);
	unpin(borrower, from);
	unpin(borrower, to);
}

EACH_WAY(a_full_rail_of_inline_writes_lands_in_order)
{
	struct rails rails = join(WHARF_ACCESS_WRITE);
	uint32_t length = rails.borrowed->inline_bytes;
	uint8_t *memory = blank(RAIL_DEPTH + length);
	uint8_t *sources = blank(DRIVER_BURST * length);
	struct window *window = lend(rails, NULL, memory, RAIL_DEPTH + length, WHARF_ACCESS_WRITE);
	struct move moves[DRIVER_BURST];

	cr_assert_geq(length, 64);
	for (int round = 0; round < 2; round++) {
		/* Each covers all but the first byte of the last. */
		for (int i = 0; i < RAIL_DEPTH; i++) {
			moves[i % DRIVER_BURST] =
				(struct move){.op = MOVE_WRITE,
					      .length = length,
					      .local = memset(sources + i % DRIVER_BURST * length,
							      i + round, length),
					      .remote = {window->address + i, window->key}};
			if ((i + 1) % DRIVER_BURST == 0)
				ops->post(rails.borrowed, moves, DRIVER_BURST);
		}
		cr_assert_eq(finish(rails, RAIL_DEPTH).done, RAIL_DEPTH);
		for (int i = 0; i < RAIL_DEPTH; i++)
			cr_assert_eq(memory[i], i + round);
	}
	rig_settle(borrower);
	ops->close_window(rails.lent, window);
	part(rails);
}

EACH_WAY(atomics_give_the_old_value)
{
	uint64_t *word = zeroed(2 * sizeof(*word));
	uint64_t *old = zeroed(sizeof(*old));
	struct pin *result = pin(borrower, old, sizeof(*old), true);
	struct rails rails = join(WHARF_ACCESS_ATOMIC);
	struct window *window = lend(rails, NULL, word, 2 * sizeof(*word), WHARF_ACCESS_ATOMIC);
	struct move move = move_of(MOVE_ADD, result, window, 0, sizeof(*word));
	struct tally tally;

	cr_assert(lender->device->link->mover->has_atomics);
	*word = 40;
	move.operand = 2;
	MOVES(rails, move, OK);
	cr_assert(*old == 40 && *word == 42);
	move.op = MOVE_COMPARE_SWAP;
	move.compare = 41;
	MOVES(rails, move, OK);
	cr_assert(*old == 42 && *word == 42);
	move.compare = 42;
	MOVES(rails, move, OK);
	cr_assert(*old == 42 && *word == 2);

	/* The classic call refuses to post it, and otherwise the lender's device refuses it. */
	ops->post(rails.borrowed, &move, 1);
	move.remote.address++;
	ops->post(rails.borrowed, &move, 1);
	tally = finish(rails, 2);
	cr_assert_eq(tally.done, 1);
	cr_assert_eq(tally.status, wf_verbs_link(borrower->device->link)->classic ?
					   WHARF_STATUS_ABORTED :
					   WHARF_STATUS_REMOTE_OPERATION);
	rig_settle(borrower);
	ops->close_window(rails.lent, window);
	part(rails);
	unpin(borrower, result);
}

/* A window on the middle of three pinned pages, on a rail of its own, and a move that it stops. */
static void
trespass(uint32_t rail_rights, uint32_t rights, enum move_op op, int offset, uint32_t length,
	 enum wharf_status expected)
{
	uint8_t *memory = blank(3 * PAGE);
	struct pin *whole = pin(lender, memory, 3 * PAGE, true);
	struct pin *local = pin(borrower, noise(2 * PAGE), 2 * PAGE, true);
	struct rails rails = join(rail_rights);
	struct window *window = lend(rails, whole, memory + PAGE, PAGE, rights);

	cr_assert_eq(outcome(rails, move_of(op, local, window, offset, length)), expected,
		     "op %d at %d", op, offset);
	UNTOUCHED(memory, 3 * PAGE);
	ops->close_window(rails.lent, window);
	part(rails);
	unpin(lender, whole);
	unpin(borrower, local);
}

EACH_WAY(a_window_opens_just_its_bytes_with_just_its_rights)
{
	const enum wharf_status denied = WHARF_STATUS_REMOTE_ACCESS;

	trespass(ALL_RIGHTS, ALL_RIGHTS, MOVE_WRITE, -1, 1, denied);
	trespass(ALL_RIGHTS, ALL_RIGHTS, MOVE_WRITE, 0, PAGE + 1, denied);
	trespass(ALL_RIGHTS, ALL_RIGHTS, MOVE_READ, PAGE, 1, denied);
	trespass(ALL_RIGHTS, WHARF_ACCESS_READ, MOVE_WRITE, 0, 8, denied);
	trespass(ALL_RIGHTS, WHARF_ACCESS_WRITE, MOVE_READ, 0, 8, denied);
	trespass(ALL_RIGHTS, READ_WRITE, MOVE_ADD, 0, 8, denied);
	trespass(WHARF_ACCESS_READ, READ_WRITE, MOVE_WRITE, 0, 8, WHARF_STATUS_REMOTE_OPERATION);
}

EACH_WAY(a_closed_window_breaks_only_the_rail_that_uses_it)
{
	uint8_t *memory = blank(PAGE);
	struct pin *whole = pin(lender, memory, PAGE, true);
	struct pin *local = pin(borrower, noise(8), 8, true);
	struct rails healthy = join(READ_WRITE);
	struct rails doomed = join(READ_WRITE);
	struct window *kept = lend(healthy, whole, memory, PAGE, READ_WRITE);
	struct window *window = lend(doomed, whole, memory, PAGE, READ_WRITE);
	const struct window stale = *window;
	struct move moves[4];
	struct tally tally;
	int error;

	/* The next one is the same window, used again. */
	ops->close_window(doomed.lent, window);
	window = lend(doomed, whole, memory, PAGE, READ_WRITE);
	for (int i = 0; i < 4; i++)
		moves[i] = move_of(MOVE_WRITE, local, i == 2 ? &stale : window, 8 * i, 8);
	ops->post(doomed.borrowed, moves, 4);
	tally = finish(doomed, 4);
	cr_assert(tally.done == 2 && tally.status == WHARF_STATUS_REMOTE_ACCESS);
	SAME(memory + 8, local->base, 8);
	UNTOUCHED(memory + 16, PAGE - 16);
	MOVES(doomed, moves[0], REMOTE_ACCESS);
	rig_settle(borrower);

	/* The lender learns of it only if it has work of its own for the queue pair. */
	ops->close_window(doomed.lent, window);
	error = ops->open_window(doomed.lent, whole, memory, PAGE, READ_WRITE, &window);
	cr_assert_eq(error, has_windows ? -EPIPE : 0);
	if (error == 0)
		ops->close_window(doomed.lent, window);
	part(doomed);

	MOVES(healthy, move_of(MOVE_WRITE, local, kept, 16, 8), OK);
	SAME(memory + 16, local->base, 8);
	rig_deliver(borrower, lender);
	ops->close_window(healthy.lent, kept);
	part(healthy);
	/* No window is left bound on it, which would keep it registered. */
	cr_assert_eq(ibv_dereg_mr(wf_verbs_pin_of(whole)->mr), 0);
	free(whole);
	unpin(borrower, local);
}

Test(mover, a_key_is_for_one_rail_and_a_pin_has_none)
{
	uint8_t *memory = blank(PAGE);
	struct rails rails[3];
	struct window *window;
	struct pin *whole;
	struct pin *local;
	struct move move;

	open_ends("");
	whole = pin(lender, memory, PAGE, true);
	local = pin(borrower, noise(8), 8, false);
	for (size_t i = 0; i < RTE_DIM(rails); i++)
		rails[i] = join(READ_WRITE);
	/* Past the 256 keys that one window has. */
	for (int i = 0; i < 300; i++)
		ops->close_window(rails[0].lent, lend(rails[0], whole, memory, PAGE, READ_WRITE));
	window = lend(rails[0], whole, memory, PAGE, READ_WRITE);
	move = move_of(MOVE_WRITE, local, window, 0, 8);
	MOVES(rails[1], move, REMOTE_ACCESS);
	move.remote.key = wf_verbs_pin_of(whole)->mr->lkey;
	MOVES(rails[2], move, REMOTE_ACCESS);
	UNTOUCHED(memory, PAGE);
	MOVES(rails[0], move_of(MOVE_WRITE, local, window, 0, 8), OK);
	/* That pin is not writable. */
	MOVES(rails[0], move_of(MOVE_READ, local, window, 0, 8), LOCAL_FAULT);
	ops->close_window(rails[0].lent, window);
	for (size_t i = 0; i < RTE_DIM(rails); i++)
		part(rails[i]);
	unpin(lender, whole);
	unpin(borrower, local);
}

EACH_WAY(read_only_pages_can_be_lent_for_reading_alone)
{
	uint8_t *memory = mmap(NULL, PAGE, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	struct pin *local = pin(borrower, blank(PAGE), PAGE, true);
	struct rails rails = join(READ_WRITE);
	struct pin *kinds[2] = {NULL};
	struct window *window;
	struct pin *refused;

	bytes_fill(memory, PAGE, 1);
	cr_assert_eq(mprotect(memory, PAGE, PROT_READ), 0);
	kinds[1] = pin(lender, memory, PAGE, false);
	for (size_t i = 0; i < RTE_DIM(kinds); i++) {
		window = lend(rails, kinds[i], memory, PAGE, WHARF_ACCESS_READ);
		memset(local->base, 0, PAGE);
		MOVES(rails, move_of(MOVE_READ, local, window, 0, PAGE), OK);
		SAME(local->base, memory, PAGE);
		ops->close_window(rails.lent, window);
		REFUSED(ops->open_window(rails.lent, kinds[i], memory, PAGE, READ_WRITE, &window),
			i == 0 ? EFAULT : EACCES, "bytes");
	}
	unpin(lender, kinds[1]);
	REFUSED(ops->pin(lender->device->link, memory, PAGE, true, &refused), EFAULT, "mapped");
	munmap(memory, PAGE);
	part(rails);
	unpin(borrower, local);
}

Test(mover, the_limit_on_locked_memory_is_told_and_closing_makes_room)
{
	uint8_t *memory = blank(4 * MIB);
	struct window *window;
	struct rails rails;
	struct pin *refused;

	open_ends("");
	rails = join(READ_WRITE);
	rig_limit_locking(4 * MIB);
	REFUSED(ops->pin(lender->device->link, memory, 4 * MIB, true, &refused), ENOMEM,
		"ulimit -l");
	REFUSED(ops->open_window(rails.lent, NULL, memory, 4 * MIB, READ_WRITE, &window), ENOMEM,
		"ulimit -l");
	for (int i = 0; i < 4; i++) {
		ops->close_window(rails.lent, lend(rails, NULL, memory, MIB, READ_WRITE));
		unpin(lender, pin(lender, memory, MIB, true));
	}
	rig_limit_locking(0);
	REFUSED(ops->pin(lender->device->link, memory, 1, true, &refused), ENOMEM, "ulimit -l");
	part(rails);
}

Test(mover, a_lender_that_is_gone_times_out_and_a_wrong_card_joins_nothing)
{
	uint8_t *memory = blank(PAGE);
	struct move move;
	struct window *window;
	struct rail_card card;
	struct route route;
	struct rails rails;
	struct pin *local;
	struct rail *rail;

	open_ends("ack_timeout=10");
	local = pin(borrower, memory, PAGE, true);
	rails = join(READ_WRITE);
	window = lend(rails, NULL, memory, PAGE, READ_WRITE);
	move = move_of(MOVE_READ, local, window, 0, 8);
	ops->close_window(rails.lent, window);
	ops->close_rail(rails.lent);
	MOVES(rails, move, TIMEOUT);
	ops->close_rail(rails.borrowed);

	rail = ops->open_rail(borrower->queue, 0, &card);
	route = rig_route(borrower, lender->address);
	cr_assert_not(ops->join_rail(rail, &route, &(struct rail_card){0}));
	ops->close_rail(rail);
	unpin(borrower, local);
}

Test(mover, a_rail_that_is_closed_under_way_touches_nothing_more)
{
	uint8_t *source = noise(MIB);
	uint8_t *sink = blank(MIB);
	struct move moves[4];
	struct window *window;
	struct rails rails;
	struct pin *local;

	open_ends("");
	local = pin(borrower, sink, MIB, true);
	rails = join(WHARF_ACCESS_READ);
	window = lend(rails, NULL, source, MIB, WHARF_ACCESS_READ);
	for (size_t i = 0; i < RTE_DIM(moves); i++)
		moves[i] = move_of(MOVE_READ, local, window, 0, MIB);
	/* So that the replies are on their way when it closes. */
	shell("tc qdisc add dev veth0 root netem delay 200ms limit 5000");
	ops->post(rails.borrowed, moves, RTE_DIM(moves));
	ops->close_rail(rails.borrowed);
	memset(sink, BLANK, MIB);
	/* It follows them on the wire. */
	rig_deliver(lender, borrower);
	UNTOUCHED(sink, MIB);
	shell("tc qdisc delete dev veth0 root");
	rig_settle(borrower);
	ops->close_window(rails.lent, window);
	ops->close_rail(rails.lent);
	unpin(borrower, local);
}

Test(mover, a_window_that_closes_in_the_middle_of_a_write_stops_it)
{
	const size_t length = 8 * MIB;
	uint8_t *memory = blank(length);
	struct window *window;
	struct rails rails;
	struct pin *local;
	struct move move;

	open_ends("ack_timeout=18");
	local = pin(borrower, memset(zeroed(length), 1, length), length, false);
	rails = join(WHARF_ACCESS_WRITE);
	window = lend(rails, NULL, memory, length, WHARF_ACCESS_WRITE);
	move = move_of(MOVE_WRITE, local, window, 0, length);
	/* Soft-RoCE sends 128 packets for each round trip, so the write would take seconds. */
	shell("tc qdisc add dev veth0 root netem delay 200ms");
	ops->post(rails.borrowed, &move, 1);
	AWAIT(*(volatile uint8_t *)memory == 1);
	ops->close_window(rails.lent, window);
	memset(memory, BLANK, length);
	cr_assert_eq(finish(rails, 1).status, WHARF_STATUS_REMOTE_ACCESS);
	UNTOUCHED(memory, length);
	shell("tc qdisc delete dev veth0 root");
	part(rails);
	unpin(borrower, local);
}
