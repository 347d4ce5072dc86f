#include "operations.h"

#include <inttypes.h>

#include <rte_common.h>

#include "roles.h"

/* Past this size, slots that rest (see exchange.h) would cost too much memory. */
#define RESTING_SIZE_MAX (UINT64_C(256) << 20)
#define BATCH_BYTES	 (UINT64_C(256) << 10)
#define BATCH_MOST	 UINT64_C(256)

#define ORDER_FLAGS (WHARF_RELAXED | WHARF_UNORDERED | WHARF_ORDERED_COMPLETION | WHARF_FENCE)
#define FETCH_FLAGS (ORDER_FLAGS | WHARF_UNSIGNALLED)
#define WRITE_FLAGS (FETCH_FLAGS | WHARF_INLINE)
#define SEND_FLAGS  (WRITE_FLAGS | WHARF_SOLICITED)
/* Verifying relies on the order of effects, and on each request's completion. */
#define UNVERIFIABLE_FLAGS (WHARF_RELAXED | WHARF_UNORDERED | WHARF_UNSIGNALLED)

/* clang-format off */
static const struct flag flags[] = {
	{"inline", WHARF_INLINE},	{"unsignalled", WHARF_UNSIGNALLED},
	{"relaxed", WHARF_RELAXED},	{"unordered", WHARF_UNORDERED},
	{"fence", WHARF_FENCE},		{"ordered", WHARF_ORDERED_COMPLETION},
	{"solicited", WHARF_SOLICITED},
};

static const struct sizes any = {64, 0, WHARF_LENGTH_MAX, 1, false, "at most 1024G"};
static const struct sizes some = {64, 1, WHARF_LENGTH_MAX, 1, false, "at least 1"};
static const struct sizes numbered = {64, 8, WHARF_LENGTH_MAX, 1, false,
	"at least 8, since each message has its number"};
static const struct sizes word = {8, 4, 8, 4, true, "4 or 8"};
static const struct sizes wide_word = {8, 4, 16, 4, true, "4, 8 or 16"};
static const struct sizes words = {256, 8, WHARF_ATOMIC_BYTES_MAX, 8, false,
	"a multiple of 8, from 8 to 4K"};
static const struct sizes nothing = {0, 0, 0, 1, false, "0"};

#define ECHOED(ping, echo, source, sink)                                                           \
	{{&role_##ping, &role_##echo}, {&role_##source, &role_##sink}}
#define PAIR(client, server) ECHOED(client, server, client, server)

static const struct cast messages = {
	ECHOED(ping, echo, source, sink),
	ECHOED(checked_ping, checked_echo, checked_source, checked_sink)};
static const struct cast batches = {
	ECHOED(multi_ping, multi_echo, source, multi_sink),
	ECHOED(checked_multi_ping, checked_multi_echo, checked_source, checked_multi_sink)};
static const struct cast losable = {
	ECHOED(unreliable_ping, unreliable_echo, source, sink),
	ECHOED(unreliable_ping, unreliable_echo, checked_source, checked_unreliable_sink)};
static const struct cast datagrams = {.plain = ECHOED(raw_ping, raw_echo, raw_source, raw_sink)};
static const struct cast revoking = {PAIR(revoker, granter), PAIR(revoker, granter)};
static const struct cast writes = {PAIR(source, writable), PAIR(checked_writer, checked_writable)};
static const struct cast announced = {PAIR(source, written), PAIR(checked_writer, checked_written)};
static const struct cast notices = {PAIR(source, writable), PAIR(checked_writer, checked_notified)};
static const struct cast reads = {PAIR(reader, readable), PAIR(checked_reader, checked_readable)};
static const struct cast atomics = {PAIR(reader, writable), PAIR(checked_updater, writable)};
static const struct cast barriers = {PAIR(source, readable), PAIR(checked_barrier, readable)};
static const struct cast entries = {PAIR(producer, owner), PAIR(checked_producer, owner)};

#define SEND(name, cast, sizes, flags, ...)                                                        \
	{name, &(cast), &(sizes), WHARF_OP_SEND, flags, __VA_ARGS__}
#define WRITE(name, cast, flags)                                                                   \
	{name, &(cast), &any, WHARF_OP_WRITE, flags, .optional_flags = WRITE_FLAGS}
#define ATOMIC(name, op, sizes)                                                                    \
	{name, &atomics, &(sizes), WHARF_OP_ATOMIC, 0, WHARF_ATOMIC_##op,                          \
	 .optional_flags = FETCH_FLAGS}

/* Plans name these by index, so changing their order changes MAGIC in control.c. */
static const struct operation operations[] = {
	SEND("send", messages, any, 0, .optional_flags = SEND_FLAGS, .echoed = true),
	SEND("tagged", messages, any, WHARF_TAGGED, .optional_flags = SEND_FLAGS, .echoed = true),
	SEND("send-imm", messages, any, WHARF_IMMEDIATE, .optional_flags = SEND_FLAGS,
	     .echoed = true),
	SEND("send-inv", revoking, any, WHARF_INVALIDATE,
	     .optional_flags = SEND_FLAGS & ~UNVERIFIABLE_FLAGS),
	SEND("multi", batches, some, 0, .optional_flags = SEND_FLAGS, .echoed = true),
	SEND("unreliable", losable, numbered, 0, .kind = WHARF_KIND_UNRELIABLE,
	     .optional_flags = WHARF_INLINE, .echoed = true),
	SEND("connected", messages, any, 0, .kind = WHARF_KIND_CONNECTED,
	     .optional_flags = SEND_FLAGS, .echoed = true),
	WRITE("write", writes, 0),
	WRITE("write-imm", announced, WHARF_IMMEDIATE),
	WRITE("write-notify", notices, WHARF_NOTIFY),
	WRITE("write-add", notices, WHARF_NOTIFY_ADD),
	{"read", &reads, &any, WHARF_OP_READ, .optional_flags = FETCH_FLAGS},
	ATOMIC("cas", COMPARE_SWAP, wide_word),
	ATOMIC("swap", SWAP, word),
	ATOMIC("fadd", ADD, word),
	ATOMIC("subtract", SUBTRACT, word),
	ATOMIC("and", AND, word),
	ATOMIC("or", OR, word),
	ATOMIC("xor", XOR, word),
	ATOMIC("vector", ADD, words),
	{"nop", &barriers, &nothing, WHARF_OP_NOP, .optional_flags = ORDER_FLAGS},
	{"raw", &datagrams, &any, .echoed = true, .raw = true},
	{"queue", &entries, .sizes = &any},
};
/* clang-format on */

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

const struct flag *
flag_at(unsigned int index)
{
	return index < RTE_DIM(flags) ? &flags[index] : NULL;
}

static const char *
name_one_of(uint64_t bits)
{
	for (size_t i = 0; i < RTE_DIM(flags); i++)
		if (bits & flags[i].bit)
			return flags[i].name;
	return "unknown";
}

int
plan_check(const struct plan *plan, struct fault *fault)
{
	const struct operation *operation = operation_at(plan->operation);
	const struct sizes *sizes = operation->sizes;
	uint64_t wrong_flags = plan->flags & ~(uint64_t)operation->optional_flags;

	if (plan->size < sizes->least || plan->size > sizes->most ||
	    plan->size % sizes->multiple != 0 || (sizes->scalar && !rte_is_power_of_2(plan->size)))
		return fault_set(fault, EXIT_USAGE,
				 "--op %s cannot have a --size of %" PRIu64 ": give %s",
				 operation->name, plan->size, sizes->words);
	if (operation->cast == &entries && plan->window > QUEUE_WINDOW_MAX)
		return fault_set(fault, EXIT_USAGE,
				 "--op %s has at most %d in flight on a loop: lower --window",
				 operation->name, QUEUE_WINDOW_MAX);
	if (wrong_flags != 0)
		return fault_set(fault, EXIT_USAGE, "--op %s cannot be %s: drop it from --flags",
				 operation->name, name_one_of(wrong_flags));
	if (plan->verify && (plan->flags & UNVERIFIABLE_FLAGS))
		return fault_set(fault, EXIT_USAGE,
				 "--verify cannot check what is %s: drop it from --flags",
				 name_one_of(plan->flags & UNVERIFIABLE_FLAGS));
	if (plan->direct && operation->op != WHARF_OP_WRITE && operation->op != WHARF_OP_READ &&
	    operation->op != WHARF_OP_ATOMIC)
		return fault_set(fault, EXIT_USAGE, "--op %s uses no region: drop --direct",
				 operation->name);
	if ((plan->flags & WHARF_RELAXED) && (plan->flags & WHARF_UNORDERED))
		return fault_set(fault, EXIT_USAGE,
				 "relaxed and unordered are two orders: keep one in --flags");
	if ((plan->flags & WHARF_INLINE) && plan->size > WHARF_INLINE_MAX)
		return fault_set(fault, EXIT_USAGE,
				 "an inline request has at most %d bytes: lower --size",
				 WHARF_INLINE_MAX);
	return 0;
}

const struct role *
plan_role(const struct plan *plan, enum side side)
{
	const struct operation *operation = operation_at(plan->operation);
	struct fault ignored = {0};

	if (operation == NULL || plan->test >= TEST_COUNT || plan_check(plan, &ignored) != 0 ||
	    plan->window == 0 || plan->window > (plan->test == TEST_STREAM ? WINDOW_MAX : 1) ||
	    plan->datagram_bytes == 0 || plan->policy > WHARF_POLICY_ENCRYPTED)
		return NULL;
	return (plan->verify ? operation->cast->checked : operation->cast->plain)[plan->test][side];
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

uint64_t
plan_batch(const struct plan *plan)
{
	return RTE_MAX(RTE_MIN(BATCH_BYTES / plan->size, BATCH_MOST), UINT64_C(2));
}
