/* Seeds for the target `requests`. Each record is a letter, so that one is mutated at a time. */
#include <string.h>

#include "queue_lab.h"
#include "requests.h"

static struct script script;
static uint8_t speaker;
static uint16_t next_slot;

static void
say(enum letter_ask kind, uint8_t flags, const void *body, size_t size, const void *tail,
    size_t tail_size)
{
	uint8_t bytes[STEP_BYTES_MAX];
	const struct letter_request request = {
		.record = {le16(sizeof(request) + size + tail_size), kind, flags},
		.slot = le16(kind == ASK_CANCEL ? (next_slot - 1) % SLOTS : next_slot++ % SLOTS),
		.serial = le16(1)};

	memcpy(mempcpy(mempcpy(bytes, &request, sizeof(request)), body, size), tail, tail_size);
	CHECK(script_add(&script,
			 (struct step){STEP_LETTER, speaker, 0, le16(request.record.size), bytes}),
	      "the seed is too long");
}

#define SAY(kind, type, ...)                                                                       \
	say(ASK_##kind, 0, &(struct type){__VA_ARGS__}, sizeof(struct type), "", 0)
#define BARE(kind) say(ASK_##kind, 0, "", 0, "", 0)

static void
say_named(enum letter_ask kind, const char *name, uint64_t number)
{
	const struct letter_terms terms = {.depth = le64(number)};
	const struct letter_attach attach = {.timeout_us = le64(number)};

	if (kind == ASK_CREATE)
		say(kind, 0, &terms, sizeof(terms), name, strlen(name));
	else
		say(kind, 0, &attach, sizeof(attach), name, strlen(name));
}

/* With `length` in one place if it is large, which for a list holds two. */
static void
transfer(enum letter_ask kind, uint8_t flags, uint64_t length, uint64_t timeout_us)
{
	const bool large = length > 100;
	const struct letter_transfer head = {le64(timeout_us), le64(length), 0, large};
	const struct letter_place place = {le64(KEY), 0, 0,
					   le64(flags & ASK_LISTED ? 2 * sizeof(place) : length)};
	const struct letter_ticket retried = {le16(2), le16(1), le32(1)};
	uint8_t tail[sizeof(retried) + 100] = {0};
	uint8_t *end = mempcpy(tail, &retried, flags & ASK_RETRY ? sizeof(retried) : 0);

	if (large)
		end = mempcpy(end, &place, sizeof(place));
	else if (kind == ASK_ENQUEUE)
		end += length;
	say(kind, flags, &head, sizeof(head), tail, end - tail);
}

static void
add(uint8_t kind, uint8_t b)
{
	script_add(&script, (struct step){.kind = kind, .a = speaker, .b = b});
}

static void
join(uint8_t client)
{
	speaker = client;
	next_slot = 0;
	add(STEP_CALL, client);
	say_named(ASK_CREATE, "q", 2);
	say_named(ASK_ATTACH, "q", 0);
}

static void
sow_entries(void)
{
	transfer(ASK_ENQUEUE, 0, 10, 0);
	transfer(ASK_ENQUEUE, ASK_CHAINED, 0, 0);
	SAY(SUBSCRIBE, letter_subscribe, EVENT_NOT_FULL, WHARF_QUEUE_SUBSCRIPTION_PULL);
	transfer(ASK_ENQUEUE, 0, 10, 0);
	transfer(ASK_ENQUEUE, ASK_CHAINED, 10, 0);
	transfer(ASK_ENQUEUE, 0, 10, 5000);
	add(STEP_WAIT, 6);
	transfer(ASK_PEEK, 0, 0, 0);
	transfer(ASK_DEQUEUE, 0, 5, 0);
	transfer(ASK_DEQUEUE, 0, 50, 0);
	SAY(RELEASE, letter_number, le64(1));
	transfer(ASK_DEQUEUE, 0, 50, 0);
	SAY(COMMIT, letter_number, le64(2));
	BARE(QUERY);
}

static void
sow_moves(void)
{
	const struct letter_place list[] = {{le64(KEY), 0, le64(1000), le64(4000)},
					    {le64(KEY), 0, le64(9000), le64(6000)}};

	transfer(ASK_ENQUEUE, 0, 9000, 0);
	script_add(&script, (struct step){STEP_FILL, 0, 0, sizeof(list), (const uint8_t *)list});
	transfer(ASK_ENQUEUE, ASK_LISTED, 10000, 0);
	transfer(ASK_DEQUEUE, ASK_LISTED, 10000, 0);
	transfer(ASK_DEQUEUE, 0, 20000, 0);
	BARE(RESET);
	transfer(ASK_ENQUEUE, 0, MEMORY_BYTES + 1, 0);
	transfer(ASK_ENQUEUE, 0, OWNER_MEMORY, 0);
}

static void
sow_life(void)
{
	transfer(ASK_DEQUEUE, 0, 50, WHARF_FOREVER);
	BARE(CANCEL);
	transfer(ASK_DEQUEUE, 0, 50, WHARF_FOREVER);
	BARE(RESET);
	SAY(SET_MODE, letter_mode, le64(3000), WHARF_QUEUE_MODE_OVERWRITE);
	SAY(SUBSCRIBE, letter_subscribe, EVENT_NOT_EMPTY, WHARF_QUEUE_SUBSCRIPTION_PUSH);
	for (int i = 0; i < 3; i++)
		transfer(ASK_ENQUEUE, 0, 10, 0);
	SAY(FINISH, letter_subscribe, EVENT_NOT_EMPTY, 0);
	add(STEP_WAIT, 4);
	SAY(LIST, letter_number, 0);
	BARE(DESTROY);
	BARE(PROBE);
	BARE(DETACH);
	say_named(ASK_ATTACH, "guarded", 0);
	say_named(ASK_ATTACH, "none", 0);
	say_named(ASK_ATTACH, "later", WHARF_FOREVER);
	say_named(ASK_CREATE, "later", 0);
	say_named(ASK_CREATE, "third", 0);
	say_named(ASK_CREATE, "fourth", 0);
	say_named(ASK_CREATE, "fifth", 0);
	say(ASK_BYE + 1, 0, "", 0, "", 0);
	BARE(BYE);
}

static void
sow_losses(void)
{
	transfer(ASK_ENQUEUE, 0, 10, 0);
	transfer(ASK_DEQUEUE, 0, 50, 0);
	join(1);
	transfer(ASK_DEQUEUE, 0, 50, WHARF_FOREVER);
	transfer(ASK_ENQUEUE, ASK_RETRY, 10, 0);
	join(2);
	join(0);
	transfer(ASK_ENQUEUE, ASK_RETRY, 10, 0);
	transfer(ASK_DEQUEUE, 0, 50, WHARF_FOREVER);
	add(STEP_DRAIN, 0);
	BARE(DETACH);
	say_named(ASK_REATTACH, "q", 0);
	BARE(QUERY);
	say_named(ASK_REATTACH, "q", 0);
}

void
requests_sow(input_taker *take)
{
	void (*const stories[])(void) = {sow_entries, sow_moves, sow_life, sow_losses};

	for (size_t i = 0; i < RTE_DIM(stories); i++) {
		script_start(&script, 0);
		join(0);
		stories[i]();
		take(script.bytes, script.size);
	}
}
