/*
 * What a test of queues starts from: an `owner` on the fixture's server, and a client of it,
 * `caller`, on the fixture's client.
 *
 *	QUEUE_SUITE(example);
 *
 *	Test(example, entry_comes_back)
 *	{
 *		OPEN(.owner.max_queues = 1);
 *		struct wharf_queue *queue = QUEUE(.depth = 4);
 *
 *		PUT(queue, 7);
 *		GETS(queue, 7);
 *	}
 *
 * The teardown closes the clients, and checks that the owner is left with nothing of theirs, and
 * that the fixture's own endpoints and events saw nothing.
 */
#ifndef TEST_QUEUE_STAGE_H
#define TEST_QUEUE_STAGE_H

#include "kinds.h"

#define QUEUE_SUITE(name) TestSuite(name, .fini = stage_close, .timeout = 180)

#define OPEN(...) stage_open((struct scene){__VA_ARGS__})

/* For OPEN(): nothing moves between owner_pause() and owner_resume() unless the test moves it. */
#define BY_HAND                                                                                    \
	.owner.flags = WHARF_QUEUE_OWNER_MANUAL, .setup.server.loop.flags = WHARF_LOOP_MANUAL,     \
	.setup.client.loop.flags = WHARF_LOOP_MANUAL

/* The address of a struct wharf_queue_NAME that has its size, and these fields. */
#define SIZED(name, ...)                                                                           \
	(&(struct wharf_queue_##name){.size = sizeof(struct wharf_queue_##name), __VA_ARGS__})

/* Another client of the owner, on a side's loop. */
#define CLIENT(side, ...) stage_client(side, SIZED(client_options, __VA_ARGS__))
/* A handle, of the caller's, for a new queue. */
#define QUEUE(...) stage_queue(SIZED(options, __VA_ARGS__))

#define EQUAL(actual, expected) stage_check_equal(HERE, #actual, actual, expected)

/* The owner moves a large entry in pieces of this size. */
#define CHUNK_BYTES (2 * MIB)
/* Too long to travel with a request. */
#define LARGE_BYTES (40 * KIB)
/* What the owner counts for an entry, besides its bytes and its context. */
#define ENTRY_COST 128

#define MAX_EVENTS 16

struct scene {
	struct setup setup; /* A peer timeout that is not given is as long as PATIENCE_US. */
	struct wharf_queue_owner_options owner;
	struct wharf_queue_client_options caller;
};

/* The context of a handle that stage_attach() gave. */
struct handle {
	struct wharf_queue_client *client;
	const char *name;
	struct wharf_queue_completion events[MAX_EVENTS];
	unsigned int events_filed;
	unsigned int events_seen;
};

extern struct wharf_queue_owner *owner;
extern struct wharf_queue_client *caller;

void stage_open(struct scene scene);
void stage_close(void);
/* Before OPEN(), for a test that counts packets or reads them: whatever the environment says. */
void stage_use_clean_link(void);

/* A manual owner gets a thread of the test's. */
void owner_open(struct wharf_queue_owner_options options);
void owner_close(void);
const char *owner_address(void);
struct wharf_queue_owner_info owner_info(void);

/* Takes a manual owner's thread away, and freezes both sides. */
void owner_pause(void);
void owner_resume(void);
/* The client stays frozen. */
void owner_resume_alone(void);
/* While it is paused: one round of the owner's work, and all that it has to send. */
void owner_step(void);

struct wharf_queue_client *stage_client(const struct side *side,
					const struct wharf_queue_client_options *options);
void stage_close_client(struct wharf_queue_client *closing);
/* The clients that are open. It is NULL after the last. */
struct wharf_queue_client *stage_client_at(unsigned int index);

struct wharf_queue *stage_queue(const struct wharf_queue_options *options);
struct wharf_queue *stage_attach(struct wharf_queue_client *through, const char *name);
/* Another handle for the same queue. */
struct wharf_queue *stage_again(struct wharf_queue_client *through, struct wharf_queue *queue);
struct handle *handle_of(const struct wharf_queue *queue);

struct wharf_queue_info info_of(struct wharf_queue *queue);
/* The same, from the owner itself, with no packet. */
struct wharf_queue_info info_at_owner(const char *name);

void stage_check_equal(const char *where, const char *what, int64_t actual, int64_t expected);

#endif
