/* A LEASE frame says how one slot stands, so those that are late or repeated do no harm. */
#include "core/offload/lease.h"

#include "base/memory.h"
#include "core/flow/encode.h"
#include "core/region.h"

#define LEASE_RIGHTS (WHARF_ACCESS_READ | WHARF_ACCESS_WRITE | WHARF_ACCESS_ATOMIC)
/* A larger region is leased in parts, since mlx5 binds no longer a window. */
#define LEASE_BYTES_MAX (UINT64_C(2) << 30)
/* After a window was refused, which may have taken long. */
#define RETRY_AFTER (10 * MILLISECOND)

static uint64_t
key_of(const struct flow *flow, uint64_t key)
{
	return wf_mix(flow->link.key) ^ key;
}

struct lease *
wf_lease_find(const struct leases *leases, const struct flow *flow, uint64_t key, uint64_t offset)
{
	TABLE_EACH_WITH_KEY(link, &leases->table, key_of(flow, key)) {
		struct lease *lease = OWNER(link, struct lease, link);

		if (lease->flow == flow && offset - lease->remote.offset < lease->length)
			return lease;
	}
	return NULL;
}

static void
enter(struct leases *leases, struct lease *lease, struct flow *flow)
{
	lease->flow = flow;
	wf_table_insert(&leases->table, &lease->link, key_of(flow, lease->remote.key));
}

static void
vacate(struct leases *leases, struct lease *lease)
{
	wf_table_remove(&leases->table, &lease->link);
	*lease = (struct lease){.version = lease->version};
}

bool
wf_leases_create(struct track *track)
{
	track->leases = calloc(1, sizeof(*track->leases));
	return track->leases != NULL;
}

void
wf_leases_free(struct track *track)
{
	wf_table_free(&track->leases->table);
	wf_free_secret(track->leases, sizeof(*track->leases));
	track->leases = NULL;
}

/* The lender */

static void
announce(const struct track *track, struct lease *lease)
{
	wf_flow_note(lease->flow,
		     (struct span){.kind = SPAN_LEASE,
				   .number = track->serial,
				   .length = (uint16_t)(lease - track->leases->slots),
				   .offset = ++lease->version},
		     true);
}

static void
open_window(struct track *track, struct lease *lease)
{
	struct exposure exposure = {.pin = wf_pin_find(wf_track_loop(track), lease->base,
						       lease->length,
						       lease->rights != WHARF_ACCESS_READ)};

	if (wf_track_open_window(track, &exposure, lease->base, lease->length, lease->rights)) {
		lease->exposure = exposure;
		lease->window = *exposure.window;
		announce(track, lease);
	} else if (track->rail != NULL) {
		vacate(track->leases, lease);
		track->leases->gives_at = wf_track_loop(track)->now + RETRY_AFTER;
	}
}

void
wf_lease_give(struct flow *flow, const struct access *access)
{
	const struct wharf_loop *loop = wf_flow_loop(flow);
	const struct grant *grant = wf_access_grant(flow->circuit, access);
	struct track *track;
	struct lease *lease;
	uint32_t rights;
	uint64_t start;

	/* Its endpoint would not see the requests. */
	if (grant == NULL || !grant->direct || flow->in.overseen || !flow->in.admitted)
		return;
	/* An access of no bytes may be just past the last. */
	start = RTE_MIN(access->one.offset - grant->first, grant->length - 1);
	start = RTE_ALIGN_FLOOR(start, LEASE_BYTES_MAX);
	rights = grant->rights & LEASE_RIGHTS &
		 ~(loop->device->mover->has_atomics ? 0 : WHARF_ACCESS_ATOMIC);
	track = rights == 0 ? NULL : wf_track_to_lend(flow, PURPOSE_LEASES);
	if (track == NULL || track->leases->table.count == WIRE_LEASES_MAX ||
	    loop->now < track->leases->gives_at ||
	    wf_lease_find(track->leases, flow, grant->link.key, grant->first + start) != NULL)
		return;
	for (lease = track->leases->slots; lease->flow != NULL; lease++)
		continue;
	lease->remote =
		(struct wharf_remote){grant->link.key, access->one.token, grant->first + start};
	lease->length = RTE_MIN(grant->length - start, LEASE_BYTES_MAX);
	lease->rights = rights;
	lease->base = grant->base + start;
	enter(track->leases, lease, flow);
	if (track->joined)
		open_window(track, lease);
}

static void
joined(struct track *track)
{
	for (size_t i = 0; i < WIRE_LEASES_MAX && track->rail != NULL; i++) {
		if (track->leases->slots[i].flow != NULL)
			open_window(track, &track->leases->slots[i]);
	}
}

static void
withdraw(struct track *track, struct lease *lease)
{
	if (lease->exposure.window != NULL)
		announce(track, lease);
	wf_track_close_window(track, &lease->exposure);
	vacate(track->leases, lease);
}

void
wf_leases_withdraw(struct flow *flow)
{
	struct railway *railway = flow->circuit->railway;

	if (railway == NULL || railway->lent[PURPOSE_LEASES].rail == NULL)
		return;
	TABLE_EACH(link, &railway->lent[PURPOSE_LEASES].leases->table) {
		if (OWNER(link, struct lease, link)->flow == flow)
			withdraw(&railway->lent[PURPOSE_LEASES], OWNER(link, struct lease, link));
	}
}

static void
revoke_leases(struct track *track, uint64_t key)
{
	TABLE_EACH(link, &track->leases->table) {
		if (OWNER(link, struct lease, link)->remote.key == key)
			withdraw(track, OWNER(link, struct lease, link));
	}
}

static void
clear(struct track *track, enum wharf_status status)
{
	RTE_SET_USED(status);
	TABLE_EACH(link, &track->leases->table)
		wf_track_close_window(track, &OWNER(link, struct lease, link)->exposure);
	wf_leases_free(track);
}

const struct track_ops wf_lease_ops = {
	.rights = LEASE_RIGHTS,
	.prepare = wf_leases_create,
	.joined = joined,
	.clear = clear,
	.revoke = revoke_leases,
};

bool
wf_lease_write(struct composer *composer, const struct span *span)
{
	const struct flow *flow = span->owner;
	const struct track *track = &flow->circuit->railway->lent[PURPOSE_LEASES];
	const struct lease *lease;
	struct wire_lease *frame;

	if (track->rail == NULL || track->serial != span->number)
		return true;
	lease = &track->leases->slots[span->length];
	if (lease->version != span->offset)
		return true;
	frame = wf_compose_note(composer, span, FRAME_LEASE, lease->rights, sizeof(*frame));
	if (frame == NULL)
		return false;
	frame->slot = le32(span->length);
	frame->version = le32(lease->version);
	frame->place = wf_wire_place(&lease->remote);
	frame->length = le64(lease->length);
	frame->window = (struct wire_window){le32(track->serial), le32(lease->window.key),
					     le64(lease->window.address)};
	return true;
}

/* The borrower */

static void
give_back(struct leases *leases, struct lease *lease)
{
	/* Its next request may have been waiting to use this. */
	wf_flow_wake(lease->flow);
	vacate(leases, lease);
}

enum verdict
wf_lease_take(struct flow *flow, const struct wire_lease *frame)
{
	struct track *track =
		wf_track_borrowed(flow->circuit, PURPOSE_LEASES, le32(frame->window.rail));
	const struct wire_place *place = &frame->place;
	struct lease *former;
	struct lease *lease;

	if (le32(frame->slot) >= WIRE_LEASES_MAX)
		return FRAME_MALFORMED;
	if (track == NULL)
		return FRAME_TAKEN;
	lease = &track->leases->slots[le32(frame->slot)];
	if (wf_ahead(le32(frame->version), lease->version) <= 0)
		return FRAME_TAKEN;
	if (lease->flow != NULL)
		give_back(track->leases, lease);
	lease->version = le32(frame->version);
	if (frame->frame.code == 0)
		return FRAME_TAKEN;
	/* This has overtaken the frame that withdraws it. */
	former = wf_lease_find(track->leases, flow, le64(place->key), le64(place->offset));
	if (former != NULL)
		give_back(track->leases, former);
	lease->remote =
		(struct wharf_remote){le64(place->key), le64(place->token), le64(place->offset)};
	lease->length = le64(frame->length);
	lease->rights = frame->frame.code;
	lease->window = (struct window){le64(frame->window.address), le32(frame->window.key)};
	enter(track->leases, lease, flow);
	flow->out.offload |= OFFLOAD_LEASED;
	return FRAME_TAKEN;
}

void
wf_leases_forget(struct leases *leases, const struct flow *flow)
{
	TABLE_EACH(link, &leases->table) {
		if (OWNER(link, struct lease, link)->flow == flow)
			vacate(leases, OWNER(link, struct lease, link));
	}
}
