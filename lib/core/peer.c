#include "core/peer.h"
#include "core/flow/outbound.h"

#include <inttypes.h>
#include <stdlib.h>

#include "base/address.h"
#include "base/error.h"
#include "core/operation/operation.h"
#include "core/watch.h"

/* Besides one for each completion slot: time for the program to act on a completion. */
#define DEPARTED_GRACE 1024

int
wf_fail_no_peer(wharf_peer_t handle)
{
	return wf_fail(
		ENOENT,
		"%#" PRIx64
		" is not a peer of this loop, or was removed: get a handle from wharf_peer_insert()",
		handle);
}

void
wf_peers_init(struct peer_table *peers)
{
	wf_list_init(&peers->free);
	wf_list_init(&peers->departed);
	peers->departed_limit = DEPARTED_GRACE;
}

void
wf_peers_free(struct wharf_loop *loop)
{
	TABLE_EACH(link, &loop->peers.by_address)
		free(OWNER(link, struct peer, by_address)->members);
	for (unsigned int i = 0; i < PEER_CHUNKS; i++)
		free(loop->peer_slots.chunks[i]);
	wf_table_free(&loop->peers.by_address);
}

static struct peer *
take_slot(struct wharf_loop *loop)
{
	struct peer_table *peers = &loop->peers;
	struct peer *peer;

	if (!wf_list_empty(&peers->free)) {
		peer = LIST_FRONT(&peers->free, struct peer, link);
		wf_list_remove(&peer->link);
		return peer;
	}
	if (wf_peer_slot(&loop->peer_slots, peers->slots_used) == NULL) {
		unsigned int chunk = wf_peer_chunk(peers->slots_used);

		/* Pairs with the load in wf_peer_slot(). */
		atomic_store_explicit(&loop->peer_slots.chunks[chunk],
				      calloc(PEER_FIRST_CHUNK << chunk, sizeof(*peer)),
				      memory_order_release);
	}
	peer = wf_peer_slot(&loop->peer_slots, peers->slots_used);
	if (peer != NULL) {
		peer->index = peers->slots_used++;
		/* Each loop counts from its own start, so that another loop's handle is refused. */
		peer->generation = (uint32_t)wf_mix(loop->hash_seed) >> 1;
		wf_list_init(&peer->link);
		wf_list_init(&peer->watch.link);
		wf_list_init(&peer->watch.receives);
	}
	return peer;
}

static void
leave_departed(struct peer_table *peers, struct peer *peer)
{
	peers->departed_count -= !wf_list_empty(&peer->link);
	wf_list_remove(&peer->link);
}

static void
drop(struct wharf_loop *loop, struct peer *peer)
{
	struct peer_table *peers = &loop->peers;

	wf_watch_forget(loop, peer);
	leave_departed(peers, peer);
	wf_table_remove(&peers->by_address, &peer->by_address);
	atomic_store_explicit(&peer->handle, 0, memory_order_relaxed);
	/* A slot that has used up its generations is retired. */
	if (peer->generation != UINT32_MAX)
		wf_list_join(&peers->free, &peer->link);
	wf_group_forget(loop, peer);
}

struct peer *
wf_peer_meet(struct wharf_loop *loop, const struct wharf_address *address)
{
	uint64_t hash = wf_address_hash(address, loop->hash_seed);
	struct peer *peer;

	TABLE_EACH_WITH_KEY(link, &loop->peers.by_address, hash) {
		peer = OWNER(link, struct peer, by_address);
		if (wf_address_equal(&peer->address, address))
			return peer;
	}
	peer = take_slot(loop);
	if (peer == NULL)
		return NULL;
	peer->address = *address;
	peer->flow = NULL;
	peer->context = NULL;
	peer->users = 0;
	peer->guest = true;
	peer->has_token = false;
	wf_table_insert(&loop->peers.by_address, &peer->by_address, hash);
	atomic_store_explicit(&peer->handle, (uint64_t)++peer->generation << 32 | peer->index,
			      memory_order_relaxed);
	return peer;
}

void
wf_peer_use(struct wharf_loop *loop, wharf_peer_t handle)
{
	struct peer *peer = wf_peer_find(&loop->peer_slots, handle);

	if (peer != NULL && peer->users++ == 0)
		leave_departed(&loop->peers, peer);
}

void
wf_peer_unuse(struct wharf_loop *loop, wharf_peer_t handle)
{
	struct peer *peer = wf_peer_find(&loop->peer_slots, handle);
	struct peer_table *peers = &loop->peers;

	if (peer == NULL || --peer->users > 0 || !peer->guest)
		return;
	wf_list_join(&peers->departed, &peer->link);
	peers->departed_count++;
	while (peers->departed_count > peers->departed_limit)
		drop(loop, LIST_FRONT(&peers->departed, struct peer, link));
}

struct entry {
	wharf_peer_t handle;
	struct wharf_address address;
	void *context;
	uint64_t token;
};

static int
insert(struct wharf_loop *loop, void *argument)
{
	struct entry *entry = argument;
	struct peer *peer = wf_peer_meet(loop, &entry->address);

	if (peer == NULL)
		return wf_fail_memory();
	leave_departed(&loop->peers, peer);
	peer->guest = false;
	peer->context = entry->context;
	entry->handle = peer->handle;
	return 0;
}

int
wharf_peer_insert_address(struct wharf_loop *loop, const struct wharf_address *address,
			  void *context, wharf_peer_t *peer)
{
	struct entry entry = {.context = context};
	int error;

	WF_REQUIRE(loop);
	WF_REQUIRE(address);
	WF_REQUIRE(peer);
	if (address->reserved != 0)
		return wf_fail_reserved();
	if (address->port == 0 || !wf_address_is_one_host(address))
		return wf_fail(EINVAL,
			       "%s is no peer's address: give one host, and a port other than 0",
			       wf_address_text(address).text);
	if (wf_address_is_v4(address) != wf_address_is_v4(&loop->queue->address))
		return wf_fail(EAFNOSUPPORT, "%s cannot reach %s: IPv4 and IPv6 do not mix",
			       wf_address_text(&loop->queue->address).text,
			       wf_address_text(address).text);
	entry.address = *address;
	error = wf_loop_call(loop, insert, &entry);
	if (error == 0)
		*peer = entry.handle;
	return error;
}

int
wharf_peer_insert(struct wharf_loop *loop, const char *address, void *context, wharf_peer_t *peer)
{
	struct wharf_address parsed;

	WF_REQUIRE(address);
	if (wf_address_parse(address, NULL, &parsed) < 0)
		return -EINVAL;
	return wharf_peer_insert_address(loop, &parsed, context, peer);
}

static int
remove_entry(struct wharf_loop *loop, void *argument)
{
	const struct entry *entry = argument;
	struct peer *peer = wf_peer_find(&loop->peer_slots, entry->handle);

	if (peer == NULL)
		return wf_fail_no_peer(entry->handle);
	drop(loop, peer);
	return 0;
}

int
wharf_peer_remove(struct wharf_loop *loop, wharf_peer_t peer)
{
	WF_REQUIRE(loop);
	return wf_loop_call(loop, remove_entry, &(struct entry){.handle = peer});
}

static int
set_token(struct wharf_loop *loop, void *argument)
{
	const struct entry *entry = argument;
	struct peer *peer = wf_peer_find(&loop->peer_slots, entry->handle);

	if (peer == NULL)
		return wf_fail_no_peer(entry->handle);
	peer->has_token = true;
	peer->token = entry->token;
	wf_routes_forget(loop);
	return 0;
}

int
wharf_peer_set_token(struct wharf_loop *loop, wharf_peer_t peer, uint64_t token)
{
	WF_REQUIRE(loop);
	return wf_loop_call(loop, set_token, &(struct entry){.handle = peer, .token = token});
}

static int
query(struct wharf_loop *loop, void *argument)
{
	struct entry *entry = argument;
	const struct peer *peer = wf_peer_find(&loop->peer_slots, entry->handle);

	if (peer == NULL)
		return wf_fail_no_peer(entry->handle);
	entry->address = peer->address;
	entry->context = peer->context;
	return 0;
}

int
wharf_peer_query(struct wharf_loop *loop, wharf_peer_t peer, struct wharf_address *address,
		 void **context)
{
	struct entry entry = {.handle = peer};
	int error;

	WF_REQUIRE(loop);
	error = wf_loop_call(loop, query, &entry);
	if (error < 0)
		return error;
	if (address != NULL)
		*address = entry.address;
	if (context != NULL)
		*context = entry.context;
	return 0;
}
