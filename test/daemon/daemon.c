#include "daemon.h"

#define CALLERS_MAX 8

char daemon_address[WHARF_ADDRESS_TEXT_MAX];

static struct {
	struct wharf_device *device;
	struct wharf_queue_client *client;
} callers[CALLERS_MAX];
static unsigned int caller_count;

struct program *
ready(struct program *daemon)
{
	await(daemon, "listening on ");
	cr_assert(sscanf(daemon->out, "listening on %79s", daemon_address) == 1);
	return daemon;
}

struct program *
stop(struct program *daemon)
{
	kill(daemon->pid, SIGTERM);
	return finish(daemon, 0);
}

struct wharf_queue_client *
call_as(struct caller caller)
{
	const struct wharf_device_options device_options = {
		.size = sizeof(device_options), .key_file = caller.key, .policy = caller.policy};
	const struct wharf_loop_options loop_options = {.size = sizeof(loop_options),
							.peer_timeout_us = PATIENCE_US,
							.flags = caller.loop_flags};
	unsigned int i = caller_count;
	struct wharf_loop *loop;

	cr_assert(caller_count++ < CALLERS_MAX);
	OK(wharf_device_open(caller.dev != NULL ? caller.dev : "udp,ip=127.0.0.1", &device_options,
			     &callers[i].device));
	OK(wharf_loop_open(callers[i].device, &loop_options, &loop));
	OK(wharf_queue_client_open(loop, daemon_address, NULL, &callers[i].client));
	return callers[i].client;
}

int
try_attach(struct wharf_queue_client *client, const char *name, const char *token)
{
	const struct wharf_queue_attach_options options = {.size = sizeof(options), .token = token};
	struct wharf_queue *queue;

	return wharf_queue_attach(client, name, &options, &queue);
}

struct wharf_queue *
attach(struct wharf_queue_client *client, const char *name)
{
	struct wharf_queue *queue;

	OK(wharf_queue_attach(client, name, NULL, &queue));
	return queue;
}

struct wharf_queue *
create(struct wharf_queue_client *client, const char *name)
{
	OK(wharf_queue_create(client, name, NULL));
	return attach(client, name);
}

struct wharf_queue_info
query(struct wharf_queue *queue)
{
	struct wharf_queue_info info = {.size = sizeof(info)};

	OK(wharf_queue_query(queue, &info));
	return info;
}

void
expect_passage(struct wharf_queue *queue, size_t length)
{
	uint8_t *bytes = calloc(2, length);
	size_t got;

	cr_assert(bytes != NULL);
	for (size_t i = 0; i < length; i++)
		bytes[i] = 1 + i % 251;
	OK(wharf_queue_enqueue(queue, bytes, length, 0));
	OK(wharf_queue_dequeue(queue, bytes + length, length, &got, NULL, 0));
	cr_assert(got == length && memcmp(bytes, bytes + length, length) == 0);
	cr_assert_eq(query(queue).bytes, 0);
	free(bytes);
}

void
expect_refusal(const struct program *program, const char *words)
{
	expect_error_from(program, "wharfd: ", words);
	cr_assert_str_empty(program->out);
}

void
daemon_leave(void)
{
	for (unsigned int i = 0; i < caller_count; i++) {
		wharf_queue_client_close(callers[i].client);
		wharf_device_close(callers[i].device);
	}
	scratch_leave();
}
