/*
 * Pipes in shared memory. docs/shm.md has the reasons, and the layout for another implementation.
 *
 * A pipe is a sealed memfd, and a connected Unix socket that brought it, rings for it and tells of
 * the other side's death. Neither has a name in any file system, so a crash leaves nothing behind.
 *
 *   alone.c    the driver `shm`, which is a hub with no network beside it
 *   options.c  whether a device has hubs
 *   hub.c      a loop's pipes: which to poll, and waking
 *   meet.c     names, and who may call whom
 *   pipe.c     one pipe's life
 *   mover.c    one copy, straight from the other process's memory
 *   mapping.c  what that process has from wharf_memory_allocate()
 */
#ifndef WHARF_SHM_H
#define WHARF_SHM_H

#include <sys/types.h>

#include "base/table.h"
#include "hub.h"
#include "mover.h"

#define SHM_VERSION 1

/* One for each bit of `free_slots`. */
#define WINDOW_SLOTS 64
/* In a slot's key, which is otherwise the window's, or 0 if that is closed. */
#define KEY_IN_USE (UINT32_C(1) << 31)

/* An open window, as its lender describes it. */
struct window_slot {
	alignas(RING_LINE) _Atomic uint32_t key;
	_Atomic int32_t file; /* The lender's descriptor, if it may be mapped. Otherwise -1. */
	_Atomic uint64_t inode;
	_Atomic uint64_t address; /* Or the offset in that file. */
	_Atomic uint64_t proof;	  /* Where the lender's own memory has the pipe's id. */
};

#define REACH_READING 0x1
#define REACH_MAPPING 0x2

/* Arrays of two are by writer or lender: the side that dialled, and then the side that answered. */
struct pipe_memory {
	struct ring_signals signals[2];
	alignas(RING_APART) atomic_uint answered;
	atomic_uint denied[2]; /* The REACH_* that the kernel has refused the borrower. */
	alignas(4096) struct window_slot slots[2][WINDOW_SLOTS];
	uint8_t rings[2][RING_BYTES + RING_OVERHANG];
};

/* All that is ever said on the socket, but for bytes that ring. The memfd comes with it. */
struct pipe_hello {
	uint32_t version;
	uint32_t traffic_class;
	uint64_t id;
	struct wharf_address from;
	struct wharf_address to;
};

#define MAPPINGS 16

struct mapping {
	uint64_t inode;
	const char *base; /* NULL if it is unused. */
	size_t length;
};

struct shm_pipe {
	struct pipe pipe;
	struct pipe_memory *memory; /* NULL until the hello has come, and once it has ended. */
	uint64_t id;
	int socket; /* -1 once the other side has hung up. */
	pid_t process;
	uint8_t side;
	uint8_t traffic_class;
	uint32_t holds;
	uint64_t tail_seen; /* At the last sweep. */
	uint64_t made_at;
	struct list link;	 /* On one of its hub's three lists. */
	struct table_link named; /* While it has memory, or is shunned. */
	bool is_named;

	uint64_t free_slots;
	uint32_t last_key;
	uint64_t lends_at;
	struct mapping *mappings; /* Most lately used first. NULL until there is one. */
};

struct shm_hub {
	struct hub hub;
	enum hub_scope scope;
	struct wharf_address address;
	bool has_every_address;
	uint8_t families;

	int listener;
	uint64_t sweep_at;
	uint32_t lively_count;
	struct list open;
	struct list leaving; /* They have hung up, and their rings are yet to be emptied. */
	struct list shunned; /* They hung up unanswered, and keep their names from being called. */
	struct table by_name;
	struct mover mover;
};

static inline struct shm_pipe *
wf_shm_pipe(struct pipe *pipe)
{
	return container_of(pipe, struct shm_pipe, pipe);
}

static inline struct shm_hub *
wf_shm_hub(struct hub *hub)
{
	return container_of(hub, struct shm_hub, hub);
}

/* hub.c */

void wf_hub_enliven(struct shm_pipe *pipe);
void wf_hub_quieten(struct shm_pipe *pipe);

/* meet.c */

/* Returns the socket. */
int wf_hub_listen(const struct shm_hub *hub);

/* Takes some of those who are waiting at the listener. */
void wf_hub_accept(struct shm_hub *hub, uint64_t now);

/* Reads the hello of a pipe that was accepted. False if the pipe is no good. */
bool wf_pipe_greet(struct shm_pipe *pipe);

/* pipe.c */

/* Takes over a connected socket. The hub holds the pipe until that has ended. */
int wf_pipe_create(struct shm_hub *hub, int socket, uint64_t now, struct shm_pipe **pipe);

/* Gives it the memory in `file`, which stays the caller's, and its name. */
int wf_pipe_attach(struct shm_pipe *pipe, int file, const struct pipe_hello *hello, uint8_t side);

/* What is in its ring may still be read. */
void wf_pipe_hang_up(struct shm_pipe *pipe);

/* Frees all but its name. */
void wf_pipe_strip(struct shm_pipe *pipe);

void wf_pipe_end(struct shm_pipe *pipe);

/* mover.c */

extern const struct mover_ops wf_shm_mover_ops;

/* mapping.c */

/* Maps the other process's file, unless it has. -ESTALE if the descriptor is not that file. */
int wf_mapping_find(struct shm_pipe *pipe, int file, uint64_t inode,
		    const struct mapping **mapping);
void wf_mappings_free(struct shm_pipe *pipe);

#endif
