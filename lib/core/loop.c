/* Opening and closing loops. */
#include "core/loop.h"

#include <inttypes.h>
#include <stdlib.h>

#include "base/address.h"
#include "base/error.h"
#include "base/memory.h"
#include "base/ring.h"
#include "base/sized.h"
#include "core/circuit/circuit.h"
#include "core/circuit/path.h"
#include "core/cq.h"
#include "core/endpoint.h"
#include "core/notify/set.h"
#include "core/pipe/pipes.h"
#include "core/policy.h"
#include "core/progress/background.h"
#include "core/progress/output.h"
#include "core/region.h"
#include "core/seat.h"
#include "core/settings.h"

#define DEFAULT_TIMEOUT_US 5000000
#define DEFAULT_IDLE_US	   30000000
#define LEAST_TIMEOUT_US   1000
#define SUBMISSION_SLOTS   1023
#define LINGER		   SECOND
#define CLOSE_TRIES	   8
/* The tries together outlast the nap of an idle peer. */
#define CLOSE_INTERVAL (4 * MILLISECOND)

static int
read_timeout(const char *name, uint64_t *timeout_us, uint64_t usual_us)
{
	if (*timeout_us == 0)
		*timeout_us = usual_us;
	if (*timeout_us < LEAST_TIMEOUT_US)
		return wf_fail(EINVAL, "%s is %" PRIu64 " microseconds: make it at least %d", name,
			       *timeout_us, LEAST_TIMEOUT_US);
	return 0;
}

static int
read_options(const struct wharf_device *device, struct wharf_loop_options *settings,
	     const struct wharf_loop_options *options)
{
	if (wf_sized_in(settings, sizeof(*settings), options) < 0)
		return -EINVAL;
	if ((settings->flags & ~(WHARF_LOOP_MANUAL | WHARF_LOOP_SPIN)) != 0)
		return wf_fail(EINVAL, "the loop's flags, %#x, are not all WHARF_LOOP_* flags",
			       settings->flags);
	if (settings->reserved != 0)
		return wf_fail_reserved();
	if (device->is_configured)
		wf_settings_fill_loop(settings);
	if (read_timeout("peer_timeout_us", &settings->peer_timeout_us, DEFAULT_TIMEOUT_US) < 0 ||
	    read_timeout("idle_timeout_us", &settings->idle_timeout_us, DEFAULT_IDLE_US) < 0)
		return -EINVAL;
	return 0;
}

static void
init(struct wharf_loop *loop, const struct wharf_loop_options *settings)
{
	struct wharf_device *device = loop->device;
	uint32_t window = RTE_MIN(loop->queue->window, (uint32_t)WIRE_WINDOW_MAX);
	uint64_t salt = 0;

	loop->world = device->link->world;
	loop->context = settings->context;
	loop->flags = settings->flags | (device->link->hosted ? WHARF_LOOP_MANUAL : 0);
	loop->queue->owner = loop;
	loop->queue->complain = wf_path_complain;
	loop->listening = settings->listen != NULL;
	loop->hash_seed = wf_device_random(device);
	loop->fanout.random = wf_device_random(device);
	loop->batch_bytes = NETWORK_BATCH_BYTES;
	loop->burst = RTE_MAX(loop->queue->burst, (uint16_t)DRIVER_BURST);
	loop->polled = true;
	loop->transport = (struct transport){
		.identity = wf_device_random(device),
		.least_protection = wf_policy_protection(device->policy),
		.limits = {.max_datagram = loop->queue->max_datagram,
			   .window = RTE_MAX(window, (uint32_t)WIRE_WINDOW_MIN),
			   .ack_delay_ns = CHANNEL_ACK_DELAY},
		.timeout_ns = wf_microseconds(settings->peer_timeout_us),
		.idle_ns = settings->idle_timeout_us == WHARF_FOREVER ?
				   NEVER :
				   wf_microseconds(settings->idle_timeout_us),
	};
	for (size_t i = 0; i < RTE_DIM(loop->gate.secret); i++)
		loop->gate.secret[i] = wf_device_random(device);
	loop->gate.seed = wf_device_random(device);
	LIST_EACH(link, &device->loops)
		salt++;
	wf_impair_init(&loop->impair, &device->damage, salt);
	wf_ledger_init(&loop->ledger, settings, loop->hash_seed);
	wf_peers_init(&loop->peers);
	wf_list_init(&loop->device_link);
	wf_list_init(&loop->lcore_link);
	wf_list_init(&loop->background_link);
	wf_list_init(&loop->ready);
	wf_list_init(&loop->offload.busy);
	wf_list_init(&loop->offload.tracks);
	wf_list_init(&loop->filled_cqs);
	wf_list_init(&loop->changed_counters);
	wf_list_init(&loop->waitables);
	wf_events_init(loop);
	wf_report_open_loop(loop);
	wf_tap_open(loop);
}

/* The caller holds the device's mutex, and the loop has no endpoint or circuit. */
static void
destroy(struct wharf_loop *loop)
{
	struct queue *queue = loop->queue;
	struct link *link = loop->device->link;

	wf_lock(&loop->device->loops_lock);
	wf_list_remove(&loop->device_link);
	wf_unlock(&loop->device->loops_lock);
	wf_report_close_loop(loop);
	for (uint16_t i = 0; i < loop->batch_count; i++)
		queue->ops->release(queue, &loop->batch[i], 1);
	for (uint16_t i = 0; i < loop->raw_count; i++)
		wf_received_release(loop, &loop->raw[i], 1);
	if (loop->express.spare != NULL)
		queue->ops->release(queue, &loop->express.spare, 1);
	if (loop->impair.late_in != NULL)
		wf_received_release(loop, &loop->impair.late_in, 1);
	if (loop->impair.late_out != NULL)
		queue->ops->release(queue, &loop->impair.late_out, 1);
	wf_tap_close(loop);
	wf_pipes_close(loop);
	link->ops->close_queue(link, queue);

	wf_grants_free(loop);
	wf_peers_free(loop);
	wf_timers_free(&loop->timers);
	wf_deque_free(&loop->fanout.waiting);
	wf_table_free(&loop->circuits_by_id);
	wf_table_free(&loop->circuits_by_address);
	wf_table_free(&loop->circuits_astray);
	wf_table_free(&loop->endpoints);
	wf_table_free(&loop->ledger.accounts);
	wf_store_free(&loop->store);
	wf_events_free(loop);
	wf_shield_common_destroy(loop->transport.shields);
	free(loop->submissions);
	wf_free_secret(loop, sizeof(*loop));
}

static int
copy_keys(struct wharf_loop *loop)
{
	if (!loop->device->has_key)
		return 0;
	loop->transport.shields = wf_shield_common_create(
		&loop->device->keyring,
		loop->pipes.hub != NULL ? WIRE_LOSSLESS_DATAGRAM : loop->queue->max_datagram);
	if (loop->transport.shields == NULL)
		return wf_fail(
			ENOMEM,
			"out of memory, or libcrypto has no AES-256-GCM and HMAC that will do: "
			"free some, or check OpenSSL's providers");
	return 0;
}

/* The caller holds the device's mutex. */
static int
create(struct wharf_device *device, const struct wharf_loop_options *settings,
       struct wharf_loop **made)
{
	struct wharf_loop *loop = wf_zalloc_aligned(sizeof(*loop));
	struct seat seat;
	int error;

	if (loop == NULL)
		return wf_fail_memory();
	loop->device = device;
	error = wf_seat_open(device, settings->listen, &seat);
	if (error < 0) {
		free(loop);
		return error;
	}
	loop->queue = seat.queue;
	loop->pipes.hub = seat.hub;
	loop->address = seat.address;
	init(loop, settings);
	loop->submissions = wf_ring_create(SUBMISSION_SLOTS, sizeof(struct work),
					   RING_F_SP_ENQ | RING_F_SC_DEQ);
	error = loop->submissions == NULL ? wf_fail_memory() : wf_grants_copy(loop);
	if (error == 0)
		error = wf_pipes_start(loop);
	if (error == 0)
		error = copy_keys(loop);
	if (error == 0)
		error = wf_background_add(loop);
	if (error < 0) {
		destroy(loop);
		return error;
	}
	wf_lock(&device->loops_lock);
	wf_list_join(&device->loops, &loop->device_link);
	wf_unlock(&device->loops_lock);
	*made = loop;
	return 0;
}

int
wf_loop_open(struct wharf_device *device, const struct wharf_loop_options *options,
	     struct wharf_loop **loop)
{
	struct wharf_loop_options settings;
	int error = read_options(device, &settings, options);

	return error < 0 ? error : create(device, &settings, loop);
}

int
wharf_loop_open(struct wharf_device *device, const struct wharf_loop_options *options,
		struct wharf_loop **loop)
{
	int error;

	WF_REQUIRE(device);
	WF_REQUIRE(loop);
	pthread_mutex_lock(&device->mutex);
	error = wf_loop_open(device, options, loop);
	pthread_mutex_unlock(&device->mutex);
	return error;
}

/* The peer's RESET ends the circuit. A peer that has gone too sends none, so tries are few. */
static void
say_close(struct circuit *circuit, bool last)
{
	struct wharf_loop *loop = circuit->loop;
	bool open = wf_channel_has_opened(&circuit->channel);
	bool untold = circuit->has_handed_over && !wf_circuit_drained(circuit);

	if (open)
		wf_output_end(circuit, PACKET_CLOSE, untold ? CLOSE_HANDED_OVER : 0);
	circuit->close_at = loop->now + CLOSE_INTERVAL + circuit->channel.rtt_mean;
	if (!open || last || ++circuit->closes_sent == CLOSE_TRIES)
		wf_circuit_end(circuit, WHARF_STATUS_FLUSHED);
}

/* Returns whether the loop has nothing left to say. */
static bool
close_circuits(struct wharf_loop *loop, bool impatient)
{
	TABLE_EACH(link, &loop->circuits_by_id) {
		struct circuit *circuit = OWNER(link, struct circuit, by_id);
		bool last = impatient || wf_path_is_deserted(circuit);

		if (last || (wf_circuit_drained(circuit) && loop->now >= circuit->close_at &&
			     wf_output_has_room(loop)))
			say_close(circuit, last);
	}
	wf_output_transmit(loop);
	return loop->circuits_by_id.count == 0 && loop->batch_count == 0;
}

static void
begin_closing(struct wharf_loop *loop)
{
	wharf_loop_move(loop, NULL);
	wf_background_remove(loop);
	wf_lock(&loop->lock);
	loop->closing = true;
	wf_grants_stop_counting(loop);
	wf_unlock(&loop->lock);
	/* A shared receive queue refuses the first time, if its users come after it. */
	for (int pass = 0; pass < 2; pass++) {
		TABLE_EACH(link, &loop->endpoints)
			wharf_endpoint_close(OWNER(link, struct wharf_endpoint, link));
	}
	LIST_EACH(link, &loop->waitables) {
		struct waitable *waitable = OWNER(link, struct waitable, link);

		waitable->ops->close(waitable);
	}
	wf_sets_forget(&loop->events.waitable);

	wf_lock(&loop->lock);
	TABLE_EACH(link, &loop->circuits_by_id)
		wf_circuit_hurry(OWNER(link, struct circuit, by_id));
	loop->lingers_until = wf_loop_clock(loop) + LINGER;
	wf_unlock(&loop->lock);
}

/* A peer whose request was carried out must not be left to think that it may have failed. */
bool
wf_loop_try_close(struct wharf_loop *loop, bool impatient)
{
	struct wharf_device *device = loop->device;
	bool done;

	if (!loop->closing)
		begin_closing(loop);
	wf_lock(&loop->lock);
	wf_loop_turn(loop);
	impatient |= loop->now >= loop->lingers_until;
	done = close_circuits(loop, impatient) || impatient;
	/* Region calls still reach the loop, through its device. */
	wf_unlock(&loop->lock);
	if (!done)
		return false;
	pthread_mutex_lock(&device->mutex);
	destroy(loop);
	pthread_mutex_unlock(&device->mutex);
	return true;
}

int
wharf_loop_hold(struct wharf_loop *loop)
{
	WF_REQUIRE(loop);
	loop->holds++;
	return 0;
}

int
wharf_loop_release(struct wharf_loop *loop)
{
	unsigned int holds;

	WF_REQUIRE(loop);
	holds = loop->holds;
	do {
		if (holds == 0)
			return wf_fail(EINVAL, "the loop is not held: release each hold once");
	} while (!atomic_compare_exchange_weak(&loop->holds, &holds, holds - 1));
	return 0;
}

int
wf_loop_check_free(const struct wharf_loop *loop)
{
	if (loop->holds == 0)
		return 0;
	return wf_fail(
		EBUSY,
		"a loop is still held, as by an owner or a client of queues: close that first");
}

int
wharf_loop_close(struct wharf_loop *loop)
{
	bool impatient;

	WF_REQUIRE_OR_DONE(loop);
	if (wf_loop_check_free(loop) < 0)
		return -EBUSY;
	/* Virtual time stands still in here, and so do the frames that the caller moves. */
	impatient = loop->world != NULL || loop->device->link->hosted;
	for (unsigned int round = 0; !wf_loop_try_close(loop, impatient); round++)
		wf_thread_wait(round);
	return 0;
}

uint64_t
wharf_loop_now(const struct wharf_loop *loop)
{
	return wf_loop_raw_clock(loop);
}

struct wharf_address
wharf_loop_address(const struct wharf_loop *loop)
{
	return loop->address;
}

struct wharf_device *
wharf_loop_device(const struct wharf_loop *loop)
{
	return loop->device;
}

void *
wharf_loop_context(const struct wharf_loop *loop)
{
	return loop->context;
}
