#include "core/capture/file.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <unistd.h>

#include "base/error.h"
#include "core/capture/pcapng.h"

#define OWNER_ONLY (S_IRUSR | S_IWUSR)
#define OPEN_FLAGS (O_CLOEXEC | O_NOCTTY | O_NONBLOCK)

int
wf_capture_path(const char *pattern, struct capture_path *path)
{
	size_t length = 0;

	if (*pattern == '\0')
		return wf_fail(EINVAL, "the capture's path is empty: name a file");
	for (const char *at = pattern; *at != '\0'; at++) {
		char *to = path->text + length;
		size_t room = sizeof(path->text) - length;

		if (*at != '%' || *++at == '%')
			length += snprintf(to, room, "%c", *at);
		else if (*at == 'p')
			length += snprintf(to, room, "%d", getpid());
		else
			return wf_fail(
				EINVAL,
				"the capture's path, %.200s, has a stray %%: write %%p for the process id, or %%%% for %%",
				pattern);
		if (length >= sizeof(path->text))
			return wf_fail(ENAMETOOLONG,
				       "the capture's path is too long: the most is %d characters",
				       PATH_MAX - 1);
	}
	return 0;
}

static int
fail_system(const char *path)
{
	int error = errno;

	return wf_fail(error, "cannot capture to %.300s (%s): choose another file", path,
		       strerror(error));
}

static int
fail_not_capture(const char *path)
{
	return wf_fail(EEXIST, "%.300s is there, and is not a capture: choose another name", path);
}

static bool
may_replace(const struct capture_file *file)
{
	uint32_t first = 0;

	return file->status.st_size == 0 ||
	       (pread(file->descriptor, &first, sizeof(first), 0) > 0 && first == PCAPNG_SECTION);
}

/* Reading it too is how a FIFO opens with no reader, but would hide that the reader has gone. */
static int
stop_reading(const char *path, struct capture_file *file)
{
	int writer = open(path, O_WRONLY | OPEN_FLAGS);
	struct stat status;

	if (writer < 0)
		return fail_system(path);
	close(file->descriptor);
	file->descriptor = writer;
	return fstat(writer, &status) == 0 && wf_capture_file_is(file, &status) ?
		       0 :
		       fail_not_capture(path);
}

static int
claim(const char *path, struct capture_file *file)
{
	bool is_fifo;
	int error;

	if (fstat(file->descriptor, &file->status) < 0)
		return fail_system(path);
	is_fifo = wf_capture_file_is_fifo(file);
	if (!is_fifo && !(S_ISREG(file->status.st_mode) && may_replace(file)))
		return fail_not_capture(path);
	if (file->status.st_uid != geteuid())
		return wf_fail(
			EPERM,
			"%.300s is another user's, who could read the capture: choose another",
			path);
	error = is_fifo ? stop_reading(path, file) : 0;
	if (error < 0)
		return error;
	if (flock(file->descriptor, LOCK_EX | LOCK_NB) < 0 && errno == EWOULDBLOCK)
		return wf_fail(
			EBUSY,
			"another process is capturing to %.300s: put %%p in the name, for the process id",
			path);
	if (fchmod(file->descriptor, OWNER_ONLY) < 0 ||
	    (!is_fifo && ftruncate(file->descriptor, 0) < 0))
		return fail_system(path);
	return 0;
}

int
wf_capture_file_open(const char *path, struct capture_file *file)
{
	int error;

	file->descriptor = open(path, O_RDWR | O_CREAT | OPEN_FLAGS, OWNER_ONLY);
	if (file->descriptor < 0)
		return fail_system(path);
	error = claim(path, file);
	if (error < 0)
		wf_capture_file_close(file);
	return error;
}

void
wf_capture_file_close(struct capture_file *file)
{
	/* Or a fork's child would go on holding the lock. */
	flock(file->descriptor, LOCK_UN);
	close(file->descriptor);
}
