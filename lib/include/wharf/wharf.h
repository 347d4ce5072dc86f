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
 * A function is named wharf_OBJECT_verb(), but for those that post, cancel and
 * connect. Its object comes first, then what it is given, and then where its results
 * go. A timeout is last, in microseconds, and may be WHARF_FOREVER.
 *
 * Structs that begin with `size` only grow. Set it to sizeof the struct, in
 * those that Wharf fills in too. In options, zero means the default, which the
 * field's comment gives after a colon, and NULL options are all defaults. Options
 * and strings are copied. Later releases may add to an enum, so expect statuses,
 * causes and events that are not listed here.
 *
 * Each function says, under "Threads", who may call it:
 *
 *   any      Any thread. It takes no lock, and never waits.
 *   fast     Any thread. It is for the data path, and takes its object's lock
 *            for a moment. Threads that must not delay each other need a loop each.
 *   waits    Any thread, and several at once. It may sleep, and runs an inline
 *            loop meanwhile.
 *   control  Any thread, while traffic flows. It may allocate, make system calls,
 *            and wait for the lcore that runs a loop.
 *   last     As control, but no other thread may be using the object, or what
 *            it closes with it, and none may afterwards.
 *   one      One thread at a time, for each object.
 *   signal   Any thread, or a signal handler.
 *
 * And under "Errors", how it fails. It returns 0 or a count, or else -errno, and
 * wharf_error() then names the cause and the cure. Unless it says otherwise, a
 * call that fails changes nothing. Any that returns -errno may have "the usual":
 *
 *   -EINVAL  A pointer is NULL, a `size` is wrong, or what is reserved is not zero.
 *   -ENOMEM  It needed memory, and there was none.
 *   -ECHILD  This is the child of a fork(). Its parent's objects stay its parent's.
 *
 * A function whose errors are "none" does not check its handle.
 */
#ifndef WHARF_WHARF_H
#define WHARF_WHARF_H

#include <wharf/address.h>
#include <wharf/atomic.h>
#include <wharf/base.h>
#include <wharf/capture.h>
#include <wharf/config.h>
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
