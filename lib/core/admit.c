/* What handshake and end packets do to a loop's circuits. */
#include "core/alias.h"
#include "core/path.h"
#include "core/progress/output.h"
#include "core/retire.h"

/* A packet's sender, who may not be who it says. */
struct caller {
	const struct rte_mbuf *mbuf;
	struct wharf_address address;
	struct route route;
};

static struct caller
caller_of(struct wharf_loop *loop, const struct rte_mbuf *mbuf)
{
	struct caller caller = {.mbuf = mbuf};

	loop->queue->ops->route_back(loop->queue, mbuf, &caller.address, &caller.route);

	return caller;
}

/* Whoever is at its address has no such channel. Returns the circuit if it is greeting again. */
static struct circuit *
lose(struct circuit *circuit, uint64_t identity)
{
	if (circuit->channel.state == CHANNEL_RETIRING)
		return wf_retire(circuit);
	wf_circuit_end(circuit, identity == circuit->channel.remote_identity ?
					WHARF_STATUS_TIMEOUT :
					WHARF_STATUS_PEER_RESTARTED);
	return NULL;
}

static void
open_circuit(struct circuit *circuit, const struct greeting *greeting, const struct caller *caller)
{
	wf_path_adopt(circuit, caller->mbuf);
	circuit->serial = ++circuit->loop->gate.serial;
	wf_channel_open(&circuit->channel, greeting);
	circuit->channel.quiet_since = circuit->loop->now;
	wf_circuit_touch(circuit);
}

static void
challenge(struct wharf_loop *loop, const struct caller *caller, const struct greeting *greeting)
{
	struct rte_mbuf *mbuf = wf_output_allocate(loop);

	if (mbuf != NULL)
		wf_output_add(loop, mbuf, &caller->route,
			      wf_gate_challenge(&loop->gate, &loop->transport, &caller->address,
						greeting, loop->now,
						rte_pktmbuf_mtod(mbuf, void *)));
}

/*
 * An address names one loop. Channels to the last one there are reset as soon as they are used,
 * unless it has moved: those would take it what is meant for the newcomer.
 */
static void
displace_moved(struct wharf_loop *loop, const struct wharf_address *address,
	       const struct caller *caller, const struct greeting *greeting)
{
	for (uint32_t traffic_class = 0; traffic_class <= WIRE_CLASS_MAX; traffic_class++) {
		struct circuit *circuit = wf_circuit_find(loop, address, traffic_class);

		if (circuit == NULL || !wf_channel_has_opened(&circuit->channel) ||
		    circuit->channel.remote_identity == greeting->identity ||
		    wf_path_leads_to(circuit, caller->mbuf) ||
		    !wf_gate_admits(&loop->gate, &caller->address, greeting, circuit->serial,
				    loop->now))
			continue;
		circuit = lose(circuit, greeting->identity);
		if (circuit != NULL)
			wf_path_adopt(circuit, caller->mbuf);
	}
}

/*
 * If both sides open at once, each takes the other's CONFIRM as the answer to its
 * own, and they end up with one channel. A loop that greets itself does the same.
 */
static void
confirm(struct wharf_loop *loop, const struct caller *caller, const struct greeting *greeting)
{
	const struct wharf_address address =
		wf_alias_of_caller(loop, &caller->address, &caller->route, greeting->identity);
	struct circuit *circuit = wf_circuit_find(loop, &address, greeting->traffic_class);
	bool open = circuit != NULL && wf_channel_has_opened(&circuit->channel);

	if (open && circuit->channel.ids.theirs == greeting->channel &&
	    circuit->channel.remote_identity == greeting->identity) {
		wf_output_greeting(circuit);
		return;
	}
	if (!wf_gate_admits(&loop->gate, &caller->address, greeting, open ? circuit->serial : 0,
			    loop->now)) {
		challenge(loop, caller, greeting);
		return;
	}
	if (open)
		circuit = lose(circuit, greeting->identity);
	if (circuit == NULL)
		circuit = wf_circuit_create(loop, &address, greeting->traffic_class);
	if (circuit != NULL) {
		open_circuit(circuit, greeting, caller);
		wf_output_greeting(circuit);
		displace_moved(loop, &address, caller, greeting);
	}
}

/* A client hears only from those that it has sent to. */
static bool
is_welcome(struct wharf_loop *loop, const struct wharf_address *from)
{
	/* A peer that has been waiting for this program must not find it half started. */
	if (!loop->has_had_endpoint && !loop->raw_wanted)
		return false;
	return loop->listening || wf_circuit_find(loop, from, CLASS_ANY) != NULL ||
	       wf_peers_welcome(loop, from);
}

/* Each of these returns false if the packet is a stray. */

static bool
take_request(struct wharf_loop *loop, const struct caller *caller, enum packet_type type,
	     const struct greeting *greeting, bool compatible)
{
	if (loop->closing || !is_welcome(loop, &caller->address))
		return false;
	if (!compatible)
		wf_output_end(loop, &caller->route, PACKET_INCOMPATIBLE,
			      (struct channel_ids){.theirs = greeting->channel});
	else if (type == PACKET_HELLO)
		challenge(loop, caller, greeting);
	else
		confirm(loop, caller, greeting);
	return true;
}

static bool
take_answer(struct circuit *circuit, const struct caller *caller, enum packet_type type,
	    const struct greeting *greeting, bool compatible)
{
	if (circuit == NULL)
		return false;
	if (wf_channel_has_opened(&circuit->channel))
		return true;
	if (!compatible) {
		wf_circuit_end(circuit, WHARF_STATUS_INCOMPATIBLE);
	} else if (type == PACKET_CHALLENGE) {
		wf_path_adopt(circuit, caller->mbuf);
		wf_channel_challenged(&circuit->channel, greeting, circuit->loop->now);
		wf_circuit_touch(circuit);
	} else {
		open_circuit(circuit, greeting, caller);
	}
	return true;
}

static bool
take_word(struct wharf_loop *loop, struct circuit *circuit, const struct caller *caller,
	  const struct packet *packet)
{
	const struct wire_word *body = (const void *)packet->body;
	const struct wire_header *header = packet->header;
	bool known = circuit != NULL && wf_channel_is_from(&circuit->channel, header);

	if (header->type == PACKET_INCOMPATIBLE)
		return take_answer(circuit, caller, header->type, NULL, false);
	if (known && header->type == PACKET_RETIRE && !wf_retire_consider(circuit, header)) {
		wf_path_check(circuit, caller->mbuf);
		return true;
	}
	/* Its sender repeats it until it hears that the channel is gone. */
	if (header->type == PACKET_CLOSE || header->type == PACKET_RETIRE)
		wf_output_end(loop, &caller->route, PACKET_RESET, wf_packet_ids(header));
	/* It has passed the ACCEPT, which must not now open a channel that the peer has freed. */
	if (header->type == PACKET_RETIRE && circuit != NULL &&
	    circuit->channel.state == CHANNEL_CONFIRMING)
		wf_circuit_renew(circuit);
	if (!known)
		return false;

	switch (header->type) {
	case PACKET_CLOSE:
		wf_circuit_end(circuit, WHARF_STATUS_PEER_CLOSED);
		break;
	case PACKET_RESET:
		lose(circuit, le64(body->word));
		break;
	case PACKET_RETIRE:
		wf_retire(circuit);
		break;
	case PACKET_TOO_LARGE:
		wf_circuit_time_out(circuit, WHARF_CAUSE_MTU);
		break;
	default:
		wf_path_take(circuit, caller->mbuf, packet);
	}
	return true;
}

void
wf_admit(struct wharf_loop *loop, const struct rte_mbuf *mbuf, const struct packet *packet)
{
	struct circuit *named = wf_circuit_by_id(loop, le32(packet->header->receiver));
	const struct caller caller = caller_of(loop, mbuf);
	enum packet_type type = packet->header->type;
	struct greeting greeting;
	enum greeting_fault fault;

	if (type > PACKET_ACCEPT) {
		loop->stats.dropped_stray += !take_word(loop, named, &caller, packet);
		return;
	}
	fault = wf_greeting_read(packet, &greeting);
	if (fault == GREETING_MALFORMED)
		loop->stats.dropped_malformed++;
	else if (type == PACKET_HELLO || type == PACKET_CONFIRM)
		loop->stats.dropped_stray +=
			!take_request(loop, &caller, type, &greeting, fault == GREETING_SOUND);
	else
		loop->stats.dropped_stray +=
			!take_answer(named, &caller, type, &greeting, fault == GREETING_SOUND);
}

void
wf_admit_stray(struct wharf_loop *loop, const struct rte_mbuf *mbuf, const struct packet *packet)
{
	const struct caller caller = caller_of(loop, mbuf);

	loop->stats.dropped_stray++;
	/* A stranger is never sent more than it sent. */
	if (mbuf->data_len >= END_PACKET_SIZE)
		wf_output_end(loop, &caller.route, PACKET_RESET, wf_packet_ids(packet->header));
}
