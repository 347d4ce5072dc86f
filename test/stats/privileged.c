/* Who sees whom. It takes root to be other users. */
#include <signal.h>
#include <sys/shm.h>
#include <sys/stat.h>

#include "owner.h"

CLI_SUITE(privileged);

#define AS(user) "setpriv --clear-groups --regid " #user " --reuid " #user " "

static void
need_root(void)
{
	if (geteuid() != 0)
		cr_skip_test("it needs root");
}

/* Its capability makes its /proc/PID/fd root's, as setcap would. */
Test(privileged, a_user_sees_its_own_whatever_their_network_and_powers_and_no_others)
{
	struct program *daemon;

	need_root();
	cr_assert_eq(chmod(".", 01777), 0);
	RUN(0, "install -m 755 $WHARFD $WHARF .");
	daemon = start("XDG_RUNTIME_DIR=$PWD unshare --net " AS(
		60001) "--inh-caps +net_raw --ambient-caps +net_raw "
		       "--pdeathsig KILL ./wharfd --dev shm --listen 127.0.0.1:7400");
	await(daemon, "listening");
	RUN(1, AS(60001) "readlink /proc/%d/fd/1", daemon->pid);
	EXPECT_TEXT(RUN(0, AS(60001) "./quick-wharf stat --interval 0")->out, " wharfd ");
	EXPECT_TEXT(RUN(0, AS(60002) "./quick-wharf stat")->out, "No Wharf process");
	EXPECT_TEXT(RUN(0, AS(60002) "./quick-wharf top")->out, "No Wharf process");
	cr_assert_str_eq(RUN(0, AS(60002) "./quick-wharf stat --json")->out, "[]\n");
	EXPECT_TEXT(RUN(0, "$WHARF stat --interval 0 %d", daemon->pid)->out, " wharfd ");
	kill(daemon->pid, SIGTERM);
	finish(daemon, 0);
}

/* Without huge pages to fill it, a look at it would be fatal. */
Test(privileged, a_segment_that_only_looks_like_a_board_is_passed_over)
{
	int id;

	need_root();
	id = shmget(IPC_PRIVATE, 2 * MIB, 0700 | SHM_HUGETLB | SHM_NORESERVE);
	if (id < 0)
		cr_skip_test("this kernel has no huge pages");
	cr_assert_neq((intptr_t)shmat(id, NULL, 0), -1);
	cr_assert_eq(shmctl(id, IPC_RMID, NULL), 0);
	expect_fault(RUN(1, "$WHARF stat %d", getpid()), "publishes no counters");
}
