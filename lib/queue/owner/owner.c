/* An owner's public calls, and its thread. */
#include "queue/owner/memory.h"

#include <inttypes.h>

#include "base/error.h"
#include "base/sized.h"
#include "base/thread.h"
#include "queue/result.h"
#include "queue/terms.h"

#define DEFAULT_MEMORY	(UINT64_C(4) << 30)
#define LEAST_MEMORY	1024
#define DEFAULT_QUEUES	65536
#define DEFAULT_CLIENTS 4096
#define MOST_CLIENTS	131072
#define BURST		64

static uint64_t
until_alarm_us(const struct wharf_queue_owner *owner)
{
	uint64_t at = owner->report.due_at;

	if (owner->alarms.first != NULL)
		at = RTE_MIN(at, owner->alarms.first->key);
	if (at == NEVER)
		return WHARF_FOREVER;
	return (at - RTE_MIN(wharf_loop_now(owner->loop), at) + MICROSECOND - 1) / MICROSECOND;
}

static bool
serve_once(struct wharf_queue_owner *owner, uint64_t timeout_us)
{
	struct wharf_completion completions[BURST];
	bool worked;
	int count;

	if (timeout_us == 0) {
		count = wharf_cq_poll(owner->cq, completions, BURST);
	} else {
		pthread_mutex_lock(&owner->lock);
		timeout_us = RTE_MIN(timeout_us, until_alarm_us(owner));
		pthread_mutex_unlock(&owner->lock);
		count = wharf_cq_wait(owner->cq, completions, BURST, timeout_us);
	}
	pthread_mutex_lock(&owner->lock);
	wf_round_begin(owner);
	for (int i = 0; i < count; i++)
		wf_round_take(owner, &completions[i]);
	worked = wf_round_end(owner) || count > 0;
	if (owner->now >= owner->report.due_at)
		wf_owner_report_write(owner);
	else if (worked)
		wf_owner_report_soon(owner);
	pthread_mutex_unlock(&owner->lock);
	return worked;
}

static void *
run(void *argument)
{
	struct wharf_queue_owner *owner = argument;

	while (owner->serving)
		serve_once(owner, WHARF_FOREVER);
	return NULL;
}

static bool
is_manual(const struct wharf_queue_owner *owner)
{
	return owner->options.flags & WHARF_QUEUE_OWNER_MANUAL;
}

static int
persist(struct wharf_queue_owner *owner, uint64_t timeout_us)
{
	uint64_t give_up_at = wharf_loop_now(owner->loop) + wf_microseconds(timeout_us);

	while (!serve_once(owner, owner->interrupted ? 0 : timeout_us)) {
		uint64_t now = wharf_loop_now(owner->loop);

		if (timeout_us != 0 && atomic_exchange(&owner->interrupted, false))
			return wf_queue_fail(&(struct wharf_queue_completion){.error = -EINTR});
		if (timeout_us == 0 || now >= give_up_at)
			return 0;
		timeout_us = (give_up_at - now + MICROSECOND - 1) / MICROSECOND;
	}
	return 1;
}

int
wharf_queue_owner_serve(struct wharf_queue_owner *owner, uint64_t timeout_us)
{
	int result;

	WF_REQUIRE(owner);
	if (!is_manual(owner))
		return wf_fail(
			EINVAL,
			"the owner has its own thread: open it with WHARF_QUEUE_OWNER_MANUAL");
	if (atomic_exchange(&owner->serving, true))
		return wf_fail(EBUSY, "another thread is serving the owner: leave it to one");
	result = persist(owner, timeout_us);
	atomic_store_explicit(&owner->serving, false, memory_order_release);
	return result;
}

int
wharf_queue_owner_interrupt(struct wharf_queue_owner *owner)
{
	WF_REQUIRE(owner);
	owner->interrupted = true;
	return wharf_cq_interrupt(owner->cq);
}

int
wharf_queue_owner_timeout(struct wharf_queue_owner *owner, uint64_t *timeout_us)
{
	WF_REQUIRE(owner);
	WF_REQUIRE(timeout_us);
	pthread_mutex_lock(&owner->lock);
	*timeout_us = until_alarm_us(owner);
	pthread_mutex_unlock(&owner->lock);
	return 0;
}

int
wharf_queue_owner_arm(struct wharf_queue_owner *owner)
{
	WF_REQUIRE(owner);
	return wharf_cq_arm(owner->cq, 0);
}

int
wharf_queue_owner_fd(struct wharf_queue_owner *owner)
{
	WF_REQUIRE(owner);
	return wharf_cq_fd(owner->cq);
}

static int
read_options(struct wharf_queue_owner_options *settings,
	     const struct wharf_queue_owner_options *options)
{
	if (wf_sized_in(settings, sizeof(*settings), options) < 0)
		return -EINVAL;
	if (settings->reserved != 0)
		return wf_fail_reserved();
	if (settings->flags & ~(WHARF_QUEUE_OWNER_MANUAL | WHARF_QUEUE_OWNER_FIXED))
		return wf_fail(EINVAL,
			       "the owner's flags, %#x, are not all WHARF_QUEUE_OWNER_* flags",
			       settings->flags);
	if (settings->max_clients > MOST_CLIENTS)
		return wf_fail(EINVAL, "an owner's max_clients is at most %d, not %u", MOST_CLIENTS,
			       settings->max_clients);
	if (settings->memory_bytes == 0)
		settings->memory_bytes = DEFAULT_MEMORY;
	if (settings->memory_bytes < LEAST_MEMORY)
		return wf_fail(EINVAL, "an owner's memory is at least %d bytes, not %" PRIu64,
			       LEAST_MEMORY, settings->memory_bytes);
	if (settings->max_queues == 0)
		settings->max_queues = DEFAULT_QUEUES;
	if (settings->max_clients == 0)
		settings->max_clients = DEFAULT_CLIENTS;
	return 0;
}

static int
init(struct wharf_queue_owner *owner)
{
	uint64_t random[2];

	owner->device_policy = wf_queue_policy_on(owner->loop, WHARF_POLICY_DEFAULT);
	owner->info.memory_bytes = owner->options.memory_bytes;
	pthread_mutex_init(&owner->lock, NULL);
	wf_list_init(&owner->marked_fifos);
	wf_list_init(&owner->starved);
	wf_list_init(&owner->sessions);
	wf_list_init(&owner->marked_sessions);
	wf_list_init(&owner->kept_receipts);
	wf_list_init(&owner->report.fifos);
	owner->report.due_at = NEVER;
	if (wf_queue_random(random, sizeof(random)) < 0)
		return -EIO;
	owner->seed = random[0];
	owner->receipts.seed = random[0];
	/* So that a handle from an earlier owner's time reaches nothing here. */
	owner->last_id = random[1] >> 1;
	return 0;
}

static int
open_doors(struct wharf_queue_owner *owner)
{
	struct wharf_device_info device = {.size = sizeof(device)};
	/* Enough for every client at once, of which one host may have half. */
	struct wharf_endpoint_options options = {.size = sizeof(options),
						 .kind = WHARF_KIND_LISTENER,
						 .flags = WHARF_ENDPOINT_OWN_EVENTS,
						 .receive_depth =
							 2 * owner->options.max_clients + BURST};
	/* Sessions that have ended keep their slots for a round or two. */
	int error = wharf_cq_open(
		owner->loop,
		&(struct wharf_cq_options){.size = sizeof(struct wharf_cq_options),
					   .depth = (owner->options.max_clients + 2 * BURST) *
						    SESSION_POSTS},
		&owner->cq);

	wharf_device_query(wharf_loop_device(owner->loop), &device);
	for (uint32_t door = 0;
	     door < (device.flags & WHARF_DEVICE_HAS_KEY ? DOORS : 1) && error == 0; door++) {
		options.id = DOOR_FIRST_ID + door;
		if (door > 0) {
			options.policy = WHARF_POLICY_PLAIN + door;
			options.token = DOOR_TOKEN;
		}
		error = wharf_endpoint_open(owner->loop, owner->cq, &options, &owner->doors[door]);
	}
	if (error == -EADDRINUSE)
		return wf_fail(EADDRINUSE,
			       "the loop has an owner of queues: use that, or another loop");
	return error;
}

static void
destroy(struct wharf_queue_owner *owner)
{
	wf_sheet_close(&owner->report.sheet);
	for (size_t door = 0; door < DOORS; door++)
		wharf_endpoint_close(owner->doors[door]);
	LIST_EACH(link, &owner->sessions)
		wf_session_end(OWNER(link, struct session, link));
	wharf_cq_close(owner->cq);
	wharf_loop_flush(owner->loop);
	LIST_EACH(link, &owner->sessions)
		wf_session_free(OWNER(link, struct session, link));
	while (owner->info.queues > 0)
		wf_fifo_destroy(owner->fifos[owner->info.queues - 1]);
	free(owner->fifos);
	wf_receipts_free_all(owner);
	wf_blocks_free(owner);
	wf_table_free(&owner->fifos_by_name);
	wf_table_free(&owner->wishes);
	wf_table_free(&owner->sessions_by_id);
	wf_store_free(&owner->store);
	pthread_mutex_destroy(&owner->lock);
	free(owner);
}

int
wharf_queue_owner_open(struct wharf_loop *loop, const struct wharf_queue_owner_options *options,
		       struct wharf_queue_owner **owner)
{
	struct wharf_queue_owner_options settings;
	struct wharf_queue_owner *made;
	int error;

	WF_REQUIRE(loop);
	WF_REQUIRE(owner);
	if (read_options(&settings, options) < 0)
		return -EINVAL;
	made = calloc(1, sizeof(*made));
	if (made == NULL)
		return wf_fail_memory();
	made->loop = loop;
	made->options = settings;
	made->serving = !is_manual(made);
	error = init(made);
	if (error == 0)
		error = open_doors(made);
	if (error == 0) {
		made->info.address = wharf_endpoint_address(made->doors[0]);
		made->info.address.endpoint = 0;
		wf_owner_report_open(made);
	}
	if (error == 0 && !is_manual(made))
		error = wf_thread_start(&made->thread, "wharf-owner", ANY_CPU, run, made);
	if (error < 0) {
		destroy(made);
		return error;
	}
	wharf_loop_hold(loop);
	*owner = made;
	return 0;
}

int
wharf_queue_owner_close(struct wharf_queue_owner *owner)
{
	struct wharf_loop *loop;

	WF_REQUIRE_OR_DONE(owner);
	loop = owner->loop;
	if (!is_manual(owner)) {
		owner->serving = false;
		wharf_cq_interrupt(owner->cq);
		pthread_join(owner->thread, NULL);
	}
	destroy(owner);
	return wharf_loop_release(loop);
}

/* For a call that is a round of its own. */

static void
enter(struct wharf_queue_owner *owner)
{
	pthread_mutex_lock(&owner->lock);
	wf_round_begin(owner);
}

static void
leave(struct wharf_queue_owner *owner)
{
	bool changed = wf_round_end(owner);

	changed |= wf_owner_report_soon(owner);
	/* Whoever is serving may be asleep for too long now. */
	if (changed && owner->serving)
		wharf_cq_interrupt(owner->cq);
	pthread_mutex_unlock(&owner->lock);
}

int
wharf_queue_owner_create(struct wharf_queue_owner *owner, const char *name,
			 const struct wharf_queue_options *options)
{
	struct letter_terms terms;
	int error;

	WF_REQUIRE(owner);
	WF_REQUIRE(name);
	error = wf_queue_name_check(name);
	if (error >= 0)
		error = wf_queue_terms_read(&terms, options);
	if (error >= 0)
		error = wf_queue_policy_on(owner->loop, terms.policy);
	if (error < 0)
		return error;
	enter(owner);
	error = wf_queue_error_of(wf_fifo_create(owner, name, &terms));
	leave(owner);
	explicit_bzero(&terms, sizeof(terms));
	return wf_queue_fail(&(struct wharf_queue_completion){.error = error});
}

int
wharf_queue_owner_destroy(struct wharf_queue_owner *owner, const char *name)
{
	struct fifo *fifo;
	int error;

	WF_REQUIRE(owner);
	WF_REQUIRE(name);
	error = wf_queue_name_check(name);
	if (error < 0)
		return error;
	enter(owner);
	fifo = wf_fifo_find(owner, name);
	error = fifo != NULL ? 0 : -ENOENT;
	if (fifo != NULL)
		wf_fifo_destroy(fifo);
	leave(owner);
	return wf_queue_fail(&(struct wharf_queue_completion){.error = error});
}

int
wharf_queue_owner_list(struct wharf_queue_owner *owner,
		       int (*each)(const char *name, const struct wharf_queue_info *info,
				   void *context),
		       void *context)
{
	int result = 0;

	WF_REQUIRE(owner);
	WF_REQUIRE(each);
	pthread_mutex_lock(&owner->lock);
	for (size_t i = 0; i < owner->info.queues && result == 0; i++)
		result = each(owner->fifos[i]->name, &owner->fifos[i]->info, context);
	pthread_mutex_unlock(&owner->lock);
	return result;
}

int
wharf_queue_owner_drain(struct wharf_queue_owner *owner)
{
	WF_REQUIRE(owner);
	enter(owner);
	owner->draining = true;
	wf_wishes_refuse(owner, QUEUE_STOPPING);
	for (size_t i = 0; i < owner->info.queues; i++)
		wf_fifo_drain(owner->fifos[i]);
	leave(owner);
	return 0;
}

int
wharf_queue_owner_query(struct wharf_queue_owner *owner, struct wharf_queue_owner_info *info)
{
	struct wharf_queue_owner_info ours;

	WF_REQUIRE(owner);
	WF_REQUIRE(info);
	pthread_mutex_lock(&owner->lock);
	ours = owner->info;
	ours.unfinished = ours.requests + ours.claims;
	LIST_EACH(link, &owner->sessions) {
		const struct mail *mail = &OWNER(link, struct session, link)->mail;

		if (mail->endpoint != NULL)
			ours.unfinished += mail->flying_count + wf_mail_has_unsent(mail);
	}
	pthread_mutex_unlock(&owner->lock);
	return wf_sized_out(info, &ours, sizeof(ours));
}

void *
wharf_queue_owner_context(const struct wharf_queue_owner *owner)
{
	return owner->options.context;
}
