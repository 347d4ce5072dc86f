/* Requests whose flags, fields and endpoint do not go together, and the reasons given. */
#include <stdio.h>

#include "kinds.h"
#include "posting.h"

#define OP(name)   (1u << WHARF_OP_##name)
#define OUTBOUND   (OP(SEND) | OP(WRITE) | OP(READ) | OP(ATOMIC) | OP(NOP))
#define FLAG(name) WHARF_##name, "WHARF_" #name

#define ROW(error, text, operation, ...)                                                           \
	{                                                                                          \
		HERE, error, text,                                                                 \
		{                                                                                  \
			.op = WHARF_OP_##operation, __VA_ARGS__                                    \
		}                                                                                  \
	}
#define IDLE(field, operation, ...) ROW(EINVAL, "no use for `" field "`", operation, __VA_ARGS__)
#define RIVALS(operation, one, other)                                                              \
	ROW(EINVAL, "WHARF_" #one " does not go with WHARF_" #other, operation,                    \
	    .flags = WHARF_##one | WHARF_##other)

#define EIGHT_BYTES .buffer = words, .length = 8
#define DOES(name, on, ...)                                                                        \
	.atomic = {.op = WHARF_ATOMIC_##name, .type = WHARF_TYPE_##on, .operand = __VA_ARGS__}
#define ADD DOES(ADD, UINT64, words)

#define LOCAL(...) .flags = WHARF_STRIDED, .stride = (&(const struct wharf_stride){__VA_ARGS__})
#define REMOTE(...)                                                                                \
	.flags = WHARF_REMOTE_STRIDED,                                                             \
	.remote_stride = (&(const struct wharf_remote_stride){__VA_ARGS__})

struct row {
	const char *where;
	int error;
	const char *words;
	struct wharf_request request;
};

SUITE(combinations);

static uint64_t words[1024];
static const struct iovec long_pieces[] = {{words, WHARF_INLINE_MAX}, {words, 1}};

static const struct {
	uint32_t flag;
	const char *name;
	uint32_t operations;
} flags[] = {
	{FLAG(TAGGED), OP(SEND) | OP(RECEIVE) | OP(PEEK)},
	{FLAG(IMMEDIATE), OP(SEND) | OP(WRITE)},
	{FLAG(INVALIDATE), OP(SEND)},
	{FLAG(NOTIFY), OP(WRITE)},
	{FLAG(NOTIFY_ADD), OP(WRITE)},
	{FLAG(SOLICITED), OP(SEND) | OP(WRITE)},
	{FLAG(MULTI), OP(RECEIVE)},
	{FLAG(CLAIM), OP(RECEIVE) | OP(PEEK)},
	{FLAG(DISCARD), OP(RECEIVE) | OP(PEEK)},
	{FLAG(RELAXED), OUTBOUND},
	{FLAG(UNORDERED), OUTBOUND},
	{FLAG(ORDERED_COMPLETION), OUTBOUND},
	{FLAG(FENCE), OUTBOUND},
	{FLAG(BARRIER), OUTBOUND},
	{FLAG(FIRST), OUTBOUND},
	{FLAG(DEPENDENT), OUTBOUND},
	{FLAG(INLINE), OP(SEND) | OP(WRITE)},
	{FLAG(UNSIGNALLED), OUTBOUND | OP(RECEIVE) | OP(RESOLVE)},
	{FLAG(STRIDED), OP(SEND) | OP(RECEIVE) | OP(WRITE) | OP(READ)},
	{FLAG(REMOTE_STRIDED), OP(WRITE) | OP(READ)},
	{FLAG(HINTED), OUTBOUND},
	{FLAG(DEFERRED), OUTBOUND},
};

static const struct row anywhere[] = {
	RIVALS(WRITE, RELAXED, UNORDERED),
	RIVALS(SEND, TAGGED, INVALIDATE),
	RIVALS(WRITE, NOTIFY, NOTIFY_ADD),
	RIVALS(WRITE, IMMEDIATE, NOTIFY),
	RIVALS(WRITE, IMMEDIATE, NOTIFY_ADD),
	RIVALS(RECEIVE, MULTI, CLAIM),
	RIVALS(RECEIVE, MULTI, STRIDED),
	RIVALS(PEEK, CLAIM, DISCARD),
	ROW(EINVAL, "add WHARF_IMMEDIATE", WRITE, .flags = WHARF_SOLICITED),
	ROW(EINVAL, "needs WHARF_CLAIM", RECEIVE, .flags = WHARF_DISCARD),

	/* With a buffer and no flags, a request is checked by a short cut. */
	IDLE("hint", SEND, EIGHT_BYTES, .hint = 1),
	IDLE("value", SEND, EIGHT_BYTES, .value = 1),
	IDLE("value", WRITE, EIGHT_BYTES, .value = 1),
	IDLE("value", RECEIVE, EIGHT_BYTES, .value = 1),
	IDLE("remote", SEND, EIGHT_BYTES, .remote.token = 1),
	IDLE("remote", RECEIVE, EIGHT_BYTES, .remote.offset = 1),
	IDLE("range_count", RECEIVE, EIGHT_BYTES, .range_count = 1),
	IDLE("match.tag", SEND, EIGHT_BYTES, .match.tag = 1),
	IDLE("match.tag", RECEIVE, EIGHT_BYTES, .match.tag = 1),
	IDLE("match.ignore", RECEIVE, EIGHT_BYTES, .match.ignore = 1),
	IDLE("match.claim", RECEIVE, EIGHT_BYTES, .match.claim = 1),
	ROW(EINVAL, "no use for", WRITE, EIGHT_BYTES, .notify.key = 1),
	ROW(EINVAL, "no use for", READ, EIGHT_BYTES, ADD),

	/* So is one with only the commonest flags, by another. */
	IDLE("hint", SEND, .flags = WHARF_TAGGED, .hint = 1),
	IDLE("value", SEND, .flags = WHARF_TAGGED, .value = 1),
	IDLE("value", RECEIVE, .flags = WHARF_TAGGED, .value = 1),
	IDLE("remote", SEND, .flags = WHARF_INLINE, .remote.key = 1),
	IDLE("remote", SEND, .flags = WHARF_INLINE, .remote.token = 1),
	IDLE("remote", RECEIVE, .flags = WHARF_TAGGED, .remote.offset = 1),
	IDLE("range_count", SEND, .flags = WHARF_TAGGED, .range_count = 1),
	IDLE("match.tag", SEND, .flags = WHARF_IMMEDIATE, .match.tag = 1),
	IDLE("match.claim", RECEIVE, .flags = WHARF_TAGGED, .match.claim = 1),
	IDLE("match.ignore", SEND, .flags = WHARF_TAGGED, .match.ignore = 1),
	ROW(EINVAL, "reserved", SEND, .flags = WHARF_TAGGED, .reserved = 1),
	ROW(EINVAL, "NULL", RECEIVE, .flags = WHARF_TAGGED, .length = 8),
	ROW(EMSGSIZE, "too many", SEND, .flags = WHARF_TAGGED, .buffer = words,
	    .length = WHARF_LENGTH_MAX + 1),

	IDLE("match.claim", PEEK, .flags = WHARF_CLAIM, .match.claim = 1),
	IDLE("match.tag", RECEIVE, .flags = WHARF_CLAIM | WHARF_TAGGED, .match.tag = 1),
	IDLE("peer", RECEIVE, .flags = WHARF_CLAIM, .peer = 1),
	IDLE("buffer", RECEIVE, .flags = WHARF_CLAIM | WHARF_DISCARD, EIGHT_BYTES),
	IDLE("buffer", PEEK, EIGHT_BYTES),
	IDLE("buffer", NOP, EIGHT_BYTES),
	IDLE("buffer", RESOLVE, EIGHT_BYTES),
	IDLE("region", NOP, .region = (const void *)words),
	IDLE("length", NOP, .length = 1),
	IDLE("remote", NOP, .remote.key = 1),
	IDLE("piece_count", PEEK, .piece_count = 1),
	IDLE("piece_count", RECEIVE, .flags = WHARF_MULTI, .pieces = long_pieces, .piece_count = 2),
	IDLE("range_count", ATOMIC, ADD, .length = 8, .range_count = 1),
	IDLE("value", ATOMIC, ADD, .length = 8, .value = 1),

	ROW(EINVAL, "full from the start", RECEIVE, .flags = WHARF_MULTI),
	ROW(EINVAL, "full from the start", RECEIVE, .flags = WHARF_MULTI, EIGHT_BYTES, .value = 9),

	ROW(EINVAL, "`word` is misaligned", SEND, EIGHT_BYTES, .word = (void *)((char *)words + 4)),
	ROW(EINVAL, "`notify` is misaligned", WRITE, .flags = WHARF_NOTIFY, .notify.offset = 4),
	ROW(EINVAL, "`notify` is misaligned", WRITE, .flags = WHARF_NOTIFY_ADD, .notify.offset = 1),

	ROW(EMSGSIZE, "inline", SEND, .flags = WHARF_INLINE, .buffer = words,
	    .length = WHARF_INLINE_MAX + 1),
	ROW(EMSGSIZE, "inline", WRITE, .flags = WHARF_INLINE, .pieces = long_pieces,
	    .piece_count = 2),

	ROW(EINVAL, "multiple of 8", ATOMIC, ADD, .length = 8, .remote.offset = 4),
	ROW(EINVAL, "multiple of 16", ATOMIC, DOES(COMPARE_SWAP, UINT128, words, .compare = words),
	    .length = 16, .remote.offset = 8),
	ROW(EINVAL, "whole elements", ATOMIC, ADD),
	ROW(EINVAL, "whole elements", ATOMIC, ADD, .length = 12),
	ROW(EMSGSIZE, "one atomic", ATOMIC, ADD, .length = WHARF_ATOMIC_BYTES_MAX + 8),
	ROW(EMSGSIZE, "one atomic", ATOMIC, ADD, .pieces = long_pieces, .piece_count = 2),
	ROW(EINVAL, "whole elements", ATOMIC, ADD, .pieces = long_pieces + 1, .piece_count = 1),
	ROW(EINVAL, "both pieces and a length", ATOMIC, ADD, .pieces = long_pieces,
	    .piece_count = 1, .length = 8),
	ROW(EINVAL, "`pieces` is NULL", ATOMIC, ADD, .piece_count = 1),
	ROW(EINVAL, "needs an `operand`", ATOMIC, DOES(ADD, UINT64, NULL), .length = 8),
	ROW(EINVAL, "takes no `operand`", ATOMIC, DOES(READ, UINT64, words), EIGHT_BYTES),
	ROW(EINVAL, "needs a `compare`", ATOMIC, DOES(MASKED_SWAP, UINT64, words), .length = 8),
	ROW(EINVAL, "takes no `compare`", ATOMIC, DOES(SWAP, UINT64, words, .compare = words),
	    .length = 8),
	ROW(EINVAL, "no `buffer`", ATOMIC, DOES(READ, UINT64, NULL), .length = 8),
	ROW(EOPNOTSUPP, "atomic", ATOMIC, .length = 8),
	ROW(EOPNOTSUPP, "atomic", ATOMIC, DOES(XOR, DOUBLE, words), .length = 8),
	ROW(EOPNOTSUPP, "atomic", ATOMIC, DOES(MIN, FLOAT_COMPLEX, words), .length = 8),

	ROW(EINVAL, "`stride` is NULL", SEND, .flags = WHARF_STRIDED),
	IDLE("length", SEND, LOCAL(words, 2, 4, 8), .length = 8),
	IDLE("piece_count", SEND, LOCAL(words, 2, 4, 8), .piece_count = 1),
	ROW(EINVAL, "NULL", RECEIVE, LOCAL(NULL, 2, 4, 8)),
	ROW(EINVAL, "overlap", READ, LOCAL(words, 2, 8, 7)),
	ROW(EINVAL, "past the end", SEND, LOCAL(words, 3, 8, UINT64_C(1) << 63)),
	ROW(EMSGSIZE, "too many bytes", SEND, LOCAL(words, UINT64_C(1) << 61, 8, 8)),
	ROW(EINVAL, "`remote_stride` is NULL", WRITE, .flags = WHARF_REMOTE_STRIDED),
	IDLE("range_count", WRITE, REMOTE({0}, 2, 4, 8), EIGHT_BYTES, .range_count = 1),
	ROW(EINVAL, "overlap", WRITE, REMOTE({0}, 2, 4, 3), EIGHT_BYTES),
	ROW(EINVAL, "do not add up", READ, REMOTE({0}, 3, 4, 8), EIGHT_BYTES),
	ROW(EINVAL, "past the end", READ, REMOTE({.offset = UINT64_MAX - 8}, 2, 4, 8), EIGHT_BYTES),
};

static const struct row unreliable[] = {
	ROW(EOPNOTSUPP, "unreliable endpoint cannot take a write", WRITE, EIGHT_BYTES),
	ROW(EOPNOTSUPP, "unreliable endpoint cannot take a read", READ, EIGHT_BYTES),
	ROW(EOPNOTSUPP, "unreliable endpoint cannot take an atomic", ATOMIC, ADD, .length = 8),
	ROW(EOPNOTSUPP, "unreliable endpoint cannot take a nop", NOP),
	ROW(EOPNOTSUPP, "unreliable endpoint cannot take a peek", PEEK),
	ROW(EOPNOTSUPP, "WHARF_TAGGED", SEND, .flags = WHARF_TAGGED),
	ROW(EOPNOTSUPP, "WHARF_TAGGED", RECEIVE, .flags = WHARF_TAGGED),
	ROW(EOPNOTSUPP, "WHARF_INVALIDATE", SEND, .flags = WHARF_INVALIDATE),
	ROW(EOPNOTSUPP, "WHARF_CLAIM", RECEIVE, .flags = WHARF_CLAIM),
	ROW(EOPNOTSUPP, "WHARF_RELAXED", SEND, .flags = WHARF_RELAXED),
	ROW(EOPNOTSUPP, "WHARF_UNORDERED", SEND, .flags = WHARF_UNORDERED),
	ROW(EOPNOTSUPP, "WHARF_ORDERED_COMPLETION", SEND, .flags = WHARF_ORDERED_COMPLETION),
	ROW(EOPNOTSUPP, "WHARF_FENCE", SEND, .flags = WHARF_FENCE),
	ROW(EOPNOTSUPP, "WHARF_BARRIER", SEND, .flags = WHARF_BARRIER),
	ROW(EOPNOTSUPP, "WHARF_FIRST", SEND, .flags = WHARF_FIRST),
	ROW(EOPNOTSUPP, "WHARF_DEPENDENT", SEND, .flags = WHARF_DEPENDENT),
	ROW(EMSGSIZE, "unreliable message", SEND, .buffer = words, .length = sizeof(words)),
};

static const struct row connected[] = {
	ROW(EOPNOTSUPP, "cannot reach a group", RESOLVE),
	ROW(EOPNOTSUPP, "cannot reach a group", SEND, .flags = WHARF_HINTED),
	ROW(ENOTCONN, "no connection", SEND, EIGHT_BYTES),
};

static const struct row without_queues[] = {
	ROW(EOPNOTSUPP, "no queues", SEND, EIGHT_BYTES),
	ROW(EOPNOTSUPP, "no queues", RECEIVE, EIGHT_BYTES),
};

static const struct row receive_queue[] = {
	ROW(EOPNOTSUPP, "receive queue cannot take a send", SEND, EIGHT_BYTES),
	ROW(EOPNOTSUPP, "receive queue cannot take a read", READ, EIGHT_BYTES),
};

static const struct row sharing[] = {
	ROW(EOPNOTSUPP, "shares a receive queue", RECEIVE, EIGHT_BYTES),
	ROW(EOPNOTSUPP, "shares a receive queue", PEEK),
};

static void
refuse_rows(struct side *side, const struct row *rows, size_t count)
{
	for (const struct row *row = rows; row < rows + count; row++) {
		struct wharf_request request = row->request;

		if (OUTBOUND & 1u << request.op)
			request.peer = side->peer;
		check_forget();
		check_refused(row->where, "the post", wharf_post(side->endpoint, &request, 1),
			      row->error, row->words);
	}
}

#define REFUSE(side, rows) refuse_rows(side, rows, RTE_DIM(rows))

static void
refuse_misplaced_flags(void)
{
	for (int op = WHARF_OP_SEND; op <= WHARF_OP_RESOLVE; op++)
		for (size_t i = 0; i < RTE_DIM(flags); i++) {
			char reason[64];
			struct row row = {HERE, EINVAL, reason, {.op = op, .flags = flags[i].flag}};

			snprintf(reason, sizeof(reason), "cannot have %s:", flags[i].name);
			if (!(flags[i].operations & 1u << op))
				refuse_rows(client, &row, 1);
		}
}

Test(combinations, nonsense_is_refused_with_its_reason_and_changes_nothing)
{
	struct side *queue;

	start_with_room_for_one();
	refuse_misplaced_flags();
	REFUSE(client, anywhere);
	REFUSE(BESIDE(client, UNRELIABLE), unreliable);
	REFUSE(BESIDE(client, CONNECTED), connected);
	REFUSE(BESIDE(server, LISTENER), without_queues);
	REFUSE(BESIDE(server, GROUP), without_queues);
	queue = BESIDE(client, RECEIVE_QUEUE);
	REFUSE(queue, receive_queue);
	REFUSE(BESIDE(client, RELIABLE, .receive_queue = queue->endpoint), sharing);
	check_nothing_changed();
}
