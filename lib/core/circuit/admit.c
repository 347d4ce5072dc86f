/* What greetings do to a loop's circuits. */
#include "core/circuit/alias.h"
#include "core/circuit/caller.h"
#include "core/circuit/path.h"
#include "core/flow/outbound.h"
#include "core/progress/output.h"

/* False if there is no memory. */
static bool
open_circuit(struct circuit *circuit, const struct greeting *greeting, const struct caller *caller)
{
	struct wharf_loop *loop = circuit->loop;

	if (!wf_channel_open(&circuit->channel, greeting)) {
		loop->stats.dropped_no_memory++;
		return false;
	}
	wf_path_adopt(circuit, caller->mbuf);
	/* A mover would carry a protected channel's bytes in the clear. */
	if (circuit->channel.shield == NULL)
		circuit->mover = greeting->lossless ? loop->pipes.hub->mover : loop->device->mover;
	loop->stats.channels_lossless += greeting->lossless;
	circuit->serial = ++loop->gate.serial;
	circuit->channel.quiet_since = loop->now;
	loop->stats.channels_signed += greeting->protection == PROTECTION_SIGNED;
	loop->stats.channels_encrypted += greeting->protection == PROTECTION_ENCRYPTED;
	wf_routes_review(circuit);
	wf_circuit_touch(circuit);
	return true;
}

static void
challenge(const struct caller *caller, const struct greeting *greeting)
{
	struct wharf_loop *loop = caller->loop;
	struct rte_mbuf *mbuf = wf_output_allocate(loop);

	if (mbuf != NULL)
		wf_output_add(loop, mbuf, &caller->route,
			      wf_gate_challenge(&loop->gate, &loop->transport, &caller->address,
						greeting, loop->now,
						rte_pktmbuf_mtod(mbuf, void *)));
	else
		wf_output_count_unsent(loop);
}

static void
answer(struct circuit *circuit)
{
	if (!wf_output_greeting(circuit))
		wf_output_count_unsent(circuit->loop);
}

static void
deny(const struct caller *caller, enum wire_refusal refusal)
{
	caller->loop->stats.channels_denied++;
	wf_caller_answer(caller, PACKET_REFUSE, refusal);
}

static void
turn_away(const struct caller *caller)
{
	caller->loop->stats.dropped_stray++;
	wf_caller_answer(caller, PACKET_INCOMPATIBLE, 0);
}

/* What a greeting needs to take a circuit over, or to put it out. */
static uint8_t
protection_needed(const struct channel *channel)
{
	if (wf_channel_has_opened(channel))
		return RTE_MIN(channel->protection, (uint8_t)PROTECTION_SIGNED);
	return RTE_MAX(channel->protection, channel->least_protection);
}

/*
 * An address names one loop. Channels to the last one there are reset as soon as they are used,
 * unless it has moved: those would take it what is meant for the newcomer.
 */
static void
displace_moved(const struct wharf_address *address, const struct caller *caller,
	       const struct greeting *greeting)
{
	struct wharf_loop *loop = caller->loop;

	for (uint32_t traffic_class = 0; traffic_class <= WIRE_CLASS_MAX; traffic_class++) {
		struct circuit *circuit = wf_circuit_find(loop, address, traffic_class);

		if (circuit == NULL || !wf_channel_has_opened(&circuit->channel) ||
		    circuit->channel.remote_identity == greeting->identity ||
		    greeting->protection < protection_needed(&circuit->channel) ||
		    wf_path_leads_to(circuit, caller->mbuf) ||
		    !wf_gate_admits(&loop->gate, &caller->address, greeting, circuit->serial,
				    loop->now))
			continue;
		circuit = wf_circuit_lose(circuit, greeting->identity);
		if (circuit != NULL)
			wf_path_adopt(circuit, caller->mbuf);
	}
}

static bool
both_have_key(const struct channel *channel, const struct wire_signature *theirs)
{
	const struct shared_key *key = wf_channel_key(channel);

	return key != NULL && (le32(theirs->ids[0]) == key->id || le32(theirs->ids[1]) == key->id);
}

/* Whether the channel came of this very CONFIRM, and its answer can still be signed and read. */
static bool
has_accepted(const struct channel *channel, const struct greeting *greeting)
{
	return channel->ids.theirs == greeting->channel &&
	       channel->remote_identity == greeting->identity &&
	       (channel->shield == NULL || both_have_key(channel, greeting->signature));
}

/* Two sides that open at once may have chosen different keys. One must wait for its ACCEPT. */
static bool
has_better_key(const struct channel *channel, const struct greeting *greeting)
{
	return channel->shield != NULL && wf_channel_key(channel) != NULL &&
	       channel->shield->key_id > greeting->key->id;
}

/* The same if they may have chosen different links: the peer could take what we have offered. */
static bool
has_better_offer(const struct channel *channel, const struct greeting *greeting)
{
	return channel->has_offered_lossless && !greeting->lossless;
}

/* NULL if the host may have no more, or there is no memory. */
static struct circuit *
create_called(const struct wharf_address *address, const struct caller *caller,
	      const struct greeting *greeting)
{
	struct wharf_loop *loop = caller->loop;
	struct circuit *circuit;

	if (!wf_ledger_admits(&loop->ledger, address, wf_loop_spares(loop, greeting->protection))) {
		loop->stats.over_limit++;
		wf_caller_answer(caller, PACKET_REFUSE, REFUSAL_LIMIT);
		return NULL;
	}
	circuit = wf_circuit_create(loop, address, greeting->traffic_class);
	loop->stats.dropped_no_memory += circuit == NULL;
	if (circuit != NULL) {
		circuit->called = true;
		wf_account_charge(circuit->account, RESOURCE_CHANNELS, 1);
	}
	return circuit;
}

static void
learn_site(struct channel *channel, const struct caller *caller)
{
	if (channel->shield != NULL)
		channel->shield->sites[DIRECTION_OUT] = wf_caller_site(caller);
}

/* `circuit` is ours to that address that is opening, if there is one. */
static void
accept_caller(struct circuit *circuit, const struct wharf_address *address,
	      const struct caller *caller, const struct greeting *greeting)
{
	bool is_new = circuit == NULL;

	if (is_new)
		circuit = create_called(address, caller, greeting);
	if (circuit == NULL)
		return;
	wf_circuit_protect(circuit, greeting->protection);
	learn_site(&circuit->channel, caller);
	caller->loop->stats.dropped_no_memory += circuit->channel.broken;
	if (!circuit->channel.broken && open_circuit(circuit, greeting, caller)) {
		answer(circuit);
		displace_moved(address, caller, greeting);
	} else if (is_new) {
		wf_circuit_end(circuit, WHARF_STATUS_FLUSHED);
	}
}

/*
 * If both sides open at once, each takes the other's CONFIRM as the answer to its
 * own, and they end up with one channel. A loop that greets itself does the same.
 */
static void
confirm(const struct caller *caller, const struct greeting *greeting)
{
	struct wharf_loop *loop = caller->loop;
	const struct wharf_address address =
		wf_alias_of_caller(loop, &caller->address, &caller->route, greeting->identity);
	struct circuit *circuit = wf_circuit_find(loop, &address, greeting->traffic_class);
	bool open = circuit != NULL && wf_channel_has_opened(&circuit->channel);

	if (circuit != NULL && greeting->protection < protection_needed(&circuit->channel)) {
		deny(caller, protection_needed(&circuit->channel));
	} else if (open && has_accepted(&circuit->channel, greeting)) {
		answer(circuit);
	} else if (!wf_gate_admits(&loop->gate, &caller->address, greeting,
				   open ? circuit->serial : 0, loop->now)) {
		challenge(caller, greeting);
	} else if (open || circuit == NULL ||
		   !(has_better_key(&circuit->channel, greeting) ||
		     has_better_offer(&circuit->channel, greeting))) {
		accept_caller(open ? wf_circuit_lose(circuit, greeting->identity) : circuit,
			      &address, caller, greeting);
	}
}

/* A client hears only from those that it has sent to. */
static bool
is_welcome(struct wharf_loop *loop, const struct wharf_address *from)
{
	/* A peer that has been waiting for this program must not find it half started. */
	if (loop->closing || (!loop->has_had_endpoint && !loop->raw_wanted))
		return false;
	return loop->listening || wf_circuit_find(loop, from, CLASS_ANY) != NULL ||
	       wf_peers_welcome(loop, from);
}

/* Our own greetings are authentic too, and must not pass for those of whoever is at `address`. */
static bool
is_reflected(const struct caller *caller, const struct greeting *greeting,
	     struct wharf_address address)
{
	return caller->is_signed && greeting->identity == caller->loop->transport.identity &&
	       !wf_caller_is_here(caller, &address);
}

/* What we send to ourselves may come back by way of a NAT, from any address. */
static struct wharf_address
address_behind(const struct caller *caller, const struct greeting *greeting)
{
	const struct circuit *own = wf_circuit_by_id(caller->loop, greeting->channel);

	return own != NULL && !wf_caller_is_here(caller, &caller->address) ?
		       wf_alias_plain(own->address) :
		       caller->address;
}

static void
take_request(struct caller *caller, const struct packet *packet, struct greeting *greeting)
{
	struct wharf_loop *loop = caller->loop;

	greeting->key = wf_caller_verify(caller, packet);
	greeting->lossless &= caller->route.pipe != NULL && !loop->impair.active;
	if (greeting->protection != PROTECTION_NONE && greeting->key == NULL) {
		loop->stats.dropped_forged++;
		deny(caller, REFUSAL_KEY);
	} else if (is_reflected(caller, greeting, address_behind(caller, greeting))) {
		loop->stats.dropped_forged++;
	} else if (greeting->protection < loop->transport.least_protection) {
		deny(caller, loop->transport.least_protection);
	} else if (packet->header->type == PACKET_HELLO) {
		challenge(caller, greeting);
	} else {
		confirm(caller, greeting);
	}
}

static void
take_answer(struct circuit *circuit, struct caller *caller, const struct packet *packet,
	    struct greeting *greeting)
{
	struct channel *channel = &circuit->channel;

	greeting->key = wf_caller_verify(caller, packet);
	greeting->lossless &= channel->has_offered_lossless;
	if ((greeting->protection != PROTECTION_NONE && greeting->key == NULL) ||
	    !wf_channel_is_answered_by(channel, greeting) ||
	    is_reflected(caller, greeting, wf_alias_plain(circuit->address))) {
		circuit->loop->stats.dropped_forged++;
	} else if (packet->header->type == PACKET_ACCEPT) {
		open_circuit(circuit, greeting, caller);
	} else {
		learn_site(channel, caller);
		circuit->refused_since = NEVER;
		wf_path_adopt(circuit, caller->mbuf);
		wf_channel_challenged(channel, greeting, circuit->loop->now);
		wf_circuit_touch(circuit);
	}
}

void
wf_admit_greeting(struct caller *caller, const struct packet *packet)
{
	struct wharf_loop *loop = caller->loop;
	enum packet_type type = packet->header->type;
	bool asks = type == PACKET_HELLO || type == PACKET_CONFIRM;
	struct circuit *circuit = wf_circuit_by_id(loop, le32(packet->header->receiver));
	struct greeting greeting;
	enum greeting_fault fault = wf_greeting_read(packet, &greeting);

	if (fault == GREETING_MALFORMED)
		loop->stats.dropped_malformed++;
	else if (asks ? !is_welcome(loop, &caller->address) : circuit == NULL)
		loop->stats.dropped_stray++;
	else if (asks && fault == GREETING_INCOMPATIBLE)
		turn_away(caller);
	else if (asks)
		take_request(caller, packet, &greeting);
	else if (wf_channel_has_opened(&circuit->channel))
		loop->stats.dropped_duplicate++;
	else if (fault == GREETING_SOUND)
		take_answer(circuit, caller, packet, &greeting);
	else if (circuit->channel.least_protection == 0 || wf_caller_verify(caller, packet) != NULL)
		wf_circuit_end(circuit, WHARF_STATUS_INCOMPATIBLE);
	else
		loop->stats.dropped_forged++;
}
