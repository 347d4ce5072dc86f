/*
 * The model of devices that move bytes. Only two things are given up for them: a direct request
 * may fail with its rail, and the part of a write that a broken fetch had brought comes again.
 */
#include "core/device.h"
#include "ledger.h"
#include "scenario.h"
#include "transport/packet.h"

void
offload_register(const struct host *host, struct iovec memory, uint32_t access, bool is_direct,
		 struct wharf_region **region)
{
	const struct wharf_region_options direct = {.size = sizeof(direct),
						    .flags = WHARF_REGION_DIRECT};
	int error = wharf_region_register(host->device, memory.iov_base, memory.iov_len, access,
					  is_direct ? &direct : NULL, region);

	if (error == -ENOMEM && is_direct && may_lack_pins(host))
		error = wharf_region_register(host->device, memory.iov_base, memory.iov_len, access,
					      NULL, region);
	MUST(error);
}

bool
may_lack_pins(const struct host *host)
{
	return host->pin_limit != 0 || wf_sim_stats(trial.network)->mover_refusals > 0;
}

static void
deregister_local(struct host *host)
{
	MUST(wharf_region_deregister(host->local_region));
	host->local_region = NULL;
	host->local_buffer = NULL;
}

/* A host has one at a time, so that some go while their requests are under way. */
void
offload_adopt(const struct request *request)
{
	struct host *host = request->endpoint->node->host;
	const struct buffer *buffer = &request->buffer;

	if (host->least_offload == 0 || buffer->length < host->least_offload || !chance(0.2))
		return;
	deregister_local(host);
	offload_register(host, (struct iovec){buffer->block, buffer->block_size}, 0, false,
			 &host->local_region);
	host->local_buffer = buffer;
}

bool
offload_has_let_go(struct host *host, const struct buffer *buffer)
{
	if (host->local_buffer == buffer)
		deregister_local(host);
	return host->least_offload == 0 ||
	       !wf_sim_is_pinned(host->device->link, buffer->block, buffer->block_size);
}

static bool
may_go_direct(const struct request *request)
{
	const struct host *far = request->pair->target->node->host;
	const struct atomic *atomic = &request->atomic;

	if (request->endpoint->node->host->least_offload == 0 || far->least_offload == 0)
		return false;
	/* A lease may outlast its key or its token, by as long as the news takes. */
	if (request->flaw == FLAW_STALE_KEY)
		return sim.plan.direct_chance > 0;
	if (request->flaw != FLAW_NONE && request->flaw != FLAW_ENDPOINT_TOKEN)
		return false;
	if (request->op == WHARF_OP_ATOMIC)
		return far->has_direct_cells && atomic->length == sizeof(uint64_t) &&
		       (atomic->op == WHARF_ATOMIC_ADD || atomic->op == WHARF_ATOMIC_COMPARE_SWAP);
	return request->range_count == 1 && request->ranges[0].region->is_direct &&
	       !(request->flags & (WHARF_IMMEDIATE | WHARF_NOTIFY | WHARF_NOTIFY_ADD));
}

bool
rail_explains(const struct request *request)
{
	const struct wharf_completion *completion = &request->completion;
	const struct sim_stats *stats = wf_sim_stats(trial.network);
	bool is_explained;

	if (sim.plan.has_key ||
	    completion->cause != (completion->status == WHARF_STATUS_REMOTE_ACCESS ?
					  WHARF_CAUSE_STALE :
					  WHARF_CAUSE_NONE) ||
	    !may_go_direct(request))
		return false;
	if (completion->status == WHARF_STATUS_REMOTE_ACCESS)
		is_explained = sim.is_disturbed && stats->pieces_refused > 0;
	else if (completion->status == WHARF_STATUS_TIMEOUT)
		is_explained = sim.is_disturbed && stats->rails_failed > 0;
	else
		is_explained = completion->status == WHARF_STATUS_ABORTED &&
			       (sim.is_disturbed || stats->rails_broken > 0);
	if (is_explained)
		sim.coverage->direct_failures[completion->status]++;
	return is_explained;
}

bool
may_land_again(const struct request *write)
{
	struct link *link = write->pair->target->node->host->device->link;

	sim.coverage->refetched_writes++;
	return wf_sim_nic_stats(link)->cut_short_ns >= write->posted_ns;
}

void
offload_check_node(const struct node *node, const struct wharf_loop_stats *stats)
{
	CHECK(stats->rails <= (sim.plan.has_key ? 0 : node->host->max_rails), "bounded memory",
	      "node %td has %" PRIu64 " rails", node - sim.nodes, stats->rails);
	sim.coverage->waiting_loans += stats->rails > 0 && ledger_has_waiting_loan(node->loop);
}

void
offload_count_frames(const struct sim_datagram *datagram)
{
	const uint8_t *at = datagram->bytes + sizeof(struct wire_header);
	const uint8_t *end = datagram->bytes + datagram->length - WIRE_CHECKSUM_SIZE;
	const struct wire_frame *frame;

	if (datagram->bytes[0] != PACKET_FRAMES || sim.plan.has_key)
		return;
	for (; at < end && (frame = wf_frame_at(at, end)) != NULL; at = wf_frame_end(frame)) {
		if (frame->type == FRAME_REPAY && frame->code <= SUBJECT_WRITE)
			sim.coverage->loans_taken[frame->code]++;
		else if (frame->type == FRAME_REPAY)
			sim.coverage->loans_declined++;
		else if (frame->type == FRAME_LEASE && frame->code != 0)
			sim.coverage->leases_given++;
		else if (frame->type == FRAME_LEASE)
			sim.coverage->leases_withdrawn++;
	}
}
