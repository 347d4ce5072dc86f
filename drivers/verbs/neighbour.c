/*
 * Where the queue pairs of other addresses are. Only an answer to this queue's own question is
 * believed. There are no timers: questions go as datagrams do, and the core repeats those.
 */
#include "verbs/verbs.h"

#include <stdlib.h>

#include "base/clock.h"

/* The wait before a question is repeated. It doubles, up to the last of these. */
#define WAIT_IF_UNKNOWN MILLISECOND
#define WAIT_IF_SILENT	(32 * MILLISECOND)
#define WAIT_MOST	(256 * MILLISECOND)

struct neighbour {
	struct table_link link;
	struct wharf_address address;
	uint32_t qpn; /* 0 until it has answered. */
	struct place place;
	struct handle *handles;
	struct roll *roll;
	struct list roll_link;
	uint64_t nonce; /* 0 unless a question is open. */
	/* When it was last asked, or first sent to since it was heard from. */
	uint64_t since;
	uint64_t wait; /* From then until it is asked. 0 while it owes nothing. */
};

static void
read_outlet(struct verbs_queue *queue)
{
	struct verbs_link *link = queue->link;

	wf_lock(&link->outlet_lock);
	queue->neighbours.outlet = link->outlet;
	queue->neighbours.outlet_changes = link->outlet_changes;
	wf_unlock(&link->outlet_lock);
}

void
wf_verbs_neighbours_init(struct verbs_queue *queue)
{
	struct neighbours *all = &queue->neighbours;

	arc4random_buf(&all->table.seed, sizeof(all->table.seed));
	wf_list_init(&all->peers.members);
	wf_list_init(&all->strangers.members);
	all->peers.most = queue->link->max_neighbours;
	all->strangers.most = queue->link->max_neighbours / 4;
	read_outlet(queue);
}

void
wf_verbs_neighbours_sweep(struct verbs_queue *queue)
{
	for (struct handle **place = &queue->neighbours.retired; *place != NULL;) {
		struct handle *handle = *place;

		if (handle->needed_until > queue->sends.done) {
			place = &handle->next;
			continue;
		}
		*place = handle->next;
		ibv_destroy_ah(handle->ah);
		free(handle);
	}
}

static void
retire_handles(struct verbs_queue *queue, struct neighbour *neighbour)
{
	while (neighbour->handles != NULL) {
		struct handle *handle = neighbour->handles;

		neighbour->handles = handle->next;
		handle->next = queue->neighbours.retired;
		queue->neighbours.retired = handle;
	}
	wf_verbs_neighbours_sweep(queue);
}

static void
leave_roll(struct neighbour *neighbour)
{
	wf_list_remove(&neighbour->roll_link);
	neighbour->roll->count--;
}

static void
forget(struct verbs_queue *queue, struct neighbour *neighbour)
{
	retire_handles(queue, neighbour);
	leave_roll(neighbour);
	wf_table_remove(&queue->neighbours.table, &neighbour->link);
	if (queue->neighbours.latest == neighbour)
		queue->neighbours.latest = NULL;
	free(neighbour);
}

void
wf_verbs_neighbours_free(struct verbs_queue *queue)
{
	TABLE_EACH(link, &queue->neighbours.table)
		forget(queue, OWNER(link, struct neighbour, link));
	wf_verbs_neighbours_sweep(queue);
	wf_table_free(&queue->neighbours.table);
}

const struct outlet *
wf_verbs_neighbours_outlet(struct verbs_queue *queue)
{
	struct neighbours *all = &queue->neighbours;

	if (unlikely(atomic_load_explicit(&queue->link->outlet_changes, memory_order_relaxed) !=
		     all->outlet_changes)) {
		read_outlet(queue);
		TABLE_EACH(link, &all->table)
			retire_handles(queue, OWNER(link, struct neighbour, link));
	}
	return &all->outlet;
}

static inline struct neighbour *
find(struct neighbours *all, const struct wharf_address *address)
{
	if (likely(all->latest != NULL && wf_address_equal(&all->latest->address, address)))
		return all->latest;
	TABLE_EACH_WITH_KEY(link, &all->table, wf_address_hash(address, all->table.seed)) {
		struct neighbour *neighbour = OWNER(link, struct neighbour, link);

		if (wf_address_equal(&neighbour->address, address)) {
			wf_list_move_to_back(&neighbour->roll->members, &neighbour->roll_link);
			all->latest = neighbour;
			return neighbour;
		}
	}
	return NULL;
}

static void
enrol(struct verbs_queue *queue, struct neighbour *neighbour, struct roll *roll)
{
	if (roll->count == roll->most)
		forget(queue, LIST_FRONT(&roll->members, struct neighbour, roll_link));
	wf_list_insert_before(&roll->members, &neighbour->roll_link);
	roll->count++;
	neighbour->roll = roll;
	queue->neighbours.latest = neighbour;
}

static struct neighbour *
add(struct verbs_queue *queue, const struct wharf_address *address, struct roll *roll)
{
	struct table *table = &queue->neighbours.table;
	struct neighbour *neighbour = calloc(1, sizeof(*neighbour));

	if (neighbour == NULL)
		return NULL;
	neighbour->address = *address;
	enrol(queue, neighbour, roll);
	wf_table_insert(table, &neighbour->link, wf_address_hash(address, table->seed));
	return neighbour;
}

/* A question keeps its nonce when it is repeated, so that a slow answer still counts. */
static void
ask(struct verbs_queue *queue, struct neighbour *neighbour, uint64_t now)
{
	while (neighbour->nonce == 0)
		arc4random_buf(&neighbour->nonce, sizeof(neighbour->nonce));
	neighbour->since = now;
	neighbour->wait = RTE_MIN(RTE_MAX(2 * neighbour->wait, WAIT_IF_UNKNOWN), WAIT_MOST);
	wf_verbs_directory_ask(queue, &neighbour->address, neighbour->nonce);
}

static __rte_noinline struct handle *
make_handle(struct verbs_queue *queue, struct neighbour *neighbour, uint8_t traffic_class)
{
	struct ibv_ah_attr path =
		wf_verbs_aim(&queue->neighbours.outlet, &neighbour->place, traffic_class);
	struct handle *handle = malloc(sizeof(*handle));

	if (handle == NULL)
		return NULL;
	*handle = (struct handle){.next = neighbour->handles,
				  .ah = ibv_create_ah(queue->link->pd, &path),
				  .qpn = neighbour->qpn,
				  .traffic_class = traffic_class};
	if (handle->ah != NULL) {
		neighbour->handles = handle;
		return handle;
	}
	/* Failing may have taken a second, so it is not tried again before another answer. */
	free(handle);
	neighbour->qpn = 0;
	neighbour->since = wf_clock_ns();
	neighbour->wait = WAIT_MOST;
	queue->queue.complain(&queue->queue, &(struct complaint){.to = neighbour->address,
								 .cause = WHARF_CAUSE_UNREACHABLE});
	return NULL;
}

struct handle *
wf_verbs_neighbour_reach(struct verbs_queue *queue, const struct verbs_route *route, uint64_t now)
{
	struct neighbours *all = &queue->neighbours;
	struct roll *roll = route->traffic_class != 0 ? &all->peers : &all->strangers;
	struct neighbour *neighbour = find(all, &route->to);

	if (unlikely(neighbour == NULL) && (neighbour = add(queue, &route->to, roll)) == NULL)
		return NULL;
	if (unlikely(neighbour->roll != roll) && roll == &all->peers) {
		leave_roll(neighbour);
		enrol(queue, neighbour, roll);
	}
	/* One that stays silent may have restarted, with another queue pair. */
	if (neighbour->wait == 0 && likely(neighbour->qpn != 0)) {
		neighbour->since = now;
		neighbour->wait = WAIT_IF_SILENT;
	} else if (unlikely(now >= neighbour->since + neighbour->wait)) {
		ask(queue, neighbour, now);
	}
	if (unlikely(neighbour->qpn == 0))
		return NULL;
	for (struct handle *handle = neighbour->handles; handle != NULL; handle = handle->next) {
		if (likely(handle->traffic_class == route->traffic_class))
			return handle;
	}
	return make_handle(queue, neighbour, route->traffic_class);
}

void
wf_verbs_neighbour_heard(struct verbs_queue *queue, const struct wharf_address *from,
			 const struct ibv_wc *completion)
{
	struct neighbour *neighbour = find(&queue->neighbours, from);
	uint64_t now;

	if (neighbour == NULL)
		return;
	if (likely(completion->src_qp == neighbour->qpn) &&
	    (queue->neighbours.outlet.is_roce || completion->slid == neighbour->place.lid)) {
		neighbour->wait = 0;
		return;
	}
	/* It has moved, or this is forged. Only its answer can tell which. */
	now = wf_clock_ns();
	if (now >= neighbour->since + WAIT_IF_UNKNOWN)
		ask(queue, neighbour, now);
}

bool
wf_verbs_neighbour_learn(struct verbs_queue *queue, const struct news *answer)
{
	struct neighbour *neighbour = find(&queue->neighbours, &answer->address);
	bool moved;

	if (neighbour == NULL || neighbour->nonce == 0 || answer->nonce != neighbour->nonce ||
	    !wf_verbs_is_plausible(&queue->neighbours.outlet, &answer->address, &answer->place,
				   answer->qpn))
		return false;
	moved = answer->qpn != neighbour->qpn || answer->place.lid != neighbour->place.lid ||
		memcmp(answer->place.gid.raw, neighbour->place.gid.raw, sizeof(union ibv_gid)) != 0;
	/* A RoCE handle holds a MAC address, which after a long silence may be the old one. */
	if (moved || neighbour->wait == WAIT_MOST)
		retire_handles(queue, neighbour);
	if (moved)
		neighbour->wait = 0;
	neighbour->nonce = 0;
	neighbour->qpn = answer->qpn;
	neighbour->place = answer->place;
	return true;
}

bool
wf_verbs_neighbour_place(struct verbs_queue *queue, const struct wharf_address *address,
			 struct place *place)
{
	const struct neighbour *neighbour = find(&queue->neighbours, address);

	if (wf_address_equal(address, &queue->queue.address)) {
		*place = queue->neighbours.outlet.place;
		return true;
	}
	/* A rail's peer has proved its address to the core, and on RoCE that is all there is. */
	if (queue->neighbours.outlet.is_roce) {
		*place = (struct place){0};
		memcpy(place->gid.raw, address->ip, sizeof(address->ip));
		return true;
	}
	if (neighbour == NULL || neighbour->qpn == 0)
		return false;
	*place = neighbour->place;
	return true;
}
