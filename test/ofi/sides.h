/*
 * What a test starts from: a client and a server in this process, each with a fabric, a domain,
 * queues and an endpoint, on loopback. They know each other, or are connected.
 *
 *	SUITE(messages);
 *
 *	Test(messages, arrive)
 *	{
 *		START(.type = FI_EP_MSG);
 *		exchange(client, server, 100);
 *	}
 *
 * START() first closes all that is open, so one test can try several sorts.
 */
#ifndef TEST_OFI_SIDES_H
#define TEST_OFI_SIDES_H

#include <netinet/in.h>
#include <stdlib.h>
#include <string.h>

#include <criterion/criterion.h>
#include <rdma/fi_atomic.h>
#include <rdma/fi_cm.h>
#include <rdma/fi_rma.h>
#include <rdma/fi_tagged.h>

#include "bytes.h"
#include "objects.h"

#define SUITE(name) TestSuite(name, .init = sides_begin, .fini = sides_end, .timeout = 180)

#define VERSION FI_VERSION(1, 17)
/* FI_WHARF_DEV, unless the test or TEST_DEVICE sets another. */
#define LOOPBACK "udp,iface=lo"

#define ANY	   FI_ADDR_UNSPEC
#define READ_WRITE (FI_REMOTE_READ | FI_REMOTE_WRITE)
/* Above FI_WHARF_EAGER, so that it stays with its sender until a receive wants it. */
#define LARGE (100 * KIB)

struct options {
	enum fi_ep_type type; /* FI_EP_RDM. */
	uint64_t caps;	      /* Messages; and, if it is reliable, tags, RMA and atomics. */
	uint64_t more_caps;
	int mr_mode;
	enum fi_progress progress;
	enum fi_threading threading;
	enum fi_av_type av_type;
	enum fi_cq_format format; /* Tagged. */
	enum fi_wait_obj wait_obj;
	size_t cq_size;
	size_t depth;	     /* Of both of the endpoint's queues. */
	uint64_t cq_flags;   /* For binding. */
	uint64_t send_flags; /* The default op_flags. */
	uint64_t receive_flags;
	uint64_t order;
	bool shares_receives;
	const char *node; /* With FI_SOURCE. */
	const char *service;
};

struct side {
	struct options options;
	struct fi_info *info;
	struct fid_fabric *fabric;
	struct fid_domain *domain;
	struct fid_av *av;
	struct fid_ep *shared; /* The domain's receive context, if it shares receives. */
	struct fid_eq *eq;
	struct fid_cq *sent;
	struct fid_cq *received;
	struct fid_ep *ep;
	fi_addr_t peer;
};

/* Room for an endpoint's address. */
union name {
	struct sockaddr_in v4;
	struct sockaddr_in6 v6;
};

extern struct side *client;
extern struct side *server;

#define START(...) (PREPARE(__VA_ARGS__), sides_join(client, server))
/* The first half: the endpoints are not yet enabled. A connected server has none. */
#define PREPARE(...) sides_prepare((struct options){__VA_ARGS__})
/* One more side, with no endpoint. */
#define SIDE(...) side_open((struct options){__VA_ARGS__})

void sides_begin(void);
void sides_end(void);
void sides_prepare(struct options options);
/* Enables both, and aims each at the other. */
void sides_join(struct side *caller, struct side *called);

/* Sets FI_WHARF_<name>. */
void set_parameter(const char *name, const char *value);
/* Hints that name the provider and ask for nothing. They last as the objects do. */
struct fi_info *named_hints(void);

struct side *side_open(struct options options);
/* One that has the domain and the address vector of `side`, queues of its own and no endpoint. */
struct side *side_beside(const struct side *side);
/* Opens its endpoint and binds it. */
void side_endpoint(struct side *side, struct fi_info *info);
/* Puts the address of `other` in the vector of `side`. */
fi_addr_t side_meet(struct side *side, const struct side *other);
/* Another sender, in a domain of its own, that `side` has not met. */
struct side *side_stranger(const struct side *side);
struct fid_pep *side_listen(struct side *side);
/* `called` has the event queue of `listener`. */
void sides_connect(struct side *caller, struct fid_pep *listener, struct side *called);

struct fid_cntr *side_counter(struct side *side, enum fi_wait_obj wait_obj);
/* Registers memory. It is the key. */
uint64_t side_share(struct side *side, void *memory, size_t length, uint64_t access);
union name name_of(struct fid *fid);

#endif
