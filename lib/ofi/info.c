#include "ofi/objects.h"

/* libfabric 2.x has it, and every call here looks anew anyway. */
#define RESCAN (UINT64_C(1) << 35)

/* What the program asks of one end, for each of IPv4 and IPv6. */
struct end {
	bool given;
	bool has_host;
	bool exists[2];
	struct wharf_address at[2];
};

struct search {
	struct question question;
	struct end source;
	struct end destination;
	struct fi_info **tail;
};

static bool
lists_us(const char *list)
{
	size_t length = strlen(provider.name);

	/* A list that begins with ^ is of those to leave out. */
	for (const char *at = list; at != NULL && *at != '\0' && *list != '^';
	     at += strspn(at, ",;")) {
		if (strcspn(at, ",;") == length && strncasecmp(at, provider.name, length) == 0)
			return true;
		at += strcspn(at, ",;");
	}
	return false;
}

static bool
is_wanted(const struct fi_info *hints)
{
	const char *device = getenv("FI_WHARF_DEV");

	return (device != NULL && *device != '\0') || lists_us(getenv("FI_PROVIDER")) ||
	       (hints != NULL && hints->fabric_attr != NULL &&
		lists_us(hints->fabric_attr->prov_name));
}

static void
resolve_end(struct end *end, const char *node, const char *service, uint64_t flags)
{
	end->given = true;
	end->has_host = node != NULL || !(flags & FI_SOURCE);
	end->exists[0] = name_resolve(node, service, flags, AF_INET, &end->at[0]);
	end->exists[1] = name_resolve(node, service, flags, AF_INET6, &end->at[1]);
	if (!end->exists[0] && !end->exists[1])
		FI_WARN(&provider, FI_LOG_CORE, "node %.80s with service %.20s is no address\n",
			node != NULL ? node : "NULL", service != NULL ? service : "NULL");
}

static void
read_end(struct end *end, const void *bytes, size_t length)
{
	struct wharf_address address;

	end->given = end->has_host = bytes != NULL;
	if (name_read(bytes, length, &address)) {
		end->exists[address_family(&address) == AF_INET6] = true;
		end->at[address_family(&address) == AF_INET6] = address;
	}
}

static void
read_ends(struct search *search, const char *node, const char *service, uint64_t flags)
{
	const struct fi_info *hints = search->question.hints;
	bool named = node != NULL || service != NULL;

	if (named)
		resolve_end(flags & FI_SOURCE ? &search->source : &search->destination, node,
			    service, flags);
	if (!(flags & FI_SOURCE))
		read_end(&search->source, hints->src_addr, hints->src_addrlen);
	if (!named || (flags & FI_SOURCE))
		read_end(&search->destination, hints->dest_addr, hints->dest_addrlen);
}

static bool
is_named(const char *wanted, const char *name)
{
	return wanted == NULL || strcmp(wanted, name) == 0;
}

static bool
suits(const struct search *search, const struct device *device)
{
	const struct fi_info *hints = search->question.hints;
	const struct domain *domain = OBJECT(domain, hints->domain_attr->domain);
	const struct fabric *fabric = OBJECT(fabric, hints->fabric_attr->fabric);
	const struct end *source = &search->source;
	const struct end *destination = &search->destination;
	bool v6 = address_family(&device->info.address) == AF_INET6;

	if (hints->addr_format != FI_FORMAT_UNSPEC && hints->addr_format != FI_SOCKADDR &&
	    hints->addr_format != (v6 ? FI_SOCKADDR_IN6 : FI_SOCKADDR_IN))
		return false;
	if (source->given && !(source->exists[v6] && device_has(device, &source->at[v6])))
		return false;
	if (destination->given &&
	    (!destination->exists[v6] || (address_is_loopback(&device->info.address) &&
					  !address_is_loopback(&destination->at[v6]))))
		return false;
	return is_named(hints->domain_attr->name, device->info.name) &&
	       is_named(hints->fabric_attr->name, device->info.driver) &&
	       (domain == NULL ||
		(domain->fid.mr == &mr_ops && is_named(domain->name, device->info.name) &&
		 domain->family == (v6 ? AF_INET6 : AF_INET))) &&
	       (fabric == NULL || (fabric->fid.ops->domain == domain_open &&
				   is_named(fabric->name, device->info.driver)));
}

static int
fill_names(struct fi_info *info, const struct search *search, const struct device *device)
{
	const struct fi_info *hints = search->question.hints;
	struct wharf_address source = device->info.address;
	bool v6 = address_family(&source) == AF_INET6;

	if (search->source.has_host)
		source = search->source.at[v6];
	source.port = search->source.at[v6].port;
	info->addr_format = v6 ? FI_SOCKADDR_IN6 : FI_SOCKADDR_IN;
	if (hints->handle != NULL && hints->handle->fclass == FI_CLASS_PEP)
		info->handle = hints->handle;
	info->domain_attr->domain = hints->domain_attr->domain;
	info->fabric_attr->fabric = hints->fabric_attr->fabric;
	info->domain_attr->name = strdup(device->info.name);
	info->fabric_attr->name = strdup(device->info.driver);
	if (info->domain_attr->name == NULL || info->fabric_attr->name == NULL ||
	    name_assign(&source, &info->src_addr, &info->src_addrlen) < 0)
		return -FI_ENOMEM;
	fabrics_find(info);
	if (!search->destination.given)
		return 0;
	return name_assign(&search->destination.at[v6], &info->dest_addr, &info->dest_addrlen);
}

static int
offer_device(struct search *search, const struct device *device)
{
	static const enum fi_ep_type types[] = {FI_EP_RDM, FI_EP_MSG, FI_EP_DGRAM};

	for (size_t i = 0; i < COUNT_OF(types); i++) {
		struct fi_info *info = fi_allocinfo();

		if (info == NULL)
			return -FI_ENOMEM;
		if (!offer_make(info, &search->question, device, types[i])) {
			fi_freeinfo(info);
			continue;
		}
		*search->tail = info;
		search->tail = &info->next;
		if (fill_names(info, search, device) < 0)
			return -FI_ENOMEM;
	}
	return 0;
}

static int
offer_devices(struct search *search, struct fi_info **list)
{
	const struct end *destination = &search->destination;
	struct device *devices = NULL;
	int count = devices_list(search->question.settings, &devices);
	int error = 0;

	if (count <= 0)
		return count == -FI_ENOMEM ? count : -FI_ENODATA;
	for (int v6 = 1; v6 >= 0; v6--) {
		if (destination->exists[v6])
			devices_prefer(devices, count, &destination->at[v6]);
	}
	for (int i = 0; i < count && error == 0; i++) {
		search->question.first = *list == NULL;
		if (suits(search, &devices[i]))
			error = offer_device(search, &devices[i]);
	}
	free(devices);
	return error == 0 && *list == NULL ? -FI_ENODATA : error;
}

int
info_get(uint32_t version, const char *node, const char *service, uint64_t flags,
	 const struct fi_info *hints, struct fi_info **list)
{
	struct fi_info whole = hints != NULL ? *hints : (struct fi_info){0};
	struct settings settings;
	struct search search = {
		.question = {version, &whole, &settings, whole.domain_attr != NULL, true},
		.tail = list};
	int error;

	*list = NULL;
	/* rxm and rxd look for a base with a flag of libfabric's own. They would only slow it. */
	if ((flags & ~(FI_SOURCE | FI_NUMERICHOST | RESCAN)) || !is_wanted(hints) ||
	    settings_read(&settings) < 0)
		return -FI_ENODATA;
	whole.tx_attr = whole.tx_attr ?: &(struct fi_tx_attr){0};
	whole.rx_attr = whole.rx_attr ?: &(struct fi_rx_attr){0};
	whole.ep_attr = whole.ep_attr ?: &(struct fi_ep_attr){0};
	whole.domain_attr = whole.domain_attr ?: &(struct fi_domain_attr){0};
	whole.fabric_attr = whole.fabric_attr ?: &(struct fi_fabric_attr){0};
	read_ends(&search, node, service, flags);
	error = offer_devices(&search, list);
	if (error < 0) {
		fi_freeinfo(*list);
		*list = NULL;
	}
	return error;
}

int
info_check(const struct fi_info *info)
{
	if (info == NULL || info->tx_attr == NULL || info->rx_attr == NULL ||
	    info->ep_attr == NULL || info->domain_attr == NULL)
		return refuse(FI_EINVAL, "the fi_info lacks attributes: use one from fi_getinfo()");
	return 0;
}
