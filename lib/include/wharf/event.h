/*
 * Events are what happens apart from any request. Each loop keeps its own, in order, until
 * they are read. A device's events go to each loop that it has at the time.
 *
 * If nobody reads them, a loop keeps the newest 64 of its device's and 262,144 of the others.
 * The rest are counted in its `events_dropped`.
 */
#ifndef WHARF_EVENT_H
#define WHARF_EVENT_H

#include <wharf/base.h>

#ifdef __cplusplus
extern "C" {
#endif

/** The most bytes of data in a step of a connection. */
#define WHARF_EVENT_DATA_MAX 256

enum wharf_event_kind {
	/* Of the device. wharf_device_query() says how it stands now. */

	WHARF_EVENT_PORT_UP = 1,
	WHARF_EVENT_PORT_DOWN,
	/** It is of no more use: close it. It has no events after this one. */
	WHARF_EVENT_DEVICE_FAILED,
	/** The port has another MAC address, or LID. Endpoints keep theirs, and traffic goes on. */
	WHARF_EVENT_ADDRESS_CHANGED,
	/** The port is recovering from an error. Requests wait, up to the peer timeout. */
	WHARF_EVENT_RESET_BEGUN,
	WHARF_EVENT_RESET_DONE,

	/** The channel to a watched `peer` has ended, and `status` says how. */
	WHARF_EVENT_PEER_LOST,

	/* Of an `endpoint`. */

	/** It has entered WHARF_STATE_ERROR. */
	WHARF_EVENT_ENDPOINT_ERROR,
	/** The same, for a shared receive queue. */
	WHARF_EVENT_RECEIVE_QUEUE_ERROR,
	/** The same, for a group or for any of its members. It names the group. */
	WHARF_EVENT_GROUP_ERROR,
	WHARF_EVENT_SUSPENDED,
	WHARF_EVENT_WATERMARK,

	/* Of a connection, with its `endpoint`, its `peer` and any `data`. */

	/** Answer `call` with wharf_accept() or wharf_reject(). */
	WHARF_EVENT_CALL,
	WHARF_EVENT_CONNECTED,
	/**
	 * `status` is OK for wharf_reject(), WHARF_STATUS_NOT_READY if the listener had too many
	 * calls, and otherwise what a request would have had.
	 */
	WHARF_EVENT_REJECTED,
	/** `status` is OK if the peer ended it, and otherwise says how the peer was lost. */
	WHARF_EVENT_DISCONNECTED,

	/**
	 * The limit on locked memory has kept the device from moving bytes, so they are copied.
	 * A loop says so once, and wharf_event_describe() gives the cure.
	 */
	WHARF_EVENT_PIN_LIMIT,
};

struct wharf_event {
	size_t size;
	uint32_t kind;	 /**< enum wharf_event_kind */
	uint32_t status; /**< enum wharf_status */
	struct wharf_endpoint *endpoint;
	/** The endpoint's if there is one, or else the peer's, or else the device's. */
	void *context;
	wharf_peer_t peer;
	uint64_t call;
	uint32_t cause; /**< enum wharf_cause */
	uint32_t reserved;
	size_t data_length;
	uint8_t data[WHARF_EVENT_DATA_MAX];
};

/**
 * Runs a turn of an inline loop, and takes its oldest event. Returns 1, or 0 if there is none.
 *
 * Threads: fast.
 * Errors: the usual.
 */
WHARF_API int wharf_event_poll(struct wharf_loop *loop, struct wharf_event *event);

/**
 * Polls until there is an event, sleeping when idle. Returns 1.
 *
 * Threads: waits.
 * Errors: -ETIMEDOUT. -EINTR: see wharf_event_interrupt().
 */
WHARF_API int wharf_event_wait(struct wharf_loop *loop, struct wharf_event *event,
			       uint64_t timeout_us);

/**
 * Says that this thread is about to sleep on the loop's descriptor (see wharf/wait.h). Returns 1 if
 * there is an event already, and otherwise 0.
 *
 * Threads: control.
 * Errors: the usual.
 */
WHARF_API int wharf_event_arm(struct wharf_loop *loop);

/**
 * Returns the loop's descriptor, which the first call makes. It is readable while the loop has an
 * event, whether or not it was armed.
 *
 * Threads: control.
 * Errors: -EMFILE: too many files are open.
 */
WHARF_API int wharf_event_fd(struct wharf_loop *loop);

/**
 * Makes each wharf_event_wait() that is waiting return -EINTR, or if there is none, the next that
 * would wait.
 *
 * Threads: signal.
 * Errors: the usual.
 */
WHARF_API int wharf_event_interrupt(struct wharf_loop *loop);

/**
 * Takes the oldest event of an endpoint that has WHARF_ENDPOINT_OWN_EVENTS, and runs no turn.
 * Returns 1, or 0 if there is none. An endpoint keeps up to 262,144.
 *
 * Threads: fast.
 * Errors: -EOPNOTSUPP: its events are the loop's.
 */
WHARF_API int wharf_endpoint_take_event(struct wharf_endpoint *endpoint, struct wharf_event *event);

/**
 * One sentence on an event's `status` and `cause`, as wharf_completion_describe() gives.
 *
 * Threads: any.
 * Errors: none.
 */
WHARF_API const char *wharf_event_describe(const struct wharf_event *event);

/**
 * A kind of event in a word or two, such as "peer lost".
 *
 * Threads: any.
 * Errors: none.
 */
WHARF_API const char *wharf_event_name(enum wharf_event_kind kind);

#ifdef __cplusplus
}
#endif

#endif
