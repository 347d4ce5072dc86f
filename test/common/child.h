/* A process of the test's own, which ends with it, and a socket between the two. */
#ifndef TEST_CHILD_H
#define TEST_CHILD_H

#include <sys/types.h>

struct child {
	pid_t pid;
	int socket;
};

/*
 * Call it before using Wharf, which a fork's child could then not do. The child waits for
 * child_start(), and plays its role. If that returns, it waits to be killed.
 */
struct child child_fork(void (*role)(int socket));
/* Returns once the role has called say_ready(). */
void child_start(struct child child);
/* Returns once SIGSTOP has stopped it, or any other signal has ended it. */
void child_signal(struct child child, int number);

void say_ready(int socket);

#endif
