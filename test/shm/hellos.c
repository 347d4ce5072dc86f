/* Callers that say the wrong thing, or bring the wrong file. */
#include <stdio.h>
#include <sys/socket.h>
#include <unistd.h>

#include "holdings.h"
#include "mock.h"
#include "stage.h"

#define PIPE_BYTES sizeof(struct pipe_memory)

SHM_SUITE(hellos);

static struct pipe_hello
sound_hello(void)
{
	return mock_hello(wharf_loop_address(server->loop));
}

static void
start(void)
{
	START(BOTH_MANUAL);
	check_still_serving();
}

/* It closes the files. */
static void
check_refused_call(const char *what, struct pipe_hello hello, size_t length, const int *files,
		   size_t count)
{
	const unsigned int descriptors = count_descriptors(getpid(), "") - count;
	const struct wharf_loop_stats before = side_stats(server);
	int socket = mock_dial(geteuid(), wharf_loop_address(server->loop));

	mock_send(socket, &hello, length, files, count);
	EVENTUALLY(mock_is_cut(socket) || side_stats(server).pipes > before.pipes);
	cr_assert(mock_is_cut(socket), "it took %s", what);
	cr_assert_eq(side_stats(server).pipes_refused, before.pipes_refused + 1, "%s", what);
	close(socket);
	while (count > 0)
		close(files[--count]);
	cr_assert_eq(count_descriptors(getpid(), ""), descriptors, "%s left a descriptor", what);
	cr_assert_eq(count_mappings(getpid(), "memfd:mock"), 0, "%s left a mapping", what);
	check_still_serving();
}

#define REFUSES_HELLO(change)                                                                      \
	do {                                                                                       \
		struct pipe_hello hello = sound_hello();                                           \
                                                                                                   \
		change;                                                                            \
		check_refused_call(#change, hello, sizeof(hello),                                  \
				   &(int){mock_file(PIPE_BYTES, SOUND_SEALS)}, 1);                 \
	} while (0)

#define REFUSES_FILE(file)                                                                         \
	check_refused_call(#file, sound_hello(), sizeof(struct pipe_hello), &(int){file}, 1)

Test(hellos, sound_one_is_taken_though_it_comes_late)
{
	struct pipe_hello hello;
	int file = mock_file(PIPE_BYTES, SOUND_SEALS);
	int socket;

	start();
	hello = sound_hello();
	socket = mock_dial(geteuid(), hello.to);
	sides_run_for(A_WHILE_US);
	check_still_serving();
	mock_send(socket, &hello, sizeof(hello), &file, 1);
	EVENTUALLY(side_stats(server).pipes == 2);
	close(socket);
	EVENTUALLY(side_stats(server).pipes == 1);
	cr_assert_eq(side_stats(server).pipes_refused, 0);
}

Test(hellos, wrong_field_is_refused)
{
	start();
	REFUSES_HELLO(hello.version++);
	REFUSES_HELLO(hello.from.port = 0);
	REFUSES_HELLO(hello.from.endpoint = 1);
	REFUSES_HELLO(hello.from.reserved = 1);
	REFUSES_HELLO(memset(hello.from.ip, 0, sizeof(hello.from.ip)));
	REFUSES_HELLO(hello.from.ip[12] = 224);
	REFUSES_HELLO(hello.to.port++);
	REFUSES_HELLO(hello.to.ip[15]++);
	REFUSES_HELLO(hello.to.endpoint = 1);
}

Test(hellos, cut_one_or_one_without_just_one_file_is_refused)
{
	int files[FILES_MAX];

	start();
	files[0] = mock_file(PIPE_BYTES, SOUND_SEALS);
	check_refused_call("a cut hello", sound_hello(), sizeof(struct pipe_hello) - 1, files, 1);
	for (size_t count = 0; count <= FILES_MAX; count += count == 0 ? 2 : 1) {
		for (size_t i = 0; i < count; i++)
			files[i] = mock_file(PIPE_BYTES, SOUND_SEALS);
		check_refused_call("too few or many files", sound_hello(),
				   sizeof(struct pipe_hello), files, count);
	}
}

static int
plain_file(void)
{
	int file = open("/tmp", O_TMPFILE | O_RDWR | O_CLOEXEC, S_IRUSR | S_IWUSR);

	cr_assert(file >= 0 && ftruncate(file, PIPE_BYTES) == 0);
	return file;
}

static int
for_reading(int file)
{
	char path[64];
	int again;

	snprintf(path, sizeof(path), "/proc/self/fd/%d", file);
	again = open(path, O_RDONLY | O_CLOEXEC);
	cr_assert(again >= 0 && close(file) == 0);
	return again;
}

Test(hellos, file_that_could_fault_is_refused)
{
	start();
	REFUSES_FILE(mock_file(PIPE_BYTES, 0));
	REFUSES_FILE(mock_file(PIPE_BYTES, F_SEAL_GROW | F_SEAL_SEAL));
	REFUSES_FILE(mock_file(0, SOUND_SEALS));
	REFUSES_FILE(mock_file(PIPE_BYTES / 2, SOUND_SEALS));
	REFUSES_FILE(mock_file(PIPE_BYTES + 1, SOUND_SEALS));
	REFUSES_FILE(mock_file(PIPE_BYTES, SOUND_SEALS | F_SEAL_WRITE));
	REFUSES_FILE(for_reading(mock_file(PIPE_BYTES, SOUND_SEALS)));
	REFUSES_FILE(plain_file());
	REFUSES_FILE(socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0));
}

Test(hellos, files_that_come_later_are_not_kept)
{
	struct mock *mock;
	int file = mock_file(PIPE_BYTES, SOUND_SEALS);

	start();
	mock = mock_attach(server->loop);
	for (int i = 0; i < 20; i++)
		mock_send(mock->socket, &mock->hello, sizeof(mock->hello), &file, 1);
	close(file);
	mock_leave(mock);
	EVENTUALLY(side_stats(server).pipes == 1);
	cr_assert_eq(count_descriptors(getpid(), "memfd:mock"), 0);
	cr_assert_eq(count_mappings(getpid(), "memfd:mock"), 0);
}

/* There are more than are let in at once, and the listener tells only of the first. */
Test(hellos, silent_callers_keep_nobody_out_and_leave_nothing)
{
	unsigned int descriptors;
	int sockets[200];

	start();
	descriptors = count_descriptors(getpid(), "");
	for (size_t i = 0; i < RTE_DIM(sockets); i++)
		sockets[i] = OK(mock_dial(geteuid(), wharf_loop_address(server->loop)));
	mock_leave(mock_attach(server->loop));
	check_still_serving();
	for (size_t i = 0; i < RTE_DIM(sockets); i++)
		close(sockets[i]);
	EVENTUALLY(count_descriptors(getpid(), "") == descriptors);
}
