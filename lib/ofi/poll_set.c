/* Poll sets. Their members are all on one list of the domain's, which has a lock of its own. */
#include "ofi/objects.h"

struct poll_set {
	struct fid_poll fid;
	struct domain *domain;
};

struct membership {
	const struct poll_set *set;
	struct fid *member;
	struct wharf_count told; /* Of a counter. */
	struct list link;
};

static bool
is_ready(struct membership *membership)
{
	struct wharf_count told = membership->told;
	struct bell *bell;

	if (membership->member->fclass == FI_CLASS_CNTR) {
		membership->told = counter_read(OBJECT(counter, membership->member));
		return membership->told.successes != told.successes ||
		       membership->told.failures != told.failures;
	}
	bell = &OBJECT(cq, membership->member)->bell;
	return bell->has_news(bell);
}

static int
poll_members(struct fid_poll *fid, void **contexts, int room)
{
	const struct poll_set *set = OBJECT(poll_set, fid);
	struct domain *domain = set->domain;
	struct list told;
	int count = 0;

	wf_list_init(&told);
	pthread_mutex_lock(&domain->polled_lock);
	LIST_EACH(link, &domain->polled) {
		struct membership *membership = OWNER(link, struct membership, link);

		if (membership->set == set && count < room && is_ready(membership)) {
			contexts[count++] = membership->member->context;
			wf_list_move_to_back(&told, link);
		}
	}
	/* So that they take turns when there is not room for all. */
	wf_list_append(&domain->polled, &told);
	pthread_mutex_unlock(&domain->polled_lock);
	poll_ended(count > 0);
	return count;
}

/* NULL stands for any. Returns how many there were, and takes them out if `remove`. */
static int
visit(struct domain *domain, const struct poll_set *set, const struct fid *member, bool remove)
{
	int count = 0;

	pthread_mutex_lock(&domain->polled_lock);
	LIST_EACH(link, &domain->polled) {
		struct membership *membership = OWNER(link, struct membership, link);

		if ((set != NULL && membership->set != set) ||
		    (member != NULL && membership->member != member))
			continue;
		count++;
		if (remove) {
			wf_list_remove(link);
			free(membership);
		}
	}
	pthread_mutex_unlock(&domain->polled_lock);
	return count;
}

void
poll_sets_forget(struct domain *domain, const struct fid *member)
{
	visit(domain, NULL, member, true);
}

static int
add_member(struct fid_poll *fid, struct fid *member, uint64_t flags)
{
	const struct poll_set *set = OBJECT(poll_set, fid);
	struct domain *domain = set->domain;
	struct membership *membership;

	if (flags != 0)
		return refuse_flags(flags);
	if (!(member->fclass == FI_CLASS_CQ && OBJECT(cq, member)->domain == domain) &&
	    !(member->fclass == FI_CLASS_CNTR && OBJECT(counter, member)->domain == domain))
		return refuse(FI_EINVAL,
			      "a poll set takes its domain's completion queues and counters");
	if (visit(domain, set, member, false) > 0)
		return refuse(FI_EALREADY, "the poll set has that already");
	membership = calloc(1, sizeof(*membership));
	if (membership == NULL)
		return -FI_ENOMEM;
	membership->set = set;
	membership->member = member;
	pthread_mutex_lock(&domain->polled_lock);
	wf_list_insert_before(&domain->polled, &membership->link);
	pthread_mutex_unlock(&domain->polled_lock);
	return 0;
}

static int
remove_member(struct fid_poll *fid, struct fid *member, uint64_t flags)
{
	const struct poll_set *set = OBJECT(poll_set, fid);

	if (flags != 0)
		return refuse_flags(flags);
	if (member == NULL || visit(set->domain, set, member, true) == 0)
		return refuse(FI_EINVAL, "the poll set does not have that");
	return 0;
}

static int
poll_set_close(struct fid *fid)
{
	struct poll_set *set = OBJECT(poll_set, fid);

	if (visit(set->domain, set, NULL, false) > 0)
		return refuse(FI_EBUSY, "the poll set has members: use fi_poll_del() first");
	set->domain->users--;
	free(set);
	return 0;
}

static struct fi_ops fid_ops = FID_OPS_TO_CLOSE(poll_set_close);

static struct fi_ops_poll poll_ops = {
	.size = sizeof(poll_ops),
	.poll = poll_members,
	.poll_add = add_member,
	.poll_del = remove_member,
};

int
poll_set_open(struct fid_domain *domain, struct fi_poll_attr *attr, struct fid_poll **opened)
{
	struct poll_set *set;

	if (attr != NULL && attr->flags != 0)
		return refuse_flags(attr->flags);
	set = malloc(sizeof(*set));
	if (set == NULL)
		return -FI_ENOMEM;
	set->fid = (struct fid_poll){{FI_CLASS_POLL, NULL, &fid_ops}, &poll_ops};
	set->domain = OBJECT(domain, domain);
	set->domain->users++;
	*opened = &set->fid;
	return 0;
}
