#include "queue/mail.h"

#include <stdlib.h>

#include <rte_common.h>

#include "base/error.h"

#define INBOX_BYTES	  ((size_t)2 * LETTER_MAX)
#define FIRST_LETTER_SIZE 256u

int
wf_mail_open(struct mail *mail, struct wharf_loop *loop, struct wharf_cq *cq,
	     struct wharf_endpoint_options options, uint32_t flying_max)
{
	uint8_t *bytes = malloc(INBOXES * INBOX_BYTES);
	int error;

	if (bytes == NULL)
		return wf_fail_memory();
	*mail = (struct mail){.flying_max = flying_max};
	wf_list_init(&mail->sealed);
	wf_list_init(&mail->flying);
	options.size = sizeof(options);
	options.kind = WHARF_KIND_CONNECTED;
	options.flags = WHARF_ENDPOINT_OWN_EVENTS | WHARF_ENDPOINT_IMPATIENT;
	options.receive_depth = INBOXES;
	error = wharf_endpoint_open(loop, cq, &options, &mail->endpoint);
	if (error < 0) {
		free(bytes);
		return error;
	}
	for (size_t i = 0; i < INBOXES; i++)
		mail->inboxes[i] = (struct inbox){.mail = mail, .bytes = bytes + i * INBOX_BYTES};
	return 0;
}

void
wf_mail_close(struct mail *mail)
{
	wharf_endpoint_close(mail->endpoint);
	mail->endpoint = NULL;
}

bool
wf_mail_is_idle(const struct mail *mail)
{
	for (size_t i = 0; i < INBOXES; i++) {
		if (mail->inboxes[i].posted)
			return false;
	}
	return mail->flying_count == 0;
}

void
wf_mail_free(struct mail *mail)
{
	wf_mail_seal(mail);
	wf_list_append(&mail->flying, &mail->sealed);
	LIST_EACH(link, &mail->flying)
		free(OWNER(link, struct letter, link));
	free(mail->inboxes[0].bytes);
}

void
wf_mail_seal(struct mail *mail)
{
	if (mail->open != NULL)
		wf_list_insert_before(&mail->sealed, &mail->open->link);
	mail->open = NULL;
}

/* Most letters are one short record, and the rest are full, so there are few sizes between. */
bool
wf_mail_make_room(struct mail *mail, size_t size)
{
	struct letter *letter;
	uint32_t capacity;
	uint32_t length;

	if (mail->open != NULL && mail->open->length + size > LETTER_MAX)
		wf_mail_seal(mail);
	length = mail->open != NULL ? mail->open->length : sizeof(struct letter_header);
	capacity = mail->open != NULL ? 8 * mail->open->capacity : FIRST_LETTER_SIZE;
	capacity = RTE_MIN(RTE_MAX(capacity, length + (uint32_t)size), (uint32_t)LETTER_MAX);
	letter = realloc(mail->open, sizeof(*letter) + capacity);
	if (letter == NULL)
		return false;
	if (mail->open == NULL)
		((struct letter_header *)letter->bytes)->number = le32(mail->next_out++);
	letter->mail = mail;
	letter->length = length;
	letter->capacity = capacity;
	mail->open = letter;
	return true;
}

struct reader
wf_letter_records(const struct letter *letter)
{
	return (struct reader){letter->bytes + sizeof(struct letter_header),
			       letter->bytes + letter->length};
}

/* A letter that cannot leave yet stays open, and so goes out fuller. */
bool
wf_mail_send(struct mail *mail, uint32_t flags)
{
	while (mail->flying_count < mail->flying_max && wf_mail_has_unsent(mail)) {
		struct wharf_request request = {.op = WHARF_OP_SEND,
						.flags = flags | WHARF_ORDERED_COMPLETION};
		struct letter *letter;

		if (wf_list_empty(&mail->sealed))
			wf_mail_seal(mail);
		letter = LIST_FRONT(&mail->sealed, struct letter, link);
		request.context = letter;
		request.buffer = letter->bytes;
		request.length = letter->length;
		if (wharf_post(mail->endpoint, &request, 1) < 0)
			return false;
		wf_list_move_to_back(&mail->flying, &letter->link);
		mail->flying_count++;
	}
	return true;
}

bool
wf_mail_listen(struct mail *mail)
{
	for (struct inbox *inbox = mail->inboxes; inbox < mail->inboxes + INBOXES; inbox++) {
		if (!inbox->posted && wharf_post(mail->endpoint,
						 &(struct wharf_request){.op = WHARF_OP_RECEIVE,
									 .flags = WHARF_MULTI,
									 .context = inbox,
									 .buffer = inbox->bytes,
									 .length = INBOX_BYTES},
						 1) < 0)
			return false;
		inbox->posted = true;
	}
	return true;
}

struct mail *
wf_mail_of(const struct wharf_completion *completion)
{
	return completion->op == WHARF_OP_SEND ? ((struct letter *)completion->context)->mail :
						 ((struct inbox *)completion->context)->mail;
}

static void
take_back(struct mail *mail, struct letter *letter)
{
	mail->flying_count--;
	mail->bytes -= letter->length - sizeof(struct letter_header);
	wf_list_remove(&letter->link);
	free(letter);
}

enum mail_news
wf_mail_take(struct mail *mail, const struct wharf_completion *completion, struct reader *records)
{
	bool is_letter = completion->flags & WHARF_COMPLETION_MORE;
	const struct letter_header *header;

	if (completion->op == WHARF_OP_SEND)
		take_back(mail, completion->context);
	else if (!is_letter)
		((struct inbox *)completion->context)->posted = false;
	if (mail->endpoint == NULL)
		return MAIL_NOTHING;
	if (is_letter && completion->length > LETTER_MAX)
		return MAIL_MALFORMED;
	if (completion->status != WHARF_STATUS_OK)
		return MAIL_FAILED;
	if (!is_letter)
		return MAIL_NOTHING;
	records->at = completion->buffer;
	records->end = records->at + completion->length;
	header = wf_reader_take(records, sizeof(*header));
	/* A send can fail alone, and what followed it must not then be carried out. */
	return header != NULL && le32(header->number) == mail->next_in++ ? MAIL_LETTER :
									   MAIL_MALFORMED;
}
