#include <stdio.h>

#include <wharf/dpdk.h>

#include "ofi/objects.h"

static pthread_mutex_t registry_lock = PTHREAD_MUTEX_INITIALIZER;
static struct list fabrics = {&fabrics, &fabrics};
static struct list domains = {&domains, &domains};

static void
enrol(struct list *list, struct list *link)
{
	pthread_mutex_lock(&registry_lock);
	wf_list_insert_before(list, link);
	pthread_mutex_unlock(&registry_lock);
}

static void
strike(struct list *link)
{
	pthread_mutex_lock(&registry_lock);
	wf_list_remove(link);
	pthread_mutex_unlock(&registry_lock);
}

void
fabric_add_domain(struct domain *domain)
{
	domain->fabric->users++;
	enrol(&domains, &domain->link);
}

void
fabric_remove_domain(struct domain *domain)
{
	strike(&domain->link);
	domain->fabric->users--;
}

void
fabrics_find(struct fi_info *info)
{
	pthread_mutex_lock(&registry_lock);
	LIST_EACH(link, &fabrics) {
		struct fabric *fabric = OWNER(link, struct fabric, link);

		if (info->fabric_attr->fabric == NULL &&
		    strcmp(fabric->name, info->fabric_attr->name) == 0)
			info->fabric_attr->fabric = &fabric->fid;
	}
	LIST_EACH(link, &domains) {
		struct domain *domain = OWNER(link, struct domain, link);

		if (info->domain_attr->domain == NULL &&
		    strcmp(domain->name, info->domain_attr->name) == 0 &&
		    name_length(domain->family) == info->src_addrlen)
			info->domain_attr->domain = &domain->fid;
	}
	pthread_mutex_unlock(&registry_lock);
}

void
fabrics_report(void)
{
	/* In the child of a fork, its holder may not exist. */
	if (pthread_mutex_trylock(&registry_lock) != 0)
		return;
	LIST_EACH(link, &domains)
		domain_report(OWNER(link, struct domain, link));
	pthread_mutex_unlock(&registry_lock);
}

static int
fabric_close(struct fid *fid)
{
	struct fabric *fabric = OBJECT(fabric, fid);

	if (fabric->users > 0)
		return refuse_busy("fabric");
	strike(&fabric->link);
	LIST_EACH(link, &fabric->calls)
		call_free(OWNER(link, struct call, link));
	pthread_mutex_destroy(&fabric->lock);
	free(fabric);
	return 0;
}

static struct fi_ops fid_ops = FID_OPS_TO_CLOSE(fabric_close);

static struct fi_ops_fabric fabric_ops = {
	.size = sizeof(fabric_ops),
	.domain = domain_open,
	.passive_ep = passive_open,
	.eq_open = eq_open,
	.wait_open = wait_set_open,
	.trywait = wait_try,
};

int
fabric_open(struct fi_fabric_attr *attr, struct fid_fabric **opened, void *context)
{
	struct settings settings;
	struct fabric *fabric;
	int error = settings_read(&settings);
	struct wharf_eal_options eal = {.size = sizeof(eal), .arguments = settings.eal};

	/* Here, since whatever is opened next would start it without them. */
	if (error == 0 && eal.arguments != NULL && (error = wharf_eal_start(&eal)) < 0)
		return refuse(-error, "FI_WHARF_EAL will not do: %s", wharf_error());
	if (error < 0)
		return error;
	fabric = calloc(1, sizeof(*fabric));
	if (fabric == NULL)
		return -FI_ENOMEM;
	fabric->fid.fid = (struct fid){FI_CLASS_FABRIC, context, &fid_ops};
	fabric->fid.ops = &fabric_ops;
	snprintf(fabric->name, sizeof(fabric->name), "%s", attr->name);
	pthread_mutex_init(&fabric->lock, NULL);
	wf_list_init(&fabric->calls);
	enrol(&fabrics, &fabric->link);
	*opened = &fabric->fid;
	return 0;
}
