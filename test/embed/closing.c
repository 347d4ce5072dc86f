/* A hosted loop's last words, which only the program can move. */
#include "frames.h"

HOST_SUITE(closing);

/* Has a write carried out, and loses the server's word of that. */
static struct job *
write_unanswered(void)
{
	uint8_t *source = noise(100);
	uint8_t *memory = blank(100);
	struct job *write;

	HOSTS();
	EXCHANGE(client, server, 8);
	client_host->deaf = true;
	write = post_write(client, source, 100, side_share(server, memory, 100, READ_WRITE));
	EVENTUALLY(memcmp(memory, source, 100) == 0);
	sides_run_for(A_WHILE_US);
	cr_assert_not(write->done);
	return write;
}

/* So that the fixture leaves it alone. */
static struct wharf_loop *
detach(struct side *side)
{
	struct wharf_loop *loop = side->loop;

	side->loop = NULL;
	return loop;
}

Test(closing, by_steps_tells_a_peer_what_was_carried_out)
{
	struct job *write = write_unanswered();
	struct wharf_loop *loop = detach(server);
	uint64_t timeout_us;

	REFUSED(wharf_hosted_loop_close(loop), EAGAIN, "drain it");
	host_transmit(server_host);
	OK(wharf_hosted_timeout(loop, &timeout_us));
	cr_assert_leq(timeout_us, MILLISECOND_US);
	client_host->deaf = false;
	EVENTUALLY(wharf_hosted_loop_close(loop) == 0);
	SUCCEEDS(write);
	EVENTUALLY(side_stats(client).channels == 0);
	cr_assert_eq(side_stats(client).channels_failed, 0);
}

Test(closing, by_steps_ends_though_no_frame_is_moved)
{
	struct wharf_loop *loop;

	write_unanswered();
	loop = detach(server);
	server_host->resting = true;
	REFUSED(wharf_hosted_loop_close(loop), EAGAIN, "drain it");
	EVENTUALLY(wharf_hosted_loop_close(loop) == 0);
}

Test(closing, at_once_leaves_a_farewell_to_be_drained)
{
	struct job *send;

	HOSTS();
	EXCHANGE(client, server, 8);
	server_host->deaf = true;
	send = post_send(client, noise(8), 8);
	side_close(server);
	ENDS(send, PEER_CLOSED);
}

Test(closing, device_finishes_what_was_begun_and_frees_what_was_waiting)
{
	write_unanswered();
	REFUSED(wharf_hosted_loop_close(detach(server)), EAGAIN, "drain it");
	for (int i = 0; i < 100; i++)
		cr_assert(frame_is_taken(frame_ping(SERVER_IP)));
	side_close(client);
	for (int end = 0; end < 2; end++) {
		hosts[end].deaf = true;
		while (host_receive(&hosts[end]) > 0)
			continue;
		OK(wharf_device_close(hosts[end].device));
		hosts[end].device = NULL;
	}
	cr_assert_eq(rte_mempool_in_use_count(host_pool), 0);
}
