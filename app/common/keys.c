#include "keys.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "config/fields.h"

/* More than any key file, so that the library refuses what is cut here. */
#define COPY_BYTES_MAX (1 << 20)

/* Within the kernel, which leaves no buffer to wipe. */
static bool
drain(int from, int to)
{
	ssize_t count = 1;

	for (size_t room = COPY_BYTES_MAX; room != 0 && count > 0; room -= count)
		count = splice(from, NULL, to, NULL, room, 0);
	return count >= 0;
}

int
keys_copy_pipe(const char *path, char name[KEYS_COPY_NAME_MAX], struct fault *fault)
{
	struct stat status;
	int from;
	int to;

	/* The library says what is wrong with any other. */
	if (path == NULL || stat(path, &status) != 0 || !S_ISFIFO(status.st_mode) ||
	    (status.st_mode & (S_IROTH | S_IWOTH | S_IWGRP)) != 0)
		return 0;
	from = open(path, O_RDONLY | O_CLOEXEC);
	if (from < 0)
		return 0;
	to = memfd_create("key", MFD_CLOEXEC);
	if (to < 0 || fchmod(to, S_IRUSR) != 0 || !drain(from, to))
		fault_set(fault, EXIT_FAILURE, "the pipe '%s' was not read (%s): give --key a file",
			  path, strerror(errno));
	close(from);
	snprintf(name, KEYS_COPY_NAME_MAX, "/dev/fd/%d", to);
	return fault->status != 0 ? -1 : 1;
}

const char *
keys_find_file(const char *key, const char *spec, char room[PATH_MAX])
{
	if (key != NULL || spec == NULL)
		return key;
	return wf_fields_value(spec, "key", room, PATH_MAX) ? room : NULL;
}
