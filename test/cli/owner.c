#include "owner.h"

#include <fcntl.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <sys/ioctl.h>

#define DIGITS 7
#define BURST  256

struct wharf_loop *loop;
struct wharf_queue_owner *owner;
struct wharf_queue *queue;

static struct wharf_device *device;
static struct wharf_queue_client *client;
static pthread_t server;
static atomic_bool serving;

void
loop_start(const char *spec, const char *listen)
{
	/* With no background thread, so that it is silent when nothing runs it. */
	const struct wharf_loop_options options = {
		.size = sizeof(options),
		.listen = listen,
		.flags = WHARF_LOOP_MANUAL,
	};

	OK(wharf_device_open(spec, NULL, &device));
	OK(wharf_loop_open(device, &options, &loop));
}

void
loop_publish(struct wharf_address address)
{
	char text[WHARF_ADDRESS_TEXT_MAX];

	address.endpoint = 0;
	OK(wharf_address_format(&address, text, sizeof(text)));
	setenv("OWNER", text, 1);
}

static void *
serve(void *unused __rte_unused)
{
	while (serving)
		wharf_queue_owner_serve(owner, WHARF_FOREVER);
	return NULL;
}

void
owner_start(void)
{
	const struct wharf_queue_owner_options options = {
		.size = sizeof(options),
		.flags = WHARF_QUEUE_OWNER_MANUAL,
	};
	struct wharf_queue_owner_info info = {.size = sizeof(info)};
	struct wharf_loop *near;

	if (loop == NULL)
		loop_start("udp,ip=127.0.0.1", ":0");
	OK(wharf_queue_owner_open(loop, &options, &owner));
	OK(wharf_queue_owner_query(owner, &info));
	loop_publish(info.address);
	serving = true;
	cr_assert(pthread_create(&server, NULL, serve, NULL) == 0);
	OK(wharf_loop_open(device, NULL, &near));
	OK(wharf_queue_client_open(near, getenv("OWNER"), NULL, &client));
}

void
owner_fall_silent(void)
{
	wharf_queue_client_close(client);
	client = NULL;
	if (!atomic_exchange(&serving, false))
		return;
	wharf_queue_owner_interrupt(owner);
	pthread_join(server, NULL);
}

void
owner_stop(void)
{
	owner_fall_silent();
	wharf_queue_owner_close(owner);
	owner = NULL;
	wharf_device_close(device);
	device = NULL;
}

void
owner_attach(const char *name, const char *token)
{
	const struct wharf_queue_attach_options options = {.size = sizeof(options), .token = token};
	char place[512];

	OK(wharf_queue_attach(client, name, &options, &queue));
	snprintf(place, sizeof(place), "%s/%s", getenv("OWNER"), name);
	setenv("Q", place, 1);
}

void
owner_make(const char *name, struct wharf_queue_options options)
{
	if (owner == NULL)
		owner_start();
	options.size = sizeof(options);
	OK(wharf_queue_create(client, name, &options));
	owner_attach(name, options.token);
}

struct wharf_queue_info
state(void)
{
	struct wharf_queue_info info = {.size = sizeof(info)};

	OK(wharf_queue_query(queue, &info));
	return info;
}

void
feed(const void *bytes, size_t length)
{
	OK(wharf_queue_enqueue(queue, bytes, length, PATIENCE_US));
}

static void
move_numbers(enum wharf_queue_op op, unsigned int first, unsigned int count)
{
	struct wharf_queue_request requests[BURST] = {0};
	struct wharf_queue_completion done[BURST];
	char numbers[BURST][16];
	char moved[BURST][16];

	for (unsigned int i = 0; i < count; i++) {
		snprintf(numbers[i], sizeof(numbers[i]), "%0*u", DIGITS, first + i);
		requests[i] = (struct wharf_queue_request){
			.op = op,
			.queue = queue,
			.buffer = op == WHARF_QUEUE_OP_ENQUEUE ? numbers[i] : moved[i],
			.length = DIGITS,
			.timeout_us = PATIENCE_US,
		};
	}
	OK(wharf_queue_client_transact(client, requests, done, count));
	for (unsigned int i = 0; op == WHARF_QUEUE_OP_DEQUEUE && i < count; i++)
		CHECK(done[i].length == DIGITS && memcmp(moved[i], numbers[i], DIGITS) == 0,
		      "%.*s came in place of %s", (int)done[i].length, moved[i], numbers[i]);
}

void
feed_numbers(unsigned int first, unsigned int last)
{
	for (; first <= last; first += BURST)
		move_numbers(WHARF_QUEUE_OP_ENQUEUE, first, RTE_MIN(last - first + 1, 0U + BURST));
}

void
expect_numbers(unsigned int first, unsigned int last)
{
	for (; first <= last; first += BURST)
		move_numbers(WHARF_QUEUE_OP_DEQUEUE, first, RTE_MIN(last - first + 1, 0U + BURST));
}

void
expect_entry(const void *bytes, size_t length)
{
	uint8_t *room = blank(length + 1);
	size_t found;

	OK(wharf_queue_dequeue(queue, room, length + 1, &found, NULL, PATIENCE_US));
	cr_assert(found == length, "an entry has %zu bytes, not %zu", found, length);
	SAME(room, bytes, length);
}

void
expect_empty(void)
{
	const struct wharf_queue_info info = state();

	cr_assert(info.entries + info.claimed + info.arriving == 0,
		  "%lu are ready, %lu claimed and %lu arriving", info.entries, info.claimed,
		  info.arriving);
}

void
file_write(const char *path, const void *bytes, size_t length)
{
	const int file = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);

	cr_assert(write(file, bytes, length) == (ssize_t)length);
	close(file);
}

void
expect_file(const char *path, const void *bytes, size_t length)
{
	const int file = open(path, O_RDONLY | O_CLOEXEC);
	uint8_t *room = blank(length + 1);
	const ssize_t found = read(file, room, length + 1);

	close(file);
	cr_assert(found == (ssize_t)length, "%s has %zd bytes, not %zu", path, found, length);
	SAME(room, bytes, length);
}

int
unread(int pipe_end)
{
	int count;

	cr_assert(ioctl(pipe_end, FIONREAD, &count) == 0);
	return count;
}

void
expect_silence(const struct program *run)
{
	cr_assert(run->out[0] == '\0' && run->err[0] == '\0', "%s: %s%s", run->command, run->out,
		  run->err);
}

struct program *
expect_fault(struct program *run, const char *words)
{
	expect_error_from(run, "wharf: ", words);
	return run;
}

void
cli_leave(void)
{
	owner_stop();
	bytes_free_all();
	scratch_leave();
}
