/* The sim driver's mover alone. The seeds prove little if it is kinder than a NIC. */
#include <errno.h>
#include <signal.h>

#include <criterion/criterion.h>
#include <criterion/redirect.h>

#include <wharf/region.h>

#include "common/spec.h"
#include "mover.h"
#include "sim/sim.h"

#define BYTES 4096

extern const struct driver wf_sim_driver;

static struct sim_network *network;
static const struct mover_ops *ops;
static struct window *window;
static struct end {
	struct link *link;
	struct queue *queue;
	struct rail *rail;
	struct rail_card card;
	struct pin *pin;
	uint8_t memory[BYTES];
} lender, borrower;

static void
open_end(struct end *end, uint32_t rights)
{
	struct spec spec;

	cr_assert_eq(wf_spec_parse("sim,net=test,offload=1K,pin_limit=5K", &spec), 0);
	cr_assert_eq(wf_sim_driver.open(&spec, &end->link), 0);
	cr_assert_eq(end->link->ops->open_queue(end->link, &end->link->address, &end->queue), 0);
	ops = end->link->mover->ops;
	end->rail = ops->open_rail(end->queue, rights, &end->card);
	cr_assert_eq(ops->pin(end->link, end->memory, BYTES, true, &end->pin), 0);
}

static void
join(const struct end *end, const struct end *other)
{
	struct route route;

	end->queue->ops->route_to(end->queue, &other->queue->address, &route);
	cr_assert(ops->join_rail(end->rail, &route, &other->card));
}

static void
set_up(void)
{
	cr_assert_eq(wf_sim_create("test", 1, &network), 0);
	open_end(&lender, WHARF_ACCESS_WRITE);
	open_end(&borrower, 0);
	join(&lender, &borrower);
	join(&borrower, &lender);
	memset(borrower.memory, 1, BYTES);
	cr_assert_eq(ops->open_window(lender.rail, lender.pin, lender.memory, BYTES,
				      WHARF_ACCESS_WRITE, &window),
		     0);
}

TestSuite(mover, .init = set_up, .timeout = 60);

static void
post_write(const struct pin *pin, size_t offset)
{
	const struct move move = {MOVE_WRITE, BYTES, borrower.memory + offset, pin, *window, 0, 0};

	ops->post(borrower.rail, &move, 1);
}

static bool
step(void)
{
	return wf_sim_advance(network, wf_sim_next_in_flight_ns(network));
}

static struct tally
finish(void)
{
	while (step())
		continue;
	return ops->collect(borrower.rail);
}

Test(mover, window_that_closes_midway_breaks_both_ends)
{
	post_write(borrower.pin, 0);
	step();
	ops->close_window(lender.rail, window);
	cr_assert_eq(finish().status, WHARF_STATUS_REMOTE_ACCESS);
	cr_assert(lender.memory[0] == 1 && lender.memory[BYTES - 1] == 0);
	cr_assert_eq(
		ops->open_window(lender.rail, NULL, lender.memory, 1, WHARF_ACCESS_WRITE, &window),
		-EPIPE);
}

Test(mover, write_lands_after_its_borrower_has_closed)
{
	post_write(borrower.pin, 0);
	ops->close_rail(borrower.rail);
	cr_assert_eq(lender.memory[0], 0);
	while (step())
		continue;
	cr_assert_arr_eq(lender.memory, borrower.memory, BYTES);
}

Test(mover, lost_answer_is_a_timeout_and_makes_the_loop_due)
{
	const uint64_t began = wf_sim_now_ns(network);

	cr_assert_eq(wf_sim_cut(network, &lender.queue->address, NULL), 0);
	post_write(borrower.pin, 0);
	while (wf_sim_next_in_queue_ns(borrower.queue) > wf_sim_now_ns(network))
		cr_assert(step());
	cr_assert_geq(wf_sim_now_ns(network) - began, SIM_RAIL_TIMEOUT_NS);
	cr_assert_eq(ops->collect(borrower.rail).status, WHARF_STATUS_TIMEOUT);
	cr_assert_eq(lender.memory[BYTES - 1], 1);
}

Test(mover, pins_stop_at_the_limit)
{
	struct pin *pin;

	cr_assert_eq(ops->pin(lender.link, lender.memory, 1025, false, &pin), -ENOMEM);
	cr_assert_eq(ops->pin(lender.link, lender.memory, 1024, false, &pin), 0);
}

#define FORBIDDEN(name, deed)                                                                      \
	Test(mover, aborts_on_##name, .signal = SIGABRT)                                           \
	{                                                                                          \
		cr_redirect_stderr();                                                              \
		deed;                                                                              \
	}

FORBIDDEN(a_move_outside_its_pin, post_write(borrower.pin, 1))
FORBIDDEN(a_long_write_with_no_pin, post_write(NULL, 0))
FORBIDDEN(a_pin_of_another_device, post_write(lender.pin, 0))
FORBIDDEN(too_many_moves, for (int i = 0; i <= RAIL_DEPTH; i++) post_write(borrower.pin, 0))
FORBIDDEN(unpinning_under_a_window, ops->unpin(lender.link, lender.pin))
FORBIDDEN(closing_a_rail_before_its_window, ops->close_rail(lender.rail))
FORBIDDEN(closing_a_queue_before_its_rail, lender.link->ops->close_queue(lender.link, lender.queue))
