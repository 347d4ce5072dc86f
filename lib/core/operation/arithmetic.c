/*
 * Every element is widened, to a 128-bit integer or a complex double, so that each operation is
 * written once. The result goes in by a compare-and-swap of the element's own size.
 */
#include "core/operation/arithmetic.h"

#include <complex.h>
#include <stdint.h>
#include <string.h>

#include <rte_byteorder.h>
#include <rte_common.h>

#include "base/error.h"

_Static_assert(RTE_BYTE_ORDER == RTE_LITTLE_ENDIAN, "elements are used as they cross the wire");

/* Its first bytes are the element's, and the rest are zero. */
union element {
	unsigned __int128 bits;
	float singles[2];
	double doubles[2];
};

enum family {
	SIGNED = 1 << 0,
	UNSIGNED = 1 << 1,
	REAL = 1 << 2,
	COMPLEX = 1 << 3,
	INTEGER = SIGNED | UNSIGNED,
};

/* How one value stands to another. A NaN stands apart from all, as unequal complex numbers do. */
enum relation {
	LESS = 1 << 0,
	EQUAL = 1 << 1,
	GREATER = 1 << 2,
	APART = 1 << 3,
};

static const struct type {
	uint8_t size;
	uint8_t family;
	bool single; /* Made of floats, rather than doubles. */
} types[] = {
	[WHARF_TYPE_INT8] = {1, SIGNED, false},
	[WHARF_TYPE_UINT8] = {1, UNSIGNED, false},
	[WHARF_TYPE_INT16] = {2, SIGNED, false},
	[WHARF_TYPE_UINT16] = {2, UNSIGNED, false},
	[WHARF_TYPE_INT32] = {4, SIGNED, false},
	[WHARF_TYPE_UINT32] = {4, UNSIGNED, false},
	[WHARF_TYPE_INT64] = {8, SIGNED, false},
	[WHARF_TYPE_UINT64] = {8, UNSIGNED, false},
	[WHARF_TYPE_INT128] = {16, SIGNED, false},
	[WHARF_TYPE_UINT128] = {16, UNSIGNED, false},
	[WHARF_TYPE_FLOAT] = {4, REAL, true},
	[WHARF_TYPE_DOUBLE] = {8, REAL, false},
	[WHARF_TYPE_FLOAT_COMPLEX] = {8, COMPLEX, true},
	[WHARF_TYPE_DOUBLE_COMPLEX] = {16, COMPLEX, false},
};

#define ORDERED (INTEGER | REAL)
#define ANY	(ORDERED | COMPLEX)

static const struct operation {
	uint8_t families;
	/* If set, it swaps when `compare`, or without one `operand`, stands so to the old value. */
	uint8_t swaps_if;
} operations[] = {
	[WHARF_ATOMIC_READ] = {ANY, 0},
	[WHARF_ATOMIC_SWAP] = {ANY, 0},
	[WHARF_ATOMIC_ADD] = {ANY, 0},
	[WHARF_ATOMIC_SUBTRACT] = {ANY, 0},
	[WHARF_ATOMIC_MULTIPLY] = {ANY, 0},
	[WHARF_ATOMIC_MIN] = {ORDERED, LESS},
	[WHARF_ATOMIC_MAX] = {ORDERED, GREATER},
	[WHARF_ATOMIC_AND] = {INTEGER, 0},
	[WHARF_ATOMIC_OR] = {INTEGER, 0},
	[WHARF_ATOMIC_XOR] = {INTEGER, 0},
	[WHARF_ATOMIC_LOGICAL_AND] = {ANY, 0},
	[WHARF_ATOMIC_LOGICAL_OR] = {ANY, 0},
	[WHARF_ATOMIC_LOGICAL_XOR] = {ANY, 0},
	[WHARF_ATOMIC_COMPARE_SWAP] = {ANY, EQUAL},
	[WHARF_ATOMIC_SWAP_IF_NE] = {ANY, LESS | GREATER | APART},
	[WHARF_ATOMIC_SWAP_IF_LE] = {ORDERED, LESS | EQUAL},
	[WHARF_ATOMIC_SWAP_IF_LT] = {ORDERED, LESS},
	[WHARF_ATOMIC_SWAP_IF_GE] = {ORDERED, GREATER | EQUAL},
	[WHARF_ATOMIC_SWAP_IF_GT] = {ORDERED, GREATER},
	[WHARF_ATOMIC_MASKED_SWAP] = {INTEGER, 0},
};

size_t
wf_atomic_size(uint32_t op, uint32_t type)
{
	if (op >= RTE_DIM(operations) || type >= RTE_DIM(types))
		return 0;
	return operations[op].families & types[type].family ? types[type].size : 0;
}

int
wharf_atomic_query(enum wharf_atomic_op op, enum wharf_type type, size_t *size)
{
	size_t bytes = wf_atomic_size(op, type);

	if (bytes == 0)
		return wf_fail(
			EOPNOTSUPP,
			"there is no atomic operation %u on type %u: wharf/atomic.h says which go together",
			op, type);
	if (size != NULL)
		*size = bytes;
	return (int)(WHARF_ATOMIC_BYTES_MAX / bytes);
}

/* A double has over twice a float's digits, so a real float that goes through it rounds the same.
 */
static double complex
widen(struct type type, union element element)
{
	union {
		double parts[2];
		double complex whole;
	} value;

	for (unsigned int i = 0; i < 2; i++)
		value.parts[i] = type.single ? element.singles[i] : element.doubles[i];
	return value.whole;
}

static union element
narrow(struct type type, double complex value)
{
	double imaginary = type.family == COMPLEX ? cimag(value) : 0;
	union element element = {0};

	if (!type.single)
		return (union element){.doubles = {creal(value), imaginary}};
	element.singles[0] = (float)creal(value);
	element.singles[1] = (float)imaginary;
	return element;
}

static enum relation
relate(struct type type, union element a, union element b)
{
	double complex x;
	double complex y;

	if (type.family & INTEGER) {
		/* With the sign bit flipped, signed numbers sort as unsigned ones do. */
		unsigned __int128 sign = (unsigned __int128)(type.family == SIGNED)
					 << (8 * type.size - 1);

		if (a.bits == b.bits)
			return EQUAL;
		return (a.bits ^ sign) < (b.bits ^ sign) ? LESS : GREATER;
	}
	x = widen(type, a);
	y = widen(type, b);
	if (x == y)
		return EQUAL;
	if (creal(x) < creal(y))
		return LESS;
	return creal(x) > creal(y) ? GREATER : APART;
}

static bool
is_true(struct type type, union element element)
{
	return relate(type, element, (union element){0}) != EQUAL;
}

static union element
truth(struct type type, bool value)
{
	return type.family & INTEGER ? (union element){value} : narrow(type, value);
}

/* Integers are unsigned here, so they wrap, and the store drops what is past their size. */
#define CALCULATE(type, a, by, b)                                                                  \
	((type).family & INTEGER ? (union element){(a).bits by(b).bits} :                          \
	 (type).family == REAL	 ? narrow(type, creal(widen(type, a)) by creal(widen(type, b))) :  \
				   narrow(type, widen(type, a) by widen(type, b)))

static union element
combine(uint32_t op, struct type type, union element old, union element operand,
	union element compare)
{
	switch (op) {
	case WHARF_ATOMIC_READ:
		return old;
	case WHARF_ATOMIC_SWAP:
		return operand;
	case WHARF_ATOMIC_ADD:
		return CALCULATE(type, old, +, operand);
	case WHARF_ATOMIC_SUBTRACT:
		return CALCULATE(type, old, -, operand);
	case WHARF_ATOMIC_MULTIPLY:
		return CALCULATE(type, old, *, operand);
	case WHARF_ATOMIC_AND:
		return (union element){old.bits & operand.bits};
	case WHARF_ATOMIC_OR:
		return (union element){old.bits | operand.bits};
	case WHARF_ATOMIC_XOR:
		return (union element){old.bits ^ operand.bits};
	case WHARF_ATOMIC_LOGICAL_AND:
		return truth(type, is_true(type, old) && is_true(type, operand));
	case WHARF_ATOMIC_LOGICAL_OR:
		return truth(type, is_true(type, old) || is_true(type, operand));
	case WHARF_ATOMIC_LOGICAL_XOR:
		return truth(type, is_true(type, old) != is_true(type, operand));
	case WHARF_ATOMIC_MASKED_SWAP:
		return (union element){(operand.bits & compare.bits) | (old.bits & ~compare.bits)};
	default:
		return relate(type, compare, old) & operations[op].swaps_if ? operand : old;
	}
}

/* Sixteen bytes go as the compiler sends a program's own: inline, or through libatomic. */
#define BY_SIZE(size, action)                                                                      \
	((size) == 8 ? action(uint64_t) :                                                          \
	 (size) == 4 ? action(uint32_t) :                                                          \
	 (size) == 2 ? action(uint16_t) :                                                          \
	 (size) == 1 ? action(uint8_t) :                                                           \
		       action(unsigned __int128))

/* NOLINTBEGIN(bugprone-macro-parentheses): `word` is a type. */
#define LOAD(word) __atomic_load_n((word *)target, __ATOMIC_SEQ_CST)
#define REPLACE(word)                                                                              \
	__atomic_compare_exchange_n((word *)target, &(word){old.bits}, (word)next.bits, false,     \
				    __ATOMIC_SEQ_CST, __ATOMIC_SEQ_CST)
/* NOLINTEND(bugprone-macro-parentheses) */

/* Returns the old value. It is bits that are compared here, so a NaN equals itself. */
static union element
change(uint32_t op, struct type type, void *target, union element operand, union element compare)
{
	union element old;
	union element next;

	do {
		old.bits = BY_SIZE(type.size, LOAD);
		next = combine(op, type, old, operand, compare);
	} while (next.bits != old.bits && !BY_SIZE(type.size, REPLACE));
	return old;
}

/* Counters and notifications: one instruction, which the target's threads cannot make retry. */
static bool
change_word(uint32_t op, uint64_t *target, const void *operand, void *old)
{
	uint64_t value;

	if (op != WHARF_ATOMIC_SWAP && op != WHARF_ATOMIC_ADD)
		return false;
	memcpy(&value, operand, sizeof(value));
	value = op == WHARF_ATOMIC_ADD ? __atomic_fetch_add(target, value, __ATOMIC_SEQ_CST) :
					 __atomic_exchange_n(target, value, __ATOMIC_SEQ_CST);
	if (old != NULL)
		memcpy(old, &value, sizeof(value));
	return true;
}

void
wf_atomic_apply(uint32_t op, uint32_t type, void *target, size_t length, const void *operands,
		void *old)
{
	const struct type kind = types[type];
	const unsigned int arrays = wf_atomic_arrays(op);

	if (length == sizeof(uint64_t) && kind.size == length && (kind.family & INTEGER) &&
	    change_word(op, target, operands, old))
		return;
	for (size_t at = 0; at < length; at += kind.size) {
		union element operand = {0};
		union element compare;
		union element before;

		if (arrays > 0)
			memcpy(&operand, (const char *)operands + at, kind.size);
		compare = operand;
		if (arrays > 1)
			memcpy(&compare, (const char *)operands + length + at, kind.size);
		before = change(op, kind, (char *)target + at, operand, compare);
		if (old != NULL)
			memcpy((char *)old + at, &before, kind.size);
	}
}

void
wf_atomic_peek(const void *target, size_t length, void *old)
{
	typedef uint64_t wide __attribute__((vector_size(16), may_alias));

	for (size_t i = 0; i < length / sizeof(wide) && old != NULL; i++) {
		wide element = ((const volatile wide *)target)[i];

		memcpy((char *)old + i * sizeof(wide), &element, sizeof(wide));
	}
}
