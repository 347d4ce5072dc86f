/*
 * Wharf: reliable messages and remote memory on any network.
 *
 * Objects, in the order that a program makes them:
 *
 *   device ──┬── loop ──┬── completion queue
 *            │          ├── counter
 *            │          ├── endpoint
 *            │          ├── peer
 *            │          └── owner or client of remote queues
 *            └── region
 *
 * A program posts requests to an endpoint and reads their completions from a
 * completion queue. The loop does the work in between, on a poll-mode lcore or
 * inside the program's own calls.
 *
 * Errors: a call returns 0 or a count, or -errno. wharf_error() then names the
 * cause and the cure. A call that fails changes nothing. After fork(), calls in
 * the child fail with -ECHILD.
 *
 * Threads: any thread may make any call at any time, except that nothing may
 * use an object while it is being closed, or after.
 *
 * Structs: those that begin with `size` only grow. Set it to sizeof the struct
 * and leave the rest zero for the defaults; NULL options mean the same.
 */
#ifndef WHARF_WHARF_H
#define WHARF_WHARF_H

#include <wharf/address.h>
#include <wharf/atomic.h>
#include <wharf/base.h>
#include <wharf/connection.h>
#include <wharf/counter.h>
#include <wharf/cq.h>
#include <wharf/device.h>
#include <wharf/endpoint.h>
#include <wharf/event.h>
#include <wharf/group.h>
#include <wharf/key.h>
#include <wharf/lcore.h>
#include <wharf/loop.h>
#include <wharf/memory.h>
#include <wharf/peer.h>
#include <wharf/queue.h>
#include <wharf/queue_owner.h>
#include <wharf/region.h>
#include <wharf/request.h>
#include <wharf/stats.h>
#include <wharf/version.h>
#include <wharf/wait.h>

#endif
