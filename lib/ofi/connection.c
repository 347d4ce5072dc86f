/* fi_cm(3), for active endpoints. */
#include "ofi/objects.h"

int
connection_inherit(struct endpoint *endpoint, struct fid *handle)
{
	struct fabric *fabric = endpoint->domain->fabric;
	struct call *call = OBJECT(call, handle);
	bool unclaimed;

	if (handle->fclass == FI_CLASS_PEP) {
		endpoint->has_wish = true;
		return passive_yield(OBJECT(passive, handle), &endpoint->address) ?:
			       endpoint_name(endpoint);
	}
	if (handle->fclass != FI_CLASS_CONNREQ || call->fabric != fabric)
		return refuse(FI_EINVAL,
			      "the handle is not a passive endpoint or a call of its fabric");
	pthread_mutex_lock(&fabric->lock);
	unclaimed = !call->taken;
	if (unclaimed) {
		call->taken = true;
		endpoint->call = call;
		/* The address in its fi_info is the passive endpoint's. */
		endpoint->has_wish = false;
	}
	pthread_mutex_unlock(&fabric->lock);
	return unclaimed ? 0 : refuse(FI_EINVAL, "another endpoint has taken that call");
}

void
connection_leave(struct endpoint *endpoint)
{
	if (endpoint->attended)
		eq_ignore(endpoint->eq, endpoint->domain->loop);
	if (endpoint->call != NULL)
		call_give_back(endpoint->call, endpoint->connected);
}

static void
tell(struct endpoint *endpoint, const struct wharf_event *news, uint32_t kind, int error)
{
	struct fid *fid = &endpoint->facade.fid.fid;
	/* A refusal is no failure to Wharf, and the sentence for this status fits it. */
	const struct wharf_completion ending = {.status = news->status ?: WHARF_STATUS_NO_ENDPOINT,
						.cause = news->cause};

	eq_add(endpoint->eq, &(struct event){.kind = kind,
					     .error = error,
					     .detail = detail_of(&ending),
					     .about = {fid, fid->context, 0},
					     .data = news->data,
					     .length = news->data_length});
}

static void
establish(struct endpoint *endpoint, const struct wharf_event *news)
{
	if (!endpoint->connected)
		tell(endpoint, news, FI_CONNECTED, 0);
	endpoint->connected = true;
}

void
connections_attend(struct wharf_loop *loop)
{
	struct wharf_event news = {.size = sizeof(news)};

	while (wharf_event_poll(loop, &news) == 1) {
		struct endpoint *endpoint = news.context;

		switch (news.kind) {
		case WHARF_EVENT_CALL:
			passive_called(news.context, &news);
			break;
		case WHARF_EVENT_CONNECTED:
			establish(endpoint, &news);
			break;
		case WHARF_EVENT_REJECTED:
			tell(endpoint, &news, 0,
			     news.status ? error_of(news.status, news.cause) : FI_ECONNREFUSED);
			break;
		case WHARF_EVENT_DISCONNECTED:
			tell(endpoint, &news, FI_SHUTDOWN, 0);
			break;
		default:
			break;
		}
	}
}

/* Enables it, and if that succeeds, takes the fabric's lock. */
static int
begin_step(struct endpoint *endpoint)
{
	struct domain *domain = endpoint->domain;
	int error;

	if (endpoint->options.kind != WHARF_KIND_CONNECTED)
		return refuse(FI_EOPNOTSUPP, "only an FI_EP_MSG endpoint has a connection");
	if (endpoint->eq == NULL && domain->eq == NULL)
		return refuse(FI_ENOEQ, "the endpoint has no event queue: bind one");
	if (endpoint->eq == NULL)
		eq_bind(&domain->eq->fid.fid, domain->fabric, &endpoint->eq);
	error = endpoint_enable(endpoint);
	if (error < 0)
		return error;
	pthread_mutex_lock(&domain->fabric->lock);
	error = endpoint->attended ? 0 : eq_attend(endpoint->eq, domain->loop);
	endpoint->attended = error == 0;
	if (error < 0)
		pthread_mutex_unlock(&domain->fabric->lock);
	return error;
}

/* libfabric cuts data that is too long. */
static size_t
fitting(const void *data, size_t length)
{
	return data == NULL ? 0 : MIN(length, WHARF_EVENT_DATA_MAX);
}

static int
call_listener(struct fid_ep *fid, const void *name, const void *data, size_t length)
{
	struct endpoint *endpoint = endpoint_of(fid);
	struct domain *domain = endpoint->domain;
	struct wharf_address address;
	wharf_peer_t listener;
	int error;

	if (!name_read(name, name_length(domain->family), &address))
		return refuse(FI_EINVAL, "that is not an address of the domain's format");
	error = begin_step(endpoint);
	if (error < 0)
		return error;
	error = checked(
		wharf_peer_insert_address(domain->loop, &address, NULL, &listener) ?:
			wharf_connect(endpoint->core, listener, data, fitting(data, length)));
	if (error == 0)
		endpoint->other_end = address;
	pthread_mutex_unlock(&domain->fabric->lock);
	return error == -EPIPE ? -FI_EOPBADSTATE : error;
}

static int
accept_call(struct fid_ep *fid, const void *data, size_t length)
{
	struct endpoint *endpoint = endpoint_of(fid);
	struct call *call = endpoint->call;
	int error = call != NULL ? begin_step(endpoint) :
				   refuse(FI_EOPBADSTATE, "the endpoint was not opened for a call");

	if (error < 0)
		return error;
	if (call->passive == NULL)
		error = refuse(FI_EOPBADSTATE,
			       "the call has been answered, or its passive endpoint has closed");
	else
		error = checked(wharf_accept_from(endpoint->core, call->passive->listener,
						  call->number, data, fitting(data, length)));
	if (error == 0) {
		call_answered(call);
		endpoint->other_end = call->caller;
		/*
		 * At once, as with TCP. The caller's answer comes to another loop than its next
		 * call, and programs count on their order. Closing then lingers for this, behind
		 * the accept.
		 */
		establish(endpoint, &(struct wharf_event){0});
		wharf_post(endpoint->core,
			   &(struct wharf_request){.op = WHARF_OP_NOP, .flags = WHARF_UNSIGNALLED},
			   1);
	}
	pthread_mutex_unlock(&endpoint->domain->fabric->lock);
	return error == -ENOENT ? -FI_ECONNABORTED : error;
}

static int
shut_down(struct fid_ep *fid, uint64_t flags)
{
	struct endpoint *endpoint = endpoint_of(fid);
	int error;

	if (flags != 0)
		return refuse_flags(flags);
	if (endpoint->other_end.port == 0)
		return refuse(FI_ENOTCONN, "the endpoint has had no connection");
	endpoint_linger(endpoint);
	pthread_mutex_lock(&endpoint->domain->fabric->lock);
	error = wharf_shutdown(endpoint->core);
	/* Programs wait for the event on both sides, whichever ended it. It follows any others. */
	connections_attend(endpoint->domain->loop);
	if (error == 0 && endpoint->connected)
		tell(endpoint, &(struct wharf_event){0}, FI_SHUTDOWN, 0);
	pthread_mutex_unlock(&endpoint->domain->fabric->lock);
	/* The peer may have been first. */
	return error == -ENOTCONN ? 0 : checked(error);
}

static int
set_name(struct fid *fid, void *name, size_t length)
{
	if (fid->fclass != FI_CLASS_EP)
		return refuse(FI_EOPNOTSUPP, "a receive context has no address");
	return endpoint_wish(endpoint_of(fid), name, length) ?: endpoint_name(endpoint_of(fid));
}

/* As with a socket, one that answers a call has the address that was called. */
static int
get_name(struct fid *fid, void *name, size_t *length)
{
	struct endpoint *endpoint = endpoint_of(fid);

	if (fid->fclass != FI_CLASS_EP)
		return refuse(FI_EOPNOTSUPP, "a receive context has no address");
	if (endpoint->call != NULL)
		return name_give(&endpoint->call->called, name, length);
	return endpoint_name(endpoint) ?: name_give(&endpoint->address, name, length);
}

static int
get_peer(struct fid_ep *fid, void *name, size_t *length)
{
	const struct endpoint *endpoint = endpoint_of(fid);

	if (endpoint->other_end.port == 0)
		return refuse(FI_ENOTCONN, "the endpoint has had no connection");
	return name_give(&endpoint->other_end, name, length);
}

struct fi_ops_cm connection_ops = {
	.size = sizeof(connection_ops),
	.setname = set_name,
	.getname = get_name,
	.getpeer = get_peer,
	.connect = call_listener,
	.accept = accept_call,
	.shutdown = shut_down,
	ABSENT(fi_ops_cm, join),
};
