/* Address vectors. In both types an fi_addr_t is an index, into an array of the loop's peers. */
#include <ctype.h>
#include <netdb.h>
#include <search.h>
#include <stdio.h>

#include "ofi/objects.h"

struct member {
	wharf_peer_t peer; /* First, so that a peer can stand for a member in a search. */
	fi_addr_t index;
	size_t insertions;
};

/* One call's addresses. `get` is false for one that is not an address. */
struct batch {
	bool (*get)(const struct batch *batch, size_t index, struct wharf_address *address);
	size_t count;
	int family;
	const char *names;
	const char *node;
	const char *service;
	size_t services;
};

static int
compare(const void *a, const void *b)
{
	const wharf_peer_t *peers[] = {a, b};

	return (*peers[0] > *peers[1]) - (*peers[0] < *peers[1]);
}

static struct member *
find(const struct av *av, wharf_peer_t peer)
{
	struct member **found = tfind(&peer, &av->by_peer, compare);

	return found == NULL ? NULL : *found;
}

fi_addr_t
av_source(const struct av *av, wharf_peer_t peer)
{
	const struct member *member = find(av, peer);

	return member == NULL ? FI_ADDR_NOTAVAIL : member->index;
}

static bool
grow(struct av *av)
{
	struct peers *old = av->peers;
	size_t room = old == NULL ? 64 : 2 * old->room;
	struct peers *peers = calloc(1, sizeof(*peers) + room * sizeof(peers->at[0]));

	if (peers == NULL)
		return false;
	peers->smaller = old;
	peers->room = room;
	for (size_t i = 0; old != NULL && i < old->room; i++)
		peers->at[i] = old->at[i];
	av->peers = peers;
	return true;
}

/* The domain's vectors share the loop's table. */
static void
release(struct domain *domain, wharf_peer_t peer)
{
	LIST_EACH(link, &domain->avs) {
		if (find(OWNER(link, struct av, link), peer) != NULL)
			return;
	}
	wharf_peer_remove(domain->loop, peer);
}

static struct member *
admit(struct av *av, wharf_peer_t peer)
{
	struct member *member = malloc(sizeof(*member));

	while (av_peer(av, av->first_free) != WHARF_PEER_ANY)
		av->first_free++;
	if (member != NULL)
		*member = (struct member){.peer = peer, .index = av->first_free};
	if (member == NULL || (av->first_free == av->peers->room && !grow(av)) ||
	    tsearch(member, &av->by_peer, compare) == NULL) {
		free(member);
		release(av->domain, peer);
		return NULL;
	}
	av->peers->at[member->index] = peer;
	return member;
}

static int
insert_one(struct av *av, const struct wharf_address *address, fi_addr_t *index)
{
	struct domain *domain = av->domain;
	struct member *member;
	wharf_peer_t peer;
	int error;

	domain_lock(domain);
	error = domain_start(domain, &domain->address);
	if (error == 0)
		error = checked(wharf_peer_insert_address(domain->loop, address, NULL, &peer));
	if (error == 0 && (member = find(av, peer) ?: admit(av, peer)) == NULL)
		error = -FI_ENOMEM;
	if (error == 0) {
		member->insertions++;
		*index = member->index;
	}
	domain_unlock(domain);
	return error;
}

static int
insert(struct fid_av *fid, struct batch batch, fi_addr_t *indices, uint64_t flags, void *context)
{
	struct av *av = OBJECT(av, fid);
	struct event event = {.kind = FI_AV_COMPLETE, .about = {&fid->fid, context, 0}};
	int inserted = 0;

	if (flags & ~(FI_MORE | (av->reports ? 0 : FI_SYNC_ERR)))
		return refuse_flags(flags);
	if (((flags & FI_SYNC_ERR) && context == NULL) || batch.count > INT_MAX)
		return refuse(FI_EINVAL, "FI_SYNC_ERR has no array, or the count is absurd");
	if (av->reports && av->eq == NULL)
		return refuse(FI_ENOEQ, "the address vector has FI_EVENT: bind an event queue");
	batch.family = av->domain->family;
	for (size_t i = 0; i < batch.count; i++) {
		fi_addr_t index = FI_ADDR_NOTAVAIL;
		struct wharf_address address;

		event.error =
			batch.get(&batch, i, &address) ?
				-insert_one(av, &address, &index) :
				-refuse(FI_EINVAL, "address %zu is not one of the domain's", i);
		event.about.data = i;
		inserted += event.error == 0;
		if (indices != NULL)
			indices[i] = index;
		if (flags & FI_SYNC_ERR)
			((int *)context)[i] = event.error;
		if (av->reports && event.error != 0 && eq_report(av->eq, &event) < 0)
			return -FI_ENOMEM;
	}
	event.error = 0;
	event.about.data = inserted;
	return av->reports ? eq_report(av->eq, &event) : inserted;
}

static bool
get_name(const struct batch *batch, size_t index, struct wharf_address *address)
{
	size_t length = name_length(batch->family);

	return name_read(batch->names + index * length, length, address);
}

/* The host that is `step` after `node`: by address, or by the number that ends its name. */
static bool
get_later_host(const struct batch *batch, size_t step, struct wharf_address *address)
{
	const char *node = batch->node;
	int stem = (int)strnlen(node, NI_MAXHOST);
	char name[NI_MAXHOST];
	uint32_t low;

	if (name_resolve(node, batch->service, FI_NUMERICHOST, batch->family, address)) {
		memcpy(&low, &address->ip[12], sizeof(low));
		low = htonl(ntohl(low) + step);
		memcpy(&address->ip[12], &low, sizeof(low));
		return true;
	}
	while (stem > 0 && isdigit((unsigned char)node[stem - 1]))
		stem--;
	snprintf(name, sizeof(name), "%.*s%0*lu", stem, node, (int)strnlen(node + stem, 20),
		 strtoul(node + stem, NULL, 10) + step);
	return node[stem] != '\0' && name_resolve(name, batch->service, 0, batch->family, address);
}

static bool
get_service(const struct batch *batch, size_t index, struct wharf_address *address)
{
	size_t step = index / batch->services;
	bool found = step > 0 ?
			     get_later_host(batch, step, address) :
			     name_resolve(batch->node, batch->service, 0, batch->family, address);

	return found &&
	       !__builtin_add_overflow(address->port, index % batch->services, &address->port);
}

static int
insert_names(struct fid_av *av, const void *names, size_t count, fi_addr_t *indices, uint64_t flags,
	     void *context)
{
	if (names == NULL && count > 0)
		return refuse(FI_EINVAL, "there are no addresses to insert");
	return insert(av, (struct batch){.get = get_name, .count = count, .names = names}, indices,
		      flags, context);
}

static int
insert_range(struct fid_av *av, const char *node, size_t nodes, const char *service,
	     size_t services, fi_addr_t *indices, uint64_t flags, void *context)
{
	struct batch batch = {
		.get = get_service, .node = node, .service = service, .services = services};

	if (node == NULL || __builtin_mul_overflow(nodes, services, &batch.count))
		return refuse(FI_EINVAL, "there is no node to insert, or the count is absurd");
	return insert(av, batch, indices, flags, context);
}

static int
insert_service(struct fid_av *av, const char *node, const char *service, fi_addr_t *index,
	       uint64_t flags, void *context)
{
	return insert_range(av, node, 1, service, 1, index, flags, context);
}

static void
expel(struct av *av, struct member *member)
{
	tdelete(member, &av->by_peer, compare);
	av->peers->at[member->index] = WHARF_PEER_ANY;
	av->first_free = MIN(av->first_free, member->index);
	release(av->domain, member->peer);
	free(member);
}

static int
remove_indices(struct fid_av *fid, fi_addr_t *indices, size_t count, uint64_t flags)
{
	struct av *av = OBJECT(av, fid);
	int error = 0;

	if (flags != 0)
		return refuse_flags(flags);
	domain_lock(av->domain);
	for (size_t i = 0; i < count; i++) {
		struct member *member = find(av, av_peer(av, indices[i]));

		if (member == NULL)
			error = refuse_address(indices[i]);
		else if (--member->insertions == 0)
			expel(av, member);
	}
	domain_unlock(av->domain);
	return error;
}

static int
look_up(struct fid_av *fid, fi_addr_t index, void *name, size_t *length)
{
	struct av *av = OBJECT(av, fid);
	wharf_peer_t peer = av_peer(av, index);
	struct wharf_address address;

	if (peer == WHARF_PEER_ANY || wharf_peer_query(av->domain->loop, peer, &address, NULL) < 0)
		return refuse_address(index);
	name_give(&address, name, length);
	return 0;
}

static const char *
format(struct fid_av *fid, const void *name, char *text, size_t *size)
{
	struct wharf_address address;

	if (!name_read(name, name_length(OBJECT(av, fid)->domain->family), &address))
		return NULL;
	*size = name_format(&address, text, text == NULL ? 0 : *size) + 1;
	return text;
}

static int
av_bind(struct fid *fid, struct fid *other, uint64_t flags)
{
	struct av *av = OBJECT(av, fid);

	return flags != 0 ? refuse_flags(flags) : eq_bind(other, av->domain->fabric, &av->eq);
}

static int
av_close(struct fid *fid)
{
	struct av *av = OBJECT(av, fid);
	struct domain *domain = av->domain;

	if (av->users > 0)
		return refuse_busy("address vector");
	if (av->eq != NULL)
		av->eq->users--;
	domain_lock(domain);
	wf_list_remove(&av->link);
	while (av->by_peer != NULL)
		expel(av, *(struct member **)av->by_peer);
	domain_unlock(domain);
	for (struct peers *peers = av->peers, *next; peers != NULL; peers = next) {
		next = peers->smaller;
		free(peers);
	}
	domain->users--;
	free(av);
	return 0;
}

static struct fi_ops fid_ops = FID_OPS(.close = av_close, .bind = av_bind, ABSENT(fi_ops, control));

static struct fi_ops_av av_ops = {
	.size = sizeof(av_ops),
	.insert = insert_names,
	.insertsvc = insert_service,
	.insertsym = insert_range,
	.remove = remove_indices,
	.lookup = look_up,
	.straddr = format,
	ABSENT(fi_ops_av, av_set),
};

int
av_open(struct fid_domain *fid, struct fi_av_attr *attr, struct fid_av **opened, void *context)
{
	struct domain *domain = OBJECT(domain, fid);
	struct av *av;

	if (attr == NULL || attr->type > FI_AV_TABLE)
		return refuse(FI_EINVAL, "an address vector is an FI_AV_MAP or an FI_AV_TABLE");
	if (attr->name != NULL)
		return refuse(FI_ENOSYS, "an address vector cannot be shared: give it no name");
	if (attr->flags & ~(FI_EVENT | FI_SYMMETRIC))
		return refuse_flags(attr->flags);
	av = calloc(1, sizeof(*av));
	if (av == NULL || !grow(av)) {
		free(av);
		return -FI_ENOMEM;
	}
	if (attr->type == FI_AV_UNSPEC)
		attr->type = FI_AV_TABLE;
	av->fid = (struct fid_av){{FI_CLASS_AV, context, &fid_ops}, &av_ops};
	av->domain = domain;
	av->reports = attr->flags & FI_EVENT;
	domain->users++;
	domain_lock(domain);
	wf_list_insert_before(&domain->avs, &av->link);
	domain_unlock(domain);
	*opened = &av->fid;
	return 0;
}
