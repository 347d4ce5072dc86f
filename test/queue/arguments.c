/* Wrong arguments, the pointers that objects keep, and the sentences. */
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include <wharf/dpdk.h>

#include "task.h"

#define NEEDS(call) REFUSED(call, EINVAL, "NULL")

QUEUE_SUITE(arguments);

static int
each_name(const char *name __rte_unused, void *context __rte_unused)
{
	return 0;
}

static int
each_queue(const char *name __rte_unused, const struct wharf_queue_info *info __rte_unused,
	   void *context __rte_unused)
{
	return 0;
}

/* Every call on an object, with its other arguments right. */
static void
check_calls_refused(struct wharf_loop *loop, struct wharf_queue_owner *keeper,
		    struct wharf_queue_client *through, struct wharf_queue *queue, int code,
		    const char *words)
{
	const struct wharf_queue_request request = REQUEST(queue, PEEK);
	struct wharf_queue_owner_info info = {.size = sizeof(info)};
	struct wharf_queue_completion completion;
	uint64_t number = 1;
	size_t length;
	uint8_t alive;

	REFUSED(wharf_queue_client_open(loop, owner_address(), NULL, &through), code, words);
	REFUSED(wharf_queue_create(through, "name", NULL), code, words);
	REFUSED(wharf_queue_list(through, each_name, NULL), code, words);
	REFUSED(wharf_queue_attach(through, "name", NULL, &queue), code, words);
	REFUSED(wharf_queue_client_post(through, &request, 1), code, words);
	REFUSED(wharf_queue_client_poll(through, &completion, 1), code, words);
	REFUSED(wharf_queue_client_wait(through, &completion, 1, 0), code, words);
	REFUSED(wharf_queue_client_transact(through, &request, &completion, 1), code, words);
	REFUSED(wharf_queue_client_arm(through), code, words);
	REFUSED(wharf_queue_client_fd(through), code, words);
	REFUSED(wharf_queue_client_interrupt(through), code, words);

	REFUSED(wharf_queue_reset(queue), code, words);
	REFUSED(wharf_queue_destroy(queue), code, words);
	REFUSED(wharf_queue_set_mode(queue, WHARF_QUEUE_MODE_WAIT, 0), code, words);
	REFUSED(wharf_queue_query(queue, SIZED(info)), code, words);
	REFUSED(wharf_queue_check_alive(&queue, 1, &alive), code, words);
	REFUSED(wharf_queue_enqueue(queue, &number, 8, 0), code, words);
	REFUSED(wharf_queue_dequeue(queue, &number, 8, &length, NULL, 0), code, words);
	REFUSED(wharf_queue_commit(queue, &number, 1), code, words);
	REFUSED(wharf_queue_release(queue, &number, 1), code, words);
	REFUSED(wharf_queue_cancel(queue, NULL), code, words);
	REFUSED(wharf_queue_progress(queue, &number), code, words);
	REFUSED(wharf_queue_subscribe(queue, WHARF_QUEUE_OP_NOT_FULL,
				      WHARF_QUEUE_SUBSCRIPTION_PULL),
		code, words);
	REFUSED(wharf_queue_finish_event(queue, WHARF_QUEUE_OP_NOT_FULL), code, words);

	REFUSED(wharf_queue_owner_open(loop, NULL, &keeper), code, words);
	REFUSED(wharf_queue_owner_serve(keeper, 0), code, words);
	REFUSED(wharf_queue_owner_interrupt(keeper), code, words);
	REFUSED(wharf_queue_owner_timeout(keeper, &number), code, words);
	REFUSED(wharf_queue_owner_create(keeper, "name", NULL), code, words);
	REFUSED(wharf_queue_owner_list(keeper, each_queue, NULL), code, words);
	REFUSED(wharf_queue_owner_drain(keeper), code, words);
	REFUSED(wharf_queue_owner_destroy(keeper, "name"), code, words);
	REFUSED(wharf_queue_owner_arm(keeper), code, words);
	REFUSED(wharf_queue_owner_fd(keeper), code, words);
	REFUSED(wharf_queue_owner_query(keeper, &info), code, words);
}

Test(arguments, null_is_refused_except_by_calls_that_close)
{
	struct wharf_queue_completion completion;
	struct wharf_queue_client *unopened;
	struct wharf_queue *queue;
	uint8_t alive;

	OPEN();
	queue = QUEUE();
	check_calls_refused(NULL, NULL, NULL, NULL, EINVAL, "NULL");
	NEEDS(wharf_queue_client_open(client->loop, NULL, NULL, &unopened));
	NEEDS(wharf_queue_client_open(client->loop, owner_address(), NULL, NULL));
	NEEDS(wharf_queue_create(caller, NULL, NULL));
	NEEDS(wharf_queue_list(caller, NULL, NULL));
	NEEDS(wharf_queue_attach(caller, NULL, NULL, &queue));
	NEEDS(wharf_queue_attach(caller, "name", NULL, NULL));
	NEEDS(wharf_queue_query(queue, NULL));
	NEEDS(wharf_queue_check_alive(NULL, 1, &alive));
	NEEDS(wharf_queue_check_alive(&queue, 1, NULL));
	NEEDS(wharf_queue_client_post(caller, NULL, 1));
	NEEDS(wharf_queue_client_poll(caller, NULL, 1));
	NEEDS(wharf_queue_client_wait(caller, NULL, 1, 0));
	NEEDS(wharf_queue_client_transact(caller, NULL, &completion, 1));
	NEEDS(wharf_queue_client_transact(caller, &REQUEST(queue, PEEK), NULL, 1));
	NEEDS(wharf_queue_enqueue(queue, NULL, 1, 0));
	NEEDS(wharf_queue_commit(queue, NULL, 1));
	NEEDS(wharf_queue_release(queue, NULL, 1));
	NEEDS(wharf_queue_progress(queue, NULL));
	NEEDS(wharf_queue_owner_open(server->loop, NULL, NULL));
	NEEDS(wharf_queue_owner_timeout(owner, NULL));
	NEEDS(wharf_queue_owner_create(owner, NULL, NULL));
	NEEDS(wharf_queue_owner_destroy(owner, NULL));
	NEEDS(wharf_queue_owner_list(owner, NULL, NULL));
	NEEDS(wharf_queue_owner_query(owner, NULL));
	OK(wharf_queue_detach(NULL));
	OK(wharf_queue_client_close(NULL));
	OK(wharf_queue_owner_close(NULL));
}

Test(arguments, child_of_a_fork_is_refused_and_its_parent_goes_on)
{
	struct wharf_queue *queue;
	pid_t child;
	int status;

	OPEN();
	queue = QUEUE();
	child = fork();
	cr_assert_geq(child, 0);
	if (child == 0) {
		check_calls_refused(server->loop, owner, caller, queue, ECHILD, "fork");
		REFUSED(wharf_queue_detach(queue), ECHILD, "fork");
		REFUSED(wharf_queue_client_close(caller), ECHILD, "fork");
		REFUSED(wharf_queue_owner_close(owner), ECHILD, "fork");
		_exit(EXIT_SUCCESS);
	}
	cr_assert(waitpid(child, &status, 0) == child && status == 0);
	PUT(queue, 1);
	GETS(queue, 1);
}

#define BAD_CLIENT(words, ...)                                                                     \
	REFUSED(wharf_queue_client_open(client->loop, owner_address(),                             \
					&(struct wharf_queue_client_options){__VA_ARGS__},         \
					&unopened),                                                \
		EINVAL, words)
#define BAD_OWNER(words, ...)                                                                      \
	REFUSED(wharf_queue_owner_open(server->loop, SIZED(owner_options, __VA_ARGS__), &owner),   \
		EINVAL, words)
#define BAD_QUEUE(words, ...)                                                                      \
	do {                                                                                       \
		const struct wharf_queue_options options = {__VA_ARGS__};                          \
                                                                                                   \
		REFUSED(wharf_queue_create(caller, "name", &options), EINVAL, words);              \
		REFUSED(wharf_queue_owner_create(owner, "name", &options), EINVAL, words);         \
	} while (0)

Test(arguments, wrong_options_are_named_and_contexts_kept)
{
	const size_t size = sizeof(struct wharf_queue_client_options);
	struct wharf_address address, expected;
	struct wharf_queue_client *unopened;
	struct wharf_queue *queue;

	OPEN(.owner.context = &address, .caller.context = &expected, .caller.depth = 4096);
	cr_assert_eq(wharf_queue_owner_context(owner), &address);
	cr_assert_eq(wharf_queue_client_context(caller), &expected);
	address = owner_info().address;
	OK(wharf_address_parse(owner_address(), &expected));
	SAME(&address, &expected, sizeof(address));

	BAD_CLIENT("size", .depth = 1);
	BAD_CLIENT("depth", .size = size, .depth = 4097);
	BAD_CLIENT("policy", .size = size, .policy = WHARF_POLICY_ENCRYPTED + 1);
	REFUSED(wharf_queue_client_open(client->loop, "198.18.0.1:port", NULL, &unopened), EINVAL,
		"port");
	REFUSED(wharf_queue_client_open(client->loop, "1@198.18.0.1", NULL, &unopened), EINVAL,
		"id");
	BAD_QUEUE("token", .size = sizeof(options), .token = "token", .policy = WHARF_POLICY_NONE);
	BAD_QUEUE("size", .depth = 1);
	BAD_QUEUE("mode", .size = sizeof(options), .mode = WHARF_QUEUE_MODE_OVERWRITE + 1);
	BAD_QUEUE("policy", .size = sizeof(options), .policy = WHARF_POLICY_ENCRYPTED + 1);
	EQUAL(owner_info().queues, 0);

	queue = QUEUE();
	REFUSED(wharf_queue_attach(caller, "name", &(struct wharf_queue_attach_options){0}, &queue),
		EINVAL, "size");
	REFUSED(wharf_queue_query(queue, &(struct wharf_queue_info){0}), EINVAL, "size");
	REFUSED(wharf_queue_owner_query(owner, &(struct wharf_queue_owner_info){0}), EINVAL,
		"size");
	REFUSED(wharf_queue_set_mode(queue, WHARF_QUEUE_MODE_OVERWRITE + 1, 0), EINVAL, "mode");
	REFUSED(wharf_queue_subscribe(queue, WHARF_QUEUE_OP_PEEK, WHARF_QUEUE_SUBSCRIPTION_PULL),
		EINVAL, "event");
	REFUSED(wharf_queue_subscribe(queue, WHARF_QUEUE_OP_NOT_FULL,
				      WHARF_QUEUE_SUBSCRIPTION_PUSH + 1),
		EINVAL, "subscription");
	REFUSED(wharf_queue_finish_event(queue, WHARF_QUEUE_OP_ENQUEUE), EINVAL, "event");
	REFUSED(wharf_queue_commit(queue, &(uint64_t){0}, 1), EINVAL, "claim");
	REFUSED(wharf_queue_client_wait(caller, &(struct wharf_queue_completion){0}, 0, 0), EINVAL,
		"count");

	owner_close();
	BAD_OWNER("flags", .flags = WHARF_QUEUE_OWNER_FIXED << 1);
	BAD_OWNER("max_clients", .max_clients = 131073);
	BAD_OWNER("memory", .memory_bytes = 1);
	BAD_OWNER("reserved", .reserved = 1);
}

#define BAD_REQUEST(code, words, ...)                                                              \
	REFUSED(wharf_queue_client_post(caller, &REQUEST(__VA_ARGS__), 1), code, words)

Test(arguments, wrong_request_is_named_and_does_nothing)
{
	uint8_t *bytes = blank(KIB);
	const struct iovec piece = {bytes, 8}, hole = {NULL, 8};
	const struct iovec wrapping[] = {{bytes, SIZE_MAX}, {bytes, 9}};
	struct wharf_queue *queue;

	OPEN();
	queue = QUEUE();
	PUT(queue, 1);
	BAD_REQUEST(EINVAL, "queue", NULL, PEEK);
	BAD_REQUEST(EINVAL, "client", stage_again(CLIENT(client), queue), PEEK);
	BAD_REQUEST(EINVAL, "op", queue, NOT_EMPTY);
	BAD_REQUEST(EINVAL, "flag", queue, ENQUEUE, .flags = WHARF_QUEUE_MBUF << 1);
	BAD_REQUEST(EINVAL, "flag", queue, ENQUEUE, .flags = WHARF_QUEUE_CLAIM);
	BAD_REQUEST(EINVAL, "flag", queue, PEEK, .flags = WHARF_QUEUE_CLAIM);
	BAD_REQUEST(EINVAL, "reserved", queue, ENQUEUE, .reserved[2] = 1);
	BAD_REQUEST(EINVAL, "ticket", queue, DEQUEUE, .ticket = 1);
	BAD_REQUEST(EINVAL, "peek", queue, PEEK, .buffer = bytes, .length = 8);
	BAD_REQUEST(EINVAL, "NULL", queue, DEQUEUE, .length = 8);
	BAD_REQUEST(EINVAL, "pieces", queue, ENQUEUE, .piece_count = 1);
	BAD_REQUEST(EINVAL, "NULL", queue, ENQUEUE, .pieces = &hole, .piece_count = 1);
	BAD_REQUEST(EINVAL, "length", queue, ENQUEUE, .pieces = &piece, .piece_count = 1,
		    .length = 8);
	BAD_REQUEST(EINVAL, "mbuf", queue, ENQUEUE, .flags = WHARF_QUEUE_MBUF);
	BAD_REQUEST(EINVAL, "mbuf", queue, ENQUEUE, .flags = WHARF_QUEUE_MBUF, .buffer = bytes,
		    .length = 8);
	BAD_REQUEST(EINVAL, "context", queue, ENQUEUE, .entry_context_length = 1);
	BAD_REQUEST(EINVAL, "context", queue, DEQUEUE, .entry_context = bytes,
		    .entry_context_length = 1);
	BAD_REQUEST(EMSGSIZE, "context", queue, ENQUEUE, .entry_context = bytes,
		    .entry_context_length = WHARF_QUEUE_CONTEXT_MAX + 1);
	BAD_REQUEST(EMSGSIZE, "too long", queue, ENQUEUE, .buffer = bytes, .length = UINT64_MAX);
	BAD_REQUEST(EMSGSIZE, "too long", queue, ENQUEUE, .pieces = wrapping, .piece_count = 2);
	GETS(queue, 1);
	IS_EMPTY(queue);
}

Test(arguments, each_failure_has_a_sentence_of_its_own)
{
	static const int codes[] = {0,	     ECONNREFUSED, ECONNRESET, ESHUTDOWN, EUSERS,
				    ENOKEY,  EPROTO,	   ENOMEM,     EIDRM,	  EINTR,
				    EAGAIN,  ETIMEDOUT,	   ESTALE,     ECANCELED, EFAULT,
				    ENOLINK, EMSGSIZE,	   ENODATA,    ENOBUFS};
	char *sentences[RTE_DIM(codes)];

	for (int op = WHARF_QUEUE_OP_ENQUEUE; op <= WHARF_QUEUE_OP_DEQUEUE; op++) {
		for (size_t i = 0; i < RTE_DIM(codes); i++) {
			const char *sentence = wharf_queue_completion_describe(
				&(struct wharf_queue_completion){.error = -codes[i], .op = op});

			cr_assert(sentence[0] != '\0' && strchr(sentence, '\n') == NULL);
			sentences[i] =
				memcpy(zeroed(strlen(sentence) + 1), sentence, strlen(sentence));
			for (size_t j = 0; j < i; j++)
				cr_assert_str_neq(sentences[i], sentences[j]);
		}
	}
}
