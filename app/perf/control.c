#include "control.h"

#include <ctype.h>
#include <endian.h>
#include <stddef.h>
#include <string.h>

#include "ticks.h"

/* "wfperf", and the version of struct message. */
#define MAGIC	   UINT64_C(0x0004667265706677)
#define BEAT_S	   0.25
#define WIRE_WORDS (offsetof(struct message, reason) / sizeof(uint64_t))
#define HOLD_BYTES (UINT64_C(1) << 20)

/* To the wire's byte order, or back. */
static void
convert(struct message *message)
{
	uint64_t words[WIRE_WORDS];

	memcpy(words, message, sizeof(words));
	for (size_t i = 0; i < WIRE_WORDS; i++)
		words[i] = htole64(words[i]);
	memcpy(message, words, sizeof(words));
}

static int
await_message(struct control *control, struct message *slot)
{
	return wharf_receive(control->endpoint, slot, sizeof(*slot), slot);
}

int
control_open(struct control *control, struct wharf_loop *loop, struct fault *fault)
{
	struct wharf_endpoint_options options = {.size = sizeof(options), .hold_bytes = HOLD_BYTES};

	if (wharf_cq_open(loop, NULL, &control->cq) != 0 ||
	    wharf_endpoint_open(loop, control->cq, &options, &control->endpoint) != 0)
		return fault_from_wharf(fault);
	for (unsigned int i = 0; i < CONTROL_RECEIVES; i++)
		if (await_message(control, &control->inbox[i]) != 0)
			return fault_from_wharf(fault);
	return 0;
}

void
control_close(struct control *control)
{
	struct wharf_completion completion;

	wharf_endpoint_close(control->endpoint);
	while (control->cq != NULL && wharf_cq_poll(control->cq, &completion, 1) == 1)
		if (completion.op == WHARF_OP_SEND)
			free(completion.context);
}

int
control_say(struct control *control, struct conversation *conversation,
	    const struct message *message, struct fault *fault)
{
	/* It may outlive the conversation, and is freed when it completes. */
	struct message *copy = malloc(sizeof(*copy));

	if (copy == NULL)
		return fault_set(fault, EXIT_FAILURE, "no memory for a message: free some");
	*copy = *message;
	copy->magic = MAGIC;
	copy->conversation = conversation->id;
	convert(copy);
	if (wharf_send(control->endpoint, conversation->peer, copy, sizeof(*copy), copy) != 0) {
		free(copy);
		return fault_from_wharf(fault);
	}
	conversation->undelivered++;
	conversation->beat_at = ticks_after(rte_rdtsc(), BEAT_S);
	return 0;
}

int
control_beat(struct control *control, struct conversation *conversation, struct fault *fault)
{
	if (conversation->undelivered != 0 || rte_rdtsc() < conversation->beat_at)
		return 0;
	return control_say(control, conversation, &(struct message){.kind = MESSAGE_BEAT}, fault);
}

/* A stranger's text must not run on, nor drive the terminal. */
static void
tame(char *text, size_t size)
{
	text[size - 1] = '\0';
	for (; *text != '\0'; text++)
		if (!isprint((unsigned char)*text))
			*text = '?';
}

bool
control_next(struct control *control, uint64_t timeout_us, struct event *event)
{
	struct wharf_completion *completion = &event->completion;
	bool succeeded;

	if ((timeout_us == 0 ? wharf_cq_poll(control->cq, completion, 1) :
			       wharf_cq_wait(control->cq, completion, 1, timeout_us)) != 1)
		return false;
	succeeded = completion->status == WHARF_STATUS_OK;
	event->message = *(struct message *)completion->context;
	convert(&event->message);
	if (completion->op == WHARF_OP_SEND) {
		free(completion->context);
		event->type = succeeded ? EVENT_DELIVERED : EVENT_UNDELIVERABLE;
		return true;
	}
	/* It cannot be refused: its own place in the queues has just come free. */
	await_message(control, completion->context);
	event->type = EVENT_RECEIVED;
	tame(event->message.reason, sizeof(event->message.reason));
	return succeeded && completion->length == sizeof(event->message) &&
	       event->message.magic == MAGIC;
}

bool
conversation_claims(struct conversation *conversation, const struct event *event)
{
	if (event->completion.peer != conversation->peer ||
	    event->message.conversation != conversation->id)
		return false;
	if (event->type != EVENT_RECEIVED && conversation->undelivered != 0)
		conversation->undelivered--;
	return true;
}
