/* The main thread's work while the owner is served: signals, and the device's events. */
#ifndef DAEMON_WATCH_H
#define DAEMON_WATCH_H

#include "owner.h"

/*
 * Call it before any thread starts, so that they all leave signals alone. Returns the descriptor
 * that has them instead, or -1.
 */
int watch_take_signals(struct fault *fault);

/* Returns when a signal says to stop, or with -1 when the device has failed. */
int watch_until_stopped(int signals, const struct owner *owner, const struct settings *settings,
			struct fault *fault);

/* Whether another has said so since. It does not wait. */
bool watch_stopped_again(int signals);

#endif
