/* A loop's address table. Everything else keeps handles, not pointers, since peers come and go. */
#ifndef WHARF_CORE_PEER_PEER_H
#define WHARF_CORE_PEER_PEER_H

#include <stdatomic.h>

#include <wharf/peer.h>

#include "base/list.h"
#include "base/table.h"

/* See watch.h. */
struct watch {
	struct circuit *circuit;
	struct list link; /* On that. */
	struct list receives;
	bool asked;
};

static inline bool
wf_watch_is_active(const struct watch *watch)
{
	return watch->asked || !wf_list_empty(&watch->receives);
}

/* What a group's address has been resolved to. */
struct members {
	uint32_t count;
	uint32_t turn;
	wharf_peer_t at[];
};

struct peer {
	/* Its generation above its slot's index, or 0 if the slot is free. Callers read it. */
	_Atomic wharf_peer_t handle;
	struct flow *flow;	 /* The last one used to reach it. */
	struct members *members; /* NULL unless it is a group. */
	uint32_t index;
	uint32_t generation;
	uint32_t users; /* Flows, held messages, groups and watches that name it. */
	bool guest;
	bool has_token;
	bool welcome;
	uint8_t protection; /* The least for requests to it. */
	uint64_t token;
	struct watch watch;
	struct wharf_address address;
	struct wharf_address origin; /* While it is `welcome`: see alias.h. */
	struct name *name;	     /* NULL unless it follows one: see name.h. */
	void *context;
	struct table_link by_address;
	struct table_link by_loop; /* While it is `welcome`. */
	struct list link;	   /* On the free list, or the departed one. */
};

/* Chunk n has PEER_FIRST_CHUNK << n slots. They never move, so callers can check a handle. */
#define PEER_FIRST_CHUNK_LOG2 4
#define PEER_FIRST_CHUNK      (UINT64_C(1) << PEER_FIRST_CHUNK_LOG2)
#define PEER_CHUNKS	      (33 - PEER_FIRST_CHUNK_LOG2)

struct peer_slots {
	struct peer *_Atomic chunks[PEER_CHUNKS];
};

struct peer_table {
	struct table by_address;
	struct table welcome;
	struct table names; /* These two are name.c's. */
	struct table inquiries;
	struct list free;
	uint32_t slots_used;
	/* Guests that nothing here names any more, oldest first. A completion still may. */
	struct list departed;
	uint64_t departed_count;
	uint64_t departed_limit;
};

static inline unsigned int
wf_peer_chunk(uint32_t index)
{
	return 63 - PEER_FIRST_CHUNK_LOG2 - __builtin_clzll(index + PEER_FIRST_CHUNK);
}

static inline struct peer *
wf_peer_slot(const struct peer_slots *slots, uint32_t index)
{
	unsigned int chunk = wf_peer_chunk(index);
	struct peer *peers = atomic_load_explicit(&slots->chunks[chunk], memory_order_acquire);

	return peers == NULL ? NULL :
			       &peers[index + PEER_FIRST_CHUNK - (PEER_FIRST_CHUNK << chunk)];
}

/* Slots are never freed, so a pointer that has been kept can be checked like this. */
static inline bool
wf_peer_is(const struct peer *peer, wharf_peer_t handle)
{
	return peer != NULL && handle != WHARF_PEER_ANY &&
	       atomic_load_explicit(&peer->handle, memory_order_relaxed) == handle;
}

/* NULL unless the handle is live. Any thread may ask; only the runner may look inside. */
static inline struct peer *
wf_peer_find(const struct peer_slots *slots, wharf_peer_t handle)
{
	struct peer *peer = wf_peer_slot(slots, (uint32_t)handle);

	return wf_peer_is(peer, handle) ? peer : NULL;
}

/* What receives match a sender by: unlike its handle, it outlives a removal. Never 0. */
static inline uint64_t
wf_source_of(uint64_t address_hash)
{
	return address_hash | 1;
}

int wf_fail_no_peer(wharf_peer_t handle) __attribute__((cold));

/* As wf_loop_call(), for what is done to one peer. It fails if the handle names none. */
typedef int peer_function(struct wharf_loop *loop, struct peer *peer, void *argument);
int wf_peer_call(struct wharf_loop *loop, wharf_peer_t handle, peer_function *function,
		 void *argument);

/* The family of the addresses that the loop can reach, or AF_UNSPEC for both. */
int wf_loop_family(const struct wharf_loop *loop);
bool wf_loop_reaches(const struct wharf_loop *loop, const struct wharf_address *address);

void wf_peers_init(struct peer_table *peers);
void wf_peers_free(struct wharf_loop *loop);

/* The peer at `address`, or NULL. A name can bring a second there, and then a guest comes last. */
struct peer *wf_peer_at(const struct wharf_loop *loop, const struct wharf_address *address);
/* The same, made as a guest if need be. NULL if there is no memory. */
struct peer *wf_peer_meet(struct wharf_loop *loop, const struct wharf_address *address);
/* Changes the table alone. wf_peer_move() does the rest. */
void wf_peer_readdress(struct wharf_loop *loop, struct peer *peer,
		       const struct wharf_address *address);
/* A key that all the endpoints of one remote loop share. */
uint64_t wf_peers_loop_key(const struct wharf_loop *loop, const struct wharf_address *address);

/* A client takes channels from a peer that it has had one with, and a server recalls its alias. */
void wf_peer_welcome(struct wharf_loop *loop, wharf_peer_t handle);
bool wf_peers_welcome(const struct wharf_loop *loop, const struct wharf_address *from);

/* name.c: the circuit is about to fail, or has gone unanswered. It survives this call. */
void wf_peers_doubt(struct circuit *circuit);

/* Keeps a guest from being dropped, and lets it go. A dead handle is ignored. */
void wf_peer_use(struct wharf_loop *loop, wharf_peer_t handle);
void wf_peer_unuse(struct wharf_loop *loop, wharf_peer_t handle);

#endif
