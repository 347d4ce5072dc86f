#include "core/circuit/caller.h"

#include "base/address.h"
#include "core/pipe/pipes.h"
#include "core/progress/output.h"

static struct caller
caller_of(struct wharf_loop *loop, const struct rte_mbuf *mbuf)
{
	struct queue *queue = loop->queue;
	struct caller caller = {.loop = loop,
				.mbuf = mbuf,
				.header = rte_pktmbuf_mtod(mbuf, const struct wire_header *),
				.called = queue->address};

	wf_received_from(loop, mbuf, &caller.address, &caller.route);
	if (queue->has_every_address) {
		caller.called = queue->ops->origin(&caller.route);
		caller.called.port = queue->address.port;
	}
	return caller;
}

const struct shared_key *
wf_caller_verify(struct caller *caller, const struct packet *packet)
{
	const struct shield_common *shields = caller->loop->transport.shields;
	const struct shared_key *key = NULL;

	if (shields != NULL && packet->header->protection != PROTECTION_NONE)
		key = wf_keyring_verify(&shields->keyring, packet);
	caller->is_signed = key != NULL;
	return key;
}

uint64_t
wf_caller_site(const struct caller *caller)
{
	return wf_address_hash(&caller->called, caller->loop->device->site);
}

bool
wf_caller_is_here(const struct caller *caller, const struct wharf_address *address)
{
	const struct wharf_loop *loop = caller->loop;

	if (loop->queue->has_every_address && wf_address_is_loopback(address))
		return address->port == caller->called.port;
	return wf_address_equal(address, &caller->called) ||
	       wf_address_equal(address, &loop->queue->address) ||
	       wf_address_equal(address, &loop->address);
}

void
wf_caller_answer(const struct caller *caller, enum packet_type type, uint32_t number)
{
	const struct word answer = {.type = type,
				    .ids = wf_packet_ids(caller->header),
				    .number = number,
				    .word = caller->loop->transport.identity,
				    .is_signed = caller->is_signed,
				    .site = wf_caller_site(caller)};

	wf_output_word(caller->loop, &caller->route, &answer);
}

void
wf_admit(struct wharf_loop *loop, const struct rte_mbuf *mbuf, const struct packet *packet)
{
	struct caller caller = caller_of(loop, mbuf);

	if (packet->header->type <= PACKET_ACCEPT)
		wf_admit_greeting(&caller, packet);
	else
		wf_admit_word(&caller, packet);
}

void
wf_admit_stray(struct wharf_loop *loop, const struct rte_mbuf *mbuf)
{
	struct caller caller = caller_of(loop, mbuf);

	loop->stats.dropped_stray++;
	caller.is_signed = caller.header->protection != PROTECTION_NONE;
	/* A stranger is never sent more than it sent. */
	if (mbuf->data_len >= wf_word_size(caller.is_signed))
		wf_caller_answer(&caller, PACKET_RESET, 0);
}
