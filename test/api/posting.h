/* What the tests of refused posts share. */
#ifndef TEST_POSTING_H
#define TEST_POSTING_H

#include "fixture.h"

#define REQUEST(op_name, ...)                                                                      \
	(&(struct wharf_request){.op = WHARF_OP_##op_name, .peer = client->peer, __VA_ARGS__})
#define POST(request) wharf_post(client->endpoint, request, 1)

static inline void
start_with_room_for_one(void)
{
	START(.client = {.cq.depth = 1, .endpoint = {.send_depth = 1, .receive_depth = 1}});
}

/* Nothing was sent or queued, and no refusal kept the one slot. */
static inline void
check_nothing_changed(void)
{
	sides_run_for(A_WHILE_US);
	cr_assert_eq(side_stats(client).packets_sent, 0);
	cr_assert_eq(side_info(client).send_head, 0);
	cr_assert_eq(side_info(client).receive_head, 0);
	server->peer = EXCHANGE(client, server, 8).peer;
	EXCHANGE(server, client, 8);
}

#endif
