/* The poll-mode lcore that serves the owner: EAL's first worker, or else a thread. */
#ifndef DAEMON_SERVER_H
#define DAEMON_SERVER_H

#include <pthread.h>
#include <stdatomic.h>

#include <wharf/queue_owner.h>

#include "fault.h"

struct server {
	struct wharf_queue_owner *queues;
	unsigned int lcore; /* RTE_MAX_LCORE for a thread. */
	pthread_t thread;
	atomic_bool stopping;
	struct fault fault;
};

/* If serving then fails, the process gets SIGTERM. */
int server_start(struct server *server, struct wharf_queue_owner *queues, struct fault *fault);

/* Fails if serving did. The caller may serve the owner after it. */
int server_stop(struct server *server, struct fault *fault);

#endif
