/* A client of queues at work, which reads the input's steps in place of its owner's letters. */
#include <stdlib.h>
#include <string.h>

#include "queue_lab.h"
#include "steps.h"
#include "wrap.h"

/* A client that has heard nothing for so long is waiting for an answer that was replaced. */
#define PATIENT_TURNS 40
#define POSTS	      5

static const uint8_t *input;
static size_t input_size;
static size_t input_at;
static struct script *recording;

static struct {
	uint64_t letters, entries, events, names;
} reached;

WRAP(bool, wf_answers_read, struct wharf_queue_client *client, struct reader records)
{
	struct step step = {.length = wf_reader_left(&records), .bytes = records.at};
	uint8_t *copy;
	bool sound;

	if (recording != NULL)
		CHECK(script_add(recording, step), "the seed is too long");
	else
		reached.letters += step_next(input, input_size, &input_at, &step);
	copy = copy_bytes(step.bytes, step.length);
	sound = real_wf_answers_read(client, (struct reader){copy, copy + step.length});
	free(copy);
	return sound;
}

WRAP(int, wharf_cq_wait, struct wharf_cq *cq, struct wharf_completion *completions,
     unsigned int count, uint64_t timeout_us __rte_unused)
{
	for (unsigned int turn = 0;; turn++) {
		int taken = wharf_cq_poll(cq, completions, count);

		if (taken != 0)
			return taken;
		CHECK(turn < 2 * PATIENT_TURNS, "a call waits for an owner that has closed");
		if (turn == PATIENT_TURNS)
			queue_lab_close_owner();
		queue_lab_turn();
	}
}

static int
check_name(const char *name, void *context __rte_unused)
{
	CHECK(name[0] != '\0' && strlen(name) <= WHARF_QUEUE_NAME_MAX, "that is no name");
	reached.names++;
	return 0;
}

static void
check_result(int result)
{
	if (result < 0)
		check_sentence();
}

/* A request's context is the count of its completions. */
static void
collect(struct wharf_queue_client *client, const struct wharf_queue_request *requests)
{
	struct wharf_queue_completion completion;

	while (OK(wharf_queue_client_poll(client, &completion, 1)) > 0) {
		CHECK(strstr(wharf_queue_completion_describe(&completion), "not a completion") ==
				      NULL &&
			      completion.entry_context_length <= WHARF_QUEUE_CONTEXT_MAX,
		      "a completion makes no sense");
		reached.events += completion.op >= WHARF_QUEUE_OP_NOT_EMPTY;
		if (completion.op >= WHARF_QUEUE_OP_NOT_EMPTY)
			continue;
		CHECK(++*(int *)completion.context == 1, "a request completed twice");
		if (completion.op == WHARF_QUEUE_OP_DEQUEUE && completion.error == 0) {
			CHECK(completion.length <=
				      requests[(int *)completion.context - (int *)requests->context]
					      .length,
			      "an entry is longer than its buffer");
			reached.entries++;
		}
	}
}

/* Each buffer is a block of its own, for AddressSanitizer to guard. */
static void
exchange(struct wharf_queue_client *client, struct wharf_queue *queue)
{
	static const struct {
		uint32_t op, length;
	} plan[POSTS] = {{WHARF_QUEUE_OP_DEQUEUE, 40},
			 {WHARF_QUEUE_OP_PEEK, 0},
			 {WHARF_QUEUE_OP_DEQUEUE, 9000},
			 {WHARF_QUEUE_OP_ENQUEUE, 30},
			 {WHARF_QUEUE_OP_ENQUEUE, 8500}};
	struct wharf_queue_info info = {.size = sizeof(info)};
	struct wharf_queue_request requests[POSTS];
	int completed[POSTS] = {0};
	uint8_t alive;

	for (size_t i = 0; i < POSTS; i++)
		requests[i] = (struct wharf_queue_request){
			.op = plan[i].op,
			.queue = queue,
			.context = &completed[i],
			.buffer = calloc(1, plan[i].length + (plan[i].length == 0)),
			.length = plan[i].length,
			.entry_context = calloc(1, WHARF_QUEUE_CONTEXT_MAX),
			.entry_context_length = plan[i].op == WHARF_QUEUE_OP_ENQUEUE ? 5 : 0,
			.timeout_us = WHARF_FOREVER};
	check_result(wharf_queue_subscribe(queue, WHARF_QUEUE_OP_NOT_FULL,
					   WHARF_QUEUE_SUBSCRIPTION_PUSH));
	CHECK(wharf_queue_client_post(client, requests, POSTS) == POSTS, "%s", wharf_error());
	check_result(wharf_queue_query(queue, &info));
	check_result(wharf_queue_list(client, check_name, NULL));
	collect(client, requests);
	check_result(wharf_queue_check_alive(&queue, 1, &alive));
	check_result(wharf_queue_finish_event(queue, WHARF_QUEUE_OP_NOT_FULL));
	check_result(wharf_queue_reset(queue));
	collect(client, requests);
	check_result(wharf_queue_detach(queue));
	for (size_t i = 0; i < POSTS; i++) {
		free(requests[i].buffer);
		free(requests[i].entry_context);
	}
}

static void
run(const uint8_t *bytes, size_t size)
{
	struct wharf_queue_client *client;
	struct wharf_queue *queue;
	int result;

	input = bytes;
	input_size = size;
	input_at = 1;
	queue_lab_open();
	OK(wharf_queue_owner_create(lab_owner, "q", NULL));
	OK(wharf_queue_client_open(
		lab.near.loop, "198.18.0.2",
		&(struct wharf_queue_client_options){
			.size = sizeof(struct wharf_queue_client_options), .depth = 8},
		&client));
	result = wharf_queue_attach(client, "q", NULL, &queue);
	check_result(result);
	if (result == 0)
		exchange(client, queue);
	check_result(wharf_queue_client_close(client));
	queue_lab_close_owner();
	lab_close();
}

static void
sow(input_taker *take)
{
	static struct script script;

	script_start(&script, 0);
	recording = &script;
	run(NULL, 0);
	recording = NULL;
	memset(&reached, 0, sizeof(reached));
	take(script.bytes, script.size);
}

static void
check_depth(void)
{
	REACHED(reached.letters, 7);
	REACHED(reached.entries, 1);
	REACHED(reached.events, 1);
	REACHED(reached.names, 0);
}

const struct target answers_target = {"answers", run, sow, check_depth, true};
