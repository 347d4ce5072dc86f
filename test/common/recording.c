#include "recording.h"

#include <fcntl.h>
#include <glob.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define AT(bytes, offset, type) (*(type *)memcpy(&(type){0}, (bytes) + (offset), sizeof(type)))
#define BIG16(bytes, offset)	((bytes)[offset] << 8 | (bytes)[(offset) + 1])

#define LEAST_BLOCK  12
#define LEAST_PACKET 60

static char folder[32];

char *
read_to_end(int file, size_t *size)
{
	char *all;
	char *kept;
	char part[64 * KIB];
	size_t length;
	FILE *stream = open_memstream(&all, &length);

	for (ssize_t count; (count = read(file, part, sizeof(part))) > 0;)
		fwrite(part, 1, count, stream);
	fclose(stream);
	kept = memcpy(zeroed(length + 1), all, length);
	free(all);
	if (size != NULL)
		*size = length;
	return kept;
}

char *
read_file(const char *path, size_t *size)
{
	int file = open(path, O_RDONLY);
	char *bytes;

	CHECK(file >= 0, "%s: %s", path, strerror(errno));
	bytes = read_to_end(file, size);
	close(file);
	return bytes;
}

/* Of the options that begin there. NULL if the block has none with that code. */
static const uint8_t *
option(const uint8_t *block, size_t at, uint16_t code)
{
	for (; AT(block, at, uint16_t) != 0; at += 4 + RTE_ALIGN(AT(block, at + 2, uint16_t), 4)) {
		CHECK(at + 8 < AT(block, 4, uint32_t), "a block's options run past its end");
		if (AT(block, at, uint16_t) == code)
			return block + at + 4;
	}
	return NULL;
}

static struct wharf_address
address_at(const uint8_t *ip, size_t size, uint16_t port)
{
	struct wharf_address address = {.ip = {[10] = 0xff, 0xff}, .port = port};

	memcpy(address.ip + sizeof(address.ip) - size, ip, size);
	return address;
}

static void
read_packet(struct recording *recording, struct recorded_loop *loop, const uint8_t *block)
{
	const uint8_t *ip = block + 28;
	const size_t width = ip[0] >> 4 == 4 ? 4 : 16;
	const uint8_t *udp = ip + (width == 4 ? 20 : 40);
	const size_t options = 28 + RTE_ALIGN(AT(block, 20, uint32_t), 4);
	const struct recorded packet = {.loop = loop - recording->loops,
					.time_ns = (uint64_t)AT(block, 12, uint32_t) << 32 |
						   AT(block, 16, uint32_t),
					.outbound = AT(option(block, options, 2), 0, uint32_t) == 2,
					.piped = option(block, options, 6) != NULL,
					.from = address_at(udp - 2 * width, width, BIG16(udp, 0)),
					.to = address_at(udp - width, width, BIG16(udp, 2)),
					.bytes = udp + 8,
					.kept = AT(block, 20, uint32_t) - (udp + 8 - ip),
					.length = AT(block, 24, uint32_t) - (udp + 8 - ip)};

	CHECK(BIG16(udp, 4) == 8 + (int)packet.length, "UDP's length is not the datagram's");
	loop->packets[packet.outbound]++;
	loop->bytes[packet.outbound] += packet.length;
	recording->packets[recording->count++] = packet;
}

static void
read_block(struct recording *recording, const uint8_t *block)
{
	const uint32_t type = AT(block, 0, uint32_t);
	const uint32_t id = type == 1 ? recording->loop_count++ : AT(block, 8, uint32_t);
	struct recorded_loop *loop;

	CHECK(id < recording->loop_count && id < RECORDED_LOOPS, "there is no interface %u", id);
	loop = &recording->loops[id];
	CHECK(!loop->has_statistics, "a block follows its interface's last");
	if (type == 1) {
		const uint8_t *name = option(block, 16, 2);

		CHECK(AT(block, 8, uint16_t) == 101 && *option(block, 16, 9) == 9,
		      "an interface is not of raw IP, in nanoseconds");
		memcpy(loop->name, name, AT(name, -2, uint16_t));
	} else if (type == 5) {
		loop->has_statistics = true;
		loop->seen = AT(option(block, 20, 4), 0, uint64_t);
		loop->missed = AT(option(block, 20, 5), 0, uint64_t);
	} else {
		CHECK(type == 6, "a block has the type %#x", type);
		read_packet(recording, loop, block);
	}
}

struct recording *
recording_of(const void *bytes, size_t size)
{
	struct recording *recording = zeroed(sizeof(*recording));
	const uint8_t *block = bytes;

	CHECK(size >= LEAST_BLOCK && AT(block, 0, uint32_t) == 0x0a0d0d0a &&
		      AT(block, 8, uint32_t) == 0x1a2b3c4d,
	      "it is not pcapng");
	recording->size = size;
	recording->packets = zeroed((size / LEAST_PACKET + 1) * sizeof(struct recorded));
	while (size >= LEAST_BLOCK && size >= AT(block, 4, uint32_t)) {
		uint32_t length = AT(block, 4, uint32_t);

		CHECK(length >= LEAST_BLOCK && length % 4 == 0 &&
			      AT(block, length - 4, uint32_t) == length,
		      "a block's two lengths are wrong");
		if (block != bytes)
			read_block(recording, block);
		block += length;
		size -= length;
	}
	recording->is_cut = size > 0;
	return recording;
}

struct recording *
recording_read(const char *path)
{
	size_t size;
	const char *bytes = read_file(path, &size);

	return recording_of(bytes, size);
}

const char *
scratch_path(const char *name)
{
	char *path = zeroed(sizeof(folder) + 1 + strlen(name));

	if (*folder == '\0')
		CHECK(mkdtemp(strcpy(folder, "/tmp/wharf-test-XXXXXX")) != NULL, "no folder");
	sprintf(path, "%s/%s", folder, name);
	return path;
}

void
scratch_remove(void)
{
	char pattern[sizeof(folder) + 2];
	glob_t found = {0};

	if (*folder == '\0')
		return;
	sprintf(pattern, "%s/*", folder);
	glob(pattern, 0, NULL, &found);
	for (size_t i = 0; i < found.gl_pathc; i++)
		unlink(found.gl_pathv[i]);
	globfree(&found);
	rmdir(folder);
}
