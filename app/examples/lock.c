/*
 * A lock by compare-and-swap. Clients contend for a word in the server's memory, and whoever holds
 * it reads a balance, adds to it and writes it back. Without the lock they would lose deposits.
 *
 * A holder that dies keeps the lock. The word has its number, so that a survivor can tell whose.
 */
#include <inttypes.h>
#include <pthread.h>
#include <stdio.h>

#include "node.h"

#define CLIENTS	 3
#define DEPOSITS 200
#define UNLOCKED 0

struct account {
	uint64_t lock;
	uint64_t balance;
};

struct client {
	pthread_t thread;
	struct node node;
	uint64_t number; /* From 1. */
	struct wharf_remote lock;
	struct wharf_remote balance;
};

/* Returns what the lock was, which is `from` if it has been changed. */
static uint64_t
change_lock(const struct client *client, uint64_t from, uint64_t to)
{
	const struct node *node = &client->node;
	uint64_t old;

	must(wharf_compare_swap(node->endpoint, node->server, &old, from, to, client->lock, NULL));
	node_wait(node);
	return old;
}

static void
deposit(const struct client *client)
{
	const struct node *node = &client->node;
	uint64_t balance;

	while (change_lock(client, UNLOCKED, client->number) != UNLOCKED)
		continue;

	must(wharf_read(node->endpoint, node->server, &balance, sizeof(balance), client->balance,
			NULL));
	node_wait(node);
	balance++;
	must(wharf_write(node->endpoint, node->server, &balance, sizeof(balance), client->balance,
			 NULL));
	node_wait(node);

	if (change_lock(client, client->number, UNLOCKED) != client->number)
		errx(1, "client %" PRIu64 " lost the lock while it held it", client->number);
}

static void *
client_run(void *client)
{
	for (int i = 0; i < DEPOSITS; i++)
		deposit(client);
	return NULL;
}

int
main(void)
{
	static struct account account; /* The server's. */
	const uint32_t access = WHARF_ACCESS_READ | WHARF_ACCESS_WRITE | WHARF_ACCESS_ATOMIC;
	struct client clients[CLIENTS];
	struct wharf_device *device;
	struct wharf_region *region;

	must(wharf_device_open(DEVICE, NULL, &device));
	node_open(device, SERVER);
	must(wharf_region_register(device, &account, sizeof(account), access, NULL, &region));

	for (int i = 0; i < CLIENTS; i++) {
		struct client *client = &clients[i];

		client->node = node_open(device, NULL);
		client->number = i + 1;
		client->lock = client->balance = wharf_region_remote(region);
		client->balance.offset += offsetof(struct account, balance);
		if (pthread_create(&client->thread, NULL, client_run, client) != 0)
			errx(1, "cannot start a thread");
	}
	for (int i = 0; i < CLIENTS; i++)
		pthread_join(clients[i].thread, NULL);
	must(wharf_device_close(device));

	printf("%d clients made %d deposits each, and the balance is %" PRIu64 "\n", CLIENTS,
	       DEPOSITS, account.balance);
	return account.balance != CLIENTS * DEPOSITS || account.lock != UNLOCKED;
}
