#include "output.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "interrupt.h"

static int
fail(int error, struct fault *fault)
{
	const char *cure = "check standard output";

	if (error == EPIPE)
		cure = "have its reader stay, or take fewer with --count";
	else if (error == ENOSPC || error == EDQUOT)
		cure = "make room";
	else if (error == EFBIG)
		cure = "raise `ulimit -f`";
	return fault_set(fault, EXIT_FAILURE, "cannot write the output (%s): %s", strerror(error),
			 cure);
}

int
output_wait(uint64_t timeout_us, struct fault *fault)
{
	const struct pollfd writable = {.fd = STDOUT_FILENO, .events = POLLOUT};
	const int events = interrupt_poll(writable, -1, timeout_us);

	if (events & (POLLERR | POLLHUP))
		return fail(EPIPE, fault);
	return events != 0;
}

ssize_t
output_write(const struct iovec *pieces, int count, uint64_t timeout_us, struct fault *fault)
{
	struct pollfd writable = {.fd = STDOUT_FILENO, .events = POLLOUT};
	const ssize_t written = writev(STDOUT_FILENO, pieces, count);

	if (written >= 0)
		return written;
	/* Not output_wait(): after a signal, an entry that is begun may still be finished. */
	if (errno == EAGAIN)
		poll(&writable, 1, timeout_us / 1000);
	else if (errno != EINTR)
		return fail(errno, fault);
	return 0;
}
