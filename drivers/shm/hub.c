/* A loop's pipes: which of them to poll, and how the rest wake it. */
#include "shm/shm.h"

#include <sys/epoll.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/error.h"
#include "base/memory.h"
#include "base/sleeper.h"

/* So many pipes are polled however quiet they are. Any more, only while they have traffic. */
#define ALWAYS_LIVELY 16
#define SWEEP_EVERY   MILLISECOND

/* Each look at the sockets is a system call, so they are few while no pipe depends on one. */
#define ATTEND_OFTEN  (20 * MICROSECOND)
#define ATTEND_SELDOM (200 * MICROSECOND)

#define EVENTS_AT_ONCE 64
#define SHUN_FOR       (5 * SECOND)

void
wf_hub_enliven(struct shm_pipe *pipe)
{
	struct shm_hub *hub = wf_shm_hub(pipe->pipe.hub);

	if (!wf_list_empty(&pipe->pipe.lively_link))
		return;
	wf_list_insert_before(&hub->hub.lively, &pipe->pipe.lively_link);
	hub->lively_count++;
	pipe->tail_seen = UINT64_MAX;
	atomic_store_explicit(&pipe->pipe.in.signals->asleep, false, memory_order_relaxed);
	hub->hub.armed = false;
}

void
wf_hub_quieten(struct shm_pipe *pipe)
{
	wf_shm_hub(pipe->pipe.hub)->lively_count -= !wf_list_empty(&pipe->pipe.lively_link);
	wf_list_remove(&pipe->pipe.lively_link);
}

/* Asks the writer to ring from now on. False if it has written already. */
static bool
ask_to_ring(struct pipe *pipe)
{
	atomic_store_explicit(&pipe->in.signals->asleep, true, memory_order_relaxed);
	/* Pairs with the fence in wf_hub_ring(): one of the two sees what the other stored. */
	atomic_thread_fence(memory_order_seq_cst);
	return wf_ring_peek(&pipe->in) == 0;
}

void
wf_hub_ring(struct hub *hub)
{
	atomic_thread_fence(memory_order_seq_cst);
	for (struct pipe *pipe = hub->written; pipe != NULL; pipe = pipe->next_written) {
		atomic_uint *asleep = &pipe->out.signals->asleep;

		pipe->written = false;
		/* A socket that is full has rung already, and one that is closed will say so. */
		if (unlikely(atomic_load_explicit(asleep, memory_order_relaxed)) &&
		    atomic_exchange(asleep, false))
			send(wf_shm_pipe(pipe)->socket, "", 1, MSG_DONTWAIT | MSG_NOSIGNAL);
		/* An answer is likely, and then need not ring. */
		if (unlikely(wf_list_empty(&pipe->lively_link)))
			wf_hub_enliven(wf_shm_pipe(pipe));
	}
	hub->written = NULL;
}

bool
wf_hub_arm(struct hub *hub)
{
	bool quiet = wf_list_empty(&wf_shm_hub(hub)->leaving);

	LIST_EACH(link, &hub->lively)
		quiet &= ask_to_ring(OWNER(link, struct pipe, lively_link));
	hub->attend_at = 0;
	hub->armed = true;
	return quiet;
}

static void
sweep(struct shm_hub *hub)
{
	LIST_EACH(link, &hub->hub.lively) {
		struct shm_pipe *pipe = OWNER(link, struct shm_pipe, pipe.lively_link);

		if (hub->lively_count <= ALWAYS_LIVELY)
			return;
		if (pipe->tail_seen == pipe->pipe.in.tail && ask_to_ring(&pipe->pipe))
			wf_hub_quieten(pipe);
		pipe->tail_seen = pipe->pipe.in.tail;
	}
}

static void
see_off(struct shm_hub *hub, struct shm_pipe *pipe, uint64_t now)
{
	if (pipe->side == 0 && !pipe->memory->answered && hub->scope != HUB_ALONE) {
		wf_pipe_strip(pipe);
		pipe->made_at = now;
		wf_list_move_to_back(&hub->shunned, &pipe->link);
	} else {
		wf_pipe_hang_up(pipe);
		wf_hub_enliven(pipe);
		wf_list_move_to_back(&hub->leaving, &pipe->link);
	}
}

static void
hear(struct shm_hub *hub, struct shm_pipe *pipe, uint64_t now)
{
	char rings[256];
	ssize_t length;

	if (pipe->memory == NULL) {
		if (!wf_pipe_greet(pipe))
			wf_pipe_cut(&pipe->pipe);
		return;
	}
	length = recv(pipe->socket, rings, sizeof(rings), MSG_DONTWAIT);
	if (length > 0 || (length < 0 && errno == EAGAIN))
		wf_hub_enliven(pipe);
	else
		see_off(hub, pipe, now);
}

static void
bury(struct shm_hub *hub, uint64_t now)
{
	LIST_EACH(link, &hub->leaving) {
		struct shm_pipe *pipe = OWNER(link, struct shm_pipe, link);

		if (wf_ring_peek(&pipe->pipe.in) == 0)
			wf_pipe_end(pipe);
	}
	LIST_EACH(link, &hub->shunned) {
		struct shm_pipe *pipe = OWNER(link, struct shm_pipe, link);

		if (now - pipe->made_at < SHUN_FOR)
			break;
		wf_pipe_end(pipe);
	}
}

bool
wf_hub_attend(struct hub *base, uint64_t now)
{
	struct shm_hub *hub = wf_shm_hub(base);
	struct epoll_event events[EVENTS_AT_ONCE];
	int count = epoll_wait(base->descriptor, events, RTE_DIM(events), 0);
	bool stirred = count > 0;

	for (int i = 0; i < count; i++) {
		if (events[i].data.ptr == NULL)
			hub->hub.has_callers = true;
		else
			hear(hub, events[i].data.ptr, now);
	}
	if (hub->hub.has_callers)
		wf_hub_accept(hub, now);
	bury(hub, now);
	if (now >= hub->sweep_at) {
		hub->sweep_at = now + SWEEP_EVERY;
		sweep(hub);
	}
	/* A ring that has been taken here no longer wakes a thread that is asleep. */
	base->armed &= !stirred;
	base->has_quiet = hub->lively_count < base->pipe_count;
	base->attend_at = now;
	if (count < EVENTS_AT_ONCE)
		base->attend_at += base->has_quiet ? ATTEND_OFTEN : ATTEND_SELDOM;
	return stirred;
}

static int
open_descriptors(struct shm_hub *hub)
{
	/* By edges, or a caller for whom there is no descriptor would keep the loop awake. */
	struct epoll_event callers = {.events = EPOLLIN | EPOLLET};

	hub->listener = wf_hub_listen(hub);
	if (hub->listener < 0)
		return hub->listener;
	hub->hub.descriptor = epoll_create1(EPOLL_CLOEXEC);
	if (hub->hub.descriptor < 0 ||
	    epoll_ctl(hub->hub.descriptor, EPOLL_CTL_ADD, hub->listener, &callers) < 0)
		return wf_fail_descriptor(errno);
	return 0;
}

int
wf_hub_open(const struct hub_options *options, const struct queue *queue, struct hub **hub)
{
	struct shm_hub *made = wf_zalloc_aligned(sizeof(*made));
	int error;

	if (made == NULL)
		return wf_fail_memory();
	*made = (struct shm_hub){
		.hub = {.descriptor = -1, .mover = options->least_offload ? &made->mover : NULL},
		.scope = options->scope,
		.address = queue->address,
		.has_every_address = queue->has_every_address,
		.families = queue->families,
		.mover = {.ops = &wf_shm_mover_ops,
			  .least_bytes = options->least_offload,
			  .max_rails = UINT32_MAX},
	};
	wf_list_init(&made->hub.lively);
	wf_list_init(&made->open);
	wf_list_init(&made->leaving);
	wf_list_init(&made->shunned);
	error = open_descriptors(made);
	if (error < 0)
		wf_hub_close(&made->hub);
	else
		*hub = &made->hub;
	return error;
}

void
wf_hub_close(struct hub *base)
{
	struct shm_hub *hub = wf_shm_hub(base);

	/* First, so that nobody who is hung up on can call again. */
	if (hub->listener >= 0) {
		shutdown(hub->listener, SHUT_RDWR);
		close(hub->listener);
	}
	wf_list_append(&hub->open, &hub->leaving);
	wf_list_append(&hub->open, &hub->shunned);
	LIST_EACH(link, &hub->open)
		wf_pipe_end(OWNER(link, struct shm_pipe, link));
	if (base->descriptor >= 0)
		close(base->descriptor);
	wf_table_free(&hub->by_name);
	free(hub);
}
