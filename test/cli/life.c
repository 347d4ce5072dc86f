/* create, list, stat, peek, set, reset and rm, and the errors that all commands share. */
#include <signal.h>
#include <time.h>

#include "owner.h"

CLI_SUITE(life);

static bool
is_true(struct program *run, const char *key)
{
	json_t *value;

	cr_assert_eq(rows(run), 1);
	value = json_object_get(json_array_get(run->rows, 0), key);
	cr_assert(json_is_boolean(value), "%s is not a boolean in %s", key, run->out);
	return json_is_true(value);
}

Test(life, create_takes_options_on_either_side_and_keeps_what_is_there)
{
	struct wharf_queue_info info;

	owner_start();
	expect_silence(RUN(0, "$WHOLE_WHARF queue create --depth 7 --overwrite $OWNER/q "
			      "--bytes 3K --expiry 90"));
	expect_fault(RUN(1, "$WHARF queue create $OWNER/q"), "/q: the name is in use");
	cr_assert_not(
		is_true(RUN(0, "$WHARF queue create $OWNER/q --depth 9 --if-not-exists --json"),
			"created"));
	cr_assert(
		is_true(RUN(0, "$WHARF queue create $OWNER/r --if-not-exists --json"), "created"));
	owner_attach("q", NULL);
	info = state();
	cr_assert(info.depth == 7 && info.max_bytes == 3 * KIB);
	cr_assert(info.mode == WHARF_QUEUE_MODE_OVERWRITE && info.expiry_us == 90 * SECOND_US);
}

Test(life, set_changes_only_what_it_is_given)
{
	QUEUE(.expiry_us = 60 * SECOND_US);
	expect_silence(RUN(0, "$WHARF queue set $Q --mode overwrite"));
	cr_assert(state().mode == WHARF_QUEUE_MODE_OVERWRITE &&
		  state().expiry_us == 60 * SECOND_US);
	RUN(0, "$WHARF queue set $Q --expiry never");
	cr_assert(state().mode == WHARF_QUEUE_MODE_OVERWRITE && state().expiry_us == 0);
	RUN(0, "$WHARF queue set $Q --mode wait --expiry 1.5");
	cr_assert(state().mode == WHARF_QUEUE_MODE_WAIT &&
		  state().expiry_us == 1500 * MILLISECOND_US);
}

Test(life, stat_and_peek_describe_and_change_nothing)
{
	struct program *run;

	QUEUE(.depth = 5, .max_bytes = 2 * KIB);
	expect_fault(RUN(1, "$WHARF queue peek $Q"), "the queue is empty");
	feed(TEXT("gone"));
	expect_entry(TEXT("gone"));
	file_write("context", TEXT("a\0\xff\n"));
	RUN(0, "$WHARF queue put $Q context --context-file context");
	feed(TEXT("second"));

	run = RUN(0, "$WHARF queue peek $Q");
	EXPECT_TEXT(run->out, "length       4\n");
	EXPECT_TEXT(run->out, "context      a\\x00\\xff\\x0a\n");
	run = RUN(0, "$WHARF queue peek $Q --json");
	cr_assert_str_eq(string(run, 0, "context_hex"), "6100ff0a");
	cr_assert(number(run, 0, "length") == 4 && !is_true(run, "redelivered"));
	cr_assert(labs((long)(number(run, 0, "enqueued_us") / 1e6) - time(NULL)) < 600);

	run = RUN(0, "$WHARF queue stat $Q");
	EXPECT_TEXT(run->out, "entries      2 of 5\n");
	EXPECT_TEXT(run->out, "bytes        10 B of 2 KiB\n");
	run = RUN(0, "$WHARF queue stat $Q --json");
	cr_assert(number(run, 0, "entries") == 2 && number(run, 0, "depth") == 5);
	cr_assert(number(run, 0, "enqueued") == 3 && number(run, 0, "dequeued") == 1);
	cr_assert(number(run, 0, "bytes") == 10 && number(run, 0, "handles") == 1);
	cr_assert_str_eq(string(run, 0, "mode"), "wait");
}

Test(life, reset_and_rm_each_end_a_wait_in_their_own_words)
{
	struct program *waiting;

	QUEUE(.depth = 1);
	feed(TEXT("full"));
	waiting = start("$WHARF queue put $Q /dev/null");
	UNTIL(state().waiting_producers == 1);
	expect_silence(RUN(0, "$WHARF queue reset $Q"));
	expect_fault(finish(waiting, 1), "reset");
	expect_empty();

	waiting = start("$WHARF queue get $Q");
	UNTIL(state().waiting_consumers == 1);
	expect_silence(RUN(0, "$WHARF queue rm $Q"));
	expect_fault(finish(waiting, 1), "destroyed");
	expect_fault(RUN(1, "$WHARF queue rm $Q"), "no such queue: make it with");
	expect_silence(RUN(0, "$WHARF queue rm $Q --if-exists"));
}

Test(life, any_name_is_kept_whole_and_printed_safely)
{
	struct program *run;

	loop_start("udp,ip=::1", ":0");
	owner_start();
	EXPECT_TEXT(RUN(0, "printenv OWNER")->out, "[::1]:");
	RUN(0, "$WHARF queue create \"$OWNER//a/b:c é\\\\\"");
	RUN(0, "$WHARF queue create \"$OWNER/\033[2J\n\xff\"");
	cr_assert_str_eq(RUN(0, "$WHARF queue list \"$OWNER\"")->out,
			 "/a/b:c é\\\\\n\\x1b[2J\\x0a\\xff\n");
	run = RUN(0, "$WHARF queue list \"$OWNER/\" --json");
	cr_assert_eq(rows(run), 2);
	cr_assert_str_eq(string(run, 0, "name"), "/a/b:c é\\");
	cr_assert_str_eq(string(run, 1, "name_hex"), "1b5b324a0aff");
	EXPECT_TEXT(RUN(0, "$WHARF queue stat \"$OWNER/\033[2J\n\xff\"")->out,
		    " \\x1b[2J\\x0a\\xff\n");
	expect_fault(RUN(1, "$WHARF queue get \"$OWNER/\033\xfe\""),
		     "/\\x1b\\xfe: there is no such");
}

Test(life, the_longest_name_works_and_leaves_an_error_its_cure)
{
	char name[WHARF_QUEUE_NAME_MAX + 1] = "";

	memset(name, '\1', WHARF_QUEUE_NAME_MAX);
	owner_make(name, (struct wharf_queue_options){0});
	expect_fault(RUN(1, "$WHARF queue create $Q"),
		     "\\x01...: the name is in use: choose another, or add --if-not-exists\n");
	expect_fault(RUN(1, "$WHARF queue create ${Q}x"), "too long, at 256 bytes");
}

Test(life, a_token_is_needed_once_it_is_given)
{
	owner_start();
	file_write("right", TEXT("open sesame\n"));
	file_write("wrong", TEXT("open barley\n"));
	RUN(0, "$WHARF queue create $OWNER/q --token-file right");
	owner_attach("q", "open sesame");
	expect_fault(RUN(1, "$WHARF queue rm $Q"), "has a token: give it with --token-file");
	expect_fault(RUN(1, "$WHARF queue get $Q --token-file wrong --wait never"),
		     "the token is wrong");
	cr_assert(
		is_true(RUN(0, "WHARF_TOKEN_FILE=right $WHARF queue stat $Q --json"), "has_token"));
}

Test(life, a_queue_that_is_made_with_a_key_needs_one)
{
	RUN(0, "$WHARF keygen key");
	loop_start("udp,ip=127.0.0.1,key=key,policy=plain", ":0");
	owner_start();
	RUN(0, "$WHARF queue create $OWNER/q --key key");
	expect_fault(RUN(1, "$WHARF queue stat $OWNER/q"), "key");
	cr_assert_str_eq(string(RUN(0, "$WHARF queue stat $OWNER/q --key key --json"), 0, "policy"),
			 "encrypted");
}

Test(life, put_and_get_can_wait_for_the_queue)
{
	struct wharf_queue_owner_info info = {.size = sizeof(info)};
	struct program *waiting[3];

	owner_start();
	expect_fault(RUN(1, "$WHARF queue get $OWNER/q --wait 10ms"), "no such queue came in time");
	file_write("file", TEXT("late"));
	waiting[0] = start("$WHARF queue get $OWNER/q --wait never");
	waiting[1] = start("$WHARF queue put $OWNER/q file --wait 100");
	waiting[2] = start("$WHARF queue get $OWNER/other --wait never");
	UNTIL(OK(wharf_queue_owner_query(owner, &info)) == 0 && info.requests == 3);
	QUEUE(.depth = 1);
	cr_assert_str_eq(finish(waiting[0], 0)->out, "late");
	finish(waiting[1], 0);
	kill(waiting[2]->pid, SIGINT);
	expect_fault(finish(waiting[2], 1), "a signal");
}

Test(life, an_owner_that_has_gone_is_not_one_that_is_not_there)
{
	struct program *waiting;

	QUEUE(.depth = 1);
	waiting = start("$WHARF queue get $Q --follow --peer-timeout never");
	UNTIL(state().waiting_consumers == 1);
	owner_stop();
	expect_fault(finish(waiting, 1), "has gone");
	expect_fault(RUN(1, "$WHARF queue list $OWNER --peer-timeout never"),
		     "no owner of queues is at");
}
