/* Calls in the wrong state, with bad arguments, or for what is not offered. */
#include <rdma/fi_collective.h>

#include "posts.h"

#define BUSY(object) GIVES(close_kept(&(object)->fid), -FI_EBUSY)

SUITE(misuse);

Test(misuse, what_is_in_use_does_not_close)
{
	struct fid_cntr *counter;
	struct fid_pep *listener;
	struct fid_mr *region;

	PREPARE();
	counter = side_counter(client, FI_WAIT_NONE);
	WORKS(fi_ep_bind(client->ep, &counter->fid, FI_SEND));
	for (int enabled = 0; enabled <= 1; enabled++) {
		BUSY(counter);
		BUSY(client->sent);
		BUSY(client->received);
		BUSY(client->av);
		BUSY(client->domain);
		BUSY(client->fabric);
		if (!enabled)
			sides_join(client, server);
	}
	exchange(client, server, 10);

	START(.type = FI_EP_MSG);
	BUSY(client->eq);
	server = SIDE(.type = FI_EP_MSG);
	OPEN(region, fi_mr_reg(server->domain, server, 1, READ_WRITE, 0, 1, 0, &region, NULL));
	CLOSE(server->sent);
	CLOSE(server->received);
	BUSY(server->domain);
	CLOSE(region);
	CLOSE(server->domain);
	listener = side_listen(server);
	BUSY(server->eq);
	CLOSE(listener);
	BUSY(server->fabric);
}

static void
cannot_transfer(struct fid_ep *ep, fi_addr_t peer)
{
	uint8_t *bytes = noise(8);

	FAILS(fi_send(ep, bytes, 8, NULL, peer, NULL));
	FAILS(fi_inject(ep, bytes, 8, peer));
	FAILS(fi_tsend(ep, bytes, 8, NULL, peer, 0, NULL));
	FAILS(fi_write(ep, bytes, 8, NULL, peer, 0, 0, NULL));
	FAILS(fi_read(ep, bytes, 8, NULL, peer, 0, 0, NULL));
	FAILS(fi_atomic(ep, bytes, 1, NULL, peer, 0, 0, FI_UINT8, FI_SUM, NULL));
}

Test(misuse, endpoint_must_be_bound_and_then_enabled)
{
	struct fid_ep *ep;

	START();
	OPEN(ep, fi_endpoint(client->domain, client->info, &ep, NULL));
	cannot_transfer(ep, client->peer);
	GIVES(fi_recv(ep, blank(1), 1, NULL, ANY, NULL), -FI_EOPBADSTATE);
	FAILS(fi_ep_bind(ep, &server->sent->fid, FI_TRANSMIT));
	FAILS(fi_ep_bind(ep, &server->av->fid, 0));
	FAILS(fi_ep_bind(ep, &client->domain->fid, 0));
	WORKS(fi_ep_bind(ep, &client->av->fid, 0));
	GIVES(fi_enable(ep), -FI_ENOCQ);
	WORKS(fi_ep_bind(ep, &client->sent->fid, FI_TRANSMIT));
	FAILS(fi_ep_bind(ep, &client->received->fid, FI_TRANSMIT));
	GIVES(fi_enable(ep), -FI_ENOCQ);
	WORKS(fi_ep_bind(ep, &client->received->fid, FI_RECV));
	WORKS(fi_enable(ep));
	FAILS(fi_ep_bind(ep, &side_counter(client, FI_WAIT_NONE)->fid, FI_SEND));
	client->ep = ep;
	exchange(client, server, 10);

	OPEN(ep, fi_endpoint(client->domain, client->info, &ep, NULL));
	WORKS(fi_ep_bind(ep, &client->sent->fid, FI_TRANSMIT | FI_RECV));
	GIVES(fi_enable(ep), -FI_ENOAV);
}

Test(misuse, one_way_endpoint_needs_only_one_queue)
{
	client = SIDE(.caps = FI_MSG | FI_SEND);
	server = SIDE(.caps = FI_MSG | FI_RECV);
	for (int i = 0; i < 2; i++) {
		struct side *side = i == 0 ? client : server;

		OPEN(side->ep, fi_endpoint(side->domain, side->info, &side->ep, NULL));
		WORKS(fi_ep_bind(side->ep, &side->av->fid, 0));
	}
	WORKS(fi_ep_bind(client->ep, &client->sent->fid, FI_TRANSMIT));
	WORKS(fi_ep_bind(server->ep, &server->received->fid, FI_RECV));
	sides_join(client, server);
	exchange(client, server, 10);
	FAILS(fi_recv(client->ep, blank(1), 1, NULL, ANY, NULL));
	cannot_transfer(server->ep, server->peer);
}

Test(misuse, connection_calls_need_their_type_and_their_state)
{
	struct fid_pep *listener;
	union name name;
	size_t length = sizeof(name);

	START();
	name = name_of(&server->ep->fid);
	FAILS(fi_connect(client->ep, &name, NULL, 0));
	FAILS(fi_accept(client->ep, NULL, 0));
	FAILS(fi_shutdown(client->ep, 0));
	FAILS(fi_getpeer(client->ep, &name, &length));

	PREPARE(.type = FI_EP_MSG);
	FAILS(fi_shutdown(client->ep, 0));
	WORKS(fi_enable(client->ep));
	cannot_transfer(client->ep, ANY);
	FAILS(fi_accept(client->ep, NULL, 0));
	FAILS(fi_getpeer(client->ep, &name, &length));
	FAILS(fi_connect(client->ep, &(union name){.v4.sin_family = AF_UNIX}, NULL, 0));
	OPEN(listener, fi_passive_ep(server->fabric, server->info, &listener, NULL));
	FAILS(fi_listen(listener));
	FAILS(fi_pep_bind(listener, &server->sent->fid, 0));
	FAILS(fi_reject(listener, NULL, NULL, 0));
	sides_join(client, server);
	exchange(client, server, 10);
}

Test(misuse, bad_argument_is_refused_and_changes_nothing)
{
	struct fi_cq_tagged_entry entry;
	struct iovec *parts;
	size_t length = 1;
	size_t count;
	int descriptor;

	START(.more_caps = FI_DIRECTED_RECV);
	cannot_transfer(client->ep, client->peer + 1000);
	cannot_transfer(client->ep, FI_ADDR_NOTAVAIL);
	FAILS(fi_recv(client->ep, &entry, 1, NULL, client->peer + 1000, NULL));
	count = RTE_MAX(client->info->tx_attr->iov_limit, client->info->rx_attr->iov_limit) + 1;
	parts = zeroed(count * sizeof(*parts));
	FAILS(fi_sendv(client->ep, parts, NULL, count, client->peer, NULL));
	FAILS(fi_trecvv(client->ep, parts, NULL, count, ANY, 0, 0, NULL));
	FAILS(fi_readv(client->ep, parts, NULL, count, client->peer, 0, 0, NULL));
	FAILS(send_with(client, &entry, 1, FI_TRIGGER));
	FAILS(fi_trecvmsg(client->ep, &(struct fi_msg_tagged){.addr = ANY}, FI_CLAIM));
	FAILS(fi_trecvmsg(client->ep, &(struct fi_msg_tagged){.addr = ANY}, FI_DISCARD));
	GIVES(fi_getname(&client->ep->fid, blank(1), &length), -FI_ETOOSMALL);
	GIVES(length, sizeof(struct sockaddr_in));
	GIVES(fi_getopt(&client->ep->fid, FI_OPT_ENDPOINT, 999, &count, &length), -FI_ENOPROTOOPT);
	FAILS(fi_setopt(&client->ep->fid, FI_OPT_ENDPOINT, FI_OPT_CM_DATA_SIZE, &count,
			sizeof(count)));
	FAILS(fi_control(&client->sent->fid, FI_GETWAIT, &descriptor));
	FAILS(fi_trywait(client->fabric, &(struct fid *){&client->av->fid}, 1));
	QUIET(client->sent);
	QUIET(client->received);
	exchange(client, server, 10);
	exchange(server, client, 10);
}

Test(misuse, what_is_not_offered_says_so)
{
	struct fid_av_set *set;
	struct fid_cntr *counter;
	struct fid_stx *stx;
	struct fid_av *av;
	struct fid_cq *cq;
	struct fid_eq *eq;
	struct fid_ep *ep;
	struct fid_mc *group;
	struct fi_info *info;

	START(.type = FI_EP_DGRAM);
	FAILS(fi_tsend(client->ep, "", 1, NULL, client->peer, 0, NULL));
	FAILS(fi_write(client->ep, "", 1, NULL, client->peer, 0, 0, NULL));
	FAILS(fi_atomic(client->ep, "", 1, NULL, client->peer, 0, 0, FI_UINT8, FI_SUM, NULL));
	GIVES(fi_join(client->ep, client->info->src_addr, 0, &group, NULL), -FI_ENOSYS);
	GIVES(fi_barrier(client->ep, client->peer, NULL), -FI_ENOSYS);
	GIVES(fi_av_set(client->av, &(struct fi_av_set_attr){0}, &set, NULL), -FI_ENOSYS);
	GIVES(fi_scalable_ep(client->domain, client->info, &ep, NULL), -FI_ENOSYS);
	GIVES(fi_stx_context(client->domain, client->info->tx_attr, &stx, NULL), -FI_ENOSYS);
	GIVES(fi_tx_context(client->ep, 0, client->info->tx_attr, &ep, NULL), -FI_ENOSYS);
	GIVES(fi_open_ops(&client->domain->fid, "any", 0, (void **)&ep, NULL), -FI_ENOSYS);
	FAILS(fi_av_open(client->domain, &(struct fi_av_attr){.name = "shared"}, &av, NULL));
	FAILS(fi_av_open(client->domain, &(struct fi_av_attr){.type = 99}, &av, NULL));
	FAILS(fi_cq_open(client->domain, &(struct fi_cq_attr){.format = 99}, &cq, NULL));
	FAILS(fi_cq_open(client->domain, &(struct fi_cq_attr){.wait_obj = FI_WAIT_SET}, &cq, NULL));
	FAILS(fi_cq_open(client->domain, &(struct fi_cq_attr){.wait_obj = FI_WAIT_MUTEX_COND}, &cq,
			 NULL));
	FAILS(fi_eq_open(client->fabric, &(struct fi_eq_attr){.wait_obj = FI_WAIT_POLLFD}, &eq,
			 NULL));
	FAILS(fi_cntr_open(client->domain, &(struct fi_cntr_attr){.events = 99}, &counter, NULL));
	info = keep_info(fi_dupinfo(client->info));
	info->ep_attr->type = FI_EP_SOCK_STREAM;
	FAILS(fi_endpoint(client->domain, info, &ep, NULL));
	info->ep_attr->type = FI_EP_RDM;
	info->caps |= FI_HMEM;
	FAILS(fi_endpoint(client->domain, info, &ep, NULL));
}
