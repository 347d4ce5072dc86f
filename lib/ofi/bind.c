/* What an endpoint is bound to, its address among them, and enabling it with those. */
#include "ofi/objects.h"

#include "base/array.h"

/*
 * Ids go round, so that a new endpoint does not get what was sent to one that has just closed.
 * A channel keeps a flow for each pair of them that it has seen, and has room for 65,536.
 */
#define ID_ROTATION 128

int
endpoint_wish(struct endpoint *endpoint, const void *name, size_t length)
{
	struct wharf_address address;

	if (endpoint->named)
		return refuse(FI_EOPBADSTATE, "the endpoint has its address already");
	if (!name_read(name, length, &address) || address.endpoint >= DEPTH_MAX ||
	    address_family(&address) != endpoint->domain->family)
		return refuse(FI_EINVAL, "that is not an address of the domain's format");
	endpoint->address = address;
	endpoint->has_wish = true;
	return 0;
}

static int
check_wish(const struct domain *domain, const struct wharf_address *wish)
{
	/* With `advertise=`, the address that it was opened with is not the one that it has. */
	const struct wharf_address places[] = {domain->address, wharf_loop_address(domain->loop)};

	for (size_t i = 0; i < COUNT_OF(places); i++) {
		if ((wish->port == 0 || wish->port == places[i].port) &&
		    (address_is_wild(wish) || address_same_host(wish, &places[i])))
			return 0;
	}
	return refuse(FI_EADDRNOTAVAIL,
		      "a domain's endpoints share one host and port, and this one's is port %u: "
		      "open a domain for each address",
		      places[1].port);
}

static uint32_t
choose_id(const struct endpoint *endpoint)
{
	struct domain *domain = endpoint->domain;
	uint32_t id = domain->next_id;

	if (endpoint->options.kind == WHARF_KIND_CONNECTED) {
		while (domain_endpoint(domain, domain->first_free_id) != NULL)
			domain->first_free_id++;
		return domain->first_free_id;
	}
	/* Those who are told only a host and a port call id 0. */
	if (endpoint->address.port != 0)
		id = endpoint->address.endpoint;
	while (endpoint->address.port == 0 && domain_endpoint(domain, id) != NULL)
		id++;
	domain->next_id = (id + 1) % ID_ROTATION;
	return id;
}

static int
take_id(struct endpoint *endpoint)
{
	struct domain *domain = endpoint->domain;
	uint32_t id = choose_id(endpoint);
	struct endpoint **endpoints;

	if (domain_endpoint(domain, id) != NULL)
		return refuse(FI_EADDRINUSE, "another endpoint of the domain has that address");
	endpoints = wf_array_reach(domain->endpoints, &domain->endpoint_room, id, sizeof(void *));
	if (endpoints == NULL)
		return -FI_ENOMEM;
	domain->endpoints = endpoints;
	domain->endpoints[id] = endpoint;
	endpoint->options.id = id;
	endpoint->address = wharf_loop_address(domain->loop);
	endpoint->address.endpoint = id;
	endpoint->named = true;
	return 0;
}

static int
give_name(struct endpoint *endpoint)
{
	struct domain *domain = endpoint->domain;
	int error;

	if (!endpoint->has_wish) {
		endpoint->address = domain->address;
		endpoint->address.port = domain->loop == NULL ? domain->address.port : 0;
	}
	error = domain_start(domain, &endpoint->address);
	if (error == 0)
		error = check_wish(domain, &endpoint->address);
	return error < 0 ? error : take_id(endpoint);
}

int
endpoint_name(struct endpoint *endpoint)
{
	int error;

	domain_lock(endpoint->domain);
	error = endpoint->named ? 0 : give_name(endpoint);
	domain_unlock(endpoint->domain);
	return error;
}

static int
bind_cq(struct endpoint *endpoint, struct cq *cq, uint64_t flags)
{
	const bool sides[SIDES] = {flags & FI_TRANSMIT, flags & FI_RECV};

	if ((flags & ~(FI_TRANSMIT | FI_RECV | FI_SELECTIVE_COMPLETION)) ||
	    !(sides[TRANSMIT] || sides[RECEIVE]))
		return refuse_flags(flags);
	for (enum side side = 0; side < SIDES; side++) {
		if (sides[side] && endpoint->cq[side] != NULL)
			return refuse(FI_EINVAL, "that direction has a completion queue already");
	}
	for (enum side side = 0; side < SIDES; side++) {
		if (!sides[side])
			continue;
		endpoint->cq[side] = cq;
		endpoint->forced_flags[side] = flags & FI_SELECTIVE_COMPLETION ? 0 : FI_COMPLETION;
		cq->users++;
	}
	return 0;
}

static int
bind_counter(struct endpoint *endpoint, struct counter *counter, uint64_t flags)
{
	static const uint64_t classes[] = {
		[WHARF_COUNTED_SENDS] = FI_SEND,
		[WHARF_COUNTED_RECEIVES] = FI_RECV,
		[WHARF_COUNTED_WRITES] = FI_WRITE,
		[WHARF_COUNTED_READS] = FI_READ,
		[WHARF_COUNTED_REMOTE_WRITES] = FI_REMOTE_WRITE,
		[WHARF_COUNTED_REMOTE_READS] = FI_REMOTE_READ,
	};
	uint64_t unknown = flags;

	for (size_t i = 0; i < COUNT_OF(classes); i++) {
		unknown &= ~classes[i];
		if ((flags & classes[i]) && endpoint->counters[i] != NULL)
			return refuse(FI_EINVAL, "those operations have a counter already");
	}
	if (unknown != 0)
		return refuse_flags(flags);
	for (size_t i = 0; i < COUNT_OF(classes); i++) {
		if (flags & classes[i]) {
			endpoint->counters[i] = counter;
			counter->users++;
		}
	}
	return 0;
}

static const struct domain *
domain_of(const struct fid *fid)
{
	switch (fid->fclass) {
	case FI_CLASS_CQ:
		return OBJECT(cq, fid)->domain;
	case FI_CLASS_CNTR:
		return OBJECT(counter, fid)->domain;
	case FI_CLASS_AV:
		return OBJECT(av, fid)->domain;
	case FI_CLASS_SRX_CTX:
		return endpoint_of(fid)->domain;
	default:
		return NULL;
	}
}

int
endpoint_bind(struct fid *fid, struct fid *other, uint64_t flags)
{
	struct endpoint *endpoint = endpoint_of(fid);

	if (other == NULL || other->fclass == FI_CLASS_EQ)
		return eq_bind(other, endpoint->domain->fabric, &endpoint->eq);
	if (endpoint->core != NULL)
		return refuse(FI_EOPBADSTATE, "the endpoint is enabled: bind before that");
	if (domain_of(other) != endpoint->domain)
		return refuse(domain_of(other) == NULL ? FI_EINVAL : FI_EDOMAIN,
			      "that is not a queue, counter, vector or context of its domain");
	if (other->fclass == FI_CLASS_CQ)
		return bind_cq(endpoint, OBJECT(cq, other), flags);
	if (other->fclass == FI_CLASS_CNTR)
		return bind_counter(endpoint, OBJECT(counter, other), flags);
	if (other->fclass == FI_CLASS_AV ? endpoint->av != NULL : endpoint->shared != NULL)
		return refuse(FI_EINVAL, "the endpoint has one of those already");
	if (other->fclass == FI_CLASS_SRX_CTX) {
		endpoint->shared = endpoint_of(other)->shared;
		endpoint_of(other)->users++;
	} else if (endpoint->options.kind != WHARF_KIND_CONNECTED) {
		endpoint->av = OBJECT(av, other);
		endpoint->av->users++;
	}
	return 0;
}

static int
check_bound(const struct endpoint *endpoint)
{
	uint64_t caps = endpoint->caps;

	if ((endpoint->cq[TRANSMIT] == NULL &&
	     (endpoint->cq[RECEIVE] == NULL || (caps & (FI_SEND | FI_READ | FI_WRITE)))) ||
	    (endpoint->cq[RECEIVE] == NULL && ((caps & FI_RECV) || endpoint->shared != NULL)))
		return refuse(FI_ENOCQ, "the endpoint needs a completion queue for each direction");
	if (endpoint->av == NULL && endpoint->options.kind != WHARF_KIND_CONNECTED)
		return refuse(FI_ENOAV, "the endpoint has no address vector: bind one");
	if (endpoint->shared == NULL && endpoint->needs_shared)
		return refuse(FI_EOPBADSTATE, "the endpoint has FI_SHARED_CONTEXT: bind one");
	return 0;
}

static void
change_demand(const struct endpoint *endpoint, int64_t sign)
{
	const uint32_t depths[SIDES] = {endpoint->options.send_depth,
					endpoint->options.receive_depth};

	for (enum side side = 0; side < SIDES; side++) {
		if (endpoint->cq[side] != NULL)
			endpoint->cq[side]->demand += sign * depths[side];
	}
}

/* Under the domain's lock. */
static int
open_core(struct endpoint *endpoint)
{
	struct wharf_endpoint_options options = endpoint->options;
	const struct cq *sends = endpoint->cq[TRANSMIT] ?: endpoint->cq[RECEIVE];
	int error = 0;

	for (size_t i = 0; i < COUNT_OF(options.counters); i++)
		options.counters[i] = endpoint->counters[i] ? endpoint->counters[i]->core : NULL;
	if (endpoint->cq[RECEIVE] != NULL)
		options.receive_cq = endpoint->cq[RECEIVE]->core;
	if (endpoint->shared != NULL)
		error = shared_join(endpoint, &options);
	if (error == 0)
		error = checked(wharf_endpoint_open(endpoint->domain->loop, sends->core, &options,
						    &endpoint->core));
	if (error < 0)
		return error;
	change_demand(endpoint, 1);
	if (endpoint->cq[TRANSMIT] != NULL)
		endpoint->queue[TRANSMIT] = endpoint->core;
	if (endpoint->cq[RECEIVE] != NULL && endpoint->shared == NULL)
		endpoint->queue[RECEIVE] = endpoint->core;
	return 0;
}

int
endpoint_enable(struct endpoint *endpoint)
{
	int error;

	if (endpoint->core != NULL)
		return 0;
	error = check_bound(endpoint) ?: endpoint_name(endpoint);
	if (error < 0)
		return error;
	domain_lock(endpoint->domain);
	error = open_core(endpoint);
	domain_unlock(endpoint->domain);
	return error;
}

/* Under the domain's lock. Its id may then be another's, so no completion may still have it. */
static void
close_core(struct endpoint *endpoint)
{
	struct domain *domain = endpoint->domain;
	bool enabled = endpoint->core != NULL;

	wharf_endpoint_close(endpoint->core);
	endpoint->core = NULL;
	change_demand(endpoint, enabled ? -1 : 0);
	for (enum side side = 0; side < SIDES; side++) {
		if (enabled && endpoint->cq[side] != NULL)
			cq_drain(endpoint->cq[side], endpoint);
	}
	if (endpoint->shared != NULL)
		shared_leave(endpoint);
	if (endpoint->named) {
		domain->endpoints[endpoint->options.id] = NULL;
		domain->first_free_id = MIN(domain->first_free_id, endpoint->options.id);
	}
}

void
endpoint_dismantle(struct endpoint *endpoint)
{
	struct domain *domain = endpoint->domain;

	pthread_mutex_lock(&domain->fabric->lock);
	connection_leave(endpoint);
	domain_lock(domain);
	close_core(endpoint);
	domain_unlock(domain);
	pthread_mutex_unlock(&domain->fabric->lock);

	eq_leave(endpoint->eq, &endpoint->facade.fid.fid);
	for (enum side side = 0; side < SIDES; side++) {
		if (endpoint->cq[side] != NULL)
			endpoint->cq[side]->users--;
	}
	for (size_t i = 0; i < COUNT_OF(endpoint->counters); i++) {
		if (endpoint->counters[i] != NULL)
			endpoint->counters[i]->users--;
	}
	if (endpoint->av != NULL)
		endpoint->av->users--;
}
