#include "session.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include <wharf/loop.h>

#include "device.h"
#include "interrupt.h"
#include "moment.h"
#include "print.h"

/* The library's own wait is the quicker, and only poll() can watch something else too. */
#define EAGER_US (20 * MILLISECOND_US)

int
session_fail(const struct session *session, struct fault *fault, const char *format, ...)
{
	char sentence[sizeof(fault->text)];
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(sentence, sizeof(sentence), format, arguments);
	va_end(arguments);
	if (session->name == NULL)
		return fault_set(fault, EXIT_FAILURE, "%s: %s", session->owner, sentence);
	return fault_set(fault, EXIT_FAILURE, "%.64s/%s: %s", session->owner,
			 print_name(session->name).text, sentence);
}

/* Where the cure is a command or an option, which the library cannot know. */
static const char *
own_sentence(const struct session *session, int error)
{
	switch (error) {
	case -ENOENT:
		if (session->wait_us != 0)
			return "no such queue came in time: check the name, or raise --wait";
		return "there is no such queue: make it with `wharf queue create`, or see `wharf queue list`";
	case -EEXIST:
		return "the name is in use: choose another, or add --if-not-exists";
	case -EIDRM:
		return "the queue was destroyed, or went with its owner: create it again";
	case -ECONNRESET:
		return "the queue's owner has gone, or fell silent: check that it runs, and the link to it";
	case -EACCES:
		if (session->token.text == NULL)
			return "the queue has a token: give it with --token-file";
		return "the token is wrong: give the --token-file that the queue was created with";
	default:
		return NULL;
	}
}

static int
fail(const struct session *session, int error, const char *librarys, struct fault *fault)
{
	const char *own = own_sentence(session, error);

	if (error == -EINTR)
		return interrupt_fault(fault);
	return session_fail(session, fault, "%s", own != NULL ? own : librarys);
}

int
session_fail_call(const struct session *session, int error, struct fault *fault)
{
	return fail(session, error, wharf_error(), fault);
}

int
session_fail_request(const struct session *session, const struct wharf_queue_completion *done,
		     struct fault *fault)
{
	return fail(session, done->error, wharf_queue_completion_describe(done), fault);
}

int
session_try_attach(struct session *session)
{
	const struct wharf_queue_attach_options options = {
		.size = sizeof(options),
		.token = session->token.text,
		.timeout_us = session->wait_us,
	};

	return wharf_queue_attach(session->client, session->name, &options, &session->queue);
}

int
session_attach(struct session *session, struct fault *fault)
{
	const int error = session_try_attach(session);

	return error == 0 ? 0 : session_fail_call(session, error, fault);
}

int
session_detach(struct session *session, struct fault *fault)
{
	int error = wharf_queue_detach(session->queue);

	session->queue = NULL;
	return error == 0 ? 0 : session_fail(session, fault, "%s", wharf_error());
}

int
session_query(struct session *session, struct wharf_queue_info *info, struct fault *fault)
{
	int error;

	info->size = sizeof(*info);
	error = wharf_queue_query(session->queue, info);
	return error == 0 ? 0 : session_fail_call(session, error, fault);
}

int
session_wait(struct session *session, struct wharf_queue_completion *completions,
	     unsigned int count, struct pollfd *watched, uint64_t timeout_us, struct fault *fault)
{
	int result = wharf_queue_client_wait(session->client, completions, count,
					     timeout_us < EAGER_US ? timeout_us : EAGER_US);

	if (result == -EINTR)
		return 0;
	if (result == -ETIMEDOUT) {
		const int descriptor = wharf_queue_client_fd(session->client);

		result = descriptor < 0 ? descriptor : wharf_queue_client_arm(session->client);
		if (result == 0)
			watched->revents = interrupt_poll(*watched, descriptor, timeout_us);
		if (result >= 0)
			return 0;
	}
	return result >= 0 ? result : session_fail_call(session, result, fault);
}

static int
read_place(struct session *session, const struct task *task, struct fault *fault)
{
	const char *form = task->needs_no_name ? "HOST:PORT" : "HOST:PORT/NAME";
	const char *place =
		session->options.operand_count > 0 ? session->options.operands[0] : NULL;
	const char *slash = place != NULL ? strchr(place, '/') : NULL;
	const char *name = slash != NULL ? slash + 1 : "";

	if (place == NULL)
		return fault_set(fault, EXIT_USAGE, "%s is missing: see %s --help", form,
				 task->usage.name);
	if (place[0] == '\0' || slash == place || task->needs_no_name != (name[0] == '\0'))
		return fault_set(fault, EXIT_USAGE, "'%s' is not %s: see %s --help",
				 print_name(place).text, form, task->usage.name);
	if (session->options.operand_count > 1 && !task->takes_files)
		return fault_set(fault, EXIT_USAGE, "%s takes one %s: leave '%s' out",
				 task->usage.name, form,
				 print_name(session->options.operands[1]).text);
	session->owner = strndup(place, strcspn(place, "/"));
	if (session->owner == NULL)
		return fault_no_memory(fault);
	session->name = task->needs_no_name ? NULL : name;
	if (strlen(name) > WHARF_QUEUE_NAME_MAX)
		return session_fail(session, fault,
				    "the name is too long, at %zu bytes: give one of at most %d",
				    strlen(name), WHARF_QUEUE_NAME_MAX);
	return 0;
}

static int
open_client(struct session *session, struct fault *fault)
{
	struct wharf_loop_options loop_options = {.size = sizeof(loop_options)};
	const struct wharf_queue_client_options options = {
		.size = sizeof(options),
		.depth = SESSION_DEPTH,
	};
	int error;

	if (options_open_caller(&session->options, session->owner, &session->device, fault) != 0)
		return -1;
	wf_config_fill_loop(&session->options.config, &loop_options);
	error = wharf_loop_open(session->device, &loop_options, &session->loop);
	if (error == 0)
		error = wharf_queue_client_open(session->loop, session->owner, &options,
						&session->client);
	if (error != 0)
		return fault_from_input(fault, error);
	interrupt_aim_at_client(session->client);
	return 0;
}

static void
close_all(struct session *session)
{
	interrupt_aim_at_client(NULL);
	wharf_queue_client_close(session->client);
	wharf_loop_close(session->loop);
	device_close(session->device);
	token_wipe(&session->token);
	free(session->owner);
	options_free(&session->options);
}

int
session_run(struct session *session, const struct task *task, struct call *call,
	    struct fault *fault)
{
	struct usage usage = task->usage;

	usage.takes_operands = true;
	if (options_parse(&session->options, &usage, session, call->argc, call->argv, fault) == 0 &&
	    read_place(session, task, fault) == 0 &&
	    token_read(&session->token, session->options.config.token_file, fault) == 0 &&
	    interrupt_catch(fault) == 0 &&
	    (task->check == NULL || task->check(session, fault) == 0) &&
	    command_start_eal(call, &session->options.config, fault) == 0 &&
	    open_client(session, fault) == 0)
		task->work(session, fault);
	close_all(session);
	return fault->status == 0 ? 0 : -1;
}
