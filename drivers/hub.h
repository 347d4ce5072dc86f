/*
 * Shared memory, which a loop may have beside its queue. drivers/shm is behind this.
 *
 * A pipe joins two loops of one user on one host. For as long as it lives, it loses, repeats,
 * reorders and damages nothing. A hub is one loop's ends of its pipes. Calls on a hub, and on its
 * pipes, come one at a time.
 *
 * To send:     wf_pipe_claim(), write, wf_pipe_commit(); and after a few, wf_hub_flush().
 * To receive:  wf_hub_attend() when that is due; and for each lively pipe, wf_pipe_peek(),
 *              wf_ring_datagram() and wf_ring_consume().
 */
#ifndef WHARF_HUB_H
#define WHARF_HUB_H

#include "base/list.h"
#include "base/sanitizer.h"
#include "driver.h"
#include "pipe_ring.h"

/* Below this, two copies are faster than asking for one. */
#define HUB_USUAL_OFFLOAD (UINT32_C(128) << 10)

struct pipe {
	struct ring_reader in;
	struct list lively_link;
	struct ring_writer out;
	bool alive; /* It may be written to. Once it is not, it never is again. */
	bool written;
	bool behind; /* Its reader's last turn ended before the ring was empty. */
	struct pipe *next_written;
	struct hub *hub;
	/* As a network would show them. */
	struct wharf_address here;
	struct wharf_address there;
};

struct hub {
	struct list lively; /* The pipes to poll. Any other rings when it has something. */
	struct pipe *written;
	uint64_t attend_at;
	int descriptor; /* Readable when there is work, once the hub is armed. */
	bool armed;
	bool has_quiet;	  /* Pipes that are not polled, as of the last time that it was attended. */
	bool has_callers; /* That it could not take yet. Nothing tells when it can. */
	uint32_t pipe_count;
	uint64_t refused; /* Pipes that were turned away, or cut. */
	const struct mover *mover;
};

struct hub_options {
	enum hub_scope scope;
	uint32_t least_offload; /* 0 for no mover. */
};

/* Reads `shm=` and `offload=`. The scope is HUB_NONE if the device is to have no hubs. */
int wf_hub_read(const struct spec *spec, struct hub_options *options);

/* It takes the queue's address as its name. -EADDRINUSE if another has that. */
int wf_hub_open(const struct hub_options *options, const struct queue *queue, struct hub **hub);

/* Nobody holds any of its pipes. */
void wf_hub_close(struct hub *base);

/*
 * Finds or makes a pipe to that loop, without waiting. `origin` is the address to call from, if the
 * hub has every one, or zeros for any. Each class has its own, so that none waits behind another.
 * -ECONNREFUSED if nobody here has that name.
 */
int wf_hub_dial(struct hub *base, const struct wharf_address *to,
		const struct wharf_address *origin, uint8_t traffic_class, uint64_t now,
		struct pipe **pipe);

/* Lets pipes in, and finds those that have rung, gone quiet or ended. Returns whether any had. */
bool wf_hub_attend(struct hub *hub, uint64_t now);

/* Before each sleep on the descriptor. False if there is work already. */
bool wf_hub_arm(struct hub *hub);

void wf_hub_ring(struct hub *hub);

/* Wakes whoever is asleep on what has been committed. Returns whether anything had been. */
static inline bool
wf_hub_flush(struct hub *hub)
{
	if (hub->written == NULL)
		return false;
	wf_hub_ring(hub);
	return true;
}

/* A pipe that has ended lasts for as long as it is held. Both take NULL. */
void wf_pipe_hold(struct pipe *pipe);
void wf_pipe_release(struct pipe *pipe);

/* Ends a pipe whose other end makes no sense, and takes it off the lively list. */
void wf_pipe_cut(struct pipe *pipe);

static inline bool
wf_pipe_is_alive(const struct pipe *pipe)
{
	return pipe != NULL && pipe->alive;
}

/* ThreadSanitizer goes by addresses, and each end of a pipe has its own, so they meet at this. */
extern char wf_pipes_order;

/* As wf_ring_peek(). */
static inline uint32_t
wf_pipe_peek(const struct pipe *pipe)
{
	uint32_t word = wf_ring_peek(&pipe->in);

	if (word != 0)
		wf_tsan_acquire(&wf_pipes_order);
	return word;
}

/* For one that is alive. The other process can read and change what is written there. */
static inline uint8_t *
wf_pipe_claim(struct pipe *pipe, size_t most)
{
	return wf_ring_claim(&pipe->out, most);
}

static inline void
wf_pipe_commit(struct pipe *pipe, size_t length)
{
	wf_tsan_release(&wf_pipes_order);
	wf_ring_commit(&pipe->out, length);
	if (!pipe->written) {
		pipe->written = true;
		pipe->next_written = pipe->hub->written;
		pipe->hub->written = pipe;
	}
}

#endif
