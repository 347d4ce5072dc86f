/*
 * A group is an endpoint of WHARF_KIND_GROUP that stands for others, on any loops.
 *
 * A sender inserts its address as a peer and posts WHARF_OP_RESOLVE, which fetches the members
 * that are not reset or in error. From that completion on, each request to the handle goes
 * straight to one of them: the next in turn, or the one that WHARF_HINTED picks. Its completion
 * names the member. Order holds for each member, and not between them. A receive must name a
 * member too, since no message comes from the group itself.
 *
 * Resolve again to see changes. A request to a group that is not resolved, or has no
 * members, fails with WHARF_STATUS_NO_ENDPOINT and WHARF_CAUSE_KIND.
 */
#ifndef WHARF_GROUP_H
#define WHARF_GROUP_H

#include <wharf/base.h>

#ifdef __cplusplus
extern "C" {
#endif

#define WHARF_GROUP_MAX 64

/**
 * Adds a reliable or unreliable endpoint. It leaves when either is closed.
 *
 * Threads: control.
 * Errors: -EINVAL: one is of the wrong kind, or the member is on another loop that does not listen.
 * -EEXIST: it is in a group already. -ENOSPC: the group has WHARF_GROUP_MAX.
 */
WHARF_API int wharf_group_add(struct wharf_endpoint *group, struct wharf_endpoint *member);

/**
 * Takes a member out. Senders go on using it until they resolve the group again.
 *
 * Threads: control.
 * Errors: -ENOENT: it is not a member.
 */
WHARF_API int wharf_group_remove(struct wharf_endpoint *group, struct wharf_endpoint *member);

/**
 * At a sender: gives the handles of up to `count` of the members that were last resolved, in the
 * order in which they were added. Returns how many members there are.
 *
 * Threads: control.
 * Errors: -ENOENT: no such peer.
 */
WHARF_API int wharf_group_members(struct wharf_loop *loop, wharf_peer_t group,
				  wharf_peer_t *members, unsigned int count);

#ifdef __cplusplus
}
#endif

#endif
