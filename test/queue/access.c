/* Tokens and policies. */
#include <stdio.h>
#include <stdlib.h>

#include <rte_ethdev.h>
#include <rte_malloc.h>

#include "blocked.h"
#include "task.h"

#define TOKEN "open sesame, said nobody aloud"

#define ATTACH(through, name, queue, ...)                                                          \
	wharf_queue_attach(through, name, SIZED(attach_options, __VA_ARGS__), queue)

QUEUE_SUITE(access);

static const char *
keys_for(const char *policy)
{
	char *keys = zeroed(128);

	snprintf(keys, 128, "key=%s,policy=%s", network_key_file(), policy);
	return keys;
}

Test(access, token_must_be_the_queues_own)
{
	static const char *const wrong[] = {NULL, "open", TOKEN "!",
					    "Open sesame, said nobody aloud"};
	char *very_long = memset(zeroed(10000), 't', 9999);
	struct blocked *waiting;
	struct wharf_queue *queue;

	OPEN();
	waiting = blocked_attach(caller, "cave");
	EVENTUALLY(owner_info().requests == 1);
	OK(wharf_queue_create(caller, "cave", SIZED(options, .token = TOKEN)));
	RETURNS(waiting, EACCES);
	for (size_t i = 0; i < RTE_DIM(wrong); i++)
		REFUSED(ATTACH(caller, "cave", &queue, .token = wrong[i], WAITING), EACCES,
			"token");
	EQUAL(owner_info().attaches_denied, 1 + RTE_DIM(wrong));
	EQUAL(owner_info().handles, 0);
	OK(ATTACH(CLIENT(client), "cave", &queue, .token = TOKEN));
	EQUAL(info_of(queue).has_token, 1);

	OK(wharf_queue_owner_create(owner, "vault", SIZED(options, .token = very_long)));
	OK(ATTACH(caller, "vault", &queue, .token = very_long));
	very_long[9998] = 'u';
	REFUSED(ATTACH(caller, "vault", &queue, .token = very_long), EACCES, "token");

	OK(wharf_queue_create(caller, "field", NULL));
	OK(ATTACH(caller, "field", &queue, .token = TOKEN));
	EQUAL(info_of(queue).has_token, 0);
	REFUSED(wharf_queue_create(caller, "shed", SIZED(options, .token = "")), EINVAL, "token");
}

struct sighting {
	const char *text;
	atomic_uint count;
};

static uint16_t
look(uint16_t port __rte_unused, uint16_t queue __rte_unused, struct rte_mbuf **packets,
     uint16_t count, void *context)
{
	for (struct sighting *sighting = context; sighting->text != NULL; sighting++)
		for (uint16_t i = 0; i < count; i++)
			if (memmem(rte_pktmbuf_mtod(packets[i], void *), packets[i]->data_len,
				   sighting->text, strlen(sighting->text)) != NULL)
				sighting->count++;
	return count;
}

Test(access, token_is_not_on_the_wire_of_a_plain_channel)
{
	static struct sighting sightings[] = {{"open ses", 0}, {"the cave", 0}, {0}};
	const struct rte_eth_rxtx_callback *callbacks[2];
	struct wharf_queue *queue;

	setenv("TEST_LINK", "ring", 1);
	unsetenv("TEST_KEYS");
	OPEN(BY_HAND, .setup.server_keys = "policy=plain", .setup.client_keys = "policy=plain");
	owner_pause();
	for (int end = SERVER_END; end <= CLIENT_END; end++)
		callbacks[end] =
			rte_eth_add_tx_callback(network_ring_ports[end], 0, look, sightings);
	owner_resume();

	OK(wharf_queue_create(caller, "the cave", SIZED(options, .token = TOKEN)));
	sightings[1].count = 0;
	OK(ATTACH(caller, "the cave", &queue, .token = TOKEN));
	EQUAL(sightings[0].count, 0);
	cr_assert_gt(sightings[1].count, 0);

	owner_pause();
	for (int end = SERVER_END; end <= CLIENT_END; end++) {
		cr_assert_eq(rte_eth_remove_tx_callback(network_ring_ports[end], 0, callbacks[end]),
			     0);
		rte_free((void *)callbacks[end]);
	}
	owner_resume();
}

static int
count_name(const char *name __rte_unused, void *count)
{
	++*(int *)count;
	return 0;
}

/* A client's policy is its device's, unless it asks for more. */
static void
serve_client_that_is(enum wharf_policy own)
{
	static const char *const names[] = {[WHARF_POLICY_PLAIN] = "plain", "signed", "encrypted"};
	uint8_t *source = noise(LARGE_BYTES);
	struct wharf_queue *queue;
	int listed = 0;

	OPEN(.setup.server_keys = keys_for("plain"), .setup.client_keys = keys_for(names[own]));
	for (uint32_t policy = WHARF_POLICY_PLAIN; policy < RTE_DIM(names); policy++) {
		const struct wharf_queue_options *options = SIZED(options, .policy = policy);
		uint8_t *target = blank(LARGE_BYTES);

		OK(wharf_queue_owner_create(owner, names[policy], options));
		if (policy > own) {
			REFUSED(ATTACH(caller, names[policy], &queue, WAITING), ENOKEY, "policy");
			REFUSED(wharf_queue_create(caller, "name", options), ENOKEY, "policy");
			/* Asking for more than the channel has gets nothing, rather than less. */
			REFUSED(ATTACH(CLIENT(client, .policy = policy), "plain", &queue), ENOKEY,
				"policy");
			continue;
		}
		queue = stage_attach(caller, names[policy]);
		EQUAL(info_of(queue).policy, policy);
		DONE(POST(queue, ENQUEUE, .buffer = source, .length = LARGE_BYTES));
		DONE(POST(queue, DEQUEUE, .buffer = target, .length = LARGE_BYTES));
		SAME(target, source, LARGE_BYTES);
	}
	OK(wharf_queue_list(caller, count_name, &listed));
	EQUAL(listed, own - WHARF_POLICY_NONE);
	EQUAL(owner_info().attaches_denied, WHARF_POLICY_ENCRYPTED - own);
}

Test(access, keyed_owner_serves_a_plain_client)
{
	serve_client_that_is(WHARF_POLICY_PLAIN);
}

Test(access, keyed_owner_serves_a_signed_client)
{
	serve_client_that_is(WHARF_POLICY_SIGNED);
}

Test(access, keyed_owner_serves_an_encrypted_client)
{
	serve_client_that_is(WHARF_POLICY_ENCRYPTED);
}

Test(access, client_with_no_key_is_told_so)
{
	struct wharf_queue_client *refused;

	OPEN(.setup.server_keys = keys_for("signed"), .setup.client_keys = "policy=plain");
	REFUSED(wharf_queue_client_open(client->loop, owner_address(),
					SIZED(client_options, .policy = WHARF_POLICY_SIGNED),
					&refused),
		ENOKEY, "key");
	REFUSED(wharf_queue_create(caller, "name", NULL), ENOKEY, "key");
	EQUAL(owner_info().queues, 0);
}

Test(access, owner_with_no_key_is_not_settled_for)
{
	OPEN(.setup.server_keys = "policy=plain", .setup.client_keys = keys_for("plain"));
	REFUSED(wharf_queue_create(CLIENT(client, .policy = WHARF_POLICY_SIGNED), "name", NULL),
		ENOKEY, "key");
	REFUSED(wharf_queue_owner_create(owner, "name",
					 SIZED(options, .policy = WHARF_POLICY_SIGNED)),
		ENOKEY, "key");
	OK(wharf_queue_create(caller, "name", NULL));
}

Test(access, client_with_another_key_is_told_so)
{
	char folder[] = "/tmp/wharf-test-XXXXXX", path[64], keys[128];

	cr_assert_not_null(mkdtemp(folder));
	snprintf(path, sizeof(path), "%s/key", folder);
	snprintf(keys, sizeof(keys), "key=%s,policy=encrypted", path);
	OK(wharf_key_file_edit(path, WHARF_KEY_FILE_CREATE));
	OPEN(.setup.server_keys = keys_for("encrypted"), .setup.client_keys = keys);
	cr_assert(remove(path) == 0 && remove(folder) == 0);
	REFUSED(wharf_queue_create(caller, "name", NULL), ENOKEY, "key");
}
