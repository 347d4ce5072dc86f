#include "core/circuit/retire.h"

#include "core/offload/offload.h"
#include "core/progress/output.h"

void
wf_retire_trim(struct circuit *circuit)
{
	TABLE_EACH(link, &circuit->flows)
		wf_flow_trim(OWNER(link, struct flow, link));
}

/* Whether nothing is held, in flight or watched. */
static bool
is_unused(struct circuit *circuit)
{
	/* Raw datagrams go by a circuit's route, and it does not see them. */
	if (circuit->channel.awaited > 0 || !wf_circuit_drained(circuit) ||
	    circuit->loop->raw_wanted || (circuit->railway != NULL && wf_railway_is_used(circuit)))
		return false;
	TABLE_EACH(link, &circuit->flows) {
		const struct inbound *in = &OWNER(link, struct flow, link)->in;

		if (!wf_list_empty(&in->held) || !wf_list_empty(&in->charged))
			return false;
	}
	return true;
}

void
wf_retire_ask(struct circuit *circuit)
{
	circuit->channel.overdue = false;
	if (!is_unused(circuit)) {
		wf_channel_doubt(&circuit->channel, circuit->loop->now);
		return;
	}
	/* The next request presents its token again, as it must if it goes on a new channel. */
	TABLE_EACH(link, &circuit->flows) {
		struct flow *flow = OWNER(link, struct flow, link);

		flow->out.has_token = false;
		if (flow->endpoint != NULL && flow->endpoint->last_flow == flow)
			flow->endpoint->last_flow = NULL;
	}
	wf_channel_retire(&circuit->channel, circuit->loop->now);
}

/* Any new packet tells the peer, and makes every copy of its RETIRE void. */
static void
refuse(struct circuit *circuit)
{
	circuit->channel.probe_due = true;
	wf_circuit_touch(circuit);
	/* One that has itself asked sends no packets of frames, except for this PING. */
	if (circuit->channel.state == CHANNEL_RETIRING && !wf_output_ping(circuit))
		wf_output_count_unsent(circuit->loop);
}

bool
wf_retire_consider(struct circuit *circuit, const struct wire_header *header)
{
	struct channel *channel = &circuit->channel;
	bool unused = channel->state == CHANNEL_RETIRING || is_unused(circuit);

	/* With any other number, a packet may since have let the peer send requests again. */
	if (le32(header->number) == (uint32_t)channel->next_packet && unused)
		return true;
	/* Probably our last acknowledgement was lost, which should not cost another idle period. */
	channel->overdue |= unused;
	refuse(circuit);
	return false;
}

struct circuit *
wf_retire(struct circuit *circuit)
{
	struct wharf_loop *loop = circuit->loop;

	loop->stats.channels_retired++;
	if (!loop->listening) {
		TABLE_EACH(link, &circuit->flows)
			wf_peer_welcome(loop, OWNER(link, struct flow, link)->peer);
	}
	if (circuit->channel.awaited == 0) {
		wf_circuit_end(circuit, WHARF_STATUS_FLUSHED);
		return NULL;
	}
	TABLE_EACH(link, &circuit->flows)
		wf_flow_renew(OWNER(link, struct flow, link));
	circuit->path = (struct path){0};
	wf_circuit_renew(circuit);
	return circuit;
}
