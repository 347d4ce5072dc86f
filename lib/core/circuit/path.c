#include "core/circuit/path.h"

#include "base/address.h"
#include "core/circuit/alias.h"
#include "core/pipe/pipes.h"
#include "core/progress/output.h"

/* Between checks, besides a round trip. */
#define CHECK_INTERVAL (100 * MICROSECOND)

static void
heed(struct circuit *circuit, const struct complaint *complaint)
{
	if (complaint->cause == WHARF_CAUSE_MTU) {
		wf_channel_narrow(&circuit->channel, complaint->max_datagram);
	} else {
		circuit->path.cause = complaint->cause;
		circuit->path.complained_after = wf_channel_expected(&circuit->channel);
	}
}

/* Never 0. */
static uint64_t
astray_key(const struct wharf_loop *loop, const struct wharf_address *address)
{
	return wf_address_hash(address, loop->hash_seed) | 1;
}

void
wf_path_complain(struct queue *queue, const struct complaint *complaint)
{
	struct wharf_loop *loop = queue->owner;

	for (uint32_t traffic_class = 0; traffic_class <= WIRE_CLASS_MAX; traffic_class++) {
		struct circuit *circuit = wf_circuit_find(loop, &complaint->to, traffic_class);

		if (circuit != NULL && circuit->astray.key == 0)
			heed(circuit, complaint);
	}
	TABLE_EACH_WITH_KEY(link, &loop->circuits_astray, astray_key(loop, &complaint->to))
		heed(OWNER(link, struct circuit, astray), complaint);
}

void
wf_path_forget(struct circuit *circuit)
{
	if (circuit->astray.key != 0)
		wf_table_remove(&circuit->loop->circuits_astray, &circuit->astray);
	circuit->astray.key = 0;
}

enum wharf_cause
wf_path_cause(const struct circuit *circuit)
{
	return circuit->path.complained_after == wf_channel_expected(&circuit->channel) ?
		       circuit->path.cause :
		       WHARF_CAUSE_NONE;
}

bool
wf_path_is_deserted(struct circuit *circuit)
{
	uint32_t now_ms = (uint32_t)(circuit->loop->now / MILLISECOND);
	struct path *path = &circuit->path;

	if (circuit->channel.probes == 0 || wf_path_cause(circuit) != WHARF_CAUSE_REFUSED) {
		path->deserted_ms = 0;
		return false;
	}
	if (path->deserted_ms == 0)
		path->deserted_ms = now_ms;
	return now_ms - path->deserted_ms >= DESERTED_FOR_MS;
}

static uint64_t
source_of(const struct rte_mbuf *mbuf)
{
	return wf_stamp_of(mbuf) & ~STAMP_CONGESTED;
}

void
wf_path_adopt(struct circuit *circuit, const struct rte_mbuf *mbuf)
{
	struct wharf_loop *loop = circuit->loop;
	struct queue *queue = loop->queue;
	struct pipe *former = circuit->route.pipe;
	struct wharf_address from;

	wf_received_from(loop, mbuf, &from, &circuit->route);
	wf_pipe_hold(circuit->route.pipe);
	wf_pipe_release(former);
	queue->ops->mark(queue, &circuit->route, wf_class_dscp(circuit->channel.traffic_class));
	wf_alias_adopt(circuit);
	wf_path_forget(circuit);
	if (!wf_address_equal(&from, &circuit->address))
		wf_table_insert(&loop->circuits_astray, &circuit->astray, astray_key(loop, &from));
	circuit->stamp = source_of(mbuf);
	circuit->path.nonce = 0;
	circuit->path.cause = WHARF_CAUSE_NONE;
}

bool
wf_path_leads_to(const struct circuit *circuit, const struct rte_mbuf *mbuf)
{
	return source_of(mbuf) == circuit->stamp;
}

/* A stamp will not do for a candidate: anyone can find two IPv6 addresses that share one. */
static uint64_t
identify(struct wharf_loop *loop, const struct rte_mbuf *mbuf, struct route *route)
{
	struct wharf_address from;

	wf_received_from(loop, mbuf, &from, route);
	return wf_address_hash(&from, loop->hash_seed);
}

/* Anyone can forge a source, so all that it gets is a nonce, no larger than what it sent. */
void
wf_path_check(struct circuit *circuit, const struct rte_mbuf *mbuf)
{
	struct wharf_loop *loop = circuit->loop;
	struct path *path = &circuit->path;
	struct route route;
	struct word check;
	uint64_t source;

	if (wf_path_leads_to(circuit, mbuf) || circuit->channel.lossless ||
	    loop->now < path->check_at ||
	    mbuf->data_len < wf_word_size(circuit->channel.shield != NULL))
		return;
	source = identify(loop, mbuf, &route);
	if (path->nonce == 0 || path->candidate != source) {
		path->candidate = source;
		path->nonce = wf_device_random(loop->device) | 1;
	}
	path->check_at = loop->now + CHECK_INTERVAL + circuit->channel.congestion.base_ns;
	check = wf_word_on(circuit, PACKET_CHECK, path->nonce);
	wf_output_word(loop, &route, &check);
}

void
wf_path_notice(struct circuit *circuit, const struct rte_mbuf *mbuf,
	       const struct wire_header *header)
{
	if (wf_stamp_of(mbuf) & STAMP_CONGESTED)
		wf_circuit_count_marks(circuit, 1);
	/* One that is late may have come by the old way. */
	if (wf_ahead(le32(header->number), wf_channel_expected(&circuit->channel)) >= 0)
		wf_path_check(circuit, mbuf);
}

static void
follow(struct circuit *circuit, const struct rte_mbuf *mbuf)
{
	wf_path_adopt(circuit, mbuf);
	circuit->loop->stats.channels_moved++;
	/* What was sent meanwhile went the old way. */
	wf_channel_pinged(&circuit->channel);
	circuit->channel.probe_due = true;
	wf_circuit_touch(circuit);
}

/* A loop's channels share one port, so the proof holds for those that are quiet too. */
static void
follow_in_every_class(const struct circuit *proved, const struct rte_mbuf *mbuf)
{
	for (uint32_t traffic_class = 0; traffic_class <= WIRE_CLASS_MAX; traffic_class++) {
		struct circuit *circuit =
			wf_circuit_find(proved->loop, &proved->address, traffic_class);

		if (circuit != NULL && wf_channel_has_opened(&circuit->channel) &&
		    !circuit->channel.lossless &&
		    circuit->channel.remote_identity == proved->channel.remote_identity &&
		    (circuit->channel.shield == NULL || proved->channel.shield != NULL))
			follow(circuit, mbuf);
	}
}

void
wf_path_take(struct circuit *circuit, const struct rte_mbuf *mbuf, const struct packet *packet)
{
	const struct wire_word *body = (const void *)packet->body;
	const struct path *path = &circuit->path;
	struct route route;

	if (packet->header->type == PACKET_CHECK) {
		const struct word echo = wf_word_on(circuit, PACKET_ECHO, le64(body->word));

		wf_output_word(circuit->loop, &circuit->route, &echo);
	} else if (path->nonce != 0 && le64(body->word) == path->nonce &&
		   identify(circuit->loop, mbuf, &route) == path->candidate) {
		follow_in_every_class(circuit, mbuf);
	}
}
