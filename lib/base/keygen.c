/* Making and changing key files, so that a failure leaves each as it was. */
#include <fcntl.h>
#include <libgen.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>

#include <wharf/key.h>

#include "base/error.h"
#include "base/key_text.h"

#define OWNER_ONLY (S_IRUSR | S_IWUSR)
#define ACL	   "system.posix_acl_access"

static int
fail_writing(int code, const struct key_text *text)
{
	const char *cure = "choose a place that you can write to";

	if (code == ENOSPC || code == EDQUOT || code == EFBIG)
		cure = "make room for it";
	else if (code == ENOENT)
		cure = "make its directory first";
	else if (code == EACCES || code == EPERM)
		cure = "run as a user who may write to its directory, and owns the file";
	return wf_fail(code, "cannot write key file '%s' (%s): %s", text->name,
		       strerrordesc_np(code), cure);
}

static int
append_new_key(struct key_text *text)
{
	uint8_t key[KEY_BYTES];
	int result;

	if (getentropy(key, sizeof(key)) == 0)
		result = wf_key_text_append(text, key);
	else
		result = wf_fail(EIO, "the kernel gives no random bytes: allow getrandom(2)");
	explicit_bzero(key, sizeof(key));
	return result;
}

static int
write_text(int fd, const struct key_text *text)
{
	for (size_t done = 0; done < text->length;) {
		ssize_t count =
			TEMP_FAILURE_RETRY(write(fd, text->bytes + done, text->length - done));

		if (count < 0)
			return fail_writing(errno, text);
		done += count;
	}
	return fsync(fd) == 0 ? 0 : fail_writing(errno, text);
}

/* The path has been opened, so it fits. */
static const char *
directory_of(const char *path, char buffer[PATH_MAX])
{
	snprintf(buffer, PATH_MAX, "%s", path);
	return dirname(buffer);
}

/* The change shows already, and so is not reported as failed where a directory cannot be synced. */
static void
sync_name(const char *path)
{
	char buffer[PATH_MAX];
	int fd = open(directory_of(path, buffer), O_RDONLY | O_DIRECTORY | O_CLOEXEC);

	if (fd >= 0) {
		fsync(fd);
		close(fd);
	}
}

static int
create(const char *path, struct key_text *text)
{
	int result = append_new_key(text);
	int fd;

	if (result < 0)
		return result;
	fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, OWNER_ONLY);
	if (fd < 0 && errno == EEXIST)
		return wf_fail(EEXIST,
			       "'%s' is there already, and is never overwritten: "
			       "choose another name, or add a key to it with `wharf keygen --add`",
			       text->name);
	if (fd < 0)
		return fail_writing(errno, text);
	/* The umask may have taken the owner's rights away. */
	result = fchmod(fd, OWNER_ONLY) == 0 ? write_text(fd, text) : fail_writing(errno, text);
	close(fd);
	if (result < 0)
		unlink(path);
	else
		sync_name(path);
	return result;
}

/* With an ACL, the mode's group bits are its mask: alone they would let other users in. */
static bool
copy_acl(int from, int to)
{
	char acl[4096];
	ssize_t size = fgetxattr(from, ACL, acl, sizeof(acl));

	if (size >= 0)
		return fsetxattr(to, ACL, acl, size, 0) == 0;
	if (errno == ENODATA) /* The directory may have given the new file one. */
		return fremovexattr(to, ACL) == 0 || errno == ENODATA || errno == ENOTSUP;
	return errno == ENOTSUP;
}

static bool
copy_rights(int from, int to)
{
	struct stat status;

	return fstat(from, &status) == 0 && fchown(to, status.st_uid, status.st_gid) == 0 &&
	       copy_acl(from, to) && fchmod(to, status.st_mode & ALLPERMS) == 0;
}

/* By a rename, so that a reader sees the old file or the new, even after a crash. */
static int
replace(int old, const char *path, const struct key_text *text)
{
	char temporary[PATH_MAX + sizeof("/.wharf-XXXXXX")];
	char buffer[PATH_MAX];
	char target[PATH_MAX];
	int result;
	int fd;

	if (realpath(path, target) == NULL)
		return fail_writing(errno, text);
	snprintf(temporary, sizeof(temporary), "%s/.wharf-XXXXXX", directory_of(target, buffer));
	fd = mkostemp(temporary, O_CLOEXEC);
	if (fd < 0)
		return fail_writing(errno, text);
	result = copy_rights(old, fd) ? write_text(fd, text) : fail_writing(errno, text);
	close(fd);
	if (result == 0 && rename(temporary, target) != 0)
		result = fail_writing(errno, text);
	if (result < 0)
		unlink(temporary);
	else
		sync_name(target);
	return result;
}

/* Locked, or of two changes at once both would succeed, and one key would be lost. */
static int
open_locked(const char *path, struct key_text *text)
{
	struct stat named;
	struct stat held;

	if (stat(path, &named) == 0 && S_ISFIFO(named.st_mode))
		return wf_fail(EINVAL,
			       "key file '%s' is a pipe: change the file that it comes from",
			       text->name);
	for (;;) {
		int fd = wf_key_file_open(path, text);

		/* NFS locks no file that is open only to read, and the change is still atomic. */
		if (fd < 0 || TEMP_FAILURE_RETRY(flock(fd, LOCK_EX)) != 0)
			return fd;
		/* Whoever had the lock may have put another file there. */
		if (fstat(fd, &held) != 0 || stat(path, &named) != 0 ||
		    (held.st_dev == named.st_dev && held.st_ino == named.st_ino))
			return fd;
		close(fd);
	}
}

static int
edit(struct key_text *text, const struct key_file *file, enum wharf_key_file_action action)
{
	if (action == WHARF_KEY_FILE_ADD && file->count == KEY_FILE_KEYS)
		return wf_fail(EEXIST,
			       "key file '%s' has two keys already: "
			       "once every host has both, run `wharf keygen --drop-old`",
			       text->name);
	if (action == WHARF_KEY_FILE_ADD)
		return append_new_key(text);
	if (file->count == 1)
		return wf_fail(EINVAL,
			       "key file '%s' has one key, so no old key to drop: "
			       "run `wharf keygen --add` first",
			       text->name);
	wf_key_text_remove(text, file->keys[0]);
	return 0;
}

static int
change(const char *path, struct key_text *text, enum wharf_key_file_action action)
{
	struct key_file file;
	int fd = open_locked(path, text);
	int result;

	if (fd < 0)
		return fd;
	result = wf_key_file_load(fd, path, text, &file);
	if (result == 0)
		result = edit(text, &file, action);
	if (result == 0)
		result = replace(fd, path, text);
	explicit_bzero(&file, sizeof(file));
	close(fd);
	return result;
}

int
wharf_key_file_edit(const char *path, enum wharf_key_file_action action)
{
	struct key_text text;
	int result;

	WF_REQUIRE(path);
	if ((unsigned int)action > WHARF_KEY_FILE_DROP_OLD)
		return wf_fail(EINVAL, "there is no action %d: use a WHARF_KEY_FILE_* constant",
			       (int)action);
	if (path[0] == '\0')
		return wf_fail(EINVAL, "the key file's name is empty: give it one");
	wf_key_text_init(&text, path);
	result =
		action == WHARF_KEY_FILE_CREATE ? create(path, &text) : change(path, &text, action);
	explicit_bzero(&text, sizeof(text));
	return result;
}
