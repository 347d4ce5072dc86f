/* FI_WHARF_*: each is listed, takes effect, and refuses nonsense. */
#include <stdio.h>

#include "log.h"
#include "namespace.h"
#include "posts.h"

SUITE(parameters);

static const struct {
	const char *name;
	const char *nonsense;
} parameters[] = {
	{"DEV", "no-such-driver"},  {"EAL", NULL},    {"KEY", NULL},
	{"TIMEOUT", "soon"},	    {"INLINE", "4Q"}, {"EAGER", "1000G"},
	{"CREDITS", "-1"},	    {"HOLD", "lots"}, {"TX_SIZE", "1x"},
	{"RX_SIZE", "99999999999"},
};

Test(parameters, each_is_listed_with_help_and_a_bad_value_is_named)
{
	struct fi_param *listed;
	struct fi_info *info;
	size_t found = 0;
	int count;

	WORKS(fi_getparams(&listed, &count));
	for (int at = 0; at < count; at++) {
		for (size_t i = 0; i < RTE_DIM(parameters); i++) {
			if (strncmp(listed[at].name, "FI_WHARF_", 9) != 0 ||
			    strcmp(listed[at].name + 9, parameters[i].name) != 0)
				continue;
			found++;
			cr_assert_gt(strlen(listed[at].help_string), strlen("wharf: "));
			if (parameters[i].nonsense == NULL)
				continue;
			log_listen(FI_LOG_WARN);
			set_parameter(parameters[i].name, parameters[i].nonsense);
			FAILS(fi_getinfo(VERSION, NULL, NULL, 0, named_hints(), &info));
			cr_assert_not_null(log_find(listed[at].name), "%s", listed[at].name);
			set_parameter(parameters[i].name, NULL);
			set_parameter("DEV", LOOPBACK);
		}
	}
	fi_freeparams(listed);
	GIVES(found, RTE_DIM(parameters));
}

Test(parameters, blanks_around_a_value_are_ignored_but_an_empty_key_is_refused)
{
	struct fi_info *info;

	set_parameter("DEV", " " LOOPBACK "\r");
	set_parameter("INLINE", " 1K\r");
	set_parameter("TIMEOUT", "forever \r");
	set_parameter("CREDITS", "Unlimited");
	set_parameter("HOLD", "\r");
	WORKS(fi_getinfo(VERSION, NULL, NULL, 0, named_hints(), &info));
	GIVES(keep_info(info)->tx_attr->inject_size, KIB);

	log_listen(FI_LOG_WARN);
	set_parameter("KEY", "");
	FAILS(fi_getinfo(VERSION, NULL, NULL, 0, named_hints(), &info));
	cr_assert_not_null(log_find("FI_WHARF_KEY is empty"));
}

Test(parameters, sizes_show_in_the_answer_and_hold)
{
	uint8_t *in;
	uint8_t *out;

	set_parameter("INLINE", "1K");
	set_parameter("TX_SIZE", "3");
	set_parameter("RX_SIZE", "5");
	START();
	GIVES(client->info->tx_attr->inject_size, KIB);
	GIVES(client->info->tx_attr->size, 3);
	GIVES(client->info->rx_attr->size, 5);
	in = post_receive(server, KIB);
	out = noise(LARGE);
	POST(fi_inject(client->ep, out, KIB, client->peer));
	ENTRY(server->received, in, FI_MSG | FI_RECV, KIB);
	SAME(in, out, KIB);
	FAILS(fi_inject(client->ep, out, KIB + 1, client->peer));
	log_listen(FI_LOG_WARN);
	for (size_t i = 0; i <= 5; i++)
		GIVES(fi_trecv(server->ep, in, 1, NULL, ANY, 0, 0, NULL), i < 5 ? 0 : -FI_EAGAIN);
	cr_assert(log_find("FI_WHARF_RX_SIZE") != NULL && log_find("FI_WHARF_TX_SIZE") == NULL);
	for (size_t i = 0; i <= 3; i++)
		GIVES(fi_send(server->ep, out, LARGE, NULL, server->peer, NULL),
		      i < 3 ? 0 : -FI_EAGAIN);
	cr_assert_not_null(log_find("FI_WHARF_TX_SIZE"));
}

/* Sends with no receive posted. It is how many completed so, and none of the rest is lost. */
static size_t
sent_unasked(size_t count, size_t length)
{
	struct fi_cq_tagged_entry entry;
	size_t completed = 0;

	START();
	exchange(client, server, 1);
	for (size_t i = 0; i < count; i++)
		post_send(client, length);
	a_while();
	while (fi_cq_read(client->sent, &entry, 1) == 1)
		completed++;
	for (size_t i = 0; i < count; i++)
		ENTRY(server->received, post_receive(server, length), FI_MSG | FI_RECV, length);
	return completed;
}

Test(parameters, thresholds_decide_what_is_held_for_a_receive)
{
	set_parameter("EAGER", "200K");
	START();
	ENTRY(client->sent, post_send(client, LARGE));
	for (size_t i = 0; i < 100; i++)
		ENTRY(client->sent, post_send(client, 1000));

	set_parameter("EAGER", "8K");
	GIVES(sent_unasked(1, 9 * KIB), 0);
	set_parameter("HOLD", "16K");
	cr_assert_leq(sent_unasked(100, 1000), 16);
	set_parameter("HOLD", NULL);
	set_parameter("CREDITS", "10");
	cr_assert_leq(sent_unasked(100, 1000), 20);
}

Test(parameters, timeout_ends_a_send_that_nobody_hears)
{
	set_parameter("TIMEOUT", "200ms");
	set_parameter("DEV", LOOPBACK ",loss=100%");
	START();
	log_listen(FI_LOG_WARN);
	post_send(client, 10);
	cr_assert_neq(NEXT(client->sent).error, 0);
	cr_assert_not_null(log_find("an operation with 127.0.0.1:"));
}

Test(parameters, wharfs_own_settings_stand_in_for_those_that_are_not_set)
{
	struct fi_info *info;

	setenv("WHARF_DEV", "udp,ip=127.0.0.2,loss=100%", true);
	setenv("WHARF_PEER_TIMEOUT", "200ms", true);
	set_parameter("DEV", "shm");
	WORKS(fi_getinfo(VERSION, NULL, NULL, 0, named_hints(), &info));
	cr_assert_str_eq(keep_info(info)->fabric_attr->name, "shm");
	set_parameter("DEV", "");
	START();
	log_listen(FI_LOG_WARN);
	post_send(client, 10);
	cr_assert_neq(NEXT(client->sent).error, 0);
	cr_assert_not_null(log_find("an operation with 127.0.0.2:"));
}

Test(parameters, a_mistake_in_wharfs_own_settings_is_named)
{
	struct fi_info *info;

	setenv("WHARF_CONFIG", "/absent.conf", true);
	log_listen(FI_LOG_WARN);
	FAILS(fi_getinfo(VERSION, NULL, NULL, 0, named_hints(), &info));
	cr_assert_not_null(log_find("'/absent.conf' was not read"));
}

Test(parameters, eal_gets_its_arguments)
{
	struct fid_fabric *fabric;
	struct fi_info *info;

	set_parameter("EAL", "--no-huge --no-such-option");
	log_listen(FI_LOG_WARN);
	WORKS(fi_getinfo(VERSION, NULL, NULL, 0, named_hints(), &info));
	FAILS(fi_fabric(keep_info(info)->fabric_attr, &fabric, NULL));
	cr_assert_not_null(log_find("EAL"));
}

static struct side *
side_with_key(const char *folder, const char *file)
{
	struct side *side;
	char path[64];

	snprintf(path, sizeof(path), "%s/%s", folder, file);
	set_parameter("KEY", file == NULL ? NULL : path);
	side = SIDE();
	side_endpoint(side, side->info);
	WORKS(fi_enable(side->ep));
	return side;
}

static void
is_shut_out(struct side *sender)
{
	const int error = NEXT(sender->sent).error;

	cr_assert(error == FI_EACCES || error == FI_EKEYREJECTED, "%s", fi_strerror(error));
}

Test(parameters, key_admits_only_those_that_have_it)
{
	char folder[] = "/tmp/wharf-keys-XXXXXX";
	struct side *outsiders[2];

	cr_assert_not_null(mkdtemp(folder));
	shell("cd %s && for name in ours theirs; do \"$WHARF\" keygen $name >/dev/null 2>&1; done",
	      folder);
	client = side_with_key(folder, "ours");
	server = side_with_key(folder, "ours\r"); /* As a job script from Windows has it. */
	outsiders[0] = side_with_key(folder, "theirs");
	outsiders[1] = side_with_key(folder, NULL);
	shell("rm -r %s", folder);

	client->peer = side_meet(client, server);
	exchange(client, server, LARGE);
	post_receive(server, 10);
	for (size_t i = 0; i < RTE_DIM(outsiders); i++) {
		outsiders[i]->peer = side_meet(outsiders[i], server);
		client->peer = side_meet(client, outsiders[i]);
		post_receive(outsiders[i], 10);
		post_send(outsiders[i], 10);
		post_send(client, 10);
	}
	for (size_t i = 0; i < RTE_DIM(outsiders); i++) {
		is_shut_out(outsiders[i]);
		is_shut_out(client);
		QUIET(outsiders[i]->received);
	}
	QUIET(server->received);
}
