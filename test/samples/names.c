/* The library's constants, by the names that its headers give them. */
#include <ctype.h>
#include <string.h>

#include "notes.h"
#include "queue/letter.h"
#include "transport/wire.h"

#define MOST_NAMES 24

/* The constants as text, and their values. Each name is noted without the prefix. */
#define NAMES(prefix, ...)                                                                         \
#prefix, #__VA_ARGS__,                                                                     \
	{                                                                                          \
		__VA_ARGS__                                                                        \
	}

static const struct family {
	const char *field;
	const char *prefix;
	const char *names;
	uint64_t values[MOST_NAMES];
} families[] = {
	{"type", NAMES(PACKET_, PACKET_FRAMES, PACKET_HELLO, PACKET_CHALLENGE, PACKET_CONFIRM,
		       PACKET_ACCEPT, PACKET_CLOSE, PACKET_RESET, PACKET_INCOMPATIBLE,
		       PACKET_RETIRE, PACKET_CHECK, PACKET_ECHO, PACKET_TOO_LARGE, PACKET_REFUSE,
		       PACKET_RAW, PACKET_RAW_CHECKED)},
	{"flags", NAMES(PACKET_, PACKET_PUSH, PACKET_PROMPT, PACKET_MORE)},
	{"protection",
	 NAMES(PROTECTION_, PROTECTION_NONE, PROTECTION_SIGNED, PROTECTION_ENCRYPTED)},
	{"asks", NAMES(PROTECTION_, PROTECTION_NONE, PROTECTION_SIGNED, PROTECTION_ENCRYPTED)},
	{"reason", NAMES(REFUSAL_, REFUSAL_NEEDS_SIGNED, REFUSAL_NEEDS_ENCRYPTED, REFUSAL_KEY,
			 REFUSAL_LIMIT)},
	{"features", NAMES(FEATURE_, FEATURE_LOSSLESS)},
	{"parameter", NAMES(PARAMETER_, PARAMETER_LIMITS, PARAMETER_NONCES)},
	{"frame", NAMES(FRAME_, FRAME_PADDING, FRAME_PING, FRAME_ACK, FRAME_FLOW, FRAME_REQUEST,
			FRAME_MORE, FRAME_OUTCOME, FRAME_PULL, FRAME_DATA, FRAME_RELEASE,
			FRAME_RECALL, FRAME_RETURN, FRAME_DATAGRAM, FRAME_HANG_UP, FRAME_RAIL,
			FRAME_LOAN, FRAME_REPAY, FRAME_LEASE, FRAME_DONE)},
	{"op", NAMES(WIRE_OP_, WIRE_OP_SEND, WIRE_OP_WRITE, WIRE_OP_READ, WIRE_OP_ATOMIC,
		     WIRE_OP_NOP, WIRE_OP_RESOLVE, WIRE_OP_TOKEN, WIRE_OP_CALL, WIRE_OP_ACCEPT,
		     WIRE_OP_REJECT, WIRE_OP_READY)},
	{"options",
	 NAMES(REQUEST_, REQUEST_LENGTH, REQUEST_PLACE, REQUEST_RANGES, REQUEST_OFFER, REQUEST_TAG,
	       REQUEST_IMMEDIATE, REQUEST_NOTIFY, REQUEST_STRIDE, REQUEST_ATOMIC, REQUEST_ADD,
	       REQUEST_SOLICITED, REQUEST_ORDERED, REQUEST_UNHELD)},
	{"result", NAMES(RESULT_, RESULT_OK, RESULT_DEFERRED, RESULT_FAILED, RESULT_UNSUPPORTED,
			 RESULT_NO_ENDPOINT, RESULT_BAD_KEY, RESULT_BAD_TOKEN, RESULT_BAD_RIGHTS,
			 RESULT_BAD_BOUNDS, RESULT_BAD_ALIGNMENT, RESULT_FAULT, RESULT_NOT_READY,
			 RESULT_WRONG_KIND, RESULT_BAD_POLICY, RESULT_OVER_LIMIT)},
	{"atomic.operation",
	 NAMES(WHARF_ATOMIC_, WHARF_ATOMIC_READ, WHARF_ATOMIC_SWAP, WHARF_ATOMIC_ADD,
	       WHARF_ATOMIC_SUBTRACT, WHARF_ATOMIC_MULTIPLY, WHARF_ATOMIC_MIN, WHARF_ATOMIC_MAX,
	       WHARF_ATOMIC_AND, WHARF_ATOMIC_OR, WHARF_ATOMIC_XOR, WHARF_ATOMIC_LOGICAL_AND,
	       WHARF_ATOMIC_LOGICAL_OR, WHARF_ATOMIC_LOGICAL_XOR, WHARF_ATOMIC_COMPARE_SWAP,
	       WHARF_ATOMIC_SWAP_IF_NE, WHARF_ATOMIC_SWAP_IF_LE, WHARF_ATOMIC_SWAP_IF_LT,
	       WHARF_ATOMIC_SWAP_IF_GE, WHARF_ATOMIC_SWAP_IF_GT, WHARF_ATOMIC_MASKED_SWAP)},
	{"atomic.type",
	 NAMES(WHARF_TYPE_, WHARF_TYPE_INT8, WHARF_TYPE_UINT8, WHARF_TYPE_INT16, WHARF_TYPE_UINT16,
	       WHARF_TYPE_INT32, WHARF_TYPE_UINT32, WHARF_TYPE_INT64, WHARF_TYPE_UINT64,
	       WHARF_TYPE_INT128, WHARF_TYPE_UINT128, WHARF_TYPE_FLOAT, WHARF_TYPE_DOUBLE,
	       WHARF_TYPE_FLOAT_COMPLEX, WHARF_TYPE_DOUBLE_COMPLEX)},
	{"subject", NAMES(SUBJECT_, SUBJECT_MEMORY, SUBJECT_MESSAGE, SUBJECT_WRITE)},
	{"hang_up", NAMES(HANG_UP_, HANG_UP_UNCONNECTED, HANG_UP_CONNECTED, HANG_UP_HANDED_OVER)},
	{"step", NAMES(RAIL_, RAIL_OFFER, RAIL_CLOSED, RAIL_JOIN, RAIL_QUIT, RAIL_USELESS)},
	{"purpose", NAMES(PURPOSE_, PURPOSE_LOANS, PURPOSE_LEASES)},
	{"rights",
	 NAMES(WHARF_ACCESS_, WHARF_ACCESS_READ, WHARF_ACCESS_WRITE, WHARF_ACCESS_ATOMIC)},
	{"queue.ask", NAMES(ASK_, ASK_ENQUEUE, ASK_DEQUEUE, ASK_PEEK, ASK_CREATE, ASK_LIST,
			    ASK_ATTACH, ASK_DETACH, ASK_RESET, ASK_DESTROY, ASK_SET_MODE, ASK_QUERY,
			    ASK_PROBE, ASK_SUBSCRIBE, ASK_BYE, ASK_COMMIT, ASK_RELEASE, ASK_CANCEL,
			    ASK_FINISH, ASK_REATTACH)},
	{"queue.flags", NAMES(ASK_, ASK_CHAINED, ASK_LISTED, ASK_RETRY)},
	{"queue.tell", NAMES(TELL_, TELL_ANSWER, TELL_PROGRESS, TELL_EVENT)},
	{"queue.marks", NAMES(TELL_, TELL_REDELIVERED, TELL_DUPLICATE)},
	{"queue.result",
	 NAMES(QUEUE_, QUEUE_OK, QUEUE_UNSUPPORTED, QUEUE_NO_MEMORY, QUEUE_STOPPING,
	       QUEUE_TOO_MANY_CLIENTS, QUEUE_TOO_MANY_QUEUES, QUEUE_FIXED, QUEUE_EXISTS,
	       QUEUE_UNKNOWN, QUEUE_BAD_TOKEN, QUEUE_BAD_POLICY, QUEUE_DESTROYED, QUEUE_RESET,
	       QUEUE_WOULD_WAIT, QUEUE_TIMED_OUT, QUEUE_CANCELLED, QUEUE_CHAIN_BROKEN,
	       QUEUE_TOO_LARGE, QUEUE_TOO_SHORT, QUEUE_FAULT, QUEUE_FORGOTTEN)},
	{"queue.event", NAMES(EVENT_, EVENT_NOT_EMPTY, EVENT_NOT_FULL)},
	{"queue.mode", NAMES(WHARF_QUEUE_MODE_, WHARF_QUEUE_MODE_WAIT, WHARF_QUEUE_MODE_OVERWRITE)},
	{"queue.policy", NAMES(WHARF_POLICY_, WHARF_POLICY_DEFAULT, WHARF_POLICY_NONE,
			       WHARF_POLICY_PLAIN, WHARF_POLICY_SIGNED, WHARF_POLICY_ENCRYPTED)},
	{"queue.subscription", NAMES(WHARF_QUEUE_SUBSCRIPTION_, WHARF_QUEUE_SUBSCRIPTION_NONE,
				     WHARF_QUEUE_SUBSCRIPTION_PULL, WHARF_QUEUE_SUBSCRIPTION_PUSH)},
	{"wire",
	 NAMES(WIRE_, WIRE_FIRST_NUMBER, WIRE_DATAGRAM_MIN, WIRE_WINDOW_MIN, WIRE_LOSSLESS_DATAGRAM,
	       WIRE_ACK_DELAY_MAX, WIRE_ACK_RANGES_MAX, WIRE_FLOW_WINDOW, WIRE_BASE_CREDIT,
	       WIRE_FLOWS_MAX, WIRE_LENGTH_MAX, WIRE_RANGES_MAX, WIRE_CLASS_MAX, WIRE_MEMBERS_MAX,
	       WIRE_ATOMIC_MAX, WIRE_STEP_MAX, WIRE_EPOCH_LOG2, WIRE_LOANS_MAX, WIRE_LEASES_MAX)},
	{"bit", NAMES(, CLOSE_HANDED_OVER, NAME_LISTENS, ACK_TIDE, ACK_PRESSED, ACK_CROWD,
		      RESULT_PARTIAL, REPAY_DECLINED)},
	{"queue", NAMES(, LETTER_MAX, DOOR_FIRST_ID, DOOR_TOKEN, CLIENT_SLOTS_MAX,
			CLIENT_HANDLES_MAX, CLIENT_WINDOW, PLACES_MAX, CLAIM_BITS,
			WHARF_QUEUE_NAME_MAX, WHARF_QUEUE_CONTEXT_MAX, WHARF_QUEUE_SMALL_MAX)},
};

static const struct family *
family_of(const char *field)
{
	for (size_t i = 0; i < RTE_DIM(families); i++) {
		if (strcmp(families[i].field, field) == 0)
			return &families[i];
	}
	check_fail(HERE, "%s has no names", field);
}

/* NULL past the last. It lasts until the next call. */
static char *
name_of(const struct family *family, size_t index)
{
	static char name[32];
	const char *at = family->names;

	for (; index > 0; index--) {
		at = strchr(at, ' ');
		if (at == NULL)
			return NULL;
		at++;
	}
	at += strlen(family->prefix);
	snprintf(name, sizeof(name), "%.*s", (int)strcspn(at, ","), at);
	return name;
}

void
note_named(const char *field, uint64_t value)
{
	const struct family *family = family_of(field);
	size_t index = 0;

	while (name_of(family, index) != NULL && family->values[index] != value)
		index++;
	CHECK(name_of(family, index) != NULL, "the library knows no %s of %#lx", field, value);
	note_word(field, name_of(family, index));
}

void
note_flags(const char *field, uint64_t bits)
{
	const struct family *family = family_of(field);
	char flag[64];

	note_number(field, bits);
	for (size_t i = 0; name_of(family, i) != NULL; i++) {
		snprintf(flag, sizeof(flag), "%s.%s", field, name_of(family, i));
		for (char *c = flag; *c != '\0'; c++)
			*c = (char)tolower(*c);
		if (bits & family->values[i])
			note_flag(flag);
	}
}

void
note_constants(void)
{
	for (const struct family *family = families; family < families + RTE_DIM(families);
	     family++) {
		for (size_t i = 0; name_of(family, i) != NULL; i++) {
			note_word("constant", family->field);
			note_number(name_of(family, i), family->values[i]);
		}
	}
}
