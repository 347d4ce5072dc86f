/* One buffer for many messages. */
#include "posts.h"

SUITE(multi);

static void
set_minimum(size_t minimum)
{
	size_t size = sizeof(minimum);
	size_t found = 0;

	WORKS(fi_setopt(&server->ep->fid, FI_OPT_ENDPOINT, FI_OPT_MIN_MULTI_RECV, &minimum, size));
	WORKS(fi_getopt(&server->ep->fid, FI_OPT_ENDPOINT, FI_OPT_MIN_MULTI_RECV, &found, &size));
	cr_assert(found == minimum && size == sizeof(found));
}

/* Three fit, with less than the minimum to spare, however they are aligned. */
static void
take_three(uint8_t *buffer, uint8_t *const *out, size_t length)
{
	const uint8_t *free_from = buffer;
	struct entry entry;

	for (size_t i = 0; i < 3; i++) {
		entry = ENTRY(server->received, buffer);
		GIVES(entry.flags & ~(i == 2 ? FI_MULTI_RECV : 0), FI_MSG | FI_RECV);
		GIVES(entry.length, length);
		cr_assert((uint8_t *)entry.buffer >= free_from);
		SAME(entry.buffer, out[i], length);
		free_from = (uint8_t *)entry.buffer + length;
	}
	cr_assert(free_from <= buffer + 3 * length + 200);
	/* The release may be an entry of its own. */
	if (!(entry.flags & FI_MULTI_RECV))
		ENTRY(server->received, buffer, FI_MULTI_RECV);
}

static void
fill_two_buffers(size_t length)
{
	const size_t size = 3 * length + 200;
	uint8_t *early = blank(size);
	uint8_t *late = blank(size);
	uint8_t *out[6];

	set_minimum(length);
	POST(receive_with(server, early, size, FI_MULTI_RECV));
	for (size_t i = 0; i < RTE_DIM(out); i++)
		out[i] = post_send(client, length);
	take_three(early, out, length);
	QUIET(server->received);
	POST(receive_with(server, late, size, FI_MULTI_RECV));
	take_three(late, out + 3, length);
}

Test(multi, buffer_takes_messages_until_less_than_the_minimum_is_left)
{
	START(.more_caps = FI_MULTI_RECV);
	fill_two_buffers(301);
	fill_two_buffers(LARGE);
	START(.type = FI_EP_MSG, .more_caps = FI_MULTI_RECV);
	fill_two_buffers(301);
}

Test(multi, may_be_the_default_and_be_cancelled)
{
	uint8_t *buffer;

	PREPARE(.more_caps = FI_MULTI_RECV, .receive_flags = FI_MULTI_RECV);
	set_minimum(100);
	sides_join(client, server);
	buffer = post_receive(server, 1000);
	for (size_t i = 0; i < 2; i++) {
		post_send(client, 64);
		ENTRY(server->received, buffer, FI_MSG | FI_RECV, 64);
	}
	/* The flag has no meaning for a tagged receive, which takes one message. */
	post_tagged_send(client, 5, 1);
	ENTRY(server->received, post_tagged_receive(server, 1000, 1, 0), FI_TAGGED | FI_RECV, 5);
	WORKS(fi_cancel(&server->ep->fid, buffer));
	cr_assert(ENTRY(server->received, buffer, .error = FI_ECANCELED).flags & FI_MULTI_RECV);
}

Test(multi, release_is_reported_though_completions_are_selective)
{
	uint8_t *buffer;

	START(.more_caps = FI_MULTI_RECV, .cq_flags = FI_SELECTIVE_COMPLETION);
	set_minimum(200);
	buffer = blank(700);
	POST(receive_with(server, buffer, 700, FI_MULTI_RECV));
	for (size_t i = 0; i < 3; i++)
		post_send(client, 200);
	cr_assert(ENTRY(server->received, buffer).flags & FI_MULTI_RECV);
	QUIET(server->received);
}
