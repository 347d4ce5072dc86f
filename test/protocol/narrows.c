/* A path that drops large packets and says nothing, and what must not be taken for one. */
#include "puppet.h"

#define SIZE 1400
#define FULL 1472

static struct {
	uint32_t most;	    /* Longer packets are dropped. */
	bool spares_trials; /* As if the receiver had no room for the others. */
	bool drops_too_large;
	unsigned int trials;
	unsigned int too_large;
} path;

static bool
meddle(struct sim_datagram *datagram, void *context __rte_unused)
{
	const bool trial = frame_in(datagram, FRAME_PADDING, NULL) != NULL;

	if (trial) {
		CHECK(datagram->length == FULL && frame_in(datagram, FRAME_PING, NULL) != NULL &&
			      frame_in(datagram, FRAME_FLOW, NULL) == NULL,
		      "a trial is not a bare PING of full size");
		path.trials++;
	}
	if (datagram->bytes[0] == 0xdb) {
		path.too_large++;
		return !path.drops_too_large;
	}
	return datagram->length <= path.most || (trial && path.spares_trials);
}

static void
set_up(void)
{
	lab_open();
	lab_deliver(&lab.near, &lab.far);
	lab.meddler = meddle;
	path.most = 1000;
}

TestSuite(narrows, .init = set_up, .fini = lab_close);

static void
check_named(const ticket *request)
{
	AWAIT(request, TIMEOUT);
	cr_assert_eq(request->cause, WHARF_CAUSE_MTU, "%s", wharf_completion_describe(request));
	cr_assert_eq(request->effect, WHARF_EFFECT_UNKNOWN);
}

Test(narrows, are_named_after_a_second_of_trials)
{
	const ticket *write = node_write(&lab.near, SIZE, lab.far.region);

	lab_run(SECOND);
	cr_assert(is_pending(write));
	check_named(write);
	lab_run(ROUND_TRIP);
	cr_assert_geq(path.trials, 32);
	cr_assert_eq(path.too_large, 3);
	cr_assert(node_stats(&lab.near).channels == 0 && node_stats(&lab.far).channels == 0);
	/* What fits still passes. */
	lab_deliver(&lab.near, &lab.far);
}

Test(narrows, are_named_to_a_reader_by_the_side_that_found_them)
{
	check_named(node_read(&lab.near, blank(SIZE), SIZE, lab.far.region));
}

Test(narrows, end_a_read_though_every_too_large_is_lost)
{
	const ticket *read = node_read(&lab.near, blank(SIZE), SIZE, lab.far.region);

	path.drops_too_large = true;
	AWAIT(read, TIMEOUT);
	cr_assert_eq(read->cause, WHARF_CAUSE_NONE);
}

static ticket *
write_for(uint64_t ns)
{
	ticket *write = node_write(&lab.near, SIZE, lab.far.region);

	lab_run(ns);
	cr_assert(is_pending(write) && path.trials > 0);
	return write;
}

static void
check_lands(const ticket *write)
{
	AWAIT(write, OK);
	SAME(lab.far.memory, lab.story, SIZE);
	cr_assert_eq(path.too_large, 0);
}

Test(narrows, that_pass_are_forgiven_each_time)
{
	for (int i = 0; i < 3; i++) {
		const ticket *write;

		path.most = 1000;
		write = write_for(SECOND * 9 / 10);
		path.most = FULL;
		check_lands(write);
	}
}

Test(narrows, are_not_held_against_a_later_request)
{
	ticket *write = write_for(SECOND / 4);

	OK(wharf_cancel(lab.near.endpoint, write));
	lab_run(2 * SECOND);
	write = write_for(ROUND_TRIP);
	path.most = FULL;
	check_lands(write);
}

Test(narrows, are_passed_once_a_complaint_gives_their_size)
{
	const ticket *write = write_for(SECOND * 9 / 10);

	lab_complain(lab.far.address, WHARF_CAUSE_MTU, path.most);
	check_lands(write);
}

Test(narrows, are_not_found_while_trials_are_acknowledged)
{
	const ticket *write;

	path.spares_trials = true;
	write = write_for(3 * SECOND);
	path.most = FULL;
	check_lands(write);
}

Test(narrows, are_not_blamed_when_nothing_passes)
{
	const ticket *write = write_for(SECOND / 2);

	path.most = 0;
	AWAIT(write, TIMEOUT);
	cr_assert(write->cause == WHARF_CAUSE_NONE && path.too_large == 0);
}

Test(narrows, are_not_found_in_heavy_loss)
{
	path.most = FULL;
	wf_sim_faults(lab.network)->loss = 0.4;
	for (int i = 0; i < 500; i++)
		check_lands(node_write(&lab.near, SIZE, lab.far.region));
	cr_assert_gt(path.trials, 0);
}

Test(too_large, ends_only_the_channel_that_it_names_and_is_never_answered,
     .init = puppet_set_up_connected, .fini = lab_close)
{
	uint32_t *ids[] = {&puppet.id, &puppet.remote_id};
	const ticket *send = node_send(&lab.near, 8);

	lab_run(0);
	lab_forget();
	for (size_t i = 0; i < RTE_DIM(ids); i++) {
		++*ids[i];
		puppet_end(PACKET_TOO_LARGE);
		--*ids[i];
	}
	cr_assert(is_pending(send));
	puppet_end(PACKET_TOO_LARGE);
	cr_assert(!is_pending(send));
	check_named(send);
	puppet_end(PACKET_TOO_LARGE);
	cr_assert_eq(lab.logged, 0);
	cr_assert_eq(node_stats(&lab.near).dropped_stray, 3);
}
