/* Stopping: finishing what has begun, and saying what is lost. */
#ifndef DAEMON_DRAIN_H
#define DAEMON_DRAIN_H

#include "owner.h"

/* Serves on this thread until nothing is unfinished, the time has passed, or a signal comes. */
void drain(const struct owner *owner, uint64_t timeout_us, int signals);

/* Logs what closing the owner will drop. */
void drain_report(const struct owner *owner);

#endif
