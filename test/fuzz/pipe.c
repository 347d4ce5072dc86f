/* Sequences of packets into a lossless channel, through a pipe that a mock has attached. */
#include <stdlib.h>
#include <sys/socket.h>

#include "bytes.h"
#include "core/loop.h"
#include "speech.h"
#include "steps.h"

#define REGION_BYTES (32 * KIB)
#define REQUESTS_MAX 32
/* Long enough that its packet is not copied whole. */
#define LONG_PAYLOAD 1200

/* In frames, these stand for the region's. They read "<key   >" and "<token >". */
#define KEY_MARKER   UINT64_C(0x3e20202079656b3c)
#define TOKEN_MARKER UINT64_C(0x3e206e656b6f743c)

enum step_kind {
	STEP_FRAMES,   /* After a sound header and a FLOW. If `a` is even, as a prompt reply. */
	STEP_DATAGRAM, /* With a checksum, if `a` is odd. */
	STEP_ASK,      /* The loop posts operation `a`, of `b` times 64 bytes. */
	STEP_TAIL,     /* Where the mock says that it has read to. */
	STEP_KINDS,
};

static struct victim {
	struct wharf_device *device;
	struct wharf_loop *loop;
	struct wharf_cq *cq;
	struct wharf_endpoint *endpoint;
	wharf_peer_t peer;
	uint8_t *memory;
	struct wharf_remote remote;
	unsigned int asked;
	bool completed[REQUESTS_MAX];
} victim;

/* Of all inputs so far. */
static struct {
	uint64_t written, malformed, express, successes[WHARF_OP_READ + 1];
} totals;

/* world.c leaves the loop no listener, so it is handed the socket that it would have accepted. */
static struct mock *
attach(void)
{
	struct shm_pipe *pipe;
	struct mock *mock;
	int sockets[2];

	CHECK(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, sockets) == 0, "no sockets");
	mock = mock_call(sockets[0], mock_hello(wharf_loop_address(victim.loop)));
	OK(wf_pipe_create(wf_shm_hub(victim.loop->pipes.hub), sockets[1], 0, &pipe));
	CHECK(wf_pipe_greet(pipe), "the hello was refused");
	mock->victim = victim.loop;
	speech_greet(mock);
	OK(wharf_peer_insert_address(victim.loop, &mock->hello.from, NULL, &victim.peer));
	return mock;
}

static void
open_victim(void)
{
	const struct wharf_loop_options loop = {
		.size = sizeof(loop), .listen = ":7400", .flags = WHARF_LOOP_MANUAL};
	const struct wharf_cq_options cq = {.size = sizeof(cq), .depth = 4 * REQUESTS_MAX};
	const struct wharf_endpoint_options endpoint = {.size = sizeof(endpoint),
							.send_depth = REQUESTS_MAX,
							.receive_depth = REQUESTS_MAX};
	struct wharf_region *region;

	victim = (struct victim){.memory = blank(3 * REGION_BYTES) + REGION_BYTES};
	OK(wharf_device_open("shm,offload=4K", NULL, &victim.device));
	OK(wharf_region_register(victim.device, victim.memory, REGION_BYTES,
				 WHARF_ACCESS_READ | WHARF_ACCESS_WRITE | WHARF_ACCESS_ATOMIC, NULL,
				 &region));
	victim.remote = wharf_region_remote(region);
	OK(wharf_loop_open(victim.device, &loop, &victim.loop));
	OK(wharf_cq_open(victim.loop, &cq, &victim.cq));
	OK(wharf_endpoint_open(victim.loop, victim.cq, &endpoint, &victim.endpoint));
}

static void
collect(void)
{
	struct wharf_completion done;

	while (OK(wharf_cq_poll(victim.cq, &done, 1)) > 0) {
		if (done.op > WHARF_OP_READ)
			continue;
		CHECK(!*(bool *)done.context, "a request completed twice");
		*(bool *)done.context = true;
		totals.successes[done.op] += done.status == WHARF_STATUS_OK;
	}
}

static void
close_victim(void)
{
	struct wharf_loop_stats stats = {.size = sizeof(stats)};

	victim.loop->pipes.hub->attend_at = 0;
	POLL_UNTIL(victim.loop,
		   OK(wharf_loop_read_stats(victim.loop, &stats)) == 0 && stats.pipes == 0);
	OK(wharf_endpoint_close(victim.endpoint));
	collect();
	for (unsigned int i = 0; i < victim.asked; i++)
		CHECK(victim.completed[i], "a request never completed");
	/* Impatiently, as nobody is left to answer its CLOSE. */
	CHECK(wf_loop_try_close(victim.loop, true), "the loop did not close");
	OK(wharf_device_close(victim.device));
	UNTOUCHED(victim.memory - REGION_BYTES, REGION_BYTES);
	UNTOUCHED(victim.memory + REGION_BYTES, REGION_BYTES);
	totals.written += victim.memory[0] != BLANK;
	totals.malformed += stats.dropped_malformed;
	bytes_free_all();
}

static void
fill_marker(const struct writer *writer, uint64_t marker, uint64_t word)
{
	uint8_t *at;

	while ((at = memmem(writer->start, writer->at - writer->start, &(rte_le64_t){le64(marker)},
			    sizeof(marker))) != NULL)
		memcpy(at, &(rte_le64_t){le64(word)}, sizeof(word));
}

static void
ask(enum wharf_op op, size_t length)
{
	const struct wharf_request request = {
		.op = op,
		.peer = op == WHARF_OP_RECEIVE ? WHARF_PEER_ANY : victim.peer,
		.buffer = blank(length),
		.length = length,
		.remote = op >= WHARF_OP_WRITE ? victim.remote : (struct wharf_remote){0},
		.context = &victim.completed[victim.asked]};

	victim.asked += OK(wharf_post(victim.endpoint, &request, 1));
}

static void
take_step(struct mock *mock, const struct step *step)
{
	switch (step->kind % STEP_KINDS) {
	case STEP_FRAMES:
		if (step->a % 2 == 0)
			speech_keep_pace(mock);
		speech_begin(mock);
		memcpy(wf_writer_take(&mock->writer, step->length), step->bytes, step->length);
		fill_marker(&mock->writer, KEY_MARKER, victim.remote.key);
		fill_marker(&mock->writer, TOKEN_MARKER, victim.remote.token);
		speech_say(mock);
		break;
	case STEP_DATAGRAM:
		memcpy(mock->draft, step->bytes, step->length);
		if (step->length > 0)
			mock_put(mock, mock->draft,
				 step->a % 2 ? wf_packet_seal(mock->draft, step->length) :
					       step->length);
		break;
	case STEP_ASK:
		if (victim.asked < REQUESTS_MAX)
			ask(WHARF_OP_SEND + step->a % WHARF_OP_READ, 64 * (size_t)step->b);
		break;
	default:
		memcpy(&mock->in.signals->tail, step->bytes,
		       RTE_MIN((size_t)step->length, sizeof(uint64_t)));
	}
}

static void
run(const uint8_t *bytes, size_t size)
{
	struct mock *mock;
	struct step step;

	open_victim();
	mock = attach();
	for (size_t at = 1; step_next(bytes, size, &at, &step);) {
		take_step(mock, &step);
		OK(wharf_loop_poll(victim.loop));
		totals.express += victim.loop->express.half_read;
		collect();
	}
	mock_leave(mock);
	close_victim();
}

/* Seeds are drafted by a mock that has no pipe. */
static struct mock drafter;
static struct script script;

static void
begin_seed(void)
{
	script_start(&script, 0);
	drafter.next_request = WIRE_FIRST_NUMBER;
	speech_begin(&drafter);
}

static void
add_draft(void)
{
	const uint8_t *frames =
		drafter.draft + sizeof(struct wire_header) + sizeof(struct wire_flow);

	script_add(&script, (struct step){STEP_FRAMES, 0, 0, drafter.writer.at - frames, frames});
	speech_begin(&drafter);
}

static void
add_ask(enum wharf_op op, size_t length)
{
	script_add(&script,
		   (struct step){.kind = STEP_ASK, .a = op - WHARF_OP_SEND, .b = length / 64});
}

static void
draft_outcome(uint64_t number)
{
	struct wire_outcome *outcome = ADD(&drafter, OUTCOME, outcome, RESULT_OK);

	outcome->first = le64(number);
	outcome->count = le32(1);
	outcome->credit = le32((uint32_t)number + WIRE_BASE_CREDIT);
}

/* Requests of the mock's, with so much in each frame. */
static void
sow_requests(input_taker *take, size_t payload)
{
	const struct wharf_remote remote = {.key = KEY_MARKER, .token = TOKEN_MARKER};
	struct wire_request *send;
	struct wire_more *more;

	begin_seed();
	speech_ask(&drafter, WIRE_OP_WRITE, remote, 2 * payload, payload);
	add_draft();
	more = speech_add(&drafter, FRAME_MORE, 0, sizeof(*more) + payload);
	more->number = le32((uint32_t)WIRE_FIRST_NUMBER);
	more->offset = le64(payload);
	add_draft();
	add_ask(WHARF_OP_RECEIVE, 2 * KIB);
	speech_ask(&drafter, WIRE_OP_READ, remote, REGION_BYTES, 0);
	send = speech_add(&drafter, FRAME_REQUEST, WIRE_OP_SEND, sizeof(*send) + payload);
	send->number = le32((uint32_t)drafter.next_request++);
	add_draft();
	ADD(&drafter, RAIL, rail, RAIL_JOIN)->serial = le32(1);
	speech_ask(&drafter, WIRE_OP_READ, remote, REGION_BYTES, 0);
	add_draft();
	take(script.bytes, script.size);
}

/* Its answers to the loop's, and then a mistake. */
static void
sow_answers(input_taker *take, size_t payload)
{
	struct wire_data *data;

	begin_seed();
	add_ask(WHARF_OP_READ, payload);
	data = speech_add(&drafter, FRAME_DATA, SUBJECT_MEMORY, sizeof(*data) + payload / 64 * 64);
	data->number = le64(WIRE_FIRST_NUMBER);
	add_draft();
	draft_outcome(WIRE_FIRST_NUMBER);
	add_draft();
	for (uint64_t i = 1; i <= 2; i++) {
		add_ask(i == 1 ? WHARF_OP_SEND : WHARF_OP_WRITE, payload);
		draft_outcome(WIRE_FIRST_NUMBER + i);
		add_draft();
	}
	script_add(&script, (struct step){STEP_TAIL, 0, 0, sizeof(uint64_t), drafter.draft});
	script_add(&script, (struct step){STEP_DATAGRAM, 1, 0, 64, drafter.draft});
	speech_add(&drafter, FRAME_TYPE_END, 0, payload);
	add_draft();
	take(script.bytes, script.size);
}

/* Replies come by the express path. */
static void
sow_ping_pong(input_taker *take, size_t payload)
{
	begin_seed();
	for (uint64_t i = 0; i < 4; i++) {
		add_ask(WHARF_OP_RECEIVE, 2 * KIB);
		add_ask(WHARF_OP_SEND, 64);
		speech_reply(&drafter, WIRE_FIRST_NUMBER + i, payload);
		add_draft();
	}
	take(script.bytes, script.size);
}

static void
sow(input_taker *take)
{
	for (size_t payload = 64; payload <= LONG_PAYLOAD; payload += LONG_PAYLOAD - 64) {
		sow_requests(take, payload);
		sow_answers(take, payload);
		sow_ping_pong(take, payload);
	}
}

static void
check_depth(void)
{
	for (enum wharf_op op = WHARF_OP_SEND; op <= WHARF_OP_READ; op++)
		REACHED(totals.successes[op], 1);
	REACHED(totals.written, 1);
	REACHED(totals.express, 0);
	REACHED(totals.malformed, 1);
}

const struct target pipe_target = {"pipe", run, sow, check_depth, true};
