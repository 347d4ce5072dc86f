/*
 * The roles of --verify.
 *
 * Operations are numbered, and each carries its own number's pattern, so a byte
 * that is wrong and an operation that is out of turn, missing or repeated all
 * show as a mismatch. A role's issue() gives the requests that make up an
 * operation. When they have all completed, and all earlier ones, retire() checks it.
 *
 * A slot that has been checked is wiped, rests for a window of operations, and
 * must still be blank before it is used again. That shows bytes that land twice.
 */
#include <endian.h>

#include "trial.h"

static struct exchange *
exchange_of(const struct trial *trial, uint64_t number)
{
	return &trial->exchanges[number % trial->plan.window];
}

static void
start_next(struct trial *trial)
{
	struct exchange *exchange = exchange_of(trial, trial->posted);
	struct wharf_request requests[EXCHANGE_PARTS];
	unsigned int count = trial->role->issue(trial, trial->posted++, requests);

	for (unsigned int i = 0; i < count; i++) {
		exchange->parts[i] = (struct part){exchange, requests[i].length, .pending = true};
		requests[i].context = &exchange->parts[i];
	}
	exchange->pending = count;
	exchange->posted_at = rte_rdtsc();
	/* The queues have room for a whole window, so even -EAGAIN is a fault. */
	for (unsigned int done = 0; done < count;) {
		int accepted = wharf_post(trial->endpoint, requests + done, count - done);

		if (accepted < 0) {
			fault_from_wharf(&trial->fault);
			return;
		}
		done += accepted;
	}
}

static void
note_completion(struct trial *trial, const struct wharf_completion *completion)
{
	struct part *part = completion->context;

	trial->errors += !part->pending || completion->length != part->length ||
			 completion->peer != trial->peer;
	part->exchange->pending -= part->pending;
	part->pending = false;
	if (completion->op == trial->role->timed_op)
		histogram_add(trial->latency, rte_rdtsc() - part->exchange->posted_at);
}

static bool
step(struct trial *trial)
{
	unsigned int count = trial_poll(trial);

	for (unsigned int i = 0; i < count; i++)
		note_completion(trial, &trial->completions[i]);
	for (; trial->completed < trial->posted; trial->completed++) {
		if (exchange_of(trial, trial->completed)->pending != 0)
			break;
		if (trial->role->retire != NULL)
			trial->role->retire(trial, trial->completed);
	}
	while (trial->posted < RTE_MIN(trial->completed + trial->plan.window, trial->limit))
		start_next(trial);
	return count != 0;
}

static struct wharf_request
request(const struct trial *trial, enum wharf_op op, void *buffer, uint64_t length)
{
	return (struct wharf_request){
		.op = op,
		.peer = op == WHARF_OP_RECEIVE ? WHARF_PEER_ANY : trial->peer,
		.buffer = buffer,
		.length = length,
	};
}

static struct wharf_request
payload_out(const struct trial *trial, enum wharf_op op, uint64_t number)
{
	buffers_fill(&trial->sources, number, pattern_of(trial->plan.seed, number));
	return request(trial, op, buffers_slot(&trial->sources, number), trial->plan.size);
}

static struct wharf_request
payload_in(const struct trial *trial, enum wharf_op op, uint64_t number)
{
	return request(trial, op, buffers_slot(&trial->targets, number), trial->plan.size);
}

/* Both ends lay their slots out alike. */
static struct wharf_remote
remote_slot(const struct trial *trial, uint64_t slot)
{
	struct wharf_remote remote = trial->remote;

	remote.offset += slot * trial->sources.stride;
	return remote;
}

static void
check_slot(struct trial *trial, uint64_t number, struct pattern pattern)
{
	const struct buffers *targets = &trial->targets;

	trial->errors += !buffers_match(targets, number, pattern);
	buffers_fill(targets, number, PATTERN_BLANK);
	if (targets->slots > trial->plan.window)
		trial->errors +=
			!buffers_match(targets, number + trial->plan.window, PATTERN_BLANK);
}

static void
check_payload(struct trial *trial, uint64_t number)
{
	check_slot(trial, number, pattern_of(trial->plan.seed, number));
}

/* Messages. Receives match in the order posted, so each knows which message it must get. */

static unsigned int
issue_send(struct trial *trial, uint64_t number, struct wharf_request *requests)
{
	requests[0] = payload_out(trial, WHARF_OP_SEND, number);
	return 1;
}

static unsigned int
issue_receive(struct trial *trial, uint64_t number, struct wharf_request *requests)
{
	requests[0] = payload_in(trial, WHARF_OP_RECEIVE, number);
	return 1;
}

static unsigned int
issue_ping(struct trial *trial, uint64_t number, struct wharf_request *requests)
{
	return issue_receive(trial, number, requests) + issue_send(trial, number, requests + 1);
}

/* Waits for a ping, and answers the one before. */
static unsigned int
issue_echo(struct trial *trial, uint64_t number, struct wharf_request *requests)
{
	issue_receive(trial, number, requests);
	return number == 0 ? 1 : 1 + issue_send(trial, number - 1, requests + 1);
}

const struct role role_checked_source = {
	.step = step,
	.has_sources = true,
	.issue = issue_send,
	.timed_op = WHARF_OP_SEND,
};

const struct role role_checked_sink = {
	.step = step,
	.has_targets = true,
	.issue = issue_receive,
	.retire = check_payload,
};

const struct role role_checked_ping = {
	.step = step,
	.has_sources = true,
	.has_targets = true,
	.issue = issue_ping,
	.retire = check_payload,
	.timed_op = WHARF_OP_RECEIVE,
};

const struct role role_checked_echo = {
	.step = step,
	.has_sources = true,
	.has_targets = true,
	.issue = issue_echo,
	.retire = check_payload,
};

/*
 * Writes. A notice follows each at once, so it finds the bytes in place only if
 * order holds. The server's empty answer lets the window move on.
 */

static unsigned int
issue_write(struct trial *trial, uint64_t number, struct wharf_request *requests)
{
	uint64_t *notice = &exchange_of(trial, number)->note;

	*notice = htole64(number);
	requests[0] = request(trial, WHARF_OP_RECEIVE, notice, 0);
	requests[1] = payload_out(trial, WHARF_OP_WRITE, number);
	requests[1].remote = remote_slot(trial, number % plan_target_slots(&trial->plan));
	requests[2] = request(trial, WHARF_OP_SEND, notice, sizeof(*notice));
	return 3;
}

/* Waits for a notice, and answers the one a window before, which has been checked. */
static unsigned int
issue_notice(struct trial *trial, uint64_t number, struct wharf_request *requests)
{
	uint64_t *notice = &exchange_of(trial, number)->note;

	requests[0] = request(trial, WHARF_OP_RECEIVE, notice, sizeof(*notice));
	requests[1] = request(trial, WHARF_OP_SEND, notice, 0);
	return number < trial->plan.window ? 1 : 2;
}

static void
check_write(struct trial *trial, uint64_t number)
{
	trial->errors += le64toh(exchange_of(trial, number)->note) != number;
	check_payload(trial, number);
}

const struct role role_checked_writer = {
	.step = step,
	.has_sources = true,
	.issue = issue_write,
	.timed_op = WHARF_OP_WRITE,
};

const struct role role_checked_writable = {
	.step = step,
	.has_targets = true,
	.access = WHARF_ACCESS_WRITE,
	.issue = issue_notice,
	.retire = check_write,
};

/*
 * Reads. The server's slots keep their patterns, but for the first word: the
 * client writes that just ahead of each read, which sees it only if order holds.
 */

static unsigned int
issue_read(struct trial *trial, uint64_t number, struct wharf_request *requests)
{
	uint64_t *head = &exchange_of(trial, number)->note;

	*head = htole64(pattern_of(trial->plan.seed, number).head);
	requests[0] =
		request(trial, WHARF_OP_WRITE, head, RTE_MIN(sizeof(*head), trial->plan.size));
	requests[1] = payload_in(trial, WHARF_OP_READ, number);
	requests[0].remote = requests[1].remote = remote_slot(trial, number % trial->plan.window);
	return 2;
}

static void
check_read(struct trial *trial, uint64_t number)
{
	struct pattern pattern = pattern_of(trial->plan.seed, number % trial->plan.window);

	pattern.head = pattern_of(trial->plan.seed, number).head;
	check_slot(trial, number, pattern);
}

const struct role role_checked_reader = {
	.step = step,
	.has_targets = true,
	.issue = issue_read,
	.retire = check_read,
	.timed_op = WHARF_OP_READ,
};
