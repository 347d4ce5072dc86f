/* Files that cannot be had, that fill, and that nobody reads. None of it may touch the traffic. */
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "child.h"
#include "stage.h"

#define NOBODY 65534
/* More than a capture's buffers and a FIFO hold. */
#define FLOOD_BYTES (12 * MIB)

CAPTURE_SUITE(files);

static void
save(const char *path, const char *text)
{
	FILE *file = fopen(path, "w");

	cr_assert(file != NULL && fputs(text, file) >= 0 && fclose(file) == 0);
}

static const char *
make_fifo(void)
{
	const char *path = scratch_path("fifo");

	cr_assert_eq(mkfifo(path, 0644), 0);
	return path;
}

static void
write_checked(size_t length)
{
	uint8_t *from = noise(length);
	uint8_t *to = blank(length);

	SUCCEEDS(post_write(client, from, length, side_share(server, to, length, READ_WRITE)));
	SAME(to, from, length);
}

/* The last error's counts must leave just what the file has. Returns how many it lacks. */
static uint64_t
check_lacking(const struct recording *recording)
{
	const char *counts = strstr(wharf_error(), " lacks ");
	char *end;
	uint64_t missed = strtoull(counts + strlen(" lacks "), &end, 10);

	cr_assert_gt(missed, 0);
	cr_assert_eq(strtoull(end + strlen(" of "), NULL, 10) - missed, recording->count, "%s",
		     wharf_error());
	return missed;
}

Test(files, only_an_earlier_capture_or_an_empty_file_is_replaced)
{
	const char *path = scratch_path("a,b");
	struct wharf_device *device;
	struct stat status;

	START();
	save(path, "a thesis\n");
	REFUSED(CAPTURE(client, path), EEXIST, "is not a capture");
	REFUSED(wharf_device_open(TEXT("sim,capture=[%s]", path), NULL, &device), EEXIST, "a,b is");
	cr_assert_str_eq(read_file(path, NULL), "a thesis\n");

	save(path, "");
	cr_assert_eq(chmod(path, 0644), 0);
	OK(CAPTURE(client, path));
	EXCHANGE(client, server, 100);
	OK(wharf_device_stop_capture(client->device));
	cr_assert(stat(path, &status) == 0 && (status.st_mode & ALLPERMS) == 0600);
	cr_assert_gt(recording_read(path)->count, 0);

	OK(wharf_device_open(TEXT("sim,capture=[%s]", path), NULL, &device));
	OK(wharf_device_close(device));
	cr_assert_eq(recording_read(path)->loop_count, 0);
}

Test(files, one_that_another_has_is_left_alone)
{
	const char *path = scratch_path("taken");
	size_t size;
	int other;

	START();
	OK(CAPTURE(client, path));
	OK(wharf_device_stop_capture(client->device));
	size = recording_read(path)->size;
	other = open(path, O_RDONLY);
	cr_assert_eq(flock(other, LOCK_EX | LOCK_NB), 0);
	REFUSED(CAPTURE(client, path), EBUSY, "%p");
	close(other);
	if (chown(path, NOBODY, NOBODY) == 0 && geteuid() != NOBODY)
		REFUSED(CAPTURE(client, path), EPERM, "another user's");
	cr_assert_eq(recording_read(path)->size, size);
}

Test(files, wrong_path_or_option_is_refused)
{
	struct wharf_device_info info = {.size = sizeof(info)};
	const char *path = scratch_path("never");

	START();
	REFUSED(CAPTURE(client, ""), EINVAL, "empty");
	REFUSED(CAPTURE(client, scratch_path("100%")), EINVAL, "stray %");
	REFUSED(CAPTURE(client, scratch_path("no/folder")), ENOENT, "no/folder");
	REFUSED(CAPTURE(client, scratch_path(".")), EISDIR, "directory");
	REFUSED(CAPTURE(client, memset(zeroed(8 * KIB), 'x', 8 * KIB - 1)), ENAMETOOLONG, "long");
	REFUSED(CAPTURE(client, path, .limit_bytes = 4095), EINVAL, "limit_bytes");
	REFUSED(CAPTURE(client, path, .snap_bytes = 15), EINVAL, "snap_bytes");
	REFUSED(CAPTURE(client, path, .snap_bytes = 65536), EINVAL, "snap_bytes");
	REFUSED(CAPTURE(client, path, .reserved = 1), EINVAL, "reserved");
	REFUSED(wharf_device_start_capture(client->device, NULL, NULL), EINVAL, "path");
	REFUSED(wharf_device_stop_capture(NULL), EINVAL, "device");
	REFUSED(wharf_device_preview("sim,capture=%d", &info), EINVAL, "stray %");
	REFUSED(wharf_device_preview("sim,capture_limit=1K", &info), EINVAL, "capture_limit");
	REFUSED(wharf_device_preview("sim,capture_snap=0", &info), EINVAL, "capture_snap");
	OK(wharf_device_preview(TEXT("sim,capture=%s", path), &info));
	cr_assert_eq(access(path, F_OK), -1);
}

Test(files, limit_holds_and_the_rest_is_counted)
{
	const char *path = scratch_path("limited");
	struct recording *recording;

	START(.client_keys = TEXT("capture=%s,capture_limit=16K", path));
	write_checked(100 * KIB);
	REFUSED(wharf_device_stop_capture(client->device), EFBIG, "capture_limit=");
	recording = recording_read(path);
	cr_assert(recording->size <= 16 * KIB && recording->size > 12 * KIB && !recording->is_cut);
	cr_assert_eq(recording->loops[0].missed, check_lacking(recording));
	cr_assert_eq(recording->loops[0].seen, recording->count + recording->loops[0].missed);
}

/* The kernel then writes part of a block and fails, as on a full disk, and raises SIGXFSZ too. */
Test(files, write_that_fails_leaves_whole_blocks)
{
	const char *path = scratch_path("full");
	struct recording *recording;
	struct rlimit usual;

	START();
	getrlimit(RLIMIT_FSIZE, &usual);
	cr_assert_eq(setrlimit(RLIMIT_FSIZE, &(struct rlimit){20001, usual.rlim_max}), 0);
	OK(CAPTURE(client, path));
	write_checked(100 * KIB);
	REFUSED(wharf_device_stop_capture(client->device), EFBIG, "ulimit -f");
	setrlimit(RLIMIT_FSIZE, &usual);
	recording = recording_read(path);
	cr_assert(recording->size > 16 * KIB && !recording->is_cut);
	check_lacking(recording);
}

Test(files, fifo_is_read_while_it_runs_by_a_reader_that_comes_late)
{
	const char *path = make_fifo();
	uint8_t *message = noise(100);
	uint8_t *bytes = zeroed(MIB);
	size_t size = 0;
	struct stat status;
	int reader;

	START();
	OK(CAPTURE(client, path));
	OK(CAPTURE(server, path));
	SUCCEEDS(post_send(client, message, 100));
	reader = open(path, O_RDONLY | O_NONBLOCK);
	EVENTUALLY((size += RTE_MAX(read(reader, bytes + size, MIB - size), 0),
		    memmem(bytes, size, message, 100) != NULL));
	OK(wharf_device_stop_capture(client->device));
	OK(wharf_device_stop_capture(server->device));
	size += read(reader, bytes + size, MIB - size);
	close(reader);
	cr_assert(recording_of(bytes, size)->loops[1].has_statistics);
	cr_assert(stat(path, &status) == 0 && (status.st_mode & ALLPERMS) == 0600);
}

Test(files, fifo_whose_reader_leaves_raises_no_signal)
{
	const char *path = make_fifo();
	int reader = open(path, O_RDONLY | O_NONBLOCK);

	signal(SIGPIPE, SIG_DFL);
	START();
	OK(CAPTURE(client, path));
	EVENTUALLY(read(reader, &(char){0}, 1) == 1);
	close(reader);
	write_checked(100 * KIB);
	REFUSED(wharf_device_stop_capture(client->device), EPIPE, "no reader");
}

Test(files, fifo_that_is_never_opened_is_given_up)
{
	START();
	OK(CAPTURE(client, make_fifo()));
	write_checked(KIB);
	REFUSED(wharf_device_stop_capture(client->device), EPIPE, "no reader");
}

Test(files, fifo_whose_reader_stalls_holds_nothing_up)
{
	const char *path = make_fifo();
	int reader = open(path, O_RDONLY | O_NONBLOCK);
	const char *bytes;
	size_t size;

	START();
	OK(CAPTURE(client, path));
	write_checked(FLOOD_BYTES);
	REFUSED(wharf_device_stop_capture(client->device), ENOBUFS, "did not keep up");
	bytes = read_to_end(reader, &size);
	close(reader);
	check_lacking(recording_of(bytes, size));
}

/* Apart, since under ThreadSanitizer a fork's child can start no thread. */
CAPTURE_SUITE(ended);

static const char *child_path;

static void
talk_until_killed(int socket)
{
	struct stat status = {0};

	START(.client_keys = TEXT("capture=%s", child_path));
	EVENTUALLY((EXCHANGE(client, server, 1000), stat(child_path, &status),
		    status.st_size > 200000));
	say_ready(socket);
	for (;;)
		EXCHANGE(client, server, 1000);
}

Test(ended, process_that_is_killed_leaves_its_packets)
{
	struct child child;

	child_path = scratch_path("killed");
	child = child_fork(talk_until_killed);
	child_start(child);
	child_signal(child, SIGKILL);
	cr_assert_gt(recording_read(child_path)->count, 100);
}

static char last_words[] = "the last words";

static void
talk_and_exit(int socket)
{
	START(.client_keys = TEXT("capture=%s", child_path));
	say_ready(socket);
	for (int i = 0; i < 100; i++)
		EXCHANGE(client, server, 1000);
	SUCCEEDS(post_send(client, last_words, sizeof(last_words)));
	exit(0);
}

/* The writer may happen to have caught up, so it is tried a few times. */
Test(ended, process_that_exits_with_its_device_open_leaves_them_all)
{
	child_path = scratch_path("exited");
	for (int i = 0; i < 6; i++) {
		struct child child = child_fork(talk_and_exit);
		const char *bytes;
		size_t size;

		child_start(child);
		cr_assert_eq(waitpid(child.pid, NULL, 0), child.pid);
		bytes = read_file(child_path, &size);
		cr_assert_not_null(memmem(bytes, size, last_words, sizeof(last_words)));
	}
}
