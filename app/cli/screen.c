#include "screen.h"

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/signalfd.h>
#include <termios.h>
#include <unistd.h>

#include "interrupt.h"
#include "moment.h"

#define USUAL_HEIGHT 24

#define HOME_AND_CLEAR "\033[H\033[J"
#define CLIP_LINES     "\033[?7l"
#define WRAP_LINES     "\033[?7h"

static int signals = -1;
static bool has_keys;
static struct termios found;

/* Keys come at once, and are not shown. */
static void
take_keys(void)
{
	struct termios modes;

	has_keys = tcgetpgrp(STDIN_FILENO) == getpgrp() && tcgetattr(STDIN_FILENO, &found) == 0;
	if (!has_keys)
		return;
	modes = found;
	modes.c_lflag &= ~(ICANON | ECHO);
	/* A read must not wait: Ctrl-C drops the keys that a poll has just seen. */
	modes.c_cc[VMIN] = 0;
	modes.c_cc[VTIME] = 0;
	tcsetattr(STDIN_FILENO, TCSANOW, &modes);
}

void
screen_close(void)
{
	if (has_keys)
		tcsetattr(STDIN_FILENO, TCSAFLUSH, &found);
	has_keys = false;
}

bool
screen_open(void)
{
	static const int heeded[] = {SIGHUP, SIGQUIT, SIGTSTP, SIGWINCH};
	/* A whole frame goes in one write, so that it does not flicker. */
	static char buffer[1 << 16];
	const char *type = getenv("TERM");
	sigset_t set;

	if (!isatty(STDOUT_FILENO) || (type != NULL && strcmp(type, "dumb") == 0))
		return false;
	sigemptyset(&set);
	for (size_t i = 0; i < sizeof(heeded) / sizeof(heeded[0]); i++)
		sigaddset(&set, heeded[i]);
	signals = signalfd(-1, &set, SFD_CLOEXEC | SFD_NONBLOCK);
	if (signals < 0)
		return false;
	sigprocmask(SIG_BLOCK, &set, NULL);
	setvbuf(stdout, buffer, _IOFBF, sizeof(buffer));
	take_keys();
	return true;
}

unsigned int
screen_begin(void)
{
	struct winsize size = {0};

	fputs(HOME_AND_CLEAR CLIP_LINES, stdout);
	ioctl(STDOUT_FILENO, TIOCGWINSZ, &size);
	/* The cursor has the last. */
	return (size.ws_row > 1 ? size.ws_row : USUAL_HEIGHT) - 1;
}

void
screen_end(void)
{
	fputs(WRAP_LINES, stdout);
}

static enum screen_news
take_signal(uint32_t number)
{
	if (number == SIGTSTP) {
		screen_close();
		raise(SIGSTOP);
		take_keys();
	}
	return number == SIGTSTP || number == SIGWINCH ? SCREEN_REDRAW : SCREEN_QUIT;
}

static bool
is_quit_typed(int events)
{
	char key = '\0';

	return events != POLLIN || read(STDIN_FILENO, &key, 1) < 0 || key == 'q' || key == 'Q';
}

enum screen_news
screen_wait(uint64_t until_us)
{
	do {
		const struct pollfd keys = {.fd = has_keys ? STDIN_FILENO : -1, .events = POLLIN};
		int events = interrupt_poll(keys, signals, moment_until(until_us));
		struct signalfd_siginfo signal;

		if (stop_signalled() || (events != 0 && is_quit_typed(events)))
			return SCREEN_QUIT;
		if (signals >= 0 && read(signals, &signal, sizeof(signal)) == sizeof(signal))
			return take_signal(signal.ssi_signo);
	} while (moment_until(until_us) > 0);
	return SCREEN_TIME_IS_UP;
}
