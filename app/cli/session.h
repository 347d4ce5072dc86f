/* What the commands of `wharf queue` share: HOST:PORT/NAME, the way to its owner, and errors. */
#ifndef CLI_SESSION_H
#define CLI_SESSION_H

#include <poll.h>

#include <wharf/queue.h>

#include "command.h"
#include "options.h"
#include "token.h"

/* The most requests that a command may have in flight. */
#define SESSION_DEPTH 1024

struct session {
	struct options options;
	struct token token;
	/* A command's option for waiting until the queue exists is stored here. */
	uint64_t wait_us;
	char *owner;
	const char *name; /* NULL if it reaches only the owner. */
	struct wharf_device *device;
	struct wharf_loop *loop;
	struct wharf_queue_client *client;
	struct wharf_queue *queue;
};

struct task {
	struct usage usage;
	bool needs_no_name;
	bool takes_files; /* As operands, after the queue. */
	/* Optional. It finds what it can before anything is started. */
	int (*check)(struct session *session, struct fault *fault);
	int (*work)(struct session *session, struct fault *fault);
};

/* `session` begins a struct of the command's own, which its rows' offsets are into. */
int session_run(struct session *session, const struct task *task, struct call *call,
		struct fault *fault);

#define SESSION_WAIT_ROW                                                                           \
	{                                                                                          \
		"wait", "T",                                                                       \
			"How long to wait for the owner and the queue to exist, or never (0)",     \
			OPTION_TIMEOUT, .offset = offsetof(struct session, wait_us)                \
	}

/* Returns the library's error, or 0, and sets no fault. */
int session_try_attach(struct session *session);
int session_attach(struct session *session, struct fault *fault);
/* Ends its requests and claims, and makes sure of its commits. No other call may follow. */
int session_detach(struct session *session, struct fault *fault);
int session_query(struct session *session, struct wharf_queue_info *info, struct fault *fault);

/*
 * Takes completions, waiting for one. Returns how many, or -1. That is 0 after `timeout_us`, a
 * signal, or an event that `watched` asks for, which is left in its `revents`.
 */
int session_wait(struct session *session, struct wharf_queue_completion *completions,
		 unsigned int count, struct pollfd *watched, uint64_t timeout_us,
		 struct fault *fault);

/* Each of these sets a fault that names the queue, and returns -1. */

__attribute__((format(printf, 3, 4))) int
session_fail(const struct session *session, struct fault *fault, const char *format, ...);
/* For a call that has just returned `error`. */
int session_fail_call(const struct session *session, int error, struct fault *fault);
int session_fail_request(const struct session *session, const struct wharf_queue_completion *done,
			 struct fault *fault);

extern const struct command queue_create;
extern const struct command queue_get;
extern const struct command queue_list;
extern const struct command queue_peek;
extern const struct command queue_put;
extern const struct command queue_reset;
extern const struct command queue_rm;
extern const struct command queue_set;
extern const struct command queue_stat;

#endif
