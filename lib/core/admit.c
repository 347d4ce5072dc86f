/* What handshake and end packets do to a loop's circuits. */
#include "core/circuit.h"
#include "core/progress/output.h"

/* A packet's sender, who may not be who it says. */
struct caller {
	struct wharf_address address;
	struct route route;
};

static struct caller
caller_of(struct wharf_loop *loop, const struct rte_mbuf *mbuf)
{
	struct caller caller;

	loop->queue->ops->route_back(loop->queue, mbuf, &caller.address, &caller.route);

	return caller;
}

static enum wharf_status
lost_as(const struct circuit *circuit, uint64_t identity)
{
	return identity == circuit->channel.remote_identity ? WHARF_STATUS_TIMEOUT :
							      WHARF_STATUS_PEER_RESTARTED;
}

static void
open_circuit(struct circuit *circuit, const struct greeting *greeting, const struct route *route)
{
	wf_circuit_reroute(circuit, route);
	circuit->serial = ++circuit->loop->gate.serial;
	wf_channel_open(&circuit->channel, greeting);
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
 * If both sides open at once, each takes the other's CONFIRM as the answer to its
 * own, and they end up with one channel. A loop that greets itself does the same.
 */
static void
confirm(struct wharf_loop *loop, const struct caller *caller, const struct greeting *greeting)
{
	struct circuit *circuit = wf_circuit_find(loop, &caller->address, greeting->traffic_class);
	bool open = circuit != NULL && circuit->channel.state == CHANNEL_OPEN;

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
		wf_circuit_end(circuit, lost_as(circuit, greeting->identity));
	if (open || circuit == NULL)
		circuit = wf_circuit_create(loop, &caller->address, greeting->traffic_class);
	if (circuit != NULL) {
		open_circuit(circuit, greeting, &caller->route);
		wf_output_greeting(circuit);
	}
}

/* Each of these returns false if the packet is a stray. */

static bool
take_request(struct wharf_loop *loop, const struct caller *caller, enum packet_type type,
	     const struct greeting *greeting, bool compatible)
{
	if (loop->closing ||
	    (!loop->listening && wf_circuit_find(loop, &caller->address, CLASS_ANY) == NULL))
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
	if (circuit->channel.state == CHANNEL_OPEN)
		return true;
	if (!compatible) {
		wf_circuit_end(circuit, WHARF_STATUS_INCOMPATIBLE);
	} else if (type == PACKET_CHALLENGE) {
		wf_circuit_reroute(circuit, &caller->route);
		wf_channel_challenged(&circuit->channel, greeting, circuit->loop->now);
		wf_circuit_touch(circuit);
	} else {
		open_circuit(circuit, greeting, &caller->route);
	}
	return true;
}

static bool
take_end(struct wharf_loop *loop, struct circuit *circuit, const struct caller *caller,
	 const struct packet *packet)
{
	const struct wire_end *end = (const void *)packet->body;
	enum packet_type type = packet->header->type;

	if (type == PACKET_INCOMPATIBLE)
		return take_answer(circuit, caller, type, NULL, false);
	/* Its sender repeats it until it hears that the channel is gone. */
	if (type == PACKET_CLOSE)
		wf_output_end(loop, &caller->route, PACKET_RESET, wf_packet_ids(packet->header));
	if (circuit == NULL || !wf_channel_is_from(&circuit->channel, packet->header))
		return false;
	wf_circuit_end(circuit, type == PACKET_CLOSE ? WHARF_STATUS_PEER_CLOSED :
						       lost_as(circuit, le64(end->identity)));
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
		loop->stats.dropped_stray += !take_end(loop, named, &caller, packet);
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
