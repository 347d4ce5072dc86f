/* A capture, read back by the pcapng specification with none of the library's code. */
#ifndef TEST_RECORDING_H
#define TEST_RECORDING_H

#include <wharf/wharf.h>

#include "bytes.h"

#define RECORDED_LOOPS 8

struct recorded {
	uint32_t loop;
	uint64_t time_ns;
	bool outbound;
	bool piped;
	struct wharf_address from;
	struct wharf_address to;
	const uint8_t *bytes; /* The datagram. */
	uint32_t kept;
	uint32_t length;
};

struct recording {
	size_t size;
	bool is_cut; /* Its last block is not whole. */
	uint32_t count;
	struct recorded *packets;
	uint32_t loop_count;
	struct recorded_loop {
		char name[128];
		uint64_t packets[2]; /* In the file, by `outbound`. */
		uint64_t bytes[2];
		bool has_statistics;
		uint64_t seen;
		uint64_t missed;
	} loops[RECORDED_LOOPS];
};

/* All of these last as bytes.h's memory does. The bytes have a NUL after them. */
char *read_to_end(int file, size_t *size);
char *read_file(const char *path, size_t *size);
struct recording *recording_of(const void *bytes, size_t size);
struct recording *recording_read(const char *path);

/* A path for a new file, in a folder that scratch_remove() takes away. */
const char *scratch_path(const char *name);
void scratch_remove(void);

#endif
