/* wharf stat. Other tests' processes are running too, so each names its own. */
#include <signal.h>

#include "owner.h"

CLI_SUITE(stat);

#define NOT_FOUND "publishes no counters"

/* Until jq finds that true of the JSON. */
static void
await_json(pid_t pid, const char *condition)
{
	file_write("await", TEXT("until $WHARF stat --json --interval 150ms $1 >view 2>&1 && "
				 "jq -e \"$2\" view; do sleep 0.05; done >/dev/null"));
	RUN(0, "sh await %d '%s'", pid, condition);
}

Test(stat, fails_for_a_process_that_it_cannot_find)
{
	expect_fault(RUN(1, "$WHARF stat %d", getpid()), NOT_FOUND);
	expect_fault(RUN(1, "$WHARF top %d", getpid()), NOT_FOUND);
	expect_fault(RUN(1, "$WHARF stat --json %d 1", getpid()), NOT_FOUND);
}

Test(stat, takes_no_settings)
{
	owner_start();
	RUN(0, "WHARF_CONFIG=missing $WHARF stat --interval 0 %d", getpid());
	/* EAL would refuse this. */
	RUN(0, "$WHARF --no-such-option -- stat --interval 0 %d", getpid());
	/* It would not narrow the view. */
	expect_fault(RUN(2, "$WHARF top --dev shm"), "no option '--dev'");
}

Test(stat, shows_a_stream_with_its_losses_and_then_that_it_has_stopped)
{
	struct program *perf = start("$PERF --dev udp --op send --test bw --window 4 --time 200 "
				     "--progress inline --impair loss=2%%");
	const char *text;

	await_json(perf->pid,
		   ".[0].program == \"wharf-perf\" and any(.[0].devices[].loops[]; "
		   ".rates.retransmits > 0 and .rates.bytes_sent > .rates.packets_sent and "
		   "any(.peers[]; .counters.round_trip_ns > 0 and .rates.packets_sent > 0))");
	kill(perf->pid, SIGSTOP);
	await_json(perf->pid, "[.. | .rates? | objects | .[]] | length > 100 and add == 0");
	text = RUN(0, "$WHARF stat --interval 0 %d", perf->pid)->out;
	EXPECT_TEXT(text, "1 Wharf process\n");
	EXPECT_TEXT(text, " RETX/s      RTT  PEER\n");
	EXPECT_TEXT(text, ": dropped_injected\n");
	EXPECT_TEXT(RUN(0, "$WHARF stat -a --interval 0 %d", perf->pid)->out,
		    "\n  channels_retired ");
	kill(perf->pid, SIGKILL);
	finish(perf, 128 + SIGKILL);
	expect_fault(RUN(1, "$WHARF stat %d", perf->pid), NOT_FOUND);
}

Test(stat, shows_queues_whose_names_stay_text)
{
	owner_make("\xff\033[2J\n", (struct wharf_queue_options){0});
	owner_make("caf\xc3\xa9 \"x\"", (struct wharf_queue_options){.depth = 9});
	feed_numbers(1, 3);
	await_json(getpid(), ".[0].owners[0].queues | any(.name_hex == \"ff1b5b324a0a\") and "
			     "any(.name == \"caf\xc3\xa9 \\\"x\\\"\" and .counters.entries == 3)");
	for (int all = 0; all < 2; all++) {
		const char *text =
			RUN(0, "$WHARF stat --interval 0 --all=%s %d", all ? "yes" : "no", getpid())
				->out;

		EXPECT_TEXT(text, "  \\xff\\x1b[2J\\x0a on 127.0.0.1:");
		cr_assert_null(strchr(text, '\033'));
		if (!all)
			EXPECT_TEXT(
				text,
				"-       3     9    21       0       0     -  caf\xc3\xa9 \"x\" on ");
	}
}
