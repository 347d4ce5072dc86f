/* The prompt of -i, on DPDK's command-line library. */
#ifndef PERF_PROMPT_H
#define PERF_PROMPT_H

#include "settings.h"

/* Takes commands from standard input until it ends. Returns the exit status. */
int prompt_run(const struct settings *settings);

#endif
