/* From the circuits to the driver, through the loop's batch. */
#ifndef WHARF_CORE_PROGRESS_OUTPUT_H
#define WHARF_CORE_PROGRESS_OUTPUT_H

#include "core/circuit/circuit.h"
#include "core/pipe/pipes.h"

/*
 * How much is posted inline before it leaves without a poll, by the link that the loop last used.
 * On a pipe the requests should still be in the first cache. On a network each trip is dear.
 */
#define PIPE_BATCH_BYTES    8192
#define NETWORK_BATCH_BYTES 32768

/* Fills and sends one burst from the circuits that are ready. Returns whether anything left. */
bool wf_output(struct wharf_loop *loop);

/* Offers the batch to the driver. What it does not take stays, and is offered first next time. */
bool wf_output_transmit(struct wharf_loop *loop);

/* Of the batch, from that packet on. Bytes count as sent when they join it, which costs least. */
uint64_t wf_output_unsent_payload(const struct wharf_loop *loop, uint16_t from);
void wf_output_intercept(struct wharf_loop *loop, struct rte_mbuf *mbuf, const struct route *route);

/* Fills a packet of frames, and returns its length. That is 0 if there was nothing to say. */
size_t wf_output_compose(struct circuit *circuit, void *bytes, bool new_frames);

/* False if there is no room. */
bool wf_output_greeting(struct circuit *circuit);
bool wf_output_ping(struct circuit *circuit);
/* It is dropped if there is none: whatever drew it will come again. */
void wf_output_word(struct wharf_loop *loop, const struct route *route, const struct word *word);
/* Counts an answer that is dropped for that. */
void wf_output_count_unsent(struct wharf_loop *loop);

/* A packet from CLOSE on that is about this circuit. */
static inline struct word
wf_word_on(const struct circuit *circuit, enum packet_type type, uint64_t word)
{
	return (struct word){.type = type,
			     .ids = circuit->channel.ids,
			     .word = word,
			     .is_signed = circuit->channel.shield != NULL};
}

static inline void
wf_output_end(const struct circuit *circuit, enum packet_type type, uint32_t number)
{
	struct word word = wf_word_on(circuit, type, circuit->loop->transport.identity);

	word.number = number;
	wf_output_word(circuit->loop, &circuit->route, &word);
}

static inline bool
wf_output_has_room(const struct wharf_loop *loop)
{
	return loop->batch_count < loop->burst;
}

/* NULL if the batch is full or the pool is empty. */
static inline struct rte_mbuf *
wf_output_allocate(struct wharf_loop *loop)
{
	if (unlikely(loop->batch_count > LOOP_BATCH_MAX - IMPAIR_GROWTH))
		return NULL;
	return loop->queue->ops->allocate(loop->queue);
}

/* The same, for a packet that will go by the circuit's route. */
static inline struct rte_mbuf *
wf_output_allocate_for(const struct circuit *circuit)
{
	struct queue *queue = circuit->loop->queue;

	if (queue->ops->allocate_for == NULL || circuit->channel.shield != NULL ||
	    unlikely(circuit->loop->batch_count > LOOP_BATCH_MAX - IMPAIR_GROWTH))
		return wf_output_allocate(circuit->loop);
	return queue->ops->allocate_for(queue, &circuit->route, circuit->channel.in_flight);
}

static inline void
wf_output_join(struct wharf_loop *loop, struct rte_mbuf *mbuf, const struct route *route,
	       size_t length)
{
	loop->stats.bytes_sent += length;
	loop->batch[loop->batch_count++] = mbuf;
	loop->queue->ops->address(loop->queue, mbuf, route);
}

static inline void
wf_output_add(struct wharf_loop *loop, struct rte_mbuf *mbuf, const struct route *route,
	      size_t length)
{
	mbuf->data_len = (uint16_t)length;
	mbuf->pkt_len = (uint32_t)length;
	/* For the statistics, since the driver may add its headers to the other two. */
	mbuf->hash.usr = (uint32_t)length;
	if (unlikely(wf_pipe_is_alive(route->pipe))) {
		wf_pipe_add(loop, route->pipe, mbuf);
		return;
	}
	if (unlikely(loop->intercepts)) {
		wf_output_intercept(loop, mbuf, route);
		return;
	}
	wf_output_join(loop, mbuf, route, length);
}

/* The same for a packet of frames that wf_output_compose() has not made, and so not counted. */
static inline void
wf_output_add_on(struct circuit *circuit, struct rte_mbuf *mbuf, size_t length)
{
	circuit->channel.bytes_sent += length;
	wf_output_add(circuit->loop, mbuf, &circuit->route, length);
}

static inline bool
wf_output_pending(const struct wharf_loop *loop)
{
	return !wf_list_empty(&loop->ready) || loop->batch_count > 0 ||
	       loop->fanout.waiting.count > 0 ||
	       (loop->pipes.hub != NULL && loop->pipes.hub->written != NULL);
}

/* The sending half of a turn, alone. */
static inline bool
wf_output_flush(struct wharf_loop *loop)
{
	if (!wf_output_pending(loop))
		return false;
	wf_loop_read_clock(loop);
	return wf_output(loop);
}

#endif
