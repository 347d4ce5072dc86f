#include "child.h"

#include <signal.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <criterion/criterion.h>

#include "check.h"

void
say_ready(int socket)
{
	char byte = 0;

	CHECK(write(socket, &byte, 1) == 1, "the other process has gone");
}

static void
await_word(int socket)
{
	char byte;

	CHECK(read(socket, &byte, 1) == 1, "the other process has gone");
}

struct child
child_fork(void (*role)(int socket))
{
	struct child child;
	int sockets[2];

	cr_assert_eq(socketpair(AF_UNIX, SOCK_STREAM, 0, sockets), 0);
	child = (struct child){fork(), sockets[0]};
	cr_assert_geq(child.pid, 0);
	if (child.pid > 0) {
		close(sockets[1]);
		return child;
	}
	prctl(PR_SET_PDEATHSIG, SIGKILL);
	await_word(sockets[1]);
	role(sockets[1]);
	for (;;)
		pause();
}

void
child_start(struct child child)
{
	say_ready(child.socket);
	await_word(child.socket);
}

void
child_signal(struct child child, int number)
{
	int status;

	cr_assert_eq(kill(child.pid, number), 0);
	cr_assert_eq(waitpid(child.pid, &status, WUNTRACED), child.pid);
	cr_assert(number == SIGSTOP ? WIFSTOPPED(status) : WTERMSIG(status) == number);
}
