/* Progress, which only a terminal is shown. Each transfer is held up until it has been. */
#include <fcntl.h>
#include <sys/stat.h>

#include "owner.h"

CLI_SUITE(terminal);

#define RUBBED_OUT "\r\033[K"

static int master;
static char screen[65536];
static size_t screen_length;

/* Sets $TERMINAL. */
static void
open_terminal(void)
{
	master = posix_openpt(O_RDWR | O_NOCTTY | O_NONBLOCK | O_CLOEXEC);
	cr_assert(master >= 0 && unlockpt(master) == 0);
	setenv("TERMINAL", ptsname(master), 1);
}

static bool
shows(const char *text)
{
	const ssize_t got =
		read(master, screen + screen_length, sizeof(screen) - 1 - screen_length);

	screen_length += got > 0 ? got : 0;
	return strstr(screen, text) != NULL;
}

static void
expect_rubbed_out(void)
{
	UNTIL(shows(RUBBED_OUT));
	cr_assert_str_eq(strstr(screen, RUBBED_OUT), RUBBED_OUT);
	cr_assert_null(strchr(screen, '\n'));
}

Test(terminal, put_shows_progress_there_and_nowhere_else)
{
	const uint8_t *bytes = noise(3 * MIB);
	struct program *unseen;
	struct program *seen;

	QUEUE(.depth = 1);
	open_terminal();
	feed(TEXT("full"));
	file_write("file", bytes, 3 * MIB);
	unseen = start("$WHARF queue put $Q file");
	UNTIL(state().waiting_producers == 1);
	seen = start("$WHARF queue put $Q file 2>$TERMINAL");
	UNTIL(shows("\rsent 0 B of 3 MiB (0%)"));
	expect_entry(TEXT("full"));
	expect_entry(bytes, 3 * MIB);
	expect_entry(bytes, 3 * MIB);
	expect_silence(finish(unseen, 0));
	finish(seen, 0);
	expect_rubbed_out();
}

Test(terminal, get_shows_progress_while_its_output_is_slow)
{
	const uint8_t *bytes = noise(2 * MIB);
	struct program *run;
	int holder;

	QUEUE(.depth = 1);
	open_terminal();
	feed(bytes, 2 * MIB);
	cr_assert(mkfifo("fifo", 0600) == 0);
	holder = open("fifo", O_RDONLY | O_NONBLOCK | O_CLOEXEC);
	cr_assert(fcntl(holder, F_SETPIPE_SZ, 512 * KIB) == 512 * KIB);
	run = start("$WHARF queue get $Q >fifo 2>$TERMINAL");
	UNTIL(shows("\rwritten 512 KiB of 2 MiB (25%)"));
	RUN(0, "cat fifo >out");
	finish(run, 0);
	close(holder);
	expect_file("out", bytes, 2 * MIB);
	expect_rubbed_out();
}
