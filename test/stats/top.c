/* wharf top, on a terminal and off one. */
#include <fcntl.h>
#include <signal.h>
#include <sys/ioctl.h>
#include <sys/wait.h>
#include <termios.h>

#include "owner.h"

CLI_SUITE(top);

#define HEIGHT	    12
#define FRAME_START "\033[H\033[J\033[?7l"
#define FRAME_END   "\033[?7h"

static int master;

static bool
is_cooked(void)
{
	struct termios modes;

	cr_assert_eq(tcgetattr(master, &modes), 0);
	return (modes.c_lflag & (ECHO | ICANON)) == (ECHO | ICANON);
}

/* Returns the next whole frame. */
static const char *
await_frame(void)
{
	static char screen[8192];
	size_t length = 0;

	screen[0] = '\0';
	while (strstr(screen, FRAME_END) == NULL) {
		UNTIL(read(master, screen + length, 1) == 1);
		screen[++length] = '\0';
	}
	cr_assert_not_null(strstr(screen, FRAME_START));
	return screen;
}

/* Its session's first terminal becomes the one that controls it. */
static struct program *
start_on_terminal(void)
{
	struct termios modes;
	struct program *top;

	master = posix_openpt(O_RDWR | O_NOCTTY | O_NONBLOCK | O_CLOEXEC);
	cr_assert(master >= 0 && unlockpt(master) == 0);
	cr_assert_eq(ioctl(master, TIOCSWINSZ, &(struct winsize){.ws_row = HEIGHT, .ws_col = 80}),
		     0);
	top = start("TERM=xterm setsid -c $WHARF top --interval 100ms %d <>%s >&0", getpid(),
		    ptsname(master));
	await_frame();
	cr_assert_not(is_cooked());
	cr_assert_eq(tcgetattr(master, &modes), 0);
	cr_assert_eq(modes.c_cc[VMIN], 0, "a key that Ctrl-C has dropped would be waited for");
	return top;
}

static void
press(char key)
{
	cr_assert_eq(write(master, &key, 1), 1);
}

Test(top, each_way_out_leaves_the_terminal_as_it_was)
{
	static const char keys[] = {'q', CTRL('c'), CTRL('\\')};

	owner_start();
	for (size_t i = 0; i <= RTE_DIM(keys); i++) {
		struct program *top = start_on_terminal();

		press('x');
		if (i < RTE_DIM(keys))
			press(keys[i]);
		else
			kill(top->pid, SIGTERM);
		cr_assert_str_empty(finish(top, 0)->err);
		cr_assert(is_cooked());
		close(master);
	}
}

Test(top, ends_when_its_terminal_goes)
{
	struct program *top;

	owner_start();
	top = start_on_terminal();
	close(master);
	cr_assert_eq(waitid(P_PID, top->pid, &(siginfo_t){0}, WEXITED | WNOWAIT), 0);
}

Test(top, fits_the_screen_and_gives_it_up_while_suspended)
{
	struct program *top;
	const char *frame;
	int lines = 0;

	owner_start();
	for (char name[] = "a"; name[0] <= 'z'; name[0]++)
		OK(wharf_queue_owner_create(owner, name, NULL));
	top = start_on_terminal();
	UNTIL(strstr(frame = await_frame(), " of 26\r\n") != NULL);
	/* If the line is clipped, this blank is what stays in the last column. */
	EXPECT_TEXT(frame, " QUEUE \r\n");
	cr_assert_str_eq(strrchr(frame, '\r') - 1, " \r\n" FRAME_END);
	for (; (frame = strchr(frame, '\n')) != NULL; frame++)
		lines++;
	cr_assert_eq(lines, HEIGHT - 1);

	press(CTRL('z'));
	cr_assert_eq(waitid(P_PID, top->pid, &(siginfo_t){0}, WSTOPPED), 0);
	cr_assert(is_cooked());
	kill(top->pid, SIGCONT);
	UNTIL(!is_cooked());
	press('q');
	finish(top, 0);
}

Test(top, says_when_its_processes_have_gone)
{
	struct program *perf = start("$PERF --dev udp --listen :0");
	struct program *top;

	await(perf, "listening");
	top = start("$WHARF top --interval 10ms %d", perf->pid);
	await(top, "LOOP");
	kill(perf->pid, SIGINT);
	finish(perf, 0);
	await(top, "None of those processes");
	kill(top->pid, SIGINT);
	finish(top, 0);
}

Test(top, prints_plain_views_to_a_file)
{
	struct program *top;
	const char *second;

	QUEUE(.depth = 1);
	top = RUN(0, "$WHARF top --count 2 --interval 10ms %d", getpid());
	second = strstr(top->out, "\n\n1 Wharf process\n");
	cr_assert(second != NULL && strstr(second + 1, "\n\n1 Wharf process\n") == NULL);
	cr_assert_null(strchr(top->out, '\033'));
	cr_assert_str_eq(
		RUN(0, "sh -c '$WHARF top --json -n 3 --interval 10ms %d | jq length'", getpid())
			->out,
		"1\n1\n1\n");

	cr_assert_str_empty(
		RUN(0, "sh -c '$WHARF top --interval 10ms %d | head -1'", getpid())->err);

	top = start("$WHARF top %d", getpid());
	await(top, "LOOP");
	kill(top->pid, SIGINT);
	finish(top, 0);
	expect_fault(RUN(1, "$WHARF top --interval 10ms %d >/dev/full", getpid()), "not written");
}
