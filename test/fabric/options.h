/* KEY=VALUE arguments. A scenario declares an option by asking for it. */
#ifndef FABRIC_OPTIONS_H
#define FABRIC_OPTIONS_H

#include <stdint.h>

#define EXIT_USAGE 2

void options_take(int count, char **arguments);

/* A whole number, which may end in K, M or G. */
uint64_t option(const char *key, uint64_t usual, uint64_t least, uint64_t most);
/* "1%" or "0.01". None, usually. */
double option_chance(const char *key);

/* If an argument has not been asked for, lists what was and exits. */
void options_finish(void);

#endif
