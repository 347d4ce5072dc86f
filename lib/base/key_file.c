/* Reading a key file, and refusing one that others can get at. No stdio: its buffers are not wiped.
 */
#include "base/key_file.h"

#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/error.h"
#include "base/key_text.h"

#define SHELL_SAFE "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-+./"

/* The path as one word of a shell command. False if a sentence cannot carry it unchanged. */
static bool
quote(const char *path, char *word, size_t size)
{
	const char *mark = path[strspn(path, SHELL_SAFE)] == '\0' ? "" : "'";
	char *at = stpcpy(stpcpy(word, mark), path[0] == '-' ? "./" : "");

	for (; *path != '\0'; path++) {
		if ((unsigned char)*path < ' ' || *path == '\x7f' ||
		    at + sizeof("'\\'''") > word + size)
			return false;
		if (*path == '\'')
			at = stpcpy(at, "'\\''");
		else
			*at++ = *path;
	}
	stpcpy(at, mark);
	return true;
}

static int
check_mode(mode_t mode, const char *path, const struct key_text *text)
{
	const char *fault = mode & S_IROTH ? "world-readable" :
			    mode & S_IWOTH ? "world-writable" :
					     "group-writable";
	char word[256];

	if ((mode & (S_IROTH | S_IWOTH | S_IWGRP)) == 0)
		return 0;
	if (!quote(path, word, sizeof(word)))
		return wf_fail(EPERM, "key file '%s' is %s: use chmod to give it mode 600",
			       text->name, fault);
	return wf_fail(EPERM, "key file '%s' is %s: run chmod 600 %s", text->name, fault, word);
}

static int
fail_reading(int code, const struct key_text *text)
{
	if (code == ENOENT)
		return wf_fail(ENOENT,
			       "there is no key file '%s': "
			       "copy it from a peer, or make one with `wharf keygen`",
			       text->name);
	return wf_fail(code, "cannot read key file '%s' (%s): %s", text->name,
		       strerrordesc_np(code),
		       code == EACCES ? "run as its owner, or have a copy of your own" :
					"check the path, and try again");
}

static int
read_text(int fd, struct key_text *text)
{
	while (text->length < sizeof(text->bytes)) {
		ssize_t count =
			read(fd, text->bytes + text->length, sizeof(text->bytes) - text->length);

		if (count == 0)
			break;
		if (count > 0)
			text->length += count;
		else if (errno != EINTR)
			return fail_reading(errno, text);
	}
	return 0;
}

int
wf_key_file_open(const char *path, struct key_text *text)
{
	int fd = TEMP_FAILURE_RETRY(open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY));
	int code = errno;

	wf_key_text_init(text, path);
	return fd < 0 ? fail_reading(code, text) : fd;
}

int
wf_key_file_load(int fd, const char *path, struct key_text *text, struct key_file *file)
{
	struct stat status;
	int result;

	if (fstat(fd, &status) != 0)
		return fail_reading(errno, text);
	if (!S_ISREG(status.st_mode) && !S_ISFIFO(status.st_mode))
		return wf_fail(EBADMSG,
			       "key file '%s' is a %s: give a file that `wharf keygen` made",
			       text->name, S_ISDIR(status.st_mode) ? "directory" : "device");
	result = read_text(fd, text);
	if (result == 0)
		result = wf_key_text_parse(text, file);
	/* Last, so that nobody is told to chmod a file that they named by mistake. */
	return result < 0 ? result : check_mode(status.st_mode, path, text);
}

int
wf_key_file_read(const char *path, struct key_file *file)
{
	struct key_text text;
	int fd = wf_key_file_open(path, &text);
	int result = fd;

	if (fd >= 0) {
		result = wf_key_file_load(fd, path, &text, file);
		close(fd);
	}
	explicit_bzero(&text, sizeof(text));
	if (result < 0)
		explicit_bzero(file, sizeof(*file));
	return result;
}
