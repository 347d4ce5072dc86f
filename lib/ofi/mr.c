/* Registered memory. libfabric has no room for a token, so the key is all that a peer shows. */
#include "ofi/objects.h"

struct mr {
	struct fid_mr fid;
	struct domain *domain;
	struct wharf_region *region;
	struct counter *counter;
};

static int
mr_close(struct fid *fid)
{
	struct mr *mr = OBJECT(mr, fid);

	if (mr->domain->reports_mrs)
		eq_forget(mr->domain->eq, fid);
	wharf_region_deregister(mr->region);
	if (mr->counter != NULL)
		mr->counter->users--;
	mr->domain->users--;
	free(mr);
	return 0;
}

static int
mr_bind(struct fid *fid, struct fid *other, uint64_t flags)
{
	struct mr *mr = OBJECT(mr, fid);
	struct counter *counter = OBJECT(counter, other);
	int error;

	/* It is open to all of the domain's already. */
	if (other != NULL && other->fclass == FI_CLASS_EP && flags == 0)
		return 0;
	if (other == NULL || other->fclass != FI_CLASS_CNTR || counter->domain != mr->domain ||
	    mr->counter != NULL)
		return refuse(FI_EINVAL, "a registration takes one counter, of its own domain");
	if (flags != FI_REMOTE_WRITE)
		return refuse_flags(flags);
	error = counter_need_core(counter);
	if (error == 0)
		error = checked(wharf_region_add_counter(mr->region, counter->core));
	if (error == 0) {
		mr->counter = counter;
		counter->users++;
	}
	return error;
}

/* A raw key is the key's own bytes. */
static int
give_raw(const struct mr *mr, const struct fi_mr_raw_attr *raw)
{
	*raw->base_addr = wharf_region_remote(mr->region).offset;
	return option_give(htole64(mr->fid.key), raw->raw_key, raw->key_size);
}

int
mr_map_raw(const struct fi_mr_map_raw *raw)
{
	uint64_t key;

	if (raw->key_size != sizeof(key))
		return refuse(FI_EINVAL, "a raw key has %zu bytes", sizeof(key));
	memcpy(&key, raw->raw_key, sizeof(key));
	*raw->key = le64toh(key);
	return 0;
}

static int
mr_control(struct fid *fid, int command, void *argument)
{
	if (command == FI_GET_RAW_MR)
		return give_raw(OBJECT(mr, fid), argument);
	/* It is usable from the start. */
	return command == FI_ENABLE ? 0 : -FI_ENOSYS;
}

static struct fi_ops fid_ops = FID_OPS(.close = mr_close, .bind = mr_bind, .control = mr_control);

static int
open_region(struct mr *mr, const void *base, size_t length, uint64_t access, uint64_t key)
{
	int mode = mr->domain->mr_mode;
	uint32_t rights = (access & FI_REMOTE_READ ? WHARF_ACCESS_READ : 0) |
			  (access & FI_REMOTE_WRITE ? WHARF_ACCESS_WRITE : 0);
	/* Programs give every local buffer the same key. */
	bool keyed = !(mode & FI_MR_PROV_KEY) && rights != 0;
	const struct wharf_region_options options = {
		.size = sizeof(options),
		.flags = WHARF_REGION_PLAIN_ATOMICS | (keyed ? WHARF_REGION_KEYED : 0) |
			 (mode & FI_MR_VIRT_ADDR ? WHARF_REGION_VIRTUAL : 0) |
			 (mode & FI_MR_ALLOCATED ? 0 : WHARF_REGION_PAGEABLE) |
			 /* All of memory. A peer that names a hole in it must not crash the
			    process. */
			 (length == SIZE_MAX ? WHARF_REGION_CHECKED : 0),
		.key = keyed ? key : 0,
		.policy = WHARF_POLICY_NONE,
	};
	int error = checked(wharf_region_register(mr->domain->device, (void *)base, length, rights,
						  &options, &mr->region));

	if (error == 0)
		mr->fid.key = mode & FI_MR_PROV_KEY ? wharf_region_remote(mr->region).key : key;
	return error == -EEXIST ? -FI_ENOKEY : error;
}

static int
register_buffer(struct fid *fid, const void *base, size_t length, uint64_t access, uint64_t offset,
		uint64_t key, uint64_t flags, struct fid_mr **opened, void *context)
{
	struct domain *domain = OBJECT(domain, fid);
	struct mr *mr;
	int error;

	if (flags & ~FI_RMA_EVENT)
		return refuse_flags(flags);
	if (offset != 0)
		return refuse(FI_EINVAL, "a registration's offset is reserved: make it 0");
	mr = calloc(1, sizeof(*mr));
	if (mr == NULL)
		return -FI_ENOMEM;
	mr->fid.fid = (struct fid){FI_CLASS_MR, context, &fid_ops};
	mr->fid.mem_desc = mr;
	mr->domain = domain;
	domain->users++;
	error = open_region(mr, base, length, access, key);
	if (error == 0 && domain->reports_mrs)
		error = eq_report(domain->eq, &(struct event){.kind = FI_MR_COMPLETE,
							      .about = {&mr->fid.fid, context, 0}});
	if (error < 0)
		mr_close(&mr->fid.fid);
	else
		*opened = &mr->fid;
	return error;
}

static int
register_list(struct fid *fid, const struct iovec *list, size_t count, uint64_t access,
	      uint64_t offset, uint64_t key, uint64_t flags, struct fid_mr **opened, void *context)
{
	if (count != 1 || list == NULL)
		return refuse(FI_EINVAL, "a registration has one buffer, not %zu", count);
	return register_buffer(fid, list->iov_base, list->iov_len, access, offset, key, flags,
			       opened, context);
}

static int
register_attr(struct fid *fid, const struct fi_mr_attr *attr, uint64_t flags,
	      struct fid_mr **opened)
{
	/* `iface` means nothing without FI_HMEM. */
	if (attr == NULL || (OBJECT(domain, fid)->fabric->fid.api_version >= FI_VERSION(1, 5) &&
			     attr->auth_key_size != 0))
		return refuse(FI_EINVAL, "a registration needs attributes, and takes no auth_key");
	return register_list(fid, attr->mr_iov, attr->iov_count, attr->access, attr->offset,
			     attr->requested_key, flags, opened, attr->context);
}

struct fi_ops_mr mr_ops = {
	.size = sizeof(mr_ops),
	.reg = register_buffer,
	.regv = register_list,
	.regattr = register_attr,
};
