/*
 * libfabric's tagged messages, for rival.c. FI_PROVIDER chooses the provider. Whatever fits is
 * injected, unless RIVAL_INJECT gives a lower limit in bytes.
 */
#include <err.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/param.h>

#include <rdma/fabric.h>
#include <rdma/fi_cm.h>
#include <rdma/fi_domain.h>
#include <rdma/fi_errno.h>
#include <rdma/fi_tagged.h>

#include "rival.h"

#define BURST 64

static struct fid_av *table;
static struct fid_cq *cq;
static struct fid_ep *endpoint;
static fi_addr_t other;
static size_t inject_bytes;

static void
must(ssize_t result, const char *what)
{
	if (result < 0)
		errx(EXIT_FAILURE, "libfabric could not %s: %s", what, fi_strerror((int)-result));
}

const char *
rival_version(void)
{
	return fi_tostr(&(uint32_t){fi_version()}, FI_TYPE_VERSION);
}

static struct fi_info *
find_provider(void)
{
	struct fi_info *hints = fi_allocinfo();
	struct fi_info *info;

	must(hints == NULL ? -FI_ENOMEM : 0, "start");
	hints->caps = FI_TAGGED;
	hints->ep_attr->type = FI_EP_RDM;
	hints->tx_attr->msg_order = hints->rx_attr->msg_order = FI_ORDER_SAS;
	hints->domain_attr->threading = FI_THREAD_DOMAIN;
	hints->domain_attr->control_progress = FI_PROGRESS_MANUAL;
	hints->domain_attr->data_progress = FI_PROGRESS_MANUAL;
	hints->domain_attr->resource_mgmt = FI_RM_ENABLED;
	/* shm copies once only for a program that takes virtual addresses. */
	hints->domain_attr->mr_mode = FI_MR_VIRT_ADDR | FI_MR_ALLOCATED | FI_MR_PROV_KEY;
	must(fi_getinfo(FI_VERSION(1, 17), NULL, NULL, 0, hints, &info), "find FI_PROVIDER");
	fi_freeinfo(hints);
	return info;
}

void
rival_open(void *address, bool streams)
{
	struct fi_cq_attr cq_attr = {.format = FI_CQ_FORMAT_CONTEXT,
				     .size = (size_t)4 * RIVAL_WINDOW_MOST};
	const char *limit = getenv("RIVAL_INJECT");
	struct fi_info *info = find_provider();
	size_t address_bytes = RIVAL_ADDRESS_BYTES;
	struct fid_fabric *fabric;
	struct fid_domain *domain;

	(void)streams;
	inject_bytes = MIN(info->tx_attr->inject_size, limit ? strtoul(limit, NULL, 10) : SIZE_MAX);
	must(fi_fabric(info->fabric_attr, &fabric, NULL), "open a fabric");
	must(fi_domain(fabric, info, &domain, NULL), "open a domain");
	must(fi_av_open(domain, &(struct fi_av_attr){.type = FI_AV_TABLE}, &table, NULL),
	     "open an address vector");
	must(fi_cq_open(domain, &cq_attr, &cq, NULL), "open a completion queue");
	must(fi_endpoint(domain, info, &endpoint, NULL), "open an endpoint");
	must(fi_ep_bind(endpoint, &table->fid, 0), "bind the address vector");
	must(fi_ep_bind(endpoint, &cq->fid, FI_TRANSMIT | FI_RECV), "bind the completion queue");
	must(fi_enable(endpoint), "enable the endpoint");
	must(fi_getname(&endpoint->fid, address, &address_bytes), "give its address");
	fi_freeinfo(info);
}

void
rival_connect(const void *address)
{
	must(fi_av_insert(table, address, 1, &other, 0, NULL) == 1 ? 0 : -FI_EINVAL, "connect");
}

/* Or shm would leave its file behind. */
void
rival_close(void)
{
	must(fi_close(&endpoint->fid), "close the endpoint");
}

void *
rival_allocate(size_t bytes)
{
	errx(2, "libfabric has no allocator for the %zu bytes: give private", bytes);
}

static bool
posted(ssize_t result)
{
	if (result != -FI_EAGAIN)
		must(result, "post");
	return result == 0;
}

/* A request's context is the count that it adds to. */
bool
rival_send(const void *buffer, size_t bytes)
{
	if (bytes > inject_bytes)
		return posted(
			fi_tsend(endpoint, buffer, bytes, NULL, other, RIVAL_TAG, &rival_sent));
	if (!posted(fi_tinject(endpoint, buffer, bytes, other, RIVAL_TAG)))
		return false;
	rival_sent++;
	return true;
}

bool
rival_receive(void *buffer, size_t bytes)
{
	return posted(fi_trecv(endpoint, buffer, bytes, NULL, FI_ADDR_UNSPEC, RIVAL_TAG, 0,
			       &rival_received));
}

void
rival_poll(void)
{
	struct fi_cq_entry entries[BURST];
	struct fi_cq_err_entry failure = {0};
	ssize_t count = fi_cq_read(cq, entries, BURST);

	if (count == -FI_EAVAIL && fi_cq_readerr(cq, &failure, 0) == 1)
		count = -failure.err;
	if (count != -FI_EAGAIN)
		must(count, "complete a request");
	for (ssize_t i = 0; i < count; i++)
		++*(uint64_t *)entries[i].op_context;
}
