/* A queue's descriptor. It shows completions, and a bell that is rung for all else. */
#include "verbs/verbs.h"

#include <fcntl.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/ring.h"

static bool
show(const struct verbs_queue *queue, int descriptor)
{
	return epoll_ctl(queue->queue.descriptor, EPOLL_CTL_ADD, descriptor,
			 &(struct epoll_event){.events = EPOLLIN}) == 0;
}

int
wf_verbs_sleep_open(struct verbs_queue *queue)
{
	queue->queue.descriptor = epoll_create1(EPOLL_CLOEXEC);
	queue->bell = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
	if (queue->queue.descriptor >= 0 && queue->bell >= 0)
		queue->channel = ibv_create_comp_channel(queue->link->context);
	if (queue->channel == NULL || fcntl(queue->channel->fd, F_SETFL, O_NONBLOCK) < 0 ||
	    !show(queue, queue->channel->fd) || !show(queue, queue->bell))
		return wf_verbs_fail("make a descriptor");
	return 0;
}

void
wf_verbs_sleep_close(struct verbs_queue *queue)
{
	if (queue->channel != NULL)
		ibv_destroy_comp_channel(queue->channel);
	if (queue->bell >= 0)
		close(queue->bell);
	if (queue->queue.descriptor >= 0)
		close(queue->queue.descriptor);
}

void
wf_verbs_ring(const struct verbs_queue *queue)
{
	eventfd_write(queue->bell, 1);
}

/* All events are read first, since one that is armed may fire again at once, without end. */
static void
arm_those_that_fired(struct verbs_queue *queue)
{
	struct verbs_cq *fired = NULL;
	struct ibv_cq *source;
	void *context;

	while (ibv_get_cq_event(queue->channel, &source, &context) == 0) {
		struct verbs_cq *cq = context;

		ibv_ack_cq_events(source, 1);
		if (!cq->has_fired) {
			cq->has_fired = true;
			cq->next_fired = fired;
			fired = cq;
		}
	}
	/* The device has been removed, and its channel will always be ready. */
	if (errno == EIO)
		epoll_ctl(queue->queue.descriptor, EPOLL_CTL_DEL, queue->channel->fd, NULL);
	for (; fired != NULL; fired = fired->next_fired) {
		fired->has_fired = false;
		ibv_req_notify_cq(fired->classic, 0);
	}
}

static bool
has_work(struct verbs_queue *queue)
{
	if (!wf_ring_looks_empty(queue->news) ||
	    (queue->broken ? wf_clock_ns() >= queue->mend_at : wf_verbs_peek(&queue->receive_cq)))
		return true;
	LIST_EACH(link, &queue->busy_rails) {
		if (wf_verbs_rail_is_ready(OWNER(link, struct verbs_rail, busy_link)))
			return true;
	}
	return false;
}

bool
wf_verbs_arm(struct queue *base)
{
	struct verbs_queue *queue = wf_verbs_queue(base);

	eventfd_read(queue->bell, &(eventfd_t){0});
	arm_those_that_fired(queue);
	if (!has_work(queue))
		return true;
	/* What was just read may have been all that would wake another thread. */
	wf_verbs_ring(queue);
	return false;
}
