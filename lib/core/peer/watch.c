#include "core/peer/watch.h"

#include "base/error.h"
#include "core/endpoint.h"
#include "core/notify/event.h"

/* Before a reason to watch is added. The circuit is kept between watches, to save finding it. */
static bool
begin(struct wharf_loop *loop, struct peer *peer)
{
	struct watch *watch = &peer->watch;

	if (wf_watch_is_active(watch))
		return true;
	if (watch->circuit == NULL) {
		watch->circuit = wf_circuit_find(loop, &peer->address, CLASS_ANY);
		if (watch->circuit == NULL)
			watch->circuit = wf_circuit_create(loop, &peer->address, 0);
		if (watch->circuit == NULL)
			return false;
		wf_list_insert_before(&watch->circuit->watches, &watch->link);
	}
	watch->circuit->channel.awaited++;
	if (watch->circuit->channel.awaited == 1)
		wf_circuit_touch(watch->circuit);
	wf_peer_use(loop, peer->handle);
	return true;
}

/* After a reason has been taken away. */
static void
end(struct wharf_loop *loop, struct peer *peer)
{
	if (!wf_watch_is_active(&peer->watch)) {
		peer->watch.circuit->channel.awaited--;
		wf_peer_unuse(loop, peer->handle);
	}
}

bool
wf_watch_add_receives(struct request *first)
{
	struct wharf_loop *loop = first->work.endpoint->loop;
	struct peer *peer = wf_peer_find(&loop->peer_slots, first->work.peer);

	if (peer == NULL || !begin(loop, peer))
		return false;
	for (struct request *receive = first; receive != NULL; receive = receive->next) {
		receive->work.source = wf_source_of(peer->by_address.key);
		wf_list_insert_before(&peer->watch.receives, &receive->work.watch_link);
	}
	return true;
}

void
wf_watch_emptied(struct wharf_loop *loop, struct list *receives)
{
	end(loop, OWNER(receives, struct peer, watch.receives));
}

/* Those of one endpoint, or of all if that is NULL. */
static int
fail_receives(struct peer *peer, const struct wharf_endpoint *endpoint, enum wharf_status status)
{
	int count = 0;

	LIST_EACH(link, &peer->watch.receives) {
		struct request *receive = OWNER(link, struct request, work.watch_link);

		if (endpoint == NULL || receive->work.endpoint == endpoint) {
			wf_posted_fail(receive, status);
			count++;
		}
	}
	return count;
}

int
wf_watch_cancel(struct peer *peer, const struct wharf_endpoint *endpoint)
{
	return fail_receives(peer, endpoint, WHARF_STATUS_CANCELLED);
}

static void
stop_asking(struct wharf_loop *loop, struct peer *peer)
{
	if (peer->watch.asked) {
		peer->watch.asked = false;
		end(loop, peer);
	}
}

static void
dissolve(struct wharf_loop *loop, struct peer *peer, enum wharf_status status)
{
	fail_receives(peer, NULL, status);
	stop_asking(loop, peer);
	peer->watch.circuit = NULL;
	wf_list_remove(&peer->watch.link);
}

void
wf_watch_forget(struct wharf_loop *loop, struct peer *peer)
{
	dissolve(loop, peer, WHARF_STATUS_CANCELLED);
}

void
wf_watches_fail(struct circuit *circuit, enum wharf_status status)
{
	while (!wf_list_empty(&circuit->watches)) {
		struct peer *peer = LIST_FRONT(&circuit->watches, struct peer, watch.link);

		if (peer->watch.asked)
			wf_event_raise(circuit->loop,
				       &(struct wharf_event){.kind = WHARF_EVENT_PEER_LOST,
							     .status = status,
							     .context = peer->context,
							     .peer = peer->handle});
		dissolve(circuit->loop, peer, status);
	}
}

static int
set_watched(struct wharf_loop *loop, struct peer *peer, void *watched)
{
	if (!*(const bool *)watched)
		stop_asking(loop, peer);
	else if (begin(loop, peer))
		peer->watch.asked = true;
	else
		return wf_fail_memory();
	return 0;
}

int
wharf_peer_watch(struct wharf_loop *loop, wharf_peer_t peer)
{
	WF_REQUIRE(loop);
	return wf_peer_call(loop, peer, set_watched, &(bool){true});
}

int
wharf_peer_unwatch(struct wharf_loop *loop, wharf_peer_t peer)
{
	WF_REQUIRE(loop);
	return wf_peer_call(loop, peer, set_watched, &(bool){false});
}
