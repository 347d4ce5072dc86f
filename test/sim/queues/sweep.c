/*
 * One entry goes from a producer to a waiting consumer, on a perfect network, with a small one
 * behind it to show the order. A mishap follows a chosen datagram, and the run then ends as any
 * does.
 */
#include "world.h"

#define VARIANTS ((uint64_t)SHAPE_COUNT * VICTIM_COUNT * MISHAP_COUNT)

static const struct {
	uint64_t length;
	uint32_t pieces;
} shapes[SHAPE_COUNT] = {
	[SHAPE_SMALL] = {100, 0},
	[SHAPE_LISTED] = {3 * WHARF_QUEUE_SMALL_MAX, FETCH_PIECES + 40},
	[SHAPE_LARGE] = {2 * CHUNK_BYTES + 5000, FETCH_PIECES + 40},
};

uint64_t
sweep_case(enum shape shape, enum victim victim, enum mishap mishap, uint64_t step)
{
	return 1 + step * VARIANTS + (shape * VICTIM_COUNT + victim) * MISHAP_COUNT + mishap;
}

static struct handle *
join(struct node *node)
{
	struct handle *handle = attach(client_open(node, 4), world.names, 0, true);

	CHECK(handle != NULL, "progress", "no client can attach");
	return handle;
}

static void
set_up(void)
{
	world.plan = (struct plan){
		.turn_ns = MICROSECOND, .timeout_ns = SECOND, .memory_bytes = 64 * MIB};
	wf_sim_faults(trial.network)->delay_ns = 10 * MICROSECOND;
	world.node_count = VICTIM_COUNT;
	ARRAY_EACH(node, world.nodes, world.node_count)
		*node = (struct node){.mtu = DRIVER_MTU_MAX, .window = 256};
	world.name_count = 1;
	strcpy(world.names->text, "swept");
	cluster_open();
	create(NULL, world.names,
	       (struct wharf_queue_options){.size = sizeof(struct wharf_queue_options),
					    .depth = 2,
					    .max_bytes = 16 * MIB});
}

static void
post_forever(struct request *request)
{
	request->timeout_us = WHARF_FOREVER;
	post(request, 1);
}

static bool
is_over(const struct handle *producer, const struct handle *consumer)
{
	return producer->pending[PRODUCING] + consumer->pending[CONSUMING] == 0 &&
	       producer->queue->info.dequeued == 2 && world.owner.info.unfinished == 0;
}

struct course
sweep_run(uint64_t number, struct coverage *coverage)
{
	uint64_t variant = (number - 1) % VARIANTS, after = (number - 1) / VARIANTS;
	enum shape shape = variant / MISHAP_COUNT / VICTIM_COUNT;
	enum victim victim = variant / MISHAP_COUNT % VICTIM_COUNT;
	enum mishap mishap = variant % MISHAP_COUNT;
	const struct cutting cutting = {shapes[shape].pieces, LAYOUT_APART};
	struct handle *producer, *consumer;
	struct course course = {0};
	uint64_t first, until_ns;

	scenario_begin(number, SIM_PROGRAM " --filter 'sweep/*'", coverage);
	/* So that every case of a shape has the same datagrams, up to its mishap. */
	trial.chance = shape;
	set_up();
	producer = join(&world.nodes[VICTIM_PRODUCER]);
	consumer = join(&world.nodes[VICTIM_CONSUMER]);
	pass(10 * MILLISECOND);
	first = wf_sim_stats(trial.network)->sent;
	world.ambush.after = after != 0 ? first + after : 0;
	world.ambush.victim = &world.nodes[victim];
	world.ambush.mishap = mishap;
	post_forever(make_dequeue(consumer, shapes[shape].length, cutting));
	post_forever(make_dequeue(consumer, 1, (struct cutting){0}));
	post_forever(make_enqueue(producer, shapes[shape].length, cutting));
	post_forever(make_enqueue(producer, 1, (struct cutting){0}));
	until_ns = now_ns() + 3 * world.plan.timeout_ns;
	while (now_ns() < until_ns && !is_over(producer, consumer)) {
		step(until_ns);
		tend(now_ns());
		course.over = wf_sim_stats(trial.network)->sent - first;
		if (producer->queue->info.enqueued == 0)
			course.stored = course.over;
	}
	CHECK(after != 0 || is_over(producer, consumer), "progress", "the transfer never ended");
	/* The last datagram is followed by keep-alives. */
	pass(3 * world.plan.timeout_ns);
	CHECK(world.ambush.after == 0 || after > course.over, "set-up", "the mishap never came");
	world.ambush.after = 0;
	scenario_end();
	return course;
}
