/* Requests to stop: a signal ends the program, and the prompt's `stop` ends one run. */
#ifndef PERF_STOP_H
#define PERF_STOP_H

#include <stdbool.h>

/* Catches SIGINT and SIGTERM. They also interrupt a read of standard input. */
void stop_on_signals(void);
bool stop_signalled(void);

void stop_request(bool requested);

/* True after a signal too. */
bool stop_requested(void);

#endif
