/*
 * Linked between wharf-perf and Wharf, this commits the fault that $FAULT names to the twentieth
 * enqueue. It cannot share a program with faulty.c, which would spoil the queues' own messages.
 */
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

#include <wharf/queue.h>

#define VICTIM 20

__typeof__(wharf_queue_client_post) real_post __asm__("__real_wharf_queue_client_post");
__typeof__(wharf_queue_client_post) faulty_post __asm__("__wrap_wharf_queue_client_post");

static bool
is(const char *fault)
{
	const char *chosen = getenv("FAULT");

	return chosen != NULL && strcmp(chosen, fault) == 0;
}

int
faulty_post(struct wharf_queue_client *client, const struct wharf_queue_request *requests,
	    unsigned int count __attribute__((unused)))
{
	static struct wharf_queue_request victim;
	static unsigned int enqueues;
	struct wharf_queue_completion unseen;
	int result;

	if (requests->op != WHARF_QUEUE_OP_ENQUEUE)
		return real_post(client, requests, 1);
	if (++enqueues != VICTIM) {
		result = real_post(client, requests, 1);
		return enqueues == VICTIM + 1 && is("delay") ? real_post(client, &victim, 1) :
							       result;
	}
	victim = *requests;
	if (is("flip"))
		((uint8_t *)victim.buffer)[victim.length - 1] ^= 1;
	if (is("shorten"))
		victim.length--;
	if (is("double"))
		wharf_queue_client_transact(client, &victim, &unseen, 1);
	return is("delay") ? 1 : real_post(client, &victim, 1);
}
