/*
 * Lets Criterion start under ThreadSanitizer.
 *
 * Criterion shares memory with each test at 0x2000'0000'0000 + (rand_r() << 24),
 * nearly all of which the sanitizer keeps for itself. This rand_r() steers it to
 * 0x5500'0000'0000, which is the program's. So tests must not use rand_r().
 */
#include <stdlib.h>

int
rand_r(unsigned int *seed)
{
	return 0x350000 + (int)(++*seed & 0xfff);
}
