/*
 * The model of tokens that end. A region is registered once more for them, so that its
 * writes and reads may come under a token that a send revokes, or that its owner replaces.
 */
#include "scenario.h"

static void
issue(struct region *region)
{
	struct grant *grant = allocate(1, sizeof(*grant));

	grant->older = region->grant;
	grant->region = region;
	grant->remote = wharf_region_remote(region->revocable);
	region->grant = grant;
}

struct grant *
grant_of(const struct pair *pair, struct region *region)
{
	if (region->revocable == NULL) {
		bool is_revocable = !sim.plan.has_no_revokers;

		offload_register(pair->target->node->host, region->buffer.pieces[0],
				 ALL_ACCESS | (is_revocable ? WHARF_ACCESS_INVALIDATE : 0),
				 region->is_direct && !is_revocable, &region->revocable);
		issue(region);
	}
	return region->grant;
}

void
grant_end(struct pair *pair, struct grant *grant)
{
	observe(pair);
	if (grant->dead_at == 0)
		grant->dead_at = next_moment();
}

void
grant_renew(struct pair *pair)
{
	struct region *region = *ONE_OF(pair->regions, PAIR_REGIONS);
	struct grant *grant = grant_of(pair, region);

	trace("pair %td renews a token", pair - sim.pairs);
	MUST(wharf_region_renew(region->revocable));
	grant->is_renewed = true;
	grant_end(pair, grant);
	issue(region);
}

static void
check_use(const struct request *request)
{
	const struct grant *grant = request->grant;
	bool is_refused =
		request->completion.cause == WHARF_CAUSE_TOKEN && request->flaw == FLAW_NONE;
	bool may_be_dead = grant->is_renewed;

	CHECK(!has_succeeded(request) || grant->dead_at == 0 || grant->dead_at > request->posted_at,
	      "revocation", "%s had a token that had gone", describe(request));
	for (const struct request *revoker = request->pair->oldest; revoker != NULL;
	     revoker = revoker->next_in_pair) {
		if (revoker == request || revoker->op != WHARF_OP_SEND || revoker->grant != grant)
			continue;
		may_be_dead |= revoker->completion.effect != WHARF_EFFECT_NONE;
		CHECK(!has_succeeded(request) || !has_succeeded(revoker) ||
			      (request->op != WHARF_OP_SEND && !must_follow(request, revoker)),
		      "revocation", "%s had the token that %s revoked", describe(request),
		      describe(revoker));
	}
	CHECK(!is_refused || may_be_dead, "revocation", "%s had a token that nothing had ended",
	      describe(request));
	sim.coverage->revoked_accesses += is_refused && !grant->is_renewed;
}

void
grants_check(const struct pair *pair)
{
	for (const struct request *request = pair->oldest; request != NULL;
	     request = request->next_in_pair)
		if (request->grant != NULL)
			check_use(request);
}
