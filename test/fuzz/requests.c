/* Clients that say anything to an owner of queues: calls, letters, and lists in their memory. */
#include <stdlib.h>
#include <string.h>

#include "queue/mail.h"
#include "queue_lab.h"
#include "requests.h"
#include "wrap.h"

#define CLIENTS	  3
#define STEPS_MAX 40
/* Longer than a read takes, with its list. */
#define QUIET_TURNS 8

struct session;

static struct wharf_cq *cq;
static uint8_t *memory;
static struct client {
	struct mail mail;
	bool open;
	uint32_t epoch;
	int unanswered[SLOTS];
} clients[CLIENTS];

static struct {
	uint64_t results[QUEUE_RESULTS];
	uint64_t events, duplicates, redeliveries, malformed, large;
} reached;

/* In a block of the exact size, AddressSanitizer sees a read past the end. */
WRAP(bool, wf_requests_read, struct session *session, struct reader *records)
{
	size_t size = wf_reader_left(records);
	uint8_t *copy = copy_bytes(records->at, size);
	struct reader exact = {copy, copy + size};
	bool sound = real_wf_requests_read(session, &exact);

	records->at += exact.at - copy;
	free(copy);
	return sound;
}

static void
hear(struct client *client, struct reader records)
{
	while (wf_reader_left(&records) > 0) {
		struct reader body;
		const struct letter_answer *answer =
			wf_reader_record(&records, sizeof(*answer), &body);

		CHECK(answer != NULL && le16(answer->result) < QUEUE_RESULTS,
		      "the owner spoke nonsense");
		reached.events += answer->record.kind == TELL_EVENT;
		if (answer->record.kind != TELL_ANSWER)
			continue;
		CHECK(le16(answer->subject) >= SLOTS ||
			      client->unanswered[le16(answer->subject)]-- > 0,
		      "an answer had no request");
		reached.results[le16(answer->result)]++;
		reached.duplicates += (answer->record.flags & TELL_DUPLICATE) != 0;
		reached.redeliveries += (answer->record.flags & TELL_REDELIVERED) != 0;
	}
}

static bool
take_completions(void)
{
	struct wharf_completion completion;
	bool any = false;

	while (OK(wharf_cq_poll(cq, &completion, 1)) > 0) {
		struct reader records;
		struct mail *mail;

		any = true;
		if (completion.op > WHARF_OP_RECEIVE)
			continue;
		mail = wf_mail_of(&completion);
		if (wf_mail_take(mail, &completion, &records) == MAIL_LETTER)
			hear(OWNER(mail, struct client, mail), records);
	}
	return any;
}

static int
check_queue(const char *name, const struct wharf_queue_info *info, void *bytes)
{
	CHECK(info->entries + info->claimed + info->arriving <= info->depth &&
		      info->bytes <= info->max_bytes,
	      "a queue is past its bounds");
	CHECK(info->enqueued == info->entries + info->claimed + info->dequeued + info->overwritten +
					info->expired + info->discarded,
	      "a queue's entries do not add up");
	CHECK(info->entries == 0 || info->waiting_consumers == 0,
	      "a consumer waits beside an entry");
	CHECK(strcmp(name, "guarded") != 0 || (info->handles == 0 && info->enqueued == 0),
	      "a client with no token reached a queue that has one");
	reached.large += info->bytes > WHARF_QUEUE_SMALL_MAX && info->transfer_us > 0;
	*(uint64_t *)bytes += info->bytes;
	return 0;
}

static struct wharf_queue_owner_info
settle(void)
{
	struct wharf_queue_owner_info info = {.size = sizeof(info)};
	uint64_t bytes = 0;

	for (unsigned int quiet = 0; quiet < QUIET_TURNS; quiet++) {
		for (struct client *client = clients; client < clients + CLIENTS; client++) {
			if (client->open && wf_mail_listen(&client->mail))
				wf_mail_send(&client->mail, 0);
		}
		quiet = queue_lab_turn() + take_completions() > 0 ? 0 : quiet;
	}
	OK(wharf_queue_owner_list(lab_owner, check_queue, &bytes));
	OK(wharf_queue_owner_query(lab_owner, &info));
	CHECK(bytes <= info.used_bytes && info.used_bytes <= OWNER_MEMORY,
	      "the budget is not kept");
	return info;
}

static void
hang_up(struct client *client)
{
	if (!client->open)
		return;
	wf_mail_close(&client->mail);
	take_completions();
	wf_mail_free(&client->mail);
	*client = (struct client){.epoch = client->epoch};
}

/* With no bytes, it is a sound call. */
static void
call(struct client *client, const struct step *step)
{
	const struct letter_call sound = {.version = LETTER_VERSION,
					  .slots = le16(SLOTS),
					  .epoch = le32(++client->epoch),
					  .identity = le64(step->b)};
	struct wharf_address door = lab.far.address;
	wharf_peer_t peer;

	hang_up(client);
	door.endpoint = DOOR_FIRST_ID;
	OK(wharf_peer_insert_address(lab.near.loop, &door, NULL, &peer));
	OK(wf_mail_open(&client->mail, lab.near.loop, cq,
			(struct wharf_endpoint_options){.send_depth = 4}, 4));
	client->open = true;
	OK(wharf_connect(client->mail.endpoint, peer,
			 step->length > 0 ? step->bytes : (void *)&sound,
			 step->length > 0 ? RTE_MIN((int)step->length, WHARF_EVENT_DATA_MAX) :
					    (int)sizeof(sound)));
}

static void
send_letter(struct client *client, const struct step *step)
{
	struct reader records = {step->bytes, step->bytes + step->length};
	const struct letter_request *request;
	struct reader body;

	if (!client->open)
		return;
	memcpy(wf_mail_write(&client->mail, step->length), step->bytes, step->length);
	wf_mail_seal(&client->mail);
	while ((request = wf_reader_record(&records, sizeof(*request), &body)) != NULL) {
		if (request->record.kind < ASK_FIRST_NOTE && le16(request->slot) < SLOTS)
			client->unanswered[le16(request->slot)]++;
	}
}

static void
take_step(const struct step *step)
{
	struct client *client = &clients[step->a % CLIENTS];

	switch (step->kind % STEP_KINDS) {
	case STEP_LETTER:
		send_letter(client, step);
		break;
	case STEP_CALL:
		call(client, step);
		break;
	case STEP_FILL:
		memcpy(memory + (size_t)step->b * sizeof(struct letter_place), step->bytes,
		       step->length);
		break;
	case STEP_WAIT:
		lab_run(step->b * MILLISECOND);
		break;
	default:
		OK(wharf_queue_owner_drain(lab_owner));
	}
}

static void
run(const uint8_t *bytes, size_t size)
{
	struct wharf_queue_owner_info info;
	struct wharf_region *region;
	struct step step;
	size_t at = 1;

	queue_lab_open();
	memory = calloc(1, MEMORY_BYTES);
	OK(wharf_region_register(
		lab.near.device, memory, MEMORY_BYTES, WHARF_ACCESS_READ | WHARF_ACCESS_WRITE,
		&(struct wharf_region_options){.size = sizeof(struct wharf_region_options),
					       .flags = WHARF_REGION_KEYED,
					       .key = KEY,
					       .policy = WHARF_POLICY_NONE},
		&region));
	OK(wharf_cq_open(lab.near.loop, NULL, &cq));
	OK(wharf_queue_owner_create(
		lab_owner, "guarded",
		&(struct wharf_queue_options){.size = sizeof(struct wharf_queue_options),
					      .token = "secret"}));
	for (unsigned int i = 0; i < STEPS_MAX && step_next(bytes, size, &at, &step); i++) {
		take_step(&step);
		settle();
	}
	for (struct client *client = clients; client < clients + CLIENTS; client++) {
		hang_up(client);
		client->epoch = 0;
	}
	info = settle();
	CHECK((info.clients | info.handles | info.transfers | info.unfinished) == 0,
	      "the owner keeps something of clients that have gone");
	reached.malformed += info.clients_malformed;
	queue_lab_close_owner();
	lab_close();
	free(memory);
}

static void
check_depth(void)
{
	/* The first three need another lab, and the last is never an answer. */
	const uint32_t beyond = 1u << QUEUE_NO_MEMORY | 1u << QUEUE_FIXED | 1u << QUEUE_BAD_POLICY |
				1u << QUEUE_TOO_MANY_CLIENTS;

	for (unsigned int result = 0; result < QUEUE_RESULTS; result++)
		CHECK(reached.results[result] > 0 || (beyond >> result & 1),
		      "no answer had result %u", result);
	REACHED(reached.events, 2);
	REACHED(reached.duplicates, 0);
	REACHED(reached.redeliveries, 1);
	REACHED(reached.malformed, 0);
	REACHED(reached.large, 1);
}

const struct target requests_target = {"requests", run, requests_sow, check_depth, true};
