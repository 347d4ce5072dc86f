/* What the process holds. It needs no sanitizer, and sees what one would not. */
#ifndef TEST_CENSUS_H
#define TEST_CENSUS_H

struct census {
	unsigned int blocks; /* Wharf's and libcrypto's. */
	unsigned int eal_blocks;
	unsigned int descriptors;
	unsigned int threads;
	unsigned int ports;
};

struct census census_take(void);
/* There must be no more of anything than there was. */
void census_check(const struct census *before);

/* For supply.c. Each allows NULL, and the second a block that it never heard of. */
void *census_add(void *block);
void census_remove(void *block);

#endif
