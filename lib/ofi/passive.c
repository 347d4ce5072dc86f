/* Passive endpoints, and their calls. One belongs to no domain, so it has a loop of its own. */
#include "ofi/objects.h"

void
call_answered(struct call *call)
{
	if (call->passive != NULL)
		call->passive->waiting--;
	call->passive = NULL;
}

static void
call_refuse(struct call *call, const void *data, size_t length)
{
	if (call->passive != NULL)
		wharf_reject(call->passive->listener, call->number, data,
			     MIN(length, WHARF_EVENT_DATA_MAX));
	call_answered(call);
}

void
call_free(struct call *call)
{
	call_refuse(call, NULL, 0);
	wf_list_remove(&call->link);
	free(call);
}

void
call_give_back(struct call *call, bool accepted)
{
	call_refuse(call, NULL, 0);
	call->taken = false;
	/* A program that is unwinding may yet reject it. If not, it goes with the fabric. */
	if (accepted || call->rejected)
		call_free(call);
}

/* One that an endpoint has taken lasts as long as that. */
static int
call_end(struct call *call, const void *data, size_t length)
{
	struct fabric *fabric = call->fabric;

	pthread_mutex_lock(&fabric->lock);
	call_refuse(call, data, length);
	call->rejected = true;
	if (!call->taken)
		call_free(call);
	pthread_mutex_unlock(&fabric->lock);
	return 0;
}

static int
call_close(struct fid *fid)
{
	return call_end(OBJECT(call, fid), NULL, 0);
}

void
passive_called(struct passive *passive, const struct wharf_event *event)
{
	static struct fi_ops fid_ops = FID_OPS_TO_CLOSE(call_close);
	struct call *call = passive->waiting < passive->backlog ? malloc(sizeof(*call)) : NULL;
	struct fi_info *info;

	if (call == NULL) {
		wharf_reject(passive->listener, event->call, NULL, 0);
		return;
	}
	*call = (struct call){.fid = {FI_CLASS_CONNREQ, NULL, &fid_ops},
			      .fabric = passive->fabric,
			      .passive = passive,
			      .number = event->call,
			      .called = wharf_loop_address(passive->loop)};
	passive->waiting++;
	wf_list_insert_before(&passive->fabric->calls, &call->link);
	info = fi_dupinfo(passive->info);
	if (info != NULL)
		info->handle = &call->fid;
	if (info == NULL || wharf_peer_query(passive->loop, event->peer, &call->caller, NULL) < 0 ||
	    name_assign(&passive->address, &info->src_addr, &info->src_addrlen) < 0 ||
	    name_assign(&call->caller, &info->dest_addr, &info->dest_addrlen) < 0 ||
	    eq_add(passive->eq, &(struct event){.kind = FI_CONNREQ,
						.about.fid = &passive->fid.fid,
						.info = info,
						.data = event->data,
						.length = event->data_length}) < 0) {
		fi_freeinfo(info);
		call_free(call);
	}
}

static int
reject(struct fid_pep *fid, struct fid *handle, const void *data, size_t length)
{
	(void)fid;
	if (handle == NULL || handle->fclass != FI_CLASS_CONNREQ)
		return refuse(FI_EINVAL, "that is not the handle of an FI_CONNREQ");
	return call_end(OBJECT(call, handle), data, data == NULL ? 0 : length);
}

static int
need_loop(struct passive *passive)
{
	int error = 0;

	if (passive->loop == NULL)
		error = device_listen(passive->device, &passive->address, &passive->settings,
				      &passive->loop);
	if (error == 0 && passive->address.port == 0)
		passive->address.port = wharf_loop_address(passive->loop).port;
	return error;
}

int
passive_yield(struct passive *passive, struct wharf_address *address)
{
	if (passive->listener != NULL)
		return refuse(FI_EOPBADSTATE, "the passive endpoint is listening on its address");
	wharf_loop_close(passive->loop);
	passive->loop = NULL;
	*address = passive->address;
	return 0;
}

static int
set_name(struct fid *fid, void *name, size_t length)
{
	struct passive *passive = OBJECT(passive, fid);
	struct wharf_address former = passive->address;
	int error;

	if (passive->loop != NULL)
		return refuse(FI_EOPBADSTATE, "the passive endpoint has its address already");
	error = name_read(name, length, &passive->address) ?
			need_loop(passive) :
			refuse(FI_EINVAL, "that is not a sockaddr_in or a sockaddr_in6");
	if (error < 0)
		passive->address = former;
	return error;
}

static int
get_name(struct fid *fid, void *name, size_t *length)
{
	struct passive *passive = OBJECT(passive, fid);
	int error = need_loop(passive);
	struct wharf_address address;

	if (error < 0)
		return error;
	address = wharf_loop_address(passive->loop);
	return name_give(&address, name, length);
}

static int
start_listening(struct fid_pep *fid)
{
	struct passive *passive = OBJECT(passive, fid);
	/* Half is for one host, and callers may all be on one. A lower backlog is kept here. */
	const struct wharf_endpoint_options options = {
		.size = sizeof(options),
		.context = passive,
		.kind = WHARF_KIND_LISTENER,
		.receive_depth = MIN(2 * (size_t)MAX(passive->backlog, SOMAXCONN), DEPTH_MAX)};
	int error;

	if (passive->eq == NULL)
		return refuse(FI_ENOEQ, "the passive endpoint has no event queue: bind one");
	if (passive->listener != NULL)
		return 0;
	error = need_loop(passive);
	if (error < 0)
		return error;
	pthread_mutex_lock(&passive->fabric->lock);
	error = eq_attend(passive->eq, passive->loop);
	if (error == 0)
		error = checked(
			wharf_endpoint_open(passive->loop, NULL, &options, &passive->listener));
	if (error < 0)
		eq_ignore(passive->eq, passive->loop);
	pthread_mutex_unlock(&passive->fabric->lock);
	return error;
}

static int
passive_bind(struct fid *fid, struct fid *other, uint64_t flags)
{
	struct passive *passive = OBJECT(passive, fid);

	return flags != 0 ? refuse_flags(flags) : eq_bind(other, passive->fabric, &passive->eq);
}

static int
passive_control(struct fid *fid, int command, void *argument)
{
	struct passive *passive = OBJECT(passive, fid);

	if (command != FI_BACKLOG)
		return -FI_ENOSYS;
	if (argument == NULL || *(int *)argument <= 0)
		return refuse(FI_EINVAL, "a backlog is at least 1");
	pthread_mutex_lock(&passive->fabric->lock);
	passive->backlog = *(int *)argument;
	pthread_mutex_unlock(&passive->fabric->lock);
	return 0;
}

static int
get_option(struct fid *fid, int level, int name, void *bytes, size_t *length)
{
	(void)fid;
	if (level != FI_OPT_ENDPOINT || name != FI_OPT_CM_DATA_SIZE)
		return -FI_ENOPROTOOPT;
	return option_give(WHARF_EVENT_DATA_MAX, bytes, length);
}

static int
passive_close(struct fid *fid)
{
	struct passive *passive = OBJECT(passive, fid);
	struct fabric *fabric = passive->fabric;

	pthread_mutex_lock(&fabric->lock);
	if (passive->listener != NULL)
		eq_ignore(passive->eq, passive->loop);
	LIST_EACH(link, &fabric->calls) {
		if (OWNER(link, struct call, link)->passive == passive)
			call_refuse(OWNER(link, struct call, link), NULL, 0);
	}
	pthread_mutex_unlock(&fabric->lock);
	eq_leave(passive->eq, fid);
	wharf_loop_close(passive->loop);
	device_close(passive->device);
	fi_freeinfo(passive->info);
	fabric->users--;
	free(passive);
	return 0;
}

static struct fi_ops fid_ops =
	FID_OPS(.close = passive_close, .bind = passive_bind, .control = passive_control);

static struct fi_ops_ep option_ops = {
	.size = sizeof(option_ops),
	.getopt = get_option,
	ABSENT(fi_ops_ep, cancel),
	ABSENT(fi_ops_ep, setopt),
};

static struct fi_ops_cm listening_ops = {
	.size = sizeof(listening_ops),
	.setname = set_name,
	.getname = get_name,
	.listen = start_listening,
	.reject = reject,
};

int
passive_open(struct fid_fabric *fabric, struct fi_info *info, struct fid_pep **opened,
	     void *context)
{
	struct passive *passive;
	int error = info_check(info);

	if (error < 0)
		return error;
	passive = calloc(1, sizeof(*passive));
	if (passive == NULL || (passive->info = fi_dupinfo(info)) == NULL) {
		free(passive);
		return -FI_ENOMEM;
	}
	error = settings_read(&passive->settings) ?:
			device_open(info, &passive->settings, &passive->device, &passive->address);
	if (error < 0) {
		fi_freeinfo(passive->info);
		free(passive);
		return error;
	}
	passive->fid =
		(struct fid_pep){{FI_CLASS_PEP, context, &fid_ops}, &option_ops, &listening_ops};
	passive->fabric = OBJECT(fabric, fabric);
	passive->fabric->users++;
	passive->backlog = SOMAXCONN;
	*opened = &passive->fid;
	return 0;
}
