#include "ofi/objects.h"

/* The kind of an event that the program wrote is its own business. */
struct kept {
	struct event event;
	bool written;
	struct list link;
	uint8_t data[];
};

struct source {
	struct wharf_loop *loop;
	unsigned int users;
	struct list link;
};

struct reading {
	struct fid_eq *fid;
	uint32_t *kind;
	void *bytes;
	size_t size;
	uint64_t flags;
};

static int
keep(struct eq *eq, const struct event *event, bool written)
{
	struct kept *kept = malloc(sizeof(*kept) + event->length);

	if (kept == NULL)
		return refuse(FI_ENOMEM, "there is no memory for an event");
	kept->event = *event;
	kept->written = written;
	if (event->length > 0)
		memcpy(kept->data, event->data, event->length);
	wf_list_insert_before(&eq->events, &kept->link);
	bell_ring(&eq->bell);
	return 0;
}

int
eq_add(struct eq *eq, const struct event *event)
{
	return keep(eq, event, false);
}

int
eq_report(struct eq *eq, const struct event *event)
{
	int error;

	pthread_mutex_lock(&eq->fabric->lock);
	error = eq_add(eq, event);
	pthread_mutex_unlock(&eq->fabric->lock);
	return error;
}

static void
drop(struct kept *kept)
{
	wf_list_remove(&kept->link);
	free(kept);
}

/* Or all of them, if `fid` is NULL. */
void
eq_forget(struct eq *eq, const struct fid *fid)
{
	pthread_mutex_lock(&eq->fabric->lock);
	LIST_EACH(link, &eq->events) {
		struct kept *kept = OWNER(link, struct kept, link);

		if (fid != NULL && kept->event.about.fid != fid)
			continue;
		if (kept->event.info != NULL) {
			call_free(OBJECT(call, kept->event.info->handle));
			fi_freeinfo(kept->event.info);
		}
		drop(kept);
	}
	pthread_mutex_unlock(&eq->fabric->lock);
}

void
eq_leave(struct eq *eq, const struct fid *fid)
{
	if (eq != NULL) {
		eq_forget(eq, fid);
		eq->users--;
	}
}

int
eq_bind(struct fid *fid, const struct fabric *fabric, struct eq **place)
{
	if (fid == NULL || fid->fclass != FI_CLASS_EQ || OBJECT(eq, fid)->fabric != fabric)
		return refuse(FI_EINVAL, "only an event queue of its fabric can be bound to that");
	if (*place != NULL)
		return refuse(FI_EINVAL, "it has an event queue already");
	*place = OBJECT(eq, fid);
	(*place)->users++;
	return 0;
}

static struct source *
find_source(const struct eq *eq, const struct wharf_loop *loop)
{
	LIST_EACH(link, &eq->sources) {
		if (OWNER(link, struct source, link)->loop == loop)
			return OWNER(link, struct source, link);
	}
	return NULL;
}

int
eq_attend(struct eq *eq, struct wharf_loop *loop)
{
	struct source *source = find_source(eq, loop);

	if (source == NULL) {
		source = calloc(1, sizeof(*source));
		if (source == NULL ||
		    bell_watch(&eq->bell,
			       (struct wharf_member){WHARF_MEMBER_EVENTS, .loop = loop})) {
			free(source);
			return -FI_ENOMEM;
		}
		source->loop = loop;
		wf_list_insert_before(&eq->sources, &source->link);
	}
	source->users++;
	return 0;
}

void
eq_ignore(struct eq *eq, struct wharf_loop *loop)
{
	struct source *source = find_source(eq, loop);

	if (source == NULL || --source->users > 0)
		return;
	bell_unwatch(&eq->bell, (struct wharf_member){WHARF_MEMBER_EVENTS, .loop = loop});
	wf_list_remove(&source->link);
	free(source);
}

/* Takes the fabric's lock. NULL if there is no event. */
static struct kept *
lock_front(struct eq *eq)
{
	pthread_mutex_lock(&eq->fabric->lock);
	LIST_EACH(link, &eq->sources)
		connections_attend(OWNER(link, struct source, link)->loop);
	return wf_list_empty(&eq->events) ? NULL : LIST_FRONT(&eq->events, struct kept, link);
}

static ssize_t
give(const struct kept *kept, void *bytes, size_t size)
{
	const struct event *event = &kept->event;
	const struct fi_eq_cm_entry step = {event->about.fid, event->info};
	bool is_step = event->kind >= FI_CONNREQ && event->kind <= FI_SHUTDOWN;
	size_t head = kept->written ? 0 : is_step ? sizeof(step) : sizeof(event->about);

	/* A connection's data is cut to fit. */
	if (size < (kept->written ? event->length : head))
		return refuse(FI_ETOOSMALL, "%zu bytes are too few for the event", size);
	size = MIN(size, head + event->length);
	if (size > 0)
		memcpy(mempcpy(bytes, is_step ? (const void *)&step : &event->about, head),
		       kept->data, size - head);
	return (ssize_t)size;
}

static ssize_t
attempt(void *argument)
{
	const struct reading *reading = argument;
	struct eq *eq = OBJECT(eq, reading->fid);
	struct kept *kept = lock_front(eq);
	ssize_t result = -FI_EAGAIN;

	if (kept != NULL)
		result = kept->event.error ? -FI_EAVAIL : give(kept, reading->bytes, reading->size);
	if (result >= 0 && reading->kind != NULL)
		*reading->kind = kept->event.kind;
	if (result >= 0 && !(reading->flags & FI_PEEK))
		drop(kept);
	pthread_mutex_unlock(&eq->fabric->lock);
	return result;
}

static ssize_t
read_event(struct fid_eq *fid, uint32_t *kind, void *bytes, size_t size, uint64_t flags)
{
	ssize_t result = attempt(&(struct reading){fid, kind, bytes, size, flags});

	poll_ended(result != -FI_EAGAIN);
	return result;
}

static ssize_t
wait_event(struct fid_eq *fid, uint32_t *kind, void *bytes, size_t size, int timeout_ms,
	   uint64_t flags)
{
	return bell_wait(&OBJECT(eq, fid)->bell, timeout_ms, attempt,
			 &(struct reading){fid, kind, bytes, size, flags});
}

static ssize_t
read_error(struct fid_eq *fid, struct fi_eq_err_entry *error, uint64_t flags)
{
	struct eq *eq = OBJECT(eq, fid);
	struct kept *kept = lock_front(eq);
	bool failed = kept != NULL && kept->event.error != 0;

	if (failed) {
		memcpy(error, &kept->event.about, sizeof(kept->event.about));
		error->err = kept->event.error;
		error->prov_errno = kept->event.detail;
		memcpy(eq->error_data, kept->data, kept->event.length);
		error_data_give(eq->fabric->fid.api_version, eq->error_data, kept->event.length,
				&error->err_data, &error->err_data_size);
		if (!(flags & FI_PEEK))
			drop(kept);
	}
	pthread_mutex_unlock(&eq->fabric->lock);
	return failed ? (ssize_t)sizeof(*error) : -FI_EAGAIN;
}

static ssize_t
write_event(struct fid_eq *fid, uint32_t kind, const void *bytes, size_t length, uint64_t flags)
{
	struct eq *eq = OBJECT(eq, fid);
	int error;

	if (flags != 0)
		return refuse_flags(flags);
	if (!eq->writable || length > INT_MAX)
		return refuse(FI_EINVAL, "the event queue lacks FI_WRITE, or the length is absurd");
	pthread_mutex_lock(&eq->fabric->lock);
	error = keep(eq, &(struct event){.kind = kind, .data = bytes, .length = length}, true);
	pthread_mutex_unlock(&eq->fabric->lock);
	return error ?: (ssize_t)length;
}

static const char *
describe(struct fid_eq *fid, int detail, const void *data, char *text, size_t size)
{
	(void)fid;
	(void)data;
	return detail_describe(detail, text, size);
}

static bool
has_news(struct bell *bell)
{
	struct eq *eq = OWNER(bell, struct eq, bell);
	bool found = lock_front(eq) != NULL;

	pthread_mutex_unlock(&eq->fabric->lock);
	return found;
}

static int
eq_control(struct fid *fid, int command, void *argument)
{
	const struct bell *bell = &OBJECT(eq, fid)->bell;

	return bell_control(bell->kind, bell->descriptor, command, argument);
}

static int
eq_close(struct fid *fid)
{
	struct eq *eq = OBJECT(eq, fid);

	if (eq->users > 0)
		return refuse_busy("event queue");
	bell_close(&eq->bell);
	eq_forget(eq, NULL);
	eq->fabric->users--;
	free(eq);
	return 0;
}

static struct fi_ops fid_ops =
	FID_OPS(.close = eq_close, .control = eq_control, ABSENT(fi_ops, bind));

static struct fi_ops_eq eq_ops = {
	.size = sizeof(eq_ops),
	.read = read_event,
	.readerr = read_error,
	.write = write_event,
	.sread = wait_event,
	.strerror = describe,
};

int
eq_open(struct fid_fabric *fabric, struct fi_eq_attr *attr, struct fid_eq **opened, void *context)
{
	struct eq *eq;
	int error;

	attr = attr ?: &(struct fi_eq_attr){0};
	if (attr->flags & ~(FI_WRITE | FI_AFFINITY))
		return refuse_flags(attr->flags);
	eq = calloc(1, sizeof(*eq));
	if (eq == NULL)
		return -FI_ENOMEM;
	eq->fid = (struct fid_eq){{FI_CLASS_EQ, context, &fid_ops}, &eq_ops};
	eq->fabric = OBJECT(fabric, fabric);
	eq->writable = attr->flags & FI_WRITE;
	wf_list_init(&eq->events);
	wf_list_init(&eq->sources);
	error = bell_open(&eq->bell, attr->wait_obj, attr->wait_set, has_news);
	if (error < 0) {
		free(eq);
		return error;
	}
	eq->fabric->users++;
	*opened = &eq->fid;
	return 0;
}
