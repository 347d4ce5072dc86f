/*
 * The fixture, on shared memory, with other processes. The test's own `server` is the one that is
 * put to the test, and its `client` is a good peer of that.
 */
#ifndef TEST_SHM_STAGE_H
#define TEST_SHM_STAGE_H

#include "../hosts/process.h"
#include "kinds.h"

#define SHM_SUITE(name) TestSuite(name, .init = stage_prepare, .fini = stage_stop, .timeout = 180)

/* For START(): nothing runs a loop but the test. */
#define BOTH_MANUAL .server.loop.flags = WHARF_LOOP_MANUAL, .client.loop.flags = WHARF_LOOP_MANUAL

/* For process_fork(). The second is a network namespace, once stage_contain() has made that. */
#define THIS_HOST SERVER_HOST
#define CONTAINER CLIENT_HOST

#define SERVICE_PORT  7500
#define SERVICE_BYTES (4 * MIB)

/* Long enough for one copy, whatever `offload=` is. */
#define LONG_BYTES MIB

/* A loop in another process, which echoes messages and has a region. */
struct service {
	const char *spec; /* Its device, with every address. Or the server's end, with `keys`. */
	const char *keys;
	bool allocates; /* The region is from wharf_memory_allocate(). */
	/* The process fills these in. */
	struct wharf_address address;
	struct wharf_remote remote;
};

void stage_prepare(void);
void stage_stop(void);

/* Chooses `udp` in place of `shm`. Devices then need the key shm=auto to have pipes. */
void stage_use_udp(void);
/* Call it before using Wharf. */
struct process *stage_fork(void);
/* Gives the test a namespace, at SERVER_IP, with a cable to another, at CLIENT_IP. */
void stage_contain(void);

/* A side on a device of its own. */
struct side *stage_open(const char *spec, const char *listen);
/* A manual loop beside the client's, aimed as that is. */
struct side *stage_another_client(void);

/* Starts the service in the process, and aims the side at it, unless that is NULL. */
struct service service_start(struct process *process, struct service service, struct side *side);
void service_aim(struct side *side, const struct service *service);
/* Has the side send a message, and checks the echo. */
void check_echo(struct side *side, size_t length);
/* That, and a write that is read back, at lengths that take each way there is. */
void check_service(struct side *side, const struct service *service);

/* The server still works with its good peer. */
void check_still_serving(void);

/* From wharf_memory_allocate(), or else private. It is noise, and lasts until the test ends. */
uint8_t *stage_memory(size_t length, bool allocates);

#endif
