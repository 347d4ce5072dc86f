#include "operations.h"

#include <rte_common.h>

/* Past this size, slots that rest (see roles_checked.c) would cost too much memory. */
#define RESTING_SIZE_MAX (UINT64_C(256) << 20)

/* Plans name these by index, so add at the end. */
static const struct operation operations[] = {
	{
		.name = "send",
		.op = WHARF_OP_SEND,
		.echoed = true,
		.plain[TEST_LATENCY] = {&role_ping, &role_echo},
		.plain[TEST_STREAM] = {&role_source, &role_sink},
		.checked[TEST_LATENCY] = {&role_checked_ping, &role_checked_echo},
		.checked[TEST_STREAM] = {&role_checked_source, &role_checked_sink},
	},
	{
		.name = "write",
		.op = WHARF_OP_WRITE,
		.plain[TEST_LATENCY] = {&role_source, &role_writable},
		.plain[TEST_STREAM] = {&role_source, &role_writable},
		.checked[TEST_LATENCY] = {&role_checked_writer, &role_checked_writable},
		.checked[TEST_STREAM] = {&role_checked_writer, &role_checked_writable},
	},
	{
		.name = "read",
		.op = WHARF_OP_READ,
		.plain[TEST_LATENCY] = {&role_reader, &role_readable},
		.plain[TEST_STREAM] = {&role_reader, &role_readable},
		.checked[TEST_LATENCY] = {&role_checked_reader, &role_checked_readable},
		.checked[TEST_STREAM] = {&role_checked_reader, &role_checked_readable},
	},
	{
		.name = "raw",
		.echoed = true,
		.raw = true,
		.plain[TEST_LATENCY] = {&role_raw_ping, &role_raw_echo},
		.plain[TEST_STREAM] = {&role_raw_source, &role_raw_sink},
	},
};

const struct operation *
operation_at(uint64_t index)
{
	return index < RTE_DIM(operations) ? &operations[index] : NULL;
}

const char *
operation_name(unsigned int index)
{
	return index < RTE_DIM(operations) ? operations[index].name : NULL;
}

const char *
test_name(unsigned int index)
{
	static const char *const names[] = {[TEST_LATENCY] = "lat", [TEST_STREAM] = "bw"};

	return index < RTE_DIM(names) ? names[index] : NULL;
}

const struct role *
plan_role(const struct plan *plan, enum side side)
{
	const struct operation *operation = operation_at(plan->operation);

	if (operation == NULL || plan->test >= TEST_COUNT || plan->size > WHARF_LENGTH_MAX ||
	    plan->window == 0 || plan->window > (plan->test == TEST_STREAM ? WINDOW_MAX : 1) ||
	    plan->datagram_bytes == 0)
		return NULL;
	return (plan->verify ? operation->checked : operation->plain)[plan->test][side];
}

uint64_t
plan_source_slots(const struct plan *plan)
{
	return plan->verify ? plan->window : 1;
}

uint64_t
plan_target_slots(const struct plan *plan)
{
	return plan_source_slots(plan) * (plan->verify && plan->size <= RESTING_SIZE_MAX ? 2 : 1);
}
