/* When a buffer is the caller's again, and how a request's end is made known. */
#include "mail.h"

SUITE(posting);

/* Posts from a copy of `bytes`, which it wipes at once. */
static struct job *
post_inline(struct wharf_request request, const uint8_t *bytes, size_t length, bool gathered)
{
	uint8_t *copy = memcpy(blank(length), bytes, length);
	struct iovec halves[] = {{copy, length / 2}, {copy + length / 2, length - length / 2}};
	struct job *job;

	request.flags |= WHARF_INLINE;
	if (gathered) {
		request.pieces = halves;
		request.piece_count = RTE_DIM(halves);
	} else {
		request.buffer = copy;
		request.length = length;
	}
	job = post(client, request);
	memset(copy, 0, length);
	return job;
}

Test(posting, inline_bytes_are_copied_by_the_post)
{
	static const size_t lengths[] = {0, 1, 64, 1000, 2000, WHARF_INLINE_MAX};

	/* The longer messages are read from the copy when they are pulled, long after the post. */
	START(.client.endpoint.eager_bytes = 1000);
	for (size_t i = 0; i < 2 * RTE_DIM(lengths); i++) {
		const size_t length = lengths[i / 2];
		uint8_t *bytes = noise(length);
		uint8_t *memory = blank(length + 1);
		struct wharf_request write = {
			.op = WHARF_OP_WRITE,
			.flags = WHARF_DEPENDENT,
			.remote = side_share(server, memory, length + 1, READ_WRITE)};
		struct wharf_request send = {.op = WHARF_OP_SEND};
		struct job *gate = SEND(client, 2000, .flags = WHARF_FIRST);
		/* Both wait behind the gate, so neither can have left when its buffer is wiped. */
		struct job *written = post_inline(write, bytes, length, i % 2);
		struct job *sent = post_inline(send, bytes, length, i % 2);

		PAIRED(RECEIVE(server, 2000), gate);
		RECEIVES(RECEIVE(server, length), bytes, length);
		SUCCEEDS(written);
		SUCCEEDS(sent);
		SAME(memory, bytes, length);
	}
}

static uint64_t
word_wait(const uint64_t *word)
{
	EVENTUALLY(__atomic_load_n(word, __ATOMIC_ACQUIRE) != 0);
	return *word;
}

/* The fixture fails any unsignalled request that completes with success. */
Test(posting, unsignalled_request_gives_its_slots_back_and_completes_only_if_it_fails)
{
	const size_t count = 50;
	uint8_t *source = noise(8 * count);
	uint8_t *memory = blank(8 * count);
	uint8_t *copy = blank(8 * count);
	uint8_t *inbox = blank(8 * count);
	struct wharf_remote remote;
	struct job *receive;

	START(.client = {.cq.depth = 3, .endpoint.send_depth = 2},
	      .server = {.cq.depth = 3, .endpoint.receive_depth = 2});
	remote = side_share(server, memory, 8 * count, READ_WRITE);
	for (size_t at = 0; at < 8 * count; at += 8) {
		ASK(server, RECEIVE, .flags = WHARF_UNSIGNALLED, .buffer = inbox + at, .length = 8);
		ASK(client, SEND, .flags = WHARF_UNSIGNALLED, .buffer = source + at, .length = 8);
		ASK(client, WRITE, .flags = WHARF_UNSIGNALLED, .buffer = source + at, .length = 8,
		    .remote = remote_plus(remote, at));
		ASK(client, READ, .flags = WHARF_UNSIGNALLED, .buffer = copy + at, .length = 8,
		    .remote = remote_plus(remote, at));
		ASK(client, NOP, .flags = WHARF_UNSIGNALLED);
	}
	SUCCEEDS(ASK(client, NOP, .flags = WHARF_ORDERED_COMPLETION));
	SAME(inbox, source, 8 * count);
	SAME(copy, source, 8 * count);

	ENDS(ASK(client, WRITE, .flags = WHARF_UNSIGNALLED, .buffer = source, .length = 8,
		 .remote = remote_plus(remote, 8 * count)),
	     REMOTE_ACCESS);
	receive = RECEIVE(server, 4, .flags = WHARF_UNSIGNALLED);
	SEND(client, 8);
	ENDS(receive, TRUNCATED);
}

Test(posting, word_gets_the_status_at_the_end)
{
	uint8_t *memory = noise(PULLED_BYTES);
	struct wharf_remote remote;

	START();
	remote = side_share(server, memory, PULLED_BYTES, READ_WRITE);
	for (uint32_t flags = 0; flags <= WHARF_UNSIGNALLED; flags += WHARF_UNSIGNALLED) {
		uint64_t *words = zeroed(5 * sizeof(*words));
		uint8_t *copy = blank(PULLED_BYTES);
		struct job *send = SEND(client, PULLED_BYTES, .flags = flags, .word = &words[0]);
		struct job *receive;

		ASK(client, READ, .flags = flags, .buffer = copy, .length = PULLED_BYTES,
		    .remote = remote, .word = &words[1]);
		cr_assert_eq(word_wait(&words[1]), WHARF_WORD(WHARF_STATUS_OK));
		SAME(copy, memory, PULLED_BYTES);
		cr_assert_eq(words[0], 0);

		receive = RECEIVE(server, PULLED_BYTES, .flags = flags, .word = &words[2]);
		cr_assert_eq(word_wait(&words[2]), WHARF_WORD(WHARF_STATUS_OK));
		SAME(receive->request.buffer, send->request.buffer, PULLED_BYTES);
		cr_assert_eq(word_wait(&words[0]), WHARF_WORD(WHARF_STATUS_OK));

		/* A failure is in the word by the time that it completes. */
		ENDS(ASK(client, READ, .flags = flags, .buffer = copy, .length = 1,
			 .remote = remote_plus(remote, PULLED_BYTES), .word = &words[3]),
		     REMOTE_ACCESS);
		cr_assert_eq(words[3], WHARF_WORD(WHARF_STATUS_REMOTE_ACCESS));
		receive = RECEIVE(server, 8, .flags = flags, .word = &words[4]);
		OK(wharf_cancel(server->endpoint, receive));
		cr_assert_eq(words[4], WHARF_WORD(WHARF_STATUS_CANCELLED));
		EVENTUALLY(client->pending + server->pending == 0);
	}
}

Test(posting, completion_names_its_endpoint)
{
	struct wharf_remote remote;
	struct side *from;
	struct side *to;

	START();
	remote = side_share(server, blank(8), 8, READ_WRITE);
	from = side_beside(client, (struct wharf_endpoint_options){.id = 5});
	to = side_beside(server, (struct wharf_endpoint_options){.id = 70000});
	side_aim(from, to);
	for (size_t i = 0; i < 2 * RTE_DIM(shapes); i++) {
		struct job *receive = i % 2 ? RECEIVE(to, shapes[i / 2]) : NULL;
		struct job *send = SEND(from, shapes[i / 2]);

		cr_assert_eq(SETTLE(from).endpoint, 5);
		if (receive == NULL) {
			cr_assert_eq(SUCCEEDS(ASK(to, PEEK)).endpoint, 70000);
			receive = RECEIVE(to, shapes[i / 2]);
		}
		cr_assert_eq(PAIRED(receive, send).endpoint, 70000);
		cr_assert_eq(send->completion.endpoint, 5);
	}
	cr_assert_eq(SUCCEEDS(post_read(from, blank(8), 8, remote)).endpoint, 5);
	cr_assert_eq(ENDS(post_write(from, noise(9), 9, remote), REMOTE_ACCESS).endpoint, 5);
	cr_assert_eq(ENDS(ASK(to, PEEK), NO_MESSAGE).endpoint, 70000);
	cr_assert_eq(EXCHANGE(client, server, 8).endpoint, 0);
}
