#include <inttypes.h>
#include <stdio.h>

#include "ofi/objects.h"

/* FI_REG_MR, which libfabric 2.x deprecates. */
#define REPORT_MRS (UINT64_C(1) << 59)
/* FI_PROGRESS_CONTROL_UNIFIED, which 1.17 lacks. */
#define CONTROL_UNIFIED 3
/* Datagrams wait for their channel, and those to a dead peer would fill the queue. */
#define DATAGRAM_TIMEOUT_US 1000000

void
domain_report(const struct domain *domain)
{
	struct wharf_loop_stats stats = {.size = sizeof(stats)};

	if (domain->loop == NULL || !fi_log_enabled(&provider, FI_LOG_INFO, FI_LOG_DOMAIN) ||
	    wharf_loop_read_stats(domain->loop, &stats) < 0)
		return;
	FI_INFO(&provider, FI_LOG_DOMAIN,
		"%s carried: bytes_sent=%" PRIu64 " bytes_received=%" PRIu64
		" packets_sent=%" PRIu64 " packets_received=%" PRIu64 " retransmits=%" PRIu64
		" offloaded_bytes=%" PRIu64 " channels=%" PRIu64 " channels_on_shm=%" PRIu64 "\n",
		domain->name, stats.bytes_sent, stats.bytes_received, stats.packets_sent,
		stats.packets_received, stats.retransmits, stats.offloaded_bytes,
		stats.channels_opened, stats.channels_lossless);
}

static int
open_loop(struct domain *domain, const struct wharf_address *address)
{
	int error = 0;

	if (domain->automatic && domain->lcore == NULL)
		error = checked(wharf_lcore_start(NULL, &domain->lcore));
	if (error == 0)
		error = device_listen(domain->device, address, &domain->settings, &domain->loop);
	if (error == 0)
		domain->address = *address;
	if (error == 0 && domain->automatic)
		error = checked(wharf_loop_move(domain->loop, domain->lcore));
	return error;
}

int
domain_start(struct domain *domain, const struct wharf_address *address)
{
	int error;

	if (domain->started)
		return 0;
	/* After a failure, it goes on from where it had got to. */
	error = domain->loop != NULL ? 0 : open_loop(domain, address);
	LIST_EACH(link, &domain->cqs)
		error = error ?: cq_start(OWNER(link, struct cq, link));
	LIST_EACH(link, &domain->counters)
		error = error ?: counter_start(OWNER(link, struct counter, link));
	domain->started = error == 0;
	return error;
}

static int
domain_bind(struct fid *fid, struct fid *other, uint64_t flags)
{
	struct domain *domain = OBJECT(domain, fid);
	int error = flags & ~REPORT_MRS ? refuse_flags(flags) :
					  eq_bind(other, domain->fabric, &domain->eq);

	if (error == 0)
		domain->reports_mrs = flags != 0;
	return error;
}

static int
domain_control(struct fid *fid, int command, void *argument)
{
	(void)fid;
	if (command == FI_MAP_RAW_MR)
		return mr_map_raw(argument);
	return command == FI_UNMAP_KEY ? 0 : -FI_ENOSYS;
}

static int
domain_close(struct fid *fid)
{
	struct domain *domain = OBJECT(domain, fid);

	if (domain->users > 0)
		return refuse_busy("domain");
	eq_leave(domain->eq, fid);
	fabric_remove_domain(domain);
	domain_report(domain);
	wharf_loop_close(domain->loop);
	wharf_lcore_stop(domain->lcore, NULL);
	device_close(domain->device);
	pthread_mutex_destroy(&domain->polled_lock);
	free(domain->endpoints);
	free(domain);
	return 0;
}

static struct fi_ops fid_ops =
	FID_OPS(.close = domain_close, .bind = domain_bind, .control = domain_control);

static struct fi_ops_domain domain_ops = {
	.size = sizeof(domain_ops),
	.av_open = av_open,
	.cq_open = cq_open,
	.endpoint = endpoint_open,
	.cntr_open = counter_open,
	.poll_open = poll_set_open,
	.srx_ctx = shared_open,
	.query_atomic = atomic_query,
	ABSENT(fi_ops_domain, scalable_ep),
	ABSENT(fi_ops_domain, stx_ctx),
	ABSENT(fi_ops_domain, query_collective),
};

static void
init(struct domain *domain, const struct fi_info *info)
{
	const struct fi_domain_attr *attr = info->domain_attr;

	domain->fid.ops = &domain_ops;
	domain->fid.mr = &mr_ops;
	/* Otherwise control calls are thread safe whatever the model, and they share its lock. */
	domain->threaded =
		attr->threading != FI_THREAD_DOMAIN || attr->control_progress != CONTROL_UNIFIED;
	if (domain->settings.timeout_us == 0 && !domain->settings.leaves_timeout &&
	    info->ep_attr->type == FI_EP_DGRAM)
		domain->settings.timeout_us = DATAGRAM_TIMEOUT_US;
	domain->automatic = attr->data_progress == FI_PROGRESS_AUTO;
	domain->mr_mode = attr->mr_mode == MR_BASIC ?
				  FI_MR_VIRT_ADDR | FI_MR_ALLOCATED | FI_MR_PROV_KEY :
				  attr->mr_mode;
	domain->traffic_class = attr->tclass;
	domain->family = address_family(&domain->address);
	/* That port is a passive endpoint's. */
	if (info->ep_attr->type == FI_EP_MSG)
		domain->address.port = 0;
	snprintf(domain->name, sizeof(domain->name), "%s", attr->name ?: "");
	pthread_mutex_init(&domain->polled_lock, NULL);
	wf_list_init(&domain->cqs);
	wf_list_init(&domain->counters);
	wf_list_init(&domain->avs);
	wf_list_init(&domain->shared);
	wf_list_init(&domain->polled);
}

int
domain_open(struct fid_fabric *fabric, struct fi_info *info, struct fid_domain **opened,
	    void *context)
{
	struct domain *domain;
	int error = info_check(info);

	if (error < 0)
		return error;
	domain = calloc(1, sizeof(*domain));
	if (domain == NULL)
		return -FI_ENOMEM;
	error = settings_read(&domain->settings);
	if (error == 0)
		error = device_open(info, &domain->settings, &domain->device, &domain->address);
	if (error < 0) {
		free(domain);
		return error;
	}
	domain->fid.fid = (struct fid){FI_CLASS_DOMAIN, context, &fid_ops};
	domain->fabric = OBJECT(fabric, fabric);
	init(domain, info);
	fabric_add_domain(domain);
	*opened = &domain->fid;
	return 0;
}
