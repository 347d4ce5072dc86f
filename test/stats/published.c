/* What loops and owners publish, and that reading it leaves them alone. */
#include <unistd.h>

#include <wharf/queue_owner.h>

#include "core/loop.h"
#include "rows.h"

SUITE(published);

/* Unlike EVENTUALLY(), it runs no loop. */
#define UNAIDED(condition)                                                                         \
	for (uint64_t deadline = now_us() + PATIENCE_US; !(condition); usleep(2000))               \
	CHECK(now_us() < deadline, "never true: %s", #condition)

static uint64_t
figure_of(const struct side *side, const char *kind, const char *figure)
{
	return FIND(kind, .parent = id_of(side), .figure = figure).sum;
}

static bool
is_up_to_date(const struct side *side)
{
	return FIND("loop", name_of(side), .figure = "bytes_sent").sum ==
	       side_stats(side).bytes_sent;
}

Test(published, each_kind_is_there_from_its_opening_to_its_closing)
{
	START();
	cr_assert(FIND("device").count == 2 && FIND("loop").count == 2);
	cr_assert_eq(FIND("loop", .flags = WHARF_STATS_EVERY_PROCESS).count, 2);
	EXCHANGE(client, server, 5000);
	EVENTUALLY(FIND("peer", name_of(server), id_of(client), "bytes_sent").sum > 5000);
	EVENTUALLY(FIND("device", .figure = "bytes_received").sum > 5000);
	EVENTUALLY(FIND("endpoint").count == 2 && FIND("cq").count == 2);

	side_close(client);
	cr_assert(FIND("loop").count == 1 && FIND("device", .figure = "loops").sum == 1);
	cr_assert_gt(FIND("device", .figure = "bytes_sent").sum, 5000);
	EVENTUALLY(FIND("peer").count == 0 && FIND("device", .figure = "channels").sum == 0);
	fixture_stop();
	cr_assert_null(wf_board_hold(0));
}

/* Whoever ran them last has gone to sleep by then. */
Test(published, the_last_of_the_traffic_comes_out_with_no_help)
{
	START();
	EXCHANGE(client, server, 5000);
	UNAIDED(figure_of(client, "peer", "bytes_sent") > 5000 && is_up_to_date(client));
}

Test(published, depths_of_endpoints_and_completion_queues)
{
	/* An idle channel's end would bring the figures up to date, though late. */
	START(.server.loop.idle_timeout_us = WHARF_FOREVER,
	      .client.loop.idle_timeout_us = WHARF_FOREVER, .server.endpoint.receive_depth = 16,
	      .client.cq.depth = 100);
	for (int i = 0; i < 5; i++)
		post_receive(client, blank(8), 8);
	for (int i = 0; i < 3; i++)
		SUCCEEDS(post_send(client, noise(8), 8));
	EVENTUALLY(figure_of(client, "endpoint", "receives") == 5 &&
		   figure_of(server, "endpoint", "held_messages") == 3);
	cr_assert_eq(figure_of(server, "endpoint", "held_bytes"), 24);
	cr_assert_eq(figure_of(server, "endpoint", "receive_depth"), 16);
	cr_assert_eq(figure_of(client, "cq", "depth"), 100);

	for (int i = 0; i < 2; i++)
		post_receive(server, blank(8), 8);
	UNAIDED((wharf_loop_poll(server->loop), figure_of(server, "cq", "completions") == 2));
	sides_turn();
	UNAIDED((wharf_loop_poll(server->loop), figure_of(server, "cq", "completions") == 0));
}

/* A reader that took either lock would never come back. */
Test(published, reading_needs_no_lock_of_a_loop_or_its_device)
{
	START();
	EXCHANGE(client, server, 8);
	EVENTUALLY(FIND("peer").count == 2);
	pthread_mutex_lock(&client->device->mutex);
	wf_lock(&client->device->report.lock);
	wf_lock(&client->loop->lock);
	cr_assert_eq(FIND("peer").count, 2);
	cr_assert_eq(FIND("peer", .flags = WHARF_STATS_EVERY_PROCESS).count, 2);
	wf_unlock(&client->loop->lock);

	/* Nor does a loop wait for its siblings. It tells its device later. */
	EXCHANGE(client, server, 5000);
	EVENTUALLY(figure_of(client, "peer", "bytes_sent") > 5000);
	wf_unlock(&client->device->report.lock);
	pthread_mutex_unlock(&client->device->mutex);
	UNAIDED(FIND("device", .figure = "bytes_sent").sum > 5000);
}

Test(published, an_idle_loop_stops_waking_for_it)
{
	struct wharf_device *device;
	struct wharf_loop *loop;
	struct wharf_cq *cq;
	struct found last;

	OK(wharf_device_open("udp,ip=127.0.0.1", NULL, &device));
	for (int i = 0; i < 2; i++) {
		OK(wharf_loop_open(device, NULL, &loop));
		OK(wharf_cq_open(loop, NULL, &cq));
	}
	UNAIDED(FIND("cq").count == 2);
	UNAIDED((last = FIND("loop"), usleep(3 * SHEET_PERIOD_NS / MICROSECOND),
		 FIND("loop").time_ns == last.time_ns));
	OK(wharf_device_close(device));
}

/* The crowd's channels are those of the priorities of a few loops. */
Test(published, a_busy_peer_wins_a_place_among_more_than_fit)
{
	const unsigned int priorities = WIRE_CLASS_MAX + 1;
	const unsigned int loops = REPORT_PEERS / priorities + 1;
	const uint64_t channels = (uint64_t)loops * priorities + 1;

	START(.spare_loops = loops);
	for (unsigned int i = 0; i < loops; i++) {
		struct side *side = side_open(client->device, (struct side_options){0});

		OK(wharf_loop_move(side->loop, NULL));
		side_aim(side, server);
		for (unsigned int priority = 0; priority < priorities; priority++)
			SUCCEEDS(ASK(
				side_beside(side,
					    (struct wharf_endpoint_options){.priority = priority}),
				NOP));
	}
	EVENTUALLY(FIND("peer", .parent = id_of(server)).count == REPORT_PEERS);
	EVENTUALLY((SUCCEEDS(ASK(client, NOP)),
		    FIND("peer", name_of(client), id_of(server)).count == 1));
	cr_assert_eq(FIND("peer", .parent = id_of(server)).count, REPORT_PEERS);
	cr_assert_eq(FIND("loop", name_of(server), .figure = "channels").sum, channels);
}

Test(published, an_owner_shows_the_queues_that_changed_last)
{
	struct wharf_queue_client *caller;
	struct wharf_queue_owner *owner;
	struct wharf_queue *queue;
	char name[WHARF_QUEUE_NAME_MAX + 1];

	START();
	OK(wharf_queue_owner_open(server->loop, NULL, &owner));
	OK(wharf_queue_owner_create(owner, "first", NULL));
	UNAIDED(FIND("queue", "first").count == 1);
	for (int i = 0; i < 200; i++) {
		snprintf(name, sizeof(name), "%0*d", WHARF_QUEUE_NAME_MAX, i);
		OK(wharf_queue_owner_create(owner, name, NULL));
	}
	UNAIDED(FIND("owner", .figure = "queues").sum == 201);
	cr_assert(FIND("queue").count == 128 && FIND("queue", name).count == 1);
	cr_assert_eq(FIND("queue", "first").count, 0);

	OK(wharf_queue_client_open(client->loop, name_of(server), NULL, &caller));
	OK(wharf_queue_attach(caller, "first", NULL, &queue));
	OK(wharf_queue_enqueue(queue, "entry", 5, WHARF_FOREVER));
	UNAIDED(FIND("queue", "first", .figure = "bytes").sum == 5);
	OK(wharf_queue_owner_destroy(owner, name));
	UNAIDED(FIND("queue", name).count == 0);
	OK(wharf_queue_client_close(caller));
	OK(wharf_queue_owner_close(owner));
	cr_assert_eq(FIND("owner").count + FIND("queue").count, 0);
}

Test(published, nothing_is_if_the_device_says_so_or_is_simulated)
{
	static const char *const specs[] = {"udp,ip=127.0.0.1,publish=0", "sim"};

	for (size_t i = 0; i < RTE_DIM(specs); i++) {
		struct wharf_queue_owner *owner;
		struct wharf_device *device;
		struct wharf_loop *loop;

		OK(wharf_device_open(specs[i], NULL, &device));
		OK(wharf_loop_open(
			device,
			&(struct wharf_loop_options){.size = sizeof(struct wharf_loop_options),
						     .listen = ":0"},
			&loop));
		OK(wharf_queue_owner_open(loop, NULL, &owner));
		cr_assert_null(wf_board_hold(0), "%s", specs[i]);
		OK(wharf_queue_owner_close(owner));
		OK(wharf_device_close(device));
	}
}
