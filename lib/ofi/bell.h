/*
 * The wait object of a completion queue, a counter or an event queue. Wharf's set tells of what is
 * still in Wharf, and the owner rings for what it has taken out and the program has not yet read.
 */
#ifndef WHARF_OFI_BELL_H
#define WHARF_OFI_BELL_H

#include <pthread.h>
#include <stdatomic.h>

#include <rdma/fi_eq.h>

#include "base/list.h"
#include "ofi/provider.h"

struct wait_set {
	struct fid_wait fid;
	struct fabric *fabric;
	pthread_mutex_t lock;
	struct list bells;
	int descriptor; /* An epoll of theirs. */
};

struct bell {
	enum fi_wait_obj kind;
	/* Makes progress, and says whether its owner has something to read. */
	bool (*has_news)(struct bell *bell);
	struct wharf_set *set; /* NULL for FI_WAIT_NONE. */
	pthread_mutex_t lock;
	atomic_uint sleepers; /* It and the next two change under the lock. */
	unsigned int rings;
	unsigned int unaware; /* Sleepers that have not looked since the last ring. */

	/* For FI_WAIT_FD and FI_WAIT_SET, and otherwise -1. */
	int rung;	/* An eventfd. */
	int descriptor; /* An epoll of that and the set. */
	atomic_bool armed;
	struct wait_set *wait_set;
	struct list link;
};

int bell_open(struct bell *bell, enum fi_wait_obj kind, struct fid_wait *wait_set,
	      bool (*has_news)(struct bell *bell));
void bell_close(struct bell *bell);

/* Adds something of Wharf's to wake for. Having it already is no error. */
int bell_watch(struct bell *bell, struct wharf_member member);
void bell_unwatch(struct bell *bell, struct wharf_member member);

void bell_ring(struct bell *bell);

/* fi_trywait() */
int bell_arm(struct bell *bell);
/* FI_GETWAIT and FI_GETWAITOBJ, which a wait set answers too. */
int bell_control(enum fi_wait_obj kind, int descriptor, int command, void *argument);

/* Whether its owner has blocking calls. */
int bell_check_blocking(const struct bell *bell);
/*
 * Calls `attempt` until that gives anything but -FI_EAGAIN, and sleeps between. It gives
 * -FI_EAGAIN itself after `timeout_ms`, unless that is negative.
 */
ssize_t bell_wait(struct bell *bell, int timeout_ms, ssize_t (*attempt)(void *), void *argument);

/* A time for time_left_us(), which gives WHARF_FOREVER if `timeout_ms` was negative. */
uint64_t deadline_in(int timeout_ms);
uint64_t time_left_us(uint64_t deadline);

/* After each poll by the program. One that keeps finding nothing lets others have the core. */
void poll_ended(bool found);

#endif
