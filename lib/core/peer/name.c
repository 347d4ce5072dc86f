/*
 * A name whose address is in doubt joins an inquiry, with all others that are the same and are at
 * the same host. The inquiry's timer watches for the answer, so the thread that looks it up never
 * touches the loop, and the loop can close at any time.
 */
#include "core/peer/name.h"

#include <stdlib.h>

#include "base/lookup.h"
#include "core/circuit/circuit.h"

/* From an inquiry's answer to its next lookup. Under the time between a circuit's doubts. */
#define REPEAT_AFTER (500 * MILLISECOND)
/* It looks for the answer after a quarter of the time so far, within these limits. */
#define CHECK_AFTER_MIN MILLISECOND
#define CHECK_AFTER_MAX (50 * MILLISECOND)

struct name {
	struct table_link by_loop;
	struct list link; /* On an inquiry. */
	struct peer *peer;
	char text[];
};

struct inquiry {
	struct table_link link; /* Keyed by inquiry_key(). */
	struct wharf_loop *loop;
	struct timer timer;
	struct list names;
	struct lookup *lookup; /* NULL between lookups. */
	uint64_t asked_at;
};

static void
enter(struct wharf_loop *loop, struct name *name)
{
	wf_table_insert(&loop->peers.names, &name->by_loop,
			wf_peers_loop_key(loop, &name->peer->address));
}

bool
wf_name_set(struct wharf_loop *loop, struct peer *peer, const char *text)
{
	size_t size = strlen(text) + 1;
	struct name *name;

	/* These may have no thread, and nothing from outside a simulation may steer it. */
	if (loop->world != NULL || loop->device->link->hosted)
		return true;
	if (peer->name != NULL && strcmp(peer->name->text, text) == 0)
		return true;
	name = malloc(sizeof(*name) + size);
	if (name == NULL)
		return false;
	wf_name_forget(loop, peer);
	wf_list_init(&name->link);
	memcpy(name->text, text, size);
	name->peer = peer;
	peer->name = name;
	enter(loop, name);
	return true;
}

void
wf_name_forget(struct wharf_loop *loop, struct peer *peer)
{
	struct name *name = peer->name;

	if (name == NULL)
		return;
	wf_table_remove(&loop->peers.names, &name->by_loop);
	wf_list_remove(&name->link);
	free(name);
	peer->name = NULL;
}

static void
close_inquiry(struct inquiry *inquiry)
{
	wf_lookup_drop(inquiry->lookup);
	wf_timers_remove(&inquiry->loop->timers, &inquiry->timer);
	wf_table_remove(&inquiry->loop->peers.inquiries, &inquiry->link);
	free(inquiry);
}

void
wf_names_free(struct wharf_loop *loop)
{
	TABLE_EACH(link, &loop->peers.inquiries)
		close_inquiry(OWNER(link, struct inquiry, link));
	wf_table_free(&loop->peers.inquiries);
	wf_table_free(&loop->peers.names);
}

static void
follow(struct wharf_loop *loop, struct name *name, const struct wharf_address *answer)
{
	struct wharf_address address = name->peer->address;

	memcpy(address.ip, answer->ip, sizeof(address.ip));
	if (wf_address_equal(&address, &name->peer->address) ||
	    !wf_peer_move(loop, name->peer, &address))
		return;
	wf_table_remove(&loop->peers.names, &name->by_loop);
	enter(loop, name);
}

/* Returns how long to wait before the next step. */
static uint64_t
ask(struct inquiry *inquiry)
{
	const struct name *name = LIST_FRONT(&inquiry->names, struct name, link);

	inquiry->asked_at = inquiry->loop->now;
	inquiry->lookup =
		wf_lookup_start(name->text, wf_loop_family(inquiry->loop), &name->peer->address);
	return inquiry->lookup == NULL ? REPEAT_AFTER : CHECK_AFTER_MIN;
}

/* The same. */
static uint64_t
check(struct inquiry *inquiry)
{
	const struct wharf_address *answer = wf_lookup_answer(inquiry->lookup);
	uint64_t wait = (inquiry->loop->now - inquiry->asked_at) / 4;

	if (answer == NULL)
		return RTE_MIN(wait + CHECK_AFTER_MIN, CHECK_AFTER_MAX);
	LIST_EACH(link, &inquiry->names) {
		wf_list_remove(link);
		follow(inquiry->loop, OWNER(link, struct name, link), answer);
	}
	wf_lookup_drop(inquiry->lookup);
	inquiry->lookup = NULL;
	return REPEAT_AFTER;
}

static void
expire(struct timer *timer)
{
	struct inquiry *inquiry = OWNER(timer, struct inquiry, timer);
	struct wharf_loop *loop = inquiry->loop;
	uint64_t wait;

	if (inquiry->lookup == NULL && wf_list_empty(&inquiry->names)) {
		close_inquiry(inquiry);
		return;
	}
	wait = inquiry->lookup == NULL ? ask(inquiry) : check(inquiry);
	wf_timers_set(&loop->timers, timer, loop->now + wait);
}

/* 64 bits that no peer can predict, so two that are equal are taken to be the same. */
static uint64_t
inquiry_key(const struct wharf_loop *loop, const struct name *name)
{
	struct wharf_address host = {0};
	uint64_t key;

	memcpy(host.ip, name->peer->address.ip, sizeof(host.ip));
	key = wf_address_hash(&host, loop->hash_seed);
	for (const char *at = name->text; *at != '\0'; at++)
		key = wf_mix(key ^ (uint8_t)*at);
	return key;
}

/* NULL if there is no memory. */
static struct inquiry *
inquiry_for(struct wharf_loop *loop, const struct name *name)
{
	uint64_t key = inquiry_key(loop, name);
	struct table_link *link = wf_table_find(&loop->peers.inquiries, key);
	struct inquiry *inquiry;

	if (link != NULL)
		return OWNER(link, struct inquiry, link);
	inquiry = calloc(1, sizeof(*inquiry));
	if (inquiry == NULL || !wf_timers_add(&loop->timers, &inquiry->timer)) {
		free(inquiry);
		return NULL;
	}
	inquiry->loop = loop;
	inquiry->timer.expire = expire;
	wf_list_init(&inquiry->names);
	wf_table_insert(&loop->peers.inquiries, &inquiry->link, key);
	wf_timers_set(&loop->timers, &inquiry->timer, loop->now);
	return inquiry;
}

void
wf_peers_doubt(struct circuit *circuit)
{
	struct wharf_loop *loop = circuit->loop;

	if (loop->closing)
		return;
	TABLE_EACH_WITH_KEY(link, &loop->peers.names, wf_peers_loop_key(loop, &circuit->address)) {
		struct name *name = OWNER(link, struct name, by_loop);
		struct inquiry *inquiry = inquiry_for(loop, name);

		if (inquiry != NULL)
			wf_list_join(&inquiry->names, &name->link);
	}
}
