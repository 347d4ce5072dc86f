#include "expect.h"

#include <string.h>
#include <unistd.h>

#include "objects.h"

#define A_WHILE_US (10 * MILLISECOND_US)

static const char *
meaning(long result)
{
	return result < 0 ? fi_strerror((int)-result) : "no error";
}

void
expect_result(const char *where, const char *call, long result, long wanted)
{
	if (result != wanted)
		check_fail(where, "%s gave %ld (%s), not %ld (%s)", call, result, meaning(result),
			   wanted, meaning(wanted));
}

void
expect_failure(const char *where, const char *call, long result)
{
	if (result >= 0 || result == -FI_EAGAIN)
		check_fail(where, "%s gave %ld, and should have failed", call, result);
}

bool
expect_posted(const char *where, const char *call, long result)
{
	if (result != -FI_EAGAIN)
		expect_result(where, call, result, 0);
	return result == 0;
}

void
expect_patiently(const char *where, const char *what, uint64_t since_us)
{
	const uint64_t waited_us = now_us() - since_us;

	if (waited_us > PATIENCE_US)
		check_fail(where, "gave up waiting for %s", what);
	objects_progress();
	/* Other tests have better uses for the core than a wait for a timer. */
	if (waited_us > MILLISECOND_US)
		usleep(100);
}

void
a_while(void)
{
	for (const uint64_t since = now_us(); now_us() - since < A_WHILE_US;)
		expect_patiently(HERE, "a while", since);
}

static struct entry
next_error(const char *where, struct fid_cq *cq)
{
	struct fi_cq_err_entry bad = {0};

	expect_result(where, "fi_cq_readerr()", fi_cq_readerr(cq, &bad, 0), 1);
	if (bad.err <= 0)
		check_fail(where, "an error entry has the code %d", bad.err);
	return (struct entry){bad.op_context, bad.flags, bad.len, bad.buf,	   bad.data,
			      bad.tag,	      bad.olen,	 bad.err, FI_ADDR_NOTAVAIL};
}

struct entry
expect_next(const char *where, struct fid_cq *cq)
{
	const uint64_t since = now_us();
	struct fi_cq_tagged_entry good;
	fi_addr_t source;
	ssize_t result;

	while ((result = fi_cq_readfrom(cq, &good, 1, &source)) == -FI_EAGAIN)
		expect_patiently(where, "a completion", since);
	if (result == -FI_EAVAIL)
		return next_error(where, cq);
	expect_result(where, "fi_cq_readfrom()", result, 1);
	return (struct entry){good.op_context, good.flags, good.len, good.buf, good.data,
			      good.tag,	       0,	   0,	     source};
}

struct entry
expect_entry(const char *where, struct fid_cq *cq, struct entry wanted)
{
	const struct entry entry = expect_next(where, cq);

	expect_result(where, "the request", -entry.error, -wanted.error);
	if (entry.context != wanted.context)
		check_fail(where, "the context is %p, not %p", entry.context, wanted.context);
	if (wanted.flags != 0 && entry.flags != wanted.flags)
		check_fail(where, "the flags are %#lx, not %#lx", entry.flags, wanted.flags);
	expect_result(where, "olen", entry.overflow, wanted.overflow);
	if (wanted.flags & FI_RECV)
		expect_result(where, "len", entry.length, wanted.length);
	if (wanted.flags & FI_REMOTE_CQ_DATA)
		expect_result(where, "data", entry.data, wanted.data);
	if ((wanted.flags & FI_RECV) && (wanted.flags & FI_TAGGED) && wanted.tag != 0)
		expect_result(where, "tag", entry.tag, wanted.tag);
	return entry;
}

void
expect_quiet(const char *where, struct fid_cq *cq)
{
	struct fi_cq_tagged_entry entry;

	a_while();
	expect_result(where, "a quiet queue", fi_cq_read(cq, &entry, 1), -FI_EAGAIN);
}

static struct event
next_event(const char *where, struct fid_eq *eq)
{
	const uint64_t since = now_us();
	struct event event = {0};
	struct fi_eq_err_entry bad = {.err_data = event.data, .err_data_size = sizeof(event.data)};
	union {
		struct fi_eq_cm_entry head;
		uint8_t room[sizeof(struct fi_eq_cm_entry) + sizeof(event.data)];
	} good;
	ssize_t result;

	while ((result = fi_eq_read(eq, &event.kind, &good, sizeof(good), 0)) == -FI_EAGAIN)
		expect_patiently(where, "an event", since);
	if (result == -FI_EAVAIL) {
		expect_result(where, "fi_eq_readerr()", fi_eq_readerr(eq, &bad, 0), sizeof(bad));
		CHECK(*fi_eq_strerror(eq, bad.prov_errno, bad.err_data, NULL, 0) != '\0',
		      "no words");
		event.kind = 0;
		event.error = bad.err;
		event.fid = bad.fid;
		event.length = bad.err_data_size;
		return event;
	}
	if (result < (ssize_t)sizeof(good.head))
		check_fail(where, "fi_eq_read() gave %zd", result);
	event.fid = good.head.fid;
	event.info = event.kind == FI_CONNREQ ? keep_info(good.head.info) : NULL;
	event.length = result - sizeof(good.head);
	memcpy(event.data, good.head.data, event.length);
	return event;
}

struct event
expect_event(const char *where, struct fid_eq *eq, uint32_t kind, int error, struct fid *fid)
{
	const struct event event = next_event(where, eq);

	expect_result(where, "the event's error", -event.error, -error);
	expect_result(where, "the event's kind", event.kind, kind);
	if (event.fid != fid)
		check_fail(where, "the event is about another object");
	return event;
}
