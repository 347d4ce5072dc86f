/* Opening and closing loops. */
#include "core/loop.h"

#include <inttypes.h>
#include <stdlib.h>

#include "base/address.h"
#include "base/error.h"
#include "base/memory.h"
#include "base/ring.h"
#include "base/sized.h"
#include "core/circuit.h"
#include "core/cq.h"
#include "core/endpoint.h"
#include "core/notify/set.h"
#include "core/progress/background.h"
#include "core/progress/output.h"
#include "core/region.h"

#define DEFAULT_TIMEOUT_US 5000000
#define LEAST_TIMEOUT_US   1000
#define DEFAULT_PARK_BYTES (UINT64_C(4) << 20)
#define SUBMISSION_SLOTS   1023
#define LINGER		   SECOND
#define CLOSE_TRIES	   8
/* About as long as an idle peer sleeps. */
#define CLOSE_INTERVAL (2 * MILLISECOND)

static int
read_options(struct wharf_loop_options *settings, const struct wharf_loop_options *options)
{
	if (wf_sized_in(settings, sizeof(*settings), options) < 0)
		return -EINVAL;
	if ((settings->flags & ~(WHARF_LOOP_MANUAL | WHARF_LOOP_SPIN)) != 0)
		return wf_fail(EINVAL, "the loop's flags, %#x, are not all WHARF_LOOP_* flags",
			       settings->flags);
	if (settings->reserved != 0)
		return wf_fail_reserved();
	if (settings->peer_timeout_us == 0)
		settings->peer_timeout_us = DEFAULT_TIMEOUT_US;
	if (settings->peer_timeout_us < LEAST_TIMEOUT_US)
		return wf_fail(EINVAL,
			       "peer_timeout_us is %" PRIu64 " microseconds: make it at least %d",
			       settings->peer_timeout_us, LEAST_TIMEOUT_US);
	if (settings->park_bytes == 0)
		settings->park_bytes = DEFAULT_PARK_BYTES;
	return 0;
}

static int
read_listen(const char *text, const struct wharf_address *own, uint16_t *port)
{
	struct wharf_address address;

	if (wf_address_parse(text, own, &address) < 0)
		return -EINVAL;
	if (address.endpoint != 0)
		return wf_fail(EINVAL, "a loop listens on HOST:PORT: drop the ID from \"%s\"",
			       text);
	*port = address.port;
	if (memcmp(address.ip, own->ip, sizeof(own->ip)) != 0)
		return wf_fail(
			EADDRNOTAVAIL,
			"\"%s\" is not this device's address: listen on \":%u\", or change ip=",
			text, *port);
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
	loop->flags = settings->flags;
	loop->listening = settings->listen != NULL;
	loop->park_limit = settings->park_bytes;
	loop->hash_seed = wf_device_random(device);
	loop->polled = true;
	loop->transport = (struct transport){
		.identity = wf_device_random(device),
		.limits = {.max_datagram = device->link->mtu - DRIVER_IP_OVERHEAD,
			   .window = RTE_MAX(window, (uint32_t)WIRE_WINDOW_MIN),
			   .ack_delay_ns = CHANNEL_ACK_DELAY},
		.timeout_ns = wf_microseconds(settings->peer_timeout_us),
	};
	for (size_t i = 0; i < RTE_DIM(loop->gate.secret); i++)
		loop->gate.secret[i] = wf_device_random(device);
	LIST_EACH(link, &device->loops)
		salt++;
	wf_impair_init(&loop->impair, &device->damage, salt);
	wf_peers_init(&loop->peers);
	wf_list_init(&loop->device_link);
	wf_list_init(&loop->lcore_link);
	wf_list_init(&loop->background_link);
	wf_list_init(&loop->ready);
	wf_list_init(&loop->filled_cqs);
	wf_list_init(&loop->changed_counters);
	wf_list_init(&loop->waitables);
	wf_events_init(loop);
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
	for (uint16_t i = 0; i < loop->batch_count; i++)
		queue->ops->release(queue, &loop->batch[i], 1);
	for (uint16_t i = 0; i < loop->raw_count; i++)
		queue->ops->release(queue, &loop->raw[i], 1);
	if (loop->express.spare != NULL)
		queue->ops->release(queue, &loop->express.spare, 1);
	wf_impair_free(&loop->impair, queue);
	link->ops->close_queue(link, queue);

	wf_grants_free(loop);
	wf_peers_free(loop);
	wf_timers_free(&loop->timers);
	wf_table_free(&loop->circuits_by_id);
	wf_table_free(&loop->circuits_by_address);
	wf_table_free(&loop->endpoints);
	wf_store_free(&loop->store);
	wf_events_free(loop);
	free(loop->submissions);
	free(loop);
}

/* The caller holds the device's mutex. */
static int
create(struct wharf_device *device, const struct wharf_loop_options *settings, uint16_t port,
       struct wharf_loop **made)
{
	struct wharf_loop *loop = wf_zalloc_aligned(sizeof(*loop));
	int error;

	if (loop == NULL)
		return wf_fail_memory();
	loop->device = device;
	error = wf_device_open_queue(device, port, &loop->queue);
	if (error < 0) {
		free(loop);
		return error;
	}
	init(loop, settings);
	loop->submissions = wf_ring_create(SUBMISSION_SLOTS, sizeof(struct work),
					   RING_F_SP_ENQ | RING_F_SC_DEQ);
	error = loop->submissions == NULL ? wf_fail_memory() : wf_grants_copy(loop);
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
wharf_loop_open(struct wharf_device *device, const struct wharf_loop_options *options,
		struct wharf_loop **loop)
{
	struct wharf_loop_options settings;
	uint16_t port = 0;
	int error;

	WF_REQUIRE(device);
	WF_REQUIRE(loop);
	error = read_options(&settings, options);
	if (error == 0 && settings.listen != NULL)
		error = read_listen(settings.listen, &device->link->address, &port);
	if (error < 0)
		return error;
	pthread_mutex_lock(&device->mutex);
	error = create(device, &settings, port, loop);
	pthread_mutex_unlock(&device->mutex);
	return error;
}

/* The peer's RESET ends the circuit. A peer that has gone too sends none, so tries are few. */
static void
say_close(struct circuit *circuit, bool last)
{
	struct wharf_loop *loop = circuit->loop;
	bool open = circuit->channel.state == CHANNEL_OPEN;

	if (open)
		wf_output_end(loop, &circuit->route, PACKET_CLOSE, circuit->channel.ids);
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

		if (impatient || (wf_circuit_drained(circuit) && loop->now >= circuit->close_at &&
				  wf_output_has_room(loop)))
			say_close(circuit, impatient);
	}
	wf_output_transmit(loop);
	return loop->circuits_by_id.count == 0 && loop->batch_count == 0;
}

/* A peer whose request was carried out must not be left to think that it may have failed. */
static void
linger(struct wharf_loop *loop)
{
	uint64_t give_up_at;

	TABLE_EACH(link, &loop->circuits_by_id)
		wf_circuit_hurry(OWNER(link, struct circuit, by_id));
	wf_loop_read_clock(loop);
	/* Virtual time stands still in here. */
	give_up_at = loop->now + (loop->world == NULL ? LINGER : 0);
	for (unsigned int round = 0;; round++) {
		wf_loop_turn(loop);
		if (close_circuits(loop, loop->now >= give_up_at) || loop->now >= give_up_at)
			return;
		/* Region calls still reach the loop, through its device. */
		wf_unlock(&loop->lock);
		wf_thread_wait(round);
		wf_lock(&loop->lock);
	}
}

int
wharf_loop_close(struct wharf_loop *loop)
{
	struct wharf_device *device;

	WF_REQUIRE_OR_DONE(loop);
	device = loop->device;
	wharf_loop_move(loop, NULL);
	wf_background_remove(loop);
	wf_lock(&loop->lock);
	loop->closing = true;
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
	linger(loop);
	wf_unlock(&loop->lock);

	pthread_mutex_lock(&device->mutex);
	destroy(loop);
	pthread_mutex_unlock(&device->mutex);
	return 0;
}

static int
read_stats(struct wharf_loop *loop, void *argument)
{
	struct wharf_loop_stats stats = loop->stats;

	stats.retransmits = loop->transport.packets_lost;
	stats.probes = loop->transport.probes_sent;
	stats.dropped_foreign += loop->queue->dropped_foreign;
	stats.events_dropped = atomic_load_explicit(&loop->events.dropped, memory_order_relaxed);
	stats.channels_opened = loop->gate.serial;
	stats.channels = loop->circuits_by_id.count;
	stats.sleeps = atomic_load_explicit(&loop->sleeps, memory_order_relaxed);
	return wf_sized_out(argument, &stats, sizeof(stats));
}

int
wharf_loop_stats(struct wharf_loop *loop, struct wharf_loop_stats *stats)
{
	WF_REQUIRE(loop);
	WF_REQUIRE(stats);
	return wf_loop_call(loop, read_stats, stats);
}

void *
wharf_loop_context(const struct wharf_loop *loop)
{
	return loop->context;
}
