/*
 * What a WHARF_OP_ATOMIC request can do. It works on an array, element by element, and
 * each element's change is atomic against other peers and against the target's own
 * CPU atomics. The array as a whole is not.
 *
 * Remote memory must be aligned to the element's size, and grant WHARF_ACCESS_ATOMIC, or
 * the rights that WHARF_REGION_PLAIN_ATOMICS asks for.
 *
 * Local memory needs no alignment. Integers wrap. Floating-point numbers compare as in C:
 * the two zeros are equal, and a NaN is neither equal to, less nor greater than anything.
 */
#ifndef WHARF_ATOMIC_H
#define WHARF_ATOMIC_H

#include <wharf/base.h>

#ifdef __cplusplus
extern "C" {
#endif

/** The most bytes in one atomic request. */
#define WHARF_ATOMIC_BYTES_MAX 4096

/** `long double` is left out, since machines do not agree on its format. */
enum wharf_type {
	WHARF_TYPE_INT8 = 1,
	WHARF_TYPE_UINT8,
	WHARF_TYPE_INT16,
	WHARF_TYPE_UINT16,
	WHARF_TYPE_INT32,
	WHARF_TYPE_UINT32,
	WHARF_TYPE_INT64,
	WHARF_TYPE_UINT64,
	WHARF_TYPE_INT128,
	WHARF_TYPE_UINT128,
	WHARF_TYPE_FLOAT,
	WHARF_TYPE_DOUBLE,
	WHARF_TYPE_FLOAT_COMPLEX,
	WHARF_TYPE_DOUBLE_COMPLEX,
};

/** What each element becomes, from its `old` value and its `operand` and `compare`. */
enum wharf_atomic_op {
	WHARF_ATOMIC_READ = 1, /**< old */
	WHARF_ATOMIC_SWAP,     /**< operand */
	WHARF_ATOMIC_ADD,
	WHARF_ATOMIC_SUBTRACT, /**< old - operand */
	WHARF_ATOMIC_MULTIPLY,
	/* Not for complex numbers. */
	WHARF_ATOMIC_MIN,
	WHARF_ATOMIC_MAX,
	/* Bitwise, for integers. */
	WHARF_ATOMIC_AND,
	WHARF_ATOMIC_OR,
	WHARF_ATOMIC_XOR,
	/* 1 or 0. */
	WHARF_ATOMIC_LOGICAL_AND,
	WHARF_ATOMIC_LOGICAL_OR,
	WHARF_ATOMIC_LOGICAL_XOR,
	/* The rest need `compare`. */
	WHARF_ATOMIC_COMPARE_SWAP, /**< operand, if compare == old */
	WHARF_ATOMIC_SWAP_IF_NE,   /**< operand, if compare != old */
	/* Not for complex numbers. */
	WHARF_ATOMIC_SWAP_IF_LE, /**< operand, if compare <= old */
	WHARF_ATOMIC_SWAP_IF_LT,
	WHARF_ATOMIC_SWAP_IF_GE,
	WHARF_ATOMIC_SWAP_IF_GT,
	/** For integers: (operand & compare) | (old & ~compare) */
	WHARF_ATOMIC_MASKED_SWAP,
};

/**
 * Returns the most elements that one request can have. `size` may be NULL, and gets that of one.
 *
 * Threads: any.
 * Errors: -EOPNOTSUPP: there is no such operation on that type.
 */
WHARF_API int wharf_atomic_query(enum wharf_atomic_op op, enum wharf_type type, size_t *size);

#ifdef __cplusplus
}
#endif

#endif
