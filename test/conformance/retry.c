/* Endpoints that hold no message's bytes, and tell a sender that they are not ready. */
#include "mail.h"

SUITE(retry);

/* A new endpoint, at which the client is then aimed. */
static struct side *
open_retrying(uint64_t limit, uint64_t delay_us)
{
	struct side *target = BESIDE(server, RELIABLE, .flags = WHARF_ENDPOINT_RETRY,
				     .retry_limit = limit, .retry_delay_us = delay_us);

	side_aim(client, target);
	return target;
}

Test(retry, send_stays_open_until_its_receive_comes)
{
	/* Without a limit, and with one that would wrap when multiplied by its delay. */
	static const uint64_t limits[] = {1000000, WHARF_UNLIMITED, UINT64_C(1) << 61};

	START();
	for (size_t i = 0; i < RTE_DIM(limits); i++) {
		struct side *receiver = open_retrying(limits[i], MILLISECOND_US);
		struct job *sends[RTE_DIM(shapes)];

		for (size_t shape = 0; shape < RTE_DIM(shapes); shape++)
			sends[shape] = SEND(client, shapes[shape]);
		/* Later requests go on. */
		PAIRED(RECEIVE(receiver, 8, TAG(7)), SEND(client, 8, TAG(7)));
		WAITS(sends[0]);
		cr_assert_eq(client->pending, RTE_DIM(shapes));
		cr_assert_eq(side_info(receiver).held_bytes, 0);

		for (size_t shape = 0; shape < RTE_DIM(shapes); shape++)
			PAIRED(RECEIVE(receiver, shapes[shape]), sends[shape]);
	}
}

static void
miss(struct side *receiver, size_t length, uint64_t open_us)
{
	const uint64_t start_us = now_us();
	struct job *receive;

	cr_assert_eq(ENDS(SEND(client, length), NOT_READY).effect, WHARF_EFFECT_NONE);
	cr_assert_geq(now_us() - start_us, open_us * 9 / 10);
	cr_assert_eq(side_info(receiver).held_messages, 0);

	/* It is gone, and a message that finds its receive is taken as ever. */
	receive = RECEIVE(receiver, length);
	cr_assert_eq(side_info(receiver).receives_waiting, 1);
	PAIRED(receive, SEND(client, length));
}

Test(retry, send_fails_when_no_receive_comes_in_time)
{
	struct side *receiver;
	struct job *sends[20];

	START();
	receiver = open_retrying(3, 10 * MILLISECOND_US);
	for (size_t i = 0; i < RTE_DIM(shapes); i++)
		miss(receiver, shapes[i], 30 * MILLISECOND_US);
	miss(open_retrying(20, 0), 0, 20 * MILLISECOND_US);

	/* With no retries the delay does not count, and the test would not wait for this one. */
	receiver = open_retrying(0, 2 * PATIENCE_US);
	for (size_t i = 0; i < RTE_DIM(shapes); i++)
		miss(receiver, shapes[i], 0);

	/* More fail than a flow has credit for at first. */
	for (uint64_t limit = 0; limit < 2; limit++) {
		receiver = open_retrying(limit, MILLISECOND_US);
		for (size_t i = 0; i < RTE_DIM(sends); i++)
			sends[i] = SEND(client, 8);
		for (size_t i = 0; i < RTE_DIM(sends); i++)
			ENDS(sends[i], NOT_READY);
		miss(receiver, 8, 0);
	}
}

/* On an lcore the receive crosses a ring, which the message must not overtake. */
Test(retry, receive_that_was_posted_first_is_never_missed)
{
	struct side *receiver;

	START();
	receiver = open_retrying(0, 0);
	for (int i = 0; i < 500; i++)
		EXCHANGE(client, receiver, 8);
}
