/* The roles of --verify for writes, reads, atomics and nops. */
#include <endian.h>
#include <string.h>

#include "exchange.h"

/* Both ends lay their slots out alike. */
static struct wharf_remote
remote_slot(const struct trial *trial, uint64_t slot)
{
	struct wharf_remote remote = trial->remote;

	remote.offset += slot * trial->sources.stride;
	return remote;
}

/*
 * Writes. The server looks as soon as it hears of one, and so finds the bytes in place only if
 * order holds. It hears by the write's own immediate or notify, or else by a message that
 * follows at once. Its empty answer lets the window move on.
 */

static unsigned int
issue_write(struct trial *trial, uint64_t number, struct wharf_request *requests)
{
	uint64_t slot = number % plan_target_slots(&trial->plan);
	uint64_t *notice = exchange_of(trial, number)->note;
	struct wharf_request *write = &requests[1];

	requests[0] = exchange_request(trial, WHARF_OP_RECEIVE, notice, 0);
	*write = exchange_payload(trial, number);
	write->remote = remote_slot(trial, slot);
	if (write->flags & NOTIFY_FLAGS) {
		write->notify.offset += slot * sizeof(uint64_t);
		write->value = exchange_stamp(trial, number);
	}
	if (write->flags & (NOTIFY_FLAGS | WHARF_IMMEDIATE))
		return 2;
	*notice = htole64(number);
	requests[2] = exchange_request(trial, WHARF_OP_SEND, notice, sizeof(*notice));
	return 3;
}

/* Answers the write a window before, which has been checked. */
static unsigned int
issue_answer(struct trial *trial, uint64_t number, struct wharf_request *requests)
{
	requests[0] = exchange_request(trial, WHARF_OP_SEND, NULL, 0);
	return number >= trial->plan.window;
}

static unsigned int
issue_await_notice(struct trial *trial, uint64_t number, struct wharf_request *requests)
{
	uint64_t *notice = exchange_of(trial, number)->note;

	requests[0] = exchange_request(trial, WHARF_OP_RECEIVE, notice, sizeof(*notice));
	return 1 + issue_answer(trial, number, requests + 1);
}

static void
check_notice(struct trial *trial, uint64_t number)
{
	trial->errors += le64toh(exchange_of(trial, number)->note[0]) != number;
	exchange_check_payload(trial, number);
}

static void
take_immediate(struct trial *trial, const struct wharf_completion *completion)
{
	uint64_t stamp = exchange_stamp(trial, trial->arrived++);

	trial->errors += completion->op != WHARF_OP_WRITTEN || completion->immediate != stamp ||
			 completion->length != trial->plan.size || completion->peer != trial->peer;
}

static bool
word_is_set(const struct trial *trial, uint64_t number)
{
	return __atomic_load_n(buffers_word(&trial->targets, number), __ATOMIC_ACQUIRE) != 0;
}

static bool
is_notified(struct trial *trial, uint64_t number)
{
	bool next_has_come = word_is_set(trial, number + 1);
	bool has_come = word_is_set(trial, number);

	trial->errors += next_has_come && !has_come;
	return has_come || next_has_come;
}

/* The word is wiped with its slot, so to add to it is to store in it, unless it is done twice. */
static void
check_notify(struct trial *trial, uint64_t number)
{
	uint64_t word =
		__atomic_exchange_n(buffers_word(&trial->targets, number), 0, __ATOMIC_RELAXED);

	trial->errors += word != exchange_stamp(trial, number);
	exchange_check_payload(trial, number);
}

const struct role role_checked_writer = {
	.step = exchange_step,
	.has_sources = true,
	.issue = issue_write,
	.timed_part = 2,
};

const struct role role_checked_writable = {
	.step = exchange_step,
	.targets = TARGETS_PAYLOADS,
	.access = WHARF_ACCESS_WRITE,
	.issue = issue_await_notice,
	.retire = check_notice,
};

const struct role role_checked_written = {
	.step = exchange_step,
	.targets = TARGETS_PAYLOADS,
	.access = WHARF_ACCESS_WRITE,
	.issue = issue_answer,
	.take = take_immediate,
	.has_come = exchange_has_arrived,
	.retire = exchange_check_payload,
};

const struct role role_checked_notified = {
	.step = exchange_step,
	.targets = TARGETS_PAYLOADS,
	.access = WHARF_ACCESS_WRITE | WHARF_ACCESS_ATOMIC,
	.issue = issue_answer,
	.has_come = is_notified,
	.retire = check_notify,
};

/*
 * Reads. The server's slots keep their patterns, but for the first word: the
 * client writes that just ahead of each read, which sees it only if order holds.
 */

static unsigned int
issue_read(struct trial *trial, uint64_t number, struct wharf_request *requests)
{
	uint64_t *head = exchange_of(trial, number)->note;

	*head = htole64(pattern_of(trial->plan.seed, number).head);
	requests[0] = exchange_request(trial, WHARF_OP_WRITE, head,
				       RTE_MIN(sizeof(*head), trial->plan.size));
	requests[1] = trial->outgoing[0];
	requests[1].buffer = buffers_slot(&trial->targets, number);
	requests[0].remote = requests[1].remote = remote_slot(trial, number % trial->plan.window);
	return 2;
}

static void
check_read(struct trial *trial, uint64_t number)
{
	struct pattern pattern = pattern_of(trial->plan.seed, number % trial->plan.window);

	pattern.head = pattern_of(trial->plan.seed, number).head;
	exchange_check_slot(trial, number, pattern);
}

const struct role role_checked_reader = {
	.step = exchange_step,
	.targets = TARGETS_PAYLOADS,
	.issue = issue_read,
	.retire = check_read,
	.timed_part = 2,
};

/*
 * Atomics, all on one place. A swap puts a fresh value in, the operation changes it, and a
 * swap puts zero back. Each fetches what the one before left, so no change goes unseen.
 */

static uint64_t
word_of(const struct trial *trial, uint64_t number, bool operand, size_t index)
{
	struct pattern pattern = pattern_of(trial->plan.seed, 2 * number + operand);

	return pattern.body + index * pattern.step;
}

static bool
comparison_holds(uint64_t number)
{
	return number % 4 != 0;
}

/* A 4-byte atomic is the low half of this, which comes first on the machines that DPDK has. */
static uint64_t
outcome_of(const struct trial *trial, uint64_t number, uint64_t old, uint64_t operand)
{
	switch (trial->outgoing[0].atomic.op) {
	case WHARF_ATOMIC_ADD:
		return old + operand;
	case WHARF_ATOMIC_SUBTRACT:
		return old - operand;
	case WHARF_ATOMIC_AND:
		return old & operand;
	case WHARF_ATOMIC_OR:
		return old | operand;
	case WHARF_ATOMIC_XOR:
		return old ^ operand;
	case WHARF_ATOMIC_COMPARE_SWAP:
		return comparison_holds(number) ? operand : old;
	default:
		return operand;
	}
}

static size_t
word_count(const struct trial *trial)
{
	return (trial->plan.size + sizeof(uint64_t) - 1) / sizeof(uint64_t);
}

static unsigned int
issue_atomic(struct trial *trial, uint64_t number, struct wharf_request *requests)
{
	struct operands *operands = &trial->operands;

	for (size_t i = 0; i < word_count(trial); i++) {
		operands->fresh[i] = word_of(trial, number, false, i);
		operands->operand[i] = word_of(trial, number, true, i);
	}
	for (unsigned int i = 0; i < EXCHANGE_PARTS; i++) {
		requests[i] = trial->outgoing[0];
		requests[i].buffer = buffers_slot(&trial->targets, number * EXCHANGE_PARTS + i);
	}
	requests[0].flags = requests[2].flags = 0;
	requests[0].atomic = requests[2].atomic = (struct wharf_atomic){
		operands->zeros, NULL, WHARF_ATOMIC_SWAP, requests[1].atomic.type};
	requests[0].atomic.operand = operands->fresh;
	requests[1].atomic.operand = operands->operand;
	if (requests[1].atomic.compare != NULL) {
		/* The last byte alone makes it fail, so that all of it must be compared. */
		memcpy(operands->compare, operands->fresh, trial->plan.size);
		operands->compare[trial->plan.size - 1] ^= !comparison_holds(number);
		requests[1].atomic.compare = operands->compare;
	}
	return EXCHANGE_PARTS;
}

static void
check_atomic(struct trial *trial, uint64_t number)
{
	for (size_t i = 0; i < word_count(trial); i++) {
		uint64_t fresh = word_of(trial, number, false, i);
		const uint64_t expected[EXCHANGE_PARTS] = {
			0, fresh,
			outcome_of(trial, number, fresh, word_of(trial, number, true, i))};

		for (unsigned int part = 0; part < EXCHANGE_PARTS; part++) {
			uint8_t *slot =
				buffers_slot(&trial->targets, number * EXCHANGE_PARTS + part);
			uint64_t *fetched = (uint64_t *)slot + i;

			trial->errors += memcmp(fetched, &expected[part],
						RTE_MIN(sizeof(*fetched), trial->plan.size)) != 0;
			*fetched = 0;
		}
	}
}

const struct role role_checked_updater = {
	.step = exchange_step,
	.targets = TARGETS_RESULTS,
	.issue = issue_atomic,
	.retire = check_atomic,
	.timed_part = 2,
};

/* Nops. Each is a barrier behind a read, and exchange.c sees that it does not complete first. */

static unsigned int
issue_barrier(struct trial *trial, uint64_t number, struct wharf_request *requests)
{
	uint64_t *word = exchange_of(trial, number)->note;

	requests[0] = exchange_request(trial, WHARF_OP_READ, word, sizeof(*word));
	requests[0].remote = trial->remote;
	requests[1] = trial->outgoing[0];
	requests[1].flags |= WHARF_ORDERED_COMPLETION;
	return 2;
}

const struct role role_checked_barrier = {
	.step = exchange_step,
	.issue = issue_barrier,
	.timed_part = 2,
};
