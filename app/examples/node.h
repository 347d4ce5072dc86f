/* What the examples share. Their server and clients are loops of one device, in one process. */
#ifndef EXAMPLES_NODE_H
#define EXAMPLES_NODE_H

#include <err.h>

#include <wharf/wharf.h>

#define DEVICE "ethdev,vdev=[net_ring0],ip=198.18.0.1,queues=4"
#define SERVER "198.18.0.1:7400"

struct node {
	struct wharf_loop *loop;
	struct wharf_cq *cq;
	struct wharf_endpoint *endpoint;
	wharf_peer_t server;
};

static inline void
must(int result)
{
	if (result < 0)
		errx(1, "%s", wharf_error());
}

/* A client has no address to `listen` on. Closing the device closes the node. */
static inline struct node
node_open(struct wharf_device *device, const char *listen)
{
	struct wharf_loop_options options = {.size = sizeof(options), .listen = listen};
	struct node node;

	must(wharf_loop_open(device, &options, &node.loop));
	must(wharf_cq_open(node.loop, NULL, &node.cq));
	must(wharf_endpoint_open(node.loop, node.cq, NULL, &node.endpoint));
	must(wharf_peer_insert(node.loop, SERVER, NULL, &node.server));
	return node;
}

/* Waits for the next completion, which must be a success. */
static inline void
node_wait(const struct node *node)
{
	struct wharf_completion done;

	must(wharf_cq_wait(node->cq, &done, 1, WHARF_FOREVER));
	if (done.status != WHARF_STATUS_OK)
		errx(1, "%s", wharf_completion_describe(&done));
}

#endif
