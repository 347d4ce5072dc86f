/* The letters of one connection, in both directions. Owners and clients both use it. */
#ifndef WHARF_QUEUE_MAIL_H
#define WHARF_QUEUE_MAIL_H

#include <wharf/wharf.h>

#include "base/list.h"
#include "queue/letter.h"

#define INBOXES 2

struct letter {
	struct list link;
	struct mail *mail;
	uint32_t length;
	uint32_t capacity;
	uint8_t bytes[];
};

struct inbox {
	struct mail *mail;
	uint8_t *bytes;
	bool posted;
};

struct mail {
	struct wharf_endpoint *endpoint; /* NULL once it is closed. */
	struct letter *open;		 /* Records are still being added to it. */
	struct list sealed;
	struct list flying;
	uint32_t flying_count;
	uint32_t flying_max;
	size_t bytes; /* In all three. */
	uint32_t next_out;
	uint32_t next_in;
	struct inbox inboxes[INBOXES];
};

/* Opens a connected endpoint. Up to `flying_max` of its `send_depth` are for letters. */
int wf_mail_open(struct mail *mail, struct wharf_loop *loop, struct wharf_cq *cq,
		 struct wharf_endpoint_options options, uint32_t flying_max);
/* Closes the endpoint. Its completions are still to come, and name the mail until it is idle. */
void wf_mail_close(struct mail *mail);
bool wf_mail_is_idle(const struct mail *mail);
void wf_mail_free(struct mail *mail);

/* For wf_mail_write(). */
bool wf_mail_make_room(struct mail *mail, size_t size);

/* Room for `size` bytes of records, or NULL if there is no memory. */
static inline void *
wf_mail_write(struct mail *mail, size_t size)
{
	struct letter *letter = mail->open;

	if (letter == NULL || size > letter->capacity - letter->length) {
		if (!wf_mail_make_room(mail, size))
			return NULL;
		letter = mail->open;
	}
	letter->length += size;
	mail->bytes += size;
	return letter->bytes + letter->length - size;
}

static inline bool
wf_mail_has_unsent(const struct mail *mail)
{
	return mail->open != NULL || !wf_list_empty(&mail->sealed);
}

/* Only a completion lets the rest leave. */
static inline bool
wf_mail_is_held_up(const struct mail *mail)
{
	return mail->flying_count == mail->flying_max && wf_mail_has_unsent(mail);
}

/* Puts the open letter, if there is one, with the sealed. */
void wf_mail_seal(struct mail *mail);
/* The records of a letter that has not left. */
struct reader wf_letter_records(const struct letter *letter);

/* Each is false if a post was refused: the connection has ended, or the completion queue is full.
 */
bool wf_mail_send(struct mail *mail, uint32_t flags);
bool wf_mail_listen(struct mail *mail);

enum mail_news {
	MAIL_NOTHING,
	MAIL_LETTER,
	MAIL_FAILED, /* The completion's status says how. */
	MAIL_MALFORMED,
};

/* For the completion of a send or a receive. A closed mail has no news. */
struct mail *wf_mail_of(const struct wharf_completion *completion);
enum mail_news wf_mail_take(struct mail *mail, const struct wharf_completion *completion,
			    struct reader *records);

#endif
