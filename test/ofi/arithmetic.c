#include "arithmetic.h"

#include <complex.h>
#include <string.h>

#define TOP_BIT ((__uint128_t)1 << 127)

enum family {
	SIGNED,
	UNSIGNED,
	REAL,
	COMPLEX
};

static const struct {
	size_t size;
	enum family family;
} types[] = {
	[FI_INT8] = {1, SIGNED},
	[FI_UINT8] = {1, UNSIGNED},
	[FI_INT16] = {2, SIGNED},
	[FI_UINT16] = {2, UNSIGNED},
	[FI_INT32] = {4, SIGNED},
	[FI_UINT32] = {4, UNSIGNED},
	[FI_INT64] = {8, SIGNED},
	[FI_UINT64] = {8, UNSIGNED},
	[FI_INT128] = {16, SIGNED},
	[FI_UINT128] = {16, UNSIGNED},
	[FI_FLOAT] = {4, REAL},
	[FI_DOUBLE] = {8, REAL},
	[FI_FLOAT_COMPLEX] = {8, COMPLEX},
	[FI_DOUBLE_COMPLEX] = {16, COMPLEX},
};

/* An integer is in `bits`, and any other in `value`. The samples are exact in a float. */
struct number {
	__uint128_t bits;
	double complex value;
};

/* On a little-endian machine a narrower integer, or a real part, is at the start of these. */
union element {
	__uint128_t bits;
	float complex single;
	double complex twice;
};

static bool
is_single(enum fi_datatype type)
{
	return type == FI_FLOAT || type == FI_FLOAT_COMPLEX;
}

static struct number
load(enum fi_datatype type, const void *bytes)
{
	union element element = {0};

	memcpy(&element, bytes, types[type].size);
	if (types[type].family <= UNSIGNED)
		return (struct number){.bits = element.bits};
	return (struct number){.value = is_single(type) ? element.single : element.twice};
}

static void
store(enum fi_datatype type, struct number number, void *bytes)
{
	union element element = {number.bits};

	if (is_single(type))
		element.single = (float complex)number.value;
	else if (types[type].family > UNSIGNED)
		element.twice = number.value;
	memcpy(bytes, &element, types[type].size);
}

static __uint128_t
rank(enum fi_datatype type, struct number number)
{
	return number.bits << (128 - 8 * types[type].size) ^
	       (types[type].family == SIGNED ? TOP_BIT : 0);
}

static bool
less(enum fi_datatype type, struct number left, struct number right)
{
	return rank(type, left) < rank(type, right) || creal(left.value) < creal(right.value);
}

static bool
equal(struct number left, struct number right)
{
	return left.bits == right.bits && left.value == right.value;
}

static struct number
truth(bool holds)
{
	return (struct number){holds, holds};
}

static bool
is_true(struct number number)
{
	return !equal(number, truth(false));
}

static bool
swaps(enum fi_datatype type, enum fi_op op, struct number old, struct number operand,
      struct number compare)
{
	const bool when[FI_ATOMIC_OP_LAST] = {
		[FI_MIN] = less(type, operand, old),
		[FI_MAX] = less(type, old, operand),
		[FI_ATOMIC_WRITE] = true,
		[FI_CSWAP] = equal(compare, old),
		[FI_CSWAP_NE] = !equal(compare, old),
		[FI_CSWAP_LE] = !less(type, old, compare),
		[FI_CSWAP_LT] = less(type, compare, old),
		[FI_CSWAP_GE] = !less(type, compare, old),
		[FI_CSWAP_GT] = less(type, old, compare),
	};

	return when[op];
}

static struct number
result(enum fi_datatype type, enum fi_op op, struct number old, struct number operand,
       struct number compare)
{
	switch (op) {
	case FI_SUM:
		return (struct number){old.bits + operand.bits, old.value + operand.value};
	case FI_PROD:
		return (struct number){old.bits * operand.bits, old.value * operand.value};
	case FI_LOR:
		return truth(is_true(old) || is_true(operand));
	case FI_LAND:
		return truth(is_true(old) && is_true(operand));
	case FI_LXOR:
		return truth(is_true(old) != is_true(operand));
	case FI_BOR:
		return (struct number){.bits = old.bits | operand.bits};
	case FI_BAND:
		return (struct number){.bits = old.bits & operand.bits};
	case FI_BXOR:
		return (struct number){.bits = old.bits ^ operand.bits};
	case FI_MSWAP:
		return (struct number){.bits = (operand.bits & compare.bits) |
					       (old.bits & ~compare.bits)};
	default:
		return swaps(type, op, old, operand, compare) ? operand : old;
	}
}

size_t
arithmetic_size(enum fi_datatype type)
{
	return types[type].size;
}

bool
arithmetic_has(enum fi_datatype type, enum fi_op op)
{
	if (types[type].size == 0)
		return false;
	if (op == FI_BOR || op == FI_BAND || op == FI_BXOR || op == FI_MSWAP)
		return types[type].family <= UNSIGNED;
	if (op == FI_MIN || op == FI_MAX || (op >= FI_CSWAP_LE && op <= FI_CSWAP_GT))
		return types[type].family != COMPLEX;
	return true;
}

void
arithmetic_sample(enum fi_datatype type, size_t which, void *element)
{
	const __uint128_t greatest = (TOP_BIT >> (128 - 8 * types[type].size)) - 1;
	const struct number samples[ARITHMETIC_SAMPLES] = {
		{0, 0}, {1, 1}, {(__uint128_t)-3, -3 + 2 * I}, {0x5a, 2.5 - I}, {greatest, 4 * I},
	};

	store(type, samples[which % ARITHMETIC_SAMPLES], element);
}

void
arithmetic_apply(enum fi_datatype type, enum fi_op op, void *target, const void *operand,
		 const void *compare)
{
	store(type, result(type, op, load(type, target), load(type, operand), load(type, compare)),
	      target);
}

bool
arithmetic_equal(enum fi_datatype type, const void *left, const void *right)
{
	return equal(load(type, left), load(type, right));
}
