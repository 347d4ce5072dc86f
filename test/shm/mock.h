/*
 * The other end of a pipe, made by hand from a socket and a memfd, so that it can break any rule.
 * Whatever waits here runs the victim's loop, which must be inline.
 */
#ifndef TEST_SHM_MOCK_H
#define TEST_SHM_MOCK_H

#include <fcntl.h>

#include <wharf/wharf.h>

#include "check.h"
#include "shm/shm.h"
#include "transport/packet.h"

#define SOUND_SEALS (F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL)
#define FILES_MAX   3

/* Runs the loop until the condition holds. */
#define POLL_UNTIL(loop, condition)                                                                \
	for (uint64_t deadline = now_us() + PATIENCE_US; !(condition); OK(wharf_loop_poll(loop)))  \
	CHECK(now_us() < deadline, "never true: %s", #condition)

struct mock {
	struct wharf_loop *victim;
	int socket;
	struct pipe_hello hello;
	struct pipe_memory *memory;
	struct ring_writer out;
	struct ring_reader in;

	/* For speech.h. */
	struct channel_ids ids;
	uint32_t next_packet;
	uint64_t next_request;
	struct writer writer;
	uint8_t draft[RING_DATAGRAM_MAX];
	uint8_t heard[RING_DATAGRAM_MAX];
};

/* The parts of a call. */

int mock_file(size_t size, int seals);
/* Sockets with the name that a loop of that user has at that address. Dialling may give -errno. */
int mock_listen(uid_t user, struct wharf_address address);
int mock_dial(uid_t user, struct wharf_address address);
/* A sound one, from a port of the same host that no other has come from. */
struct pipe_hello mock_hello(struct wharf_address to);
void mock_send(int socket, const void *bytes, size_t length, const int *files, size_t count);
/* Whether the other end has hung up. */
bool mock_is_cut(int socket);

/* The rest of a call, on a socket that it takes over. It does not wait for the answer. */
struct mock *mock_call(int socket, struct pipe_hello hello);
/* One that has been answered. */
struct mock *mock_attach(struct wharf_loop *victim);
/* Hangs up, and frees it. */
void mock_leave(struct mock *mock);

/* Writes a datagram, once there is room, and returns where it lies. It does not ring. */
uint8_t *mock_put(struct mock *mock, const void *bytes, size_t length);
void mock_ring(struct mock *mock);
/* Moves the victim's next datagram to `heard`. Returns its length, or 0 if there is none. */
size_t mock_take(struct mock *mock);

#endif
