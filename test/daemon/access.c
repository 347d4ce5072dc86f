/* Who gets in: keys, policies, tokens, and a fixed set of queues. */
#include <unistd.h>

#include <wharf/key.h>

#include "daemon.h"

DAEMON_SUITE(access);

Test(access, sighup_reloads_the_keys_or_keeps_them)
{
	struct wharf_queue *stayer;
	struct program *daemon;

	OK(wharf_key_file_edit("old", WHARF_KEY_FILE_CREATE));
	OK(wharf_key_file_edit("new", WHARF_KEY_FILE_CREATE));
	cr_assert(link("old", "key") == 0);
	daemon = SERVE("--key key");
	stayer = create(CALL(.key = "old"), "q");
	GIVES(try_attach(CALL(), "q", NULL), -ENOKEY);
	GIVES(try_attach(CALL(.key = "new"), "q", NULL), -ENOKEY);

	cr_assert(unlink("key") == 0);
	kill(daemon->pid, SIGHUP);
	await(daemon, "the old keys stay: ");
	OK(try_attach(CALL(.key = "old"), "q", NULL));

	cr_assert(link("new", "key") == 0);
	kill(daemon->pid, SIGHUP);
	await(daemon, "reloaded the keys from key\n");
	OK(try_attach(CALL(.key = "new"), "q", NULL));
	GIVES(try_attach(CALL(.key = "old"), "q", NULL), -ENOKEY);
	expect_passage(stayer, 100);
	EXPECT_TEXT(stop(daemon)->err, "policy encrypted");
}

Test(access, a_queue_may_ask_for_more_than_the_daemon)
{
	struct wharf_queue_client *stranger;
	struct program *daemon;

	OK(wharf_key_file_edit("key", WHARF_KEY_FILE_CREATE));
	write_text(
		"file",
		"[wharf]\nkey = key\npolicy = plain\n[queue open]\n[queue closed]\npolicy = encrypted\n");
	daemon = SERVE("--config file");
	stranger = CALL();
	OK(try_attach(stranger, "open", NULL));
	GIVES(try_attach(stranger, "closed", NULL), -ENOKEY);
	GIVES(try_attach(CALL(.key = "key", .policy = WHARF_POLICY_SIGNED), "closed", NULL),
	      -ENOKEY);
	OK(try_attach(CALL(.key = "key"), "closed", NULL));
	stop(daemon);
}

Test(access, a_fixed_daemons_queues_have_their_own_token_or_the_shared_one)
{
	struct wharf_queue_client *client;
	struct program *daemon;

	write_text("own", "\xef\xbb\xbf two words\t\r\n\r\n");
	write_text("shared", "shared");
	write_text("file",
		   "[queue a]\ntoken-file = own\n[queue b]\n[queue c]\ntoken-file = none\n");
	daemon = SERVE("--config file --token-file shared --fixed");
	client = CALL();
	GIVES(try_attach(client, "a", "shared"), -EACCES);
	OK(try_attach(client, "a", "two words"));
	GIVES(try_attach(client, "b", NULL), -EACCES);
	OK(try_attach(client, "b", "shared"));
	GIVES(wharf_queue_create(client, "d", NULL), -EPERM);

	/* With no key to reload, it must still not die of it. */
	kill(daemon->pid, SIGHUP);
	await(daemon, "there is none");
	GIVES(wharf_queue_destroy(attach(client, "c")), -EPERM);
	EXPECT_TEXT(stop(daemon)->err, "attaches denied: 2\n");
}
