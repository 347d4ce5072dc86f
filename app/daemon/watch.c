#include "watch.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/signalfd.h>
#include <unistd.h>

#include <rte_common.h>

#include <wharf/event.h>
#include <wharf/key.h>

#include "log.h"

int
watch_take_signals(struct fault *fault)
{
	sigset_t set;
	int signals;

	/* A log's reader that has gone is no reason to drop the queues. */
	signal(SIGPIPE, SIG_IGN);
	sigemptyset(&set);
	sigaddset(&set, SIGHUP);
	sigaddset(&set, SIGINT);
	sigaddset(&set, SIGTERM);
	sigprocmask(SIG_BLOCK, &set, NULL);
	signals = signalfd(-1, &set, SFD_NONBLOCK | SFD_CLOEXEC);
	if (signals < 0)
		fault_set(fault, EXIT_FAILURE, "signals cannot be read (%s): check `ulimit -n`",
			  strerror(errno));
	return signals;
}

/* 0 if there is none. */
static int
next_signal(int signals)
{
	struct signalfd_siginfo info;

	return read(signals, &info, sizeof(info)) == sizeof(info) ? (int)info.ssi_signo : 0;
}

/* A bad file is no reason to stop serving. */
static void
reload_keys(const struct owner *owner, const char *path)
{
	if (path == NULL)
		log_line(
			RTE_LOG_WARNING,
			"SIGHUP reloads the key file, and there is none: restart to change other settings");
	else if (wharf_device_reload_keys(owner->device, path, 0) != 0)
		log_line(RTE_LOG_ERR, "the old keys stay: %s", wharf_error());
	else
		log_line(RTE_LOG_NOTICE, "reloaded the keys from %s", path);
}

static int
take_event(struct wharf_loop *loop, struct fault *fault)
{
	struct wharf_event event = {.size = sizeof(event)};

	if (wharf_event_poll(loop, &event) != 1)
		return 0;
	switch (event.kind) {
	case WHARF_EVENT_DEVICE_FAILED:
		return fault_set(fault, EXIT_FAILURE,
				 "the device has failed or was removed: check it, and start again");
	case WHARF_EVENT_PIN_LIMIT:
		log_line(RTE_LOG_WARNING, "%s", wharf_event_describe(&event));
		break;
	case WHARF_EVENT_PORT_DOWN:
	case WHARF_EVENT_RESET_BEGUN:
		log_line(RTE_LOG_WARNING, "%s", wharf_event_name(event.kind));
		break;
	default:
		log_line(RTE_LOG_INFO, "%s", wharf_event_name(event.kind));
	}
	return 0;
}

int
watch_until_stopped(int signals, const struct owner *owner, const struct settings *settings,
		    struct fault *fault)
{
	struct pollfd waits[] = {
		{.fd = wharf_event_fd(owner->loop), .events = POLLIN},
		{.fd = signals, .events = POLLIN},
	};

	if (waits[0].fd < 0)
		return fault_from_wharf(fault);
	for (;;) {
		int number;

		if (poll(waits, RTE_DIM(waits), -1) <= 0)
			continue;
		if (waits[0].revents != 0 && take_event(owner->loop, fault) != 0)
			return -1;
		number = next_signal(signals);
		if (number == SIGHUP)
			reload_keys(owner, settings->key_file);
		else if (number != 0)
			return 0;
	}
}

bool
watch_stopped_again(int signals)
{
	int number = next_signal(signals);

	return number != 0 && number != SIGHUP;
}
