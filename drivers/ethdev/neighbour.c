/*
 * Which MAC address each next hop has.
 *
 * A route points at a shortcut, which is a slot in a small cache, so the table is free to forget.
 * The shortcuts are wiped a few times in each refresh period. The next packet to each neighbour
 * then comes here, which is how one is seen to be in use, and due to be asked again, at no cost
 * to the packets in between.
 *
 * Anyone can make this host answer an address of their choosing. Those neighbours are strangers:
 * they displace only each other, and draw at most one question for each packet that they send.
 */
#include <stdlib.h>

#include "base/clock.h"
#include "ethdev/station.h"

#define KNOWN_MAX     65536
#define STRANGERS_MAX 1024
/* Packets that wait: for one neighbour, and in all before strangers' are no longer let in. */
#define HELD_EACH_MAX	   32
#define HELD_FOR_STRANGERS 64
#define QUESTIONS	   4
#define PATIENCE_MAX	   (250 * MILLISECOND)
#define SWEEPS_PER_REFRESH 4
/* Refresh periods for which one that is not used is kept. */
#define LIFETIME 30

struct neighbour {
	struct table_link link;
	struct list use_link;
	struct list asked_link;
	union inet ip;
	union mac mac;
	uint64_t seen_at;
	uint64_t used_at;
	uint64_t answer_by;
	struct rte_mbuf *held; /* The oldest, with the others behind its `next`. */
	uint8_t held_count;
	uint8_t questions;
	bool stranger;
	bool silent; /* It has let a whole round of questions go by. */
};

void
wf_neighbours_init(struct neighbours *neighbours)
{
	arc4random_buf(&neighbours->table.seed, sizeof(neighbours->table.seed));
	wf_list_init(&neighbours->known);
	wf_list_init(&neighbours->strangers);
	wf_list_init(&neighbours->asked);
}

void
wf_neighbours_drop_shortcuts(struct neighbours *neighbours)
{
	if (neighbours->has_shortcuts)
		memset(neighbours->shortcuts, 0, sizeof(neighbours->shortcuts));
	neighbours->has_shortcuts = false;
}

static void
drop_shortcut(struct neighbours *neighbours, const struct neighbour *neighbour)
{
	wf_neighbour_shortcut(neighbours, neighbour->ip)->hop = (union inet){0};
}

static void
make_shortcut(struct station *station, const struct neighbour *neighbour)
{
	*wf_neighbour_shortcut(&station->neighbours, neighbour->ip) = (struct shortcut){
		.hop = neighbour->ip,
		.ether = {.dst_addr = neighbour->mac.address,
			  .src_addr = station->mac.address,
			  .ether_type = rte_cpu_to_be_16(wf_ether_type(station->lan))}};
	station->neighbours.has_shortcuts = true;
}

static struct rte_mbuf *
take_held(struct neighbours *neighbours, struct neighbour *neighbour)
{
	struct rte_mbuf *packet = neighbour->held;

	neighbour->held = packet->next;
	packet->next = NULL;
	neighbour->held_count--;
	neighbours->held_count--;
	return packet;
}

static void
drop(struct neighbours *neighbours, struct rte_mbuf *packet)
{
	struct station *station = OWNER(neighbours, struct station, neighbours);

	wf_station_drop(station, packet, station->down ? DROP_PORT_DOWN : DROP_UNREACHABLE);
}

static void
forget(struct neighbours *neighbours, struct neighbour *neighbour)
{
	while (neighbour->held != NULL)
		drop(neighbours, take_held(neighbours, neighbour));
	drop_shortcut(neighbours, neighbour);
	neighbours->stranger_count -= neighbour->stranger;
	wf_table_remove(&neighbours->table, &neighbour->link);
	wf_list_remove(&neighbour->use_link);
	wf_list_remove(&neighbour->asked_link);
	free(neighbour);
}

static void
forget_unused(struct neighbours *neighbours, struct list *list, uint64_t since)
{
	LIST_EACH(link, list) {
		struct neighbour *neighbour = OWNER(link, struct neighbour, use_link);

		if (neighbour->used_at >= since)
			break;
		forget(neighbours, neighbour);
	}
}

void
wf_neighbours_free(struct station *station)
{
	struct neighbours *neighbours = &station->neighbours;

	forget_unused(neighbours, &neighbours->known, NEVER);
	forget_unused(neighbours, &neighbours->strangers, NEVER);
	wf_table_free(&neighbours->table);
	wf_neighbours_init(neighbours);
}

static struct neighbour *
find(struct neighbours *neighbours, union inet ip)
{
	TABLE_EACH_WITH_KEY(link, &neighbours->table, wf_neighbour_key(neighbours, ip)) {
		struct neighbour *neighbour = OWNER(link, struct neighbour, link);

		if (wf_ip_equal(neighbour->ip, ip))
			return neighbour;
	}
	return NULL;
}

/* Notes that it is in use, and keeps each kind within its bound. */
static void
use(struct neighbours *neighbours, struct neighbour *neighbour, bool stranger, uint64_t now)
{
	struct list *kind;

	if (neighbour->stranger && !stranger) {
		neighbour->stranger = false;
		neighbours->stranger_count--;
	}
	kind = neighbour->stranger ? &neighbours->strangers : &neighbours->known;
	neighbour->used_at = now;
	wf_list_move_to_back(kind, &neighbour->use_link);
	if (neighbours->stranger_count > STRANGERS_MAX ||
	    neighbours->table.count - neighbours->stranger_count > KNOWN_MAX)
		forget(neighbours, LIST_FRONT(kind, struct neighbour, use_link));
}

/* The caller must use() it. */
static struct neighbour *
add(struct neighbours *neighbours, union inet ip)
{
	struct neighbour *neighbour = malloc(sizeof(*neighbour));

	if (neighbour == NULL)
		return NULL;
	*neighbour = (struct neighbour){.ip = ip, .stranger = true};
	neighbours->stranger_count++;
	wf_list_init(&neighbour->use_link);
	wf_list_init(&neighbour->asked_link);
	wf_table_insert(&neighbours->table, &neighbour->link, wf_neighbour_key(neighbours, ip));
	return neighbour;
}

/* The first question goes to where it was, so that the whole network need not hear it. */
static void
ask(struct station *station, struct neighbour *neighbour, uint64_t now)
{
	union mac mac = neighbour->questions++ == 0 ? neighbour->mac : (union mac){.word = 0};

	if (station->lan->is_v6)
		wf_ndp_ask(station, neighbour->ip, mac);
	else
		wf_arp_ask(station, neighbour->ip, mac);
	neighbour->answer_by = now + RTE_MIN(station->lan->refresh_ns / 8, PATIENCE_MAX);
	wf_list_move_to_back(&station->neighbours.asked, &neighbour->asked_link);
}

static void
complain(struct station *station, const struct rte_mbuf *packet)
{
	wf_station_complain(station, packet,
			    station->down ? WHARF_CAUSE_PORT_DOWN : WHARF_CAUSE_UNREACHABLE);
}

/* Its MAC address, if it had one, stays in use: a busy router may just be slow to answer. */
static void
give_up(struct station *station, struct neighbour *neighbour)
{
	while (neighbour->held != NULL) {
		struct rte_mbuf *packet = take_held(&station->neighbours, neighbour);

		complain(station, packet);
		drop(&station->neighbours, packet);
	}
	neighbour->silent = true;
	neighbour->questions = 0;
	wf_list_remove(&neighbour->asked_link);
	drop_shortcut(&station->neighbours, neighbour);
}

uint64_t
wf_neighbours_deadline(const struct neighbours *neighbours)
{
	if (wf_list_empty(&neighbours->asked))
		return NEVER;
	return LIST_FRONT(&neighbours->asked, struct neighbour, asked_link)->answer_by;
}

void
wf_neighbours_tend(struct station *station, uint64_t now)
{
	struct neighbours *neighbours = &station->neighbours;
	uint64_t lifetime = LIFETIME * station->lan->refresh_ns;

	/* A burst at a time, which the outbox has room for. */
	for (int i = 0; i < DRIVER_BURST && !wf_list_empty(&neighbours->asked); i++) {
		struct neighbour *first =
			LIST_FRONT(&neighbours->asked, struct neighbour, asked_link);

		if (now < first->answer_by)
			break;
		if (first->stranger)
			forget(neighbours, first);
		else if (first->questions < QUESTIONS)
			ask(station, first, now);
		else
			give_up(station, first);
	}
	if (now < neighbours->sweep_at)
		return;
	neighbours->sweep_at = now + station->lan->refresh_ns / SWEEPS_PER_REFRESH;
	wf_neighbours_drop_shortcuts(neighbours);
	forget_unused(neighbours, &neighbours->known, now - RTE_MIN(now, lifetime));
	forget_unused(neighbours, &neighbours->strangers, now - RTE_MIN(now, lifetime));
}

static void
send_to(struct station *station, const struct neighbour *neighbour, struct rte_mbuf *packet)
{
	rte_pktmbuf_mtod(packet, struct rte_ether_hdr *)->dst_addr = neighbour->mac.address;
	wf_station_send(station, packet);
}

void
wf_neighbour_seen(struct station *station, const struct sighting *sighting)
{
	struct neighbours *neighbours = &station->neighbours;
	struct neighbour *neighbour = find(neighbours, sighting->ip);
	uint64_t now = station->lan->now_ns();

	if (neighbour == NULL) {
		if (!sighting->calling || (neighbour = add(neighbours, sighting->ip)) == NULL)
			return;
		use(neighbours, neighbour, !wf_ip_equal(sighting->ip, station->lan->gateway), now);
	}
	if (neighbour->mac.word != sighting->mac.word)
		drop_shortcut(neighbours, neighbour);
	neighbour->mac = sighting->mac;
	neighbour->seen_at = now;
	neighbour->silent = false;
	neighbour->questions = 0;
	wf_list_remove(&neighbour->asked_link);
	while (neighbour->held != NULL)
		send_to(station, neighbour, take_held(neighbours, neighbour));
}

static union mac
resolve(struct station *station, const struct rte_mbuf *packet, union mac came_from, bool stranger)
{
	struct neighbours *neighbours = &station->neighbours;
	uint64_t now = station->lan->now_ns();
	struct neighbour *neighbour;
	union inet hop;
	bool routed;
	bool silent;

	if (!wf_lan_next_hop(station->lan, wf_station_destination(station, packet), &hop)) {
		if (came_from.word == 0)
			wf_station_complain(station, packet, WHARF_CAUSE_UNREACHABLE);
		return came_from;
	}
	wf_station_read_notices(station);
	neighbour = find(neighbours, hop);
	/* Strangers who never answer must not shut out the next one, who may. */
	if (stranger && (neighbour == NULL || neighbour->mac.word == 0) &&
	    neighbours->held_count >= HELD_FOR_STRANGERS)
		return came_from;
	if (neighbour == NULL && (neighbour = add(neighbours, hop)) == NULL)
		return came_from;
	/* A caller that has never answered may be behind a router, where its silence is no fault.
	 */
	routed = station->lan->guesses_link && came_from.word != 0 && neighbour->mac.word == 0;
	silent = neighbour->silent;
	/* The port may be up by now, so it is blamed only if it was down after the last packet. */
	if ((silent && !routed) || (station->down && neighbour->used_at != 0 &&
				    neighbour->used_at < atomic_load(&station->lan->seen_down_at)))
		complain(station, packet);
	use(neighbours, neighbour, stranger && !wf_ip_equal(hop, station->lan->gateway), now);
	if (neighbour->questions == 0 && !(silent && routed) &&
	    (neighbour->mac.word == 0 || now >= neighbour->seen_at + station->lan->refresh_ns))
		ask(station, neighbour, now);
	if (neighbour->mac.word != 0 && !neighbour->silent && !station->down)
		make_shortcut(station, neighbour);
	return routed ? came_from : neighbour->mac;
}

bool
wf_neighbour_address(struct station *station, struct rte_mbuf *packet, union mac came_from,
		     bool stranger)
{
	struct rte_ether_hdr *ether = rte_pktmbuf_mtod(packet, struct rte_ether_hdr *);
	union mac mac = resolve(station, packet, came_from, stranger);

	ether->dst_addr = mac.address;
	ether->src_addr = station->mac.address;
	return mac.word != 0;
}

void
wf_neighbour_await(struct station *station, struct rte_mbuf *packet)
{
	struct neighbours *neighbours = &station->neighbours;
	struct neighbour *neighbour = NULL;
	struct rte_mbuf **end;
	union inet hop;

	if (wf_lan_next_hop(station->lan, wf_station_destination(station, packet), &hop))
		neighbour = find(neighbours, hop);
	if (neighbour != NULL && neighbour->mac.word != 0) {
		send_to(station, neighbour, packet);
		return;
	}
	/* The newest is the one worth having: a handshake's repeats are all alike. */
	if (neighbour != NULL && neighbour->held_count == HELD_EACH_MAX)
		drop(neighbours, take_held(neighbours, neighbour));
	if (neighbour == NULL || neighbour->questions == 0 || neighbours->held_count == HELD_MAX) {
		drop(neighbours, packet);
		return;
	}
	for (end = &neighbour->held; *end != NULL;)
		end = &(*end)->next;
	*end = packet;
	neighbour->held_count++;
	neighbours->held_count++;
	station->tend_mask = 0;
}
