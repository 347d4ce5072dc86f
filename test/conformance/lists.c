/* Requests with lists of local pieces and of remote ranges. */
#include "fixture.h"

#define MANY 100000

SUITE(lists);

/*
 * Cuts `length` bytes into `count` pieces, of which one in five is empty, and lays
 * them out backwards with a blank byte between them.
 */
static struct iovec *
scatter(size_t length, uint32_t count)
{
	struct iovec *pieces = zeroed(count * sizeof(*pieces));
	uint8_t *end = blank(length + count) + length + count;

	for (uint32_t i = 0; i < count; i++) {
		size_t share = i + 1 == count ? length : length / (count - i) * (i % 5) / 2;

		end -= share + 1;
		pieces[i] = (struct iovec){share == 0 && i % 2 ? NULL : end, share};
		length -= share;
	}
	return pieces;
}

static struct iovec *
scatter_bytes(const uint8_t *bytes, size_t length, uint32_t count)
{
	struct iovec *pieces = scatter(length, count);

	for (uint32_t i = 0; i < count; bytes += pieces[i++].iov_len)
		if (pieces[i].iov_len > 0)
			memcpy(pieces[i].iov_base, bytes, pieces[i].iov_len);
	return pieces;
}

static void
check_pieces(const struct iovec *pieces, uint32_t count, const uint8_t *bytes)
{
	for (uint32_t i = 0; i < count; bytes += pieces[i++].iov_len)
		if (pieces[i].iov_base != NULL) {
			SAME(pieces[i].iov_base, bytes, pieces[i].iov_len);
			UNTOUCHED((uint8_t *)pieces[i].iov_base + pieces[i].iov_len, 1);
		}
}

/* Names the pieces of one scatter() as ranges, by turns in three regions that each cover all. */
static struct wharf_range *
share_pieces(const struct iovec *pieces, uint32_t count, size_t length)
{
	struct wharf_range *ranges = zeroed(count * sizeof(*ranges));
	uint8_t *base = pieces[count - 1].iov_base;
	struct wharf_remote regions[3];

	for (size_t i = 0; i < RTE_DIM(regions); i++)
		regions[i] = side_share(server, base, length + count, READ_WRITE);
	for (uint32_t i = 0; i < count; i++) {
		uint8_t *at = pieces[i].iov_base != NULL ? pieces[i].iov_base : base;

		ranges[i].at = remote_plus(regions[i % RTE_DIM(regions)], at - base);
		ranges[i].length = pieces[i].iov_len;
	}
	return ranges;
}

static struct job *
post_lists(struct side *side, enum wharf_op op, const struct iovec *pieces, uint32_t piece_count,
	   const struct wharf_range *ranges, uint32_t range_count)
{
	struct wharf_request request = {.op = op, .pieces = pieces, .piece_count = piece_count};

	if (range_count != 0) {
		/* What an initialiser that names `ranges` may leave in the rest of its union. */
		memset(&request.remote, 0x55, sizeof(request.remote));
		request.ranges = ranges;
		request.range_count = range_count;
	}
	return post(side, request);
}

static void
send_pieces(size_t length, uint32_t send_count, uint32_t receive_count)
{
	uint8_t *message = noise(length);
	struct iovec *inbox = scatter(length, receive_count);
	struct job *send =
		post_lists(client, WHARF_OP_SEND, scatter_bytes(message, length, send_count),
			   send_count, NULL, 0);
	struct job *receive = post_lists(server, WHARF_OP_RECEIVE, inbox, receive_count, NULL, 0);

	cr_assert_eq(SUCCEEDS(receive).length, length);
	SUCCEEDS(send);
	check_pieces(inbox, receive_count, message);
}

static void
write_and_read_pieces(size_t length, uint32_t piece_count, uint32_t range_count)
{
	uint8_t *bytes = noise(length);
	struct iovec *memory = scatter(length, range_count);
	struct iovec *copy = scatter(length, piece_count);
	struct wharf_range *ranges = share_pieces(memory, range_count, length);

	post_lists(client, WHARF_OP_WRITE, scatter_bytes(bytes, length, piece_count), piece_count,
		   ranges, range_count);
	SUCCEEDS(post_lists(client, WHARF_OP_READ, copy, piece_count, ranges, range_count));
	check_pieces(memory, range_count, bytes);
	check_pieces(copy, piece_count, bytes);
}

Test(lists, message_is_gathered_and_scattered)
{
	START();
	send_pieces(0, 3, 2);
	send_pieces(100, 1, 7);
	send_pieces(100, 7, 1);
	send_pieces(5000, 300, 11);
	send_pieces(PULLED_BYTES, 13, 1000);
	send_pieces(MIB, MANY, MANY - 1);
}

Test(lists, pieces_meet_ranges_in_several_regions)
{
	START();
	write_and_read_pieces(0, 3, 3);
	write_and_read_pieces(100, 1, 7);
	write_and_read_pieces(100, 7, 1);
	write_and_read_pieces(5000, 11, 300);
	write_and_read_pieces(PULLED_BYTES, 1000, 13);
	write_and_read_pieces(MIB, MANY - 1, MANY);
}

Test(lists, one_buffer_meets_ranges)
{
	uint8_t *source = noise(5000);
	struct iovec *memory = scatter(5000, 9);

	START();
	SUCCEEDS(post(client, (struct wharf_request){.op = WHARF_OP_WRITE,
						     .buffer = source,
						     .length = 5000,
						     .ranges = share_pieces(memory, 9, 5000),
						     .range_count = 9}));
	check_pieces(memory, 9, source);
}

Test(lists, truncated_message_fills_every_piece)
{
	uint8_t *message = noise(PULLED_BYTES);
	struct iovec *inbox = scatter(5000, 9);

	START();
	post_send(client, message, PULLED_BYTES);
	ENDS(post_lists(server, WHARF_OP_RECEIVE, inbox, 9, NULL, 0), TRUNCATED);
	check_pieces(inbox, 9, message);
}

Test(lists, are_the_callers_again_at_once)
{
	uint8_t *bytes = noise(PULLED_BYTES);
	struct iovec *source = scatter_bytes(bytes, PULLED_BYTES, 50);
	struct iovec *memory = scatter(PULLED_BYTES, 70);
	struct wharf_range *ranges;
	struct job *write;

	START();
	ranges = share_pieces(memory, 70, PULLED_BYTES);
	write = post_lists(client, WHARF_OP_WRITE, source, 50, ranges, 70);
	memset(source, 0xff, 50 * sizeof(*source));
	memset(ranges, 0xff, 70 * sizeof(*ranges));
	SUCCEEDS(write);
	check_pieces(memory, 70, bytes);
}

static void
refuse_one_range(uint32_t count, uint32_t bad)
{
	size_t length = 10 * count;
	uint8_t *bytes = noise(length);
	struct iovec *memory = scatter_bytes(bytes, length, count);
	struct iovec local = {blank(length), length};
	struct wharf_range *ranges = share_pieces(memory, count, length);

	ranges[bad].at.token++;
	for (enum wharf_op op = WHARF_OP_WRITE; op <= WHARF_OP_READ; op++) {
		struct job *job = post_lists(client, op, &local, 1, ranges, count);

		cr_assert_eq(ENDS(job, REMOTE_ACCESS).cause, WHARF_CAUSE_TOKEN);
		cr_assert_eq(job->completion.effect, WHARF_EFFECT_NONE);
		check_pieces(memory, count, bytes);
		UNTOUCHED(local.iov_base, length);
	}
}

Test(lists, one_bad_range_changes_nothing)
{
	START();
	refuse_one_range(3, 0); /* Which is empty. */
	refuse_one_range(3, 2);
	refuse_one_range(5000, 1);
	refuse_one_range(5000, 4999);
	write_and_read_pieces(100, 3, 3);
}
