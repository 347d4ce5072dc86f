#include "ofi/bell.h"

#include <sched.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <time.h>
#include <unistd.h>

/* Longer than a round trip, and far shorter than the time slice that another rank would wait. */
#define SPIN_US		20
#define POLLS_PER_YIELD 16

static int
add_descriptor(int epoll, int descriptor)
{
	if (descriptor < 0 ||
	    epoll_ctl(epoll, EPOLL_CTL_ADD, descriptor, &(struct epoll_event){EPOLLIN, {0}}) < 0)
		return refuse(FI_EMFILE, "there is no descriptor to wait on: raise `ulimit -n`");
	return 0;
}

static int
open_descriptors(struct bell *bell, struct wait_set *wait_set)
{
	int error;

	bell->rung = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
	bell->descriptor = epoll_create1(EPOLL_CLOEXEC);
	error = add_descriptor(bell->descriptor, bell->rung);
	if (error == 0)
		error = add_descriptor(bell->descriptor, wharf_set_fd(bell->set));
	if (error == 0 && wait_set != NULL)
		error = add_descriptor(wait_set->descriptor, bell->descriptor);
	if (error < 0)
		return error;
	/* For programs that sleep on it for the first time without fi_trywait(). */
	bell->armed = true;
	wharf_set_arm(bell->set);
	if (wait_set != NULL) {
		bell->wait_set = wait_set;
		pthread_mutex_lock(&wait_set->lock);
		wf_list_insert_before(&wait_set->bells, &bell->link);
		pthread_mutex_unlock(&wait_set->lock);
	}
	return 0;
}

int
bell_open(struct bell *bell, enum fi_wait_obj kind, struct fid_wait *wait_set,
	  bool (*has_news)(struct bell *bell))
{
	int error;

	*bell = (struct bell){.kind = kind, .has_news = has_news, .rung = -1, .descriptor = -1};
	pthread_mutex_init(&bell->lock, NULL);
	if (kind == FI_WAIT_NONE)
		return 0;
	if (kind == FI_WAIT_SET && wait_set == NULL)
		return refuse(FI_EINVAL, "FI_WAIT_SET needs a wait_set");
	if (kind != FI_WAIT_UNSPEC && kind != FI_WAIT_YIELD && kind != FI_WAIT_FD &&
	    kind != FI_WAIT_SET)
		return refuse(FI_ENOSYS, "there is no such wait object here: use FI_WAIT_FD");
	error = checked(wharf_set_open(NULL, &bell->set));
	if (error == 0 && (kind == FI_WAIT_FD || kind == FI_WAIT_SET))
		error = open_descriptors(bell,
					 kind == FI_WAIT_SET ? (struct wait_set *)wait_set : NULL);
	if (error < 0)
		bell_close(bell);
	return error;
}

void
bell_close(struct bell *bell)
{
	struct wait_set *wait_set = bell->wait_set;

	if (wait_set != NULL) {
		pthread_mutex_lock(&wait_set->lock);
		wf_list_remove(&bell->link);
		pthread_mutex_unlock(&wait_set->lock);
		epoll_ctl(wait_set->descriptor, EPOLL_CTL_DEL, bell->descriptor, NULL);
	}
	if (bell->descriptor >= 0)
		close(bell->descriptor);
	if (bell->rung >= 0)
		close(bell->rung);
	wharf_set_close(bell->set);
	pthread_mutex_destroy(&bell->lock);
}

int
bell_watch(struct bell *bell, struct wharf_member member)
{
	int error = bell->set == NULL ? 0 : wharf_set_add(bell->set, &member);

	return error == -EEXIST ? 0 : checked(error);
}

void
bell_unwatch(struct bell *bell, struct wharf_member member)
{
	if (bell->set != NULL)
		wharf_set_remove(bell->set, &member);
}

void
bell_ring(struct bell *bell)
{
	if (bell->sleepers > 0) {
		pthread_mutex_lock(&bell->lock);
		bell->rings++;
		bell->unaware = bell->sleepers;
		pthread_mutex_unlock(&bell->lock);
		wharf_set_interrupt(bell->set);
	}
	if (bell->armed && atomic_exchange(&bell->armed, false))
		eventfd_write(bell->rung, 1);
}

int
bell_arm(struct bell *bell)
{
	struct wharf_member ready[2];

	if (bell->descriptor < 0)
		return refuse(FI_EINVAL, "it has no descriptor: open it with FI_WAIT_FD");
	eventfd_read(bell->rung, &(eventfd_t){0});
	bell->armed = true;
	/* The poll is what makes the set forget that a counter has changed. */
	if (bell->has_news(bell) || wharf_set_poll(bell->set, ready, COUNT_OF(ready)) != 0 ||
	    wharf_set_arm(bell->set) != 0)
		return -FI_EAGAIN;
	return 0;
}

int
bell_control(enum fi_wait_obj kind, int descriptor, int command, void *argument)
{
	if (command != FI_GETWAIT && command != FI_GETWAITOBJ)
		return -FI_ENOSYS;
	if (argument == NULL)
		return -FI_EINVAL;
	if (command == FI_GETWAITOBJ)
		*(enum fi_wait_obj *)argument = kind;
	else if (kind == FI_WAIT_FD)
		*(int *)argument = descriptor;
	else
		return refuse(FI_ENODATA, "it has no descriptor: open it with FI_WAIT_FD");
	return 0;
}

int
bell_check_blocking(const struct bell *bell)
{
	if (bell->set == NULL)
		return refuse(FI_EINVAL, "it has no wait object: open it with FI_WAIT_UNSPEC");
	return 0;
}

/*
 * For a sleeper that comes (1), goes (-1) or is about to look again. It may have answered an
 * interrupt before another had begun to wait, so it passes that on.
 */
static void
take_note(struct bell *bell, unsigned int *heard, int change)
{
	bool pass_on;

	pthread_mutex_lock(&bell->lock);
	bell->unaware -= change <= 0 && *heard != bell->rings;
	*heard = bell->rings;
	bell->sleepers += change;
	pass_on = bell->unaware > 0;
	pthread_mutex_unlock(&bell->lock);
	if (pass_on)
		wharf_set_interrupt(bell->set);
}

ssize_t
bell_wait(struct bell *bell, int timeout_ms, ssize_t (*attempt)(void *), void *argument)
{
	uint64_t deadline = deadline_in(timeout_ms);
	ssize_t result = bell_check_blocking(bell);
	unsigned int heard = 0;
	uint64_t left;

	if (result < 0)
		return result;
	/* Before the attempt, so that whoever adds something after it rings. */
	take_note(bell, &heard, 1);
	while ((result = attempt(argument)) == -FI_EAGAIN && (left = time_left_us(deadline)) > 0) {
		wharf_set_wait(bell->set, &(struct wharf_member){0}, 1, left);
		take_note(bell, &heard, 0);
	}
	take_note(bell, &heard, -1);
	return result;
}

static uint64_t
now_us(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * UINT64_C(1000000) + now.tv_nsec / 1000;
}

uint64_t
deadline_in(int timeout_ms)
{
	return timeout_ms < 0 ? WHARF_FOREVER : now_us() + timeout_ms * UINT64_C(1000) + 1;
}

uint64_t
time_left_us(uint64_t deadline)
{
	uint64_t now = deadline == WHARF_FOREVER ? 0 : now_us();

	return deadline - MIN(deadline, now);
}

void
poll_ended(bool found)
{
	static _Thread_local struct {
		uint64_t polls;
		uint64_t since_us;
	} vain;

	vain.polls = found ? 0 : vain.polls + 1;
	if (found || vain.polls % POLLS_PER_YIELD != 0)
		return;
	if (vain.polls == POLLS_PER_YIELD)
		vain.since_us = now_us();
	else if (now_us() - vain.since_us >= SPIN_US)
		sched_yield();
}
