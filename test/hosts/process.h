/*
 * Other processes, each on one host. One runs the functions that the test gives it, and between
 * them sleeps, or sends each message that its loops receive back to its sender.
 */
#ifndef TEST_PROCESS_H
#define TEST_PROCESS_H

#include <sys/types.h>

#include "hosts.h"
#include "side.h"

#define ECHO_BYTES MIB

/* Runs `function(argument)` in the process, on a copy of `*argument` that is then copied back. */
#define CALL(process, function, argument)                                                          \
	process_call(process, function, argument, sizeof(*(argument)))

typedef void process_function(void *argument);

struct process {
	pid_t pid; /* Zero once it is dead. */
	int socket;
};

/* Call it before using Wharf, which a fork's child could then not do. */
struct process *process_fork(enum host host);
/* Each must close its loops and exit by itself. */
void processes_finish(void);

/* The test's own sides run while it waits. */
void process_call(struct process *process, process_function *function, void *argument, size_t size);
/* The two halves of that. */
void process_begin(struct process *process, process_function *function, const void *argument,
		   size_t size);
void process_await(struct process *process, void *argument, size_t size);

/* Each returns when it is so. */
void process_kill(struct process *process);
void process_stop(struct process *process);
void process_continue(struct process *process);

/* Of the fixture's `server` in that process. */
struct wharf_loop_stats server_stats(struct process *process);

/* For a process to call. */

void echo_start(struct side *side);
/* Closes every echoing side, and their device. */
void echo_stop(void *unused);
wharf_peer_t echo_last_sender(void);
/* Gives up root, for good. The test may call this too. */
void become_nobody(void *unused);

#endif
