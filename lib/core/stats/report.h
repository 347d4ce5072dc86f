/*
 * What loops and devices publish.
 *
 *   gather.c  the exact figures, and the public calls that read them
 *   report.c  writing them on sheets
 *   roster.c  which peers a loop publishes
 *
 * A loop's runner writes its sheet at the end of a turn, once in a period at most. One that has
 * worked since then wakes for it, and one that has not sleeps on.
 */
#ifndef WHARF_CORE_STATS_REPORT_H
#define WHARF_CORE_STATS_REPORT_H

#include "base/address.h"
#include "base/board/board.h"
#include "base/list.h"
#include "base/lock.h"

/* The most that a loop publishes. Its own figures say how many there are. */
#define REPORT_PEERS	 64
#define REPORT_ENDPOINTS 32
#define REPORT_CQS	 32

struct circuit;

struct roster {
	uint32_t count;
	uint32_t swaps_left; /* In this period. */
	struct roster_entry {
		struct circuit *circuit;
		uint64_t id;
		uint64_t packets; /* As last published. */
		uint64_t busy;	  /* Packets in the period before that. UINT64_MAX if it is new. */
		struct address_text name; /* Empty until it is first published. */
	} at[REPORT_PEERS];
};

/* An endpoint's, or a completion queue's. */
struct report_link {
	struct list link;
	uint64_t id;
};

struct loop_report {
	uint64_t due_at; /* NEVER if the loop is not published. */
	bool stale;
	bool deferred;
	bool has_completions; /* As last published. The program polls them unseen by an lcore. */
	uint64_t changed_at;
	uint64_t recheck_at; /* For those: ever more seldom. Or NEVER. */
	struct sheet sheet;
	uint64_t id;
	struct address_text name;
	struct list endpoints; /* Oldest first. */
	struct list cqs;
	struct wharf_loop_stats added; /* To its device's sums. */
	struct roster roster;
};

struct device_report {
	struct wharf_loop_stats closed; /* Its loops' that have. Under the device's mutex. */
	struct lock lock;		/* For the rest. A runner only tries it. */
	struct sheet sheet;
	uint64_t id;
	uint64_t loops;
	char name[128];
	struct wharf_loop_stats sums;
};

/* gather.c */

/* For the runner. */
void wf_stats_of_loop(struct wharf_loop *loop, struct wharf_loop_stats *stats);
/* Adds it to those of the peer's other circuits, and describes it if it is the `latest`. */
void wf_stats_of_circuit(const struct circuit *circuit, bool latest,
			 struct wharf_peer_stats *stats);
/* With the report's lock, or the device's mutex. Only with that may it be `fresh`. */
void wf_stats_of_device(struct wharf_device *device, bool fresh, struct wharf_device_stats *stats);

/* Adds what `now` has more than `before`, which may be NULL. */
void wf_stats_add(struct wharf_loop_stats *sums, const struct wharf_loop_stats *now,
		  const struct wharf_loop_stats *before);
/* Leaves only its counts. */
void wf_stats_forget_levels(struct wharf_loop_stats *stats);

/* report.c */

void wf_report_open_device(struct wharf_device *device);
void wf_report_close_device(struct wharf_device *device);
/* The caller holds the device's mutex, and nothing is running the loop. */
void wf_report_open_loop(struct wharf_loop *loop);
void wf_report_close_loop(struct wharf_loop *loop);

/* For the runner. `list` is the report's `endpoints` or `cqs`. */
void wf_report_join(struct wharf_loop *loop, struct list *list, struct report_link *link);
void wf_report_leave(struct wharf_loop *loop, struct report_link *link);
/* At the end of a turn, once `due_at` has come. */
void wf_report_write(struct wharf_loop *loop, bool worked);

/* roster.c */

/* For a circuit that is active, and not `listed`. It may stay so. */
void wf_roster_offer(struct circuit *circuit);
void wf_roster_remove(struct circuit *circuit);
void wf_roster_write(struct loop_report *report);

#endif
