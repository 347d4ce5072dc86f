#include "stop.h"

#include <signal.h>
#include <stdatomic.h>
#include <stddef.h>

static atomic_bool by_signal;
static atomic_bool by_request;

static void
note_signal(int number)
{
	(void)number;
	by_signal = true;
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
stop_request(bool requested)
{
	by_request = requested;
}

bool
stop_requested(void)
{
	return by_signal || by_request;
}
