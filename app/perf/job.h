/* A whole run, from opening the devices to closing them. */
#ifndef PERF_JOB_H
#define PERF_JOB_H

#include "client.h"

/* Runs the client, and a server for it unless it is to connect to one. */
int job_measure(const struct settings *settings, const struct observer *observer,
		struct fault *fault);

/* Serves until a signal, or with --once until the client has left. */
int job_serve(const struct settings *settings, struct fault *fault);

#endif
