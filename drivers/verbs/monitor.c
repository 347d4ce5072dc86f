/*
 * A thread for each device. It sleeps on the device's events and on its queues' directories, so
 * a loop is found by its peers whether or not anybody runs it, and makes no system call for that.
 */
#include "verbs/verbs.h"

#include <fcntl.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <unistd.h>

static bool
watch(const struct verbs_monitor *monitor, int descriptor)
{
	struct epoll_event event = {.events = EPOLLIN, .data.fd = descriptor};

	return epoll_ctl(monitor->epoll, EPOLL_CTL_ADD, descriptor, &event) == 0;
}

static void
tell(const struct verbs_link *link, enum wharf_event_kind kind)
{
	link->monitor.listener(link->monitor.context, kind);
}

static void
set_down(struct verbs_link *link, bool down)
{
	if (atomic_exchange(&link->down, down) != down)
		tell(link, down ? WHARF_EVENT_PORT_DOWN : WHARF_EVENT_PORT_UP);
}

static void
set_failed(struct verbs_link *link)
{
	link->down = true;
	if (!atomic_exchange(&link->failed, true))
		tell(link, WHARF_EVENT_DEVICE_FAILED);
}

static void
review(struct verbs_link *link)
{
	const struct outlet *was = &link->outlet;
	struct outlet now = *was;
	bool up = wf_verbs_port_review(link->context, &link->port, &now);

	if (up && (now.place.lid != was->place.lid || now.gid_index != was->gid_index ||
		   memcmp(now.place.gid.raw, was->place.gid.raw, sizeof(now.place.gid)) != 0)) {
		wf_lock(&link->outlet_lock);
		link->outlet = now;
		link->outlet_changes++;
		wf_unlock(&link->outlet_lock);
		tell(link, WHARF_EVENT_ADDRESS_CHANGED);
	}
	set_down(link, !up);
}

/* A queue pair's own errors need nothing here: they show in its completions. */
static void
take_event(struct verbs_link *link, const struct ibv_async_event *event)
{
	switch (event->event_type) {
	case IBV_EVENT_DEVICE_FATAL:
		set_failed(link);
		break;
	case IBV_EVENT_PORT_ERR:
		/* It is told even if the port is back already, which another event will say. */
		if (event->element.port_num == link->outlet.port)
			set_down(link, true);
		break;
	case IBV_EVENT_PORT_ACTIVE:
	case IBV_EVENT_LID_CHANGE:
	case IBV_EVENT_GID_CHANGE:
	case IBV_EVENT_CLIENT_REREGISTER:
		if (event->element.port_num == link->outlet.port)
			review(link);
		break;
	default:
		break;
	}
}

static void
read_event(struct verbs_link *link)
{
	struct ibv_async_event event;

	if (ibv_get_async_event(link->context, &event) == 0) {
		if (!link->failed)
			take_event(link, &event);
		ibv_ack_async_event(&event);
	} else if (errno == EIO) {
		/* The device has been removed, and its descriptor will always be ready. */
		epoll_ctl(link->monitor.epoll, EPOLL_CTL_DEL, link->context->async_fd, NULL);
		set_failed(link);
	}
}

/* By its descriptor, since the queue may have closed after it was seen to be ready. */
static void
serve(struct verbs_monitor *monitor, int directory)
{
	struct table_link *found;

	wf_lock(&monitor->lock);
	found = wf_table_find(&monitor->queues, directory);
	if (found != NULL)
		wf_verbs_directory_serve(OWNER(found, struct verbs_queue, monitor_link));
	wf_unlock(&monitor->lock);
}

static void *
run(void *argument)
{
	struct verbs_link *link = argument;
	struct verbs_monitor *monitor = &link->monitor;

	for (;;) {
		struct epoll_event ready;

		if (epoll_wait(monitor->epoll, &ready, 1, -1) != 1)
			continue;
		if (ready.data.fd == monitor->stop)
			return NULL;
		if (ready.data.fd == link->context->async_fd)
			read_event(link);
		else
			serve(monitor, ready.data.fd);
	}
}

static void
close_descriptors(const struct verbs_monitor *monitor)
{
	if (monitor->stop >= 0)
		close(monitor->stop);
	if (monitor->epoll >= 0)
		close(monitor->epoll);
}

int
wf_verbs_monitor_start(struct link *base, link_listener *listener, void *context)
{
	struct verbs_link *link = wf_verbs_link(base);
	struct verbs_monitor *monitor = &link->monitor;
	int events = link->context->async_fd;
	int error;

	monitor->listener = listener;
	monitor->context = context;
	monitor->epoll = epoll_create1(EPOLL_CLOEXEC);
	monitor->stop = eventfd(0, EFD_CLOEXEC);
	if (monitor->epoll < 0 || monitor->stop < 0 || fcntl(events, F_SETFL, O_NONBLOCK) < 0 ||
	    !watch(monitor, monitor->stop) || !watch(monitor, events))
		error = wf_verbs_fail("watch the device");
	else
		error = wf_thread_start(&monitor->thread, "wharf-verbs", ANY_CPU, run, link);
	if (error < 0) {
		monitor->listener = NULL;
		close_descriptors(monitor);
	}
	return error;
}

void
wf_verbs_monitor_stop(struct verbs_link *link)
{
	struct verbs_monitor *monitor = &link->monitor;

	if (monitor->listener == NULL)
		return;
	eventfd_write(monitor->stop, 1);
	pthread_join(monitor->thread, NULL);
	close_descriptors(monitor);
	wf_table_free(&monitor->queues);
}

int
wf_verbs_monitor_add(struct verbs_queue *queue)
{
	struct verbs_monitor *monitor = &queue->link->monitor;
	int error = 0;

	wf_lock(&monitor->lock);
	if (watch(monitor, queue->directory))
		wf_table_insert(&monitor->queues, &queue->monitor_link, queue->directory);
	else
		error = wf_verbs_fail("watch a socket");
	wf_unlock(&monitor->lock);
	return error;
}

void
wf_verbs_monitor_remove(struct verbs_queue *queue)
{
	struct verbs_monitor *monitor = &queue->link->monitor;

	wf_lock(&monitor->lock);
	epoll_ctl(monitor->epoll, EPOLL_CTL_DEL, queue->directory, NULL);
	wf_table_remove(&monitor->queues, &queue->monitor_link);
	wf_unlock(&monitor->lock);
}
