/* Wait sets, and fi_trywait(). */
#include <poll.h>
#include <sys/epoll.h>
#include <unistd.h>

#include "ofi/objects.h"

static int
arm_all(struct wait_set *set)
{
	int error = 0;

	pthread_mutex_lock(&set->lock);
	LIST_EACH(link, &set->bells)
		error = error ?: bell_arm(OWNER(link, struct bell, link));
	pthread_mutex_unlock(&set->lock);
	return error;
}

static int
arm(struct fid *fid)
{
	switch (fid->fclass) {
	case FI_CLASS_CQ:
		return bell_arm(&OBJECT(cq, fid)->bell);
	case FI_CLASS_CNTR:
		return bell_arm(&OBJECT(counter, fid)->bell);
	case FI_CLASS_EQ:
		return bell_arm(&OBJECT(eq, fid)->bell);
	case FI_CLASS_WAIT:
		return arm_all(OBJECT(wait_set, fid));
	default:
		return refuse(FI_EINVAL, "only queues, counters and wait sets can be waited for");
	}
}

int
wait_try(struct fid_fabric *fabric, struct fid **fids, int count)
{
	int error = 0;

	(void)fabric;
	for (int i = 0; i < count && error == 0; i++)
		error = arm(fids[i]);
	return error;
}

static int
wait_for_any(struct fid_wait *fid, int timeout_ms)
{
	struct wait_set *set = OBJECT(wait_set, fid);
	int count;

	if (arm_all(set) < 0)
		return 0;
	count = poll(&(struct pollfd){.fd = set->descriptor, .events = POLLIN}, 1, timeout_ms);
	return count > 0 ? 0 : count == 0 ? -FI_ETIMEDOUT : -errno;
}

static int
wait_set_control(struct fid *fid, int command, void *argument)
{
	return bell_control(FI_WAIT_FD, OBJECT(wait_set, fid)->descriptor, command, argument);
}

static int
wait_set_close(struct fid *fid)
{
	struct wait_set *set = OBJECT(wait_set, fid);

	if (!wf_list_empty(&set->bells))
		return refuse_busy("wait set");
	close(set->descriptor);
	pthread_mutex_destroy(&set->lock);
	set->fabric->users--;
	free(set);
	return 0;
}

static struct fi_ops fid_ops =
	FID_OPS(.close = wait_set_close, .control = wait_set_control, ABSENT(fi_ops, bind));

static struct fi_ops_wait wait_ops = {.size = sizeof(wait_ops), .wait = wait_for_any};

int
wait_set_open(struct fid_fabric *fabric, struct fi_wait_attr *attr, struct fid_wait **opened)
{
	struct wait_set *set;

	attr = attr ?: &(struct fi_wait_attr){FI_WAIT_UNSPEC, 0};
	if (attr->wait_obj != FI_WAIT_UNSPEC && attr->wait_obj != FI_WAIT_FD &&
	    attr->wait_obj != FI_WAIT_YIELD)
		return refuse(FI_ENOSYS, "a wait set has no such wait object: use FI_WAIT_FD");
	if (attr->flags != 0)
		return refuse_flags(attr->flags);
	set = calloc(1, sizeof(*set));
	if (set == NULL)
		return -FI_ENOMEM;
	set->descriptor = epoll_create1(EPOLL_CLOEXEC);
	if (set->descriptor < 0) {
		free(set);
		return refuse(FI_EMFILE, "there is no descriptor to wait on: raise `ulimit -n`");
	}
	set->fid = (struct fid_wait){{FI_CLASS_WAIT, NULL, &fid_ops}, &wait_ops};
	set->fabric = OBJECT(fabric, fabric);
	set->fabric->users++;
	pthread_mutex_init(&set->lock, NULL);
	wf_list_init(&set->bells);
	*opened = &set->fid;
	return 0;
}
