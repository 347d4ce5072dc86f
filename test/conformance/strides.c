/* Count, length and stride in place of a list, at either end. */
#include "fixture.h"

SUITE(strides);

/* Pieces and packets end in different places. Those of a pair hold the same number of bytes. */
static const struct wharf_stride shapes[][2] = {
	{{NULL, 0, 8, 16}, {NULL, 0, 3, 3}},
	{{NULL, 1, 12, 12}, {NULL, 4, 3, 100}},
	{{NULL, 5000, 1, 3}, {NULL, 2, 2500, 2501}},
	{{NULL, 70, 100, 100}, {NULL, 1000, 7, 64}},
	{{NULL, 40, 3003, 4096}, {NULL, 1001, 120, 121}},
};

static size_t
span(struct wharf_stride shape)
{
	return shape.count == 0 ? 0 : (shape.count - 1) * shape.stride + shape.length;
}

/* New memory of that shape, blank but for its pieces, which hold `bytes` unless that is NULL. */
static struct wharf_stride
lay_out(struct wharf_stride shape, const uint8_t *bytes)
{
	shape.base = blank(span(shape) + 1);
	for (size_t i = 0; bytes != NULL && i < shape.count; i++)
		memcpy((char *)shape.base + i * shape.stride, bytes + i * shape.length,
		       shape.length);
	return shape;
}

static void
check_holds(struct wharf_stride memory, const uint8_t *bytes)
{
	SAME(memory.base, lay_out(memory, bytes).base, span(memory) + 1);
}

/* The region is just long enough: no gap follows the last piece. */
static struct wharf_remote_stride
share(struct wharf_stride memory, uint32_t access)
{
	return (struct wharf_remote_stride){side_share(server, memory.base, span(memory), access),
					    memory.count, memory.length, memory.stride};
}

static struct job *
post_strided(enum wharf_op op, uint32_t flags, struct wharf_stride local,
	     struct wharf_remote_stride remote)
{
	struct wharf_request request = {.op = op, .flags = flags};

	if (flags & WHARF_STRIDED) {
		request.stride = &local;
	} else {
		request.buffer = local.base;
		request.length = span(local);
	}
	if (flags & WHARF_REMOTE_STRIDED)
		request.remote_stride = &remote;
	else
		request.remote = remote.at;
	return post(op == WHARF_OP_RECEIVE ? server : client, request);
}

static void
check_transfers(struct wharf_stride here, struct wharf_stride there, uint32_t flags,
		uint32_t access)
{
	const struct wharf_remote_stride nowhere = {0};
	size_t length = here.count * here.length;
	const struct wharf_stride flat = {NULL, 1, length, length};
	uint8_t *bytes = noise(length);
	struct wharf_remote_stride remote;
	struct job *receive;

	here = flags & WHARF_STRIDED ? here : flat;
	there = lay_out(flags & WHARF_REMOTE_STRIDED ? there : flat, NULL);
	remote = share(there, access);
	SUCCEEDS(post_strided(WHARF_OP_WRITE, flags, lay_out(here, bytes), remote));
	check_holds(there, bytes);
	here = lay_out(here, NULL);
	SUCCEEDS(post_strided(WHARF_OP_READ, flags, here, remote));
	check_holds(here, bytes);

	there = lay_out(there, NULL);
	receive = post_strided(WHARF_OP_RECEIVE, flags & WHARF_REMOTE_STRIDED ? WHARF_STRIDED : 0,
			       there, nowhere);
	SUCCEEDS(post_strided(WHARF_OP_SEND, flags & WHARF_STRIDED, here, nowhere));
	cr_assert_eq(SUCCEEDS(receive).length, length);
	check_holds(there, bytes);
}

Test(strides, pieces_move_and_gaps_stay)
{
	const uint32_t both = WHARF_STRIDED | WHARF_REMOTE_STRIDED;

	START();
	for (size_t i = 0; i < RTE_DIM(shapes); i++) {
		check_transfers(shapes[i][0], shapes[i][1], WHARF_STRIDED, READ_WRITE);
		check_transfers(shapes[i][0], shapes[i][1], WHARF_REMOTE_STRIDED, READ_WRITE);
		check_transfers(shapes[i][0], shapes[i][1], both, READ_WRITE);
		check_transfers(shapes[i][1], shapes[i][0], both,
				READ_WRITE | WHARF_ACCESS_INVALIDATE);
	}
}

Test(strides, whole_span_must_be_in_bounds)
{
	const struct wharf_stride shape = {NULL, 100, 50, 64};
	struct wharf_stride memory = lay_out(shape, NULL);
	struct wharf_remote_stride cases[4];

	START();
	cases[0] = cases[1] = cases[2] = cases[3] = share(memory, READ_WRITE);
	cases[0].at.offset++;
	cases[1].stride++;
	cases[2].stride = UINT64_C(1) << 32;
	cases[3].at.offset = UINT64_MAX - span(shape);
	for (size_t i = 0; i < 2 * RTE_DIM(cases); i++) {
		bool read = i % 2;
		struct wharf_stride local = lay_out(shape, read ? NULL : zeroed(span(shape)));
		struct job *job =
			post_strided(read ? WHARF_OP_READ : WHARF_OP_WRITE,
				     WHARF_STRIDED | WHARF_REMOTE_STRIDED, local, cases[i / 2]);

		cr_assert_eq(ENDS(job, REMOTE_ACCESS).cause, WHARF_CAUSE_BOUNDS);
		cr_assert_eq(job->completion.effect, WHARF_EFFECT_NONE);
		check_holds(read ? local : memory, NULL);
	}
}
