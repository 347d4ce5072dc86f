/* The end that measures: it runs each size on all of its lanes, and adds up what they found. */
#ifndef PERF_CLIENT_H
#define PERF_CLIENT_H

#include "report.h"
#include "station.h"

/* These are called on the thread of client_run(). */
struct observer {
	/* A few times a second, while a size is running. May be NULL. */
	void (*progress)(const struct result *so_far, void *context);
	void (*finished)(const struct result *result, void *context);
	void *context;
};

/* Runs every size, or until it is asked to stop. A result with errors is a fault too. */
int client_run(const struct end *end, const struct wharf_address *server,
	       const struct observer *observer, struct fault *fault);

#endif
