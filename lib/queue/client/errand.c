/* Requests that a thread waits for together. */
#include "queue/client/client.h"

#include <rte_string_fns.h>

#include "base/error.h"
#include "queue/result.h"

/* An owner that is alive but not serving would otherwise keep an interrupted call for ever. */
#define INTERRUPT_GRACE_US 2000000

struct run {
	struct waiter waiter;
	int refusal; /* Why the next could not be. */
	char sentence[256];
};

static void
start_more(struct wharf_queue_client *client, struct errand *errand, struct run *run)
{
	while (errand->started < errand->count && run->refusal == 0) {
		struct call *call = wf_call_take(client, errand->parting);

		if (call == NULL && client->waited_for > 0)
			return;
		if (call == NULL) {
			run->refusal = wf_fail_no_call();
			break;
		}
		call->waiter = &run->waiter;
		call->result = &errand->completions[errand->started];
		run->waiter.pending++;
		client->waited_for++;
		run->refusal = errand->start(client, call, errand->subjects, errand->started);
		if (run->refusal < 0) {
			run->waiter.pending--;
			client->waited_for--;
			wf_call_give_back(client, call);
		} else {
			errand->started++;
		}
	}
	/* Waiting for the others would overwrite it. */
	if (run->refusal < 0 && run->sentence[0] == '\0')
		rte_strscpy(run->sentence, wharf_error(), sizeof(run->sentence));
}

static void
cancel_all(struct wharf_queue_client *client, struct run *run)
{
	wf_calls_cancel(client, &run->waiter, NULL, NULL);
	if (run->refusal == 0)
		run->refusal = -EINTR;
}

static int
conclude(struct wharf_queue_client *client, const struct errand *errand, const struct run *run)
{
	struct wharf_queue_completion *completions = errand->completions;
	unsigned int first = errand->count;

	for (unsigned int i = errand->count; i-- > 0;) {
		if (i >= errand->started)
			completions[i].error = i == errand->started ? run->refusal : -ENOLINK;
		if (completions[i].error == -EINTR)
			wf_client_answer_interrupt(client);
		if (completions[i].error != 0)
			first = i;
	}
	if (first == errand->count)
		return 0;
	if (first == errand->started && run->refusal != -EINTR)
		return wf_fail(-run->refusal, "%s", run->sentence);
	return wf_queue_fail(&completions[first]);
}

int
wf_errand_run(struct wharf_queue_client *client, struct errand *errand)
{
	unsigned int answered = client->interrupts_answered;
	uint64_t deadline = errand->deadline;
	bool interrupted = false;
	struct run run;

	run.waiter.pending = 0;
	run.refusal = 0;
	run.sentence[0] = '\0';
	for (;;) {
		start_more(client, errand, &run);
		if (run.waiter.pending == 0 &&
		    (errand->started == errand->count || run.refusal < 0))
			return conclude(client, errand, &run);
		if (!interrupted && client->interrupts != answered) {
			interrupted = true;
			deadline =
				RTE_MIN(deadline, wf_client_deadline(client, INTERRUPT_GRACE_US));
			if (!errand->parting)
				cancel_all(client, &run);
		} else if (client->line != NULL && wf_client_is_past(client, deadline)) {
			wf_line_end(client, (struct wharf_queue_completion){.error = -ECONNRESET});
		} else {
			wf_client_doze(client, deadline);
		}
	}
}
