/* The file of a capture: naming it, and taking it without harm to what was there. */
#ifndef WHARF_CORE_CAPTURE_FILE_H
#define WHARF_CORE_CAPTURE_FILE_H

#include <limits.h>
#include <stdbool.h>
#include <sys/stat.h>

struct capture_file {
	int descriptor; /* Writing a FIFO does not block. */
	struct stat status;
};

struct capture_path {
	char text[PATH_MAX];
};

/* Fills in %p and %%. */
int wf_capture_path(const char *pattern, struct capture_path *path);

/* Leaves it empty, private and locked. A FIFO need have no reader yet. */
int wf_capture_file_open(const char *path, struct capture_file *file);
void wf_capture_file_close(struct capture_file *file);

static inline bool
wf_capture_file_is(const struct capture_file *file, const struct stat *status)
{
	return file->status.st_dev == status->st_dev && file->status.st_ino == status->st_ino;
}

static inline bool
wf_capture_file_is_fifo(const struct capture_file *file)
{
	return S_ISFIFO(file->status.st_mode);
}

#endif
