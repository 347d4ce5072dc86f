/* What the packets from CLOSE on do to a loop's circuits. */
#include "core/circuit/caller.h"
#include "core/circuit/path.h"
#include "core/circuit/retire.h"
#include "core/operation/operation.h"

/* How long refusals that nobody vouches for must go on, with no other answer, to be believed. */
#define REFUSED_FOR (250 * MILLISECOND)

static void
take_refusal(struct circuit *circuit, const struct wire_header *header)
{
	uint32_t refusal = header->type == PACKET_REFUSE ? le32(header->number) : 0;

	switch (refusal) {
	case REFUSAL_NEEDS_SIGNED:
	case REFUSAL_NEEDS_ENCRYPTED:
		if (circuit->loop->transport.shields == NULL ||
		    wf_channel_has_opened(&circuit->channel))
			wf_circuit_fail(circuit, WHARF_STATUS_DENIED, WHARF_CAUSE_POLICY);
		else
			wf_circuit_protect(circuit, refusal);
		break;
	case REFUSAL_KEY:
		wf_circuit_fail(circuit, WHARF_STATUS_DENIED, WHARF_CAUSE_AUTHENTICATION);
		break;
	case REFUSAL_LIMIT:
		wf_circuit_fail(circuit, WHARF_STATUS_DENIED, WHARF_CAUSE_LIMIT);
		break;
	default:
		wf_circuit_end(circuit, WHARF_STATUS_INCOMPATIBLE);
	}
}

/* A peer with another key or version cannot sign its refusal, and anyone can forge one. */
static void
doubt_refusal(struct circuit *circuit, const struct wire_header *header)
{
	struct wharf_loop *loop = circuit->loop;

	if (wf_channel_has_opened(&circuit->channel) ||
	    !(header->type == PACKET_INCOMPATIBLE ||
	      (header->type == PACKET_REFUSE && le32(header->number) == REFUSAL_KEY)))
		return;
	/* It may have restarted with our other key. */
	if (circuit->channel.shield != NULL)
		circuit->channel.shield->key_id = 0;
	circuit->refused_since = RTE_MIN(circuit->refused_since, loop->now);
	if (loop->now - circuit->refused_since >=
	    RTE_MIN(REFUSED_FOR, loop->transport.timeout_ns / 4))
		take_refusal(circuit, header);
}

/* Any loop that has the key signs a RESET for a packet that is taken to it, so ask whose it is. */
static bool
is_peers_reset(const struct channel *channel, const struct packet *packet)
{
	const struct wire_signed_word *body = (const void *)packet->body;

	if (channel->shield == NULL || le64(body->word) == channel->remote_identity)
		return true;
	/* Behind two NATs the sides may have one site, and ours could be reflected. */
	return le64(body->site) == channel->shield->sites[DIRECTION_IN] &&
	       le64(body->word) != channel->transport->identity;
}

static void
take_on_channel(struct circuit *circuit, const struct caller *caller, const struct packet *packet)
{
	const struct wire_word *body = (const void *)packet->body;

	switch (packet->header->type) {
	case PACKET_CLOSE:
		if (le32(packet->header->number) & CLOSE_HANDED_OVER)
			wf_connections_await_others(circuit);
		wf_circuit_end(circuit, WHARF_STATUS_PEER_CLOSED);
		break;
	case PACKET_RESET:
		if (is_peers_reset(&circuit->channel, packet))
			wf_circuit_lose(circuit, le64(body->word));
		else
			caller->loop->stats.dropped_forged++;
		break;
	case PACKET_RETIRE:
		wf_retire(circuit);
		break;
	case PACKET_TOO_LARGE:
		wf_circuit_fail(circuit, WHARF_STATUS_TIMEOUT, WHARF_CAUSE_MTU);
		break;
	case PACKET_REFUSE:
		take_refusal(circuit, packet->header);
		break;
	default:
		wf_path_take(circuit, caller->mbuf, packet);
	}
}

/* Returns false if the packet is a stray. */
static bool
take(struct circuit *circuit, const struct caller *caller, const struct packet *packet)
{
	const struct wire_header *header = packet->header;
	bool opening = circuit != NULL && !wf_channel_has_opened(&circuit->channel);
	bool known = circuit != NULL && wf_channel_is_from(&circuit->channel, header);

	if (opening && (header->type == PACKET_INCOMPATIBLE || header->type == PACKET_REFUSE)) {
		take_refusal(circuit, header);
		return true;
	}
	if (header->type == PACKET_INCOMPATIBLE)
		return circuit != NULL;
	if (known && header->type == PACKET_RETIRE && !wf_retire_consider(circuit, header)) {
		wf_path_check(circuit, caller->mbuf);
		return true;
	}
	/* Its sender repeats it until it hears that the channel is gone. */
	if (header->type == PACKET_CLOSE || header->type == PACKET_RETIRE)
		wf_caller_answer(caller, PACKET_RESET, 0);
	/* It has passed the ACCEPT, which must not now open a channel that the peer has freed. */
	if (opening && header->type == PACKET_RETIRE &&
	    circuit->channel.state == CHANNEL_CONFIRMING)
		wf_circuit_renew(circuit);
	if (known)
		take_on_channel(circuit, caller, packet);
	return known;
}

void
wf_admit_word(struct caller *caller, const struct packet *packet)
{
	struct wharf_loop *loop = caller->loop;
	struct circuit *circuit = wf_circuit_by_id(loop, le32(packet->header->receiver));
	bool needs_signature = packet->header->protection != PROTECTION_NONE ||
			       (circuit != NULL && circuit->channel.least_protection > 0);

	if (!needs_signature || wf_caller_verify(caller, packet) != NULL) {
		loop->stats.dropped_stray += !take(circuit, caller, packet);
		return;
	}
	loop->stats.dropped_forged++;
	if (circuit != NULL && packet->header->protection == PROTECTION_NONE)
		doubt_refusal(circuit, packet->header);
}
