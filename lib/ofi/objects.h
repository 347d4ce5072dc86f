/*
 * What a program opens.
 *
 *   fabric ──┬── event queue         eq.c
 *            ├── wait set            wait_set.c
 *            ├── passive endpoint    passive.c, connection.c       A loop of its own
 *            └── domain ──┬── registered memory    mr.c            A device and a loop
 *                         ├── address vector       av.c
 *                         ├── completion queue     cq.c, completion.c
 *                         ├── counter              counter.c
 *                         ├── poll set             poll_set.c
 *                         ├── endpoint             endpoint.c, bind.c, and those of post.h
 *                         └── shared receives      shared.c
 *
 * The fabric's lock guards event queues and connections, and a domain's its own objects. The
 * fabric's is taken first. A post takes neither.
 */
#ifndef WHARF_OFI_OBJECTS_H
#define WHARF_OFI_OBJECTS_H

#include <pthread.h>
#include <stdatomic.h>

#include <rdma/fi_atomic.h>
#include <rdma/fi_cm.h>
#include <rdma/fi_tagged.h>

#include "base/list.h"
#include "base/lock.h"
#include "ofi/bell.h"
#include "ofi/provider.h"

/* Every object begins with its fid. */
#define OBJECT(type, fid) ((struct type *)(fid))

/* Completions that are taken from Wharf at once. */
#define BURST 16

enum side {
	TRANSMIT,
	RECEIVE,
	SIDES,
};

struct fabric {
	struct fid_fabric fid;
	pthread_mutex_t lock;
	atomic_uint users; /* In every object: those that must be closed before it. */
	struct list calls;
	struct list link;
	char name[16];
};

struct domain {
	struct fid_domain fid;
	struct fabric *fabric;
	struct lock lock;
	bool threaded; /* If not, the program keeps its threads apart and the lock is not used. */
	bool automatic;
	int mr_mode;
	uint32_t traffic_class;
	atomic_uint users;
	struct settings settings;
	struct wharf_device *device;

	/* NULL until something needs it, so that an endpoint can still choose the port. */
	struct wharf_loop *loop;
	struct wharf_lcore *lcore;
	struct wharf_address address; /* That the loop was, or will be, opened with. */
	int family;
	bool started; /* Its queues and counters have theirs in Wharf, too. */

	struct endpoint **endpoints; /* By id. */
	uint32_t endpoint_room;
	uint32_t first_free_id; /* None below it is. */
	uint32_t next_id;
	struct list cqs;
	struct list counters;
	struct list avs;
	struct list shared;
	atomic_uint shared_count;
	pthread_mutex_t polled_lock; /* Taken before `lock`. */
	struct list polled;
	struct eq *eq;
	bool reports_mrs;
	struct list link;
	char name[32];
};

/* A completion as libfabric has it. Each format is a beginning of `common`. */
struct cq_entry {
	struct fi_cq_tagged_entry common;
	fi_addr_t source;
	union {
		size_t lost;	    /* FI_ETRUNC */
		wharf_peer_t guest; /* FI_EADDRNOTAVAIL */
	};
	int error;
	int detail; /* See detail_describe(). */
};

struct cq {
	struct fid_cq fid;
	struct domain *domain;
	struct wharf_cq *core;
	size_t entry_size;
	/* Those from `head` to `tail` have left Wharf's queue, and have not been read. */
	struct cq_entry *entries;
	uint32_t head;
	uint32_t tail;
	uint32_t room;
	uint32_t depth;
	uint64_t demand; /* All that its endpoints could post. */
	int told_detail; /* Of the failure that was last logged. */
	struct bell bell;
	atomic_uint signals;
	atomic_uint signals_answered;
	union name error_data;
	atomic_uint users;
	struct list link;
};

struct counter {
	struct fid_cntr fid;
	struct domain *domain;
	struct wharf_counter *_Atomic core;
	_Atomic uint64_t last_read;
	_Atomic uint64_t failures_told;
	struct bell bell;
	atomic_uint users;
	struct list link;
};

struct peers {
	struct peers *smaller; /* Kept, since a post may still be reading it. */
	size_t room;
	_Atomic wharf_peer_t at[];
};

struct av {
	struct fid_av fid;
	struct domain *domain;
	struct peers *_Atomic peers;
	size_t first_free; /* None below it is. */
	void *by_peer;	   /* A tsearch() tree. */
	bool reports;
	struct eq *eq;
	atomic_uint users;
	struct list link;
};

/* What a program posts on: an endpoint itself, or an alias of it. */
struct facade {
	struct fid_ep fid;
	struct endpoint *endpoint;
	uint64_t op_flags[SIDES];
};

/* Or a shared receive context. */
struct endpoint {
	struct facade facade;
	struct wharf_endpoint *queue[SIDES]; /* `core`, for each side that takes posts. */
	uint64_t forced_flags[SIDES];	     /* FI_COMPLETION, unless that is selective. */
	uint64_t caps;
	struct av *av;
	uint32_t order;	      /* WHARF_* flags for a send or a read. */
	uint32_t write_order; /* And for a write or an atomic. */
	size_t inject_size;
	size_t least_multi;

	struct domain *domain;
	struct wharf_endpoint *core; /* NULL until it is enabled. */
	struct wharf_endpoint_options options;
	struct wharf_address address; /* What it asks for, until it is `named`. */
	bool has_wish;
	bool named;
	struct cq *cq[SIDES];
	struct counter *counters[WHARF_COUNTED_MAX];
	struct eq *eq;
	struct shared *shared;
	struct list sharer;
	bool needs_shared;
	atomic_bool told_full[SIDES];
	atomic_uint users;

	/* Under the fabric's lock. */
	struct call *call;
	struct wharf_address other_end;
	bool attended; /* Its event queue looks at the loop. */
	bool connected;
};

struct eq {
	struct fid_eq fid;
	struct fabric *fabric;
	struct list events;
	struct list sources;
	bool writable;
	struct bell bell;
	uint8_t error_data[WHARF_EVENT_DATA_MAX];
	atomic_uint users;
};

struct passive {
	struct fid_pep fid;
	struct fabric *fabric;
	struct fi_info *info;
	struct settings settings;
	struct wharf_device *device;
	struct wharf_loop *loop;
	struct wharf_endpoint *listener;
	struct wharf_address address; /* What it asks for, until it has a loop. */
	uint32_t backlog;
	uint32_t waiting; /* Its calls that have not been answered. */
	struct eq *eq;
};

/* The handle of an FI_CONNREQ. */
struct call {
	struct fid fid;
	struct fabric *fabric;
	struct passive *passive; /* NULL once it has been answered, or that has closed. */
	bool rejected;
	bool taken; /* By an endpoint. */
	uint64_t number;
	struct wharf_address caller;
	struct wharf_address called;
	struct list link;
};

static inline void
domain_lock(struct domain *domain)
{
	if (domain->threaded)
		wf_lock(&domain->lock);
}

static inline void
domain_unlock(struct domain *domain)
{
	if (domain->threaded)
		wf_unlock(&domain->lock);
}

static inline struct endpoint *
domain_endpoint(const struct domain *domain, uint32_t id)
{
	return id < domain->endpoint_room ? domain->endpoints[id] : NULL;
}

static inline struct endpoint *
endpoint_of(const void *fid)
{
	return OBJECT(facade, fid)->endpoint;
}

/* WHARF_PEER_ANY if there is none. */
static inline wharf_peer_t
av_peer(const struct av *av, fi_addr_t address)
{
	const struct peers *peers = atomic_load_explicit(&av->peers, memory_order_acquire);

	return address < peers->room ?
		       atomic_load_explicit(&peers->at[address], memory_order_relaxed) :
		       WHARF_PEER_ANY;
}

/*
 * libfabric calls through its tables without looking, so each entry needs a function. Arguments
 * are the caller's to clear away on every ABI that DPDK has, so one serves for all.
 */
ssize_t absent(void);
#define ABSENT(table, entry) .entry = (__typeof__(((struct table *)0)->entry))(void (*)(void))absent
#define FID_OPS(...)                                                                               \
	{                                                                                          \
		.size = sizeof(struct fi_ops), ABSENT(fi_ops, ops_open), __VA_ARGS__               \
	}
#define FID_OPS_TO_CLOSE(function)                                                                 \
	FID_OPS(.close = (function), ABSENT(fi_ops, bind), ABSENT(fi_ops, control))

#define refuse_busy(object) refuse(FI_EBUSY, "the " object " is in use: close what uses it first")
#define refuse_address(index)                                                                      \
	refuse(FI_EINVAL, "the address vector has no %#llx", (unsigned long long)(index))

/* fabric.c */

int fabric_open(struct fi_fabric_attr *attr, struct fid_fabric **opened, void *context);
/* The domains of the process are listed, for fi_getinfo() to name and for the log at exit. */
void fabric_add_domain(struct domain *domain);
void fabric_remove_domain(struct domain *domain);
/* Points `info` at its fabric and domain, if they are open. */
void fabrics_find(struct fi_info *info);
void fabrics_report(void);

/* domain.c */

int domain_open(struct fid_fabric *fabric, struct fi_info *info, struct fid_domain **opened,
		void *context);
/* Under its lock. Gives it its loop, at `address`, unless it has one. */
int domain_start(struct domain *domain, const struct wharf_address *address);
/* Logs what it has carried. */
void domain_report(const struct domain *domain);

/* mr.c */

extern struct fi_ops_mr mr_ops;

int mr_map_raw(const struct fi_mr_map_raw *raw);

/* av.c */

int av_open(struct fid_domain *fid, struct fi_av_attr *attr, struct fid_av **opened, void *context);
/* Under the domain's lock. FI_ADDR_NOTAVAIL if it does not have that peer. */
fi_addr_t av_source(const struct av *av, wharf_peer_t peer);

/* cq.c. All but the first are called under the domain's lock. */

int cq_open(struct fid_domain *fid, struct fi_cq_attr *attr, struct fid_cq **opened, void *context);
int cq_start(struct cq *cq);
/* Deepens one of Wharf's queues, if `demand` is more than it takes. Returns whether it did. */
bool cq_deepen(struct wharf_cq *core, uint32_t *depth, uint64_t demand);
/* Makes room for `count` more entries. False if there is no memory. */
bool cq_reserve(struct cq *cq, uint32_t count);
/* Takes all that Wharf's queue has, but for what `closed` has had flushed. */
void cq_drain(struct cq *cq, const struct endpoint *closed);

/* completion.c */

/* Under the domain's lock, and with room. Adds the entry for a completion, if it has one. */
void completion_add(struct cq *cq, const struct wharf_completion *completion);
/* The positive FI_E* for a failure. */
int error_of(uint32_t status, uint32_t cause);
/* A `prov_errno`, and its sentence as fi_cq_strerror() gives it. */
int detail_of(const struct wharf_completion *completion);
const char *detail_describe(int detail, char *text, size_t size);
/* Fills in the `err_data` of an error entry: the program's own buffer if it gave one, or `ours`. */
void error_data_give(uint32_t version, void *ours, size_t length, void **data, size_t *size);

/* counter.c */

int counter_open(struct fid_domain *fid, struct fi_cntr_attr *attr, struct fid_cntr **opened,
		 void *context);
/* Under the domain's lock. */
int counter_start(struct counter *counter);
/* These take it themselves. */
int counter_need_core(struct counter *counter);
struct wharf_count counter_read(struct counter *counter);

/* wait_set.c */

int wait_set_open(struct fid_fabric *fabric, struct fi_wait_attr *attr, struct fid_wait **opened);
int wait_try(struct fid_fabric *fabric, struct fid **fids, int count);

/* poll_set.c */

int poll_set_open(struct fid_domain *domain, struct fi_poll_attr *attr, struct fid_poll **opened);
/* Takes what is closing out of every poll set. */
void poll_sets_forget(struct domain *domain, const struct fid *member);

/* eq.c */

struct event {
	uint32_t kind;
	int error;
	int detail;
	struct fi_eq_entry about;
	struct fi_info *info; /* Of an FI_CONNREQ. */
	const void *data;
	size_t length;
};

int eq_open(struct fid_fabric *fabric, struct fi_eq_attr *attr, struct fid_eq **opened,
	    void *context);
/* Binds it in `place`. */
int eq_bind(struct fid *fid, const struct fabric *fabric, struct eq **place);
int eq_report(struct eq *eq, const struct event *event);
/* Drops the events of an object that is closing. */
void eq_forget(struct eq *eq, const struct fid *fid);
/* The same, and undoes its binding. NULL is allowed. */
void eq_leave(struct eq *eq, const struct fid *fid);
/* The rest are called under the fabric's lock. */
int eq_add(struct eq *eq, const struct event *event);
/* Has it look at a loop's events, until as many calls of eq_ignore(). */
int eq_attend(struct eq *eq, struct wharf_loop *loop);
void eq_ignore(struct eq *eq, struct wharf_loop *loop);

/* endpoint.c */

int endpoint_open(struct fid_domain *fid, struct fi_info *info, struct fid_ep **opened,
		  void *context);
/* What endpoints have in common with shared receive contexts. */
void endpoint_init(struct endpoint *endpoint, struct domain *domain, const struct fi_rx_attr *attr,
		   struct fid fid);
int facade_control(struct fid *fid, int command, void *argument);
/* Waits a while for what has no completion, since the program cannot. */
void endpoint_linger(struct endpoint *endpoint);
int option_give(size_t value, void *bytes, size_t *length);

/* bind.c */

/* Notes the address that it asks for. */
int endpoint_wish(struct endpoint *endpoint, const void *name, size_t length);
/* Gives it its address for good, unless it has it. */
int endpoint_name(struct endpoint *endpoint);
int endpoint_bind(struct fid *fid, struct fid *other, uint64_t flags);
int endpoint_enable(struct endpoint *endpoint);
/* Undoes all of those. */
void endpoint_dismantle(struct endpoint *endpoint);

/* shared.c */

int shared_open(struct fid_domain *fid, struct fi_rx_attr *attr, struct fid_ep **opened,
		void *context);
ssize_t shared_post(struct endpoint *context, struct wharf_request *request);
void shared_cancel(struct shared *shared, const void *context);
/* The rest are called under the domain's lock. This changes the options of one that is enabled. */
int shared_join(struct endpoint *endpoint, struct wharf_endpoint_options *options);
void shared_leave(struct endpoint *endpoint);
/* Passes their completions on to the queues and counters of the endpoints that they are for. */
void shared_drain(struct domain *domain);

/* passive.c */

int passive_open(struct fid_fabric *fabric, struct fi_info *info, struct fid_pep **opened,
		 void *context);
/* Gives up its address, for an endpoint to take. */
int passive_yield(struct passive *passive, struct wharf_address *address);
/* The rest are called under the fabric's lock. */
void passive_called(struct passive *passive, const struct wharf_event *event);
void call_answered(struct call *call);
/* Its endpoint is closing. */
void call_give_back(struct call *call, bool accepted);
/* It is refused, if it has not been answered. */
void call_free(struct call *call);

/* connection.c */

extern struct fi_ops_cm connection_ops;

/* Takes the call, or the passive endpoint's address, that is the handle in its fi_info. */
int connection_inherit(struct endpoint *endpoint, struct fid *handle);
/* The rest are called under the fabric's lock. */
void connection_leave(struct endpoint *endpoint);
/* Puts each of a loop's events on the queue that it is for. */
void connections_attend(struct wharf_loop *loop);

/* atomic.c */

int atomic_query(struct fid_domain *domain, enum fi_datatype type, enum fi_op op,
		 struct fi_atomic_attr *attr, uint64_t flags);

#endif
