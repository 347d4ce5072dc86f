/* What calls must return, and what queues must then hold. Each check aborts, as CHECK() does. */
#ifndef TEST_OFI_EXPECT_H
#define TEST_OFI_EXPECT_H

#include <rdma/fi_domain.h>
#include <rdma/fi_errno.h>

#include "check.h"

#define GIVES(call, value) expect_result(HERE, #call, (long)(call), (long)(value))
#define WORKS(call)	   GIVES(call, 0)
/* For where the manual names no code. It must not be one that says to try again. */
#define FAILS(call) expect_failure(HERE, #call, (call))

#define EVENTUALLY(condition)                                                                      \
	for (const uint64_t since = now_us(); !(condition);)                                       \
	expect_patiently(HERE, #condition, since)

/* A data transfer, tried until there is room for it. */
#define POST(call) EVENTUALLY(expect_posted(HERE, #call, (call)))

/* A completion, good or bad, from a queue in the tagged format. */
struct entry {
	void *context;
	uint64_t flags;
	size_t length;
	void *buffer;
	uint64_t data;
	uint64_t tag;
	size_t overflow;
	int error;
	fi_addr_t source;
};

#define NEXT(cq) expect_next(HERE, cq)
/*
 * The next entry has this context, error and overflow; these flags, if any are given; and the
 * length, data and tag that the flags make valid. It is that entry.
 */
#define ENTRY(cq, ...) expect_entry(HERE, cq, (struct entry){.context = __VA_ARGS__})
/* Nothing comes for a while. */
#define QUIET(cq) expect_quiet(HERE, cq)

/* A counter may change a little after the entry that it counts can be read. */
#define COUNTS(counter, good, bad)                                                                 \
	EVENTUALLY(fi_cntr_read(counter) == (good) && fi_cntr_readerr(counter) == (bad))

/* A connection's event or, with `error`, its failure. */
struct event {
	uint32_t kind;
	int error;
	struct fid *fid;
	struct fi_info *info;
	size_t length;
	uint8_t data[1024];
};

#define EVENT(eq, which, object)      expect_event(HERE, eq, which, 0, &(object)->fid)
#define EVENT_ERROR(eq, code, object) expect_event(HERE, eq, 0, code, &(object)->fid)

/* Long enough for what is wrongly under way to show. */
void a_while(void);

void expect_result(const char *where, const char *call, long result, long wanted);
void expect_failure(const char *where, const char *call, long result);
bool expect_posted(const char *where, const char *call, long result);
void expect_patiently(const char *where, const char *what, uint64_t since_us);
struct entry expect_next(const char *where, struct fid_cq *cq);
struct entry expect_entry(const char *where, struct fid_cq *cq, struct entry wanted);
void expect_quiet(const char *where, struct fid_cq *cq);
struct event expect_event(const char *where, struct fid_eq *eq, uint32_t kind, int error,
			  struct fid *fid);

#endif
