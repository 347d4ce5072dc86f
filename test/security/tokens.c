/* What a peer that has the key can do without a region's grant. */
#include "outsider.h"

#define LONG_BYTES (256 * KIB)

/* The frames have one request, numbered `request`. */
#define DENIED(result, ...) check_denied(HERE, FRAMES(FLOW, __VA_ARGS__), RESULT_##result)
#define WRITE_SHOWING(key, shown)                                                                  \
	REQUEST(WIRE_OP_WRITE, request, REQUEST_PLACE, 8, U64(key), U64(shown), U64(0))

static uint64_t request;

STAGE_SUITE(tokens);

static void
check_denied(const char *where, const struct frame *frames, enum wire_result result)
{
	uint64_t denied = node_stats(&lab.near).requests_denied;

	outsider_tell(frames);
	stage_check_count(where, "the result", outsider_result(request++), result);
	stage_check_count(where, "the count", node_stats(&lab.near).requests_denied, denied + 1);
	bytes_check_blank(where, lab.near.memory, REGION_BYTES);
}

static void
check_granted(struct wharf_remote remote)
{
	TELL(FLOW, WRITE_SHOWING(remote.key, PROOF(remote)));
	RESULT(request++, OK);
	SAME(lab.near.memory, lab.story, 8);
	memset(lab.near.memory, BLANK, 8);
}

static struct wharf_region *
enter(enum level level)
{
	outsider_enter_connected(level);
	request = FIRST;
	return node_share(&lab.near, lab.near.memory, REGION_BYTES, level_policy(level));
}

Test(tokens, only_this_channels_proof_in_this_direction_will_do)
{
	EACH_PROTECTED(level) {
		const struct wharf_remote remote = wharf_region_remote(enter(level));
		const uint64_t key = remote.key;
		uint64_t proof = PROOF(remote);

		/* The target has worked out the other direction's too. */
		node_write(&lab.near, 8, remote);
		check_granted(remote);
		DENIED(BAD_TOKEN, WRITE_SHOWING(key, remote.token));
		DENIED(BAD_TOKEN, WRITE_SHOWING(key, 0));
		DENIED(BAD_TOKEN,
		       WRITE_SHOWING(key, reference_proof(&outsider.in, key, remote.token)));
		DENIED(BAD_TOKEN,
		       WRITE_SHOWING(key, reference_proof(&outsider.out, 0, remote.token)));
		DENIED(BAD_TOKEN, WRITE_SHOWING(key, PROOF(lab.near.region)));
		for (int bit = 0; bit < 64; bit++) {
			uint64_t guess = remote.token ^ UINT64_C(1) << bit;

			DENIED(BAD_TOKEN, WRITE_SHOWING(key, proof ^ UINT64_C(1) << bit));
			DENIED(BAD_TOKEN,
			       WRITE_SHOWING(key, reference_proof(&outsider.out, key, guess)));
		}

		/* Enough channels that two share a place among the proofs that a loop remembers. */
		for (int i = 0; i < 2 + SHIELD_PROOFS / 2; i++) {
			outsider_renew();
			outsider_connect();
			request = FIRST;
			DENIED(BAD_TOKEN, WRITE_SHOWING(key, proof));
		}
		check_granted(remote);
	}
}

Test(tokens, proof_goes_with_its_token)
{
	EACH_PROTECTED(level) {
		struct wharf_region *region = enter(level);
		struct wharf_remote remote = wharf_region_remote(region);

		check_granted(remote);
		OK(wharf_region_renew(region));
		DENIED(BAD_TOKEN, WRITE_SHOWING(remote.key, PROOF(remote)));

		remote = wharf_region_remote(region);
		check_granted(remote);
		TELL(FLOW, REQUEST(WIRE_OP_SEND, request, REQUEST_PLACE, 0, PROVED(remote, 0)));
		RESULT(request++, OK);
		DENIED(BAD_TOKEN, WRITE_SHOWING(remote.key, PROOF(remote)));

		OK(wharf_region_renew(region));
		remote = wharf_region_remote(region);
		check_granted(remote);
		OK(wharf_region_deregister(region));
		DENIED(BAD_KEY, WRITE_SHOWING(remote.key, PROOF(remote)));
	}
}

Test(tokens, endpoint_takes_the_proof_and_not_the_token)
{
	const uint64_t token = 0x70ce2;

	EACH_PROTECTED(level) {
		enter(level);
		OK(wharf_endpoint_close(lab.near.endpoint));
		OPEN(.policy = level_policy(level), .token = token);
		DENIED(BAD_TOKEN, PROVED_WRITE(request, 0, 8));
		TELL(FLOW, STEP(WIRE_OP_TOKEN, request++, token, 0));
		DENIED(BAD_TOKEN, PROVED_WRITE(request, 0, 8));
		TELL(FLOW,
		     STEP(WIRE_OP_TOKEN, request++, reference_proof(&outsider.in, 0, token), 0));
		DENIED(BAD_TOKEN, PROVED_WRITE(request, 0, 8));
		TELL(FLOW,
		     STEP(WIRE_OP_TOKEN, request++, reference_proof(&outsider.out, 0, token), 0));
		check_granted(lab.near.region);
	}
}

Test(tokens, proof_does_not_excuse_a_range_that_overflows)
{
	static const uint64_t offsets[] = {REGION_BYTES - 8,  REGION_BYTES,    UINT64_C(1) << 32,
					   UINT64_C(1) << 63, UINT64_MAX - 15, UINT64_MAX - 7};

	EACH_PROTECTED(level) {
		const struct wharf_remote remote = wharf_region_remote(enter(level));

		for (size_t i = 0; i < RTE_DIM(offsets); i++) {
			uint64_t offset = offsets[i];

			stage_title("offset %#jx", (uintmax_t)offset);
			DENIED(BAD_BOUNDS, PROVED_WRITE(request, offset, 16));
			DENIED(BAD_BOUNDS,
			       REQUEST(WIRE_OP_READ, request, REQUEST_LENGTH | REQUEST_PLACE, 0,
				       U64(16), PROVED(remote, offset)));
			DENIED(BAD_BOUNDS,
			       LISTED(WIRE_OP_WRITE, request, 24, 2, 24, PROVED(remote, 0), U64(8),
				      PROVED(remote, offset), U64(16)));
			DENIED(BAD_BOUNDS,
			       REQUEST(WIRE_OP_WRITE, request, REQUEST_PLACE | REQUEST_STRIDE, 32,
				       PROVED(remote, 0), U64(16), U64(offset)));
		}
		check_granted(remote);
	}
}

/* Its last bytes never get there, and none that arrive are from after the grant ended. */
static void
withdraw_during(enum wharf_op op, bool renews)
{
	uint8_t *source = noise(LONG_BYTES);
	uint8_t *target = blank(LONG_BYTES);
	uint8_t *before = blank(LONG_BYTES);
	bool writes = op == WHARF_OP_WRITE;
	struct wharf_region *region = node_share(&lab.far, writes ? target : source, LONG_BYTES, 0);
	const ticket *transfer = POST(lab.near.endpoint, .op = op, .peer = lab.near.peer,
				      .buffer = writes ? source : target, .length = LONG_BYTES,
				      .remote = wharf_region_remote(region));

	while (memcmp(target, source, 8 * KIB) != 0) {
		CHECK(is_pending(transfer), "it ended too soon");
		lab_run(ONE_WAY);
	}
	OK(renews ? wharf_region_renew(region) : wharf_region_deregister(region));
	memcpy(before, writes ? target : source, LONG_BYTES);
	memset(source, 0, LONG_BYTES);
	stage_check_end(HERE, transfer, WHARF_STATUS_REMOTE_ACCESS,
			renews ? WHARF_CAUSE_TOKEN : WHARF_CAUSE_KEY);
	lab_run(MILLISECOND);
	for (size_t i = 0; i < LONG_BYTES; i++)
		CHECK(target[i] == before[i] || (!writes && target[i] == BLANK), "byte %zu moved",
		      i);
	UNTOUCHED(target + LONG_BYTES - KIB, KIB);
}

Test(tokens, transfer_stops_when_its_region_is_removed_or_renewed)
{
	EACH_PROTECTED(level) {
		for (int i = 0; i < 4; i++) {
			stage_pair(level);
			stage_title("case %d", i);
			withdraw_during(i & 1 ? WHARF_OP_READ : WHARF_OP_WRITE, i & 2);
			COUNTED(&lab.far, requests_denied, 1);
			stage_converse();
		}
	}
}
