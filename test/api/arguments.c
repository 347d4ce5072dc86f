/* What every call shares: NULL, a sentence for each thread, and fork. */
#include <pthread.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include <wharf/dpdk.h>
#include <wharf/raw.h>

#include "fixture.h"

SUITE(arguments);

/* Makes every call that takes a handle, on the handles of `side`. */
static void
check_calls_refused(const struct side *side, int code, const char *words)
{
	struct wharf_device_info info = {.size = sizeof(info)};
	struct wharf_loop_stats stats = {.size = sizeof(stats)};
	struct wharf_request request = {.op = WHARF_OP_RECEIVE};
	struct wharf_address address = {0};
	struct wharf_completion completion;
	struct wharf_remote remote = {0};
	struct wharf_region *region;
	struct iovec datagram = {0};
	struct side made;

	REFUSED(wharf_device_query(side->device, &info), code, words);
	REFUSED(wharf_region_register(side->device, &made, 1, 0, NULL, &region), code, words);
	REFUSED(wharf_loop_open(side->device, NULL, &made.loop), code, words);
	REFUSED(wharf_loop_move(side->loop, NULL), code, words);
	REFUSED(wharf_loop_poll(side->loop), code, words);
	REFUSED(wharf_loop_flush(side->loop), code, words);
	REFUSED(wharf_loop_read_stats(side->loop, &stats), code, words);
	REFUSED(wharf_cq_open(side->loop, NULL, &made.cq), code, words);
	REFUSED(wharf_cq_poll(side->cq, &completion, 1), code, words);
	REFUSED(wharf_cq_wait(side->cq, &completion, 1, 0), code, words);
	REFUSED(wharf_endpoint_open(side->loop, side->cq, NULL, &made.endpoint), code, words);
	REFUSED(wharf_peer_insert(side->loop, SERVER_IP, NULL, &made.peer), code, words);
	REFUSED(wharf_peer_insert_address(side->loop, &address, NULL, &made.peer), code, words);
	REFUSED(wharf_peer_query(side->loop, side->peer, NULL, NULL), code, words);
	REFUSED(wharf_peer_remove(side->loop, side->peer), code, words);
	REFUSED(wharf_post(side->endpoint, &request, 1), code, words);
	REFUSED(wharf_send(side->endpoint, side->peer, NULL, 0, NULL), code, words);
	REFUSED(wharf_receive(side->endpoint, NULL, 0, NULL), code, words);
	REFUSED(wharf_write(side->endpoint, side->peer, NULL, 0, remote, NULL), code, words);
	REFUSED(wharf_read(side->endpoint, side->peer, NULL, 0, remote, NULL), code, words);
	REFUSED(wharf_raw_send(side->loop, side->peer, &datagram, 1, 0), code, words);
	REFUSED(wharf_raw_receive(side->loop, &datagram, 1), code, words);
}

Test(arguments, null_handle_is_refused_except_by_a_close)
{
	check_calls_refused(&(struct side){0}, EINVAL, "NULL");
	OK(wharf_device_close(NULL));
	OK(wharf_loop_close(NULL));
	OK(wharf_cq_close(NULL));
	OK(wharf_endpoint_close(NULL));
	OK(wharf_region_deregister(NULL));
	OK(wharf_lcore_stop(NULL, NULL));
}

Test(arguments, null_pointer_is_refused_by_name)
{
	struct wharf_address address = {0};
	struct side made;
	char text[WHARF_ADDRESS_TEXT_MAX];

	START();
	REFUSED(wharf_address_parse(NULL, &address), EINVAL, "`text`");
	REFUSED(wharf_address_parse(SERVER_IP, NULL), EINVAL, "`address`");
	REFUSED(wharf_address_format(NULL, text, sizeof(text)), EINVAL, "`address`");
	REFUSED(wharf_address_format(&address, NULL, sizeof(text)), EINVAL, "`text`");
	REFUSED(wharf_address_pack(NULL, text, sizeof(text)), EINVAL, "`address`");
	REFUSED(wharf_address_pack(&address, NULL, sizeof(text)), EINVAL, "`bytes`");
	REFUSED(wharf_address_unpack(NULL, sizeof(text), &address), EINVAL, "`bytes`");
	REFUSED(wharf_address_unpack(text, sizeof(text), NULL), EINVAL, "`address`");
	REFUSED(wharf_device_discover(0, NULL), EINVAL, "`info`");
	REFUSED(wharf_device_preview("sim", NULL), EINVAL, "`info`");
	REFUSED(wharf_accept_from(client->endpoint, NULL, 0, NULL, 0), EINVAL, "`listener`");
	REFUSED(wharf_device_open("sim", NULL, NULL), EINVAL, "`device`");
	REFUSED(wharf_device_query(client->device, NULL), EINVAL, "`info`");
	REFUSED(wharf_ring_pair_create(1, NULL), EINVAL, "`ports`");
	REFUSED(wharf_ring_pair_destroy(NULL), EINVAL, "`ports`");
	REFUSED(wharf_region_register(client->device, text, 1, 0, NULL, NULL), EINVAL, "`region`");
	REFUSED(wharf_lcore_start(NULL, NULL), EINVAL, "`lcore`");
	REFUSED(wharf_loop_open(client->device, NULL, NULL), EINVAL, "`loop`");
	REFUSED(wharf_loop_read_stats(client->loop, NULL), EINVAL, "`stats`");
	REFUSED(wharf_cq_open(client->loop, NULL, NULL), EINVAL, "`cq`");
	REFUSED(wharf_cq_poll(client->cq, NULL, 1), EINVAL, "`completions`");
	REFUSED(wharf_cq_wait(client->cq, NULL, 1, 0), EINVAL, "`completions`");
	REFUSED(wharf_endpoint_open(client->loop, NULL, NULL, &made.endpoint), EINVAL, "`cq`");
	REFUSED(wharf_endpoint_open(client->loop, client->cq, NULL, NULL), EINVAL, "`endpoint`");
	REFUSED(wharf_peer_insert(client->loop, NULL, NULL, &made.peer), EINVAL, "`address`");
	REFUSED(wharf_peer_insert(client->loop, SERVER_IP, NULL, NULL), EINVAL, "`peer`");
	REFUSED(wharf_peer_insert_address(client->loop, NULL, NULL, &made.peer), EINVAL,
		"`address`");
	REFUSED(wharf_post(client->endpoint, NULL, 1), EINVAL, "`requests`");
	REFUSED(wharf_raw_send(client->loop, client->peer, NULL, 1, 0), EINVAL, "`datagrams`");
	REFUSED(wharf_raw_receive(client->loop, NULL, 1), EINVAL, "`datagrams`");
}

static void *
fail_otherwise(void *unused)
{
	REFUSED(wharf_loop_poll(NULL), EINVAL, "`loop`");
	return unused;
}

Test(arguments, sentence_is_the_threads_own_and_outlives_success)
{
	struct wharf_address address;
	pthread_t thread;

	REFUSED(wharf_address_parse(NULL, &address), EINVAL, "`text`");
	cr_assert_eq(pthread_create(&thread, NULL, fail_otherwise, NULL), 0);
	pthread_join(thread, NULL);
	OK(wharf_address_parse(SERVER_IP, &address));
	cr_assert_not_null(strstr(wharf_error(), "`text`"));
	cr_assert_str_eq(wharf_version(), WHARF_VERSION);
}

Test(arguments, child_of_a_fork_is_refused_and_its_parent_goes_on)
{
	struct wharf_device *device;
	struct wharf_lcore *lcore;
	uint16_t ports[2];
	pid_t child;
	int status;

	START();
	EXCHANGE(client, server, 8);
	child = fork();
	if (child == 0) {
		check_calls_refused(client, ECHILD, "fork");
		REFUSED(wharf_device_open("sim", NULL, &device), ECHILD, "fork");
		REFUSED(wharf_lcore_start(NULL, &lcore), ECHILD, "fork");
		REFUSED(wharf_eal_start(NULL), ECHILD, "fork");
		REFUSED(wharf_ring_pair_create(1, ports), ECHILD, "fork");
		REFUSED(wharf_endpoint_close(client->endpoint), ECHILD, "fork");
		REFUSED(wharf_loop_close(client->loop), ECHILD, "fork");
		REFUSED(wharf_device_close(client->device), ECHILD, "fork");
		_exit(EXIT_SUCCESS);
	}
	cr_assert(child > 0 && waitpid(child, &status, 0) == child && status == 0);
	EXCHANGE(client, server, PULLED_BYTES);
}
