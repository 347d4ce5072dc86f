#include "stop.h"

#include <errno.h>
#include <signal.h>
#include <stdatomic.h>
#include <stddef.h>

static atomic_bool by_signal;
static atomic_bool by_request;
static void (*_Atomic on_signal)(void);

static void
note_signal(int number)
{
	void (*hook)(void) = on_signal;
	int saved = errno;

	(void)number;
	by_signal = true;
	if (hook != NULL)
		hook();
	errno = saved;
}

void
stop_on_signals(void)
{
	const struct sigaction action = {.sa_handler = note_signal};

	sigaction(SIGINT, &action, NULL);
	sigaction(SIGTERM, &action, NULL);
}

bool
stop_signalled(void)
{
	return by_signal;
}

void
stop_set_hook(void (*hook)(void))
{
	on_signal = hook;
}

void
stop_request(bool requested)
{
	by_request = requested;
}

bool
stop_requested(void)
{
	return by_signal || by_request;
}
