/* wharf queue put. */
#include <fcntl.h>
#include <signal.h>
#include <sys/stat.h>

#include "owner.h"

CLI_SUITE(put);

Test(put, each_kind_of_file_is_one_entry)
{
	const size_t length = 5 * MIB + 1;
	const uint8_t *large = noise(length);
	struct program *run;

	QUEUE(.depth = 8);
	file_write("large", large, length);
	file_write("-odd", TEXT("\0\r\n\n\xff"));
	file_write("empty", "", 0);
	cr_assert(mkfifo("fifo", 0600) == 0);
	run = start(
		"$WHARF queue put --json $Q large empty - fifo /proc/sys/kernel/ostype -- -odd");
	type(run, "typed\n");
	close(run->input);
	run->input = -1;
	expect_entry(large, length);
	expect_entry("", 0);
	expect_entry(TEXT("typed\n"));
	file_write("fifo", large, 100 * KIB);
	expect_entry(large, 100 * KIB);
	expect_entry(TEXT("Linux\n"));
	expect_entry(TEXT("\0\r\n\n\xff"));
	finish(run, 0);
	cr_assert(number(run, 0, "stored") == 6 && number(run, 0, "in_doubt") == 0);
	cr_assert(number(run, 0, "bytes") == length + 100 * KIB + 17);
	expect_empty();
}

Test(put, no_input_is_one_empty_entry_or_no_line)
{
	QUEUE(.depth = 8);
	expect_silence(RUN(0, "$WHARF queue put $Q --lines"));
	expect_empty();
	expect_silence(RUN(0, "$WHARF queue put $Q"));
	expect_entry("", 0);
	expect_fault(RUN(1, "$WHARF queue put $Q <&-"), "cannot read standard input");
	expect_empty();
}

Test(put, lines_lose_only_their_newlines)
{
	const size_t length = 3 * MIB;
	char *text = memset(blank(length + 4), 'x', length + 4);

	QUEUE(.depth = 16);
	file_write("short", TEXT("a\r\n\n\0b\0\n\nunended"));
	text[1] = text[length + 2] = '\n';
	file_write("long", text, length + 4);
	expect_silence(RUN(0, "$WHARF queue put $Q short long --lines"));
	expect_entry(TEXT("a\r"));
	expect_entry("", 0);
	expect_entry(TEXT("\0b\0"));
	expect_entry("", 0);
	expect_entry(TEXT("unended"));
	expect_entry(TEXT("x"));
	expect_entry(text + 2, length);
	expect_entry(TEXT("x"));
	expect_empty();
}

Test(put, many_lines_wait_for_room_and_keep_their_order_under_loss)
{
	struct program *run;

	QUEUE(.depth = 300);
	run = start("sh -c 'seq -f %%07g 20000 | $WHARF queue put $Q --lines --dev udp,loss=2%%'");
	UNTIL(state().waiting_producers > 0);
	expect_numbers(1, 20000);
	expect_silence(finish(run, 0));
	expect_empty();
}

Test(put, each_line_of_a_slow_pipe_comes_at_once_and_a_signal_ends_the_wait)
{
	struct program *run;

	QUEUE(.depth = 8);
	run = start("$WHARF queue put $Q --lines");
	type(run, "one\n");
	expect_entry(TEXT("one"));
	type(run, "two\nthree\nfo");
	expect_entry(TEXT("two"));
	expect_entry(TEXT("three"));
	type(run, "ur\nhalf");
	expect_entry(TEXT("four"));
	kill(run->pid, SIGINT);
	await(run, "\n");
	expect_fault(finish(run, 1), "a signal stopped it; 4 entries were stored\n");
	expect_empty();
	cr_assert_eq(state().handles, 1);
}

Test(put, a_refusal_spares_the_entries_before_it_that_are_still_moving)
{
	QUEUE(.depth = 40);
	expect_fault(RUN(1, "yes $(printf %%9000s x | tr ' ' x) | head -n 50 >lines && "
			    "$WHARF queue put $Q lines --lines --timeout 0"),
		     "; 40 entries were stored\n");
	cr_assert_eq(state().entries, 40);
}

Test(put, a_timeout_or_a_signal_on_a_full_queue_leaves_no_gap)
{
	struct program *run;

	QUEUE(.max_bytes = 10);
	/* The third would fit. */
	file_write("lines", TEXT("12345678\nabc\nz\n"));
	run = expect_fault(RUN(1, "$WHARF queue put $Q lines --lines --timeout 0 --json"),
			   "is full");
	EXPECT_TEXT(run->err, "; 1 entry was stored\n");
	cr_assert(number(run, 0, "stored") == 1 && number(run, 0, "bytes") == 8);
	expect_fault(RUN(1, "$WHARF queue put $Q lines --lines --timeout 20ms"),
		     "raise --timeout; 0 entries were stored\n");
	expect_entry(TEXT("12345678"));

	run = start("$WHARF queue put $Q lines --lines --peer-timeout never");
	UNTIL(state().entries == 1 && state().waiting_producers > 0);
	kill(run->pid, SIGTERM);
	expect_fault(finish(run, 1), "a signal stopped it; 1 entry was stored\n");
	expect_entry(TEXT("12345678"));
	expect_empty();
}

Test(put, what_can_never_fit_is_refused_even_if_it_never_ends)
{
	QUEUE(.max_bytes = 8);
	file_write("fits", TEXT("12345678"));
	file_write("over", TEXT("123456789"));
	file_write("lines", TEXT("1\n123456789\n2\n"));
	expect_fault(RUN(1, "$WHARF queue put $Q fits over"), "'over' can never fit");
	expect_fault(RUN(1, "$WHARF queue put $Q </dev/zero"), "standard input can never fit");
	expect_fault(RUN(1, "$WHARF queue put $Q --lines /dev/zero"), "line 1 of '/dev/zero' can");
	expect_empty();
	expect_fault(RUN(1, "$WHARF queue put $Q --lines lines"),
		     "line 2 of 'lines' can never fit");
	expect_entry(TEXT("1"));
	RUN(0, "$WHARF queue put $Q fits");
	expect_entry(TEXT("12345678"));
	expect_empty();
}

Test(put, stores_nothing_if_any_file_cannot_be_read)
{
	QUEUE(.depth = 8);
	file_write("good", TEXT("good"));
	expect_fault(RUN(1, "$WHARF queue put $Q good 'mis\tsing'"),
		     "cannot read 'mis\\x09sing' (No such file");
	expect_fault(RUN(1, "$WHARF queue put $Q good ."), "Is a directory");
	expect_empty();
}

Test(put, says_which_entries_are_in_doubt_when_the_owner_falls_silent)
{
	struct program *run;

	QUEUE(.depth = 8);
	run = start("$WHARF queue put $Q --lines --json --peer-timeout 1");
	type(run, "1\n2\n");
	/* Once it has read on, it has had their answers. */
	UNTIL(state().entries == 2);
	type(run, "3");
	UNTIL(unread(run->input) == 0);
	owner_fall_silent();
	type(run, "\n4\n5\n");
	expect_fault(finish(run, 1), "; 2 entries were stored, and entries 3 to 5 are in doubt\n");
	cr_assert(number(run, 0, "stored") == 2 && number(run, 0, "in_doubt") == 3);
}
