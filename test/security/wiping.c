/* Secrets are not left in memory, and are in no sentence. */
#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

#include "stage.h"

/* The end of a secret, since free() writes over the start of a block. */
#define TRACE_BYTES 16
#define TRACES_MAX  16
/* A sanitizer's shadow, and no heap. */
#define VAST (1024 * MIB)

/* Inverted, so that the search does not find its own. */
static struct {
	unsigned int count;
	uint8_t at[TRACES_MAX][TRACE_BYTES];
} traces;

STAGE_SUITE(wiping);

static void
remember(const volatile uint8_t *secret)
{
	for (size_t i = 0; i < TRACE_BYTES; i++)
		traces.at[traces.count][i] = ~secret[KEY_BYTES - TRACE_BYTES + i];
	traces.count++;
}

static void
remember_channel(const struct shield *shield)
{
	for (int direction = 0; direction < DIRECTIONS; direction++) {
		const struct wire_epoch epoch = {WIRE_LABEL_PACKETS,
						 le64(shield->keys[direction].epoch)};
		uint8_t aes[KEY_BYTES];

		remember(shield->secrets[direction].packets);
		remember(shield->secrets[direction].proofs);
		cr_assert(wf_derive(shield->secrets[direction].packets, "", 0, &epoch,
				    sizeof(epoch), aes, sizeof(aes)));
		remember(aes);
		explicit_bzero(aes, sizeof(aes));
	}
}

/* A bit for each trace. */
static unsigned int
search_bytes(const uint8_t *bytes, size_t length)
{
	unsigned int found = 0;

	for (unsigned int trace = 0; trace < traces.count; trace++) {
		const uint8_t *inverted = traces.at[trace];
		const uint8_t *end = bytes + length - TRACE_BYTES + 1;

		for (const uint8_t *at = bytes;
		     (at = memchr(at, (uint8_t)~inverted[0], end - at)) != NULL; at++) {
			size_t same = 1;

			while (same < TRACE_BYTES && (at[same] ^ inverted[same]) == 0xff)
				same++;
			found |= (same == TRACE_BYTES) << trace;
		}
	}
	return found;
}

/* Through the kernel, since a sanitizer forbids reading what has been freed. */
static unsigned int
search_mapping(int memory, uintptr_t start, uintptr_t end)
{
	static uint8_t chunk[64 * KIB + TRACE_BYTES];
	unsigned int found = 0;

	for (uintptr_t at = start; at < end; at += 64 * KIB) {
		ssize_t length = pread(memory, chunk, RTE_MIN(sizeof(chunk), end - at), (off_t)at);

		CHECK(length >= TRACE_BYTES, "reading %#jx: %m", (uintmax_t)at);
		found |= search_bytes(chunk, length);
		explicit_bzero(chunk, sizeof(chunk));
	}
	return found;
}

/* All that is writable and in use, but for the stack, where registers are saved. */
static unsigned int
search_memory(void)
{
	FILE *maps = fopen("/proc/self/smaps", "re");
	int memory = open("/proc/self/mem", O_RDONLY | O_CLOEXEC);
	unsigned int found = 0;
	uintptr_t start = 0;
	uintptr_t end = 0;
	char line[512];

	CHECK(maps != NULL && memory >= 0, "this process's memory cannot be read: %m");
	while (fgets(line, sizeof(line), maps) != NULL) {
		char *rest;

		if (strstr(line, " rw-p ") != NULL && strstr(line, "[stack]") == NULL) {
			start = strtoul(line, &rest, 16);
			end = strtoul(rest + 1, NULL, 16);
		} else if (strncmp(line, "Rss:", 4) == 0) {
			if (strtoul(line + 4, NULL, 10) > 0 && end - start < VAST)
				found |= search_mapping(memory, start, end);
			start = end = 0;
		}
	}
	fclose(maps);
	close(memory);
	return found;
}

Test(wiping, secrets_go_with_their_channel_their_key_and_their_device)
{
	const struct role role = ROLE(ENCRYPTED, "C", .idle_us = 2 * SECOND_US);
	const unsigned int of_key = 0x3;
	const unsigned int of_channel = 0x3f << 2;
	char path[] = "/tmp/wharf-wiping-XXXXXX";
	char file[64];

	/* A random key, which the test itself never has. */
	cr_assert_not_null(mkdtemp(path));
	snprintf(file, sizeof(file), "%s/key", path);
	stage_open(role, role);
	for (int closes = 0; closes < 2; closes++) {
		const struct shared_key *key = &lab.near.loop->transport.shields->keyring.at[0];

		OK(wharf_key_file_edit(file, WHARF_KEY_FILE_CREATE));
		OK(wharf_device_reload_keys(lab.near.device, file, 0));
		OK(wharf_device_reload_keys(lab.far.device, file, 0));
		cr_assert_eq(unlink(file), 0);
		if (closes)
			cr_assert(rmdir(path) == 0 && search_memory() == 0, "the old key stays");
		stage_converse();
		traces.count = 0;
		remember(key->secret);
		remember(key->signing);
		remember_channel(node_circuit(&lab.near)->channel.shield);
		cr_assert_eq(search_memory(), of_key | of_channel);
		if (closes)
			break;
		lab_run(3 * SECOND);
		cr_assert_eq(search_memory(), of_key);
	}
	node_close(&lab.near);
	node_close(&lab.far);
	cr_assert_eq(search_memory(), 0);
}

static void
check_sentence(const char *line)
{
	for (size_t at = strlen("wharf-key-1:"); at + 6 <= strlen(line); at++)
		CHECK(memmem(wharf_error(), strlen(wharf_error()), line + at, 6) == NULL,
		      "it quotes the key: %s", wharf_error());
}

Test(wiping, no_sentence_quotes_a_key)
{
	/* Its checksum is wrong. */
	static const char line[] = "wharf-key-1:a0a1a2a3a4a5a6a7a8a9aaabacadaeaf"
				   "b0b1b2b3b4b5b6b7b8b9babbbcbdbebf71662214";
	struct wharf_device *device;
	char spec[256];

	stage_pair(ENCRYPTED);
	REFUSED(wharf_device_reload_keys(lab.near.device, keys_text_file(line), 0), EBADMSG, "key");
	check_sentence(line);
	snprintf(spec, sizeof(spec), "sim,net=lab,key=%s", keys_text_file(line));
	REFUSED(wharf_device_open(spec, NULL, &device), EBADMSG, "key");
	check_sentence(line);

	/* The key itself, where its file's name should be. */
	REFUSED(wharf_device_reload_keys(lab.near.device, line, 0), ENOENT, "key");
	check_sentence(line);
	snprintf(spec, sizeof(spec), "sim,net=lab,key=%s", line);
	REFUSED(wharf_device_open(spec, NULL, &device), ENOENT, "key");
	check_sentence(line);
}
