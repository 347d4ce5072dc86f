/* A client that asks for much and reads nothing, in letters of its own making. */
#include <stdio.h>

#include "queue/mail.h"
#include "task.h"

#define LISTS 800

QUEUE_SUITE(greed);

static void
take_one(struct mail *mail, struct wharf_cq *cq, unsigned int *letters)
{
	struct wharf_completion completion;
	struct reader records;

	if (OK(wharf_cq_poll(cq, &completion, 1)) > 0 && completion.op <= WHARF_OP_RECEIVE)
		*letters += wf_mail_take(mail, &completion, &records) == MAIL_LETTER;
}

static void
connect_mail(struct mail *mail, struct wharf_cq *cq)
{
	const struct letter_call call = {LETTER_VERSION, 0, le16(1), le32(1), le64(1)};
	struct wharf_address door = owner_info().address;
	struct wharf_event event = {.size = sizeof(event)};
	wharf_peer_t peer;

	door.endpoint = DOOR_FIRST_ID;
	OK(wharf_peer_insert_address(client->loop, &door, NULL, &peer));
	/* So that the owner's letters stay with the owner. */
	OK(wf_mail_open(mail, client->loop, cq,
			(struct wharf_endpoint_options){.id = WHARF_ID_HIGH, .hold_bytes = 1}, 1));
	OK(wharf_connect(mail->endpoint, peer, &call, sizeof(call)));
	EVENTUALLY(OK(wharf_endpoint_take_event(mail->endpoint, &event)) > 0);
	EQUAL(event.kind, WHARF_EVENT_CONNECTED);
}

Test(greed, answers_do_not_pile_up_and_all_come_once_it_reads)
{
	const struct {
		struct letter_request request;
		struct letter_number after;
	} WIRE list = {.request.record = {le16(sizeof(list)), ASK_LIST, 0}};
	unsigned int letters = 0;
	struct wharf_queue *other;
	struct wharf_cq *cq;
	struct mail mail;
	char name[256];

	stage_use_clean_link();
	OPEN();
	other = QUEUE();
	for (int i = 0; i < 40; i++) {
		snprintf(name, sizeof(name), "%255d", i);
		OK(wharf_queue_owner_create(owner, name, NULL));
	}
	OK(wharf_cq_open(client->loop, NULL, &cq));
	connect_mail(&mail, cq);
	for (int i = 0; i < LISTS; i++)
		memcpy(wf_mail_write(&mail, sizeof(list)), &list, sizeof(list));
	cr_assert(wf_mail_send(&mail, 0));
	EVENTUALLY((take_one(&mail, cq, &letters), mail.flying_count == 0));

	PUT(other, 1);
	GETS(other, 1);
	UNTIL(owner_info().unfinished == 1);
	EVENTUALLY((wf_mail_listen(&mail), take_one(&mail, cq, &letters), letters == LISTS));
	wf_mail_close(&mail);
	OK(wharf_cq_close(cq));
	wf_mail_free(&mail);
}
