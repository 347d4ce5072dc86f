/* The scene in which the target need do nothing once it is prepared, so that it can be replayed. */
#include "../protocol/lab.h"
#include "scenes.h"

#define KEY	     0x6b6579
#define TAG	     0x7a67a6
#define IMMEDIATE    0x1a1a1a
#define NOTICE	     0x707070
#define GUARDED	     5
#define UNRELIABLE   6
#define PULLED_BYTES (EAGER_BYTES + 100)

#define AT(place)	 ((struct wharf_remote){.key = KEY, .offset = (place)})
#define FAR(status, ...) AWAIT(POST(lab.far.endpoint, .peer = lab.far.peer, __VA_ARGS__), status)
#define STORY(bytes)	 .buffer = (void *)lab.story, .length = (bytes)

static uint8_t *memory;

static struct awaited {
	size_t length;
	uint64_t tag;
	uint8_t *buffer;
	const ticket *ticket;
} receives[] = {{.length = 20},		  {.length = 30, .tag = TAG},
		{.length = PULLED_BYTES}, {.length = PULLED_BYTES},
		{.length = 40},		  {.length = 50}};

void
operations_prepare(void)
{
	struct wharf_endpoint *endpoints[RTE_DIM(receives)] = {
		[4] = OPEN(.id = GUARDED, .policy = WHARF_POLICY_PLAIN, .token = SCENE_TOKEN),
		[5] = OPEN(.id = UNRELIABLE, .kind = WHARF_KIND_UNRELIABLE)};
	struct wharf_region *region;

	memory = zeroed(REGION_BYTES);
	OK(wharf_region_register(
		lab.near.device, memory, REGION_BYTES,
		WHARF_ACCESS_READ | WHARF_ACCESS_WRITE | WHARF_ACCESS_ATOMIC,
		&(struct wharf_region_options){.size = sizeof(struct wharf_region_options),
					       .flags = WHARF_REGION_KEYED,
					       .key = KEY,
					       .policy = WHARF_POLICY_NONE},
		&region));
	for (size_t i = 0; i < RTE_DIM(receives); i++) {
		struct awaited *receive = &receives[i];

		receive->buffer = blank(receive->length);
		receive->ticket = POST(endpoints[i] != NULL ? endpoints[i] : lab.near.endpoint,
				       .op = WHARF_OP_RECEIVE, .peer = WHARF_PEER_ANY,
				       .flags = receive->tag != 0 ? WHARF_TAGGED : 0,
				       .match.tag = receive->tag, .buffer = receive->buffer,
				       .length = receive->length);
	}
}

static void
send_messages(void)
{
	wharf_peer_t guarded = scene_aim(GUARDED);

	FAR(OK, .op = WHARF_OP_SEND, STORY(20));
	FAR(OK, .op = WHARF_OP_SEND, STORY(30), .match.tag = TAG, .value = IMMEDIATE,
	    .flags = WHARF_TAGGED | WHARF_IMMEDIATE | WHARF_SOLICITED | WHARF_ORDERED_COMPLETION);
	FAR(OK, .op = WHARF_OP_SEND, STORY(PULLED_BYTES));
	FAR(OK, .op = WHARF_OP_SEND, STORY(PULLED_BYTES));
	OK(wharf_peer_set_token(lab.far.loop, guarded, SCENE_TOKEN));
	AWAIT(POST(lab.far.endpoint, .op = WHARF_OP_SEND, .peer = guarded, STORY(40)), OK);
	AWAIT(POST(node_open(&lab.far,
			     (struct wharf_endpoint_options){.kind = WHARF_KIND_UNRELIABLE}),
		   .op = WHARF_OP_SEND, .peer = scene_aim(UNRELIABLE), STORY(50)),
	      OK);
}

static void
touch_memory(void)
{
	const struct wharf_range ranges[] = {{AT(200), 10}, {AT(300), 20}};
	const struct wharf_remote_stride stride = {AT(400), .count = 3, .length = 4, .stride = 16};
	uint8_t *copy = blank(100);

	FAR(OK, .op = WHARF_OP_WRITE, STORY(100), .remote = AT(64), .flags = WHARF_NOTIFY,
	    .notify = AT(8), .value = NOTICE);
	FAR(OK, .op = WHARF_OP_WRITE, STORY(30), .ranges = ranges, .range_count = 2,
	    .flags = WHARF_NOTIFY_ADD, .notify = AT(8), .value = 1);
	FAR(OK, .op = WHARF_OP_WRITE, STORY(12), .remote_stride = &stride,
	    .flags = WHARF_REMOTE_STRIDED | WHARF_UNORDERED);
	FAR(OK, .op = WHARF_OP_READ, .buffer = copy, .length = 100, .remote = AT(64));
	SAME(copy, lab.story, 100);
	FAR(OK, .op = WHARF_OP_ATOMIC, .buffer = copy, .length = 4, .remote = AT(16),
	    .atomic = {&(uint32_t){77}, &(uint32_t){0}, WHARF_ATOMIC_COMPARE_SWAP,
		       WHARF_TYPE_UINT32});
	FAR(REMOTE_ACCESS, .op = WHARF_OP_WRITE, STORY(8), .remote = AT(REGION_BYTES));
	FAR(OK, .op = WHARF_OP_NOP);
}

void
scene_operations(void)
{
	scene_open_near("");
	scene_open_far("");
	operations_prepare();
	send_messages();
	touch_memory();
	operations_check();
}

void
operations_check(void)
{
	uint8_t *expected = zeroed(REGION_BYTES);

	for (size_t i = 0; i < RTE_DIM(receives); i++) {
		AWAIT(receives[i].ticket, OK);
		cr_assert_eq(receives[i].ticket->length, receives[i].length);
		SAME(receives[i].buffer, lab.story, receives[i].length);
	}
	cr_assert(receives[1].ticket->tag == TAG && receives[1].ticket->immediate == IMMEDIATE);
	memcpy(expected + 8, &(uint64_t){NOTICE + 1}, sizeof(uint64_t));
	memcpy(expected + 16, &(uint32_t){77}, sizeof(uint32_t));
	memcpy(expected + 64, lab.story, 100);
	memcpy(expected + 200, lab.story, 10);
	memcpy(expected + 300, lab.story + 10, 20);
	for (size_t i = 0; i < 3; i++)
		memcpy(expected + 400 + 16 * i, lab.story + 4 * i, 4);
	SAME(memory, expected, REGION_BYTES);
	cr_assert_eq(node_stats(&lab.near).dropped_malformed, 0);
}
