#include "core/peer/peer.h"
#include "core/flow/outbound.h"

#include <inttypes.h>
#include <stdlib.h>

#include "base/address.h"
#include "base/error.h"
#include "core/circuit/alias.h"
#include "core/operation/operation.h"
#include "core/peer/name.h"
#include "core/peer/watch.h"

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

int
wf_loop_family(const struct wharf_loop *loop)
{
	if (loop->queue->families == FAMILY_IPV4)
		return AF_INET;
	return loop->queue->families == FAMILY_IPV6 ? AF_INET6 : AF_UNSPEC;
}

bool
wf_loop_reaches(const struct wharf_loop *loop, const struct wharf_address *address)
{
	return loop->queue->families & (wf_address_is_v4(address) ? FAMILY_IPV4 : FAMILY_IPV6);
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
	TABLE_EACH(link, &loop->peers.by_address) {
		struct peer *peer = OWNER(link, struct peer, by_address);

		free(peer->members);
		wf_name_forget(loop, peer);
		explicit_bzero(&peer->token, sizeof(peer->token));
	}
	wf_names_free(loop);
	for (unsigned int i = 0; i < PEER_CHUNKS; i++)
		free(loop->peer_slots.chunks[i]);
	wf_table_free(&loop->peers.by_address);
	wf_table_free(&loop->peers.welcome);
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

	peer->token = 0;
	wf_watch_forget(loop, peer);
	wf_name_forget(loop, peer);
	leave_departed(peers, peer);
	wf_table_remove(&peers->by_address, &peer->by_address);
	if (peer->welcome)
		wf_table_remove(&peers->welcome, &peer->by_loop);
	atomic_store_explicit(&peer->handle, 0, memory_order_relaxed);
	/* A slot that has used up its generations is retired. */
	if (peer->generation != UINT32_MAX)
		wf_list_join(&peers->free, &peer->link);
	wf_group_forget(loop, peer);
}

struct peer *
wf_peer_at(const struct wharf_loop *loop, const struct wharf_address *address)
{
	struct peer *found = NULL;

	TABLE_EACH_WITH_KEY(link, &loop->peers.by_address,
			    wf_address_hash(address, loop->hash_seed)) {
		struct peer *peer = OWNER(link, struct peer, by_address);

		if (wf_address_equal(&peer->address, address) && (found == NULL || found->guest))
			found = peer;
	}
	return found;
}

struct peer *
wf_peer_meet(struct wharf_loop *loop, const struct wharf_address *address)
{
	struct peer *peer = wf_peer_at(loop, address);

	if (peer != NULL)
		return peer;
	peer = take_slot(loop);
	if (peer == NULL)
		return NULL;
	peer->address = *address;
	peer->flow = NULL;
	peer->context = NULL;
	peer->users = 0;
	peer->guest = true;
	peer->has_token = false;
	peer->welcome = false;
	peer->protection = PROTECTION_NONE;
	wf_table_insert(&loop->peers.by_address, &peer->by_address,
			wf_address_hash(address, loop->hash_seed));
	atomic_store_explicit(&peer->handle, (uint64_t)++peer->generation << 32 | peer->index,
			      memory_order_relaxed);
	return peer;
}

uint64_t
wf_peers_loop_key(const struct wharf_loop *loop, const struct wharf_address *address)
{
	struct wharf_address of_loop = *address;

	of_loop.endpoint = 0;
	return wf_address_hash(&of_loop, loop->hash_seed);
}

void
wf_peer_readdress(struct wharf_loop *loop, struct peer *peer, const struct wharf_address *address)
{
	struct peer_table *peers = &loop->peers;

	peer->address = *address;
	peer->origin = (struct wharf_address){0};
	peer->flow = NULL;
	wf_table_remove(&peers->by_address, &peer->by_address);
	wf_table_insert(&peers->by_address, &peer->by_address,
			wf_address_hash(address, loop->hash_seed));
	if (peer->welcome) {
		wf_table_remove(&peers->welcome, &peer->by_loop);
		wf_table_insert(&peers->welcome, &peer->by_loop, wf_peers_loop_key(loop, address));
	}
}

void
wf_peer_welcome(struct wharf_loop *loop, wharf_peer_t handle)
{
	struct peer *peer = wf_peer_find(&loop->peer_slots, handle);

	if (peer != NULL && !peer->welcome) {
		peer->welcome = true;
		wf_table_insert(&loop->peers.welcome, &peer->by_loop,
				wf_peers_loop_key(loop, &peer->address));
	}
}

bool
wf_peers_welcome(const struct wharf_loop *loop, const struct wharf_address *from)
{
	return wf_table_find(&loop->peers.welcome, wf_peers_loop_key(loop, from)) != NULL;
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
	const char *name; /* Or NULL. */
	void *context;
};

static int
insert(struct wharf_loop *loop, void *argument)
{
	struct entry *entry = argument;
	struct peer *peer = wf_peer_meet(loop, &entry->address);

	if (peer == NULL || (entry->name != NULL && !wf_name_set(loop, peer, entry->name)))
		return wf_fail_memory();
	leave_departed(&loop->peers, peer);
	peer->guest = false;
	peer->context = entry->context;
	entry->handle = peer->handle;
	return 0;
}

static int
check_and_insert(struct wharf_loop *loop, const struct wharf_address *address, const char *name,
		 void *context, wharf_peer_t *peer)
{
	struct entry entry = {.address = *address, .name = name, .context = context};
	struct queue *queue = loop->queue;
	int error;

	if (address->reserved != 0)
		return wf_fail_reserved();
	if (address->port == 0 || !wf_address_is_one_host(address))
		return wf_fail(EINVAL,
			       "%s is no peer's address: give one host, and a port other than 0",
			       wf_address_text(address).text);
	if (!wf_loop_reaches(loop, address))
		return wf_fail(EAFNOSUPPORT,
			       "%s cannot reach %s, as IPv4 and IPv6 do not mix: give the loop, or "
			       "its device's ip=, an address of the peer's family",
			       wf_address_text(&queue->address).text,
			       wf_address_text(address).text);
	error = queue->ops->check_peer == NULL ? 0 : queue->ops->check_peer(queue, address);
	if (error == 0)
		error = wf_loop_call(loop, insert, &entry);
	if (error == 0)
		*peer = entry.handle;
	return error;
}

int
wharf_peer_insert_address(struct wharf_loop *loop, const struct wharf_address *address,
			  void *context, wharf_peer_t *peer)
{
	WF_REQUIRE(loop);
	WF_REQUIRE(address);
	WF_REQUIRE(peer);
	return check_and_insert(loop, address, NULL, context, peer);
}

int
wharf_peer_insert(struct wharf_loop *loop, const char *address, void *context, wharf_peer_t *peer)
{
	struct named_address named;
	int error;

	WF_REQUIRE(loop);
	WF_REQUIRE(address);
	WF_REQUIRE(peer);
	error = wf_address_read(address, NULL, &named);
	if (error < 0)
		return error;
	if (named.name[0] == '\0')
		return check_and_insert(loop, &named.address, NULL, context, peer);
	error = wf_resolve(named.name, wf_loop_family(loop), &named.address);
	return error < 0 ? error :
			   check_and_insert(loop, &named.address, named.name, context, peer);
}

struct visit {
	wharf_peer_t handle;
	peer_function *function;
	void *argument;
};

static int
pay_visit(struct wharf_loop *loop, void *argument)
{
	const struct visit *visit = argument;
	struct peer *peer = wf_peer_find(&loop->peer_slots, visit->handle);

	if (peer == NULL)
		return wf_fail_no_peer(visit->handle);
	return visit->function(loop, peer, visit->argument);
}

int
wf_peer_call(struct wharf_loop *loop, wharf_peer_t handle, peer_function *function, void *argument)
{
	return wf_loop_call(loop, pay_visit, &(struct visit){handle, function, argument});
}

static int
remove_peer(struct wharf_loop *loop, struct peer *peer, void *unused __rte_unused)
{
	drop(loop, peer);
	return 0;
}

int
wharf_peer_remove(struct wharf_loop *loop, wharf_peer_t peer)
{
	WF_REQUIRE(loop);
	return wf_peer_call(loop, peer, remove_peer, NULL);
}

static int
set_token(struct wharf_loop *loop, struct peer *peer, void *token)
{
	peer->has_token = true;
	peer->token = *(const uint64_t *)token;
	wf_routes_forget(loop);
	return 0;
}

int
wharf_peer_set_token(struct wharf_loop *loop, wharf_peer_t peer, uint64_t token)
{
	WF_REQUIRE(loop);
	return wf_peer_call(loop, peer, set_token, &token);
}

static int
query(struct wharf_loop *loop __rte_unused, struct peer *peer, void *argument)
{
	struct entry *entry = argument;

	entry->address = wf_alias_plain(peer->address);
	entry->context = peer->context;
	return 0;
}

int
wharf_peer_query(struct wharf_loop *loop, wharf_peer_t peer, struct wharf_address *address,
		 void **context)
{
	struct entry entry = {0};
	int error;

	WF_REQUIRE(loop);
	error = wf_peer_call(loop, peer, query, &entry);
	if (error < 0)
		return error;
	if (address != NULL)
		*address = entry.address;
	if (context != NULL)
		*context = entry.context;
	return 0;
}
