/* The timeout measures a peer's silence, though a pipe has no acknowledgements. */
#include <unistd.h>

#include "pipe_ring.h"
#include "stage.h"

#define TIMEOUT_US (300 * MILLISECOND_US)

SHM_SUITE(silence);

Test(silence, is_not_a_peer_that_is_slow_to_empty_the_ring)
{
	const size_t length = RING_BYTES;
	struct wharf_remote remote;
	struct job *write;

	START(BOTH_MANUAL, .client_keys = "offload=0", .client.loop.peer_timeout_us = TIMEOUT_US);
	remote = side_share(server, blank(length), length, READ_WRITE);
	EXCHANGE(client, server, 8);
	side_freeze(server);
	write = post_write(client, noise(length), length, remote);
	while (!write->done) {
		sides_run_for(TIMEOUT_US / 10);
		OK(wharf_loop_poll(server->loop));
	}
	SUCCEEDS(write);
	side_thaw(server);
}

Test(silence, counts_from_a_send_and_not_from_the_turn_before_it)
{
	uint64_t start_us;

	START(BOTH_MANUAL, .client.loop.peer_timeout_us = TIMEOUT_US);
	EXCHANGE(client, server, 8);
	sides_run_for(A_WHILE_US);
	side_freeze(server);
	usleep(TIMEOUT_US / 2);
	start_us = now_us();
	ENDS(post_send(client, noise(8), 8), TIMEOUT);
	cr_assert_geq(now_us() - start_us, TIMEOUT_US * 9 / 10);
	side_thaw(server);
}
