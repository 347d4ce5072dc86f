/* Requests that are refused when posted, and the words for how others end. */
#include "posting.h"

#define UNKNOWN_FLAG (UINT32_C(1) << 31)

SUITE(request);

static uint8_t bytes[8];

Test(request, wrong_fields)
{
	struct wharf_request request = {0};

	start_with_room_for_one();
	REFUSED(POST(&request), EINVAL, "op");
	request = *REQUEST(RESOLVE);
	request.op++;
	REFUSED(POST(&request), EINVAL, "op");
	REFUSED(POST(REQUEST(WRITTEN)), EINVAL, "op");
	REFUSED(POST(REQUEST(FLUSHED)), EINVAL, "op");
	REFUSED(POST(REQUEST(SEND, .flags = UNKNOWN_FLAG)), EINVAL, "flags");
	REFUSED(POST(REQUEST(SEND, .reserved = UINT64_C(1) << 63)), EINVAL, "reserved");
	REFUSED(wharf_send(client->endpoint, WHARF_PEER_ANY, bytes, 8, NULL), ENOENT, "peer");
	REFUSED(wharf_send(client->endpoint, ~client->peer, bytes, 8, NULL), ENOENT, "peer");
	REFUSED(wharf_receive_tagged(client->endpoint, ~client->peer, bytes, 8, 0, 0, NULL), ENOENT,
		"peer");
	REFUSED(wharf_cancel_peer(client->endpoint, ~client->peer), ENOENT, "peer");
	REFUSED(wharf_cancel(client->endpoint, bytes), ENOENT, "context");
	check_nothing_changed();
}

Test(request, wrong_buffers)
{
	struct wharf_remote remote = {0};

	start_with_room_for_one();
	REFUSED(wharf_send(client->endpoint, client->peer, NULL, 8, NULL), EINVAL, "buffer");
	REFUSED(wharf_receive(client->endpoint, NULL, 8, NULL), EINVAL, "buffer");
	REFUSED(wharf_write(client->endpoint, client->peer, NULL, 8, remote, NULL), EINVAL,
		"buffer");
	REFUSED(wharf_read(client->endpoint, client->peer, NULL, 8, remote, NULL), EINVAL,
		"buffer");
	REFUSED(POST(REQUEST(SEND, .buffer = bytes, .length = WHARF_LENGTH_MAX + 1)), EMSGSIZE,
		"bytes");
	REFUSED(POST(REQUEST(WRITE, .buffer = bytes, .length = UINT64_MAX)), EMSGSIZE, "bytes");
	check_nothing_changed();
}

Test(request, wrong_pieces)
{
	struct iovec good[] = {{bytes, 8}};
	struct iovec absent[] = {{bytes, 8}, {NULL, 8}};
	struct iovec huge[] = {{bytes, WHARF_LENGTH_MAX}, {bytes, 1}};
	struct iovec wrapping[] = {{bytes, 8}, {bytes, SIZE_MAX}};

	start_with_room_for_one();
	REFUSED(POST(REQUEST(SEND, .piece_count = 1)), EINVAL, "pieces");
	REFUSED(POST(REQUEST(SEND, .pieces = good, .piece_count = 1, .length = 8)), EINVAL,
		"length");
	REFUSED(POST(REQUEST(SEND, .pieces = absent, .piece_count = 2)), EINVAL, "NULL");
	REFUSED(POST(REQUEST(SEND, .pieces = huge, .piece_count = 2)), EMSGSIZE, "bytes");
	REFUSED(POST(REQUEST(SEND, .pieces = wrapping, .piece_count = 2)), EMSGSIZE, "bytes");
	REFUSED(POST(REQUEST(SEND, .pieces = good, .piece_count = WHARF_LIST_MAX + 1)), E2BIG,
		"pieces");
	check_nothing_changed();
}

Test(request, wrong_ranges)
{
	struct wharf_range good[] = {{.length = 8}};
	struct wharf_range wrapping[] = {{.length = UINT64_MAX}, {.length = 9}};

	start_with_room_for_one();
	REFUSED(POST(REQUEST(WRITE, .range_count = 1)), EINVAL, "ranges");
	REFUSED(POST(REQUEST(WRITE, .buffer = bytes, .length = 7, .ranges = good,
			     .range_count = 1)),
		EINVAL, "do not add up");
	REFUSED(POST(REQUEST(READ, .buffer = bytes, .length = 8, .ranges = wrapping,
			     .range_count = 2)),
		EINVAL, "do not add up");
	REFUSED(POST(REQUEST(READ, .ranges = good, .range_count = WHARF_LIST_MAX + 1)), E2BIG,
		"ranges");
	REFUSED(POST(REQUEST(SEND, .buffer = bytes, .length = 8, .ranges = good, .range_count = 1)),
		EINVAL, "range_count");
	REFUSED(POST(REQUEST(SEND, .remote.key = 1)), EINVAL, "remote");
	check_nothing_changed();
}

Test(request, longest_lists_are_carried)
{
	struct iovec *pieces = zeroed(WHARF_LIST_MAX * sizeof(*pieces));
	struct wharf_range *ranges = zeroed(WHARF_LIST_MAX * sizeof(*ranges));
	uint8_t *source = noise(WHARF_LIST_MAX);
	uint8_t *memory = blank(WHARF_LIST_MAX);
	struct wharf_remote remote;

	START();
	remote = side_share(server, memory, WHARF_LIST_MAX, READ_WRITE);
	for (uint32_t i = 0; i < WHARF_LIST_MAX; i++) {
		pieces[i] = (struct iovec){source + i, 1};
		ranges[i] = (struct wharf_range){remote_plus(remote, i), 1};
	}
	SUCCEEDS(post(client, *REQUEST(WRITE, .pieces = pieces, .piece_count = WHARF_LIST_MAX,
				       .ranges = ranges, .range_count = WHARF_LIST_MAX)));
	SAME(memory, source, WHARF_LIST_MAX);
}

Test(request, burst_stops_at_the_first_wrong_one)
{
	struct wharf_completion completion;

	START();
	struct wharf_request burst[] = {*REQUEST(SEND), *REQUEST(SEND, .flags = UNKNOWN_FLAG),
					*REQUEST(SEND)};

	cr_assert_eq(wharf_post(client->endpoint, burst, 0), 0);
	cr_assert_eq(wharf_post(client->endpoint, burst, 3), 1);
	REFUSED(wharf_post(client->endpoint, burst + 1, 2), EINVAL, "flags");
	OK(wharf_cq_wait(client->cq, &completion, 1, PATIENCE_US));
	REFUSED(wharf_cq_wait(client->cq, &completion, 1, A_WHILE_US), ETIMEDOUT, "complet");
	cr_assert_eq(side_stats(server).messages_held, 1);
}

static void
check_distinct(const char **seen, size_t *count, const char *words)
{
	cr_assert(words != NULL && words[0] != '\0');
	for (size_t i = 0; i < *count; i++)
		cr_assert_str_neq(words, seen[i]);
	seen[(*count)++] = words;
}

Test(request, each_status_and_cause_has_words_of_its_own)
{
	const char *seen[96];
	size_t count = 0;

	_Static_assert(sizeof(struct wharf_request) == 128, "the header says so");
	_Static_assert(sizeof(struct wharf_completion) == 64, "the header says so");
	/* One more than there is, which must be survived. */
	for (int status = 0; status <= WHARF_STATUS_ABORTED + 1; status++) {
		check_distinct(seen, &count, wharf_status_name(status));
		check_distinct(
			seen, &count,
			wharf_completion_describe(&(struct wharf_completion){.status = status}));
	}
	for (int cause = WHARF_CAUSE_KEY; cause <= WHARF_CAUSE_STALE; cause++)
		check_distinct(seen, &count,
			       wharf_completion_describe(&(struct wharf_completion){
				       .status = WHARF_STATUS_REMOTE_ACCESS, .cause = cause}));
	check_distinct(seen, &count,
		       wharf_completion_describe(&(struct wharf_completion){
			       .status = WHARF_STATUS_NO_ENDPOINT, .cause = WHARF_CAUSE_KIND}));
	for (int cause = WHARF_CAUSE_AUTHENTICATION; cause <= WHARF_CAUSE_LIMIT; cause++)
		check_distinct(seen, &count,
			       wharf_completion_describe(&(struct wharf_completion){
				       .status = WHARF_STATUS_DENIED, .cause = cause}));
	cr_assert_str_eq(wharf_status_name(WHARF_STATUS_REMOTE_ACCESS), "remote access");
}
