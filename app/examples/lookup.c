/*
 * A key-value lookup by one-sided reads. The server keeps a hash table in a region, and its
 * program never hears of a lookup: a client works out the slot, and reads it.
 *
 * A read is not atomic, so it may catch an entry that the server is changing. Each entry has a
 * checksum, by which the client knows a torn one, and can read it again.
 */
#include <stdio.h>
#include <string.h>

#include "node.h"

#define SLOTS 8

/* An empty slot is all zeros. */
struct entry {
	char key[24];
	char value[32];
	uint64_t checksum;
};

enum answer {
	FOUND,
	ABSENT,
	TORN,
};

static struct entry table[SLOTS]; /* The server's. */

/* It is 0 for zeros, so that an empty slot needs no case of its own. */
static uint64_t
hash(const void *bytes, size_t length)
{
	uint64_t sum = 0;

	for (size_t i = 0; i < length; i++) {
		sum = (sum ^ ((const uint8_t *)bytes)[i]) * UINT64_C(0x9e3779b97f4a7c15);
		sum ^= sum >> 32;
	}
	return sum;
}

static uint64_t
checksum(const struct entry *entry)
{
	return hash(entry, offsetof(struct entry, checksum));
}

/* A key is in the first of these that no other key had taken. */
static size_t
slot(const char *key, size_t probe)
{
	return (hash(key, strlen(key)) + probe) % SLOTS;
}

static struct entry *
server_put(const char *key, const char *value)
{
	for (size_t probe = 0; probe < SLOTS; probe++) {
		struct entry *entry = &table[slot(key, probe)];

		if (entry->key[0] != '\0' && strcmp(entry->key, key) != 0)
			continue;
		snprintf(entry->key, sizeof(entry->key), "%s", key);
		snprintf(entry->value, sizeof(entry->value), "%s", value);
		entry->checksum = checksum(entry);
		return entry;
	}
	errx(1, "the table is full");
}

static enum answer
client_get(const struct node *client, struct wharf_remote start, const char *key,
	   struct entry *entry)
{
	for (size_t probe = 0; probe < SLOTS; probe++) {
		struct wharf_remote at = start;

		at.offset += slot(key, probe) * sizeof(*entry);
		must(wharf_read(client->endpoint, client->server, entry, sizeof(*entry), at, NULL));
		node_wait(client);
		if (entry->checksum != checksum(entry))
			return TORN;
		if (entry->key[0] == '\0')
			break;
		if (strncmp(entry->key, key, sizeof(entry->key)) == 0)
			return FOUND;
	}
	return ABSENT;
}

static void
expect(const struct node *client, struct wharf_remote start, const char *key, const char *expected)
{
	struct entry entry;
	const char *words[] = {[FOUND] = entry.value, [ABSENT] = "(absent)", [TORN] = "(torn)"};
	const char *found = words[client_get(client, start, key, &entry)];

	printf("%s: %.*s\n", key, (int)sizeof(entry.value), found);
	if (strncmp(found, expected, sizeof(entry.value)) != 0)
		errx(1, "%s should be %s", key, expected);
}

int
main(void)
{
	static const char *const cargo[][2] = {
		{"Aurora", "timber"}, {"Beagle", "finches"}, {"Calypso", "salt"},
		{"Dolphin", "wool"},  {"Endeavour", "coal"}, {"Fram", "ice"},
	};
	const size_t count = sizeof(cargo) / sizeof(*cargo);
	struct wharf_device *device;
	struct wharf_region *region;
	struct wharf_remote start;
	struct entry *changing = NULL;
	struct node client;

	/* Nobody polls the server's loop: Wharf's background thread answers the reads. */
	must(wharf_device_open(DEVICE, NULL, &device));
	node_open(device, SERVER);
	for (size_t i = 0; i < count; i++)
		changing = server_put(cargo[i][0], cargo[i][1]);
	must(wharf_region_register(device, table, sizeof(table), WHARF_ACCESS_READ, NULL, &region));

	/* A real client would get this in a message. */
	start = wharf_region_remote(region);
	client = node_open(device, NULL);
	for (size_t i = 0; i < count; i++)
		expect(&client, start, cargo[i][0], cargo[i][1]);
	expect(&client, start, "Mary Celeste", "(absent)");

	/* The server is caught one byte into a change, and then finishes it. */
	changing->value[0] = 't';
	expect(&client, start, "Fram", "(torn)");
	server_put("Fram", "tea");
	expect(&client, start, "Fram", "tea");

	must(wharf_device_close(device));
	return 0;
}
