/* wharf queue get. */
#include <fcntl.h>
#include <signal.h>

#include "owner.h"

CLI_SUITE(get);

#define PAGE	   4096
#define LINE_BYTES 8 /* Of feed_numbers(), with a newline. */

/* The test's end of the output of start_piped(). */
static int reader;

/* Its output is a pipe of one page, with these flags. */
static struct program *
start_piped(const char *options, int flags)
{
	struct program *run;
	int ends[2];

	cr_assert(pipe2(ends, O_CLOEXEC) == 0);
	cr_assert(fcntl(ends[1], F_SETPIPE_SZ, PAGE) == PAGE);
	cr_assert(fcntl(ends[1], F_SETFL, flags) == 0 && fcntl(ends[1], F_SETFD, 0) == 0);
	/* A plain sh has only ten descriptors. */
	run = start("bash -c 'exec $WHARF queue get $Q %s >&%d'", options, ends[1]);
	close(ends[1]);
	reader = ends[0];
	return run;
}

static void
expect_piped(const void *bytes, size_t length)
{
	uint8_t *room = blank(length);

	for (size_t taken = 0; taken < length;) {
		const ssize_t got = read(reader, room + taken, length - taken);

		CHECK(got > 0, "the output ended after %zu bytes of %zu", taken, length);
		taken += got;
	}
	SAME(room, bytes, length);
}

static char *
number_lines(unsigned int count)
{
	char *text = zeroed(count * LINE_BYTES + 1);

	for (unsigned int i = 0; i < count; i++)
		snprintf(text + i * LINE_BYTES, LINE_BYTES + 1, "%07u\n", (i + 1) % 10000000);
	return text;
}

Test(get, takes_one_entry_or_its_count_and_claims_no_more)
{
	QUEUE(.depth = 2000);
	feed(TEXT("\0\r\n\xff"));
	feed("", 0);
	feed(TEXT("a\n"));
	feed_numbers(1, 1500);
	expect_silence(RUN(0, "$WHARF queue get $Q >out"));
	expect_file("out", TEXT("\0\r\n\xff"));
	cr_assert_str_eq(RUN(0, "$WHARF queue get --lines --count 2 $Q")->out, "\na\n\n");
	RUN(0, "$WHARF queue get $Q --count 1000 --lines >out");
	expect_file("out", number_lines(1000), 1000 * LINE_BYTES);
	cr_assert(state().entries == 500 && state().dequeued == 1003);
	expect_numbers(1001, 1500);
}

Test(get, keeps_the_order_of_entries_that_outgrow_its_buffers)
{
	static const size_t lengths[] = {1, 2,	    3,	  8192, 8193,	  4, 0,	      5,
					 6, 300000, 9000, 7,	20 * MIB, 8, 3 * MIB, 9};
	const uint8_t *bytes = noise(24 * MIB);
	size_t total = 0;

	QUEUE(.depth = 32);
	for (size_t i = 0; i < RTE_DIM(lengths); total += lengths[i++])
		feed(bytes + total, lengths[i]);
	RUN(0, "$WHARF queue get $Q --count %zu >out", RTE_DIM(lengths));
	expect_file("out", bytes, total);
	expect_empty();
}

Test(get, a_timeout_exits_1_and_keeps_what_came)
{
	struct program *run;

	QUEUE(.depth = 8);
	expect_fault(RUN(1, "$WHARF queue get $Q --timeout 0"), "the queue is empty");
	feed_numbers(1, 2);
	run = RUN(1, "$WHARF queue get $Q --count 3 --timeout 20ms");
	cr_assert_str_eq(expect_fault(run, "; 2 entries were written\n")->out, "00000010000002");
	expect_empty();
}

Test(get, follow_writes_and_commits_each_as_it_comes_until_a_signal)
{
	struct program *run;

	QUEUE(.depth = 8);
	run = start("$WHARF queue get $Q --follow --lines --peer-timeout never");
	feed(TEXT("one"));
	await(run, "one\n");
	UNTIL(state().dequeued == 1);
	feed(TEXT("two"));
	await(run, "one\ntwo\n");
	UNTIL(state().dequeued == 2 && state().waiting_consumers > 0);
	kill(run->pid, SIGINT);
	cr_assert_str_empty(finish(run, 0)->err);

	run = start("$WHARF queue get $Q");
	UNTIL(state().waiting_consumers == 1);
	kill(run->pid, SIGTERM);
	expect_fault(finish(run, 1), "a signal stopped it; 0 entries were written\n");
	cr_assert(state().waiting_consumers == 0 && state().handles == 1);
}

Test(get, json_has_each_entry_whole_with_its_context)
{
	struct program *run;

	QUEUE(.depth = 8);
	file_write("lines", TEXT("é \"x\"\n\xc3\n"));
	RUN(0, "$WHARF queue put $Q lines --lines --context 'from é'");
	run = RUN(0, "$WHARF queue get $Q --json --count 2");
	cr_assert_eq(rows(run), 2);
	cr_assert_str_eq(string(run, 0, "data"), "é \"x\"");
	cr_assert_str_eq(string(run, 1, "data_hex"), "c3");
	cr_assert_str_eq(string(run, 1, "context"), "from é");
}

Test(get, a_full_or_closed_output_loses_no_entry)
{
	struct program *run;

	QUEUE(.depth = 2000);
	feed_numbers(1, 2000);
	expect_fault(RUN(1, "$WHARF queue get $Q --follow >/dev/full"), "No space left");
	expect_fault(RUN(1, "$WHARF queue get $Q --follow >&-"), "cannot write the output");
	cr_assert(state().entries == 2000 && state().dequeued == 0);

	/* A disk that fills in the middle of a write, and of an entry. */
	run = RUN(1, "prlimit --fsize=%d $WHARF queue get $Q --follow --lines >out",
		  700 * LINE_BYTES + 3);
	expect_fault(run, "; 700 entries were written, and 3 bytes of one that was not committed");
	expect_file("out", number_lines(701), 700 * LINE_BYTES + 3);
	expect_numbers(701, 2000);
}

Test(get, holds_nothing_for_a_stalled_reader_and_loses_nothing_when_it_goes)
{
	struct program *run;
	unsigned int written;

	QUEUE(.depth = 3000);
	feed_numbers(1, 3000);
	run = start_piped("--follow --lines", 0);
	expect_piped(number_lines(1000), 1000 * LINE_BYTES);
	UNTIL(unread(reader) > 0 && state().claimed == 0 &&
	      state().dequeued == 1000U + unread(reader) / LINE_BYTES);
	close(reader);
	expect_fault(finish(run, 1), "Broken pipe");
	written = strtoul(run->err + strcspn(run->err, ";") + 1, NULL, 10);
	cr_assert(written > 1000 && written <= 1000 + PAGE / LINE_BYTES);
	expect_numbers(written + 1, 3000);
	expect_empty();
}

Test(get, ends_when_its_reader_goes_though_no_entry_comes)
{
	struct program *run;

	QUEUE(.depth = 8);
	run = start_piped("--follow", 0);
	UNTIL(state().waiting_consumers > 0);
	close(reader);
	expect_fault(finish(run, 1), "Broken pipe");
}

/* Leaves it blocked in a large entry, having given back the small ones that it claimed with that.
 */
static struct program *
stall_in(const uint8_t *bytes, size_t length, int flags)
{
	struct program *run;

	feed("", 0);
	feed(bytes, length);
	feed_numbers(1, 5);
	run = start_piped("--count 7", flags);
	UNTIL(unread(reader) == PAGE && state().claimed == 1 && state().entries == 5);
	return run;
}

Test(get, goes_on_after_short_writes_whether_or_not_the_output_blocks)
{
	const uint8_t *bytes = noise(8000);

	QUEUE(.depth = 8);
	for (int flags = 0; flags <= O_NONBLOCK; flags += O_NONBLOCK) {
		struct program *run = stall_in(bytes, 8000, flags);

		expect_piped(bytes, 8000);
		expect_piped(TEXT("00000010000002000000300000040000005"));
		finish(run, 0);
		close(reader);
		expect_empty();
	}
}

Test(get, a_signal_or_a_closed_pipe_returns_a_half_written_entry_to_the_head)
{
	const uint8_t *bytes = noise(8000);

	QUEUE(.depth = 8);
	for (int signalled = 0; signalled <= 1; signalled++) {
		struct program *run = stall_in(bytes, 8000, 0);

		if (signalled)
			kill(run->pid, SIGINT);
		else
			close(reader);
		expect_fault(finish(run, 1), "and 4096 bytes of one that was not committed");
		EXPECT_TEXT(run->err, signalled ? "a signal" : "Broken pipe");
		expect_entry(bytes, 8000);
		expect_numbers(1, 5);
		expect_empty();
	}
	close(reader);
}
