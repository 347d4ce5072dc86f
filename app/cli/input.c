#include "input.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "interrupt.h"
#include "print.h"

#define FIRST_BYTES ((size_t)1 << 20)
/* So that a signal is noticed, and progress shown, within a large file. */
#define READ_BYTES_MAX ((size_t)16 << 20)

static bool
is_standard(const char *path)
{
	return strcmp(path, "-") == 0;
}

struct input_name
input_name(const char *path)
{
	struct input_name name = {"standard input"};

	if (!is_standard(path))
		snprintf(name.text, sizeof(name.text), "'%s'", print_name(path).text);
	return name;
}

static int
fail(const char *path, int error, struct fault *fault)
{
	const char *cure = "check the file and its device";

	if (error == ENOENT || error == ENOTDIR)
		cure = "check its name";
	else if (error == EACCES)
		cure = "check its permissions";
	else if (error == EISDIR)
		cure = "name the files in it";
	else if (error == EBADF)
		cure = "give it some, or a FILE";
	return fault_set(fault, EXIT_FAILURE, "cannot read %s (%s): %s", input_name(path).text,
			 strerror(error), cure);
}

int
input_check(const char *path, uint64_t *size, struct fault *fault)
{
	struct stat status;
	off_t start = 0;

	if (is_standard(path)) {
		if (fstat(STDIN_FILENO, &status) != 0)
			return fail(path, errno, fault);
		if ((fcntl(STDIN_FILENO, F_GETFL) & O_ACCMODE) == O_WRONLY)
			return fail(path, EBADF, fault);
		start = lseek(STDIN_FILENO, 0, SEEK_CUR);
	} else if (stat(path, &status) != 0 || eaccess(path, R_OK) != 0) {
		return fail(path, errno, fault);
	}
	if (S_ISDIR(status.st_mode))
		return fail(path, EISDIR, fault);
	/* A file in /sys claims a page whatever it holds, and has no blocks. */
	if (status.st_blocks == 0 && status.st_size == getpagesize())
		status.st_size = 0;
	*size = S_ISREG(status.st_mode) && status.st_size > start ? status.st_size - start : 0;
	return 0;
}

int
input_open(struct input *input, const char *path, struct fault *fault)
{
	/* Or opening a FIFO would wait for its writer, where a signal could be missed. */
	const int flags = O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC;

	*input = (struct input){
		.path = path,
		.descriptor = is_standard(path) ? STDIN_FILENO : open(path, flags),
	};
	return input->descriptor < 0 ? fail(path, errno, fault) : 0;
}

void
input_close(struct input *input)
{
	if (!is_standard(input->path))
		close(input->descriptor);
	if (input->bytes != NULL)
		munmap(input->bytes, input->capacity);
}

/* A mapping grows without a copy, and in huge pages fills several times as fast. */
static int
grow(struct input *input, size_t most, struct fault *fault)
{
	size_t capacity = input->bytes == NULL ? FIRST_BYTES : 2 * input->capacity;
	void *bytes;

	if (capacity > most)
		capacity = most;
	if (input->bytes == NULL)
		bytes = mmap(NULL, capacity, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS,
			     -1, 0);
	else
		bytes = mremap(input->bytes, input->capacity, capacity, MREMAP_MAYMOVE);
	if (bytes == MAP_FAILED)
		return fault_set(fault, EXIT_FAILURE,
				 "there is no memory for an entry of over %s from %s: "
				 "free some, or split it",
				 print_bytes(input->length).text, input_name(input->path).text);
	madvise(bytes, capacity, MADV_HUGEPAGE);
	input->bytes = bytes;
	input->capacity = capacity;
	return 0;
}

int
input_read(struct input *input, size_t most, uint64_t timeout_us, struct fault *fault)
{
	const struct pollfd readable = {.fd = input->descriptor, .events = POLLIN};
	const int events = interrupt_poll(readable, -1, timeout_us);
	size_t room;
	ssize_t got;

	if (stop_signalled())
		return interrupt_fault(fault);
	if (events == 0)
		return 0;
	if (input->length == input->capacity && grow(input, most, fault) != 0)
		return -1;
	room = (input->capacity < most ? input->capacity : most) - input->length;
	got = read(input->descriptor, input->bytes + input->length,
		   room < READ_BYTES_MAX ? room : READ_BYTES_MAX);
	if (got < 0)
		return errno == EINTR || errno == EAGAIN ? 0 : fail(input->path, errno, fault);
	input->length += got;
	input->ended = got == 0;
	return got > 0;
}

void
input_drop(struct input *input, size_t length)
{
	if (length == 0)
		return;
	input->length -= length;
	memmove(input->bytes, input->bytes + length, input->length);
}
