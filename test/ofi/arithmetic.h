/* What fi_atomic(3) says that each operation does to each datatype. */
#ifndef TEST_OFI_ARITHMETIC_H
#define TEST_OFI_ARITHMETIC_H

#include <stdbool.h>

#include <rdma/fi_domain.h>

/* It is 0 for long double, which the provider does not offer. */
size_t arithmetic_size(enum fi_datatype type);
/* Complex numbers have no order, and only integers have bits. */
bool arithmetic_has(enum fi_datatype type, enum fi_op op);

#define ARITHMETIC_SAMPLES 5

/* Zero, a negative number, and others; an integer's include some whose sums overflow. */
void arithmetic_sample(enum fi_datatype type, size_t which, void *element);
void arithmetic_apply(enum fi_datatype type, enum fi_op op, void *target, const void *operand,
		      const void *compare);
bool arithmetic_equal(enum fi_datatype type, const void *left, const void *right);

#endif
