/* Reading a file, a pipe or a terminal into memory, in a way that a signal can end. */
#ifndef CLI_INPUT_H
#define CLI_INPUT_H

#include <stdbool.h>
#include <stdint.h>

#include "fault.h"

struct input {
	const char *path; /* "-" is standard input. */
	int descriptor;
	bool ended;
	/* What has been read, and not yet dropped. */
	char *bytes;
	size_t length;
	size_t capacity;
};

struct input_name {
	char text[128];
};

/* For messages. */
struct input_name input_name(const char *path);

/*
 * Checks that it could be read, without opening it, which would disturb a FIFO. `size` is how much
 * it holds, or 0 if only reading can tell.
 */
int input_check(const char *path, uint64_t *size, struct fault *fault);

int input_open(struct input *input, const char *path, struct fault *fault);
void input_close(struct input *input);

/*
 * Waits up to `timeout_us` for bytes, and reads once, to a length of at most `most`. That must be
 * more than it has. Returns 1 if it read something, 0 if not, or -1.
 */
int input_read(struct input *input, size_t most, uint64_t timeout_us, struct fault *fault);

/* Forgets the first `length` bytes. */
void input_drop(struct input *input, size_t length);

#endif
