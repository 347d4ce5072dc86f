/* The scene of an owner of queues, and a client. */
#include "../protocol/lab.h"
#include "scenes.h"
#include "wrap.h"

#define NAME                                                                                       \
	"j\xc3\xb6"                                                                                \
	"bs"
#define TOKEN	    "open sesame"
#define CHUNK_BYTES (2 * MIB)

#define OPTIONS(name, ...)                                                                         \
	(&(struct wharf_queue_##name){.size = sizeof(struct wharf_queue_##name), __VA_ARGS__})
#define REQUEST(operation, ...)                                                                    \
	((struct wharf_queue_request){                                                             \
		.op = WHARF_QUEUE_OP_##operation, .queue = queue, __VA_ARGS__})

static struct wharf_queue_owner *owner;
static struct wharf_queue_client *client;
static struct wharf_queue *queue;

static void
serve(void)
{
	if (owner != NULL)
		wharf_queue_owner_serve(owner, 0);
	lab_run(ONE_WAY);
}

/* A client blocks only here, so this runs the rest of the world. */
WRAP(int, wharf_cq_wait, struct wharf_cq *cq, struct wharf_completion *completions,
     unsigned int count, uint64_t timeout_us)
{
	if (timeout_us != 0)
		serve();
	return real_wharf_cq_wait(cq, completions, count, 0);
}

static struct wharf_queue_completion
await(int error)
{
	struct wharf_queue_completion completion;

	cr_assert_eq(wharf_queue_client_wait(client, &completion, 1, WHARF_FOREVER), 1);
	cr_assert_eq(completion.error, error, "%s", wharf_queue_completion_describe(&completion));
	return completion;
}

static struct wharf_queue_completion
transact(struct wharf_queue_request request, int error)
{
	OK(wharf_queue_client_post(client, &request, 1));
	return await(error);
}

static void
move_small_entries(void)
{
	char room[16];
	uint64_t claim;

	OK(wharf_queue_subscribe(queue, WHARF_QUEUE_OP_NOT_EMPTY, WHARF_QUEUE_SUBSCRIPTION_PUSH));
	transact(REQUEST(ENQUEUE, .buffer = (char[]){"first"}, .length = 5,
			 .entry_context = (char[]){"abc"}, .entry_context_length = 3,
			 .timeout_us = 1234, .flags = WHARF_QUEUE_CHAINED),
		 0);
	await(0);
	transact(REQUEST(PEEK), 0);
	claim = transact(REQUEST(DEQUEUE, .buffer = room, .length = 16, .flags = WHARF_QUEUE_CLAIM),
			 0)
			.claim;
	OK(wharf_queue_release(queue, &claim, 1));
	transact(REQUEST(DEQUEUE, .buffer = room, .length = 16), 0);
	OK(wharf_queue_finish_event(queue, WHARF_QUEUE_OP_NOT_EMPTY));
	OK(wharf_queue_subscribe(queue, WHARF_QUEUE_OP_NOT_EMPTY, WHARF_QUEUE_SUBSCRIPTION_NONE));

	OK(wharf_queue_client_post(client, &REQUEST(PEEK, .context = room, .timeout_us = SECOND_US),
				   1));
	OK(wharf_queue_check_alive(&queue, 1, &(uint8_t){0}));
	OK(wharf_queue_cancel(queue, room));
	await(-ECANCELED);
}

/* Of the second, only the end of its first chunk is recorded, which draws PROGRESS. */
static void
move_large_entries(void)
{
	const struct wharf_queue_request large =
		REQUEST(ENQUEUE, .buffer = zeroed(2 * CHUNK_BYTES), .length = 2 * CHUNK_BYTES);
	struct iovec pieces[5];

	for (size_t i = 0; i < RTE_DIM(pieces); i++)
		pieces[i] = (struct iovec){zeroed(2000), 1700};
	transact(REQUEST(ENQUEUE, .pieces = pieces, .piece_count = RTE_DIM(pieces)), 0);

	OK(wharf_queue_client_post(client, &large, 1));
	scene_look_away();
	while (node_stats(&lab.near).offloaded_bytes < CHUNK_BYTES - 64 * KIB)
		serve();
	scene_look();
	for (uint64_t moved = 0; moved == 0; serve()) {
		OK(wharf_queue_client_poll(client, &(struct wharf_queue_completion){0}, 1));
		OK(wharf_queue_progress(queue, &moved));
	}
	scene_look_away();
	await(0);
	scene_look();
}

static bool
drop_all(struct sim_datagram *datagram __rte_unused, void *context __rte_unused)
{
	return false;
}

/* The answer to an enqueue is lost with its connection. */
static void
retry(void)
{
	struct wharf_queue_request request =
		REQUEST(ENQUEUE, .buffer = (char[]){"once"}, .length = 4);

	OK(wharf_queue_client_post(client, &request, 1));
	lab_run(2 * ROUND_TRIP);
	scene_look_away();
	lab.meddler = drop_all;
	request.ticket = await(-ECONNRESET).ticket;
	lab.meddler = NULL;
	scene_look();
	cr_assert_eq(transact(request, 0).flags, WHARF_QUEUE_COMPLETION_DUPLICATE);
}

static int
ignore_name(const char *name __rte_unused, void *context __rte_unused)
{
	return 0;
}

void
scene_queues(void)
{
	scene_open_near(",offload=2K");
	scene_open_far(",offload=2K");
	OK(wharf_queue_owner_open(
		lab.near.loop, OPTIONS(owner_options, .flags = WHARF_QUEUE_OWNER_MANUAL), &owner));
	OK(wharf_queue_client_open(lab.far.loop, "198.18.0.1", OPTIONS(client_options, .depth = 9),
				   &client));
	OK(wharf_queue_create(client, NAME,
			      OPTIONS(options, .depth = 11, .max_bytes = 5 * MIB,
				      .expiry_us = 99 * SECOND_US, .token = TOKEN)));
	OK(wharf_queue_list(client, ignore_name, NULL));
	OK(wharf_queue_attach(client, NAME,
			      OPTIONS(attach_options, .token = TOKEN, .timeout_us = 55), &queue));
	move_small_entries();
	move_large_entries();
	OK(wharf_queue_set_mode(queue, WHARF_QUEUE_MODE_OVERWRITE, 88 * SECOND_US));
	OK(wharf_queue_query(queue, OPTIONS(info)));
	retry();
	OK(wharf_queue_reset(queue));
	OK(wharf_queue_destroy(queue));
	OK(wharf_queue_detach(queue));
	OK(wharf_queue_client_close(client));
	OK(wharf_queue_owner_close(owner));
}
