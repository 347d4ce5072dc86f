/* Requests to stop: a signal ends the program, and a prompt's `stop` ends one run. */
#ifndef APP_STOP_H
#define APP_STOP_H

#include <stdbool.h>

/* Catches SIGINT and SIGTERM. They also interrupt a read of standard input. */
void stop_on_signals(void);
bool stop_signalled(void);

/* From now on the handler calls `hook` too, unless it is NULL: to interrupt a wait. */
void stop_set_hook(void (*hook)(void));

void stop_request(bool requested);

/* True after a signal too. */
bool stop_requested(void);

#endif
